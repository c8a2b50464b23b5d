"""Reading of compressed files."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from o3plot import InputError, read_table

from ...support.sample_files import CLEAN_CSV, EXPECTED, GERMAN_CSV


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files_are_read_unless_truncated(write_file, suffix):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", GERMAN_CSV)
    compressors = {
        "gz": gzip.compress,
        "bz2": bz2.compress,
        "xz": lzma.compress,
        "zip": lambda _: buffer.getvalue(),
    }
    content = compressors[suffix](GERMAN_CSV.encode())
    pd.testing.assert_frame_equal(read_table(write_file(content, f"t.csv.{suffix}")), EXPECTED)
    with pytest.raises(InputError, match="Could not read"):
        read_table(write_file(content[:-30], f"t.csv.{suffix}"))


def test_zip_with_several_files_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, CLEAN_CSV)
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.xlsx"])
def test_decompressed_size_is_limited(write_file, name):
    content = b"0" * 51_000_000
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", content)
    with pytest.raises(InputError, match=f"{name} unpacks to more than 50 MB"):
        read_table(write_file(gzip.compress(content) if name.endswith("gz") else buffer.getvalue(), name))


@pytest.mark.parametrize(("field", "value", "message"), [(8, 1, "encrypted"), (10, 9, "not supported")])
def test_encrypted_or_deflate64_zip_is_rejected(write_file, field, value, message):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", CLEAN_CSV)
    content = bytearray(buffer.getvalue())
    content[content.index(b"PK\x01\x02") + field] = value  # the directory's flags, and its method
    with pytest.raises(InputError, match=message):
        read_table(write_file(bytes(content), "t.zip"))


@pytest.mark.slow
def test_missing_lzma_module_affects_only_xz_files(write_file):
    files = write_file(CLEAN_CSV), write_file(lzma.compress(CLEAN_CSV.encode()), "t.csv.xz")
    script = (
        "import sys; sys.modules.pop('lzma', None); sys.modules['_lzma'] = None; import o3plot\n"
        "print(len(o3plot.read_table(sys.argv[1])))\n"
        "try: o3plot.read_table(sys.argv[2])\n"
        "except o3plot.InputError as error: print(error)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, *files], capture_output=True, text=True, check=True
    )
    assert process.stdout.startswith("4\nCould not read t.csv.xz")
