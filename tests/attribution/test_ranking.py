"""The ranking of flagged and unflagged cases, and the cell that frame is attributed to."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import o3plot

from ..support import BUILT_IN_DETECTORS, SHARED, get_data_path, make_gaussian, make_messy

DETECTORS = [
    *dict.fromkeys(["robust", *BUILT_IN_DETECTORS]),
    lambda x: np.abs(x - np.median(x, axis=0)).max(axis=1) > 8,
]
COLUMNS = ["row", "subsets", "smallest", "severity", "subset", "variable", "value", "expected"]


def make_correlated(n=400, p=5, seed=0):
    return make_gaussian(n, p, seed) * 0.6 + make_gaussian(n, 1, seed + 100) * 0.8


@pytest.mark.parametrize(
    "detector",
    [detector for detector in DETECTORS if detector != "ddc"],
    ids=lambda item: getattr(item, "__name__", item),
)
def test_larger_error_ranks_first_with_its_cell(detector):
    x = make_correlated(p=3)
    x[5, 0] = 25
    x[9, 2] = -150
    result = o3plot.detect(x, detector)
    cases = result.cases
    assert cases.columns.tolist() == result.nearest().columns.tolist() == COLUMNS
    assert cases[["variable", "value"]].head(2).to_numpy().tolist() == [[2, -150], [0, 25]]
    assert cases.expected.head(2).abs().max() < 4
    assert cases.severity.is_monotonic_decreasing
    flags = set(zip(result.to_frame().row, result.to_frame().variables))
    assert set(zip(cases.row, cases.subset)) <= flags
    assert len(result.nearest(7)) == 7
    assert not set(result.nearest(7).row) & set(cases.row)
    assert result.select(top=1).cases.row.tolist() == [9]


@pytest.mark.parametrize("seed", range(3))
def test_ranked_severities_match_the_maximum_over_all_scores(seed):
    result = o3plot.detect(make_messy(seed), o3plot.Mahalanobis(0.001))
    all_scores = pd.concat([result.scores(subset) for subset in result.subsets.variables])
    max_severities = (
        np.sqrt(all_scores.score / all_scores.cutoff).groupby(level=0).max().sort_values(ascending=False)
    )
    ranked = pd.concat([result.cases, result.nearest(10)]).severity
    assert len(result.cases) and ranked.tolist() == pytest.approx(
        max_severities.head(len(ranked)).tolist(), rel=1e-6
    )
    assert ranked.tolist() == pytest.approx(max_severities[ranked.index].tolist(), rel=1e-6)


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "hdoutliers"])
def test_the_order_does_not_depend_on_the_workers(detector):
    x = make_messy(4, n=300, p=7)
    serial, parallel = (o3plot.detect(x, detector, n_jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.cases, parallel.cases)
    pd.testing.assert_frame_equal(serial.nearest(), parallel.nearest())


def test_on_one_subset_the_order_is_that_of_the_distances():
    items = pd.read_csv(get_data_path("bfi")).filter(regex=r"^[ACENO]\d$")
    result = o3plot.detect(items, "mahalanobis", min_size=25)
    complete = items.dropna()
    centered = complete - complete.mean()
    squared = (
        (centered @ np.linalg.inv(complete.cov()) * centered.to_numpy())
        .sum(axis=1)
        .sort_values(ascending=False)
    )
    assert squared[result.cases.index].tolist() == pytest.approx(
        squared[squared > stats.chi2.isf(0.001, 25)].tolist()
    )
    assert result.select(top=5).cases.index.tolist() == squared.index[:5].tolist()
    summary = result.summary()
    assert str(squared.index[0]) in summary.splitlines()[2]
    assert summary.count("A1, A2") == 1


def test_decimal_errors_are_attributed_to_their_column():
    rng = np.random.default_rng(0)
    is_correct = []
    for seed in range(30):
        x = np.exp(0.4 * make_correlated(seed=seed) + rng.normal(size=5))
        errors = dict(zip(rng.choice(400, 4, replace=False), rng.integers(5, size=4)))
        for row, column in errors.items():
            x[row, column] *= rng.choice([10, 0.1])
        attributed = o3plot.detect(x).cases.variable
        is_correct += [attributed[row] == column for row, column in errors.items() if row in attributed]
    assert len(is_correct) > 80
    assert np.mean(is_correct) >= 0.95


@pytest.mark.slow
def test_known_errors_in_diamonds_rank_first():
    if not SHARED.exists():
        pytest.skip("the diamonds may not be redistributed, and ../shared is absent")
    result = o3plot.detect(SHARED / "data/diamonds.csv.gz")
    assert {24067: "y", 48410: "z", 49189: "y"}.items() <= result.cases.variable.head(10).to_dict().items()
    zeros = result.explain(11963)
    assert "carat" not in " ".join(zeros.sentences)
    assert set(result.queries.query("row == 11963").variable) == {"x", "y", "z"}
    assert abs(zeros.values.z_given_rest["carat"]) < 3
    assert result.cases.expected[24067] == pytest.approx(8.1, abs=0.2)  # It is round, and x is 8.09.


def test_gross_error_is_ranked_on_its_single_variable():
    """On pairs it is isolated too, and that test gives it a severity several times as high."""
    for rng in map(np.random.default_rng, range(5)):
        month = rng.integers(1, 13, 3000)
        wind = (rng.gamma(2, 3, 3000) - 6).round()
        wind[7] = 1000
        assert o3plot.detect({"month": month, "wind": wind}).cases.loc[7, "subset"] == ("wind",)


@pytest.mark.parametrize("cases", [300, 2600])
def test_attributions_ignore_row_order_and_agree_for_duplicates(cases):
    rng = np.random.default_rng(cases)
    x = rng.uniform(-3, 3, cases)
    table = pd.DataFrame({"x": x, "bend": x**2, "twin": x, "other": x / 2}) + rng.normal(0, 0.3, (cases, 4))
    table.loc[:9, "twin"] += rng.choice([-1, 1], 10) * rng.uniform(4, 5, 10)
    table.loc[10] = table.loc[0]
    table = table.round(1).rename(index="c{}".format)
    for detector in ("robust", "mahalanobis"):
        first, second = (
            o3plot.detect(frame, detector, max_size=2).cases.sort_index()
            for frame in (table, table.sample(frac=1, random_state=0))
        )
        assert first.variable["c0"] == first.variable["c10"] == "twin"
        assert first.variable.equals(second.variable)
        np.testing.assert_allclose(first.expected, second.expected, atol=1e-6)
