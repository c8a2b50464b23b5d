"""Parsing the `new_value` of a correction into the type of its column."""

import re
from decimal import Context, Decimal
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, format_unknown_name
from ..io.parsing.decimals import read_decimal
from ..io.parsing.numbers import MAX_EXACT_DIGITS, find_decimal_marks
from ..io.queries import format_cell
from ..schema.variables import build_variable, encode_user_values, infer_kind
from .matching import MAX_EXACT_INTEGER

_FACTOR = re.compile(r"([*x×/])\s*(\S+)")
_CONTEXT = Context(prec=60)  # The product of two 64-bit integers is exact.


def parse_new_value(new_value: Any, column: pd.Series, row: int) -> object:
    """Return the value that replaces `column.iloc[row]`."""
    kind = infer_kind(column)
    text = format_cell(new_value)
    if kind == "number":
        return _parse_numeric_value(new_value, column, row)
    if kind in ("date", "duration"):
        variable = build_variable(column, kind)
        (value,) = encode_user_values(variable, [new_value], column=column)
        if np.isnan(value):
            raise InputError(f"The new value {text!r} is not a {kind}.")
        return text if isinstance(column.iloc[column.notna().argmax()], str) else variable.decode(value)
    _check_not_rounded(new_value)
    levels = (
        column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.dropna().unique()
    )
    levels_by_text = {format_cell(level): level for level in levels.tolist()}
    if column.dtype.kind == "b":
        text = text.capitalize()
    if text not in levels_by_text and (kind == "rank" or column.dtype.kind == "b"):
        raise InputError(format_unknown_name("level", text, levels_by_text))
    return levels_by_text.get(text, text)


def _parse_numeric_value(new_value: object, column: pd.Series, row: int) -> object:
    """Return the number that `new_value` gives, directly or as a factor such as *100 of the old value."""
    is_float_column = column.dtype.kind == "f"
    if factor := _FACTOR.fullmatch(format_cell(new_value)):
        operand = _parse_number(factor[2])
        old = _read_cell(column, row)
        if old is None or not operand:
            raise InputError(f"The value cannot be converted by {factor[0]}.")
        exact = _CONTEXT.divide(old, operand) if factor[1] == "/" else _CONTEXT.multiply(old, operand)
        if not isfinite(exact):
            raise InputError(f"The result of {factor[0]} exceeds the range of a float.")
    else:
        if not is_float_column:
            _check_not_rounded(new_value)
        exact = _parse_number(new_value)
    number: int | float = float(exact)
    if exact == exact.to_integral_value() and not (is_float_column and abs(exact) >= MAX_EXACT_INTEGER):
        number = int(exact)
    return str(number) if isinstance(column.dtype, pd.StringDtype) else number


def _read_cell(column: pd.Series, row: int) -> Decimal | None:
    """Return `column.iloc[row]` as an exact decimal, or None if it is not a number."""
    cell = column.iloc[row]
    if isinstance(cell, str) and pd.api.types.infer_dtype(column) == "string":
        return read_decimal(cell, (find_decimal_marks(column) or ["."])[0])
    if pd.notna(cell) and column.dtype.kind == "f" and getattr(column.dtype, "itemsize", None) == 4:
        cell = np.float32(cell)  # An Arrow column returns it widened: 4.7 as 4.699999809265137.
    return read_decimal(cell)


def _parse_number(cell: object) -> Decimal:
    """Parse `cell`, with a point or a comma as decimal mark. Reject a comma that may separate thousands."""
    marks = find_decimal_marks([cell])
    number = read_decimal(cell, marks[0] if marks else ".")
    if number is None:
        raise InputError(f"The new value {format_cell(cell)!r} is not a number.")
    if isinstance(cell, str) and "," in cell and not marks:
        raise InputError(f"In {cell!r}, the comma may mark decimals or thousands. Write it without one.")
    return number


def _check_not_rounded(cell: object) -> None:
    """Reject a long integer that passed through a float, as a spreadsheet's numeric cells do."""
    is_float = isinstance(cell, float) or (isinstance(cell, str) and re.fullmatch(r"-?\d[.,]\d+E\+\d+", cell))
    if is_float and abs(read_decimal(str(cell).replace(",", ".")) or 0) >= 10**MAX_EXACT_DIGITS:
        raise InputError(
            f"new_value is the floating-point number {cell}, which has only {MAX_EXACT_DIGITS} reliable "
            "digits. Enter all its digits as text."
        )
