"""SPSS and Stata files are written back as they were read, but for the edited cells."""

import datetime
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import statsmodels
from pandas.testing import assert_frame_equal

from o3plot.errors import InputError
from o3plot.io.binary.metadata import FileMetadata, ResponseSet, VariableMetadata
from o3plot.io.binary.statistical_reader import read_statistical
from o3plot.io.binary.statistical_writer import encode_statistical

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "cleaning"
REAL_STATA_FILES = sorted(Path(statsmodels.__file__).parent.rglob("*.dta"))
both_suffixes = pytest.mark.parametrize("suffix", [".sav", ".dta"])


def read_bytes(raw, suffix):
    return read_statistical(raw, "table", suffix, None)


def read_case(name):
    return read_bytes((DATA_DIRECTORY / name).read_bytes(), Path(name).suffix)


def write_and_read(frame, suffix, metadata=None):
    return read_bytes(encode_statistical(frame, suffix, metadata), suffix)


def read_with_pandas(raw):
    return pd.read_stata(
        io.BytesIO(raw), convert_dates=False, convert_categoricals=False, convert_missing=True
    )


def write_with_pandas(frame, **kwargs):
    buffer = io.BytesIO()
    frame.to_stata(buffer, write_index=False, **kwargs)
    return buffer.getvalue()


def set_cell(frame, name, row, value):
    edited = frame.astype({name: object})
    edited.loc[row, name] = value
    return edited


def test_spss_codes_are_recorded_and_missing_for_analysis():
    table = read_case("user_missing.sav")
    assert table.recorded.to_csv(index=False).splitlines()[4] == "4,42,-99,2,DK,2020-01-04"
    assert table.frame.loc[3, ["inc", "s"]].isna().all()
    assert table.frame["id"].dtype == float
    assert table.notes == ("Read as their numeric codes, not their value labels: inc and sex.",)


def test_stata_extended_missing_values_are_recorded():
    table = read_case("extended_missing.dta")
    assert table.recorded.to_csv(index=False).splitlines()[5:7] == ["5,66,.a", "6,42,.b"]
    assert table.frame.loc[4:5, "inc"].isna().all()


@pytest.mark.parametrize("name", ["user_missing.sav", "survey.sav"])
@pytest.mark.parametrize("suffix", [".sav", ".zsav"])
def test_spss_file_is_unchanged_for_pyreadstat(name, suffix):
    table = read_case(name)
    options = {"user_missing": True, "disable_datetime_conversion": True}
    expected, expected_header = pyreadstat.read_sav(DATA_DIRECTORY / name, **options)
    raw = encode_statistical(table.recorded, suffix, table.metadata)
    actual, header = pyreadstat.read_sav(io.BytesIO(raw), **options)
    assert_frame_equal(actual, expected, check_exact=True)
    for key in ("column_labels", "variable_value_labels", "original_variable_types", "notes", "mr_sets"):
        assert getattr(header, key) == getattr(expected_header, key)
    assert read_bytes(raw, ".sav").metadata == table.metadata


def test_spss_dictionary_matches_the_syntax_that_created_it():
    """survey.sav is the output of survey.sps under GNU PSPP."""
    table = read_case("survey.sav")
    metadata = table.metadata
    assert (metadata.label, metadata.weight) == ("Survey", "@weight")
    assert metadata.variables["income"].missing_ranges == ((None, -1), (999, 999))
    assert "source('tax'" in metadata.variables["income"].attributes
    assert metadata.variables["id"].alignment == "center"
    assert metadata.variables["remark"].width == 600
    assert metadata.response_sets == (
        ResponseSet("$any", "C ", "", "Größe", ("id", "high_reading")),
        ResponseSet("$one", "D", "1", "", ("id", "high_reading")),
        ResponseSet("$two", "E 1 ", "2", "", ("id", "high_reading")),
    )
    assert table.recorded["day"].tolist()[:2] == [pd.Timestamp("2020-01-02"), 10010390400]


