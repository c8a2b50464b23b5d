"""The compiled loop over subsets. Each model is discarded after scoring, so memory use stays small."""

import numpy as np

from ..._utils.jit import compile_fastmath_kernel, register_fastmath_helper
from ...screening.parameters import MIN_EXTRA_CASES
from ..kernels import uint64
from ..kernels.order_statistics import select_kth
from .critical_values import CriticalValues, Trimming
from .scaling import StandardizedVariables
from .thresholds import CaseDistances, SubsetModel, compute_case_distances, fit_subset_model, update_severity

RUNNER_UP_COUNT = 10  # This many cases farthest from each fit are reported, flagged or not.


@compile_fastmath_kernel
def scan_subsets(
    variables: StandardizedVariables,
    is_in_sample: bool,
    subsets: np.ndarray,
    trimming: Trimming,
    critical_values: CriticalValues,
    include_all_cases: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a model to each of `subsets`, and score the cases against it.

    Parameters
    ----------
    variables : The z-scores to fit to and to score.
    is_in_sample : Whether the scored cases are the training cases, possibly with values that are masked in
        training.
    subsets : Rows of variable indices, all of one size.
    trimming, critical_values : The chi-square constants for that size.
    include_all_cases : Whether to report every case, or only the flagged ones and the runners-up.

    Returns
    -------
    thresholds : The distance thresholds, subsets x levels; NaN where there are too few cases.
    cells : One row per reported case: its subset, its row, its distance and its severity at each level.
    """
    training_z = variables.training_z
    scored_z = variables.scored_z
    k = subsets.shape[1]
    level_count = len(critical_values.gap_multiplier)
    thresholds = np.empty((len(subsets), level_count))
    cells = np.empty((0, 3 + level_count))
    count = 0
    for s in range(len(subsets)):
        variable_indices = subsets[s]
        training_rows = _find_complete_rows(training_z[0], variable_indices)
        if len(training_rows) < 2 * k + MIN_EXTRA_CASES:
            thresholds[s] = np.nan
            continue
        rows = training_rows if scored_z is training_z else _find_complete_rows(scored_z[0], variable_indices)
        severity = np.zeros((level_count, len(rows)))
        is_transformed = False
        for j in variable_indices:
            is_transformed |= variables.is_transformed[j]
        # The transformed view (0) runs last, because its distances and thresholds are reported.
        for view in range(1 if is_transformed else 0, -1, -1):
            ridges = variables.ridges[view][variable_indices]
            training_x = _take_submatrix(training_z[view], variable_indices, training_rows)
            model = fit_subset_model(training_x, ridges, trimming, critical_values, view == 1)
            distances = model.training_distances
            if not is_in_sample or len(rows) > len(training_rows):
                x = _take_submatrix(scored_z[view], variable_indices, rows)
                if is_in_sample:
                    distances = _compute_in_sample_distances(model, x, rows, training_rows)
                else:
                    distances = compute_case_distances(model, x)
            update_severity(model, distances, severity)
        for level in range(level_count):
            thresholds[s, level] = model.distance_thresholds[level]

        squared_distances = distances.squared_distances
        n = len(rows)
        report_limit = (
            0.0
            if include_all_cases or n <= RUNNER_UP_COUNT
            else select_kth(squared_distances, n - RUNNER_UP_COUNT)
        )
        if count + n > len(cells):
            old_cells = cells
            cells = np.empty((2 * count + n + 2 * RUNNER_UP_COUNT * len(subsets), 3 + level_count))
            for i in range(count):
                for column in range(3 + level_count):
                    cells[i, column] = old_cells[i, column]
        for i in range(n):
            if (severity[0, i] >= 1) | (squared_distances[i] >= report_limit):
                cells[count, 0] = s
                cells[count, 1] = rows[i]
                cells[count, 2] = np.sqrt(squared_distances[i])
                for level in range(level_count):
                    cells[count, 3 + level] = severity[level, i]
                count += 1
    return thresholds, cells[:count]


@register_fastmath_helper
def _compute_in_sample_distances(
    model: SubsetModel, x: np.ndarray, rows: np.ndarray, training_rows: np.ndarray
) -> CaseDistances:
    """Return the distances of the cases `x`, reusing those that `model` holds for its training cases.

    Parameters
    ----------
    model : The fitted model.
    x, rows : The values of the cases, and their ascending rows.
    training_rows : The ascending rows, all among `rows`, that `model` was fitted to.
    """
    squared_distances = np.empty(len(rows))
    knn_distances = np.empty(len(rows))
    training = model.training_distances
    other_indices = np.empty(len(rows) - len(training_rows), np.uint32)
    j = 0
    for i in range(len(rows)):
        if j < len(training_rows) and rows[i] == training_rows[j]:
            squared_distances[i] = training.squared_distances[j]
            knn_distances[i] = training.knn_distances[j]
            j += 1
        else:
            other_indices[i - j] = i
    computed = compute_case_distances(model, _take_submatrix(x, np.arange(len(x)), other_indices))
    for j in range(len(other_indices)):
        squared_distances[other_indices[j]] = computed.squared_distances[j]
        knn_distances[other_indices[j]] = computed.knn_distances[j]
    return CaseDistances(x, squared_distances, knn_distances)


@register_fastmath_helper
def _find_complete_rows(z: np.ndarray, variable_indices: np.ndarray) -> np.ndarray:
    """Return the rows at which none of the variables `variable_indices` of `z` is NaN."""
    case_count = z.shape[1]
    sums = np.zeros(case_count)
    rows = np.empty(case_count, np.uint32)
    n = uint64(0)
    for j in variable_indices:
        for i in range(case_count):
            sums[i] += z[j, i]  # One NaN makes the sum NaN.
    for i in range(case_count):
        rows[n] = i
        n += uint64(sums[i] == sums[i])
    return rows[:n]


@register_fastmath_helper
def _take_submatrix(z: np.ndarray, variable_indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a contiguous copy of `z` at `variable_indices` and the ascending `rows`."""
    x = np.empty((len(variable_indices), len(rows)))
    for a in range(len(variable_indices)):
        values = z[variable_indices[a]]
        if len(rows) == len(values):  # A plain copy is much faster.
            for i in range(len(rows)):
                x[a, i] = values[i]
        else:
            for i in range(len(rows)):
                x[a, i] = values[rows[i]]
    return x
