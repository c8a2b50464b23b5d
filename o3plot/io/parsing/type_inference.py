"""Conversion of the cells below the header of a text file or worksheet to numeric and text columns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from pandas.api import types

from ..._utils.formatting import format_list
from ...errors import InputError
from ..layout import Dialect, Layout, TextRecords
from ..options import ReadOptions
from ..source import Source
from .footer_detection import find_footer_start
from .header import Header
from .numbers import (
    find_decimal_marks,
    find_unparsed_rows,
    is_code_column,
    is_identifier_name,
    is_missing,
    is_mostly_numeric,
    parse_numbers,
    sample_cells,
)
from .table_boundaries import extract_first_table

_MISSING_CATEGORY_MARKS = ["NA", "N/A", "n/a", "#N/A"]
_MAX_CATEGORY_UNIQUE_FRACTION = 0.8  # A column with a larger fraction of unique values holds names.


@dataclass(frozen=True)
class RawCells:
    """The cells of a text file or worksheet before type inference, with the reader's metadata."""

    frame: pd.DataFrame  # by row in the file and column position; numbers may still be text
    header: Header
    notes: Sequence[str]
    read_raw: Callable[[], pd.DataFrame]  # returns `frame` with no cell converted
    row_errors: Mapping[int, str] = field(default_factory=dict)  # by row: why it cannot be a case
    decimal_marks: Sequence[str] = ()  # the decimal mark of the columns that are already converted
    assume_decimal_point: bool = False  # whether 1.250 is 1.25 unless the table shows otherwise
    dialect: Dialect | None = None  # of a text file
    records: TextRecords | None = None  # of a text file, with a line span per row of `frame`


def infer_column_types(cells: RawCells, options: ReadOptions) -> Source:
    """Convert `cells` to a Source with typed columns. Unparsable cells of a numeric column are preserved."""
    header = cells.header
    frame = cells.frame
    boundary_notes: list[str] = []
    if options.first_row is None:
        frame, boundary_notes = extract_first_table(frame, header)
    shape = frame.shape
    if len(error_rows := frame.index[frame.index.isin(list(cells.row_errors))]):
        raise InputError(cells.row_errors[error_rows[0]])
    column_indices = [j for j, column in frame.items() if header.names[j] != "" or column.notna().any()]
    names = {
        j: f"Unnamed: {i}" if header.names[j] == "" else header.names[j] for i, j in enumerate(column_indices)
    }
    row_numbers = frame.index
    frame = _select_columns(frame, names)
    columns = [column for _, column in frame.items()]

    numbers: dict[int, np.ndarray] = {}
    numeric_text_indices: list[int] = []
    code_indices: list[int] = []
    for j, column in enumerate(columns):
        if options.is_text(column.name):
            continue
        if column.dtype.kind in "iuf":
            numbers[j] = column.to_numpy()
        elif column.dtype.kind == "O" and is_mostly_numeric(sample := sample_cells(column)):
            (code_indices if is_code_column(column.name, sample) else numeric_text_indices).append(j)
    decimal_marks = set(cells.decimal_marks)
    for j in numeric_text_indices:
        decimal_marks.update(find_decimal_marks(columns[j].unique()))
    numbers |= {
        j: parse_numbers(columns[j], options.decimal, decimal_marks, cells.assume_decimal_point)
        for j in numeric_text_indices
    }
    case_count = len(frame)
    notes: list[str] = []
    if options.first_row is None:
        case_count, notes = find_footer_start(frame.set_axis(row_numbers), numbers)

    converted = {}
    for j, full_column in enumerate(columns):
        column = full_column.iloc[:case_count]
        if j in numbers:
            converted[j] = _build_numeric_column(numbers[j][:case_count], column)
        else:
            converted[j] = _build_text_column(column, keep_missing_marks=options.is_text(column.name))
    if unnamed_codes := [name for name in frame.columns[code_indices] if not is_identifier_name(name)]:
        notes.append(f"Read as text, since their digits look like codes: {format_list(unnamed_codes)}.")
    table = pd.DataFrame(converted, pd.RangeIndex(case_count), copy=False)
    table.columns = frame.columns
    read_raw_cells = partial(_read_raw_table, cells.read_raw, row_numbers[:case_count], names)
    decimal = options.decimal or (decimal_marks.pop() if len(decimal_marks) == 1 else ".")
    header_names = header.names[: column_indices[-1] + 1] if column_indices else []
    layout = Layout(tuple(header_names), tuple(column_indices), decimal, cells.dialect)
    records = None
    if cells.records is not None:
        is_whole_file = (
            options.first_row is None and (options.header or 0) <= 1 and shape == cells.frame.shape
        )
        line_spans = cells.records.line_spans[cells.frame.index.get_indexer(row_numbers[:case_count])]
        records = TextRecords(cells.records.data, line_spans, has_other_data=not is_whole_file)
    all_notes = (*cells.notes, *header.notes, *boundary_notes, *notes)
    return Source(
        table,
        all_notes,
        None,
        read_raw_cells,
        row_numbers[:case_count].to_numpy(),
        layout=layout,
        records=records,
    )


def _select_columns(frame: pd.DataFrame, names: Mapping[int, Hashable]) -> pd.DataFrame:
    """Return the columns of `frame` that are keys of `names`, renamed to its values, with a default index."""
    return frame[list(names)].reset_index(drop=True).set_axis(list(names.values()), axis=1)


def _read_raw_table(
    read_raw: Callable[[], pd.DataFrame], row_numbers: pd.Index, names: Mapping[int, Hashable]
) -> pd.DataFrame:
    """Return the unconverted cells in the rows `row_numbers` and the columns `names`."""
    return _select_columns(read_raw().loc[row_numbers], names).infer_objects()


def _build_numeric_column(values: np.ndarray, column: pd.Series) -> pd.Series:
    """Return the parsed `values`, with the original cell of `column` wherever parsing failed.

    Whole numbers become integers, even if a footer row or a currency symbol made them floats.
    """
    is_integer = (values == np.rint(values)) & (abs(values) < 2**53)
    if column.dtype.kind != "O" or not len(unparsed_rows := find_unparsed_rows(column, values)):
        return pd.Series(values.astype(np.int64) if is_integer.all() else values, copy=True)
    cells = values.astype(object)
    cells[is_integer] = values[is_integer].astype(np.int64).tolist()
    cells[unparsed_rows] = column.iloc[unparsed_rows].to_numpy(object)
    return pd.Series(cells, dtype=object)


def _build_text_column(column: pd.Series, keep_missing_marks: bool) -> pd.Series:
    """Return `column` with whitespace stripped and, unless `keep_missing_marks`, NA as a missing category.

    NA is preserved among names and two-letter codes, where it can mean Namibia.
    """
    column = column.infer_objects()
    if types.infer_dtype(column, skipna=True) != "string":  # A worksheet's #N/A among dates is missing.
        return column.mask(column.map(is_missing)).infer_objects() if column.dtype == object else column
    column = column.str.strip()
    head = column.head(100).dropna()
    are_names = head.nunique() > _MAX_CATEGORY_UNIQUE_FRACTION * len(head)
    if keep_missing_marks or are_names or head.str.fullmatch("[A-Z]{2}").all():
        return column
    return column.mask(column.isin(_MISSING_CATEGORY_MARKS))
