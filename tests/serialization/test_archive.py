"""The archive container and the value encoding of saved results."""

import datetime as dt
import json
import zipfile
from decimal import Decimal
from io import BytesIO
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

from o3plot import InputError
from o3plot.serialization import encoding
from o3plot.serialization.archive import pack_archive, unpack_archive

DAYS = pd.date_range("2021-10-30", periods=3, name="day")
SCALARS = [
    *[
        None,
        True,
        7,
        2**80,
        -0.0,
        0.1,
        np.nan,
        -np.inf,
        1 + 2j,
        "",
        "é\x00\udc80",
        b"\x00\xff",
        pd.NA,
        pd.NaT,
    ],
    *[np.float32(0.1), np.float64("nan"), np.uint64(2**64 - 1), np.True_, np.datetime64("1500-01-01")],
    *[np.timedelta64(3, "h"), Decimal("1.10"), dt.date(1, 2, 3), dt.time(4, 5, 6, 7), dt.timedelta(-1, 2, 3)],
    *[dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")), dt.datetime(1600, 1, 1)],
    *[pd.Timestamp("2021-01-01 00:00:00.000000001"), pd.Timestamp("2021-06-01", tz="UTC"), pd.Timedelta(5)],
    *[pd.Period("2020Q3", "Q-MAR"), pd.Interval(0, 1.5, "left"), (), ("a", (1, None)), [[], [(1,)]], {1, 2}],
    *[{"tuple": [1]}, {(1, 2): {"array": "x"}}],
]
ARROW = [
    *[pa.array([2**62 + 1, None, 3]), pa.array([0.5, None, 1], pa.float32()), pa.array([True, None, False])],
    *[pa.array(["a", None, ""]), pa.array([[1], None, []]), pa.array([{"a": 1}, None, {"a": None}])],
    *[
        pa.array([1, None, 3], dtype)
        for dtype in (pa.timestamp("ns", "Asia/Tokyo"), pa.duration("s"), pa.date32())
    ],
    *[pa.array([Decimal("1.5"), None, 2]), pa.array(["a", None, "a"]).dictionary_encode(), pa.nulls(3)],
]
COLUMNS = [
    *[np.array([1, 0, 3], dtype) for dtype in ("i1", "u8", "f4", "f8", "c16", "?", "M8[s]", "m8[ns]", "O")],
    *[pd.array([1, None, 0], dtype) for dtype in ("Int64", "UInt8", "Float32", "boolean")],
    *[pd.array(["a", None, "nan"], dtype) for dtype in ("string[python]", "string[pyarrow]", "category")],
    pd.Series(["a", np.nan, "b"]).array,
    *[
        np.fromiter(cells, object)
        for cells in (["a", None, np.nan], ["a", "b", "c"], [(1, 2), (3, 4), (5, 6)])
    ],
    np.fromiter(DAYS, object),
    pd.Categorical([3, None, 1], [3, 2, 1], ordered=True),
    pd.cut([1, 5, np.nan], 2),
    *[DAYS.tz_localize(zone).array for zone in ("UTC", "Europe/Berlin", "-03:30")],
    pd.DatetimeIndex(["2020-01-01", None, "2020-07-01"], tz="America/Lima").array,
    pd.PeriodIndex(["2020-01", None, "1066-10"], freq="M").array,
    pd.arrays.IntervalArray.from_tuples([(0, 1), None, (2, 3)]),
    pd.interval_range(DAYS[0].tz_localize("Asia/Tokyo"), periods=3).array,
    pd.arrays.SparseArray([0, 0, 4]),
    *map(pd.arrays.ArrowExtensionArray, ARROW),
]


@pytest.fixture
def round_trip(tmp_path):
    def save_and_load(value):
        (tmp_path / "run.o3").write_bytes(pack_archive({"value": value}, 1))
        version, content = unpack_archive(tmp_path / "run.o3", 2)
        assert version == 1
        return content["value"]

    return save_and_load


def make_series(values):
    return pd.Series(values, dtype=object if values.dtype.name == "object" else None)


@pytest.mark.parametrize("value", SCALARS, ids=ascii)
def test_a_value_keeps_its_type(round_trip, value):
    restored = round_trip(value)
    assert type(restored) is type(value) and repr(restored) == repr(value)


@pytest.mark.parametrize("values", COLUMNS, ids=lambda values: str(values.dtype))
def test_column_of_any_dtype_round_trips(round_trip, values):
    frame = make_series(values).to_frame()
    for variant in (frame, frame.iloc[:0], frame.iloc[::-2]):
        assert_frame_equal(round_trip(variant), variant, check_exact=True)
    index = pd.Index(frame[0], frame[0].dtype, name=("a", 1), tupleize_cols=False)
    assert_index_equal(round_trip(index), index, exact=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 0, -3, name="r"),
        pd.Index(["a", "a", 1]),
        pd.MultiIndex.from_arrays([["x", None, "x"], DAYS], names=[None, 3]),
        DAYS.tz_localize("Europe/Berlin"),
        pd.date_range("2020-01-31", periods=3, freq="ME"),
        pd.timedelta_range(0, periods=3, freq="90min"),
        pd.period_range("2020", periods=3, freq="Y"),
    ],
)
def test_index_round_trips(round_trip, index):
    frame = pd.DataFrame(np.eye(3), index, index)
    for variant in (frame, frame.iloc[:, :0]):
        assert_frame_equal(round_trip(variant), variant, check_index_type=True, check_column_type=True)


