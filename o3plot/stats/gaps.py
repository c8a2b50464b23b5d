"""Univariate gap tests, which separate a column's inliers from its gross errors.

The inliers are the narrowest run of the sorted values that contains the majority, and that wide gaps
separate from the other values. docs/robust.md gives the rule.
"""

from collections.abc import Sequence
from itertools import product
from math import erfc, exp, log, sqrt

import numpy as np

from ..screening import parameters
from .scales import choose_scale, compute_skewness, estimate_step, sample_evenly, sort_observed


def get_max_outlier_count(case_count: int, stratum_size: int = 0) -> int:
    """Return how many of `case_count` cases can be flagged for one cause. More form an anomaly cluster.

    `stratum_size` also counts the incomplete cases, if any. Robust's kernel compiles this function.
    """
    base_count = parameters.BASE_OUTLIER_COUNT * case_count // max(stratum_size, case_count, 1)
    count = max(base_count, int(parameters.BASE_OUTLIER_FRACTION * case_count))
    return max(1, min(int(parameters.MAX_OUTLIER_FRACTION * case_count), count))


def is_swapped_pair(outlier_values: Sequence[np.ndarray], inlier_values: Sequence[np.ndarray]) -> bool:
    """Return whether each of two variables' `outlier_values` are typical of the other's `inlier_values`."""
    for values, other_inliers in zip(outlier_values, inlier_values[::-1]):
        if not len(values) or not len(other_inliers):
            return False
        low, high = np.quantile(other_inliers, parameters.TYPICAL_QUANTILES)
        if not low <= np.median(values) <= high:
            return False
    return True


def find_inlier_values(sorted_values: np.ndarray, alpha: float, has_zero: bool = True) -> np.ndarray:
    """Return `sorted_values` without the values beyond a gap, or with an impossible sign.

    `alpha` bounds the probability of a gap at either end of a Gaussian variable. `has_zero` is False for
    dates and ranks, which have no true zero and so no ratios.
    """
    inliers = trim_at_gaps(sorted_values, alpha, has_zero)
    if not has_zero:
        return inliers
    return _drop_impossible_nonpositives(inliers, _get_min_inlier_count(len(sorted_values)), alpha)


def find_far_dates(days: np.ndarray) -> np.ndarray:
    """Return the rows of `days` beyond a wide gap of about a year or more. A shorter gap may be a pause."""
    sorted_days = sort_observed(days)
    if not len(sorted_days):
        return np.empty(0, np.intp)
    inliers = trim_at_gaps(sorted_days, parameters.GROSS_ERROR_ALPHA, has_zero=False)
    min_gap = parameters.MIN_DATE_GAP_DAYS
    return np.flatnonzero((days < inliers[0] - min_gap) | (days > inliers[-1] + min_gap))


def _get_min_inlier_count(case_count: int) -> int:
    return case_count - int(parameters.MAX_GROSS_ERROR_FRACTION * case_count)


def trim_at_gaps(sorted_values: np.ndarray, alpha: float, has_zero: bool = True) -> np.ndarray:
    """Return the narrowest run of `sorted_values` that has a significant gap at each trimmed end."""
    n = len(sorted_values)
    max_trimmed_count = n - _get_min_inlier_count(n)
    if not max_trimmed_count:
        return sorted_values
    low_counts = _find_candidate_cuts(sorted_values, max_trimmed_count, has_zero)
    high_counts = _find_candidate_cuts(sorted_values[::-1], max_trimmed_count, has_zero)
    for low_count, high_count in sorted(product(low_counts, high_counts), key=sum, reverse=True):
        inliers = sorted_values[low_count : n - high_count]
        sides = [(inliers[::-1], sorted_values[:low_count][::-1]), (inliers, sorted_values[n - high_count :])]
        if low_count + high_count <= max_trimmed_count and all(
            _is_significant_gap(inner, outer, alpha, has_zero) for inner, outer in sides if len(outer)
        ):
            break
    return inliers


def _find_candidate_cuts(values: np.ndarray, max_count: int, has_zero: bool) -> list[int]:
    """Return 0, and the number of `values` before each gap that may be wide enough, up to `max_count`."""
    cuts = {0}
    for scaled in _get_scaled_values(values, has_zero):
        # The smallest range that the inliers after each gap can have.
        min_ranges = np.abs(scaled[len(scaled) - max_count :] - scaled[1 : max_count + 1])
        is_wide = np.abs(np.diff(scaled[: max_count + 1])) > parameters.MIN_GAP_RATIO * min_ranges
        cuts.update((np.flatnonzero(is_wide) + 1).tolist())
    return sorted(cuts)


