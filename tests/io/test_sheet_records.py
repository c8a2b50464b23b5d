"""A far cell in a binary workbook is refused before the worksheet is allocated."""

import struct
import subprocess
import sys
import zipfile

import pytest

import o3plot

from ..support import ROOT

AWKWARD = ROOT / "tests/data/awkward"
# Allow 300 MB beyond what the imports need. The smallest far worksheet here takes 512 MB.
LIMITED_READ = """
import pathlib, resource, sys
import o3plot.io.read, python_calamine
limit = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 300 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    o3plot.read_table(sys.argv[1])
except o3plot.InputError as error:
    print(error)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="The memory limit needs /proc and RLIMIT_AS.")


def read_with_memory_limit(path):
    command = [sys.executable, "-c", LIMITED_READ, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def encode_record(record_type, payload=b""):
    prefix = [record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7]
    return bytes([*prefix, len(payload)]) + payload


def encode_text(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def write_xlsb(path, cells):
    """`cells` has (row, column, value). The declared dimensions are always A1."""
    records = [encode_record(129), encode_record(148, bytes(16)), encode_record(145)]
    for row, column, value in cells:
        records.append(encode_record(0, struct.pack("<I13x", row)))
        payload = encode_text(value) if isinstance(value, str) else struct.pack("<d", value)
        records.append(
            encode_record(6 if isinstance(value, str) else 5, struct.pack("<II", column, 0) + payload)
        )
    sheet_entry = encode_record(156, struct.pack("<II", 0, 1) + encode_text("rId1") + encode_text("Größe"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.bin", sheet_entry + encode_record(144) + encode_record(132))
        archive.writestr(
            "xl/_rels/workbook.bin.rels",
            '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>',
        )
        archive.writestr(
            "xl/worksheets/sheet1.bin", b"".join([*records, encode_record(146), encode_record(130)])
        )
    return path


def test_valid_binary_workbooks_are_read(tmp_path):
    xlsb_path = write_xlsb(tmp_path / "table.xlsb", [(0, 0, "x"), (1, 0, 1.5), (2, 0, 4)])
    for path in (xlsb_path, AWKWARD / "near.xls"):
        assert o3plot.read_table(path).to_dict("list") == {"x": [1.5, 4]}


@linux_only
@pytest.mark.slow
def test_far_cell_in_xlsb_is_refused(tmp_path):
    path = write_xlsb(tmp_path / "table.xlsb", [(0, 0, "x"), (1, 0, 1.5), (1_048_575, 16_383, 4)])
    assert "'Größe' has something as far out as row 1,048,576 and column 16,384" in read_with_memory_limit(
        path
    )


@linux_only
@pytest.mark.slow
def test_far_cell_in_any_xls_worksheet_is_refused():
    message = read_with_memory_limit(AWKWARD / "far_second_sheet.xls")
    assert "'Größe' has something as far out as row 65,536 and column 256" in message


@pytest.mark.parametrize("byte_count", [8, 600, 3000])
def test_truncated_xls_is_an_input_error(tmp_path, byte_count):
    (tmp_path / "table.xls").write_bytes((AWKWARD / "near.xls").read_bytes()[:byte_count])
    with pytest.raises(o3plot.InputError, match=r"Could not read table\.xls"):
        o3plot.read_table(tmp_path / "table.xls")
