"""Assembly of the O3 figure from its cells, margins, legend and caption."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from ...results.result import ScreeningResult
from ..figure_utils import add_legend, check_axes_argument, create_figure
from ..options import COLUMN_WIDTH, FigureOptions
from ..style import (
    DPI,
    FIGURE_MARGIN,
    MIN_FONT_SIZE,
    NO_TEX_RC_PARAMS,
    PLAIN_TEXT_KWARGS,
    POINTS_PER_MM,
    Palette,
    TextMetrics,
    get_axes_size,
    get_font_size,
    override_rc_params,
)
from . import caption, margins
from .cells import draw_panel
from .content import GridContent
from .grid import compute_page_capacity
from .layout import ColumnLayout, RowLayout
from .marks import GridMarks

_GAP = 4.5  # pt above the legend, and above the caption
_CAPTION_LINE_SPACING = 1.3  # in font sizes
_MAX_CAPTION_FRACTION = 0.15  # of a caller's Axes' height; a taller caption drops its introduction
_MIN_LINE_LENGTH = 26  # in font sizes: the font of a title or message shrinks until a line is this long
_LEGEND_KWARGS = {"loc": "upper left", "alignment": "left", "handlelength": 1.1, "labelspacing": 0.4}


def draw_o3(
    screening: ScreeningResult, ax: Axes | None, options: FigureOptions, use_pyplot: bool = True
) -> Axes:
    """Draw the O3 plot.

    Parameters
    ----------
    screening : the result
    ax : the Axes to draw into; None creates a figure that is sized to its content
    options : the resolved figure options
    use_pyplot : whether pyplot manages a new figure
    """
    check_axes_argument(ax, options["width"])
    if ax is None:
        width = options["width"] and options["width"] * POINTS_PER_MM - 2 * FIGURE_MARGIN
        height = None
        capacity = compute_page_capacity(screening, options)
    else:
        width, height = get_axes_size(ax).tolist()
        width_mm = (width + 2 * FIGURE_MARGIN) / POINTS_PER_MM
        capacity = compute_page_capacity(screening, options | {"width": width_mm}, height / POINTS_PER_MM)
    content = GridContent(screening, options, capacity)
    # Take only the lock here: the Axes' labels are the caller's to set, and may use TeX.
    with override_rc_params({}):
        ax = ax or _create_axes(use_pyplot)
        ax.set(frame_on=False, xticks=[], yticks=[])
        ax.grid(False, which="both")
        ax.minorticks_off()
    with override_rc_params(NO_TEX_RC_PARAMS):
        metrics = TextMetrics(ax.figure.dpi)
        if len(content.subset_sizes):
            used_width, used_height = _draw_grid(ax, content, metrics, width, height)
        else:
            used_width = width or COLUMN_WIDTH * POINTS_PER_MM - 2 * FIGURE_MARGIN
            used_height = _draw_empty_message(ax, content, metrics, used_width)
        title_height = _set_title(ax, str(options["title"]), metrics, used_width) if options["title"] else 0
        if height is None:
            _resize_figure(ax, used_width, used_height, title_height)
    return ax


def _create_axes(use_pyplot: bool) -> Axes:
    """Create a figure of provisional size, and return its only Axes."""
    if use_pyplot:  # The layout engine has an effect only if the caller adds a title or labels later.
        figure = create_figure(COLUMN_WIDTH, COLUMN_WIDTH)
        figure.get_layout_engine().set(w_pad=FIGURE_MARGIN / 72, h_pad=FIGURE_MARGIN / 72)
    else:
        figure = Figure(dpi=DPI, layout="none")
    return figure.add_subplot(facecolor=figure.get_facecolor())


def _draw_grid(
    ax: Axes, content: GridContent, metrics: TextMetrics, width: float | None, height: float | None
) -> tuple[float, float]:
    """Draw the grid with its labels, legend and caption. Return the width and height used, in points.

    Parameters
    ----------
    ax, content, metrics : the Axes, what to draw, and the text measurements
    width : in points; None to fit the columns
    height : in points; set only when the caller supplies the Axes
    """
    options = content.options
    palette = Palette.from_axes(ax, options["theme"])
    marks = GridMarks(content, palette)
    columns = ColumnLayout(content, metrics, width, height)

    # The footer's text depends on the row height and vice versa, so the rows are laid out twice.
    rows = RowLayout(columns, height)
    legend = _add_grid_legend(ax, marks, columns, rows) if options["legend"] else None
    caption_text = _add_caption(ax, columns, rows, height) if options["caption"] else None
    legend_height = 0 if legend is None else metrics.measure_height(legend) + _GAP
    caption_height = 0 if caption_text is None else metrics.measure_height(caption_text) + _GAP
    footer_height = 1.03 * (legend_height + caption_height) + 1
    rows = RowLayout(columns, height, footer_height)
    are_rows_too_small = rows.is_dense if height is None else not rows.can_fit_text
    if content.attribution_marks and (rows.overflow_height > 0 or are_rows_too_small):
        # The attribution marks do not fit, so start again without them.
        for artist in filter(None, (legend, caption_text)):
            artist.remove()
        content.attribution_marks = []
        return _draw_grid(ax, content, metrics, width, height)
    if rows.overflow_height > 0:
        columns.shorten_labels(rows.overflow_height + 1)
        rows = RowLayout(columns, height, footer_height)

    bottom = 0.0
    for panel, heading in enumerate(content.panel_headings):
        top = bottom + rows.heading_height / rows.pitch
        if heading:
            heading = metrics.truncate(heading, columns.small_font_size, columns.width - columns.left_margin)
            ax.text(0, top - 2 / rows.pitch, heading, size=columns.small_font_size, va="bottom")
        draw_panel(ax, marks, panel, top, columns, rows)
        margins.draw_subset_sizes(ax, top, columns, rows, palette)
        if rows.can_fit_text:
            margins.draw_row_counts(ax, panel, top, columns)
        bottom = top + len(content.subset_sizes)
    if rows.counts_height:
        margins.draw_column_counts(ax, columns, bottom + 2 / rows.pitch)
    margins.draw_column_labels(ax, columns, rows, palette)
    margins.draw_headings(ax, columns, rows, palette)
    x_min = -columns.left_margin / columns.pitch
    y_min = -columns.header_height / rows.pitch
    ax.set(xlim=(x_min, x_min + columns.width / columns.pitch), aspect="auto")
    ax.set_ylim(y_min + rows.height / rows.pitch, y_min)

    footer_transform = offset_copy(
        ax.transData, ax.figure.figure, y=-rows.counts_height - _GAP, units="points"
    )
    if legend is not None:
        legend.set_bbox_to_anchor((x_min, bottom), footer_transform)
    if caption_text is not None:
        caption_text.set_position((x_min, bottom))
        caption_text.set_transform(
            offset_copy(footer_transform, ax.figure.figure, y=-legend_height, units="points")
        )
    return columns.width, rows.height


def _add_grid_legend(ax: Axes, marks: GridMarks, columns: ColumnLayout, rows: RowLayout) -> Legend:
    """Add the legend of `marks` to `ax`, sized for `columns` and `rows` but not yet positioned."""
    font_size = columns.small_font_size
    title = columns.text_metrics.wrap(columns.content.legend_title, font_size, columns.width)
    entries = marks.build_legend_entries(rows.is_dense, font_size)
    legend_kwargs = _LEGEND_KWARGS | {"title": title, "title_fontsize": font_size}
    return add_legend(ax, entries, font_size, columns.width, **legend_kwargs)


def _add_caption(ax: Axes, columns: ColumnLayout, rows: RowLayout, height: float | None) -> Text:
    """Add the short caption, not yet positioned.

    Parameters
    ----------
    ax, height : as in `_draw_grid`
    columns, rows : the layout; the caption reports the labels that it omits
    """
    content = columns.content
    metrics = columns.text_metrics
    sentences = list(caption.describe_limitations(content))
    if count_label := next(filter(None, content.method_count_labels), None):
        if rows.can_fit_text:
            sentences.append(f"“{count_label}”: only that many methods could test the row.")
        else:
            sentences.append("Not every method could test every row.")
    if not columns.has_case_labels:
        sentences.append(f"The {len(content.case_labels):,} cases are too many to label.")
    if not columns.ticks or columns.ticks[0].x > columns.first_case_x:
        sentences.append(f"So are the {len(content.variable_labels):,} variables.")
    if len(columns.group_labels) < len(content.group_spans):
        sentences.append("The narrowest groups are not named.")
    if content.options["counts"] and (rows.can_fit_text or columns.has_case_labels):
        sentences.append(caption.format_counts_sentence(content))

    font_size = max(MIN_FONT_SIZE, columns.small_font_size - 1)
    text = metrics.wrap(
        " ".join([*caption.describe_introduction(content), *sentences]), font_size, columns.width
    )
    text_height = (text.count("\n") + 1) * _CAPTION_LINE_SPACING * font_size
    if height is not None and text_height > _MAX_CAPTION_FRACTION * height:
        text = metrics.wrap(" ".join(sentences), font_size, columns.width)
    return ax.text(0, 0, text, size=font_size, va="top", linespacing=_CAPTION_LINE_SPACING, gid="caption")


def _draw_empty_message(ax: Axes, content: GridContent, metrics: TextMetrics, width: float) -> float:
    """Write in `ax` why `content` has no rows, wrapped by `metrics` to `width`. Return the height used."""
    font_size = max(MIN_FONT_SIZE, min(0.9 * get_font_size("font.size"), width / (_MIN_LINE_LENGTH + 4)))
    paragraphs = [
        metrics.wrap(sentence, font_size, 0.94 * width) for sentence in caption.describe_empty_grid(content)
    ]
    text_kwargs = {"size": font_size, "ha": "center", "va": "center", "gid": "caption"}
    text = ax.text(0.5, 0.5, "\n\n".join(paragraphs), transform=ax.transAxes, **text_kwargs)
    return metrics.measure_height(text) + 4 * font_size


def _resize_figure(ax: Axes, width: float, height: float, title_height: float) -> None:
    """Resize the figure so that `ax` is `width` x `height` points, with `title_height` above it."""
    figure_width = width + 2 * FIGURE_MARGIN
    figure_height = height + title_height + 2 * FIGURE_MARGIN
    ax.figure.set_size_inches(figure_width / 72, figure_height / 72)
    left = FIGURE_MARGIN / figure_width
    bottom = FIGURE_MARGIN / figure_height
    ax.set_position((left, bottom, width / figure_width, height / figure_height))
    ax.set_in_layout(True)


def _set_title(ax: Axes, title: str, metrics: TextMetrics, width: float) -> float:
    """Set the `title` of `ax`, wrapped by `metrics` to `width`. Return its height in points."""
    font_size = min(get_font_size("axes.titlesize"), max(MIN_FONT_SIZE + 1, width / _MIN_LINE_LENGTH))
    text = metrics.wrap(title, font_size, 0.88 * width)
    ax.set_title(text, size=font_size, pad=5, y=1, **PLAIN_TEXT_KWARGS)
    return (text.count("\n") + 1) * 1.3 * font_size + 5
