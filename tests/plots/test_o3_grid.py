"""The rows and columns of each view of the O3 plot, and their order."""

import re

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import (
    find_minimal_cells,
    get_flag_scores,
    make_gaussian,
    make_messy,
)
from ..support.figures import (
    assert_legible,
    get_column_labels,
    get_layer_colors,
    get_legend_texts,
    make_result_with_subsets,
)


@pytest.mark.parametrize("seed", range(6))
def test_full_view_is_ordered_as_in_unwin_2019(seed):
    result = o3plot.detect(make_messy(seed, p=5), "mahalanobis")
    flagged = result.grid(view="full") > 0
    rows = [(len(subset), -row.sum(), subset) for subset, row in flagged.iterrows()]
    columns = [(column.sum(), case) for case, column in flagged.items()]
    assert rows == sorted(rows)
    assert columns == sorted(columns)
    assert flagged.to_numpy().sum() == len(get_flag_scores(result))
    variables = sorted(range(5), key=lambda j: sum(j in subset for subset in flagged.index))
    labels = [label.get_text() for label in result.plot(view="full").get_xticklabels()]
    assert labels == [str(name) for name in [*variables, *flagged.columns]]


@pytest.mark.parametrize(("seed", "p", "max_size"), [(0, 5, None), (1, 6, None), (2, 70, 2)])
def test_minimal_view_matches_brute_force(seed, p, max_size):
    result = o3plot.detect(make_messy(seed, p=p), "mahalanobis", max_size=max_size)
    assert set(result.grid(view="minimal").index) == {subset for subset, _ in find_minimal_cells(result)}


def test_minimal_view_matches_brute_force_with_the_compiled_kernel():
    result = o3plot.detect(make_gaussian(4000, 8), o3plot.Mahalanobis(0.04))
    assert len(result.to_frame()) > 30_000
    assert set(result.grid(view="minimal").index) == {subset for subset, _ in find_minimal_cells(result)}


def test_house_prices_have_70_minimal_rows(houses_result):
    assert houses_result.grid(view="full").shape == (1021, 125)
    assert houses_result.grid(view="minimal").shape == (70, 125)


def test_auto_view_is_full_with_few_rows():
    result = o3plot.detect(make_messy(0), "mahalanobis")
    pd.testing.assert_frame_equal(result.grid(), result.grid(view="full"))
    assert not result.grid().attrs["omissions"]


@pytest.mark.parametrize("seed", range(4))
def test_auto_view_limits_rows_per_case_and_drops_unused_variables(seed):
    x = make_gaussian(200, 1) + 0.3 * np.random.default_rng(seed).normal(size=(200, 12))
    x[0] = -1.2
    x[0, 3] = 1.2  # Case 0 is an outlier on variable 3 paired with any other.
    x[1, 7] = 30
    result = o3plot.detect(x, o3plot.Mahalanobis(1e-6), max_size=3)
    grid = result.grid()
    minimal_cells = find_minimal_cells(result)
    assert len(result.grid(view="minimal")) > 8
    assert set(grid.columns) == set(result.cases.index) == {0, 1}
    assert set(result.cases["subset"]) <= set(grid.index)
    assert sum((subset, 0) in minimal_cells for subset in grid.index) == 3 == len(grid) - 1
    assert set(get_column_labels(result.plot())[:-2]) == {str(j) for subset in grid.index for j in subset}


@pytest.mark.parametrize(("n", "p", "max_size"), [(3000, 3, None), (1000, 12, None), (500, 80, 2)])
@pytest.mark.parametrize("width", [85, 180])
def test_auto_view_keeps_the_top_ranked_cases(n, p, max_size, width):
    result = o3plot.detect(make_gaussian(n, p), o3plot.Mahalanobis(0.01), max_size=max_size)
    grid = result.grid(width=width)
    assert 8 <= grid.shape[1] < width / 2.6
    assert grid.shape[0] <= 72
    assert set(grid.columns) == set(result.cases.index[: grid.shape[1]])
    assert (grid > 0).any().all()
    counts = re.findall(r"\d+", grid.attrs["omissions"][0])
    assert counts[:2] == [str(grid.shape[1]), str(len(result.cases))]
    least_severe_case = result.cases.index[-1]
    assert least_severe_case in result.grid(width=width, highlight=least_severe_case).columns


@pytest.mark.parametrize("seed", range(8))
def test_collapsed_variables_preserve_every_subset(seed):
    rng = np.random.default_rng(seed)
    subsets = [rng.choice(40, size, replace=False) for size in (1, 2, 3, 40, rng.integers(30, 40))]
    result = make_result_with_subsets(subsets, p=40)
    grid = result.grid()
    ax = result.plot()
    *named_variables, collapsed_label = get_column_labels(ax)[: -grid.shape[1]]
    collapsed_variables = {f"q{j}" for j in range(40)} - set(named_variables)
    assert collapsed_label == f"{len(collapsed_variables)} others"
    assert {variable for subset in grid.index[:3] for variable in subset} <= set(named_variables)
    drawn_subsets = [set() for _ in grid.index]
    for row, column in get_layer_colors(ax, "variables") | get_layer_colors(ax, "folded"):
        drawn_subsets[row] |= (
            collapsed_variables if column == len(named_variables) else {named_variables[column]}
        )
    assert drawn_subsets == list(map(set, grid.index))


