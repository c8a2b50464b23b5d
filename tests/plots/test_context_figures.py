"""Contextual outliers, of a subject's series or of a group, in the figures and the explorer."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support.explorer import get_embedded_data
from ..support.figures import assert_legible, get_artist, get_column_labels, get_figure_text, get_layer_colors
from ..support.tables import make_visits

CONTEXT_SUBSET = ("kg", "id", "week")


@pytest.fixture(scope="module")
def result():
    return o3plot.detect(make_visits(), subject="id", time="week")


def test_panel_shows_the_subject_among_other_subjects(result, tmp_path):
    data = make_visits().sort_values("week")
    result.save(tmp_path / "saved.o3")
    for figure in (result.plot_cases(), o3plot.load(tmp_path / "saved.o3").explain(27).plot()):
        ax = figure.axes[0]
        assert (
            get_artist(ax, "own").get_xydata().tolist()
            == data[data["id"] == 3][["week", "kg"]].values.tolist()
        )
        other_series = {tuple(kg) for _, kg in data[data["id"] != 3].groupby("id")["kg"]}
        lines = get_artist(ax, "others").get_segments()
        assert len(lines) >= 8
        assert {tuple(line[:, 1]) for line in lines} <= other_series
        assert get_artist(ax, "expected").get_offsets().tolist() == [[3, result.cases.loc[27, "expected"]]]
        assert "id 3, week 3" in get_figure_text(figure)
        assert "Case id" not in get_figure_text(figure)
        assert_legible(figure)


def test_long_series_is_cropped_around_the_case():
    flow = 10 * np.sin(np.arange(2000) / 40) + np.random.default_rng(0).normal(0, 0.3, 2000)
    flow[1000] += 6
    data = pd.DataFrame({"day": pd.date_range("2010-01-01", periods=2000), "flow": flow})
    figure = o3plot.detect(data, time="day").plot_cases(1)
    assert get_artist(figure.axes[0], "own").get_ydata().tolist() == flow[970:1031].tolist()
    assert_legible(figure)


def test_group_is_shown_beside_a_sample_of_groups():
    rng = np.random.default_rng(0)
    shops = rng.permutation(np.repeat(np.arange(200), 10))
    data = pd.DataFrame({"shop": [f"shop {shop}" for shop in shops]})
    data["price"] = rng.normal(50, 10, 200)[shops] + rng.normal(0, 0.5, 2000)
    data.loc[7, "price"] += 9
    figure = o3plot.detect(data).plot_cases(1)
    ax = figure.axes[0]
    assert ax.get_xlabel() == "shop (9 of 200)"
    assert [label.get_text() for label in ax.get_xticklabels()] == [data.loc[7, "shop"]]
    x, y = get_artist(ax, "Not flagged").get_data()
    group_prices = data.drop(7).query("shop == @data.shop[7]")["price"]
    assert sorted(y[np.abs(x - ax.get_xticks()[0]) < 0.5]) == sorted(group_prices)
    assert_legible(figure)


def test_o3_plot_has_a_context_row_and_a_contrast_row(result):
    grid = result.grid()
    ax = result.plot()
    assert list(zip(grid.index, grid[27])) == [(("kg",), 0), (CONTEXT_SUBSET, 1)]
    assert {(row, get_column_labels(ax)[column]) for row, column in get_layer_colors(ax, "keys")} == {
        (1, "id"),
        (1, "week"),
    }
    assert_legible(ax.figure)


def test_parallel_plot_has_key_axes_only_for_a_context_subset(result):
    assert "week" in [
        label.get_text() for label in result.plot_parallel(subset=CONTEXT_SUBSET).get_xticklabels()
    ]
    assert "week" not in [label.get_text() for label in result.plot_parallel().get_xticklabels()]


def test_explorer_embeds_a_limited_number_of_complete_series():
    page = get_embedded_data(o3plot.detect(make_visits(3000), subject="id", time="week").explore())
    projection = page["contexts"][0]
    assert page["cases"]["names"][projection["cases"][0]] == "id 3, week 3"
    context_cases = projection["series"]
    assert np.diff([*context_cases["starts"], len(context_cases["positions"][0])]).tolist() == [8] * 41
