"""Parallel coordinates plots of values and of scores."""

import numpy as np

import o3plot

from ..support import make_gaussian
from ..support.figures import get_column_labels, get_legend_texts


def test_options_select_the_highlighted_cases():
    data = o3plot.load_example()
    result = o3plot.detect(data, ["mahalanobis", "hdoutliers"])
    scaled = (data - data.min()) / (data.max() - data.min())
    white_scores = result.scores("white")
    for options, expected in [
        ({"cases": ["Ohio", "Utah"]}, {"Ohio", "Utah"}),
        ({"subset": ["white"]}, set(white_scores.index[white_scores.status == "flagged"])),
        ({"detector": "hdoutliers"}, set(result.select(detector="hdoutliers").cases.index[:6])),
    ]:
        ax = result.plot_parallel(**options)
        names = [text.get_text() for text in ax.get_legend().get_texts()][: len(ax.lines)]
        assert set(names) == expected
        np.testing.assert_allclose([line.get_ydata() for line in ax.lines], scaled.loc[names])
    assert [label.get_text() for label in result.plot_scores().get_xticklabels()] == [
        "Mahalanobis distance",
        "HDoutliers",
    ]


def test_labeled_lines_are_the_top_ranked_cases():
    result = o3plot.detect(make_gaussian(3000, 2), o3plot.Mahalanobis(0.01))
    for ax in (result.plot_parallel(), result.plot_scores()):
        assert get_legend_texts(ax)[:6] == [str(case) for case in result.cases.index[:6]]
    assert sorted(get_column_labels(ax)) == ["0", "0 + 1", "1"]
