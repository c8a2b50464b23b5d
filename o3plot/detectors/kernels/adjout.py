"""The medcouple, and outlyingness along random directions."""

import numpy as np

from ..._utils.jit import compile_kernel
from . import int64, uint64
from .order_statistics import select_kth
from .random_sampling import compute_hyperplane_normal, sample_indices

TIE_TOLERANCE = 1e-9  # Projections of standardised data this close together differ only by rounding.


@compile_kernel
def sample_directions(x: np.ndarray, rng_state: np.ndarray, normals: np.ndarray) -> int:
    """Fill `normals` with those of hyperplanes through random cases of `x`, and return how many."""
    k, n = x.shape
    pool = np.arange(n)
    work = np.empty((k, k))
    count = 0
    for _ in range(100 * len(normals)):
        sample_indices(pool, n, int64(0), k, rng_state)
        count += compute_hyperplane_normal(x, pool, normals[count], work)
        if count == len(normals):
            break
    return count


@compile_kernel
def interpolate_quantile(sorted_values: np.ndarray, fraction: float) -> float:
    """Return the quantile of `sorted_values` at `fraction`, by linear interpolation."""
    position = (len(sorted_values) - 1) * fraction
    low = min(int(position), len(sorted_values) - 2)
    return sorted_values[low] + (position - low) * (sorted_values[low + 1] - sorted_values[low])


@compile_kernel
def update_outlyingness(projected: np.ndarray, sorted_projections: np.ndarray, score: np.ndarray) -> int:
    """Raise `score` to each case's outlyingness in each row of `projected`. Return the count of rows used.

    `sorted_projections` holds the same rows, sorted. A row is used only if both whiskers are clearly longer
    than zero.
    """
    n = len(score)
    used_count = 0
    for row in range(len(projected)):
        y = sorted_projections[row]
        median = interpolate_quantile(y, 0.5)
        q1 = interpolate_quantile(y, 0.25)
        q3 = interpolate_quantile(y, 0.75)
        skew = compute_medcouple(y, TIE_TOLERANCE)
        lower = q1 - 1.5 * (q3 - q1) * np.exp(-(4 if skew >= 0 else 3) * skew)
        upper = q3 + 1.5 * (q3 - q1) * np.exp((3 if skew >= 0 else 4) * skew)
        first = 0
        last = n - 1
        while first < n - 1 and y[first] <= lower + TIE_TOLERANCE:
            first += 1
        while last > 0 and y[last] >= upper - TIE_TOLERANCE:
            last -= 1
        if min(y[last] - median, median - y[first]) > 1e-6:
            used_count += 1
            upper_scale = 1 / (y[last] - median)
            lower_scale = 1 / (y[first] - median)
            for i in range(n):
                z = projected[row, i] - median
                outlyingness = z * (upper_scale if z > 0 else lower_scale)
                score[i] = outlyingness if outlyingness > score[i] else score[i]
    return used_count


@compile_kernel
def compute_medcouple(sorted_values: np.ndarray, tolerance: float) -> float:
    """Return the medcouple of `sorted_values`. Values within `tolerance` of the median are tied with it."""
    n = len(sorted_values)
    median = interpolate_quantile(sorted_values, 0.5)
    sides = np.empty((2, n))  # the distances above and below the median, ascending
    upper_count = lower_count = 0
    for i in range(n // 2, n):
        sides[0, upper_count] = sorted_values[i] - median
        sides[1, lower_count] = median - sorted_values[n - 1 - i]
        upper_count += sides[0, upper_count] > tolerance
        lower_count += sides[1, lower_count] > tolerance
    if n < 3 or upper_count + lower_count == 0:
        return 0.0
    if upper_count == 0 or lower_count == 0:
        return 1.0 if upper_count else -1.0
    tie_count = n - upper_count - lower_count
    pair_count = (upper_count + tie_count) * (lower_count + tie_count)
    minus_ones = tie_count * lower_count + tie_count * (tie_count - 1) // 2
    middle = (pair_count - 1) // 2 - minus_ones
    value = _select_kernel_value(sides[0, :upper_count], sides[1, :lower_count], tie_count, middle)
    if pair_count % 2 == 0 and n <= 100:
        value = (
            value
            + _select_kernel_value(sides[0, :upper_count], sides[1, :lower_count], tie_count, middle + 1)
        ) / 2
    return value


@compile_kernel
def _select_kernel_value(a: np.ndarray, b: np.ndarray, zero_count: int, rank: int) -> float:
    """Return an order statistic of the medcouple kernel (a - b) / (a + b), without forming every pair.

    It narrows an interval, counting the values in linear time, until few enough remain to select from.

    Parameters
    ----------
    a, b : The ascending distances above and below the median.
    zero_count : The number of additional zeros, which come from ties with the median.
    rank : The zero-based rank to return.
    """
    pair_count = len(a) * len(b)
    max_candidates = len(a) + len(b)
    if not 0 <= rank < pair_count + zero_count:
        return -1.0 if rank < 0 else 1.0
    # For each a, the index in b at which the kernel falls to low, to high and to the trial value.
    cuts = np.empty((3, len(a) + 1), np.int64)
    cuts[0] = len(b)
    cuts[1] = 0
    low = -1.0
    high = 1.0
    low_count = 0
    high_count = pair_count
    low_row = 0
    high_row = 1
    trial_row = 2
    trial = 0.0
    iteration = 0
    while iteration == 0 or high_count - low_count > max_candidates:
        i = uint64(0)
        j = uint64(0)
        left = 1 - trial
        right = 1 + trial
        while i < uint64(len(a)) and j < uint64(len(b)):
            cuts[trial_row, i] = j
            passed = uint64(a[i] * left > b[j] * right)
            j += passed
            i += uint64(1) - passed
        cuts[trial_row, int64(i) :] = len(b)
        trial_count = pair_count
        for t in range(len(a)):
            trial_count -= cuts[trial_row, t]
        if iteration == 0 and rank >= trial_count:
            if rank < trial_count + zero_count:
                return 0.0
            rank -= zero_count
        if trial_count > rank:
            high = trial
            high_count = trial_count
            high_row, trial_row = trial_row, high_row
        else:
            low = trial
            low_count = trial_count
            low_row, trial_row = trial_row, low_row
        iteration += 1
        # Slow progress means tied values, which no trial separates. Shrink to the remaining range.
        if iteration > 4:
            minimum = 1.0
            maximum = -1.0
            for t in range(len(a)):
                first = cuts[high_row, t]
                last = cuts[low_row, t] - 1
                if first <= last:
                    minimum = min(minimum, (a[t] - b[last]) / (a[t] + b[last]))
                    maximum = max(maximum, (a[t] - b[first]) / (a[t] + b[first]))
            if maximum - minimum < 1e-11:
                return maximum
            low = minimum
            high = maximum
        # Interpolate slightly past the rank so that both ends converge, and bisect if that stalls.
        target_rank = rank + (max_candidates if 2 * rank < low_count + high_count else -max_candidates) / 3
        fraction = (
            0.5
            if iteration > 6 and iteration % 2
            else min(max((target_rank - low_count) / (high_count - low_count), 1e-3), 1 - 1e-3)
        )
        trial = low + fraction * (high - low)
    candidates = np.empty(max_candidates)
    count = 0
    for t in range(len(a)):
        for s in range(cuts[high_row, t], cuts[low_row, t]):
            candidates[count] = (a[t] - b[s]) / (a[t] + b[s])
            count += 1
    return select_kth(candidates[:count], rank - low_count)
