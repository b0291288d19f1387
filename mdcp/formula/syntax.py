"""Turn the tokens of a term, in Python's spelling or R's, into a Python syntax tree."""

import ast
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import pandas as pd

from mdcp.errors import FormulaError, LimitError
from mdcp.formula.names import BUILT_IN, check_call
from mdcp.formula.tokens import Atom, Token
from mdcp.frames import limits
from mdcp.frames.lookup import absent_column, column_name

_PYTHON_WORDS = {"in", "is", "if", "else", "for", "or", "and", "not"}
# R's %...% operators stand in as Python operators of about their precedence.
_PERCENT = {"%%": "%", "%/%": "//", "%in%": "@"}
# In R these bind more loosely than a comparison, as Python's words do and its symbols do not.
_LOGIC = {"&": "and", "&&": "and", "|": "or", "||": "or"}
_NAMES = {"as.factor": "C", "as.ordered": "C"}
_KEYWORDS = {"from": "start", "probs": "q", "Boundary.knots": "boundary_knots"}


class Scope:
    """The columns of a frame and the caller's names, for as long as a formula is being parsed.

    In a syntax tree each column has an alias, so that its name is never read as code.
    """

    def __init__(self, frame: pd.DataFrame, namespace: Mapping[str, Any]) -> None:
        self.frame, self.namespace = frame, namespace
        self._columns = set(map(column_name, frame.columns.tolist()))
        self._aliases: dict[str, str] = {}
        self.column_of: dict[str, str] = {}

    def bare_column(self, atom: Atom) -> str | None:
        """The column that `atom` is, if it is a name alone."""
        if len(atom.tokens) > 1 or atom.tokens[0].kind not in ("name", "quoted"):
            return None
        name = atom.tokens[0].text.strip("`")
        is_member = (".dt." in name or ".cat." in name) and name not in self._columns
        return None if is_member else self._require(name)

    def tree(self, atom: Atom) -> tuple[ast.expr, str]:
        """The syntax of `atom`, and a text that is the same for two spellings of it."""
        source = " ".join(self._words(atom))
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise FormulaError(
                f"Cannot read {atom.label!r}: it is not an expression of Python or R. Check its "
                "commas and operators, and put an unusual column name in backticks."
            ) from error
        _check_depth(tree, atom.label)
        if any(token.text in _PERCENT for token in atom.tokens):
            tree = _PercentBindsTighter().visit(tree)
        return tree, source

    def _words(self, atom: Atom) -> list[str]:
        texts = [token.text for token in atom.tokens]
        # Inside a lambda or a comprehension, & and | stay what they are to Python.
        symbols = {"^": "**", **_PERCENT, **({} if {"lambda", "for"} & set(texts) else _LOGIC)}
        words: list[str] = []
        brackets, position = ["("], 0
        while position < len(texts):
            token, ahead = atom.tokens[position], [*texts[position + 1 : position + 4], "", "", ""]
            before, step = texts[position - 1] if position else "(", 1
            if token.text == "Q" and ahead[0] + ahead[2] == "()" and ahead[1][0] in "'\"":
                word, step = self._alias(ahead[1][1:-1]), 4
            elif token.kind == "number" and ahead[0] == ":" and brackets[-1] == "(":
                sign = words.pop() if before == "-" else ""
                word, step = f"seq({sign}{token.text}, {ahead[1]})", 3
            elif token.text == "!":
                word = "not" if before in ("(", ",", "=", "!", *_LOGIC) else "~"
            elif token.kind == "symbol":
                word = symbols.get(token.text, token.text)
                if word in ("(", "[", "{"):
                    brackets.append(word)
                elif word in (")", "]", "}"):
                    brackets.pop()
            else:
                word = self._word(token, before, ahead[0], atom.label)
            words.append(word)
            position += step
        return words

    def _word(self, token: Token, before: str, after: str, label: str) -> str:
        text, called = token.text, after == "("
        if token.kind == "quoted":
            return self._alias(text[1:-1])
        if token.kind == "string":
            # A backslash stands for itself, as a pattern or a level needs it to.
            return repr(text[1:-1])
        if after == "=":
            return _KEYWORDS.get(text, text.replace(".", "_"))
        if called and text.startswith("as."):
            return _NAMES.get(text, text.replace(".", "_"))
        if called and not callable(self.namespace.get(text)):
            check_call(text, label)
        if token.kind == "number" or before == ".":
            return text
        # The longest leading part that is a column wins: Solar.R, then w in w.abs().
        parts = text.split(".")
        for size in range(len(parts) - called, 0, -1):
            name = column_name(".".join(parts[:size]))
            if name in self._columns and name not in _PYTHON_WORDS:
                other = self.namespace.get(name, BUILT_IN.get(name)) if parts[size:] else None
                if not isinstance(other, ModuleType):
                    return ".".join([self._alias(name), *parts[size:]])
        return text

    def _require(self, text: str) -> str:
        name = column_name(text)
        if name not in self._columns:
            raise absent_column(self.frame, name)
        return name

    def _alias(self, text: str) -> str:
        name = self._require(text)
        alias = self._aliases.setdefault(name, f"_column_{len(self._aliases)}")
        self.column_of[alias] = name
        return alias


class _PercentBindsTighter(ast.NodeTransformer):
    """R reads `2 * x %% 3` as `2 * (x %% 3)`, where Python would go from left to right."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.BinOp:
        self.generic_visit(node)
        left = node.left
        if (
            isinstance(node.op, ast.Mod | ast.FloorDiv | ast.MatMult)
            and isinstance(left, ast.BinOp)
            and isinstance(left.op, ast.Mult | ast.Div)
            and left.col_offset == node.col_offset  # or else it stood in brackets
        ):
            left.right = ast.copy_location(ast.BinOp(left.right, node.op, node.right), left.right)
            return left
        return node


def _check_depth(tree: ast.AST, label: str) -> None:
    layer = [tree]
    for _ in range(limits.MAX_CODE_DEPTH):
        layer = [child for node in layer for child in ast.iter_child_nodes(node)]
        if not layer:
            return
    raise LimitError(
        f"The term that starts {label[:40]!r} chains more than {limits.MAX_CODE_DEPTH} "
        "operations, which is the limit. Move that calculation into a function or a column."
    )
