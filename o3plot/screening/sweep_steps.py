"""The steps that hand the masked values to the sweep."""

from dataclasses import replace

import numpy as np

from ..dataset.cell_mask import CellMask
from ..sweep.runner import sweep_subsets
from ..sweep.strata import SweepColumns, SweepInput
from .state import State


def run_sweep(state: State) -> State:
    """Run the detector on every subset."""
    settings = state.settings
    data = build_sweep_input(state)
    runs = sweep_subsets(state.detector, data, state.subsets, settings.n_jobs, settings.progress)
    return state.update_method(runs=runs)


def drop_training_outliers(state: State) -> State:
    """Leave the reference's outliers out of the fits, for a detector that may not be robust to them."""
    return replace(state, drops_training_outliers=True)


def build_sweep_input(state: State) -> SweepInput:
    """Return the training and scored values, with the state's masks applied."""
    dataset = state.dataset
    columns = {
        categories: SweepColumns(
            training=state.training_errors.get(categories, CellMask()).apply(dataset.training),
            scored=state.get_unscored_cells(categories).apply(dataset.scored),
        )
        for categories in state.category_combinations
    }
    row_mask = dataset.training_inlier_mask
    if not state.drops_training_outliers:
        row_mask = np.ones_like(row_mask)
    method = state.method
    return SweepInput(dataset, columns, row_mask, method.scales, method.response, state.settings.seed)
