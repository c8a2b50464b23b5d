"""DDC's estimators and its row score. A masked cell is NaN."""

from math import erf

import numpy as np

from ..._utils.jit import compile_fastmath_kernel, register_fastmath_helper
from . import uint64
from .order_statistics import compute_median

MAD_FACTOR = 1.482602218505602
MAX_SQUARED_Z = (2.5 / MAD_FACTOR) ** 2
SCALE_CONSISTENCY = 0.8444712050826245  # cellWise's constant, which is not quite the Gaussian value


@compile_fastmath_kernel
def compute_row_scores(
    x: np.ndarray,
    indices: np.ndarray,
    cutoff: float,
    ellipse_cutoff: float,
    links: np.ndarray,
    score: np.ndarray,
) -> float:
    """Compute each case's standardized row score T.

    Return the highest T that a case could have, or NaN if too many values are tied.

    Parameters
    ----------
    x : The values, variables x cases, centred on their medians. It is overwritten.
    indices : Each variable's index in `links`.
    cutoff : The absolute z-score beyond which a cell is masked.
    ellipse_cutoff : The squared distance beyond which a pair of values is left out of a correlation.
    links : `links[j, h]` caches the weight and slope with which variable h predicts j, or is NaN. Subsets
        with the same cases share it.
    score : Receives the scores.
    """
    k, n = x.shape
    masked = np.empty((k, n))
    predicted = np.empty(n)
    weights = np.empty(n)
    for j in range(k):
        if not _standardize_in_place(x[j]):
            return np.nan
        for i in range(n):
            masked[j, i] = x[j, i] if abs(x[j, i]) <= cutoff else np.nan
        for h in range(j):
            forward = links[indices[j], indices[h]]
            backward = links[indices[h], indices[j]]
            if np.isnan(forward[0] + forward[1] + backward[0] + backward[1]):
                weight, forward[1], backward[1] = _estimate_link(masked[j], masked[h], cutoff, ellipse_cutoff)
                forward[0] = backward[0] = weight

    score[:] = 0.0
    for j in range(k):
        predicted[:] = weights[:] = 0.0
        is_linked = False
        for h in range(k):
            weight = 1.0 if h == j else links[indices[j], indices[h], 0]
            if weight > 0:
                is_linked |= h != j
                factor = 1.0 if h == j else weight * links[indices[j], indices[h], 1]
                for i in range(n):
                    is_observed = not np.isnan(masked[h, i])
                    predicted[i] += factor * masked[h, i] if is_observed else 0.0
                    weights[i] += weight if is_observed else 0.0
        residual = predicted
        spread = 0.0
        if is_linked:
            predicted /= weights
            factor = _estimate_slope(x[j], predicted, cutoff)
            for i in range(n):
                residual[i] = x[j, i] - (factor * predicted[i] if weights[i] > 0 else 0.0)
            spread = _estimate_scale(residual)
        if spread < 1e-7:  # No link, or one so exact that the residuals are rounding error.
            residual = x[j]
            spread = 1.0
        factor = 1 / (spread * np.sqrt(2))
        for i in range(n):
            score[i] += erf(abs(residual[i]) * factor) / k

    center = compute_median(score)
    score -= center
    spread = MAD_FACTOR * compute_median(np.abs(score))
    score /= spread
    # Continuous data give a spread near 1/sqrt(12k). Ties shrink it, which would flag inliers.
    return (1 - center) / spread if spread * np.sqrt(12 * k) > 0.6 else np.nan


@register_fastmath_helper
def _estimate_scale(y: np.ndarray) -> float:
    """Return the robust scale of `y` about zero."""
    s = MAD_FACTOR * compute_median(np.abs(y))
    if s < 1e-12:
        return 0.0
    total = 0.0
    cap = MAX_SQUARED_Z * s * s
    for i in range(len(y)):
        total += y[i] ** 2 if y[i] ** 2 < cap else cap
    return np.sqrt(total / len(y) / SCALE_CONSISTENCY)


@register_fastmath_helper
def _standardize_in_place(y: np.ndarray) -> bool:
    """Standardize `y` in place. Return False if it has at most three distinct values, or no spread."""
    first = second = third = y[0]
    for value in y:
        if value != first and value != second and value != third:
            if third != first:
                break
            third = second
            second = value
    else:
        return False
    factor = 1 / (3 * compute_median(np.abs(y)))
    total = 0.0
    weights = 0.0
    for i in range(len(y)):
        weight = 1 - (y[i] * factor) ** 2
        weight = weight**2 if weight > 0 else 0.0
        total += weight * y[i]
        weights += weight
    y -= total / weights
    spread = _estimate_scale(y)
    y /= spread
    return spread > 0


@register_fastmath_helper
def _estimate_link(
    a: np.ndarray, b: np.ndarray, cutoff: float, ellipse_cutoff: float
) -> tuple[float, float, float]:
    """Return the weight with which `a` and `b` predict each other, and the slopes of a on b and b on a.

    Parameters
    ----------
    a, b : Standardized variables, with NaN for masked cells.
    cutoff, ellipse_cutoff : As for `compute_row_scores`.
    """
    first = np.empty(len(a))
    second = np.empty(len(a))
    n = uint64(0)
    for i in range(len(a)):
        first[n] = a[i]
        second[n] = b[i]
        n += uint64(not np.isnan(a[i] + b[i]))
    if n < 4:
        return 0.0, 0.0, 0.0
    first = first[:n]
    second = second[:n]
    rho = min(
        max((_estimate_scale(first + second) ** 2 - _estimate_scale(first - second) ** 2) / 4, -0.99), 0.99
    )
    aa = ab = bb = 0.0
    for i in range(len(first)):
        s = first[i]
        t = second[i]
        inside = 1.0 if s * s - 2 * rho * s * t + t * t < ellipse_cutoff * (1 - rho * rho) else 0.0
        aa = aa + inside * s * s
        ab = ab + inside * s * t
        bb = bb + inside * t * t
    if not abs(ab) >= 0.5 * np.sqrt(aa * bb) > 0:
        return 0.0, 0.0, 0.0
    return (
        abs(ab) / np.sqrt(aa * bb),
        _estimate_slope(first, second, cutoff),
        _estimate_slope(second, first, cutoff),
    )


@register_fastmath_helper
def _estimate_slope(y: np.ndarray, x: np.ndarray, cutoff: float) -> float:
    """Return the robust slope of `y` on `x` through the origin. Only `x` may hold NaN.

    Cases whose residual exceeds `cutoff` robust scales are excluded.
    """
    n = len(y)
    terms = np.empty(len(y))
    m = uint64(0)
    for i in range(n):
        terms[m] = y[i] / x[i]
        m += uint64(abs(x[i]) > 1e-12)
    if m < 4:
        return 0.0
    beta = min(max(compute_median(terms[:m]), -2.0), 2.0)
    m = uint64(0)
    for i in range(n):
        terms[m] = y[i] - beta * x[i]
        m += uint64(not np.isnan(x[i]))
    limit = cutoff * _estimate_scale(terms[:m]) + 1e-12
    xy = xx = 0.0
    for i in range(n):
        is_inlier = abs(y[i] - beta * x[i]) <= limit
        xy += x[i] * y[i] if is_inlier else 0.0
        xx += x[i] ** 2 if is_inlier else 0.0
    return xy / xx if xx > 0 else 0.0
