"""A robust mean and covariance. This code is compiled; `x` is always variables x complete cases."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ..._utils.jit import compile_fastmath_kernel, register_fastmath_helper
from ...screening.parameters import CONCENTRATION_STEPS, REWEIGHTING_STEPS, SUPPORT_FRACTION
from ..kernels import uint64
from ..kernels.order_statistics import select_kth
from .critical_values import Trimming

TIE_FACTOR = 1 + 1e-6  # Distances within this factor are treated as equal, so rounding error breaks no tie.
MIN_RIDGE = 1e-9  # times a variable's mean square, so that exact relations leave the fit nonsingular
BLOCK_SIZE = 512  # cases per block, so that repeated passes stay in the CPU cache


class Ellipsoid(NamedTuple):
    """A fitted mean and covariance."""

    center: np.ndarray
    whitening_matrix: np.ndarray  # the inverse Cholesky factor of the covariance; lower triangular
    support_count: int  # the number of cases that the fit used


@compile_fastmath_kernel
def fit_covariance(x: np.ndarray, ridges: np.ndarray, trimming: Trimming) -> tuple[Ellipsoid, np.ndarray]:
    """Return the robust fit to the z-scores `x`, and each case's squared distance from it.

    Concentration steps refit to the nearest cases, then reweighting steps refit to all cases within the
    cut-off of `trimming`. `ridges` is added to the variances.
    """
    k, n = x.shape
    squared_distances = np.zeros(n)  # The first step ranks the cases by their largest squared z-score.
    for a in range(k):
        for i in range(n):
            squared_distances[i] = max(squared_distances[i], x[a, i] * x[a, i])
    target_count = min(max(int(SUPPORT_FRACTION * n), n // 2 + k + 1), n)
    concentration_steps = CONCENTRATION_STEPS if k > 1 else 0
    support_count = n
    for step in range(concentration_steps + REWEIGHTING_STEPS):
        is_concentrating = step < concentration_steps
        if is_concentrating:
            limit = select_kth(squared_distances, target_count - 1)
        else:
            limit = chi2_to_squared_distance(trimming.reweighting_cutoff, k, k, support_count)
        center, covariance, support_count = _compute_moments(x, squared_distances, limit * TIE_FACTOR)
        fraction = support_count / n if is_concentrating else 1.0
        consistency_factor = trimming.consistency_factors[
            int(fraction * (len(trimming.consistency_factors) - 1))
        ]
        whitening_matrix = _compute_whitening_matrix(center, covariance, consistency_factor, ridges)
        ellipsoid = Ellipsoid(center, whitening_matrix, support_count)
        compute_squared_distances(ellipsoid, x, squared_distances)
    return ellipsoid, squared_distances


@register_fastmath_helper
def chi2_to_squared_distance(chi_square: float, df: int, k: int, support_count: int) -> float:
    """Return the squared distance from an estimated fit that has the tail probability of `chi_square`.

    It exceeds `chi_square` because of estimation error. This is Bartlett's approximation to the F
    distribution.

    Parameters
    ----------
    chi_square, df : The chi-square quantile and its degrees of freedom.
    k, support_count : The numbers of variables and cases in the fit.
    """
    return (support_count - 1 / support_count) * np.expm1(chi_square / (support_count - 1 - k + df / 2))


@register_fastmath_helper
def project_centered(x: np.ndarray, center: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Compute each case's weighted sum of its offsets from `center`.

    Parameters
    ----------
    x, center : The values and their centre. Only the first `len(weights)` variables are used.
    weights : The weight of each variable.
    out : Receives the sums of the first `len(out)` cases.
    """
    shift = 0.0
    for a in range(len(weights)):
        shift += weights[a] * center[a]
    for i in range(len(out)):
        out[i] = -shift
    for a in range(len(weights)):
        weight = weights[a]
        for i in range(len(out)):
            out[i] += weight * x[a, i]


@register_fastmath_helper
def compute_squared_distances(ellipsoid: Ellipsoid, x: np.ndarray, out: np.ndarray) -> None:
    """Write the squared Mahalanobis distances of the cases `x` from `ellipsoid` to `out`."""
    k, n = x.shape
    center, whitening_matrix, _ = ellipsoid
    whitened = np.empty(BLOCK_SIZE)
    for start in range(0, n, BLOCK_SIZE):
        size = min(BLOCK_SIZE, n - start)
        for a in range(k):
            shift = 0.0
            weight = whitening_matrix[a, a]
            for b in range(a + 1):
                shift += whitening_matrix[a, b] * center[b]
            for i in range(size):
                whitened[i] = weight * x[a, uint64(start + i)] - shift
            for b in range(a):
                weight = whitening_matrix[a, b]
                for i in range(size):
                    whitened[i] += weight * x[b, uint64(start + i)]
            for i in range(size):
                out[uint64(start + i)] = whitened[i] * whitened[i] + (out[uint64(start + i)] if a else 0.0)


@register_fastmath_helper
def _compute_moments(
    x: np.ndarray, squared_distances: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the mean, covariance (lower triangle) and count of the cases within the squared `limit`."""
    k, n = x.shape
    mean = np.zeros(k)
    covariance = np.zeros((k, k))
    masked = np.empty(BLOCK_SIZE)
    count = 0
    for start in range(0, n, BLOCK_SIZE):
        size = min(BLOCK_SIZE, n - start)
        for i in range(size):
            count += 1 if squared_distances[uint64(start + i)] <= limit else 0
        for a in range(k):
            total = 0.0
            for i in range(size):
                value = x[a, uint64(start + i)]
                masked[i] = value = value if squared_distances[uint64(start + i)] <= limit else 0.0
                total += value
            mean[a] += total
            for b in range(a + 1):
                total = 0.0
                for i in range(size):
                    total += masked[i] * x[b, uint64(start + i)]
                covariance[a, b] += total
    for a in range(k):
        mean[a] /= count
        for b in range(a + 1):
            covariance[a, b] = (covariance[a, b] - count * mean[a] * mean[b]) / (count - 1)
    return mean, covariance, count


@register_fastmath_helper
def _compute_whitening_matrix(
    mean: np.ndarray, covariance: np.ndarray, consistency_factor: float, ridges: np.ndarray
) -> np.ndarray:
    """Return the inverse Cholesky factor of the corrected and regularized covariance.

    Parameters
    ----------
    mean, covariance : The moments from `_compute_moments`.
    consistency_factor : Multiplies the covariance, to correct for trimming.
    ridges : Added to the variances.
    """
    k = len(mean)
    whitening_matrix = np.empty((k, k))
    for a in range(k):
        ridge = ridges[a] + MIN_RIDGE * (1 + covariance[a, a] + mean[a] * mean[a])
        variance = consistency_factor * covariance[a, a] + ridge
        for c in range(k):
            whitening_matrix[a, c] = 1.0 if c == a else 0.0
        for b in range(a):
            slope = 0.0
            for c in range(b + 1):
                slope += consistency_factor * covariance[a, c] * whitening_matrix[b, c]
            for c in range(b + 1):
                whitening_matrix[a, c] -= slope * whitening_matrix[b, c]
            variance -= slope * slope
        inverse_scale = 1 / sqrt(max(variance, ridge))
        for c in range(a + 1):
            whitening_matrix[a, c] *= inverse_scale
    return whitening_matrix
