"""The projections of the cases figure and of the explanation figure."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import SHARED, get_data_path, make_gaussian
from ..support.figures import assert_legible, get_artist, get_figure_text
from ..support.tables import make_school


def get_points(ax, gid):
    return np.asarray(get_artist(ax, gid).get_offsets())


def compute_knn_distance(ax):
    """Return the distance from the case to its third nearest unflagged neighbor, in axes coordinates."""
    unflagged_points = get_artist(ax, "Not flagged").get_xydata()
    to_axes = (ax.transScale + ax.transLimits).transform
    return np.sort(np.hypot(*(to_axes(unflagged_points) - to_axes(get_points(ax, "case"))).T))[2]


def make_wrong_total():
    expenses = pd.DataFrame(make_gaussian(400, 3) * 30 + 200, columns=["rent", "food", "travel"]).round()
    expenses["total"] = expenses.sum(axis=1)
    expenses.loc[5, "total"] += 12
    return expenses


def make_off_curve_case():
    rng = np.random.default_rng(0)
    dose = np.r_[0, rng.uniform(-3, 3, 399)]
    return pd.DataFrame({"dose": dose, "response": np.r_[6, dose[1:] ** 2 + rng.normal(0, 0.3, 399)]})


def make_result_with_flag(data, row, variables):
    return o3plot.O3Result.from_frame(pd.DataFrame({"row": [row], "variables": [tuple(variables)]}), data)


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "mcd"])
def test_each_panel_shows_the_attributed_value(detector):
    result = o3plot.detect(get_data_path("planted"), detector)
    cases = result.cases.head(3)
    figure = result.plot_cases(3)
    assert len(figure.axes) == len(cases) == 3
    headings = [text.get_text() for text in figure.texts if text.get_fontweight() == "bold"]
    assert headings == [f"Row {case}" for case in cases.index]
    for ax, case in zip(figure.axes, cases.itertuples()):
        assert ax.get_ylabel() == case.variable
        assert get_points(ax, "case")[0, 1] == case.value
        assert get_points(ax, "expected")[0, 1] == pytest.approx(case.expected)
        assert compute_knn_distance(ax) > 0.15


def test_nearest_cases_are_shown_if_none_is_flagged():
    result = o3plot.detect(make_gaussian(80, 3), o3plot.Mahalanobis(1e-9))
    figure = result.plot_cases(2)
    assert "No outliers" in get_figure_text(figure)
    assert all(f"Row {case} (not flagged)" in get_figure_text(figure) for case in result.nearest(2).index)
    assert len(figure.axes) == 2
    with pytest.raises(o3plot.InputError, match="top"):
        result.plot_cases(0)


def test_empty_selection_has_no_panel(crime_result):
    figure = crime_result.select(cases=["Ohio"]).plot_cases()
    assert not figure.axes
    assert "no flags" in get_figure_text(figure)


@pytest.mark.parametrize(("make_data", "row"), [(make_wrong_total, 5), (make_off_curve_case, 0)])
def test_conditional_outlier_is_isolated_in_its_panel(make_data, row):
    data = make_data()
    result = make_result_with_flag(data, row, data.columns)
    for figure in (result.plot_cases(), result.explain(row).plot()):
        assert figure.axes[0].get_ylabel().startswith(result.cases["variable"].iloc[0])
        assert compute_knn_distance(figure.axes[0]) > 0.2
        assert_legible(figure)


@pytest.mark.parametrize(
    ("file", "case", "expected_variables"),
    [
        ("hbk.csv", 0, {"X1", "X2", "X3", "Y"}),
        ("diamonds.csv.gz", 11963, {"x", "y", "z"}),
        ("diamonds.csv.gz", 24067, {"y"}),
        ("house_prices_all.csv", 1299, None),
    ],
)
@pytest.mark.slow
def test_real_errors_are_isolated_in_their_explanations(file, case, expected_variables):
    if not (SHARED / "data" / file).exists():
        pytest.skip(f"{file} may not be redistributed, and ../shared is absent")
    result = o3plot.detect(SHARED / "data" / file, max_size=2)
    figure = result.explain(case).plot()
    *panels, _ = figure.axes
    assert panels[0].get_ylabel().split()[0] in set(result.queries.query("case == @case")["variable"])
    assert expected_variables is None or panels[0].get_ylabel().split()[0] in expected_variables
    assert min(map(compute_knn_distance, panels)) > 0.08
    assert_legible(figure)


def test_gross_error_of_another_case_does_not_extend_the_axis():
    x = make_gaussian(200, 1)
    x[:2, 0] = 1e6, 9
    figure = o3plot.detect(x, "boxplot").explain(1).plot()
    assert figure.axes[0].get_ylim()[1] < 20
    assert "beyond the axis" in get_figure_text(figure)


def test_huge_z_does_not_compress_the_profile():
    x = make_gaussian(200, 4)
    x[0] = 1000, 3, -3, 0
    explanation = o3plot.detect(x, "boxplot").explain(0)
    profile = explanation.plot().axes[-1]
    np.testing.assert_allclose(get_points(profile, "z")[:, 0], explanation.values["z"])
    np.testing.assert_allclose(get_points(profile, "given")[:, 0], explanation.values["z_given_rest"])
    positions = (profile.transScale + profile.transLimits).transform(get_points(profile, "z"))[:, 0]
    assert 0.2 < positions[1] - positions[2] < positions[0] < 1


def test_axes_have_raw_units_on_the_transformed_scale():
    data = make_school()
    options = {"variables": ["start", "commute", "spend"], "transform": {"spend": "auto", "commute": "sqrt"}}
    result = o3plot.detect(data, "boxplot", **options)
    spend, commute, start = (result.explain(row).plot().axes[0] for row in (11, 9, 7))
    assert get_points(spend, "case")[0, 1] == 900_000
    assert data["spend"].min() == 0  # The log scale therefore has an offset of one step.
    heights = spend.yaxis.get_transform().transform(np.array([0, 9, 99, 999]))
    np.testing.assert_allclose(np.diff(heights), np.log(10))
    np.testing.assert_allclose(commute.yaxis.get_transform().transform(np.array([4, 9])), [2, 3])
    assert all(label.get_text().endswith(" h") for label in commute.get_yticklabels())
    for label in start.get_yticklabels():
        assert pd.Timestamp(label.get_text()) == pd.Timestamp(label.get_position()[1], unit="D")
