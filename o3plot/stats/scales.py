"""A variable's transform (none, square root or logarithm), point mass, rounding step, location and spread."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from math import erfc
from typing import Literal, NamedTuple

import numpy as np

from ..screening import parameters

type ScaleName = Literal["none", "sqrt", "log"]


class Scale(NamedTuple):
    """A monotonic transform of a variable."""

    name: ScaleName = "none"
    offset: float = 0.0  # added before the logarithm, so that a zero has one

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.name == "none":
            return values
        return np.log(values + self.offset) if self.name == "log" else np.sqrt(values)

    def restrict_to(self, values: np.ndarray) -> Scale:
        """Return this scale if it is defined for all `values`, else the identity: figures show errors too."""
        minimum = np.fmin.reduce(values, initial=np.inf)
        return self if minimum + self.offset > 0 or (self.name == "sqrt" and minimum == 0) else Scale()

    def invert(self, values: np.ndarray) -> np.ndarray:
        if self.name == "none":
            return values
        return np.exp(values) - self.offset if self.name == "log" else np.maximum(values, 0) ** 2


type Scales = Mapping[Hashable, Scale]  # by variable name, for the transformed variables only


class LocationScale(NamedTuple):
    """The robust center and spread of a variable, after its transform."""

    center: float
    spread: float  # a standard deviation, rounding included; 0 for a constant
    rounding: float  # the standard deviation that is allowed for rounding


def choose_scale(groups: Sequence[np.ndarray], exclude_point_masses: bool = False) -> Scale:
    """Return the scale, among those defined for every value, on which a variable is closest to Gaussian.

    `groups` holds the variable's values in each group of cases; NaN is missing. The shape is assessed
    within the groups and, with `exclude_point_masses`, without each group's point mass.
    """
    minimum = min((np.fmin.reduce(values, initial=np.inf) for values in groups), default=np.inf)
    if not 0 <= minimum < np.inf:
        return Scale()
    samples = [sort_observed(values) for values in groups]
    if exclude_point_masses:
        samples = [sample[sample != find_point_mass(sample)] for sample in samples]
    pooled = samples[0] if len(samples) == 1 else np.sort(np.concatenate(samples))
    max_discrete_count = parameters.MAX_DISCRETE_VALUES if minimum else parameters.MAX_DISCRETE_COUNTS
    if np.count_nonzero(np.diff(pooled)) < max_discrete_count:
        levels = np.unique(pooled[pooled > 0])
        return Scale("log", 0.0 if minimum else levels[0]) if _is_geometric_series(levels) else Scale()

    step = estimate_step(pooled)
    low, high = (
        _compute_sorted_quantile(pooled, quantile) for quantile in parameters.TRANSFORM_RANGE_QUANTILES
    )
    if high <= parameters.MIN_TRANSFORM_RANGE_RATIO * (low + step):
        return Scale()
    samples = [
        sample
        for sample in samples
        if len(sample) > parameters.MAX_DISCRETE_VALUES and sample[0] < sample[-1]
    ] or [pooled]
    case_count = sum(map(len, samples))
    skewness = sum(len(sample) * compute_skewness(sample) for sample in samples) / case_count
    if skewness < parameters.MIN_SKEWNESS_Z * (6 / case_count) ** 0.5:
        return Scale()

    def compute_loss(scale: Scale) -> float:
        misfit = sum(len(sample) * _compute_misfit(sample, scale, step) for sample in samples) / case_count
        if scale.name == "none":
            return misfit
        return misfit + parameters.TRANSFORM_PENALTY + parameters.TRANSFORM_SMALL_SAMPLE_PENALTY / case_count

    return min([Scale(), Scale("sqrt"), Scale("log", 0.0 if minimum else step)], key=compute_loss)


def _is_geometric_series(levels: np.ndarray) -> bool:
    """Return whether the sorted positive `levels` grow at least geometrically, as doses do."""
    if len(levels) < parameters.MAX_DISCRETE_COUNTS:
        return False
    return bool((levels[1:] / parameters.MIN_GEOMETRIC_RATIO >= levels[:-1]).all())


def sort_observed(values: np.ndarray) -> np.ndarray:
    """Return `values` in ascending order, without NaN."""
    sorted_values = np.sort(values)
    return sorted_values[: np.searchsorted(sorted_values, np.nan)]


def find_shared_values(sorted_values: np.ndarray) -> np.ndarray:
    """Return the values that occur often enough to have a common cause."""
    shifted_values = sorted_values[parameters.MIN_SHARED_COUNT - 1 :]
    return np.unique(shifted_values[shifted_values == sorted_values[: 1 - parameters.MIN_SHARED_COUNT]])


def find_point_mass(sorted_values: np.ndarray) -> float:
    """Return the value that is so frequent that it stands for "none", or NaN if there is no such value."""
    changes = sorted_values[1:] != sorted_values[:-1]
    if changes.all() or not changes.any():
        return np.nan
    starts = np.flatnonzero(np.r_[True, changes, True])
    counts = np.diff(starts)
    neighbor_counts = np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    is_peak = counts >= parameters.POINT_MASS_COUNT_RATIO * neighbor_counts
    starts_at_zero = sorted_values[0] == 0
    if len(counts) <= parameters.MAX_DISCRETE_VALUES:
        # In a discrete variable, only a zero far below the other values is more than the modal code.
        min_gap = parameters.ZERO_MASS_GAP_STEPS * estimate_step(sorted_values) if starts_at_zero else np.inf
        is_peak[0] &= sorted_values[starts[1]] > min_gap
        is_peak[1:] = False
    case_count = len(sorted_values)
    mode_index = counts.argmax()
    if is_peak[mode_index] and counts[mode_index] >= parameters.MIN_POINT_MASS_FRACTION * case_count:
        return float(sorted_values[starts[mode_index]])
    min_zero_count = max(parameters.MIN_ZERO_MASS_COUNT, parameters.MIN_ZERO_MASS_FRACTION * case_count)
    if is_peak[0] and starts_at_zero and counts[0] >= min_zero_count:
        return 0.0
    return np.nan


def estimate_step(sorted_values: np.ndarray) -> float:
    """Return the apparent unit of rounding: a low quantile of the gaps between `sorted_values`."""
    gaps = np.diff(sorted_values)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 0.0
    rank = (len(gaps) - 1) // parameters.STEP_QUANTILE_DIVISOR
    return float(np.partition(gaps, rank)[rank])


def estimate_location_scale(sorted_values: np.ndarray, scale: Scale, step: float) -> LocationScale:
    """Return the center and spread on `scale` of at least one untransformed value, rounded to `step`."""
    points = _sample_order_statistics(sorted_values)
    values = scale.apply(points)
    center = _compute_sorted_quantile(values, 0.5)
    deviations = np.sort(np.abs(values - center))
    deviation = (
        _compute_sorted_quantile(deviations, parameters.SPREAD_QUANTILE) / parameters.SPREAD_NORMAL_QUANTILE
    )
    steps = scale.apply(points + step) - values if scale.name != "none" else np.array([step])
    rounding = float(np.hypot.reduce(steps) / np.sqrt(parameters.ROUNDING_VARIANCE_DIVISOR * len(steps)))
    return LocationScale(center, float(np.hypot(deviation, rounding)), rounding)


def compute_skewness(sorted_values: np.ndarray) -> float:
    """Return the skewness of `sorted_values`, which must be nonnegative and not all equal."""
    deviations = sorted_values / sorted_values[-1]  # so that no power overflows
    deviations -= deviations.mean()
    squared_deviations = deviations * deviations
    return float(np.mean(squared_deviations * deviations) / np.mean(squared_deviations) ** 1.5)


def _compute_misfit(sorted_values: np.ndarray, scale: Scale, step: float) -> float:
    """Return the misfit of a normal quantile plot on `scale`, from 0 to 1. Each case's loss is bounded."""
    center, spread, _ = estimate_location_scale(sorted_values, scale, step)
    points = _sample_order_statistics(sorted_values)
    mid_ranks = (sorted_values.searchsorted(points, "left") + sorted_values.searchsorted(points, "right")) / 2
    expected = center + spread * np.interp(mid_ranks / len(sorted_values), *_tabulate_normal_cdf())
    error = np.minimum(np.abs(scale.apply(points) - expected), spread) / spread
    return float(np.mean(1 - (1 - error**2) ** 3))


