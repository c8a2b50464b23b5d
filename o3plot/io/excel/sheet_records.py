"""Check the extent of .xls and .xlsb worksheets from their records, before the library allocates them.

The record types and layouts are those of the [MS-XLS] and [MS-XLSB] specifications.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from zipfile import ZipFile

from ...errors import import_optional
from .sheet_xml import check_area, read_related_part

type Record = tuple[int, bytes]  # type and payload

_OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
_XLS_BOF = 0x0809
_XLS_EOF = 0x000A
_XLS_FILE_PASS = 0x002F
_XLS_BOUND_SHEET = 0x0085
_XLS_MUL_RK = 0x00BD
# Formula, RString, LabelSst, Number, Label, BoolErr and RK
_XLS_VALUE_CELLS = {0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}
_BIFF8_VERSION = 0x0600
_XLSB_ROW_HEADER = 0
_XLSB_VALUE_CELLS = range(2, 12)  # BrtCellRk to BrtFmlaError
_XLSB_BUNDLE_SHEET = 156


def check_xls_extents(raw: bytes) -> None:
    """Check every worksheet, since the library loads them all on opening. Ignore any other format."""
    if not raw.startswith(_OLE_SIGNATURE):
        return
    olefile = import_optional("olefile", "excel", "Reading an .xls workbook")
    with olefile.OleFileIO(io.BytesIO(raw)) as container:
        stream_name = next(filter(container.exists, ("Workbook", "Book")), None)
        stream = container.openstream(stream_name).read() if stream_name else b""
    is_biff8 = True
    for record_type, payload in _iter_xls_records(stream, 0):
        if record_type == _XLS_FILE_PASS:  # The payloads are encrypted, which the library reports.
            return
        if record_type == _XLS_BOF:
            is_biff8 = _read_uint(payload, 0, 2) == _BIFF8_VERSION
        elif record_type == _XLS_BOUND_SHEET:
            is_utf16 = is_biff8 and _read_uint(payload, 7, 1) & 1
            sheet_name = payload[7 + is_biff8 :].decode("utf-16-le" if is_utf16 else "latin-1", "replace")
            _check_extent(_iter_xls_cells(stream, _read_uint(payload, 0, 4)), sheet_name)


def check_xlsb_extent(archive: ZipFile, sheet_name: str) -> None:
    """Check one worksheet. Ignore any other format."""
    if "xl/workbook.bin" not in archive.namelist():
        return
    for record_type, payload in _iter_xlsb_records(archive.read("xl/workbook.bin")):
        if record_type == _XLSB_BUNDLE_SHEET:
            id_end = 12 + 2 * _read_uint(payload, 8, 4)
            name_end = id_end + 4 + 2 * _read_uint(payload, id_end, 4)
            if payload[id_end + 4 : name_end].decode("utf-16-le", "replace") == sheet_name:
                data = read_related_part(archive, "workbook.bin", payload[12:id_end].decode("utf-16-le"))
                _check_extent(_iter_xlsb_cells(data), sheet_name)


def _check_extent(cells: Iterable[tuple[int, int]], sheet_name: str) -> None:
    """Apply `check_area` to `cells`, the zero-based row and column of each filled cell."""
    height = 0
    width = 0
    filled_count = 0
    for row, column in cells:
        height = max(height, row + 1)
        width = max(width, column + 1)
        filled_count += 1
    check_area(height * width, filled_count, sheet_name, f"row {height:,} and column {width:,}")


def _iter_xls_cells(stream: bytes, offset: int) -> Iterator[tuple[int, int]]:
    for record_type, payload in _iter_xls_records(stream, offset):
        if record_type in _XLS_VALUE_CELLS or record_type == _XLS_MUL_RK:
            row = _read_uint(payload, 0, 2)
            first_column = _read_uint(payload, 2, 2)
            cell_count = len(payload) // 6 - 1 if record_type == _XLS_MUL_RK else 1
            yield from ((row, first_column + step) for step in range(cell_count))


def _iter_xls_records(stream: bytes, offset: int) -> Iterator[Record]:
    """Yield the records from `offset` to the next EOF record."""
    while offset + 4 <= len(stream):
        record_type, size = struct.unpack_from("<HH", stream, offset)
        if record_type == _XLS_EOF:
            return
        yield record_type, stream[offset + 4 : offset + 4 + size]
        offset += 4 + size


def _iter_xlsb_cells(data: bytes) -> Iterator[tuple[int, int]]:
    row = 0
    for record_type, payload in _iter_xlsb_records(data):
        if record_type == _XLSB_ROW_HEADER:
            row = _read_uint(payload, 0, 4)
        elif record_type in _XLSB_VALUE_CELLS:
            yield row, _read_uint(payload, 0, 4)


def _iter_xlsb_records(data: bytes) -> Iterator[Record]:
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        record_type = _read_varint(stream, max_bytes=2)
        yield record_type, stream.read(_read_varint(stream, max_bytes=4))


def _read_varint(stream: io.BytesIO, max_bytes: int) -> int:
    """Read 7 bits per byte, least significant first, until a byte has its high bit clear."""
    value = 0
    for shift in range(0, 7 * max_bytes, 7):
        byte = int.from_bytes(stream.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _read_uint(payload: bytes, offset: int, size: int) -> int:
    """Read a little-endian integer. A truncated payload is left for the library to report."""
    return int.from_bytes(payload[offset : offset + size], "little")
