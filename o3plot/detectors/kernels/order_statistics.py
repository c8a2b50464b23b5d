"""Order statistics without sorting."""

from math import sqrt

import numpy as np

from ..._utils.jit import register_fastmath_helper
from . import int64, uint64

MIN_SAMPLING_SIZE = 2000  # With fewer values, sampling costs more than it saves.


@register_fastmath_helper
def select_kth(values: np.ndarray, k: int) -> float:
    """Return the value at the zero-based index `k` of the sorted `values`.

    For long arrays, a sample brackets that value so that one pass leaves few candidates (Floyd and Rivest
    1975).
    """
    n = len(values)
    work = np.empty((2, len(values) + 1))
    if n >= MIN_SAMPLING_SIZE:
        sample_size = int64(3 * sqrt(n))
        expected = sample_size * k / n
        margin = 3 * sqrt(expected * (n - k) / n) + 3
        low = _run_quickselect(values, n // sample_size, sample_size, int64(expected - margin), work)
        high = _run_quickselect(values, n // sample_size, sample_size, int64(expected + margin), work)
        below = between = uint64(0)
        for i in range(n):
            work[0, between] = value = values[i]
            below += uint64(value < low)
            between += uint64((low <= value) & (value <= high))
        if 0 <= k - int64(below) < int64(between):
            values = work[0]
            n = int64(between)
            k = k - int64(below)
    return _run_quickselect(values, int64(1), n, k, work)


@register_fastmath_helper
def select_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` largest of `values`, descending."""
    limit = select_kth(values, len(values) - count)
    top = np.empty(count)
    filled = 0
    for i in range(len(values)):
        if values[i] > limit:
            top[filled] = values[i]
            filled += 1
    top[filled:] = limit
    top[::-1].sort()
    return top


@register_fastmath_helper
def _run_quickselect(values: np.ndarray, stride: int, n: int, k: int, work: np.ndarray) -> float:
    """Return an order statistic by quickselect.

    The three-way partition has no branches, so neither ties nor branch mispredictions slow it.

    Parameters
    ----------
    values, stride, n : The candidates are `n` elements of `values`, `stride` apart.
    k : The zero-based rank. Outside 0 to `n` - 1, the result is minus or plus infinity.
    work : Scratch space, with one row for each side of the partition.
    """
    if not 0 <= k < n:
        return -np.inf if k < 0 else np.inf
    for i in range(n):
        work[0, i] = values[uint64(i * stride)]
    side = uint64(0)
    while True:
        a = work[side, n // 4]
        b = work[side, n // 2]
        c = work[side, n - 1 - n // 4]
        low = min(a, b)
        high = max(a, b)
        if 4 * k < n:
            pivot = min(low, c)
        elif 4 * k > 3 * n:
            pivot = max(high, c)
        else:
            pivot = max(low, min(high, c))
        below = above = uint64(0)
        for i in range(n):
            value = work[side, i]
            work[0, below] = work[1, above] = value
            below += uint64(value < pivot)
            above += uint64(value > pivot)
        if k < int64(below):
            side = uint64(0)
            n = int64(below)
        elif k >= n - int64(above):
            side = uint64(1)
            k = k - (n - int64(above))
            n = int64(above)
        else:
            return pivot


@register_fastmath_helper
def compute_median(values: np.ndarray) -> float:
    """Return the median of `values`."""
    n = len(values)
    lower_count = 0
    lower = select_kth(values, (n - 1) // 2)
    for i in range(n):
        lower_count += values[i] <= lower
    if lower_count > n // 2:
        return lower
    upper = np.inf
    for i in range(n):
        upper = min(upper, values[i] if values[i] > lower else np.inf)
    return (lower + upper) / 2


@register_fastmath_helper
def mark_smallest(values: np.ndarray, count: int, weight: np.ndarray) -> None:
    """Set `weight` to 1 for the `count` smallest `values`, and to 0 elsewhere. Ties go to earlier cases."""
    limit = select_kth(values, count - 1)
    marked_count = 0
    for i in range(len(values)):
        weight[i] = 1.0 if values[i] <= limit else 0.0
        marked_count += values[i] <= limit
    for i in range(len(values) - 1, -1, -1):
        if marked_count <= count:
            break
        if values[i] == limit:
            weight[i] = 0.0
            marked_count -= 1
