"""Format a case's values, expected values and z-scores, with a precision that suits each variable."""

import numpy as np

from .._utils.formatting import format_estimate, format_number
from ..attribution.cell_attribution import Attribution
from ..detectors.robust.scaling import MAX_ABS_Z
from ..schema.variables import Variable


def format_case_value(attribution: Attribution, variable_index: int) -> str:
    """Return the case's value of any variable. If the inliers look like years, it has no thousands comma."""
    table = attribution.explainer.table
    variable = table.variables[variable_index]
    text = variable.format_value(table.columns[variable_index, attribution.row])
    low, high = get_inlier_range(attribution, variable_index)
    is_year = variable.kind == "number" and 1e3 <= low <= high < 3e3
    return text.replace(",", "") if is_year else text


def format_expected_value(attribution: Attribution, variable_index: int, expected: float) -> str:
    """Return `expected` with enough digits to resolve both the case's residual and the inlier range."""
    table = attribution.explainer.table
    variable = table.variables[variable_index]
    value = table.columns[variable_index, attribution.row]
    low, high = get_inlier_range(attribution, variable_index)
    is_exact = bool(attribution.equation) and variable_index == attribution.cell.variable
    if is_exact or expected == value or low == high:
        return variable.format_value(expected)
    if variable.kind != "number":
        return variable.format_estimate(expected, value)
    resolution = abs(value - expected)
    if variable_index == attribution.cell.variable:  # One more digit, since it may be used as a correction.
        resolution /= 10
    return format_estimate(expected, expected + np.fmin(resolution, high - low))


def get_inlier_range(attribution: Attribution, variable_index: int) -> tuple[float, float]:
    """Return the range of a variable among the other inliers of the case's stratum."""
    return attribution.stratum_model.get_inlier_range(variable_index, attribution.row)


def format_inlier_range(attribution: Attribution, variable_index: int) -> str:
    """Return the range from `get_inlier_range` as text."""
    variable = attribution.explainer.table.variables[variable_index]
    return format_range(variable, *get_inlier_range(attribution, variable_index))


def format_range(variable: Variable, low: float, high: float) -> str:
    """Return a range such as '3 to 7', or one value if both ends have the same text."""
    return " to ".join(dict.fromkeys([variable.format_value(low), variable.format_value(high)]))


def saturate_to_inf(z: np.ndarray) -> np.ndarray:
    """Return `z` with ±inf for values outside their scale's domain, such as negative ones on a log scale."""
    return np.where(np.abs(z) > np.sqrt(MAX_ABS_Z), np.copysign(np.inf, z), z)


def format_z_score(z: float) -> str:
    """Return `z` as text: '-' if it is NaN, and 'off scale' if it saturates."""
    if not np.isfinite(saturate_to_inf(np.array(z))):
        return "-" if np.isnan(z) else "off scale"
    return f"{z:z.1f}" if abs(z) < 100 else format_number(float(f"{z:.3g}"), 3)
