"""Numeric columns whose role takes them out of the sweep, and the check of their values that replaces it."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

import numpy as np

from ..schema.roles import find_indicator_levels
from ..screening import parameters
from ..stats.gaps import trim_at_gaps
from ..stats.scales import sort_observed
from .cell_mask import MaskedCells
from .dataset import Dataset
from .derived_columns import FormulaSet, find_undecided_stale_cells


def remove_variables(dataset: Dataset, names: Collection[Hashable]) -> Dataset:
    """Return the dataset without these variables. Their masked cells are still queried."""
    if not names:
        return dataset
    indices = [index for index, name in enumerate(dataset.scored.names) if name not in names]
    scored = dataset.scored.select_variables(indices)
    training = dataset.training.select_variables(indices) if dataset.has_reference else scored
    return replace(dataset, scored=scored, training=training)


def check_unswept_variables(
    dataset: Dataset, names: Collection[Hashable], formula_set: FormulaSet
) -> Iterator[MaskedCells]:
    """Yield the cells of these variables that are no level of an indicator, or far from all other values.

    A derived cell is checked only where its formula cannot be evaluated, and it is not stale.
    """
    formulas = {formula.target: formula for formula in formula_set.formulas}
    stale_cells = find_undecided_stale_cells(formula_set, dataset.decisions)
    stale_rows = {cells.formula.target: cells.rows for cells in stale_cells}
    for index, name in enumerate(dataset.scored.names):
        if name not in names:
            continue
        values = dataset.scored.columns[index]
        if name in formulas:
            values = np.where(formulas[name].compute_residuals(formula_set.columns).is_tested, np.nan, values)
            values[stale_rows.get(name, [])] = np.nan
        training_values = sort_observed(dataset.training.columns[index])
        if np.isnan(values).all() or not len(training_values):
            continue
        levels, counts = np.unique(training_values, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        role = dataset.schema[name].role
        if role == "indicator" and (find_indicator_levels(levels[order], counts[order]) or len(levels) > 2):
            rows = np.flatnonzero(~np.isin(values, levels[order[:2]]) & ~np.isnan(values))
            cells = MaskedCells("rare_level", name, rows)
        else:
            shared_levels = levels[(counts >= parameters.MIN_SHARED_COUNT) & (role != "derived")]
            pooled_values = sort_observed(np.append(training_values, values if dataset.has_reference else []))
            inliers = np.union1d(trim_at_gaps(pooled_values, parameters.GROSS_ERROR_ALPHA), shared_levels)
            cells = MaskedCells("apart", name, np.flatnonzero((values < inliers[0]) | (values > inliers[-1])))
        if len(cells.rows):
            yield cells
