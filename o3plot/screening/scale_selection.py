"""The scale on which each variable is scored: raw, square root or logarithm."""

from collections.abc import Hashable, Mapping
from typing import Literal

import numpy as np

from .._utils.formatting import format_count, format_observed
from ..dataset.dataset import Dataset
from ..dataset.gross_errors import get_valid_columns
from ..dataset.table import Table
from ..errors import InputError, check_choice
from ..schema.names import find_index
from ..stats.scales import Scale, Scales, choose_scale
from .state import State

type TransformName = Literal["auto", "none", "sqrt", "log"]
type Transform = TransformName | Mapping[Hashable, TransformName]
_TRANSFORM_NAMES = ("auto", "none", "sqrt", "log")


def choose_robust_scales(state: State) -> State:
    """Choose each scale that the user did not, from the training values without errors and point masses."""
    table = state.dataset.training
    transforms = dict.fromkeys(table.with_responses.names, "auto") | dict(state.settings.transforms)
    columns = [*get_valid_columns(table), *table.responses.values()]
    return state.update_method(scales=_build_scales(table, columns, transforms, exclude_point_masses=True))


def apply_requested_scales(state: State) -> State:
    """Transform only the variables for which the user asked."""
    table = state.dataset.training
    columns = [*table.columns, *table.responses.values()]
    scales = _build_scales(table, columns, state.settings.transforms, exclude_point_masses=False)
    return state.update_method(scales=scales)


def resolve_transform(dataset: Dataset, transform: Transform | None) -> dict[Hashable, str]:
    """Return the `transform` argument by variable name, after checking it against the dataset's values."""
    if transform is None:
        return {}
    table = dataset.scored.with_responses
    transforms: dict[Hashable, str] = {}
    if isinstance(transform, Mapping):
        for name, choice in transform.items():
            variable = table.variables[find_index("variable", name, list(table.names))]
            check_choice("transform", choice, _TRANSFORM_NAMES)
            if not variable.has_zero and choice in ("sqrt", "log"):
                raise InputError(
                    f"{variable.name} is a {variable.kind}, so it cannot be judged on a {choice} scale."
                )
            transforms[variable.name] = choice
    else:
        check_choice("transform", transform, _TRANSFORM_NAMES)
        transforms = dict.fromkeys(table.names, transform)
    for variable, values in zip(table.variables, table.columns):
        if variable.has_zero and transforms.get(variable.name) in ("sqrt", "log"):
            _check_domain(dataset, variable.name, values, transforms[variable.name])
    return transforms


def _check_domain(dataset: Dataset, name: Hashable, values: np.ndarray, scale_name: str) -> None:
    """Raise InputError if a value is outside the domain of the scale.

    Parameters
    ----------
    dataset : gives the labels for the message
    name, values : the variable
    scale_name : "log" or "sqrt"
    """
    rows = np.flatnonzero(values <= 0 if scale_name == "log" else values < 0)
    if len(rows):
        (case,) = dataset.labels.format_rows(rows[:1])
        others = f", and {format_count(len(rows) - 1, 'more such value')}" if len(rows) > 1 else ""
        raise InputError(
            f"The {scale_name} scale cannot take {name}: case {case} has {format_observed(values[rows[0]])}"
            f'{others}. Use transform="auto", give each variable its scale in a dict, or declare the value '
            "missing."
        )


def _build_scales(
    table: Table, columns: list[np.ndarray], transforms: Mapping[Hashable, str], exclude_point_masses: bool
) -> Scales:
    """Return the scales of the variables that are transformed.

    Parameters
    ----------
    table : gives the variables, responses and groups
    columns : the values from which "auto" chooses, per variable and then per response
    transforms : by name; "none" for a variable that is absent
    exclude_point_masses : whether "auto" ignores each group's point mass
    """
    groups = [slice(None)] if table.groups is None else table.get_stratum_rows()
    scales = {}
    for variable, values in zip(table.with_responses.variables, columns):
        choice = transforms.get(variable.name, "none") if variable.has_zero else "none"
        if choice == "auto":
            scales[variable.name] = choose_scale([values[rows] for rows in groups], exclude_point_masses)
        elif choice != "none":
            scales[variable.name] = Scale("log" if choice == "log" else "sqrt")
    return {name: scale for name, scale in scales.items() if scale.name != "none"}
