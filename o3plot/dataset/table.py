"""The analyzed variables as a float matrix, and its partition into strata."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.caching import memoize
from .._utils.formatting import format_label
from ..schema.names import Names, find_indices
from ..schema.variables import Variable
from ..stats.grouping import combine_codes, group_equal_rows

type Categories = tuple[int, ...]  # indices of the category variables that split the cases of a subset


@dataclass(frozen=True)
class Groups:
    """The groups that the `by` argument defines."""

    columns: tuple[Hashable, ...]
    levels: tuple[Hashable, ...]  # each is a tuple if there are several columns
    codes: np.ndarray  # per case: the index of its level, or -1 if it has none

    def format_level(self, code: int) -> str:
        """Return a description such as 'site = north'."""
        level = self.levels[code]
        values = level if isinstance(level, tuple) and len(self.columns) > 1 else (level,)
        return ", ".join(f"{name} = {format_label(value)}" for name, value in zip(self.columns, values))

    def get_levels(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's level, or None if it has none."""
        return np.fromiter([*self.levels, None], object)[self.codes[rows]]


@dataclass(frozen=True)
class Table:
    """Variables x cases. A subset is an array of variable indices, padded with -1.

    Key variables (a panel's subject and time, predictive groups, and the unswept columns of a violated
    formula) follow the swept variables. They appear in subsets, but are never scored.
    """

    variables: tuple[Variable, ...]
    columns: np.ndarray  # variables x cases, untransformed; NaN is missing
    groups: Groups | None = None
    responses: Mapping[Hashable, np.ndarray] = field(default_factory=dict)  # columns that detectors predict
    key_names: tuple[Hashable, ...] = ()
    base: Table | None = None  # the table to which the keys were added
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def case_count(self) -> int:
        return self.columns.shape[1]

    @property
    def variable_count(self) -> int:
        return len(self.variables)

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def is_category(self) -> np.ndarray:
        """Per variable: whether it is a category or a key, and so is not scored."""
        return np.array([item.kind == "category" or item.name in self.key_names for item in self.variables])

    @cached_property
    def is_stratifier(self) -> np.ndarray:
        """Per variable: whether it splits the cases of the subsets that contain it."""
        return self.is_category & np.array([name not in self.key_names for name in self.names])

    @cached_property
    def numeric_indices(self) -> np.ndarray:
        """The indices of the variables that are scored."""
        return np.flatnonzero(~self.is_category)

    @cached_property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.columns)

    @cached_property
    def ranges(self) -> np.ndarray:
        """Variables x 2: the minimum and the maximum."""
        return np.column_stack([np.fmin.reduce(self.columns, axis=1), np.fmax.reduce(self.columns, axis=1)])

    @cached_property
    def spans(self) -> np.ndarray:
        """Per variable: the maximum less the minimum."""
        return self.ranges[:, 1] - self.ranges[:, 0]

    @property
    def has_variation(self) -> bool:
        """False only if masking the invalid values left every variable constant or empty."""
        return bool((self.spans[self.numeric_indices] > 0).any())

    @property
    def without_keys(self) -> Table:
        """The table of the swept variables."""
        return self.base or self

    @cached_property
    def with_responses(self) -> Table:
        """The table with the responses appended as variables, so that a flag can be attributed to one."""
        if not self.responses:
            return self
        variables = (*self.variables, *map(Variable, self.responses))
        return replace(self, variables=variables, columns=np.vstack([self.columns, *self.responses.values()]))

    def add_keys(self, keys: Mapping[Variable, np.ndarray]) -> Table:
        """Return the table with these key variables appended."""
        if not keys:
            return self
        return replace(
            self,
            variables=(*self.variables, *keys),
            columns=np.vstack([self.columns, *keys.values()]),
            key_names=(*self.key_names, *(key.name for key in keys)),
            base=self.without_keys,
        )

    def select_variables(self, indices: list[int]) -> Table:
        """Return the table of these variables. It must have no keys."""
        variables = tuple(self.variables[index] for index in indices)
        return replace(self, variables=variables, columns=self.columns[indices])

    def get_indices(self, variables: Names) -> list[int]:
        """Return the indices of the named variables, without duplicates and in the order of `variables`."""
        return find_indices("variable", variables, self.names)

    def get_category_indices(self, subset: Sequence[int] | np.ndarray) -> Categories:
        """Return the variables of `subset` that split its cases."""
        return tuple(int(index) for index in subset if index >= 0 and self.is_stratifier[index])

    def group_by_categories(self, subsets: np.ndarray) -> Iterator[tuple[Categories, np.ndarray]]:
        """Yield each combination of categories in `subsets`, with the indices of the subsets that have it."""
        categories = np.flatnonzero(self.is_stratifier)
        if not len(categories):
            yield (), np.arange(len(subsets))
            return
        contains_mask = np.column_stack([(subsets == index).any(axis=1) for index in categories])
        for subset_indices in group_equal_rows(contains_mask):
            yield tuple(categories[contains_mask[subset_indices[0]]].tolist()), subset_indices

    @memoize
    def get_strata(self, categories: Categories = ()) -> np.ndarray:
        """Return each case's stratum code under the groups and `categories`; -1 if it has no stratum."""
        group_codes = np.zeros(self.case_count) if self.groups is None else self.groups.codes
        category_codes = (np.nan_to_num(self.columns[index], nan=-1).astype(np.int64) for index in categories)
        return combine_codes(group_codes.astype(np.int64), *category_codes)

    def get_stratum_rows(self, categories: Categories = ()) -> list[np.ndarray]:
        """Return the rows of each stratum, in the order of the stratum codes."""
        if self.groups is None and not categories:
            return [np.arange(self.case_count)]
        codes = self.get_strata(categories)
        return [rows for rows in group_equal_rows(codes[:, None]) if codes[rows[0]] >= 0]
