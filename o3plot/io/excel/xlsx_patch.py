"""An .xlsx file with some cells replaced and some rows removed, and every other part unchanged.

The XML is edited in place. A library that loads and saves the workbook would drop its charts, its images
and the stored results of its formulas.
"""

import datetime as dt
import hashlib
import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping
from html import escape
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import pandas as pd

from ..layout import Worksheet
from .writer import get_time_format, is_exact_number
from .xlsx_sheets import LINKS_PART, WORKBOOK_PART, list_sheets

type CellAddress = tuple[int, int]  # the row from 1, and the column from 0

_ROW = re.compile(r"<(?P<ns>\w+:|)row\b(?P<attributes>[^>]*?)(?:/>|>(?P<body>.*?)</(?P=ns)row>)", re.S)
_CELL = re.compile(r"<(\w+:|)c(?=[\s/>])[^>]*?(?:/>|>.*?</\1c>)", re.S)
_SHARED_FORMULA = re.compile(r'<(\w+:|)f\b(?=[^>]*t="shared")[^>]*?si="(\d+)"[^>]*?(?:/>|>([^<]*)</\1f>)')
_MERGE = re.compile(r'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"\s*/>')
_STRING_INDEX = re.compile(r't="s"[^>]*>\s*<(?:\w+:)?v>(\d+)<')
# In a formula: text that holds no reference; or a cell, a range of columns or a range of rows.
_FORMULA_TOKEN = re.compile(
    r"""("[^"]*"|&quot;.*?&quot;|'[^']*'|&apos;.*?&apos;|\[[^\]]*\])"""
    r"|(?<![\w.$])(?:\$?[A-Z]{1,3}\$?\d+|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w(!.])"
)
# Elements that would point at other cells if rows moved up.
_ROW_DEPENDENT = re.compile(
    r"<(?:\w+:)?(?:(?:f|hyperlink|comment|worksheetSource)[\s>]|formula\d?>[^<]*[A-Z]\$?\d"
    r'|definedName\b(?![^>]*name="_xlnm\.))'
)
_STRINGS = "xl/sharedStrings.xml"
_CALCULATION_CHAIN = "xl/calcChain.xml"


class CellUpdate(NamedTuple):
    value: object
    style_row: int  # the row whose cell in the same column gives the style


def patch_workbook(
    sheet: Worksheet,
    updates: Mapping[CellAddress, CellUpdate],
    deleted: Collection[int],
    get_value: Callable[[CellAddress], CellUpdate | None],
) -> bytes:
    """Return the workbook with `updates` applied and the `deleted` rows removed.

    Parameters
    ----------
    sheet
        The workbook, and the worksheet to change.
    updates
        The new cells.
    deleted
        The rows to remove, from 1. If a formula, link or comment depends on row numbers, they are emptied
        and hidden instead, so that every reference stays valid.
    get_value
        The value of any remaining case's cell, for filling a merged range that has to be split.
    """
    with ZipFile(io.BytesIO(sheet.data)) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
        path = list_sheets(archive)[sheet.name].path
    xml_parts = {
        name: data.decode(errors="surrogateescape") for name, data in contents.items() if _is_xml(name)
    }
    updates = dict(updates)
    deleted = set(deleted)
    xml = _split_merged_ranges(xml_parts[path], updates, deleted, get_value)
    can_shift = bool(deleted) and not any(map(_ROW_DEPENDENT.search, xml_parts.values()))
    is_1904 = re.search(r'date1904="(1|true)"', xml_parts[WORKBOOK_PART])
    epoch = dt.datetime(1904, 1, 1) if is_1904 else dt.datetime(1899, 12, 30)
    editor = _SheetEditor(xml, updates, deleted, sorted(deleted) if can_shift else [], epoch)
    xml_parts[path] = editor.rewrite()
    if can_shift:
        links = xml_parts.get(re.sub(r"([^/]+)$", r"_rels/\1.rels", path), "")
        for name in [path, *(f"xl/{table}" for table in re.findall(r'(tables/[^"]+)"', links))]:
            xml_parts[name] = _shift_ranges(xml_parts[name], sorted(deleted))
    _clear_unused_strings(xml_parts, set(_STRING_INDEX.findall(xml)))
    if updates or deleted:
        _request_recalculation(xml_parts)
        contents.pop(_CALCULATION_CHAIN, None)
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as output:
        for name, data in contents.items():
            output.writestr(
                name, xml_parts[name].encode(errors="surrogateescape") if name in xml_parts else data
            )
        output.comment = _compute_signature(output)
    return buffer.getvalue()


def is_unedited_patch(file: Path) -> bool:
    """Return whether `patch_workbook` produced `file` and no program has saved it since."""
    try:
        with ZipFile(file) as archive:
            return archive.comment == _compute_signature(archive)
    except OSError, BadZipFile:
        return False


