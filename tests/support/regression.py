"""Seeded tables for the tests of `refit`."""

import numpy as np
import pandas as pd

import o3plot

from . import make_gaussian


def make_survey():
    """Return 120 cases in which p0 is an influential outlier, and p1 and p2 are incomplete."""
    frame = pd.DataFrame(make_gaussian(120, 3), columns=["y", "hours worked", "x"])
    frame["group"] = ["a", "b", "c"] * 40
    frame.loc[0, ["y", "x"]] = 9.0
    frame.loc[1, "hours worked"] = np.nan
    frame.loc[1, "x"] = 7.0
    frame.loc[2, "group"] = None
    return frame.set_axis([f"p{i}" for i in range(120)])


def make_trial():
    """Return 160 cases with a response of each kind. Row 4 has a wrong dose."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"age": rng.normal(60, 10, 160), "dose": rng.normal(size=160)})
    frame["site"] = list("abcdefgh") * 20
    risk = 0.7 * frame.dose + (frame.age - 60) / 20
    frame["died"] = (rng.logistic(size=160) < risk).astype(int)
    frame["visits"] = rng.poisson(np.exp(risk / 2))
    frame["days"] = rng.exponential(np.exp(-risk))
    frame["score"] = risk + np.tile(rng.normal(size=8), 20) + rng.normal(size=160)
    frame.loc[4, ["dose", "died", "visits"]] = 9, 0, 0
    return frame


def screen_variables(frame):
    """Return a quick result for `frame`, from its single variables."""
    return o3plot.detect(frame, "mahalanobis", max_size=1)


def make_trial_decisions(trial):
    """Return decisions that change rows 4, 7 and 8 and exclude row 20. Row 7 must lack its age."""
    records = [
        (4, "dose", 9, "correct", 0.9),
        (7, "age", None, "correct", 50),
        (8, "age", trial.age[8], "missing", None),
        (20, None, None, "exclude", None),
    ]
    return pd.DataFrame(records, columns=["case", "variable", "value", "decision", "new_value"])
