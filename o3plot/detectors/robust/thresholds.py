"""Robust's distance, isolation and value tests on one subset.

`fit_subset_model` sets their thresholds, and `update_severity` compares any cases with them. This code is
compiled. `x` is always z-scores, variables x complete cases. An infinite threshold flags nothing.
"""

from math import isnan, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from ..._utils.jit import register_fastmath_helper
from ...screening import parameters
from ...stats.gaps import get_max_outlier_count
from ..kernels.knn_grid import (
    NeighborGrid,
    build_neighbor_grid,
    compute_knn_distances,
    find_largest_knn_distances,
)
from ..kernels.order_statistics import select_kth, select_largest
from .covariance import (
    Ellipsoid,
    chi2_to_squared_distance,
    compute_squared_distances,
    fit_covariance,
    project_centered,
)
from .critical_values import CriticalValues, Trimming

register_fastmath_helper(get_max_outlier_count)


class CaseDistances(NamedTuple):
    """The z-scores of a set of cases, and their distances under a `SubsetModel`."""

    x: np.ndarray
    squared_distances: np.ndarray  # from the centre of the fit
    knn_distances: np.ndarray  # may be 0 where the distance is below every isolation threshold


class SubsetModel(NamedTuple):
    """The fit and thresholds of one subset. The last three fields are by level, loosest first."""

    ellipsoid: Ellipsoid
    training_distances: CaseDistances
    neighbor_grid: NeighborGrid  # of the training cases; empty if isolation is not tested
    case_count: int  # in the stratum, complete or not
    is_raw_scale: bool  # whether this is a transformed subset's second model, which only adds flags
    threshold_multiplier: float  # the small-sample inflation of every threshold
    distance_thresholds: np.ndarray
    isolation_thresholds: np.ndarray
    critical_residuals: np.ndarray  # A smaller residual contributes no severity.


@register_fastmath_helper
def fit_subset_model(
    x: np.ndarray, ridges: np.ndarray, trimming: Trimming, critical_values: CriticalValues, is_raw_scale: bool
) -> SubsetModel:
    """Fit the mean and covariance of one subset, and set the thresholds of its tests.

    Parameters
    ----------
    x : The z-scores of the training cases.
    ridges : Each variable's rounding variance.
    trimming, critical_values : The chi-square constants for this subset size.
    is_raw_scale : Whether `x` is the raw-scale view of a subset that has a transformed variable.
    """
    k, n = x.shape
    case_count = critical_values.case_count
    ellipsoid, squared_distances = fit_covariance(x, ridges, trimming)
    gap_multiplier = critical_values.gap_multiplier * (case_count / n) ** parameters.INCOMPLETE_CASE_EXPONENT
    critical_distances = np.empty(len(gap_multiplier))
    critical_residuals = np.empty(len(gap_multiplier))
    for level in range(len(gap_multiplier)):
        critical_distances[level] = sqrt(
            chi2_to_squared_distance(critical_values.distance_chi2[level], k, k, ellipsoid.support_count)
        )
        critical_residuals[level] = sqrt(
            chi2_to_squared_distance(critical_values.residual_chi2[level], 1, k, ellipsoid.support_count)
        )
    # The maximum number of cases above a gap.
    max_outliers = get_max_outlier_count(n, case_count)
    max_distance_outliers = (
        max_outliers if k == 1 else max(max_outliers, int(parameters.MAX_OUTLIER_FRACTION * n))
    )

    distance_thresholds = _compute_distance_thresholds(
        squared_distances, max_distance_outliers, critical_distances, gap_multiplier, is_raw_scale
    )
    tests_isolation = (
        2 <= k <= parameters.MAX_ISOLATION_VARIABLES
        and n >= parameters.MIN_ISOLATION_CASES
        and not is_raw_scale
    )
    grid = build_neighbor_grid(_whiten_cases(ellipsoid, x, n if tests_isolation else 0), squared_distances)
    isolation_thresholds, knn_distances = _compute_isolation_thresholds(
        grid, ellipsoid, squared_distances, ridges, max_outliers, gap_multiplier
    )
    threshold_multiplier = 1 + parameters.SMALL_SAMPLE_INFLATION * max(k - 2, 0) / n
    distance_thresholds *= threshold_multiplier
    isolation_thresholds *= threshold_multiplier
    training_distances = CaseDistances(x, squared_distances, knn_distances)
    return SubsetModel(
        ellipsoid,
        training_distances,
        grid,
        case_count,
        is_raw_scale,
        threshold_multiplier,
        distance_thresholds,
        isolation_thresholds,
        critical_residuals,
    )


