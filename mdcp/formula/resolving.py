"""Turn a term's syntax into nodes: decide what each name means, and work out the constants."""

import ast
import copy
import functools
import inspect
import math
import operator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mdcp.errors import FormulaError
from mdcp.formula import names
from mdcp.formula.bases import LEARNERS
from mdcp.formula.computed import other_rows_error
from mdcp.formula.expressions import (
    Call,
    Constant,
    Inputs,
    Node,
    Variable,
    computing,
    evaluate,
    variables_of,
)
from mdcp.formula.functions import ELEMENTWISE, FUNCTIONS
from mdcp.formula.syntax import Scope
from mdcp.formula.values import is_number
from mdcp.frames.cells import clean
from mdcp.frames.lookup import absent_column
from mdcp.frames.schema import Schema

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.Pow: "power", ast.Mod: "remainder", ast.FloorDiv: "floor_divide"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.MatMult: "isin", ast.In: "isin"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal"},
    **{ast.Gt: "greater", ast.GtE: "greater_equal"},
    **dict.fromkeys((ast.And, ast.BitAnd), "logical_and"),
    **dict.fromkeys((ast.Or, ast.BitOr), "logical_or"),
    **dict.fromkeys((ast.Not, ast.Invert), "logical_not"),
}
# Between constants these keep Python's meaning: `[0] + breaks` is a list.
_BETWEEN_CONSTANTS = {"add": operator.add, "multiply": operator.mul, "equal": operator.eq}
_NO_ROWS = Inputs(Schema((), ()), [])
_CASTS = {"f": "number", "i": "integer", "u": "integer", "b": "logical", "U": "text"}


@dataclass(frozen=True)
class _Python:
    """Syntax that only Python can run, such as a lambda, as a function of the names in it."""

    source: str

    def __call__(self, /, **values: Any) -> Any:
        return eval(self.source, values)


def _pack(kind: type, *items: Any) -> Any:
    return kind(items)


def dotted(tree: ast.AST) -> str:
    """The text of `a` or `a.b.c`; empty for any other syntax."""
    if isinstance(tree, ast.Attribute):
        base = dotted(tree.value)
        return base and f"{base}.{tree.attr}"
    return tree.id if isinstance(tree, ast.Name) else ""


