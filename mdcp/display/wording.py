"""Numbers, names and keys, as text."""

import math
import textwrap
from collections.abc import Hashable, Sequence

import pandas as pd

from mdcp.pipeline.promise import percent as percent

# Of printed text, in characters.
WIDTH = 88


def share(value: float) -> str:
    """A measured share, which is 0% or 100% only if it is exactly so."""
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.0%}" if value in (0, 1) else f"{value:.1%}"


def number(value: float) -> str:
    """Three significant digits, or all the digits before the point."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "infinite"
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value:#.3g}"


def decimals(value: float, places: int) -> str:
    return f"{value:z,.{places}f}".replace("-", "−") if math.isfinite(value) else "-"


def change(value: float) -> str:
    """A relative change, with its sign."""
    if not math.isfinite(value):
        return "-"
    return f"{value:+.0%}".replace("-", "−") if abs(value) > 0.005 else "0%"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def joined(names: Sequence[Hashable]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


def keys(table: pd.DataFrame, names: Sequence[Hashable]) -> list[str]:
    """A name for each row of a table, from the columns that it is grouped by."""
    parts = [["(missing)" if pd.isna(key) else str(key) for key in table[name]] for name in names]
    return [", ".join(row) for row in zip(*parts, strict=True)] or ["All rows"] * len(table)


def shorten(text: str, most: int) -> str:
    """On one line, and cut in the middle: long names tend to differ at either end."""
    text = " ".join(text.split())
    if len(text) <= most:
        return text
    first, *others = text.split("+")
    if not others:
        return f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    # A pattern loses whole variables, so that the ends of two names never read as one.
    joint = "+…+" if len(others) > 1 else "+"
    last = shorten(others.pop(), most // 2 - 2)
    room = most - len(joint) - len(last)
    while others and len(first) + len(others[0]) < room:
        first += f"+{others.pop(0)}"
    return f"{first if len(first) <= room else shorten(first, room)}{joint}{last}"


def fields(rows: dict[str, str]) -> str:
    """Labelled lines, wrapped under their text."""
    indent = max(map(len, rows)) + 2
    return "\n".join(
        textwrap.fill(
            text, WIDTH, initial_indent=f"{label}:".ljust(indent), subsequent_indent=" " * indent
        )
        for label, text in rows.items()
    )
