"""The table shapes, containers, labels and options that `detect` accepts or rejects."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import o3plot
from o3plot import InputError

from ..support import get_flag_scores
from ..support.results import detect_mahalanobis


@pytest.mark.parametrize("rows", [0, 1])
def test_fewer_than_two_rows_are_rejected(table_t, rows):
    with pytest.raises(InputError, match="Too few cases"):
        detect_mahalanobis(table_t.head(rows))


def test_single_column_gives_one_subset(table_t):
    assert (
        detect_mahalanobis(table_t[["a"]]).subsets.variables.tolist()
        == detect_mahalanobis(table_t["a"]).subsets.variables.tolist()
        == [("a",)]
    )


def test_result_without_flags_has_empty_tables(table_t):
    result = detect_mahalanobis(table_t.drop(4))
    assert "No outliers" in result.summary()
    assert result.to_frame().columns.tolist() == [
        "case",
        "row",
        "variables",
        "size",
        "detector",
        "alpha",
        "score",
    ]
    assert (
        result.to_frame().empty
        and result.cases.empty
        and result.grid().empty
        and result.grid(view="minimal").empty
    )
    assert "No outliers" in result.plot(merge=True).texts[0].get_text()


@pytest.mark.parametrize(
    ("call", "suggestion"),
    [
        (
            lambda table: detect_mahalanobis(table.rename(columns={"a": "height"}), variables=["hieght"]),
            "height",
        ),
        (lambda table: o3plot.detect(table, "mahalanobs"), "mahalanobis"),
        (lambda table: detect_mahalanobis(table, max_sise=2), "max_size"),
        (lambda table: o3plot.HDoutliers(aplha=0.1), "alpha"),
        (lambda table: o3plot.HDoutliers(variant="carn"), "cran"),
        (lambda table: detect_mahalanobis(table).plot(veiw="full"), "view"),
        (lambda table: detect_mahalanobis(table).plot(view="minmal"), "minimal"),
        (lambda table: o3plot.plot(table, widht=85), "width"),
        (lambda table: detect_mahalanobis(table).select(case=[4]), "cases"),
        (lambda table: o3plot.detect(o3plot.load_example()).explain("Alaksa"), "Alaska"),
    ],
)
def test_misspelled_name_gets_a_suggestion(table_t, call, suggestion):
    with pytest.raises(InputError, match=f"Did you mean '{suggestion}'"):
        call(table_t)


@pytest.mark.parametrize(
    "options",
    [
        {"min_size": 0},
        {"min_size": 3},
        {"min_size": 2, "max_size": 1},
        {"max_size": 1.5},
        {"n_jobs": 0},
        {"labels": [1, 2]},
        {"variables": []},
        {"random_state": -1},
    ],
    ids=str,
)
def test_invalid_options_are_rejected(table_t, options):
    with pytest.raises(InputError):
        detect_mahalanobis(table_t, **options)


@pytest.mark.parametrize("alpha", [0, 1, -0.1, "0.05", [], np.nan, True])
def test_invalid_alpha_is_rejected(alpha):
    with pytest.raises(InputError, match="alpha"):
        o3plot.MCD(alpha)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.astype("Int64"),
        lambda table: table.astype("float64[pyarrow]"),
        lambda table: table.astype("float32"),
        lambda table: pl.DataFrame(table.to_dict("list")),
        pa.Table.from_pandas,
        lambda table: table.to_dict("list"),
    ],
)
def test_container_type_does_not_change_the_flags(table_t, convert):
    table_t.loc[1, "b"] = np.nan
    assert get_flag_scores(detect_mahalanobis(convert(table_t))) == pytest.approx(
        get_flag_scores(detect_mahalanobis(table_t))
    )


def test_masked_arrays_and_integer_names_are_supported(table_t):
    assert list(get_flag_scores(detect_mahalanobis(table_t.set_axis([10, 20], axis=1)))) == [((10, 20), 4)]
    assert not get_flag_scores(
        detect_mahalanobis(np.ma.masked_where(table_t.to_numpy() * [0, 1] == 25, table_t.to_numpy()))
    )


def test_multiindex_columns_are_supported(table_t):
    result = detect_mahalanobis(table_t.set_axis(pd.MultiIndex.from_tuples([("u", 1), ("u", 2)]), axis=1))
    assert list(get_flag_scores(result)) == [((("u", 1), ("u", 2)), 4)]
    assert result.annotated().columns[:3].tolist() == [("u", 1), ("u", 2), "o3_status"]


def test_case_labels_come_from_the_index_or_labels(table_t):
    assert detect_mahalanobis(table_t[table_t.a != 2]).to_frame()[["case", "row"]].to_numpy().tolist() == [
        [4, 3]
    ]
    table_t.index = pd.MultiIndex.from_product([["x", "y", "z"], range(10)], names=["site", "visit"])
    result = detect_mahalanobis(table_t)
    assert (
        result.to_frame().case.tolist()
        == result.cases.index.tolist()
        == result.grid().columns.tolist()
        == [("x", 4)]
    )
    assert result.plot(highlight=("x", 4)).get_xticklabels()[-1].get_text() == "x, 4"
    assert result.explain(("x", 4)).minimal == [("a", "b")]
    assert detect_mahalanobis(table_t, labels="visit").cases.index.tolist() == [4]
    assert detect_mahalanobis(table_t, labels=range(100, 130)).cases.index.tolist() == [104]


def test_duplicate_labels_are_distinguished_by_row(table_t):
    table_t.index = ["twin" if i in (4, 9) else f"c{i}" for i in range(30)]
    result = detect_mahalanobis(table_t)
    assert result.cases.row.tolist() == [4]
    assert result.scores().loc["twin"].set_index("row").status.to_dict() == {4: "flagged", 9: "clear"}
    assert result.annotated().o3_status.tolist().count("flagged") == 1
    with pytest.raises(InputError, match=r"twin \(row 4\)"):
        result.explain("twin")
    assert not result.explain("twin (row 9)").minimal


def test_duplicate_column_names_are_rejected(table_t):
    with pytest.raises(InputError, match="'a'"):
        detect_mahalanobis(table_t.set_axis(["a", "a"], axis=1))
