"""Terms see dates, durations, digits and truth values as the user holds them."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mdcp.errors import DataWarning
from mdcp.formula import Design, Response, Scale, parse

NAN = np.nan
DAY = pd.Series(pd.to_datetime(["2021-01-01", "2021-01-03", "2021-03-02", "2021-07-04", None]))
DAYS = np.array([18628, 18630, 18688, 18812, NAN])
STAY = pd.Series(pd.to_timedelta([1, 2.5, 7, 30, None], unit="D"))
FRAME = pd.DataFrame(
    {
        "y": [1.0, 2, 4, 8, 16],
        "day": DAY,
        "local": DAY.dt.tz_localize("Europe/Berlin"),
        "iso": DAY.dt.strftime("%Y-%m-%d"),
        "plain": DAY.dt.date,
        "end": DAY + STAY,
        "stay": STAY,
        "site": ["101", "205", "101", "30", None],
        "marked": ["101", "205", "101", "30", "?"],
        "coded": pd.Categorical(["101", "205", "101", "30", None]),
        "ward": ["101", "A2", "30", "30", None],
        "mixed": [9, "other", 10, 9, None],
        "truth": ["TRUE", "FALSE", "TRUE", "FALSE", None],
    }
)


def on_sunday(dates):
    return dates.dt.day_of_week == 6


def in_weeks(days):
    return days // 7


def first_digit(text):
    return text.str[0].astype(int)


def is_first_site(text):
    return text == "101"


def month_of_text(text):
    return text.str[5:7].astype(int)


OWN = (on_sunday, in_weeks, first_digit, is_first_site, month_of_text)
FUNCTIONS = {each.__name__: each for each in OWN}
NAMES = {
    **FUNCTIONS,
    "pd": pd,
    "holidays": pd.to_datetime(["2021-01-01", "2021-07-04"]),
    "dates": [datetime.date(2021, 1, 1), datetime.date(2021, 7, 4)],
    "cutoff": np.datetime64("2021-03-02"),
    "week": datetime.timedelta(7),
    "scores": pd.Series({"101": 1.5, "205": 2.0, "30": 0.0}),
}


def assert_term(term, expected):
    """The same values in a batch, alone, after pickling and after saving; a gap in the last row."""
    design = parse(f"y ~ {term}", FRAME, NAMES).learn(FRAME)
    loaded = Design.from_state(json.loads(json.dumps(design.state())), FUNCTIONS)
    for each in (design, pickle.loads(pickle.dumps(design)), loaded):
        assert_allclose(each.build(each.read(FRAME))[0][:, 0], [*expected[:4], NAN], atol=1e-9)
    alone = [design.build(design.read(FRAME.iloc[[row]]))[0][0, 0] for row in range(4)]
    assert_allclose(alone, expected[:4], atol=1e-9)


@pytest.mark.parametrize("column", ["day", "local", "iso", "plain"])
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I({} == '2021-01-03')", [0, 1, 0, 0]),
        ("I('2021-03' < {})", [0, 0, 1, 1]),
        ("I({} > as.Date('2021-03-03') - 2)", [0, 0, 1, 1]),
        ("I({} >= cutoff)", [0, 0, 1, 1]),
        ("I({} != pd.Timestamp(2021, 1, 1))", [0, 1, 1, 1]),
        ("{}.isin(holidays)", [1, 0, 0, 1]),
        ("np.isin({}, dates)", [1, 0, 0, 1]),
        ("I({} %in% c('2021-01-03'))", [0, 1, 0, 0]),
        ("{}.between('2021-01-03', '2021-03-02')", [0, 1, 1, 0]),
        ("cut({}, c('2021-01-01', '2021-03-02', '2022'), right=F)", [0, 0, 1, 1]),
        ("{}.dt.dayofweek", [4, 6, 1, 6]),
        ("{}.dt.hour", [0, 0, 0, 0]),
        ("{}.dt.isocalendar().week", [53, 53, 9, 26]),
        ("I({}.dt.day_name() == 'Sunday')", [0, 1, 0, 1]),
        ("I({}.dt.date == '2021-01-03')", [0, 1, 0, 0]),
        ("I(({} + 1).dt.day)", [2, 4, 3, 5]),
        ("I(({} + week).dt.day)", [8, 10, 9, 11]),
        ("round({} - pd.Timestamp('2021-01-01'))", [0, 2, 60, 184]),
        ("I({} - '2021-01-01' == 2)", [0, 1, 0, 0]),
        ("on_sunday({})", [0, 1, 0, 1]),
    ],
)
def test_dates_however_they_were_given(column, term, expected):
    assert_term(term.format(column), expected)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(end - day)", [1, 2.5, 7, 30]),
        ("I((end - day) / 7)", np.array([1, 2.5, 7, 30]) / 7),
        ("I(end - day > 3)", [0, 0, 1, 1]),
        ("I((end - day).dt.days)", [1, 2, 7, 30]),
        ("I((end - day).astype(int))", [1, 2, 7, 30]),
        ("I((day - end).abs())", [1, 2.5, 7, 30]),
        ("I((day + end) / 2)", DAYS[:4] + np.array([1, 2.5, 7, 30]) / 2),
        ("I(day - 18000)", DAYS - 18000),
        ("I(day > 18650)", [0, 0, 1, 1]),
        ("I(day == iso)", [1, 1, 1, 1]),
        ("log(day)", np.log(DAYS)),
        ("center(day)", DAYS - np.nanmean(DAYS)),
        ("in_weeks(day)", DAYS // 7),
        ("pmax(day, '2021-01-03')", np.maximum(DAYS, 18630)),
        ("iso.str[5:7].astype(int)", [1, 1, 3, 7]),
        ("stay.dt.days", [1, 2, 7, 30]),
        ("I(stay.dt.total_seconds() / 3600)", [24, 60, 168, 720]),
        ("I(stay / pd.Timedelta('1h'))", [24, 60, 168, 720]),
        ("I(stay >= week)", [0, 0, 1, 1]),
        ("I(stay > '2 days')", [0, 1, 1, 1]),
        ("ifelse(stay > 3, stay, 0)", [0, 0, 7, 30]),
    ],
)
def test_times_are_days_in_arithmetic(term, expected):
    assert_term(term, expected)


@pytest.mark.parametrize("column", ["site", "marked", "coded"])
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I({} == '101')", [1, 0, 1, 0]),
        ("I({} == 101)", [1, 0, 1, 0]),
        ("I({} > 50)", [1, 1, 1, 0]),
        ("{}.isin(['205', '30', 'other'])", [0, 1, 0, 1]),
        ("I({} not in [205, 30])", [1, 0, 1, 0]),
        ("{}.map(scores)", [1.5, 2, 1.5, 0]),
        ("I({}.replace('30', '101') == '101')", [1, 0, 1, 1]),
        ("I({}.astype(str) == '101')", [1, 0, 1, 0]),
        ("{}.str.startswith('1')", [1, 0, 1, 0]),
        ("{}.str.len()", [3, 3, 3, 2]),
        ("I({} == ward)", [1, 0, 0, 1]),
        ("I({} * 2)", [202, 410, 202, 60]),
        ("as.numeric({})", [101, 205, 101, 30]),
        ("first_digit({})", [1, 2, 1, 3]),
    ],
)
def test_digits_as_text_are_both_text_and_numbers(column, term, expected):
    assert_term(term.format(column), expected)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("is_first_site(site)", [1, 0, 1, 0]),
        ("month_of_text(iso)", [1, 1, 3, 7]),
        ("in_weeks(site)", [14, 29, 14, 4]),
        ("I(mixed == 9)", [1, 0, 0, 1]),
        ("mixed.isin(['10', 'other'])", [0, 1, 1, 0]),
        ("I(ward + '/' + ward == '30/30')", [0, 0, 1, 1]),
        ("I(truth == 'TRUE')", [1, 0, 1, 0]),
        ("I(truth == TRUE)", [1, 0, 1, 0]),
        ("I(!truth)", [0, 1, 0, 1]),
        ("truth.map({'TRUE': 5, 'FALSE': 2})", [5, 2, 5, 2]),
        ("I(truth.str[0] == 'T')", [1, 0, 1, 0]),
        ("I(1 < stay <= 7)", [0, 1, 1, 0]),
    ],
)
def test_other_text(term, expected):
    assert_term(term, expected)


def test_parts_of_a_date_stay_in_the_training_zone():
    design = parse("y ~ local.dt.day", FRAME).learn(FRAME)
    in_utc = FRAME.assign(local=FRAME.local.dt.tz_convert("UTC"))
    assert_array_equal(design.build(design.read(in_utc))[0][:, 0], [1, 3, 2, 4, NAN])


@pytest.mark.parametrize(
    ("left", "reported", "modelled"),
    [
        ("stay", [1, 2.5, 7, 30, NAN], [1, 2.5, 7, 30, NAN]),
        ("log(stay)", [1, 2.5, 7, 30, NAN], np.log([1, 2.5, 7, 30, NAN])),
        ("stay.dt.days", [1, 2, 7, 30, NAN], [1, 2, 7, 30, NAN]),
        ("I(end - day)", [1, 2.5, 7, 30, NAN], [1, 2.5, 7, 30, NAN]),
        ("as.numeric(ward)", [2, 3, 1, 1, NAN], [2, 3, 1, 1, NAN]),
    ],
)
def test_outcomes(left, reported, modelled):
    scale = parse(f"{left} ~ y", FRAME).response.learn(FRAME)
    for each in (scale, Scale.from_state(scale.state())):
        assert_allclose(each.read(FRAME), reported)
        assert_allclose(each.forward(reported), modelled)


def test_classes_from_an_ordered_category_on_rows_that_lack_a_level():
    frame = pd.DataFrame({"g": pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"], True), "x": 0})
    response = Response.from_state(parse("I(g >= 'mid') ~ x", frame).response.state())
    assert response.labels(frame).tolist() == [False, True]


def test_the_dot_leaves_out_a_row_counter_unless_it_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(1, 101), "x": rng.normal(size=100), "y": 0.0})
    with pytest.warns(DataWarning, match="'id'"):
        assert parse("y ~ .", frame).learn(frame).variables == ("x",)
    assert parse("y ~ . + id", frame).learn(frame).variables == ("id", "x")
    assert parse("y ~ . - id", frame).learn(frame).variables == ("x",)
