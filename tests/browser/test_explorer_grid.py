"""The explorer's grid: its cells, tooltips and filters."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian
from ..support.browsers import LARGE_VIEWPORT
from ..support.tables import make_clustered

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def find_true_cells(mask):
    """Return the true cells of the DataFrame `mask`, as {(row index, column label)}."""
    return {(row, str(mask.columns[column])) for row, column in np.argwhere(mask.to_numpy()).tolist()}


def test_grid_matches_figure_and_handles_pointer_events(open_page, two_level_result):
    page = open_page(two_level_result, LARGE_VIEWPORT, view="full")
    grid = two_level_result.grid(view="full")
    assert page.get_texts("#cells .case") == grid.columns.tolist()
    assert page.find_marked_cells(".flag") == find_true_cells(grid > 0)
    case = grid.iloc[0].idxmax()
    score = two_level_result.scores(grid.index[0]).score[case].iloc[0]
    assert page.hover(*page.get_cell_center(0, case)).splitlines() == [
        f"Case {case}",
        f"on {grid.index[0][0]}",
        f"Mahalanobis distance: flagged (alpha = 0.001), score {score:.4g}",
    ]
    for size in (1, 2, 3):
        row = list(grid.index.map(len)).index(size)
        page.click("#cells .row", row)
        outliers = grid.columns[grid.iloc[row] > 0]
        assert page.active_subset == grid.index[row]
        assert sorted(page.get_texts("#outliers span")) == sorted(outliers)
        assert len(page.get_rects("#plot .outlier")) == len(outliers)
    page.click("#cells .case", 0)
    assert page.active_case == grid.columns[0]
    page.select_option("view", "minimal")
    minimal_cells = find_true_cells(two_level_result.grid(view="minimal") > 0)
    assert page.find_marked_cells(".flag") | page.find_marked_cells(".non-minimal") == minimal_cells


def test_size_without_minimal_rows_falls_back_to_full_view(open_page):
    x = make_gaussian(100, 4).clip(-2, 2)
    x[0, 0] = 30
    page = open_page(o3plot.detect(x, "mahalanobis"), view="minimal")
    page.select_option("size", "3")
    assert len(page.get_rects("#cells .row")) == 3 and page.evaluate_all("#view", "e.value") == ["full"]
    page.select_option("view", "minimal")
    assert "0 of the 3 subsets of size 3 with outliers" in page.get_text("#grid-note")


def test_unselected_case_is_not_shown_as_clear(open_page, crime_result):
    second_case = crime_result.cases.index[1]
    page = open_page(crime_result.select(top=1), LARGE_VIEWPORT, view="full")
    page.search(second_case)
    assert "not in this selection" in page.get_text("#explanation")
    page = open_page(crime_result.select(top=1, size=2), LARGE_VIEWPORT, view="full", highlight=second_case)
    flagged_subsets = set(crime_result.select(cases=second_case).to_frame()["variables"])
    rows = crime_result.select(top=1, size=2).grid(view="full").index
    marked = page.find_marked_cells(".filtered")
    assert marked and marked == {
        (row, second_case) for row, subset in enumerate(rows) if subset in flagged_subsets
    }
    assert "not selected" in page.get_text("#legend")
    assert "not selected" in page.hover(*page.get_cell_center(*min(marked)))


def test_flags_below_min_methods_are_marked_as_filtered(open_page, table_t):
    methods = {
        "first": lambda x: x[:, 0] == x[:, 0].max(),
        "last": lambda x: x[:, -1] == x[:, -1].max(),
        "fixed": lambda x: np.arange(len(x)) == 29,
    }
    # Case 0 has the highest b, and case 29 the highest a and c.
    table = table_t.assign(b=-(table_t.a**2), c=table_t.a**3)
    result = o3plot.detect(table, methods)
    page = open_page(result, LARGE_VIEWPORT, view="full", min_methods=2)
    agreed_grid = result.grid(view="full", min_methods=2)
    single_method_cells = find_true_cells(
        result.grid(view="full").loc[agreed_grid.index, agreed_grid.columns] == 1
    )
    assert single_method_cells and page.find_marked_cells(".filtered") == single_method_cells
    row = agreed_grid.index.tolist().index(("a", "b"))
    assert page.hover(*page.get_cell_center(row, "0")).splitlines()[2:] == [
        "first: not flagged",
        "last: flagged",
        "fixed: not flagged",
    ]
    assert "1 method" not in page.get_text("#legend")


def test_active_case_is_visible_or_reported_as_filtered(open_page, large_result):
    page = open_page(large_result)
    grid = large_result.select(top=300).grid(view="full")
    case = next(case for case in grid if not grid[case][grid.index.map(len) == 1].any())
    page.search(str(case))
    for view in ("minimal", "full"):
        page.select_option("view", view)
        assert page.get_texts("#cells .case.strong") == [str(case)]
    page.evaluate_all("#grid", "e.scrollTo(1e6, 0)")
    assert page.get_texts("#cells .case.strong") == []
    page.search(str(case))
    assert page.get_texts("#cells .case.strong") == [str(case)]

    assert len(page.active_subset) > 1 and page.get_text("#filter-warning") == ""
    page.select_option("size", "1")
    assert len(page.active_subset) == 1 and f"hide case {case}" in page.get_text("#filter-warning")
    page.press_keys("Escape")
    assert page.active_case == ""
    assert page.get_text("#filter-warning") == ""
    assert page.get_rects("#plot .active") == []


def test_level_filter_applies_to_all_panes(open_page, two_level_result):
    page = open_page(two_level_result, LARGE_VIEWPORT, view="full")
    strict_result = two_level_result.select(alpha=0.001)
    page.select_option("level", "alpha = 0.001")
    grid = strict_result.grid(view="full")
    loose_grid = two_level_result.grid(view="full")
    assert page.find_marked_cells(".flag") == find_true_cells(grid > 0)
    assert sorted(page.get_texts("#list b")) == sorted(strict_result.cases.index)
    row = int(np.argmax((loose_grid.loc[grid.index] == 1).any(axis=1)))
    outliers = (grid.iloc[row] > 0).sum()
    assert outliers < (loose_grid.loc[[grid.index[row]]] > 0).to_numpy().sum()
    page.click("#cells .row", row)
    assert page.get_text("#subset-count").startswith(f"{outliers} outlier")
    assert len(page.get_rects("#plot .outlier")) == len(page.get_texts("#outliers span")) == outliers
    subset_count = strict_result.cases["subsets"][page.active_case]
    assert f"at alpha = 0.001 on {subset_count} subsets" in page.get_text("#explanation")


def test_unused_variables_are_omitted_from_a_wide_grid(open_page):
    x = make_gaussian(100, 80).clip(-2, 2)
    x[0, 5] = 12
    x[1, 70] = 13
    page = open_page(o3plot.detect(pd.DataFrame(x).add_prefix("v"), "mahalanobis", max_size=1))
    assert page.get_texts("#cells .variable") == ["v5", "v70"]
    assert "Leaves out 78 variables" in page.get_text("#grid-note")


def test_each_group_has_a_block_and_separate_axes(open_page):
    x = make_gaussian(124, 2).clip(-2, 2) + np.repeat([0, 1000, 0], [60, 60, 4])[:, None]
    x[0, 0] = 15
    x[60, 0] = 1012
    x[61, 1] = 1010
    x[61, 0] = np.nan
    table = pd.DataFrame(x, columns=["a", "b"]).assign(
        site=np.repeat(["north", "south", "west"], [60, 60, 4])
    )
    result = o3plot.detect(table, "mahalanobis", by="site")
    page = open_page(result, highlight=[60, 123])
    grid = result.grid(highlight=[60, 123])
    assert page.get_texts("#cells .group") == ["site = north", "site = south", "site = west"]
    assert page.find_marked_cells(".untested") == find_true_cells(grid.isna()) >= {(0, "61"), (0, "123")}
    assert "Not tested" in page.get_text("#legend")
    assert page.get_texts("#list li")[-1] == "123: It was not tested on any subset."
    assert page.hover(*page.get_cell_center(0, "123")).endswith("not tested (its group could not be tested)")
    assert "(a is missing)" in page.hover(*page.get_cell_center(0, "61"))
    assert "site = south" in page.get_text("#plot-note") and len(page.get_rects("#plot .outlier")) == 1

    def get_ticks():
        return [float(tick.replace("−", "-")) for tick in page.get_texts("#plot .tick")]

    assert min(get_ticks()) > 990
    page.click("#outliers span", page.get_texts("#outliers span").index("0"))
    assert "site = north" in page.get_text("#plot-note") and max(get_ticks()) < 20
    page.search("123")
    assert "Not tested here: 4 cases" in page.get_text("#plot-note")


def test_imported_flags_have_no_tested_status(open_page, two_level_result):
    data = o3plot.load_example().iloc[:, :5]
    result = o3plot.O3Result.from_frame(two_level_result.to_frame(), data)
    page = open_page(result, LARGE_VIEWPORT, view="full")
    tooltip = page.hover(*page.get_cell_center(*min(find_true_cells(result.grid(view="full") == 0))))
    assert tooltip.endswith("not among the imported flags")
    page.search("Ohio")
    page_text = page.get_text("main").lower()
    assert "imported" in page_text and "tested" not in page_text and "not flagged" not in page_text


def test_cluster_has_one_list_entry_and_one_column(open_page):
    result = o3plot.detect(make_clustered())
    page = open_page(result, LARGE_VIEWPORT)
    grid = result.grid(view="full")
    assert page.get_texts("#cells .case") == list(map(str, grid.columns))
    assert page.find_marked_cells(".in-cluster") == find_true_cells(grid == -2)
    row = grid.index.tolist().index(("height",))
    assert page.hover(*page.get_cell_center(row, "3")).endswith("Robust: apart")
    entries = page.get_texts("#list li")
    assert len(entries) == result.queries["finding"].nunique() == 4
    page.click("#list li", ["30 cases have height" in entry for entry in entries].index(True))
    assert page.active_subset == ("height",) and len(page.get_rects("#plot .in-cluster")) == 30
    assert "one of a batch" in page.get_text("#explanation")


def test_masked_value_is_untested_with_a_reason(open_page):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"rating": rng.integers(1, 6, 300), "spend": rng.normal(50, 5, 300)})
    data.loc[:23, "rating"] = 98
    data.loc[:149, "spend"] = 0
    data.loc[299, "spend"] = 900
    data.loc[298, "rating"] = 33
    result = o3plot.detect(data)
    page = open_page(result, LARGE_VIEWPORT, highlight=0)
    rows = result.grid(view="full").index.tolist()
    tooltips = [page.hover(*page.get_cell_center(rows.index((name,)), "0")) for name in data]
    assert tooltips[0].endswith("not tested (rating is a code for a missing value)")
    assert tooltips[1].endswith("not tested (spend is a common value that was set aside)")
    assert "24 cases have 98 in rating" in page.get_text("#findings-list")
