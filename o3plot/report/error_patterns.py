"""Suggest the cause of a wrong value: a swap of two values, or another unit."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..attribution.cell_attribution import Attribution
from ..attribution.stratum_model import StratumModel
from .value_formatting import get_inlier_range

# Conversion factor -> multiplicative tolerance. 2.2 is pounds per kilogram, and 2.54 centimeters per inch.
_UNIT_FACTOR_TOLERANCES = {10: 1.25, 100: 1.25, 1000: 1.25, 2.2: 1.08, 2.54: 1.08}
_MAX_SWAP_RESIDUAL_RATIO = 0.25  # a value's residual after a swap, relative to its residual before
# `suggest_error_pattern` compares the square of a step ratio with a factor, so smaller steps are irrelevant.
_MIN_RELEVANT_STEP = min(_UNIT_FACTOR_TOLERANCES) ** 0.5 * 0.999
_step_cache: WeakKeyDictionary[StratumModel, dict[int, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


def suggest_error_pattern(attribution: Attribution, case_attributions: Sequence[Attribution]) -> str:
    """Return a question that suggests a cause, or ''. `case_attributions` are all those of the same case."""
    table = attribution.explainer.table
    cell = attribution.cell
    variable = table.variables[cell.variable]
    if variable.kind != "number" or not attribution.is_significant or attribution.equation:
        return ""
    for other in case_attributions:
        if other is attribution:
            continue
        if _is_replaceable_by(attribution, other) and _is_replaceable_by(other, attribution):
            return f"Are {variable.label} and {table.variables[other.cell.variable].label} swapped?"
    low, high = get_inlier_range(attribution, cell.variable)
    if min(cell.value, low) <= 0 or not cell.expected > 0 or low <= cell.value <= high:
        return ""
    ratio = max(cell.value / cell.expected, cell.expected / cell.value)
    for factor, tolerance in _UNIT_FACTOR_TOLERANCES.items():
        if not 1 / tolerance < ratio / factor < tolerance:
            continue
        # A match is informative only if the inliers span less than the factor, and a gap isolates the value.
        if 1 < high / low < factor < _compute_max_step_ratio(attribution) ** 2:
            subject = variable.label if len(case_attributions) > 1 else "It"
            alternative = ", or a slipped decimal point" if factor >= 10 else ""
            return f"{subject} is off by a factor of about {factor:g}: another unit{alternative}?"
    return ""


def _is_replaceable_by(attribution: Attribution, other: Attribution) -> bool:
    """Return whether the value of `other` is close to the expected value of `attribution`."""
    variable, value, expected, *_ = attribution.cell
    low, high = get_inlier_range(attribution, variable)
    tolerance = min(_MAX_SWAP_RESIDUAL_RATIO * abs(value - expected), high - low)
    return abs(other.cell.value - expected) < tolerance


def _compute_max_step_ratio(attribution: Attribution) -> float:
    """Return the largest ratio between adjacent values, from the expected value to the observed one.

    The result is exact if it exceeds `_MIN_RELEVANT_STEP`, and otherwise a lower bound.
    """
    variable, value, expected, *_ = attribution.cell
    values, step_indices = _find_wide_steps(attribution, variable)
    low, high = sorted([value, expected])
    first = np.searchsorted(values, low, "right")
    last = np.searchsorted(values, high) - 1
    if first > last:
        return float(high / low)
    indices = step_indices[np.searchsorted(step_indices, first) : np.searchsorted(step_indices, last)]
    inner_step = (values[indices + 1] / values[indices]).max(initial=1)
    return float(max(values[first] / low, inner_step, high / values[last]))


def _find_wide_steps(attribution: Attribution, variable: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stratum's sorted positive values, and the indices of those that precede a wide step."""
    cache = _step_cache.setdefault(attribution.stratum_model, {})
    if variable not in cache:
        values = attribution.explainer.table.columns[variable, attribution.stratum_model.rows]
        values = np.sort(values[values > 0])
        cache[variable] = (values, np.flatnonzero(values[1:] / _MIN_RELEVANT_STEP > values[:-1]))
    return cache[variable]
