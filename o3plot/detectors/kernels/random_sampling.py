"""Random sampling of cases, and the hyperplanes through them.

Every subset restarts the generator from the same seed, so no result depends on batches or workers.
"""

import numpy as np

from ..._utils.jit import register_helper
from . import int64, uint64


@register_helper
def sample_indices(pool: np.ndarray, size: int, start: int, stop: int, rng_state: np.ndarray) -> None:
    """Run steps of a Fisher-Yates shuffle in place, to sample without replacement.

    Parameters
    ----------
    pool, size : The population, which is `pool[:size]`.
    start, stop : `pool[start:stop]` receives a random sample of `pool[start:size]`.
    rng_state : The generator's state, which is advanced.
    """
    for index in range(start, stop):
        # Knuth's MMIX linear congruential generator.
        rng_state[0] = rng_state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
        other = uint64(index) + ((rng_state[0] >> uint64(32)) * uint64(size - index) >> uint64(32))
        pool[index], pool[other] = pool[other], pool[index]


@register_helper
def compute_hyperplane_normal(x: np.ndarray, rows: np.ndarray, normal: np.ndarray, work: np.ndarray) -> bool:
    """Compute the unit normal of the hyperplane through k cases. Return False if it is not unique.

    Parameters
    ----------
    x : Standardized values, k variables x cases.
    rows : Its first k entries select the cases.
    normal : Receives the normal in its first k entries.
    work : Scratch space, k x k.
    """
    k = len(x)
    for c in range(k):
        origin = x[c, uint64(rows[0])]
        for r in range(k - 1):
            work[r, c] = x[c, uint64(rows[r + 1])] - origin
    free_column = k * (k - 1) // 2  # The sum of all column indices, less each pivot's, is the free column.
    for r in range(k - 1):
        pivot = uint64(0)
        largest = 0.0
        for c in range(k):
            if abs(work[r, c]) > largest:
                pivot = uint64(c)
                largest = abs(work[r, c])
        if largest < 1e-7:
            return False
        inverse = 1 / work[r, pivot]
        for other in range(uint64(r + 1), uint64(k - 1)):
            factor = work[other, pivot] * inverse
            for c in range(k):
                work[other, c] -= factor * work[r, c]
            work[other, pivot] = 0.0
        work[k - 1, r] = pivot
        free_column -= int64(pivot)
    for c in range(k):
        normal[c] = c == free_column
    length = 1.0
    for r in range(k - 2, -1, -1):
        pivot = uint64(work[k - 1, r])
        total = 0.0
        for c in range(k):
            total += work[r, c] * normal[c]
        normal[pivot] = -total / work[r, pivot]
        length += normal[pivot] ** 2
    length = 1 / np.sqrt(length)
    for c in range(k):
        normal[c] *= length
    return True
