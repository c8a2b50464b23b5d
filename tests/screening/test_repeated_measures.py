"""Repeated measures and groups, through `detect`."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError
from o3plot.cli import main

from ..support import ROOT, assert_same_outputs, get_data_path
from ..support.screening_tables import (
    make_stable_weights,
)
from ..support.tables import VISIT_COUNT, add_errors, make_grouped, make_panel

ERROR_ROW = 3 * VISIT_COUNT + 4


@pytest.mark.parametrize("options", [{}, {"subject": "child", "time": "week"}, {"time": "week"}])
def test_context_flag_is_on_the_subset_with_subject_and_time(options):
    frame = add_errors(make_panel(), ERROR_ROW, 15)
    result = o3plot.detect(frame, **options)
    assert result.to_frame()[["row", "variables"]].to_numpy().tolist() == [
        [ERROR_ROW, ("y", "child", "week")]
    ]
    assert result.variables.index.tolist() == ["y"]
    assert result.scores("y").status[ERROR_ROW] == "clear"
    assert result.scores(["y", "child", "week"]).index[0] == ERROR_ROW
    assert result.cases.expected[ERROR_ROW] == pytest.approx(frame.y[ERROR_ROW] - 15, abs=3)
    assert result.queries.case[0].startswith("c0003, week ")


@pytest.mark.parametrize(
    "options", [{"subject": False, "time": False}, {"variables": ["week", "y"]}, {"detector": "mcd"}]
)
def test_design_is_not_inferred_with_explicit_options(options):
    result = o3plot.detect(add_errors(make_panel(), ERROR_ROW, 15), **options)
    assert result.subsets.variables.map(len).max() == 2 and result.variables.index.tolist() == ["week", "y"]


def test_subject_requires_the_default_detector():
    with pytest.raises(InputError, match="Only Robust"):
        o3plot.detect(make_panel(), "mcd", subject="child")


def test_subject_with_too_few_visits_has_no_context_test():
    result = o3plot.detect(make_panel().iloc[VISIT_COUNT - 3 :])
    assert result.subsets.set_index("variables").tested.to_dict() == {
        ("y",): 315,
        ("y", "child", "week"): 312,
    }
    assert result.scores(["y", "child", "week"]).attrs["counts"]["not tested"] == 3


def test_rows_may_come_in_any_order():
    frame = add_errors(make_panel(own_times=True), ERROR_ROW, 15).sample(frac=1, random_state=1)
    assert o3plot.detect(frame).cases.index.tolist() == [ERROR_ROW]


def test_subject_constant_and_its_changes_are_separate_findings():
    frame = make_panel().assign(
        born=np.repeat(np.random.default_rng(0).normal(3400, 300, 40).round(), VISIT_COUNT),
        sex=np.repeat(["f", "m"] * 20, VISIT_COUNT),
    )
    frame.loc[: VISIT_COUNT - 1, "born"] = 5600
    frame.loc[50, "born"] += 100
    frame.loc[100, "sex"] = {"f": "m", "m": "f"}[frame.sex[100]]
    queries = o3plot.detect(frame).queries
    findings = {(lines.variable.iloc[0], *sorted(lines.row)) for _, lines in queries.groupby("finding")}
    assert findings == {("born", *range(VISIT_COUNT)), ("born", 50), ("sex", 100)}


def test_mistyped_time_is_queried():
    frame = make_panel()
    frame.loc[20, "week"] = 999
    assert o3plot.detect(frame, subject="child", time="week").queries.query(
        "row == 20"
    ).variable.tolist() == ["week"]


def test_a_group_predicts_without_by():
    result = o3plot.detect(add_errors(make_grouped(), 7, 12))
    assert result.cases.subset.to_dict() == {7: ("y", "site")}


def test_panel_result_round_trips(tmp_path):
    result = o3plot.detect(add_errors(make_panel(), ERROR_ROW, 15))
    result.save(tmp_path / "run.o3")
    assert_same_outputs(o3plot.load(tmp_path / "run.o3"), result, tmp_path)


def test_command_accepts_subject_and_time(capsys):
    path = str(ROOT / "tests/data/awkward/repeated.csv")
    assert o3plot.detect(path).cases.row.tolist() == [93]
    assert main([path, "--subject", "child_id", "--time", "age", "--check"]) == 3
    output = capsys.readouterr().out
    assert "C16" in output and "116.1" in output
    assert main([path, "--subject", "none", "--time", "none", "--check"]) == 0


def test_case_is_found_by_its_subject_and_time_label():
    result = o3plot.detect(pd.read_csv(get_data_path("gapminder")))
    assert str(result.explain("Rwanda, 1992")) == str(result.explain(1292))


@pytest.mark.parametrize("count", [1, 5, 12, 24, 48])
def test_frequent_errors_within_subjects_are_not_masked(count):
    rows = np.random.default_rng(count).choice(240, count, replace=False)
    status = o3plot.detect(add_errors(make_stable_weights(), rows, 25, "weight")).annotated().o3_status
    assert (status[rows] != "clear").mean() >= 0.95 and (status.drop(rows) == "clear").mean() >= 0.95


def test_column_name_alone_does_not_imply_a_time():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"participant": np.repeat(range(30), 10), "sleep_hours": rng.normal(7, 0.7, 300)})
    frame.loc[7, "sleep_hours"] = 15
    for table in (frame, frame.assign(mood=rng.normal(size=300))):
        assert o3plot.detect(table).cases.variable.to_dict() == {7: "sleep_hours"}


def test_a_decision_finds_its_case_by_subject_and_time():
    frame = make_stable_weights()
    frame.loc[[20, 45], "weight"] = 400
    decisions = pd.DataFrame(
        [["id 103, week 2", "weight", 400, "exclude"]], columns=["case", "variable", "value", "decision"]
    )
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    assert o3plot.detect(shuffled, decisions=decisions).cleaned().query("weight == 400").id.tolist() == [107]
    with pytest.raises(InputError, match="no such case"):
        o3plot.detect(frame[25:].reset_index(drop=True), decisions=decisions.assign(row=20))


def test_imported_flags_are_not_attributed_to_subject_or_time():
    frame = add_errors(make_stable_weights(), [14, 201], 9, "weight")
    result = o3plot.detect(frame)
    imported = o3plot.O3Result.from_frame(result.to_frame(), frame)
    assert imported.cases.variable.to_dict() == {14: "weight", 201: "weight"}
    assert imported.cases.expected.to_dict() == result.cases.expected.to_dict()
    time_flags = pd.DataFrame(
        {"row": [3, 9], "variables": ["week", "id+weight"]}
    )  # These test the time itself.
    assert o3plot.O3Result.from_frame(time_flags, frame).cases.variable[3] == "week"


def test_visit_entered_twice_is_a_duplicate():
    frame = pd.concat([make_stable_weights(), make_stable_weights()[150:151]], ignore_index=True)
    assert o3plot.detect(frame).queries[["kind", "row"]].to_numpy().tolist() == [["duplicate", 240]]
