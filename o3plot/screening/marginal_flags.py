"""Flags on single variables for the values that are outliers by themselves."""

import numpy as np

from ..attribution.cell_attribution import Attribution
from ..detectors.base import Flags, is_tested_status
from ..results.records import add_flags, encode_cell_keys
from ..results.subsets import get_subset_sizes
from .state import State


def flag_marginal_outliers(state: State) -> State:
    """Also flag on its own variable each flagged value that is extreme by itself and beyond every inlier.

    Otherwise the O3 plot would suggest that a combination of variables matters.
    """
    assert state.attributions is not None
    attributions, _, cells, attribution_indices = state.attributions
    singleton_indices = np.flatnonzero(get_subset_sizes(state.subsets) == 1).tolist()
    singleton_by_variable = {int(state.subsets[index, 0]): index for index in singleton_indices}
    singletons = np.full(len(attributions), -1)
    for index, attribution in enumerate(attributions):
        if attribution.cell.variable in singleton_by_variable and _is_beyond_inliers(attribution):
            singletons[index] = singleton_by_variable[attribution.cell.variable]
    if (singletons < 0).all():
        return state
    scores = np.abs([attribution.cell.z for attribution in attributions])
    runs = []
    for run in state.method.runs:
        cell_indices = np.searchsorted(cells.keys, encode_cell_keys(run.flags.subset, run.flags.row))
        indices = attribution_indices[cell_indices]
        selected = np.flatnonzero(
            (singletons[indices] >= 0) & is_tested_status(run.status[singletons[indices]])
        )
        # Of several flags for one cell, `add_flags` keeps the first.
        selected = selected[np.argsort(-run.flags.severity[selected], kind="stable")]
        flags = run.flags.select(selected)
        indices = indices[selected]
        cutoff = np.full(len(selected), np.nan)
        new_flags = Flags.from_arrays(singletons[indices], flags.row, scores[indices], cutoff, flags.severity)
        runs.append(add_flags(run, new_flags))
    return state.update_method(runs=tuple(runs))


def _is_beyond_inliers(attribution: Attribution) -> bool:
    """Return whether a multivariate flag is due to one value that lies outside the range of the inliers."""
    cell = attribution.cell
    if (
        len(attribution.subset) < 2
        or attribution.essential_subset != (cell.variable,)
        or not np.isfinite(cell.z)
    ):
        return False
    inlier_values = attribution.explainer.table.columns[cell.variable, attribution.stratum_model.inlier_rows]
    return not (np.sign(cell.z) * (inlier_values - cell.value) >= 0).any()
