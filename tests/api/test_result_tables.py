"""A result's tables, and its comparisons of levels and methods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import o3plot

from ..support import get_flag_scores, make_messy
from ..support.regression import make_survey


def get_flagged_cells(grid):
    """Return {(subset, case): code} for the flagged cells of `grid`."""
    return {(subset, case): code for subset, row in grid.iterrows() for case, code in row.items() if code > 0}


def test_the_tables_agree_with_the_flags(crime_result):
    flags = crime_result.to_frame()
    assert crime_result.cases.subsets.to_dict() == flags.case.value_counts().to_dict()
    assert crime_result.cases.smallest.map(len).to_dict() == flags.groupby("case")["size"].min().to_dict()
    subsets = crime_result.subsets
    assert len(subsets) == 127
    counts = {subset: count for subset, count in zip(subsets.variables, subsets.outliers) if count}
    assert counts == flags.variables.value_counts().to_dict()
    expected_count = sum("murder" in subset for subset in set(flags.variables))
    assert crime_result.variables.subsets["murder"] == expected_count


def test_the_variables_table_matches_pandas():
    frame = pd.DataFrame(make_messy(2), columns=list("abcd")).eval("e = a + b / 20")
    result = o3plot.detect(frame, variables=list(frame))
    variables = result.variables
    correlations = frame.corr().mask(np.eye(5, dtype=bool))
    assert variables["count"].tolist() == frame.count().tolist()
    assert variables.missing.tolist() == frame.isna().sum().tolist()
    assert (
        variables[["minimum", "maximum"]].to_numpy().tolist()
        == frame.agg(["min", "max"]).T.to_numpy().tolist()
    )
    assert variables.correlated_with.tolist() == correlations.abs().idxmax().tolist()
    assert variables.strongest_correlation.abs().tolist() == pytest.approx(correlations.abs().max().tolist())


def test_scores_are_sorted_and_agree_with_their_cutoff_and_p_value(crime_result):
    scores = crime_result.scores(["murder", "urban"])
    assert scores.score.is_monotonic_decreasing
    assert scores.p_value.tolist() == pytest.approx(stats.chi2.sf(scores.score, 2))
    assert ((scores.score > scores.cutoff) == (scores.status == "flagged")).all()
    assert scores.index.tolist() == o3plot.load_example().index[scores.row].tolist()


def test_a_result_is_independent_of_the_callers_data_and_survives_pickling(table_t):
    result = o3plot.detect(table_t, "mahalanobis")
    table_t.iloc[:] = 0.0
    assert pickle.loads(pickle.dumps(result)).scores().score.iloc[0] == pytest.approx(26.731, abs=5e-4)
    assert result.annotated().b[4] == 25


@pytest.mark.parametrize(
    "detector_class",
    [
        o3plot.HDoutliers,
        o3plot.Mahalanobis,
        o3plot.BACON,
        o3plot.MCD,
        o3plot.DDC,
        o3plot.PCS,
        o3plot.AdjustedOutlyingness,
    ],
)
def test_levels_equal_separate_runs_and_the_grid_shows_the_strictest(detector_class):
    x = make_messy(1, n=150)
    levels = [0.01, 0.2, 0.05, 0.1]
    combined_result = o3plot.detect(x, detector_class(levels))
    expected = {}
    for rank, alpha in enumerate(sorted(levels, reverse=True), 1):
        separate_scores = get_flag_scores(o3plot.detect(x, detector_class(alpha)))
        assert get_flag_scores(combined_result.select(alpha=alpha)) == separate_scores
        expected |= dict.fromkeys(separate_scores, rank)
    grid = combined_result.grid(view="full")
    assert get_flagged_cells(grid) == expected


def test_agreement_ignores_the_subsets_that_a_method_could_not_test():
    x = make_messy(1, n=150)
    result = o3plot.detect(x, {"near": "mahalanobis", "cells": o3plot.PCS(0.05)})
    near_cells, pcs_cells = (set(get_flag_scores(result.select(detector=name))) for name in ("near", "cells"))
    assert any(len(subset) == 1 for subset, _ in near_cells)
    comparable_cells = {cell for cell in near_cells if len(cell[0]) > 1}
    assert result.agreement().loc["near", "cells"] == pytest.approx(
        len(comparable_cells & pcs_cells) / len(comparable_cells | pcs_cells)
    )
    assert result.methods[["flags", "subsets_tested"]].to_numpy().tolist() == [
        [len(near_cells), 15],
        [len(pcs_cells), 11],
    ]
    assert result.subsets.outliers_cells.isna().tolist() == (result.subsets["size"] == 1).tolist()
    grid = result.grid(view="full")
    for subset, row in grid.iterrows():
        for case, value in row.dropna().items():
            assert value == ((subset, case) in near_cells) + 2 * ((subset, case) in pcs_cells)
    assert "of 1" in [text.get_text() for text in result.plot().texts]


def test_the_grid_counts_methods_and_applies_min_methods():
    result = o3plot.detect(make_messy(0), ["mahalanobis", "mcd", "bacon", "mcd"])
    method_counts = result.to_frame().groupby(["variables", "case"]).size()
    assert result.methods.index.tolist() == ["mahalanobis", "mcd", "bacon", "mcd_2"]
    for min_methods in (1, 3):
        grid = result.grid(view="full", min_methods=min_methods)
        assert get_flagged_cells(grid) == method_counts[method_counts >= min_methods].to_dict()


def test_a_case_without_the_response_is_not_tested(table_t):
    result = o3plot.detect(
        table_t.assign(y=table_t.a.where(table_t.a != 5) + table_t.b % 4),
        [o3plot.CooksDistance("y"), "mahalanobis"],
    )
    assert result.variables.index.tolist() == ["a", "b"]
    assert result.scores().loc[4].set_index("detector").status.to_dict() == {
        "cooks": "not tested",
        "mahalanobis": "flagged",
    }


def test_annotated_keeps_the_data_and_distinguishes_untested_from_clear():
    survey = make_survey()
    survey.loc["p3", ["y", "x", "hours worked"]] = np.nan
    result = o3plot.detect(survey.assign(o3_status="mine"), "mahalanobis")
    annotated = result.annotated()
    pd.testing.assert_frame_equal(annotated[survey.columns], survey)
    assert set(annotated.o3_status) == {"mine"}
    assert annotated.o3_status_new.head(5).tolist() == ["flagged", "flagged", "clear", "not tested", "clear"]
    assert annotated.o3_status_together.head(5).tolist() == [
        "flagged",
        "not tested",
        "clear",
        "not tested",
        "clear",
    ]
    np.testing.assert_array_equal(annotated.o3_score_together, result.scores().score[survey.index])
