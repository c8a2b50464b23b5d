"""Legibility and size of the cases, explanation, parallel, scores, cutoff and refit figures."""

import pytest
from matplotlib.text import Text

import o3plot

from ..support import make_gaussian, make_ratings
from ..support.figures import assert_legible, get_drawn_texts, get_figure_text, get_legend_texts
from ..support.tables import make_school, make_sites

DRAW_FUNCTIONS = {
    "cases": lambda result, **kwargs: result.plot_cases(**kwargs),
    "parallel": lambda result, **kwargs: result.plot_parallel(**kwargs).figure,
    "scores": lambda result, **kwargs: result.plot_scores(**kwargs).figure,
    "cutoff": lambda result, **kwargs: result.plot_cutoff(**kwargs).figure,
    "explain": lambda result, **kwargs: result.explain(result.cases.index[0]).plot(**kwargs),
    "refit": lambda result, **kwargs: result.refit("violent ~ poverty + `$ a$$b $`", "anywhere").plot(
        **kwargs
    ),
}


@pytest.mark.parametrize("width", [None, 85])
@pytest.mark.parametrize("name", DRAW_FUNCTIONS)
def test_figures_are_legible_and_draw_labels_literally(name, width):
    data = o3plot.load_example().rename(
        index={"District of Columbia": "_A$$B $"}, columns={"murder": "$ a$$b $"}
    )
    figure = DRAW_FUNCTIONS[name](o3plot.detect(data, "mahalanobis"), width=width)
    assert_legible(figure)
    assert any("_A$$B $" in text.get_text() for text, _ in get_drawn_texts(figure))
    assert width is None or figure.get_figwidth() == pytest.approx(85 / 25.4)


@pytest.mark.parametrize("width", [85, 180])
def test_point_labels_do_not_overlap_lines(width):
    result = o3plot.detect(o3plot.load_example())
    figure = result.refit("murder ~ poverty + hs_grad + single + urban", "anywhere").plot(width=width)
    figure.canvas.draw()
    for ax in figure.axes[1::2]:  # the Q-Q plot, and the residuals
        assert {text.get_text() for text in ax.texts} == set(result.cases.index)
        (line,) = (line.get_path().transformed(line.get_transform()) for line in ax.lines)
        assert not any(line.intersects_bbox(Text.get_window_extent(text), False) for text in ax.texts)


def test_large_data_is_downsampled():
    x = make_gaussian(100_000, 3)
    x[:, 2] = make_ratings(x[:, 2])
    result = o3plot.detect(x, "mahalanobis")
    ax = result.plot_parallel()
    assert sum(len(collection.get_paths()) for collection in ax.collections) < 400
    assert any("drawn at random" in label for label in get_legend_texts(ax))
    assert sum(len(collection.get_offsets()) for collection in result.plot_cutoff().collections) < 3000


@pytest.mark.parametrize("width", [85, 180])
@pytest.mark.parametrize("name", ["cases", "parallel", "scores", "cutoff", "explain"])
@pytest.mark.parametrize("table", ["kinds", "groups"])
def test_loaded_result_draws_the_same_text_for_groups_and_all_variable_kinds(table, name, width, tmp_path):
    data, options = (
        (make_school(), {"variables": list(make_school())})
        if table == "kinds"
        else (make_sites(12), {"by": "site"})
    )
    result = o3plot.detect(data, max_size=2, **options)
    result.save(tmp_path / "run.o3")
    figure = DRAW_FUNCTIONS[name](o3plot.load(tmp_path / "run.o3"), width=width)
    assert_legible(figure)
    assert get_figure_text(figure) == get_figure_text(DRAW_FUNCTIONS[name](result, width=width))


def test_unswept_subset_is_rejected_and_never_the_default():
    result = o3plot.detect(o3plot.load_example(), "mahalanobis", max_size=2)
    for draw in (result.plot_cutoff, result.plot_scores, result.plot_parallel):
        with pytest.raises(o3plot.InputError, match="not swept"):
            draw(subset=["white", "murder", "urban"])
    assert "{" + ", ".join(result.cases["subset"].iloc[0]) + "}" in result.plot_cutoff().get_title()
