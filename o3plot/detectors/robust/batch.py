"""Score a batch of subsets, including the cases that have a value in a point mass."""

from typing import NamedTuple

import numpy as np

from ...screening.parameters import MIN_EXTRA_CASES
from ..base import Status, Stratum, is_tested_status
from .critical_values import get_critical_values, get_trimming
from .scaling import get_standardized_variables
lazy from .subset_scan import scan_subsets


class CellScores(NamedTuple):
    """The scores of (subset, row) cells, sorted by subset and then by row."""

    subset: np.ndarray
    row: np.ndarray
    distance: np.ndarray
    severity: np.ndarray  # cells x levels; a severity of 1 or more is a flag

    def select(self, selector: np.ndarray) -> CellScores:
        """Return the cells that `selector`, a boolean mask or an index array, selects."""
        return CellScores(*(array[selector] for array in self))


class BatchScores(NamedTuple):
    """Each subset's status and distance thresholds, and the scores of its reported cells."""

    status: np.ndarray
    distance_thresholds: np.ndarray  # subsets x levels; NaN unless one fit scored all of the cases
    cells: CellScores


def score_subsets(
    stratum: Stratum, subsets: np.ndarray, levels: tuple[float, ...], include_all_cases: bool
) -> BatchScores:
    """Score `subsets` at every level.

    A case with a value in a point mass is scored on the subset's variables that have no point mass.

    Parameters
    ----------
    stratum : The values.
    subsets : Rows of variable indices, padded with -1.
    levels : The values of alpha, loosest first.
    include_all_cases : Whether to report every case, or only the flagged and the most distant ones.
    """
    variables = get_standardized_variables(stratum)
    scores = _score_without_point_masses(stratum, subsets, levels, include_all_cases)
    has_point_mass = ~np.isnan(variables.point_masses)[subsets]
    has_other_variable = ((subsets >= 0) & ~has_point_mass).any(axis=1)
    subset_indices = np.flatnonzero(has_point_mass.any(axis=1) & has_other_variable)
    if not len(subset_indices):
        return scores

    # Score each distinct subset that remains when the variables with a point mass are dropped.
    column_order = np.argsort(has_point_mass[subset_indices], axis=1, kind="stable")
    reduced_subsets = np.where(has_point_mass, -1, subsets)[subset_indices]
    reduced_subsets = np.take_along_axis(reduced_subsets, column_order, axis=1)
    reduced_subsets, fallback_indices = np.unique(reduced_subsets, axis=0, return_inverse=True)
    fallback = _score_without_point_masses(stratum, reduced_subsets, levels, include_all_cases)
    fallback_indices = fallback_indices.ravel()

    # Use those scores for the complete cases that the full subset did not score.
    cells = _copy_fallback_cells(fallback, fallback_indices, subset_indices)
    is_untested = ~is_tested_status(scores.status)
    variable_indices = subsets[cells.subset]
    rows = cells.row[:, None]
    is_variable = variable_indices >= 0
    is_complete = ~(np.isnan(stratum.raw_columns[variable_indices, rows]) & is_variable).any(axis=1)
    in_point_mass = (np.isnan(variables.scored_z[0, variable_indices, rows]) & is_variable).any(axis=1)
    cells = cells.select(is_complete & (in_point_mass | is_untested[cells.subset]))
    cells = CellScores(*map(np.concatenate, zip(scores.cells, cells)))
    is_reduced = is_untested[subset_indices] & is_tested_status(fallback.status[fallback_indices])
    scores.status[subset_indices[is_reduced]] = Status.REDUCED
    scores.distance_thresholds[subset_indices] = np.nan
    return scores._replace(cells=cells.select(np.lexsort((cells.row, cells.subset))))


def _copy_fallback_cells(
    fallback: BatchScores, fallback_indices: np.ndarray, subset_indices: np.ndarray
) -> CellScores:
    """Return the cells of the `fallback` subsets `fallback_indices`, relabelled as `subset_indices`."""
    starts = np.searchsorted(fallback.cells.subset, np.arange(len(fallback.status) + 1))
    counts = np.diff(starts)[fallback_indices]
    offsets = starts[fallback_indices] - (np.cumsum(counts) - counts)
    cell_indices = np.repeat(offsets, counts) + np.arange(counts.sum())
    return fallback.cells.select(cell_indices)._replace(subset=np.repeat(subset_indices, counts))


def _score_without_point_masses(
    stratum: Stratum, subsets: np.ndarray, levels: tuple[float, ...], include_all_cases: bool
) -> BatchScores:
    """Score the cases that have no value in a point mass, with one kernel call per subset size.

    Parameters
    ----------
    stratum, subsets, levels, include_all_cases : As for `score_subsets`.
    """
    variables = get_standardized_variables(stratum)
    sizes = (subsets >= 0).sum(axis=1)
    n = variables.training_z.shape[2]
    alphas = tuple(alpha * stratum.training.case_fraction for alpha in levels)
    thresholds = np.full((len(subsets), len(levels)), np.nan)
    chunks = [np.empty((0, 3 + len(levels)))]
    for k in np.unique(sizes[2 * sizes + MIN_EXTRA_CASES <= n]).tolist():
        subset_indices = np.flatnonzero(sizes == k)
        variable_indices = np.ascontiguousarray(subsets[subset_indices, :k], np.intp)
        critical_values = get_critical_values(
            alphas, n, stratum.total_variable_count, k, k + stratum.category_count
        )
        thresholds[subset_indices], chunk = scan_subsets(
            variables,
            not stratum.is_out_of_sample,
            variable_indices,
            get_trimming(k),
            critical_values,
            include_all_cases,
        )
        chunk[:, 0] = subset_indices[chunk[:, 0].astype(np.intp)]
        chunks.append(chunk)
    records = np.concatenate(chunks)
    cells = CellScores(
        records[:, 0].astype(np.intp), records[:, 1].astype(np.intp), records[:, 2], records[:, 3:]
    )

    constant_counts = variables.is_constant[subsets].sum(axis=1)
    status = np.where(constant_counts > 0, Status.REDUCED, Status.TESTED).astype(np.int8)
    status[constant_counts == sizes] = Status.TIED
    status[np.isnan(thresholds[:, 0])] = Status.TOO_FEW
    order = np.argsort(cells.subset, kind="stable")
    return BatchScores(status, thresholds, cells.select(order[status[cells.subset[order]] != Status.TIED]))
