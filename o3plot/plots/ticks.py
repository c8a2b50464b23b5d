"""Axis limits and ticks that are labeled in a variable's raw units and spaced on its transformed scale."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .._utils.formatting import format_label, format_number
from ..schema.variables import Variable
from ..stats.scales import Scale
from .style import PLAIN_TEXT_KWARGS, truncate_label

SCALE_LABELS = {"log": "log", "sqrt": "√"}
_MARGIN_FRACTION = 0.07  # of the data range, at each end, so that a marker fits
_MAX_LEVEL_LABEL_LENGTH = 12  # characters
_SECONDS_PER_UNIT = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_ROUND_DURATIONS = [3600.0, 60, 86_400, 1, 600, 10, 864_000, 21_600, 8_640_000]  # seconds, by priority
_MAX_TICK_GAP = 0.45  # the fraction of a transformed axis that linear ticks may leave without a tick
_SUFFIX_MULTIPLIERS = {"T": 1e12, "B": 1e9, "M": 1e6, "k": 1e3}
_MIN_ABBREVIATED_VALUE = 1e5  # An axis of smaller values has no suffixes.


class Ticks(NamedTuple):
    """The tick positions of an axis and their labels."""

    values: list[float]  # encoded as in `Table.columns`
    labels: list[str]


def compute_ticks(variable: Variable | None, scale: Scale, low: float, high: float, max_count: int) -> Ticks:
    """Return ticks at round values.

    Parameters
    ----------
    variable : decides the label format; None for plain numbers
    scale : the transform of the axis
    low, high : the axis limits
    max_count : the maximum number of ticks
    """
    if variable is not None and variable.kind in ("rank", "category"):
        first = max(0, int(np.ceil(low)))
        last = min(len(variable.levels) - 1, int(high))
        codes = _downsample_ticks(range(first, last + 1), max_count)
        labels = [format_label(variable.levels[code]) for code in codes]
        return Ticks(codes, [truncate_label(label, _MAX_LEVEL_LABEL_LENGTH) for label in labels])
    if variable is not None and variable.kind == "date":
        return _compute_date_ticks(variable, low, high, max_count)
    if variable is not None and variable.kind == "duration":
        return _compute_duration_ticks(scale, low, high, max_count)
    values = _choose_round_values(scale, low, high, max_count)
    return Ticks(values, _format_number_ticks(values))


def format_axis_value(variable: Variable, value: float, span: float) -> str:
    """Return a short label for `value`, precise enough for an axis whose range is `span`."""
    if variable.kind == "number":
        digits = 3 + max(0, int(np.log10(abs(value) / span))) if value and span else 3
        return format_number(value, digits).replace("-", "−")
    if variable.kind == "duration":
        return _format_duration(value, _choose_time_unit(abs(value) / 2), 3)
    if variable.kind == "date":
        return pd.Timestamp(variable.decode(value)).strftime("%Y-%m-%d" if span > 2 else "%m-%d %H:%M")
    return truncate_label(variable.format_value(value), _MAX_LEVEL_LABEL_LENGTH)


def compute_axis_limits(scale: Scale, values: np.ndarray) -> tuple[float, float]:
    """Return axis limits that include the finite `values` and a margin on `scale`."""
    transformed = _apply_scale(scale, values[np.isfinite(values)])
    low, high = (transformed.min(), transformed.max()) if len(transformed) else (0.0, 1.0)
    margin = _MARGIN_FRACTION * (high - low) or 0.5 * max(abs(high), 1)
    low, high = _invert_scale(scale, np.array([low - margin, high + margin])).tolist()
    return low, high


def to_axis_fraction(scale: Scale, limits: tuple[float, float], values: ArrayLike) -> np.ndarray:
    """Return the positions of `values` on an axis: 0 at its lower limit and 1 at its upper limit."""
    low, high = _apply_scale(scale, limits)
    return (_apply_scale(scale, values) - low) / (high - low)


def drop_overlapping_ticks(values: Sequence[float], positions: np.ndarray, min_gap: float) -> list[float]:
    """Return, sorted, the `values` that lie on the axis and at least `min_gap` from each earlier choice.

    `positions` and `min_gap` are axis fractions.
    """
    selected: dict[float, float] = {}
    for value, position in zip(values, positions):
        if 0 <= position <= 1 and all(abs(position - other) >= min_gap for other in selected.values()):
            selected[value] = position
    return sorted(selected)


def configure_axis(ax: Axes, axis_name: str, scale: Scale, limits: tuple[float, float], ticks: Ticks) -> None:
    """Set `scale`, `limits` and `ticks` on the `axis_name` ("x" or "y") axis of `ax`, in raw units."""
    if scale.name != "none":
        functions = (partial(_apply_scale, scale), partial(_invert_scale, scale))
        getattr(ax, f"set_{axis_name}scale")("function", functions=functions)
    getattr(ax, f"set_{axis_name}ticks")(ticks.values, ticks.labels, **PLAIN_TEXT_KWARGS)
    getattr(ax, f"set_{axis_name}lim")(limits)
    ax.minorticks_off()


def _apply_scale(scale: Scale, values: ArrayLike) -> np.ndarray:
    """Transform like `Scale.apply`, but stay finite outside the scale's domain, where a margin may lie."""
    values = np.asarray(values, np.float64)
    if scale.name == "log":
        return np.log(np.maximum(values + scale.offset, np.finfo(float).tiny))
    return np.sign(values) * np.sqrt(np.abs(values)) if scale.name == "sqrt" else values


