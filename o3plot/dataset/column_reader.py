"""Encoding of columns as floats, with missing codes and invalid or unreadable cells masked."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.parsing.numbers import read_number
from ..io.parsing.times import is_time_of_day
from ..schema.columns import ColumnSchema
from ..schema.missing_codes import MissingCode, mask_codes, mask_rows
from ..schema.rating_scales import get_rating_levels, is_non_answer
from ..schema.valid_values import Allowed, check_valid_values
from ..schema.variables import (
    Variable,
    build_variable,
    get_dtype_kind,
    infer_kind,
)
from ..stats.gaps import find_far_dates
from ..stats.sentinels import find_sentinel_codes
from .cell_mask import MaskedCells
from .decisions import Decisions
from .unreadable import describe_limits, find_unreadable_cells

_VARIABLES_HINT = "name them in variables= to bring them in"
NON_NUMERIC_REASONS = {
    "category": f"text, yes/no values or categories; {_VARIABLES_HINT}, or in by=",
    "rank": f"ordered categories; {_VARIABLES_HINT} as ranks",
    "date": f"dates; {_VARIABLES_HINT}",
    "duration": f"times of day; {_VARIABLES_HINT}",
    None: "lists or other compound values",
}


class ColumnReader:
    """Infers and encodes variables, and accumulates the missing codes, masked cells and notes."""

    def __init__(self, declared_codes: dict[Hashable, list[float | str]], decisions: Decisions) -> None:
        self.declared_codes = declared_codes
        self.decisions = decisions
        self.excluded_rows = decisions.excluded_rows
        self.valid_rules: dict[Hashable, str] = {}
        self.invalid_rows: dict[Hashable, np.ndarray] = {}
        self.unreadable_in_ranges: list[MaskedCells] = []  # found by the range checks
        self.missing_codes: dict[Hashable, list[MissingCode]] = {}
        self.masked_cells: list[MaskedCells] = []
        self.notes: list[str] = []
        self._category_names: set[Hashable] = set()
        self._masked_columns: dict[Hashable, pd.Series] = {}

    def mask_declared_codes(self, column: pd.Series) -> pd.Series:
        """Return `column` with its declared missing codes masked, and record those that occur."""
        name = column.name
        if not self.declared_codes.get(name) or get_dtype_kind(column) is None:
            return column
        if name not in self._masked_columns:
            self._masked_columns[name], self.missing_codes[name] = mask_codes(
                column, self.declared_codes[name]
            )
        return self._masked_columns[name]

    def get_missing_codes(self) -> tuple[MissingCode, ...]:
        return tuple(code for codes in self.missing_codes.values() for code in codes)

    def get_masked_cells(self, used_names: set[Hashable]) -> tuple[MaskedCells, ...]:
        """Return the masked cells of the columns `used_names`, and of those that have a `valid` rule."""
        return (
            *(cells for cells in self.masked_cells if cells.column in used_names),
            *(cells for cells in self.unreadable_in_ranges if cells.column not in used_names),
            *(MaskedCells("invalid", name, rows) for name, rows in self.invalid_rows.items() if len(rows)),
        )

    def check_valid_rules(self, rules: dict[Hashable, Allowed], frame: pd.DataFrame) -> None:
        """Check each column of `frame` that has one of these `rules`."""
        for name, rule in rules.items():
            if frame[name].notna().any():  # An empty column does not show what kind its bounds are.
                self._check_rule(frame[name], rule)

    def _check_rule(self, column: pd.Series, rule: Allowed) -> None:
        """Record the cells of `column` that violate `rule`. A value with the decision 'keep' is valid."""
        column = self.mask_unusable(column)
        rows, self.valid_rules[column.name], values = check_valid_values(column, rule)
        self.invalid_rows[column.name] = np.setdiff1d(rows, self.decisions.get_kept_rows(column.name))
        if values is not None:
            self.unreadable_in_ranges += find_unreadable_cells(column, values)

    def mask_invalid(self, column: pd.Series) -> pd.Series:
        """Return `column` with its declared codes and invalid values masked."""
        column = self.mask_declared_codes(column)
        return (
            mask_rows(column, self.invalid_rows[column.name]) if column.name in self.invalid_rows else column
        )

    def mask_unusable(self, column: pd.Series) -> pd.Series:
        """Return `column` with its declared codes, invalid values and excluded cases masked."""
        column = self.mask_invalid(column)
        return mask_rows(column, self.excluded_rows) if len(self.excluded_rows) else column

    def infer_variable(self, column: pd.Series, entry: ColumnSchema, is_requested: bool) -> Variable | str:
        """Return the variable for `column` and its `entry`, or why it is omitted unless `is_requested`."""
        kind = infer_kind(self.mask_declared_codes(column), is_requested)
        column = self.mask_unusable(column)
        if entry.role == "category":
            self._category_names.add(column.name)
        if entry.role == "rating" and kind == "category":
            return Variable(column.name, "rank", entry.levels or get_rating_levels(column))
        if entry.role == "category" and get_dtype_kind(column) == "category" and not is_requested:
            return NON_NUMERIC_REASONS["category"]  # such as K, 1, 2, 3
        if (
            is_requested
            or entry.role == "rating"
            or kind == "number"
            or (kind == "duration" and not is_time_of_day(column))
        ):
            return build_variable(column, kind)
        return NON_NUMERIC_REASONS[kind]

    def encode_column(self, variable: Variable, column: pd.Series) -> np.ndarray:
        """Return `column` encoded as `variable`, which may come from another table."""
        column = self.mask_unusable(column)
        if variable.kind == "rank":
            answers = [value for value in column.dropna().unique() if value not in variable.levels]
            column = mask_rows(column, column.isin(list(filter(is_non_answer, answers))).to_numpy())
        values = variable.encode(column)
        for cells in find_unreadable_cells(column, values):
            self.masked_cells.append(cells)
            if cells.cause == "limit":
                self.notes += describe_limits(column.iloc[cells.rows])
        if variable.kind == "number" and column.name not in self.declared_codes:
            for code, rows in self.infer_missing_codes(column, values).items():
                if not len(rows := np.setdiff1d(rows, self.decisions.get_kept_rows(column.name))):
                    continue
                missing_code = MissingCode(column.name, code, len(rows), is_declared=False)
                self.missing_codes.setdefault(column.name, []).append(missing_code)
                self.masked_cells.append(MaskedCells("code", column.name, rows))
                values = values.copy()
                values[rows] = np.nan
        return values

    def infer_missing_codes(self, column: pd.Series, values: np.ndarray) -> dict[float, np.ndarray]:
        """Map each undeclared code to its rows, among the values as they were recorded.

        A decision on some cells of a code therefore does not change how the others are read.
        """
        recorded = values.copy() if self.decisions.lines else values
        for decision in self.decisions.select("correct", "missing", "exclude")[::-1]:
            old_value = read_number(decision.old) if decision.column == column.name else None
            if old_value is not None and np.isfinite(old_value):
                recorded[decision.row] = old_value
        codes = find_sentinel_codes(recorded)
        if codes and column.name in self._category_names:
            # A code with no more digits than the other levels is a level, as 9 is among 0 and 1.
            max_level = np.fmax.reduce(recorded[~np.isin(recorded, list(codes))], initial=1)
            codes = {code: codes[code] for code in codes if not 0 <= code < 10 ** len(f"{max_level:.0f}")}
        return {code: rows[values[rows] == recorded[rows]] for code, rows in codes.items()}

    def check_dates(self, column: pd.Series) -> list[MaskedCells]:
        """Return the unreadable and far dates of `column`, which are queried although it is not analyzed."""
        column = self.mask_unusable(column)
        try:
            days = Variable(column.name, "date").encode(column)
        except InputError:  # An ambiguous day and month order is an error only in a requested column.
            return []
        cells = [] if column.name in self.valid_rules else find_unreadable_cells(column, days)
        if len(far_rows := find_far_dates(days)):
            cells.append(MaskedCells("apart", column.name, far_rows))
        return cells

    def encode_response(self, column: pd.Series) -> np.ndarray:
        """Return the values of a response column, which must be numeric."""
        if infer_kind(self.mask_declared_codes(column)) != "number":
            raise InputError(f"The response {column.name!r} must hold numbers.")
        return self.encode_column(Variable(column.name), column)
