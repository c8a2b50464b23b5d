"""Which cell breaks a formula: the one whose repair best explains the row (Fellegi and Holt, 1976).

Each candidate gets a cost, a rough negative log likelihood. It is low if the repaired row is ordinary, if the
repair lands on the column's last digit, if it differs from the recorded value by a typing slip, and if it
also restores other formulas. If no operand is more likely than all the other cells together, as is usual in a
sum, the derived cell is queried.
"""

from collections.abc import Hashable, Iterator, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..dataset.table import Table
from ..schema.expressions import Operand, evaluate_expression, solve_expression
from ..schema.formulas import Formula, FormulaResiduals, NumericColumns
from ..screening import parameters
from ..stats.scales import sort_observed

_GRID_Z = np.linspace(-2.5, 2.5, 21)
_GRID_PROBABILITIES = np.array([NormalDist().cdf(z) for z in _GRID_Z])


def choose_repairs(
    checks: Sequence[tuple[Formula, FormulaResiduals]], columns: NumericColumns, training: Table
) -> pd.DataFrame:
    """Return the likeliest wrong cell of each violation, each cell once.

    The frame has the `formula` (an index into `checks`), the `column` and `row` of the cell, its `expected`
    value, and the violation's `severity`. `training` shows what ordinary values of the swept variables are.
    """
    model = _CopulaModel(columns, training)
    frames = [
        candidates.assign(formula=index)
        for index, (formula, residuals) in enumerate(checks)
        for candidates in _list_candidates(formula, residuals, columns, model)
    ]
    if not frames:
        return pd.DataFrame(columns=["formula", "column", "row", "expected", "severity"])
    candidates = pd.concat(frames, ignore_index=True)
    candidates["column_index"], names = pd.factorize(candidates["column"])
    by_cell = candidates.groupby(["column_index", "row"])
    offsets = (candidates["expected"] - by_cell["expected"].transform("median")).abs()
    candidates["agrees"] = offsets <= by_cell["resolution"].transform("max")
    restored_count = (
        candidates.groupby(["column_index", "row"])["agrees"].transform("sum") * candidates["agrees"]
    )
    candidates["cost"] -= parameters.RESTORED_FORMULA_GAIN * np.maximum(restored_count, 1)
    for name_index, name in enumerate(names):
        is_column = candidates["column_index"] == name_index
        broken_costs = _compute_breaking_costs(name, checks, columns)
        candidates.loc[is_column, "cost"] += broken_costs[candidates.loc[is_column, "row"]]
    violations = [candidates["formula"], candidates["violation_row"]]
    weights = np.exp(candidates["cost"].groupby(violations).transform("min") - candidates["cost"])
    is_likely = weights > parameters.MIN_OPERAND_PROBABILITY * weights.groupby(violations).transform("sum")
    repairs = candidates[is_likely | candidates["is_target"]].sort_values("cost", kind="stable")
    repairs = repairs.drop_duplicates(["formula", "violation_row"])
    repairs = repairs.sort_values("resolution", kind="stable").drop_duplicates(["column_index", "row"])
    return repairs[["formula", "column", "row", "expected", "severity"]].sort_values("row", kind="stable")


