"""Synthetic tables with known outliers, for benchmarks and tests. Each factory takes a random generator."""

import numpy as np
import pandas as pd

CASE_COUNT = 400


def make_correlated(rng, n=CASE_COUNT, p=5, r=0.6):
    """Return standard Gaussian variables with first-order autoregressive correlation.

    Parameters
    ----------
    rng : the random generator.
    n, p : the numbers of cases and variables.
    r : the correlation of adjacent variables.
    """
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = r * x[:, j - 1] + np.sqrt(1 - r * r) * x[:, j]
    return x


def _make_incomplete(rng):
    x = make_correlated(rng)
    x[rng.random(x.shape) < 0.08] = np.nan
    return x


def _make_ratings(rng):
    return np.digitize(make_correlated(rng), [-2, -1.2, -0.5, 0.2, 1]) + 1.0


def _make_ring(rng):
    angle = rng.uniform(0, 2 * np.pi, CASE_COUNT)
    return np.column_stack([np.cos(angle), np.sin(angle), np.zeros(CASE_COUNT)]) + rng.normal(
        0, [0.05, 0.05, 1], (CASE_COUNT, 3)
    )


def _make_two_clusters(rng):
    return make_correlated(rng, p=3) + np.outer(rng.random(CASE_COUNT) < 0.4, [16, -16, 0])


def _make_amounts(rng):
    """Return four lognormal variables, two of them zero-inflated."""
    x = np.exp(4 + 0.8 * make_correlated(rng, p=4)).round(2)
    x[:, 2:] *= rng.random((CASE_COUNT, 2)) < [0.6, 0.15]
    return x


def make_panel(rng, subject_count=60, visit_count=6):
    """Return repeated measures of three variables, with a random intercept and slope per subject."""
    week = np.tile(np.arange(visit_count), subject_count)
    intercept, slope = (make_correlated(rng, subject_count, 3).repeat(visit_count, axis=0) for _ in range(2))
    x = 50 + 5 * intercept + (1 + 0.2 * slope) * week[:, None] + rng.normal(size=intercept.shape)
    return pd.DataFrame(x, columns=list("abc")).assign(
        id=np.arange(subject_count).repeat(visit_count), week=week
    )


def make_grouped(rng, site_count=8, cases_per_site=40):
    """Return four variables with a random mean per site."""
    x = rng.normal(0, 2, (site_count, 4)).repeat(cases_per_site, axis=0) + make_correlated(
        rng, site_count * cases_per_site, 4
    )
    return pd.DataFrame(x, columns=list("abcd")).assign(
        site=[f"S{i // cases_per_site}" for i in range(len(x))]
    )


GAUSSIAN = {
    "20 x 3": lambda rng: make_correlated(rng, 20, 3),
    "80 x 6": lambda rng: make_correlated(rng, 80, 6),
    "800 x 4": lambda rng: make_correlated(rng, 800, 4),
    "Heights to the centimetre": lambda rng: (170 + 8 * make_correlated(rng)).round(),
    "Incomplete": _make_incomplete,
}
OTHER_SHAPES = {
    "Lognormal": lambda rng: np.exp(0.9 * make_correlated(rng)),
    "Gamma": lambda rng: rng.gamma(1.5, size=(CASE_COUNT, 4)),
    "Student's t, 6 df": lambda rng: rng.standard_t(6, (CASE_COUNT, 4)),
    "Uniform": lambda rng: rng.random((CASE_COUNT, 4)),
    "Counts": lambda rng: rng.poisson(np.exp(1 + 0.4 * make_correlated(rng))).astype(float),
    "Answers from 1 to 6": _make_ratings,
    "Yes or no": lambda rng: np.column_stack(
        [make_correlated(rng, p=2), rng.random((CASE_COUNT, 3)) < [0.02, 0.2, 0.5]]
    ),
    "Amounts with zeros": _make_amounts,
    "A ring": _make_ring,
    "Two species": _make_two_clusters,
}


def _plant_outliers(factory, values, columns=0):
    """Wrap `factory` to write `values` to `columns` of the first rows, and to return their count too."""

    def make_planted(rng):
        x = factory(rng)
        x[: len(values), columns] = values
        return x, len(values)

    return make_planted


def _make_wrong_sum(rng):
    terms = np.exp(3 + 0.5 * make_correlated(rng, p=3)).round(1)
    x = np.column_stack([terms, terms.sum(axis=1)])
    x[0, 3] += 9
    return x, 1


def _make_wrong_unit(rng):
    x = 170 + 8 * make_correlated(rng)
    x[:15, 0] /= 2.54
    return x, 15


PLANTED = {
    "7 SD out": _plant_outliers(make_correlated, [7]),
    "12 SD out, of 20 cases": _plant_outliers(GAUSSIAN["20 x 3"], [12]),
    "7 SD out beside a code of 99999": _plant_outliers(make_correlated, [7, 99999]),
    "Against a correlation of 0.98": _plant_outliers(
        lambda rng: make_correlated(rng, r=0.98), [[1, -1]], [0, 1]
    ),
    "44 among answers": _plant_outliers(_make_ratings, [44]),
    "An amount in thousands": _plant_outliers(_make_amounts, [0.06]),
    "Inside the ring": _plant_outliers(_make_ring, [[0, 0]], [0, 1]),
    "Between the species": _plant_outliers(_make_two_clusters, [[8, -8]], [0, 1]),
    "A wrong sum": _make_wrong_sum,
    "15 heights in inches": _make_wrong_unit,
}
