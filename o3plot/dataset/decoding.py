"""From a table's indices and floats back to the user's names and values."""

from collections.abc import Sequence

import numpy as np

from .._utils.formatting import format_count, format_list, format_set
from .table import Table

_MAX_LISTED_VARIABLES = 6  # of one subset, in a sentence


def get_subset_names(table: Table, subsets: np.ndarray) -> np.ndarray:
    """Return each subset's variable names, as an array of tuples."""
    names = np.fromiter(table.names, object, table.variable_count)
    subset_names = np.empty(len(subsets), object)
    sizes = (subsets >= 0).sum(axis=1)
    for size in np.unique(sizes).tolist():
        indices = np.flatnonzero(sizes == size)
        name_tuples = zip(*names[subsets[indices, :size].T].tolist())
        subset_names[indices] = np.fromiter(name_tuples, object, len(indices))
    return subset_names


def format_subset(table: Table, subset: Sequence[int] | np.ndarray) -> str:
    """Return a text such as '{a, b}', abbreviated for a large subset."""
    names = [table.names[index] for index in subset if index >= 0]
    if len(names) <= _MAX_LISTED_VARIABLES:
        return format_set(names)
    if names == list(table.without_keys.names):
        return f"all {format_count(len(names), 'variable')}"
    return "{" + format_list(names, max_items=_MAX_LISTED_VARIABLES - 2) + "}"


def format_stratum(table: Table, row: int, subset: Sequence[int] | np.ndarray = ()) -> str:
    """Return the stratum of `row` on `subset`, such as 'site = north, role = pupil'."""
    conditions = []
    if table.groups is not None and table.groups.codes[row] >= 0:
        conditions.append(table.groups.format_level(table.groups.codes[row]))
    for index in table.get_category_indices(subset):
        level = table.variables[index].format_value(table.columns[index, row])
        conditions.append(f"{table.names[index]} = {level}")
    return ", ".join(conditions)


def decode_values(table: Table, variable_indices: np.ndarray, encoded_values: np.ndarray) -> np.ndarray:
    """Decode each value as its variable's kind. The array stays float if all the variables are numbers."""
    if all(table.variables[index].kind == "number" for index in np.unique(variable_indices)):
        return encoded_values
    pairs = zip(variable_indices, encoded_values.tolist())
    return np.fromiter((table.variables[index].decode(value) for index, value in pairs), object)
