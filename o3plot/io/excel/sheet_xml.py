"""Worksheet properties that calamine does not report: extent, merged ranges and uncalculated formulas.

Regular expressions find them, since an XML parser would more than double the time to read a worksheet.
"""

import html
import re
from collections import defaultdict
from xml.etree import ElementTree
from zipfile import ZipFile

from ...errors import InputError

type MergedRange = tuple[tuple[int, int], tuple[int, int]]  # a range's first and last row and column

# calamine allocates 32 bytes for every cell from A1 to the last row and column, filled or not.
_MAX_CELL_COUNT = 4 * 10**6
_MAX_CELLS_PER_FILLED_CELL = 20  # A larger worksheet is accepted if it is at least this dense.
_CELL = rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"'
_FILLED_CELL = re.compile(_CELL + rb"[^>]*+(?<!/)>(?!</)")
_FORMULA = re.compile(_CELL + rb"[^>]*+><(?:\w+:)?f\b[^>]*>(?:([^<]*)</[\w:]+>)?(?:<(?:\w+:)?v>([^<]*))?")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^>]*)>")


def read_sheet_xml(archive: ZipFile, sheet_name: str) -> bytes:
    """Return the XML of the worksheet `sheet_name`, or no bytes if `archive` is not an .xlsx file."""
    if "xl/workbook.xml" not in archive.namelist():
        return b""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(element for element in book.iterfind(".//{*}sheet") if element.get("name") == sheet_name)
    relationship_id = next(value for name, value in entry.items() if name.endswith("}id"))
    return read_related_part(archive, "workbook.xml", relationship_id)


def read_related_part(archive: ZipFile, workbook_part: str, relationship_id: str) -> bytes:
    """Read the archive member that `relationship_id` refers to from `workbook_part`."""
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook_part}.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[relationship_id]
    return archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))


def check_xlsx_extent(xml: bytes, sheet_name: str) -> None:
    """Raise InputError if the worksheet `xml` is so large and sparse that reading it would take gigabytes."""
    last_rows: dict[bytes, bytes] = {}  # by column letters
    filled_count = 0
    for match in _FILLED_CELL.finditer(xml):
        last_rows[match[1]] = match[2]
        filled_count += 1
    if not filled_count:
        return
    rightmost = max(last_rows, key=_parse_column)
    bottommost = max(last_rows, key=lambda letters: int(last_rows[letters]))
    location = " and ".join(
        sorted({(letters + last_rows[letters]).decode() for letters in (rightmost, bottommost)})
    )
    check_area(
        int(last_rows[bottommost]) * (_parse_column(rightmost) + 1), filled_count, sheet_name, location
    )


def scan_ods_sheets(xml: bytes) -> dict[str, list[MergedRange]]:
    """Check the extent of every worksheet in an OpenDocument `xml`, and return their merged ranges.

    All worksheets are checked because calamine loads them all on opening the file.
    """
    merged_ranges: dict[str, list[MergedRange]] = defaultdict(list)
    sheet_name = ""
    row = 0
    column = 0
    width = 0
    filled_count = 0
    for tag in _ODS_TAG.finditer(xml):
        repeat_count = (
            int(repeat_match[1]) if (repeat_match := re.search(rb'-repeated="(\d+)"', tag[2])) else 1
        )
        if tag[1] == b"table":
            name = re.search(r':name="([^"]*)"', tag[2].decode())
            sheet_name = html.unescape(name[1]) if name else ""
            row = 0
            width = 0
            filled_count = 0
        elif tag[1] == b"table-row":
            row += repeat_count
            column = 0
        else:
            if span := re.search(rb'rows-spanned="(\d+)"', tag[2]):
                merged_ranges[sheet_name].append(((row - 1, column), (row - 2 + int(span[1]), column)))
            column += repeat_count
            if b"value-type" in tag[2] or b"formula" in tag[2]:
                width = max(width, column)
                filled_count += 1
                check_area(row * width, filled_count, sheet_name, f"row {row:,} and column {width:,}")
    return merged_ranges


def check_area(cell_count: int, filled_count: int, sheet_name: str, location: str) -> None:
    """Raise InputError if a worksheet is both large and sparse.

    Parameters
    ----------
    cell_count : the number of cells from A1 to the last filled row and column
    filled_count : the number of non-empty cells
    sheet_name, location : the worksheet and its outermost cells, for the error message
    """
    if cell_count > max(_MAX_CELL_COUNT, _MAX_CELLS_PER_FILLED_CELL * filled_count):
        raise InputError(
            f"The sheet {sheet_name!r} has something as far out as {location}, "
            f"so it spans {cell_count:,} cells, nearly all empty. "
            "Delete the rows and columns beyond the table, or copy the table to a new sheet."
        )


def find_uncalculated_formulas(archive: ZipFile, xml: bytes) -> dict[tuple[int, int], str]:
    """Return the formulas in the worksheet `xml` that have no result, by zero-based row and column.

    A program that writes formulas stores nothing for them, or 0 for them all and a request to calculate.
    """
    formulas = list(_FORMULA.finditer(xml)) if re.search(rb"[<:]f[ >]", xml) else []
    has_only_zeros = bool(formulas) and all(match[4] in (None, b"", b"0") for match in formulas)
    is_uncalculated = has_only_zeros and re.search(
        rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")
    )
    return {
        (int(match[2]) - 1, _parse_column(match[1])): "=" + html.unescape((match[3] or b"...").decode())
        for match in formulas
        if is_uncalculated or not (match[4] or b't="str"' in match[0])
    }


def _parse_column(letters: bytes) -> int:
    """Return the zero-based index of the column `letters`, such as 27 for b'AB'."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
