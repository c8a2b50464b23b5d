"""The search for the projection congruent subset."""

import numpy as np

from ..._utils.jit import compile_fastmath_kernel, register_fastmath_helper
from . import int64, uint64
from .order_statistics import mark_smallest
from .random_sampling import compute_hyperplane_normal, sample_indices

HYPERPLANE_COUNT = 25  # random hyperplanes per stage
GROWING_STAGES = 3
ON_PLANE_TOLERANCE = 1e-8  # A smaller squared distance is rounding error.


@compile_fastmath_kernel
def find_congruent_subset(x: np.ndarray, start_count: int, rng_state: np.ndarray) -> np.ndarray:
    """Return the case weights of the least incongruent half of `x`, or all 0 if every start is singular."""
    k, n = x.shape
    h = (n + k + 1) // 2
    work = np.empty((k, k))
    form = np.empty((k + 1, k + 1))
    selected = np.empty((k, n))
    plane = np.empty(k + 1)
    weight = np.empty(n)
    total = np.empty(n)
    distances = np.empty(n)
    all_rows = np.arange(n)
    pool = np.empty(n + 1, np.int64)
    min_incongruence = np.inf
    best_weight = np.zeros(n)
    for _ in range(start_count):
        sample_indices(all_rows, n, int64(0), k + 1, rng_state)
        weight[:] = 0.0
        for i in range(k + 1):
            weight[all_rows[i]] = 1.0
        for stage in range(1, GROWING_STAGES + 2):  # The last stage scores the subset.
            size = _gather_cases(x, weight, pool, selected)
            form[:] = 0.0
            used_count = 0
            incongruence = 0.0
            for _ in range(HYPERPLANE_COUNT):
                sample_indices(pool, size, int64(0), k, rng_state)
                if not compute_hyperplane_normal(x, pool, plane, work):
                    continue
                used_count += 1
                plane[k] = 0.0
                for c in range(k):
                    plane[k] -= plane[c] * x[c, pool[0]]
                mean = _compute_plane_distances(selected, size, plane, distances) / size
                if stage <= GROWING_STAGES:
                    if mean < ON_PLANE_TOLERANCE:
                        _compute_plane_distances(x, n, plane, distances)
                        mean = _find_min_positive(distances, h)
                    _add_plane(form, plane, 1 / mean)
                    continue
                _compute_plane_distances(x, n, plane, distances)
                smallest_mean = _compute_mean_of_smallest(distances, h, 1.5 * mean)
                incongruence += np.log(mean / smallest_mean) if smallest_mean > 1e-7 else 0.0
                # No term is negative, so this start cannot be the best.
                if incongruence > HYPERPLANE_COUNT * min_incongruence:
                    break
            if used_count == 0:
                break
            if stage <= GROWING_STAGES:
                _evaluate_form(form, x, distances, total)
                next_size = k + 1 + stage * ((h - k - 1) // GROWING_STAGES) if stage < GROWING_STAGES else h
                mark_smallest(total, next_size, weight)
            elif incongruence / used_count < min_incongruence:
                min_incongruence = incongruence / used_count
                best_weight = weight.copy()
    return best_weight


@register_fastmath_helper
def _gather_cases(x: np.ndarray, weight: np.ndarray, pool: np.ndarray, selected: np.ndarray) -> int:
    """Copy the cases of positive weight, and return their count.

    Parameters
    ----------
    x, weight : The values (variables x cases), and the case weights.
    pool, selected : Receive the indices and the values of those cases.
    """
    size = 0
    for i in range(len(weight)):
        pool[uint64(size)] = i
        size += weight[i] > 0
    for c in range(len(x)):
        for i in range(size):
            selected[c, i] = x[c, uint64(pool[i])]
    return size


@register_fastmath_helper
def _compute_plane_distances(x: np.ndarray, n: int, plane: np.ndarray, out: np.ndarray) -> float:
    """Compute squared distances to a hyperplane, and return their sum.

    Parameters
    ----------
    x, n : The values (variables x cases), of which the first `n` cases are used.
    plane : The unit normal, followed by the offset.
    out : Receives the squared distances.
    """
    k = len(x)
    total = 0.0
    first = plane[0]
    last = plane[k - 1]
    offset = plane[k]
    for i in range(n):
        out[i] = first * x[0, i] + offset
    for c in range(1, k - 1):
        factor = plane[c]
        for i in range(n):
            out[i] += factor * x[c, i]
    for i in range(n):
        value = (out[i] + last * x[k - 1, i]) ** 2
        out[i] = value
        total += value
    return total


@register_fastmath_helper
def _add_plane(form: np.ndarray, plane: np.ndarray, factor: float) -> None:
    """Add `factor` times the squared distance to `plane` to the quadratic `form` (its lower triangle)."""
    for a in range(len(plane)):
        for b in range(a + 1):
            form[a, b] += factor * plane[a] * plane[b]


@register_fastmath_helper
def _evaluate_form(form: np.ndarray, x: np.ndarray, slope: np.ndarray, out: np.ndarray) -> None:
    """Evaluate a quadratic form at each case.

    Parameters
    ----------
    form : The lower triangle of the form, from `_add_plane`.
    x : The values, variables x cases.
    slope, out : Scratch space, and the array that receives the results.
    """
    k, n = x.shape
    out[:] = form[k, k]
    for a in range(k):
        slope[:] = 2 * form[k, a]
        for b in range(a + 1):
            factor = form[a, b] if b == a else 2 * form[a, b]
            for i in range(n):
                slope[i] += factor * x[b, i]
        for i in range(n):
            out[i] += slope[i] * x[a, i]
    for i in range(n):  # The cases of a start often tie, and rounding error must not choose among them.
        out[i] = np.float32(out[i])


@register_fastmath_helper
def _find_min_positive(distances: np.ndarray, h: int) -> float:
    """Return the smallest of `distances` off the hyperplane, or 1 if `h` cases lie on it.

    This is the divisor when the whole current subset lies on the hyperplane.
    """
    on_plane_count = 0
    minimum = np.inf
    for i in range(len(distances)):
        on_plane_count += distances[i] < ON_PLANE_TOLERANCE
        minimum = min(minimum, distances[i] if distances[i] >= ON_PLANE_TOLERANCE else np.inf)
    return 1.0 if on_plane_count >= h else minimum


@register_fastmath_helper
def _compute_mean_of_smallest(distances: np.ndarray, h: int, guess: float) -> float:
    """Return the mean of the `h` smallest `distances`, searching for their upper limit from `guess`.

    Any limit with `h` values below it will do, and counting finds one faster than selection.
    """
    low = 0.0
    high = np.inf
    limit = guess + 1e-12
    for _ in range(60):
        below = 0
        for i in range(len(distances)):
            below += distances[i] <= limit
        low = limit if below < h else low
        high = high if below < h else limit
        if below == h or high - low < 1e-7 * low + 1e-12:
            break
        limit *= (h / max(below, 1)) ** 2  # The count grows about as the root of a squared distance.
        if not low < limit < high:
            limit = (low + high) / 2
    total = 0.0
    for i in range(len(distances)):
        total += distances[i] if distances[i] < limit else limit
    return (total - (len(distances) - h) * limit) / h
