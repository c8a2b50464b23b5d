"""The sheets of an .xlsx file, and the archive member that holds each."""

import re
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

WORKBOOK_PART = "xl/workbook.xml"
LINKS_PART = "xl/_rels/workbook.xml.rels"


class SheetEntry(NamedTuple):
    path: str  # in the archive
    is_visible_worksheet: bool


def list_sheets(archive: ZipFile) -> dict[str, SheetEntry]:
    """Return the workbook's sheets by name, in order; an empty dict if `archive` is not an .xlsx file."""
    if WORKBOOK_PART not in archive.namelist():
        return {}
    targets = {
        link.get("Id"): link.attrib["Target"] for link in ElementTree.fromstring(archive.read(LINKS_PART))
    }
    sheets = {}
    for entry in ElementTree.fromstring(archive.read(WORKBOOK_PART)).iterfind(".//{*}sheet"):
        target = targets[next(value for name, value in entry.items() if name.endswith("}id"))]
        is_visible = entry.get("state", "visible") == "visible" and "worksheets/" in target
        sheets[entry.attrib["name"]] = SheetEntry("xl/" + re.sub("^/?(xl/)?", "", target), is_visible)
    return sheets
