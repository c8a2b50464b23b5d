"""Detection of header rows, footer rows and second tables, and the rows option."""

from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest

from o3plot import InputError, read_table
from o3plot.io.read import to_source

from ...support.sample_files import make_measurements


@pytest.mark.parametrize(
    "labels",
    [
        {"Total": "sum"},
        {"": "sum"},
        {"Yhteensä": "sum"},
        {"Keskiarvo": "mean", "Keskihajonta": "std"},
        {"N": "count", "Mean": "mean", "SE": "sem", "Min": "min", "Median": "median", "Max": "max"},
    ],
    ids=str,
)
def test_statistic_rows_are_skipped(write_rows, labels):
    values, rows = make_measurements()
    footer_rows = [
        [label, *pd.DataFrame(values).agg(statistic).round(2).tolist()] for label, statistic in labels.items()
    ]
    source = to_source(write_rows([*rows, [], *footer_rows, ["Source: our own survey"]]))
    np.testing.assert_array_equal(source.frame[["x", "y"]], values)
    assert f"Skipped {len(labels) + 1} closing rows" in source.notes[0]
    assert len(source.get_raw_frame([])) == 30


@pytest.mark.parametrize("label", ["Total", "Average", "Max", "SD", "Note: a late entry"])
def test_label_without_matching_values_drops_no_case(write_rows, label):
    source = to_source(write_rows([*make_measurements()[1], [label, 181.25, 2950.5]]))
    assert source.frame.iloc[-1].tolist() == [label, 181.25, 2950.5]
    assert any("taken as a case" in note for note in source.notes) == (label in ("Total", "Average", "Max"))


def test_chance_matches_in_the_last_row_are_kept(write_file):
    """Small whole numbers often equal a mean or a sum by chance."""
    rng = np.random.default_rng(1)
    for _ in range(150):
        n = rng.integers(3, 40)
        p = rng.integers(1, 6)
        frame = pd.DataFrame(rng.integers(0, rng.choice([2, 6, 8]), (n, p))).add_prefix("q")
        frame.iloc[-1] = frame.iloc[:-1].mean().round().astype(int)
        frame["rating"] = ["average", *rng.choice(["good", "poor"], n - 2), "average"]
        assert read_table(write_file(frame.to_csv(index=False))).to_dict() == frame.to_dict()


def test_single_max_row_is_skipped_only_beyond_coincidence(write_rows):
    values, rows = make_measurements(n=60)
    assert len(read_table(write_rows([*rows, ["Max", *values.max(axis=0).tolist()]]))) == 60
    ratings = [["name", "a", "b"], *([f"P{i}", 1 + i % 5, 1 + i % 4] for i in range(40))]
    assert len(read_table(write_rows([*ratings, ["Max", 5, 4]]))) == 41


@pytest.mark.parametrize("first", [["NA", "NA"], ["", ""], ["-", 4]])
def test_first_case_with_missing_values_is_not_a_unit_row(write_rows, first):
    _, (names, *rows) = make_measurements()
    assert read_table(write_rows([names, ["Anna", *first], *rows])).name[0] == "Anna"


@pytest.mark.parametrize("cell", ["12O", "5kg", "about 80", "<5", "l2"])
@pytest.mark.parametrize("columns", [slice(0, 2), slice(1, 2)])
def test_first_case_with_a_typo_is_not_a_unit_row(write_rows, cell, columns):
    rows = [["name", "x"], ["A", cell], ["B", 2], ["C", 3], ["D", 5]]
    assert read_table(write_rows([row[columns] for row in rows])).x.tolist() == [cell, 2, 3, 5]


@pytest.mark.parametrize(
    ("header_rows", "names"),
    [
        ([["", "Sales", "", "Costs", ""], ["Shop", 2022, 2023, 2022, 2023]], "Sales 2022|Sales 2023"),
        ([["Shop", "Sales", "", "Costs", ""], ["", 2022, 2023, 2022, 2023]], "Sales 2022|Sales 2023"),
        ([["", "Sales", "Sales", "Costs", "Costs"], ["Shop", "Q1", "Q2", "Q1", "Q2"]], "Sales Q1|Sales Q2"),
        ([["Shop", "Age", "Sales", "", ""], ["", "", "Q1", "Q2", "Q3"]], "Age|Sales Q1"),
        ([["Shop", "Na", "K", "Ca", "Mg"], ["", "mg", "g", "mg", "mg"]], "Na|K"),
        ([["Sales"], ["Shop", 2023, 2022, 2021, "All"]], "2023|2022"),
        (
            [["Shop", "a", "b", "c", "d"], ["The shop", "A?", "B?", "C?", "D?"], ["", "m", "m", "", "s"]],
            "a|b",
        ),
    ],
)
def test_multirow_headers_are_combined(write_rows, header_rows, names):
    rows = [[f"shop {i}", i + 0.5, 7, i * i, 9] for i in range(6)]
    frame = read_table(write_rows([*header_rows, *rows]))
    assert list(map(str, frame.columns[:3])) == ["Shop", *names.split("|")]
    assert frame.to_numpy().tolist() == rows


