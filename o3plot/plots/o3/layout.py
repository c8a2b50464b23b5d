"""The dimensions of the O3 figure, in points. A pitch is the distance between adjacent rows or columns.

Headings, labels, grid, legend and caption all lie inside the bounding box of one Axes. So the layout is
the same in a new figure and in a caller's Axes, where it cannot overlap neighboring Axes.
"""

from typing import NamedTuple

from ..options import COLUMN_WIDTH, PAGE_WIDTH
from ..style import (
    FIGURE_MARGIN,
    LINE_HEIGHT,
    MIN_FONT_SIZE,
    POINTS_PER_MM,
    TextMetrics,
    get_font_size,
    truncate_label,
)
from .content import GridContent
from .grid import COLUMN_PITCH

LABEL_PAD = 3.0
RULE_PAD = 2.0  # on each side of the line under a heading
METHOD_COUNT_WIDTH = 3.0 * MIN_FONT_SIZE
SIZE_LABEL = "Size"
_DIGIT_WIDTH = 0.66  # in font sizes
_MIN_LABELED_PITCH = MIN_FONT_SIZE * LINE_HEIGHT  # of a row or column with text
_MIN_ROW_PITCH = 1.8 * POINTS_PER_MM  # of a row without text
_FONT_SCALE = 0.8  # applied to the style's font sizes, which are meant for a screen
_BLOCK_GAP = 0.6  # between the two blocks, in variable columns
_PAGE_HEIGHT = 225 * POINTS_PER_MM
_POSTER_WIDTH = 520 * POINTS_PER_MM  # the maximum size of an unreduced view
_POSTER_HEIGHT = 600 * POINTS_PER_MM
_DENSE_WIDTH = 260 * POINTS_PER_MM  # the size of a view that would exceed that maximum
_DENSE_HEIGHT = 180 * POINTS_PER_MM
_MAX_LABEL_HEIGHT = 46 * POINTS_PER_MM
_MAX_GROUP_LABEL_HEIGHT = 22 * POINTS_PER_MM
_MIN_VECTOR_CELL_SIZE = 2.5  # Smaller cells are drawn as an image.
_MAX_VECTOR_CELL_COUNT = 60_000  # More cells are drawn as an image.


class Label(NamedTuple):
    """A label above the grid."""

    x: float  # in data coordinates
    text: str
    weight: str = "normal"


