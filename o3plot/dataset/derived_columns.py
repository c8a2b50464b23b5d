"""A dataset's formulas, and the derived cells that a decision leaves stale."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io.parsing.numbers import read_number
from ..schema.declarations import get_declared_columns
from ..schema.design import Design
from ..schema.expressions import parse_expression
from ..schema.formula_search import find_formulas
from ..schema.formulas import (
    Formula,
    NumericColumns,
    StaleCells,
    find_ancestors,
    find_stale_cells,
    fit_tolerance,
)
from ..schema.variables import Variable, infer_kind
from .dataset import Dataset
from .decisions import Decision, Decisions
from .new_values import parse_new_value

RECOMPUTED_REASON = "Recomputed from its formula"


class FormulaSet(NamedTuple):
    """Formulas, with the values of the scored cases on which they are checked."""

    formulas: tuple[Formula, ...]
    columns: NumericColumns


def get_numeric_columns(dataset: Dataset, design: Design | None) -> NumericColumns:
    """Return the numeric columns that formulas may use. Masked cells and excluded cases are missing."""
    table = dataset.scored
    values = {
        item.name: array for item, array in zip(table.variables, table.columns) if item.kind == "number"
    }
    for index, (name, column) in enumerate(dataset.source.frame.items()):
        if name not in table.names and (column.dtype.kind == "b" or infer_kind(column) == "number"):
            column = dataset.get_column(index)
            numbers = column.astype("Float64") if column.dtype.kind == "b" else column
            values[name] = np.where(dataset.is_excluded, np.nan, Variable(name).encode(numbers))
    previous_rows = np.arange(table.case_count) - 1
    if design is not None and design.time is not None:
        rows = design.sorted_rows
        is_same_subject = np.diff(design.subject_ids[rows]) == 0
        previous_rows = np.full(table.case_count, -1)
        previous_rows[rows[1:][is_same_subject]] = rows[:-1][is_same_subject]
    elif design is not None and design.subject:
        previous_rows[1:][np.diff(design.subject_ids) != 0] = -1
    return NumericColumns(values, previous_rows)


def get_declared_formulas(dataset: Dataset, columns: NumericColumns) -> list[Formula]:
    """Return the formulas of the dataset's schema, with the rounding that the recorded values show."""
    formulas: dict[Hashable, Formula] = {}
    for name, entry in dataset.schema.items():
        if entry.formula and entry.source == "declared":
            formula = Formula(
                name, entry.formula, parse_expression(entry.formula, dataset.source.frame.columns)
            )
            if formula.columns <= columns.values.keys():  # An empty column has no kind.
                formulas[name] = fit_tolerance(formula, columns)
    for formula in formulas.values():
        is_recursive = (formula.target, True) in formula.operands  # as a running total is
        if not is_recursive and formula.target in find_ancestors(formula, formulas):
            raise InputError(f"The schema's formulas are circular: {formula.equation} depends on itself.")
    return list(formulas.values())


def infer_formulas(
    decisions: Decisions, columns: NumericColumns, targets: Collection[Hashable], declared: list[Formula]
) -> list[Formula]:
    """Return the formulas of `targets`, from the values as recorded: a correction must not hide a formula.

    Parameters
    ----------
    decisions, columns : the decisions, and the possible operands after them
    targets : the columns that may be derived
    declared : the formulas that the user has stated
    """
    values = {
        name: array for name, array in columns.values.items() if np.fmin.reduce(array) < np.fmax.reduce(array)
    }
    changes = [decision for decision in decisions.select("correct", "missing") if decision.column in values]
    values |= {name: values[name].copy() for name in {decision.column for decision in changes}}
    for decision in reversed(changes):
        old_value = read_number(decision.old)
        is_usable = (
            old_value is not None and np.isfinite(old_value) and decision.kind not in ("code", "invalid")
        )
        values[decision.column][decision.row] = old_value if is_usable else np.nan
    return find_formulas(replace(columns, values=values), set(targets) & values.keys(), declared)


def find_undecided_stale_cells(formula_set: FormulaSet, decisions: Decisions) -> list[StaleCells]:
    """Return the derived cells that no longer follow from their operands, because of `decisions`."""
    changed_rows: dict[Hashable, list[int]] = {}
    for decision in decisions.select("correct", "missing"):
        changed_rows.setdefault(decision.column, []).append(decision.row)
    if not changed_rows:
        return []
    kept_rows = {formula.target: decisions.get_kept_rows(formula.target) for formula in formula_set.formulas}
    return find_stale_cells(formula_set.formulas, formula_set.columns, changed_rows, kept_rows)


def recompute_derived_cells(dataset: Dataset, design: Design | None) -> tuple[Decision, ...]:
    """Return a decision for each cell that is stale under a declared formula."""
    if not get_declared_columns(dataset.schema, "derived"):
        return ()
    columns = get_numeric_columns(dataset, design)
    formula_set = FormulaSet(tuple(get_declared_formulas(dataset, columns)), columns)
    decisions = []
    for formula, rows, expected in find_undecided_stale_cells(formula_set, dataset.decisions):
        column = dataset.source.frame[formula.target]
        for row, old_value, value in zip(rows.tolist(), column.iloc[rows].tolist(), expected.tolist()):
            decision = Decision(
                row=row,
                column=formula.target,
                action="missing" if np.isnan(value) else "correct",
                old=old_value,
                new=None if np.isnan(value) else parse_new_value(value, column, row),
                reason=RECOMPUTED_REASON,
                finding=formula.equation,
                kind="rule",
                expected=value,
                problem=f"An operand of {formula.equation} was changed.",
            )
            decisions.append(decision)
    return tuple(decisions)


def drop_recomputed_cells(decisions: Decisions, targets: Collection[Hashable]) -> Decisions:
    """Return `decisions` without an earlier round's recomputations of `targets`, which may be outdated."""
    lines = (
        line for line in decisions.lines if line.column not in targets or line.reason != RECOMPUTED_REASON
    )
    return decisions._replace(lines=tuple(lines))