def _get_scaled_values(values: np.ndarray, has_zero: bool) -> list[np.ndarray]:
    """Return `values` and, if `has_zero`, their logarithms, which are NaN for nonpositive values."""
    return [values, np.log(np.where(values > 0, values, np.nan))] if has_zero else [values]


def _is_significant_gap(inliers: np.ndarray, outliers: np.ndarray, alpha: float, has_zero: bool) -> bool:
    """Return whether the gap between `inliers[-1]` and `outliers[0]` marks gross errors.

    Parameters
    ----------
    inliers : the values on the inner side, sorted towards the gap
    outliers : the values on the outer side, sorted away from the gap
    alpha : the significance level
    has_zero : whether the gap is also tested on the log scale
    """
    endpoints = np.array([inliers[0], inliers[-1], outliers[0]])
    smaller, larger = np.sort(np.abs(endpoints[1:]))
    step = estimate_step(np.sort(inliers))
    exceeds_rounding = 0 < parameters.MIN_GAP_STEPS * step < abs(endpoints[2] - endpoints[1])
    if not (exceeds_rounding or (has_zero and 0 < parameters.MIN_GAP_FACTOR * smaller < larger)):
        return False
    # Small samples have wide gaps by chance. This is an upper bound on Dixon's ratio test.
    min_ratio = max(parameters.MIN_GAP_RATIO, (len(inliers) / alpha) ** (1 / (len(inliers) - 1)) - 1)
    is_wide = [
        abs(outlier - edge) > min_ratio * abs(edge - start)
        for start, edge, outlier in _get_scaled_values(endpoints, has_zero)
    ]
    if is_wide[0] and not (has_zero and _is_in_long_tail(inliers, outliers)):
        return True
    is_wide_on_log_scale = any(is_wide[1:])
    if not is_wide_on_log_scale or outliers[0] > inliers[-1]:
        return is_wide_on_log_scale
    # A variable that reaches zero has wide gaps among its lowest logarithms. So test the probability that
    # Gaussian inliers leave the gap empty, times the probability that the outliers are so close to zero.
    spread = max((inliers / larger).std(), np.finfo(float).eps)
    expected_count = len(inliers) * erfc(((inliers / larger).mean() - 1) / spread / sqrt(2)) / 2
    return outliers[-1] > 0 and exp(-expected_count) * (smaller / larger) ** len(outliers) < alpha


def _is_in_long_tail(inliers: np.ndarray, outliers: np.ndarray) -> bool:
    """Return whether a variable that is skewed towards the gap, as counts and doses are, could span it."""
    distinct = np.unique(inliers[inliers > 0])
    if not len(distinct) or outliers[0] < distinct[-1]:
        return False
    gap = outliers[0] - inliers[-1]
    if (
        parameters.SPARSE_INLIER_RATIO * np.count_nonzero(inliers) < len(outliers)
        and outliers[-1] - outliers[0] > gap
    ):
        return True  # The majority is zero, and the inliers include only the lowest nonzero values.
    if len(distinct) < parameters.MIN_LONG_TAIL_DISTINCT_COUNT:
        return False
    if np.median(distinct) - distinct[0] > (distinct[-1] - distinct[0]) / parameters.LONG_TAIL_MEDIAN_DIVISOR:
        return False
    tail = np.append(distinct[-parameters.LONG_TAIL_STEPS - 1 :], outliers[0])
    log_gap, *log_steps = np.diff(np.log(tail))[::-1]
    if gap > parameters.MAX_TAIL_RATIO * (inliers[-1] - inliers[0]):
        return bool(np.allclose(log_gap, log_steps[:2]))  # the next term of a geometric series
    return _compute_gap_probability(log_gap, np.array(log_steps), len(outliers)) > parameters.LONG_TAIL_ALPHA


def _compute_gap_probability(gap: float, steps: np.ndarray, outlier_count: int) -> float:
    """Return the probability of `gap` in an exponential tail, whose k-th spacing from the end is scale / k.

    `steps` are the spacings from the gap inwards, and `outlier_count` values lie beyond the gap.
    """
    scale = np.mean(steps * (outlier_count + 1 + np.arange(len(steps))))
    step_count = parameters.LONG_TAIL_STEPS
    return float((1 + outlier_count * gap / scale / step_count) ** -step_count)


