"""Parallel coordinates plots of values or scores, with highlighted cases."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from .._utils.formatting import format_count, format_number
from .figure_utils import LegendEntry, add_legend, check_axes_argument, create_figure, scale_fonts
from .options import PAGE_WIDTH
from .parallel_data import MAX_NAMED_CASES, ParallelAxis, ParallelData
from .style import (
    LINE_HEIGHT,
    MIN_FONT_SIZE,
    PLAIN_TEXT_KWARGS,
    POINTS_PER_MM,
    Color,
    Palette,
    TextMetrics,
    get_axes_size,
    truncate_label,
)
from .ticks import SCALE_LABELS, format_axis_value

# More lines than these cannot be distinguished.
_MAX_BACKGROUND_LINES = 300
_MAX_UNLABELED_LINES = 24  # highlighted cases without a legend entry of their own
_MAX_OVERLAY_LINES = 100  # cases in clusters, or scored cases over a reference
# The Okabe-Ito colors, each with a different marker for grayscale.
_HIGHLIGHT_STYLES = list(zip(["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"], "os^Dv*"))
_MAX_CASE_LABEL_LENGTH = 48  # characters
_MAX_AXIS_LABEL_LENGTH = 50  # characters
_ASPECT_RATIO = 0.36  # the axes' height over the figure's width
_MIN_AXIS_HEIGHT = 48  # mm
_CUTOFF_HALF_WIDTH = 0.16  # as a fraction of the distance between axes


def draw_parallel(ax: Axes | None, data: ParallelData, width: float | None) -> Axes:
    """Draw `data` into `ax`, or into a new figure of `width` mm."""
    check_axes_argument(ax, width)
    with scale_fonts(width) as font_size:
        owns_figure = ax is None
        width = width or PAGE_WIDTH
        ax = ax or create_figure(width, width).add_subplot()
        axes_width = 0.96 * (width * POINTS_PER_MM if owns_figure else get_axes_size(ax)[0])
        metrics = TextMetrics(ax.figure.dpi)
        y = np.array([_normalize_values(axis, axis.values) for axis in data.axes])
        entries = [
            *_draw_labeled_cases(ax, data, y),
            *_draw_unlabeled_cases(ax, data, y),
            *_draw_cluster_cases(ax, data, y),
            *_draw_background_cases(ax, data, y),
            *_draw_cutoffs(ax, data.axes),
        ]
        small_font_size = max(MIN_FONT_SIZE, font_size - 1)
        if owns_figure:
            axis_height = max(_ASPECT_RATIO * width, _MIN_AXIS_HEIGHT) * POINTS_PER_MM
        else:
            axis_height = get_axes_size(ax)[1] / 2
        end_label_height = _draw_axes(ax, data.axes, metrics, small_font_size, axes_width, axis_height)
        name_height = _draw_axis_names(ax, data.axes, metrics, font_size, axes_width)

        legend_kwargs = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderpad": 0.4}
        legend = add_legend(ax, entries, font_size, axes_width - font_size, handlelength=2, **legend_kwargs)
        note = metrics.wrap(
            " ".join([*data.notes, *_describe_encoding(data)]), small_font_size, 0.97 * axes_width
        )
        ax.set_xlabel(note, size=small_font_size, **PLAIN_TEXT_KWARGS)
        if owns_figure:
            note_height = (note.count("\n") + 3) * LINE_HEIGHT * small_font_size
            text_height = metrics.measure_height(legend) + name_height + note_height
            ax.figure.figure.set_figheight((axis_height + end_label_height + text_height) / 72)
    return ax


def _describe_encoding(data: ParallelData) -> list[str]:
    """Return the sentences that explain the axes and the markers."""
    sentences = ["Each axis runs from its least to its greatest value."]
    if any(axis.variable is not None and axis.variable.kind == "category" for axis in data.axes):
        sentences.append("A category's levels are evenly spaced.")
    if len(data.highlighted_rows) and data.axes[0].is_flagged is not None:
        sentences.append("A filled marker is flagged there.")
    return sentences


def _get_axis_range(axis: ParallelAxis) -> np.ndarray:
    """Return the minimum and maximum of the finite values and the cutoffs, which may exceed every value."""
    values = np.append(axis.values, axis.cutoff_range)
    values = np.where(np.isfinite(values), values, np.nan)
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def _normalize_values(axis: ParallelAxis, values: np.ndarray) -> np.ndarray:
    """Return the positions of `values` on `axis`, from 0 to 1."""
    low, high = axis.scale.apply(_get_axis_range(axis))
    return np.clip((axis.scale.apply(values) - low) / (high - low or 1), 0, 1)


def _draw_labeled_cases(ax: Axes, data: ParallelData, y: np.ndarray) -> list[LegendEntry]:
    """Draw the first highlighted cases, each with its own color and legend entry. `y` is axes x cases."""
    x = np.arange(len(y))
    background = Palette.from_axes(ax).background
    entries = []
    for row, label, (color, marker) in zip(data.highlighted_rows, data.case_labels, _HIGHLIGHT_STYLES):
        line_kwargs = {
            "color": color,
            "marker": marker,
            "markersize": 6 if marker == "*" else 4,
            "linewidth": 1.3,
        }
        is_filled = np.array([axis.is_flagged is None or axis.is_flagged[row] for axis in data.axes])
        face_color = color if is_filled.all() else background
        ax.plot(x, y[:, row], zorder=4, markerfacecolor=face_color, gid="case", **line_kwargs)
        if not is_filled.all():
            ax.plot(x[is_filled], y[is_filled, row], zorder=5, linestyle="", **line_kwargs)
        entries.append((Line2D([], [], **line_kwargs), truncate_label(label, _MAX_CASE_LABEL_LENGTH)))
    return entries


def _draw_unlabeled_cases(ax: Axes, data: ParallelData, y: np.ndarray) -> list[LegendEntry]:
    """Draw the remaining highlighted cases, with one legend entry for all. `y` is axes x cases."""
    rows = data.highlighted_rows[MAX_NAMED_CASES:]
    if not len(rows):
        return []
    label = f"{len(rows):,} more {data.highlight_kind}"
    if len(rows) > _MAX_UNLABELED_LINES:
        label += (
            f" (the {'worst' if data.highlight_kind == 'flagged' else 'first'} {_MAX_UNLABELED_LINES} drawn)"
        )
    color = Palette.from_axes(ax).foreground
    return [(_draw_polylines(ax, y[:, rows[:_MAX_UNLABELED_LINES]], color, 0.5, 0.55, 3), label)]


def _draw_cluster_cases(ax: Axes, data: ParallelData, y: np.ndarray) -> list[LegendEntry]:
    """Draw the cases in anomaly clusters as dashed lines. `y` is axes x cases."""
    rows = data.cluster_rows
    if not len(rows):
        return []
    palette = Palette.from_axes(ax)
    observed_rows = rows[~np.isnan(y[:, rows]).all(axis=0)]
    drawn_rows = observed_rows[:: len(observed_rows) // _MAX_OVERLAY_LINES + 1]
    label = f"{format_count(len(rows), 'case')} apart"
    if len(drawn_rows) < len(rows):
        label += f" ({len(drawn_rows)} drawn)" if len(drawn_rows) else ", without a score"
    line_kwargs = {"color": palette.blue, "linewidth": 0.5, "linestyle": (0, (4, 2)), "marker": "^"}
    line_kwargs |= {"markersize": 3, "markerfacecolor": palette.background, "markeredgewidth": 0.5}
    ax.plot(y[:, drawn_rows], zorder=2.5, gid="apart", **line_kwargs)
    return [(Line2D([], [], **line_kwargs), label)]


def _draw_background_cases(ax: Axes, data: ParallelData, y: np.ndarray) -> list[LegendEntry]:
    """Draw the cases that are not highlighted or in a cluster, and the reference. `y` is axes x cases."""
    palette = Palette.from_axes(ax)
    case_count = y.shape[1] - data.reference_count
    rows = np.setdiff1d(np.arange(case_count), np.union1d(data.highlighted_rows, data.cluster_rows))
    noun = "other case" if len(rows) < case_count else "case"
    entries: list[LegendEntry] = []
    if data.reference_count:  # The reference is the background, and the scored cases are drawn over it.
        if len(drawn_rows := rows[:: len(rows) // _MAX_OVERLAY_LINES + 1]):
            label = format_count(len(rows), noun)
            if len(drawn_rows) < len(rows):
                label += f" ({len(drawn_rows)} drawn)"
            entries.append((_draw_polylines(ax, y[:, drawn_rows], palette.blue, 0.45, 0.35, 2.2), label))
        rows = np.arange(case_count, y.shape[1])
        noun = "ordinary reference case"
    if not len(rows):
        return entries
    label = format_count(len(rows), noun)
    drawn_rows = rows
    if len(rows) > _MAX_BACKGROUND_LINES:
        drawn_rows = np.random.default_rng(0).choice(rows, _MAX_BACKGROUND_LINES, replace=False)
        label += f" ({_MAX_BACKGROUND_LINES} drawn at random)"
    # However many lines overlap, they stay lighter in grayscale than a highlighted line.
    alpha = float(np.clip(6 / np.sqrt(len(drawn_rows)), 0, 1))
    entries.append((_draw_polylines(ax, y[:, drawn_rows], palette.get_tint(0.25), 0.45, alpha, 2), label))
    if len(drawn_rows) < len(rows):
        y_min = np.fmin.reduce(y[:, rows], axis=1)
        y_max = np.fmax.reduce(y[:, rows], axis=1)
        line_kwargs = {"color": palette.get_tint(0.2), "linewidth": 3.5}
        ax.vlines(range(len(y)), y_min, y_max, zorder=0.5, gid="range", **line_kwargs)
        entries.append((Line2D([], [], solid_capstyle="butt", **line_kwargs), "Their whole range"))
    return entries


def _draw_polylines(
    ax: Axes, y: np.ndarray, color: Color, linewidth: float, alpha: float, zorder: float
) -> Line2D:
    """Draw one polyline per case, and return a legend handle.

    Parameters
    ----------
    ax, y : the Axes, and the axes x cases positions
    color, linewidth, alpha, zorder : as in matplotlib
    """
    points = np.stack(np.broadcast_arrays(np.arange(len(y)), y.T), axis=-1)
    ax.add_collection(
        LineCollection(points, colors=[color], linewidths=linewidth, alpha=alpha, zorder=zorder)
    )
    # A value between two missing values is on no line segment, so it gets a marker.
    is_observed = np.pad(~np.isnan(points[..., 1]), ((0, 0), (1, 1)))
    isolated_points = points[is_observed[:, 1:-1] & ~is_observed[:, :-2] & ~is_observed[:, 2:]]
    ax.scatter(*isolated_points.T, s=4, color=color, alpha=alpha, linewidths=0, zorder=zorder)
    return Line2D([], [], color=color, linewidth=linewidth + 0.2)


def _draw_cutoffs(ax: Axes, axes: list[ParallelAxis]) -> list[LegendEntry]:
    """Mark the minimum and maximum cutoff on each axis, and return the legend entry if there is any."""
    segments = [
        [(x - _CUTOFF_HALF_WIDTH, y), (x + _CUTOFF_HALF_WIDTH, y)]
        for x, axis in enumerate(axes)
        for y in np.unique(_normalize_values(axis, np.array(axis.cutoff_range)))
        if not np.isnan(y)
    ]
    if not segments:
        return []
    line_kwargs = {"color": Palette.from_axes(ax).foreground, "linewidth": 1.5}
    ax.add_collection(LineCollection(segments, zorder=3.5, gid="cutoffs", **line_kwargs))
    has_range = any(axis.cutoff_range[0] < axis.cutoff_range[1] for axis in axes)
    return [(Line2D([], [], **line_kwargs), "Lowest and highest cut-off" if has_range else "Cut-off")]


def _draw_axes(
    ax: Axes, axes: list[ParallelAxis], metrics: TextMetrics, font_size: float, width: float, height: float
) -> float:
    """Draw the vertical axes and label their ends. Return the height that the labels add if rotated.

    Parameters
    ----------
    ax, axes : the matplotlib Axes, and the parallel axes to draw in it
    metrics, font_size : for the labels
    width, height : of the plot, in points
    """
    ax.vlines(range(len(axes)), 0, 1, color=Palette.from_axes(ax).get_tint(0.55), linewidth=0.6, zorder=1)
    ax.set(xlim=(-0.5, len(axes) - 0.5), ylim=(-0.1, 1.1), yticks=[], frame_on=False)
    labels = [
        (x, y, text)
        for x, axis in enumerate(axes)
        for y, text in zip((-0.03, 1.03), _format_end_labels(axis))
    ]
    pitch = width / len(axes)
    label_width = metrics.measure_max_width([text for *_, text in labels], font_size)
    is_rotated = label_width > pitch - 2
    if pitch < LINE_HEIGHT * font_size:
        return 0
    for x, y, text in labels:
        text_kwargs = {
            "ha": "center",
            "va": "top" if y < 0 else "bottom",
            "rotation": 90 if is_rotated else 0,
        }
        ax.text(x, y, text, size=font_size, gid="end", **text_kwargs)
    if not is_rotated:
        return 0
    ax.set_ylim(-0.05 - label_width / height, 1.05 + label_width / height)
    return 2 * label_width


def _format_end_labels(axis: ParallelAxis) -> list[str]:
    """Return the labels of the axis minimum and maximum; none if it has no finite value."""
    low, high = _get_axis_range(axis).tolist()
    if np.isnan(low):
        return []
    if axis.variable is None:
        return [format_number(end if abs(end) > 1e-3 * (high - low) else 0, 3) for end in (low, high)]
    return [format_axis_value(axis.variable, end, high - low) for end in (low, high)]


def _draw_axis_names(
    ax: Axes, axes: list[ParallelAxis], metrics: TextMetrics, font_size: float, width: float
) -> float:
    """Set the names of the axes as x tick labels, rotated unless all fit. Return their height.

    Parameters
    ----------
    ax, axes : the matplotlib Axes, and the parallel axes in it
    metrics, font_size : for the labels
    width : of the plot, in points
    """
    pitch = width / len(axes)
    name_lines = []
    for axis in axes:
        first_name, *other_names = map(truncate_label, axis.name_parts)
        lines = [first_name, *(f"+ {name}" for name in other_names)]
        if scale_label := SCALE_LABELS.get(axis.scale.name):
            lines.append(f"({scale_label})" if axis.variable else f"({scale_label} axis)")
        name_lines.append(lines)
    if metrics.measure_max_width([line for lines in name_lines for line in lines], font_size) < pitch - 3:
        labels = ["\n".join(lines) for lines in name_lines]
        rotation = 0
        height = max(map(len, name_lines)) * LINE_HEIGHT * font_size
    else:
        labels = [truncate_label(" ".join(lines), _MAX_AXIS_LABEL_LENGTH) for lines in name_lines]
        rotation = 90
        font_size = max(MIN_FONT_SIZE, min(font_size, pitch / LINE_HEIGHT))
        height = metrics.measure_max_width(labels, font_size)
    ax.set_xticks(range(len(axes)), labels, rotation=rotation, size=font_size, **PLAIN_TEXT_KWARGS)
    ax.tick_params(length=0)
    ax.grid(False)
    return height
