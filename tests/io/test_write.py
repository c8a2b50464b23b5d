"""Writing tables: cell values, atomic replacement and the protection of existing files."""

import csv
import datetime as dt
import errno
import os
from contextlib import nullcontext
from decimal import Decimal
from itertools import combinations
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import o3plot
from o3plot import InputError
from o3plot.io.escaping import split_subset, unescape_formula
from o3plot.io.read import read_flags
from o3plot.io.write import TABLE_FORMATS, validate_output_path, write_files


def test_exported_text_stays_text(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "+cmd", "{=A1}", "https://example.org", "-5", "Düren"]
    frame = pd.DataFrame({"=head": range(-7, 0)}, pd.Index(labels, name="case"))
    o3plot.write_table(frame, tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in column] == [
        (label, "s", None) for label in labels
    ]
    o3plot.write_table(frame, tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [["case", "'=head"], ["'=1+1", "-7"]]
    assert [row[0] for row in rows[2:]] == ["'@SUM(A1)", "'+cmd", *labels[3:]]


def test_the_input_is_never_overwritten(table_t, tmp_path):
    path = tmp_path / "t.csv"
    table_t.to_csv(path, index=False)
    before = path.read_bytes()
    result = o3plot.detect(path, "mahalanobis")
    (tmp_path / "alias.csv").hardlink_to(path)
    tables = [
        result.annotated(),
        result.to_frame(),
        result.cases,
        result.scores(),
        result.excluded("anywhere"),
    ]
    tables += [
        result.variables,
        result.subsets,
        result.methods,
        result.grid(),
        result.refit("a ~ b", "anywhere").coefficients,
    ]
    for table in tables:
        for target in (path, tmp_path / "alias.csv"):
            with pytest.raises(InputError, match="input file"):
                o3plot.write_table(table, target)
    assert path.read_bytes() == before


def test_user_frame_may_replace_an_analyzed_file(table_t, tmp_path):
    o3plot.write_table(table_t, tmp_path / "t.csv")
    o3plot.detect(tmp_path / "t.csv", "mahalanobis")
    o3plot.write_table(table_t.head(9), tmp_path / "t.csv")
    assert len(o3plot.read_table(tmp_path / "t.csv")) == 9


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (1234567890123456789, "1234567890123456789"),
        (123456789012345, 123456789012345),
        (Decimal("1.5"), 1.5),
        (np.inf, "inf"),
        (True, True),
        (pd.Timestamp("1850-06-01"), "1850-06-01"),
        (pd.Timestamp("1900-01-01"), "1900-01-01"),
        (pd.Timestamp("2020-01-02 03:04:05"), dt.datetime(2020, 1, 2, 3, 4, 5)),
        (pd.Timestamp("2020-01-02 03:04", tz="Europe/Berlin"), "2020-01-02 03:04:00+01:00"),
        (dt.time(3, 4), dt.time(3, 4)),
        (pd.Timedelta(hours=30), dt.timedelta(hours=30)),
        (pd.Timedelta(hours=-1), "-1 days +23:00:00"),
        (pd.Period("2020-03"), "2020-03"),
        ([1, 2], "[1, 2]"),
        ({"a": np.array([1, 2])}, '{"a": [1, 2]}'),
        ("<r>&</r>", "<r>&</r>"),
    ],
    ids=str,
)
def test_every_value_reaches_the_worksheet(tmp_path, value, cell):
    o3plot.write_table(pd.DataFrame({"v": [value]}), tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].value == cell


