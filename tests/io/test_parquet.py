"""Parquet files are written back as they were read, but for the edited cells."""

import datetime
import io
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from o3plot.errors import InputError
from o3plot.io.binary.metadata import FileMetadata
from o3plot.io.binary.parquet import encode_parquet, read_parquet
from o3plot.io.binary.statistical_reader import read_statistical

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "cleaning"
ARRAYS = {
    "int64": pa.array([2**60 + 1, None, 3]),
    "uint64": pa.array([2**64 - 1, None, 3], pa.uint64()),
    "int8": pa.array([1, None, 3], pa.int8()),
    "float16": pa.array(np.float16([1.5, 4.7, 3])),
    "float32": pa.array([4.7, None, 3], pa.float32()),
    "nan": pa.array([4.7, np.nan, 3]),
    "nan_and_null": pa.array([np.nan, None, 4.7], pa.float32()),
    "bool": pa.array([True, None, False]),
    "decimal": pa.array([Decimal("12345678901234567890.12"), None, Decimal("1.10")], pa.decimal128(30, 2)),
    "dictionary": pa.DictionaryArray.from_arrays(
        pa.array([1, None, 0], pa.int32()), ["z", "a"], ordered=True
    ),
    "string": pa.array(["a", None, ""]),
    "binary": pa.array([b"\xff\0", None, b"ab"], pa.binary(2)),
    "date": pa.array([datetime.date(1, 1, 1), None, datetime.date(2020, 1, 2)]),
    "time_ns": pa.array([1000, None, 2000], pa.time64("ns")),
    "zoned": pa.array([1, None, 10**18], pa.timestamp("ns", "Europe/Berlin")),
    "duration": pa.array([1, None, 3], pa.duration("ms")),
    "list": pa.array([[2**60 + 1, None], None, []]),
    "list_with_nan": pa.array([[np.nan, None], None, []]),
    "struct": pa.array([{"a": 2**60 + 1, "b": "x"}, None, {"a": None, "b": None}]),
    "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    "uuid": pa.array([uuid.UUID(int=1).bytes, None, uuid.UUID(int=2).bytes], pa.uuid()),
    "null": pa.nulls(3),
}


def write_arrow(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


def read_arrow(raw):
    return pq.read_table(io.BytesIO(raw))


def edit_last_cell(array, value):
    table = read_parquet(write_arrow(pa.table({"x": array})), "table")
    edited = table.recorded.astype(object)
    edited.iloc[-1, 0] = value
    return read_arrow(encode_parquet(edited, table.metadata))["x"]


def test_missing_decision_changes_one_large_integer():
    raw = (DATA_DIRECTORY / "large_integers.parquet").read_bytes()
    table = read_parquet(raw, "table")
    edited = table.recorded.astype({"acct": "Int64"})
    edited.loc[7, "acct"] = None
    expected = read_arrow(raw).to_pydict()
    expected["acct"][7] = None
    actual = read_arrow(encode_parquet(edited, table.metadata))
    assert actual.to_pydict() == expected
    assert actual.schema.equals(read_arrow(raw).schema, check_metadata=True)


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("rows", [[0, 1, 2], [0, 2], [1], []], ids=str)
def test_arrow_type_and_values_are_kept(name, rows):
    raw = write_arrow(pa.table({"x": ARRAYS[name]}, metadata={"study": "A"}))
    table = read_parquet(raw, "table")
    metadata = FileMetadata.from_dict(table.metadata.to_dict())
    actual = read_arrow(encode_parquet(table.recorded.iloc[rows], metadata))
    expected = read_arrow(raw).take(pa.array(rows, pa.int64()))
    assert actual.schema.equals(expected.schema, check_metadata=True)
    assert repr(actual.to_pylist()) == repr(expected.to_pylist())  # NaN is equal only as text.


@pytest.mark.parametrize(
    ("name", "value", "expected_type"),
    [
        ("int8", 100.0, pa.int8()),
        ("int8", 1000, pa.int64()),
        ("int8", 70.5, pa.float64()),
        ("int64", 70.0, pa.int64()),
        ("int64", 70.5, pa.decimal128(20, 1)),
        ("float32", 70.5, pa.float32()),
        ("float32", 0.123456789, pa.float64()),
        ("decimal", 2.5, pa.decimal128(30, 2)),
        ("decimal", 0.125, pa.decimal128(23, 3)),
        ("dictionary", "new", ARRAYS["dictionary"].type),
        ("zoned", pd.Timestamp("2020-01-01", tz="Europe/Berlin"), ARRAYS["zoned"].type),
        ("bool", None, pa.bool_()),
    ],
)
def test_correction_widens_the_type_only_if_necessary(name, value, expected_type):
    actual = edit_last_cell(ARRAYS[name], value)
    assert actual.type == expected_type
    assert actual.to_pylist() == [*ARRAYS[name].to_pylist()[:-1], value]


def test_timestamp_correction_keeps_a_date_column():
    actual = edit_last_cell(ARRAYS["date"], pd.Timestamp("2021-02-03"))
    assert actual.to_pylist() == [datetime.date(1, 1, 1), None, datetime.date(2021, 2, 3)]


@pytest.mark.parametrize(("name", "value"), [("int8", "many"), ("zoned", pd.Timestamp("2020-01-01"))])
def test_correction_of_another_type_is_refused(name, value):
    with pytest.raises(InputError, match="column 'x'"):
        edit_last_cell(ARRAYS[name], value)


def test_required_field_accepts_a_missing_decision():
    schema = pa.schema([pa.field("x", pa.int32(), nullable=False, metadata={"unit": "mg"})])
    table = read_parquet(write_arrow(pa.table({"x": [1, 2]}, schema)), "table")
    actual = read_arrow(encode_parquet(table.recorded.mask(table.recorded == 2), table.metadata))
    assert actual.schema.equals(pa.schema([schema.field(0).with_nullable(True)]), check_metadata=True)
    assert actual["x"].to_pylist() == [1, None]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "b", "c"], name="site"),
        pd.Index([5, 3, 9]),
        pd.RangeIndex(1, 4),
        pd.RangeIndex(3, name="id"),
        pd.date_range("2020-01-01", periods=3, tz="UTC", name="day"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", None]),
    ],
)
def test_pandas_index_and_dtypes_are_kept(index):
    frame = pd.DataFrame(
        {
            "x": pd.array([1, None, 3], "Int16"),
            "arm": pd.Categorical(["b", "a", "b"], ["b", "unused", "a"], ordered=True),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
        },
        index,
    )
    table = read_parquet(frame.to_parquet(), "table")
    expected = pd.read_parquet(io.BytesIO(frame.to_parquet()))
    for rows in ([0, 1, 2], [0, 2]):
        raw = encode_parquet(table.recorded.iloc[rows].assign(flagged=True), table.metadata)
        assert_frame_equal(pd.read_parquet(io.BytesIO(raw)), expected.iloc[rows].assign(flagged=True))


