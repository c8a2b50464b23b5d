"""Separators, encodings, quoting and malformed rows in text files."""

import csv
import io
import sys

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError, read_table
from o3plot.io.read import to_source

from ...support.sample_files import CLEAN_CSV, EXPECTED, GERMAN_CSV

CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "spaces": CLEAN_CSV.replace(",", "   "),
    "decimal commas": GERMAN_CSV,
    "quoted decimal commas": '"' + GERMAN_CSV.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": GERMAN_CSV.replace("1200,5", "1.200,5"),
    "thousands commas": CLEAN_CSV.replace("1200.5", '"1,200.5"'),
    "thousands spaces": GERMAN_CSV.replace("1200,5", "1\u202f200,5"),
    "unicode minus": CLEAN_CSV.replace("-", "−"),
    "full-width digits": CLEAN_CSV.replace("3.4", "\uff13\uff0e\uff14"),
    "currency": CLEAN_CSV.replace("3.4", "$3.40"),
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "byte-order mark and a title": f"Survey\n{CLEAN_CSV}".encode("utf-8-sig"),
    "windows-1252": CLEAN_CSV.encode("cp1252"),
    "utf-16": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN_CSV.replace("\n", "\n\n"),
    "rows of separators": CLEAN_CSV.replace("\n", "\n,,\n"),
    "title": f"Survey of 2020\n\n{CLEAN_CSV}",
    "padded title": f"Survey,,\nSource:,Census,\n,,\n{CLEAN_CSV}",
    "title with a comma": f"Towns, by size\n{GERMAN_CSV}",
    "excel's hint": f"sep=;\n{GERMAN_CSV}",
    "padded cells": CLEAN_CSV.replace(",", " ,  "),
    "closing separators": CLEAN_CSV.replace("\n", ",\n"),
    "row of dashes": CLEAN_CSV.replace("y\n", "y\n,-,-\n"),
    "units": CLEAN_CSV.replace("y\n", "y\n,m²,%\n"),
    "comments": f"# logger 2, 2024, 7\n#units: m\n{CLEAN_CSV}# done, 4 rows\n",
    "groups above the names": f"Town,Measures,\n{CLEAN_CSV}",
    "numbered columns": CLEAN_CSV.replace("y\n", "y\n,(1),(2)\n"),
    "code fence": f"```csv\n{CLEAN_CSV}```\n",
    "brackets": CLEAN_CSV.replace("-7", "(7)"),
    "trailing minus": CLEAN_CSV.replace("-7", "7-"),
    "a source with a comma": f"{CLEAN_CSV}Source: census, 2020\n",
    "total and source": f"{CLEAN_CSV}Total,2.762,1214.975\n\nSource: the census\n",
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_format_variants_give_the_same_table(write_file, variant):
    pd.testing.assert_frame_equal(read_table(write_file(CSV_VARIANTS[variant])), EXPECTED)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n0,512;3,4\n1,250;2,075\n", {"x": [0.512, 1.25], "y": [3.4, 2.075]}),
        ("x\n0,5\n1,25\n", {"x": [0.5, 1.25]}),
        ("x;y\n1.250;0,5\n950;2\n", {"x": [1250, 950], "y": [0.5, 2]}),
        ("x\ty\n1.250\t7\n2.500\t8\n", {"x": [1.25, 2.5], "y": [7, 8]}),
        ('x,y\n"1,250",0.5\n950,2\n', {"x": [1250, 950], "y": [0.5, 2]}),
        ("x;y\n1;2\n3;4\n", {"x": [1, 3], "y": [2, 4]}),
        ("id,x\n007,1\n010,2\n", {"id": ["007", "010"], "x": [1, 2]}),
        ("town,2019,2020\nA,1,2\nB,3,4\n", {"town": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
        ('"x" "y"\n"A" 1 2\n"B" 3 4\n', {"Unnamed: 0": ["A", "B"], "x": [1, 3], "y": [2, 4]}),
        (",x\n0,1.5\n1,2.5\n", {"Unnamed: 0": [0, 1], "x": [1.5, 2.5]}),
    ],
)
def test_small_files_are_parsed(write_file, content, expected):
    assert read_table(write_file(content)).to_dict("list") == expected


def test_late_rows_affect_encoding_and_types(write_file):
    start = "name;x\n" + "plain;1\n" * 60_000
    assert read_table(write_file(f"{start}Düren;0,5\n".encode("cp1252"))).iloc[-1].tolist() == ["Düren", 0.5]
    with pytest.raises(InputError, match="decimals or thousands"):
        read_table(write_file(f"{start}late;1.250\n"))
    assert read_table(write_file(f"{start}late;12O\n")).x.tolist()[-2:] == [1, "12O"]


