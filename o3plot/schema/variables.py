"""Inference of a column's kind, and conversion between its cells and floats."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from .._utils.formatting import format_count, format_label, format_name, format_observed
from ..errors import InputError
from ..io.frames import normalize_column
from ..io.parsing.numbers import is_numeric_text, parse_numbers
from ..io.parsing.times import has_time_zone, infer_time_kind, to_days, to_seconds
from .rating_scales import normalize_word

Kind = Literal["number", "rank", "date", "duration", "category"]


@dataclass(frozen=True)
class Variable:
    """An encoding: ranks and categories as indices into `levels`, dates as days, durations as seconds."""

    name: Hashable
    kind: Kind = "number"
    levels: tuple[Hashable, ...] = ()
    zone: str | None = None  # of a date

    @property
    def label(self) -> str:
        """The name for use in a sentence, where a bare number would read as a value."""
        return format_name(self.name)

    @property
    def has_zero(self) -> bool:
        """Whether zero is meaningful, so that ratios and logarithms are. It is not for dates and ranks."""
        return self.kind in ("number", "duration")

    def encode(self, column: pd.Series) -> np.ndarray:
        """Return `column` as floats. A cell with no finite value or known level is NaN."""
        if self.kind in ("rank", "category"):
            levels = pd.Index(self.levels, dtype=object, tupleize_cols=False)
            codes = levels.get_indexer(pd.Index(column.astype(object), dtype=object, tupleize_cols=False))
            if self.kind == "rank" and len(rows := np.flatnonzero((codes < 0) & column.notna().to_numpy())):
                ranks = {normalize_word(level): rank for rank, level in enumerate(self.levels)}
                codes[rows] = [ranks.get(normalize_word(cell), -1) for cell in column.iloc[rows]]
            return np.where(codes < 0, np.nan, codes)
        if self.kind != "number":
            return to_days(column) if self.kind == "date" else to_seconds(column)
        if types.is_any_real_numeric_dtype(column.dtype):
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        else:  # Among cells that are already numbers, 1,5 does not imply a decimal comma.
            values = parse_numbers(column, "." if types.infer_dtype(column).startswith("mixed") else None)
        is_infinite = np.isinf(values)
        return np.where(is_infinite, np.nan, values) if is_infinite.any() else values

    def decode(self, encoded: float) -> object:
        """Return the number, time or level that is nearest to the float `encoded`."""
        if self.kind == "number" or np.isnan(encoded):
            return encoded
        if self.kind == "duration":
            return pd.Timedelta(round(encoded * 1e6), unit="us")
        if self.kind == "date":
            timestamp = pd.Timestamp(round(encoded * 86_400_000), unit="ms")
            return timestamp if self.zone is None else timestamp.tz_localize("UTC").tz_convert(self.zone)
        return self.levels[int(np.clip(round(encoded), 0, len(self.levels) - 1))]

    def format_value(self, encoded: float) -> str:
        """Format an observed value for use in a sentence."""
        if self.kind == "number" or np.isnan(encoded):
            return format_observed(encoded)
        return format_label(self.decode(encoded))

    def format_estimate(self, encoded: float, observed: float) -> str:
        """Format a non-numeric estimate, precisely enough to distinguish it from `observed`."""
        if self.kind == "date" and not np.isnan(encoded):
            timestamp = pd.Timestamp(self.decode(encoded))
            return f"{timestamp:%Y-%m-%d %H:%M:%S}" if abs(encoded - observed) < 2 else str(timestamp.date())
        if self.kind == "duration" and encoded > 10:
            return self.format_value(round(encoded))
        return self.format_value(encoded)


def encode_user_values(
    variable: Variable, cells: list[object], column: pd.Series | None = None
) -> np.ndarray:
    """Encode `cells` that the user entered. Dates have the zone of `variable` and the format of `column`."""
    user_cells = pd.Series(cells, dtype=object, name=variable.name)
    column_cells = [] if column is None or column.dtype.kind != "O" else column.dropna().unique().tolist()
    values = variable.encode(pd.Series([*cells, *column_cells], dtype=object, name=variable.name))[
        : len(cells)
    ]
    if variable.zone and not has_time_zone(user_cells):
        timestamps = pd.Series(pd.to_datetime(np.round(values * 86_400_000), unit="ms"))
        return to_days(timestamps.dt.tz_localize(variable.zone, ambiguous=True, nonexistent="shift_forward"))
    return values


def get_dtype_kind(column: pd.Series) -> Kind | None:
    """Return the kind by type, so that numeric text is a category; None if `column` cannot be a variable."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "rank" if dtype.ordered else "category"
    if types.is_any_real_numeric_dtype(dtype):
        return "number"
    sample = column.dropna().head(1000)
    inferred = types.infer_dtype(sample)
    if dtype.kind == "m" or inferred in ("timedelta", "time"):
        return "duration"
    if dtype.kind == "M" or inferred.startswith(("date", "period")):
        return "date"
    if inferred == "complex" or any(isinstance(cell, list | dict | set | np.ndarray) for cell in sample):
        return None
    return "category"


def infer_kind(column: pd.Series, is_requested: bool = False) -> Kind | None:
    """Return the kind that most cells have or parse as. If `is_requested`, 0850 is a number too."""
    kind = get_dtype_kind(column)
    if kind != "category" or isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return kind
    return "number" if is_numeric_text(column, is_requested) else infer_time_kind(column) or "category"


def build_variable(column: pd.Series, kind: Kind | None) -> Variable:
    """Return the variable of `kind` for `column`, with its levels or its time zone."""
    if kind == "rank":
        return Variable(column.name, kind, tuple(column.cat.categories))
    if kind == "date":
        zone = getattr(
            column.dtype, "tz", "UTC" if column.dtype.kind == "O" and has_time_zone(column) else None
        )
        return Variable(column.name, kind, zone=None if zone is None else str(zone))
    if kind in ("number", "duration"):
        return Variable(column.name, kind)
    levels = encode_levels(column)[1]
    check_group_count(column.name, len(levels), len(column))
    return Variable(column.name, "category", levels)


def encode_levels(column: pd.Series) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Return each case's level code, or -1 if it has none, and the sorted levels that occur."""
    if get_dtype_kind(column) is None:
        raise InputError(
            f"Column {column.name!r} holds lists or other compound values, so it cannot be used."
        )
    column = normalize_column(column)  # A level of the index keeps its dtype.
    column = column.mask(column.isin([""]))
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError:  # Values of different types, such as a number among dates, have no common order.
        codes, levels = pd.factorize(column)
        order = np.argsort([str(level) for level in levels], kind="stable")
        codes = np.append(np.argsort(order), -1)[codes]
        levels = levels[order]
    if levels.dtype.kind == "f" and (levels % 1 == 0).all():  # SPSS stores group 2 as 2.0
        return codes, tuple(int(level) for level in levels)
    return codes, tuple(levels.tolist())


def check_group_count(name: object, group_count: int, case_count: int) -> None:
    """Raise InputError if the column `name` has more than one group per two cases."""
    if group_count > 1 and 2 * group_count > case_count:
        raise InputError(
            f"{name} splits the {format_count(case_count, 'case')} into {group_count:,} groups, so most "
            "cases have no others to be compared with. Choose a column with fewer values; "
            "to name the cases, use labels=."
        )
