"""The steps for gross errors: no fit uses them; a few are flagged, and more form an anomaly cluster."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset.cell_mask import CellMask, MaskedCells
from ..dataset.gross_errors import find_gross_errors, get_valid_columns
from ..dataset.table import Categories, Table
from ..detectors.base import Flags, Status, is_tested_status
from ..results.records import AnomalyCluster, Run, SkippedStrata, add_flags
from ..results.subsets import get_subset_sizes
from ..stats.scales import Scale, find_point_mass, sort_observed
from . import parameters
from .state import State


def mask_training_errors(state: State) -> State:
    """Keep the gross errors of the training data out of every fit."""
    table = state.dataset.training
    errors = {categories: find_gross_errors(table, categories) for categories in state.category_combinations}
    return replace(state, training_errors=errors)


def mask_scored_errors(state: State) -> State:
    """Find the gross errors of the scored data, and which of them no fit on the chosen scales can score."""
    find_errors = _find_out_of_sample_errors if state.dataset.has_reference else _find_in_sample_errors
    errors = {
        categories: CellMask(tuple(find_errors(state, categories))) for categories in state.training_errors
    }
    return replace(state, scored_errors=errors)


def flag_gross_errors(state: State) -> State:
    """Flag each gross error on every tested subset that contains its variable, or add it to a cluster."""
    table = state.dataset.scored
    runs = list(state.method.runs)
    clusters = []
    new_flags = []
    for categories, subset_indices in table.group_by_categories(state.subsets):
        for errors in state.scored_errors.get(categories, ()):
            variable = table.names.index(errors.column)
            containing = subset_indices[(state.subsets[subset_indices] == variable).any(axis=1)]
            # Finding the errors tested their variable, even if its other values are too few or constant.
            singletons = containing[get_subset_sizes(state.subsets[containing]) == len(categories) + 1]
            stratum = table.get_strata(categories)[errors.rows[0]]
            runs = [_mark_tested(run, singletons, stratum) for run in runs]
            flags = _build_flags(table, state.subsets, _select_tested(runs[0], containing, stratum), errors)
            new_flags.append(flags)
            unflagged_rows = np.setdiff1d(errors.rows, flags.row)
            may_cluster = errors.cause == "error_cluster" or not state.dataset.has_reference
            if may_cluster and len(unflagged_rows) and len(containing):
                severity = float(np.median(errors.severity))
                clusters.append(AnomalyCluster(variable, unflagged_rows, containing, severity))
    if new_flags:
        runs = [add_flags(run, Flags(*map(np.concatenate, zip(*new_flags)))) for run in runs]
    return state.update_method(runs=tuple(runs), clusters=(*state.method.clusters, *clusters))


def _find_in_sample_errors(state: State, categories: Categories) -> Iterator[MaskedCells]:
    """Yield the training errors, as "unscorable" where they are outside the domain of their scale."""
    table = state.dataset.scored
    for errors in state.training_errors[categories]:
        values = table.columns[table.names.index(errors.column), errors.rows]
        scale = state.method.scales.get(errors.column, Scale())
        is_unscorable = errors.cause == "gross_error" and scale.restrict_to(values) != scale
        yield errors._replace(cause="unscorable") if is_unscorable else errors


def _find_out_of_sample_errors(state: State, categories: Categories) -> Iterator[MaskedCells]:
    """Yield the values within the range of one of the reference's clusters, and the unscorable values."""
    table = state.dataset.scored
    training = state.dataset.training
    for rows, training_rows in state.dataset.iter_strata(categories):
        columns = table.columns[:, rows]
        for cluster in state.training_errors[categories].select("error_cluster"):
            if cluster.rows[0] not in training_rows:
                continue
            index = table.names.index(cluster.column)
            cluster_values = training.columns[index, cluster.rows]
            is_similar = (cluster_values.min() <= columns[index]) & (columns[index] <= cluster_values.max())
            if is_similar.any():
                columns[index, is_similar] = np.nan
                severity = np.full(is_similar.sum(), np.median(cluster.severity))
                yield MaskedCells("error_cluster", cluster.column, rows[is_similar], severity, severity)
        for index in table.numeric_indices.tolist():
            name = table.names[index]
            sorted_values = sort_observed(get_valid_columns(training, categories)[index, training_rows])
            is_far = _find_unscorable(columns[index], sorted_values, state.method.scales.get(name, Scale()))
            if is_far.any():
                distance, severity = _measure_new_values(columns[index, is_far], sorted_values)
                yield MaskedCells("unscorable", name, rows[is_far], distance, severity)


