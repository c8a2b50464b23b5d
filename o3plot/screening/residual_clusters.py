"""Clusters in the residuals of each variable's regression on the others.

Pounds among kilograms overlap the other weights, and may be too many for a robust fit. But such a cluster
only shifts a least-squares line, so its residuals form a secondary mode.
"""

from collections.abc import Iterator

import numpy as np

from ..results.records import AnomalyCluster, get_point_mass_mask
from ..stats.gaps import find_secondary_mode
from ..stats.scales import Scale, sort_observed
from . import parameters
from .state import State


def find_residual_clusters(state: State) -> State:
    """Add a cluster for each secondary mode of residuals whose cases are not mostly reported already."""
    table = state.dataset.scored
    method = state.method
    indices = table.numeric_indices
    if not 2 <= len(indices) <= parameters.MAX_RESIDUAL_VARIABLES:
        return state
    clusters = list(method.clusters)
    is_reported = np.zeros(table.case_count, bool)
    for rows in (method.runs[0].flags.row, *(cluster.rows for cluster in clusters)):
        is_reported[rows] = True
    columns = (state.training_errors[()] + get_point_mass_mask(table, method)).apply(table)[indices]
    scales = [method.scales.get(table.names[index], Scale()) for index in indices]
    min_case_count = max(
        parameters.MIN_ISOLATION_CASES, parameters.MIN_RESIDUAL_CASES_PER_VARIABLE * len(indices)
    )
    for rows in table.get_stratum_rows():
        if len(rows) < min_case_count:
            continue
        for variable, predictor, mode_mask in _find_residual_modes(columns[:, rows], scales):
            pair = indices[[variable, predictor]]
            containing = np.flatnonzero(np.isin(state.subsets, pair).sum(axis=1) == 2)
            if len(containing) and 2 * is_reported[rows[mode_mask]].sum() < mode_mask.sum():
                is_reported[rows[mode_mask]] = True
                clusters.append(AnomalyCluster(int(pair[0]), rows[mode_mask], containing, 1.0, "group"))
    return state.update_method(clusters=tuple(clusters))


def _find_residual_modes(x: np.ndarray, scales: list[Scale]) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield the variable, its strongest predictor and the case mask of each secondary mode of residuals.

    `x` is variables x cases, on the raw scale.
    """
    z = _standardize_rows(np.array([scale.apply(values) for scale, values in zip(scales, x)]))
    predictors = np.nan_to_num(z).clip(-parameters.PREDICTOR_CLIP_Z, parameters.PREDICTOR_CLIP_Z)
    gram_matrix = predictors @ predictors.T
    for j, values in enumerate(x):
        others = np.delete(np.arange(len(x)), j)
        targets = [z[j]]
        if scales[j].name != "log" and np.fmin.reduce(values) > 0:  # Another unit shifts the logarithms.
            targets.append(_standardize_rows(np.log(values)[None])[0])
        for target in targets:
            moments = (predictors @ np.nan_to_num(target))[others]
            slopes = np.zeros(len(x))
            slopes[others] = np.linalg.lstsq(gram_matrix[np.ix_(others, others)], moments, rcond=1e-6)[0]
            residuals = target - slopes @ predictors
            sorted_residuals = sort_observed(residuals)
            for sign in (1, -1):
                threshold = find_secondary_mode(sorted_residuals[::sign], has_zero=False)
                if not np.isnan(threshold) and not _is_discrete(values):
                    yield j, int(others[np.abs(slopes[others]).argmax()]), sign * residuals > sign * threshold


def _is_discrete(values: np.ndarray) -> bool:
    """Return whether there are so few distinct values that the residuals are multimodal without errors."""
    return len(np.unique(values[~np.isnan(values)])) <= parameters.MAX_DISCRETE_VALUES


def _standardize_rows(x: np.ndarray) -> np.ndarray:
    """Standardize each row by its mean and mean absolute deviation. A constant row becomes NaN."""
    counts = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True), 1)
    offsets = x - np.nansum(x / counts, axis=1, keepdims=True)
    spread = np.sqrt(np.pi / 2) * np.nansum(np.abs(offsets) / counts, axis=1, keepdims=True)
    return offsets / np.where(spread > 0, spread, np.nan)