class ColumnLayout:
    """The horizontal layout and the header. In data coordinates, the grid starts at 0 and a case is 1 wide.

    Attributes
    ----------
    left_margin : the width for the subset sizes
    pitch : of the case columns
    has_case_labels : whether every case column is wide enough for a label
    variable_width, first_case_x, block_spans : in data coordinates
    font_size : of the column labels
    small_font_size : of the headings, the legend and the caption
    """

    def __init__(
        self, content: GridContent, metrics: TextMetrics, width: float | None, height: float | None
    ) -> None:
        """Lay out the columns.

        Parameters
        ----------
        content, metrics : what to draw, and the text measurements
        width : None to fit the columns
        height : set only when the caller supplies the Axes
        """
        self.content = content
        self.text_metrics = metrics
        variable_count = len(content.variable_labels)
        case_count = len(content.case_labels)
        size_digits = max(2, len(str(content.subset_sizes.max())))
        self.left_margin = size_digits * _DIGIT_WIDTH * (MIN_FONT_SIZE + 1) + 2
        margin_width = self.left_margin + 1 + METHOD_COUNT_WIDTH * any(content.method_count_labels)
        if content.options["counts"]:
            margin_width += _estimate_count_width(content.row_flag_counts.max()) + 2
        column_count = variable_count + _BLOCK_GAP + case_count
        self.width = width or _choose_width(column_count, margin_width, content.options["view"])

        grid_width = self.width - margin_width
        self.pitch = variable_pitch = grid_width / column_count
        self.has_case_labels = self.pitch >= _MIN_LABELED_PITCH
        if not self.has_case_labels:
            variable_pitch = max(self.pitch, min(1.2 * _MIN_LABELED_PITCH, 0.5 * grid_width / variable_count))
            self.pitch = (grid_width - (variable_count + _BLOCK_GAP) * variable_pitch) / case_count
        self.variable_width = variable_pitch / self.pitch
        self.first_case_x = (variable_count + _BLOCK_GAP) * self.variable_width
        self.block_spans = [
            (0, variable_count * self.variable_width),
            (self.first_case_x, self.first_case_x + case_count),
        ]

        self.ticks = self._build_ticks(variable_pitch)
        self.font_size = self._choose_font_size(variable_pitch, height)
        small_font_size = min(
            _FONT_SCALE * get_font_size("legend.fontsize"), max(self.font_size, 7), self.width / 33
        )
        self.small_font_size = max(MIN_FONT_SIZE, small_font_size)
        self.label_height: float = self._fit_column_labels()
        self._fit_group_labels()

    @property
    def header_height(self) -> float:
        """The height of the labels and headings above the grid."""
        return self.label_height + self.group_height + LINE_HEIGHT * self.small_font_size + 2 * RULE_PAD

    def shorten_labels(self, excess_height: float) -> None:
        """Truncate rotated column labels to save `excess_height`: the last resort in too small an Axes."""
        if not self.has_horizontal_labels:
            max_length = max(self.label_height - excess_height - LABEL_PAD - 1, 5 * self.font_size)
            self.ticks = [
                Label(x, self.text_metrics.truncate(text, self.font_size, max_length, weight), weight)
                for x, text, weight in self.ticks
            ]
            self.label_height = min(self.label_height, max_length + LABEL_PAD + 1)

    def _build_ticks(self, variable_pitch: float) -> list[Label]:
        """Return the column labels that fit. If the cases are too narrow, only highlighted ones get one."""
        content = self.content
        ticks = []
        if variable_pitch >= _MIN_LABELED_PITCH:
            ticks = [
                Label((j + 0.5) * self.variable_width, truncate_label(name))
                for j, name in enumerate(content.variable_labels)
            ]
        min_spacing = max(variable_pitch, _MIN_LABELED_PITCH)
        columns = (
            range(len(content.case_labels)) if self.has_case_labels else sorted(content.highlighted_columns)
        )
        for column in columns:
            x = self.first_case_x + column + 0.5
            weight = "bold" if column in content.highlighted_columns else "normal"
            if self.has_case_labels or not ticks or (x - ticks[-1].x) * self.pitch >= min_spacing:
                ticks.append(Label(x, truncate_label(content.case_labels[column]), weight))
        return ticks

    def _choose_font_size(self, pitch: float, height: float | None) -> float:
        """Return the column labels' font size, in half points. It shrinks if long labels would dominate."""
        font_size = min(_FONT_SCALE * get_font_size("xtick.labelsize"), pitch / LINE_HEIGHT)
        max_height = _MAX_LABEL_HEIGHT if height is None else 0.3 * height
        min_font_size = 0.88 * font_size if height is None else MIN_FONT_SIZE
        fitting_font_size = font_size * max_height / max(self._measure_max_width(self.ticks, font_size), 1)
        font_size = min(font_size, max(fitting_font_size, min_font_size))
        return max(MIN_FONT_SIZE, int(font_size * 2) / 2)

    def _fit_column_labels(self) -> float:
        """Lay out the column labels and, above each case's, its dot and attributed variable.

        All labels are rotated unless all fit horizontally. Return their total height.
        """
        font_size = self.font_size
        marks = self.content.attribution_marks if self.has_case_labels else []
        self.attribution_labels = [
            Label(self.first_case_x + mark.case_column + 0.5, truncate_label(mark.name)) for mark in marks
        ]
        all_labels = self.ticks + self.attribution_labels
        self.has_horizontal_labels = self.has_case_labels and all(map(self._wrap_to_column, all_labels))
        if self.has_horizontal_labels:
            self.ticks = [label._replace(text=self._wrap_to_column(label)) for label in self.ticks]
            self.attribution_labels = [
                label._replace(text=self._wrap_to_column(label)) for label in self.attribution_labels
            ]

        case_ticks = self.ticks[len(self.content.variable_labels) :]
        case_label_height = self._measure_max_height(case_ticks) + font_size / 2 if marks else 0
        self.dot_offset = case_label_height + LABEL_PAD
        max_height = max(
            self._measure_max_height(self.ticks),
            case_label_height + font_size + self._measure_max_height(self.attribution_labels),
            self.text_metrics.measure_width(SIZE_LABEL, self.small_font_size),
        )
        return max_height + LABEL_PAD + 1

    def _wrap_to_column(self, label: Label) -> str:
        """Return the untruncated label on at most two lines of its column, or "" if it does not fit."""
        max_width = self.pitch - 0.5 * self.font_size
        lines = self.text_metrics.wrap(label.text, self.font_size, max_width, label.weight).split("\n")
        if len(lines) > 2 or " ".join(lines) != label.text:
            return ""
        width = self.text_metrics.measure_max_width(lines, self.font_size, label.weight)
        return "\n".join(lines) if width <= max_width else ""

    def _fit_group_labels(self) -> None:
        """Lay out the group labels: rotated unless all fit horizontally, omitted if a group is narrow."""
        font_size = min(self.font_size, self.small_font_size)
        spans = self.content.group_spans
        widths = [(stop - start) * self.pitch for _, start, stop in spans]
        self.group_labels = [
            Label(self.first_case_x + (start + stop) / 2, truncate_label(name)) for name, start, stop in spans
        ]
        self.has_horizontal_groups = all(
            self.text_metrics.measure_width(label.text, font_size) <= width - 1
            for label, width in zip(self.group_labels, widths)
        )
        self.group_height = LINE_HEIGHT * font_size + 2 * RULE_PAD if spans else 0
        if not self.has_horizontal_groups:
            self.group_labels = [
                label._replace(
                    text=self.text_metrics.truncate(label.text, font_size, _MAX_GROUP_LABEL_HEIGHT)
                )
                for label, width in zip(self.group_labels, widths)
                if width >= 0.99 * LINE_HEIGHT * font_size
            ]
            self.group_height = (
                1.01 * self._measure_max_width(self.group_labels, font_size) + 2 * RULE_PAD + 1
            )

    def _measure_max_height(self, labels: list[Label]) -> float:
        """Return the height of the tallest column label, in the chosen orientation."""
        if not self.has_horizontal_labels:
            return 1.01 * self._measure_max_width(labels, self.font_size)
        line_count = max((label.text.count("\n") + 1 for label in labels), default=0)
        return line_count * LINE_HEIGHT * self.font_size

    def _measure_max_width(self, labels: list[Label], font_size: float) -> float:
        """Return the width of the widest label before rotation."""
        return max(
            (self.text_metrics.measure_width(text, font_size, weight) for _, text, weight in labels),
            default=0,
        )


