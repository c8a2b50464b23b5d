"""Translate a fitted statsmodels model into the cones that the separation test takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .separation import Cone, build_bound_cone, check_separation


def check_fitted_separation(result: Any, names: list[str]) -> None:
    """Raise InputError if `result` is a fit to separated data. `names` labels its parameters."""
    likelihood_module = getattr(getattr(result.model, "loglike", None), "__module__", "")
    if not likelihood_module.startswith("statsmodels.") or getattr(result, "regularized", False):
        return  # A custom likelihood, such as Firth's, or a penalized GEE can be finite under separation.
    restrictions = np.vstack([get_constraints(result), _get_penalties(result)])
    for start, cone in _build_cones(result.model):
        columns = slice(start, start + cone.inequalities.shape[1])
        equalities = np.vstack([cone.equalities, restrictions[:, columns]])
        check_separation(cone._replace(equalities=equalities), names[columns][: _count_terms(result, cone)])


def get_constraints(result: Any) -> np.ndarray:
    """Return the rows R of the linear constraints R @ params = q, with those of coefficients set to zero."""
    params = np.asarray(result.params)
    rows = [np.eye(len(params))[(params == 0) & ~(np.asarray(result.bse) > 0)]]
    if (constraints := getattr(result, "constraints", None)) is not None:  # fit_constrained
        rows.append(constraints.coefs)
    if (constraint := getattr(result.model, "constraint", None)) is not None:  # GEE(constraint=...)
        rows.append(constraint.lhs)
    return np.vstack(rows)


def is_instance(value: Any, *class_names: str) -> bool:
    """Return `isinstance` by class name, so that no statsmodels module is imported."""
    return any(base.__name__ in class_names for base in type(value).__mro__)


def _count_terms(result: Any, cone: Cone) -> int:
    """Return how many leading columns of `cone` are terms. An ordinal model's thresholds follow them."""
    is_ordinal = is_instance(result.model, "OrderedModel")
    return (result.model.exog if is_ordinal else cone.inequalities).shape[1]


def _get_penalties(result: Any) -> np.ndarray:
    """Return rows that span the penalized directions, in which the estimates cannot diverge."""
    params = np.asarray(result.params)
    settings = getattr(result, "mle_settings", None) or {}
    weights = np.zeros(len(params))
    if hasattr(result.model, "penal"):
        weights = np.asarray(result.model.pen_weight * result.model.penal.deriv2(params))
    elif str(settings.get("optimizer")).startswith("l1"):
        weights = np.asarray(settings["alpha"])
    return weights if weights.ndim == 2 else np.eye(len(params)) * weights


def _build_cones(model: Any) -> Iterator[tuple[int, Cone]]:
    """Yield the index of the first parameter, and the cone, of each linear predictor that can diverge."""
    if getattr(model, "exog", None) is None:
        return
    x = np.asarray(model.exog, np.float64)
    y = np.asarray(model.endog)
    empty_mask = np.zeros(len(y), bool)
    if is_instance(model, "PHReg"):
        yield 0, _build_cox_cone(model)
    elif is_instance(model, "OrderedModel"):
        yield 0, _build_ordinal_cone(x, y)
    elif is_instance(model, "NominalGEE"):
        yield 0, _build_nominal_cone(x, y, model.ncut)
    elif is_instance(model, "ConditionalLogit", "ConditionalPoisson"):
        yield 0, _build_conditional_cone(model)
    elif is_instance(model, "GenericZeroInflated"):
        inflation = np.asarray(model.exog_infl, np.float64).reshape(len(y), -1)
        yield 0, build_bound_cone(inflation, y > 0, y == 0)
        yield inflation.shape[1], build_bound_cone(x, y == 0, empty_mask)
    elif is_instance(model, "HurdleCountModel"):
        yield 0, build_bound_cone(x, y == 0, y > 0)
        yield x.shape[1] + model.k_extra1, build_bound_cone(x[y > 0], y[y > 0] == 1, empty_mask[y > 0])
    elif is_instance(model, "CountModel"):
        yield 0, build_bound_cone(x, y == getattr(model, "truncation", -1) + 1, empty_mask)
    elif is_instance(model, "BinaryModel"):
        yield 0, build_bound_cone(x, y == 0, y == 1)
    elif is_instance(model, "GLM") and is_instance(model.family.link, "Logit", "Log"):
        # Probit, CLogLog and the other links onto (0, 1) are subclasses of Logit.
        at_upper_bound = y >= 1 if is_instance(model.family.link, "Logit") else empty_mask
        has_weight = ~empty_mask
        for name in ("freq_weights", "var_weights", "n_trials", "weights"):
            if (weights := getattr(model, name, None)) is not None:
                has_weight &= np.asarray(weights) != 0
        yield 0, build_bound_cone(x[has_weight], y[has_weight] <= 0, at_upper_bound[has_weight])


