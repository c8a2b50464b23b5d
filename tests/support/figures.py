"""Helpers that read back what a figure shows, and build results to draw."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

import o3plot

from . import make_gaussian


def get_drawn_texts(figure):
    """Draw the figure, and return each visible Text with its bounding box."""
    drawn_texts = {}
    original_draw = Text.draw

    def record_and_draw(text, renderer):
        drawn_texts.setdefault(text)
        original_draw(text, renderer)

    figure.canvas.draw()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record_and_draw)
        figure.canvas.draw()
    return [
        (text, Text.get_window_extent(text))  # without an annotation's leader line
        for text in drawn_texts
        if text.get_visible() and text.get_text().strip()
    ]


def assert_legible(figure):
    """Assert that every text is at least 6 pt, inside the figure, and overlaps no other text."""
    texts = get_drawn_texts(figure)
    for text, box in texts:
        assert text.get_fontsize() >= 6, text
        assert figure.bbox.padded(0.5).contains(box.x0, box.y0), text
        assert figure.bbox.padded(0.5).contains(box.x1, box.y1), text
    for (text, box), (other_text, other_box) in combinations(texts, 2):
        assert not box.padded(-0.3).overlaps(other_box.padded(-0.3)), (text, other_text)


def get_layer_colors(ax, gid):
    """Return {(row, column): hex color} for the cells with this `gid`. Columns are tick indices."""
    cell_colors = {}
    ticks = ax.get_xticks()
    for collection in ax.collections:
        paths = collection.get_paths()
        if collection.get_gid() != gid or not paths:
            continue
        colors = np.broadcast_to(collection.get_facecolor(), (len(paths), 4))
        for path, color in zip(paths, colors):
            x, y = path.vertices[:4].mean(axis=0)
            cell_colors[int(y), int(np.abs(ticks - x).argmin())] = to_hex(color)
    return cell_colors


def get_column_labels(ax):
    return [label.get_text().replace("\n", " ") for label in ax.get_xticklabels()]


def get_texts(ax, gid):
    return [text.get_text().replace("\n", " ") for text in ax.texts if text.get_gid() == gid]


def get_legend_texts(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


def get_figure_text(figure):
    return " ".join(text.get_text() for text, _ in get_drawn_texts(figure)).replace("\n", " ")


def get_artist(ax, gid):
    """Return the only artist of `ax` with this `gid`."""
    (artist,) = (child for child in ax.get_children() if child.get_gid() == gid)
    return artist


def make_result_with_labels(labels, names=("a", "b")):
    """Return a result on the variables `names`, with one flagged case per label and ten unflagged cases."""
    data = pd.DataFrame(
        make_gaussian(len(labels) + 10, len(names)), [*labels, *map(str, range(10))], list(names)
    )
    flags = {
        "row": range(len(labels)),
        "variables": [names[: 1 + i % len(names)] for i in range(len(labels))],
    }
    return o3plot.O3Result.from_frame(pd.DataFrame(flags), data)


def make_result_with_subsets(subsets, p=22):
    """Return a result on `p` variables in which case i is flagged on `subsets[i]`."""
    data = pd.DataFrame(make_gaussian(200, p)).add_prefix("q")
    variables = [tuple(data.columns[list(subset)]) for subset in subsets]
    return o3plot.O3Result.from_frame(pd.DataFrame({"variables": variables}).reset_index(names="row"), data)
