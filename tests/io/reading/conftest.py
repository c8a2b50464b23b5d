"""Fixtures that write input files."""

import pytest

from ...support.sample_files import write_workbook


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a temporary file and returns its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture(params=["csv", "xlsx"])
def write_rows(request, tmp_path, write_file):
    """Return a function that writes rows as a CSV file or a worksheet. The same rules apply to both."""

    def write(rows):
        if request.param == "xlsx":
            return write_workbook(tmp_path / "rows.xlsx", ("Data", "visible", rows))
        width = max(map(len, rows))
        return write_file(
            "".join(",".join(map(str, [*row, *[""] * (width - len(row))])) + "\n" for row in rows)
        )

    return write
