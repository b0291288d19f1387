"""Each plot draws its table, stays legible, and leaves matplotlib's state alone."""

import io
import itertools
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.display.wording import shorten
from mdcp.errors import InputTypeError, OptionError

ROWS = make_gaussian_regression(2000, d=4)
TEST = ROWS[1500:]


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress("y ~ .", ROWS[:1500], model="linear")


def test_the_coverage_plot_draws_the_table_beside_its_patterns(fit):
    before, table = dict(matplotlib.rcParams), fit.coverage(TEST[:80])
    axes, grid = fit.plot(TEST[:80]).axes
    assert dict(matplotlib.rcParams) == before
    target, judged, too_few = axes.lines
    assert target.get_xdata()[0] == 0.9
    parts = table.groupby("verdict")
    for points, bars, (_, rows) in zip([judged, too_few], axes.collections, parts, strict=True):
        np.testing.assert_allclose(points.get_xydata(), np.c_[rows["coverage"], rows.index])
        limits = np.array(bars.get_segments())[:, :, 0]
        np.testing.assert_allclose(limits, rows[["coverage_low", "coverage_high"]])
    squares = grid.collections[0]
    dark = squares.get_offsets()[squares.get_facecolors()[:, 0] < 0.5].astype(int)
    for row, pattern in enumerate(table["pattern"]):
        assert ("+".join(f"x{x + 1}" for x, y in dark if y == row) or "(complete)") == pattern


def test_a_small_group_that_undercovers_is_drawn_before_larger_ones(fit):
    rows = TEST.assign(site=np.minimum(np.arange(500) // 48, 10))
    rows.loc[rows["site"] == 10, "y"] += 100
    (axes,) = fit.plot(rows, by="site", max_groups=3).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "1", "10"]
    assert axes.lines[-1].get_xydata().tolist() == [[0, 2]]


def test_the_other_plots_draw_their_tables(fit):
    bars = fit.plot(TEST, "width", by="n_missing").axes[0].containers[0]
    np.testing.assert_allclose(bars.datavalues, fit.coverage(TEST, "n_missing")["mean_width"])
    bars = fit.plot(TEST, "cost").axes[0].containers[0]
    np.testing.assert_allclose(bars.datavalues, fit.missing_cost(TEST)["cost"])
    result = fit.augment(TEST[:100])
    _, outside, line = (
        each.get_ydata() for each in fit.plot(TEST[:100], "intervals").axes[0].lines
    )
    np.testing.assert_allclose(line, np.sort(result["prediction"]))
    assert sorted(outside) == sorted(result.query("y < lower or y > upper")["y"])
    counts = mdcp.missing_patterns(TEST)
    for source in (TEST, counts):
        drawn = mdcp.plot_patterns(source, max_groups=3).axes[0].containers[0].datavalues
        assert list(drawn) == [*counts["n"][:3], counts["n"][3:].sum()]


def test_the_calibration_of_quantiles_is_drawn_for_each_group(fit):
    rows = TEST.assign(site=["a", "b"] * 250, y=TEST["y"] + [0, 3] * 250)
    *curves, _ = fit.plot(rows, "calibration", by="site").axes[0].lines
    for curve, (_, part) in zip(curves, rows.groupby("site"), strict=True):
        found = fit.quantiles(part, curve.get_xdata()).join(part["y"])
        below = (found["y"] <= found["quantile"]).groupby(found["probability"]).mean()
        np.testing.assert_allclose(curve.get_ydata(), below)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_calibration_of_risks_is_drawn_in_bins(n_classes):
    rows = ROWS.assign(y=pd.qcut(ROWS["y"], n_classes, ["a", "b", "c"][:n_classes]))
    fit = mdcp.classify("y ~ .", rows[:1500], model="lda")
    *curves, _ = fit.plot(rows[1500:], "calibration").axes[0].lines
    result = fit.augment(rows[1500:])
    for curve, label in zip(curves, "b" if n_classes == 2 else "abc", strict=True):
        pairs = pd.DataFrame({"risk": result[f"prob_{label}"], "event": result["y"] == label})
        bins = pd.qcut(pairs["risk"], 10, labels=False, duplicates="drop")
        np.testing.assert_allclose(curve.get_xydata(), pairs.groupby(bins).mean())


def test_each_plot_stays_inside_the_axes_that_it_is_given(fit):
    figure = Figure()
    first, *others = figure.subplots(2, 3).flat
    assert mdcp.plot_patterns(TEST, ax=first) is figure
    kinds = ["coverage", "width", "calibration", "intervals", "cost"]
    for kind, axes in zip(kinds, others, strict=True):
        assert fit.plot(TEST, kind, ax=axes) is figure and axes.has_data()
    assert len(figure.axes) == 6 and not figure.legends and not figure.get_suptitle()
    names = [label.get_text() for label in others[0].get_yticklabels()]
    assert names == fit.coverage(TEST)["pattern"].tolist()
    with pytest.raises(InputTypeError, match="one matplotlib Axes"):
        fit.plot(TEST, ax=figure)


def test_the_comparison_draws_each_method():
    table = mdcp.evaluate("y ~ .", ROWS, model="linear", method=["auto", "split"], by="n_missing")
    figure = mdcp.plot_comparison(table)
    for points, (_, rows) in zip(figure.axes[1].collections, table.groupby("method"), strict=True):
        np.testing.assert_allclose(points.get_offsets()[:, 0], rows["mean_width"])
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == ["auto", "split"]


@pytest.mark.parametrize("d", [12, 45])
def test_many_patterns_with_long_names_and_dollars_stay_legible(d):
    rows = make_gaussian_regression(1600, d=d, missing=0.3)
    rows.columns = [*(f"$\\bad{{ {'long name ' * 8}{j}$" for j in range(d)), "y"]
    fit = mdcp.regress("y ~ .", rows[:600], model="linear")
    assert len(fit.coverage(rows[600:])) > 500
    figure = fit.plot(rows[600:])
    # Read as mathematics, these names would raise.
    figure.savefig(io.BytesIO(), format="png")
    labels = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    boxes = [text.get_window_extent() for text in labels if text.get_visible()]
    assert len(boxes) >= 12 and max(figure.get_size_inches()) < 10
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("age+bmi", "age+bmi"),
        ("age+bmi+glucose+albumin+urine", "age+bmi+…+urine"),
        ("systolic blood pressure, 2nd", "systolic b…sure, 2nd"),
    ],
)
def test_a_long_pattern_is_cut_between_its_variables(text, short):
    assert shorten(text, 20) == short


def test_options_that_do_not_apply_are_refused(fit):
    with pytest.raises(OptionError, match="do not apply"):
        fit.plot(TEST, "intervals", by="n_missing")
    with pytest.raises(OptionError, match="Did you mean 'width'"):
        fit.plot(TEST, "widths")


def test_extras_load_only_when_used(tmp_path):
    script = """
import sys, mdcp
assert not {"matplotlib", "dask", "distributed", "jinja2"} & set(sys.modules)
sys.modules["matplotlib"] = None
rows = mdcp.datasets.make_gaussian_regression(300, d=2)
fit = mdcp.regress("y ~ .", rows[:200], model="linear")
fit.report("report.html", rows[200:])
try:
    fit.plot(rows[200:])
except mdcp.MdcpError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert 'pip install ".[plot]"' in done.stdout
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")
