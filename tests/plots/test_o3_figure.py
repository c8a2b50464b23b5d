"""The marks, labels and layout of the O3 figure."""

from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import o3plot

from ..support import find_minimal_cells, get_data_path, make_gaussian, make_messy
from ..support.figures import (
    assert_legible,
    get_artist,
    get_column_labels,
    get_drawn_texts,
    get_figure_text,
    get_layer_colors,
    get_legend_texts,
    get_texts,
    make_result_with_labels,
)
from ..support.tables import make_school, make_sites

SPECIAL_LABELS = ["New York", "GDP (%)", "Düren", "$10 to $20", "A$$B", "_x", "<b>&", "a"]


def get_dot_fills(ax):
    """Return {(row, variable): is_filled} for the attribution dots."""
    dots = get_artist(ax, "suspects")
    cells = [(int(y), get_column_labels(ax)[int(x)]) for x, y in dots.get_offsets()]
    return dict(zip(cells, (to_hex(face) == "#000000" for face in dots.get_facecolor()), strict=True))


@pytest.mark.parametrize("view", ["full", "minimal"])
@pytest.mark.parametrize(
    "detector",
    [
        "mahalanobis",
        o3plot.Mahalanobis([0.05, 0.01, 0.001]),
        ["mcd", "ddc"],
        ["mcd", "ddc", "bacon", "hdoutliers"],
    ],
    ids=str,
)
def test_drawn_cells_match_the_grid_frame(detector, view):
    x = make_messy(1)
    x[::3, 0] = np.nan
    result = o3plot.detect(x, detector)
    grid = result.grid(view=view)
    ax = result.plot(view=view)
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert labels[4:] == [str(case) for case in grid.columns]
    values = grid.to_numpy()
    codes = np.unique(values[values > 0])
    color_by_code = dict(
        zip(codes, (to_hex(handle.get_markerfacecolor()) for handle in ax.get_legend().legend_handles))
    )
    legend_labels = get_legend_texts(ax)[: len(codes)]
    if detector == "mahalanobis":  # A single code is labeled with the method's name.
        assert len(legend_labels) == 1
        assert "Mahalanobis" in legend_labels[0]
    else:
        assert legend_labels == [grid.attrs["codes"][code] for code in codes]
    assert get_layer_colors(ax, "flags") | get_layer_colors(ax, "light") == {
        (i, 4 + j): color_by_code[values[i, j]] for i, j in np.argwhere(values > 0)
    }
    assert (
        set(get_layer_colors(ax, "blank")) == {(i, 4 + j) for i, j in np.argwhere(np.isnan(values))} != set()
    )
    assert set(get_layer_colors(ax, "variables")) == {
        (i, labels.index(str(v))) for i, subset in enumerate(grid.index) for v in subset
    }
    separators = get_artist(ax, "separators")
    assert [segment[0, 1] for segment in separators.get_segments()] == list(
        np.flatnonzero(np.diff(grid.index.map(len))) + 1
    )
    if view == "minimal":
        assert {
            (grid.index[i], grid.columns[j - 4]) for i, j in get_layer_colors(ax, "flags")
        } == find_minimal_cells(result)
    assert len(ax.collections) < 20
    assert not ax.patches
    assert_legible(ax.figure)


@pytest.mark.parametrize("seed", range(4))
def test_attribution_marks_match_the_cases_frame(seed):
    result = o3plot.detect(pd.DataFrame(make_messy(seed, p=6), columns=list("abcdef")), "mahalanobis")
    grid = result.grid()
    ax = result.plot()
    attributed_variables = result.cases["variable"][grid.columns].tolist()
    assert get_texts(ax, "suspect") == attributed_variables != []
    label_positions = [text.get_position()[0] for text in ax.texts if text.get_gid() == "suspect"]
    assert label_positions == pytest.approx(ax.get_xticks()[-len(attributed_variables) :])
    first_case_column = len(get_column_labels(ax)) - len(attributed_variables)
    flags = [
        (row, attributed_variables[column - first_case_column])
        for row, column in get_layer_colors(ax, "flags")
    ]
    assert set(get_dot_fills(ax)) == {
        (row, variable) for row, variable in flags if variable in grid.index[row]
    }
    for options in ({"view": "full"}, {"view": "minimal"}):
        assert "Suspect" not in get_figure_text(result.plot(**options).figure)


