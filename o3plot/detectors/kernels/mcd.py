"""The search for the h cases whose covariance has the least determinant."""

import numpy as np

from ..._utils.jit import compile_fastmath_kernel
from . import int64
from .random_sampling import sample_indices
from .scatter_matrix import allocate_workspace, compute_mahalanobis, run_concentration_steps


@compile_fastmath_kernel
def find_best_supports(
    x: np.ndarray, support_count: int, start_count: int, rng_state: np.ndarray, supports: np.ndarray
) -> bool:
    """Find the best distinct fits after two concentration steps from random starts.

    Return False if `support_count` cases lie on one hyperplane, and otherwise True.

    Parameters
    ----------
    x : The values, variables x cases.
    support_count : The number of cases in each fit.
    start_count, rng_state : The number of random starts, and the generator's state.
    supports : Each row receives the case weights of one fit. Surplus rows are left unchanged.
    """
    k, n = x.shape
    work = allocate_workspace(x)
    weight = np.empty(n)
    out = np.empty(n)
    pool = np.arange(n)
    log_dets = np.full(len(supports), np.inf)
    for _ in range(start_count):
        weight[:] = 0.0
        drawn_count = 0
        target_count = k + 1
        while True:
            sample_indices(pool, n, drawn_count, target_count, rng_state)
            for i in range(drawn_count, target_count):
                weight[pool[i]] = 1.0
            if compute_mahalanobis(x, weight, out, work) > -np.inf:
                break
            if target_count >= support_count:
                return False
            drawn_count = target_count
            target_count = min(target_count + 1 + (target_count - k) // 4, n)
        log_det = run_concentration_steps(x, support_count, int64(2), 0.0, weight, out, work)
        if log_det == -np.inf:
            return False
        worst = log_dets.argmax()
        is_duplicate = False
        for other in log_dets:
            is_duplicate |= abs(other - log_det) < 1e-10
        if not is_duplicate and log_det < log_dets[worst]:
            log_dets[worst] = log_det
            for i in range(n):
                supports[worst, i] = weight[i]
    return True
