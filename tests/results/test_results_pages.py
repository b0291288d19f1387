"""The summary and the report say what the tables say, and users' text stays text."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import mdcp
from mdcp.calibration import METHODS, Guarantee
from mdcp.calibration.methods.split import Split
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, InfiniteBoundWarning, InputTypeError
from mdcp.results.summary import Summary

ROWS = make_gaussian_regression(2400, d=5).assign(id=np.arange(2400) // 2, w=[1, 2] * 1200)
TRAIN, TEST = ROWS[:1600], ROWS[1600:]
FORMULA = "y ~ x1 + x2 + x3 + x4 + x5"
MARKUP = '<script>alert("$x_1$")</script>'


class Page(HTMLParser):
    """The tags, the attributes, the text, and the cells of each table row."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces, self.rows = [], set(), [], [[]]
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.pieces.append(data)
        if data.strip():
            self.rows[-1].append(data.strip())

    def row(self, name):
        """The cells after the first, in the last row that starts with ``name``."""
        return [row for row in self.rows if row[:1] == [name]][-1][1:]


def words(printed):
    return " ".join(str(printed).split())


def report(fit, folder, rows=TEST, **options):
    return Page(fit.report(folder / "report.html", rows, **options).read_text("utf-8"))


def diagnosed(rows):
    return rows.assign(y=np.where(rows["y"] > 9, "ill", "well"))


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress(FORMULA, TRAIN, model="linear")


@pytest.fixture(scope="module")
def classifier():
    return mdcp.classify(FORMULA, diagnosed(TRAIN), model="lda")


def test_the_summary_keeps_every_row_and_prints_a_few(fit):
    summary, table = fit.summary(TEST), fit.coverage(TEST)
    assert isinstance(summary, Summary) and len(table) > 25
    pd.testing.assert_frame_equal(summary.tables["Coverage by pattern"], table)
    first, rest = table.iloc[0], table[10:]
    assert re.search(rf"\(complete\) +{first.n} +{first.coverage:.3f}", str(summary))
    pooled = (
        f"({len(rest)} other patterns) {rest.n.sum()} {rest.n_covered.sum() / rest.n.sum():.3f}"
    )
    assert pooled in words(summary) and str(summary).count("\n  x") == 9


def test_a_summary_without_data_shows_the_calibration_rows_by_class():
    calibration = diagnosed(TEST)
    fit = mdcp.classify(FORMULA, diagnosed(TRAIN), calibration=calibration, model="lda")
    summary = fit.summary()
    shown = summary.tables["Coverage by class, in the calibration rows"]
    with pytest.warns(DataWarning, match="flatter"):
        table = fit.coverage(calibration, "class")
    assert shown["n_calibration"].tolist() == table["n"].tolist()
    np.testing.assert_allclose(shown["coverage"], table["coverage"])
    assert "no test of the fit" in words(summary)
    counts = mdcp.missing_patterns(calibration, fit.variables)
    assert summary.tables["Patterns in the calibration rows"].equals(counts.iloc[:, :4])


def test_the_report_gives_the_tables_numbers(fit, tmp_path):
    rows = TEST.assign(y=TEST["y"].mask(TEST.index < 1630))
    page = report(fit, tmp_path, rows)
    first, overall = fit.coverage(rows).iloc[0], fit.coverage(rows, None).iloc[0]
    (line,) = [row for row in page.rows if row[:1] == ["Nothing missing"]]
    assert line[1:3] == [str(first.n), f"{first.coverage:.1%}"]
    assert f"{overall.coverage:.1%}of 770 test rows" in page.text
    assert "Left out without an outcome30" in page.text
    assert f"Used for training{fit.glance()['n_training'].item():,}" in page.text
    cost = fit.missing_cost(rows.dropna(subset="y")).set_index("variable").loc["x4"]
    assert f"{cost.ratio - 1:+.0%}" in page.row("x4")
    r2 = fit.performance(rows).set_index("metric").loc["r2"]
    assert page.row("R²")[:2] == [f"{r2.estimate:.3f}", f"{r2.conf_low:.3f} to {r2.conf_high:.3f}"]
    assert "falls short" not in [cell for row in page.rows for cell in row]
    assert not {"src", "href"} & page.attributes and "url(" not in page.text