def test_default_index_is_renumbered_and_widened_dtype_is_readable():
    table = read_parquet(pd.DataFrame({"x": pd.array([1, 2, 3], "Int8")}).to_parquet(), "table")
    raw = encode_parquet(pd.DataFrame({"x": [1, 70.5]}, [0, 2]), table.metadata)
    assert_frame_equal(pd.read_parquet(io.BytesIO(raw)), pd.DataFrame({"x": [1, 70.5]}))


def test_user_frame_is_written_without_its_attrs():
    frame = pd.DataFrame(
        {"assay": ["<0.5", 7], "id": pd.Series([2**60 + 1, np.nan], dtype=object), 3: [[1], []]}
    )
    frame.attrs["origin"] = "private"
    raw = encode_parquet(frame, None)
    assert read_arrow(raw).to_pydict() == {"assay": ["<0.5", "7"], "id": [2**60 + 1, None], "3": [[1], []]}
    assert b"private" not in raw
    assert pd.read_parquet(io.BytesIO(raw)).shape == (2, 3)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "'x' is not unique"),
        (pd.DataFrame({"x": [1j]}), "column 'x'|column x"),
        (pd.DataFrame({"x": [pd.Timestamp("2020-01-01"), 5]}), "column 'x'"),
    ],
)
def test_inexact_table_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        encode_parquet(frame, None)


def test_spss_labels_are_carried_and_missing_codes_are_refused():
    table = read_statistical((DATA_DIRECTORY / "user_missing.sav").read_bytes(), "table", ".sav", None)
    with pytest.raises(InputError, match="'inc' contains the SPSS missing code -99"):
        encode_parquet(table.recorded, table.metadata)
    key_values = read_arrow(encode_parquet(table.recorded[["sex"]], table.metadata)).schema.metadata
    metadata = FileMetadata.from_dict(json.loads(key_values[b"o3plot"]))
    assert metadata.get_value_labels("sex") == ((1, "m"), (2, "f"))


def test_binned_and_sparse_columns_are_written():
    frame = pd.DataFrame({"bin": pd.cut([1, 5], [0, 2, 6]), "x": pd.arrays.SparseArray([1.5, np.nan])})
    assert read_arrow(encode_parquet(frame, None)).to_pydict() == {
        "bin": ["(0, 2]", "(2, 6]"],
        "x": [1.5, None],
    }


def test_corrupt_file_is_refused():
    with pytest.raises(InputError, match=r"Could not read bad\.parquet"):
        read_parquet(b"PAR1", "bad.parquet")
