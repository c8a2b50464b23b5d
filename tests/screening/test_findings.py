"""Findings, their reasons, and the table of queries."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.attribution.cell_attribution import CellAttribution
from o3plot.attribution.flag_attribution import get_signed_residual
from o3plot.screening.flag_causes import _compute_run_length

from ..support import assert_same_outputs, get_data_path, make_gaussian
from ..support.screening_tables import (
    make_floor_areas,
    make_kilns,
    make_messy_people,
    make_people,
)

COLUMNS = [
    "finding",
    "kind",
    "case",
    "row",
    "variable",
    "value",
    "expected",
    "problem",
    "decision",
    "new_value",
    "reason",
]


def test_a_clean_table_has_no_queries():
    result = o3plot.detect(make_people())
    assert result.queries.columns.tolist() == COLUMNS and result.queries.empty
    assert result.cases.empty and len(result.summary().split()) <= 60


def test_queries_list_the_rows_of_every_kind():
    result = o3plot.detect(make_messy_people())
    queries = result.queries
    assert queries.columns.drop("fingerprint").tolist() == COLUMNS
    assert queries.groupby("kind").row.apply(sorted).to_dict() == {
        "outlier": [50],
        "apart": list(range(40)),
        "code": list(range(60, 67)),
        "unreadable": [70],
    }
    assert queries.finding.is_monotonic_increasing and set(queries.finding) == {1, 2, 3, 4}
    assert queries.value.tolist() == [
        make_messy_people()[name][row] for row, name in zip(queries.row, queries.variable)
    ]
    assert queries[["decision", "new_value", "reason"]].isna().all(axis=None)
    status = result.annotated().o3_status
    assert status[[0, 50, 60, 70, 100]].tolist() == ["apart", "flagged", "not tested", "not tested", "clear"]


def test_cluster_status_is_consistent_across_outputs(tmp_path):
    result = o3plot.detect(make_messy_people())
    assert result.excluded("anywhere").row.tolist() == [50]
    assert result.excluded("raised").row.tolist() == [*range(40), 50]
    assert not set(result.nearest(50).row) & set(range(40))
    assert result.scores("height").status[3] == "apart" and result.scores("weight").status[3] == "clear"
    result.save(tmp_path / "run.o3")
    assert_same_outputs(o3plot.load(tmp_path / "run.o3"), result, tmp_path)


def test_selection_filters_the_queries():
    result = o3plot.detect(make_messy_people())
    assert result.select(cases=[3, 50]).queries.row.sort_values().tolist() == [3, 50]
    assert set(result.select(variables="weight").queries.variable) == {"weight"}


def test_two_wrong_values_have_two_rows_and_a_swap_is_named():
    frame = make_people()
    frame.loc[5, ["height", "weight"]] = frame.loc[5, ["weight", "height"]].tolist()
    frame.loc[9, ["height", "age"]] = 17.0, 444
    queries = o3plot.detect(frame).queries
    assert queries.groupby("row").variable.apply(sorted).to_dict() == {
        5: ["height", "weight"],
        9: ["age", "height"],
    }
    assert queries.groupby("row").finding.nunique().tolist() == [1, 1]
    assert queries.problem.str.contains("swapped").tolist() == (queries.row == 5).tolist()
    assert queries.problem[queries.value == 17].str.contains("about 10").all()


@pytest.mark.parametrize("seed", range(5))
def test_within_a_variable_the_more_extreme_value_is_first(seed):
    frame = make_people(seed=seed)
    frame.loc[:2, "weight"] = np.random.default_rng(seed).uniform(125, 190, 3)
    frame.loc[3] = frame.loc[0]
    queries = o3plot.detect(frame).queries.query("kind == 'outlier'")
    assert set(queries.row) == {0, 1, 2, 3} and set(queries.variable) == {"weight"}
    assert queries.value.is_monotonic_decreasing


def test_level_cause_is_ranked_after_an_error():
    frame = make_kilns()
    frame.loc[100, "zinc"] += 1.2
    result = o3plot.detect(frame)
    assert result.cases.row.tolist() == [100]
    assert result.queries.groupby("finding").row.apply(sorted).tolist() == [[100], list(range(6))]
    assert "kiln = k0" in result.queries.problem.iloc[-1]
    assert set(o3plot.detect(frame.drop(columns="kiln")).cases.row) == {*range(6), 100}


def test_causes_do_not_depend_on_row_order():
    frame = make_kilns()
    assert set(o3plot.detect(frame.sample(frac=1, random_state=0)).queries.case) == set(range(6))


def test_trend_explains_flags():
    price = np.random.default_rng(0).normal(size=150)
    price[-6:] += [7, 8, 9, 11, 13, 15]
    queries = o3plot.detect({"year": np.arange(1850, 2000), "price": price}).queries
    assert set(queries.kind) == {"apart"} and sorted(queries.row) == list(range(144, 150))
    assert "year" in queries.problem[0]


def test_omitted_sparse_term_explains_flags():
    result = o3plot.detect(make_floor_areas(), variables="*")
    assert result.cases.row.tolist() == [100]
    assert result.queries.problem[result.queries.row < 8].str.contains("attic").sum() == 8


def test_a_sparse_term_belongs_to_the_formula():
    result = o3plot.detect(make_floor_areas())
    assert "attic" in result.schema.set_index("column").loc["total", "formula"]
    assert result.queries.row[result.queries.kind == "rule"].tolist() == [100]


def test_hbk_outliers_are_one_flagged_finding():
    result = o3plot.detect(get_data_path("hbk"))
    assert sorted(result.cases.row) == list(range(14))
    assert set(result.queries.finding) == {1} and set(result.queries.kind) == {"outlier"}


@pytest.mark.parametrize("detector", ["mahalanobis", "mcd", "boxplot", "hdoutliers"])
def test_other_detectors_keep_their_flags_and_get_queries(detector):
    x = make_gaussian(180, 2)
    x[:3, 0] += [30, 60, 90]
    result = o3plot.detect(pd.DataFrame(x).assign(kiln=np.repeat(range(60), 3).astype(str) + "k"), detector)
    assert set(result.queries.row) == set(result.cases.row) >= {2}
    assert set(result.queries.kind) == {"outlier"}


def test_correct_all_applies_to_one_variable():
    frame = make_people()
    frame.loc[:39, ["height", "weight"]] *= [0.01, 1000]
    decisions = o3plot.detect(frame).queries
    decisions.loc[(decisions.variable == "height").idxmax(), ["decision", "new_value"]] = (
        "correct all",
        "*100",
    )
    cleaned = o3plot.detect(frame, decisions=decisions).cleaned()
    assert cleaned.height.tolist() == pytest.approx(make_people().height.tolist())
    assert cleaned.weight.tolist() == frame.weight.tolist()


def test_partly_decided_missing_code_remains_a_code():
    frame = make_people()
    frame.loc[:9, "weight"] = 999
    decisions = o3plot.detect(frame).queries
    decisions.loc[:7, "decision"] = "missing"
    assert o3plot.detect(frame, decisions=decisions).variables.missing["weight"] == 10


def test_completed_query_sheet_is_not_overwritten(tmp_path):
    result = o3plot.detect(make_messy_people())
    path = tmp_path / "queries.xlsx"
    o3plot.write_table(result.queries.assign(decision="keep"), path)
    with pytest.raises(o3plot.InputError, match="not overwritten"):
        o3plot.write_table(result.cleaned(), path)


def test_shared_gross_error_of_a_skewed_variable_is_one_finding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=150), "rating": np.exp(rng.uniform(0, 8.5, 150)).round()})
    frame.loc[:3, "rating"] = 118_345
    queries = o3plot.detect(frame).queries
    assert sorted(queries.row) == [0, 1, 2, 3] and queries.finding.nunique() == 1


def test_zero_residuals_form_no_run():
    for conditional_z, length in [(0.0, 0), (5.0, 2)]:
        residual = get_signed_residual(CellAttribution(0, 1.0, 1.0, 0.0, conditional_z))
        assert _compute_run_length({time: np.array([residual]) for time in range(3)}, 1, residual) == length
