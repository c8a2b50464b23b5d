"""The user's table, with metadata about its input file."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .binary.metadata import FileMetadata
from .layout import Layout, TextRecords, Worksheet
from .parsing.numbers import MAX_EXACT_DIGITS, is_missing
from .provenance import InputFiles


@dataclass(frozen=True)
class Source:
    """A table as it was read, before variables are selected."""

    frame: pd.DataFrame  # a copy that the caller cannot modify
    notes: tuple[str, ...] = ()  # on what the reader skipped or assumed
    origin: str | None = None  # the file's identity, if it came from one
    # Returns `frame` with no cell converted, from a copy in memory.
    read_raw_cells: Callable[[], pd.DataFrame] | None = None
    file_rows: np.ndarray | None = None  # per case: its row in the file, from 1, as a spreadsheet shows it
    other_origins: tuple[str, ...] = ()  # of the reference and the flags file
    archive_origin: str | None = None  # of the saved result that this was loaded from
    layout: Layout | None = None  # of a text file or a worksheet
    records: TextRecords | None = None  # of a text file
    worksheet: Worksheet | None = None  # of an .xlsx file; never saved, since it includes the other sheets
    metadata: FileMetadata | None = None  # of an SPSS, Stata or Parquet file

    @property
    def inputs(self) -> InputFiles:
        """The input files, which no write may replace."""
        inputs = InputFiles(self.other_origins, match_copies=self.archive_origin is not None)
        return inputs.add_origins([self.origin, self.archive_origin])

    @property
    def saved_records(self) -> TextRecords | None:
        """The records for a saved result: None if the file has cases or tables that were not read."""
        return None if self.records is None or self.records.has_other_data else self.records

    def get_raw_frame(self, analyzed_columns: Collection[Hashable]) -> pd.DataFrame:
        """Return the table with the file's original cells, but parsed numbers in `analyzed_columns`."""
        if self.read_raw_cells is None:
            return self.frame
        if self.origin is None:  # An in-memory frame, with its original dtypes
            return self.read_raw_cells()
        table = self.frame.copy()
        read_cells = cache(self.read_raw_cells)
        for j, (name, column) in enumerate(self.frame.items()):
            if name not in analyzed_columns:
                raw_column = read_cells().iloc[:, j]
                if column.dtype.kind in "iufb" and raw_column.dtype.kind == "O" and self.metadata is None:
                    raw_column = _convert_losslessly(raw_column, column)
                table.isetitem(j, raw_column)
            elif column.dtype.kind in "fO" and (is_infinite := column.isin([np.inf, -np.inf])).any():
                table.isetitem(j, column.astype(object).mask(is_infinite, read_cells().iloc[:, j]))
        return table

    @property
    def raw_columns(self) -> pd.DataFrame:
        """The raw columns that differ from the parsed ones. A saved result stores no other raw cells."""
        raw_frame = self.get_raw_frame(())
        differing_indices = [
            j for j in range(raw_frame.shape[1]) if not self.frame.iloc[:, j].equals(raw_frame.iloc[:, j])
        ]
        return raw_frame.iloc[:, differing_indices].reset_index(drop=True)


def restore_source(frame: pd.DataFrame, raw_columns: pd.DataFrame, **fields: Any) -> Source:
    """Rebuild a Source from its `frame`, its `raw_columns` and its other `fields`."""
    cells = frame.copy(deep=False)
    for name, column in raw_columns.items():
        cells[name] = column.set_axis(frame.index)
    return Source(frame, read_raw_cells=cells.copy if raw_columns.shape[1] else None, **fields)


def _convert_losslessly(raw_column: pd.Series, parsed_column: pd.Series) -> pd.Series:
    """Return the numbers of `parsed_column` if each formats to its raw text, and `raw_column` otherwise."""
    cells = []
    for cell, value in zip(raw_column.tolist(), parsed_column.tolist()):
        if isinstance(cell, str) and not is_missing(cell):
            if cell.removeprefix("-").isdecimal() and len(cell) <= MAX_EXACT_DIGITS:
                value = int(value)
            if str(value) != cell or abs(value) == np.inf:
                return raw_column
            cell = value
        cells.append(cell)
    column = pd.Series(cells, dtype=object)
    cell_types = set(map(type, column.dropna()))
    if cell_types == {int} and column.hasnans:
        return column.astype("Int64")
    return column if len(cell_types) > 1 else column.infer_objects()  # 5 beside 5.5 must not become 5.0
