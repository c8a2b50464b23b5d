"""Results that are built from imported flags."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError, O3Result


@pytest.mark.parametrize(
    "detector", [o3plot.Mahalanobis([0.01, 0.001]), ["mcd", "bacon"], o3plot.Boxplot([1, 3])], ids=str
)
def test_from_frame_restores_the_output_of_to_frame(detector, tmp_path):
    data = o3plot.load_example().rename(columns={"white": "a+b"})
    result = o3plot.detect(data, detector)
    o3plot.write_table(result.to_frame(), tmp_path / "flags.csv")
    for flags in (
        result.to_frame(),
        result.to_frame().drop(columns="row"),
        pd.read_csv(tmp_path / "flags.csv"),
    ):
        imported = O3Result.from_frame(flags, data)
        pd.testing.assert_frame_equal(imported.grid(view="full"), result.grid(view="full"))
        pd.testing.assert_frame_equal(imported.to_frame(), result.to_frame())


def test_from_frame_needs_only_rows_and_variables(table_t):
    result = O3Result.from_frame(pd.DataFrame({"row": [4], "variables": ["b+a"]}), table_t)
    assert result.scores().status.tolist() == ["flagged"] + ["not flagged"] * 29
    assert set(result.scores("a").status) == {"not tested"}
    assert result.explain(4).minimal == [("a", "b")]
    empty_result = O3Result.from_frame(pd.DataFrame({"row": [], "variables": []}), table_t)
    assert "no flags" in empty_result.plot().texts[0].get_text()
    with pytest.raises(InputError, match="computed elsewhere"):
        result.by_chance()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"row": [30], "variables": ["a"]}, "0 to 29"),
        ({"row": [1], "variables": ["a+c"]}, "'c'"),
        ({"row": [1]}, "variables"),
        ({"row": [1], "variables": ["b"]}, "lacks a value"),
    ],
)
def test_from_frame_rejects_invalid_flags(table_t, flags, message):
    table_t.loc[1, "b"] = np.nan
    with pytest.raises(InputError, match=message):
        O3Result.from_frame(pd.DataFrame(flags), table_t)