def test_the_headline_counts_only_patterns_that_could_be_judged(fit, tmp_path):
    table, page = fit.coverage(TEST[:90]), report(fit, tmp_path, TEST[:90])
    few = table[table["verdict"] == "too_few"]
    assert 3 < len(few) < len(table)
    assert f"0 of {len(table) - len(few)}patterns" in page.text
    assert f"Another {len(few)}, with {few.n.sum() / 90:.1%} of the rows" in page.text
    assert ["too few to judge"] in [row[1:2] for row in page.rows]
    assert f"Another {len(few)} have too few rows" in words(fit.summary(TEST[:90]))
    assert "Too few rowsto judge" in report(fit, tmp_path, TEST[:1]).text


def test_subgroups_get_coverage_and_performance(fit, tmp_path):
    rows = TEST.assign(site=["north", "south", None, "south"] * 200)
    rows.loc[rows["site"] == "north", "y"] += 4
    page = report(fit, tmp_path, rows, by="site", weights="w")
    north = fit.coverage(rows, "site", weights="w").iloc[0]
    assert ["north", "falls short", "200", f"{north.coverage:.1%}"] in [r[:4] for r in page.rows]
    assert "falls short where site is north" in page.text and "strata=" in page.text
    rmse = fit.performance(rows, "site", weights="w").query("metric == 'rmse'")["estimate"]
    shown = [page.row(site)[0] for site in ("north", "south", "(missing)")]
    assert shown == [f"{value:.2f}" for value in rmse]


def test_the_calibration_chart_shows_risks_that_are_too_low(classifier, tmp_path):
    def heights(rows):
        """How far the dots are above the diagonal, which runs from (56, 230) to (276, 10)."""
        html = classifier.report(tmp_path / "report.html", rows).read_text("utf-8")
        dots = re.findall(r'cx="([\d.]+)" cy="([\d.]+)"', html)
        return 286 - np.array(dots, float).sum(axis=1)

    assert abs(heights(diagnosed(TEST)).mean()) < 6
    assert heights(diagnosed(TEST.assign(y=TEST["y"] - 6))).mean() > 15


def test_a_rare_class_is_pointed_out(tmp_path):
    rows = ROWS.assign(y=np.where(ROWS["y"] > ROWS["y"].quantile(0.95), "ill", "well"))
    plain, by_class = (
        mdcp.classify(FORMULA, rows[:1600], model="lda", by_class=each) for each in (False, True)
    )
    page = report(plain, tmp_path, rows[1600:])
    for text in (words(plain), page.text):
        assert "'ill' is rare" in text and "favour the common class" in text
        assert "by_class=True" in text and "probability(data, of='ill')" in text
    assert "is rare" not in words(by_class)
    single = plain.augment(rows[1600:]).query("set_size == 1")
    wrong = (single["prediction"] != single["y"]).mean()
    assert f"{len(single)} sets had one label, and {wrong:.1%} of those were wrong" in page.text
    assert "clear answer" not in page.text


def test_the_pages_say_when_they_are_given_the_fitting_rows(fit, tmp_path):
    with pytest.warns(DataWarning, match="flatter") as caught:
        texts = [words(fit.summary(TRAIN)), report(fit, tmp_path, TRAIN).text]
    assert len(caught) == 2 and all("the figures flatter it" in text for text in texts)
    fresh = [words(fit.summary(TEST)), report(fit, tmp_path).text]
    assert all("flatter" not in text and "those that had an outcome" in text for text in fresh)


def test_coefficients_say_what_they_are(fit):
    trees = mdcp.regress(FORMULA, TRAIN.assign(y=TRAIN["y"] + 3 * TRAIN["x1"].fillna(0) ** 2))
    assert set(fit.tidy()["note"]) == {"shrunken"}
    assert set(trees.tidy()["note"]) == {"shrunken linear part"}
    assert "only the model's linear part" in words(trees.summary())
    assert "linear part" not in words(fit.summary()) and "no effect" in words(fit.summary())


def test_a_new_method_prints_and_reports_its_own_words(monkeypatch, tmp_path):
    class Toy(Split):
        guarantee, caveat = Guarantee.PATTERN, "it is a toy"
        citations = ("A manual of toys.",)

        @classmethod
        def rule(cls, setup, units):
            return f"All the {units} were played with."

    monkeypatch.setitem(METHODS, "toy", Toy)
    fit = mdcp.regress(FORMULA, TRAIN, model="linear", method="toy")
    page = report(fit, tmp_path, TEST[:50])
    for text in (words(fit), words(fit.summary()), page.text):
        assert "whatever caused the gaps. This is approximate, because it is a toy" in text
    assert "All the rows were played with [2]." in page.text
    assert "2005. A manual of toys." in page.text and "Zaffran" not in page.text