def test_mixed_cells_round_trip_and_an_unknown_class_becomes_text(round_trip):
    class UnknownClass:
        def __str__(self):
            return "strange"

    restored = round_trip(pd.DataFrame({"a": np.fromiter([*SCALARS, UnknownClass()], object)}))
    assert list(map(repr, restored["a"].to_numpy())) == list(map(repr, [*SCALARS, "strange"]))


def test_times_round_trip_with_an_unnamed_calendar_or_zone(round_trip):
    days = pd.bdate_range("2021-06-28", periods=4, freq="C", weekmask="Mon Thu")
    for index in (days, days.tz_localize(dateutil.tz.gettz("Europe/Berlin"))):
        assert list(map(str, round_trip(index))) == list(map(str, index))


def test_arrays_keep_their_shape_and_can_be_written_to(round_trip):
    for array in (np.arange(6, dtype="i2").reshape(2, 3).T, np.empty((0, 4)), np.array(["a"]), np.array(2.0)):
        restored = round_trip(array)
        np.testing.assert_array_equal(restored, array, strict=True)
        assert restored.flags.writeable


def test_arrow_columns_open_without_pyarrow(round_trip, monkeypatch):
    monkeypatch.setattr(encoding, "find_spec", lambda name: None)
    for values in ARROW:
        restored = round_trip(pd.Series(pd.arrays.ArrowExtensionArray(values)))
        assert not isinstance(restored.dtype, pd.ArrowDtype)
        assert [
            None if missing else cell for cell, missing in zip(restored, restored.isna())
        ] == values.to_pylist()


def test_archive_is_reproducible_and_uses_standard_formats(round_trip):
    content = {"table": pd.DataFrame(dict(enumerate(map(make_series, COLUMNS)))), "rest": SCALARS}
    archive_bytes = pack_archive(content, 1)
    assert archive_bytes == pack_archive(round_trip(content), 1)
    with zipfile.ZipFile(BytesIO(archive_bytes)) as archive:
        manifest, *arrays = archive.infolist()
        assert json.loads(archive.read(manifest), parse_constant=pytest.fail)["version"] == 1
        assert all(isinstance(np.load(BytesIO(archive.read(member))), np.ndarray) for member in arrays)
        assert {member.date_time[0] for member in arrays} == {1980}


def test_corruption_is_reported_or_has_no_effect(tmp_path):
    original = pack_archive({"a": np.arange(40), "b": ("x", 1.5)}, 1)
    path = tmp_path / "run.o3"
    for offset in range(len(original)):
        path.write_bytes(original[:offset])
        with pytest.raises(InputError, match="damaged"):
            unpack_archive(path, 1)
        path.write_bytes(original[:offset] + bytes([original[offset] ^ 0x11]) + original[offset + 1 :])
        try:
            version, content = unpack_archive(path, 1)
        except InputError as error:
            assert "damaged" in str(error)
        else:  # The byte was one that zip files do not use.
            assert pack_archive(content, version) == original


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "run.o3"
    with pytest.raises(InputError, match=r"Cannot read .*run\.o3"):
        unpack_archive(path, 1)
    path.write_bytes(pack_archive({}, 3))
    with pytest.raises(InputError, match=r"newer o3plot, in version 3 .* upgrade"):
        unpack_archive(path, 2)
    pickled = BytesIO()
    np.save(pickled, np.array([None]))
    valid_manifest = {"format": "o3plot", "version": 1}
    for manifest in (
        [],
        {**valid_manifest, "format": "other"},
        {**valid_manifest, "content": {"array": ["objects.npy"]}},
    ):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
            archive.writestr("objects.npy", pickled.getvalue())
        with pytest.raises(InputError, match="not a saved o3plot result"):
            unpack_archive(path, 1)
