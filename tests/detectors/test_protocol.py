"""The protocol that every detector implements: severities, configurations and time estimates."""

import json

import numpy as np
import pytest
from pyod.models.ecod import ECOD
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture

import o3plot
from o3plot.detectors.base import MaxSeverity, Stratum, is_tested_status
from o3plot.detectors.resolution import (
    DETECTOR_CLASSES,
    create_detector_from_config,
    get_detector_config,
    resolve_detectors,
)
from o3plot.stats.scales import Scale
from o3plot.sweep.enumeration import enumerate_subsets
from o3plot.sweep.subset_budget import BUDGET_SECONDS

from ..support import make_gaussian, make_messy

BUILT_IN = [
    o3plot.HDoutliers([0.05, 0.001]),
    o3plot.HDoutliers(variant="cran"),
    o3plot.Mahalanobis(np.array([0.01, 1e-9])),
    o3plot.Mahalanobis(threshold=range(9, 30, 10)),
    o3plot.CooksDistance(("y", 1), "3*mean"),
    o3plot.BACON(),
    o3plot.MCD(support=np.float32(0.625)),
    o3plot.PCS(),
    o3plot.PCS(0.05, "cran"),
    o3plot.AdjustedOutlyingness(0.25),
    o3plot.DDC(0.2),
    o3plot.Boxplot({1.5, 3}),
    *resolve_detectors(["knn", "lof"]),
]
THIRD_PARTY = resolve_detectors(
    [ECOD(), IsolationForest(n_estimators=10), o3plot.Estimator(GaussianMixture())]
)


def get_detector_name(detector):
    return detector.name


def make_stratum(x, detector):
    columns = x.T.copy()
    p = x.shape[1]
    response = None if detector.response is None else make_gaussian(len(x), 1, 99)[:, 0]
    return Stratum(columns, (Scale(),) * p, tuple(range(p)), 0, p, response=response)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("detector", BUILT_IN + THIRD_PARTY, ids=get_detector_name)
def test_severities_match_flags_and_their_maxima_do_not_depend_on_batching(detector, seed):
    x = make_messy(seed, n=120, p=3)
    x[-1] = [30, -40, 50]
    x = np.column_stack([x, 3 * x[:, 0]])  # A collinear copy makes subsets tie.
    stratum = make_stratum(x, detector)
    subsets = enumerate_subsets(4, 1, 4)
    severities = np.zeros((len(detector.levels), len(subsets), len(x)))
    for index, subset in enumerate(subsets):
        rows, results = detector.score_subset(stratum, subset[subset >= 0].astype(np.intp))
        for level, result in enumerate(results):
            if is_tested_status(result.status):
                severity = result.score / result.cutoff if result.severity is None else result.severity
                assert (severity[result.flagged] >= 1).all() and (severity >= 0).all()
                assert (severity[~result.flagged] <= 1 + 1e-6).all()
                severities[level, index, rows] = severity

    batches = [(start, detector.score_batch(stratum, subsets[start : start + 4])) for start in (12, 4, 0, 8)]
    for level, (_, flags, max_severity) in enumerate(detector.score_batch(stratum, subsets)):
        assert len(flags.row)
        assert flags.severity == pytest.approx(severities[level, flags.subset, flags.row], rel=1e-5)
        assert max_severity.severity == pytest.approx(severities[level].max(axis=0), rel=1e-5)
        assert max_severity.severity == pytest.approx(
            severities[level, max_severity.subset, range(len(x))], rel=1e-5
        )
        merged = MaxSeverity.zeros(len(x))
        for start, batch_results in batches:
            severity, subset = batch_results[level].max_severity
            merged.update(MaxSeverity(severity, subset + start))
        np.testing.assert_array_equal(merged, max_severity)


@pytest.mark.parametrize("name", ["bacon", "mcd", "pcs", "adjout", "knn"])
def test_severity_is_about_proportional_to_distance(name):
    def compute_severity(distance):
        x = make_gaussian(300, 2)
        x[0] = distance
        return o3plot.detect(x, name, min_size=2).cases.severity[0]

    assert compute_severity(100) / compute_severity(50) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("detector", [*BUILT_IN, o3plot.Robust([0.05, 0.01])], ids=get_detector_name)
def test_config_round_trip_gives_the_same_detector(detector):
    restored = create_detector_from_config(get_detector_config(detector))
    assert json.dumps(get_detector_config(restored)) == json.dumps(get_detector_config(detector.clone()))
    np.testing.assert_array_equal(restored.levels, detector.levels)
    for attribute in ("__class__", "rule", "variant_text", "response"):
        assert getattr(restored, attribute) == getattr(detector, attribute)
    assert restored.rule.endswith(".")


def test_user_defined_detectors_have_no_config():
    class CustomMCD(o3plot.MCD):
        pass

    for detector in resolve_detectors([*THIRD_PARTY, CustomMCD(), np.isnan]):
        assert get_detector_config(detector.clone()) is None


def test_time_estimates_determine_which_sweeps_fit_the_budget():
    def is_within_budget(argument, n, p):
        (detector,) = resolve_detectors(argument)
        return 2**p * detector.estimate_seconds(n, (p + 1) // 2) < BUDGET_SECONDS

    assert is_within_budget("mahalanobis", 1000, 20) and is_within_budget(np.isnan, 1000, 12)
    assert is_within_budget(IsolationForest(), 1000, 7) and not is_within_budget(IsolationForest(), 1000, 10)
    assert not is_within_budget("hdoutliers", 50_000, 12)
    for detector in resolve_detectors([name for name in DETECTOR_CLASSES if name != "cooks"]):
        assert 0 < detector.estimate_seconds(5, 1) < detector.estimate_seconds(10**6, 5000) < np.inf
