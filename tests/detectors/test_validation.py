"""A user's model is validated by its behaviour before it scores new cases against a reference."""

import numpy as np
import pytest
from pyod.models.knn import KNN
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import o3plot
from o3plot import InputError
from o3plot.detectors.resolution import create_named_model

from ..support import make_gaussian


@pytest.mark.filterwarnings("ignore::FutureWarning")  # PyOD's HDBSCAN triggers scikit-learn's.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # PyOD's COF triggers SciPy's.
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("KPCA", r"flags \d+ of 40 held-out cases"),
        ("HDBSCAN", "300 standard deviations"),
        ("SOS", "300 standard deviations|one case alone"),
        ("COF", "not one case alone"),
    ],
)
def test_a_defective_model_is_refused_with_the_cause(name, cause):
    for model in (create_named_model(name), make_pipeline(StandardScaler(), create_named_model(name))):
        with pytest.raises(InputError, match=f"{name} cannot judge new cases.*({cause})"):
            o3plot.detect(make_gaussian(20, 3, 1), model, reference=make_gaussian(100, 3), min_size=3)


@pytest.mark.parametrize("name", ["KNN", "ECOD", "OCSVM", "PCA", "GMM", "OneClassSVM"])
@pytest.mark.parametrize("case_count", [12, 60])
def test_a_valid_model_is_accepted_and_flags_a_far_case(name, case_count):
    for seed in range(4):
        new = np.vstack([make_gaussian(3, 2, 100 + seed), [[300, 300]]])
        result = o3plot.detect(
            new, create_named_model(name), reference=make_gaussian(case_count, 2, seed), min_size=2
        )
        assert 3 in result.cases.row.tolist()


class PooledKNN(KNN):
    """Uses the other new cases as neighbours, so a group of outliers masks itself."""

    def decision_function(self, X):
        return KNN().fit(np.vstack([self.training_data_, X])).decision_scores_[-len(X) :]

    def fit(self, X, y=None):
        self.training_data_ = X
        return super().fit(X)


def test_a_model_that_pools_new_cases_is_given_one_at_a_time():
    new = np.vstack([np.tile([2.2, -2.2], (10, 1)), make_gaussian(40, 2, 1)])
    result = o3plot.detect(new, PooledKNN(), reference=make_gaussian(60, 2), min_size=2)
    assert set(range(10)) <= set(result.cases.row)


class SmallSampleFailure(BaseEstimator):
    """Flags by distance, but gives every unseen case `label` if it was fitted to fewer than 100."""

    def __init__(self, label):
        self.label = label

    def fit(self, x):
        self.training_data_ = x
        return self

    def predict(self, x):
        if len(self.training_data_) >= 100:
            return np.where(np.abs(x).max(axis=1) > 4, -1, 1)
        return np.where(np.isin(x, self.training_data_).all(axis=1), 1, self.label)


@pytest.mark.parametrize(("label", "reason"), [(-1, "no usable scores"), (1, "could reach the cut-off")])
def test_a_failure_on_the_reference_alone_leaves_the_subset_untested(label, reason):
    result = o3plot.detect(make_gaussian(5, 2, 1), SmallSampleFailure(label), reference=make_gaussian(40, 2))
    assert set(result.subsets.status) == {"not tested"} and reason in result.summary()