def _invert_scale(scale: Scale, transformed: np.ndarray) -> np.ndarray:
    """Invert `_apply_scale`."""
    transformed = np.asarray(transformed, np.float64)
    if scale.name == "log":
        return np.exp(np.minimum(transformed, np.log(np.finfo(float).max))) - scale.offset
    return transformed * np.abs(transformed) if scale.name == "sqrt" else transformed


def _downsample_ticks(ticks: Sequence, max_count: int) -> list:
    """Return every k-th tick, for the smallest k that leaves at most `max_count`."""
    return list(ticks[:: max(1, -(-len(ticks) // max_count))])


def _choose_round_values(scale: Scale, low: float, high: float, max_count: int) -> list[float]:
    """Return up to `max_count` tick values from `low` to `high`.

    They are linearly spaced if that covers the axis well on `scale`, and else multiples of powers of ten.
    """
    linear = MaxNLocator(max_count, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high).tolist()
    linear = [value for value in linear if low <= value <= high and (scale.name == "none" or value >= 0)]
    linear = _downsample_ticks(linear, max_count)
    gaps = np.diff([0, *to_axis_fraction(scale, (low, high), linear), 1])
    min_gap = 1 / (max_count + 1)
    if scale.name == "none" or (gaps.max() < _MAX_TICK_GAP and all(gaps[1:-1] >= min_gap)):
        return linear
    powers = 10.0 ** np.arange(np.log10(high) // 1, np.log10(max(low, scale.offset, high / 1e15)) - 1, -1)
    for mantissas, extra_values in [([1], []), ([1, 3], []), ([1, 5, 2], linear)]:
        values = [0.0, *np.outer(mantissas, powers).ravel().tolist(), *extra_values]
        values = drop_overlapping_ticks(values, to_axis_fraction(scale, (low, high), values), min_gap)
        if len(values) > max_count / 2:
            break
    return values


def _compute_duration_ticks(scale: Scale, low: float, high: float, max_count: int) -> Ticks:
    """Return up to `max_count` ticks from `low` to `high` seconds. Only a log `scale` mixes units."""
    positions = to_axis_fraction(scale, (low, high), _ROUND_DURATIONS)
    values = drop_overlapping_ticks(_ROUND_DURATIONS, positions, 1 / (max_count + 1))
    if scale.name == "log" and len(values) >= 3:
        return Ticks(values, [_format_duration(value, _choose_time_unit(value)) for value in values])
    unit = _choose_time_unit((high - low) / 3)
    unit_seconds = _SECONDS_PER_UNIT[unit]
    unit_scale = scale._replace(offset=scale.offset / unit_seconds)
    unit_values = _choose_round_values(unit_scale, low / unit_seconds, high / unit_seconds, max_count)
    values = [value * unit_seconds for value in unit_values]
    return Ticks(values, [_format_duration(value, unit) for value in values])


def _choose_time_unit(seconds: float) -> str:
    """Return the longest time unit that does not exceed `seconds`."""
    return next((unit for unit, unit_seconds in _SECONDS_PER_UNIT.items() if seconds >= unit_seconds), "s")


def _format_duration(seconds: float, unit: str, digits: int = 9) -> str:
    return f"{format_number(seconds / _SECONDS_PER_UNIT[unit], digits)} {unit}"


def _format_number_ticks(values: list[float]) -> list[str]:
    """Return the labels of numeric ticks. Large values get a suffix, as in "250k"."""
    max_magnitude = max(map(abs, values), default=0)
    labels = []
    for value in values:
        value = 0 if abs(value) < 1e-13 * max_magnitude else value
        suffix = next((suffix for suffix, factor in _SUFFIX_MULTIPLIERS.items() if abs(value) >= factor), "")
        mantissa = format_number(value / _SUFFIX_MULTIPLIERS[suffix], 12) if suffix else ""
        if max_magnitude >= _MIN_ABBREVIATED_VALUE and 0 < len(mantissa.lstrip("-")) <= 4:
            labels.append(mantissa + suffix)
        else:
            labels.append(format_number(value, 12))
    return [label.replace("-", "−") for label in labels]


def _compute_date_ticks(variable: Variable, low: float, high: float, max_count: int) -> Ticks:
    """Return up to `max_count` ticks of a date `variable`, from `low` to `high` days since the epoch."""
    first, last = (pd.Timestamp(variable.decode(end)).floor("us").to_pydatetime() for end in (low, high))
    locator = dates.AutoDateLocator(first.tzinfo, minticks=2, maxticks=max(max_count, 8))
    times = dates.num2date(locator.tick_values(first, last), first.tzinfo or "UTC")
    times = [time for time in times if low <= time.timestamp() / _SECONDS_PER_UNIT["d"] <= high]
    times = _downsample_ticks(times, max_count)
    date_format = "%Y"
    for finer_format, is_required in [
        ("%Y-%m", any(time.month > 1 for time in times)),
        ("%Y-%m-%d", any(time.day > 1 for time in times)),
        ("%m-%d %H:%M", any(time.hour or time.minute for time in times)),
        ("%H:%M:%S", any(time.second for time in times)),
    ]:
        if is_required:
            date_format = finer_format
    values = [time.timestamp() / _SECONDS_PER_UNIT["d"] for time in times]
    return Ticks(values, [time.strftime(date_format) for time in times])
