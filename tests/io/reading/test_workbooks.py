"""Reading of Excel and OpenDocument workbooks."""

import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import o3plot
from o3plot import InputError, read_table
from o3plot.io.read import to_source

from ...support import ROOT
from ...support.sample_files import write_workbook


def test_worksheets_are_read_and_selected(tmp_path):
    workbook = openpyxl.Workbook()
    path = tmp_path / "book.xlsx"
    for row in [
        ["A title"],
        [],
        ["name", " x", "y"],
        ["NA", 1.5, "n/a"],
        [],
        ["B", "2.5", 4],
        ["C", 3, "#N/A"],
        ["Total", 7, 4],
    ]:
        workbook.active.append(row)
    second = workbook.create_sheet("Wave 2")
    for row in [["z"], [7], [8]]:
        second.append(row)
    workbook.save(path)
    expected = pd.DataFrame({"name": ["NA", "B", "C"], "x": [1.5, 2.5, 3], "y": [np.nan, 4, np.nan]})
    pd.testing.assert_frame_equal(read_table(path), expected)
    assert all(word in " ".join(o3plot.detect(path).notes) for word in ("Wave 2", "A title", "Total"))
    assert read_table(path, sheet="Wave 2").z.tolist() == read_table(path, sheet=1).z.tolist() == [7, 8]
    with pytest.raises(InputError, match="Did you mean 'Wave 2'"):
        read_table(path, sheet="wave2")


def test_first_visible_sheet_with_data_is_the_default(tmp_path):
    data = [["x"], [1], [2], [4]]
    sheets = [
        ("Old", "hidden", [["old"], *data[1:]]),
        ("Empty", "visible", []),
        ("About", "visible", [["Read me"]]),
    ]
    path = write_workbook(tmp_path / "b.xlsx", *sheets, ("2020", "visible", data))
    assert (
        read_table(path).to_dict("list") == read_table(path, sheet=2020).to_dict("list") == {"x": [1, 2, 4]}
    )
    assert list(read_table(path, sheet="Old")) == ["old"]


def test_error_cells_and_long_durations_are_read(tmp_path):
    rows = [[dt.date(2020, 1, 1 + i), dt.time(9, i), i] for i in range(20)]
    rows[3][:2] = "#N/A", dt.timedelta(hours=25.5)
    path = write_workbook(tmp_path / "b.xlsx", ("Data", "visible", [["day", "time", "x"], *rows]))
    assert read_table(path).day[2:4].tolist() == [pd.Timestamp("2020-01-03"), pd.NaT]
    table = o3plot.detect(path, "mahalanobis", variables=["day", "time"])._screening.dataset.scored
    np.testing.assert_array_equal(table.columns[:, 2:4], [[18264, np.nan], [32_520, 91_800]])


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter", "calculated"])
def test_uncalculated_formula_is_not_zero(tmp_path, writer):
    rows = [["x", "y"], [1, 2], [2, 3], [3, "=A2-1"], [4, 5], [5, "=A2*7"]]
    path = tmp_path / "f.xlsx"
    if writer == "openpyxl":
        write_workbook(path, ("Data", "visible", rows))
    else:
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
            if writer == "calculated":
                sheet.write_formula(5, 1, "=A2*7", None, 7)
    source = to_source(path)
    assert source.frame.y.tolist() == (
        [2, 3, 0, 5, 7] if writer == "calculated" else [y for _, y in rows[1:]]
    )
    assert any("never calculated" in note for note in source.notes) == (writer != "calculated")


def test_vertically_merged_cell_fills_each_row(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["site", "x"], ["north", 1], [None, 2], [None, 4], ["south", 8], [None, 9]]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A4")
    workbook.save(tmp_path / "m.xlsx")
    assert read_table(tmp_path / "m.xlsx").site.fillna("").tolist() == ["north"] * 3 + ["south", ""]


def test_opendocument_merged_cells_fill_each_row():
    frame = read_table(ROOT / "tests/data/merged.ods")
    assert frame.fillna("").to_dict("list") == {
        "site": ["north"] * 3 + ["south", ""],
        "x": [1, 2, 4, 8, 9],
        "y": [2, 5, 1, 3, 3],
    }


def test_opendocument_sheet_with_a_distant_cell_is_rejected(tmp_path):
    def write_ods(has_distant_cell):
        number = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
        rows = [
            '<table:table-cell office:value-type="string" office:string-value="x"/>',
            *map(number, [1, 5]),
        ]
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        gap = '<table:table-cell table:number-columns-repeated="1000"/>'
        body += f'<table:table-row table:number-rows-repeated="90000">{gap}</table:table-row>'
        body += f"<table:table-row>{gap}{number(7) * has_distant_cell}</table:table-row>"
        with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
            archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
        return tmp_path / "t.ods"

    assert read_table(write_ods(has_distant_cell=False)).to_dict("list") == {"x": [1, 5]}
    with pytest.raises(InputError, match="'S' has something as far out as row 90,004 and column 1,001"):
        read_table(write_ods(has_distant_cell=True))
