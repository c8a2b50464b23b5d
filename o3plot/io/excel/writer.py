"""Writing tables as .xlsx worksheets. A value that a cell cannot store exactly is written as text."""

import datetime as dt
import io
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, import_optional
from ..parsing.numbers import MAX_EXACT_DIGITS
from ..queries import ACTIONS, FOR_ALL_SUFFIX, USER_COLUMNS, format_cell, is_query_table

# Excel's limits
_MAX_ROW_COUNT = 2**20
_MAX_COLUMN_COUNT = 2**14
_MAX_TEXT_LENGTH = 2**15 - 1
_MIN_YEAR_MONTH = (1900, 3)  # Excel has no earlier years, and counts a nonexistent 29 February 1900.

_MAX_COLUMN_WIDTH = 60  # characters
_LINE_HEIGHT = 15  # points


class _ExactFloat(float):
    """xlsxwriter formats a number with 16 significant digits, and a float may need 17."""

    def __format__(self, format_spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def encode_xlsx(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """Return an .xlsx file with one worksheet per table of `sheets`, without the tables' indexes."""
    xlsxwriter = import_optional("xlsxwriter", "excel", "Writing xlsx")
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        get_format = cache(lambda number_format: book.add_format({"num_format": number_format}))
        bold = book.add_format({"bold": True})
        for name, frame in sheets.items():
            if len(frame) >= _MAX_ROW_COUNT or frame.shape[1] > _MAX_COLUMN_COUNT:
                raise InputError(
                    f"The table {name!r} has more cells than a worksheet holds. Write it as CSV."
                )
            try:
                sheet = book.add_worksheet(str(name))
            except xlsxwriter.exceptions.XlsxInputError as error:
                raise InputError(f"A sheet cannot be named {name!r}: {error}") from None
            sheet.set_row(0, None, bold)
            sheet.freeze_panes(1, 0)
            for j, (label, column) in enumerate(frame.items()):
                cells = [label, *column.astype(object).where(column.notna(), None)]
                for i, cell in enumerate(cells):
                    is_empty = cell is None or (i == 0 and cell == "")
                    if not is_empty and _write_cell(sheet, i, j, cell, get_format):
                        raise InputError(
                            f"Column {label!r} has {len(str(cell)):,} characters in row {i + 1} of the "
                            f"sheet, and a cell holds {_MAX_TEXT_LENGTH:,}. Write the table as CSV."
                        )
                sheet.set_column(
                    j, j, min(max(len(str(cell)) for cell in cells[:100]) + 2, _MAX_COLUMN_WIDTH)
                )
            if is_query_table(frame):
                _format_query_worksheet(book, sheet, frame)
    return buffer.getvalue()


def _format_query_worksheet(book: Any, sheet: Any, queries: pd.DataFrame) -> None:
    """Add filters, a decision drop-down and shaded input columns to the worksheet of `queries`.

    The reason column has the text format, so that no entry in it is parsed as a formula.
    """
    names = queries.columns.tolist()
    last_row = max(len(queries), 1)
    sheet.autofilter(0, 0, last_row, len(names) - 1)
    for j, name in enumerate(names):
        if name in USER_COLUMNS:
            style = {"bg_color": "#FFF9E5", "num_format": "@" if name == "reason" else "General"}
            sheet.set_column(j, j, 40 if name == "reason" else 14, book.add_format(style))
        elif name == "problem":
            sheet.set_column(j, j, _MAX_COLUMN_WIDTH, book.add_format({"text_wrap": True}))
            for i, cell in enumerate(queries[name], 1):  # LibreOffice does not fit the rows by itself.
                if extra_line_count := len(format_cell(cell)) // _MAX_COLUMN_WIDTH:
                    sheet.set_row(i, _LINE_HEIGHT * (1 + extra_line_count))
        else:  # The header needs extra width for the filter button.
            max_length = max([len(format_cell(cell)) for cell in queries[name].head(100)], default=0)
            sheet.set_column(j, j, min(max(max_length, len(str(name)) + 2) + 2, _MAX_COLUMN_WIDTH))
    choices = [*ACTIONS, *(action + FOR_ALL_SUFFIX for action in ACTIONS)]
    decision_index = names.index("decision")
    sheet.data_validation(
        1, decision_index, last_row, decision_index, {"validate": "list", "source": choices}
    )


def _write_cell(sheet: Any, row: int, column: int, cell: object, get_format: Callable[[str], Any]) -> int:
    """Write one value, never as a formula or link. Return xlsxwriter's status: 0 unless a text is too long.

    Parameters
    ----------
    sheet : the xlsxwriter worksheet
    row, column : the zero-based address
    cell : the value
    get_format : returns the workbook's format object for a number format string
    """
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    if is_exact_number(cell):
        return sheet.write_number(row, column, _ExactFloat(cell) if isinstance(cell, float) else cell)
    if number_format := get_time_format(cell):
        return sheet.write_datetime(row, column, cell, get_format(number_format))
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, dt.datetime) else str(cell)
    return sheet.write_string(row, column, text)


def is_exact_number(cell: object) -> bool:
    """Return whether `cell` is a finite number that a worksheet stores without rounding."""
    if isinstance(cell, Decimal):
        return cell.is_finite() and len(cell.as_tuple().digits) <= MAX_EXACT_DIGITS
    if isinstance(cell, int):
        return abs(cell) < 10**MAX_EXACT_DIGITS
    return isinstance(cell, float) and math.isfinite(cell)


def get_time_format(cell: object) -> str | None:
    """Return the number format for a date, time or duration; None if Excel cannot show it or its zone."""
    if isinstance(cell, dt.timedelta):
        return "[h]:mm:ss" if cell >= dt.timedelta(0) else None
    if getattr(cell, "tzinfo", None) is not None:
        return None
    if isinstance(cell, dt.time):
        return "hh:mm:ss"
    if not isinstance(cell, dt.date) or (cell.year, cell.month) < _MIN_YEAR_MONTH or cell.year > dt.MAXYEAR:
        return None
    has_time = isinstance(cell, dt.datetime) and cell.time() != dt.time()
    return "yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd"