def test_rows_option_uses_spreadsheet_row_numbers(write_rows):
    path = write_rows([["Title"], [], ["name", "x"], ["test", 0], ["A", 1], [], ["B", 2], ["Total", 3]])
    assert read_table(path).name.tolist() == ["test", "A", "B"]
    assert read_table(path, rows="5:").name.tolist() == ["A", "B", "Total"]
    assert read_table(path, rows=(5, 7)).to_dict("list") == {"name": ["A", "B"], "x": [1, 2]}
    assert read_table(path, rows="5:5", header=0).to_dict("list") == {"V1": ["A"], "V2": [1]}
    for rows, message in [
        ("x", "such as"),
        ("0:", "first"),
        ("5:4", "last"),
        ("99:", "no row 99"),
        (5, "such as"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, rows=rows)


def test_rows_option_counts_multiline_records_once(write_file):
    path = write_file("name,x\n" + "".join(f'"Kö\nln",{row}\n' for row in range(2, 900)))
    assert read_table(path, rows="500:800").x.tolist() == list(range(500, 801))


def test_file_rows_gives_the_row_number_of_each_case(write_rows):
    names = ["name", "x", "y"]
    rows = [["Title"], [], names, ["A", 1, 5], [], ["B", 2, 7], ["Title"], names, ["C", 4, 1], ["D", 9, 2]]
    source = to_source(write_rows(rows))
    assert source.frame.to_dict("list") == {"name": list("ABCD"), "x": [1, 2, 4, 9], "y": [5, 7, 1, 2]}
    assert source.file_rows.tolist() == [4, 6, 9, 10]
    assert to_source(source.frame).file_rows is None


@pytest.mark.parametrize(
    ("names", "is_padded"),
    [(["month", "rain"], False), (["month", "rain"], True), (["month", "a", "b", "c"], True)],
)
def test_second_table_below_is_skipped(write_rows, write_file, names, is_padded):
    values, rows = make_measurements()
    rows += [[], names, *([month, *range(len(names) - 1)] for month in ("Jan", "Feb"))]
    source = to_source(
        write_rows(rows) if is_padded else write_file("\n".join(",".join(map(str, row)) for row in rows))
    )
    np.testing.assert_array_equal(source.frame.iloc[:, 1:], values)
    assert "second table, in rows 33 to 35" in source.notes[0]


@pytest.mark.parametrize(
    ("names", "row_count", "message"),
    [
        (["town", "size"], 12, "left end in row 31 and those to its right in row 13"),
        (["u", "v"], 40, "left end in row 31 and those to its right in row 41"),
        (["x", "y"], 30, "both sides of it have x and y"),
    ],
)
def test_possible_second_table_beside_is_rejected(write_rows, names, row_count, message):
    other = [names, *([f"T{i}" if names[0] == "town" else i, i * i] for i in range(row_count))]
    pairs = zip_longest(make_measurements()[1], other)
    path = write_rows([[*(left or [""] * 3), "", *(right or [""] * 2)] for left, right in pairs])
    with pytest.raises(InputError, match=message):
        read_table(path)
    assert read_table(path, rows="2:").count().tolist()[-2:] == [row_count, row_count]


@pytest.mark.parametrize("names", [["month", "rain", "sun"], ["Anna", "sick", "away"]])
def test_ambiguous_header_or_case_is_rejected(write_rows, names):
    path = write_rows([*make_measurements()[1], [], names, ["Jan", 1, 2], ["Feb", 3, 5]])
    with pytest.raises(InputError, match=r"Row 33 .* rows='2:31' .* rows='2:'"):
        read_table(path)
    assert len(read_table(path, rows="2:31")) == 30
    assert len(read_table(path, rows="2:")) == 33


def test_options_select_the_second_table(write_rows):
    path = write_rows([*make_measurements()[1], [], ["month", "rain", "sun"], ["Jan", 1, 2], ["Feb", 3, 5]])
    assert read_table(path, header=33, rows="34:").rain.tolist() == [1, 3]


def test_case_without_values_after_an_empty_row_is_not_a_header(write_rows):
    rows = make_measurements()[1]
    assert len(read_table(write_rows([*rows[:9], [], ["Anna", "refused", "unknown"], *rows[9:]]))) == 31


def test_empty_column_does_not_split_a_table(write_rows):
    source = to_source(write_rows([[name, x, "", y] for name, x, y in make_measurements()[1]]))
    assert list(source.frame) == ["name", "x", "y"]
    assert "read as one table" in source.notes[0]
