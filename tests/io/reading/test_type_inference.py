"""Numbers, missing values, codes and text in the columns of a file."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError, read_table
from o3plot.io.options import ReadOptions
from o3plot.io.parsing.numbers import is_numeric_text, parse_numbers
from o3plot.io.read import read_source


@pytest.mark.parametrize("mark", ["NA", "n/a", ".", "-", "#N/A", "", " NA "])
def test_missing_marks_become_nan(write_file, mark):
    np.testing.assert_array_equal(
        read_table(write_file(f"x,y\n1,2\n{mark},4\n5,{mark}\n")), [[1, 2], [np.nan, 4], [5, np.nan]]
    )


def test_case_with_only_missing_values_is_kept(write_file):
    assert len(read_table(write_file("x,y\n1,2\nNA,NA\n5,6\n"))) == 3


@pytest.mark.parametrize("cell", ["12O", "<5"])
def test_unparsable_cell_in_a_numeric_column_is_preserved(write_file, table_t, cell):
    text = table_t.assign(c=table_t.a).astype(str)
    text.loc[6, "c"] = cell
    path = write_file(text.to_csv(index=False))
    assert read_table(path).c.tolist()[5:8] == [6, cell, 8]
    assert len(o3plot.detect(path, "mahalanobis", variables=["a", "b"]).cases) == 1
    assert read_table(path, text=["c"]).c[6] == cell


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0.14, "15%", 0.2], [0.14, 0.15, 0.2]),
        ([14, "15%", 20], [14, 15, 20]),
        (["14%", "15%", "20%"], [14, 15, 20]),
    ],
)
def test_percentages_take_the_scale_of_their_column(write_rows, cells, expected):
    assert read_table(write_rows([["share"], *([cell] for cell in cells)])).share.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01000", "20095", "80331"], None),
        (["+49170000000", "+49170000001"], None),
        (["1234567890123456789", "1234567890123456790"], None),
        (["red", "green", "7"], None),
        (["0170", "168", "175"], [170, 168, 175]),
        (["+5", "-3", "n/a"], [5, -3, np.nan]),
        (["1", "2", "99999999999999999"], [1, 2, 1e17]),
        (["\uff11\uff0e\uff15", "2,000"], [1.5, 2000]),
        (["1.250", "950"], [1.25, 950]),
        (["1.250,5", "$(3)"], [1250.5, -3]),
    ],
)
def test_numbers_are_distinguished_from_codes(cells, expected):
    column = pd.Series(cells, name="v")
    np.testing.assert_equal(parse_numbers(column) if is_numeric_text(column) else None, expected)


def test_explicit_decimal_mark_applies_despite_a_typo(write_file):
    frame = read_table(write_file("x;y\n1.250;1\n2.500;2\n12O;3\n7;4\n"), decimal=",")
    np.testing.assert_array_equal(
        o3plot.detect(frame)._screening.dataset.scored.columns[0], [1250, 2500, np.nan, 7]
    )


def test_text_column_is_not_a_variable(write_rows, table_t):
    path = write_rows([["a", "b", "zip"], *table_t.assign(zip=table_t.a**2 + 10_000).to_numpy().tolist()])
    frame = read_table(path, text=["zip"])
    assert float(frame["zip"][0]) == 10_001
    assert frame.attrs == {}
    for data in (frame, frame.head(25).copy(), read_source(path, ReadOptions(text=["zip"]))):
        assert list(o3plot.detect(data, "mahalanobis").variables.index) == ["a", "b"]
    with pytest.raises(InputError, match="Did you mean 'zip'"):
        read_table(path, text=["zipp"])


@pytest.mark.parametrize("collection_type", [list, pd.Index, np.array, iter])
def test_text_option_accepts_any_iterable(write_file, collection_type):
    frame = read_table(write_file("a,b,c\n1,2,3\n4,5,7\n"), text=collection_type(["a", "b"]))
    assert list(frame.select_dtypes("category")) == ["a", "b"]


def test_small_numbers_keep_their_precision(write_file):
    assert read_table(write_file("p\n0.00000000000000019\n0.5\n")).p[0] == 1.9e-16