def _find_unscorable(values: np.ndarray, sorted_training: np.ndarray, scale: Scale) -> np.ndarray:
    """Return a mask of the values outside the scale's domain, or far from training values with no spread."""
    if not len(sorted_training):
        return np.zeros(len(values), bool)
    with np.errstate(all="ignore"):
        is_unscorable = ~np.isfinite(scale.apply(values)) & ~np.isnan(values)
    fitted = sorted_training[sorted_training != find_point_mass(sorted_training)]
    min_count = parameters.MIN_UNIVARIATE_CASES
    if len(sorted_training) >= min_count and (len(fitted) < min_count or fitted[0] == fitted[-1]):
        gaps = np.maximum(sorted_training[0] - values, values - sorted_training[-1])
        is_unscorable |= gaps > parameters.MAX_TAIL_RATIO * np.ptp(sorted_training)
    return is_unscorable


def _measure_new_values(values: np.ndarray, sorted_training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and severities of values outside the range of the training values."""
    low, center, high = sorted_training[[0, len(sorted_training) // 2, -1]]
    unit = sorted_training.std() if high > low else abs(low) or 1.0
    offsets = values - center
    edges = np.where(offsets < 0, center - low, high - center)
    return np.abs(offsets) / unit, 1 + (np.abs(offsets) - edges) / np.maximum(edges, unit)


def _mark_tested(run: Run, subset_indices: np.ndarray, stratum: int) -> Run:
    """Return the run with these subsets marked as tested in this stratum."""
    status = run.status.copy()
    status[subset_indices] = np.where(
        is_tested_status(status[subset_indices]), status[subset_indices], Status.TESTED
    )
    keep_mask = ~(np.isin(run.skipped.subset, subset_indices) & (run.skipped.stratum == stratum))
    return replace(run, status=status, skipped=SkippedStrata(*(field[keep_mask] for field in run.skipped)))


def _select_tested(run: Run, subset_indices: np.ndarray, stratum: int) -> np.ndarray:
    """Return those of the subsets that were tested in this stratum."""
    skipped_subsets = run.skipped.subset[run.skipped.stratum == stratum]
    return subset_indices[
        is_tested_status(run.status[subset_indices]) & ~np.isin(subset_indices, skipped_subsets)
    ]


def _build_flags(table: Table, subsets: np.ndarray, subset_indices: np.ndarray, errors: MaskedCells) -> Flags:
    """Return a flag for each error on each subset on which its case is complete; none for a cluster.

    Parameters
    ----------
    table : gives the missing values
    subsets, subset_indices : all the subsets, and those on which to flag
    errors : the cells to flag
    """
    rows = errors.rows[:0] if errors.cause == "error_cluster" else errors.rows
    is_complete = np.ones((len(subset_indices), len(rows)), bool)
    for index in np.flatnonzero(table.is_missing[:, rows].any(axis=1)):
        is_complete &= ~np.outer(
            (subsets[subset_indices] == index).any(axis=1), table.is_missing[index, rows]
        )
    subset, error = np.nonzero(is_complete)
    cutoff = np.full(len(error), np.nan)
    return Flags.from_arrays(
        subset_indices[subset], rows[error], errors.distance[error], cutoff, errors.severity[error]
    )
