"""Independence of a Source from its file, its caller and other threads."""

import datetime as dt
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl

from o3plot import read_table
from o3plot.io.read import to_source

from ...support.sample_files import make_measurements


def test_raw_cells_do_not_need_the_file(write_file):
    path = write_file("x,version,n,gaps,mixed,ok\n1.50,1.10,1,1,5,TRUE\n2,1.1,2,,5.5,FALSE\n")
    source = pickle.loads(pickle.dumps(to_source(path)))
    path.unlink()
    raw_frame = source.get_raw_frame(["x"])
    assert raw_frame.to_csv(index=False).split()[1:] == ["1.5,1.10,1,1,5,TRUE", "2.0,1.1,2,,5.5,FALSE"]
    assert raw_frame.n.dtype.kind == raw_frame.gaps.dtype.kind == "i"


def test_polars_types_survive_without_pyarrow(monkeypatch):
    data = pl.DataFrame(
        {
            "code": pl.Series(["1", None], dtype=pl.Categorical),
            "size": pl.Series(["S", "L"], dtype=pl.Enum(["S", "M", "L"])),
            "when": pl.Series([dt.datetime(2020, 1, 1, 12), None]).dt.replace_time_zone("Europe/Berlin"),
            "id": [1234567890123456789, None],
            "list": [[1, 2], []],
            "struct": [{"a": 1, "b": 2}, None],
        }
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    frame = to_source(data.lazy()).frame
    assert frame.code.dtype == "category"
    assert frame["size"].cat.categories.tolist() == ["S", "M", "L"]
    assert str(frame.when[0]) == "2020-01-01 12:00:00+01:00"
    assert [frame[name][0] for name in ("id", "list", "struct")] == [
        1234567890123456789,
        [1, 2],
        {"a": 1, "b": 2},
    ]


def test_returned_frame_is_writable(write_rows):
    frame = read_table(write_rows([["name", "x", "n"], ["A", 1.5, 1], ["B", 2.5, 2]]))
    frame.iloc[0] = ["C", 7.5, 3]
    assert frame.to_numpy().tolist() == [["C", 7.5, 3], ["B", 2.5, 2]]


def test_input_data_is_copied():
    array = np.ones((3, 2))
    sources = [to_source(data) for data in (array, pd.DataFrame(array, copy=False), {"a": array[:, 0]})]
    array[:] = 0
    assert all(source.origin is None and source.frame.eq(1).all(axis=None) for source in sources)


def test_concurrent_reads_preserve_the_warning_filters(write_rows):
    path = write_rows(make_measurements()[1])
    read_table(path)
    initial_filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(map(len, pool.map(read_table, [path] * 16))) == {30}
    assert warnings.filters == initial_filters