def sample_evenly(sorted_values: np.ndarray, count: int) -> np.ndarray:
    """Return the middle value of each of `count` equal slices of `sorted_values`."""
    return sorted_values[(2 * np.arange(count) + 1) * len(sorted_values) // (2 * count)]


def _sample_order_statistics(sorted_values: np.ndarray) -> np.ndarray:
    """Return `sorted_values`, evenly thinned to at most `SHAPE_SAMPLE_SIZE`."""
    return (
        sorted_values
        if len(sorted_values) <= parameters.SHAPE_SAMPLE_SIZE
        else sample_evenly(sorted_values, parameters.SHAPE_SAMPLE_SIZE)
    )


def _compute_sorted_quantile(sorted_values: np.ndarray, quantile: float) -> float:
    """Return the same as `np.quantile`, which takes fifty times as long on sorted values."""
    index, fraction = divmod(quantile * (len(sorted_values) - 1), 1)
    low = sorted_values[int(index)]
    high = sorted_values[min(int(index) + 1, len(sorted_values) - 1)]
    return float(low + fraction * (high - low))


@cache
def _tabulate_normal_cdf() -> tuple[np.ndarray, np.ndarray]:
    """Return normal probabilities and their quantiles, for interpolation. SciPy is too slow to import."""
    quantiles = np.linspace(-5, 5, 1001)
    return np.array([erfc(-z / 2**0.5) / 2 for z in quantiles.tolist()]), quantiles
