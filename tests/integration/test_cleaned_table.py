"""A cleaned table differs from its input in the decided cells alone: seeded tables in every format.

Each expected file is generated from the expected values, by the code that generated the input.
"""

import datetime as dt
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import o3plot
from o3plot.cli import main

from ..support import ROOT

CASES = ROOT / "tests/data/cleaning"
ROW_COUNT = 30
REMARKS = ["Düren", "a;b", "x, y", 'said "no"', "two\nlines", "plain", "'=kept"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%d %H:%M:%S"]


def draw_option(rng, options):
    return options[rng.integers(len(options))]


def draw_record(rng, index):
    return {
        "name": f"P{index:02d}",
        "weight": Decimal(int(rng.integers(6000, 9000))) / 100,
        "count": int(rng.integers(100, 200)),
        "income": Decimal(int(rng.integers(200_000, 900_000))) / 100,
        "change": Decimal(int(rng.integers(-9000, 9000))) / 100,
        "seen": dt.datetime(2021, int(rng.integers(1, 13)), int(rng.integers(1, 29))),
        "remark": draw_option(rng, REMARKS),
    }


def draw_decisions(rng, records, columns):
    """Return the decisions, and the records that should result."""
    expected = [dict(record) for record in records]
    lines = []
    for row in rng.choice(len(records), rng.integers(0, 8), replace=False):
        column = draw_option(rng, columns)
        action = draw_option(rng, ["correct", "correct", "missing", "exclude", "keep"])
        new_value = draw_record(rng, row)[column] if action == "correct" else None
        cells = [records[row]["name"], column, records[row][column], action, new_value]
        lines.append([float(cell) if isinstance(cell, Decimal) else cell for cell in cells])
        if action == "exclude":
            expected[row] = None
        elif action != "keep":
            expected[row][column] = new_value
    decisions = pd.DataFrame(
        lines, columns=["case", "variable", "value", "decision", "new_value"], dtype=object
    )
    return decisions, [record for record in expected if record]


def clean_file(path, decisions, **options):
    """Return the files written from the result, and from the result after saving and loading it."""
    result = o3plot.detect(path, "boxplot", max_size=1, labels="name", decisions=decisions, **options)
    result.save(path.with_name("run.o3"))
    outputs = [path.with_stem("direct"), path.with_stem("loaded")]
    o3plot.write_table(result.cleaned(), outputs[0])
    o3plot.write_table(o3plot.load(path.with_name("run.o3")).cleaned(), outputs[1])
    return outputs


def make_text_renderer(rng):
    sep = draw_option(rng, [",", ";", "\t", "|"])
    decimal = "." if sep == "," else draw_option(rng, ".,")
    thousands = draw_option(rng, ["", "'", "," if decimal == "." else "."])
    date_format = draw_option(rng, DATE_FORMATS)
    percent = draw_option(rng, ["", "%", " %"])
    minus = draw_option(rng, "-−")
    line_end = draw_option(rng, ["\n", "\r\n", "\r"])
    encodings = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
    bom, encoding = draw_option(rng, encodings + [("", "cp1252")] * 2 * (minus == "-"))
    quote_all, has_title, has_spacer, has_footer, ends_line = rng.random(5) < 0.5

    def format_cell(column, value):
        if value is None:
            return ""
        if isinstance(value, Decimal):
            text = f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal, ord("-"): minus})
            return text + percent * (column == "change")
        return value.strftime(date_format) if column == "seen" else str(value)

    def join_cells(cells):
        cells = [*cells[:6], *[""] * int(has_spacer), *cells[6:]]
        return sep.join(
            '"' + cell.replace('"', '""') + '"' if quote_all or set(cell) & {sep, '"', "\n"} else cell
            for cell in cells
        )

    def render(records):
        lines = ["Trial 7", ""] * int(has_title) + [join_cells(list(records[0]))]
        lines += [join_cells([format_cell(*item) for item in record.items()]) for record in records]
        lines += ["", "Source: the registry"] * int(has_footer)
        return (bom + line_end.join(lines) + line_end * int(ends_line)).encode(encoding)

    return render, format_cell


