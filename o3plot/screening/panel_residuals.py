"""The context test (step 4 of docs/robust.md). Its flags are on the subset of a variable and its context."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset.table import Table
from ..detectors.base import Stratum, is_tested_status, to_float32
from ..results.records import (
    AnomalyCluster,
    ContextPrediction,
    Method,
    add_context_flags,
    get_point_mass_mask,
    pad_statuses,
)
from ..results.subsets import append_subsets, find_subset
from ..schema.design import Design
from ..schema.design_options import build_key_variables
from ..stats.scales import Scale
from . import parameters
from .contexts import Context, find_constant_context, find_context
from .state import State


def flag_panel_residuals(state: State) -> State:
    """Test each variable against the context that predicts it best, on a subset with that context's columns.

    The dataset gains those columns as key variables, and the subsets gain those that were not swept.
    """
    dataset = state.dataset
    design = state.settings.design
    if design is None:
        return state
    contexts = dict(_find_contexts(state, design))
    context_columns = (name for context in contexts.values() for name in context.columns)
    columns = dict.fromkeys([*design.columns, *context_columns])
    key_names = [name for name in columns if name not in dataset.scored.names]
    table = dataset.scored.add_keys(build_key_variables(dataset.source.frame, key_names, design.time))
    context_subsets = {
        tuple(sorted([index, *table.get_indices(context.columns)])) for index, context in contexts.items()
    }
    new_subsets = sorted(subset for subset in context_subsets if find_subset(state.subsets, subset) is None)
    subsets = append_subsets(state.subsets, new_subsets, table.variable_count)
    method = _test_contexts(table, subsets, pad_statuses(state.method, len(subsets)), contexts)
    return replace(state, dataset=dataset.replace_scored(table), subsets=subsets, method=method)


def _find_contexts(state: State, design: Design) -> Iterator[tuple[int, Context]]:
    """Yield each variable's context, fitted on its scale without point masses and unscored errors."""
    if not design.columns and not design.groups:
        return
    table = state.dataset.scored
    has_stratum = table.get_strata() >= 0
    masked_columns = (state.get_unscored_cells() + get_point_mass_mask(table, state.method)).apply(table)
    for index in table.numeric_indices.tolist():
        if constant := find_constant_context(np.where(has_stratum, table.columns[index], np.nan), design):
            yield index, constant
            continue
        scale = state.method.scales.get(table.names[index], Scale())
        values = scale.apply(np.where(has_stratum, masked_columns[index], np.nan))
        if context := find_context(table.names[index], values, design):
            with np.errstate(over="ignore"):
                expected = scale.invert(context.expected)
            yield index, replace(context, expected=expected)


def _test_contexts(table: Table, subsets: np.ndarray, method: Method, contexts: dict[int, Context]) -> Method:
    """Return `method` with the flags, predictions and clusters of the context tests.

    Parameters
    ----------
    table, subsets : they include the contexts' key variables and subsets
    method : the results of the sweep
    contexts : by variable index
    """
    runs = list(method.runs)
    predictions = []
    clusters = list(method.clusters)
    # The sweep leaves alpha / (p + 1) unspent, and a table of one variable spends half of what it is given.
    alpha_fraction = 2 / (table.without_keys.variable_count + 1) / max(len(contexts), 1)
    for variable, context in contexts.items():
        columns = tuple(table.get_indices(context.columns))
        subset_index = find_subset(subsets, (variable, *columns))
        assert subset_index is not None
        severities = _compute_severities(method, context, alpha_fraction)
        if not len(severities):
            continue
        runs = [
            add_context_flags(run, subset_index, context.residual, severity)
            for run, severity in zip(runs, severities)
        ]
        flagged_rows = np.flatnonzero(severities[0] >= 1)
        predictions.append(
            ContextPrediction(
                variable,
                context.kind,
                columns,
                subset_index,
                context.expected,
                context.residual,
                flagged_rows,
            )
        )
        if context.cluster_mask is not None:
            rows = np.flatnonzero(context.cluster_mask)
            severity = max(float(np.median(np.abs(context.residual[rows]))) / parameters.MIN_MODE_DISTANCE, 1)
            clusters.append(AnomalyCluster(variable, rows, np.array([subset_index]), severity, "group"))
    return replace(method, runs=tuple(runs), contexts=tuple(predictions), clusters=tuple(clusters))


def _compute_severities(method: Method, context: Context, alpha_fraction: float) -> np.ndarray:
    """Return levels x cases, by the detector's univariate test of the residuals; empty if that cannot run."""
    severities = np.zeros((len(method.runs), len(context.residual)), np.float32)
    if context.kind == "constant":  # There is no noise, so every change is flagged.
        return severities + context.is_attributable * to_float32(1 + np.abs(np.nan_to_num(context.residual)))
    assert method.detector is not None
    residuals = context.jitter_residuals()[None]
    stratum = Stratum(residuals, (Scale(),), ("residual",), 0, 1, case_fraction=alpha_fraction)
    rows, results = method.detector.score_subset(stratum, np.zeros(1, np.intp))
    for severity, result in zip(severities, results):
        if not is_tested_status(result.status):
            return severities[:0]
        severity[rows] = result.severity
    return severities * context.is_attributable
