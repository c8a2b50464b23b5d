"""Detection of repeated headers, and of a second table below or beside the first."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..._utils.formatting import format_count, format_list
from ...errors import InputError
from .header import NO_VALUE_PATTERN, Header, Row, has_same_numbering, is_word
from .numbers import is_identifier_name, is_mostly_numeric, sample_cells

_MAX_TITLE_ROWS = 3  # rows between a gap and a second table's names
_MAX_GAP_COUNT = 1000  # Further empty rows are formatting, and do not separate tables.


def extract_first_table(frame: pd.DataFrame, header: Header) -> tuple[pd.DataFrame, list[str]]:
    """Return the first table in `frame`, which is indexed by row number in the file, and notes."""
    frame, row_notes = _select_table_rows(frame, header)
    return frame, row_notes + _check_spacer_columns(frame, header.names)


def _select_table_rows(frame: pd.DataFrame, header: Header) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` without repetitions of `header` and without any second table below, and notes."""
    row_numbers = frame.index
    notes = []
    is_repeated = np.zeros(len(frame), bool)
    for row in header.leading_rows:
        is_repeated[_find_matching_rows(frame, row)] = True
    block_starts = np.flatnonzero(np.diff(row_numbers) > 1)[:_MAX_GAP_COUNT] + 1
    table_starts = (start for start in block_starts if _is_table_start(frame, start, header, is_repeated))
    end = next(table_starts, len(frame))
    if repeated_rows := row_numbers[:end][is_repeated[:end]].tolist():
        row_count = format_count(len(repeated_rows), "row")
        notes.append(f"Skipped {row_count} where the header is repeated: {format_list(repeated_rows)}.")
    if end < len(frame):
        preview = format_list(frame.iloc[end].dropna().tolist(), max_items=3)
        notes.append(
            f"Skipped a second table, in rows {row_numbers[end]} to {row_numbers[-1]}, "
            f"starting with {preview!r}. To read that one, state its header and rows."
        )
    return frame.iloc[np.flatnonzero(~is_repeated[:end])] if notes else frame, notes


def _find_matching_rows(frame: pd.DataFrame, row: Row) -> list[int]:
    """Return the positions of the rows of `frame` that have the same text as `row`."""

    def normalize_cells(cells: Row) -> list[str]:
        return ["" if pd.isna(cell) else str(cell).strip(' \ufeff"').removesuffix(".0") for cell in cells]

    expected = normalize_cells([*row, *[""] * frame.shape[1]][: frame.shape[1]])
    word_indices = [j for j, text in enumerate(expected) if is_word(text)]
    if not word_indices or any(frame[j].dtype.kind != "O" for j in word_indices):
        return []
    j = word_indices[-1]
    candidates = np.flatnonzero(frame[j].astype(str).str.contains(expected[j], regex=False, na=False))
    candidate_rows = zip(candidates.tolist(), frame.iloc[candidates].to_numpy(object))
    return [index for index, cells in candidate_rows if normalize_cells(cells) == expected]


def _is_table_start(frame: pd.DataFrame, start: int, header: Header, is_repeated: np.ndarray) -> bool:
    """Return whether an empty row is followed by a header with other columns, possibly below a title.

    Parameters
    ----------
    frame : DataFrame
        The cells below the first header, indexed by row number in the file.
    start : int
        The position of the first row after the empty row.
    header : Header
        The first table's header.
    is_repeated : ndarray of bool
        Per row of `frame`, whether it repeats that header.

    Raises
    ------
    InputError
        If the row can be either a header or a case, since the same columns are filled above and below it.
    """
    row_numbers = frame.index
    numeric_indices = [j for j in header.numeric_indices if j in frame]
    if (
        start < 2
        or row_numbers[start - 1] - row_numbers[start - 2] > 1
        or all(frame[j].dtype.kind != "O" for j in numeric_indices)
    ):
        return False
    candidates = range(start, min(start + _MAX_TITLE_ROWS + 1, len(frame) - 1))
    header_index = next((position for position in candidates if frame.iloc[position].count() > 1), None)
    if (
        header_index is None
        or is_repeated[header_index]
        or has_same_numbering(frame.iloc[header_index, 0], frame.iloc[start - 1, 0])
    ):
        return False
    names = frame.iloc[header_index].dropna()
    numeric_names = names[names.index.isin(numeric_indices)]
    if not names.is_unique or numeric_names.empty or not all(map(is_word, numeric_names)):
        return False
    if all(NO_VALUE_PATTERN.fullmatch(str(cell)) for cell in numeric_names):
        return False
    filled_above = frame.iloc[:start].count() > 0
    filled_below = frame.iloc[header_index:].count() > 0
    # Sparse columns of one table can also end early, so only a column that was complete counts.
    is_narrower = any(not filled_below[j] and frame[j].iloc[:start].notna().all() for j in numeric_indices)
    is_wider = any(header.names[j] == "" and not filled_above[j] for j in names.index)
    if is_narrower or is_wider:
        return True
    if len(numeric_names) == 1 and header_index == start:
        return False
    preview = format_list(names.tolist(), max_items=4)
    first_row = row_numbers[0]
    raise InputError(
        f"Row {row_numbers[header_index]} ({preview}) follows an empty row and has only text in the "
        "numeric columns, so it is either a case or the header of a second table. State "
        f"rows='{first_row}:{row_numbers[start - 1]}' to read the first table, or rows='{first_row}:' "
        "to read every row as a case (--rows on the command line)."
    )


def _check_spacer_columns(frame: pd.DataFrame, names: Sequence[Hashable]) -> list[str]:
    """Return a note if an empty column has numeric columns on both sides.

    Raise InputError if the right side may be a separate table, whose rows are not the left side's cases.
    """
    empty_indices = [j for j, column in frame.items() if names[j] == "" and not column.notna().any()]
    filled_indices = [j for j in frame if j not in empty_indices] if empty_indices else []
    numeric_indices = [
        j for j in filled_indices if (cells := sample_cells(frame[j])) and is_mostly_numeric(cells)
    ]
    spacers = [
        j
        for j in empty_indices
        if numeric_indices and numeric_indices[0] < j < numeric_indices[-1] and j + 1 not in empty_indices
    ]
    for spacer in spacers:
        left = [j for j in filled_indices if j < spacer]
        right = [j for j in filled_indices if j > spacer]
        if shared_names := [names[j] for j in right if names[j] != "" and names[j] in names[:spacer]]:
            raise InputError(
                f"Column {spacer + 1} is empty, and both sides of it have {format_list(shared_names)}. "
                "Put the two tables one below the other, or give each column a unique name."
            )
        labels = frame[right].dropna(how="all")[right[0]]
        is_label_column = is_identifier_name(names[right[0]]) or right[0] not in numeric_indices
        has_labels = is_label_column and labels.is_unique and labels.notna().all()
        left_end = frame[left].last_valid_index()
        right_end = frame[right].last_valid_index()
        if left_end < right_end or (has_labels and left_end > right_end):
            raise InputError(
                f"Column {spacer + 1} is empty. The columns to its left end in row {left_end} and those to "
                f"its right in row {right_end}, so they may be two tables. Move one to another file or "
                f"sheet, or state rows='{frame.index[0]}:' to read them as one (--rows on the command line)."
            )
    note = "The columns on both sides of an empty one are read as one table, with a case in each row."
    return [note] if spacers else []