@register_fastmath_helper
def compute_case_distances(model: SubsetModel, x: np.ndarray) -> CaseDistances:
    """Return the distances of the cases `x` under `model`. Each is independent of the other cases."""
    squared_distances = np.empty(x.shape[1])
    compute_squared_distances(model.ellipsoid, x, squared_distances)
    if not len(model.neighbor_grid.case_columns):
        return CaseDistances(x, squared_distances, np.zeros(len(squared_distances)))
    whitened = _whiten_cases(model.ellipsoid, x, len(squared_distances))
    knn_distances = compute_knn_distances(
        model.neighbor_grid, whitened, squared_distances, model.isolation_thresholds[0]
    )
    return CaseDistances(x, squared_distances, knn_distances)


@register_fastmath_helper
def update_severity(model: SubsetModel, distances: CaseDistances, severity: np.ndarray) -> None:
    """Raise `severity` (levels x cases) to each case's largest ratio of score to threshold in any test."""
    x, squared_distances, knn_distances = distances
    # The distance and isolation tests.
    min_severity = 1.0 if model.is_raw_scale else 0.0
    for level in range(len(severity)):
        distance_scale = 1 / model.distance_thresholds[level]
        isolation_scale = 1 / model.isolation_thresholds[level]
        for i in range(len(squared_distances)):
            distance_ratio = sqrt(squared_distances[i]) * distance_scale
            isolation_ratio = knn_distances[i] * isolation_scale
            ratio = max(
                distance_ratio if distance_ratio >= min_severity else 0.0,
                isolation_ratio if isolation_ratio >= 1 else 0.0,
            )
            severity[level, i] = max(severity[level, i], ratio)

    # The value test.
    critical_residuals = model.critical_residuals
    rows = _find_candidate_rows(squared_distances, len(x), critical_residuals[0])
    candidate_x = x[:, rows]
    candidate_distances = squared_distances[rows]
    for variable in range(len(x) if len(rows) else 0):
        weights = _compute_precision_row(model.ellipsoid, variable)
        if model.is_raw_scale and 1 / weights[variable] > parameters.MAX_FORMULA_RESIDUAL_VARIANCE:
            continue
        residuals = _compute_residuals(
            candidate_x, candidate_distances, model.ellipsoid.center, weights, variable
        )
        for side in (-1, 1):
            threshold = np.nan  # Computed on demand: it is slow, and most tails have no candidate.
            for i in range(len(rows)):
                magnitude = sqrt(max(side * residuals[i], 0.0))
                for level in range(len(severity)):
                    if magnitude >= critical_residuals[level]:
                        if isnan(threshold):
                            threshold = _compute_value_threshold(model, weights, variable, side)
                        level_threshold = max(threshold, critical_residuals[level])
                        ratio = magnitude / (model.threshold_multiplier * level_threshold)
                        severity[level, rows[i]] = max(severity[level, rows[i]], ratio)


@register_fastmath_helper
def _compute_gap_threshold(
    top_scores: np.ndarray,
    max_outliers: int,
    min_threshold: float,
    gap_multiplier: float,
    tail_scales: float,
    min_gap: float,
) -> float:
    """Return the score at which the lowest wide gap becomes wide, or the top gap would if none is.

    Parameters
    ----------
    top_scores : The largest scores, descending.
    max_outliers : The maximum number of scores above a gap.
    min_threshold : A lower bound on the result.
    gap_multiplier : Scales the width that a gap needs.
    tail_scales : That width, in tail scales of the scores below the gap.
    min_gap : A lower bound on that width.
    """
    threshold = np.inf
    for count_above in range(1, max_outliers + 1):
        end = min(count_above + parameters.TAIL_WINDOW, len(top_scores) - 1)
        excess = 0.0
        for rank in range(count_above, end):
            excess += top_scores[rank] - top_scores[end]
        top_multiplier = max(parameters.TOP_GAP_MULTIPLIER * gap_multiplier / sqrt(count_above), 1.0)
        gap = max(tail_scales * excess / (end - count_above), min_gap)
        boundary = max(top_scores[count_above] + gap_multiplier * gap * top_multiplier, min_threshold)
        if count_above == 1 or top_scores[count_above - 1] > boundary:
            threshold = boundary
    return threshold


