"""Expand the operators of a right-hand side into terms, as R does."""

from collections.abc import Iterable, Sequence
from itertools import chain

from mdcp.errors import FormulaError, LimitError
from mdcp.formula.tokens import Token
from mdcp.frames import limits

# The numbers of the factors that are multiplied.
Term = tuple[int, ...]
Item = int | Token
# Terms in the order written. The key makes a:b and b:a one term.
Terms = dict[frozenset[int], Term]

# The operators that multiply terms, from the loosest to the tightest.
_PRODUCTS = (("*", "/"), ("%in%",), (":",))


def expand(items: Sequence[Item], dot: Sequence[int]) -> list[Term]:
    """Return the terms in the order written. `dot` holds the factors that `.` stands for."""
    terms = list(_Expansion(items, dot).sum(closer="").values())
    if len(terms) > limits.MAX_TERMS:
        raise LimitError(
            f"The formula expands to {len(terms):,} terms, and the limit is "
            f"{limits.MAX_TERMS:,}. Name only the variables and interactions that you need."
        )
    if (order := max(map(len, terms), default=0)) > limits.MAX_TERM_ORDER:
        raise LimitError(
            f"The formula has an interaction of {order} factors, and the limit is "
            f"{limits.MAX_TERM_ORDER}. Use a low order, as in (a + b + c)^2."
        )
    return terms


class _Expansion:
    """A recursive descent through the items, with one method for each level of precedence."""

    def __init__(self, items: Sequence[Item], dot: Sequence[int]) -> None:
        self._rest, self._dot, self._formed = list(reversed(items)), dot, 0

    def sum(self, closer: str) -> Terms:
        terms: Terms = {}
        while True:
            while self._take("+"):
                pass
            subtracts = bool(self._take("-"))
            if intercept := self._take("0", "1"):
                self._check_intercept(intercept, subtracts, closer)
            else:
                for key, term in self._product(0).items():
                    terms.pop(key, None) if subtracts else terms.setdefault(key, term)
            if self._next() == closer:
                return terms
            if self._next() in ("factor", "(", "."):
                raise FormulaError(
                    "The formula has two terms with no operator between them. Join them with "
                    "'+', or put a name that holds spaces in backticks: `body mass`."
                )
            if self._next() not in ("+", "-"):
                raise _misplaced(self._next())

    def _check_intercept(self, digit: str, subtracts: bool, closer: str) -> None:
        if self._next() not in ("+", "-", "|", closer):
            raise _misplaced(digit)
        if subtracts == (digit == "1") and self._next() != "|":
            raise FormulaError(
                "The formula removes the intercept, but each model handles its own. Leave out "
                "the '- 1' or '+ 0'."
            )

    def _product(self, level: int) -> Terms:
        if level == len(_PRODUCTS):
            return self._power()
        terms = self._product(level + 1)
        while symbol := self._take(*_PRODUCTS[level]):
            terms = self._multiply(symbol, terms, self._product(level + 1))
        return terms

    def _power(self) -> Terms:
        is_factor, base = self._next() == "factor", self._operand()
        if not self._take("^", "**"):
            return base
        if is_factor:
            raise FormulaError(
                "Outside I(), '^' crosses terms, so x^2 would be just x. For a square, "
                "write I(x^2)."
            )
        text = self._take(self._next())
        if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
            raise FormulaError(
                "Between terms, '^' needs a positive whole number, as in (a + b)^2. For a power "
                "of a column, write I(x^0.5)."
            )
        terms = base
        for _ in range(min(int(text), len(base)) - 1):
            terms = self._multiply("*", terms, base)
        return terms

    def _operand(self) -> Terms:
        if self._rest and isinstance(factor := self._rest[-1], int):
            self._rest.pop()
            return _distinct([(factor,)])
        if self._take("."):
            self._count(len(self._dot))
            return _distinct((factor,) for factor in self._dot)
        if not self._take("("):
            raise _misplaced(self._next())
        terms = self.sum(closer=")")
        self._take(")")
        return terms

    def _multiply(self, symbol: str, left: Terms, right: Terms) -> Terms:
        if not left or not right:
            raise FormulaError("The formula multiplies terms that all cancel. Remove them.")
        self._count(len(left) * len(right))
        a, b = list(left.values()), list(right.values())
        if symbol == "%in%":
            return _distinct(sorted(chain(term, *b)) for term in a)
        if symbol == "/":
            return _distinct([*a, *(chain(*a, term) for term in b)])
        products = (first + second for first in a for second in b)
        return _distinct(chain(a, b, products) if symbol == "*" else products)

    def _count(self, terms: int) -> None:
        """Refuse before the terms are formed, since crossing makes them grow exponentially."""
        self._formed += terms
        if self._formed > limits.MAX_TERM_PRODUCTS:
            raise LimitError(
                f"Expanding the formula takes more than {limits.MAX_TERM_PRODUCTS:,} products of "
                "terms, which is the limit. Name only the variables and interactions that you need."
            )

    def _next(self) -> str:
        if not self._rest:
            return ""
        return "factor" if isinstance(item := self._rest[-1], int) else item.text

    def _take(self, *texts: str) -> str:
        """Pass the next item if it is one of `texts`, and return it; else return ""."""
        if not self._rest or (text := self._next()) not in texts:
            return ""
        self._rest.pop()
        return text


def _distinct(products: Iterable[Iterable[int]]) -> Terms:
    terms: Terms = {}
    for factors in products:
        term = tuple(dict.fromkeys(factors))
        terms.setdefault(frozenset(term), term)
    return terms


def _misplaced(text: str) -> FormulaError:
    if text in ("|", "||"):
        return FormulaError("The formula has a '|'. For clustered rows, pass groups= instead.")
    return FormulaError(
        f"The formula has {repr(text) if text else 'its last operator'} out of place. Join terms "
        "with + - * : / or ^, put arithmetic inside I(), and put an unusual column name in "
        "backticks."
    )
