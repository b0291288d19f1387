"""Cut a formula into its response, its factors and the operators between them."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from mdcp.errors import FormulaError, LimitError
from mdcp.frames import limits

# Any character beyond ASCII may be part of a name, so that accents and units need no backticks.
_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s])"
_WORD = rf"(?:[0-9]|{_LETTER})"
# The R package before a function, as in splines::ns, is passed over like space.
_TOKEN = re.compile(
    r"""(?P<space>\s+|(?:base|stats|splines|survival|rms|dplyr)::)
    |(?P<string>"[^"]*"|'[^']*')
    |(?P<quoted>`[^`]+`)
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"""
    rf"|(?P<name>{_LETTER}{_WORD}*(?:\.{_WORD}+)*)"
    r"|(?P<symbol>%in%|%/?%|\*\*|//|&&|\|\||[=!<>]=|.)",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    """A piece of the formula's text, and whether space stood before it."""

    kind: str
    text: str
    spaced: bool = False


@dataclass(frozen=True)
class Atom:
    """A column's name or a piece of code: all that stands between two formula operators."""

    tokens: tuple[Token, ...]

    @property
    def label(self) -> str:
        """The text as typed, with each run of space shortened to one."""
        return "".join(" " * token.spaced + token.text for token in self.tokens).strip()


def split_formula(text: str) -> tuple[Atom, list[Atom | Token]]:
    """Return the response, and the right-hand side as atoms, numbers and symbols."""
    if len(text) > limits.MAX_FORMULA_LENGTH:
        raise LimitError(
            f"The formula has {len(text):,} characters, and the limit is "
            f"{limits.MAX_FORMULA_LENGTH:,}. Select the columns first, and write y ~ ."
        )
    tokens = _tokenize(text)
    ends = _match_brackets(tokens)
    tildes, position = [], 0
    while position < len(tokens):
        if tokens[position].text == "~":
            tildes.append(position)
        position = ends.get(position, position + 1)
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(
            f"The formula {text!r} needs an outcome, one '~', then predictors, as in 'y ~ x + z'."
        )
    return Atom(tuple(tokens[: tildes[0]])), _group(tokens, ends, tildes[0] + 1)


def _tokenize(text: str) -> list[Token]:
    tokens, spaced = [], False
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        if kind == "symbol" and match[0] in "`'\"":
            raise FormulaError(f"The formula has a {match[0]} that is never closed. Add its pair.")
        if kind == "symbol" and match[0] == "#":
            raise FormulaError("The formula has a '#'. Put a name that holds one in backticks.")
        if kind != "space":
            tokens.append(Token(kind, match[0], spaced))
        spaced = kind == "space"
    return tokens


def _match_brackets(tokens: list[Token]) -> dict[int, int]:
    """For each opening bracket, the position just after its pair."""
    ends: dict[int, int] = {}
    open_at: list[int] = []
    for position, token in enumerate(tokens):
        if token.text in _CLOSERS:
            open_at.append(position)
            if len(open_at) > limits.MAX_NESTING:
                raise LimitError(
                    f"The formula nests brackets more than {limits.MAX_NESTING} deep, which is "
                    "the limit. Move that calculation into a function or a column."
                )
        elif token.text in _CLOSERS.values():
            if not open_at or _CLOSERS[tokens[open_at[-1]].text] != token.text:
                raise FormulaError(f"The formula has a {token.text!r} too many. Remove it.")
            ends[open_at.pop()] = position + 1
    if open_at:
        bracket = tokens[open_at[-1]].text
        raise FormulaError(f"The formula has a {bracket!r} that is never closed. Add its pair.")
    return ends


def _group(tokens: list[Token], ends: dict[int, int], start: int) -> list[Atom | Token]:
    items: list[Atom | Token] = []
    while start < len(tokens):
        first, stop = tokens[start], start + 1
        if first.text == "{":
            stop = ends[start]
            inner = tokens[start + 1 : stop - 1]
            items.append(Atom((Token("name", "I"), Token("symbol", "("), *inner, _CLOSE)))
        elif first.kind in ("name", "quoted"):
            # Calls, subscripts and attributes belong to the name before them.
            while stop < len(tokens):
                if tokens[stop].text in ("(", "["):
                    stop = ends[stop]
                elif _is_attribute(tokens[stop : stop + 2]):
                    stop += 2
                else:
                    break
            items.append(Atom(tuple(tokens[start:stop])))
        else:
            items.append(first)
        start = stop
    return items


def _is_attribute(pair: list[Token]) -> bool:
    return len(pair) == 2 and pair[0].text == "." and pair[1].kind == "name"


_CLOSE = Token("symbol", ")")