@pytest.mark.parametrize(
    "path", [DATA_DIRECTORY / "extended_missing.dta", *REAL_STATA_FILES], ids=lambda p: p.name
)
def test_stata_file_is_unchanged_for_pandas(path):
    table = read_bytes(path.read_bytes(), ".dta")
    raw = encode_statistical(table.recorded, ".dta", table.metadata)
    assert_frame_equal(read_with_pandas(raw), read_with_pandas(path.read_bytes()), check_exact=True)
    assert read_bytes(raw, ".dta").metadata == table.metadata


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("byteorder", ["<", ">"])
def test_stata_storage_labels_and_strings_are_kept(version, byteorder):
    frame = pd.DataFrame({"code": np.int8([1, 2]), "x": np.float32([4.7, 123456792]), "text": ["é  ", ""]})
    options = {"convert_strl": ["long_text"]} if version > 114 else {}
    raw = write_with_pandas(
        frame.assign(long_text=["", "abc "]),
        version=version,
        byteorder=byteorder,
        data_label="Trial",
        variable_labels={"x": "Dose"},
        value_labels={"code": {1: "yes", 2: "no"}},
        **options,
    )
    table = read_bytes(raw, ".dta")
    assert table.recorded["x"].tolist() == [4.7, 123456792]
    written = encode_statistical(table.recorded, ".dta", table.metadata)
    assert_frame_equal(read_with_pandas(written), read_with_pandas(raw), check_exact=True)
    with pd.read_stata(io.BytesIO(written), iterator=True) as reader:
        assert reader.data_label == "Trial"
        assert reader.variable_labels()["x"] == "Dose"
        assert reader.value_labels() == {"code": {1: "yes", 2: "no"}}


@pytest.mark.parametrize("storage", ["int8", "int16", "int32", "float", "double"])
def test_extended_missing_values_and_their_labels_in_every_storage_type(storage):
    metadata = FileMetadata(
        "stata",
        variables={"x": VariableMetadata(storage, label_set="reasons")},
        label_sets={"reasons": ((1, "one"), (".a", "refused"))},
        characteristics=(("_dta", "note0", "1"), ("_dta", "note1", "Wave 2"), ("x", "unit", "µg")),
    )
    raw = encode_statistical(pd.DataFrame({"x": [1, ".a", None, ".z"]}), ".dta", metadata)
    assert [str(cell) for cell in read_with_pandas(raw)["x"][1:]] == [".a", ".", ".z"]
    actual = read_bytes(raw, ".dta").metadata
    assert actual.variables["x"].storage == storage
    assert actual.label_sets == metadata.label_sets
    assert actual.characteristics == metadata.characteristics
    assert actual.notes == ("Wave 2",)


@pytest.mark.parametrize(
    ("dtype", "value", "expected_dtype"),
    [
        ("int8", 100, "int8"),
        ("int8", 101, "int16"),
        ("int8", 70.5, "float64"),
        ("int16", 40000, "int32"),
        ("int32", 2**31, "float64"),
        ("float32", 70.3, "float32"),
        ("float32", 0.123456789, "float64"),
        ("float32", 123456790, "float64"),
    ],
)
def test_correction_widens_stata_storage_only_if_necessary(dtype, value, expected_dtype):
    original = pd.DataFrame({"x": np.array([4.7, 5]).astype(dtype)})
    table = read_bytes(write_with_pandas(original), ".dta")
    raw = encode_statistical(set_cell(table.recorded, "x", 1, value), ".dta", table.metadata)
    actual = read_with_pandas(raw)["x"]
    assert actual.dtype == expected_dtype
    assert actual.tolist() == [original["x"].tolist()[0], actual.dtype.type(value)]


