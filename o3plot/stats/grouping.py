"""Grouping rows by integer codes."""

import numpy as np
import pandas as pd


def combine_codes(codes: np.ndarray, *other_codes: np.ndarray) -> np.ndarray:
    """Return one code per combination of levels, in lexicographic order; -1 where any code is -1."""
    for next_codes in other_codes:
        is_missing = (codes < 0) | (next_codes < 0)
        joint_codes = np.where(is_missing, np.nan, codes * (next_codes.max() + 1) + next_codes)
        codes = pd.factorize(joint_codes, sort=True)[0]
    return codes


def group_equal_rows(keys: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each set of equal rows of `keys`, in ascending order of the rows' values."""
    if len(keys) < 2:
        return [np.arange(1)] * len(keys)
    if keys.dtype == bool:
        keys = np.packbits(keys, axis=1)
    order = np.lexsort(keys.T[::-1])
    sorted_keys = keys[order]
    return np.split(order, np.flatnonzero((sorted_keys[1:] != sorted_keys[:-1]).any(axis=1)) + 1)
