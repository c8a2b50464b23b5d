"""Every in-memory table gives the result of the plain pandas frame with the same values."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import o3plot
from o3plot.io.read import to_source

from ..support import get_data_path

BACKENDS = ["pyarrow", "numpy_nullable"]


def make_arrow_frame():
    rng = np.random.default_rng(0)
    days = [dt.datetime(2024, 1, 1) + dt.timedelta(days=int(day)) for day in rng.integers(0, 300, 60)]
    columns = {
        "x": pa.array([99.0, *rng.normal(size=59).round(2)], pa.float32()),
        "count": pa.array([900, None, *rng.integers(20, 60, 58).tolist()], pa.int16()),
        "price": pa.array([Decimal(int(cents)) / 100 for cents in [90_000, *rng.integers(100, 900, 59)]]),
        "id": pa.array([*range(2**60, 2**60 + 59), None]),
        "site": pa.array(["north", "south"] * 30).dictionary_encode(),
        "note": pa.array(["late", None, "early"] * 20, pa.large_string()),
        "smoker": pa.array([True, None, False] * 20),
        "empty": pa.nulls(60),
        "day": pa.array([dt.date(1924, 1, 1), *(day.date() for day in days[1:])]),
        "moment": pa.array(days, pa.timestamp("us", "Europe/Berlin")),
        "lap": pa.array([9000, *rng.integers(50, 90, 59).tolist()], pa.duration("s")),
        "start": pa.array([dt.time(9, minute) for minute in range(60)]),
        "tags": pa.array([[1, 2], []] * 30),
    }
    return pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("table_name", ["statecrime", "chickweight", "pbc"])
def test_backend_does_not_change_the_result(table_name, backend):
    frames = [
        pd.read_csv(get_data_path(table_name), **options) for options in ({}, {"dtype_backend": backend})
    ]
    expected, result = (o3plot.detect(frame, max_size=2) for frame in frames)
    assert result.summary() == expected.summary()
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(result.queries, expected.queries)
    pd.testing.assert_frame_equal(result.cleaned(), frames[1])
    pd.testing.assert_frame_equal(result.annotated()[frames[1].columns], frames[1])


@pytest.mark.parametrize("backend", BACKENDS)
def test_backend_does_not_change_figures_or_the_explorer(tmp_path, backend):
    outputs = []
    for options in ({}, {"dtype_backend": backend}):
        frame = pd.read_csv(get_data_path("statecrime"), index_col="state", **options)
        result = o3plot.detect(frame, max_size=2)
        for file_name in ("plot.svg", "page.html"):
            result.save(tmp_path / file_name)
            outputs.append((tmp_path / file_name).read_bytes())
    assert outputs[:2] == outputs[2:]


@pytest.mark.parametrize(
    ("variable", "new_value", "expected"),
    [
        ("x", 0.5, 0.5),
        ("count", 41, 41),
        ("count", None, pd.NA),
        ("id", None, pd.NA),
        ("note", "on time", "on time"),
        ("site", "south", "south"),
        ("smoker", None, pd.NA),
        ("price", 4.1, Decimal("4.1")),
        ("day", "2024-01-01", dt.date(2024, 1, 1)),
        ("lap", "0:01:10", pd.Timedelta(seconds=70)),
    ],
)
def test_decisions_keep_arrow_dtypes(tmp_path, variable, new_value, expected):
    frame = make_arrow_frame()
    decision = {
        "case": 0,
        "variable": variable,
        "value": frame[variable][0],
        "decision": "missing" if new_value is None else "correct",
        "new_value": new_value,
    }
    result = o3plot.detect(frame, "mahalanobis", decisions=pd.DataFrame([decision]))
    result.save(tmp_path / "result.o3")
    frame.loc[0, variable] = expected
    pd.testing.assert_frame_equal(result.cleaned(), frame)
    pd.testing.assert_frame_equal(o3plot.load(tmp_path / "result.o3").cleaned(), frame)


@pytest.mark.parametrize(("dtype", "expected"), [("Int8", "Float64"), ("int8[pyarrow]", "double[pyarrow]")])
def test_a_fractional_correction_widens_an_integer_column(table_t, dtype, expected):
    decision = {"case": 4, "variable": "b", "value": 25, "decision": "correct", "new_value": 5.5}
    cleaned = o3plot.detect(
        table_t.astype(dtype), "mahalanobis", decisions=pd.DataFrame([decision])
    ).cleaned()
    assert cleaned["b"][4] == 5.5
    assert cleaned.dtypes.tolist() == [dtype, expected]


def test_every_arrow_type_is_screened(tmp_path):
    frame = make_arrow_frame()
    result = o3plot.detect(frame.set_index("site"), by="site", max_size=2)
    assert set(result.queries.query("row == 0")["variable"]) == {"x", "count", "price", "day", "lap"}
    result.save(tmp_path / "page.html")
    assert to_source(frame).frame["id"][:-1].tolist() == list(range(2**60, 2**60 + 59))


def test_parquet_file_of_an_arrow_backed_frame(tmp_path):
    frame = pd.read_csv(get_data_path("chickweight"), dtype_backend="pyarrow")
    frame.to_parquet(tmp_path / "table.parquet")
    result = o3plot.detect(tmp_path / "table.parquet")
    assert result.cases["row"].tolist() == o3plot.detect(frame).cases["row"].tolist()


class ArrowStream:
    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.Table.from_pandas(frame).__arrow_c_stream__


class InterchangeFrame:
    def __init__(self, frame):
        self.__dataframe__ = pa.Table.from_pandas(frame).__dataframe__


@pytest.mark.parametrize("convert", [lambda frame: dd.from_pandas(frame, 3), ArrowStream, InterchangeFrame])
def test_other_frames_keep_their_column_names(table_t, convert):
    frame = table_t.assign(site=["north", "south"] * 15)
    pd.testing.assert_frame_equal(to_source(convert(frame)).frame, frame)
