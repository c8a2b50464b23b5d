"""Behavioural tests of a user's model that is to score new cases against a reference.

A model is rejected only if it also fails on a large Gaussian sample, where the cause cannot be the
reference's size or shape. A failure on the reference alone leaves that subset untested.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import bdtrc

from ..errors import DetectorError
from .base import SubsetResult, UntestableError

FAR_DISTANCE = 300  # in robust standard deviations beyond the training data's range
_TYPICAL_PROBE_COUNT = 12
_FAR_PROBE_COUNT = 2
PROBE_COUNT = _TYPICAL_PROBE_COUNT + _FAR_PROBE_COUNT
_MAX_HELD_OUT_COUNT = 40
_FOLD_COUNT = 5
_SIGNIFICANCE = 1e-3
_REPLICATE_COUNT = 3
_MIN_SIMULATED_CASES = 100
_SIMULATED_CASES_PER_VARIABLE = 20


class Prediction(NamedTuple):
    """The result of fitting a model to training cases and scoring other cases."""

    results: list[SubsetResult]  # loosest level first
    training_flag_rate: float


type Predictor = Callable[[np.ndarray, np.ndarray], Prediction]  # takes the training cases and the new ones


def make_probes(x: np.ndarray) -> np.ndarray:
    """Return artificial cases with the spread of the centred cases `x`, then one far below and far above."""
    pairs = np.random.default_rng(0).integers(len(x), size=(2, _TYPICAL_PROBE_COUNT))
    typical = x[np.lexsort(x.T)[pairs]].sum(axis=0) / np.sqrt(2)
    return np.vstack([typical, x.min(axis=0) - FAR_DISTANCE, x.max(axis=0) + FAR_DISTANCE])


def get_far_flags(prediction: Prediction) -> np.ndarray:
    """Return the flags of the far probes. The cases of `prediction` must begin with `make_probes`."""
    return prediction.results[0].flagged[_TYPICAL_PROBE_COUNT:PROBE_COUNT]


def has_overfitting_signs(prediction: Prediction) -> bool:
    """Return whether so many typical probes are flagged that a held-out test is worth its extra fits."""
    flag_rate = prediction.results[0].flagged[:_TYPICAL_PROBE_COUNT].mean()
    return bool(flag_rate > (1 + 2 * prediction.training_flag_rate) / 3)


def is_overfitted(predict: Predictor, x: np.ndarray, training_flag_rate: float) -> bool:
    """Cross-validate on the rows of `x`, and return whether the model flags far too many of them."""
    rows = np.random.default_rng(0).permutation(np.lexsort(x.T))
    held_out = rows[:_MAX_HELD_OUT_COUNT]
    fold_count = -(-len(held_out) * _FOLD_COUNT // len(x))
    try:
        flags = [
            predict(np.delete(x, fold, axis=0), x[fold]).results[0].flagged
            for fold in np.array_split(held_out, fold_count)
        ]
    except UntestableError, DetectorError:  # The model needs more cases than a fold leaves: inconclusive.
        return False
    return _exceeds_flag_limit(np.concatenate(flags), training_flag_rate)


def find_defect(predict: Predictor, case_count: int, variable_count: int) -> str:
    """Describe how the model fails on every replicate of Gaussian data; or return "" if it passes one."""
    case_count = max(case_count, _MIN_SIMULATED_CASES, _SIMULATED_CASES_PER_VARIABLE * variable_count)
    rng = np.random.default_rng(0)
    defect = ""
    for _ in range(_REPLICATE_COUNT):
        x = rng.normal(size=(case_count, variable_count))
        held_out = rng.normal(size=(_MAX_HELD_OUT_COUNT, variable_count))
        try:
            prediction = predict(x, np.vstack([make_probes(x), held_out]))
        except DetectorError:  # The model's settings do not suit the simulated data: inconclusive.
            return ""
        except UntestableError:
            defect = f"its scores cannot tell a case {FAR_DISTANCE} standard deviations away from the others"
            continue
        flags = prediction.results[0].flagged[PROBE_COUNT:]
        if not get_far_flags(prediction).any():
            defect = f"it does not flag a case {FAR_DISTANCE} standard deviations away on every variable"
        elif _exceeds_flag_limit(flags, prediction.training_flag_rate):
            defect = (
                f"it flags {flags.sum()} of {len(flags)} held-out cases from the distribution that it was "
                f"fitted to, but {prediction.training_flag_rate:.0%} of its training cases"
            )
        else:
            return ""
    return defect


def _exceeds_flag_limit(flags: np.ndarray, training_flag_rate: float) -> bool:
    """Test (binomially) whether held-out cases are unflagged less than half as often as training cases."""
    return bool(bdtrc(flags.sum() - 1, len(flags), (1 + training_flag_rate) / 2) < _SIGNIFICANCE)
