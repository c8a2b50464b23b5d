"""The wording of the figures' captions, legends and notes."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import get_data_path, make_gaussian, make_messy
from ..support.figures import (
    assert_legible,
    get_figure_text,
    get_legend_texts,
    get_texts,
    make_result_with_labels,
    make_result_with_subsets,
)
from ..support.tables import make_clustered, make_school, make_sites, make_visits


@pytest.fixture(scope="module")
def clustered_result():
    return o3plot.detect(make_clustered())


@pytest.fixture(scope="module")
def visits_result():
    return o3plot.detect(make_visits(), subject="id", time="week")


def test_figure_and_manuscript_captions_state_the_same_facts(crime_result):
    with_caption = crime_result.plot(width=85)
    without = crime_result.plot(width=85, caption=False)
    assert not get_texts(without, "caption")
    assert without.figure.get_figheight() < with_caption.figure.get_figheight()
    caption = crime_result.caption(width=85)
    omissions = crime_result.grid(width=85).attrs["omissions"]
    assert omissions
    for text in [
        *omissions,
        f"{len(crime_result.cases)} of 51 cases",
        "Mahalanobis distance (alpha = 0.001)",
    ]:
        assert text in caption
        assert text in get_texts(with_caption, "caption")[0]
    assert all(text in caption for text in ("Each row", "left block", "right block", "A dot marks"))
    assert "dotted lines" in crime_result.caption(view="full")
    assert "Shows" not in crime_result.caption(view="full")
    assert "D² (alpha" in crime_result.caption(names={"mahalanobis": "D²"})


def test_legend_lists_only_drawn_marks():
    assert get_legend_texts(make_result_with_labels(["x"]).plot(view="full")) == [
        "Flagged (imported)",
        "Variable in the subset",
    ]
    x = np.linspace(0, 1, 40)[:, None]
    x[0] = 100
    ax = o3plot.detect(x, o3plot.Mahalanobis([0.01, 0.001])).plot()
    assert get_legend_texts(ax) == [
        "alpha = 0.001",
        "Variable in the subset",
        "Suspect value, extreme by itself",
    ]


def test_imported_flags_caption_says_coverage_is_unknown():
    x = make_gaussian(30, 2)
    x[1, 0] = np.nan
    result = o3plot.O3Result.from_frame(pd.DataFrame({"row": [0, 1], "variables": ["0", "1"]}), x)
    for text in (get_figure_text(result.plot().figure), result.caption()):
        assert "were tested is not known" in text
        assert "not tested" not in text.lower()
    assert result.grid().attrs["codes"][0] == "not flagged"


def test_caption_reports_the_time_limit(monkeypatch):
    monkeypatch.setattr("o3plot.sweep.subset_budget.BUDGET_SECONDS", 0.01)
    x = make_gaussian(300, 18)
    x[0, 0] = 50
    result = o3plot.detect(x, "mahalanobis")
    sizes = sorted(set(result.subsets["size"]))
    assert sizes[-2] < 17
    for text in (get_texts(result.plot(), "caption")[0], result.caption()):
        assert f"only subsets of 1 to {sizes[-2]} variables, and all 18 together" in text


@pytest.mark.parametrize("draw", [lambda r: r.plot(caption=False).figure, lambda r: r.plot_cases(2)])
def test_empty_figure_shows_the_alerts(draw):
    x = np.random.default_rng(0).uniform(0, 10, (100, 2))
    x[:10, 0] = -999
    figure = draw(o3plot.detect(x, "boxplot"))
    assert "1 finding to look into" in get_figure_text(figure)
    assert "No outliers" not in get_figure_text(figure)
    assert "-999" in get_figure_text(figure)
    assert_legible(figure)


def test_caption_reports_applied_decisions():
    data = pd.DataFrame(make_gaussian(100, 2).round(2), columns=["a", "b"])
    data.loc[:3, "a"] = 900, -90, 50, -20
    first = o3plot.detect(data, "boxplot")
    assert "decisions" not in first.caption()
    queries = first.queries.query("row < 4").sort_values("row")
    queries["decision"] = ["correct", "missing", "exclude", "keep"]
    queries["new_value"] = [0.9, *[None] * 3]
    final = o3plot.detect(data, "boxplot", decisions=queries)
    expected_text = (
        "after decisions on the queries: 1 value corrected, 1 value set missing and 1 case excluded."
    )
    assert expected_text in get_texts(final.plot(), "caption")[0]
    assert expected_text in final.select(cases=[0]).caption()  # a grid without rows
    assert expected_text in final.caption()
    assert "of 99 cases and 2 variables" in final.caption()


def test_caption_reports_an_untested_group():
    result = o3plot.detect(make_sites(3).iloc[:122], "mahalanobis", by="site")
    assert "could not be tested: site = site 002." in result.caption()
    assert "North" in get_texts(result.plot(names={"site 000": "North"}), "group")


def test_cutoff_legend_counts_unselected_flags(crime_result):
    flagged = crime_result.scores().query("status == 'flagged'").index
    legend = get_legend_texts(crime_result.select(cases=flagged[:1]).plot_cutoff())
    assert legend[:3] == [
        f"{51 - len(flagged)} clear",
        "1 flagged",
        f"{len(flagged) - 1} flagged, but not selected",
    ]


def test_legends_count_cluster_cases_separately(clustered_result):
    assert "69 cases apart" in get_legend_texts(clustered_result.plot_parallel())
    assert "69 cases apart" in get_legend_texts(clustered_result.plot_scores())
    legend = get_legend_texts(clustered_result.plot_cutoff(subset="height"))
    assert {"330 clear", "30 apart, without a score", "40 apart on other subsets"} <= set(legend)
    text = get_figure_text(clustered_result.explain(100).plot())
    assert "Row 100 (apart)" in text
    assert "its scale can take" in text
    assert "e+" not in text


def test_cutoff_title_explains_context_flags_below_the_cutoff():
    rng = np.random.default_rng(0)
    dose = np.tile(np.arange(10), 30)
    data = pd.DataFrame({"dose": dose, "y": rng.normal(0, 5, 10)[dose] + rng.normal(0, 0.3, 300)})
    data.loc[np.argmin(np.abs(data["y"] - data["y"].mean())), "y"] += 4
    schema = pd.DataFrame({"column": ["dose"], "role": ["category"]})
    result = o3plot.detect(data, schema=schema, transform={"dose": "none"})  # which keeps dose in the sweep
    assert len(result.cases) == 1
    assert "flagged below the cut-off" in get_figure_text(result.plot_cutoff(subset=["dose", "y"]).figure)


@pytest.mark.parametrize("view", ["full", "minimal"])
def test_legend_names_a_single_method_with_its_alpha(crime_result, view):
    assert (
        get_legend_texts(crime_result.plot(view=view))[0] == "Flagged by Mahalanobis distance (alpha = 0.001)"
    )


def test_legend_explains_an_open_dot(table_t):
    for result in (o3plot.detect(table_t, "mahalanobis"), make_result_with_subsets([range(22)])):
        assert get_legend_texts(result.plot())[-1] == "Suspect value, odd in combination"


def test_legend_explains_a_category():
    result = o3plot.detect(make_school(), o3plot.Mahalanobis(1e-6), variables=["role", "age"])
    assert "Category, which splits the cases" in get_legend_texts(result.plot())


def test_legend_and_caption_explain_flags_below_min_methods():
    result = o3plot.detect(make_messy(0), ["mcd", "bacon", "hdoutliers"])
    assert "Flagged, but by only one method" in get_legend_texts(result.plot(min_methods=2))
    assert "open square" in result.caption(min_methods=2)


def test_legend_and_caption_explain_unselected_flags(crime_result):
    first, second = crime_result.cases.index[:2]
    ax = crime_result.select(cases=[first]).plot(view="full", highlight=second)
    assert "Flagged, but not selected" in get_legend_texts(ax)
    assert f"{len(crime_result.cases)} of 51 cases" in get_texts(ax, "caption")[0]


@pytest.mark.parametrize(
    ("view", "expected_text"), [("auto", "of the 2,000 flagged cases"), ("full", "2,000 cases are too many")]
)
def test_caption_reports_too_many_cases(view, expected_text):
    ax = make_result_with_labels([f"case {i}" for i in range(2000)]).plot(view=view)
    assert expected_text in get_texts(ax, "caption")[0]


@pytest.mark.parametrize("width", [85, 180])
@pytest.mark.parametrize(("group_count", "expected_text"), [(3, "site = site 001"), (100, "50 of 100")])
def test_caption_reports_groups_without_flags(group_count, expected_text, width):
    result = o3plot.detect(make_sites(group_count), o3plot.Mahalanobis(1e-7), by="site")
    assert f"with no flagged case: {expected_text}." in get_texts(result.plot(width=width), "caption")[0]


@pytest.mark.parametrize("seed", range(4))
def test_omissions_report_the_row_limit_per_case(seed):
    x = make_gaussian(200, 1) + 0.3 * np.random.default_rng(seed).normal(size=(200, 12))
    x[0] = -1.2
    x[0, 3] = 1.2
    x[1, 7] = 30
    grid = o3plot.detect(x, o3plot.Mahalanobis(1e-6), max_size=3).grid()
    assert "up to 3 of the clearest subsets for each case (4 of the" in grid.attrs["omissions"][0]


def test_omissions_do_not_count_highlighted_cases_as_the_worst():
    result = o3plot.detect(make_gaussian(3000, 3), o3plot.Mahalanobis(0.01))
    grid = result.grid(width=85)
    assert f"{grid.shape[1]} worst of the {len(result.cases)} flagged" in grid.attrs["omissions"][0]
    grid = result.grid(width=85, highlight=result.cases.index[-5:].tolist())
    assert f"including the {grid.shape[1] - 5} worst" in grid.attrs["omissions"][0]


def test_legend_and_captions_explain_collapsed_variables():
    result = make_result_with_subsets([[0], [1, 2], range(60)], p=60)
    ax = result.plot()
    assert "57 variables, all in the subset" in get_legend_texts(ax)
    for caption in (get_texts(ax, "caption")[0], result.caption()):
        assert "stands for 57 variables" in caption
        assert "q3, q4, q5 and 54 more" in caption
        assert "Leaves out" not in caption


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "mcd"])
def test_cases_figure_reports_omitted_cases(detector):
    result = o3plot.detect(get_data_path("planted"), detector)
    case_count = len(result.cases)
    assert (f"3 worst of {case_count}" in get_figure_text(result.plot_cases(3))) == (case_count > 3)


def test_scores_legend_reports_a_cutoff_range():
    result = o3plot.detect(make_sites(3).iloc[:140], "bacon", by="site")
    assert "Lowest and highest cut-off" in get_legend_texts(result.plot_scores())


@pytest.mark.parametrize("view", ["auto", "minimal", "full"])
def test_legend_and_caption_explain_cluster_marks(clustered_result, view):
    assert "Apart, in a batch" in get_legend_texts(clustered_result.plot(view=view))
    assert "A triangle marks" in clustered_result.caption(view=view)


def test_figures_describe_clusters_if_nothing_is_flagged():
    data = make_clustered()[["height"]]
    data.loc[30:59, "height"] /= 12
    result = o3plot.detect(data)
    for figure in (result.plot().figure, result.plot_cases()):
        text = get_figure_text(figure)
        assert "No outliers" not in text
        assert "2.5 times the rest" in text


def test_single_case_cluster_is_described_as_a_case(clustered_result):
    single_case = clustered_result.select(cases=[7])
    assert "number of cases" not in single_case.caption()
    assert "Row 7 (apart)" in get_figure_text(single_case.plot_cases())


def test_caption_counts_clusters_without_a_column():
    result = o3plot.detect(make_clustered(), ["robust", "mahalanobis"])
    assert "Leaves out 2 batches" in result.caption(min_methods=2)


def test_legend_and_caption_explain_a_context_row(visits_result):
    ax = visits_result.plot()
    caption = visits_result.caption()
    assert "Subject, time or group to judge against" in get_legend_texts(ax)
    assert "categor" not in (caption + get_figure_text(ax.figure)).lower()
    assert "by its row" not in caption
    assert "240 cases and 1 variable." in caption
    assert "Another 1 subset joined a variable" in caption
    assert "Leaves out" not in caption
    assert "Also shows kg alone" in caption


def test_score_figures_explain_context_scores(visits_result):
    for draw in (visits_result.plot_scores, visits_result.plot_cutoff):
        assert "distance from what was expected" in get_figure_text(draw(subset=("kg", "id", "week")).figure)
