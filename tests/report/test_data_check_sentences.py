"""The wording of invalid values, decisions, gross errors and omitted columns."""

import numpy as np
import pandas as pd

import o3plot

from ..support import ROOT, get_data_path, make_gaussian
from ..support.results import fill_decisions

AGE_RULE = {"age": (18, 110)}
DECISIONS = {3: ("correct", 25, "=1+1"), 10: ("keep", None, "confirmed"), 20: ("exclude", None, "withdrew")}


def test_invalid_value_is_described_with_its_rule(trial):
    result = o3plot.detect(trial, valid=AGE_RULE)
    assert "P003: age is 250, but must be from 18 to 110" in result.summary()
    assert (
        "no missing values. We required age to be from 18 to 110. We left 1 invalid"
        in result.methods_paragraph()
    )


def test_methods_paragraph_counts_the_decisions(trial):
    queries = fill_decisions(o3plot.detect(trial, valid=AGE_RULE).queries, DECISIONS)
    final = o3plot.detect(trial, valid=AGE_RULE, decisions=queries)
    assert (
        "We required age to be from 18 to 110. We queried 3 values in 3 cases: 1 was corrected (=1+1), 1 was "
        "kept (confirmed) and 1 was in an excluded case. We excluded 1 case (P020; withdrew), which left 119."
    ) in final.methods_paragraph()
    assert "There were no missing values" in final.methods_paragraph()
    assert f"Robust is o3plot's own rule (version {o3plot.__version__})" in final.methods_paragraph()
    assert final.excluded()["reason"].to_dict() == {"P020": "Excluded by decision: withdrew."}


def test_infinite_bound_is_described_as_one_sided():
    frame = pd.DataFrame({"x": np.linspace(-1, 9, 30), "y": np.linspace(9, 1, 30) ** 2})
    text = o3plot.detect(frame, valid={"x": (0, np.inf), "y": (-np.inf, 90)}).methods_paragraph()
    assert "We required x to be at least 0; and y to be at most 90." in text


def test_methods_paragraph_describes_duplicates_and_corrections_that_are_queried_again():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 5, (80, 3)).round(3), columns=list("xyz")).assign(id=range(100, 180))
    frame["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 80), "D")
    frame.loc[3, "seen"] = pd.Timestamp("1924-03-01")
    frame.loc[5, "x"] = 500
    frame = pd.concat([frame, frame[10:12]], ignore_index=True)
    sheet = o3plot.detect(frame, labels="id").queries.set_index("row", drop=False)
    sheet.loc[3, ["decision", "new_value"]] = "correct", "2024-03-01"
    sheet.loc[5, ["decision", "new_value"]] = "correct", 400
    sheet.loc[80, ["decision", "reason"]] = "keep", "twins"
    final = o3plot.detect(frame, labels="id", decisions=sheet.reset_index(drop=True))
    assert final.cleaned().seen[3] == pd.Timestamp("2024-03-01")
    assert (
        "2 were corrected. Of the corrected values, 1 was queried again and left undecided. We kept 1 case "
        "that repeated another (twins). We left undecided 1 case that repeated another."
    ) in final.methods_paragraph()


def test_summary_suggests_a_unit_error():
    summary = o3plot.detect(get_data_path("two_units")).summary()
    assert "30 cases have height about 2.5 times the rest: another unit?" in summary


def test_summary_names_the_level_that_separates_a_cluster():
    frame = pd.DataFrame(make_gaussian(200, 2), columns=["a", "b"])
    frame["x"] = np.repeat([10.0, 1000.0], [140, 60]) + make_gaussian(200, 1, 1)[:, 0]
    frame["site"] = np.repeat(["north", "south"], [140, 60])
    assert "all with site = south" in o3plot.detect(frame).summary()


def test_note_names_an_ignored_column(table_t):
    result = o3plot.detect(table_t.assign(weight=table_t.a**3), "mahalanobis", ignore="weight")
    assert "Left out (ignored): weight." in result.notes


def test_explanation_formats_a_far_date():
    path = ROOT / "tests/data/awkward/times.parquet"
    result = o3plot.detect(path, variables=["when", "meter", "temp", "wait"])
    assert "when is 1921-04-10, far before" in str(result.explain(40))