@register_fastmath_helper
def _compute_distance_thresholds(
    squared_distances: np.ndarray,
    max_outliers: int,
    critical_distances: np.ndarray,
    gap_multipliers: np.ndarray,
    is_raw_scale: bool,
) -> np.ndarray:
    """Return the distance test's threshold at each level: the end of a wide gap in the distances.

    Parameters
    ----------
    squared_distances : The training cases' squared distances from the fit.
    max_outliers : The maximum number of cases above a gap.
    critical_distances : The lower bound on the threshold, by level.
    gap_multipliers : The factor on the width that a gap needs, by level.
    is_raw_scale : Whether to seek the gap in the logarithms of the distances.
    """
    candidate_count = 0
    min_squared_distance = critical_distances[0] * critical_distances[0]
    for i in range(len(squared_distances)):
        candidate_count += 1 if squared_distances[i] > min_squared_distance else 0
    max_outliers = max(1, min(candidate_count, max_outliers))
    top_scores = select_largest(
        squared_distances, min(len(squared_distances), max_outliers + parameters.TAIL_WINDOW + 1)
    )
    thresholds = np.empty(len(critical_distances))
    for rank in range(len(top_scores)):
        top_scores[rank] = log1p(sqrt(top_scores[rank])) if is_raw_scale else sqrt(top_scores[rank])
    tail_scales = parameters.RAW_SCALE_GAP if is_raw_scale else parameters.DISTANCE_GAP
    min_gap = parameters.MIN_RAW_SCALE_GAP if is_raw_scale else parameters.MIN_DISTANCE_GAP
    for level in range(len(thresholds)):
        min_threshold = log1p(critical_distances[level]) if is_raw_scale else critical_distances[level]
        threshold = _compute_gap_threshold(
            top_scores, max_outliers, min_threshold, gap_multipliers[level], tail_scales, min_gap
        )
        thresholds[level] = np.expm1(threshold) if is_raw_scale else threshold
    return thresholds


