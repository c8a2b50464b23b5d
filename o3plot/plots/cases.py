"""The cases figure: one small panel per case or cluster, in its best projection."""

from collections.abc import Sequence
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._utils.formatting import format_count, format_list
from ..attribution.cell_attribution import attribute_ranked_cases
from ..attribution.ranking import rank_cases
from ..errors import check_count
from ..report.case_narrative import format_attribution
from ..report.findings import format_finding_statement
from ..report.frames import rank_nearest_cases
from ..report.headline import format_headline, format_selection_line
from ..report.notes import build_alerts
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_case_statuses, get_possible_statuses
from ..screening.findings import group_findings
from .clusters import ClusterEntry, attribute_cluster, get_cluster_entries, interleave_clusters
from .display_names import format_case_title
from .figure_utils import downsample_points, scale_fonts
from .options import COLUMN_WIDTH, PAGE_WIDTH
from .projections import Axis, Projection, choose_projections, project_cluster
from .style import LINE_HEIGHT, POINTS_PER_MM, Palette, truncate_label
from .ticks import SCALE_LABELS, Ticks, compute_axis_limits, compute_ticks, configure_axis, to_axis_fraction
from .vertical_layout import VerticalLayout

_MAX_PANEL_COUNT = 60  # about five pages
_MIN_PANEL_WIDTH = 40 * POINTS_PER_MM  # with the axis labels
_MAX_PANEL_WIDTH = 62 * POINTS_PER_MM
_ASPECT_RATIO = 0.6  # the Axes' height over the panel's width
_PANEL_GAP = 8.0  # pt
_TICK_LENGTH = 2.5  # pt
_LABEL_PAD = 2.0  # pt
_MAX_TICK_COUNT = 5
_STRIP_BINS = 30
_LEGEND_ORDER = (
    *("This case", "This batch", "Expected", "Its subject", "The series", "Its group"),
    *("Other flagged cases", "Flagged, beyond the axis", "Apart", "Apart, beyond the axis", "Not flagged"),
    *("Some other subjects", "Reference"),
)


class CasePanel(NamedTuple):
    """A projection, and the text above it."""

    projection: Projection
    heading: str = ""
    text: str = ""


def draw_cases(screening: ScreeningResult, top: int, width: float | None) -> Figure:
    """Draw the `top` most severe cases and clusters or, if there are none, the cases nearest to a flag."""
    check_count("top", top)
    ranking = rank_cases(screening)
    entries = get_cluster_entries(screening)
    max_count = min(top, _MAX_PANEL_COUNT)
    notes = [format_selection_line(screening)]
    # A column that has shifted from the reference would fill every panel.
    if screening.dataset.has_reference and not screening.selection:
        first_rows = [finding.rows[0] for finding in group_findings(screening) if finding.is_flagged]
        if len(set(first_rows)) < len(ranking.rows) > max_count:
            ranking = ranking.select(np.isin(ranking.rows, first_rows))
            notes.append("Of the cases that share a finding, only the worst is shown.")
    all_items = interleave_clusters(ranking.rows.tolist(), entries)
    items = all_items[:max_count]
    title_suffix = ""
    if not all_items:
        notes = [format_headline(screening), *build_alerts(screening), *notes]
        if not {CellStatus.NOT_SELECTED, CellStatus.NOT_FLAGGED} & set(get_possible_statuses(screening)):
            ranking = rank_nearest_cases(screening, max_count)
            title_suffix = " (not flagged)"
            items = list(ranking.rows.tolist())
        if items:
            notes.append("Shown instead: the most extreme cases, which were not flagged.")
    elif len(items) < len(all_items):
        totals = [format_count(len(rank_cases(screening).rows), "flagged case")] if len(ranking.rows) else []
        totals += [f"{len(entries):,} batch{'es' if len(entries) > 1 else ''}"] if entries else []
        notes.append(f"Shows the {f'{max_count:,} ' if max_count > 1 else ''}worst of {format_list(totals)}.")
    case_panels = (
        CasePanel(
            choose_projections(attribution, 1)[0],
            format_case_title(screening.dataset, attribution.row) + title_suffix,
            format_attribution(attribution),
        )
        for attribution in attribute_ranked_cases(screening, ranking.select(slice(max_count)))
    )
    panels = [
        _build_cluster_panel(screening, item) if isinstance(item, ClusterEntry) else next(case_panels)
        for item in items
    ]
    note = " ".join(filter(None, notes))
    default_width = min(PAGE_WIDTH, max(COLUMN_WIDTH, len(panels) * _MAX_PANEL_WIDTH / POINTS_PER_MM))
    with scale_fonts(width) as font_size:
        layout = VerticalLayout(width or default_width, font_size)
        if not all_items:
            layout.add_paragraph(note)
            layout.cursor_y += _PANEL_GAP / 2
        add_panels(layout, panels, get_case_statuses(screening))
        if all_items and note:
            layout.add_paragraph(note)
        return layout.finalize_figure()


