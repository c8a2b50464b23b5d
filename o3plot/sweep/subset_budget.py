"""The choice of subset sizes. It uses a cost model, not timing, so it is the same on every machine."""

from collections.abc import Sequence
from math import ceil, comb

import numpy as np

from ..dataset.table import Table
from ..detectors.base import MIN_CASES, Detector
from ..errors import InputError, check_count
from ..results.records import Scope

MAX_SUBSETS = 2**22
BUDGET_SECONDS = 30  # on one core; under 20 on two, including the steps after the sweep
# Beyond pairs, more time finds the default detector few more errors. This is about 2 s on two cores.
DEFAULT_DETECTOR_BUDGET_SECONDS = 3
_MAX_ENTRIES = 32 * MAX_SUBSETS  # in the padded array of subsets
_MAX_BUDGET_CELLS = 2**32  # A fast detector may flag one cell in fifty, and those flags must fit in memory.


def choose_scope(
    table: Table,
    detectors: Sequence[Detector],
    min_size: int,
    max_size: int | None,
    containing: Sequence[int],
) -> Scope:
    """Return the scope of the sweep. Raise InputError if it has too many subsets.

    Parameters
    ----------
    table : the scored data
    detectors : their estimated costs are added
    min_size, max_size : the requested subset sizes; without `max_size`, the largest within the time budget
    containing : the variable indices that every subset must contain
    """
    variable_count = table.variable_count
    check_count("min_size", min_size)
    if min_size > variable_count:
        raise InputError(f"min_size is {min_size}, but the number of variables is only {variable_count}.")
    required = tuple(sorted(containing))
    min_size = max(min_size, len(required))
    if max_size is not None:
        check_count("max_size", max_size, minimum=min_size)
    size_limit = min(variable_count, max_size or variable_count)
    detector_limit = max(detector.max_size for detector in detectors) + table.is_category.sum()
    if all(detector.max_size == 1 for detector in detectors) and min_size <= detector_limit < size_limit:
        return Scope(min_size, int(detector_limit), "detector", False, required)

    cost = SweepCost(table, detectors, required)
    budget_limit = cost.find_max_size(min_size)
    if max_size is None:
        first_nonempty_size = min_size + int(cost.count_subsets(min_size) == 0)
        size_limit = min(variable_count, max(budget_limit, first_nonempty_size))
    if not cost.fits_in_memory(min_size, size_limit):
        remedy = f"max_size={budget_limit}" if budget_limit >= min_size else "a smaller min_size"
        raise InputError(
            f"Too many subsets: {variable_count:,} variables at sizes {min_size} to {size_limit} exceed the "
            f"limit of {MAX_SUBSETS:,}. Use {remedy}, or choose fewer variables."
        )
    if size_limit == variable_count:
        return Scope(min_size, size_limit, "none", False, required)
    if max_size is not None:
        return Scope(min_size, size_limit, "asked", False, required)
    if size_limit == variable_count - 1:  # Adding the full subset completes the enumeration.
        return Scope(min_size, variable_count, "none", False, required)
    is_within_budget = cost.estimate_seconds(variable_count) <= BUDGET_SECONDS
    includes_full_subset = is_within_budget and cost.fits_in_memory(min_size, size_limit, is_full_width=True)
    return Scope(min_size, size_limit, "time", includes_full_subset, required)


def _is_within_limits(subset_count: int, width: int) -> bool:
    return subset_count <= MAX_SUBSETS and subset_count * width <= _MAX_ENTRIES


class SweepCost:
    """A model of the time and memory that the subsets of each size need."""

    def __init__(self, table: Table, detectors: Sequence[Detector], required: Sequence[int]) -> None:
        self.table = table
        self.detectors = detectors
        self.required_category_count = len(table.get_category_indices(required))
        self.required_numeric_count = len(required) - self.required_category_count
        level_counts = [len(variable.levels) for variable in table.variables if variable.kind == "category"]
        self.free_category_count = len(level_counts) - self.required_category_count
        self.free_numeric_count = len(table.numeric_indices) - self.required_numeric_count
        self.mean_level_count = float(np.exp(np.log(level_counts).mean())) if level_counts else 1.0
        self.group_count = 1 if table.groups is None else len(table.groups.levels)
        self.has_missing = bool(table.is_missing.any())

    def count_subsets(self, size: int) -> int:
        """Return the number of subsets of `size` variables."""
        return sum(subset_count for subset_count, _ in self._count_by_categories(size))

    def estimate_seconds(self, size: int) -> float:
        """Return the time on one core for all subsets of `size` variables."""
        seconds = 0.0
        n = self.table.case_count
        for subset_count, category_count in self._count_by_categories(size):
            combination_count = self.group_count * self.mean_level_count**category_count
            stratum_count = max(1.0, min(combination_count, n / MIN_CASES))
            k = size - category_count
            for detector in self.detectors:
                if detector.min_size <= k <= detector.max_size:
                    # Missing values prevent subsets from sharing work.
                    slowdown = k if detector.shares_work and self.has_missing else 1
                    fit_seconds = detector.estimate_seconds(ceil(n / stratum_count), k)
                    seconds += subset_count * stratum_count * slowdown * fit_seconds
        return seconds

    def fits_in_memory(self, min_size: int, max_size: int, is_full_width: bool = False) -> bool:
        """Return whether the subset array is within its limits. `is_full_width` pads it to all variables."""
        subset_count = 0
        for size in range(min_size, max_size + 1):
            subset_count += self.count_subsets(size)
            if not _is_within_limits(subset_count, self.table.variable_count if is_full_width else size):
                return False
        return True

    def find_max_size(self, min_size: int) -> int:
        """Return the largest size up to which a sweep is within budget; `min_size - 1` if there is none."""
        p = self.table.variable_count
        seconds = 0.0
        subset_count = 0
        full_subset_seconds = self.estimate_seconds(p)
        for size in range(min_size, p + 1):
            subset_count += self.count_subsets(size)
            if not _is_within_limits(subset_count, p if size > min_size else size):
                return size - 1
            seconds += self.estimate_seconds(size)
            reserved = full_subset_seconds if size < p and full_subset_seconds <= BUDGET_SECONDS else 0
            cell_count = subset_count * self.table.case_count
            if seconds + reserved > self._get_budget(size) or cell_count > _MAX_BUDGET_CELLS:
                return size - 1
        return p

    def _get_budget(self, size: int) -> float:
        """Return the seconds within which the sweep may reach this subset size."""
        is_default = all(detector.uses_screening_pipeline for detector in self.detectors)
        return (
            min(BUDGET_SECONDS, DEFAULT_DETECTOR_BUDGET_SECONDS)
            if is_default and size > 2
            else BUDGET_SECONDS
        )

    def _count_by_categories(self, size: int) -> list[tuple[int, int]]:
        """Return (subset count, category count) pairs for the subsets of `size` with a numeric variable."""
        free_count = size - self.required_category_count - self.required_numeric_count
        counts = []
        for categories in range(min(free_count, self.free_category_count) + 1):
            numeric = free_count - categories
            if self.required_numeric_count + numeric > 0:
                subset_count = comb(self.free_category_count, categories) * comb(
                    self.free_numeric_count, numeric
                )
                counts.append((subset_count, self.required_category_count + categories))
        return counts
