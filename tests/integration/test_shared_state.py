"""No call depends on hidden state, or changes global state."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import pandas as pd
import pytest

import o3plot


def test_read_table_returns_a_plain_frame(table_t, tmp_path):
    table_t.assign(name=[f"n{i}" for i in range(30)]).to_csv(tmp_path / "t.csv", index=False)
    frame = o3plot.read_table(tmp_path / "t.csv")
    assert not frame.attrs
    assert o3plot.detect(frame).summary() == o3plot.detect(pd.read_csv(tmp_path / "t.csv")).summary()


def test_input_protection_applies_only_to_the_tables_of_a_result(table_t, tmp_path):
    path = tmp_path / "t.csv"
    o3plot.write_table(table_t, path)
    result = o3plot.detect(path)
    with pytest.raises(o3plot.InputError, match="input file"):
        o3plot.write_table(result.cases, path)
    o3plot.write_table(table_t.head(20), path)
    assert len(o3plot.read_table(path)) == 20


@pytest.mark.slow
def test_concurrent_writes_leave_global_settings_unchanged(crime_result, tmp_path):
    def write_outputs(number):
        crime_result.save(tmp_path / f"{number}.svg")
        crime_result.save(tmp_path / f"{number}.o3")
        for suffix in ("csv", "xlsx"):
            o3plot.write_table(crime_result.annotated(), tmp_path / f"{number}.{suffix}")
            assert len(o3plot.read_table(tmp_path / f"{number}.{suffix}")) == 51
        return (tmp_path / f"{number}.svg").read_bytes(), o3plot.load(tmp_path / f"{number}.o3").summary()

    expected = write_outputs("first")  # Libraries may add filters as they are imported.
    before = dict(mpl.rcParams), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_outputs, range(16))) == {expected}
    assert (dict(mpl.rcParams), list(warnings.filters)) == before