@pytest.mark.parametrize("seed", range(40))
def test_text_output_equals_the_input_byte_for_byte_except_in_decided_cells(tmp_path, seed):
    rng = np.random.default_rng(seed)
    render, format_cell = make_text_renderer(rng)
    records = [draw_record(rng, index) for index in range(ROW_COUNT)]
    decisions, expected = draw_decisions(rng, records, ["weight", "count", "income", "change", "seen"])
    is_date = decisions["variable"] == "seen"
    decisions.loc[is_date, "value"] = [format_cell("seen", day) for day in decisions["value"][is_date]]
    path = tmp_path / "input.csv"
    path.write_bytes(render(records))
    for output in clean_file(path, decisions):
        assert output.read_bytes() == render(expected)


def to_plain_rows(records):
    return [[float(cell) if isinstance(cell, Decimal) else cell for cell in row.values()] for row in records]


@pytest.mark.parametrize("seed", range(10))
def test_workbook_keeps_values_formats_and_other_sheets(tmp_path, seed):
    rng = np.random.default_rng(seed)
    records = [draw_record(rng, index) for index in range(ROW_COUNT)]
    decisions, expected = draw_decisions(rng, records, ["weight", "count", "income", "change", "seen"])
    book = openpyxl.Workbook()
    if seed % 2:
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    book.active["A1"] = "confidential cover"
    sheet = book.create_sheet("data")
    for row in [["Trial 7"], list(records[0]), *to_plain_rows(records)]:
        sheet.append(row)
    for cell in sheet["D"]:
        cell.number_format = "#,##0.00"
    book.save(tmp_path / "input.xlsx")
    direct, loaded = map(openpyxl.load_workbook, clean_file(tmp_path / "input.xlsx", decisions))
    table = [list(records[0]), *to_plain_rows(expected)]
    assert list(map(list, direct["data"].values)) == [["Trial 7", *[None] * 6], *table]
    assert {cell.number_format for cell in direct["data"]["D"]} == {"#,##0.00"}
    assert direct.worksheets[0]["A1"].value == "confidential cover"
    assert [list(map(list, sheet.values)) for sheet in loaded] == [table]


@pytest.mark.parametrize("seed", range(10))
def test_parquet_keeps_schema_and_values(tmp_path, seed):
    rng = np.random.default_rng(seed)
    types = {
        "name": pa.string(),
        "weight": draw_option(rng, [pa.float64(), pa.float32(), pa.decimal128(6, 2)]),
        "count": draw_option(rng, [pa.uint8(), pa.int16(), pa.int64()]),
        "income": pa.float64(),
        "change": pa.float64(),
        "seen": draw_option(rng, [pa.timestamp("ms"), pa.timestamp("ns"), pa.date32()]),
        "remark": draw_option(rng, [pa.string(), pa.large_string()]),
        "account": pa.int64(),
    }

    def make_table(records):
        return pa.Table.from_pylist(records).cast(pa.schema(types)).to_pylist()

    records = [draw_record(rng, index) | {"account": 2**60 + index} for index in range(ROW_COUNT)]
    decisions, expected = draw_decisions(rng, records, ["count", "income", "change", "seen"])
    for record in [*records, *expected]:
        record |= {name: float(record[name]) for name in ("income", "change") if record[name] is not None}
    pq.write_table(pa.Table.from_pylist(make_table(records), pa.schema(types)), tmp_path / "input.parquet")
    for output in clean_file(tmp_path / "input.parquet", decisions, ignore="account"):
        assert pq.read_schema(output).equals(pa.schema(types))
        assert pq.read_table(output).to_pylist() == make_table(expected)


def read_statistical(path):
    read = pyreadstat.read_sav if path.suffix == ".sav" else pyreadstat.read_dta
    frame, metadata = read(path, user_missing=True)
    labels = metadata.column_names_to_labels
    return frame.astype(object), (labels, metadata.variable_value_labels, metadata.missing_ranges)


