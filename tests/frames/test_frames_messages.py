"""Tables that were misread get a message with the column, the values and the remedy."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mdcp.errors import DataError, DataWarning, LimitError
from mdcp.frames import PlainEncoding, column, limits


def learn(values, dtype=None):
    return PlainEncoding.learn(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}))


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, 2, "refused"], "'refused'.*to_numeric"),
        (["7", "9", "<5"], "'<5'.*detection limit"),
        (["<5"] * 99 + [str(n) for n in range(5, 30)], "'<5'.*detection limit"),
        (["2.5", "(1.5)", "3.5"], "leading minus"),
        (["1,5", "2,25"], "'1,5'.*decimal=','"),
        (["1,200", "900", "12,000.5"], "'1,200'.*thousands="),
        (["1\xa0200", "1.200,5"], "thousands="),
        ([f"${n}" for n in range(30)], r"'\$0'.*units or symbols"),
        ([f"{n}.5 kg" for n in range(30)], "units or symbols"),
        (["01/02/2024", "1/13/24", "unknown"], "dates as text"),
        (["3 Mar 21", "04-Mar-21"], "dates as text"),
        ([pd.Timestamp(0), "unknown"], "dates, but also 'unknown'"),
        ([[1], [2]], "lists"),
        ([[n] for n in range(20)], "lists"),
        ([1j], "complex"),
    ],
)
def test_misread_columns_are_refused(values, message):
    with pytest.raises(DataError, match=f"'x'.*{message}"):
        learn(values)


def test_counts_with_an_open_top_class_are_labels():
    assert learn(["1", "2", "3+"]).columns == ("x[2]", "x[3+]")


def test_the_category_dtype_is_believed_only_for_few_levels():
    assert learn(["1", "2", "other"], "category").columns == ("x[2]", "x[other]")
    with pytest.raises(DataError, match="mostly numbers"):
        learn([*map(str, range(50)), "?"], "category")


@pytest.mark.parametrize(
    "values",
    [["<50", ">=50"], ["10 mg", "20 mg"], ["0-9", "10-19"], ["0", "I", "II"], ["None", "Na", "-"]],
)
def test_labels_with_digits_stay_labels(values):
    assert len(learn(values).columns) == len(values) - 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["No", "No.", "Yes"], r"'No', 'No\.'"),
        (["A", "\uff21"], "differ only"),
    ],
)
def test_suspect_levels_warn(values, message):
    with pytest.warns(DataWarning, match=message):
        assert len(learn(values).columns) == len(values) - 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Age,bmi\n1,2", "nearest names are 'Age'"),
        ("u,v\n1,2", "columns are 'u', 'v'"),
        ("Study 1,,\n,,\nage,bmi,y\n1,2,3", "title.*skiprows"),
        ("Study 1\nage,bmi,y\n1,2,3", "title.*skiprows"),
        ("age;bmi\n1;2", "sep=';'"),
        ("age\tbmi\n1\t2", r"sep='\\t'"),
    ],
)
def test_an_absent_column_gets_its_likeliest_cause(text, message):
    with pytest.raises(DataError, match=f"no column 'age'.*{message}"):
        column(read(text), "age")


def test_a_quoted_header_names_its_own_separator():
    with pytest.raises(DataError, match=r"sep='\\t'"):
        column(read('"id"\t"age"\n1\t2'), "age")


def advised(frame, pattern):
    with pytest.raises(DataError) as refusal:
        PlainEncoding.learn(frame)
    return re.search(pattern, str(refusal.value))[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", "?", "lost", "2.5"], [1.5, 2.5]),
        (["02/01/1970", "NA", "13/01/1970"], [1, 12]),
        (["1970-01-02", "soon", "1970-01-13"], [1, 12]),
    ],
)
def test_an_advised_conversion_works_as_typed(values, expected):
    data = pd.DataFrame({"Ann's x": values})
    converted = eval(advised(data, r"pd\.to_\w+\(.*?\)")).dropna().to_frame()
    assert PlainEncoding.learn(converted).read(converted).columns[0].tolist() == expected


@pytest.mark.parametrize("written", ["1.200,5", "1,200.5", "1 200,5", "1'200.5"])
def test_advised_separators_work_as_typed(written):
    text = f"x;y\n{written};1\n"
    options = advised(pd.read_csv(io.StringIO(text), sep=";"), r"thousands=..., decimal=...")
    assert pd.read_csv(io.StringIO(text), sep=";", **eval(f"dict({options})")).x[0] == 1200.5


def test_advised_terms_quote_a_name_with_a_space():
    assert advised(pd.DataFrame({"dose mg": ["7", "9", "<5"]}), r"C\(.*?\)") == "C(`dose mg`)"


def test_a_column_in_the_index():
    with pytest.raises(DataError, match="reset_index"):
        column(read("age,y\n1,2").set_index("age"), "age")


def test_only_a_needed_duplicate_is_refused():
    frame = pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"])
    assert column(frame, "b").tolist() == [3]
    with pytest.raises(DataError, match="2 columns called 'a'"):
        column(frame, "a")
    with pytest.raises(DataError, match="2 columns called 'a'"):
        PlainEncoding.learn(frame.set_axis(["a", "a ", "b"], axis=1))


def test_two_header_rows():
    frame = pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_product([["a"], ["x", "y"]]))
    with pytest.raises(DataError, match="several header levels"):
        column(frame, "a")


def test_a_table_as_a_spreadsheet_saves_it():
    frame = read("\ufeffx , g,b,,\r\n1, a, TRUE,,\r\n,,,,\r\n , b , FALSE,,\r\n")
    encoding = PlainEncoding.learn(frame)
    assert encoding.columns == ("x", "g[b]", "b")
    expected = [[1, 0, 1], [np.nan] * 3, [np.nan, 1, 0]]
    np.testing.assert_array_equal(encoding.build(encoding.read(frame))[0], expected)


def test_saved_row_numbers_warn():
    with pytest.warns(DataWarning, match="'Unnamed: 0'.*index_col=0"):
        PlainEncoding.learn(read(",x\n0,5\n1,6"))


def test_limits():
    with pytest.raises(LimitError, match=r"'x' has 150 levels.*identifier.*groups="):
        learn([f"p{n}" for n in range(150)])
    with pytest.raises(LimitError, match="1,001 levels, and the limit is 1,000"):
        learn([f"p{n}" for n in range(1001)] * 2)
    with pytest.raises(LimitError, match=r"2,097 columns.*widest term is 'a'"):
        PlainEncoding.learn(pd.DataFrame(dict.fromkeys("abc", [f"p{n}" for n in range(700)] * 2)))
    with pytest.raises(LimitError, match="2,001 variables"):
        PlainEncoding.learn(pd.DataFrame(np.ones((1, 2001))))


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    for name in filter(lambda name: name.startswith("MAX_"), vars(limits)):
        assert f"| {getattr(limits, name):,} | `{name}` |" in page
