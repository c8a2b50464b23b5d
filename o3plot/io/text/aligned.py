"""Splitting of space-separated text. In aligned columns, a cell's offset determines its column."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ..parsing.footer_detection import REMARK_PATTERN

type Span = tuple[int, int]  # character offsets in a line

# A cell, by separator. With two spaces as the separator, a single space belongs to the cell.
CELL_PATTERNS = {
    " ": re.compile(r'"[^"]*"(?!\S)|\S+', re.A),
    "  ": re.compile(r'"[^"]*"(?! ?\S)|\S+(?: \S+)*', re.A),
}


def split_lines(lines: Sequence[str], sep: str) -> list[list[str]]:
    """Return the cells of each line, with "" where the alignment shows an empty cell."""
    rows = [CELL_PATTERNS[sep].findall(line) for line in lines]
    for index, spans in locate_incomplete_rows(lines, sep, list(map(len, rows))).items():
        rows[index] = [lines[index][start:stop] for start, stop in spans]
    return rows


def find_spans(line: str, sep: str) -> list[Span]:
    """Return the character offsets of each cell of `line`."""
    return [match.span() for match in CELL_PATTERNS[sep].finditer(line)]


def locate_incomplete_rows(lines: Sequence[str], sep: str, cell_counts: list[int]) -> dict[int, list[Span]]:
    """Return one span per column, by line index, for the short lines whose cells align with the columns.

    An empty cell has a span of length 0, at the start of its column.
    """
    width = max((size for size, frequency in Counter(cell_counts).items() if frequency > 1), default=0)
    if width < 3:
        return {}
    incomplete = [
        index
        for index in range(cell_counts.index(width), len(lines))
        if 1 < cell_counts[index] < width and not REMARK_PATTERN.match(lines[index])
    ]
    if not incomplete:
        return {}
    complete = [line for line, size in zip(lines, cell_counts) if size == width]
    columns = [
        (min(start for start, _ in spans), max(stop for _, stop in spans))
        for spans in zip(*(find_spans(line, sep) for line in complete))
    ]
    if any(left[1] > right[0] for left, right in pairwise(columns)):
        return {}
    # Without padding, cells of equal length only look aligned: "1 2" may lack any of three values.
    is_padded = any("  " in line.rstrip() for line in complete)
    located = {
        index: _assign_columns(find_spans(lines[index], sep), columns)
        for index in incomplete
        if is_padded or "  " in lines[index].rstrip()
    }
    return {index: spans for index, spans in located.items() if spans}


def _assign_columns(cells: list[Span], columns: list[Span]) -> list[Span] | None:
    """Return one span per column, or None unless `cells` overlap `columns` one to one."""
    assigned: dict[int, Span] = {}
    for start, stop in cells:
        overlapping = [j for j, (left, right) in enumerate(columns) if start < right and left < stop]
        if len(overlapping) != 1 or overlapping[0] in assigned:
            return None
        assigned[overlapping[0]] = (start, stop)
    return [assigned.get(j, (left, left)) for j, (left, _) in enumerate(columns)]
