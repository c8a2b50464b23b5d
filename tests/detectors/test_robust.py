"""The default detector: agreement with the NumPy oracle, level, power, invariance and real tables."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import o3plot
from benchmarks import accuracy_tables as tables
from benchmarks.plain import list_subsets
from benchmarks.plain_robust import compute_robust_severity
from o3plot.detectors.base import Status, Stratum
from o3plot.stats.scales import choose_scale

from ..support import ROOT, SHARED, get_data_path, make_gaussian, make_messy


def make_stratum(x):
    """Return the cases `x` as a stratum, with the transforms that the pipeline would choose."""
    columns = np.ascontiguousarray(np.asarray(x, float).T)
    scales = tuple(choose_scale([column], exclude_point_masses=True) for column in columns)
    names = tuple(range(len(columns)))
    return Stratum(columns, scales, names, 0, len(names))


def pad_subsets(subset_list):
    width = max(map(len, subset_list))
    return np.array([[*subset, *[-1] * (width - len(subset))] for subset in subset_list])


def make_out_of_sample(training, columns):
    """Return a stratum of the new cases `columns`, to be scored against the stratum `training`."""
    return dataclasses.replace(
        training, raw_columns=columns, separate_training=training, is_out_of_sample=True, memo={}
    )


def score_all_subsets(x, max_size=None):
    return o3plot.Robust().score_batch(make_stratum(x), pad_subsets(list_subsets(np.shape(x)[1], max_size)))[
        0
    ]


def get_flagged_rows(x, max_size=None):
    return set(score_all_subsets(x, max_size).flags.row.tolist())


def make_mixed_table(seed):
    """Return skewed, rounded, incomplete and zero-inflated variables, a total, and errors for each test."""
    rng = np.random.default_rng(seed)
    x = make_messy(seed, n=[30, 90, 300][seed % 3], p=5)
    x[:, 1:4] = np.exp(rng.normal(3, 0.8, (len(x), 3))).round(2)
    x[:, 3] = x[:, 1] + x[:, 2]
    x[:, 4] = np.where(rng.random(len(x)) < 0.3 * (seed % 2), 0, np.abs(x[:, 0]) + rng.random(len(x)) / 4)
    x[4, 3] += 3
    x[5, 0] = 60
    x[6, 1] = 0.01
    x[7, [0, 4]] = [0.1, 4]
    return x


@pytest.mark.parametrize("seed", range(6))
def test_scores_and_severities_match_the_oracle(seed):
    x = make_mixed_table(seed)
    detector = o3plot.Robust([0.05, 0.001])
    flag_count = 0
    stratum = make_stratum(x)
    for subset in list_subsets(5):
        rows, results = detector.score_subset(stratum, np.array(subset))
        for alpha, result in zip(detector.levels, results):
            score, severity = compute_robust_severity(x[:, subset], alpha, 5)[:, rows]
            if result.status == Status.TOO_FEW:
                assert np.isnan(score).all()
                continue
            assert result.score == pytest.approx(score, rel=1e-3, abs=1e-4)
            assert result.severity == pytest.approx(severity, rel=1e-3, abs=1e-4)
            flag_count += result.flagged.sum()
    assert flag_count > 20


@pytest.mark.parametrize("missing_rate", [0, 0.05])
@pytest.mark.slow
def test_scores_and_severities_of_a_long_table_match_the_oracle(missing_rate):
    rng = np.random.default_rng(0)
    x = make_gaussian(5000, 5)
    x[:, 0] = rng.uniform(-2, 2, len(x))
    x[:, 1] = x[:, 0] ** 2 + x[:, 1] / 10
    x[:, 4] = np.exp(x[:, 4])
    x[rng.random(x.shape) < missing_rate] = np.nan
    x[10, :2] = [0, 3]
    x[2000, 2] = 9
    x[4999, 3] = -12
    stratum = make_stratum(x)
    flagged_rows = set()
    for subset in list_subsets(5):
        rows, (result,) = o3plot.Robust().score_subset(stratum, np.array(subset))
        score, severity = compute_robust_severity(x[:, subset], 0.05, 5)[:, rows]
        assert result.score == pytest.approx(score, rel=1e-3, abs=1e-4)
        assert result.severity == pytest.approx(severity, rel=1e-3, abs=1e-4)
        flagged_rows.update(rows[result.flagged])
    assert flagged_rows >= {10, 2000, 4999}


@pytest.mark.parametrize("seed", range(4))
def test_batches_agree_with_single_subsets(seed):
    stratum = make_stratum(make_mixed_table(seed))
    subset_list = list_subsets(5)
    detector = o3plot.Robust([0.05, 0.001])
    for level, (status, flags, max_severity) in enumerate(
        detector.score_batch(stratum, pad_subsets(subset_list))
    ):
        assert len(flags.row)
        for index, subset in enumerate(subset_list):
            rows, results = detector.score_subset(stratum, np.array(subset))
            result = results[level]
            subset_flags = flags.select(flags.subset == index)
            assert result.status == status[index]
            assert subset_flags.row.tolist() == rows[: len(result.flagged)][result.flagged].tolist()
            if len(subset_flags.row):
                assert (subset_flags.score == result.score[result.flagged]).all()
                assert (subset_flags.severity == result.severity[result.flagged]).all()
                assert (max_severity.severity[subset_flags.row] >= subset_flags.severity).all()
            if not np.isnan(result.cutoff):
                assert (result.flagged == (result.score >= result.cutoff)).all()
        assert set(np.flatnonzero(max_severity.severity >= 1)) == set(flags.row)
        assert np.count_nonzero(max_severity.severity) >= 10


@pytest.mark.parametrize("seed", range(6))
def test_training_cases_get_the_same_results_out_of_sample(seed):
    x = make_mixed_table(seed)
    detector = o3plot.Robust([0.05, 0.001])
    stratum = make_stratum(x)
    subset_list = pad_subsets(list_subsets(5))
    for in_sample, out_of_sample in zip(
        detector.score_batch(stratum, subset_list),
        detector.score_batch(make_out_of_sample(stratum, x.T), subset_list),
    ):
        assert len(in_sample.flags.row) and in_sample.status.tolist() == out_of_sample.status.tolist()
        expected_arrays = (*in_sample.flags, in_sample.max_severity.severity)
        actual_arrays = (*out_of_sample.flags, out_of_sample.max_severity.severity)
        for expected, actual in zip(expected_arrays, actual_arrays):
            assert actual == pytest.approx(expected, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_new_cases_are_scored_by_every_test_and_independently(seed):
    rng = np.random.default_rng(seed)
    a = rng.uniform(-2, 2, 800)
    terms = np.exp(rng.normal(3, 0.8, (800, 2)))
    zero_inflated = np.where(rng.random(800) < 0.3, 0, rng.uniform(5, 9, 800))
    x = np.column_stack([a, a**2 + rng.normal(0, 0.1, 800), terms, terms.sum(axis=1), zero_inflated])
    stratum = make_stratum(x[:600])
    new = x[600:]
    subset_list = pad_subsets(list_subsets(6, 3))
    new[0, :2] = 0, 3  # off the curve
    new[1, 4] += 1  # a wrong total
    new[2, 2] = -1  # which has no logarithm
    new[3, [0, 5]] = 30, 0  # in a point mass
    new[4, :2] = np.nan, -40
    new[5:70, 5] = 500  # too many to be flagged in sample

    def get_flag_severities(rows):
        flags = o3plot.Robust().score_batch(make_out_of_sample(stratum, new[rows].T), subset_list)[0].flags
        return dict(zip(zip(flags.subset, rows[flags.row]), flags.severity))

    batched = get_flag_severities(np.arange(200))
    flagged_rows = {row for _, row in batched}
    assert flagged_rows >= set(range(70)) and len(flagged_rows) <= 72
    individual = {
        cell: severity
        for row in range(200)
        for cell, severity in get_flag_severities(np.array([row])).items()
    }
    assert individual == pytest.approx(batched, rel=1e-5)
    rows, (result,) = o3plot.Robust().score_subset(
        make_out_of_sample(stratum, new[[4, 0, 199]].T), np.array([0, 1])
    )
    assert (rows.tolist(), result.flagged.tolist()) == ([1, 2], [True, False])


def test_few_clean_new_tables_get_a_flag():
    samples = (tables.make_correlated(np.random.default_rng(seed), 400, 4) for seed in range(200))
    subset_list = list_subsets(4)
    flags_by_table = [
        o3plot.Robust()
        .score_batch(make_out_of_sample(make_stratum(x[:200]), x[200:].T), pad_subsets(subset_list))[0]
        .flags
        for x in samples
    ]
    assert sum(len(flags.row) > 0 for flags in flags_by_table) <= stats.binom.isf(0.01, 200, 0.05)


def test_results_are_deterministic():
    first, *later = (o3plot.detect(make_mixed_table(2)).to_frame() for _ in range(12))
    assert len(first) and all(frame.equals(first) for frame in later)


@pytest.mark.parametrize("seed", range(6))
def test_flags_do_not_depend_on_units_or_order(seed):
    def get_flagged_cells(x, rows, columns):
        flags = score_all_subsets(x[rows][:, columns]).flags
        subset_list = list_subsets(5)
        return {
            (frozenset(columns[list(subset_list[index])]), rows[row])
            for index, row in zip(flags.subset, flags.row)
        }

    rng = np.random.default_rng(seed)
    x = make_mixed_table(seed)
    expected = get_flagged_cells(x, np.arange(len(x)), np.arange(5))
    x = x * [1e-9, 1e12, 2.54, 1e-3, 7] + [1e-3, 0, 0, 0, 0]
    assert expected
    assert get_flagged_cells(x, rng.permutation(len(x)), rng.permutation(5)) == expected


@pytest.mark.parametrize(
    ("n", "p", "max_size"), [(8, 2, 2), (20, 3, 3), (60, 6, 6), (600, 3, 3), (24, 40, 1)]
)
def test_few_gaussian_tables_get_a_flag(n, p, max_size):
    rng = np.random.default_rng(n)
    flagged_table_count = sum(
        bool(get_flagged_rows(tables.make_correlated(rng, n, p), max_size)) for _ in range(200)
    )
    assert flagged_table_count <= stats.binom.isf(0.01, 200, 0.05)


@pytest.mark.slow
def test_the_level_holds_for_the_whole_table_under_groups():
    frames = (
        pd.DataFrame(make_gaussian(600, 2, seed)).assign(site=np.arange(600) % 40) for seed in range(30)
    )
    flagged_table_count = sum(len(o3plot.detect(frame, by="site").cases) > 0 for frame in frames)
    assert flagged_table_count <= stats.binom.isf(0.01, 30, 0.05)


@pytest.mark.parametrize("kind", tables.OTHER_SHAPES)
def test_clean_non_gaussian_tables_have_few_flags(kind):
    rng = np.random.default_rng(0)
    samples = [tables.OTHER_SHAPES[kind](rng) for _ in range(10)]
    assert sum(len(get_flagged_rows(x)) for x in samples) <= 0.005 * sum(map(len, samples))


# A case midway between two distant clusters is a known miss: whitening draws them together.
@pytest.mark.parametrize("kind", [kind for kind in tables.PLANTED if kind != "Between the species"])
def test_planted_outliers_are_found(kind):
    rng = np.random.default_rng(0)
    samples = [tables.PLANTED[kind](rng) for _ in range(20)]
    assert sum(get_flagged_rows(x) >= set(range(planted)) for x, planted in samples) >= 16


@pytest.mark.parametrize("size", [99999999, 1e100, -1e300])
def test_a_larger_error_has_a_higher_finite_severity(size):
    x = make_gaussian(100, 3)
    x[:3, 0] = size, 1000, 15
    (batch,) = o3plot.Robust().score_batch(make_stratum(x), pad_subsets(list_subsets(3)))
    assert np.isfinite(batch.flags.score).all()
    assert set(batch.flags.row) == {0, 1, 2}
    assert (np.diff(batch.max_severity.severity[:3]) < 0).all()


def test_collinear_and_constant_variables_add_no_flags(table_t):
    assert get_flagged_rows(table_t) == {4}
    batch = score_all_subsets(table_t.assign(total=table_t.a + table_t.b, copy=table_t.a, constant=3.0))
    assert set(batch.flags.row) == {4}
    assert batch.status[:5].tolist() == [*[Status.TESTED] * 4, Status.TIED]
    assert batch.status[-1] == Status.REDUCED


def test_an_overflowing_threshold_flags_nothing():
    stratum = make_stratum(np.exp(25 * make_gaussian(60, 2)))
    _, (result,) = o3plot.Robust(1e-250).score_subset(stratum, np.arange(2))
    assert result.status == Status.TESTED
    assert 0 < result.severity.max() < 1


def test_too_few_cases_are_not_tested():
    x = np.column_stack([make_gaussian(8, 2), np.full(8, np.nan)])
    x[3, 0] = 200
    batch = score_all_subsets(x)
    assert batch.status.tolist() == [*[Status.TESTED] * 2, *[Status.TOO_FEW] * 5]
    assert batch.flags.row.tolist() == [3]


def test_a_case_in_a_point_mass_is_scored_on_the_other_variables():
    x = np.exp(make_gaussian(300, 2))
    x[:120, 1] = 0
    x[0, 0] = 1e6
    flags = score_all_subsets(x).flags
    assert list(zip(flags.subset, flags.row)) == [(0, 0), (2, 0)]
    (method,) = o3plot.detect(x)._screening.methods
    assert [point_mass for _, point_mass in method.point_masses] == [(1, 0, 120)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [("planted", {10, 50, 90, 130}), ("hbk", set(range(14))), ("animals", {5, 15, 25}), ("hills", {17})],
)
def test_documented_outliers_are_flagged(name, rows):
    assert get_flagged_rows(pd.read_csv(get_data_path(name))) == rows


def test_house_prices_flags_include_the_documented_outliers():
    houses = o3plot.detect(get_data_path("house_prices")).cases.index
    assert {524, 1299} <= set(houses) and len(houses) < 0.02 * 1460


def test_a_frequent_distant_code_is_not_flagged():
    x = np.random.default_rng(0).normal(size=(400, 2))
    x[:, 0] = np.where(np.arange(400) < 70, 50, np.clip(np.round(x[:, 0] + 3), 1, 5))
    assert len(o3plot.detect(x).cases) <= 1
    x[399, 1] = 12
    assert 399 in o3plot.detect(x).cases.index


def test_a_tied_tail_on_the_raw_scale_has_no_gap():
    x = np.exp(make_gaussian(500, 2))
    x[:150] = 70, 90
    assert len(get_flagged_rows(x)) <= 3


def test_subspace_outliers_are_flagged():
    table = pd.read_csv(get_data_path("hics"))
    assert get_flagged_rows(table.drop(columns="truth")) == set(np.flatnonzero(table["truth"].notna()))


@pytest.mark.parametrize(("name", "row"), [("ratings_one_typo", 5), ("skewed_zeros", 11), ("wide_24x300", 2)])
def test_only_the_error_is_flagged_in_tied_skewed_and_wide_tables(name, row):
    paths = [path for directory in (ROOT / "tests/data", SHARED) for path in directory.rglob(f"{name}.csv")]
    if not paths:
        pytest.skip(f"{name}.csv is absent")
    assert get_flagged_rows(pd.read_csv(paths[0]).select_dtypes("number"), max_size=2) == {row}
