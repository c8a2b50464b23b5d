"""The steps of a screening, in order. docs/robust.md states their rules under the same numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dataset.dataset import Dataset
from ..detectors.base import Detector
from ..results.records import Method, Scope, SubsetScores, pad_statuses
from ..results.result import ScreeningResult
from ..results.subsets import pack_subsets
from ..sweep.runner import score_subset
from .flag_clustering import attribute_cells, cluster_flags
from .formula_flags import flag_formula_violations
from .gross_errors import flag_gross_errors, mask_scored_errors, mask_training_errors
from .marginal_flags import flag_marginal_outliers
from .panel_columns import check_panel_columns
from .panel_residuals import flag_panel_residuals
from .point_masses import record_point_masses
from .residual_clusters import find_residual_clusters
from .scale_selection import apply_requested_scales, choose_robust_scales
from .small_groups import check_small_groups
from .state import Settings, State, Step
from .sweep_steps import build_sweep_input, drop_training_outliers, run_sweep

DEFAULT_STEPS: tuple[Step, ...] = (
    # 1. Each column
    mask_training_errors,
    check_panel_columns,
    check_small_groups,
    # 2. Scales
    choose_robust_scales,
    mask_scored_errors,
    record_point_masses,
    # 3. Each subset
    run_sweep,
    flag_gross_errors,
    find_residual_clusters,
    # 4. Contexts and formulas
    flag_panel_residuals,
    flag_formula_violations,
    # 5. Reasons
    attribute_cells,
    cluster_flags,
    flag_marginal_outliers,
)
# Against a reference, a case's status must not depend on the other scored cases. These steps compare them.
IN_SAMPLE_STEPS = {check_panel_columns, find_residual_clusters, flag_panel_residuals, cluster_flags}

# The other detectors only sweep. Against a reference, they are fitted without its errors and outliers.
PLAIN_STEPS: tuple[Step, ...] = (apply_requested_scales, run_sweep)
PLAIN_REFERENCE_STEPS: tuple[Step, ...] = (
    apply_requested_scales,
    mask_training_errors,
    mask_scored_errors,
    drop_training_outliers,
    run_sweep,
    flag_gross_errors,
)

# A finished method has its scales. These steps restore the rest of the input of its sweep.
_MASKING_STEPS = {mask_training_errors, mask_scored_errors, drop_training_outliers}


def get_steps(state: State) -> tuple[Step, ...]:
    """Return the steps for the state's detector and dataset."""
    has_reference = state.dataset.has_reference
    if not state.method.uses_screening_pipeline:
        return PLAIN_REFERENCE_STEPS if has_reference else PLAIN_STEPS
    return tuple(step for step in DEFAULT_STEPS if not (has_reference and step in IN_SAMPLE_STEPS))


def run_pipeline(
    dataset: Dataset, detectors: Sequence[Detector], scope: Scope, subsets: np.ndarray, settings: Settings
) -> ScreeningResult:
    """Run every detector's steps, and build the result.

    Parameters
    ----------
    dataset : the cases to score and to train on
    detectors : each becomes one method of the result
    scope, subsets : which subsets to sweep, and those subsets
    settings : the options of the run
    """
    states = []
    for detector in detectors:
        state = State.start(dataset, subsets, detector, settings)
        states.append(state.apply(get_steps(state)))
    # The default's steps may add masked cells, keys and subsets. Those do not depend on its levels.
    widest = next((state for state in states if state.method.uses_screening_pipeline), states[0])
    methods = tuple(pad_statuses(state.method, len(widest.subsets)) for state in states)
    scope = replace(scope, context_count=len(widest.subsets) - len(subsets))
    return ScreeningResult(widest.dataset, widest.subsets, scope, settings.seed, methods)


def repeat_sweep(dataset: Dataset, subsets: np.ndarray, method: Method, settings: Settings) -> Method:
    """Return the flags of a method's sweep and gross-error check on other data.

    Parameters
    ----------
    dataset : has the same variables as the data that `method` was run on
    subsets : the subsets to sweep
    method : gives the detector and the scales
    settings : the options of the run
    """
    state = _restore_state(dataset, subsets, method, settings)
    return state.apply([run_sweep, flag_gross_errors]).method


def rescore_subset(screening: ScreeningResult, method: Method, subset: Sequence[int]) -> list[SubsetScores]:
    """Return every case's score on one subset. A result records only the scores of its flags."""
    dataset = screening.dataset.without_keys
    state = _restore_state(dataset, pack_subsets([subset]), method, Settings(screening.seed))
    return score_subset(state.detector, build_sweep_input(state), subset)


def _restore_state(dataset: Dataset, subsets: np.ndarray, method: Method, settings: Settings) -> State:
    """Return the state just before the sweep of a finished method. The parameters are `repeat_sweep`'s."""
    assert method.detector is not None
    state = State.start(dataset, subsets, method.detector, settings).update_method(scales=method.scales)
    return state.apply(step for step in get_steps(state) if step in _MASKING_STEPS)
