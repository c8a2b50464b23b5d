"""Summaries of each case's flags."""

import numpy as np

from .result import ScreeningResult


def count_flags_by_method(screening: ScreeningResult, rows: np.ndarray) -> list[np.ndarray]:
    """Return, per method, the number of subsets on which it flags each of `rows`."""
    case_count = screening.dataset.scored.case_count
    cells_by_method = map(screening.cells.select_method, range(len(screening.methods)))
    return [np.bincount(cells.row, minlength=case_count)[rows] for cells in cells_by_method]


def find_smallest_subsets(screening: ScreeningResult) -> np.ndarray:
    """Return, per case, the index of the first smallest subset that flags it; undefined if none does."""
    cells = screening.cells
    # The size is in the high 32 bits and the index in the low ones, so one minimum orders by both.
    keys = screening.subset_sizes[cells.subset].astype(np.int64) << 32 | cells.subset
    min_keys = np.full(screening.dataset.scored.case_count, np.iinfo(np.int64).max)
    np.minimum.at(min_keys, cells.row, keys)
    return min_keys & 0xFFFFFFFF
