"""Prediction of a value from its subject's visits before and after it.

In the private functions, the arrays are sorted by `subjects` and then by the time `t`, and have no NaN. `x`
is the detrended variable. `a` and `b` index the earlier and the later visit that predict a value.
"""

import numpy as np
import pandas as pd

from ..schema.design import Design
from ..stats.leave_one_out import compute_loo_median, compute_quantile, compute_spread
from . import parameters


def predict_from_neighbors(y: np.ndarray, design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, per case, the expected value, the residual's standard error, and whether it is attributable.

    The standard error is in standard deviations of a single value. Steps and bends are not attributable.
    """
    expected = np.full(len(y), np.nan)
    standard_error = np.ones(len(y))
    is_attributable = np.zeros(len(y), bool)
    rows = design.sorted_rows[~np.isnan(y[design.sorted_rows])]
    visit_counts = np.bincount(design.subject_ids[rows])[design.subject_ids[rows]]
    rows = rows[visit_counts >= parameters.MIN_VISIT_COUNT]
    if len(rows) < parameters.MIN_RESIDUAL_COUNT:
        return expected, standard_error, is_attributable
    subjects = design.subject_ids[rows]
    t = design.times[rows]
    trend = _estimate_shared_trend(y[rows], subjects, t)
    x = y[rows] - trend

    # The first pass finds probable errors, which the second does not use as predictors.
    magnitudes, is_local_maximum = _find_residual_maxima(x, subjects, t)
    spread = compute_spread(magnitudes)
    is_excluded = is_local_maximum & (magnitudes > parameters.MAX_PREDICTOR_SPREADS * spread + 1e-9)
    is_excluded &= np.bincount(subjects, ~is_excluded)[subjects] >= 3  # Each visit needs two others.
    a, b = _find_neighbors(subjects, ~is_excluded)
    fitted, fit_error = _interpolate_linear(x, t, a, b)
    span = np.maximum(t, t[b]) - np.minimum(t, t[a])
    fit_error *= np.sqrt(np.maximum(1, span / compute_quantile(span, 0.5)))  # Variance grows with the span.
    fit_error[(t < t[a]) | (t > t[b])] *= parameters.ENDPOINT_ERROR_MULTIPLIER
    expected[rows] = fitted + trend
    standard_error[rows] = fit_error
    indices = np.flatnonzero(is_local_maximum & (magnitudes > spread))
    is_attributable[rows[indices]] = _is_isolated_deviation(x, subjects, t, indices, a[indices], b[indices])
    return expected, standard_error, is_attributable


def _estimate_shared_trend(y: np.ndarray, subjects: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return each subject's path at the other subjects' median slope; zeros if that predicts no better."""
    is_first = np.r_[True, subjects[1:] != subjects[:-1]]
    subject_count = np.count_nonzero(is_first)
    if subject_count < parameters.MIN_TREND_SUBJECTS:
        return np.zeros(len(y))
    knots = np.sort(pd.unique(t))
    if len(y) < parameters.MIN_TREND_SUBJECTS * len(knots):  # Each subject has its own times.
        knot_count = min(len(y) // parameters.MIN_BIN_SIZE, parameters.MAX_TREND_KNOTS) + 2
        knots = np.unique(np.quantile(t, np.linspace(0, 1, knot_count), method="lower"))
    subject_ranks = is_first.cumsum() - 1
    stride = -(-subject_count // parameters.TREND_SAMPLE_SUBJECTS)
    indices = np.flatnonzero(~is_first & (subject_ranks % stride == 0))
    start = t[indices - 1]
    end = t[indices]
    changes = y[indices] - y[indices - 1]
    intervals = np.searchsorted(knots, (start + end) / 2 - 1e-12).clip(1) - 1
    slopes = pd.Series(changes / (end - start))
    median_slopes = (
        slopes.groupby(intervals).median().reindex(range(len(knots) - 1)).ffill().bfill().to_numpy()
    )
    curve = np.interp(t, knots, np.r_[0, np.cumsum(median_slopes * np.diff(knots))])

    # In an interval to whose median a subject contributed, use the leave-one-out median instead.
    loo_slopes = np.nan_to_num(compute_loo_median(slopes.to_numpy(), intervals)[0])
    overlap = np.minimum(end, knots[intervals + 1]) - np.maximum(start, knots[intervals])
    correction = np.zeros(len(y))
    correction[indices] = (loo_slopes - median_slopes[intervals]) * overlap
    correction = correction.cumsum()
    trend = curve + correction - correction[is_first][subject_ranks]
    detrended_changes = changes - trend[indices] + trend[indices - 1]
    return trend if compute_spread(detrended_changes) < compute_spread(changes) else np.zeros(len(y))


def _find_neighbors(subjects: np.ndarray, is_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `a` and `b`: the nearest other predictors on each side; at a series' end, the nearest two."""
    predictor_indices = np.flatnonzero(is_predictor)
    after = is_predictor.cumsum()  # `before` and `after` index `predictor_indices`.
    before = after - 1 - is_predictor
    predictor_subjects = np.append(subjects[predictor_indices], -1)
    lacks_earlier = predictor_subjects[before] != subjects
    lacks_later = predictor_subjects[after] != subjects
    earlier = np.where(lacks_earlier, after, before - lacks_later)
    later = np.where(lacks_later, before, after + lacks_earlier)
    return predictor_indices[earlier], predictor_indices[later]


def _interpolate_linear(
    x: np.ndarray, t: np.ndarray, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the line through two visits at each time, and the relative standard error of its residual.

    Parameters
    ----------
    x, t : the values and times
    a, b : per visit, the indices of the two visits that define the line
    """
    start_time = t[a]
    start_value = x[a]
    weight = (t - start_time) / (t[b] - start_time)
    return start_value + weight * (x[b] - start_value), np.sqrt(1 + weight**2 + (1 - weight) ** 2)


def _find_residual_maxima(
    x: np.ndarray, subjects: np.ndarray, t: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each absolute interpolation residual, and whether it is a local maximum within its subject.

    An error also inflates the residuals of both its neighbors, but its own is the largest.
    """
    fitted, standard_error = _interpolate_linear(x, t, *_find_neighbors(subjects, np.ones(len(x), bool)))
    magnitudes = (np.abs(x - fitted) / standard_error).round(8)
    is_first = np.r_[True, subjects[1:] != subjects[:-1]]
    is_last = np.r_[subjects[1:] != subjects[:-1], True]
    # An endpoint and its neighbor have the same residual. The line through the next two breaks the tie.
    for end, direction in ((np.flatnonzero(is_first), 1), (np.flatnonzero(is_last), -1)):
        second = end + direction
        third = end + 2 * direction
        fourth = end + 3 * direction
        slope = (x[fourth] - x[third]) / (t[fourth] - t[third])
        end_deviation = np.abs((x[end] - x[fourth]) / (t[end] - t[fourth]) - slope)
        second_deviation = np.abs((x[second] - x[fourth]) / (t[second] - t[fourth]) - slope)
        is_end_outlying = (end_deviation > second_deviation + 1e-7) & (magnitudes[second] > magnitudes[third])
        magnitudes[end] = magnitudes[second] * np.where(is_end_outlying, 1.001, 0.999)
    exceeds_previous = is_first | (magnitudes > np.roll(magnitudes, 1))
    exceeds_next = is_last | (magnitudes >= np.roll(magnitudes, -1))
    return magnitudes, exceeds_previous & exceeds_next


def _is_isolated_deviation(
    x: np.ndarray, subjects: np.ndarray, t: np.ndarray, indices: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Return whether each visit deviates from both neighbors in one direction, unlike a step or a bend.

    The slope that the subject has both before and after is removed. An endpoint must deviate from its
    neighbor's value as well as from the line.

    Parameters
    ----------
    x, subjects, t : the values, subjects and times of all visits
    indices : the visits to test
    a, b : the two neighbors of each of those visits
    """
    slopes = np.append(np.diff(x) / np.where(subjects[1:] == subjects[:-1], np.diff(t), np.nan), np.nan)
    min_slope = np.fmin(slopes[a - 1], slopes[b])
    max_slope = np.fmax(slopes[a - 1], slopes[b])
    slope = np.nan_to_num(np.clip(0, min_slope, max_slope))
    first_offset = x[indices] - x[a] - slope * (t[indices] - t[a])
    second_offset = x[indices] - x[b] - slope * (t[indices] - t[b])

    is_endpoint = (indices < a) | (indices > b)
    nearest = np.where(indices < a, a, b)
    value_offset = x[indices] - x[nearest]
    line_offset = value_offset - (x[b] - x[a]) / (t[b] - t[a]) * (t[indices] - t[nearest])
    first_offset = np.where(is_endpoint, value_offset, first_offset)
    second_offset = np.where(is_endpoint, line_offset, second_offset)
    threshold = parameters.MIN_DEVIATION_SYMMETRY * np.maximum(first_offset**2, second_offset**2)
    return first_offset * second_offset > threshold
