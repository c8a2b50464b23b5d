"""Enumeration of the subsets to sweep, as the padded arrays of `results/subsets.py`."""

from collections.abc import Sequence

import numpy as np

from ..dataset.table import Table
from ..errors import InputError
from ..results.records import Scope
from ..results.subsets import append_subsets, get_index_dtype


def enumerate_scope(scope: Scope, table: Table) -> np.ndarray:
    """Return the subsets within `scope` that contain a numeric variable."""
    subsets = enumerate_containing(table.variable_count, scope.containing, scope.min_size, scope.max_size)
    if table.is_category.any():
        subsets = subsets[np.append(~table.is_category, False)[subsets].any(axis=1)]
    if not len(subsets):
        raise InputError("No subset of that size holds a numeric variable. Raise max_size.")
    if scope.includes_full_subset:
        return append_subsets(subsets, [range(table.variable_count)], table.variable_count)
    return subsets


def enumerate_subsets(p: int, min_size: int = 1, max_size: int | None = None) -> np.ndarray:
    """Return every subset of `p` variables with a size in range, depth first: a, ab, abc, ac, b, bc, c.

    In this order most subsets extend their predecessor, which lets a detector share work.
    """
    width = min(p, max_size or p)
    dtype = get_index_dtype(p)
    # `tails` lists the continuations after `depth` variables. Those that start at j or later are a suffix of
    # it, so each level is a few block copies of the level below.
    tails = np.empty((0, 0), dtype)
    for depth in reversed(range(width)):
        can_end = int(depth + 1 >= min_size)
        heads = np.arange(depth, p)
        starts = np.searchsorted(tails[:, 0], heads + 1) if len(tails) else np.zeros_like(heads)
        lengths = len(tails) - starts + can_end
        level = np.full((lengths.sum(), width - depth), -1, dtype)
        level[:, 0] = np.repeat(heads, lengths)
        for start, end in zip(starts, np.cumsum(lengths)):
            level[end - (len(tails) - start) : end, 1:] = tails[start:]
        tails = level
    return tails


def enumerate_containing(p: int, required: Sequence[int], min_size: int, max_size: int) -> np.ndarray:
    """Return every subset with a size in range that contains the required variables.

    Parameters
    ----------
    p : the number of variables
    required : the variable indices that every subset contains
    min_size, max_size : inclusive bounds on the size, which counts the required variables
    """
    if not required:
        return enumerate_subsets(p, min_size, max_size)
    optional = np.append(np.setdiff1d(np.arange(p), required), p).astype(get_index_dtype(p))
    max_added = max_size - len(required)
    added = np.full((int(min_size <= len(required)), max_added), -1, optional.dtype)
    if max_added:
        min_added = max(1, min_size - len(required))
        added = np.vstack([added, enumerate_subsets(len(optional) - 1, min_added, max_added)])
    subsets = np.hstack([np.tile(np.array(required, optional.dtype), (len(added), 1)), optional[added]])
    subsets.sort(axis=1)  # The padding is encoded as p, so it sorts last.
    subsets[subsets == p] = -1
    return subsets
