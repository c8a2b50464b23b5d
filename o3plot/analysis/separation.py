"""Test for complete and quasi-complete separation, from the design matrix and the response alone.

A likelihood has no finite maximum if some direction of the coefficients improves the fit of one case and
worsens that of none. That is a linear feasibility problem, whatever the optimizer or covariance estimator.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from .._utils.formatting import format_list
from ..errors import InputError

_TOLERANCE = 1e-10  # A relative overlap or singular value below this is treated as rounding error.
_MAX_LISTED_TERMS = 10
_WORKING_SET_STEP = 2000  # rows added to the dual problem per iteration
_INTERCEPTS = ("Intercept", "const")  # the names that patsy and statsmodels assign


class Cone(NamedTuple):
    """The directions d in which no case's likelihood decreases: inequalities @ d >= 0, equalities @ d = 0."""

    inequalities: np.ndarray
    equalities: np.ndarray


def build_bound_cone(x: np.ndarray, at_lower_bound: np.ndarray, at_upper_bound: np.ndarray) -> Cone:
    """Return the cone of a GLM with design `x`. The masks mark responses at a limit of the inverse link."""
    inequalities = np.vstack([-x[at_lower_bound], x[at_upper_bound]])
    return Cone(inequalities, x[~(at_lower_bound | at_upper_bound)])


def check_separation(cone: Cone, names: Sequence[str]) -> None:
    """Raise InputError if the data are separated. `names` labels the leading columns of `cone`.

    Columns beyond `names`, and those with a name in `_INTERCEPTS`, are not named in the message.
    """
    if not all(np.isfinite(rows).all() for rows in cone):
        return  # The fit itself reports missing values.
    direction = find_separating_direction(cone)
    if direction is None:
        return
    magnitudes = np.abs(np.vstack(cone))
    is_term = np.zeros(len(direction), bool)
    is_term[: len(names)] = [name not in _INTERCEPTS for name in names]
    contributions = np.abs(direction) * magnitudes.max(axis=0)
    is_active = ~is_term | (contributions > np.sqrt(_TOLERANCE) * contributions.max())
    # Backward elimination leaves a minimal set of terms, from the smallest contribution upwards.
    candidates = [index for index in np.argsort(contributions) if is_active[index] and is_term[index]]
    for index in candidates[-_MAX_LISTED_TERMS:]:
        is_active[index] = False
        is_active[index] = find_separating_direction(Cone(*(rows[:, is_active] for rows in cone))) is None
    terms = [str(names[index]) for index in np.flatnonzero(is_active & is_term).tolist()]
    predictors = format_list(terms, _MAX_LISTED_TERMS) or "its intercept"
    raise InputError(
        f"The model predicts some cases perfectly from {predictors} (separation), so it has no finite "
        "estimates. Leave out a term, or merge rare categories."
    )


def find_separating_direction(cone: Cone) -> np.ndarray | None:
    """Return a direction in `cone` that satisfies some inequality strictly, or None if there is none.

    By Stiemke's lemma there is none exactly if weights w >= 1 exist with inequalities.T @ w = 0. That dual
    problem is solved by non-negative least squares. In an orthonormal basis its residual norm is either 0
    or at least 1, and a non-zero residual is a separating direction.
    """
    inequality_count = len(cone.inequalities)
    rows = np.vstack(cone, dtype=np.float64)
    if not inequality_count or not rows.any():
        return None
    # Neither scaling changes the answer. They keep units and gross errors from costing precision.
    scales = np.array([np.median(np.abs(column[column != 0])) if column.any() else 1 for column in rows.T])
    rows /= scales
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)
    singular_values, vectors = _compute_right_svd(rows)
    in_row_space = singular_values > singular_values[0] * np.finfo(float).eps * max(rows.shape)
    basis = vectors[:, in_row_space] / singular_values[in_row_space]
    if len(cone.equalities):
        singular_values, vectors = _compute_right_svd(rows[inequality_count:] @ basis)
        basis = basis @ vectors[:, singular_values < _TOLERANCE]
    if not basis.size:
        return None
    residual = _minimize_dual_residual(rows[:inequality_count] @ basis)
    return None if residual is None else basis @ residual / scales


def _minimize_dual_residual(rows: np.ndarray) -> np.ndarray | None:
    """Return the shortest rows.T @ w with w >= 1, or None if it is zero. `rows` has orthonormal columns.

    Only the weights of a working set may exceed 1. It grows by the rows that the residual violates most.
    """
    tolerance = _TOLERANCE / np.sqrt(len(rows))
    total = rows.sum(axis=0)
    in_working_set = np.arange(len(rows)) % (len(rows) // _WORKING_SET_STEP + 1) == 0
    while True:
        columns = rows[in_working_set].T
        # The last row penalizes the weights, so that huge ones cannot turn rounding error into overlap.
        matrix = np.vstack([columns, np.full(columns.shape[1], tolerance)])
        weights, residual_norm = nnls(matrix, np.append(-total, 0), maxiter=100 * len(matrix))
        if residual_norm < 0.5:
            return None
        residual = total + columns @ weights
        margins = rows @ residual
        violated = np.flatnonzero((margins < -tolerance * residual_norm) & ~in_working_set)
        if not len(violated):
            return residual
        in_working_set[violated[np.argsort(margins[violated])[:_WORKING_SET_STEP]]] = True


def _compute_right_svd(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one singular value per column of `rows`, and the right singular vectors as columns."""
    _, singular_values, vectors = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    return np.pad(singular_values, (0, len(vectors) - len(singular_values))), vectors.T
