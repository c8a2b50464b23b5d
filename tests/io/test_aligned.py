"""Aligned text with empty cells."""

import numpy as np
import pandas as pd
import pytest

import o3plot


@pytest.mark.parametrize("seed", range(10))
def test_alignment_locates_empty_cells(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(50, 30, (20, 3)).round(1), columns=["age", "weight", "x"])
    for row in rng.choice(20, 5, replace=False):
        frame.iloc[row, rng.integers(3)] = np.nan
    frame.insert(0, "town", [f"New Town{i}" if seed % 2 and i % 3 else f"T{i}" for i in range(20)])
    rows = [list(frame), *frame.astype(object).fillna("").to_numpy()]
    align = "<>"[seed // 2 % 2]
    lines = [f"{row[0]:<12}" + "".join(f"{cell!s:{align}9}" for cell in row[1:]) for row in rows]
    (tmp_path / "t.txt").write_text("\n".join(line.rstrip() for line in lines))
    pd.testing.assert_frame_equal(o3plot.read_table(tmp_path / "t.txt"), frame)


def test_unaligned_short_row_is_refused_with_the_cause(tmp_path):
    (tmp_path / "t.txt").write_text("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n")
    with pytest.raises(o3plot.InputError, match=r"Line 3 .* does not show which cell is empty. Write NA"):
        o3plot.read_table(tmp_path / "t.txt")


def test_cleaned_table_keeps_the_alignment(tmp_path):
    text = "id   x      y\nP1   1.5    20\nP2          21\nP3   250.0  23\nP4   1.7    22\nP5   1.9    25\n"
    (tmp_path / "t.txt").write_text(text)
    lines = [
        ["P3", "x", 250, "correct", 2.5],
        ["P2", "y", 21, "correct", 24],
        ["P4", "x", 1.7, "missing", None],
    ]
    decisions = pd.DataFrame(lines, columns=["case", "variable", "value", "decision", "new_value"])
    result = o3plot.detect(tmp_path / "t.txt", "boxplot", decisions=decisions)
    o3plot.write_table(result.cleaned(), tmp_path / "clean.txt")
    expected = text.replace("250.0", "2.5  ").replace("21", "24").replace("1.7", "NA ")
    assert (tmp_path / "clean.txt").read_text() == expected
