"""R's spellings give the designs that R 4.6 gives. r_designs.R wrote the reference."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mdcp.formula import Design, parse

TRAIN = pd.DataFrame(
    {
        "y": 0.0,
        "x": [0.5, 1, 2, 2.5, 3, 4, 5.5, 7, 8, 10, 12, 20],
        "w": [-7, 3, -2.5, 0, 4, 1, -1, 6, 2, -4, 5, 9],
        "k": [10, 20, 30, 20, 10, 30, 30, 10, 20, 20, 10, 30],
        "g": list("bacabccabbca"),
        "flag": [each == "T" for each in "TFFTTFTFTFTF"],
        "day": pd.date_range("2021-02-25", periods=12),
    }
)
NEW = TRAIN.iloc[[0, 2, 3, 7, 9, 11]]
BEYOND = NEW.assign(x=[-3, 0.7, 3.3, 9, 19, 40])
LINES = Path(__file__).with_name("r_designs.txt").read_text().splitlines()
DESIGNS = dict(line.split("\t") for line in LINES)


@pytest.mark.parametrize("right", DESIGNS)
def test_designs_equal_those_of_r_also_after_saving(right):
    rows = BEYOND if "ns(" in right else NEW
    design = parse(f"y ~ {right}", TRAIN).learn(TRAIN)
    expected = np.array(DESIGNS[right].split(), float).reshape(-1, len(rows)).T
    # R puts terms of low order first, and we keep the formula's order.
    order = np.argsort([name.count(":") for name in design.columns], kind="stable")
    for each in (design, Design.from_state(design.state())):
        assert_allclose(each.build(each.read(rows))[0][:, order], expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("flag:x", ("flag[False]:x", "flag[True]:x")),
        ("flag * x", ("flag", "x", "flag:x")),
        ("x %in% w", ("x:w",)),
        ("cut(x, c(0, 2.5, 7, Inf))", ("[(2.5,7]]", "[(7,Inf]]")),
        ("factor(k, c(30, 10, 20), c('a', 'b', 'c'))", ("[b]", "[c]")),
    ],
)
def test_column_names(right, names):
    columns = parse(f"y ~ {right}", TRAIN).learn(TRAIN).columns
    assert tuple(name.removeprefix(right) or name for name in columns) == names


def test_a_column_called_t_or_c_is_the_column():
    frame = TRAIN.rename(columns={"x": "T", "w": "c"})
    design = parse("y ~ I(T * 2) + I(c %in% c(0, 3))", frame, {"c": 5}).learn(frame)
    expected = np.column_stack([2 * TRAIN.x, TRAIN.w.isin([0, 3])])
    assert_allclose(design.build(design.read(frame))[0], expected)
