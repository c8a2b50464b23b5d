"""The rule of docs/robust.md in plain NumPy and SciPy, one subset at a time.

It shares no code with the package. It estimates a variable's shape from all of its values, as the package
does for up to 1,000.
"""

from math import comb, log

import numpy as np
from scipy import stats
from scipy.spatial import cKDTree


def score_robust(x, alpha=0.05, variable_count=None):
    """Return scores and flags on the n x k subset `x` of `variable_count` variables. NaN is missing."""
    score, severity = compute_robust_severity(x, alpha, variable_count or x.shape[1])
    return score, severity >= 1


def compute_robust_severity(x, alpha, variable_count):
    """Return each case's distance and severity, as a 2 x n array with NaN for untested cases."""
    in_point_mass = x == [_find_point_mass(column[~np.isnan(column)]) for column in x.T]
    scores = _score_continuous_cases(
        np.where(in_point_mass, np.nan, x), (x == 0).any(axis=0), alpha, variable_count
    )
    is_continuous = ~in_point_mass.any(axis=0)
    is_unscored = np.isnan(scores[0]) & ~np.isnan(x).any(axis=1)
    if is_continuous.any() and not is_continuous.all():
        scores[:, is_unscored] = compute_robust_severity(x[:, is_continuous], alpha, variable_count)[
            :, is_unscored
        ]
    elif not np.isnan(scores).all():
        scores[:, is_unscored] = 0
    return scores


def _estimate_step(values):
    """Return the recording precision: a low quantile of the gaps between distinct `values`."""
    return np.quantile(np.diff(np.unique(values)), 0.1, method="lower")


def _find_point_mass(values):
    """Return the value at which `values` have a point mass, or NaN."""
    distinct, counts = np.unique(values, return_counts=True)
    is_peak = counts >= 5 * np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    if len(distinct) <= 8:
        is_peak &= (distinct == 0) & (distinct[0] == 0) & (distinct[1] > 5 * _estimate_step(values))
    if is_peak[counts.argmax()] and counts.max() >= 0.15 * len(values):
        return distinct[counts.argmax()]
    return 0 if is_peak[0] and distinct[0] == 0 and counts[0] >= max(5, len(values) / 100) else np.nan


def _standardize_column(column, scale):
    """Return the robust z-scores of `scale(column)`, and the ridge that allows for rounding."""
    values = column[~np.isnan(column)]
    center = np.median(scale(values))
    rounding_variance = np.mean((scale(values + _estimate_step(values)) - scale(values)) ** 2) / 6
    variance = (np.quantile(np.abs(scale(values) - center), 0.7) / 1.036) ** 2 + rounding_variance
    return (scale(column) - center) / np.sqrt(variance), rounding_variance / variance


def _choose_scale(column, has_zero):
    """Return the transform (identity, square root or log) that makes `column` closest to Gaussian."""
    values = column[~np.isnan(column)]
    low, high = np.quantile(values, [0.15, 0.85])
    if (
        values.min() < 0
        or len(set(values)) <= (5 if has_zero else 8)
        or high <= 1.4 * (low + _estimate_step(values))
    ):
        return np.positive
    if stats.skew(values) < 1.645 * np.sqrt(6 / len(values)):
        return np.positive
    expected = stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values))

    def compute_loss(scale):
        error = _standardize_column(values, scale)[0] - expected
        penalty = 0 if scale is np.positive else 0.01 + 3 / len(values)
        return np.mean(1 - np.maximum(0, 1 - error**2) ** 3) + penalty

    return min(
        [np.positive, np.sqrt, lambda v: np.log(v + (_estimate_step(values) if has_zero else 0))],
        key=compute_loss,
    )


