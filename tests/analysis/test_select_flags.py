"""Selections of a result's flags."""

import pandas as pd
import pytest

from o3plot import InputError


def test_select_keeps_the_matching_flags(crime_result):
    flags = crime_result.to_frame()
    for options, keep_mask in [
        ({"cases": "Hawaii"}, flags.case == "Hawaii"),
        ({"size": [2, 3]}, flags["size"].isin([2, 3])),
        ({"variables": ["white", "poverty"]}, flags.variables.map({"white", "poverty"}.issuperset)),
        ({"containing": ["white", "urban"]}, flags.variables.map({"white", "urban"}.issubset)),
        ({"top": 1}, flags.case == crime_result.cases.index[0]),
    ]:
        selection = crime_result.select(**options)
        pd.testing.assert_frame_equal(selection.to_frame(), flags[keep_mask].reset_index(drop=True))
        assert "Selected" in selection.summary()
        assert "Selected" in selection.caption()
    assert "No outliers" not in crime_result.select(cases="Ohio").summary()
    assert crime_result.select(top=1).annotated().o3_status[["Hawaii", "Ohio"]].tolist() == [
        "not selected",
        "clear",
    ]
    with pytest.raises(InputError, match="no subsets of size 9"):
        crime_result.select(size=9)
