"""Exact conversion of a pandas column to the numbers or strings that SPSS and Stata store."""

import datetime
import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ..frames import is_default_index
from .metadata import FileMetadata, ValueLabels, VariableMetadata
from .time_formats import find_time_scale

MAX_EXACT_INTEGER = 2**53
_MISSING_TAG = re.compile(r"\.[a-z]")
_TEXT_TYPES = (str, pd.Interval, pd.Period)
_TIME_TYPES = (datetime.date, np.datetime64)
_DURATION_TYPES = (datetime.timedelta, datetime.time, np.timedelta64)
# The display formats for times in a column that has none in the target format.
_DEFAULT_TIME_FORMATS = {
    "spss": {"date": "DATE11", "second": "DATETIME20", "fraction": "DATETIME24.3", "duration": "TIME12.3"},
    "stata": {
        "date": "%td",
        "second": "%tc",
        "fraction": "%tcDDmonCCYY_HH:MM:SS.sss",
        "duration": "%tcHH:MM:SS.sss",
    },
}


@dataclass(frozen=True)
class StoredColumn:
    name: str
    values: np.ndarray  # float64 with NaN for missing, or str objects with "" for missing
    variable: VariableMetadata
    value_labels: ValueLabels
    missing_tags: dict[int, str] = field(default_factory=dict)  # Stata's ".a" to ".z" by row index

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object


def move_index_to_columns(frame: pd.DataFrame, metadata: FileMetadata | None) -> pd.DataFrame:
    """Return `frame` with its index as leading columns, unless the index only numbers the rows.

    An unnamed integer index of a table from a file numbers the rows even after some were dropped.
    """
    is_unnamed_integer = frame.index.names == [None] and frame.index.dtype.kind == "i"
    drop = is_default_index(frame.index) or (metadata is not None and is_unnamed_integer)
    return frame.reset_index(drop=drop, allow_duplicates=True)


def check_unique_names(names: list[str]) -> None:
    index = pd.Index(names)
    if index.has_duplicates:
        raise InputError(f"the column name {index[index.duplicated()][0]!r} is not unique.")


def to_shortest_decimals(values: np.ndarray) -> np.ndarray:
    """Round `values` to float32, and return the float64 of each one's shortest decimal representation.

    An integer keeps its digits: the float32 123456792 does not become 123456790.
    """
    with np.errstate(over="ignore"):
        unique_values, indices = np.unique(values.astype(np.float32), return_inverse=True)
    integer_mask = (unique_values == np.rint(unique_values)) & (np.abs(unique_values) <= MAX_EXACT_INTEGER)
    return np.where(integer_mask, unique_values, unique_values.astype(str).astype(float))[indices]


def find_float32_values(values: np.ndarray) -> np.ndarray:
    """Return the mask of `values` that are a float32, the shortest decimal of one, or NaN."""
    with np.errstate(over="ignore"):
        mask = (values.astype(np.float32) == values) | np.isnan(values)
    mask[~mask] = to_shortest_decimals(values[~mask]) == values[~mask]
    return mask


def find_user_missing(values: np.ndarray, variable: VariableMetadata) -> np.ndarray:
    """Return the mask of stored `values` that SPSS declares missing."""
    mask = np.zeros(len(values), bool)
    for low, high in variable.missing_ranges:
        if values.dtype == object or isinstance(low, str) or isinstance(high, str):
            mask |= values == low
        else:
            mask |= (values >= (-np.inf if low is None else low)) & (
                values <= (np.inf if high is None else high)
            )
    return mask


def check_no_missing_codes(column: StoredColumn) -> None:
    """Refuse a column whose declared missing codes another format would present as valid data."""
    codes = [
        *column.missing_tags.values(),
        *column.values[find_user_missing(column.values, column.variable)].tolist(),
    ]
    if codes:
        package, suffix = ("Stata", ".dta") if column.missing_tags else ("SPSS", ".sav")
        raise InputError(
            f"column {column.name!r} contains the {package} missing code {codes[0]!r}, which this format "
            f"cannot declare as missing. Write a {suffix} file."
        )


def convert_column(
    name: Hashable, column: pd.Series, metadata: FileMetadata, file_format: str
) -> StoredColumn:
    """Convert one column, or raise InputError if a cell cannot be stored exactly.

    Parameters
    ----------
    name : hashable
        The column's name.
    column : Series
        Its cells.
    metadata : FileMetadata
        The declarations of the file that the table came from.
    file_format : "spss" or "stata"
        The target format.
    """
    name = str(name)
    variable = metadata.get_variable(name)
    if metadata.file_format != file_format and variable.storage:
        stored = convert_column(name, column, metadata, metadata.file_format)
        check_no_missing_codes(stored)
        if stored.value_labels and find_time_scale(variable.display_format):
            raise InputError(f"column {name!r} has value labels on dates, whose codes differ in this format.")
        variable = VariableMetadata("string" if stored.is_text else None, label=variable.label)
    labels = metadata.get_value_labels(name)
    if metadata.file_format == "stata" != file_format:  # No cell has an extended missing value.
        labels = tuple((code, label) for code, label in labels if not isinstance(code, str))
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    observed_mask = column.notna().to_numpy()
    if variable.storage in ("string", "strL") or (variable.storage is None and _contains_text(column)):
        texts = np.full(len(column), "", object)
        texts[observed_mask] = [_convert_text(cell, name) for cell in column.array[observed_mask]]
        return StoredColumn(name, texts, variable, labels)
    if column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=np.nan)
        if column.dtype.itemsize <= 4:
            numbers = to_shortest_decimals(numbers)
            variable = replace(variable, storage=variable.storage or "float")
        return StoredColumn(name, numbers, variable, labels)
    if column.dtype.kind in "iu":
        numbers = column.to_numpy(float, na_value=np.nan)
        if not (np.abs(numbers) >= MAX_EXACT_INTEGER).any():
            return StoredColumn(name, numbers, variable, labels)
    numbers = np.full(len(column), np.nan)
    tags = {}
    times = {}
    for row, cell in zip(np.flatnonzero(observed_mask).tolist(), column[observed_mask].tolist()):
        if isinstance(cell, (*_TIME_TYPES, *_DURATION_TYPES)):
            times[row] = cell
        elif file_format == "stata" and isinstance(cell, str) and _MISSING_TAG.fullmatch(cell):
            tags[row] = cell
        else:
            numbers[row] = _convert_number(cell, name)
    if times:
        if not find_time_scale(variable.display_format) and len(times) < observed_mask.sum():
            raise InputError(f"column {name!r} mixes dates or times with numbers.")
        numbers[list(times)], display_format = _convert_times(
            list(times.values()), name, variable, file_format
        )
        variable = replace(variable, display_format=display_format)
    return StoredColumn(name, numbers, variable, labels, tags)


