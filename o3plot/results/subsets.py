"""Arrays of subsets.

A collection of subsets is one integer array: a row per subset, holding the indices of its
variables in ascending order, padded with -1.
"""

from collections.abc import Sequence

import numpy as np


def append_subsets(
    subsets: np.ndarray, new_subsets: Sequence[Sequence[int]], variable_count: int
) -> np.ndarray:
    """Return `subsets` followed by `new_subsets`, in the index dtype for `variable_count` variables."""
    if not new_subsets:
        return subsets
    packed = pack_subsets(new_subsets)
    shape = (len(subsets) + len(packed), max(subsets.shape[1], packed.shape[1]))
    combined = np.full(shape, -1, get_index_dtype(variable_count))
    combined[: len(subsets), : subsets.shape[1]] = subsets
    combined[len(subsets) :, : packed.shape[1]] = packed
    return combined


def get_index_dtype(variable_count: int) -> np.dtype:
    """Return the smallest integer dtype that holds -1 to `variable_count`."""
    return np.min_scalar_type(-variable_count - 1)


def pack_subsets(subsets: Sequence[Sequence[int]]) -> np.ndarray:
    """Return the padded array for sequences of variable indices."""
    packed = np.full((len(subsets), max(map(len, subsets), default=1)), -1, np.int32)
    for row, variable_indices in zip(packed, subsets):
        row[: len(variable_indices)] = sorted(variable_indices)
    return packed


def unpack_subset(subset: np.ndarray) -> np.ndarray:
    """Return the variable indices of one padded row."""
    return subset[subset >= 0]


def get_subset_sizes(subsets: np.ndarray) -> np.ndarray:
    """Return the number of variables in each subset."""
    return np.einsum("ij->i", (subsets >= 0).view(np.int8), dtype=np.int16)


def build_membership(subsets: np.ndarray, variable_count: int) -> np.ndarray:
    """Return the subsets x variables mask that is True where the variable is in the subset."""
    membership = np.zeros((len(subsets), variable_count + 1), bool)  # The last column absorbs the padding.
    membership[np.arange(len(subsets))[:, None], subsets] = True
    return membership[:, :variable_count]


def trim_padding(subsets: np.ndarray) -> np.ndarray:
    """Return `subsets` without the columns that hold only padding."""
    return np.ascontiguousarray(subsets[:, : get_subset_sizes(subsets).max(initial=1)])


def find_subset(subsets: np.ndarray, variable_indices: Sequence[int]) -> int | None:
    """Return the index of the subset with exactly these variables, or None."""
    if len(variable_indices) > subsets.shape[1]:
        return None
    candidates = np.arange(len(subsets))
    for column, variable in zip(range(subsets.shape[1]), [*sorted(variable_indices), -1]):
        candidates = candidates[subsets[candidates, column] == variable]
    return int(candidates[0]) if len(candidates) else None
