"""The text around the grid: headings and labels above, sizes to the left, counts to the right and below."""

import numpy as np
from matplotlib.axes import Axes

from ..._utils.formatting import format_list
from ..style import LINE_HEIGHT, MIN_FONT_SIZE, PLAIN_TEXT_KWARGS, Palette
from .cells import DOT_SIZE_FRACTION, draw_dots, draw_lines
from .layout import LABEL_PAD, METHOD_COUNT_WIDTH, RULE_PAD, SIZE_LABEL, ColumnLayout, RowLayout

_ROTATED_KWARGS = {"rotation": 90, "rotation_mode": "anchor", "ha": "left", "va": "center"}
_HORIZONTAL_KWARGS = {"rotation": 0, "ha": "center", "va": "bottom"}
_HEADING_GAP = 8.0  # pt


def draw_column_labels(ax: Axes, columns: ColumnLayout, rows: RowLayout, palette: Palette) -> None:
    """Draw the column labels and, above each case's, the dot and the name of its attributed variable.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    columns, rows : the figure's layout
    """
    orientation_kwargs = _HORIZONTAL_KWARGS if columns.has_horizontal_labels else _ROTATED_KWARGS
    text_kwargs = {"size": columns.font_size, **orientation_kwargs}
    ticks = columns.ticks
    ax.spines["top"].set_position(("data", 0))
    ax.tick_params("x", top=False, bottom=False, labeltop=True, labelbottom=False, length=0, pad=LABEL_PAD)
    ax.set_xticks(
        [tick.x for tick in ticks], [tick.text for tick in ticks], **text_kwargs, **PLAIN_TEXT_KWARGS
    )
    for label, tick in zip(ax.get_xticklabels(), ticks):
        label.set_fontweight(tick.weight)
    if not columns.attribution_labels:
        return
    name_y = -(columns.dot_offset + columns.font_size) / rows.pitch
    for x, name, _ in columns.attribution_labels:
        ax.text(x, name_y, name, gid="suspect", style="italic", **text_kwargs)
    dot_size = 1.1 * DOT_SIZE_FRACTION * columns.font_size
    dot_y = -(columns.dot_offset + dot_size / 2) / rows.pitch
    centers = np.array([(label.x, dot_y) for label in columns.attribution_labels])
    draw_dots(
        ax, centers, [mark.kind for mark in columns.content.attribution_marks], dot_size, palette, "named"
    )


def draw_headings(ax: Axes, columns: ColumnLayout, rows: RowLayout, palette: Palette) -> None:
    """Draw the headings of the groups and of the two blocks, each above a line that spans its columns.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    columns, rows : the figure's layout
    """
    left = columns.first_case_x
    inset = 1 / columns.pitch
    pad = RULE_PAD / rows.pitch
    y = -(columns.label_height + RULE_PAD) / rows.pitch
    spans = [(left + start + inset, left + stop - inset) for _, start, stop in columns.content.group_spans]
    lines = [[(start, y), (stop, y)] for start, stop in spans if start < stop]
    text_kwargs = _HORIZONTAL_KWARGS if columns.has_horizontal_groups else _ROTATED_KWARGS
    group_pad = pad / 2 if columns.has_horizontal_groups else pad
    group_font_size = min(columns.font_size, columns.small_font_size)
    for x, name, _ in columns.group_labels:
        ax.text(x, y - group_pad, name, size=group_font_size, gid="group", **text_kwargs)

    y -= columns.group_height / rows.pitch
    lines += [[(start, y), (stop, y)] for start, stop in columns.block_spans]
    draw_lines(ax, lines, palette.foreground, 0.5, "headings")
    font_size = columns.small_font_size
    for x, text in _position_block_headings(columns):
        ax.text(x, y - pad / 2, text, size=font_size, gid="heading", weight="bold", **_HORIZONTAL_KWARGS)
    x = _get_size_label_x(columns)
    ax.text(x, -LABEL_PAD / rows.pitch, SIZE_LABEL, size=font_size, color=palette.blue, **_ROTATED_KWARGS)