def _contains_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufmM" and any(isinstance(cell, _TEXT_TYPES) for cell in column.array)


def _convert_text(cell: Any, name: str) -> str:
    if not isinstance(cell, (*_TEXT_TYPES, Real, Decimal, np.bool_, *_TIME_TYPES, *_DURATION_TYPES)):
        raise InputError(f"column {name!r} contains {cell!r:.60}, which is not a number, a string or a time.")
    text = str(cell)
    if "\0" in text:
        raise InputError(f"column {name!r} contains a NUL character in {text!r:.60}.")
    return text


def _convert_number(cell: Any, name: str) -> float:
    if isinstance(cell, np.float32):
        return to_shortest_decimals(np.array([cell]))[0]
    if isinstance(cell, float | np.bool_) or (isinstance(cell, int) and abs(cell) <= MAX_EXACT_INTEGER):
        return float(cell)
    if isinstance(cell, str):
        raise InputError(f"column {name!r} is numeric but contains the string {cell!r:.60}.")
    if not isinstance(cell, Real | Decimal):
        raise InputError(f"column {name!r} contains {cell!r:.60}, which is not a number, a string or a time.")
    exact = Decimal(int(cell)) if isinstance(cell, Integral) else cell
    number = float(exact)
    if number == exact or (abs(number) < MAX_EXACT_INTEGER and Decimal(repr(number)) == exact):
        return number
    raise InputError(
        f"column {name!r} contains {cell}, which a 64-bit float cannot store exactly. "
        "Convert the column to strings, or write a .parquet or .csv file."
    )


def _convert_times(
    cells: list[Any], name: str, variable: VariableMetadata, file_format: str
) -> tuple[np.ndarray, str]:
    """Return the stored numbers of dates or durations, and their display format.

    Parameters
    ----------
    cells : list
        Non-missing dates, timestamps, times of day or durations.
    name : str
        The column's name, for error messages.
    variable : VariableMetadata
        Its display format, if that is a time format, defines the unit.
    file_format : "spss" or "stata"
        The target format.
    """
    if any(getattr(cell, "tzinfo", None) for cell in cells):
        raise InputError(
            f"column {name!r} has a time zone, which this format cannot store. "
            "Remove it with tz_localize(None), or write a .parquet or .csv file."
        )
    is_duration = all(isinstance(cell, _DURATION_TYPES) for cell in cells)
    if is_duration:
        times = pd.to_timedelta(
            [str(cell) if isinstance(cell, datetime.time) else cell for cell in cells]
        ).to_numpy()
        kind = "duration"
    elif all(isinstance(cell, _TIME_TYPES) for cell in cells):
        times = pd.DatetimeIndex(cells).to_numpy()
        resolutions = {"date": "datetime64[D]", "second": "datetime64[s]"}
        kind = next(
            (key for key, dtype in resolutions.items() if (times.astype(dtype) == times).all()), "fraction"
        )
    else:
        raise InputError(f"column {name!r} mixes dates with durations.")
    display_format = variable.display_format
    if not find_time_scale(display_format):
        display_format = _DEFAULT_TIME_FORMATS[file_format][kind]
    scale = find_time_scale(display_format)
    assert scale is not None
    if is_duration and scale.epoch and display_format == _DEFAULT_TIME_FORMATS["stata"]["duration"]:
        if ((times < np.timedelta64(0, "D")) | (times >= np.timedelta64(1, "D"))).any():
            raise InputError(
                f"column {name!r} has durations outside 0 to 24 hours; Stata has no duration type."
            )
        scale = scale._replace(epoch=None)  # Stata stores a time of day as a time on its epoch's date.
    if is_duration != (scale.epoch is None):
        raise InputError(f"column {name!r} has the format {display_format}, which cannot store {cells[0]}.")
    numbers = scale.encode(times)
    inexact_mask = (scale.decode_microseconds(numbers) != times) & (scale.decode(numbers) != times)
    if inexact_mask.any():
        raise InputError(
            f"column {name!r} contains {cells[inexact_mask.argmax()]}, which the format {display_format} "
            "cannot store exactly."
        )
    return numbers, display_format