def test_the_report_warns_of_a_class_that_falls_short(classifier, tmp_path):
    ill = classifier.coverage(diagnosed(TEST), "class").iloc[0]
    page = report(classifier, tmp_path, diagnosed(TEST))
    assert ill["verdict"] == "undercovers"
    assert f"Where y is ill, only {ill.coverage:.1%}" in page.text
    assert ["ill", "falls short", str(ill.n)] in [row[:3] for row in page.rows]


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({}, "at least 19 calibration rows was calibrated on these alone", "CV+"),
        ({"level": 0.8}, "smaller patterns gave a larger share", "90% of new"),
        ({"calibration": 0.3}, "420 others that were held out at random", "larger share"),
        ({"strata": "w"}, "Subgroups by w The fit was calibrated within", "strata="),
        ({"method": "split"}, "One threshold", "Zaffran"),
        ({"method": "nested_star", "max_extra": 3}, "lacked at most 3 more", "borrowed"),
        ({"folds": 3}, "jackknife+", "held out at random"),
        ({"groups": "id"}, "one row was drawn at random from each of the 175", "weighted"),
        ({"groups": "id", "method": "exact"}, "shared its weight", "one row was drawn"),
        ({"weights": "w"}, "Test rows were not weighted", "for at least"),
        ({"bounds": (-50, None)}, "at least -50, as was specified", "whole numbers"),
        ({"model": "quantile"}, "Conformalized quantile regression", "Gaussian,"),
        ({"calibration": ROWS[1400:1600]}, "200 others that were supplied separately", "held out"),
    ],
)
def test_the_methods_follow_the_options(options, present, absent, tmp_path):
    fit = mdcp.regress(FORMULA, TRAIN[:1400], **{"model": "linear", **options})
    html = fit.report(tmp_path / "report.html", TEST.dropna()[:60]).read_text("utf-8")
    text = Page(html).text
    assert present in text and absent not in text
    cited = [int(number) for number in dict.fromkeys(re.findall(r"\[(\d+)\]", text))]
    assert cited == list(range(1, html.split('class="references"')[1].count("<li>") + 1))


def test_the_methods_tell_of_counts_and_copies(tmp_path):
    rows = ROWS.assign(y=ROWS["y"].clip(0).round())
    fit = mdcp.regress(FORMULA, pd.concat([rows[:600]] * 2), model="linear")
    text, held = report(fit, tmp_path, rows[1600:1660]).text, fit.glance()["n_calibration"].item()
    assert f"left out: {held} as copies of calibration rows" in text
    assert "at least 0, as the training outcomes suggested" in text and "whole numbers" in text


def test_a_recalibrated_fit_accounts_for_its_rows(fit, tmp_path):
    moved = fit.recalibrate(TEST[:300], adjust=True)
    assert "150 adjusting, 150 recalibration" in words(moved)
    assert moved.glance()["n_adjusting"].item() == 150
    text = report(moved, tmp_path, TEST[300:360]).text
    assert "Used to adjust the model150" in text and "150 further rows corrected" in text
    assert "recalibrated on 150 others that were supplied later" in text


def test_unbounded_rows_are_reported_with_one_warning(tmp_path):
    fit = mdcp.regress(FORMULA, TRAIN, model="linear", method="mondrian")
    with pytest.warns(InfiniteBoundWarning):
        count = fit.coverage(TEST, None)["n_infinite"].item()
    with pytest.warns(InfiniteBoundWarning) as caught:
        assert f"{count} test rows had too few calibration rows" in report(fit, tmp_path).text
    assert len(caught) == 1


def test_markup_stays_text(tmp_path):
    rows = diagnosed(ROWS).replace("ill", "<img src=x>").rename(columns={"x1": MARKUP})
    fit = mdcp.classify("y ~ . - id - w", rows[:1600], model="lda")
    rows["<b>"] = ["<em>", "</table><img>"] * 1200
    pages = [Page(fit.summary(data)._repr_html_()) for data in (None, rows[1600:])]
    for page in [*pages, report(fit, tmp_path, rows[1600:], title="<em>Title", by="<b>")]:
        assert MARKUP in page.text and "<img src=x>" in page.text
        assert not {"script", "img", "em"} & set(page.tags)


def test_a_report_needs_a_path_and_outcomes(fit, tmp_path):
    with pytest.raises(InputTypeError, match="before the data"):
        fit.report(TEST, "report.html")
    with pytest.raises(DataError, match="No row"):
        report(fit, tmp_path, TEST.assign(y=np.nan))
    assert not list(tmp_path.iterdir())
