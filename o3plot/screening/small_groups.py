"""The check of values that their own group is too small to test, against their whole column."""

from dataclasses import replace

import numpy as np

from ..dataset.cell_mask import MaskedCells
from ..dataset.dataset import Dataset
from ..dataset.gross_errors import find_gross_errors, get_valid_columns
from . import parameters
from .auxiliary_sweep import run_auxiliary_sweep
from .state import State


def check_small_groups(state: State) -> State:
    """Query the univariate outliers among the cases that have no group of `by`, or too small a one."""
    dataset = state.dataset
    if dataset.scored.groups is None:
        return state
    is_untested = _find_untested_cells(dataset)
    indices = np.flatnonzero(is_untested.any(axis=1))
    if not len(indices):
        return state
    pooled = replace(dataset, training=replace(dataset.training, groups=None))
    scored = replace(dataset.scored, groups=None) if dataset.has_reference else pooled.training
    method = run_auxiliary_sweep(replace(pooled, scored=scored), indices[:, None].tolist())
    flags = method.runs[0].flags
    is_outlier = np.zeros_like(is_untested)
    is_outlier[indices[flags.subset], flags.row] = True
    for cluster in method.clusters:
        is_outlier[cluster.variable, cluster.rows] = True
    entries = [
        MaskedCells("apart", name, np.flatnonzero(row_mask))
        for name, row_mask in zip(dataset.scored.names, is_outlier & is_untested)
        if row_mask.any()
    ]
    return replace(state, dataset=replace(dataset, mask=dataset.mask + entries))


def _find_untested_cells(dataset: Dataset) -> np.ndarray:
    """Return a variables x cases mask of the values that no test within their group can reach.

    Values within the range of the large groups are left out: a small group may resemble any of those.
    """
    table = dataset.scored
    training = dataset.training
    is_untested = np.zeros(table.columns.shape, bool)
    for index in table.numeric_indices.tolist():
        sizes = np.bincount(
            training.get_strata() + 1, ~training.is_missing[index], table.get_strata().max() + 2
        )
        sizes[0] = 0  # the cases without a group
        is_small = sizes < parameters.MIN_UNIVARIATE_CASES
        tested_values = get_valid_columns(training)[index, ~is_small[training.get_strata() + 1]]
        low = np.fmin.reduce(tested_values, initial=np.inf)
        high = np.fmax.reduce(tested_values, initial=-np.inf)
        values = table.columns[index]
        is_untested[index] = is_small[table.get_strata() + 1] & ((values < low) | (values > high))
    return is_untested if dataset.has_reference else is_untested & ~find_gross_errors(table).to_array(table)
