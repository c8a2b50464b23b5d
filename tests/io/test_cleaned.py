"""Writing the cleaned table: conversions, the user's own edits, and workbooks with formulas."""

import datetime as dt
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import o3plot
from o3plot.io.options import ReadOptions
from o3plot.io.read import read_source

from ..support import ROOT

TEXT = (
    "Trial\r\nname;x;;y\r\nP1;1,50;ü;10\r\nP2;2,25;b;NA\r\nP3;3,00;c;12\r\nP4;4,10;d;11\r\nP5;1,20;e;15\r\n"
)


def apply_decisions(path, *lines, **options):
    decisions = pd.DataFrame(
        lines, columns=["case", "variable", "value", "decision", "new_value"], dtype=object
    )
    return o3plot.detect(path, "boxplot", labels="name", decisions=decisions, **options)


def read_archive(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.fixture
def text_path(tmp_path):
    (tmp_path / "input.csv").write_bytes(TEXT.encode("cp1252"))
    return tmp_path / "input.csv"


def write_text(frame, path):
    o3plot.write_table(frame, path)
    return path.read_bytes().decode("cp1252")


def test_edits_to_the_frame_are_written(text_path, tmp_path):
    frame = apply_decisions(text_path, ["P1", "x", 1.5, "exclude", None]).cleaned()
    frame["x"] = frame["x"].astype(object)
    frame.loc[0, ["name", "x"]] = ["a;b", 7.5]
    expected = 'Trial\r\nname;x;;y\r\n"a;b";7,50;b;NA\r\nP3;3,00;c;12\r\nP4;4,10;d;11\r\nP5;1,20;e;15\r\n'
    assert write_text(frame, tmp_path / "out.csv") == expected


def test_frame_with_a_new_column_keeps_the_dialect(text_path, tmp_path):
    frame = apply_decisions(text_path).cleaned()
    frame["z"] = 0.5
    assert write_text(frame, tmp_path / "out.csv").startswith(
        "name;x;;y;z\r\nP1;1,50;ü;10;0,5\r\nP2;2,25;b;NA;"
    )


def test_derived_frame_keeps_the_dialect_and_protects_the_input(text_path, tmp_path):
    frame = apply_decisions(text_path).cleaned().drop(index=[0, 2, 3]).drop(columns="y")
    assert write_text(frame, tmp_path / "out.csv") == "name;x;\r\nP2;2,25;b\r\nP5;1,20;e\r\n"
    with pytest.raises(o3plot.InputError, match="input file"):
        o3plot.write_table(frame, text_path)
    assert b"Trial" not in pickle.dumps(frame)
    frame.to_parquet(tmp_path / "own.parquet")
    assert pd.read_parquet(tmp_path / "own.parquet")["name"].tolist() == ["P2", "P5"]


def test_derived_frame_keeps_missing_codes_declared(tmp_path):
    path = ROOT / "tests/data/cleaning/user_missing.sav"
    frame = o3plot.detect(path, "boxplot").cleaned().assign(wave=2).iloc[1:]
    o3plot.write_table(frame, tmp_path / "out.sav")
    expected = pyreadstat.read_sav(path)[0].assign(wave=2.0).iloc[1:].reset_index(drop=True)
    pd.testing.assert_frame_equal(pyreadstat.read_sav(tmp_path / "out.sav")[0], expected)


def test_extension_selects_another_separator(text_path, tmp_path):
    expected = TEXT.removeprefix("Trial\r\n").replace(";", "\t")
    assert write_text(apply_decisions(text_path).cleaned(), tmp_path / "out.tsv") == expected


def test_text_becomes_typed_cells_in_a_workbook(text_path, tmp_path):
    o3plot.write_table(apply_decisions(text_path).cleaned(), tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows[:3] == [("name", "x", None, "y"), ("P1", 1.5, "ü", 10), ("P2", 2.25, "b", None)]


def test_unencodable_character_is_refused(text_path, tmp_path):
    frame = apply_decisions(text_path).cleaned()
    frame.loc[0, "name"] = "Łódź"
    with pytest.raises(o3plot.InputError, match="'Ł' does not exist in windows-1252"):
        o3plot.write_table(frame, tmp_path / "out.csv")


def test_only_formula_like_text_gets_an_apostrophe(tmp_path):
    text = 'name;x;note\nP1;-1,5e-3;=1+1\nP2;--;"@a;b"\nP3;2,5;\'=kept\nP4;-3,5 %;-\nP5;1,5;+cmd\n'
    (tmp_path / "input.csv").write_text(text)
    expected = text.replace("=1", "'=1").replace("@", "'@").replace("+cmd", "'+cmd")
    assert write_text(apply_decisions(tmp_path / "input.csv").cleaned(), tmp_path / "out.csv") == expected


def test_saved_result_omits_a_table_that_was_not_read(text_path, tmp_path):
    second_table = "\r\nstaff;salary;;bonus\r\nSecret;100;;5\r\nOther;200;;6\r\n"
    text_path.write_bytes((TEXT + second_table).encode("cp1252"))
    result = apply_decisions(read_source(text_path, ReadOptions(rows="3:7")))
    assert write_text(result.cleaned(), tmp_path / "out.csv") == TEXT + second_table
    result.save(tmp_path / "run.o3")
    assert b"Secret" not in read_archive(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    assert write_text(loaded.cleaned(), tmp_path / "out.csv") == TEXT.removeprefix("Trial\r\n")


def test_floats_keep_every_digit_in_a_workbook(tmp_path):
    values = [0.1 + 0.2, 1e-300, 1.2345678901234567e20, *np.random.default_rng(0).random(20)]
    o3plot.write_table(pd.DataFrame({"x": values}), tmp_path / "out.xlsx")
    assert o3plot.read_table(tmp_path / "out.xlsx", rows="2:")["x"].tolist() == values


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_stata_float_is_written_as_its_shortest_decimal(tmp_path, suffix):
    values = [4.7, 5.1, 3.3, 4.9]
    pd.DataFrame({"x": np.float32(values)}).to_stata(tmp_path / "input.dta", write_index=False)
    o3plot.write_table(o3plot.detect(tmp_path / "input.dta", "boxplot").cleaned(), tmp_path / f"out{suffix}")
    assert o3plot.read_table(tmp_path / f"out{suffix}")["x"].tolist() == values


def write_workbook(path, decorate):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["name", "x", "seen", "extra"])
        date_format = book.add_format({"num_format": "dd.mm.yyyy"})
        for row in range(1, 9):
            sheet.write_row(row, 0, [f"Person{row}", 10 + row])
            sheet.write_datetime(row, 2, dt.datetime(2021, 1, row), date_format)
        decorate(book, sheet)
    return path


def test_rows_are_emptied_where_formulas_refer_to_them(tmp_path):
    def add_formulas(book, sheet):
        for row in range(1, 9):
            sheet.write_formula(row, 3, f'=B{row + 1}*2+$B$9*LEN("B2")*0', None, 2 * (10 + row))
        book.add_worksheet("summary").write_formula(0, 0, "=SUM(data!B2:B9)", None, 116)

    path = write_workbook(tmp_path / "plain.xlsx", add_formulas)
    with zipfile.ZipFile(path) as plain, zipfile.ZipFile(tmp_path / "input.xlsx", "w") as shared:
        for name in plain.namelist():  # Excel stores a filled-down formula once, in its first cell.
            xml = plain.read(name).decode().replace("<f>B2*", '<f t="shared" ref="D2:D9" si="0">B2*')
            for row in range(3, 10):
                xml = xml.replace(f'<f>B{row}*2+$B$9*LEN("B2")*0</f>', '<f t="shared" si="0"/>')
            shared.writestr(name, xml)
    result = apply_decisions(tmp_path / "input.xlsx", ["Person1", "x", 11, "exclude", None])
    o3plot.write_table(result.cleaned(), tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book["summary"]["A1"].value == "=SUM(data!B2:B9)"
    assert book["data"]["D5"].value == '=B5*2+$B$9*LEN("B2")*0'
    assert book["data"].row_dimensions[2].hidden and not any(cell.value for cell in book["data"][2])
    assert o3plot.read_table(tmp_path / "out.xlsx")["extra"].tolist() == list(range(24, 38, 2))
    assert b"Person1" not in read_archive(tmp_path / "out.xlsx")


def test_cleaned_workbook_is_replaced_unless_it_was_edited(tmp_path):
    book = openpyxl.load_workbook(write_workbook(tmp_path / "plain.xlsx", lambda book, sheet: None))
    book.active["A1"].comment = openpyxl.comments.Comment("From the input", "Site")
    book.save(tmp_path / "input.xlsx")
    frame = apply_decisions(tmp_path / "input.xlsx", ["Person1", "x", 11, "correct", 19]).cleaned()
    for _ in range(2):
        o3plot.write_table(frame, tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert (book.active["A1"].comment.text, book.active["B2"].value) == ("From the input", 19)
    book.active["F1"] = "My remark"
    book.save(tmp_path / "out.xlsx")
    with pytest.raises(o3plot.InputError, match="not overwritten"):
        o3plot.write_table(frame, tmp_path / "out.xlsx")


def test_table_range_shrinks_with_the_excluded_rows(tmp_path):
    def add_table(book, sheet):
        sheet.add_table("A1:D9", {"columns": [{"header": name} for name in ("name", "x", "seen", "extra")]})
        sheet.write_number("C7", 5)

    lines = [["Person2", "x", 12, "exclude", None], ["Person6", "seen", 5, "correct", "2021-01-06"]]
    result = apply_decisions(write_workbook(tmp_path / "input.xlsx", add_table), *lines)
    o3plot.write_table(result.cleaned(), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet.tables["Table1"].ref, sheet.max_row) == ("A1:D8", 8)
    assert (sheet["C6"].value, sheet["C6"].number_format) == (dt.datetime(2021, 1, 6), "dd.mm.yyyy")


def test_merged_value_survives_the_exclusion_of_its_first_row(tmp_path):
    def merge_sites(book, sheet):
        sheet.merge_range("D2:D5", "north")
        sheet.merge_range("D6:D9", "south")

    result = apply_decisions(
        write_workbook(tmp_path / "input.xlsx", merge_sites), ["Person1", "x", 11, "exclude", None]
    )
    o3plot.write_table(result.cleaned(), tmp_path / "out.xlsx")
    assert o3plot.read_table(tmp_path / "out.xlsx")["extra"].tolist() == ["north"] * 3 + ["south"] * 4
    assert str(openpyxl.load_workbook(tmp_path / "out.xlsx").active.merged_cells) == "D5:D8"


@pytest.mark.parametrize("suffix", [".sav", ".dta", ".parquet", ".txt"])
def test_result_tables_are_written_in_every_format(table_t, tmp_path, suffix):
    o3plot.write_table(o3plot.detect(table_t, "mahalanobis").to_frame(), tmp_path / f"flags{suffix}")
    assert o3plot.read_table(tmp_path / f"flags{suffix}")["variables"].tolist() == ["a+b"]