def _build_cluster_panel(screening: ScreeningResult, entry: ClusterEntry) -> CasePanel:
    """Return the panel of a cluster. A cluster of one case is headed by that case's label."""
    rows = entry.finding.rows
    projection = project_cluster(attribute_cluster(screening, entry), rows)
    text = format_finding_statement(screening, entry.finding)[0]
    if (drawn_count := np.isin(projection.rows[projection.drawn_mask], rows).sum()) < len(rows):
        text += f" ({drawn_count:,} in this view)"
    if len(rows) == 1:
        return CasePanel(projection, f"{format_case_title(screening.dataset, rows[0])} (apart)", text)
    return CasePanel(projection, f"Batch of {entry.label}", text)


def get_max_panel_columns(layout: VerticalLayout) -> int:
    """Return the number of panels that fit side by side."""
    max_columns = int(layout.width // (0.97 * _MIN_PANEL_WIDTH))
    preferred_columns = max(2, round(layout.width / _MAX_PANEL_WIDTH))
    return max(1, min(max_columns, preferred_columns))


def add_panels(layout: VerticalLayout, panels: Sequence[CasePanel], statuses: np.ndarray) -> None:
    """Add the panels in rows, and their legend. `statuses` has one element per case of the table."""
    if not panels:
        return
    row_count = -(-len(panels) // get_max_panel_columns(layout))
    column_count = -(-len(panels) // row_count)  # Balance the rows: four panels are two rows of two.
    width = min((layout.width + _PANEL_GAP) / column_count - _PANEL_GAP, 1.4 * _MAX_PANEL_WIDTH)
    indent = (layout.width + _PANEL_GAP - column_count * (width + _PANEL_GAP)) / 2
    height = _ASPECT_RATIO * np.clip(width, 1.2 * _MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH)
    left_edges = indent + np.arange(column_count) * (width + _PANEL_GAP)
    handles: dict[str, Artist] = {}
    cluster_rows = np.flatnonzero(statuses == CellStatus.APART)
    for row_panels in batched(panels, column_count, strict=False):
        top = max(_add_header(layout, panel, left, width) for left, panel in zip(left_edges, row_panels)) + 3
        for left, (projection, _, _) in zip(left_edges, row_panels):
            ax = _add_panel_axes(layout, projection, left, top, width, height)
            x = _compute_strip_offsets(projection) if projection.x is None else projection.x.values
            handles |= _draw_other_cases(
                ax, projection, x, np.isin(projection.rows, cluster_rows), layout.palette
            )
            handles |= _draw_context(ax, projection, x, layout.palette)
            if projection.cluster_mask is None:
                handles |= _draw_case(ax, projection, x[projection.case_index], layout.palette)
        layout.cursor_y = (
            top + height + _TICK_LENGTH + 2 * (_LABEL_PAD + LINE_HEIGHT * layout.font_size) + _PANEL_GAP
        )
    layout.cursor_y -= _PANEL_GAP / 2
    layout.add_legend([(handles[label], label) for label in _LEGEND_ORDER if label in handles])


def _add_header(layout: VerticalLayout, panel: CasePanel, left: float, width: float) -> float:
    """Add the text of `panel` to `layout` at x = `left`, wrapped to `width`. Return the y of its bottom."""
    y = layout.cursor_y
    for text, weight in [(panel.heading, "bold"), (panel.text, "normal")]:
        if text:
            y = layout.add_text(text, left, y, width, weight)
    return y


def _add_panel_axes(
    layout: VerticalLayout, projection: Projection, left: float, top: float, width: float, height: float
) -> Axes:
    """Add an empty Axes with its scales, ticks and labels.

    Parameters
    ----------
    layout, projection : the figure, and what the Axes will show
    left, width : the horizontal extent of the Axes together with its labels
    top, height : the vertical extent of the Axes without them
    """
    font_size = layout.font_size
    metrics = layout.text_metrics
    x_axis = projection.x
    y_axis = projection.y
    limits = compute_axis_limits(y_axis.scale, projection.get_limits(y_axis))
    ticks = compute_ticks(y_axis.variable, y_axis.scale, *limits, _MAX_TICK_COUNT)
    ylabel = _format_axis_label(layout, y_axis, height + font_size, max_lines=2)
    ylabel_width = (ylabel.count("\n") + 1) * LINE_HEIGHT * font_size
    margin = (
        ylabel_width + metrics.measure_max_width(ticks.labels, font_size) + _TICK_LENGTH + 2 * _LABEL_PAD + 1
    )
    axes_width = width - margin - 2
    ax = layout.add_axes(left + margin, top, axes_width, height)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(length=_TICK_LENGTH, pad=_LABEL_PAD, top=False, right=False)
    configure_axis(ax, "y", y_axis.scale, limits, ticks)
    ax.set_ylabel(ylabel, labelpad=_LABEL_PAD)
    if x_axis is None:
        ax.set(xticks=[], xlim=(-1.8, 1.8))
        xlabel = metrics.truncate(
            format_count(np.count_nonzero(projection.drawn_mask), "case"), font_size, axes_width
        )
    else:
        if projection.series_ids is None or projection.is_time_series:
            limits = compute_axis_limits(x_axis.scale, projection.get_limits(x_axis))
            ticks = _fit_x_ticks(layout, x_axis, limits, axes_width)
        else:
            limits = (-0.6, projection.series_ids.max() + 0.6)
            ticks = _fit_group_ticks(
                layout, x_axis, int(projection.series_ids[projection.case_index]), axes_width
            )
        configure_axis(ax, "x", x_axis.scale, limits, ticks)
        xlabel = _format_axis_label(layout, x_axis, axes_width, max_lines=1)
    ax.set_xlabel(xlabel, labelpad=_LABEL_PAD)
    return ax


def _format_axis_label(layout: VerticalLayout, axis: Axis, max_width: float, max_lines: int) -> str:
    """Return the name and scale of `axis`, fitted to `max_width` and `max_lines` in the font of `layout`."""
    metrics = layout.text_metrics
    font_size = layout.font_size
    scale_label = SCALE_LABELS.get(axis.scale.name)
    long_suffix = f" ({scale_label} scale)" if scale_label else ""
    short_suffix = f" ({scale_label})" if scale_label else ""
    for suffix in (long_suffix, short_suffix):
        label = truncate_label(axis.label + suffix)
        if metrics.measure_width(label, font_size) <= max_width:
            return label
    if max_lines > 1:
        if scale_label:
            lines = [axis.label, long_suffix.strip()]
        else:
            lines = metrics.wrap(axis.label, font_size, max_width).split("\n", 1)
        return "\n".join(metrics.truncate(line, font_size, max_width) for line in lines)
    name_width = max_width - metrics.measure_width(f"n{short_suffix}", font_size) + font_size / 2
    return metrics.truncate(axis.label, font_size, name_width) + short_suffix


def _fit_x_ticks(layout: VerticalLayout, axis: Axis, limits: tuple[float, float], width: float) -> Ticks:
    """Return as many ticks of `axis` within `limits` as fit side by side in `width`, in `layout`'s font."""
    for max_count in range(_MAX_TICK_COUNT, 0, -1):
        ticks = compute_ticks(axis.variable, axis.scale, *limits, max_count)
        x = width * to_axis_fraction(axis.scale, limits, ticks.values)
        half_widths = [
            layout.text_metrics.measure_width(label, layout.font_size) / 2 for label in ticks.labels
        ]
        visible = [i for i in range(len(x)) if x[i] + half_widths[i] <= width + 4]
        if all(x[j] - x[i] >= half_widths[i] + half_widths[j] + 3 for i, j in pairwise(visible)):
            break
    return Ticks([ticks.values[i] for i in visible], [ticks.labels[i] for i in visible])


def _fit_group_ticks(layout: VerticalLayout, axis: Axis, case_group: int, width: float) -> Ticks:
    """Return a tick per group of `axis` if all fit `width` in `layout`'s font; else that of `case_group`."""
    names = [truncate_label(str(level)) for level in axis.variable.levels] if axis.variable else []
    pitch = width / (len(names) + 0.2)
    if layout.text_metrics.measure_max_width(names, layout.font_size) + 2 <= pitch:
        return Ticks(list(range(len(names))), names)
    max_width = min(case_group + 3, len(names) - case_group - 0.4) * 2 * pitch + 4
    return Ticks([case_group], [layout.text_metrics.truncate(names[case_group], layout.font_size, max_width)])


def _draw_context(ax: Axes, projection: Projection, x: np.ndarray, palette: Palette) -> dict[str, Artist]:
    """Draw the subjects' lines, or a band behind the case's group. Return the legend handles by label.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    projection, x : the cases and their x coordinates
    """
    if projection.series_ids is None:
        return {}
    series_id = projection.series_ids[projection.case_index]
    if not projection.is_time_series:
        band = ax.axvspan(series_id - 0.45, series_id + 0.45, color=palette.blue, alpha=0.15, linewidth=0)
        return {"Its group": band}
    series_starts = np.flatnonzero(np.diff(projection.series_ids)) + 1
    lines = np.split(np.column_stack([x, projection.y.values]), series_starts)
    (case_line,) = ax.plot(
        *lines.pop(series_id).T, "o-", color=palette.foreground, lw=1, ms=2.2, mew=0, zorder=2.8, gid="own"
    )
    if not lines:
        return {"The series": case_line}
    other_lines = LineCollection(lines, colors=[palette.get_tint(0.25)], linewidths=0.5, gid="others")
    return {"Its subject": case_line, "Some other subjects": ax.add_collection(other_lines, autolim=False)}


def _draw_other_cases(
    ax: Axes, projection: Projection, x: np.ndarray, in_any_cluster: np.ndarray, palette: Palette
) -> dict[str, Artist]:
    """Draw every case but the panel's, with a marker per status. Return the legend handles by label.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    projection, x : the cases and their x coordinates
    in_any_cluster : per case, whether its status is "apart"
    """
    no_cases = np.zeros(len(x), bool)
    in_panel_cluster = no_cases if projection.cluster_mask is None else projection.cluster_mask
    is_reference = no_cases if projection.reference_mask is None else projection.reference_mask
    is_drawn = projection.drawn_mask & ((np.arange(len(x)) != projection.case_index) | in_panel_cluster)
    is_flagged = ~projection.inlier_mask & ~in_any_cluster & ~in_panel_cluster
    in_other_cluster = in_any_cluster & ~in_panel_cluster
    points = np.column_stack([x, projection.y.values])
    limits = np.array([ax.get_xlim(), ax.get_ylim()]).T
    is_clipped = ((points < limits[0]) | (points > limits[1])).any(axis=1)
    points = np.clip(points, *limits)
    # In a time series, `_draw_context` draws the inliers as lines.
    is_inlier = projection.inlier_mask & ~is_reference & ~is_clipped & (not projection.is_time_series)
    scaled_points = ax.transScale.transform(points)
    size = float(np.clip(8 / len(x) ** 0.25, 1.5, 2.7))  # marker diameter in pt
    cross = {"marker": "x", "markersize": size + 0.7, "markeredgewidth": 0.5}
    dot = {"marker": "o", "markersize": size, "markeredgewidth": 0}
    box = {"marker": "s", "markersize": 3.5, "markeredgewidth": 0.5, "markerfacecolor": palette.background}
    triangle = {"marker": "^", "markersize": size + 1, "markeredgewidth": 0.5}
    open_triangle = triangle | {"markerfacecolor": palette.background}
    handles: dict[str, Artist] = {}
    for label, mask, color, marker_kwargs in [
        ("Reference", is_reference, palette.get_tint(0.25), dot),
        ("Not flagged", is_inlier, palette.get_tint(0.4 if projection.reference_mask is None else 0.6), dot),
        ("Apart", in_other_cluster & ~is_clipped, palette.blue, open_triangle),
        ("Apart, beyond the axis", in_other_cluster & is_clipped, palette.blue, box | {"marker": "p"}),
        ("Other flagged cases", is_flagged & ~is_clipped, palette.get_tint(0.75), cross),
        ("Flagged, beyond the axis", is_flagged & is_clipped, palette.get_tint(0.75), box),
        ("This batch", in_panel_cluster, palette.blue, triangle),
    ]:
        if len(indices := downsample_points(*scaled_points[is_drawn & mask].T)):
            style_kwargs = {"linestyle": "", "color": color, **marker_kwargs}
            ax.plot(*points[is_drawn & mask][indices].T, gid=label, clip_on=False, zorder=2.6, **style_kwargs)
            handles[label] = Line2D([], [], **style_kwargs | {"markersize": 3.5})
    return handles


def _draw_case(ax: Axes, projection: Projection, x: float, palette: Palette) -> dict[str, Artist]:
    """Draw the panel's case, connected to its expected value. Return the legend handles by label.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    projection, x : the projection, and the x coordinate of its case
    """
    y = projection.y.values[projection.case_index]
    expected = projection.expected
    handles = {}
    if np.isfinite(expected):
        ax.plot([x, x], [y, expected], color=palette.blue, lw=0.7, linestyle=(0, (3, 1.5)), zorder=3)
        circle = {"facecolors": palette.background, "edgecolors": palette.blue, "linewidths": 1.2}
        handles["Expected"] = ax.scatter([x], [expected], s=24, zorder=4, gid="expected", **circle)
    diamond = {
        "facecolors": palette.accent,
        "edgecolors": palette.background,
        "linewidths": 0.5,
        "marker": "D",
    }
    handles["This case"] = ax.scatter([x], [y], s=34, zorder=5, gid="case", **diamond)
    return handles


def _compute_strip_offsets(projection: Projection) -> np.ndarray:
    """Return a strip plot's x jitter in [-1, 1]: wider where values are dense, and 0 for the case."""
    y = projection.y.scale.apply(np.clip(projection.y.values, *projection.get_limits(projection.y)))
    order = np.flatnonzero(np.isfinite(y))
    order = order[np.argsort(y[order], kind="stable")]
    bins = ((y[order] - y[order[0]]) / (np.ptp(y[order]) or 1) * _STRIP_BINS).astype(np.intp)
    neighbor_counts = np.bincount(bins) - 1
    jitter = np.arange(len(order)) * (np.sqrt(5) - 1) / 2 % 1  # A golden-ratio sequence shows no pattern.
    offsets = np.zeros(len(y))
    offsets[order] = (2 * jitter - 1) * np.sqrt(neighbor_counts[bins] / max(neighbor_counts.max(), 1))
    offsets[projection.case_index] = 0
    return offsets
