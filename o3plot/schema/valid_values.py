"""The `valid` argument: the ranges and lists of values that columns may hold."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_list, format_name
from ..errors import InputError
from ..io.parsing.numbers import is_missing
from ..io.queries import format_cell
from .identifiers import is_identifier
from .missing_codes import match_code
from .names import match_columns, to_list
from .variables import Variable, build_variable, encode_user_values, infer_kind

type Allowed = tuple[Any, Any] | Iterable[Any]
Valid = Allowed | Mapping[Any, Allowed]
_END_OF_DAY = 1 - 1e-8  # in days


class ValidationResult(NamedTuple):
    """The result of checking one column against its rule."""

    invalid_rows: np.ndarray
    description: str  # such as "from 18 to 110" or "one of 1, 2 or 3"
    values: np.ndarray | None = None  # the encoded column, if the rule is a range


def resolve_valid_rules(
    valid: Valid | None, frame: pd.DataFrame, key_indices: list[int]
) -> dict[Hashable, Allowed]:
    """Return each column's rule. A rule for fewer columns overrides a rule for more.

    A single rule applies to all numeric columns, except identifiers and those in `key_indices`.
    """
    if valid is None:
        return {}
    names = frame.columns.tolist()
    if not isinstance(valid, Mapping):
        return {
            name: valid
            for j, (name, column) in enumerate(frame.items())
            if j not in key_indices and not is_identifier(column, j) and infer_kind(column) == "number"
        }
    resolved = [(match_columns("column", key, names), rule) for key, rule in valid.items()]
    resolved.sort(key=lambda item: -len(item[0]))
    rules = {j: rule for indices, rule in resolved for j in indices}
    return {names[j]: rules[j] for j in sorted(rules)}


def check_valid_values(column: pd.Series, rule: Allowed) -> ValidationResult:
    """Check `column` against `rule`. A missing value is never invalid."""
    kind = infer_kind(column, is_requested=True)
    name = format_name(column.name)
    is_range = isinstance(rule, tuple)
    rule_values = to_list(rule) if isinstance(rule, Iterable) and not isinstance(rule, str) else []
    if (
        kind is None
        or not rule_values
        or (is_range and (len(rule_values) != 2 or rule_values == [None, None]))
    ):
        raise InputError(
            f"valid for {name} must be a tuple (low, high), or a list of the allowed values; got {rule!r}."
        )
    if is_range and kind == "category":
        raise InputError(f"{name} holds text, so it has no range. List its allowed values in valid.")
    if is_range:
        return _check_range(column, build_variable(column, kind), *rule_values)
    if kind in ("date", "duration"):
        variable = build_variable(column, kind)
        is_valid = np.isin(
            variable.encode(column), [_encode_rule_value(variable, value) for value in rule_values]
        )
    else:
        is_valid = np.any([match_code(column, value) for value in rule_values], axis=0)
        is_valid |= column.astype(str).isin(list(map(str, rule_values))).to_numpy()
    rows = np.flatnonzero(~is_valid & column.notna().to_numpy())
    rows = rows[np.array([not is_missing(cell) for cell in column.iloc[rows]], bool)]
    values = format_list(list(map(format_cell, rule_values)), 12, conjunction="or")
    return ValidationResult(rows, f"one of {values}" if len(rule_values) > 1 else values)


def _check_range(column: pd.Series, variable: Variable, low: object, high: object) -> ValidationResult:
    """Check the values of a column against an inclusive range.

    Parameters
    ----------
    column, variable : the cells, and the variable that encodes them
    low, high : the bounds as the user passed them; None is unbounded
    """
    minimum = -np.inf if low is None else _encode_rule_value(variable, low)
    maximum = np.inf if high is None else _encode_rule_value(variable, high)
    if variable.kind == "date" and high is not None and ":" not in format_cell(high):
        maximum += _END_OF_DAY
    if minimum > maximum:
        raise InputError(f"The valid range of {variable.label} runs backwards, from {low} to {high}.")
    values = variable.encode(column)
    is_invalid = (values < minimum) | (values > maximum)
    for bound in (minimum, maximum):
        if abs(bound) < 2**24 and variable.kind == "number":  # Stata stores 0.3 in single precision.
            is_invalid &= values != float(np.float32(bound))
    if minimum == -np.inf or maximum == np.inf:
        allowed = f"at most {format_cell(high)}" if maximum < np.inf else f"at least {format_cell(low)}"
    else:
        allowed = f"from {format_cell(low)} to {format_cell(high)}"
    return ValidationResult(np.flatnonzero(is_invalid), allowed, values)


def _encode_rule_value(variable: Variable, rule_value: object) -> float:
    """Return a bound or an allowed value in the encoding of `variable`."""
    if isinstance(rule_value, float) and np.isinf(rule_value):
        return rule_value
    (value,) = encode_user_values(variable, [rule_value])
    if np.isnan(value):
        raise InputError(f"valid for {variable.label} has {rule_value!r}, which is not a {variable.kind}.")
    return float(value)
