"""Results that `O3Result.from_frame` builds from imported flags."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError, O3Result

from ..support import ROOT, get_flag_scores

AWKWARD = ROOT / "tests/data/awkward"


def test_flags_follow_their_labels_into_a_sorted_table():
    flags = pd.read_csv(AWKWARD / "flags.csv")
    result = O3Result.from_frame(flags, AWKWARD / "named_sorted.csv")
    assert set(result.cases.index) == {"Anna", "Ben", "Di"}
    assert result.cases.value["Anna"] == 251.5
    with pytest.raises(InputError, match=r"do not match.*labels="):
        O3Result.from_frame(flags, pd.read_csv(AWKWARD / "named_sorted.csv"))


def test_duplicate_labels_are_matched_by_row_or_refused(table_t):
    table_t.index = ["twin" if row in (4, 9) else f"p{row}" for row in range(30)]
    flags = o3plot.detect(table_t, "mahalanobis").to_frame()
    assert O3Result.from_frame(flags, table_t).cases.row.tolist() == [4]
    with pytest.raises(InputError, match="2 cases have the label 'twin'"):
        O3Result.from_frame(flags, table_t[::-1])


def test_imported_flags_claim_nothing_about_what_was_tested():
    data = o3plot.load_example().iloc[:, :6]
    result = o3plot.detect(data, ["mahalanobis", o3plot.DDC(0.05)])
    imported = O3Result.from_frame(result.to_frame(), data)
    assert get_flag_scores(imported) == get_flag_scores(result)
    statuses = {*imported.scores("white").status, *imported.annotated().o3_status, *imported.subsets.status}
    assert statuses == {"flagged", "not flagged"}
    assert imported.subsets.outliers_ddc[imported.subsets["size"] == 1].isna().all()
    assert imported.subsets.tested.isna().all() and imported.methods.subsets_tested.isna().all()


def test_imported_flags_add_their_categories_and_keep_sentinel_values():
    result = o3plot.detect(AWKWARD / "categorical.csv", variables=["role", "age"])
    assert (
        get_flag_scores(O3Result.from_frame(result.to_frame(), AWKWARD / "categorical.csv"))
        == get_flag_scores(result)
        != {}
    )
    coded = pd.read_csv(AWKWARD / "minus999.csv")
    flags = pd.DataFrame({"row": np.flatnonzero(coded.temp == -999), "variables": "temp"})
    assert set(O3Result.from_frame(flags, coded).cases.value) == {-999}
