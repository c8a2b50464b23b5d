"""Detection of duplicate rows: cases that match where chance cannot explain it."""

import numpy as np
import pandas as pd

from .._utils.caching import memoize
from ..schema.columns import GROUPING_ROLES
from ..schema.identifiers import is_identifier
from ..screening import parameters
from .dataset import Dataset
from .labels import is_identifying


@memoize
def find_duplicate_rows(dataset: Dataset) -> dict[int, int]:
    """Map the row of each duplicate to the first row that it matches."""
    table = dataset.scored
    values = table.columns[table.numeric_indices]
    rows = np.flatnonzero(~table.is_missing[table.numeric_indices].all(axis=0))
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values[:, rows].T), index=False)
    if hashes.is_unique:
        return {}
    # Rows that differ in a numeric code are distinct, although that column is not swept.
    numbers = dataset.source.frame.select_dtypes("number")
    code_names = [
        name for name in numbers if name in dataset.schema and dataset.schema[name].role in GROUPING_ROLES
    ]
    if code_names:
        codes = numbers[code_names].iloc[rows].set_axis(hashes.index)
        hashes ^= pd.util.hash_pandas_object(codes, index=False)
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    duplicates = _match_by_measurements(values, rows, rows[first_indices[inverse]])
    duplicates |= _match_by_identifier(dataset, rows)
    return dict(sorted(duplicates.items()))


def _match_by_identifier(dataset: Dataset, rows: np.ndarray) -> dict[int, int]:
    """Return the `rows` that repeat a whole row, including an identifier that is otherwise unique."""
    frame = dataset.source.frame.iloc[rows]
    index = dataset.labels.index[rows]
    keys = [column for j, (_, column) in enumerate(frame.items()) if is_identifier(column, j)]
    if is_identifying(index):
        keys.append(index.to_flat_index())
    if dataset.panel is not None and dataset.panel.time is not None:
        keys.append(pd.util.hash_pandas_object(frame[list(dataset.panel.columns)], index=False))
    for key in keys:
        codes = pd.factorize(key)[0]
        cells = frame.astype(str) if (frame.dtypes == "object").any() else frame
        pairs = np.column_stack([codes.astype(np.uint64), pd.util.hash_pandas_object(cells, index=False)])
        _, first_indices, inverse = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        is_unique_key = len(np.unique(codes)) >= parameters.MIN_UNIQUE_IDENTIFIER_FRACTION * len(
            first_indices
        )
        if is_unique_key and len(first_indices) < len(rows):
            first_rows = rows[first_indices[inverse.ravel()]]
            is_duplicate = (first_rows != rows) & (codes >= 0)
            return dict(zip(rows[is_duplicate].tolist(), first_rows[is_duplicate].tolist()))
    return {}


def _match_by_measurements(values: np.ndarray, rows: np.ndarray, first_rows: np.ndarray) -> dict[int, int]:
    """Return the `rows` whose match with their `first_rows` in all `values` is unlikely to be chance.

    The probability of a match is the product over the measurements, each given a match on the finer ones.
    """
    is_repeat = first_rows != rows
    distinct_rows = rows[~is_repeat]
    repeat_rows = rows[is_repeat]
    # Variables with the same ranks, such as a price and its logarithm, count once.
    variables_by_ranks = {}
    for column in values:
        codes = pd.factorize(column, sort=True)[0]
        variables_by_ranks[codes.tobytes()] = (codes, column)
    matched_pair_count = len(rows) * (len(rows) - 1) / 2
    expected_matches = np.full(len(repeat_rows), matched_pair_count)
    joint_codes = np.zeros(len(distinct_rows), np.int64)
    for codes, column in sorted(variables_by_ranks.values(), key=lambda item: -item[0].max()):
        observed = codes[rows][codes[rows] >= 0]
        tie_probability = _count_tied_pairs(observed) / max(len(observed) * (len(observed) - 1) / 2, 1)
        if not 0 < tie_probability < parameters.MAX_MEASUREMENT_TIE_PROBABILITY:
            continue
        joint_codes = pd.factorize(joint_codes * (codes.max() + 2) + codes[distinct_rows] + 1)[0]
        joint_pair_count = _count_tied_pairs(joint_codes)
        tie_probability = max(tie_probability, joint_pair_count / (matched_pair_count + 1))
        matched_pair_count = joint_pair_count
        frequencies = (np.bincount(codes[distinct_rows] + 1)[codes[repeat_rows] + 1] - 1) / len(distinct_rows)
        # Zero often means "none", and then other variables are zero too.
        is_informative = np.nan_to_num(column[repeat_rows]) != 0
        expected_matches *= np.where(is_informative, np.maximum(tie_probability, frequencies), 1)
    is_duplicate = expected_matches < parameters.MAX_EXPECTED_CHANCE_MATCHES
    if is_duplicate.sum() > parameters.MAX_DUPLICATE_FRACTION * len(rows):
        return {}
    return dict(zip(repeat_rows[is_duplicate].tolist(), first_rows[is_repeat][is_duplicate].tolist()))


def _count_tied_pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes)
    return float(sizes @ (sizes - 1) / 2)