def _compute_signature(archive: ZipFile) -> bytes:
    checksums = [(member.filename, member.CRC) for member in archive.infolist()]
    return b"o3plot " + hashlib.sha256(repr(checksums).encode()).hexdigest().encode()


def _is_xml(name: str) -> bool:
    return name.endswith((".xml", ".rels"))


class _SheetEditor:
    """Rewrites a worksheet's rows.

    Parameters
    ----------
    xml
        The worksheet.
    updates, deleted
        As in `patch_workbook`.
    removed
        The rows of `deleted` that are removed and not just emptied, in ascending order.
    epoch
        The date of serial number 0.
    """

    def __init__(
        self,
        xml: str,
        updates: Mapping[CellAddress, CellUpdate],
        deleted: Collection[int],
        removed: list[int],
        epoch: dt.datetime,
    ) -> None:
        self.xml = xml
        self.deleted = deleted
        self.removed = removed
        self.epoch = epoch
        self.updates: dict[int, dict[int, CellUpdate]] = {}
        for (row, column), update in updates.items():
            self.updates.setdefault(row, {})[column] = update
        self.rows: dict[int, re.Match[str]] = {}
        row = 0
        for match in _ROW.finditer(xml):
            row = int(_get_attribute(match["attributes"], "r") or row + 1)
            self.rows[row] = match
        # By index: the shared formulas whose defining cell is replaced.
        self.orphaned: dict[str, tuple[CellAddress, str]] = {}

    def rewrite(self) -> str:
        pieces = []
        offset = 0
        for row, match in self.rows.items():
            pieces += [self.xml[offset : match.start()], self._rewrite_row(row, match)]
            offset = match.end()
        return "".join([*pieces, self.xml[offset:]])

    def _get_cells(self, row: int) -> dict[int, str]:
        """Return the XML of each cell of `row`, by zero-based column."""
        cells = {}
        column = -1
        for match in _CELL.finditer(self.rows[row]["body"] or ""):
            address = _get_attribute(match[0], "r")
            column = _parse_column(address.rstrip("0123456789")) if address else column + 1
            cells[column] = match[0]
        return cells

    def _rewrite_row(self, row: int, match: re.Match[str]) -> str:
        """Return the XML of `row`, whose original element is `match`, updated and renumbered."""
        namespace = match["ns"]
        new_row = row - bisect_left(self.removed, row)
        has_orphans = self.orphaned and 't="shared"' in match[0]
        if row not in self.deleted and row not in self.updates and new_row == row and not has_orphans:
            return match[0]
        cells = self._get_cells(row)
        updates = self.updates.get(row, {})
        for column, cell in cells.items():
            if not (formula := _SHARED_FORMULA.search(cell)):
                continue
            if formula[3] and (row in self.deleted or column in updates):
                self.orphaned[formula[2]] = ((row, column), formula[3])
            elif formula[2] in self.orphaned:
                (top, left), text = self.orphaned[formula[2]]
                moved = _move_formula(text, row - top, column - left)
                cells[column] = cell.replace(formula[0], f"<{namespace}f>{moved}</{namespace}f>")
        if row in self.deleted:
            return "" if self.removed else f'<{namespace}row r="{row}" hidden="1"/>'
        for column, (value, style_row) in updates.items():
            style = _get_attribute(self._get_cells(style_row).get(column, ""), "s")
            cells[column] = _make_cell(value, namespace, f' s="{style}"' if style else "", self.epoch)
        body = "".join(_set_address(cells[j], f"{_format_column(j)}{new_row}") for j in sorted(cells))
        attributes = re.sub(r'\s(?:r|spans)="[^"]*"', "", match["attributes"])
        return f'<{namespace}row r="{new_row}"{attributes}>{body}</{namespace}row>'


def _make_cell(value: Any, namespace: str, style: str, epoch: dt.datetime) -> str:
    """Return the XML of a cell without its address. Text is an inline string, so it never becomes a formula.

    Parameters
    ----------
    value
        The cell's value; a missing value gives an empty cell.
    namespace, style
        The elements' prefix, and the style attribute.
    epoch
        The date of serial number 0.
    """
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if pd.isna(value) is True:
        return f"<{namespace}c{style}/>"
    if get_time_format(value):
        if isinstance(value, dt.time):
            value = dt.datetime.combine(epoch, value)
        elapsed = value if isinstance(value, dt.timedelta) else pd.Timestamp(value).to_pydatetime() - epoch
        value = elapsed / dt.timedelta(days=1)
    if isinstance(value, bool):
        attributes = f'{style} t="b"'
        content = f"<v>{value:d}</v>"
    elif is_exact_number(value):
        attributes = style
        content = f"<v>{value}</v>"
    else:
        text = re.sub(
            r"[\x00-\x08\x0b-\x1f]", lambda char: f"_x{ord(char[0]):04X}_", escape(str(value), False)
        )
        attributes = f'{style} t="inlineStr"'
        content = f'<is><t xml:space="preserve">{text}</t></is>'
    return re.sub("</?", rf"\g<0>{namespace}", f"<c{attributes}>{content}</c>")


