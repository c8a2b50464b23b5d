"""No reading rule drops a row or a column that may be data."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.io.read import to_source

from ..support import ROOT

DATA_DIRECTORY = ROOT / "tests/data/awkward"
HEADER = "name,height,weight"
VALUES = np.random.default_rng(0).normal([170, 70], [8, 9], (20, 2)).round(2)
CASES = [f"{letter}son,{x},{y}" for letter, (x, y) in zip("ABCDEFGHIJKLMNOPQRST", VALUES)]
MEANS = "{:.2f},{:.2f}".format(*VALUES.mean(axis=0))
SUMS = "{:.2f},{:.2f}".format(*VALUES.sum(axis=0))


@pytest.fixture
def read_lines(tmp_path):
    def write_and_read(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines) + "\n", "utf-8")
        return to_source(tmp_path / "table.csv")

    return write_and_read


@pytest.mark.parametrize("file_name", ["spacer_column.csv", "text_first_row.csv", "empty_last_row.csv"])
def test_cleaned_table_has_every_row_and_named_column(file_name):
    expected = pd.read_csv(DATA_DIRECTORY / file_name, dtype=str).dropna(axis=1, how="all")
    cleaned = o3plot.detect(DATA_DIRECTORY / file_name, "mahalanobis").cleaned()
    assert cleaned[expected.columns].to_csv(index=False) == expected.to_csv(index=False)


@pytest.mark.parametrize(
    "cells", ["refused,withdrawn", "sick,away", "M,M", "too ill,", "(declined),(declined)", "(1),(2)"]
)
def test_first_case_with_text_is_kept(read_lines, cells):
    frame = read_lines(HEADER, f"Zed,{cells}", *CASES).frame
    assert list(frame) == HEADER.split(",")
    assert frame["name"].tolist()[:2] == ["Zed", "Ason"]


def test_ambiguous_first_row_is_kept_with_a_note(read_lines):
    source = read_lines(HEADER, "Zed,sick,away", *CASES)
    assert "Row 2 has only text" in source.notes[0]
    assert "rows='3:'" in source.notes[0]


@pytest.mark.parametrize("row", ["-,-", "sick,away"])
def test_first_case_without_a_label_column_is_kept(read_lines, row):
    assert len(read_lines("height,weight", row, *(line.partition(",")[2] for line in CASES)).frame) == 21


def test_first_case_of_a_double_spaced_file_is_not_the_header(read_lines):
    frame = read_lines("\n\n".join([HEADER, "Zed,sick,away", *CASES])).frame
    assert (list(frame), len(frame)) == (HEADER.split(","), 21)


def test_first_case_is_not_joined_to_an_incomplete_header(read_lines):
    frame = read_lines("name,height,", "Zed,refused,withdrawn", *CASES).frame
    assert (frame.columns[1], len(frame)) == ("height", 21)


@pytest.mark.parametrize(
    "row",
    [
        ",tall,heavy",
        "unit,cm,kg",
        "text,[cm],[kg]",
        "----,------,------",
        "Full name,Standing height,Body weight",
        "Who?,How tall?,How heavy?",
    ],
)
def test_units_and_descriptions_are_skipped(read_lines, row):
    np.testing.assert_array_equal(read_lines(HEADER, row, *CASES).frame.iloc[:, 1:], VALUES)


@pytest.mark.parametrize(
    ("row", "case_count"),
    [
        ("Who,Progress,Calm,Tense,Upset,Relaxed", 20),
        ("Who,I feel calm,I feel tense,I am upset,I sleep well,Age", 20),
        ("Zed" + ",left the trial early" * 5, 21),
    ],
)
def test_questionnaire_items_differ_from_a_case_with_remarks(read_lines, row, case_count):
    cases = [f"{case},1,2,3" for case in CASES]
    assert len(read_lines("name,Progress,Q1,Q2,Q3,Q4", row, *cases).frame) == case_count


def test_years_in_a_headerless_file_are_not_names(read_lines):
    with pytest.raises(o3plot.InputError, match="Row 1 looks like data"):
        read_lines("Anna,1950,2001", "Ben,1944,1999", "Cy,1931,2010", "Di,1960,2020")


@pytest.mark.parametrize(
    "row", ["Van der Berg family,,", "Mission: Impossible,,", ",did not come to the clinic,", f"Zed,{MEANS}"]
)
def test_ambiguous_last_row_is_kept_with_a_note(read_lines, row):
    source = read_lines(HEADER, *CASES, row)
    assert len(source.frame) == 21
    assert "is read as a case" in source.notes[0]


def test_case_without_values_above_a_total_is_kept(read_lines):
    frame = read_lines(HEADER, *CASES, "Van der Berg family,,", f"Total,{SUMS}").frame
    assert frame["name"].iloc[-1] == "Van der Berg family"


def test_numbered_case_is_never_a_statistic(read_lines):
    cases = [f"P{index},{x},{y}" for index, (x, y) in enumerate([*VALUES, VALUES.sum(axis=0).round(2)])]
    assert len(read_lines(HEADER, *cases).frame) == 21


def test_state_code_is_not_a_standard_deviation(read_lines):
    assert len(read_lines("state,seats", "AK,1", "ID,2", "NE,3", "ME,2", "SD,1").frame) == 5


@pytest.mark.parametrize(
    "footer",
    [
        ["Source: census,,"],
        ["* provisional,,"],
        ["", "All values were rounded,,"],
        [f"Total,{SUMS}", "All values were rounded,,"],
        [f",{MEANS}"],
        [f"Mean,{MEANS}"],
    ],
)
def test_unambiguous_footer_is_skipped(read_lines, footer):
    np.testing.assert_array_equal(read_lines(HEADER, *CASES, *footer).frame.iloc[:, 1:], VALUES)


def test_labelled_columns_right_of_a_spacer_are_kept(read_lines):
    rows = [f"{case},,Town {index},{index**2}" for index, case in enumerate(CASES)]
    assert read_lines(f"{HEADER},,town,size", *rows).frame["size"].tolist() == [i**2 for i in range(20)]
