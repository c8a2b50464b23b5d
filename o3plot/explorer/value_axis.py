"""An axis of the page's plots. It maps values to positions from 0 to 1, on the scale of the analysis."""

import numpy as np

from .._utils.formatting import format_number
from ..plots.ticks import compute_ticks, to_axis_fraction
from ..schema.variables import Variable
from ..stats.scales import Scale

_MAX_TICKS = 6
_MAX_LEVEL_TICKS = 12  # The levels of a category are stacked vertically, so more labels fit.
_BREAK_WIDTH = 0.12  # the fraction of the axis that separates extreme values from the rest
_LOW_BREAK_POSITION = 0.07
_HIGH_BREAK_POSITION = 0.93


class ValueAxis:
    """An axis that puts extreme values at its ends, past a break, so that they do not compress the rest.

    If `variable` is None, the values are formatted as plain numbers.
    """

    def __init__(self, variable: Variable | None, scale: Scale, values: np.ndarray) -> None:
        self.variable = variable
        self.scale = scale
        self.level_count = len(variable.levels) if variable and variable.kind == "category" else 0
        distinct = np.unique(values[np.isfinite(values)])
        in_range = distinct if self.level_count else distinct[_find_unbroken_range(scale.apply(distinct))]
        self.low = float(in_range[0]) if len(in_range) else np.nan
        self.high = float(in_range[-1]) if len(in_range) else np.nan
        self.values_below = distinct[distinct < self.low]
        self.values_above = distinct[distinct > self.high]
        tails = [(_LOW_BREAK_POSITION, self.values_below), (_HIGH_BREAK_POSITION, self.values_above)]
        self.breaks = [position for position, extreme_values in tails if len(extreme_values)]

    def normalize(self, values: np.ndarray) -> np.ndarray:
        """Return the positions of `values`, from 0 to 1."""
        if self.level_count:
            return (values + 0.5) / self.level_count
        low, high = self.scale.apply(np.array([self.low, self.high]))
        if not high > low:
            return np.where(np.isnan(values), np.nan, 0.5)
        fraction = to_axis_fraction(self.scale, (self.low, self.high), values)
        start = _BREAK_WIDTH * bool(len(self.values_below))
        stop = 1 - _BREAK_WIDTH * bool(len(self.values_above))
        return np.select([values < self.low, values > self.high], [0, 1], start + fraction * (stop - start))

    def build_marks(self) -> dict[str, list]:
        """Return the ticks as (position, label), the labels of the two ends, and the break positions."""
        ends = [
            self._format_end("≤", self.values_below[::-1], self.low),
            self._format_end("≥", self.values_above, self.high),
        ]
        if self.high > self.low:
            max_ticks = _MAX_LEVEL_TICKS if self.level_count else _MAX_TICKS
            values, labels = compute_ticks(self.variable, self.scale, self.low, self.high, max_ticks)
        else:
            values = [] if np.isnan(self.low) else [self.low]
            labels = ends[: len(values)]
        ticks = list(zip(self.normalize(np.array(values, np.float64)).round(4).tolist(), labels))
        end_ticks = [(round(position), ends[round(position)]) for position in self.breaks]
        return {"ticks": end_ticks + ticks, "ends": ends, "breaks": self.breaks}

    def _format_end(self, sign: str, extreme_values: np.ndarray, limit: float) -> str:
        """Format the first of `extreme_values`, with `sign` if there are several, or `limit` if none."""
        value = float(extreme_values[0]) if len(extreme_values) else limit
        text = self.variable.format_value(value) if self.variable else format_number(value, 3)
        return f"{sign} {text}" if len(extreme_values) > 1 else text


def _find_unbroken_range(sorted_values: np.ndarray) -> slice:
    """Return the middle 80% of `sorted_values`, extended outwards up to a gap wider than the range so far."""
    first = -(-len(sorted_values) // 10)
    last = len(sorted_values) - 1 - first
    if last <= first:
        return slice(None)
    gaps = np.diff(sorted_values)
    low_gaps = np.flatnonzero(gaps[:first] > sorted_values[last] - sorted_values[1 : first + 1])
    high_gaps = np.flatnonzero(gaps[last:] > sorted_values[last:-1] - sorted_values[first])
    start = low_gaps[-1] + 1 if len(low_gaps) else 0
    stop = last + high_gaps[0] + 1 if len(high_gaps) else None
    return slice(start, stop)