@register_fastmath_helper
def _compute_value_threshold(model: SubsetModel, weights: np.ndarray, variable: int, side: int) -> float:
    """Return the value test's threshold, far beyond one tail of the training cases' residuals.

    Parameters
    ----------
    model : The fitted model.
    weights, variable : The tested variable's row of the precision matrix, and its index.
    side : -1 for the lower tail, or 1 for the upper.
    """
    x, squared_distances, _ = model.training_distances
    residuals = _compute_residuals(x, squared_distances, model.ellipsoid.center, weights, variable)
    n = len(residuals)
    start = int(parameters.TAIL_START_RANK * n / model.case_count + 0.5)
    start += int(parameters.TAIL_START_FRACTION * n)
    start = min(
        min(max(start, parameters.MIN_TAIL_START_RANK), parameters.MAX_TAIL_START_RANK),
        n // parameters.TAIL_START_DIVISOR,
    )
    end = min(parameters.TAIL_END_MULTIPLIER * (start + 1), n // parameters.TAIL_END_DIVISOR)
    outer = sqrt(max(side * select_kth(residuals, n - 1 - start if side > 0 else start), 0.0))
    inner = sqrt(max(side * select_kth(residuals, n - 1 - end if side > 0 else end), 0.0))
    tail_scale = (outer - inner) / log((end + 0.5) / (start + 0.5))
    return (1 + parameters.VALUE_MARGIN) * outer + parameters.VALUE_TAIL_SCALES * tail_scale


@register_fastmath_helper
def _find_candidate_rows(squared_distances: np.ndarray, k: int, critical_residual: float) -> np.ndarray:
    """Return the rows whose distance on `k` variables allows a residual of `critical_residual`."""
    count = 0
    # The bound is attained when the residual accounts for the whole distance.
    min_squared_distance = (
        critical_residual * critical_residual * parameters.DISCOUNT_DF / (parameters.DISCOUNT_DF + k - 1)
    )
    for i in range(len(squared_distances)):
        count += 1 if squared_distances[i] >= min_squared_distance else 0
    rows = np.empty(count, np.int64)
    i = 0
    for j in range(count):
        while squared_distances[i] < min_squared_distance:
            i += 1
        rows[j] = i
        i += 1
    return rows


@register_fastmath_helper
def _compute_residuals(
    x: np.ndarray, squared_distances: np.ndarray, center: np.ndarray, weights: np.ndarray, variable: int
) -> np.ndarray:
    """Return the signed squares of one variable's standardized residuals on the other variables.

    Each is discounted by the case's distance on those other variables.

    Parameters
    ----------
    x, squared_distances : The cases, and their squared distances from the fit.
    center : The centre of the fit.
    weights, variable : The variable's row of the precision matrix, and its index.
    """
    residuals = np.empty(len(squared_distances))
    project_centered(x, center, weights, residuals)
    variance = 1 / weights[variable]
    expected_denominator = parameters.DISCOUNT_DF + len(x) - 1
    for i in range(len(residuals)):
        signed_square = variance * residuals[i] * abs(residuals[i])
        denominator = parameters.DISCOUNT_DF + abs(squared_distances[i] - abs(signed_square))
        residuals[i] = signed_square * expected_denominator / denominator
    return residuals


@register_fastmath_helper
def _compute_precision_row(ellipsoid: Ellipsoid, variable: int) -> np.ndarray:
    """Return row `variable` of the inverse covariance. Its diagonal entry is 1 / residual variance."""
    whitening_matrix = ellipsoid.whitening_matrix
    row = np.zeros(len(whitening_matrix))
    for a in range(variable, len(whitening_matrix)):
        for b in range(a + 1):
            row[b] += whitening_matrix[a, variable] * whitening_matrix[a, b]
    return row


@register_fastmath_helper
def _compute_isolation_thresholds(
    grid: NeighborGrid,
    ellipsoid: Ellipsoid,
    squared_distances: np.ndarray,
    ridges: np.ndarray,
    max_outliers: int,
    gap_multipliers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Set the isolation test's thresholds at the end of a wide gap in the log neighbour distances.

    Parameters
    ----------
    grid : The whitened training cases. If it is empty, the thresholds are infinite.
    ellipsoid, squared_distances : The fit, and the cases' squared distances from it.
    ridges : Each variable's rounding variance.
    max_outliers : The maximum number of cases above a gap.
    gap_multipliers : The factor on the width that a gap needs, by level.

    Returns
    -------
    thresholds : The threshold at each level.
    knn_distances : The neighbour distances of the most isolated cases, and 0 for the others.
    """
    k = len(ridges)
    thresholds = np.empty(len(gap_multipliers))
    knn_distances = np.zeros(len(squared_distances))
    if not len(grid.case_columns):
        thresholds[:] = np.inf
        return thresholds, knn_distances
    squared_step = 0.0  # Rounded values differ by one step in each variable without being isolated.
    for a in range(k):
        precision = _compute_precision_row(ellipsoid, a)[a]
        squared_step += parameters.ROUNDING_VARIANCE_DIVISOR * ridges[a] * precision
    top_count = min(len(squared_distances), parameters.MAX_ISOLATED_COUNT + parameters.TAIL_WINDOW + 1)
    floor = max(squared_step, parameters.KNN_DISTANCE_FLOOR * parameters.KNN_DISTANCE_FLOOR)
    top_scores, rows = find_largest_knn_distances(grid, squared_distances, floor, top_count)
    for rank in range(top_count):
        if rows[rank] >= 0:
            knn_distances[rows[rank]] = sqrt(top_scores[rank])
        top_scores[rank] = log(top_scores[rank]) / 2
    max_outliers = min(max_outliers, parameters.MAX_ISOLATED_COUNT)
    min_gap = parameters.MIN_ISOLATION_GAP / k
    min_threshold = log(parameters.MIN_ISOLATED_DISTANCE)
    for level in range(len(thresholds)):
        log_threshold = _compute_gap_threshold(
            top_scores, max_outliers, min_threshold, gap_multipliers[level], parameters.ISOLATION_GAP, min_gap
        )
        thresholds[level] = np.exp(log_threshold)
    return thresholds, knn_distances


@register_fastmath_helper
def _whiten_cases(ellipsoid: Ellipsoid, x: np.ndarray, n: int) -> np.ndarray:
    """Return the first `n` cases of `x` in the coordinates in which `ellipsoid` is the unit sphere."""
    whitened = np.empty((len(x), n))
    for a in range(len(x)):
        project_centered(x, ellipsoid.center, ellipsoid.whitening_matrix[a, : a + 1], whitened[a])
    return whitened
