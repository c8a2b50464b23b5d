"""Drawing of the grid's cells: as a few collections or, if they are too small to distinguish, two images."""

from collections.abc import Iterable, Sized

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from ..style import Color, Palette, get_contrast_color
from .layout import ColumnLayout, RowLayout
from .marks import CLEAR_CELL_TINT, GridMarks, get_dot_color

DOT_SIZE_FRACTION = 0.55  # of a cell's side
_BAND_SIZE = 3  # rows or columns per guide band: each is then recognizable as the first, middle or last
_BAND_ALPHA = 0.035
_MIN_BANDED_ROWS = 12  # A smaller grid needs no guide bands.
_MIN_BANDED_COLUMNS = 16
_SHAPE_VERTICES = {  # in a unit cell centered on the origin, with y pointing down
    "s": np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]),
    "^": np.array([(0, -0.5), (0.5, 0.5), (-0.5, 0.5)]),
}


def draw_panel(
    ax: Axes, marks: GridMarks, panel: int, top: float, columns: ColumnLayout, rows: RowLayout
) -> None:
    """Draw both blocks of one panel, with their separators and highlights.

    Parameters
    ----------
    ax, marks : the Axes, and the figure's marks
    panel, top : the panel's index, and the y of its top edge
    columns, rows : the figure's layout
    """
    content = marks.content
    palette = marks.palette
    left, right = columns.block_spans[1]
    bottom = top + len(content.subset_sizes)
    if rows.is_dense:
        clear_color = palette.get_tint(CLEAR_CELL_TINT)
        for block_marks, span in zip((marks.variable_marks, marks.case_marks), columns.block_spans):
            image = np.full((*block_marks[0].mask[panel].shape, 3), clear_color, np.float32)
            for mark in block_marks:
                image[mark.mask[panel]] = mark.pixel_color or mark.color
            pixels = (image * 255).round().astype(np.uint8)
            ax.imshow(
                pixels, extent=(*span, bottom, top), origin="upper", aspect="auto", interpolation="none"
            )
    else:
        _draw_vector_cells(ax, marks, panel, top, columns, rows)
        dot_kinds = content.dot_kinds[panel]
        cell_side = min(columns.pitch * columns.variable_width, rows.pitch)
        dot_size = DOT_SIZE_FRACTION * min(cell_side, 1.3 * columns.font_size)
        centers = _get_cell_centers(dot_kinds, 0, top, columns.variable_width)
        draw_dots(ax, centers, dot_kinds[dot_kinds > 0], dot_size, palette, "suspects")
        if content.color_scheme == "votes" and rows.can_fit_text and columns.has_case_labels:
            votes = np.where(content.redundant_mask[panel], 0, content.cell_codes[panel])
            _draw_vote_counts(ax, votes, left, top, marks.colors, min(columns.font_size, 0.8 * rows.pitch))

    group_starts = {start for _, start, _ in content.group_spans} | {len(content.grid.cases)}
    borders = [
        [(left + j, top), (left + j, bottom)]
        for j in sorted(group_starts)
        if 0 < j < len(content.case_labels)
    ]
    draw_lines(ax, borders, palette.get_tint(0.5), 0.5, "groups")
    size_boundaries = top + 1 + np.flatnonzero(np.diff(content.subset_sizes))
    separators = [[(-columns.left_margin / columns.pitch, y), (right, y)] for y in size_boundaries]
    draw_lines(ax, separators, palette.blue, 1.0, "separators", (0, (1, 1.4)))
    if columns.has_case_labels:
        outlines = [
            _build_rectangle(left + j, left + j + 1, top, bottom)[[0, 1, 2, 3, 0]]
            for j in content.highlighted_columns
        ]
        draw_lines(ax, outlines, palette.foreground, 0.7, "highlight")


def draw_dots(
    ax: Axes, centers: np.ndarray, kinds: Iterable, size: float, palette: Palette, gid: str
) -> None:
    """Draw the dots that mark attributed variables.

    Parameters
    ----------
    ax, palette : the Axes and its colors
    centers, kinds : per dot, its data coordinates and its DOT_* constant
    size : the diameter in points
    gid : the collection's id
    """
    if face_colors := [get_dot_color(kind, palette) for kind in kinds]:
        kwargs = {"edgecolors": [palette.foreground], "linewidths": 0.6, "zorder": 3, "clip_on": False}
        ax.scatter(
            *centers.T, s=size**2, marker="o", facecolors=face_colors, gid=gid, in_layout=False, **kwargs
        )


def draw_lines(
    ax: Axes, lines: Sized, color: Color, linewidth: float, gid: str, linestyle: object = "solid"
) -> None:
    """Add any `lines` to `ax` as an unclipped collection with `color`, `linewidth`, `gid`, `linestyle`."""
    if len(lines):
        kwargs = {"linestyles": [linestyle], "zorder": 2, "clip_on": False, "in_layout": False}
        ax.add_collection(
            LineCollection(lines, colors=[color], linewidths=linewidth, gid=gid, **kwargs), autolim=False
        )


