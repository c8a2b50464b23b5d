"""Helpers that the figures share: figure creation, font scaling, point labels and legends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
lazy import matplotlib.pyplot as plt

from ..errors import InputError
from .options import check_width
from .style import (
    MIN_FONT_SIZE,
    NO_TEX_RC_PARAMS,
    PLAIN_TEXT_KWARGS,
    Palette,
    TextMetrics,
    get_axes_size,
    get_font_size,
    override_rc_params,
    truncate_label,
)

MIN_WIDE_FIGURE_MM = 120  # From this width, a figure has larger fonts and more panels side by side.
_MAX_POINT_COUNT = 3000  # A larger scatter plot is downsampled.
_DOWNSAMPLING_BINS = 200  # per axis
_MAX_POINT_LABEL_LENGTH = 28  # characters
_ADJACENT_LABEL_GAP = 4  # pt from a point to a label without a leader line
_LEADER_LINE_GAPS = (10, 17, 26)  # pt from a point to a label with one
_LABEL_DIRECTIONS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (1, -0.4), (-1, 0.4), (1, -1), (-1, 1)])
_FONT_SIZE_RC_KEYS = ("font.size", "axes.labelsize", "axes.titlesize", "xtick.labelsize", "ytick.labelsize")
_LEGEND_KWARGS: dict[str, Any] = {
    "frameon": False,
    "numpoints": 1,
    "markerscale": 1,
    "borderpad": 0,
    "borderaxespad": 0,
    "handlelength": 1.3,
    "handletextpad": 0.4,
    "columnspacing": 1.2,
}

type LegendEntry = tuple[Any, str]  # an artist, or a tuple of artists, and its label


class AutoClosingFigure(Figure):
    """A figure that closes when a notebook displays it.

    A notebook displays a cell's value and then every open figure, so it would otherwise appear twice.
    """

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        if "inline" in plt.get_backend():
            plt.close(self)
        return {}  # The notebook adds the image, in the format that the user chose.


@contextmanager
def scale_fonts(width: float | None) -> Iterator[float]:
    """Scale the rcParams font sizes to a figure of `width` mm, and yield the font size."""
    check_width(width)
    # Read the font size under the lock: outside it, another thread may have scaled it.
    with override_rc_params(NO_TEX_RC_PARAMS):
        factor = 0.7 if width and width < MIN_WIDE_FIGURE_MM else 0.8
        font_size = max(MIN_FONT_SIZE, get_font_size("font.size") * factor)
        with override_rc_params(dict.fromkeys(_FONT_SIZE_RC_KEYS, font_size)):
            yield font_size


def create_figure(width: float, height: float, layout: str = "constrained") -> Figure:
    """Create a pyplot figure of `width` x `height` mm."""
    return plt.figure(figsize=(width / 25.4, height / 25.4), layout=layout, FigureClass=AutoClosingFigure)


def check_axes_argument(ax: object, width: float | None) -> None:
    """Raise InputError unless `ax` is None, or is an Axes and `width` is None."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be a matplotlib Axes; got {type(ax).__name__}.")
    if ax is not None and width is not None:
        raise InputError(f"width={width!r} cannot be combined with ax: an existing Axes keeps its size.")


