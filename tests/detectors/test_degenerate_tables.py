"""Every detector on tables that are small, tied, singular or dominated by one case."""

import numpy as np
import pytest

import o3plot

from ..support import BUILT_IN_DETECTORS, get_data_path, make_gaussian, make_ratings
from ..support.results import detect_mahalanobis, has_note

DETECTORS = list(dict.fromkeys(["robust", *BUILT_IN_DETECTORS]))


def test_extreme_case_does_not_imply_collinearity():
    x = make_gaussian(50, 2)
    x[0] = 999_999_999
    assert not has_note(o3plot.detect(x, "hdoutliers"), "collinear")
    assert [0 in o3plot.detect(x, name).cases.index for name in ("mahalanobis", "bacon", "mcd", "pcs")] == [
        True
    ] * 4


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("shape", [(4, 5), (3, 2), (2, 1)])
def test_too_few_cases_are_not_tested(name, shape):
    result = o3plot.detect(make_gaussian(*shape), name)
    output = result.summary() + result.plot().texts[0].get_text()
    assert "no outliers" not in output.lower()
    assert "Too few cases" in output or (shape[1] == 1 and name in ("ddc", "pcs"))
    assert set(result.subsets.status) == set(result.scores().status) == {"not tested"}


def test_unreachable_cutoff_is_not_tested():
    assert set(detect_mahalanobis(make_gaussian(12, 2)).subsets.status) == {"not tested"}


def add_ties(x, fraction):
    x[: int(fraction * len(x)), 0] = 0
    return x


DISCRETIZERS = {
    "ratings": make_ratings,
    "ceiling": lambda x: make_ratings(x, 4),
    "rounded": lambda x: x.round(1),
    "80% tied": lambda x: add_ties(x, 0.8),
    "60% tied": lambda x: add_ties(x, 0.6),
}


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("discretizer", DISCRETIZERS)
def test_ties_cause_few_false_positives(name, discretizer):
    """A detector may skip a tied subset, but a low flag count is vacuous if it skips them all."""
    p = 6 if name == "ddc" else 4  # DDC cannot flag anything with few variables.
    results = [
        o3plot.detect(DISCRETIZERS[discretizer](make_gaussian(300, p, seed)), name) for seed in range(3)
    ]
    assert max(len(result.cases) for result in results) <= 20
    assert sum((result.subsets.status != "not tested").sum() for result in results) >= 9


def test_bacon_reports_tied_subsets_as_not_tested():
    result = o3plot.detect(make_ratings(make_gaussian(1000, 5)), "bacon")
    assert (result.subsets.status == "not tested").mean() > 0.5
    assert has_note(result, "not tested", "tied")


def test_ddc_flags_few_correlated_ratings_or_reports_ties():
    tested_count = 0
    for seed in range(8):
        x = make_gaussian(500, 7, seed)
        result = o3plot.detect(make_ratings((x[:, 1:] + 2 * x[:, :1]) / 5**0.5), "ddc", min_size=2)
        assert (result.subsets.outliers.dropna() <= 25).all()
        assert has_note(result, "not tested", "tied")
        tested_count += (result.subsets.status != "not tested").sum()
    assert tested_count >= 50


def test_ddc_does_not_test_subsets_it_cannot_flag():
    x = make_gaussian(2000, 6)
    x[0] = 1000
    subsets = o3plot.detect(x, "ddc").subsets
    assert set(subsets.status[subsets["size"] == 2]) == {"not tested"}
    assert set(subsets.status[subsets["size"] > 2]) == {"flagged"}


@pytest.mark.parametrize("name", [*DETECTORS, o3plot.CooksDistance("b")], ids=str)
def test_every_detector_finishes_on_degenerate_columns(table_t, name):
    table_t.loc[1, "b"] = np.nan
    frame = table_t.assign(
        total=table_t.a + table_t.b,
        copy=table_t.a,
        rare=[1] + [0] * 29,
        sparse=[1, 2, 3] + [np.nan] * 27,
        one=1,
    )
    subsets = o3plot.detect(frame, name).subsets
    assert (subsets.status[subsets.variables.map(lambda subset: "sparse" in subset)] == "not tested").all()
    assert (subsets.status != "not tested").any()


@pytest.mark.parametrize("name", ["bacon", "mcd", "pcs", "adjout"])
def test_a_singular_subset_is_not_tested(table_t, name):
    result = o3plot.detect(table_t.assign(total=table_t.a + table_t.b), name)
    assert set(result.scores().status) == {"not tested"}
    assert has_note(result, "not tested", "{a, b, total}")


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.slow
def test_every_detector_flags_the_known_house_outlier(name):
    result = o3plot.detect(get_data_path("house_prices"), name)
    assert 1299 in result.cases.index
    assert len(result.cases) < 1460 / 4