@pytest.mark.parametrize(
    "display_format",
    ["%td", "%tc", "%tC", "%tw", "%tm", "%tq", "%th", "%ty", "DATE11", "DATETIME23.2", "TIME8"],
)
def test_any_stored_time_value_is_kept(display_format):
    suffix = ".dta" if display_format.startswith("%") else ".sav"
    generator = np.random.default_rng(0)
    values = np.r_[
        generator.integers(1, 3000, 20), generator.uniform(1, 3000, 20), 1.3e10 + 0.123456, -5, np.nan
    ]
    variables = {"t": VariableMetadata("double", display_format=display_format)}
    metadata = FileMetadata("stata" if suffix == ".dta" else "spss", variables=variables)
    table = write_and_read(pd.DataFrame({"t": values}), suffix, metadata)
    assert isinstance(table.recorded["t"][0], pd.Timestamp | pd.Timedelta)
    read = pyreadstat.read_dta if suffix == ".dta" else pyreadstat.read_sav
    raw = encode_statistical(table.recorded, suffix, table.metadata)
    np.testing.assert_array_equal(read(io.BytesIO(raw), disable_datetime_conversion=True)[0]["t"], values)


def test_date_correction_uses_the_unit_of_its_column():
    frame = pd.DataFrame({"month": pd.to_datetime(["2020-01-01", "2020-02-01"])})
    table = read_bytes(write_with_pandas(frame, convert_dates={"month": "tm"}), ".dta")
    edited = set_cell(table.recorded, "month", 1, pd.Timestamp("1960-03-01"))
    assert read_with_pandas(encode_statistical(edited, ".dta", table.metadata))["month"].tolist() == [720, 2]
    with pytest.raises(InputError, match=r"'month' contains 1960-03-15.*%tm"):
        encode_statistical(set_cell(edited, "month", 1, pd.Timestamp("1960-03-15")), ".dta", table.metadata)


@pytest.mark.parametrize("name", ["user_missing.sav", "extended_missing.dta"])
@pytest.mark.parametrize("seed", range(5))
def test_only_edited_cells_and_dropped_rows_change(name, seed):
    table = read_case(name)
    generator = np.random.default_rng(seed)
    edited = table.recorded
    for row in generator.choice(len(edited), 6, replace=False):
        value = [np.nan, 70.5, 10**12, generator.normal()][generator.integers(4)]
        edited = set_cell(edited, generator.choice(["age", "inc"]), row, value)
    edited = edited.drop(generator.choice(len(edited), 5, replace=False)).assign(flagged=1)
    actual = write_and_read(edited, Path(name).suffix, table.metadata).recorded
    expected_cells = edited.to_numpy(object, na_value=None).tolist()
    assert actual.to_numpy(object, na_value=None).tolist() == expected_cells


@both_suffixes
def test_user_frame_is_written(suffix):
    frame = pd.DataFrame(
        {
            "count": pd.array([2**53, None], "Int64"),
            "dose": np.float32([4.7, 1]),
            "arrow": pd.array([1.5, None], "double[pyarrow]"),
            "price": [Decimal("1.10"), None],
            "valid": [True, False],
            "arm": pd.Categorical(["é", None]),
            "assay": ["<0.5", 7],
            "essay": ["x" * 3000, "y"],
            "day": [datetime.date(1500, 1, 2), None],
            "moment": pd.to_datetime(["2020-01-02 03:04:05.678", None]),
        },
        index=pd.Index(["a", "b"], name="site"),
    )
    assert write_and_read(frame, suffix).recorded.to_csv(index=False).splitlines()[1:] == [
        f"a,{2**53},4.7,1.5,1.1,1,é,<0.5,{'x' * 3000},1500-01-02,2020-01-02 03:04:05.678",
        "b,,1.0,,,0,,7,y,,",
    ]


@both_suffixes
def test_extension_dtypes_are_written(suffix):
    frame = pd.DataFrame(
        {
            "bin": pd.cut([1], [0, 2]),
            "sparse": pd.arrays.SparseArray([1.5]),
            "arm": pd.arrays.ArrowExtensionArray(pa.array(["a"]).dictionary_encode()),
        }
    )
    assert write_and_read(frame, suffix).recorded.iloc[0].tolist() == ["(0, 2]", 1.5, "a"]


