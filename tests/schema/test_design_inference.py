"""Inference of the subject and time columns."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.schema.design import infer_design

from ..support.tables import VISIT_COUNT, make_grouped, make_panel


@pytest.mark.parametrize("own_times", [False, True])
def test_panel_is_inferred_in_any_row_and_column_order(own_times):
    frame = make_panel(own_times=own_times).sample(frac=1, random_state=0).iloc[20:, ::-1]
    assert infer_design(frame).columns == ("child", "week")


def test_panel_is_inferred_without_column_names():
    frame = make_panel().assign(child=lambda f: pd.factorize(f["child"])[0]).set_axis([0, 1, 2], axis=1)
    assert infer_design(frame.sample(frac=1, random_state=0)).columns == (0, 1)


def test_subjects_may_be_numbered_within_schools():
    frame = make_panel()
    number = pd.factorize(frame.pop("child"))[0]
    design = infer_design(frame.assign(school=[f"s{i}" for i in number // 10], pupil=number % 10))
    assert (design.columns, design.subject_ids.max()) == (("school", "pupil", "week"), 39)


@pytest.mark.parametrize("seed", range(10))
def test_cross_section_has_no_inferred_design(seed):
    rng = np.random.default_rng(seed)
    frame = make_grouped(seed).assign(age=rng.integers(20, 70, 200), time=rng.exponential(9, 200))
    frame = frame.assign(pressure=frame["age"] + rng.normal(size=200)).sort_values("y")
    frame = frame.assign(number=range(200), date=rng.permutation(pd.date_range("2020", periods=200)))
    assert infer_design(frame).columns == ()


def test_explicit_subject_and_time_override_inference():
    frame = make_panel()
    assert infer_design(frame, subject=False, time=False).columns == ()
    assert infer_design(frame, subject="child", time=False).columns == ("child",)
    assert infer_design(frame, subject="child").columns == infer_design(frame, time="week").columns != ()
    assert infer_design(frame, subject=False, time="week").columns == ("week",)
    text_times = frame.assign(week=[f"week {i}" for i in range(5, 5 + VISIT_COUNT)] * 40)
    assert infer_design(text_times, "child", "week").sorted_rows.tolist() == list(range(len(frame)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": "chld"}, "chld"),
        ({"subject": "week", "time": "week"}, "both"),
        ({"time": "note"}, "must hold numbers, dates"),
    ],
)
def test_invalid_subject_or_time_is_rejected(options, message):
    with pytest.raises(o3plot.InputError, match=message):
        infer_design(make_panel().assign(note=["early", "late"] * 160), **options)