def _score_continuous_cases(x, has_zero, alpha, variable_count):
    """Return the distances and severities of the complete cases, as in `compute_robust_severity`.

    Parameters
    ----------
    x : the subset, with NaN in its point masses.
    has_zero : per variable, whether it contains a zero.
    alpha : the familywise significance level.
    variable_count : the number of variables in the whole table.
    """
    case_count, k = x.shape
    scores = np.full((2, case_count), np.nan)
    rows = ~np.isnan(x).any(axis=1)
    n = rows.sum()
    if n < 2 * k + 6:
        return scores
    neg_log_alpha = -log(alpha / (k * (k + 1) * comb(variable_count, k)))
    tail_probability = np.exp(-neg_log_alpha) / case_count
    gap_multiplier = (neg_log_alpha / 7) ** 0.5 * (case_count / n) ** 0.2
    max_outliers = max(1, min(n // 4, max(20 * n // case_count, n // 16)))
    max_distant = max_outliers if k == 1 else max(max_outliers, n // 4)
    inflation = 1 + 4 * max(k - 2, 0) / n
    scales = [_choose_scale(column, zero) for column, zero in zip(x.T, has_zero)]

    centered, covariance, ridges, support_count = _fit_covariance(x, rows, scales)
    distance = np.sqrt(_compute_squared_distances(centered, covariance))
    min_threshold = _compute_critical_distance(tail_probability, k, k, support_count)
    threshold = inflation * _compute_gap_threshold(
        distance, max_distant, min_threshold, gap_multiplier, 6, 2.1
    )
    residual_severity = _compute_residual_severity(
        centered, covariance, support_count, neg_log_alpha, case_count, is_raw_scale=False
    )
    severities = [distance / threshold, residual_severity / inflation]
    if 2 <= k <= 4 and n >= 40:
        whitened = centered @ np.linalg.cholesky(np.linalg.inv(covariance))
        floor = max(0.1, np.sqrt(6 * ridges @ np.diag(np.linalg.inv(covariance))))
        knn_distance = np.maximum(cKDTree(whitened).query(whitened, 5)[0][:, 4], floor)
        log_threshold = _compute_gap_threshold(
            np.log(knn_distance), min(max_outliers, 10), log(0.7), gap_multiplier, 2.25, 1.4 / k
        )
        threshold = inflation * np.exp(log_threshold)
        severities.append(np.where(knn_distance >= threshold, knn_distance / threshold, 0))
    if any(scale is not np.positive for scale in scales):
        centered, covariance, _, support_count = _fit_covariance(x, rows, [np.positive] * k)
        raw_distance = np.sqrt(_compute_squared_distances(centered, covariance))
        min_threshold = np.log1p(_compute_critical_distance(tail_probability, k, k, support_count))
        log_threshold = _compute_gap_threshold(
            np.log1p(raw_distance), max_distant, min_threshold, gap_multiplier, 5, 0.5
        )
        threshold = inflation * np.expm1(log_threshold)
        severities.append(np.where(raw_distance >= threshold, raw_distance / threshold, 0))
        residual_severity = _compute_residual_severity(
            centered, covariance, support_count, neg_log_alpha, case_count, is_raw_scale=True
        )
        severities.append(residual_severity / inflation)
    scores[:, rows] = distance, np.max(severities, axis=0)
    return scores


def _compute_squared_distances(centered, covariance):
    return (np.linalg.solve(covariance, centered.T).T * centered).sum(axis=1)


def _compute_critical_distance(tail_probability, df, k, support_count):
    """Return the distance from a fit that a Gaussian case exceeds with a given probability.

    Parameters
    ----------
    tail_probability : that probability.
    df : the number of dimensions in which the distance is measured.
    k : the number of variables in the fit.
    support_count : the number of cases in the fit.
    """
    return np.sqrt(
        (support_count - 1 / support_count)
        * np.expm1(stats.chi2.isf(tail_probability, df) / (support_count - 1 - k + df / 2))
    )


def _fit_covariance(x, rows, scales):
    """Return the centered complete cases, the robust covariance, the ridges and the support size."""
    z, ridges = map(np.array, zip(*map(_standardize_column, x.T, scales)))
    z = z.T[rows]
    n, k = z.shape
    squared_distances = (z**2).max(axis=1)
    support_count = n
    for is_concentration_step in (True, True, False, False) if k > 1 else (False, False):
        support_size = max(int(0.8 * n), n // 2 + k + 1)
        limit = (
            np.sort(squared_distances)[support_size - 1]
            if is_concentration_step
            else _compute_critical_distance(0.001, k, k, support_count) ** 2
        )
        support = z[squared_distances <= limit * (1 + 1e-6)]
        support_count = len(support)
        fraction = min(int(1000 * (support_count / n)) / 1000, 0.999) if is_concentration_step else 0.999
        factor = fraction / stats.chi2.cdf(stats.chi2.ppf(fraction, k), k + 2)
        min_ridge = 1e-9 * (1 + support.var(axis=0, ddof=1) + support.mean(axis=0) ** 2)
        covariance = factor * np.cov(support.T) + np.diag(ridges + min_ridge)
        centered = z - support.mean(axis=0)
        squared_distances = _compute_squared_distances(centered, covariance)
    return centered, covariance, ridges, support_count


def _compute_gap_threshold(scores, max_outliers, min_threshold, gap_multiplier, tail_multiplier, min_gap):
    """Return the lowest threshold that a gap in the top scores passes, or else that of the top score.

    Parameters
    ----------
    scores : one score per case.
    max_outliers : the maximum number of scores above the gap.
    min_threshold : the lower bound of the threshold.
    gap_multiplier : the factor on the required gap, for the level and for missing cases.
    tail_multiplier : the required gap, in mean excesses of the scores below it.
    min_gap : the lower bound of the required gap, before `gap_multiplier`.
    """
    descending = np.sort(scores)[::-1]
    thresholds = []
    for outlier_count in range(1, max_outliers + 1):
        window = descending[outlier_count : outlier_count + 31]
        required_gap = (
            gap_multiplier
            * max(tail_multiplier * np.mean(window[:-1] - window[-1]), min_gap)
            * max(1.45 * gap_multiplier / outlier_count**0.5, 1)
        )
        thresholds.append(max(window[0] + required_gap, min_threshold))
    return min(
        (threshold for threshold, score in zip(thresholds, descending) if score > threshold),
        default=thresholds[0],
    )


def _compute_residual_severity(centered, covariance, support_count, neg_log_alpha, case_count, is_raw_scale):
    """Return each case's largest conditional residual, relative to a threshold from the residuals' tail.

    Parameters
    ----------
    centered, covariance, support_count : the fit, from `_fit_covariance`.
    neg_log_alpha : minus the log of the subset's significance level.
    case_count : the number of cases, incomplete ones included.
    is_raw_scale : whether to test only the variables that the others determine almost exactly.
    """
    n, k = centered.shape
    precision = np.linalg.inv(covariance)
    severity = np.zeros(n)
    start = min(max(int(4 * n / case_count + 0.5) + n // 100, 2), 25, n // 8)
    end = min(7 * (start + 1), n // 3)
    min_threshold = _compute_critical_distance(np.exp(-neg_log_alpha) / (case_count * k), 1, k, support_count)
    for j in range(k):
        if is_raw_scale and 1 / precision[j, j] > 0.01:
            continue
        residual = centered @ precision[j] / np.sqrt(precision[j, j])
        residual *= np.sqrt(
            (8 + k - 1) / (8 + _compute_squared_distances(centered, covariance) - residual**2)
        )
        for signed in (residual, -residual):
            outer, inner = np.maximum(np.sort(signed)[::-1][[start, end]], 0)
            margin = 0.1 * outer + 6.6 * (outer - inner) / log((end + 0.5) / (start + 0.5))
            threshold = max(min_threshold, outer + margin)
            severity = np.maximum(severity, np.where(signed > min_threshold, signed / threshold, 0))
    return severity
