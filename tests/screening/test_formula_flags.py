"""The scores, explanations and stored form of a result with violated formulas."""

import numpy as np
import pandas as pd
import pytest

import o3plot

SUBSET = ["a", "b", "total"]


@pytest.fixture(scope="module")
def result():
    """Return a result whose row 7 has a wrong derived cell, and whose row 20 has a wrong operand."""
    rng = np.random.default_rng(0)
    values = [50, 70, 90] + 5 * rng.normal(size=(120, 1)) + 3 * rng.normal(size=(120, 3))
    frame = pd.DataFrame(values.round(1), columns=list("abc"))
    frame["total"] = (frame["a"] + frame["b"]).round(1)
    frame.loc[7, "total"] += 9
    frame.loc[20, "a"] += 60
    return o3plot.detect(frame)


def test_every_violation_has_a_positive_score(result):
    assert result.cases["variable"].to_dict() == {7: "total", 20: "a"}
    scores = result.scores(SUBSET)["score"]
    assert set(scores.index[scores > 0]) == {7, 20}


@pytest.mark.parametrize(("row", "variable", "error"), [(7, "total", 9), (20, "a", 60)])
def test_violating_cell_has_exact_expectation_and_no_conditional_z(result, row, variable, error):
    cell = result.explain(row).values.loc[variable]
    assert cell["value"] - cell["expected"] == pytest.approx(error)
    assert np.isnan(cell["z_given_rest"])


def test_loaded_result_has_the_same_scores(result, tmp_path):
    result.save(tmp_path / "result.o3")
    pd.testing.assert_frame_equal(o3plot.load(tmp_path / "result.o3").scores(SUBSET), result.scores(SUBSET))
