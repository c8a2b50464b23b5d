"""Unconverted cells of every worksheet in a file, and the workbook content that is not a cell value."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree import ElementTree
from zipfile import ZipFile

lazy from bs4.dammit import UnicodeDammit

from ...errors import InputError, import_optional
from ..escaping import unescape_formula
from ..options import ReadOptions
from ..text.csv_tokenizer import CsvTokenizer
from .reader import read_workbook

type Rows = dict[int, list[object]]  # keyed by the 1-based row number that a spreadsheet shows

_SEPARATORS = ",;\t|"
_MAX_HEADER_OFFSET = 2**16  # bytes of a text file that are searched for the header row
_XLSXWRITER_SIGNATURE = b'lastEdited="4" lowestEdited="4" rupBuild="4505"'
_DEFAULT_FILL_COLORS = ("FFF9E5", "FFFFFF")  # the input columns of a query sheet, and white
_PART_PATTERNS = {
    "cell comments": re.compile(r"xl/(threaded)?comments", re.I),
    "embedded files": re.compile(r"xl/(media|embeddings|richData)/"),
    "pivot tables": re.compile(r"xl/pivot"),
}
_WORKSHEET_PATTERNS = {
    # LibreOffice stores a Boolean constant as the formula TRUE() or FALSE().
    "formulas": re.compile(rb"<(?:x:)?f(?:\s[^>]*)?>(?!(?:TRUE|FALSE)\(\)<)"),
    "hyperlinks": re.compile(rb"<(?:x:)?hyperlink\s"),
    "conditional formatting": re.compile(rb"<(?:\w+:)?conditionalFormatting\b"),
}


def read_worksheets(raw: bytes, file_name: str) -> dict[str, Rows]:
    """Return the non-empty rows of each non-empty worksheet, hidden worksheets included."""
    calamine = import_optional("python_calamine", "excel", "Reading a workbook")
    worksheets = {}
    try:
        for name in _list_worksheets(raw):
            try:
                cells = read_workbook(raw, file_name, ReadOptions(sheet=name, header=0, rows="1:"))
            except InputError as error:
                if "is empty" in str(error):
                    continue
                raise
            frame = cells.read_raw()
            worksheets[name] = dict(zip(frame.index.tolist(), frame.to_numpy(object).tolist()))
    except calamine.CalamineError as error:
        raise InputError(f"Could not read {file_name} as a workbook: {error}") from error
    return worksheets


def _list_worksheets(raw: bytes) -> list[str]:
    """Return the names of all worksheets in the workbook `raw`."""
    calamine = import_optional("python_calamine", "excel", "Reading a workbook")
    if raw.startswith(b"PK") and "content.xml" in (archive := ZipFile(io.BytesIO(raw))).namelist():
        # calamine allocates every cell of an OpenDocument file on opening it, before any size check.
        with archive.open("content.xml") as content:
            return [
                value
                for _, element in ElementTree.iterparse(content, ["start"])
                if element.tag.endswith("}table")
                for key, value in element.items()
                if key.endswith("}name")
            ]
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
        return [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]


def read_text_rows(raw: bytes, is_header: Callable[[Sequence[object]], bool]) -> Rows:
    """Split a delimited file by the separator that gives a header row. Without one, return no rows."""
    # The column names are ASCII, so removing NUL bytes makes them readable in UTF-16 too.
    head = re.sub(rb"[^\t\n\r -~]", b"", raw[:_MAX_HEADER_OFFSET]).decode().splitlines()
    for separator in _SEPARATORS:
        if any(is_header(next(csv.reader([line], delimiter=separator))) for line in head if line):
            text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
            rows = CsvTokenizer(str(text).encode(), separator).iter_rows()
            return {number: list(map(unescape_formula, cells)) for number, (_, cells) in enumerate(rows, 1)}
    return {}


def is_unedited_output(archive: ZipFile) -> bool:
    """Return whether o3plot was the last program to save an xlsx file.

    A spreadsheet program replaces XlsxWriter's signature on saving. Frozen header rows distinguish
    o3plot from other programs that use XlsxWriter, such as pandas.
    """
    return _XLSXWRITER_SIGNATURE in archive.read("xl/workbook.xml") and all(
        b'state="frozen"' in xml for xml in _read_worksheet_parts(archive)
    )


def find_annotations(archive: ZipFile) -> list[str]:
    """Name the types of content in an xlsx file that o3plot never writes."""
    names = archive.namelist()
    annotations = [label for label, pattern in _PART_PATTERNS.items() if any(map(pattern.match, names))]
    drawings = (archive.read(name) for name in names if name.startswith("xl/drawings/drawing"))
    if any(b"Anchor" in xml for xml in drawings):  # LibreOffice also writes drawings that have no object.
        annotations.append("charts, images or shapes")
    for xml in _read_worksheet_parts(archive):
        annotations += [label for label, pattern in _WORKSHEET_PATTERNS.items() if pattern.search(xml)]
    if "xl/styles.xml" in names and _has_highlighting(ElementTree.fromstring(archive.read("xl/styles.xml"))):
        annotations.append("colored or struck-through cells")
    return list(dict.fromkeys(annotations))


def _read_worksheet_parts(archive: ZipFile) -> Iterator[bytes]:
    names = archive.namelist()
    return (archive.read(name) for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name))


def _has_highlighting(styles: ElementTree.Element) -> bool:
    """Return whether a cell format in `styles` has a fill, font color or strikethrough that a user added."""
    fills = styles.findall("{*}fills/{*}fill")
    fonts = styles.findall("{*}fonts/{*}font")
    for cell_format in styles.iterfind("{*}cellXfs/{*}xf"):
        fill = fills[int(cell_format.get("fillId", 0))].find(
            "{*}patternFill[@patternType='solid']/{*}fgColor"
        )
        if fill is not None and not fill.get("rgb", "").upper().endswith(_DEFAULT_FILL_COLORS):
            return True
        font = fonts[int(cell_format.get("fontId", 0))]
        if any(strike.get("val") not in ("0", "false") for strike in font.iterfind("{*}strike")):
            return True
        for color in font.iterfind("{*}color"):  # Theme color 1 is the default text color.
            if not color.get("rgb", "000000").endswith("000000") or color.get("theme", "1") != "1":
                return True
    return False
