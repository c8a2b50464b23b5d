"""PyOD, scikit-learn and custom models as detectors."""

import sys

import numpy as np
import pytest
from pyod.models.abod import ABOD
from pyod.models.ecod import ECOD
from pyod.models.hdbscan import HDBSCAN
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lmdd import LMDD
from pyod.models.lscp import LSCP
from pyod.models.mad import MAD
from pyod.models.ocsvm import OCSVM
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, KMeans, MeanShift
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import o3plot
from o3plot.detectors.estimator_introspection import clone_with_seed
from o3plot.detectors.resolution import create_named_model

from ..support import get_flag_scores, make_gaussian, make_ratings


def test_a_bare_model_keeps_and_reports_its_contamination():
    x = make_gaussian(200, 2)
    model = KNN()
    result = o3plot.detect(x, model)
    centered = x - np.median(x, axis=0)
    expected_labels = KNN().fit(centered / np.median(np.abs(centered), axis=0)).labels_
    assert (result.scores().sort_index().status == "flagged").tolist() == (expected_labels == 1).tolist()
    assert "a fixed 10%" in result.summary()
    assert "a fixed 10%" in " ".join(result.plot().get_legend().get_texts()[0].get_text().split())
    assert not hasattr(model, "labels_")


@pytest.mark.filterwarnings("ignore:Local min features")  # LSCP warns on one variable.
@pytest.mark.parametrize(
    "model",
    [
        IForest(n_estimators=20),
        IsolationForest(n_estimators=20, contamination=0.02),
        LocalOutlierFactor(),
        LocalOutlierFactor(novelty=True),
        OneClassSVM(nu=0.05),
        make_pipeline(StandardScaler(), IsolationForest(n_estimators=20, contamination=0.02)),
        make_pipeline(StandardScaler(), KNN()),
        make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), KNN())),
        make_pipeline(make_pipeline(LocalOutlierFactor())),
        EllipticEnvelope(),
        ABOD(),
        ECOD(),
        LMDD(n_iter=2),
        LSCP([IForest(n_estimators=5), IForest(n_estimators=5)], n_bins=2),
        o3plot.Estimator(GaussianMixture()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_are_seeded_and_outliers_get_higher_scores(model):
    x = make_gaussian(150, 2)
    x[7] = 10
    result = o3plot.detect(x, model)
    scores = result.scores()
    assert scores.status[7] == "flagged"
    assert scores.score[7] > scores.score.median()
    assert (scores.status == "flagged").sum() < 30
    assert get_flag_scores(result) == get_flag_scores(o3plot.detect(x, model))


@pytest.mark.parametrize("detector", ["knn", "lof", o3plot.Estimator(LocalOutlierFactor())], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_gap_rule_flags_few_clean_cases_and_finds_an_outlier(detector, seed):
    x = make_gaussian(1000, 4, seed)
    assert len(o3plot.detect(x, detector).cases) <= 10
    x[7, 2] = 10
    assert o3plot.detect(x, detector).cases.subsets[7] == 8


def test_nested_models_are_seeded_unless_they_have_a_seed():
    base_models = [IForest(n_estimators=5), IForest(n_estimators=5), IForest(n_estimators=5, random_state=42)]
    cloned = clone_with_seed(LSCP(base_models), 7)
    assert [base_model.random_state for base_model in cloned.detector_list] == [7, 8, 42]
    assert [base_model.random_state for base_model in base_models] == [None, None, 42]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # ABOD divides by zero.
@pytest.mark.parametrize(
    ("model", "transform"), [(ABOD(), make_ratings), (HDBSCAN(), np.asarray)], ids=["NaN", "tied"]
)
@pytest.mark.filterwarnings("ignore::FutureWarning")  # PyOD's HDBSCAN triggers it in scikit-learn.
def test_unusable_scores_leave_the_subset_untested(model, transform):
    x = transform(make_gaussian(200, 2))
    x[7] = 30
    result = o3plot.detect(x, model, min_size=2)
    assert set(result.subsets.status) == {"not tested"}
    assert "no usable scores" in result.summary() and "No outliers" not in result.summary()


def test_unusable_scores_of_new_cases_leave_them_not_tested():
    class NanScoreMixture(GaussianMixture):
        def score_samples(self, x):
            return np.where(np.abs(x[:, 0] - 15) < 5, np.nan, super().score_samples(x))

    reference = np.linspace(0, 1, 50)[:, None]
    result = o3plot.detect(np.array([[0.5], [6.0]]), o3plot.Estimator(NanScoreMixture()), reference=reference)
    assert set(result.subsets.status) == {"not tested"}


@pytest.mark.parametrize(
    "model", [KMeans(), MeanShift(), GaussianMixture(), LinearRegression(), StandardScaler()], ids=str
)
def test_a_model_that_marks_no_outliers_is_refused(table_t, model):
    for argument in (model, make_pipeline(StandardScaler(), model)):
        with pytest.raises(o3plot.InputError, match="does not mark cases as outliers"):
            o3plot.detect(table_t, argument)


def test_a_clusterers_noise_is_flagged_but_has_no_scores_to_cut():
    x = make_gaussian(100, 2)
    x[7] = 10
    assert o3plot.detect(x, DBSCAN(eps=2)).cases.row.tolist() == [7]
    with pytest.raises(o3plot.InputError, match=r"no scores.*bare model"):
        o3plot.Estimator(DBSCAN())


def test_a_custom_model_must_follow_the_label_convention(table_t):
    class MaximumLabeler(BaseEstimator):
        def __init__(self, labels):
            self.labels = labels

        def fit(self, x):
            return self

        def predict(self, x):
            return np.where(x[:, 0] == x[:, 0].max(), *self.labels)

    assert o3plot.detect(table_t[["a"]], MaximumLabeler((-1, 1))).cases.row.tolist() == [29]
    with pytest.raises(o3plot.InputError, match="must label each outlier -1"):
        o3plot.detect(table_t, MaximumLabeler((1, 0)))


@pytest.mark.parametrize(
    ("model", "is_fixed"),
    [
        (OCSVM(), True),
        (EllipticEnvelope(), True),
        (MAD(), False),
        (OneClassSVM(nu=0.1), False),
        (LocalOutlierFactor(), False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_fixed_contamination_is_reported_only_where_it_holds(model, is_fixed):
    result = o3plot.detect(make_gaussian(200, 2), model)
    assert ("a fixed 10%" in result.summary()) == set(result.subsets.outliers).issubset({20}) == is_fixed


def test_a_model_name_gives_a_model_or_an_input_error(monkeypatch):
    assert isinstance(create_named_model("ECOD"), ECOD)
    assert isinstance(create_named_model("OneClassSVM"), OneClassSVM)
    monkeypatch.setitem(sys.modules, "torch", None)
    for name, message in [
        ("AutoEncoder", "needs the package torch"),
        ("LSCP", "no default settings"),
        ("IFrest", "Did you mean 'IForest'"),
        ("os.path", "Unknown detector"),
    ]:
        with pytest.raises(o3plot.InputError, match=message):
            create_named_model(name)