class Resolver:
    """Builds the nodes of the term `label`. Whatever uses no column is computed here, once."""

    def __init__(self, scope: Scope, label: str) -> None:
        self._scope, self._label = scope, label

    def term(self, tree: ast.expr) -> Node:
        """A node that uses the data. A caller's name never stands in for an absent column."""
        node = self.node(tree)
        if variables_of(node):
            return node
        if isinstance(node, Constant) and node.name:
            raise absent_column(self._scope.frame, node.name)
        raise FormulaError(f"The term {self._label!r} uses no column of the data. Remove it.")

    def node(self, tree: ast.expr) -> Node:
        """The node of any expression."""
        match tree:
            case ast.Constant(value):
                return Constant(value)
            case ast.Name() | ast.Attribute():
                return self._member(tree)
            case ast.Call(function, args, keywords) if not _unpacks(tree):
                named = {str(each.arg): self.node(each.value) for each in keywords}
                return self._call(tree, function, [*map(self.node, args)], named)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._operate(op, self.node(left), self.node(right))
            case ast.UnaryOp(op, operand):
                return self._operate(op, self.node(operand))
            case ast.BoolOp(op, values):
                return self._join(op, [*map(self.node, values)])
            case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
                sides = zip(ops, pairwise(map(self.node, [left, *others])), strict=True)
                return self._join(ast.And(), [self._operate(op, *pair) for op, pair in sides])
            case ast.Compare(left, [ast.NotIn()], others):
                return self._operate(ast.Not(), self.node(ast.Compare(left, [ast.In()], others)))
            case ast.IfExp(test, yes, no):
                return self._apply("ifelse", [*map(self.node, (test, yes, no))])
            case ast.List(items) | ast.Tuple(items) if not _unpacks(tree):
                kind = Constant(list if isinstance(tree, ast.List) else tuple)
                return self._apply(Constant(_pack), [kind, *map(self.node, items)])
            case ast.Slice():
                ends = (end or ast.Constant(None) for end in (tree.lower, tree.upper, tree.step))
                return self._apply(Constant(slice), [*map(self.node, ends)])
            case ast.Subscript(ast.Attribute(text, "str"), index):
                return self._part_of_text(self.node(text), self.node(index))
            case ast.Subscript(value, index):
                return self._apply(Constant(operator.getitem), [self.node(value), self.node(index)])
        return self._python(tree)

    def _member(self, tree: ast.expr, called: bool = False) -> Node:
        """A name or any other value, and the attributes after it."""
        root, attributes = tree, list[str]()
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        path = "".join(f".{attribute}" for attribute in attributes)
        is_name = isinstance(root, ast.Name)
        base = self._name(dotted(root), dotted(tree), called) if is_name else self.node(root)
        if not path:
            return base
        if not isinstance(base, Constant):
            return Call(names.RENAMED.get(path, path), (base,))
        with computing(self._label):
            value = operator.attrgetter(path[1:])(base.value)
        return _captured(value, base.name and base.name + path)

    def _name(self, name: str, whole: str, called: bool) -> Node:
        if name in self._scope.column_of:
            return Variable(self._scope.column_of[name])
        directly = called and name == whole
        if name in self._scope.namespace and not (directly and name in names.RESERVED):
            value = self._scope.namespace[name]
            # math.log takes one number, so our log serves a caller who imported it.
            scalar = name in names.BUILT_IN and value is getattr(math, name, None)
            if not directly or (callable(value) and not scalar):
                return _captured(value, name)
        if name in names.BUILT_IN:
            return Constant(names.BUILT_IN[name])
        if name in names.CONTRASTS:
            return Constant(names.contrasts(name))
        if directly:
            raise names.unknown_function(name, self._label)
        raise absent_column(self._scope.frame, whole.rpartition(".")[0] if called else whole)

    def _call(
        self, tree: ast.Call, function: ast.expr, args: list[Node], named: dict[str, Node]
    ) -> Node:
        found = self._member(function, called=True)
        if isinstance(found, Constant):
            ours = names.our_name(found.value)
            if not ours or not (isinstance(found.value, names.Ours) or _fits(ours, args, named)):
                return self._apply(Constant(found.value, dotted(function)), args, named)
            return self._apply(ours, args, named)
        if not isinstance(function, ast.Attribute) or not isinstance(found, Call):
            return self._python(tree)
        method, x = str(found.function)[1:], found.args[0]
        setting = args[0].value if len(args) == 1 and isinstance(args[0], Constant) else None
        if method == "map" and type(setting) in (dict, pd.Series) and not named:
            return self._apply("map", [x, *args])
        if method == "astype" and (cast := _cast(setting)) and not named:
            return self._apply(cast, [x])
        if method in names.METHODS and _fits(names.METHODS[method], [x, *args], named):
            return self._apply(names.METHODS[method], [x, *args], named)
        return Call(f".{method}()", (x, *args), named)

    def _part_of_text(self, text: Node, index: Node) -> Node:
        if isinstance(index, Constant) and isinstance(part := index.value, slice):
            return Call(".str.slice()", (text, *map(Constant, (part.start, part.stop, part.step))))
        return Call(".str.get()", (text, index))

    def _operate(self, op: ast.AST, *operands: Node) -> Node:
        name = _OPERATORS[type(op)]
        if name in _BETWEEN_CONSTANTS and all(isinstance(each, Constant) for each in operands):
            return self._apply(Constant(_BETWEEN_CONSTANTS[name]), [*operands])
        return self._apply(name, [*operands])

    def _join(self, op: ast.AST, conditions: list[Node]) -> Node:
        return functools.reduce(functools.partial(self._operate, op), conditions)

    def _python(self, tree: ast.expr) -> Node:
        found = [each for each in ast.walk(tree) if isinstance(each, ast.Name)]
        local = {each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)}
        local |= {each.id for each in found if isinstance(each.ctx, ast.Store)}
        named = {each.id: self._member(each) for each in found if each.id not in local}
        function = Constant(_Python(ast.unparse(tree)))
        # A lambda is kept as its text, which can be pickled.
        if isinstance(tree, ast.Lambda):
            return Call(function, (), named)
        return self._apply(function, [], named)

    def _apply(
        self, function: str | Constant, args: list[Node], named: dict[str, Node] | None = None
    ) -> Node:
        call = Call(function, tuple(args), named or {})
        given = [*call.args, *call.keywords.values()]
        constants = [each for each in given if isinstance(each, Constant)]
        if len(constants) < len(given):
            # These look a row up in a list or a table, which a column would make of other rows.
            if function in ("isin", "map", "replace", "cut") and any(map(variables_of, given[1:])):
                raise other_rows_error(self._label)
            for each in constants:
                self._refuse_as_data(each, function)
            return call
        name = next((each.name for each in constants if each.name), "")
        if function in LEARNERS:
            return Constant(None, name)
        with computing(self._label):
            value = evaluate(call, _NO_ROWS)
        # Our functions give floats, but a setting such as df=k - 1 must be a whole number.
        if call.is_ours and is_number(value) and not np.ndim(value) and not np.isnan(value):
            value = clean(np.asarray(value).item())
        return Constant(value, "" if callable(value) else name)

    def _refuse_as_data(self, constant: Constant, function: str | Constant) -> None:
        """A list from outside the frame cannot follow the rows as they are split and reordered."""
        value = constant.value
        if isinstance(function, Constant):
            is_data = getattr(value, "shape", ())[:1] == (len(self._scope.frame),)
            is_data = is_data and bool(constant.name)
        else:
            is_data = function in ELEMENTWISE and pd.api.types.is_list_like(value)
        if is_data and constant.name:
            raise absent_column(self._scope.frame, constant.name)
        if is_data:
            raise other_rows_error(self._label)


def _captured(value: Any, name: str) -> Constant:
    """A later change to the caller's list must not change a finished fit."""
    changes = isinstance(value, list | dict | set | np.ndarray | pd.Series)
    return Constant(copy.copy(value) if changes else value, name)


def _unpacks(tree: ast.expr) -> bool:
    return any(
        isinstance(child, ast.Starred) or (isinstance(child, ast.keyword) and child.arg is None)
        for child in ast.iter_child_nodes(tree)
    )


def _fits(function: str, args: list[Node], named: dict[str, Node]) -> bool:
    """Whether our function takes these arguments. NumPy's and pandas' own take more."""
    try:
        _signature(function).bind(*args, **named)
    except TypeError:
        return False
    return True


@functools.cache
def _signature(function: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[function])


def _cast(dtype: Any) -> str | None:
    try:
        return None if dtype is None else _CASTS.get(np.dtype(dtype).kind)
    except TypeError:
        return None
