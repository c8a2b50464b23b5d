"""Gross errors: values that a wide gap separates from the rest of their column, however many they are."""

from collections.abc import Iterator

import numpy as np

from .._utils.caching import memoize
from ..screening import parameters
from ..stats.gaps import find_inlier_values, find_secondary_mode, get_max_outlier_count, is_swapped_pair
from ..stats.scales import sort_observed
from .cell_mask import Cause, CellMask, MaskedCells
from .table import Categories, Table


@memoize
def find_gross_errors(table: Table, categories: Categories = ()) -> CellMask:
    """Return the gross errors within each stratum of `categories`, one entry per run of similar values."""
    if table.key_names:
        return find_gross_errors(table.without_keys, categories)
    strata = table.get_stratum_rows(categories)
    return CellMask(tuple(cells for rows in strata for cells in _find_stratum_errors(table, rows)))


@memoize
def get_valid_columns(table: Table, categories: Categories = ()) -> np.ndarray:
    """Return the columns of `table` with NaN for its gross errors."""
    return find_gross_errors(table, categories).apply(table)


def _find_stratum_errors(table: Table, rows: np.ndarray) -> Iterator[MaskedCells]:
    alpha = parameters.GROSS_ERROR_ALPHA * len(rows) / table.case_count / (2 * table.variable_count)
    columns = table.columns if len(rows) == table.case_count else table.columns.take(rows, axis=1)
    sorted_columns = {index: sort_observed(columns[index]) for index in table.numeric_indices.tolist()}
    inliers_by_variable = {
        index: find_inlier_values(sorted_values, alpha, table.variables[index].has_zero)
        for index, sorted_values in sorted_columns.items()
        if len(sorted_values) >= parameters.MIN_GAP_TEST_CASES
    }
    bounds = {index: (inliers[0], inliers[-1]) for index, inliers in inliers_by_variable.items()}
    for index, inliers in inliers_by_variable.items():
        values = columns[index]
        has_zero = table.variables[index].has_zero
        for sign in (1, -1):
            edge = find_secondary_mode(inliers[::sign], has_zero)
            if not np.isnan(edge) and not _is_subpopulation(
                columns, bounds, index, sign * values > sign * edge
            ):
                inliers = inliers[sign * inliers < sign * edge]
        observed_count = len(sorted_columns[index])
        if len(inliers) == observed_count:
            continue
        for run in _split_into_runs(values, inliers):
            cause = _classify_run(values[run], observed_count - len(inliers), observed_count)
            distance, severity = _measure_errors(values[run], inliers, has_zero)
            yield MaskedCells(cause, table.names[index], rows[run], distance, severity)


def _classify_run(run_values: np.ndarray, error_count: int, observed_count: int) -> Cause:
    """Return whether a run is flagged case by case, or is too large or repetitive and forms a cluster."""
    if len(run_values) >= parameters.MIN_SHARED_COUNT * len(np.unique(run_values)):
        return "error_cluster"
    # A run of several values counts together with the column's other errors; an isolated error does not.
    count = len(run_values) if len(run_values) < parameters.MIN_SHARED_COUNT else error_count
    return "gross_error" if count <= get_max_outlier_count(observed_count) else "error_cluster"


def _is_subpopulation(
    columns: np.ndarray, bounds: dict[int, tuple[float, float]], variable: int, mode_mask: np.ndarray
) -> bool:
    """Return whether another variable also separates a secondary mode from the rest, as for a species.

    Parameters
    ----------
    columns : variables x cases
    bounds : by variable, the range of its inliers. Its gross errors are no evidence, because one cause may
        corrupt several columns.
    variable : the index of the variable that has the secondary mode
    mode_mask : per case, whether it is in that mode
    """
    observed_mask = ~np.isnan(columns[variable])
    mode_values = columns[variable, mode_mask]
    rest_values = columns[variable, observed_mask & ~mode_mask]
    for index in bounds.keys() - {variable}:
        low, high = bounds[index]
        valid_mask = observed_mask & (columns[index] >= low) & (columns[index] <= high)
        other_mode = np.sort(columns[index, valid_mask & mode_mask])
        other_rest = np.sort(columns[index, valid_mask & ~mode_mask])
        if not len(other_mode) or not len(other_rest):
            continue
        if is_swapped_pair((mode_values, other_mode), (rest_values, other_rest)):
            continue
        sample = other_mode[:: len(other_mode) // parameters.SUBPOPULATION_SAMPLE_SIZE + 1]
        mid_ranks = other_rest.searchsorted(sample, "left") + other_rest.searchsorted(sample, "right")
        auc = np.mean(mid_ranks) / 2 / len(other_rest)
        standard_error = np.sqrt((1 / len(sample) + 1 / len(other_rest)) / 12)
        min_difference = parameters.MIN_SUBPOPULATION_Z * standard_error
        if abs(auc - 0.5) > max(parameters.MIN_SUBPOPULATION_AUC - 0.5, min_difference):
            return True
    return False


def _split_into_runs(values: np.ndarray, inliers: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of the values outside the range of `inliers`, in runs of similar magnitude."""
    center = inliers[len(inliers) // 2]
    for outside in (np.flatnonzero(values < inliers[0]), np.flatnonzero(values > inliers[-1])):
        indices = outside[np.argsort(values[outside])]
        magnitudes = np.abs([values[indices], values[indices] - center])
        smaller, larger = np.sort([magnitudes[:, :-1], magnitudes[:, 1:]], axis=0)
        is_jump = (larger / parameters.CLUSTER_SPLIT_RATIO > smaller).any(axis=0)
        for run in np.split(indices, np.flatnonzero(is_jump) + 1):
            if len(run):
                yield np.sort(run)


def _measure_errors(values: np.ndarray, inliers: np.ndarray, has_zero: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and severities of `values`, on the raw or the log scale, whichever is larger."""
    scaled_pairs = [(values, inliers)]
    positive = inliers[inliers > 0]
    if has_zero and len(positive) and values[0] < inliers[0]:
        floor = np.min(values[values > 0], initial=positive[0] / parameters.NONPOSITIVE_LOG_DIVISOR)
        scaled_pairs.append((np.log(np.maximum(values, floor)), np.log(positive)))
    distance = np.zeros(len(values))
    severity = np.ones(len(values))
    for errors, bulk in scaled_pairs:
        center = bulk[len(bulk) // 2]
        span = np.ptp(bulk) or abs(bulk[0]) or 1.0
        with np.errstate(over="ignore"):
            errors = (errors - center) / span
            bulk = (bulk - center) / span
            edge = abs(bulk[0 if errors[0] < 0 else -1])
            distance = np.maximum(distance, np.abs(errors - bulk.mean()) / (bulk.std() or 1.0))
            severity = np.maximum(severity, np.abs(errors) / (edge + parameters.GROSS_ERROR_MARGIN))
    return distance, severity
