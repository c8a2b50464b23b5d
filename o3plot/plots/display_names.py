"""The names that figures display, and resolution of the names that the user passes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._utils.formatting import format_label
from ..dataset.dataset import Dataset
from ..dataset.decoding import format_subset
from ..errors import InputError
from ..report.notes import format_swept_sizes
from ..results.result import ScreeningResult
from ..results.subsets import find_subset
from ..schema.names import Names, find_index
from ..screening.default_subsets import get_main_subset


class DisplayNames:
    """The display names of the variables, methods, groups and cases, with the option `names` applied."""

    def __init__(self, screening: ScreeningResult, names: Mapping[Any, str] | None) -> None:
        table = screening.dataset.scored
        levels = table.groups.levels if table.groups else ()
        self.variables = [str(name) for name in table.with_responses.names]
        self.methods = [method.title for method in screening.methods]
        self.groups = [format_label(level) for level in levels]
        self._labels = screening.dataset.labels
        self._case_overrides: dict[int, str] = {}
        # By kind: its display names, and the function that resolves a key to an index into them.
        namespaces: dict[str, tuple[Any, Callable[[Any], int]]] = {
            "variable": (self.variables, lambda key: table.get_indices([key])[0]),
            "case": (self._case_overrides, lambda key: self._labels.find_rows([key])[0]),
            "method": (self.methods, lambda key: screening.find_method_indices([key])[0]),
            "group": (self.groups, lambda key: find_index("group", key, levels)),
        }
        # A key renames one item, of the first kind that has it. A prefix, as in "case:1", selects the kind.
        for key, name in (names or {}).items():
            prefix, colon, unprefixed_key = str(key).partition(":")
            candidates = [(kind, key) for kind in namespaces]
            if colon and prefix in namespaces:
                candidates.insert(0, (prefix, unprefixed_key))
            errors = []
            for kind, candidate_key in candidates:
                display_names, resolve_index = namespaces[kind]
                try:
                    display_names[resolve_index(candidate_key)] = str(name)
                    break
                except InputError as error:
                    errors.append(str(error))
            else:
                raise InputError("In names: " + errors[0])

    def get_case_names(self, rows: np.ndarray) -> list[str]:
        """Return the display name of each of `rows`."""
        labels = self._labels.format_rows(rows)
        return [self._case_overrides.get(row, label) for row, label in zip(rows.tolist(), labels)]


def format_case_title(dataset: Dataset, row: int) -> str:
    """Return a case's label as a heading. A numeric label gets a prefix, as in 'Row 12' or 'Id 1299'."""
    index = dataset.labels.display_index
    (label,) = dataset.labels.format_rows([row])
    if dataset.labels.is_positional:
        return f"Row {label}"
    return f"{index.name or 'Case'} {label}" if index.dtype.kind in "iuf" else label


def resolve_swept_subset(screening: ScreeningResult, subset: Names | None) -> list[int]:
    """Return the variable indices of `subset`, by default the main subset. Raise if it was not swept."""
    table = screening.dataset.scored
    variable_indices = sorted(get_main_subset(screening) if subset is None else table.get_indices(subset))
    if not variable_indices:
        raise InputError("The subset is empty.")
    if find_subset(screening.subsets, variable_indices) is None:
        subset_label = format_subset(table, variable_indices)
        if screening.is_imported:
            raise InputError(f"The imported flags have none on {subset_label}.")
        raise InputError(
            f"The subset of {subset_label} was not swept: this result has {len(screening.subsets):,} of "
            f"{format_swept_sizes(screening)}. Choose one from result.subsets, or run detect on these "
            "variables."
        )
    return variable_indices
