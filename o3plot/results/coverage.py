"""Test coverage: which cells (a case on a subset) were tested.

Imported flags do not record this, so for them a cell counts as tested if it could have been.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .._utils.caching import memoize
from ..detectors.base import is_tested_status
from ..stats.grouping import group_equal_rows
from .records import Method, encode_cell_keys, get_point_mass_mask
from .result import ScreeningResult
from .subsets import build_membership

_MAX_CHUNK_CELLS = 2**22


def find_tested_cells(
    screening: ScreeningResult, methods: Sequence[Method], subset_indices: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the subsets x cases mask of the cells that any of `methods` tested, at any level.

    Parameters
    ----------
    screening : the result
    methods : methods of `screening`, possibly with fewer runs
    subset_indices, rows : the subsets and cases to look up
    """
    table = screening.dataset.scored
    subsets = screening.subsets[subset_indices]
    is_tested = np.zeros((len(subset_indices), len(rows)), bool)
    for method in methods:
        is_testable = _find_testable_cells(screening, method, subset_indices, rows)
        for run in method.runs:
            is_subset_tested = is_tested_status(run.status[subset_indices]) | screening.is_imported
            run_mask = is_subset_tested[:, None] & is_testable
            if len(run.skipped.subset):
                skipped_keys = encode_cell_keys(run.skipped.subset, run.skipped.stratum)
                for categories, indices in table.group_by_categories(subsets):
                    keys = encode_cell_keys(subset_indices[indices, None], table.get_strata(categories)[rows])
                    run_mask[indices] &= ~np.isin(keys, skipped_keys)
            is_tested |= run_mask
    is_missing = table.is_missing[:, rows]
    has_missing = is_missing.any(axis=1)
    if has_missing.any():
        membership = build_membership(subsets, table.variable_count)[:, has_missing]
        is_tested &= membership.astype(np.float32) @ is_missing[has_missing].astype(np.float32) == 0
    return is_tested


def count_tested_cases(screening: ScreeningResult, subset_indices: np.ndarray) -> np.ndarray:
    """Return the number of tested cases for each subset in `subset_indices`."""
    groups = _group_cases_by_coverage(screening)
    first_rows = np.array([rows[0] for rows in groups])
    group_sizes = np.array([len(rows) for rows in groups])
    counts = [
        find_tested_cells(screening, screening.methods, chunk, first_rows) @ group_sizes
        for chunk in _iter_chunks(screening, subset_indices, len(groups))
    ]
    return np.concatenate([np.empty(0, np.int64), *counts])


def find_tested_cases(screening: ScreeningResult) -> np.ndarray:
    """Return, per case, whether any method tested it on any subset."""
    case_count = screening.dataset.scored.case_count
    if screening.is_imported:
        return np.ones(case_count, bool)
    groups = _group_cases_by_coverage(screening)
    is_tested = np.zeros(case_count, bool)
    for chunk in _iter_chunks(screening, np.argsort(screening.subset_sizes, kind="stable"), len(groups)):
        first_rows = np.array([rows[0] for rows in groups])
        is_group_tested = find_tested_cells(screening, screening.methods, chunk, first_rows).any(axis=0)
        for index in np.flatnonzero(is_group_tested):
            is_tested[groups[index]] = True
        groups = [rows for rows in groups if not is_tested[rows[0]]]
        if not groups:
            break
    return is_tested


def count_tested_subsets(screening: ScreeningResult, row: int) -> int:
    """Return the number of subsets on which the case at `row` was tested."""
    return sum(
        int(find_tested_cells(screening, screening.methods, chunk, np.array([row])).sum())
        for chunk in _iter_chunks(screening, np.arange(len(screening.subsets)), 1)
    )


def find_testing_methods(screening: ScreeningResult) -> np.ndarray:
    """Return the flagged cells x methods mask of whether the method is known to have tested the cell."""
    cells = screening.cells
    rows = np.flatnonzero(screening.case_counts)
    is_tested = np.column_stack([method.is_tested[cells.subset] for method in screening.methods])
    for chunk in _iter_chunks(screening, np.flatnonzero(screening.subset_counts), len(rows)):
        cell_slice = slice(*np.searchsorted(cells.subset, [chunk[0], chunk[-1] + 1]))
        subset_positions = np.searchsorted(chunk, cells.subset[cell_slice])
        row_positions = np.searchsorted(rows, cells.row[cell_slice])
        for method_index, method in enumerate(screening.methods):
            chunk_mask = find_tested_cells(screening, [method], chunk, rows)
            is_tested[cell_slice, method_index] &= chunk_mask[subset_positions, row_positions]
    return is_tested


def _find_testable_cells(
    screening: ScreeningResult, method: Method, subset_indices: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return a subsets x cases mask that is False where even a complete case has nothing to score.

    Parameters
    ----------
    screening, method : the result, and one of its methods
    subset_indices, rows : the subsets and cases to look up
    """
    table = screening.dataset.scored
    is_testable = (subset_indices < screening.swept_subset_count)[:, None] & (table.get_strata()[rows] >= 0)
    if method.response is not None:
        is_testable &= ~np.isnan(table.responses[method.response][rows])
    if method.point_masses:  # A case needs at least one numeric value that is not a point mass.
        is_scored = ~_get_point_mass_cells(screening, method.name)[:, rows] & ~table.is_category[:, None]
        membership = build_membership(screening.subsets[subset_indices], table.variable_count)
        is_testable &= membership.astype(np.float32) @ is_scored > 0
    for context in method.contexts:  # On a context's subset, every case with a prediction is tested.
        is_testable[subset_indices == context.subset] |= ~np.isnan(context.residual[rows])
    return is_testable


@memoize
def _get_point_mass_cells(screening: ScreeningResult, method_name: str) -> np.ndarray:
    """Return the variables x cases mask of the named method's point masses."""
    table = screening.dataset.scored
    method = next(method for method in screening.all_methods if method.name == method_name)
    return get_point_mass_mask(table, method).to_array(table)


def _group_cases_by_coverage(screening: ScreeningResult) -> list[np.ndarray]:
    """Group the rows by strata, missing values and point masses. A group is tested on the same subsets."""
    table = screening.dataset.scored
    masks = [*table.is_missing[table.is_missing.any(axis=1)], *map(np.isnan, table.responses.values())]
    for method in screening.methods:
        masks += [np.isnan(context.residual) for context in method.contexts]
        if method.point_masses:
            masks += [mask for mask in _get_point_mass_cells(screening, method.name) if mask.any()]
    keys = [table.get_strata(), *np.nan_to_num(table.columns[table.is_stratifier])]
    if masks:
        keys.extend(np.packbits(masks, axis=0))
    return group_equal_rows(np.column_stack(keys))


def _iter_chunks(
    screening: ScreeningResult, subset_indices: np.ndarray, row_count: int
) -> Iterator[np.ndarray]:
    """Split `subset_indices` into chunks whose masks over `row_count` cases fit in memory."""
    chunk_size = max(1, _MAX_CHUNK_CELLS // (row_count + screening.dataset.scored.variable_count))
    for start in range(0, len(subset_indices), chunk_size):
        yield subset_indices[start : start + chunk_size]
