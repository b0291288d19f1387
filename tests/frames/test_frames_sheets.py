"""Row counters and totals rows are found, and real measurements and rows are left alone."""

import numpy as np
import pandas as pd
import pytest

from mdcp.errors import DataWarning
from mdcp.frames import find_totals, predictor_columns

RNG = np.random.default_rng(5)


def with_column(name, values):
    return pd.DataFrame({name: values, "x": np.linspace(0, 1, len(values))})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(20)),
        ("id", [*map(str, range(30)), "Total"]),
        ("X", np.arange(1, 21)),
        ("PatientID", RNG.choice(10**6, 40, replace=False)),
        ("row_no", RNG.permutation(30) + 100),
        ("woman", np.arange(5001, 5301)),
        ("woman", RNG.permutation(300)),
        ("woman", np.sort(RNG.choice(900, 400, replace=False))),
        ("woman", np.append(np.arange(300), np.nan)),
    ],
)
def test_a_row_counter_is_left_out_unless_it_is_named(name, values):
    frame = with_column(name, values)
    with pytest.warns(DataWarning, match=f"only numbering the rows: '{name}'"):
        assert predictor_columns(frame) == ["x"]
    assert predictor_columns(frame, named=[name]) == [name, "x"]
    assert predictor_columns(frame, taken=["x"]) == [name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Jahr", np.arange(1850, 2020)),
        ("Alter", np.arange(100)),
        ("days", np.arange(400)),
        ("dose", np.arange(0, 1000, 2)),
        ("lipid", np.arange(40)),
        ("price_index", np.sort(RNG.choice(400, 25, replace=False))),
        ("income", np.sort(RNG.choice(10**5, 500, replace=False))),
        ("clinic_id", np.arange(300) % 150),
    ],
)
def test_a_measurement_is_no_counter(name, values):
    assert predictor_columns(with_column(name, values)) == [name, "x"]


def shops(n=30):
    rng = np.random.default_rng(n)
    sales, staff = rng.lognormal(5, 1, n).round(2), rng.integers(1, 9, n)
    return pd.DataFrame({"sales": sales, "staff": staff, "growth": rng.normal(size=n), "shop": "s"})


def summary(frame, how="sum", caption=None):
    return pd.DataFrame([frame.select_dtypes("number").agg(how).round(3)]).assign(shop=caption)


BODY, SMALL = shops(), shops(4)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([BODY, summary(BODY)], [30]),
        ([summary(BODY), BODY], [0]),
        ([BODY[:9], summary(BODY), BODY[9:]], [9]),
        ([BODY, summary(BODY)[["sales"]]], [30]),
        ([BODY, summary(BODY).assign(staff="Total")], [30]),
        ([BODY, summary(BODY).assign(sales=BODY["sales"].mean())], [30]),
        ([BODY, pd.DataFrame(index=[0]), summary(BODY), summary(BODY, "mean", "Mean")], [31, 32]),
        ([SMALL, summary(SMALL, caption="TOTAL:")], [4]),
        (
            [
                BODY[:3],
                summary(BODY[:3], caption="North total"),
                BODY[3:],
                summary(BODY[3:]),
                summary(BODY),
            ],
            [3, 31, 32],
        ),
    ],
)
def test_totals_are_found(parts, expected):
    frame = pd.concat(parts, ignore_index=True)
    with pytest.warns(DataWarning, match=f"totals.*index is {expected[0]}"):
        assert find_totals(frame, frame.columns).tolist() == expected


def test_a_caption_alone_makes_no_total():
    assert not len(find_totals(BODY.assign(shop="Total"), BODY.columns))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.poisson(0.7, shape),
        lambda rng, shape: rng.normal(size=shape).round(1),
        lambda rng, shape: rng.lognormal(0, 2, shape).round(),
    ],
)
def test_chance_makes_no_total(draw):
    rng = np.random.default_rng(8)
    for _ in range(300):
        frame = pd.DataFrame(draw(rng, (rng.integers(5, 60), rng.integers(1, 4))))
        assert not len(find_totals(frame, frame.columns))