def _stack_inequalities(blocks: list[np.ndarray]) -> Cone:
    """Return the cone that has the rows of `blocks` as inequalities, and no equalities."""
    inequalities = np.vstack(blocks)
    return Cone(inequalities, inequalities[:0])


def _build_ordinal_cone(x: np.ndarray, levels: np.ndarray) -> Cone:
    """Return the cone in which no linear predictor approaches a threshold next to its case's level."""
    thresholds = np.eye(levels.max())
    has_upper = levels < levels.max()
    has_lower = levels > 0
    upper_rows = np.hstack([-x[has_upper], thresholds[levels[has_upper]]])
    lower_rows = np.hstack([x[has_lower], -thresholds[levels[has_lower] - 1]])
    return _stack_inequalities([upper_rows, lower_rows])


def _build_nominal_cone(x: np.ndarray, y: np.ndarray, row_count: int) -> Cone:
    """Return the cone in which no category's linear predictor increases relative to the observed one's.

    Each case has `row_count` rows in `x` and `y`, one per category other than the baseline.
    """
    categories = x.reshape(-1, row_count, x.shape[1])
    observed = (categories * y.reshape(-1, row_count, 1)).sum(axis=1)
    return _stack_inequalities([observed, (observed[:, None] - categories).reshape(x.shape)])


def _build_conditional_cone(model: Any) -> Cone:
    """Return the cone in which no linear predictor increases relative to a positive case of its group."""
    blocks = []
    # statsmodels has no public accessor for the groups.
    for x, y in zip(model._exog_grp, map(np.asarray, model._endog_grp)):
        if is_instance(model, "ConditionalLogit"):
            blocks.append((x[y > 0, None] - x[y == 0]).reshape(-1, x.shape[1]))
        else:
            blocks += [x[y.argmax()] - x, x[y > 0] - x[y.argmax()]]
    return _stack_inequalities(blocks)


def _build_cox_cone(model: Any) -> Cone:
    """Return the cone in which no hazard in a risk set increases relative to that of the event's case.

    One event represents each event time. Pairs that follow by transitivity are omitted, so without delayed
    entry there are at most two rows per case.
    """
    case_count = len(model.endog)
    strata = np.zeros(case_count) if model.strata is None else np.asarray(model.strata)
    entry = np.full(case_count, -np.inf) if model.entry is None else np.asarray(model.entry)
    blocks = [np.empty((0, model.exog.shape[1]))]
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        x = model.exog[rows]
        times = model.endog[rows]
        events = np.flatnonzero(model.status[rows])
        event_times, first_indices, time_indices = np.unique(times[events], True, True)
        representatives = events[first_indices]
        blocks.append(x[events] - x[representatives[time_indices]])
        # Each case is at risk at event_times[first_at_risk : last_pending + 1].
        first_at_risk = np.searchsorted(event_times, entry[rows])
        last_pending = np.searchsorted(event_times, times, "right") - 1
        last_pending[representatives] -= 1
        cases = np.arange(len(rows))
        while len(cases := cases[last_pending[cases] >= first_at_risk[cases]]):
            representative_rows = representatives[last_pending[cases]]
            blocks.append(x[representative_rows] - x[cases])
            last_pending[cases] = np.minimum(first_at_risk[representative_rows], last_pending[cases]) - 1
    return _stack_inequalities(blocks)