def test_full_subset_is_collapsed_to_fit_one_journal_column():
    result = make_result_with_subsets([[0], [1, 2], range(60)], p=60)
    ax = result.plot()
    assert get_column_labels(ax)[:-3] == ["q0", "q1", "q2", "57 others"]
    assert ax.figure.get_figwidth() * 25.4 == pytest.approx(85)
    assert_legible(ax.figure)
    for view in ("full", "minimal"):
        assert len(get_column_labels(result.plot(view=view))) == 63


def test_only_large_subsets_are_collapsed():
    assert len(get_column_labels(make_result_with_subsets([range(10)]).plot())) == 11
    ax = make_result_with_subsets([range(22)]).plot()
    assert get_column_labels(ax) == ["22 variables", "0"]
    assert "combination" in get_legend_texts(ax)[-1]  # A collapsed column does not make the outlier marginal.


def test_merge_combines_cases_with_equal_minimal_subsets():
    result = o3plot.detect(make_messy(0, n=1000, p=3), "mcd")
    patterns = {}
    for subset, row in find_minimal_cells(result):
        patterns.setdefault(row, set()).add(subset)
    groups = pd.Series({row: frozenset(pattern) for row, pattern in patterns.items()})
    grid = result.grid(merge=True)
    assert set(groups[grid.columns]) == set(groups)
    assert grid.shape[1] == groups.nunique() < len(groups)
    labels = [label.get_text() for label in result.plot(merge=True).get_xticklabels()[3:]]
    sizes = [np.sum(groups == groups[case]) for case in grid.columns]
    assert labels == [
        f"{case} (+{size - 1})" if size > 1 else str(case) for case, size in zip(grid.columns, sizes)
    ]


def test_order_and_names_options(crime_result):
    data = o3plot.load_example()
    cases = crime_result.grid(case_order="input").columns.tolist()
    assert cases == [state for state in data.index if state in cases]
    ax = crime_result.plot(
        view="full",
        variable_order=["white", "murder"],
        case_order=["Hawaii"],
        names={"white": "White (%)", "Hawaii": "HI"},
    )
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert [labels[0], labels[1], labels[7]] == ["White (%)", "murder", "HI"]
    assert get_column_labels(crime_result.plot(view="full", variable_order="input"))[:7] == list(data)
    with pytest.raises(o3plot.InputError, match="Did you mean 'white'"):
        crime_result.plot(names={"whit": "x"})


@pytest.mark.parametrize("seed", range(4))
def test_reduced_view_is_ordered_by_unreduced_counts(seed):
    result = o3plot.detect(make_messy(seed, n=600, p=8), "mahalanobis")
    grid = result.grid(width=85)
    labels = get_column_labels(result.plot(width=85))
    assert grid.shape[1] < len(result.cases)
    assert result.cases["subsets"][grid.columns].is_monotonic_increasing
    assert result.variables["subsets"][list(map(int, labels[: -grid.shape[1]]))].is_monotonic_increasing
    outliers = dict(zip(result.subsets["variables"], result.subsets["outliers"]))
    rows = [(len(subset), -outliers[subset]) for subset in grid.index]
    assert rows == sorted(rows)


def test_case_order_severity_matches_the_ranking(crime_result):
    assert crime_result.grid(case_order="severity").columns.tolist() == crime_result.cases.index.tolist()
    assert crime_result.grid(case_order="severity", highlight="Ohio").columns[-1] == "Ohio"
    with pytest.raises(o3plot.InputError, match="variable_order"):
        crime_result.grid(variable_order="severity")


@pytest.mark.parametrize("view", ["auto", "minimal", "full"])
def test_unused_variables_are_dropped_at_narrow_width(view):
    x = np.random.default_rng(0).uniform(size=(50, 40))
    x[3, 7] = 100
    result = o3plot.detect(x, "boxplot")
    assert get_column_labels(result.plot(view=view, width=85)) == ["7", "3"]
    assert "39 variables" in result.grid(view=view, width=85).attrs["omissions"][0]
    assert len(get_column_labels(result.plot(view=view, width=180))) == (2 if view == "auto" else 41)


def test_highlighted_cases_are_kept_beyond_capacity():
    result = o3plot.detect(make_gaussian(3000, 3), o3plot.Mahalanobis(0.01))
    least_severe_cases = result.cases.index[-5:].tolist()
    assert set(result.grid(width=85, highlight=least_severe_cases).columns) >= set(least_severe_cases)
    more_than_capacity = result.cases.index[-40:].tolist()
    assert set(result.grid(width=85, highlight=more_than_capacity).columns) >= set(more_than_capacity)