def test_dot_is_filled_for_marginal_and_open_for_conditional_outliers(table_t):
    x = pd.DataFrame(make_gaussian(100, 2).clip(-2, 2), columns=["bystander", "extreme"])
    x.loc[0] = 0, 9
    ax = o3plot.detect(x, "mahalanobis", min_size=2).plot(names={"extreme": "$e$"})
    assert (get_dot_fills(ax), get_texts(ax, "suspect")) == ({(0, "$e$"): True}, ["$e$"])
    ax = o3plot.detect(table_t, "mahalanobis").plot()
    assert list(get_dot_fills(ax).values()) == [False]
    assert "combination" in get_legend_texts(ax)[-1]


def test_few_findings_fit_one_journal_column():
    result = o3plot.detect(get_data_path("mood_items"), max_size=3)
    ax = result.plot()
    assert len(result.grid()) <= 12 < len(result.grid(view="full"))
    assert ax.figure.get_figwidth() * 25.4 == pytest.approx(85)
    assert dict(zip(result.grid().columns, get_texts(ax, "suspect")))[32] == "energetic"
    assert_legible(ax.figure)


def test_panels_share_rows_and_columns():
    result = o3plot.detect(make_messy(0, p=3), ["mcd", "bacon", "ddc"])
    ax = result.plot(panels=True)
    assert [len(c.get_paths()) for c in ax.collections if c.get_gid() == "flags"] == result.methods[
        "flags"
    ].tolist()
    assert [len(c.get_paths()) > 0 for c in ax.collections if c.get_gid() == "blank"] == [False, False, True]
    assert_legible(ax.figure)


def test_labels_are_drawn_literally(tmp_path):
    result = make_result_with_labels(SPECIAL_LABELS, ("a", "$x$ and $y"))
    assert {label.get_text() for label in result.plot().get_xticklabels()} == {*SPECIAL_LABELS, "$x$ and $y"}
    result.save(tmp_path / "o3.svg", title="$5 or $6", names={"imported": "_my $ method $"})
    texts = {
        element.text
        for element in ElementTree.parse(tmp_path / "o3.svg").iter("{http://www.w3.org/2000/svg}text")
    }
    assert texts >= {*SPECIAL_LABELS, "$x$ and $y", "$5 or $6", "Flagged by _my $ method $"}


@pytest.mark.parametrize(("width", "case_count"), [(None, 40), (85, 27), (180, 40)])
@pytest.mark.parametrize("letter", "aW")
def test_long_labels_are_legible_and_not_truncated(width, case_count, letter):
    labels = [f"Üg{i:02}".ljust(60, letter) for i in range(40)]
    ax = make_result_with_labels(labels).plot(width=width)
    drawn_labels = [label.get_text() for label in ax.get_xticklabels()[2:]]
    assert set(drawn_labels) <= set(labels)
    assert len(drawn_labels) == case_count
    assert_legible(ax.figure)


@pytest.mark.parametrize("width", [None, 85, 180])
@pytest.mark.parametrize(
    ("name", "detector"),
    [
        ("election2005", o3plot.HDoutliers(variant="cran")),
        ("election2005", ["hdoutliers", "mcd", "bacon", "adjout", "ddc", "pcs"]),
        ("house_prices", "mahalanobis"),
        ("statecrime", o3plot.MCD([0.1, 0.01, 0.001, 1e-6])),
    ],
)
@pytest.mark.slow
def test_figures_of_real_data_are_legible(name, detector, width):
    figure = o3plot.detect(get_data_path(name), detector).plot(width=width).figure
    assert_legible(figure)
    assert figure.get_figwidth() * 25.4 <= 180.001
    assert figure.get_figheight() * 25.4 <= 250


@pytest.mark.parametrize(
    "style", ["default", "dark_background", "ggplot", {"font.size": 16, "font.family": "serif"}], ids=str
)
def test_combined_options_are_legible_in_any_style(style):
    result = o3plot.detect(o3plot.load_example(), ["mcd", "ddc", "bacon"])
    with plt.style.context(style):
        before = dict(mpl.rcParams)
        ax = result.plot(
            counts=True,
            highlight=["Hawaii", "Ohio"],
            title="A long title, " * 8,
            theme="bw",
            merge=True,
            width=120,
        )
        assert dict(mpl.rcParams) == before
        assert_legible(ax.figure)
        bold = {label.get_text() for label in ax.get_xticklabels() if label.get_fontweight() == "bold"}
        assert bold == {"Hawaii", "Ohio"}
        assert all(color[1:3] == color[3:5] == color[5:] for color in get_layer_colors(ax, "flags").values())