def draw_subset_sizes(ax: Axes, top: float, columns: ColumnLayout, rows: RowLayout, palette: Palette) -> None:
    """Write each subset size beside its first row, unless it would overlap the previous one.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    top : the y of the panel's top edge
    columns, rows : the figure's layout
    """
    font_size = min(MIN_FONT_SIZE + 1, max(MIN_FONT_SIZE, rows.pitch / LINE_HEIGHT))
    sizes = columns.content.subset_sizes
    text_height = LINE_HEIGHT * font_size / rows.pitch  # in rows
    text_kwargs = {"size": font_size, "color": palette.blue, "ha": "center", "va": "center_baseline"}
    next_free_row = 0.0
    for first_row in np.flatnonzero(np.diff(sizes, prepend=0)).tolist():
        if first_row >= next_free_row - 1e-6:
            max_offset = max(len(sizes) - text_height / 2, next_free_row + text_height / 2)
            y = top + min(first_row + max(text_height, 1) / 2, max_offset)
            ax.text(_get_size_label_x(columns), y, str(sizes[first_row]), gid="size", **text_kwargs)
            next_free_row = first_row + 0.9 * text_height


def draw_row_counts(ax: Axes, panel: int, top: float, columns: ColumnLayout) -> None:
    """Write how many methods could test each row, if not all; and with the option `counts`, its flag count.

    Parameters
    ----------
    ax, columns : the Axes and its horizontal layout
    panel, top : the panel's index, and the y of its top edge
    """
    content = columns.content
    x = columns.block_spans[1][1] + 2 / columns.pitch
    text_kwargs = {"size": MIN_FONT_SIZE, "va": "center_baseline"}
    for row, label in enumerate(content.method_count_labels):
        if label:
            ax.text(x, top + row + 0.5, label, **text_kwargs)
    if content.options["counts"]:
        x += METHOD_COUNT_WIDTH / columns.pitch * any(content.method_count_labels)
        for row, count in enumerate(content.row_flag_counts[panel]):
            ax.text(x, top + row + 0.5, str(count), gid="row-count", **text_kwargs)


def draw_column_counts(ax: Axes, columns: ColumnLayout, y: float) -> None:
    """Write each column's subset count below `y`, rotated unless all fit horizontally."""
    counts = list(map(str, columns.content.grid.column_counts))
    is_horizontal = columns.text_metrics.measure_max_width(counts, MIN_FONT_SIZE) + 1.5 < columns.pitch
    text_kwargs = {"rotation": 0 if is_horizontal else 90, "ha": "center", "va": "top", "size": MIN_FONT_SIZE}
    for tick, count in zip(columns.ticks, counts):
        ax.text(tick.x, y, count, gid="column-count", **text_kwargs)


def _get_size_label_x(columns: ColumnLayout) -> float:
    """Return the center of the left margin, in data coordinates."""
    return -(columns.left_margin / 2 + 0.5) / columns.pitch


def _position_block_headings(columns: ColumnLayout) -> list[tuple[float, str]]:
    """Return the (x, text) of both block headings: centered, or shifted to avoid each other and the edges."""
    content = columns.content
    grid = content.grid
    groups = content.screening.dataset.scored.groups
    pitch = columns.pitch

    def measure_heading(text: str) -> float:
        return columns.text_metrics.measure_width(text, columns.small_font_size, "bold")

    variables_heading = "Variables in the subset"
    if measure_heading(variables_heading) > columns.block_spans[0][1] * pitch:
        variables_heading = "Variables"
    variables_half_width = measure_heading(variables_heading) / 2

    cases_heading = "Flagged cases" if content.screening.case_counts[grid.cases].all() else "Cases"
    if grid.clusters:
        cases_heading = f"{cases_heading} and batches" if len(grid.cases) else "Batches"
    if groups:
        cases_heading += f", by {format_list(groups.columns)}"
    if (
        not content.group_spans
        and measure_heading(cases_heading) > len(content.case_labels) * pitch + _HEADING_GAP
    ):
        cases_heading = "Cases"
    max_width = columns.width - 2 * variables_half_width - _HEADING_GAP
    cases_heading = columns.text_metrics.truncate(cases_heading, columns.small_font_size, max_width, "bold")
    cases_half_width = measure_heading(cases_heading) / 2

    min_distance = variables_half_width + _HEADING_GAP + cases_half_width
    variables_x, cases_x = (sum(span) / 2 * pitch for span in columns.block_spans)
    variables_x = max(variables_x, variables_half_width - columns.left_margin)
    cases_x = min(
        max(cases_x, variables_x + min_distance), columns.width - columns.left_margin - cases_half_width
    )
    variables_x = min(variables_x, cases_x - min_distance)
    return [(variables_x / pitch, variables_heading), (cases_x / pitch, cases_heading)]