def _draw_vector_cells(
    ax: Axes, marks: GridMarks, panel: int, top: float, columns: ColumnLayout, rows: RowLayout
) -> None:
    """Draw a panel's background, guide bands, marks and grid lines as collections.

    Parameters
    ----------
    ax, marks, panel, top, columns, rows : as in `draw_panel`
    """
    palette = marks.palette
    bottom = top + len(marks.content.subset_sizes)
    backgrounds = [_build_rectangle(*span, top, bottom) for span in columns.block_spans]
    _draw_polygons(ax, backgrounds, palette.get_tint(CLEAR_CELL_TINT), "clear")
    _draw_polygons(ax, _build_guide_bands(top, columns), (*palette.foreground, _BAND_ALPHA), "guides")
    grid_lines = [[(0, y), (columns.block_spans[1][1], y)] for y in np.arange(top, bottom + 0.5)]
    # Sizes are (width, height) in data coordinates.
    square_size = min(columns.pitch, rows.pitch) / np.array([columns.pitch, rows.pitch])
    blocks = [(marks.variable_marks, np.array([columns.variable_width, 1])), (marks.case_marks, np.ones(2))]
    for (block_marks, cell_size), (left, right) in zip(blocks, columns.block_spans):
        cell_width = cell_size[0]
        grid_lines += [[(x, top), (x, bottom)] for x in np.arange(left, right + cell_width / 2, cell_width)]
        for mark in block_marks:
            if mark.gid == "clear":  # already drawn as the background
                continue
            centers = _get_cell_centers(mark.mask[panel], left, top, cell_width)[:, None]
            mark_size = cell_size if mark.size_fraction == 1 else mark.size_fraction * square_size
            polygons = centers + _SHAPE_VERTICES[mark.shape] * mark_size
            _draw_polygons(ax, polygons, mark.color, mark.gid, mark.edge_color)
            if mark.strokes:
                segments, color, linewidth = mark.strokes
                stroke_size = square_size if block_marks is marks.case_marks else cell_size
                segments = centers[:, None] + segments * stroke_size
                draw_lines(ax, segments.reshape(-1, 2, 2), color, linewidth, "strokes")
    draw_lines(ax, grid_lines, palette.background, min(1.0, 0.08 * min(columns.pitch, rows.pitch)), "lines")


def _build_guide_bands(top: float, columns: ColumnLayout) -> list[np.ndarray]:
    """Return the shaded bands that help to trace a flag along its row, and up to the variables' names."""
    row_count, variable_count = columns.content.roles.shape
    if (
        row_count < _MIN_BANDED_ROWS
        or variable_count + len(columns.content.case_labels) < _MIN_BANDED_COLUMNS
    ):
        return []
    bands = [
        _build_rectangle(*span, top + start, top + min(start + _BAND_SIZE, row_count))
        for start in range(_BAND_SIZE, row_count, 2 * _BAND_SIZE)
        for span in columns.block_spans
    ]
    if variable_count > 3 * _BAND_SIZE:
        for start in range(_BAND_SIZE, variable_count, 2 * _BAND_SIZE):
            left = start * columns.variable_width
            right = min(start + _BAND_SIZE, variable_count) * columns.variable_width
            bands.append(_build_rectangle(left, right, top, top + row_count))
    return bands


def _draw_vote_counts(
    ax: Axes, votes: np.ndarray, left: float, top: float, colors: list[Color], font_size: float
) -> None:
    """Write in each cell how many methods flag it, since six shades are hard to distinguish.

    The digits are markers, which are faster to draw than text.

    Parameters
    ----------
    ax, left, top : the Axes, and the top left corner of the case block
    votes : rows x columns; the number of methods, or 0 for no digit
    colors : the cell color for each number
    font_size : in points
    """
    for count, color in enumerate(colors[:9], 1):
        if count in votes:
            glyph = TextPath((0, 0), str(count), font_size)
            box = glyph.get_extents()
            marker = Path(glyph.vertices - box.get_points().mean(axis=0), glyph.codes)
            centers = _get_cell_centers(votes == count, left, top, 1)
            text_color = get_contrast_color(color)
            ax.scatter(*centers.T, s=box.height**2, marker=marker, color=text_color, linewidths=0, zorder=3)


def _build_rectangle(left: float, right: float, top: float, bottom: float) -> np.ndarray:
    """Return the four vertices of the rectangle with edges at `left`, `right`, `top` and `bottom`."""
    return (_SHAPE_VERTICES["s"] + 0.5) * (right - left, bottom - top) + (left, top)


def _get_cell_centers(mask: np.ndarray, left: float, top: float, cell_width: float) -> np.ndarray:
    """Return the (x, y) of each nonzero cell of `mask`, in a block at (`left`, `top`) with `cell_width`."""
    return (np.argwhere(mask)[:, ::-1] + 0.5) * (cell_width, 1) + (left, top)


def _draw_polygons(
    ax: Axes, polygons: object, color: object, gid: str, edge_color: Color | None = None
) -> None:
    """Add `polygons` to `ax` as one collection with this fill `color`, `gid` and `edge_color`."""
    kwargs = {"facecolors": [color], "edgecolors": [edge_color] if edge_color else "none", "linewidths": 0.6}
    ax.add_collection(PolyCollection(polygons, gid=gid, zorder=1, **kwargs), autolim=False)
