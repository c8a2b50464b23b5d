"""Encoding a cleaned table: the input file with its changed cells patched, or else a new file."""

import datetime as dt
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .excel.xlsx_patch import CellAddress, CellUpdate, patch_workbook
from .frames import is_default_index
from .layout import Dialect
from .parsing.numbers import MAX_EXACT_DIGITS
from .source import Source
from .text.cell_format import ColumnFormat
from .text.patch import patch_text

# The separators that an extension stands for. Text files with other extensions may have any.
_SEPARATORS = {".csv": (",", ";"), ".tsv": ("\t",)}


@dataclass(frozen=True)
class CleanedTable:
    """An input table after the decisions, with what is needed to write it in the input's format."""

    source: Source  # with the decisions applied
    is_excluded: np.ndarray  # per case
    decided_cells: tuple[tuple[int, Hashable], ...]  # the row and column of each corrected or emptied cell

    @cached_property
    def _raw_frame(self) -> pd.DataFrame:
        return self.source.get_raw_frame(())

    def to_frame(self) -> pd.DataFrame:
        """Return the included cases. A file's are renumbered; a frame keeps its index, and so its labels."""
        frame = self._raw_frame[~self.is_excluded].copy()
        is_numbered = self.source.origin is not None and is_default_index(self.source.frame.index)
        return frame.reset_index(drop=True) if is_numbered else frame

    def without_file(self) -> CleanedTable:
        """Return a copy with the same format and metadata, but not the input's records or workbook."""
        return replace(self, source=replace(self.source, records=None, worksheet=None))

    def drop_row_numbers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` without an index that only numbered the rows before some were excluded."""
        is_numbered = is_default_index(self.source.frame.index) and frame.index.names == [None]
        return frame.reset_index(drop=True) if is_numbered and frame.index.dtype.kind == "i" else frame

    def get_dialect(self, suffix: str) -> Dialect | None:
        """Return the input's dialect, with the separator that `suffix` implies; None for non-text input."""
        layout = self.source.layout
        if layout is None or (dialect := layout.dialect) is None:
            return None
        if suffix == dialect.suffix or dialect.sep in _SEPARATORS.get(suffix, [dialect.sep]):
            return dialect
        return replace(dialect, sep="\t" if suffix == ".tsv" else ";" if layout.decimal == "," else ",")

    def patch_text(self, frame: pd.DataFrame, suffix: str) -> bytes | None:
        """Return the input text file patched to contain `frame`; None unless edits and deletions suffice."""
        layout = self.source.layout
        dialect = self.get_dialect(suffix)
        if not (self.source.records and layout and dialect) or dialect != layout.dialect:
            return None
        if (rows := self._match_rows(frame)) is None:
            return None
        updates: dict[int, dict[int, str]] = defaultdict(dict)
        formats = [ColumnFormat(cells, layout.decimal) for _, cells in self._raw_frame.items()]
        for row, j, value, is_user_edit in self._find_changes(frame, rows):
            needs_format = is_user_edit and not isinstance(value, str)
            to_text = formats[j].format_value if needs_format else str
            updates[row][layout.column_indices[j]] = "" if pd.isna(value) is True else to_text(value)
        return patch_text(self.source.records, dialect, updates, self._find_deleted_rows(rows).tolist())

    def patch_workbook(self, frame: pd.DataFrame) -> bytes | None:
        """Return the input .xlsx file patched to contain `frame`; None unless edits and deletions suffice."""
        layout = self.source.layout
        file_rows = self.source.file_rows
        if not (self.source.worksheet and layout) or file_rows is None:
            return None
        if (rows := self._match_rows(frame)) is None:
            return None
        updates = {}
        for row, j, value, _ in self._find_changes(frame, rows):
            style_row = int(file_rows[self._find_style_row(row, j, value)])
            updates[int(file_rows[row]), layout.column_indices[j]] = CellUpdate(value, style_row)
        deleted = file_rows[self._find_deleted_rows(rows)].tolist()
        indices = {file_row: index for index, file_row in enumerate(file_rows[rows].tolist())}

        def get_value(address: CellAddress) -> CellUpdate | None:
            file_row, column = address
            if file_row not in indices or column not in layout.column_indices:
                return None
            return CellUpdate(frame.iat[indices[file_row], layout.column_indices.index(column)], file_row)

        return patch_workbook(self.source.worksheet, updates, deleted, get_value)

    def _find_style_row(self, row: int, j: int, value: object) -> int:
        """Return the row whose style in column `j` suits `value`, which is written to `row`.

        A date that replaces a number or text needs the format of another date in its column.
        """
        if not isinstance(value, dt.date | dt.time | dt.timedelta) or value is pd.NaT:
            return row
        name = self._raw_frame.columns[j]
        decided_rows = {other for other, column in self.decided_cells if column == name}
        cells = enumerate(self._raw_frame.iloc[:, j])
        return next((i for i, cell in cells if i not in decided_rows and _is_same_type(cell, value)), row)

    def _match_rows(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Return the source rows of `frame`; None if rows were added or moved, or columns changed."""
        if not frame.columns.equals(self._raw_frame.columns) or frame.index.names != [None]:
            return None
        included_rows = np.flatnonzero(~self.is_excluded)
        indices = pd.RangeIndex(len(included_rows)).get_indexer(frame.index)
        return included_rows[indices] if (np.diff(indices, prepend=-1) > 0).all() else None

    def _find_deleted_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.is_excluded)), rows)

    def _find_changes(self, frame: pd.DataFrame, rows: np.ndarray) -> Iterator[tuple[int, int, object, bool]]:
        """Yield each changed cell's source row, column index and value, and whether the user edited it."""
        decided_rows = defaultdict(list)
        for row, name in self.decided_cells:
            decided_rows[name].append(row)
        for j, (name, column) in enumerate(frame.items()):
            baseline = self._raw_frame.iloc[rows, j].set_axis(column.index)
            is_edited = np.zeros(len(rows), bool)
            if not column.equals(baseline):
                is_edited[:] = list(map(_is_different, column.tolist(), baseline.tolist()))
            for index in np.flatnonzero(is_edited | np.isin(rows, decided_rows[name])).tolist():
                yield int(rows[index]), j, column.iat[index], bool(is_edited[index])

    def convert_numbers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` for a binary format, with text that parsed as numbers or booleans converted."""
        if self.source.read_raw_cells is None or self.source.metadata is not None:
            return frame
        converted = frame.copy()
        for j, (name, column) in enumerate(frame.items()):
            if name not in self._raw_frame.columns or column.dtype.kind != "O":
                continue
            values = self.source.frame[name]
            if values.dtype.kind not in "iufb" and values.dtype != object:
                continue
            parsed = {
                cell: value
                for cell, value in zip(self._raw_frame[name].tolist(), values.tolist())
                if isinstance(cell, str) and not isinstance(value, str)
            }
            cells = [parsed.get(cell, cell) if isinstance(cell, str) else cell for cell in column]
            converted.isetitem(j, pd.Series(cells, frame.index, object).infer_objects())
        return converted

    def format_numbers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` for a text format: with the input's decimal mark, and no '.0' on whole numbers."""
        layout = self.source.layout
        is_text = bool(layout and layout.dialect)
        if layout is None or (is_text and layout.decimal == "."):
            return frame
        formatted = frame.copy()
        for j, (_, column) in enumerate(frame.items()):
            if is_text and (column.dtype.kind == "f" or column.dtype == object):
                cells = [_use_decimal_comma(cell) for cell in column]
            elif column.dtype.kind == "f" or column.dtype == object:  # A worksheet has no integer type.
                cells = [_drop_zero_fraction(cell) for cell in column]
            else:
                continue
            formatted.isetitem(j, pd.Series(cells, frame.index, object))
        return formatted

    def restore_header(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` with the input's empty column names, and its empty columns if none changed."""
        layout = self.source.layout
        if layout is None:
            return frame
        columns = self._raw_frame.columns
        if not frame.columns.equals(columns):
            names = {name: layout.header[index] for name, index in zip(columns, layout.column_indices)}
            return frame.rename(columns=names)
        all_indices = range(len(layout.header))
        return (
            frame.set_axis(layout.column_indices, axis=1)
            .reindex(columns=all_indices)
            .set_axis(layout.header, axis=1)
        )


def _is_different(left: object, right: object) -> bool:
    is_missing = [pd.isna(cell) is True for cell in (left, right)]
    return not all(is_missing) if any(is_missing) else not np.array_equal(left, right)  # type: ignore[arg-type]


def _is_same_type(cell: object, value: object) -> bool:
    types = (dt.date, dt.time, dt.timedelta)
    return cell is not pd.NaT and any(
        isinstance(cell, time_type) and isinstance(value, time_type) for time_type in types
    )


def _use_decimal_comma(cell: object) -> object:
    return str(cell).replace(".", ",") if isinstance(cell, float) and np.isfinite(cell) else cell


def _drop_zero_fraction(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**MAX_EXACT_DIGITS:
        return int(cell)
    return cell
