"""Pairwise correlations, and exact linear relations between variables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_COLLINEARITY_TOLERANCE = 1e-9  # the fraction of a column's norm that earlier columns must leave unexplained
_MIN_SLOPE = 100 * _COLLINEARITY_TOLERANCE  # A smaller slope between unit columns is rounding error.
_BLOCK_CELLS = 2**20  # A wide table's correlations are never all in memory at once.


class Correlations(NamedTuple):
    """Pearson's r, on the cases that have both variables."""

    strongest_indices: np.ndarray  # per variable: the one it is most strongly correlated with
    strongest_correlations: np.ndarray  # and that correlation; NaN if it has none
    strong_pairs: list[tuple[int, int, float]]  # the strongest of the pairs that reach the threshold
    strong_count: int


def compute_correlations(columns: np.ndarray, threshold: float = np.inf, max_pairs: int = 0) -> Correlations:
    """Return each variable's strongest correlation, and up to `max_pairs` pairs with |r| >= `threshold`."""
    variable_count = len(columns)
    strongest_indices = np.zeros(variable_count, np.intp)
    strongest_correlations = np.empty(variable_count)
    pairs = []
    pair_count = 0
    for indices, r in _iter_correlation_blocks(columns):
        block_rows = np.arange(len(indices))
        r[block_rows, indices] = np.nan
        strength = np.nan_to_num(np.abs(r), nan=-1)
        strongest_indices[indices] = strength.argmax(axis=1)
        strongest_correlations[indices] = r[block_rows, strongest_indices[indices]]
        is_upper_triangle = indices[:, None] < np.arange(variable_count)
        first, second = np.nonzero((strength >= threshold - 1e-12) & is_upper_triangle)
        top = np.argsort(-strength[first, second], kind="stable")[:max_pairs]
        pairs += [(int(indices[i]), int(j), float(r[i, j])) for i, j in zip(first[top], second[top])]
        pair_count += len(first)
    pairs.sort(key=lambda pair: -abs(pair[2]))
    return Correlations(strongest_indices, strongest_correlations, pairs[:max_pairs], pair_count)


def _iter_correlation_blocks(columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of variable indices, with their correlations with all variables; NaN if undefined."""
    is_observed = ~np.isnan(columns)
    z = np.nan_to_num(columns - np.nanmean(columns, axis=1, keepdims=True), copy=False)
    z /= np.maximum(np.abs(z).max(axis=1, keepdims=True), np.finfo(float).tiny)
    z /= np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1)
    weights = None if is_observed.all() else is_observed.astype(np.float64)
    block_count = min(len(z), len(z) ** 2 // _BLOCK_CELLS + 1)
    for indices in np.array_split(np.arange(len(z)), block_count):
        r = z[indices] @ z.T
        counts = z.shape[1]
        if weights is not None:  # The complete cases, and so the means and variances, differ between pairs.
            counts = weights[indices] @ weights.T
            sum_x = z[indices] @ weights.T
            sum_y = weights[indices] @ z.T
            with np.errstate(all="ignore"):
                scatter_x = z[indices] ** 2 @ weights.T - sum_x**2 / counts
                scatter_y = weights[indices] @ z.T**2 - sum_y**2 / counts
                r = (r - sum_x * sum_y / counts) / np.sqrt(scatter_x * scatter_y)
        yield indices, np.where((counts > 2) & np.isfinite(r), np.clip(r, -1, 1), np.nan)


def find_dependent_columns(x: np.ndarray) -> dict[int, dict[int, float]]:
    """Map each column of `x` that is a linear combination of earlier columns to its nonzero slopes."""
    norms = np.maximum(np.linalg.norm(x, axis=0), np.finfo(float).tiny)
    r = np.asarray(np.linalg.qr(x / norms, mode="r"))
    independent: list[int] = []
    dependent = {}
    for j in range(x.shape[1]):
        # Up to the first dependent column, the diagonal of R is the residual norm.
        if len(independent) == j < len(r) and abs(r[j, j]) > _COLLINEARITY_TOLERANCE:
            independent.append(j)
            continue
        slopes = np.linalg.lstsq(r[:, independent], r[:, j], rcond=None)[0]
        if np.linalg.norm(r[:, j] - r[:, independent] @ slopes) > _COLLINEARITY_TOLERANCE:
            independent.append(j)
        else:
            dependent[j] = {
                i: slope * norms[j] / norms[i]
                for i, slope in zip(independent, slopes)
                if abs(slope) > _MIN_SLOPE
            }
    return dependent
