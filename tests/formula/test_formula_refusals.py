"""Formulas with no sound meaning, or past a limit, are refused by cause."""

import numpy as np
import pandas as pd
import pytest

from mdcp.errors import DataError, FormulaError, InputTypeError, LimitError
from mdcp.formula import parse

FRAME = pd.DataFrame({"y": np.arange(8.0), "age": [3.0, 1, 4, 1, 5, 9, 2, 6], "g": list("ab") * 4})
NAMES = {
    "z": np.arange(8.0),
    "k": 3,
    "frame": FRAME,
    "pd": pd,
    "demean": lambda x: x - x.mean(),
    "ordered": lambda x: x.sort_values(),
}


def learn(text, frame=FRAME):
    return parse(text, frame, NAMES).learn(frame, np.arange(len(frame)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ agee", "'agee'.*nearest names are 'age'"),
        ("y ~ . - agee", "'agee'"),
        ("y ~ log(agee)", "'agee'"),
        ("y ~ agee.abs()", "'agee'"),
        ("y ~ log(Solar.R)", "'Solar.R'"),
        ("yy ~ age", "'yy'"),
        ("y ~ z", "'z'"),
        ("y ~ log(z)", "'z'"),
        ("y ~ log(k)", "'k'"),
        ("y ~ C(z)", "'z'"),
        ("y ~ I(age * z)", "'z'"),
        ("y ~ I(age + log(z[:]))", "'z'"),
        ("y ~ np.interp(age, z, z)", "'z'"),
        ("y ~ scale(z)", "'z'"),
        ("y ~ np.maximum(age, z)", "'z'"),
        ("y ~ I(age + frame.age)", "'frame.age'"),
        ("y ~ I(age + frame['age'])", "'frame'"),
    ],
)
def test_an_absent_column_never_falls_back(text, message):
    with pytest.raises(DataError, match=f"no column {message}"):
        learn(text)


@pytest.mark.parametrize(
    "term",
    [
        "lag(age)",
        "age.rank()",
        "np.cumsum(age)",
        "I(age - age.mean())",
        "I(age / np.max(age))",
        "I(age > age.median())",
        "age.clip(upper=age.quantile(0.99))",
        "I(age - age.groupby(g).transform('mean'))",
        "I(age + age.index)",
        "pd.cut(age, 3)",
        "demean(age)",
        "ordered(age)",
        "I(age + c(1, 2))",
        "I(age - mean(age))",
        "I(age / sd(age))",
        "I((age + 1) %in% age)",
        "cut(age, quantile(age, c(0, 0.5, 1)))",
    ],
)
def test_terms_that_depend_on_other_rows(term):
    with pytest.raises(FormulaError, match="depends on other rows"):
        learn(f"y ~ {term}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ age.isna()", "tests or fills gaps"),
        ("y ~ np.isnan(age)", "tests or fills gaps"),
        ("y ~ age.fillna(0)", "tests or fills gaps"),
        ("y ~ is.na(age)", "tests or fills gaps"),
        ("age + g", "needs an outcome"),
        ("~ age", "needs an outcome"),
        ("y ~ age ~ g", "needs an outcome"),
        ("y ~ age +", "out of place"),
        ("y ~ age * -g", "out of place"),
        ("y ~ 2:age", "out of place"),
        ("y ~ age g", "no operator"),
        ("y ~ log(age", "never closed"),
        ("y ~ `age", "never closed"),
        ("y ~ age)", "too many"),
        ("y ~ age^2", r"I\(x\^2\)"),
        ("y ~ (age + g)^0.5", "positive whole number"),
        ("y ~ (age - age):g", "cancel"),
        ("y ~ age - 1", "intercept"),
        ("y ~ 0 + age", "intercept"),
        ("y ~ age + (age | g)", "groups="),
        ("y ~ age + log(y)", "also among the predictors"),
        ("y + age ~ g", "several outcomes"),
        ("y ~ spline(age)", r"spline\(\), which is not a known function"),
        ("y ~ log(C(g))", "outermost"),
        ("y ~ C(g, base='a')", "contrasts= or levels="),
        ("y ~ C(g, Treatment('z'))", "levels in the training rows, which are 'a', 'b'"),
        ("y ~ I(1)", "uses no column"),
        ("y ~ I(age +)", "not an expression"),
        ("y ~ age + offset(log(age))", r"no offsets.*I\(count / time\)"),
        ("y ~ rms::rcs(age, 4)", r"ns\(x, df=k - 1\)"),
        ("Surv(y, age > 3) ~ g", "Censored outcomes are not supported"),
        ("y ~ s(age)", r"ns\(x, df=4\)"),
        ("y ~ age + (1 | g)", "groups="),
        ("y ~ cut(age, 3)", "give the breaks"),
        ("y ~ cut(age, c(0, 5, 10), labels=c('a'))", "3 breaks need 2 labels"),
        ("y ~ relevel(g, ref='z')", "none of the levels.*'a', 'b'"),
        ("y ~ factor(g, labels=c('x', 'y'))", "levels="),
        ("y ~ bs(age, df=(g == 'a'))", "only the first argument"),
        ("y ~ I(age > 'old')", "cannot be computed.*'old'"),
        ("y ~ log(g)", r"'log\(g\)' cannot be computed"),
        ("y ~ np.sum(age)", "one value for each row"),
        ("y ~ bs(age, df=2)", "df must be at least 3"),
        ("y ~ poly(age, 7)", "distinct training values"),
    ],
)
def test_unsound_formulas(text, message):
    with pytest.raises(FormulaError, match=message):
        learn(text)


def test_the_formula_is_text():
    with pytest.raises(InputTypeError, match="must be a string"):
        parse(FRAME, FRAME)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (".^2", "terms, and the limit"),
        (".^999999999", "products of terms"),
        (".:.:.:.", "products of terms"),
        ("*".join(f"x{n}" for n in range(40)), "products of terms"),
        (":".join(f"x{n}" for n in range(9)), "interaction of 9 factors"),
        ("+".join(["(x0+x1+x2+x3+x4+x5+x6+x7)^8"] * 20), "products of terms"),
        ("C(x0):C(x1):C(x2):C(x3):C(x4):C(x5)", "columns, and the limit is 2,000"),
        ("bs(x0, df=10**9)", "past the limit"),
        ("cr(x0, df=10**9)", "past the limit"),
        ("poly(x0, 10**9, raw=TRUE)", "past the limit"),
        ("x0+" * 40_000 + "x0", "characters"),
        ("(" * 40 + "x0" + ")" * 40, "nests brackets"),
        ("I(" + "x0+" * 200 + "x0)", "chains more than"),
    ],
    ids=lambda text: text[:20],
)
def test_limits(right, message):
    frame = pd.DataFrame(np.arange(3000.0).reshape(30, 100)).add_prefix("x").assign(y=0)
    with pytest.raises(LimitError, match=message):
        learn(f"y ~ {right}", frame)
