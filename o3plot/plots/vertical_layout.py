"""A figure layout that is filled from the top down and is as tall as its content."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, ScaledTranslation

from .figure_utils import LegendEntry, add_legend, create_figure
from .style import FIGURE_MARGIN, LINE_HEIGHT, POINTS_PER_MM, Palette, TextMetrics


class VerticalLayout:
    """Positions text, Axes and legends in points: x from the left margin, y down from the top margin.

    `cursor_y` is the bottom of the content so far.
    """

    def __init__(self, width_mm: float, font_size: float) -> None:
        self.figure = create_figure(width_mm, width_mm, layout="none")
        self.width = width_mm * POINTS_PER_MM - 2 * FIGURE_MARGIN
        self.font_size = font_size
        self.cursor_y = 0.0
        self.text_metrics = TextMetrics(self.figure.dpi)
        self.palette = Palette.from_axes(None)
        self._axes_boxes: list[tuple[Axes, float, float, float, float]] = []
        self._transform = (
            Affine2D().translate(FIGURE_MARGIN, FIGURE_MARGIN).scale(1 / 72, -1 / 72)
            + self.figure.dpi_scale_trans
            + ScaledTranslation(0, 1, self.figure.transFigure)
        )

    def add_text(self, text: str, x: float, y: float, max_width: float, weight: str = "normal") -> float:
        """Add `text` at (`x`, `y`) in font `weight`, wrapped to `max_width`. Return the y of its bottom."""
        wrapped = self.text_metrics.wrap(text, self.font_size, max_width, weight)
        self.figure.text(
            x, y, wrapped, transform=self._transform, size=self.font_size, weight=weight, va="top"
        )
        return y + (wrapped.count("\n") + 1) * LINE_HEIGHT * self.font_size + 1

    def add_paragraph(self, text: str, weight: str = "normal") -> None:
        """Add full-width text at the cursor, and advance the cursor."""
        self.cursor_y = self.add_text(text, 0, self.cursor_y, self.width, weight)

    def add_axes(self, x: float, y: float, width: float, height: float) -> Axes:
        """Add an Axes of `width` x `height` with its top left corner at (`x`, `y`)."""
        ax = self.figure.add_axes((0, 0, 1, 1))
        self._axes_boxes.append((ax, x, y, width, height))
        return ax

    def add_legend(self, entries: Sequence[LegendEntry]) -> None:
        """Add a centered legend at the cursor, and advance the cursor."""
        legend_kwargs = {
            "loc": "upper center",
            "bbox_to_anchor": (self.width / 2, self.cursor_y),
            "bbox_transform": self._transform,
        }
        legend = add_legend(self.figure, entries, self.font_size, self.width, **legend_kwargs)
        self.cursor_y += self.text_metrics.measure_height(legend) + 3

    def finalize_figure(self) -> Figure:
        """Resize the figure to its content, position every Axes, and return the figure."""
        figure_width = self.width + 2 * FIGURE_MARGIN
        figure_height = self.cursor_y + 2 * FIGURE_MARGIN
        self.figure.set_size_inches(figure_width / 72, figure_height / 72)
        for ax, x, y, width, height in self._axes_boxes:
            left = (FIGURE_MARGIN + x) / figure_width
            bottom = 1 - (FIGURE_MARGIN + y + height) / figure_height
            ax.set_position((left, bottom, width / figure_width, height / figure_height))
        return self.figure
