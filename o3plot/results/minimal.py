"""Minimal flags: those whose case is not flagged on any proper subset of their variables."""

import numpy as np

from .._utils.jit import compile_if
from .cells import FlaggedCells
from .result import ScreeningResult

_WORD_BITS = 63  # the non-negative range of an int64
_MAX_INTERPRETED_CELLS = 30_000


def is_minimal(screening: ScreeningResult, cells: FlaggedCells) -> np.ndarray:
    """Return, per cell, whether it is minimal among the `cells` of its case."""
    table = screening.dataset.scored
    is_used = np.bincount(cells.subset, minlength=len(screening.subsets)) > 0
    bitmasks = _encode_bitmasks(screening.subsets[is_used], table.variable_count)
    # Order by case, and then by subset size. Both stable sorts of short integers are radix sorts.
    order = np.argsort(screening.subset_sizes[cells.subset], kind="stable")
    rows = cells.row[order].astype(np.min_scalar_type(table.case_count))
    order = order[np.argsort(rows, kind="stable")]
    minimal_mask = np.zeros(len(order), bool)
    bitmask_indices = (np.cumsum(is_used) - 1)[cells.subset[order]]
    mark_minimal = compile_if(len(order) > _MAX_INTERPRETED_CELLS, _mark_minimal)
    mark_minimal(cells.row[order], bitmasks[bitmask_indices], minimal_mask)
    minimal_mask[order] = minimal_mask.copy()
    return minimal_mask


def _encode_bitmasks(subsets: np.ndarray, variable_count: int) -> np.ndarray:
    """Return subsets x words, with one bit set for each variable of a subset."""
    word_count = (variable_count + _WORD_BITS - 1) // _WORD_BITS
    bitmasks = np.zeros((len(subsets), word_count), np.int64)
    for word in range(word_count):
        bits = [1 << j % _WORD_BITS if j // _WORD_BITS == word else 0 for j in range(variable_count)]
        padded_bits = np.array([*bits, 0])  # The padding index, -1, sets no bit.
        for column in subsets.T:
            bitmasks[:, word] |= padded_bits[column]
    return bitmasks


def _mark_minimal(rows: np.ndarray, masks: np.ndarray, minimal_mask: np.ndarray) -> None:
    """Set `minimal_mask` for each flag that contains none of its case's earlier minimal flags.

    The bitmasks of those flags are stored at the front of `masks`. One that matches moves forward, because
    consecutive subsets of the sweep tend to contain the same one.
    """
    word_count = masks.shape[1]
    minimal_count = 0
    for i in range(len(rows)):
        if i and rows[i] != rows[i - 1]:
            minimal_count = 0
        match_index = 0
        while match_index < minimal_count:
            word = 0
            while word < word_count and masks[match_index, word] & ~masks[i, word] == 0:
                word += 1
            if word == word_count:
                break
            match_index += 1
        minimal_mask[i] = match_index == minimal_count
        source = i if minimal_mask[i] else match_index
        target = minimal_count if minimal_mask[i] else match_index // 8
        for word in range(word_count):
            masks[target, word], masks[source, word] = masks[source, word], masks[target, word]
        minimal_count += int(minimal_mask[i])
