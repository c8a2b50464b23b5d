"""Synthetic tables for the tests of findings, panels and reference tables."""

import numpy as np
import pandas as pd


def make_stable_weights(seed=0):
    rng = np.random.default_rng(seed)
    weight = np.repeat(rng.normal(75, 14, 40), 6) + rng.normal(0, 0.7, 240)
    return pd.DataFrame(
        {"id": np.repeat(range(100, 140), 6), "week": np.tile(range(6), 40), "weight": weight.round(1)}
    )


def make_people(n=200, seed=0):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 8, n)
    weight = 70 + 0.8 * (height - 170) + rng.normal(0, 5, n)
    return pd.DataFrame({"height": height, "weight": weight, "age": rng.integers(20, 70, n)}).round(1)


def make_kilns(seed=0):
    """Thirty kilns of six pots, of which one breaks the relation between two oxides."""
    rng = np.random.default_rng(seed)
    iron = rng.normal(size=180)
    frame = pd.DataFrame({"iron": iron, "zinc": iron + rng.normal(0, 0.1, 180)})
    frame.loc[:5, "zinc"] += 1.5
    return frame.assign(kiln=np.repeat([f"k{i}" for i in range(30)], 6))


def make_messy_people():
    frame = make_people().astype({"age": object})
    frame.loc[:39, "height"] /= 2.54
    frame.loc[50, "weight"] *= 10
    frame.loc[60:66, "weight"] = -999
    frame.loc[70, "age"] = "4O"
    return frame


def make_patients(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, n))
    site = rng.choice(list("abc"), n)
    return pd.DataFrame(
        {
            "height": 170 + 8 * x[0] + 40 * (site == "b"),
            "span": 170 + 8 * x[0] + 2 * x[1],
            "dose": np.exp(x[2]),
            "room": np.where(site == "a", 3, 10 + x[3]),
            "site": site,
            "sex": rng.choice(["f", "m"], n),
            "year": 2020,
            "day": pd.date_range("2020-01-01", periods=n).shift(1000 * seed).astype(str),
        }
    )


def make_floor_areas():
    """Return totals with a sparse third term in rows 0 to 7, and an error in row 100."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"ground": rng.integers(600, 1500, 300), "upper": rng.integers(300, 900, 300), "attic": 0}
    )
    frame.loc[:7, "attic"] = rng.integers(200, 500, 8)
    frame["total"] = frame.sum(axis=1)
    frame.loc[100, "total"] += 300
    return frame