def style_axes(ax: Axes, font_size: float, xlabel: str = "", ylabel: str = "") -> Palette:
    """Style the spines and ticks of `ax`, set `xlabel` and `ylabel` at `font_size`; return its palette."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=font_size, length=2.5)
    ax.set_xlabel(truncate_label(xlabel, 50), size=font_size, **PLAIN_TEXT_KWARGS)
    ax.set_ylabel(truncate_label(ylabel, 36), size=font_size, **PLAIN_TEXT_KWARGS)
    ax.locator_params(nbins=4)
    return Palette.from_axes(ax)


def downsample_points(*coordinates: np.ndarray) -> np.ndarray:
    """Return the indices of the points to draw: all finite ones or, if many, one per cell of a fine grid.

    Unlike a random sample, this keeps every isolated point.
    """
    indices = np.flatnonzero(np.isfinite(coordinates).all(axis=0))
    if len(indices) <= _MAX_POINT_COUNT:
        return indices
    cell_ids = np.zeros(len(indices), np.int64)
    for values in coordinates:
        fractions = (values[indices] - values[indices].min()) / (np.ptp(values[indices]) or 1)
        cell_ids = cell_ids * (_DOWNSAMPLING_BINS + 1) + (fractions * _DOWNSAMPLING_BINS).astype(int)
    return indices[np.unique(cell_ids, return_index=True)[1]]


def label_points(
    ax: Axes, x: np.ndarray, y: np.ndarray, indices: Sequence[int], labels: Sequence[str], font_size: float
) -> None:
    """Annotate points where the label covers nothing: next to the point, or else with a leader line.

    Parameters
    ----------
    ax : the Axes, whose lines are avoided too
    x, y : the data coordinates of all points
    indices, labels : the points to annotate, and their labels
    font_size : in points
    """
    ax.margins(0.06, 0.1)
    ax.autoscale_view()
    metrics = TextMetrics(ax.figure.dpi)
    bounds = Bbox([(0, 0), 0.9 * get_axes_size(ax)])  # The layout engine will shrink the Axes.
    display_to_points = ax.transAxes.inverted() + Affine2D().scale(*bounds.size)
    positions = (ax.transData + display_to_points).transform(np.column_stack([x, y]))
    obstacles = [line.get_path().transformed(line.get_transform() + display_to_points) for line in ax.lines]
    placements = [
        *product([_ADJACENT_LABEL_GAP], _LABEL_DIRECTIONS[:4]),
        *product(_LEADER_LINE_GAPS, _LABEL_DIRECTIONS),
    ]
    for index, label in zip(indices, labels):
        label = truncate_label(label, _MAX_POINT_LABEL_LENGTH)
        other_positions = np.delete(positions, index, axis=0)
        half_size = np.array([metrics.measure_width(label, font_size), font_size]) / 2
        for gap, direction in placements:
            offset = direction * gap + np.trunc(direction) * half_size
            box = Bbox(positions[index] + offset + [-half_size, half_size])
            # Without a leader line, a label must be nearer to its point than to any other.
            is_adjacent = gap == _ADJACENT_LABEL_GAP
            covers_point = box.padded(gap if is_adjacent else 2).count_contains(other_positions)
            covers_obstacle = any(path.intersects_bbox(box, filled=False) for path in obstacles)
            if bounds.count_contains(box.corners()) < 4 or covers_point or covers_obstacle:
                continue
            obstacles.append(Path(box.corners()))
            leader_kwargs = {
                "arrowstyle": "-",
                "color": Palette.from_axes(ax).foreground,
                "lw": 0.4,
                "shrinkA": 0,
                "shrinkB": 3,
                "relpos": 0.5 - np.trunc(direction) / 2,
            }
            text_kwargs = {"ha": "center", "va": "center", "size": font_size, "in_layout": False}
            text_kwargs |= {
                "textcoords": "offset points",
                "arrowprops": None if is_adjacent else leader_kwargs,
            }
            ax.annotate(label, (x[index], y[index]), offset, **text_kwargs)
            break


def add_legend(
    parent: Axes | Figure, entries: Sequence[LegendEntry], font_size: float, max_width: float, **kwargs: Any
) -> Legend:
    """Add a legend with the minimum number of rows.

    Parameters
    ----------
    parent : the Axes or Figure that gets the legend
    entries : the handles and their labels
    font_size, max_width : in points
    kwargs : passed to matplotlib's `legend`
    """
    metrics = TextMetrics(parent.figure.dpi)
    kwargs = _LEGEND_KWARGS | kwargs
    handle_width = (kwargs["handlelength"] + kwargs["handletextpad"]) * font_size
    spacing = kwargs["columnspacing"] * font_size
    labels = [
        metrics.wrap(label, font_size, max_width - handle_width - font_size / 2) for _, label in entries
    ]
    widths = np.array(
        [metrics.measure_max_width(label.split("\n"), font_size) + handle_width + spacing for label in labels]
    )
    for row_count in range(1, len(labels) + 1):
        column_count = -(-len(labels) // row_count)
        if sum(column.max() for column in np.array_split(widths, column_count)) - spacing < 0.99 * max_width:
            break
    handles = [handle for handle, _ in entries]
    return parent.legend(handles, labels, ncols=column_count, fontsize=font_size, **kwargs)
