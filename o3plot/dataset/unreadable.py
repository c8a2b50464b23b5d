"""Cells that are not empty, but cannot be parsed: typing errors, and values beyond a detection limit."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_list, format_name
from ..io.parsing.numbers import find_unparsed_rows, parse_detection_limit
from ..screening import parameters
from .cell_mask import MaskedCells

_MAX_LIMIT_NOTES = 5  # A column with more has one note for them all.


def find_unreadable_cells(column: pd.Series, values: np.ndarray) -> list[MaskedCells]:
    """Return the cells of `column` that are not empty, but whose encoded `values` are NaN."""
    if not np.isnan(values).any():
        return []
    rows = find_unparsed_rows(column, values)
    is_limit = np.array(list(map(bool, _parse_limits(column.iloc[rows]))), bool)
    entries = [
        MaskedCells("unreadable", column.name, rows[~is_limit]),
        MaskedCells("limit", column.name, rows[is_limit]),
    ]
    return [cells for cells in entries if len(cells.rows)]


def _parse_limits(cells: pd.Series) -> list[str | None]:
    """Return each cell's limit, or None. A recurring '3+' is an open top class, and not a typing error."""
    texts = [str(cell).strip() for cell in cells]
    top_classes = {
        text
        for text, count in Counter(texts).items()
        if count >= parameters.MIN_SHARED_COUNT and re.fullmatch(r"\d+\+", text)
    }
    return [text if text in top_classes else parse_detection_limit(cell) for cell, text in zip(cells, texts)]


def describe_limits(cells: pd.Series) -> list[str]:
    """Return a note for each limit among `cells`, which belong to one column."""
    counts = Counter(_parse_limits(cells))
    if len(counts) > _MAX_LIMIT_NOTES:
        counts = Counter(
            {format_list(list(counts), max_items=_MAX_LIMIT_NOTES, conjunction="or"): len(cells)}
        )
    name = format_name(cells.name)
    return [
        f"Beyond a limit, so not tested: {format_count(count, 'value')} of {name} given as {limit}."
        for limit, count in counts.items()
    ]
