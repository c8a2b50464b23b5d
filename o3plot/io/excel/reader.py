"""Excel and OpenDocument workbooks."""

import datetime as dt
import io
from collections.abc import Iterable
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd

from ..._utils.formatting import format_count, format_list
from ...errors import InputError, format_unknown_name, import_optional
from ..compression import get_max_decompressed_size, make_size_error
from ..options import ReadOptions
from ..parsing.header import find_header, find_numeric_columns, get_filled_width, get_head_row_count, is_blank
from ..parsing.numbers import MAX_EXACT_DIGITS
from ..parsing.type_inference import RawCells
from .sheet_records import check_xls_extents, check_xlsb_extent
from .sheet_xml import (
    MergedRange,
    check_xlsx_extent,
    find_uncalculated_formulas,
    read_sheet_xml,
    scan_ods_sheets,
)

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ODS_CONTENT = "content.xml"
_EXCEL_EPOCH = dt.datetime(1899, 12, 31)
_EXCEL_LEAP_DAY = dt.datetime(1900, 3, 1)  # From here, Excel's fictitious 29 February shifts the epoch.
_MIN_ROW_COUNT = 3  # a header and two cases; a shorter worksheet is a cover sheet


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    merged_ranges: list[MergedRange]
    notes: list[str]


def read_workbook(raw: bytes, name: str, options: ReadOptions) -> RawCells:
    """Read a worksheet of the file `name`: the one that `options` names, or else the first with data."""
    calamine = import_optional("python_calamine", "excel", "Reading a workbook")
    archive = ZipFile(io.BytesIO(raw)) if raw.startswith(b"PK") else None
    if archive and sum(member.file_size for member in archive.infolist()) > get_max_decompressed_size(raw):
        raise make_size_error(name, "save it as CSV")
    ods_merged_ranges = None
    if archive and _ODS_CONTENT in archive.namelist():
        ods_merged_ranges = scan_ods_sheets(archive.read(_ODS_CONTENT))
    check_xls_extents(raw)
    head_row_count = get_head_row_count(options)
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
            if options.sheet is None:
                candidates = [
                    sheet.name
                    for sheet in book.sheets_metadata
                    if sheet.visible == calamine.SheetVisibleEnum.Visible
                    and sheet.typ == calamine.SheetTypeEnum.WorkSheet
                ]
            else:
                candidates = [_resolve_sheet_name(options.sheet, book.sheet_names)]
            sheets = (_load_sheet(book, candidate, archive, ods_merged_ranges) for candidate in candidates)
            sheet_name, rows, merged_ranges, notes = _choose_sheet(sheets, head_row_count)
    except calamine.CalamineError as error:
        raise InputError(f"Could not read {name} as a workbook: {error}") from error
    if others := [repr(sheet) for sheet in candidates if sheet != sheet_name]:
        notes.append(f"Read the sheet {sheet_name!r}; the sheet option picks {format_list(others)} instead.")

    def convert_cell(cell: Any) -> object:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() and abs(cell) < 10**MAX_EXACT_DIGITS else cell
        if type(cell) is dt.date:
            return dt.datetime.combine(cell, dt.time())
        return cell.value if isinstance(cell, calamine.CellError) else cell

    rows = [list(map(convert_cell, row)) for row in rows[: options.last_row]]
    try:
        header = find_header(rows[:head_row_count], options)
    except InputError as error:
        raise InputError(" ".join([str(error), *notes])) from None
    width = len(rows[0])
    header.names.extend([""] * (width - len(header.names)))
    filled_rows = [i for i in range(header.first_case_index, len(rows)) if get_filled_width(rows[i])]
    for (top, j), (bottom, _) in merged_ranges:  # A cell merged down a column belongs to each of its cases.
        if top >= header.first_case_index and j < width:
            for row in rows[top + 1 : bottom + 1]:
                row[j] = rows[top][j]
    body = [[np.nan if is_blank(cell) else cell for cell in rows[i]] for i in filled_rows]
    raw_frame = pd.DataFrame(body, np.array(filled_rows, np.int64) + 1, range(width), object)
    frame = raw_frame.infer_objects()
    for j in frame.columns[frame.dtypes == "object"]:
        if any(isinstance(cell, dt.time | dt.timedelta) for cell in frame[j]):
            frame[j] = frame[j].map(_restore_duration)
    for j, column in enumerate(header.names):
        if options.is_text(column):
            frame[j] = raw_frame[j].map(str, na_action="ignore")
    return RawCells(frame, header, notes, raw_frame.copy)


def _restore_duration(cell: object) -> object:
    """Return `cell` as a duration if it is a date before March 1900.

    Excel stores 26:00 as serial number 1.083, which calamine returns as 2:00 on 1 January 1900.
    """
    if isinstance(cell, dt.datetime) and _EXCEL_EPOCH < cell < _EXCEL_LEAP_DAY:
        return cell - _EXCEL_EPOCH
    return cell


def _resolve_sheet_name(sheet: str | int, names: list[str]) -> str:
    """Return the one of `names` that `sheet` selects. A str is first a name, an int first an index."""
    names_by_index = {str(index): name for index, name in enumerate(names)}
    if sheet not in names and str(sheet) in names_by_index:
        return names_by_index[str(sheet)]
    if str(sheet) not in names:
        raise InputError(format_unknown_name("sheet", sheet, names))
    return str(sheet)


def _load_sheet(book: Any, name: str, archive: ZipFile | None, ods_merged_ranges: dict | None) -> _Sheet:
    """Load one worksheet, after checking its extent.

    Parameters
    ----------
    book : CalamineWorkbook
    name : str
        The worksheet's name.
    archive : ZipFile or None
        The workbook's file, unless it is .xls.
    ods_merged_ranges : dict or None
        An OpenDocument file's merged ranges by worksheet, which calamine does not report.
    """
    xml = read_sheet_xml(archive, name) if archive else b""
    check_xlsx_extent(xml, name)
    if archive:
        check_xlsb_extent(archive, name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=ods_merged_ranges is None)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    notes = []
    if formulas := archive and find_uncalculated_formulas(archive, xml):
        height, width = (np.max(list(formulas), axis=0) + 1).tolist()
        rows = [[*row, *[""] * (width - len(row))] for row in rows]
        rows += [[""] * (len(rows[0]) if rows else width) for _ in range(len(rows), height)]
        for (i, j), formula in formulas.items():
            rows[i][j] = formula
        notes.append(
            f"Read {format_count(len(formulas), 'formula')} as text, "
            "since the workbook was never calculated. "
            "To get the values, open it in a spreadsheet program and save it."
        )
    return _Sheet(
        name, rows, sheet.merged_cell_ranges if ods_merged_ranges is None else ods_merged_ranges[name], notes
    )


def _choose_sheet(sheets: Iterable[_Sheet], head_row_count: int) -> _Sheet:
    """Return the first of `sheets` with a numeric column.

    The first `head_row_count` rows are examined. The fallback is the first non-empty worksheet.
    """
    fallback = _Sheet("", [], [], [])
    for sheet in sheets:
        filled_rows = [row for row in sheet.rows[:head_row_count] if get_filled_width(row)]
        if len(filled_rows) >= _MIN_ROW_COUNT and find_numeric_columns(filled_rows):
            return sheet
        if not fallback.name or (filled_rows and not fallback.rows):
            fallback = sheet
    return fallback
