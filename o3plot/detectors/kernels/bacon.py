"""BACON's initial subset and its iteration."""

import numpy as np

from ..._utils.jit import compile_fastmath_kernel
from .order_statistics import mark_smallest
from .scatter_matrix import allocate_workspace, compute_mahalanobis


@compile_fastmath_kernel
def fit_bacon(x: np.ndarray, initial_count: int, quantile: float, out: np.ndarray) -> float:
    """Grow the basic subset until it is stable. Return its squared cut-off, or NaN if it is singular.

    Parameters
    ----------
    x : The values, variables x cases.
    initial_count : The number of most central cases to start from.
    quantile : The chi-square quantile, before correction.
    out : Receives the squared distances from the final subset.
    """
    k, n = x.shape
    work = allocate_workspace(x)
    weight = np.empty(n)
    initial_distances = np.empty(n)
    weight[:] = 1.0
    compute_mahalanobis(x, weight, initial_distances, work)

    # Find the smallest initial subset of full rank by exponential search, then bisection.
    singular_size = initial_count - 1
    full_rank_size = n + 1
    size = initial_count
    while full_rank_size - singular_size > 1:
        mark_smallest(initial_distances, size, weight)
        if compute_mahalanobis(x, weight, out, work) == -np.inf:
            singular_size = size
        else:
            full_rank_size = size
        size = (
            min(2 * size - initial_count + 1, n)
            if full_rank_size > n
            else (singular_size + full_rank_size) // 2
        )
    if full_rank_size > n:
        return np.nan
    if full_rank_size > initial_count:
        mark_smallest(initial_distances, full_rank_size, weight)
        compute_mahalanobis(x, weight, out, work)

    half = (n + k + 1) / 2
    correction = 1 + (k + 1) / (n - k) + 2 / (n - 1 - 3 * k)
    size = full_rank_size
    limit = 0.0
    for _ in range(100):
        limit = (correction + max(0.0, (half - size) / (half + size))) ** 2 * quantile
        size = changes = 0
        for i in range(n):
            is_inside = out[i] < limit
            size += is_inside
            changes += is_inside != (weight[i] > 0)
            weight[i] = 1.0 if is_inside else 0.0
        if changes == 0:
            break
        if compute_mahalanobis(x, weight, out, work) == -np.inf:
            return np.nan
    return limit
