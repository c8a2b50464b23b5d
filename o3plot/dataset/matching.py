"""Matching of query sheet cells to table cells, even if either file was sorted or saved again."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.parsing.decimals import read_decimal
from ..io.parsing.numbers import read_number
from ..io.parsing.times import parse_date_candidates, to_seconds
from ..io.queries import format_cell
from ..schema.variables import Variable, infer_kind

MAX_EXACT_INTEGER = 2**53  # From here on, different integers convert to the same float.
_TOLERANCE = 1e-9  # A spreadsheet exports as text only the nine or so digits that it displays.


def find_matching_rows(column: pd.Series, cells: Sequence[object]) -> list[np.ndarray]:
    """Return, for each of a sheet's `cells`, the rows of `column` with that value.

    If no row has the same text, the cell is compared as a number or a date, which a spreadsheet may reformat.
    """
    column = column.reset_index(drop=True)
    texts = list(map(format_cell, cells))
    by_text = column.groupby(np.array(list(map(format_cell, column)), object)).indices
    matches = {text: np.asarray(by_text[text]) for text in texts if text in by_text}
    if unmatched := [text for text in dict.fromkeys(texts) if text not in matches]:
        matches |= zip(unmatched, _match_numerically(column, unmatched))
    return [matches[text] for text in texts]


def _match_numerically(column: pd.Series, texts: list[str]) -> list[np.ndarray]:
    """Return, for each of `texts`, the rows of `column` within the tolerance. Integers must be equal."""
    values, interpretations = _encode_for_matching(column, pd.Series(texts, dtype=object))
    order = np.argsort(values)
    sorted_values = values[order]
    matches = []
    for text, numbers in zip(texts, interpretations.T):
        rows: set[int] = set()
        for number in numbers[np.isfinite(numbers)]:
            radius = 2 * _TOLERANCE * max(abs(number), 1)
            start = np.searchsorted(sorted_values, number - radius)
            candidates = order[start : np.searchsorted(sorted_values, number + radius, "right")]
            magnitude = np.abs(values[candidates])
            tolerance = np.maximum(_TOLERANCE * magnitude, np.minimum(_TOLERANCE, 1e-5 * magnitude))
            tolerance[magnitude % 1 == 0] = 0
            candidates = candidates[np.abs(values[candidates] - number) <= tolerance]
            if abs(number) >= MAX_EXACT_INTEGER and column.dtype.kind != "f":
                exact = {read_decimal(text, mark) for mark in ".,"} - {None}
                candidates = candidates[[read_decimal(cell) in exact for cell in column.iloc[candidates]]]
            rows.update(candidates.tolist())
        matches.append(np.array(sorted(rows), np.intp))
    return matches


def _encode_for_matching(column: pd.Series, texts: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return `column` as floats, and `texts` as floats under each possible format (formats x texts)."""
    kind = infer_kind(column, is_requested=True)
    numbers = np.array([[read_number(text, mark) for text in texts] for mark in ".,"], float)
    if kind not in ("number", "date", "duration"):
        return np.array([read_number(cell) for cell in column], float), numbers
    try:
        values = Variable(column.name, kind).encode(column)
    except InputError:  # The column's format is ambiguous, so only identical text can match.
        values = np.full(len(column), np.nan)
    if kind == "number":
        return values, numbers
    return values, parse_date_candidates(texts) if kind == "date" else to_seconds(texts)[None]
