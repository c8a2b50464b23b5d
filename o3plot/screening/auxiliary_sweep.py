"""A short run of the default's sweep and gross-error check, for decisions within another screening."""

from collections.abc import Sequence

import numpy as np

from ..dataset.dataset import Dataset
from ..detectors.robust import Robust
from ..results.records import Method
from ..results.subsets import pack_subsets
from .gross_errors import flag_gross_errors, mask_scored_errors, mask_training_errors
from .scale_selection import choose_robust_scales
from .state import Settings, State
from .sweep_steps import run_sweep


def run_auxiliary_sweep(dataset: Dataset, subsets: Sequence[Sequence[int]]) -> Method:
    """Return what `Robust`, with its default settings, finds on these subsets."""
    state = State.start(dataset, pack_subsets(subsets), Robust(), Settings())
    steps = (mask_training_errors, choose_robust_scales, mask_scored_errors, run_sweep, flag_gross_errors)
    return state.apply(steps).method


def find_reference_inliers(reference: Dataset) -> np.ndarray:
    """Return a mask of the cases that are flagged neither on a single variable nor on all together."""
    indices = reference.scored.numeric_indices.tolist()
    subsets = [[index] for index in indices]
    if len(indices) > 1:
        subsets.append(indices)
    flags = run_auxiliary_sweep(reference, subsets).runs[0].flags
    return np.bincount(flags.row, minlength=reference.scored.case_count) == 0