@pytest.mark.parametrize(
    ("content", "message", "options", "first_value"),
    [
        ("x;y\n1.250;7\n950;8\n", "decimals or thousands", {"decimal": ","}, 1250),
        ("x\ty\n1,250\t7\n2,500\t8\n", "decimals or thousands", {"decimal": ","}, 1.25),
        ('x,y\n"1,250",7\n950,8\n', "decimals or thousands", {"decimal": "."}, 1250),
        ("1.5,2\n3,4\n", "looks like data", {"header": 0}, 1.5),
        ("5,7\n3,4\n", "looks like data", {"header": 1}, 3),
        ("x,y\n1,Ťa\n".encode("cp1250"), "encoding", {"encoding": "cp1250"}, 1),
    ],
)
def test_ambiguity_error_names_the_option(write_file, content, message, options, first_value):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content))
    assert read_table(write_file(content), **options).iloc[0, 0] == first_value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,x\n1,2\n3,4\n", "Two columns are named 'x'"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8\n1,2,3\n", "Line 4 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        ("x,y\n1,2,3\n4,5\n6,7\n", "Line 2 has 3 cells"),
        ('x,y\n1,2\n3,"4,5\n5,6\n', "Line 3 .* quotation mark"),
        (b"PK\x03\x04\x00\x00\x08\x00\x81\xff", "not (a )?text"),
    ],
)
def test_malformed_files_are_rejected(write_file, content, message):
    with pytest.raises(InputError, match=message):
        o3plot.detect(write_file(content))


@pytest.mark.parametrize("text", ["−1", "€1", "Δ", "≥", "Düren", "共", "Сиро"])
def test_utf8_is_detected(write_file, text):
    assert read_table(write_file(f"name,x\nA{text},1\nB,2\n")).name[0] == f"A{text}"


def test_late_irregular_rows_are_rejected(write_file):
    start = "name,x,y\n" + '"a,b",1,\n' * 500
    assert len(read_table(write_file(f"{start},,\nc,2,3,,\n"))) == 501
    for row in ("c,2", "c,2,3,4"):
        with pytest.raises(InputError, match="Line 502"):
            read_table(write_file(f"{start}{row}\n{start[9:]}"))


@pytest.mark.parametrize("row", ["1.0000,2.0000", "1.0000,2.0000,3.0000,4"])
def test_irregular_row_at_a_pandas_chunk_boundary_is_rejected(write_file, row):
    regular = "1.0000,2.0000,3.0000\n"
    with pytest.raises(InputError, match=f"Line {2**18 + 2} "):
        read_table(write_file(f"a,b,c\n{regular * 2**18}{row}\n{regular * 20}"))


def test_late_numeric_labels_stay_text(write_file):
    rows = [f"{'A' if i < 200 else ''}{i:07d},{i}" for i in range(400_000)]
    labels = read_table(write_file("\n".join(["name,x", *rows]))).name
    assert labels.iloc[[0, -1]].tolist() == ["A0000000", "0399999"]


@pytest.mark.parametrize("seed", range(4))
def test_every_line_is_read_or_reported(write_file, seed):
    """Each line has a serial number. It must be a case under its own row number, or be named in an error."""
    rng = np.random.default_rng(seed)
    success_count = 0
    malformed_cells = [
        '"',
        '"',
        '"x',
        'x"',
        '5"',
        '""',
        '"a"b',
        '"a""',
        " ",
        "",
        "NA",
        "12O",
        "<5",
        "Total",
        "Max",
    ]
    for _ in range(60):
        sep = rng.choice([",", ";", "\t"])
        newline = rng.choice(["\n", "\r\n", "\r"])
        rows = [[f"P{i}", str(1000 + i), str(rng.integers(99)), "ok"] for i in range(rng.integers(12, 130))]
        for _ in range(rng.integers(1, 5)):
            extra = sep * (rng.random() < 0.05) + "x" * (rng.random() < 0.1)
            rows[rng.integers(len(rows))][rng.choice([0, 2, 3])] = rng.choice(malformed_cells) + extra
        lines = [sep.join(row) for row in rows]
        header = sep.join(["name", "serial", "x", "remark"])
        for filler in rng.choice(["", sep * 3, "  ", header], rng.integers(3)):
            lines.insert(rng.integers(1, len(lines)), filler)
        try:
            source = to_source(write_file(newline.join([header, *lines])))
        except InputError as error:
            assert str(error).startswith("Line ")
            continue
        success_count += 1
        assert source.frame.serial.tolist() == list(range(1000, 1000 + len(rows)))
        assert all(str(1000 + i) in lines[row - 2] for i, row in enumerate(source.file_rows))
        assert any("repeated" in note for note in source.notes) == (header in lines)
    assert success_count > 40


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_well_formed_cells_round_trip(write_file, quoting):
    rng = np.random.default_rng(0)
    fragments = ["word", "7", ",", '"', "\n", "\r\n", "é", "; "]
    rows = [
        ["a" + "".join(rng.choice(fragments, 4)), i, "b" + "".join(rng.choice(fragments, 3))]
        for i in range(300)
    ]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([["name", "x", "remark"], *rows])
    source = to_source(write_file(text.getvalue()))
    assert source.get_raw_frame(()).to_numpy().tolist() == rows
    assert source.file_rows.tolist() == list(range(2, 302))


@pytest.mark.parametrize("quote", ["", '"'])
def test_very_long_cell_is_read(write_file, quote):
    frame = read_table(write_file(f"x,remark\n1,{quote}{'word ' * 10**5}end{quote}\n2,b\n"))
    assert len(frame.remark[0]) == 500_003


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN_CSV.encode("cp1252"))))
    source = to_source("-")
    pd.testing.assert_frame_equal(source.frame, EXPECTED)
    assert source.origin is not None