def test_colors_and_legend_options(crime_result):
    ax = crime_result.plot(colors="teal", legend=False)
    assert set(get_layer_colors(ax, "flags").values()) == {"#008080"}
    assert ax.get_legend() is None
    with pytest.raises(o3plot.InputError, match="colors"):
        crime_result.plot(colors=["teal", "red"])


@pytest.mark.parametrize("layout", ["none", "constrained", "subfigures"])
def test_plot_stays_within_a_supplied_axes(crime_result, layout):
    figure = plt.figure(figsize=(9, 5), layout="constrained" if layout == "constrained" else "none")
    axes = (
        [subfigure.add_subplot() for subfigure in figure.subfigures(1, 2)]
        if layout == "subfigures"
        else figure.subplots(1, 2)
    )
    engine = figure.get_layout_engine()
    positions = [ax.get_position().bounds for ax in axes]
    for ax, result in zip(
        axes, [crime_result, make_result_with_labels([f"{'a long name ' * 3}{i}" for i in range(12)])]
    ):
        assert result.plot(ax) is ax
    assert [ax.get_position().bounds for ax in axes] == positions
    assert figure.get_layout_engine() is engine
    assert figure.get_size_inches().tolist() == [9, 5]
    assert len(figure.axes) == 2
    assert_legible(figure)
    for ax in axes:
        for text in [*ax.get_xticklabels(), *ax.texts, *ax.get_legend().get_texts()]:
            assert all(ax.bbox.padded(2).contains(*corner) for corner in text.get_window_extent().corners())


def test_long_labels_stay_within_a_small_axes():
    figure, (ax, _) = plt.subplots(2, 1, figsize=(4, 4))
    make_result_with_labels([f"{'long ' * 11}{i}" for i in range(8)]).plot(ax)
    assert len({label.get_text() for label in ax.get_xticklabels()}) == 10
    assert_legible(figure)
    assert ax.get_legend().get_window_extent().y0 >= ax.bbox.y0


@pytest.mark.parametrize(
    ("view", "expected_text", "max_size_mm"),
    [("auto", "2,000 flagged", 180), ("full", "2,000 cases", 270)],
)
def test_two_thousand_flagged_cases_fit_the_maximum_size(view, expected_text, max_size_mm):
    ax = make_result_with_labels([f"case {i}" for i in range(2000)]).plot(view=view)
    assert expected_text in get_texts(ax, "caption")[0]
    assert max(ax.figure.get_size_inches()) * 25.4 <= max_size_mm + 0.01
    assert_legible(ax.figure)


def test_dense_grid_shows_every_flag():
    result = o3plot.detect(make_messy(1, n=3000, p=9), "mahalanobis")
    grid = result.grid(view="full")
    ax = result.plot(view="full")
    pixels = ax.images[1].get_array()
    np.testing.assert_array_equal(pixels[..., 1] < 100, grid > 0)
    np.testing.assert_array_equal(pixels[..., 1] == 255, grid.isna())


def test_headings_and_sizes_align_with_their_blocks(crime_result):
    ax = crime_result.plot(view="full", width=180)
    sizes = crime_result.grid(view="full").index.map(len)
    variables, cases = (text for text in ax.texts if text.get_gid() == "heading")
    assert (variables.get_text(), cases.get_text()) == ("Variables in the subset", "Flagged cases")
    assert variables.get_position()[0] < ax.get_xticks()[6] < ax.get_xticks()[7] <= cases.get_position()[0]
    row_by_size = {
        int(text.get_text()): int(text.get_position()[1]) for text in ax.texts if text.get_gid() == "size"
    }
    assert row_by_size == {size: list(sizes).index(size) for size in set(sizes)}


