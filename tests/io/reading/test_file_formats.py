"""Format selection by extension, and the types of SPSS, Stata and Parquet files."""

import datetime as dt
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import o3plot
from o3plot import InputError, read_table

from ...support.sample_files import CLEAN_CSV


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "parquet"])
def test_wrong_extension_is_rejected(write_file, suffix):
    with pytest.raises(InputError, match=f"table.{suffix}"):
        read_table(write_file(CLEAN_CSV, f"table.{suffix}"))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "sav", "dta", "parquet"])
def test_every_format_gives_the_same_flags_and_labels(table_t, tmp_path, suffix):
    table_t.loc[1, "b"] = np.nan
    frame = table_t.assign(ID=np.arange(101.0, 131))
    path = tmp_path / f"t.{suffix}"
    writers = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "parquet": pd.DataFrame.to_parquet}
    writers.get(suffix, o3plot.write_table)(frame, str(path))
    for data, labels in [(path, None), (read_table(path), "ID")]:
        result = o3plot.detect(data, o3plot.Mahalanobis(alpha=0.001), labels=labels)
        assert result.to_frame()[["case", "variables"]].to_numpy().tolist() == [[105, ("a", "b")]]
        assert result.to_frame().score.tolist() == pytest.approx([25.869], abs=1e-3)


def test_spss_declared_missing_values_become_nan(tmp_path):
    labels = {"q": {1: "never", 5: "always", 99: "refused"}}
    frame = pd.DataFrame({"q": [1.0, 5, 99, 3]})
    pyreadstat.write_sav(frame, tmp_path / "s.sav", variable_value_labels=labels, missing_ranges={"q": [99]})
    np.testing.assert_array_equal(read_table(tmp_path / "s.sav").q, [1, 5, np.nan, 3])


def test_missing_dependency_error_gives_the_install_command(write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r'pip install "\.\[spss\]"'):
        read_table(write_file("?", "table.sav"))


@pytest.mark.parametrize(
    ("suffix", "display", "value", "expected"),
    [
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%th", 121, "2020-07-01"),
        ("dta", "%tw", 3121, "2020-01-08"),
        ("dta", "%ty", 2020, "2020-01-01"),
        ("dta", "%td", -1, "1959-12-31"),
        ("dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("dta", "%tc", 90_000_000, "1960-01-02 01:00"),
        *(
            ("sav", display, (dt.date(2020, 1, 1) - dt.date(1582, 10, 14)).total_seconds(), "2020-01-01")
            for display in ("MOYR8", "QYR8", "WKYR10", "EDATE10", "DATETIME20")
        ),
        ("sav", "TIME8", 30 * 3600, pd.Timedelta(hours=30)),
    ],
)
def test_stata_and_spss_dates_are_converted(tmp_path, suffix, display, value, expected):
    path = tmp_path / f"d.{suffix}"
    write = getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame({"when": [value, np.nan]}), path, variable_format={"when": display})
    assert read_table(path).when.tolist() == [
        pd.Timestamp(expected) if isinstance(expected, str) else expected,
        pd.NaT,
    ]


def test_spss_encoding_is_validated(tmp_path):
    for suffix in ("sav", "por"):
        getattr(pyreadstat, f"write_{suffix}")(pd.DataFrame({"X": [1.0, 2]}), tmp_path / f"s.{suffix}")
    assert read_table(tmp_path / "s.sav", encoding="latin-1").equals(read_table(tmp_path / "s.por"))
    for name, encoding in [("s.sav", "nonsense"), ("s.por", "utf-8")]:
        with pytest.raises(InputError, match="encoding"):
            read_table(tmp_path / name, encoding=encoding)


def test_parquet_keeps_its_index_and_long_ids(tmp_path):
    pd.DataFrame({"x": [1.5, 2]}, pd.Index(["A", "B"], name="town")).to_parquet(tmp_path / "i.parquet")
    assert read_table(tmp_path / "i.parquet").index.tolist() == ["A", "B"]
    pq.write_table(pa.table({"id": [1234567890123456789, None]}), tmp_path / "n.parquet")
    assert read_table(tmp_path / "n.parquet").id.tolist() == [1234567890123456789, pd.NA]
