"""Distances from the mean and covariance of selected cases, for BACON, MCD and PCS."""

import numpy as np

from ..._utils.jit import compile_fastmath_kernel
from .order_statistics import mark_smallest

# The minimum fraction of a variable's variance that the others leave unexplained.
SINGULARITY_TOLERANCE = 1e-10


@compile_fastmath_kernel
def allocate_workspace(x: np.ndarray) -> np.ndarray:
    """Return the scratch space that `compute_mahalanobis` needs for `x`."""
    return np.empty((len(x) + 1, max(x.shape[1], len(x))))


@compile_fastmath_kernel
def compute_mahalanobis(x: np.ndarray, weight: np.ndarray, out: np.ndarray, work: np.ndarray) -> float:
    """Compute every case's squared Mahalanobis distance from the cases of weight 1.

    Return the log determinant of their covariance. If it is singular, return minus infinity and omit the
    linearly dependent variables from the distances.

    Parameters
    ----------
    x : The values, k variables x cases.
    weight : 1 for the cases to fit to, and 0 for the others.
    out : Receives the squared distances.
    work : From `allocate_workspace`. On return, row a holds the residuals of variable a on the variables
        before it, and `work[k, a]` is 0 if it is linearly dependent on them.
    """
    k, n = x.shape
    count = log_det = 0.0
    for i in range(n):
        count += weight[i]
        out[i] = 0.0
    for a in range(k):
        mean = total_ss = residual_ss = 0.0
        for i in range(n):
            mean += weight[i] * x[a, i]
        mean /= count
        for i in range(n):
            work[a, i] = x[a, i] - mean
            total_ss += weight[i] * work[a, i] ** 2
        for b in range(a):
            slope = 0.0
            for i in range(n):
                slope += weight[i] * work[a, i] * work[b, i]
            slope *= work[k, b]
            for i in range(n):
                work[a, i] -= slope * work[b, i]
        for i in range(n):
            residual_ss += weight[i] * work[a, i] ** 2
        # The second term is the rounding error of the mean, which is all that a constant leaves.
        is_independent = residual_ss > SINGULARITY_TOLERANCE * total_ss + 1e-24 * count * mean**2
        log_det += np.log(residual_ss / (count - 1)) if is_independent else -np.inf
        work[k, a] = 1 / residual_ss if is_independent else 0.0
        factor = (count - 1) * work[k, a]
        for i in range(n):
            out[i] += factor * work[a, i] ** 2
    return log_det


@compile_fastmath_kernel
def run_concentration_steps(
    x: np.ndarray,
    support_count: int,
    max_steps: int,
    tolerance: float,
    weight: np.ndarray,
    out: np.ndarray,
    work: np.ndarray,
) -> float:
    """Refit repeatedly to the cases nearest the previous fit, and return the last log determinant.

    Parameters
    ----------
    x : The values, variables x cases.
    support_count : The number of cases in each fit.
    max_steps, tolerance : The iteration stops after `max_steps`, or when the log determinant falls by no more
        than `tolerance`.
    weight : Receives the case weights of the last fit.
    out : The squared distances from the initial fit, which are replaced by those from the last.
    work : From `allocate_workspace`.
    """
    log_det = np.inf
    for _ in range(max_steps):
        mark_smallest(out, support_count, weight)
        previous = log_det
        log_det = compute_mahalanobis(x, weight, out, work)
        if log_det == -np.inf or previous - log_det <= tolerance:
            break
    return log_det
