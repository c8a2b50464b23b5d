"""The schema table is a stored format, and a bad entry names its line."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import o3plot
from o3plot import InputError

from ..support import ROOT


def make_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(10, 50, 60), "NA": rng.integers(10, 50, 60)})
    table["-x, y"] = table["a"] - table["NA"]
    table["ward"] = np.resize(["east, upper", "b;c", "007"], 60)
    table["pain"] = np.resize(["mild", "severe", "none at all", "mild"], 60)
    table.loc[3, "a"] = -9
    table.loc[4, "ward"] = "east"
    table.loc[5, "-x, y"] = 500
    return table


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_version_1_is_read_and_written_again(suffix, tmp_path):
    """Never regenerate these fixtures."""
    result = o3plot.detect(make_table(), schema=ROOT / f"tests/data/schema_version1{suffix}")
    assert result.schema["role"].tolist() == ["measurement", "measurement", "derived", "category", "rating"]
    assert result.schema.loc[0, ["min", "max", "missing_codes", "label"]].tolist() == [0, 99.5, "-9", "Age"]
    assert list(result.variables.index) == ["a", "NA", "pain"]
    assert sorted(result.queries[["row", "kind"]].to_numpy().tolist()) == [[4, "invalid"], [5, "rule"]]
    o3plot.write_table(result.schema, tmp_path / f"schema{suffix}")
    repeated = o3plot.detect(make_table(), schema=tmp_path / f"schema{suffix}")
    pd.testing.assert_frame_equal(repeated.schema, result.schema)


@pytest.mark.parametrize(
    "text",
    [
        "Column,Role\nNA,Ignored\n",
        "column;role;notes\nNA;ignored;asked\n;;\n",
        "\ufeffcolumn,role\r\na,\r\nNA,ignored\r\n",
    ],
)
def test_a_partial_table_is_read(text, tmp_path):
    (path := tmp_path / "schema.csv").write_text(text, newline="")
    assert list(o3plot.detect(make_table(), schema=path).variables.index) == ["a", "-x, y"]


@pytest.mark.parametrize(
    ("line", "term"),
    [
        ("b,,,,,", "'b'"),
        ("NA,,,,,", "twice"),
        ("a,measure,,,,", "measure"),
        ("a,derived,,,,", "no formula"),
        ("a,category,NA + 1,,,", "must be derived"),
        ("a,,NA + d,,,", "'d'"),
        ("a,,ward + 1,,,", "ward"),
        ("a,,,9,1,", "backwards"),
        ("a,,,low,,", "'low'"),
        ("ward,measurement,,,,", "text"),
        ("pain,rating,,,,", "levels"),
        ("a,,,,,yes", "required"),
    ],
)
def test_a_bad_entry_names_its_line(line, term, tmp_path):
    (path := tmp_path / "schema.csv").write_text(
        f"column,role,formula,min,max,required\nNA,measurement,,,,\n{line}\n"
    )
    with pytest.raises(InputError, match=f"Line 3 .*{term}"):
        o3plot.detect(make_table(), schema=path)


def test_value_labels_give_roles(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 4, (90, 3)), columns=["v1", "v2", "v3"]).astype(float)
    labels = {"v1": {1: "north", 2: "east", 3: "west"}, "v2": {1: "Never", 2: "Sometimes", 3: "Always"}}
    pyreadstat.write_sav(
        table, tmp_path / "survey.sav", variable_value_labels=labels, column_labels={"v3": "Rooms"}
    )
    schema = o3plot.detect(tmp_path / "survey.sav").schema
    assert schema[["role", "source", "label"]].to_numpy().tolist() == [
        ["category", "metadata", None],
        ["rating", "metadata", None],
        ["measurement", "inferred", "Rooms"],
    ]
