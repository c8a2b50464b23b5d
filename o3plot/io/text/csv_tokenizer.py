"""Splitting of a text file into rows of cells, without losing any line.

Standard CSV parsers pad short rows, and merge the rows after an unmatched quotation mark into one cell.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._utils.formatting import format_count, format_list
from ..parsing.footer_detection import MAX_FOOTER_ROWS, REMARK_PATTERN
from ..parsing.header import get_filled_width
from ..parsing.numbers import is_missing, is_numeric_cell

_LINE_FEED = ord("\n")
_CARRIAGE_RETURN = ord("\r")
_QUOTE = ord('"')
_BLANK_PREFIX_LENGTH = 16  # the number of leading bytes examined to rule out an empty line


class TableBody(NamedTuple):
    """The non-empty rows below the header."""

    data: bytes  # as well-formed text, with the header's number of cells in each row
    row_numbers: np.ndarray  # their numbers, from 1, as a spreadsheet shows them
    line_spans: np.ndarray  # rows x 2: the index of the first line, and of the line after the last
    row_errors: dict[int, str]  # by row number: why a row cannot be a case
    notes: list[str]


def make_cell_pattern(sep: str) -> str:
    """Return a regular expression for one cell. Group 1 is the content of a quoted cell."""
    stop = re.escape(sep) + r"\r\n"
    return rf' *"([^"]*+(?:""[^"]*+)*)" *(?=[{stop}])|[^{stop}]*'


class CsvTokenizer:
    """A tokenizer for UTF-8 `data` with the separator `sep`. Its length is the number of lines."""

    def __init__(self, data: bytes, sep: str, is_spaced: bool = False) -> None:
        """Index the lines of `data`. `is_spaced` means that the file has spaces where `data` has `sep`."""
        self.data = data if data.endswith(b"\n") else data + b"\n"
        self.sep = sep
        self._is_spaced = is_spaced
        self._bytes = np.frombuffer(self.data, np.uint8)
        is_line_end = self._bytes == _LINE_FEED
        if _CARRIAGE_RETURN in data:
            is_line_end[:-1] |= (self._bytes[:-1] == _CARRIAGE_RETURN) & ~is_line_end[1:]
        self._line_starts = np.append(0, np.flatnonzero(is_line_end) + 1)
        self._cell_pattern = re.compile(make_cell_pattern(sep).encode())

    def __len__(self) -> int:
        return len(self._line_starts) - 1

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the 0-based index of each row's first line, and the row's cells."""
        line = 0
        width = 0
        while line < len(self):
            cells, end = self._read_row(line, width)
            yield line, cells
            line = end
            if len(cells) > 1:
                width = max(width, len(cells))

    def read_body(
        self, first_line: int, leading_row_count: int, width: int, last_row: int | None
    ) -> TableBody:
        """Return the rows below the header. Well-formed lines are copied without being tokenized.

        Parameters
        ----------
        first_line : int
            The index of the first line to read.
        leading_row_count : int
            The number of rows above that line.
        width : int
            The number of cells in the header.
        last_row : int or None
            The 1-based number of the last row to read, or None to read to the end.
        """
        is_possibly_empty = self._find_possibly_empty_lines()
        view = memoryview(self.data)
        first_footer_line = np.flatnonzero(~is_possibly_empty)[-MAX_FOOTER_ROWS:].min(initial=len(self))
        is_filled = np.ones(len(self), bool)
        is_row_start = np.ones(len(self), bool)
        chunks: list[bytes | memoryview] = []
        row_errors = {}
        unmatched_quote_lines = []
        multiline_cell_lines = []
        next_line = first_line
        row_number = leading_row_count  # of the row before `next_line`
        for line in np.flatnonzero(is_possibly_empty | ~self._find_well_formed_lines(width)).tolist():
            if line < next_line:
                continue
            if last_row and row_number + line - next_line >= last_row:
                break
            cells, end = self._read_row(line, width)
            chunks.append(view[self._line_starts[next_line] : self._line_starts[line]])
            row_number += line - next_line + 1
            next_line = end
            is_row_start[line + 1 : end] = False
            is_filled[line] = get_filled_width(cells) > 0
            if not is_filled[line]:
                continue
            if end == line + 1 and any(re.match(r' *"[^"]*$', cell) for cell in cells):
                unmatched_quote_lines.append(line + 1)
            if any(re.search("[\r\n]", cell) and cell.count(self.sep) >= width - 1 for cell in cells):
                multiline_cell_lines.append(line + 1)
            if len(cells) != width and line >= first_footer_line and REMARK_PATTERN.match(cells[0]):
                cells = [self.sep.join(cells)]
            # A row with too many or too few cells would put values in the wrong columns.
            if get_filled_width(cells) > width or 1 < get_filled_width(cells) <= len(cells) < width:
                row_errors[row_number] = self._describe_width_error(line, cells, width)
            chunks.append(self._encode_row([*cells, *[""] * width][:width]))
        stop_line = min(len(self), next_line + last_row - row_number) if last_row else len(self)
        chunks.append(view[self._line_starts[next_line] : self._line_starts[stop_line]])

        body = slice(first_line, stop_line)
        row_numbers = leading_row_count + np.cumsum(is_row_start[body])[(is_filled & is_row_start)[body]]
        boundaries = first_line + np.flatnonzero(np.append(is_row_start[body], True))
        line_spans = np.column_stack([boundaries[:-1], boundaries[1:]])[is_filled[boundaries[:-1]]]
        notes = [
            *_describe_lines(
                "Took a quotation mark that closes nowhere as plain text, on", unmatched_quote_lines
            ),
            *_describe_lines(
                "Took the lines between quotation marks as one cell, from", multiline_cell_lines
            ),
        ]
        return TableBody(b"".join(chunks), row_numbers, line_spans, row_errors, notes)

    def _describe_width_error(self, line: int, cells: list[str], width: int) -> str:
        """Return the error message for a `line` whose number of `cells` differs from the header's `width`."""
        cause = "Check for an extra or missing separator or quotation mark, or state the separator."
        if self._is_spaced and len(cells) < width:
            cause = (
                "Spaces separate the cells, and the alignment does not show which cell is empty. "
                "Write NA in each empty cell."
            )
        text = (" " if self._is_spaced else self.sep).join(cells)
        return f"Line {line + 1} has {len(cells)} cells, but the header has {width}: {text[:80]!r}. {cause}"

    def _encode_row(self, cells: list[str]) -> bytes:
        """Return `cells` as one UTF-8 record, quoted where necessary."""
        special = {self.sep, '"', "\r", "\n"}
        quoted = (cell if special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells)
        return f"{self.sep.join(quoted)}\n".encode()

    def _read_row(self, line: int, width: int) -> tuple[list[str], int]:
        """Return the cells of the row that starts on `line`, and the index of the line after it.

        Quotation marks are literal if the lines between them resemble cases of `width` cells (0 if unknown).
        """
        text = self.data[self._line_starts[line] : self._line_starts[line + 1]]
        if _QUOTE not in text:
            return text.decode().rstrip("\r\n").split(self.sep), line + 1
        cells, end = self._split_row(line, len(self))
        if end > line + 1:
            single_line_rows = (self._split_row(index, index + 1)[0] for index in range(line, end))
            width = min(width or len(cells), len(cells))
            if any(
                _are_similar_rows(*pair)
                for pair in pairwise(row for row in single_line_rows if len(row) >= width)
            ):
                return self._split_row(line, line + 1)
        return cells, end

    def _split_row(self, line: int, stop_line: int) -> tuple[list[str], int]:
        """Return the cells from `line` and the next line's index. A quoted cell ends before `stop_line`."""
        cells = []
        offset = int(self._line_starts[line])
        stop = int(self._line_starts[stop_line])
        while match := self._cell_pattern.match(self.data, offset, stop):
            cells.append((match[0] if match[1] is None else match[1].replace(b'""', b'"')).decode())
            offset = match.end() + 1
            if self.data[offset - 1] != ord(self.sep):
                break
        return cells, int(np.searchsorted(self._line_starts, offset))

    def _find_well_formed_lines(self, width: int) -> np.ndarray:
        """Return a mask of the lines with `width` cells, and quotation marks only around whole cells."""
        separator_offsets = np.flatnonzero(self._bytes == ord(self.sep))
        cell_counts = np.diff(np.searchsorted(separator_offsets, self._line_starts)) + 1
        if _QUOTE not in self.data:
            return cell_counts == width
        quote_offsets = np.flatnonzero(self._bytes == _QUOTE)
        quote_lines = np.searchsorted(self._line_starts, quote_offsets, "right") - 1
        has_valid_quotes = np.bincount(quote_lines, minlength=len(self)) % 2 == 0
        is_paired = has_valid_quotes[quote_lines]
        openings, closings = quote_offsets[is_paired].reshape(-1, 2).T
        pair_lines = quote_lines[is_paired][::2]
        delimiters = [ord(self.sep), _LINE_FEED, _CARRIAGE_RETURN, _QUOTE]
        starts_cell = np.isin(self._bytes[openings - 1], delimiters)
        ends_cell = np.isin(self._bytes[closings + 1], delimiters)
        has_valid_quotes[pair_lines[~(starts_cell & ends_cell)]] = False
        quoted_separator_counts = np.searchsorted(separator_offsets, closings) - np.searchsorted(
            separator_offsets, openings
        )
        return has_valid_quotes & (
            cell_counts - np.bincount(pair_lines, quoted_separator_counts, len(self)) == width
        )

    def _find_possibly_empty_lines(self) -> np.ndarray:
        """Return a mask of the lines whose leading bytes are all whitespace, separators or quotes."""
        is_blank_byte = np.isin(np.arange(256), list(f'{self.sep} \t\r\n"\u00a0'.encode()))
        is_empty = is_blank_byte[self._bytes[self._line_starts[:-1]]]
        for offset in range(1, _BLANK_PREFIX_LENGTH):
            lines = np.flatnonzero(is_empty)
            byte_indices = np.minimum(self._line_starts[lines] + offset, self._line_starts[lines + 1] - 1)
            is_empty[lines] = is_blank_byte[self._bytes[byte_indices]]
        return is_empty


def _describe_lines(prefix: str, line_numbers: list[int]) -> list[str]:
    """Return a note that lists `line_numbers` after `prefix`, or no note if there are none."""
    if not line_numbers:
        return []
    count_text = "line" if len(line_numbers) == 1 else format_count(len(line_numbers), "line") + ":"
    return [f"{prefix} {count_text} {format_list(line_numbers)}."]


def _are_similar_rows(first_row: list[str], second_row: list[str]) -> bool:
    """Return whether two rows resemble cases of one table: most of their numbers are in the same columns."""
    pairs = ((a.strip(' "'), b.strip(' "')) for a, b in zip(first_row, second_row))
    numeric_counts = [
        is_numeric_cell(a) + is_numeric_cell(b) for a, b in pairs if not (is_missing(a) or is_missing(b))
    ]
    return numeric_counts.count(2) > numeric_counts.count(1)