def test_only_large_grids_have_guide_bands(table_t):
    def get_band_sizes(result):
        bands = get_artist(result.plot(), "guides")
        return np.array([np.ptp(path.vertices, axis=0) for path in bands.get_paths()])

    assert not len(get_band_sizes(o3plot.detect(table_t, "mahalanobis")))
    result = o3plot.detect(make_gaussian(500, 33), o3plot.Mahalanobis(0.001), max_size=2)
    heights = get_band_sizes(result)[:, 1].tolist()
    assert heights.count(3) >= 8
    assert heights.count(len(result.grid())) >= 3


def test_flag_below_min_methods_is_marked_as_omitted():
    result = o3plot.detect(make_messy(0), ["mcd", "bacon", "hdoutliers"])
    grid = result.grid(min_methods=2)
    ax = result.plot(min_methods=2)
    votes = result.grid(view="full").loc[list(grid.index), grid.columns].to_numpy()
    assert (votes == 1).any()
    np.testing.assert_array_equal(grid, np.where(votes == 1, -1, votes))
    assert set(get_layer_colors(ax, "left-out")) == {(i, 4 + j) for i, j in np.argwhere(votes == 1)}
    assert "1 method" not in get_legend_texts(ax)


def test_unselected_flag_is_marked_as_omitted(crime_result):
    first, second = crime_result.cases.index[:2]
    selected = crime_result.select(cases=[first])
    grid = selected.grid(view="full", highlight=second)
    flagged = crime_result.grid(view="full").loc[list(grid.index), second] > 0
    assert flagged.any()
    assert (grid[second] == -1).tolist() == flagged.tolist()


def test_names_key_renames_only_its_first_match():
    x = make_gaussian(40, 3)
    x[1] = 30
    result = o3plot.detect(x, "boxplot").select(cases=[1])
    assert get_column_labels(result.plot(names={1: "weight"})) == ["0", "weight", "2", "1"]
    assert get_column_labels(result.plot(names={1: "weight", "case:1": "Ann"})) == ["0", "weight", "2", "Ann"]
    with pytest.raises(o3plot.InputError, match="Unknown case"):
        result.plot(names={"case:77": "Bob"})


def test_margin_counts_include_undrawn_flags(crime_result):
    ax = crime_result.plot(counts=True, width=85)
    grid = crime_result.grid(counts=True, width=85)
    assert grid.attrs["omissions"]
    outliers = dict(zip(crime_result.subsets["variables"], crime_result.subsets["outliers"]))
    totals = crime_result.variables["subsets"].to_dict() | crime_result.cases["subsets"].to_dict()
    assert get_texts(ax, "row-count") == [str(outliers[subset]) for subset in grid.index]
    assert get_texts(ax, "column-count") == [str(totals[label]) for label in get_column_labels(ax)]
    assert_legible(ax.figure)


@pytest.mark.parametrize("width", [85, 180])
@pytest.mark.parametrize("group_count", [3, 100])
def test_groups_are_labeled_blocks_of_columns(group_count, width):
    data = make_sites(group_count)
    result = o3plot.detect(data, o3plot.Mahalanobis(1e-7), by="site")
    grid = result.grid(width=width)
    ax = result.plot(width=width)
    case_groups = data["site"][grid.columns].tolist()
    assert case_groups == sorted(case_groups)
    assert get_texts(ax, "group") == list(dict.fromkeys(case_groups))
    for text in (text for text in ax.texts if text.get_gid() == "group"):
        group_ticks = ax.get_xticks()[-len(case_groups) :][np.equal(case_groups, text.get_text())]
        assert text.get_position()[0] == pytest.approx(group_ticks.mean())
    assert_legible(ax.figure)


def test_category_variable_has_its_own_mark():
    result = o3plot.detect(make_school(), o3plot.Mahalanobis(1e-6), variables=["role", "age"])
    grid = result.grid()
    ax = result.plot()
    assert grid.loc[[("role", "age")], 3].item() == 1
    assert set(get_layer_colors(ax, "categories")) == {
        (list(grid.index).index(("role", "age")), get_column_labels(ax).index("role"))
    }
    assert "category" in result.caption()


@pytest.mark.parametrize("width", [40, 60, 400])
def test_any_width_is_legible(crime_result, width):
    assert_legible(crime_result.plot(width=width, counts=True).figure)
    assert len(get_drawn_texts(crime_result.plot(width=width).figure)) > 10
