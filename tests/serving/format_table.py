"""Prints the table of records in docs/format.md, from the one that the loader uses."""

import math

from mdcp.results.storage import kinds
from mdcp.results.storage.fit_records import FIT


def records(kind=FIT, found=None):
    """Every record of the format, by name, with owners before their parts."""
    found = {} if found is None else found
    for record in getattr(kind, "records", ()):
        if record.name not in found:
            found[record.name] = record
            for part in record.stored.values():
                records(part, found)
        assert found[record.name] is record
    for part in [*getattr(kind, "kinds", ()), *filter(None, [getattr(kind, "kind", None)])]:
        records(part, found)
    return found


def _range(least, most):
    if least == kinds.TINY:
        return " > 0" + f", ≤ {most:g}" * math.isfinite(most)
    if math.isfinite(least) and most < 2**62:
        return f" {least:g} to {most:g}"
    return f" ≥ {least:g}" * math.isfinite(least)


def describe(kind):
    match kind:
        case kinds.Plain():
            return "text" if kind.type is str else "truth value"
        case kinds.Label():
            return "label"
        case kinds.Whole():
            return "integer" + _range(kind.least, kind.most)
        case kinds.Number():
            return "number" + _range(kind.least, kind.most) + " or inf" * kind.infinite
        case kinds.Array():
            text = f"{kind.dtype} ({', '.join(map(str, kind.shape))})"
            text += "" if kind.least is None else _range(kind.least, math.inf)
            below = "2⁴⁸" if kind.below == 2**48 else kind.below
            return text + f" < {below}" * (below is not None) + f" or {kind.also}" * bool(kind.also)
        case kinds.Maybe():
            return f"{describe(kind.kind)} or null"
        case kinds.Many():
            return f"[{', '.join(map(describe, kind.kinds))}{', …' * (len(kind.kinds) == 1)}]"
        case kinds.Converted():
            return describe(kind.kind)
        case kinds.Stateful():
            return f"*{kind.name}*"
    names = " / ".join(f"**{record.name}**" for record in kind.records)
    return names + "".join(f", {name} = {size}" for name, size in kind.sizes.items())


def table():
    lines = ["| Record | Fields | Rules |", "|---|---|---|"]
    for name, record in records().items():
        fields = "<br>".join(f"`{key}`: {describe(kind)}" for key, kind in record.stored.items())
        rules = [text for text, entry in record.entries.items() if isinstance(entry, kinds.Rule)]
        lines.append(f"| **{name}** | {fields} | {'; '.join(rules)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
