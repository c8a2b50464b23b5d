"""Tables and small helpers that several test files use."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BUILT_IN_DETECTORS = [
    "hdoutliers",
    "mahalanobis",
    "bacon",
    "mcd",
    "adjout",
    "ddc",
    "pcs",
    "boxplot",
    "knn",
    "lof",
]


def _find_existing_path(*paths):
    for path in paths:
        if path.exists():
            return path
    pytest.skip(f"{paths[0].name} may not be redistributed, and ../shared is absent")


def get_data_path(name):
    file = f"{name}.csv"
    return _find_existing_path(ROOT / "tests/data" / file, ROOT / "o3plot/io" / file, SHARED / "data" / file)


def load_r_flags(name):
    return pd.read_csv(
        _find_existing_path(ROOT / f"tests/data/reference/{name}.csv", SHARED / f"reference/{name}.csv")
    )


def make_gaussian(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def make_ratings(x, centre=3):
    return np.clip(np.round(x + centre), 1, 5)


def make_messy(seed, n=None, p=4, gaps=True, ties=True):
    """Correlated, heavy-tailed cases; some tables are rounded, repeat rows or have missing cells."""
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(40, 160))
    x = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) / np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    if ties and seed % 2:
        x = x.round(1)
        x[:3] = x[3]
    if gaps and seed % 3:
        x[(rng.random(x.shape) < 0.08) & (rng.random(p) < 0.7)] = np.nan
    return x


def get_flag_scores(result):
    """Return each flag's score by (variables, row)."""
    frame = result.to_frame()
    return dict(zip(zip(frame["variables"], frame["row"]), frame["score"]))


def assert_same_outputs(actual, expected, directory):
    """Assert that two results give the same tables, sentences and figure."""
    for name in (
        "to_frame",
        "cases",
        "queries",
        "nearest",
        "subsets",
        "variables",
        "methods",
        "agreement",
        "scores",
        "annotated",
        "grid",
    ):
        left, right = (getattr(result, name) for result in (actual, expected))
        pd.testing.assert_frame_equal(*((left(), right()) if callable(left) else (left, right)), obj=name)
    assert actual.summary() == expected.summary()
    assert actual.methods_paragraph("anywhere") == expected.methods_paragraph("anywhere")
    for case in expected.cases.index[:2]:
        assert str(actual.explain(case)) == str(expected.explain(case))
    actual.save(directory / "actual.svg")
    expected.save(directory / "expected.svg")
    assert (directory / "actual.svg").read_bytes() == (directory / "expected.svg").read_bytes()


def find_minimal_cells(result):
    by_case = {}
    for subset, row in get_flag_scores(result):
        by_case.setdefault(row, []).append(subset)
    return {
        (subset, row)
        for row, subsets in by_case.items()
        for subset in subsets
        if not any(set(other) < set(subset) for other in subsets)
    }
