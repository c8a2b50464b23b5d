"""The result of a screening, from which every table, report and figure is derived."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import __version__
from ..dataset.dataset import Dataset
from ..errors import InputError, format_unknown_name
from ..schema.names import to_list
from .cells import FlaggedCells, merge_flags
from .records import AnomalyCluster, Method, Run, Scope
from .subsets import find_subset, get_subset_sizes, unpack_subset


@dataclass(frozen=True)
class Selection:
    """A filter on flags, by subset and by case."""

    subsets: np.ndarray  # boolean mask
    rows: np.ndarray  # boolean mask
    descriptions: tuple[str, ...]


@dataclass(frozen=True)
class ScreeningResult:
    """The complete results of all methods. `methods` filters them by `chosen_levels` and `selection`."""

    dataset: Dataset
    subsets: np.ndarray
    scope: Scope | None  # None if the flags were imported
    seed: int
    all_methods: tuple[Method, ...]
    version: str = __version__  # of the o3plot release that computed the result
    chosen_levels: Mapping[str, tuple[int, ...]] | None = None  # run indices by method name
    selection: Selection | None = None

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        return {}

    @property
    def is_imported(self) -> bool:
        """Whether the flags were imported, so that the swept subsets and tested cells are unknown."""
        return self.scope is None

    @cached_property
    def methods(self) -> tuple[Method, ...]:
        """The chosen methods and levels, with the selected flags."""
        chosen_levels = self.chosen_levels or {
            method.name: tuple(range(len(method.runs))) for method in self.all_methods
        }
        methods_by_name = {method.name: method for method in self.all_methods}
        methods = []
        for name, run_indices in chosen_levels.items():
            method = methods_by_name[name]
            runs = tuple(self._apply_selection(method.runs[index]) for index in run_indices)
            methods.append(replace(method, runs=runs))
        return tuple(methods)

    def _apply_selection(self, run: Run) -> Run:
        """Return `run` with only the selected flags."""
        if self.selection is None:
            return run
        is_selected = self.selection.subsets[run.flags.subset] & self.selection.rows[run.flags.row]
        return replace(run, flags=run.flags.select(is_selected))

    @property
    def unselected(self) -> ScreeningResult:
        """The same methods and levels, with all their flags."""
        return self if self.selection is None else self._without_selection

    @cached_property
    def _without_selection(self) -> ScreeningResult:
        return replace(self, selection=None)

    @cached_property
    def subset_sizes(self) -> np.ndarray:
        return get_subset_sizes(self.subsets)

    @cached_property
    def is_subset_selected(self) -> np.ndarray:
        """Per subset: whether the selection includes it."""
        return np.ones(len(self.subsets), bool) if self.selection is None else self.selection.subsets

    @cached_property
    def is_row_selected(self) -> np.ndarray:
        """Per case: whether the selection includes it."""
        if self.selection is None:
            return np.ones(self.dataset.scored.case_count, bool)
        return self.selection.rows

    @cached_property
    def is_subset_tested(self) -> np.ndarray:
        """Per subset: whether some method tested it."""
        return np.any([method.is_tested for method in self.methods], axis=0)

    @cached_property
    def formula_subsets(self) -> set[int]:
        """The indices of the subsets that were added for violated formulas."""
        contexts = (context for method in self.all_methods for context in method.contexts)
        return {item.subset for item in contexts if item.equation and item.subset >= self.swept_subset_count}

    @property
    def swept_subset_count(self) -> int:
        """The number of swept subsets. The subsets after them belong only to context tests."""
        return len(self.subsets) - (self.scope.context_count if self.scope else 0)

    @cached_property
    def full_subset_index(self) -> int | None:
        """The index of the subset of all variables, if it was swept."""
        return find_subset(self.subsets, range(self.dataset.scored.without_keys.variable_count))

    @cached_property
    def cells(self) -> FlaggedCells:
        return merge_flags(self.methods)

    @cached_property
    def case_counts(self) -> np.ndarray:
        """Per case: on how many subsets it is flagged."""
        return np.bincount(self.cells.row, minlength=self.dataset.scored.case_count)

    @cached_property
    def subset_counts(self) -> np.ndarray:
        """Per subset: how many cases it flags."""
        return np.bincount(self.cells.subset, minlength=len(self.subsets))

    @cached_property
    def clusters(self) -> tuple[AnomalyCluster, ...]:
        """The clusters of the chosen methods. A selection of flags does not affect them."""
        return tuple(cluster for method in self.methods for cluster in method.clusters)

    @cached_property
    def in_cluster(self) -> np.ndarray:
        """Per case: whether one of its values is in a cluster, even in a column that was not analyzed."""
        return find_clustered_cases(self.dataset, self.clusters)

    @cached_property
    def inlier_mask(self) -> np.ndarray:
        """Per case: whether it is neither flagged nor in a cluster, regardless of the selection."""
        return (self.unselected.case_counts == 0) & ~self.in_cluster

    def get_cluster_subset(self, cluster: AnomalyCluster) -> tuple[int, ...]:
        """Return the variable indices of the cluster's smallest subset, with its own variable first."""
        subset_index = cluster.subsets[self.subset_sizes[cluster.subsets].argmin()]
        smallest = unpack_subset(self.subsets[subset_index])
        return tuple(dict.fromkeys([cluster.variable, *smallest.tolist()]))

    def find_method_indices(self, detector: str | Iterable[str] | None) -> list[int]:
        """Return the distinct indices of the methods that `detector` names; of all methods if it is None."""
        if detector is None:
            return list(range(len(self.methods)))
        index_by_name = {method.title.casefold(): index for index, method in enumerate(self.methods)}
        index_by_name |= {method.name.casefold(): index for index, method in enumerate(self.methods)}
        index_by_name |= {method.name: index for index, method in enumerate(self.methods)}
        indices = []
        for name in map(str, to_list(detector)):
            method_index = index_by_name.get(name, index_by_name.get(name.casefold()))
            if method_index is None:
                valid_names = [method.name for method in self.methods]
                raise InputError(format_unknown_name("detector", name, valid_names))
            indices.append(method_index)
        if not indices:
            raise InputError("The list of detectors is empty.")
        return list(dict.fromkeys(indices))


def find_clustered_cases(dataset: Dataset, clusters: Iterable[AnomalyCluster]) -> np.ndarray:
    """Return a mask of the cases that are "apart": in a cluster, or queried outside the sweep."""
    in_cluster = dataset.mask.select("apart", "changed").to_case_mask(dataset.scored.case_count)
    for cluster in clusters:
        in_cluster[cluster.rows] = True
    return in_cluster
