"""Seeded synthetic tables with known errors."""

import numpy as np
import pandas as pd

VISIT_COUNT = 8


def make_panel(seed=0, subjects=40, visits=VISIT_COUNT, own_times=False, noise=0.3):
    """Each subject grows at its own rate along a shared curve, and wanders with steps of about 1."""
    rng = np.random.default_rng(seed)
    gaps = rng.uniform(0.5, 2, (subjects if own_times else 1, visits))
    week = np.broadcast_to(gaps.cumsum(axis=1), (subjects, visits))
    y = rng.normal(200, 20, (subjects, 1)) + rng.normal(2, 0.5, (subjects, 1)) * week + 15 * np.sqrt(week)
    y += rng.normal(size=y.shape).cumsum(axis=1) + noise * rng.normal(size=y.shape)
    child = np.repeat([f"c{i:04}" for i in range(subjects)], visits)
    return pd.DataFrame({"child": child, "week": week.ravel(), "y": y.ravel()})


def make_grouped(seed=0, n=200, groups=10):
    rng = np.random.default_rng(seed)
    site = rng.integers(groups, size=n)
    shift = rng.choice(["day", "night"], n)
    y = 8 * rng.permutation(groups)[site] + rng.normal(size=n)
    return pd.DataFrame({"site": [f"s{i}" for i in site], "shift": shift, "y": y})


def add_errors(frame, rows, by, name="y"):
    frame = frame.astype({name: float})
    frame.loc[rows, name] += by
    return frame


def make_sites(groups, each=60):
    """Groups at different levels. The first case of every other group is wrong in one variable."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(groups), each)
    x = rng.normal(size=(len(site), 3)) + 10 * site[:, None]
    for group in range(0, groups, 2):
        x[group * each, group % 3] += 40
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(site=[f"site {code:03}" for code in site])


def make_school():
    """A variable of every kind. Row 3 is too old for a pupil; rows 7, 9 and 11 have a gross error each."""
    rng = np.random.default_rng(0)
    n = 300
    pupil = np.arange(n) < 200
    data = pd.DataFrame(
        {
            "role": np.where(pupil, "pupil", "teacher"),
            "age": np.where(pupil, rng.uniform(11, 18, n), rng.uniform(25, 64, n)).round(1),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "commute": pd.to_timedelta(np.exp(rng.normal(3, 0.4, n)).round(), "min"),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "middle", "high"], True),
            "spend": np.floor(np.exp(rng.normal(2, 1.2, n))),
        }
    )
    data.loc[3, "age"] = 41
    data.loc[7, "start"] = pd.Timestamp("2002-03-04")
    data.loc[9, "commute"] = pd.Timedelta(hours=30)
    data.loc[11, "spend"] = 900_000
    data.loc[20:24, "age"] = np.nan
    return data


def make_clustered():
    """30 heights in cm, and 40 incomes that no logarithm takes. Rows 3 and 200 have a wrong age."""
    rng = np.random.default_rng(0)
    n = 400
    income = np.exp(rng.normal(10, 1, n)).round()
    data = pd.DataFrame({"height": rng.normal(68, 4, n), "income": income, "age": rng.normal(45, 9, n)})
    data.loc[:29, "height"] *= 2.54
    data.loc[100:139, "income"] = -2500
    data.loc[[3, 200], "age"] = 170, 400
    return data.round(1)


def make_visits(subjects=30):
    """Eight weighings of each subject, in no order. Row 27, subject 3 in week 3, is 12 kg too high."""
    rng = np.random.default_rng(0)
    subject, week = np.divmod(np.arange(8 * subjects), 8)
    kg = (
        rng.normal(70, 10, subjects)[subject]
        + week
        + rng.normal(0, 0.4, len(subject))
        + 12 * (np.arange(len(subject)) == 27)
    )
    data = pd.DataFrame({"id": subject, "week": week, "kg": kg.round(1)})
    return data.iloc[[*rng.permutation(27), 27, *28 + rng.permutation(len(subject) - 28)]].reset_index(
        drop=True
    )
