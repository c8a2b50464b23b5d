"""Conversion between dates or durations and the numbers that SPSS and Stata store for them."""

import re
from typing import Any, NamedTuple

import numpy as np

_MICROSECONDS = {"ms": 1_000, "D": 86_400_000_000}


class TimeScale(NamedTuple):
    """The meaning of the numbers under a date or time display format."""

    epoch: str | None  # None for a duration
    unit: str  # a NumPy time unit; Stata's years have exactly 52 weeks
    step: int  # the number of units in a stored value of 1

    def find_in_range(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of `values` within the years 1 to 9999, or of durations under 100,000 days."""
        dates = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]")
        low, high = self.encode(dates if self.epoch else np.array([-100_000, 100_000], "timedelta64[D]"))
        return (values >= low) & (values <= high)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Return times at millisecond resolution. A fraction of a day or of a longer period is discarded."""
        counts = np.rint(values * self.step) if self.unit == "ms" else np.floor(values) * self.step
        if self.epoch is None:
            return _to_timedelta(counts, self.unit)
        if self.unit == "W":
            years = np.datetime64(self.epoch) + _to_timedelta(counts // 52, "Y")
            return years.astype("datetime64[ms]") + _to_timedelta(counts % 52, "W")
        return (np.datetime64(self.epoch) + _to_timedelta(counts, self.unit)).astype("datetime64[ms]")

    def decode_microseconds(self, values: np.ndarray) -> np.ndarray:
        """Return times at microsecond resolution, including any fraction of a day."""
        if self.unit not in _MICROSECONDS:
            return self.decode(values)
        step = self.step * _MICROSECONDS[self.unit]
        fractions, integers = np.modf(values)
        elapsed = _to_timedelta(integers, "us") * step + _to_timedelta(np.rint(fractions * step), "us")
        return elapsed if self.epoch is None else np.datetime64(self.epoch) + elapsed

    def encode(self, times: np.ndarray) -> np.ndarray:
        """Return the stored numbers for `times`, and NaN for NaT. Decode them to detect a rounded time."""
        epoch: Any = np.timedelta64(0, "us") if self.epoch is None else np.datetime64(self.epoch)
        if self.unit in _MICROSECONDS:
            elapsed = times.astype(f"{times.dtype.kind}8[us]") - epoch
            step = self.step * _MICROSECONDS[self.unit]
            # Python's integer division rounds once; NumPy would first round a count beyond 2**53.
            values = np.array([count / step for count in elapsed.astype(np.int64).tolist()], float)
        elif self.unit == "W":
            years = times.astype("datetime64[Y]")
            weeks = (times - years).astype("timedelta64[W]").astype(float)
            values = (years - epoch).astype(float) * 52 + weeks
        else:
            values = (times.astype(f"datetime64[{self.unit}]") - epoch).astype(float) // self.step
        return np.where(np.isnat(times), np.nan, values)


_TIME_SCALES = {
    r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": TimeScale("1582-10-14", "ms", 1000),
    r"[DM]?TIME": TimeScale(None, "ms", 1000),
    r"%-?t[cC]": TimeScale("1960-01-01", "ms", 1),
    r"%-?t?d": TimeScale("1960-01-01", "D", 1),
    r"%-?tw": TimeScale("1960", "W", 1),
    r"%-?tm": TimeScale("1960-01", "M", 1),
    r"%-?tq": TimeScale("1960-01", "M", 3),
    r"%-?th": TimeScale("1960-01", "M", 6),
    r"%-?ty": TimeScale("0000", "Y", 1),
}


def find_time_scale(display_format: str) -> TimeScale | None:
    """Return the scale of `display_format`, or None if it is not a date or time format."""
    return next((scale for pattern, scale in _TIME_SCALES.items() if re.match(pattern, display_format)), None)


def _to_timedelta(counts: np.ndarray, unit: str) -> np.ndarray:
    return counts.astype(f"timedelta64[{unit}]")
