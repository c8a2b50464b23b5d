"""Anomaly clusters (status "apart") in the figures."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support.explorer import get_embedded_data
from ..support.figures import assert_legible, get_column_labels, get_layer_colors, get_texts
from ..support.tables import make_clustered

VARIABLE_BY_CLUSTER = {"30 cases": "height", "40 cases": "income"}


@pytest.fixture(scope="module")
def result():
    return o3plot.detect(make_clustered())


@pytest.mark.parametrize("view", ["auto", "minimal", "full"])
def test_cluster_is_one_column_marked_on_subsets_with_its_variable(result, view):
    grid = result.grid(view=view)
    ax = result.plot(view=view)
    assert set(grid.columns) == {3, 200, *VARIABLE_BY_CLUSTER}
    assert grid.attrs["codes"][-2] == "apart"
    for label, variable in VARIABLE_BY_CLUSTER.items():
        assert (variable,) in grid.index.tolist()
        assert grid[label].tolist() == [-2 if variable in subset else 0 for subset in grid.index]
    assert grid.loc[[("height",)], [3, 200]].to_numpy().tolist() == [[-2, 0]]  # Row 3 is in cm too.
    first_case_column = len(get_column_labels(ax)) - grid.shape[1]
    assert set(get_layer_colors(ax, "apart")) == {
        (row, first_case_column + column) for row, column in np.argwhere(grid.to_numpy() == -2)
    }
    assert ("height" in get_texts(ax, "suspect")) == (view == "auto")
    assert_legible(ax.figure)


def test_clusters_of_equal_size_are_numbered_and_drawn_without_flags():
    data = make_clustered()[["height"]]
    data.loc[30:59, "height"] /= 12
    result = o3plot.detect(data)
    assert result.grid().to_dict("list") == {"30 cases #1": [-2], "30 cases #2": [-2]}
    assert "<img" in result._repr_html_()


def test_single_case_cluster_has_the_case_label(result):
    single_case = result.select(cases=[7])
    assert get_column_labels(single_case.plot())[-1] == "7"
    assert get_column_labels(single_case.plot(names={7: "Ann"}))[-1] == "Ann"
    page = get_embedded_data(single_case.explore())
    assert (page["listed"][0]["cluster"]["label"], page["cases"]["names"][0]) == (None, "7")


def test_clusters_are_drawn_with_selections_methods_and_groups(result):
    assert result.select(cases=range(10)).grid().columns.tolist() == [3, "10 cases"]
    two_methods = o3plot.detect(make_clustered(), ["robust", "mahalanobis"])
    row_count = len(two_methods.grid(panels=True))
    cluster_cells = get_layer_colors(two_methods.plot(panels=True), "apart")
    assert cluster_cells
    assert max(row for row, _ in cluster_cells) <= row_count + 1  # only in the first method's panel
    assert "2 batches" in two_methods.caption(min_methods=2)
    grouped = o3plot.detect(make_clustered().assign(site=["a", "b"] * 200), by="site")
    ax = grouped.plot()
    assert get_layer_colors(ax, "apart")
    assert get_column_labels(ax)[-1].split()[1] == "cases"
    assert_legible(ax.figure)


def test_many_clusters_leave_columns_for_flagged_cases():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(50, 2, (600, 20))).add_prefix("x")
    for j in range(20):
        data.iloc[rng.choice(599, 80, replace=False), j] *= 10
    data.iloc[599, 0] = -900
    result = o3plot.detect(data, max_size=2)
    columns = result.grid(width=85).columns.tolist()
    drawn_count = sum(isinstance(label, str) for label in columns)
    assert 599 in columns
    assert 1 < drawn_count < 20
    assert f" {20 - drawn_count} batches" in result.caption(width=85)
    assert_legible(result.plot(width=85).figure)
    assert sum(isinstance(label, str) for label in result.grid(view="full")) == 20


def test_cluster_panels_are_in_finding_order(result):
    figure = result.plot_cases()
    queries = result.queries
    sizes = queries.groupby("finding").size()
    point_counts = [
        sum(len(line.get_xdata()) for line in ax.lines if line.get_gid() == "This batch")
        for ax in figure.axes
    ]
    assert [bool(count) for count in point_counts] == (sizes > 1).tolist()
    ax = figure.axes[sizes.tolist().index(40)]
    assert ax.get_ylabel() == "income"
    assert ax.get_ylim()[0] < -2500
    assert_legible(figure)


def test_fully_flagged_cluster_is_marked_as_omitted(result):
    grid = result.select(cases=[3]).grid()
    assert grid.loc[[("age",), ("height",)], "1 case"].tolist() == [-1, -2]
    assert grid.attrs["codes"][-1] == "flagged, but not as a batch"