def _drop_impossible_nonpositives(sorted_values: np.ndarray, min_count: int, alpha: float) -> np.ndarray:
    """Drop the zeros or negative values that the distribution rules out, if `min_count` are positive."""
    positives = sorted_values[sorted_values > 0]
    nonpositives = np.unique(sorted_values[sorted_values <= 0])
    nonpositive_count = len(sorted_values) - len(positives)
    if not nonpositive_count or len(positives) < min_count:
        return sorted_values
    if len(np.unique(positives)) <= parameters.MAX_DISCRETE_VALUES:
        return sorted_values
    probability = _compute_zero_gap_probability(positives, nonpositives, nonpositive_count)
    if probability < alpha / len(sorted_values):
        return positives

    # Values that continue through zero belong to the variable. Codes are integers.
    are_negative_integers = nonpositives[-1] < 0 and (nonpositives % 1 == 0).all()
    max_code_count = (
        parameters.MAX_DISCRETE_VALUES if are_negative_integers else parameters.MAX_NONPOSITIVE_CODE_COUNT
    )
    if probability > alpha and len(nonpositives) > max_code_count:
        return sorted_values

    low, median, high = np.quantile(positives, parameters.ONE_SIGMA_QUANTILES)
    spread = (high - low) / 2
    is_far = median > parameters.ZERO_DISTANCE * spread and positives[0] > parameters.ZERO_GAP * spread
    if is_far and nonpositive_count >= parameters.MIN_SHARED_COUNT:  # The sweep tests fewer, at its alpha.
        return positives

    nonnegatives = sorted_values[sorted_values >= 0]
    is_skewed = nonpositives[0] < 0 and _is_right_skewed(nonnegatives, alpha)
    if is_skewed and choose_scale([nonnegatives], exclude_point_masses=True).name == "log":
        return nonnegatives
    return sorted_values


def _is_right_skewed(sorted_values: np.ndarray, alpha: float) -> bool:
    """Return whether the skewness, whose Gaussian variance is 6 / n, is significant at `alpha`."""
    return compute_skewness(sorted_values) > sqrt(-2 * log(alpha) * 6 / len(sorted_values))


def _compute_zero_gap_probability(positives: np.ndarray, nonpositives: np.ndarray, case_count: int) -> float:
    """Return the probability of the gap around zero, or 1 unless `nonpositives` could be sign errors.

    `nonpositives` are the distinct values of `case_count` cases.
    """
    if (
        len(nonpositives) <= parameters.MAX_NONPOSITIVE_CODE_COUNT
        or nonpositives[-1] == 0
        or -np.median(nonpositives) < positives[0]
    ):
        return 1.0
    steps = np.diff(np.unique(positives)[: parameters.LONG_TAIL_STEPS + 1])
    return _compute_gap_probability(positives[0] - nonpositives[-1], steps, case_count)


def find_secondary_mode(values: np.ndarray, has_zero: bool) -> float:
    """Return the boundary of a second mode at the end of the sorted `values`, or NaN if there is none.

    A cluster of errors can be too close for the gap test, although each would be flagged in isolation.
    """
    n = min(len(values), parameters.MODE_SAMPLE_SIZE)
    sample = sample_evenly(values, n)
    min_mode_count = max(parameters.MIN_MODE_COUNT, int(parameters.MIN_MODE_FRACTION * n))
    cuts = np.arange(_get_min_inlier_count(n), n - min_mode_count + 1)  # candidate sizes of the main mode
    if not len(cuts):
        return np.nan
    best_separation = parameters.MIN_MODE_SEPARATION
    boundary = np.nan
    for scaled in _get_scaled_values(sample, has_zero):
        main_mean, main_spread = _compute_prefix_moments(scaled, cuts)
        mode_mean, mode_spread = _compute_prefix_moments(scaled[::-1], n - cuts)
        distance = np.abs(mode_mean - main_mean)
        gap = np.abs(scaled[cuts] - scaled[cuts - 1])
        is_separated = (
            (distance > parameters.MIN_MODE_DISTANCE * main_spread)
            & (gap > np.maximum(main_spread, mode_spread))
            & (main_spread > 0)
        )
        separation = np.divide(
            distance, main_spread + mode_spread, out=np.zeros(len(cuts)), where=is_separated
        )
        separation -= parameters.MODE_SEPARATION_PENALTY / np.sqrt(n - cuts)
        cut = cuts[separation.argmax()]
        if (
            separation.max() > best_separation
            and len(np.unique(sample[:cut])) > parameters.MAX_DISCRETE_VALUES
        ):
            best_separation = separation.max()
            boundary = sample[cut - 1] / 2 + sample[cut] / 2
    return boundary


def _compute_prefix_moments(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of `values[:count]`, for each of `counts`."""
    unit = np.fmax.reduce(np.abs(values - values[0])) or 1.0  # so that no square overflows
    offsets = (values - values[0]) / unit
    mean, mean_square = (np.cumsum(offsets**power)[counts - 1] / counts for power in (1, 2))
    return unit * mean + values[0], unit * np.sqrt(np.maximum(mean_square - mean**2, 0))