def assert_same_statistical_file(actual, expected):
    actual_frame, actual_metadata = read_statistical(actual)
    expected_frame, expected_metadata = read_statistical(expected)
    pd.testing.assert_frame_equal(actual_frame, expected_frame, check_exact=True)
    assert actual_metadata == expected_metadata


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
@pytest.mark.parametrize("seed", range(6))
def test_statistical_file_keeps_values_labels_and_missing_codes(tmp_path, seed, suffix):
    rng = np.random.default_rng(seed)
    code = -99 if suffix == ".sav" else "a"

    def write_records(records, path):
        frame = pd.DataFrame(to_plain_rows(records), columns=list(records[0]))
        labels = {"column_labels": {"weight": "Weight (kg)"}, "variable_value_labels": {"item": {1: "never"}}}
        if suffix == ".sav":
            pyreadstat.write_sav(frame, path, missing_ranges={"item": [code]}, **labels)
        else:
            pyreadstat.write_dta(frame, path, missing_user_values={"item": [code]}, **labels)
        return path

    records = [draw_record(rng, index) | {"item": [1, 2, 3, code][index % 4]} for index in range(ROW_COUNT)]
    decisions, expected = draw_decisions(rng, records, ["weight", "count", "income", "change", "seen"])
    expected_path = write_records(expected, tmp_path / f"expected{suffix}")
    for output in clean_file(write_records(records, tmp_path / f"input{suffix}"), decisions):
        assert_same_statistical_file(output, expected_path)


@pytest.fixture(params=["direct", "saved"])
def run_cleaning(request, tmp_path):
    def run(name, output_name, decisions=None):
        arguments = [str(CASES / name), "--max-size", "1"]
        arguments += ["--decisions", str(CASES / decisions)] if decisions else []
        if request.param == "saved":
            assert main([*arguments, "-o", str(tmp_path / "run.o3")]) == 0
            arguments = [str(tmp_path / "run.o3")]
        assert main([*arguments, "--cleaned", str(tmp_path / output_name)]) == 0
        return tmp_path / output_name

    return run


def test_decimal_comma_corrections_use_their_columns_format(run_cleaning):
    original = (CASES / "decimal_comma.csv").read_bytes()
    expected = original.replace(b";31.255;", b";3.125,5;").replace(b";12,510;", b";1,251;")
    output = run_cleaning("decimal_comma.csv", "clean.csv", "decimal_comma_queries.csv")
    assert output.read_bytes() == expected != original
    table = o3plot.read_table(output)
    assert (table["lohn"][3], table["dichte"][4]) == (3125.5, 1.251)
    numbers = ["gewicht", "lohn", "dichte"]
    for name, read in [
        ("clean.xlsx", partial(pd.read_excel, engine="openpyxl")),
        ("clean.parquet", pd.read_parquet),
    ]:
        converted = read(run_cleaning("decimal_comma.csv", name, "decimal_comma_queries.csv"))
        pd.testing.assert_frame_equal(converted[numbers], table[numbers], check_exact=True)


@pytest.mark.parametrize("name", ["user_missing.sav", "extended_missing.dta"])
def test_missing_codes_stay_as_recorded(run_cleaning, name):
    assert_same_statistical_file(run_cleaning(name, name), CASES / name)
    text = pd.read_csv(run_cleaning(name, "clean.csv"), dtype=str, keep_default_na=False)
    cells = set(text.to_numpy().ravel())
    assert ({"-99", "-98", "DK", "2"} if name.endswith(".sav") else {".a", ".b", "2"}) <= cells
    assert text["id"].tolist() == [str(number) for number in range(1, 61)]


@pytest.mark.parametrize("name", ["spacer_column.csv", "text_first_row.csv", "empty_last_row.csv"])
def test_no_reading_rule_changes_the_cleaned_file(run_cleaning, name):
    assert run_cleaning(name, name).read_bytes() == (CASES / name).read_bytes()


def test_one_missing_decision_changes_one_large_integer(run_cleaning):
    expected = pq.read_table(CASES / "large_integers.parquet").to_pydict()
    expected["acct"][3] = None
    output = run_cleaning("large_integers.parquet", "clean.parquet", "large_integers_queries.csv")
    assert pq.read_table(output).to_pydict() == expected
    output = run_cleaning("large_integers.parquet", "clean.csv", "large_integers_queries.csv")
    text = pd.read_csv(output, dtype=str, keep_default_na=False)
    assert text["acct"].tolist() == [str(number or "") for number in expected["acct"]]
