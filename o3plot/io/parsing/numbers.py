"""Parsing of numeric text: missing-value markers, decimal marks, thousands separators, codes and typos."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from ...errors import InputError

MISSING_MARKS = (
    *("", ".", "..", "...", "-", "--", "–", "—", "?", "NA", "N/A", "n/a", "na", "n.a.", "N.A.", "NaN", "nan"),
    *("<NA>", "NULL", "null", "None", "#N/A", "#NV", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
_MISSING = {mark.casefold() for mark in MISSING_MARKS}
_SAMPLE_SIZE = 200  # the number of evenly spaced cells used to infer a column's type
_MAX_DECIMAL_MARK_VOTES = 1000  # Later cells with the other decimal mark are treated as typos.
MAX_EXACT_DIGITS = 15  # the precision of a float, and therefore of a spreadsheet

_SPACES = " \u00a0\u202f\u2009'’"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}  # from East Asian keyboards
_ASCII_TRANSLATION = str.maketrans("−–‐‑", "----") | _FULL_WIDTH
_NEGATIVE = re.compile(r"([$€£¥]?)\s?\((.+)\)|(.*\d)-")  # accounting formats: (5), $(5) and 5-
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.A)
_PUNCTUATION = re.compile("[.,\uff0e\uff0c]")
_INTEGER = re.compile(r"-?\d+(\.0)?")
_UNIT = re.compile(r"^([-+]?)[$€£¥]\s?|\s?[$€£¥%]$")
_CODE = re.compile(rf"0\d+|\+\d{{8,}}|\+\d{{1,3}}( \d+)* \d{{4,}}|\d{{{MAX_EXACT_DIGITS + 1},}}")
# 136A and B12, but neither a letter that is mistyped for a digit (12O) nor one that is a unit (5K).
_ALPHANUMERIC_CODE = re.compile(r"\d+-?[A-FHJNP-Za-f]\d*|[A-HJ-NP-Z][A-Z]{0,2}-?\d+")
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*(.+)", re.S)
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|row|rownames|row\.names|obs|nr\.?|no\.|#"
    r"|(case|row|obs|subject|participant|respondent|patient|person|record|id)[\W_]?(id|no\.?|nr|num|number)"
    r"|case|subject|participant|respondent)|.*[a-z]I[Dd]"
)


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """Return the pattern of a number with the `decimal` mark and `thousands` separator."""
    point = re.escape(decimal)
    group = f"[{_SPACES}{thousands}]"
    integer_part = rf"[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}|\d+"
    return re.compile(
        rf"[-+]?((({integer_part})({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)", re.I | re.A
    )


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_NORMALIZATION_TABLES = {
    ".": str.maketrans("", "", _SPACES + ","),
    ",": str.maketrans(",", ".", _SPACES + "."),
}


def is_identifier_name(name: Hashable) -> bool:
    """Return whether `name` is that of a case identifier, such as Id, case_id or CustomerID."""
    return bool(_IDENTIFIER.fullmatch(str(name).strip()))


def is_missing(cell: object) -> bool:
    """Return whether `cell` is a null value or one of `MISSING_MARKS`, ignoring case and padding."""
    return cell.strip().casefold() in _MISSING if isinstance(cell, str) else pd.isna(cell) is True


def read_number(cell: object, decimal: str = ".") -> float | None:
    """Parse `cell` with the `decimal` mark. Return None if it is not a number."""
    if isinstance(cell, bool | np.bool_ | np.ndarray | complex):
        return None
    if not isinstance(cell, str):
        return float(cell) if hasattr(cell, "__float__") else None
    if decimal == "." and _PLAIN_NUMBER.fullmatch(cell):  # fast path: most cells, at a tenth of the cost
        return float(cell)
    text = cell.strip().translate(_ASCII_TRANSLATION)
    if negative := _NEGATIVE.fullmatch(text):
        text = negative.expand(r"-\1\2\3")
    text = _UNIT.sub(r"\1", text)
    if not _NUMBER_PATTERNS[decimal].fullmatch(text):
        return None
    return float(text.translate(_NORMALIZATION_TABLES[decimal]))


def _list_valid_decimal_marks(cell: object) -> list[str]:
    """Return the decimal marks with which `cell` parses as a number."""
    return [mark for mark in ".," if read_number(cell, mark) is not None]


def parse_detection_limit(cell: object) -> str | None:
    """Return a censored value such as "< 5" or "<LOD" without spaces, or None for any other `cell`."""
    match = _LIMIT.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if match and (_list_valid_decimal_marks(match[2]) or re.fullmatch(r"(?i)[LU]?LO[DQR]|M?[DR]L", match[2])):
        return match[1] + match[2]
    return None


def is_numeric_cell(cell: object) -> bool:
    """Return whether `cell` is a detection limit, or a number with either decimal mark."""
    return (
        read_number(cell) is not None
        or read_number(cell, ",") is not None
        or bool(parse_detection_limit(cell))
    )


def is_mostly_numeric(cells: Iterable[object]) -> bool:
    """Return whether at least half of the non-missing `cells` are numeric."""
    numeric_flags = [is_numeric_cell(cell) for cell in cells if not is_missing(cell)]
    return 2 * sum(numeric_flags) >= len(numeric_flags)


def sample_cells(column: pd.Series) -> list[object]:
    """Return an evenly spaced sample of the non-missing cells of `column`."""
    cells = [cell for cell in column.iloc[:: max(1, len(column) // _SAMPLE_SIZE)] if not is_missing(cell)]
    return cells or list(islice((cell for cell in column.dropna() if not is_missing(cell)), _SAMPLE_SIZE))


def is_code_column(name: Hashable, cells: Sequence[object]) -> bool:
    """Return whether the digits in `cells` are codes, such as postcodes, phone numbers or long identifiers.

    A single 0170 among heights is a typo, and does not make the column a code column.
    """
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    codes = list(filter(_CODE.fullmatch, texts))
    if is_identifier_name(name):
        return bool(codes) or not all(is_missing(text) or _INTEGER.fullmatch(text) for text in texts)
    if _has_alphanumeric_codes(cells):
        return True
    if not codes:
        return False
    widths = [len(text) for text in texts if text.isdecimal()]
    are_postcodes = len(set(widths)) == 1 and widths[0] >= len("0800") and 2 * len(widths) > len(cells)
    return are_postcodes or 2 * len(codes) > len(cells)


def _has_alphanumeric_codes(cells: Sequence[object]) -> bool:
    """Return whether `cells` mixes integers with codes such as 136A that are too frequent to be typos."""
    texts = [str(cell).strip() for cell in cells]
    codes = list(filter(_ALPHANUMERIC_CODE.fullmatch, texts))
    has_many_codes = len(set(codes)) > 1 or len(codes) > max(2, len(texts) / 10)
    numeric_texts = filter(_list_valid_decimal_marks, texts)
    return has_many_codes and all(map(_INTEGER.fullmatch, numeric_texts))


def find_decimal_marks(cells: Iterable[object]) -> list[str]:
    """Return the decimal marks that at least one cell requires to parse, the more frequent first."""
    punctuated = (cell for cell in cells if isinstance(cell, str) and _PUNCTUATION.search(cell))
    votes = (marks[0] for marks in map(_list_valid_decimal_marks, punctuated) if len(marks) == 1)
    return [mark for mark, _ in Counter(islice(votes, _MAX_DECIMAL_MARK_VOTES)).most_common()]


def infer_decimal_mark(
    cells: Sequence[object], table_marks: Collection[str], assume_decimal_point: bool
) -> str | None:
    """Return the decimal mark of `cells`, or None if it is ambiguous.

    If no cell determines it, use the only one of `table_marks`, the marks of the other columns. Failing
    that, `assume_decimal_point` gives "." for cells without a comma.
    """
    if column_marks := find_decimal_marks(cells):
        return column_marks[0]
    if len(table_marks) == 1:
        return next(iter(table_marks))
    if assume_decimal_point and not any(isinstance(cell, str) and "," in cell for cell in cells):
        return "."
    return None


def parse_numbers(
    column: pd.Series,
    decimal: str | None = None,
    table_marks: Collection[str] = (),
    assume_decimal_point: bool = True,
) -> np.ndarray:
    """Return the cells of `column` as floats, with NaN for those that are not numbers.

    Parameters
    ----------
    column : Series
        Text or mixed cells.
    decimal : str, optional
        The decimal mark. By default it is inferred.
    table_marks, assume_decimal_point
        Passed to `infer_decimal_mark`.

    Raises
    ------
    InputError
        If the decimal mark is ambiguous and a value depends on it.
    """
    codes, unique_cells = pd.factorize(column)
    cells = unique_cells.tolist()
    mark = decimal or infer_decimal_mark(cells, table_marks, assume_decimal_point)
    values = np.array([read_number(cell, mark or ".") for cell in cells], float)
    if mark is None:
        for cell, value in zip(cells, values):
            if not np.isnan(value) and read_number(cell, ",") != value:
                raise InputError(
                    f"Column {column.name!r} has {cell!r}, and nothing shows whether its separator marks "
                    'decimals or thousands. State the decimal mark: read_table(path, decimal=","), '
                    "or --decimal on the command line."
                )
    is_percentage = np.array([isinstance(cell, str) and "%" in cell for cell in cells], bool)
    observed_codes = codes[codes >= 0]
    if is_percentage.any():
        observed_values = values[observed_codes]
        percentage_mask = is_percentage[observed_codes]
        if _are_fractions(observed_values[~percentage_mask], observed_values[percentage_mask]):
            values[is_percentage] /= 100
    return np.append(values, np.nan)[codes]


def _are_fractions(plain_values: np.ndarray, percentages: np.ndarray) -> bool:
    """Return whether a minority of `percentages` (15%) is among fractions (0.14), as in a worksheet."""
    plain_values = np.abs(plain_values[np.abs(plain_values) > 0])
    percentages = np.abs(percentages[np.abs(percentages) > 0])
    if not 0 < percentages.size < plain_values.size:
        return False
    # 10 is the geometric mean of the two possible ratios, 1 and 100.
    return bool(np.median(percentages) > 10 * np.median(plain_values))


def find_unparsed_rows(column: pd.Series, values: np.ndarray) -> np.ndarray:
    """Return the rows where `values` is NaN although the cell of `column` is not missing, such as 12O."""
    rows = np.flatnonzero(np.isnan(values) & column.notna().to_numpy())
    return rows[np.array([not is_missing(cell) for cell in column.iloc[rows]], bool)]


def is_numeric_text(column: pd.Series, is_requested: bool = False) -> bool:
    """Return whether a text or mixed `column` is mostly numbers. If `is_requested`, 0850 is a number too."""
    cells = sample_cells(column)
    if not is_mostly_numeric(cells):
        return False
    has_codes = _has_alphanumeric_codes(cells) if is_requested else is_code_column(column.name, cells)
    if has_codes:
        return False
    # A column of only limits, such as <18 and >65, holds categories.
    return (
        not cells
        or any(map(_list_valid_decimal_marks, cells))
        or any(map(_list_valid_decimal_marks, column.unique()))
    )
