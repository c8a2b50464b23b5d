"""Which steps run, and that each is a function from one state to the next."""

import numpy as np
import pytest

import o3plot
from o3plot.screening import pipeline

from ..support import ROOT
from ..support.tables import make_clustered, make_visits


def record_steps(monkeypatch, list_name):
    """Wrap the steps of one list, and return the (name, state before, state after) of each call."""
    calls = []

    def wrap_step(step):
        def run_step(state):
            calls.append((step.__name__, state, step(state)))
            return calls[-1][2]

        return run_step

    monkeypatch.setattr(pipeline, list_name, tuple(map(wrap_step, getattr(pipeline, list_name))))
    return calls


@pytest.mark.parametrize("make_table", [make_clustered, make_visits])
def test_result_is_the_state_after_the_last_default_step(monkeypatch, make_table):
    step_names = [step.__name__ for step in pipeline.DEFAULT_STEPS]
    calls = record_steps(monkeypatch, "DEFAULT_STEPS")
    result = o3plot.detect(make_table())
    assert [name for name, _, _ in calls] == step_names
    assert calls[0][1].method.runs == ()  # The later steps did not modify the first state.
    flags = calls[-1][2].method.runs[0].flags
    assert len(flags.row) and np.array_equal(np.sort(flags.row), np.sort(result.to_frame()["row"]))


def test_other_detectors_run_none_of_the_default_steps(monkeypatch):
    calls = record_steps(monkeypatch, "DEFAULT_STEPS")
    result = o3plot.detect(make_clustered(), "mahalanobis")
    assert len(result.cases) and not calls


def test_manual_names_every_default_step_in_order():
    text = (ROOT / "docs/robust.md").read_text("utf-8")
    offsets = [text.index(f"`{step.__name__}`") for step in pipeline.DEFAULT_STEPS]
    assert offsets == sorted(offsets)
