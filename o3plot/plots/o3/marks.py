"""The mark styles of the grid. One declaration serves the vector cells, the raster pixels and the legend."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.path import Path

from ..figure_utils import LegendEntry
from ..style import Color, Palette, blend_colors
from .content import (
    CODE_IN_CLUSTER,
    CODE_OMITTED,
    DOT_CONDITIONAL,
    DOT_MARGINAL,
    ROLE_CATEGORY,
    ROLE_COLLAPSED,
    ROLE_FORMULA,
    ROLE_KEY,
    ROLE_SCORED,
    GridContent,
    format_omitted_label,
)

CLEAR_CELL_TINT = 0.06  # the fraction of foreground color in an unflagged cell
_DOT_LABELS = {
    DOT_MARGINAL: "Suspect value, extreme by itself",
    DOT_CONDITIONAL: "Suspect value, odd in combination",
}
# Line segments in a unit cell centered on the origin, with y pointing down.
_DIAGONAL = np.array([[(-0.5, 0.5), (0.5, -0.5)]])
_DASH = np.array([[(-0.25, 0), (0.25, 0)]])
_EQUALS = np.array([[(-0.25, -0.13), (0.25, -0.13)], [(-0.25, 0.13), (0.25, 0.13)]])
_STRIPES = np.array([[(x, -0.5), (x, 0.5)] for x in (-0.25, 0, 0.25)])


class Mark(NamedTuple):
    """One mark style, and the cells that have it."""

    gid: str
    label: str  # for the legend
    mask: np.ndarray  # panels x rows x the columns of its block
    color: Color
    pixel_color: Color | None = None  # replaces `color` where a cell is a single pixel
    size_fraction: float = 1  # 1 fills the cell; less is a fraction of the largest square inside it
    shape: str = "s"  # or "^"
    edge_color: Color | None = None
    strokes: tuple[np.ndarray, Color, float] | None = None  # line segments, their color and their width


class GridMarks:
    """The marks that occur in the variable block and in the case block of a figure."""

    def __init__(self, content: GridContent, palette: Palette) -> None:
        self.content = content
        self.palette = palette
        self.colors = palette.get_flag_colors(
            content.color_scheme, len(content.code_labels), content.options["colors"]
        )
        self.variable_marks = self._build_variable_marks()
        self.case_marks = self._build_case_marks()

    def _build_variable_marks(self) -> list[Mark]:
        """Return a mark for each variable role that occurs."""
        content = self.content
        background = self.palette.background
        get_tint = self.palette.get_tint
        roles = np.array([content.roles] * len(content.cell_codes))
        gray = get_variable_color(self.palette, self.colors)
        collapsed_label = f"{len(content.grid.collapsed_variables):,} variables, all in the subset"
        category_label = "Category, which splits the cases"
        key_label = "Subject, time or group to judge against"
        stripes = (_STRIPES, background, 0.5)
        diagonal = (_DIAGONAL, background, 1)
        dash = (_DASH, background, 1.2)
        equals = (_EQUALS, background, 1)
        marks = [
            Mark("variables", "Variable in the subset", roles == ROLE_SCORED, gray),
            Mark("folded", collapsed_label, roles == ROLE_COLLAPSED, gray, strokes=stripes),
            Mark("categories", category_label, roles == ROLE_CATEGORY, get_tint(0.72), strokes=diagonal),
            Mark("keys", key_label, roles == ROLE_KEY, get_tint(0.52), strokes=dash),
            Mark(
                "formulas",
                "Column of a violated formula",
                roles == ROLE_FORMULA,
                get_tint(0.52),
                strokes=equals,
            ),
        ]
        return [mark for mark in marks if mark.mask.any()]

    def _build_case_marks(self) -> list[Mark]:
        """Return a mark for each cell code that occurs, the flags first."""
        content = self.content
        codes = content.cell_codes
        background = self.palette.background
        blue = self.palette.blue
        get_tint = self.palette.get_tint
        redundant_label = "Already flagged on part of the subset" + (
            ", by any method" if len(codes) > 1 else ""
        )
        flag_marks = []
        other_marks = []
        for code, (label, color) in enumerate(zip(content.code_labels, self.colors), 1):
            # The color needs a legend entry even if all its flags are redundant.
            if (mask := codes == code).any():
                flag_marks.append(Mark("flags", label, mask & ~content.redundant_mask, color))
                faded_color = blend_colors(color, get_tint(CLEAR_CELL_TINT), 0.3)
                other_marks.append(
                    Mark(
                        "light",
                        redundant_label,
                        mask & content.redundant_mask,
                        color,
                        faded_color,
                        size_fraction=0.42,
                    )
                )
        omitted_label = format_omitted_label(content.screening, content.grid, content.options)
        untested_label = "Not tested" if content.is_coverage_known else "Value missing"
        untested_strokes = (0.55 * _DIAGONAL, get_tint(0.45), 0.4)
        other_marks += [
            Mark(
                "apart",
                "Apart, in a batch",
                codes == CODE_IN_CLUSTER,
                blue,
                pixel_color=blend_colors(blue, background, 0.65),
                size_fraction=0.72,
                shape="^",
            ),
            Mark(
                "left-out",
                omitted_label,
                codes == CODE_OMITTED,
                background,
                pixel_color=get_tint(0.14),
                size_fraction=0.62,
                edge_color=get_tint(0.6),
            ),
            Mark("clear", "Not flagged", codes == 0, get_tint(CLEAR_CELL_TINT)),
            Mark("blank", untested_label, np.isnan(codes), background, strokes=untested_strokes),
        ]
        return flag_marks + [mark for mark in other_marks if mark.mask.any()]

    def build_legend_entries(self, is_dense: bool, font_size: float) -> list[LegendEntry]:
        """Return a legend entry for each mark and dot that is drawn; plain swatches if `is_dense`."""
        content = self.content
        palette = self.palette
        handles: dict[str, Any] = {}
        for mark in self.case_marks + self.variable_marks:
            if is_dense:
                mark = Mark(mark.gid, mark.label, mark.mask, mark.pixel_color or mark.color)
            edge_color = mark.edge_color or (
                palette.get_tint(0.2) if mark.color == palette.background else mark.color
            )
            swatch = _create_swatch(mark.shape, mark.size_fraction * font_size, mark.color, edge_color)
            handles[mark.label] = swatch
            if mark.strokes:
                segments, color, _ = mark.strokes
                path = Path.make_compound_path(*map(Path, segments * (1, -1)))
                handles[mark.label] = (
                    swatch,
                    _create_swatch(path, np.ptp(segments) * font_size, color, color),
                )
        for kind, label in _DOT_LABELS.items():
            if kind in content.dot_kinds or any(mark.kind == kind for mark in content.attribution_marks):
                handles[label] = _create_swatch(
                    "o", 0.65 * font_size, get_dot_color(kind, palette), palette.foreground
                )
        return [(handle, label) for label, handle in handles.items()]


def get_variable_color(palette: Palette, flag_colors: list[Color]) -> Color:
    """Return the gray of a subset's variables: fainter than any flag color, more so if they are many."""
    return palette.get_tint(0.36 if len(flag_colors) == 1 else 0.22)


def get_dot_color(kind: int, palette: Palette) -> Color:
    """Return the face color of an attribution dot: filled for DOT_MARGINAL, and else open."""
    return palette.foreground if kind == DOT_MARGINAL else palette.background


def _create_swatch(marker: str | Path, size: float, face_color: Color, edge_color: Color) -> Line2D:
    """Return a legend handle of one `marker`, `size` points wide, in `face_color` and `edge_color`."""
    return Line2D(
        [], [], linestyle="", marker=marker, markersize=size, mfc=face_color, mec=edge_color, mew=0.6
    )