class RowLayout:
    """The vertical layout. In data coordinates, y points down from the top of the grid and a row is 1 high.

    With `height` None, the height fits the rows. `footer_height` is that of the legend and the caption;
    it is estimated if 0.

    Attributes
    ----------
    heading_height : above each panel
    counts_height : below the grid, for the column counts
    overflow_height : by how much the content exceeds a caller's Axes
    can_fit_text : whether a row is tall enough for text
    is_dense : whether the cells are too small or too many to draw individually
    """

    def __init__(self, columns: ColumnLayout, height: float | None, footer_height: float = 0) -> None:
        content = columns.content
        panel_count = len(content.cell_codes)
        row_count = panel_count * len(content.subset_sizes)
        self.heading_height = 1.9 * columns.small_font_size if panel_count > 1 else 0
        self.counts_height = 0.0
        if content.options["counts"] and columns.has_case_labels:
            self.counts_height = _estimate_count_width(max(10, *content.grid.column_counts)) + 2
        fixed_height = columns.header_height + panel_count * self.heading_height + self.counts_height
        estimated_footer_height = 10 * columns.small_font_size
        if height is None:
            self.pitch = _choose_row_pitch(columns, row_count, fixed_height + estimated_footer_height)
        else:
            available_height = height - fixed_height - (footer_height or estimated_footer_height) - 1
            grid_height = max(available_height, min(0.2 * height, _MIN_LABELED_PITCH * row_count))
            self.pitch = min(grid_height / row_count, max(columns.pitch, 2 * columns.font_size))
        required_height = fixed_height + row_count * self.pitch + footer_height
        self.height = height or required_height + 1
        self.overflow_height = required_height - self.height
        self.can_fit_text = self.pitch >= _MIN_LABELED_PITCH
        cell_size = min(columns.pitch, self.pitch)
        cell_count = row_count * len(content.case_labels)
        self.is_dense = cell_size < _MIN_VECTOR_CELL_SIZE or cell_count > _MAX_VECTOR_CELL_COUNT


def _choose_width(column_count: float, margin_width: float, view: str) -> float:
    """Return the default width: a journal column if possible, and else what the columns need."""
    journal_column_width = COLUMN_WIDTH * POINTS_PER_MM - 2 * FIGURE_MARGIN
    page_width = PAGE_WIDTH * POINTS_PER_MM - 2 * FIGURE_MARGIN
    min_width = column_count * COLUMN_PITCH * POINTS_PER_MM + margin_width
    if view == "auto" and min_width <= journal_column_width:
        return journal_column_width
    preferred_width = min(column_count * 1.45 * get_font_size("xtick.labelsize") + margin_width, page_width)
    return (
        max(journal_column_width, preferred_width, min_width) if min_width <= _POSTER_WIDTH else _DENSE_WIDTH
    )


def _choose_row_pitch(columns: ColumnLayout, row_count: int, reserved_height: float) -> float:
    """Return the row pitch of a new figure, in which everything but the rows takes `reserved_height`."""
    content = columns.content
    has_row_text = (
        content.options["counts"] or content.color_scheme == "votes" or any(content.method_count_labels)
    )
    min_pitch = _MIN_LABELED_PITCH if has_row_text else _MIN_ROW_PITCH
    min_height = row_count * min_pitch
    if min_height + reserved_height > _POSTER_HEIGHT or (
        not columns.has_case_labels and min_height > _PAGE_HEIGHT
    ):
        return _DENSE_HEIGHT / row_count
    preferred_pitch = max(min(columns.pitch, 2 * columns.font_size), _MIN_LABELED_PITCH)
    available_height = min(_PAGE_HEIGHT, 1.9 * columns.width) - reserved_height
    return max(min_pitch, min(preferred_pitch, available_height / row_count))


def _estimate_count_width(count: int) -> float:
    """Return the width of `count` at the minimum font size."""
    return _DIGIT_WIDTH * MIN_FONT_SIZE * len(str(count))
