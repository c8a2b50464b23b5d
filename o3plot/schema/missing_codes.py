"""The `missing` argument: codes that stand for a missing value."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..io.parsing.numbers import infer_decimal_mark, read_number
from .names import find_index, to_list

type Codes = float | str | Iterable[float | str]
Missing = Codes | Mapping[Hashable, Codes]


class MissingCode(NamedTuple):
    """A declared or inferred missing code, and how many cases of a column have it."""

    column: Hashable
    value: float | str
    case_count: int
    is_declared: bool


def resolve_missing_codes(
    missing: Missing | None, names: Sequence[Hashable]
) -> dict[Hashable, list[float | str]]:
    """Return the declared codes of each column of `names` that `missing` applies to."""
    if missing is None:
        return {}
    if isinstance(missing, Mapping):
        return {names[find_index("column", name, names)]: to_list(codes) for name, codes in missing.items()}
    return dict.fromkeys(names, to_list(missing))


def mask_codes(column: pd.Series, codes: Sequence[float | str]) -> tuple[pd.Series, list[MissingCode]]:
    """Return `column` with `codes` replaced by missing values, and the codes that occurred."""
    matched_codes = []
    for code in codes:
        is_code = match_code(column, code)
        if is_code.any():
            matched_codes.append(MissingCode(column.name, code, int(is_code.sum()), True))
            column = mask_rows(column, is_code)
    return column, matched_codes


def mask_rows(column: pd.Series, cells: np.ndarray) -> pd.Series:
    """Return `column` with missing values in `cells`, which is a boolean mask or an array of indices."""
    mask = np.zeros(len(column), bool)
    mask[cells] = True
    if not mask.any():
        return column
    return (column.astype("boolean") if column.dtype == bool else column).mask(mask)


def match_code(column: pd.Series, code: float | str) -> np.ndarray:
    """Return, per case, whether its cell equals `code`, however that number is formatted or stored."""
    indices, distinct = pd.factorize(column)
    number = read_number(code)
    if pd.api.types.is_any_real_numeric_dtype(column.dtype):
        values = distinct.to_numpy(np.float64)
        is_match = np.zeros(len(distinct), bool)
    else:
        cells = distinct.tolist()
        decimal_mark = infer_decimal_mark(cells, (), assume_decimal_point=True) or "."
        values = np.array([read_number(cell, decimal_mark) for cell in cells], float)
        is_match = np.array(
            [(cell.strip() if isinstance(cell, str) else cell) == code for cell in cells], bool
        )
    if number is not None:
        with np.errstate(over="ignore"):  # Stata stores 999.9 in single precision, where it is not exact.
            is_float32 = column.dtype.kind == "f" and (values.astype(np.float32) == values).all()
            is_match |= values == (float(np.float32(number)) if is_float32 else number)
    return np.append(is_match, False)[indices]
