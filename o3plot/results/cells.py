"""Flagged cells: a case on a subset, whichever methods and levels flag it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .records import Method, encode_cell_keys


class FlaggedCells(NamedTuple):
    """Distinct flagged cells, sorted by subset and then by row."""

    subset: np.ndarray
    row: np.ndarray
    severity: np.ndarray  # the maximum over the methods; NaN if none reports one
    levels: np.ndarray  # cells x methods: the strictest level that flags the cell, counted from 1; or 0

    def select(self, index: np.ndarray) -> FlaggedCells:
        """Return the cells at `index`, which is a boolean mask or an array of indices."""
        return FlaggedCells(*(field[index] for field in self))

    def select_method(self, method_index: int) -> FlaggedCells:
        """Return the cells that the method at `method_index` flags."""
        return self if self.levels.shape[1] == 1 else self.select(self.levels[:, method_index] > 0)

    @property
    def method_counts(self) -> np.ndarray:
        """Per cell: the number of methods that flag it."""
        return np.count_nonzero(self.levels, axis=1)

    @property
    def keys(self) -> np.ndarray:
        return encode_cell_keys(self.subset, self.row)


def merge_flags(methods: Sequence[Method]) -> FlaggedCells:
    """Return the union of the flags of all levels of `methods`."""
    runs = [
        (method_index, level_rank, run.flags)
        for method_index, method in enumerate(methods)
        for level_rank, run in enumerate(method.runs, 1)
    ]
    if len(runs) == 1:
        flags = runs[0][2]
        return FlaggedCells(flags.subset, flags.row, flags.severity, np.ones((len(flags.row), 1), np.int16))
    keys_by_run = [encode_cell_keys(flags.subset, flags.row) for *_, flags in runs]
    keys = np.sort(np.concatenate(keys_by_run), kind="stable")  # A stable sort merges the sorted runs.
    keys = keys[np.diff(keys, prepend=-1) > 0]
    severity = np.full(len(keys), np.nan, np.float32)
    levels = np.zeros((len(keys), len(methods)), np.int16)
    for (method_index, level_rank, flags), run_keys in zip(runs, keys_by_run):
        indices = np.searchsorted(keys, run_keys)
        severity[indices] = np.fmax(severity[indices], flags.severity)
        levels[indices, method_index] = level_rank
    return FlaggedCells((keys >> 32).astype(np.int32), keys.astype(np.int32), severity, levels)


def invert_indices(indices: np.ndarray, length: int) -> np.ndarray:
    """Return, for each integer below `length`, its position in `indices`, or -1."""
    inverse = np.full(length, -1, np.int32)
    inverse[indices] = np.arange(len(indices))
    return inverse
