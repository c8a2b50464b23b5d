"""The comparison with chance."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian, make_messy, make_ratings


def record_null_samples(data, table_count=2, **options):
    """Return the arrays that `by_chance` passes to a detector."""
    samples = []

    def record_sample(x):
        samples.append(x)
        return np.zeros(len(x), bool)

    result = o3plot.detect(data, record_sample, n_jobs=1, **options)
    samples.clear()
    result.by_chance(table_count, n_jobs=1)
    return samples


def test_chance_matches_the_known_rate():
    result = o3plot.detect(make_gaussian(1000, 10), "mahalanobis")
    chance = result.by_chance()
    assert chance.expected == pytest.approx(28, abs=4)  # as in Gaussian tables
    assert chance.interval[0] < chance.expected < chance.interval[1]
    assert chance.found == len(result.cases)
    assert chance.counts.tolist() == result.by_chance().counts.tolist()
    assert chance.counts.tolist() != result.by_chance(random_state=1).counts.tolist()


@pytest.mark.parametrize(
    "transform",
    [np.exp, lambda z: make_ratings(z, 4.2), lambda z: np.exp(z) * (z > 0), lambda z: np.round(np.exp(z))],
    ids=["incomes", "ratings", "zeros", "counts"],
)
def test_chance_matches_independent_tables_from_the_same_distribution(transform):
    samples = [0.7 * (make_gaussian(600, 4, seed) + make_gaussian(600, 1, seed + 50)) for seed in range(20)]
    results = [o3plot.detect(transform(z), "mahalanobis") for z in samples]
    expected = np.mean([len(result.cases) for result in results])
    assert expected > 3
    assert np.mean([result.by_chance(5).expected for result in results[:8]]) == pytest.approx(
        expected, rel=0.3
    )


def test_null_tables_keep_skew_codes_correlations_and_missing_values_but_no_outliers():
    z = 0.7 * (make_gaussian(3000, 3) + make_gaussian(3000, 1, 1))
    original = np.c_[1000 * np.exp(z[:, 0]), make_ratings(z[:, 1]), z[:, 2] > 1]
    contaminated = original.copy()
    contaminated[600:630, 0] = 1e9
    contaminated[700, 1] = 33
    contaminated[:500, 2] = np.nan
    simulated = record_null_samples(contaminated, min_size=3, missing=[])[-1]
    assert simulated.shape == (2500, 3)
    assert simulated[:, 0].min() > 0 and simulated[:, 0].max() < 1e6
    assert (set(simulated[:, 1]), set(simulated[:, 2])) == ({1, 2, 3, 4, 5}, {0, 1})
    assert np.quantile(simulated[:, 0], [0.1, 0.5, 0.9]) == pytest.approx(
        np.quantile(original[:, 0], [0.1, 0.5, 0.9]), rel=0.12
    )
    actual, expected = (pd.DataFrame(x).corr("spearman").to_numpy() for x in (simulated, original))
    assert actual == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("options", [{"by": "site"}, {"variables": ["site", "x"], "min_size": 2}])
def test_each_group_is_simulated_from_its_own_distribution(options):
    frame = pd.DataFrame(
        {"site": np.repeat(["a", "b"], 200), "x": make_gaussian(400, 1)[:, 0] + np.repeat([0, 50], 200)}
    )
    assert sorted(round(x.mean()) for x in record_null_samples(frame, **options)) == [0, 0, 50, 50]


def test_chance_is_reported_per_method_and_level():
    detectors = [o3plot.Mahalanobis([0.05, 0.001]), "ddc", o3plot.CooksDistance(3, "4/n")]
    result = o3plot.detect(make_messy(1), detectors)
    table = result.by_chance(10).table
    assert table.found.tolist() == result.methods.cases.tolist()
    assert table.expected.iloc[0] > table.expected.iloc[1]
    assert table.expected["cooks"] > 0
    assert result.select(alpha=0.001).by_chance(10).table.found.tolist() == [table.found.iloc[1]]
    with pytest.raises(o3plot.InputError, match="selection"):
        result.select(size=1).by_chance()
