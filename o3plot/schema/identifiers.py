"""Detection of the columns that identify the cases."""

import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
from pandas.api import types

from ..io.parsing.numbers import is_identifier_name
from ..screening import parameters
from .variables import get_dtype_kind, infer_kind

# Names that denote an identifier only if the values also look like one.
_POSSIBLE_IDENTIFIER_NAME = re.compile(
    r".*id\d?|seqn?|mrn|serial|key|subj|record|patient|person|(seq|serial|subj|pat|pt|rec|sample)[\W_]?n(o|r|um)",
    re.I,
)
_WORD_ENDING_IN_ID = re.compile(
    r"(ac|lip|flu|sol|liqu|pa|val|gr|cov|hum|o|chlor|aph|rap|\bb|\bm|\ba)id$", re.I
)


def find_label_column(frame: pd.DataFrame, excluded_indices: Collection[int]) -> Hashable | None:
    """Return the first column outside `excluded_indices` that can label the cases of a file, or None."""
    row_number_column = None
    for j, (name, column) in enumerate(frame.items()):
        is_id = is_identifier(column, j)
        if (
            j in excluded_indices
            or is_annotation_column(name)
            or not (is_id or get_dtype_kind(column) in ("category", "date"))
        ):
            continue
        head = column.head(parameters.LABEL_SAMPLE_SIZE)
        if get_dtype_kind(head) is None or head.nunique() < parameters.MIN_LABEL_DISTINCT_FRACTION * len(
            head
        ):
            continue
        if is_id and is_unnamed(name):
            row_number_column = name
        elif is_id or infer_kind(head) not in ("number", "duration"):
            return name
    return row_number_column


def is_unnamed(name: Hashable) -> bool:
    """Return whether `name` is blank, or the placeholder that pandas or R gives to a blank header."""
    return isinstance(name, str) and bool(re.fullmatch(r"\s*|Unnamed: \d+|\.\.\.1|X", name))


def is_annotation_column(name: Hashable) -> bool:
    """Return whether `name` is that of a column that `annotated()` adds."""
    return isinstance(name, str) and name.startswith(("o3_status", "o3_subsets", "o3_score"))


def is_identifier(column: pd.Series, column_index: int) -> bool:
    """Return whether `column` holds identifiers or, at `column_index` 0, row numbers."""
    if column_index == 0 and is_unnamed(column.name) and types.is_any_real_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if column.name == "X":  # R's name for row numbers, but a common name for a variable too
            return np.array_equal(values, np.arange(1, len(values) + 1))
        return bool(column.is_unique and (values == np.round(values)).all())
    if is_identifier_name(str(column.name).strip()):
        return True
    return has_identifier_name(column.name) and _has_identifier_values(column)


def has_identifier_name(name: Hashable) -> bool:
    """Return whether `name` may denote an identifier, as `distid` does and `lipid` does not."""
    text = str(name).strip()
    return bool(_POSSIBLE_IDENTIFIER_NAME.fullmatch(text)) and not _WORD_ENDING_IN_ID.search(text)


def _has_identifier_values(column: pd.Series) -> bool:
    """Return whether `column` has a distinct integer per case, or per subject with several rows."""
    if get_dtype_kind(column) != "number":
        return False
    values = column.dropna().to_numpy(np.float64)
    if not len(values) or (values != np.round(values)).any():
        return False
    counts = np.unique(values, return_counts=True)[1]
    is_contiguous = np.count_nonzero(values[1:] != values[:-1]) == len(counts) - 1
    if len(counts) > parameters.MIN_LABEL_DISTINCT_FRACTION * len(values):
        # A measurement such as `carotid` has ties, is unordered, and leaves gaps in its range.
        is_ordered = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
        is_long = np.abs(values).min() >= parameters.MIN_LONG_IDENTIFIER
        has_few_ties = len(counts) >= parameters.MIN_DESIGN_FRACTION * len(values)
        return bool(is_ordered or is_long or (has_few_ties and np.ptp(values) <= 2 * len(values)))
    return len(counts) >= parameters.MIN_SUBJECT_ID_COUNT and (is_contiguous or np.ptp(counts) == 0)
