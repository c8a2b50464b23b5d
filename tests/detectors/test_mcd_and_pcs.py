"""The support parameter and the small-sample behaviour of MCD and PCS."""

import numpy as np
import pytest
from scipy import stats

import o3plot
from o3plot.detectors.base import Stratum, is_tested_status
from o3plot.stats.scales import Scale

from ..support import make_gaussian


def make_stratum(x):
    columns = x.T.copy()
    p = x.shape[1]
    return Stratum(columns, (Scale(),) * p, tuple(range(p)), 0, p)


@pytest.mark.parametrize("detector_class", [o3plot.MCD, o3plot.PCS])
def test_support_is_validated_and_sets_the_breakdown_point(detector_class):
    assert (detector_class().variant_text, detector_class(support=0.9).variant_text) == ("", "support = 0.9")
    for support in (0.4, 1, "0.75", None, np.nan):
        with pytest.raises(o3plot.InputError, match="support"):
            detector_class(support=support)
    x = make_gaussian(300, 3)
    x[:60] += 10
    assert sorted(o3plot.detect(x, detector_class(), min_size=3).cases.row) == list(range(60))
    assert o3plot.detect(x, detector_class(support=0.9), min_size=3).cases.empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0.01, 0.9), "Write support=0.9"), ((0.6, "cran"), "at most 0.5"), ((0.01, "cran", 0.9), "no support")],
)
def test_pcs_rejects_invalid_arguments(arguments, message):
    with pytest.raises(o3plot.InputError, match=message):
        o3plot.PCS(*arguments)


@pytest.mark.parametrize("detector_class", [o3plot.MCD, o3plot.PCS])
@pytest.mark.parametrize(("n", "k", "h"), [(12, 2, 9), (20, 4, 16), (30, 5, 24)])
def test_small_clean_samples_are_seldom_flagged(detector_class, n, k, h):
    """Under 0.5% of them have a flag, where a chi-square cut-off gives one to an eighth or more."""
    detector = detector_class()
    samples = (make_gaussian(n, k, seed) for seed in range(150))
    results = [detector.score_subset(make_stratum(x), np.arange(k))[1][0] for x in samples]
    assert all(is_tested_status(result.status) for result in results)
    assert sum(result.flagged.any() for result in results) <= 3
    squared_cutoff = results[0].cutoff ** (2 if detector.has_root_score else 1)
    assert squared_cutoff == pytest.approx(k * (h * h - 1) / (h * (h - k)) * stats.f.isf(1e-6, k, h - k))


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_mcd_scores_are_nonnegative_at_the_minimum_case_count_and_support(k):
    """The small-sample factors pass through infinity here, and must not turn the scores negative."""
    detector = o3plot.MCD(support=0.5)
    tested_count = 0
    for n in range(2 * k + 2, 4 * k + 8):
        _, (result,) = detector.score_subset(make_stratum(make_gaussian(n, k)), np.arange(k))
        assert (result.score >= 0).all()
        tested_count += is_tested_status(result.status)
    assert tested_count > k
