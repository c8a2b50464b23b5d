"""The check of each row against the formulas. A violation is a flag on the subset of its columns."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..attribution.formula_repair import choose_repairs
from ..dataset.dataset import Dataset
from ..dataset.derived_columns import FormulaSet, find_undecided_stale_cells
from ..dataset.table import Table
from ..detectors.base import to_float32
from ..results.records import ContextPrediction, add_context_flags, pad_statuses
from ..results.subsets import append_subsets, find_subset
from ..schema.formulas import Formula
from ..schema.variables import Variable
from ..stats.grouping import group_equal_rows
from . import parameters
from .state import State


class _Violations(NamedTuple):
    """The cells of one column to which the violations of one formula are attributed."""

    formula: Formula
    column: Hashable
    rows: np.ndarray
    expected: np.ndarray  # NaN for a stale cell whose operand is now missing


def flag_formula_violations(state: State) -> State:
    """Flag the rows that violate a formula, and record the likeliest wrong cell with its expected value.

    The dataset gains a violated formula's unswept columns as key variables, and the subsets gain its subset.
    """
    formula_set = state.settings.formula_set
    if formula_set is None or not (violations := list(_find_violations(state.dataset, formula_set))):
        return state
    used_names = set().union(*(item.formula.columns for item in violations)) - set(state.dataset.scored.names)
    keys = {
        Variable(name): values for name, values in formula_set.columns.values.items() if name in used_names
    }
    dataset = state.dataset.add_keys(keys)
    table = dataset.scored
    groups = [group for item in violations for group in _split_by_observed_columns(table, item)]
    new_subsets = sorted({subset for _, subset in groups if find_subset(state.subsets, subset) is None})
    subsets = append_subsets(state.subsets, new_subsets, table.variable_count)
    method = pad_statuses(state.method, len(subsets))
    for item, subset in groups:
        subset_index = find_subset(subsets, subset)
        assert subset_index is not None
        prediction = _build_prediction(table, formula_set, item, subset, subset_index)
        severity = np.zeros(table.case_count)
        severity[item.rows] = parameters.FORMULA_SEVERITY + np.log1p(np.abs(prediction.residual[item.rows]))
        runs = (
            add_context_flags(run, subset_index, prediction.residual, to_float32(severity))
            for run in method.runs
        )
        method = replace(method, runs=tuple(runs), contexts=(prediction, *method.contexts))
    return replace(state, dataset=dataset, subsets=subsets, method=method)


def _find_violations(dataset: Dataset, formula_set: FormulaSet) -> Iterator[_Violations]:
    """Yield the stale cells, and then the violations that would remain once those are recomputed."""
    values = dict(formula_set.columns.values)
    for formula, rows, expected in find_undecided_stale_cells(formula_set, dataset.decisions):
        is_observed = ~np.isnan(values[formula.target][rows])
        if is_observed.any():
            yield _Violations(formula, formula.target, rows[is_observed], expected[is_observed])
        values[formula.target] = values[formula.target].copy()
        values[formula.target][rows] = expected
    columns = replace(formula_set.columns, values=values)
    # The user has accepted a kept derived cell, so its violation must not move to an operand.
    for formula in formula_set.formulas:
        kept_rows = np.array(dataset.decisions.get_kept_rows(formula.target), np.intp)
        residuals = formula.compute_residuals(columns, kept_rows)
        if (is_violated := residuals.severity >= 1).any():
            expected = columns.get_precision(formula.target).round(residuals.expected[is_violated])
            rows, first_indices = np.unique(kept_rows[is_violated], return_index=True)
            yield _Violations(formula, formula.target, rows, expected[first_indices])
            values[formula.target] = values[formula.target].copy()
            values[formula.target][rows] = np.nan
    checks = [(formula, formula.compute_residuals(columns)) for formula in formula_set.formulas]
    if not any((residuals.severity >= 1).any() for _, residuals in checks):
        return
    repairs = choose_repairs(checks, columns, dataset.training)
    for _, group in repairs.groupby(["formula", repairs["column"].factorize()[0]], sort=True):
        formula = formula_set.formulas[group["formula"].iloc[0]]
        rows = group["row"].to_numpy(np.intp)
        yield _Violations(formula, group["column"].iloc[0], rows, group["expected"].to_numpy(np.float64))


def _split_by_observed_columns(
    table: Table, item: _Violations
) -> Iterator[tuple[_Violations, tuple[int, ...]]]:
    """Yield the violations by subset: the formula's variables that the row has. A lag's row may lack some."""
    has_group = table.get_strata()[item.rows] >= 0  # A case without a group of `by` is on no subset.
    item = item._replace(rows=item.rows[has_group], expected=item.expected[has_group])
    indices = np.sort(table.get_indices(list(item.formula.columns)))
    is_observed = ~np.isnan(table.columns[np.ix_(indices, item.rows)]).T
    for group in group_equal_rows(is_observed):
        subset = tuple(indices[is_observed[group[0]]].tolist())
        yield item._replace(rows=item.rows[group], expected=item.expected[group]), subset


def _build_prediction(
    table: Table, formula_set: FormulaSet, item: _Violations, subset: tuple[int, ...], subset_index: int
) -> ContextPrediction:
    """Return the record of `item`. A case that was tested, and is not in it, is expected to have its value.

    Parameters
    ----------
    table, formula_set : the values
    item : the violations
    subset, subset_index : the subset on which they are flagged
    """
    variable = table.names.index(item.column)
    values = table.columns[variable]
    is_tested = item.formula.compute_residuals(formula_set.columns).is_tested
    expected = np.where(is_tested, values, np.nan)
    expected[item.rows] = item.expected
    residual = np.where(is_tested, 0.0, np.nan)
    spread = np.ptp(np.nanquantile(values, parameters.ONE_SIGMA_QUANTILES)) / 2 or 1.0
    residual[item.rows] = np.nan_to_num((values[item.rows] - item.expected) / spread)
    others = tuple(index for index in subset if index != variable)
    return ContextPrediction(
        variable, "formula", others, subset_index, expected, residual, item.rows, item.formula.equation
    )