class _CopulaModel:
    """How unusual a value is given its row, by a linear fit to the columns' normal scores."""

    def __init__(self, columns: NumericColumns, training: Table) -> None:
        self._columns = columns
        step = training.case_count // parameters.MAX_REPAIR_FIT_CASES + 1
        self._training = {
            training.names[index]: training.columns[index, ::step]
            for index in training.numeric_indices
            if training.names[index] in columns.values
        }
        self._quantiles: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self._scores: np.ndarray | None = None

    def get_spread(self, name: Hashable) -> float:
        """Return about one standard deviation of the column."""
        return float(np.ptp(self._get_quantiles(name)[0])) / np.ptp(_GRID_Z) or 1.0

    def compute_cost(self, name: Hashable, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the negative log density of `values` as the column's in these rows, up to a constant."""
        z = self._transform(name, values)
        if name in self._training and len(self._training) > 1:
            names = list(self._training)
            if self._scores is None:
                self._scores = np.array([self._transform(item, self._training[item]) for item in names]).clip(
                    -3, 3
                )
            own_scores = self._scores[names.index(name)]
            strengths = np.abs(self._scores @ own_scores)
            strengths[names.index(name)] = -1
            indices = np.argsort(-strengths, kind="stable")[
                : min(parameters.REPAIR_PREDICTOR_COUNT, len(names) - 1)
            ]
            slopes = np.linalg.lstsq(self._scores[indices].T, own_scores, rcond=1e-2)[0]
            noise = max(np.std(own_scores - slopes @ self._scores[indices]), parameters.MIN_REPAIR_NOISE)
            predictors = [
                self._transform(names[index], self._columns.values[names[index]][rows]) for index in indices
            ]
            z = (z - slopes @ np.clip(predictors, -3, 3)) / noise
        df = parameters.REPAIR_DF
        return (df + 1) / 2 * np.log1p(np.minimum(np.abs(z), 1e6) ** 2 / df) - self._compute_tie_gain(
            name, values
        )

    def _compute_tie_gain(self, name: Hashable, values: np.ndarray) -> np.ndarray:
        """Return the log ratio of each value's count to a smooth density's. It may be large for zero."""
        sorted_values = sort_observed(self._training.get(name, self._columns.values[name]))
        counts = sorted_values.searchsorted(values, "right") - sorted_values.searchsorted(values, "left")
        smooth_counts = (
            len(sorted_values) * self._columns.get_precision(name).get_steps(values) / self.get_spread(name)
        )
        return np.where(
            counts < parameters.MIN_SHARED_COUNT, 0, np.log(np.maximum(counts / smooth_counts, 1))
        )

    def _transform(self, name: Hashable, values: np.ndarray) -> np.ndarray:
        """Return normal scores, which continue linearly beyond the quantiles. A missing value gets 0."""
        quantiles, z = self._get_quantiles(name)
        excess = values - np.clip(values, quantiles[0], quantiles[-1])
        # A value of a sign that the column never has is impossible, however near it is.
        has_wrong_sign = (values < 0) & (quantiles[0] >= 0)
        penalty = parameters.WRONG_SIGN_Z * has_wrong_sign
        return np.nan_to_num(np.interp(values, quantiles, z) + excess / self.get_spread(name) - penalty)

    def _get_quantiles(self, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
        if name not in self._quantiles:
            sorted_values = sort_observed(self._training.get(name, self._columns.values[name]))
            sorted_values = sorted_values if len(sorted_values) else np.zeros(1)
            ranks = np.rint(_GRID_PROBABILITIES * (len(sorted_values) - 1)).astype(np.intp)
            quantiles, inverse = np.unique(sorted_values[ranks], return_inverse=True)
            self._quantiles[name] = (quantiles, np.bincount(inverse, _GRID_Z) / np.bincount(inverse))
        return self._quantiles[name]


def _list_candidates(
    formula: Formula, residuals: FormulaResiduals, columns: NumericColumns, model: _CopulaModel
) -> Iterator[pd.DataFrame]:
    """Yield, for the target and each operand, the repair of every violated row and its cost.

    Parameters
    ----------
    formula, residuals : one formula, and its test in every row
    columns : the values
    model : measures how ordinary a repair is
    """
    rows = np.flatnonzero(residuals.severity >= 1)
    if not len(rows):
        return
    target = Operand(formula.target)
    values = {operand: columns.get_values(operand, rows) for operand in (target, *formula.operands)}
    tolerance = residuals.tolerance[rows]
    for operand, recorded in values.items():
        cell_rows = columns.previous_rows[rows] if operand.is_lagged else rows
        precision = columns.get_precision(operand.column)
        with np.errstate(all="ignore"):
            if operand == target:
                expected = precision.round(residuals.expected[rows])
                width = 2 * tolerance
                is_on_grid = np.ones(len(rows), bool)
            else:
                low, solution, high = (
                    solve_expression(formula.expression, operand, values[target] + sign * tolerance, values)
                    for sign in (-1, 0, 1)
                )
                expected = precision.round(solution)
                width = np.nan_to_num(np.abs(high - low))
                repaired = evaluate_expression(formula.expression, values | {operand: expected})
                is_on_grid = (
                    np.abs(repaired - values[target]) <= parameters.FORMULA_VIOLATION_FACTOR * tolerance
                )
            resolution = np.maximum(width, precision.get_steps(expected))
            probability = resolution / model.get_spread(operand.column) / parameters.ERROR_SPREADS
            probability += parameters.SLIP_PROBABILITY * _is_typing_slip(recorded, expected, resolution)
            has_extra_digits = (
                np.abs(precision.round(recorded) - recorded) > precision.get_steps(recorded) / 20
            )
            cost = model.compute_cost(operand.column, cell_rows, expected)
            cost -= model.compute_cost(operand.column, cell_rows, recorded) + np.log(probability)
        cost += parameters.OFF_GRID_COST * (~is_on_grid * 1.0 - has_extra_digits)
        candidates = pd.DataFrame(
            {
                "violation_row": rows,
                "column": pd.Series([operand.column] * len(rows), dtype=object),
                "row": cell_rows,
                "expected": expected,
                "resolution": resolution,
                "severity": residuals.severity[rows],
                "cost": cost,
                "is_target": operand == target,
            }
        )
        yield candidates[
            (np.isfinite(cost) & np.isfinite(expected) & (expected != recorded)) | (operand == target)
        ]


def _is_typing_slip(recorded: np.ndarray, expected: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Return whether the values differ by a power of ten, by their sign, or in one digit above the last."""
    factor = 10.0 ** np.rint(np.log10(np.abs(recorded / expected)))
    is_shifted = np.abs(np.abs(recorded / factor) - np.abs(expected)) <= resolution / 2
    difference = np.abs(recorded - expected)
    unit = 10.0 ** np.floor(np.log10(difference + resolution / 2))
    is_one_digit = np.abs(difference - np.rint(difference / unit) * unit) <= resolution / 2
    return is_shifted | (is_one_digit & (unit > 5 * resolution))


def _compute_breaking_costs(
    name: Hashable, checks: Sequence[tuple[Formula, FormulaResiduals]], columns: NumericColumns
) -> np.ndarray:
    """Return, per row, the cost of the satisfied formulas that a change of this column would break.

    A derived value may have been computed from a wrong operand, so breaking its formula costs less there.
    """
    costs = np.zeros(len(columns.previous_rows))
    for formula, residuals in checks:
        rows = np.flatnonzero(residuals.is_tested & (residuals.severity < 1))
        if formula.target == name:
            costs[rows] += parameters.RESTORED_FORMULA_GAIN
        for operand in formula.operands:
            if operand.column == name:
                costs[columns.previous_rows[rows] if operand.is_lagged else rows] += (
                    parameters.BROKEN_FORMULA_COST
                )
    return costs
