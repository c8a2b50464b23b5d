"""Seeded property tests: the fast sweeps against plain loops, and the invariances of the flags."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import o3plot
from benchmarks import plain
from o3plot._utils.jit import compile_fastmath_kernel
from o3plot.detectors.kernels import order_statistics
from o3plot.detectors.kernels.adjout import compute_medcouple
from o3plot.sweep.enumeration import enumerate_subsets

from ..support import BUILT_IN_DETECTORS, get_flag_scores, make_gaussian, make_messy

SEEDS = range(12)

select_kth = compile_fastmath_kernel(order_statistics.select_kth)
compute_median = compile_fastmath_kernel(order_statistics.compute_median)


# Levels at which each detector has a flag on the tables of `make_contaminated`.
SENSITIVE_DETECTORS = {name: name for name in ["robust", *BUILT_IN_DETECTORS]} | {
    "ddc": o3plot.DDC(0.2),
    "boxplot": o3plot.Boxplot(1.5),
}


def make_contaminated(seed, **shape):
    """Return a messy table whose last case is extreme, so that there is always a flag to compare."""
    x = make_messy(seed, **shape)
    x[-1] = 40 * np.resize([1, -1.2], x.shape[1])
    return x


def assert_same_scores(actual, expected):
    assert expected
    assert set(actual) == set(expected)
    assert actual == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("detector", "oracle", "sizes"),
    [
        (o3plot.HDoutliers(), plain.score_hdoutliers, range(5)),
        (o3plot.Mahalanobis(), plain.score_mahalanobis, range(5)),
        (o3plot.BACON(), plain.score_bacon, range(5)),
        (o3plot.DDC(0.1), lambda x: plain.score_ddc(x, 0.1), range(2, 5)),
        (o3plot.Boxplot(1.55), lambda x: plain.score_boxplot(x, 1.55), [1]),
        (o3plot.AdjustedOutlyingness(0.25), lambda x: plain.score_adjout(x, 0.25), [1]),
    ],
    ids=["hdoutliers", "mahalanobis", "bacon", "ddc", "boxplot", "adjout"],
)
def test_sweep_equals_a_plain_loop(detector, oracle, sizes, seed):
    x = make_contaminated(seed, ties=detector.name != "adjout")  # The oracle has no rounding tolerance.
    subsets = [subset for subset in plain.list_subsets(4) if len(subset) in sizes]
    assert_same_scores(
        get_flag_scores(o3plot.detect(x, detector, max_size=max(sizes))),
        plain.sweep_subsets(x, oracle, subsets),
    )


@pytest.mark.parametrize("seed", range(6))
def test_hdoutliers_tree_equals_plain_loop_on_large_tables(seed):
    x = make_messy(seed, n=1500, p=5)
    assert_same_scores(
        get_flag_scores(o3plot.detect(x, "hdoutliers")), plain.sweep_subsets(x, plain.score_hdoutliers)
    )
    x = make_messy(seed, n=1500, p=5, ties=False)
    cran = o3plot.HDoutliers(variant="cran")
    assert_same_scores(
        get_flag_scores(o3plot.detect(x, cran)),
        plain.sweep_subsets(x, lambda x: plain.score_hdoutliers(x, cran=True)),
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("min_size", "max_size"), [(1, None), (3, 4), (6, 7)])
def test_subset_traversal_equals_plain_loop_for_any_size_range(seed, min_size, max_size):
    x = make_messy(seed, n=150, p=7)
    subsets = [subset for subset in plain.list_subsets(7, max_size) if len(subset) >= min_size]
    result = o3plot.detect(x, "mahalanobis", min_size=min_size, max_size=max_size, n_jobs=1 + seed % 2)
    assert_same_scores(get_flag_scores(result), plain.sweep_subsets(x, plain.score_mahalanobis, subsets))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("cutoff", "rule"),
    [(0.1, lambda d: 0.1), ("4/n", lambda d: 4 / len(d)), ("3*mean", lambda d: 3 * d.mean())],
)
def test_cooks_equals_statsmodels(seed, cutoff, rule):
    x = make_contaminated(seed, p=5)
    result = o3plot.detect(x, o3plot.CooksDistance(4, cutoff))
    assert_same_scores(
        get_flag_scores(result), plain.sweep_subsets(x[:, :4], plain.make_cooks_detector(x[:, 4], rule))
    )


@pytest.mark.parametrize("row", [0, 17])
@pytest.mark.parametrize("code", [1e4, 99999999, -1e20, 9.97e36])
def test_cooks_distance_of_a_case_with_extreme_leverage(row, code):
    """Compare with the definition: the change in the fitted values when the case is deleted."""
    x = make_gaussian(40, 3)
    x[:, 2] += x[:, 1]
    x[row, 1] = code
    design = np.column_stack([np.ones(40), x[:, :2]])
    y = x[:, 2]
    is_retained = np.arange(40) != row
    scaled = design / np.abs(design).max(axis=0)
    fitted = scaled @ np.linalg.lstsq(scaled, y)[0]
    shift = fitted - design @ np.linalg.lstsq(design[is_retained], y[is_retained])[0]
    distance = shift @ shift / (3 * np.sum((y - fitted) ** 2) / 37)
    flags = get_flag_scores(o3plot.detect(x, o3plot.CooksDistance(2), missing=[]))
    assert flags[(0, 1), row] == pytest.approx(distance, rel=1e-5)
    assert ((1,), row) in flags


def test_cooks_skips_subsets_with_a_unit_leverage_case():
    x = make_gaussian(40, 3)
    x[:, 1] = np.arange(40) == 5
    subsets = o3plot.detect(x, o3plot.CooksDistance(2)).subsets
    assert subsets.variables[subsets.status != "not tested"].tolist() == [(0,)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mcd", "pcs"])
def test_subsampled_search_matches_plain_loop_on_large_tables(name):
    x = make_gaussian(4000, 3)
    x[:200] += 8
    scores = o3plot.detect(x, name, min_size=3).scores().sort_index()
    score, flagged = plain.DETECTORS[name](x)
    assert (scores.status == "flagged").tolist() == flagged.tolist()
    np.testing.assert_allclose(scores.score, score, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("seed", range(40))
def test_medcouple_and_order_statistics_match_oracles(seed):
    y = make_messy(seed, n=[7, 30, 100, 101, 400][seed % 5], p=1, gaps=False)[:, 0].round(seed % 3)
    assert compute_medcouple(np.sort(y), 0.0) == pytest.approx(plain.compute_medcouple(y), abs=1e-9)
    assert [select_kth(y, k) for k in range(len(y))] == np.sort(y).tolist()
    assert compute_median(y) == np.median(y)


@pytest.mark.parametrize("kind", ["random", "tied", "sorted", "periodic"])
def test_select_kth_matches_sort_on_large_arrays(kind):
    """The bracketing sample is unrepresentative if the period of the values equals its stride."""
    n = 9000
    rng = np.random.default_rng(0)
    y = rng.standard_cauchy(n)
    tables = {"random": [y], "tied": [y.round()], "sorted": [np.sort(y)]}
    tables["periodic"] = [np.arange(n) % period + rng.random(n) for period in range(2, 100)]
    for values in tables[kind]:
        ranks = [0, 1, n - 1, *rng.integers(n, size=30)]
        assert [select_kth(values, k) for k in ranks] == np.sort(values)[ranks].tolist()


def test_medcouple_matches_reference_values():
    assert compute_medcouple(np.array([1.0, 2, 3, 5, 9, 20]), 0.0) == pytest.approx(3 / 7)
    assert compute_medcouple(np.array([1.0, 2, 2, 2, 3, 7, 11]), 0.0) == pytest.approx(0.9)


@pytest.mark.parametrize("p", [1, 2, 5, 7])
def test_enumerate_subsets_matches_combinations(p):
    for low in range(1, p + 1):
        for high in range(low, p + 2):
            actual = [tuple(j for j in row if j >= 0) for row in enumerate_subsets(p, low, high).tolist()]
            assert actual == sorted(s for k in range(low, high + 1) for s in combinations(range(p), k))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", SENSITIVE_DETECTORS)
def test_flags_do_not_depend_on_units_offsets_or_workers(name, seed):
    x = make_contaminated(seed, p=3)
    detector = SENSITIVE_DETECTORS[name]
    options = {"transform": "none"}  # A logarithm does depend on the offset.
    expected = set(get_flag_scores(o3plot.detect(x, detector, **options)))
    assert expected
    assert (
        set(get_flag_scores(o3plot.detect(x * [1e-9, 1.1, 1e12] + [0, 3, 1e13], detector, **options)))
        == expected
    )
    if name not in ("knn", "lof") or seed == 0:
        assert set(get_flag_scores(o3plot.detect(x, detector, n_jobs=2, **options))) == expected


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", sorted(SENSITIVE_DETECTORS.keys() - {"mcd", "pcs", "adjout"}))
def test_flags_do_not_depend_on_the_order_of_rows_or_columns(name, seed):
    frame = pd.DataFrame(make_contaminated(seed))

    def get_flags(data):
        flags = o3plot.detect(data, SENSITIVE_DETECTORS[name]).to_frame()
        assert len(flags)
        return set(zip(flags.variables.map(frozenset), flags.case))

    assert get_flags(frame.sample(frac=1, random_state=seed).iloc[:, [2, 0, 3, 1]]) == get_flags(frame)


@pytest.mark.parametrize("name", SENSITIVE_DETECTORS)
def test_subset_scores_use_complete_cases_and_match_the_sweep(name):
    frame = pd.DataFrame(make_contaminated(1, n=150, p=3))
    result = o3plot.detect(frame, SENSITIVE_DETECTORS[name], max_size=3)
    flags = result.to_frame()
    assert len(flags)
    for subset in plain.list_subsets(3):
        scores = result.scores(subset)
        expected = sorted(flags.case[flags.variables.map(subset.__eq__)])
        assert sorted(scores.index[scores.status == "flagged"]) == expected
        if name != "robust":  # Its alpha is familywise, so it depends on the other variables.
            subset_result = o3plot.detect(
                frame[list(subset)].dropna(), SENSITIVE_DETECTORS[name], min_size=len(subset)
            )
            assert sorted(subset_result.to_frame().case) == expected
        assert (scores.status[frame.index[frame[list(subset)].isna().any(axis=1)]] == "not tested").all()
