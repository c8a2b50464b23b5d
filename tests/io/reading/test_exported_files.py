"""Files as real tools export them. Most contain the table of named.csv, with outliers in rows 0, 1, 29."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

import o3plot
from o3plot.io.read import read_flags, to_source

from ...support import ROOT

DATA_DIRECTORY = ROOT / "tests/data/awkward"
CLEAN_TABLE = pd.read_csv(DATA_DIRECTORY / "named.csv")
VARIABLES = ["height", "income", "change"]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("euro_amounts.csv", None),
        ("mean_sd.csv", "'Mean' and 'SD'"),
        ("total_blank.csv", "1 closing row"),
        ("last_average.csv", None),
        ("qualtrics.csv", "2 rows of units or descriptions"),
        ("units.xlsx", "1 row of units"),
        ("comment.csv", "1 row above the header"),
    ],
)
def test_clean_table_is_extracted(name, note):
    source = to_source(DATA_DIRECTORY / name)
    columns = ["Q1", "Q2", "Q3"] if name == "qualtrics.csv" else VARIABLES
    np.testing.assert_array_equal(source.frame[columns], CLEAN_TABLE[VARIABLES])
    assert [note in text for text in source.notes] == ([True] if note else [])
    assert set(o3plot.detect(source, variables=columns).to_frame().row) == {0, 1, 29}


@pytest.mark.parametrize(
    ("name", "cases", "columns"),
    [
        ("description_row2.csv", 80, ["case", "q1", "q2", "q3", "age"]),
        ("merged_years.xlsx", 30, ["Shop", "Sales 2022", "Sales 2023", "Costs 2022", "Costs 2023"]),
        ("ragged_late.csv", 150, list(CLEAN_TABLE)),
    ],
)
def test_all_cases_and_column_names_are_read(name, cases, columns):
    frame = o3plot.read_table(DATA_DIRECTORY / name)
    assert (len(frame), list(frame)) == (cases, columns)
    assert all(dtype.kind in "if" for dtype in frame.dtypes.iloc[1:])


@pytest.mark.parametrize("decimal", [None, "."])
def test_parentheses_denote_negative_numbers(decimal):
    assert o3plot.read_table(DATA_DIRECTORY / "acct.csv", decimal=decimal).income[:2].tolist() == [
        -2495,
        12346,
    ]


def read_text_columns(path):
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.values
        rows = [["" if cell is None else str(cell) for cell in row] for row in rows]
    else:
        rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    return {name: cells for name, *cells in zip(*rows)}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("name", ["codes_kept.csv", "bigid_gap.csv"])
def test_unanalyzed_columns_are_written_unchanged(tmp_path, name, suffix):
    o3plot.write_table(
        o3plot.detect(DATA_DIRECTORY / name, variables=VARIABLES).annotated(), tmp_path / f"out{suffix}"
    )
    before = read_text_columns(DATA_DIRECTORY / name)
    after = read_text_columns(tmp_path / f"out{suffix}")
    for column in before.keys() - set(VARIABLES):
        assert after[column] == before[column]


def test_long_ids_stay_distinct_as_labels():
    cases = o3plot.detect(DATA_DIRECTORY / "bigid_gap.csv").cases.index
    assert set(cases) == {str(1234567890123456789 + row) for row in (0, 1, 29)}


def test_imported_flags_are_matched_by_label_in_a_sorted_table():
    result = o3plot.O3Result.from_frame(
        read_flags(DATA_DIRECTORY / "flags.csv"), DATA_DIRECTORY / "named_sorted.csv"
    )
    assert set(result.cases.index) == {"Anna", "Ben", "Di"}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("name", ["plus.csv", "minuslog.csv"])
def test_exported_flags_round_trip(tmp_path, name, suffix):
    flags = o3plot.detect(DATA_DIRECTORY / name).to_frame()
    o3plot.write_table(flags, tmp_path / f"flags{suffix}")
    restored = o3plot.O3Result.from_frame(read_flags(tmp_path / f"flags{suffix}"), DATA_DIRECTORY / name)
    assert len(set(flags.variables)) == 7
    pd.testing.assert_frame_equal(restored.to_frame(), flags)


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize(("name", "lines"), [("open_quote.csv", "line 12"), ("ditto.csv", "12 and 42")])
def test_unmatched_quote_merges_no_rows(tmp_path, name, lines, sep):
    (tmp_path / name).write_text((DATA_DIRECTORY / name).read_text().replace(",", sep))
    source = to_source(tmp_path / name)
    expected = pd.read_csv(DATA_DIRECTORY / name, quoting=csv.QUOTE_NONE)
    assert len(expected) == 60
    pd.testing.assert_frame_equal(source.frame, expected)
    assert [lines in note for note in source.notes] == [True]


@pytest.mark.parametrize(
    ("name", "options", "cases", "flagged", "notes"),
    [
        ("censored.csv", {}, 90, {"W021", "W056"}, ["nitrate given as <0.5", "lead given as <1"]),
        ("repeated_header.csv", {}, 90, {"X051"}, ["2 rows where the header is repeated"]),
        ("dates.csv", {"variables": ["admitted", "discharged", "age", "pulse"]}, 110, {"S016", "S061"}, []),
        ("durations.csv", {}, 100, {"T034", "T071"}, []),
        ("two_tables.xlsx", {}, 50, {"N008"}, ["second table, in rows 54 to 67"]),
    ],
)
def test_injected_outliers_are_flagged(name, options, cases, flagged, notes):
    result = o3plot.detect(DATA_DIRECTORY / name, **options)
    assert len(result.annotated()) == cases
    assert set(result.cases.index) == flagged
    assert [sum(fragment in note for note in result.notes) for fragment in notes] == [1] * len(notes)


def test_aligned_labels_may_contain_spaces():
    result = o3plot.detect(DATA_DIRECTORY / "aligned.txt")
    assert result.annotated().station.tolist()[-2:] == ["Old Inver", "Old Jura"]
    assert (len(result.annotated()), result.cases.row.tolist()) == (50, [24])


@pytest.mark.parametrize("name", ["first_rows_words.csv", "last_named_max.csv"])
def test_atypical_first_and_last_cases_are_kept(name):
    assert (
        o3plot.read_table(DATA_DIRECTORY / name).name.tolist()
        == pd.read_csv(DATA_DIRECTORY / name).name.tolist()
    )


def test_single_plain_number_does_not_rescale_percentages():
    assert o3plot.detect(DATA_DIRECTORY / "percent.csv").annotated().fat[[0, 7]].tolist() == [29.3, 2.4]


@pytest.mark.parametrize(
    ("name", "codes"), [("declared.csv", [-999, "refused"]), ("float_code.dta", [999.9])]
)
def test_declared_codes_are_missing(name, codes):
    dataset = o3plot.detect(DATA_DIRECTORY / name, missing=codes)._screening.dataset
    assert {code.value for code in dataset.missing_codes} == set(codes)
    assert np.nanmax(abs(dataset.scored.columns)) < 900
    assert not dataset.mask


def test_distant_cell_is_rejected():
    with pytest.raises(o3plot.InputError, match="as far out as BZ1048576"):
        o3plot.detect(DATA_DIRECTORY / "far_bz.xlsx")
