"""Attribution of the flags, and the conversion of flags with a common cause into anomaly clusters."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..attribution.explainer import get_explainer
from ..attribution.flag_attribution import FlagAttributions, attribute_flags
from ..attribution.ranking import rank_flagged
from ..results.cells import FlaggedCells, merge_flags
from ..results.records import AnomalyCluster, encode_cell_keys
from ..results.result import find_clustered_cases
from ..results.subsets import get_subset_sizes
from ..stats.gaps import get_max_outlier_count
from ..stats.grouping import group_equal_rows
from . import parameters
from .flag_causes import FlagCause, find_flag_causes
from .parameters import EXTREME_Z
from .state import State


def attribute_cells(state: State) -> State:
    """Find the cell that explains each flag, and its expected value."""
    cells = merge_flags([state.method])
    inlier_mask = ~find_clustered_cases(state.dataset, state.method.clusters)
    inlier_mask[cells.row] = False
    explainers = [get_explainer(state.dataset, state.method, inlier_mask)]
    ranking = rank_flagged(state.subsets, cells, explainers)
    return replace(state, attributions=attribute_flags(state.subsets, cells, explainers, ranking))


def cluster_flags(state: State) -> State:
    """Replace by anomaly clusters the flags that have a cause in the table, or are too many for outliers."""
    assert state.attributions is not None
    attributions, severity, cells, attribution_indices = state.attributions
    if not attributions:
        return state
    indices_by_cause = _group_by_cause(state, state.attributions)
    if not indices_by_cause:
        return state
    clusters = list(state.method.clusters)
    is_clustered = np.zeros(len(attributions), bool)
    for (variable, (reason, column)), indices in indices_by_cause.items():
        is_clustered[indices] = True
        cluster = AnomalyCluster(
            variable=variable,
            rows=np.unique([attributions[index].row for index in indices]),
            subsets=np.unique(cells.subset[np.isin(attribution_indices, indices)]),
            severity=float(np.median(severity[indices])),
            reason=reason,
            column=None if reason == "subject" else column,
        )
        clusters.append(cluster)
    clustered_keys = cells.keys[is_clustered[attribution_indices]]
    runs = []
    for run in state.method.runs:
        keep_mask = ~np.isin(encode_cell_keys(run.flags.subset, run.flags.row), clustered_keys)
        runs.append(replace(run, flags=run.flags.select(keep_mask)))
    return state.update_method(runs=tuple(runs), clusters=tuple(clusters))


def _group_by_cause(
    state: State, flag_attributions: FlagAttributions
) -> dict[tuple[int, FlagCause], list[int]]:
    """Return the indices of the attributions that have a cause, by variable and cause.

    An attribution with several candidate causes takes the one that most attributions share.
    """
    attributions = flag_attributions.attributions
    candidate_causes = find_flag_causes(state.dataset, attributions)
    variables = [attribution.cell.variable for attribution in attributions]
    for indices in _find_excess_groups(state, flag_attributions):
        ((modal_variable, _),) = Counter(variables[index] for index in indices).most_common(1)
        for index in indices:
            if not candidate_causes[index]:
                candidate_causes[index] = [("group", None)]
                if modal_variable in attributions[index].subset:
                    variables[index] = modal_variable
    cause_counts = Counter(cause for causes in candidate_causes for cause in causes)
    indices_by_cause: dict[tuple[int, FlagCause], list[int]] = {}
    for index, causes in enumerate(candidate_causes):
        if causes:
            cause = max(causes, key=cause_counts.__getitem__)
            indices_by_cause.setdefault((variables[index], cause), []).append(index)
    return indices_by_cause


def _find_excess_groups(state: State, flag_attributions: FlagAttributions) -> list[list[int]]:
    """Return the attribution indices of each subset with too many flags, without its atypical cases."""
    explainer = flag_attributions.attributions[0].explainer
    groups = []
    atypical_indices = set()
    for cell_indices in _find_excess_cells(state, flag_attributions.cells):
        cells = flag_attributions.cells.select(cell_indices)
        subset = state.subsets[cells.subset[0]]
        model = explainer.get_stratum_model(cells.row[0], subset)
        variables = explainer.get_scored_variables(subset)
        z = np.nan_to_num(model.standardize(cells.row, variables))
        offsets = np.abs(z - np.median(z, axis=0))
        spread = np.quantile(offsets, parameters.SPREAD_QUANTILE, axis=0) + np.sqrt(
            model.get_ridges(variables)
        )
        is_atypical = (offsets > EXTREME_Z * spread).any(axis=1)
        is_atypical |= cells.severity > parameters.MAX_RUN_RATIO * np.median(cells.severity)
        indices = flag_attributions.attribution_indices[cell_indices]
        atypical_indices.update(indices[is_atypical].tolist())
        groups.append(indices.tolist())
    typical_groups = ([index for index in group if index not in atypical_indices] for group in groups)
    return [group for group in typical_groups if group]


def _find_excess_cells(state: State, cells: FlaggedCells) -> Iterator[np.ndarray]:
    """Yield the indices in `cells` of each multivariate subset and group with more flags than the limit."""
    table = state.dataset.scored
    strata = table.get_strata()
    max_counts = np.array([get_max_outlier_count(size) for size in np.bincount(strata[strata >= 0]).tolist()])
    has_excess = np.bincount(cells.subset, minlength=len(state.subsets)) > max_counts.min()
    has_excess &= get_subset_sizes(state.subsets) > 1
    has_excess[state.swept_subset_count :] = False
    candidates = np.flatnonzero(has_excess[cells.subset])
    for indices in group_equal_rows(
        np.column_stack([cells.subset[candidates], strata[cells.row[candidates]]])
    ):
        if len(indices) > max_counts[strata[cells.row[candidates[indices[0]]]]]:
            yield candidates[indices]