@both_suffixes
def test_table_without_rows_is_written(suffix):
    table = write_and_read(pd.DataFrame({"x": [1.5], "text": ["a"]}), suffix)
    assert write_and_read(table.recorded[:0], suffix, table.metadata).recorded.shape == (0, 2)


@both_suffixes
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"body mass": [1]}, "'body mass' is not a valid"),
        ({0: [1]}, "'0' is not a valid"),
        ({"with": [1]}, "'with' is not a valid"),
        ({"x": [2**53 + 1]}, "9007199254740993"),
        ({"x": [Decimal("0.12345678901234567891")]}, "cannot store exactly"),
        ({"x": [np.inf]}, "inf"),
        ({"x": [[1, 2]]}, r"\[1, 2\]"),
        ({"x": ["a\0b"]}, "NUL"),
        ({"x": [pd.Timestamp("2020-01-01", tz="UTC")]}, "time zone"),
        ({"x": [pd.Timestamp("2020-01-01 00:00:00.000000001")]}, "cannot store exactly"),
        ({"x": [pd.Timestamp("2020-01-01"), 5]}, "mixes"),
        ({}, "no columns"),
    ],
)
def test_inexact_table_is_refused(suffix, columns, message):
    with pytest.raises(InputError, match=message):
        encode_statistical(pd.DataFrame(columns), suffix, None)


@pytest.mark.parametrize(
    ("columns", "message"), [({"x": ["a "]}, "trailing"), ({"x": [1], "X": [2]}, "unique")]
)
def test_spss_limits_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        encode_statistical(pd.DataFrame(columns), ".sav", None)


def test_string_in_a_numeric_variable_is_refused():
    table = read_case("user_missing.sav")
    with pytest.raises(InputError, match="'age' is numeric but contains the string 'old'"):
        encode_statistical(set_cell(table.recorded, "age", 0, "old"), ".sav", table.metadata)


@pytest.mark.parametrize(("name", "suffix"), [("user_missing.sav", ".dta"), ("extended_missing.dta", ".sav")])
def test_missing_codes_are_refused_in_the_other_format(name, suffix):
    table = read_case(name)
    with pytest.raises(InputError, match=r"'inc' contains the \w+ missing code"):
        encode_statistical(table.recorded, suffix, table.metadata)


def test_labels_and_dates_are_carried_to_the_other_format():
    table = read_case("user_missing.sav")
    frame = table.recorded[["sex", "dt"]]
    stata = write_and_read(frame, ".dta", table.metadata)
    spss = write_and_read(stata.recorded, ".sav", stata.metadata)
    for converted in (stata, spss):
        assert_frame_equal(converted.recorded, frame)
        assert converted.metadata.get_value_labels("sex") == ((1, "m"), (2, "f"))


def test_long_labels_are_kept_whole():
    label = "q" * 256
    metadata = FileMetadata("spss", label="f" * 70, variables={"x": VariableMetadata("double", label=label)})
    frame = pd.DataFrame({"x": [1]})
    spss = write_and_read(frame, ".sav", metadata).metadata
    assert (spss.variables["x"].label, spss.notes) == (label, ("f" * 70,))
    assert ("x", "note1", label) in write_and_read(frame, ".dta", metadata).metadata.characteristics


def test_metadata_survives_json():
    metadata = read_case("survey.sav").metadata
    assert FileMetadata.from_dict(json.loads(json.dumps(metadata.to_dict(), allow_nan=False))) == metadata


@pytest.mark.parametrize(
    "fields",
    [
        None,
        {},
        {"file_format": "sas"},
        {"file_format": "spss", "extra": 1},
        {"file_format": "spss", "notes": "text"},
        {"file_format": "spss", "variables": {"x": {"width": True}}},
        {"file_format": "spss", "label_sets": {"x": [[1]]}},
        {"file_format": "spss", "label_sets": {"x": [[float("nan"), "a"]]}},
    ],
)
def test_invalid_metadata_is_refused(fields):
    with pytest.raises(InputError, match=r"^metadata"):
        FileMetadata.from_dict(fields)
