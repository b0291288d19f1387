"""The factors of a formula: columns and computed terms, each perhaps marked as categorical."""

import ast
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mdcp.errors import FormulaError
from mdcp.formula.expressions import Call, Constant, Node, Variable, variables_of
from mdcp.formula.resolving import Resolver, dotted
from mdcp.formula.syntax import Scope
from mdcp.formula.tokens import Atom

# The calls that mark a category, and their settings in the order of their arguments.
_MARKERS = {
    "C": ("contrasts", "levels"),
    "factor": ("levels", "labels", "contrasts"),
    "relevel": ("ref",),
}


@dataclass(frozen=True)
class Factor:
    """What stands between two operators of a formula. Two spellings of one share a `key`.

    A category may have `contrasts`, the `levels` to keep in their order, and a `ref` to put first.
    """

    label: str
    key: str
    node: Node
    categorical: bool = False
    contrasts: Any = None
    levels: Any = None
    ref: Any = None

    @classmethod
    def of_column(cls, name: str) -> "Factor":
        """The factor that is the column `name`."""
        return cls(name, f"`{name}`", Variable(name))

    @classmethod
    def parse(cls, atom: Atom, scope: Scope) -> "Factor":
        """Resolve the names of `atom`."""
        if (name := scope.bare_column(atom)) is not None:
            return cls.of_column(name)
        (whole, key), label = scope.tree(atom), atom.label
        resolver, tree, settings = Resolver(scope, label), whole, dict[str, Any]()
        while isinstance(tree, ast.Call) and dotted(tree.func) in _MARKERS:
            settings = _settings(tree, resolver, label) | settings
            tree = tree.args[0]
        node = resolver.term(tree)
        if tree is whole and isinstance(node, Variable):
            return cls.of_column(node.name)
        if "labels" in settings:
            old, new = settings["levels"], settings.pop("labels")
            node, settings["levels"] = Call("replace", (node, Constant(old), Constant(new))), new
        return cls(label, key, node, tree is not whole, **settings)

    @property
    def variables(self) -> tuple[str, ...]:
        """Its source columns."""
        return (self.node.name,) if isinstance(self.node, Variable) else variables_of(self.node)

    @property
    def arranges_levels(self) -> bool:
        """Whether it keeps or orders levels otherwise than its values would."""
        return self.levels is not None or self.ref is not None


def _settings(call: ast.Call, resolver: Resolver, label: str) -> dict[str, Any]:
    known = _MARKERS[dotted(call.func)]
    given: dict[Any, ast.expr] = dict(zip(known, call.args[1:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    nodes = {name: resolver.node(tree) for name, tree in given.items()}
    settings = {name: node.value for name, node in nodes.items() if isinstance(node, Constant)}
    # After factor(), R has the levels where C() has the contrasts.
    if known[0] == "levels" and call.args[1:] and not _is_flat_list(settings.get("levels", ())):
        settings["contrasts"] = settings.pop("levels")
    lists = [settings.get(name) for name in ("levels", "labels") if name in settings]
    if (
        not 0 < len(call.args) <= len(known) + 1
        or len(settings) < len(given)
        or given.keys() - set(known)
        or ("labels" in settings and "levels" not in settings)
        or not all(map(_is_flat_list, lists))
    ):
        raise FormulaError(
            f"Cannot read {label!r}. Write C(x) with contrasts= or levels= if you need them, "
            "factor(x, levels=[...], labels=[...]) or relevel(x, ref=...)."
        )
    return settings


def _is_flat_list(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and all(map(pd.api.types.is_scalar, value))