def test_a_cell_too_long_for_a_worksheet_is_named(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "comment": ["ok", "x" * 40_000, "fine"]})
    with pytest.raises(InputError, match="'comment' has 40,000 characters in row 3"):
        o3plot.write_table(frame, tmp_path / "t.xlsx")
    o3plot.write_table(frame, tmp_path / "t.csv")
    assert o3plot.read_table(tmp_path / "t.csv").equals(frame)
    assert os.listdir(tmp_path) == ["t.csv"]


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "no table"), (["a/b"], "named 'a/b'"), (["x" * 32], "31"), (["Data", "data"], "named 'data'")],
)
def test_invalid_worksheet_names_are_refused(table_t, tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        o3plot.write_table(dict.fromkeys(names, table_t), tmp_path / "t.xlsx")


def test_a_full_disk_replaces_no_file(tmp_path, monkeypatch):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    write_files(dict.fromkeys(paths, b"old"))
    write = Path.write_bytes

    def write_until_full(path, content):
        write(path, content[:5])
        if len(content) > 5:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(InputError, match=r"b\.csv.*No space"):
        write_files(dict(zip(paths, [b"new", b"too much"])))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == dict.fromkeys(paths, b"old")


def test_path_validation_detects_a_read_only_disk(tmp_path, monkeypatch):
    def raise_read_only(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", raise_read_only)
        with pytest.raises(InputError, match="Read-only"):
            validate_output_path(tmp_path / "t.csv", TABLE_FORMATS)


@pytest.mark.parametrize("suffix", TABLE_FORMATS)
def test_flags_read_back_exactly(tmp_path, suffix):
    names = ["-log(p)", "a", "b", "a+b", 1, '"q"', "CD4+", " x", "NA"]
    subsets = [subset for size in (1, 2, 3) for subset in combinations(names, size)]
    labels = ["007", "NA", "=1+1", "1.10", "-", "Total", " padded", "+49 170 1234", "TRUE", "5"]
    flags = pd.DataFrame({"case": np.resize(labels, len(subsets)), "variables": subsets, "detector": "1"})
    flags = flags.assign(size=list(map(len, subsets)), score=np.random.default_rng(0).random(len(subsets)))
    o3plot.write_table(flags, tmp_path / f"f{suffix}")
    restored = read_flags(tmp_path / f"f{suffix}")
    assert restored.case.map(unescape_formula).tolist() == flags.case.tolist()
    assert [
        tuple(split_subset(text, names, k)) for text, k in zip(restored.variables, restored["size"])
    ] == subsets
    assert set(restored.detector) == {"1"}
    # A worksheet is written with 16 digits.
    np.testing.assert_allclose(restored.score, flags.score, rtol=1e-15 if suffix == ".xlsx" else 0)


@pytest.mark.parametrize(
    ("existing", "queries_error", "other_error"),
    [
        (b"\0\1", "may hold decisions", None),
        (b"x,y\n1,2\n", "no header row of a query sheet", None),
        (b"case,variable,value,decision\nA,x,1,\n", None, None),
        (b"case,variable,value,decision,asked\nA,x,1,,Monday\n", "your own entries in asked", "in asked"),
        (b"case,variable,value,decision\nA,x,1,keep\n", None, "query sheet with 1 filled-in line"),
        (b"case,variable,value,decision\nA,x,1,missing\n", "the new sheet lacks", "query sheet"),
    ],
)
def test_table_replaces_a_file_only_if_no_decision_is_lost(tmp_path, existing, queries_error, other_error):
    queries = pd.DataFrame({"case": ["A"], "variable": "x", "value": 1, "decision": "keep"})
    path = tmp_path / "q.csv"
    for table, error_pattern in [(queries, queries_error), (queries[["value"]], other_error)]:
        path.write_bytes(existing)
        with pytest.raises(InputError, match=error_pattern) if error_pattern else nullcontext():
            o3plot.write_table(table, path)
        assert path.read_bytes() == (existing if error_pattern else table.to_csv(index=False).encode())


def test_unquoted_subsets_are_split():
    names = ["CD4", "CD8", "CD4+CD8", "-logP"]
    assert split_subset("CD4+CD8", names, 1) == ["CD4+CD8"]
    assert split_subset("CD4+CD8", names, 2) == ["CD4", "CD8"]
    assert split_subset("CD4+CD4+CD8", names) == ["CD4", "CD4+CD8"]
    assert split_subset("'-logP + CD4", names) == ["-logP", "CD4"]
    with pytest.raises(InputError, match="could be"):
        split_subset("CD4+CD8", names)
    with pytest.raises(InputError, match="Unknown variable 'CD9'"):
        split_subset("CD4+CD9", names)


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_a_lone_carriage_return_stays_in_its_cell(tmp_path, suffix):
    frame = pd.DataFrame({"remark": ["one\rtwo", "three"], "x": [1, 2]})
    o3plot.write_table(frame, tmp_path / f"t{suffix}")
    assert o3plot.read_table(tmp_path / f"t{suffix}").to_dict() == frame.to_dict()
