"""A formula for a derived column, and the test of each row against it to rounding error."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..screening import parameters
from ..stats.rounding import Precision, estimate_precision, get_storage_errors
from .expressions import Expression, Operand, evaluate_expression, iter_operands, quote_name

_PRECISION_SAMPLE_SIZE = 300

# Which values were rounded after the target was computed: none, as in a sum of counts; only the target; also
# the operands that have decimals; or all.
type Rounding = Literal["none", "target", "decimals", "all"]
type RowsByColumn = Mapping[Hashable, Collection[int]]


@dataclass(frozen=True)
class NumericColumns:
    """The numeric columns of a table, on which formulas are evaluated."""

    values: Mapping[Hashable, np.ndarray]  # NaN is missing
    previous_rows: np.ndarray  # per row: the row that lag() reads, or -1
    precisions: dict[Hashable, Precision] = field(default_factory=dict)  # filled on demand

    def get_values(self, operand: Operand, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the operand's values in these rows."""
        values = self.values[operand.column]
        if not operand.is_lagged:
            return values[rows]
        return np.where(self.previous_rows[rows] < 0, np.nan, values[self.previous_rows[rows]])

    def get_precision(self, column: Hashable) -> Precision:
        """Return how the column was rounded. It does not depend on the order of the rows."""
        if column not in self.precisions:
            sorted_values = np.sort(self.values[column])
            sorted_values = sorted_values[(sorted_values != 0) & ~np.isnan(sorted_values)]
            step = len(sorted_values) // _PRECISION_SAMPLE_SIZE + 1
            self.precisions[column] = estimate_precision(sorted_values[::step])
        return self.precisions[column]


class FormulaResiduals(NamedTuple):
    """Per row. All are NaN where a value is missing or outside the formula's domain."""

    expected: np.ndarray
    residual: np.ndarray  # the derived value less the expected one
    tolerance: np.ndarray  # the largest residual that rounding explains

    @property
    def is_tested(self) -> np.ndarray:
        return ~np.isnan(self.residual)

    @property
    def severity(self) -> np.ndarray:
        """Each residual over the smallest that is a violation; 0 where untested."""
        limit = parameters.FORMULA_VIOLATION_FACTOR * self.tolerance
        return np.nan_to_num(np.abs(self.residual) / np.maximum(limit, parameters.MIN_FORMULA_TOLERANCE))


@dataclass(frozen=True)
class Formula:
    """`target = text`."""

    target: Hashable
    text: str
    expression: Expression
    rounding: Rounding = "all"

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(dict.fromkeys(iter_operands(self.expression)))

    @property
    def columns(self) -> set[Hashable]:
        return {self.target, *(operand.column for operand in self.operands)}

    @property
    def equation(self) -> str:
        return f"{quote_name(self.target)} = {self.text}"

    @np.errstate(all="ignore")
    def compute_residuals(
        self, columns: NumericColumns, rows: np.ndarray | slice = slice(None)
    ) -> FormulaResiduals:
        """Compare the target with the expression in these rows, propagating the operands' rounding errors."""
        values = {operand: columns.get_values(operand, rows) for operand in self.operands}
        observed = columns.values[self.target][rows]
        expected = np.broadcast_to(evaluate_expression(self.expression, values), observed.shape)
        expected = np.where(np.isfinite(expected), expected, np.nan)
        precision = columns.get_precision(self.target)
        tolerance = (
            get_storage_errors(expected) if self.rounding == "none" else precision.get_errors(expected)
        )
        for operand, operand_values in values.items():
            precision = columns.get_precision(operand.column)
            is_exact = self.rounding != "all" and (self.rounding != "decimals" or precision.is_integer)
            errors = get_storage_errors(operand_values) if is_exact else precision.get_errors(operand_values)
            shifted = evaluate_expression(self.expression, values | {operand: operand_values + errors})
            tolerance = tolerance + np.nan_to_num(np.abs(shifted - expected))
        return FormulaResiduals(expected, observed - expected, tolerance)


def fit_tolerance(
    formula: Formula, columns: NumericColumns, rows: np.ndarray | slice = slice(None)
) -> Formula:
    """Return the formula with the strictest rounding model that explains these rows as well as any."""
    loosest = replace(formula, rounding="all")
    residuals = loosest.compute_residuals(columns, rows)
    is_explained = np.abs(residuals.residual) <= residuals.tolerance
    max_loss = parameters.MAX_STRICT_TOLERANCE_LOSS * np.count_nonzero(is_explained)
    roundings: list[Rounding] = ["none", "target", "decimals"]
    for rounding in roundings:
        stricter = replace(formula, rounding=rounding)
        tolerance = stricter.compute_residuals(columns, rows).tolerance
        if np.count_nonzero(is_explained & (np.abs(residuals.residual) > tolerance)) <= max_loss:
            return stricter
    return loosest


def find_ancestors(formula: Formula, formulas: Mapping[Hashable, Formula]) -> set[Hashable]:
    """Return the columns on which `formula` depends, directly or through `formulas`."""
    ancestors: set[Hashable] = set()
    pending = [formula]
    while pending:
        names = {operand.column for operand in pending.pop().operands} - ancestors
        ancestors |= names
        pending += [formulas[name] for name in names if name in formulas]
    return ancestors


def sort_by_dependency(formulas: Mapping[Hashable, Formula]) -> list[Formula]:
    """Return the `formulas`, which are by target, each after those on which it depends."""
    return sorted(formulas.values(), key=lambda formula: len(find_ancestors(formula, formulas)))


class StaleCells(NamedTuple):
    """Derived cells that no longer follow from their operands, because a decision changed one of those."""

    formula: Formula
    rows: np.ndarray
    expected: np.ndarray  # NaN where an operand is now missing


def find_stale_cells(
    formulas: Iterable[Formula], columns: NumericColumns, changed_rows: RowsByColumn, kept_rows: RowsByColumn
) -> list[StaleCells]:
    """Return the derived cells that the changes reach, directly or through other derived cells.

    Parameters
    ----------
    formulas, columns : the formulas, and the values after the changes
    changed_rows : the cells that decisions corrected or set missing
    kept_rows : the cells that decisions accepted; neither these nor the changed cells are stale
    """
    by_target = {formula.target: formula for formula in formulas}
    values = dict(columns.values)
    updated = replace(columns, values=values)
    is_changed = {name: np.zeros(len(columns.previous_rows), bool) for name in values}
    for name in changed_rows.keys() & values.keys():
        is_changed[name][list(changed_rows[name])] = True
    stale_cells = []
    for formula in sort_by_dependency(by_target):
        is_reached = np.zeros(len(columns.previous_rows), bool)
        for name, is_lagged in formula.operands:
            lagged = is_changed[name][columns.previous_rows] & (columns.previous_rows >= 0)
            is_reached |= lagged if is_lagged else is_changed[name]
        is_reached[list(kept_rows.get(formula.target, ()))] = False
        rows = np.flatnonzero(is_reached & ~is_changed[formula.target])
        expected, residual, tolerance = formula.compute_residuals(updated, rows)
        is_emptied = np.isnan(expected) != np.isnan(values[formula.target][rows])
        is_stale = (np.abs(residual) > tolerance) | is_emptied
        if is_stale.any():
            expected = columns.get_precision(formula.target).round(expected[is_stale])
            values[formula.target] = values[formula.target].copy()
            values[formula.target][rows[is_stale]] = expected
            is_changed[formula.target][rows[is_stale]] = True
            stale_cells.append(StaleCells(formula, rows[is_stale], expected))
    return stale_cells
