"""The default HDoutliers rule flags little in clean or rounded data, and resists masking."""

import numpy as np
import pytest

import o3plot

from ..support import get_data_path, get_flag_scores, make_gaussian, make_ratings


def run_hdoutliers(data):
    return o3plot.detect(data, "hdoutliers", missing=[])


def get_flagged_rows(data):
    return sorted(run_hdoutliers(data).cases.row)


@pytest.mark.parametrize(
    ("transform", "max_mean_count"),
    [(lambda x: x, 4.2), (lambda x: x.round(1), 4.6), (make_ratings, 0)],
    ids=["exact", "rounded", "ratings"],
)
def test_clean_tables_have_few_flags(transform, max_mean_count):
    """Over 200 tables the means are 3.0, 3.4 and 0; twenty tables estimate them to within about 0.4."""
    results = [run_hdoutliers(transform(make_gaussian(1000, 5, seed))) for seed in range(20, 40)]
    assert all((result.subsets.status != "not tested").all() for result in results)
    assert np.mean([len(result.cases) for result in results]) <= max_mean_count


@pytest.mark.parametrize(
    ("name", "expected_rows"),
    [("planted", [10, 50, 90, 130]), ("banknote", [0, 4, 15, 39, 69]), ("election2005", [32, 75, 83, 90])],
)
def test_real_tables_have_the_expected_flags(name, expected_rows):
    assert get_flagged_rows(get_data_path(name)) == expected_rows


def test_election_cells_are_all_in_figure_1():
    path = get_data_path("election2005")
    flags = get_flag_scores(run_hdoutliers(path))
    assert len(flags) == 15
    assert set(flags) <= set(get_flag_scores(o3plot.detect(path, o3plot.HDoutliers(variant="cran"))))


def test_house_prices_flags_include_the_documented_outliers():
    cases = run_hdoutliers(get_data_path("house_prices")).cases
    assert len(cases) == 15
    assert {524, 1299} <= set(cases.index)


def test_a_typing_error_among_ratings_is_flagged():
    assert get_flagged_rows(np.append(make_ratings(make_gaussian(300, 1)), 55)) == [300]


def test_an_extreme_value_in_a_small_sample_is_flagged():
    assert get_flagged_rows(np.append(make_gaussian(10, 1), 1e9)) == [10]


@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("cluster_size", [2, 5])
def test_a_small_distant_cluster_does_not_mask_itself(k, cluster_size):
    x = make_gaussian(300, k)
    x[:cluster_size] = 10 + 0.01 * x[:cluster_size]
    assert (run_hdoutliers(x).scores().status[list(range(cluster_size))] == "flagged").all()


def test_repeated_missing_value_codes_are_flagged():
    assert get_flagged_rows(np.append(50 + 5 * make_gaussian(280, 1), [999] * 20)) == list(range(280, 300))