def _get_attribute(element: str, name: str) -> str | None:
    match = re.search(rf"""\s{name}=["']([^"']*)""", element.partition(">")[0])
    return match[1] if match else None


def _set_address(cell: str, address: str) -> str:
    tag, _, rest = cell.partition(">")
    tag = re.sub(r"""\sr=["'][^"']*.""", "", tag)
    return re.sub(r"^<[\w:]+", rf'\g<0> r="{address}"', tag) + ">" + rest


def _parse_column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _format_column(index: int) -> str:
    return "" if index < 0 else _format_column(index // 26 - 1) + chr(ord("A") + index % 26)


def _move_formula(formula: str, row_offset: int, column_offset: int) -> str:
    """Return `formula` with its relative references moved by `row_offset` and `column_offset`."""

    def move_coordinate(match: re.Match[str]) -> str:
        if match[0].startswith("$"):
            return match[0]
        if match[0].isdecimal():
            return str(int(match[0]) + row_offset)
        return _format_column(_parse_column(match[0]) + column_offset)

    return _FORMULA_TOKEN.sub(
        lambda token: token[1] or re.sub(r"\$?(?:[A-Z]+|\d+)", move_coordinate, token[0]), formula
    )


def _split_merged_ranges(
    xml: str,
    updates: dict[CellAddress, CellUpdate],
    deleted: set[int],
    get_value: Callable[[CellAddress], CellUpdate | None],
) -> str:
    """Unmerge each range that a change touches, and add its value to `updates` for each of its cases.

    Parameters
    ----------
    xml
        The worksheet.
    updates, deleted, get_value
        As in `patch_workbook`.
    """

    def split_range(match: re.Match[str]) -> str:
        addresses = [(row, _parse_column(match[1])) for row in range(int(match[2]), int(match[4]) + 1)]
        is_shared = len(addresses) > 1 and any(address in updates for address in addresses)
        if not is_shared and deleted.isdisjoint(row for row, _ in addresses):
            return match[0]
        for address in addresses:
            if update := get_value(address):
                updates.setdefault(address, update)
        return ""

    xml = re.sub(r'(<(?:\w+:)?mergeCells) count="\d+"', r"\1", _MERGE.sub(split_range, xml))
    return re.sub(r"<(\w+:|)mergeCells>\s*</\1mergeCells>", "", xml)


def _shift_ranges(xml: str, removed: list[int]) -> str:
    """Adjust the ranges of filters, tables, validations and formats to the `removed` rows."""

    def shift_range(match: re.Match[str]) -> str:
        top = int(match[2]) - bisect_left(removed, int(match[2]))
        if not match[3]:
            return f"{match[1]}{top}"
        bottom = int(match[4]) - bisect_right(removed, int(match[4]))
        return f"{match[1]}{top}:{match[3]}{max(top, bottom)}"

    return re.sub(
        r'(<[^<>]*\s(?:sq)?ref=")([^"]*)',
        lambda match: match[1] + re.sub(r"([A-Z]+)(\d+)(?::([A-Z]+)(\d+))?", shift_range, match[2]),
        xml,
    )


def _clear_unused_strings(xml_parts: dict[str, str], indices: set[str]) -> None:
    """Empty the shared strings among `indices` that no cell uses now, such as an excluded case's name."""
    unused = indices.difference(*map(_STRING_INDEX.findall, xml_parts.values()))
    if unused and _STRINGS in xml_parts:
        counter = iter(range(len(xml_parts[_STRINGS])))
        xml_parts[_STRINGS] = re.sub(
            r"(?s)<(\w+:|)si\b(?:\s*/>|>.*?</\1si>)",
            lambda item: (
                f"<{item[1]}si><{item[1]}t/></{item[1]}si>" if str(next(counter)) in unused else item[0]
            ),
            xml_parts[_STRINGS],
        )


def _request_recalculation(xml_parts: dict[str, str]) -> None:
    """Stored formula results may be stale, and the calculation chain may list replaced cells."""
    if "fullCalcOnLoad" not in xml_parts[WORKBOOK_PART]:
        xml_parts[WORKBOOK_PART] = re.sub(
            r"<(\w+:)?calcPr\b", r'\g<0> fullCalcOnLoad="1"', xml_parts[WORKBOOK_PART]
        )
    for name in ("[Content_Types].xml", LINKS_PART):
        xml_parts[name] = re.sub(r"<[^<>]*calcChain\.xml[^<>]*/>", "", xml_parts[name])
