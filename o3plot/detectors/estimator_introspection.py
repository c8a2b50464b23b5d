"""Create, inspect, clone and fit PyOD and scikit-learn models by those libraries' conventions."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.base import clone

from ..errors import InputError
from .time_estimates import estimate_tree_search_seconds

_SKLEARN_MODULES = {
    "IsolationForest": "ensemble",
    "LocalOutlierFactor": "neighbors",
    "EllipticEnvelope": "covariance",
    "OneClassSVM": "svm",
}
# PyOD modules whose name is not the class name in lower case.
_PYOD_MODULES = {
    "AutoEncoder": "auto_encoder",
    "DeepSVDD": "deep_svdd",
    "FeatureBagging": "feature_bagging",
}
SUGGESTED_MODEL_NAMES = [*_SKLEARN_MODULES, "IForest", "ECOD"]
_NOISE_LABELING_CLUSTERERS = {"DBSCAN", "HDBSCAN", "OPTICS", "MeanShift"}  # They label noise points -1.
_TIED_SCORE_MODELS = {"HBOS", "HDBSCAN", "INNE", "LMDD", "LODA"}  # Their scores tie even on continuous data.
_MAX_TREE_VARIABLES = 15  # With more variables, scikit-learn compares every pair of cases.
_SLOW_MODEL_COSTS = [  # class names, seconds per case, seconds per pair of cases
    ({"ABOD", "EllipticEnvelope", "LSCP", "MCD", "OPTICS"}, 2e-4, 0),
    ({"KDE", "KernelDensity", "OCSVM", "OneClassSVM"}, 0, 4e-8),
    ({"COF", "KPCA", "LMDD", "LOCI", "RGraph", "SOD", "SOS"}, 0, 5e-7),
]


class ModelOutput(NamedTuple):
    """A fitted model's scores and flags for a set of cases. Each is None if the model has none."""

    score: np.ndarray | None  # higher for outliers
    is_flagged: np.ndarray | None
    threshold: float = nan


def create_model(name: str) -> Any:
    """Return a default instance of the model class called `name`, or None if there is no such class."""
    if name in _SKLEARN_MODULES:
        return getattr(import_module(f"sklearn.{_SKLEARN_MODULES[name]}"), name)()
    module = f"pyod.models.{_PYOD_MODULES.get(name, name.lower())}"
    if not name.isidentifier() or not find_spec(module):
        return None
    try:
        model_class = getattr(import_module(module), name, None)
        return model_class() if isinstance(model_class, type) else None
    except ImportError as error:
        cause: Any = error.__cause__ or error
        missing_package = (getattr(cause, "name", None) or "").partition(".")[0]
        reason = (
            f"it needs the package {missing_package}, which is not installed"
            if missing_package
            else str(error)
        )
        raise InputError(f"PyOD's {name} cannot be used: {reason.rstrip('.')}.") from error
    except TypeError as error:
        raise InputError(f"PyOD's {name} has no default settings. Set it up in Python.") from error


def get_final_step(model: Any) -> Any:
    """Return the last step of a (possibly nested) pipeline, or `model` itself if it is not a pipeline."""
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return model


def iter_nested_models(model: Any) -> Iterator[Any]:
    """Yield `model` and every model among its parameters, at any depth."""
    if isinstance(model, dict | list | tuple):
        for item in model.values() if isinstance(model, dict) else model:
            yield from iter_nested_models(item)
    elif hasattr(model, "get_params") and not isinstance(model, type):
        yield model
        yield from iter_nested_models(model.get_params(deep=False))


def find_seedable_models(model: Any) -> list[Any]:
    """Return the models within `model`, itself included, that have a `random_state` parameter."""
    return [nested for nested in iter_nested_models(model) if "random_state" in nested.get_params(deep=False)]


def clone_with_seed(model: Any, seed: int) -> Any:
    """Return an unfitted copy of `model` in which every unset `random_state` is derived from `seed`."""
    model = clone(model)
    unseeded = [nested for nested in find_seedable_models(model) if nested.random_state is None]
    for index, nested in enumerate(unseeded):  # Ensemble members of one class need different seeds.
        seed_offset = sum(type(other) is type(nested) for other in unseeded[:index])
        nested.set_params(random_state=(seed + seed_offset) % 2**32)
    return clone(model) if unseeded else model  # Some models use their seed as they are constructed.


def is_pyod(model: Any) -> bool:
    """Return whether `model` follows PyOD's interface rather than scikit-learn's."""
    return hasattr(model, "predict_confidence") or type(model).__module__.startswith("pyod")


def _is_one_of(model: Any, class_names: set[str]) -> bool:
    """Return whether the class of `model`, or one of its bases, is named in `class_names`."""
    return any(base.__name__ in class_names for base in type(model).__mro__)


def _get_estimator_type(model: Any) -> str | None:
    """Return the scikit-learn `estimator_type` tag of `model`, or None if it declares none."""
    return model.__sklearn_tags__().estimator_type if hasattr(model, "__sklearn_tags__") else None


def has_outlier_labels(model: Any) -> bool:
    """Return whether `model`, which must not be a pipeline, labels cases as outliers."""
    if is_pyod(model):
        return True
    if _get_estimator_type(model) == "clusterer":
        return _is_one_of(model, _NOISE_LABELING_CLUSTERERS) and not getattr(model, "cluster_all", False)
    can_predict = hasattr(model, "fit_predict") or hasattr(model, "predict")
    return can_predict and _get_estimator_type(model) in (None, "outlier_detector")


def has_scores(model: Any) -> bool:
    """Return whether `model`, which must not be a pipeline, gives each case a score."""
    return is_pyod(model) or hasattr(model, "score_samples") or _is_one_of(model, {"LocalOutlierFactor"})


def can_score_new_cases(model: Any) -> bool:
    """Return whether `model` can score or label cases that it was not fitted to."""
    final_step = get_final_step(model)
    if has_scores(final_step):
        return True
    return hasattr(final_step, "predict") and _get_estimator_type(final_step) != "clusterer"


def get_fixed_contamination(model: Any) -> float | None:
    """Return the fraction of cases that `model` always flags (barring ties), or None if it has none."""
    contamination = getattr(model, "contamination", None)
    if is_pyod(model):
        # Some models, such as MAD, override it.
        thresholding_method = getattr(model, "_process_decision_scores", None)
        uses_contamination = getattr(thresholding_method, "__module__", "") == "pyod.models.base"
    else:
        uses_contamination = _is_one_of(model, set(_SKLEARN_MODULES))
    return contamination if uses_contamination and isinstance(contamination, float) else None


def format_threshold(model: Any) -> str:
    """Return the legend text for the decision rule of `model`, or "" if it has no known parameter."""
    if fraction := get_fixed_contamination(model):
        qualifier = "up to" if _is_one_of(model, _TIED_SCORE_MODELS) else "a fixed"
        return f"{qualifier} {100 * fraction:g}% of each subset"
    if not is_pyod(model) and hasattr(model, "nu"):
        return f"nu = {model.nu:g}"
    return ""


def get_size_limits(model: Any) -> tuple[int, float]:
    """Return the minimum and maximum number of variables that `model` accepts."""
    if is_pyod(model) and _is_one_of(model, {"MAD"}):
        return 1, 1
    return 2 if is_pyod(model) and _is_one_of(model, {"CD", "FeatureBagging"}) else 1, inf


def estimate_fit_seconds(model: Any, n: int, k: int) -> float:
    """Estimate the time to fit `model` to `n` cases on `k` variables, excluding its nested models."""
    seconds = 1e-3 + 1e-7 * n * k
    if isinstance(ensemble_size := getattr(model, "n_estimators", None), int):
        seconds += ensemble_size * (1e-3 + 1.2e-7 * n)
    if hasattr(model, "n_neighbors"):
        if k <= _MAX_TREE_VARIABLES:
            seconds += 1e-6 * n * k + 6 * estimate_tree_search_seconds(n, k)
        else:
            seconds += 4e-9 * n * n
    for names, per_case, per_pair in _SLOW_MODEL_COSTS:
        if _is_one_of(model, names):
            seconds += per_case * n + per_pair * n * n
    return seconds


def fit_model(model: Any, x: np.ndarray, for_new_cases: bool) -> ModelOutput:
    """Fit `model` to the cases `x`, and return its scores and flags for them.

    `for_new_cases` enables scikit-learn's novelty mode. `is_flagged` is None if the model's labels follow
    neither library's convention.
    """
    final_step = get_final_step(model)
    if for_new_cases and not is_pyod(final_step) and "novelty" in final_step.get_params(deep=False):
        final_step.set_params(novelty=True)
    if is_pyod(final_step):
        model.fit(x)
        score = np.asarray(final_step.decision_scores_, np.float64).ravel()
        return ModelOutput(
            score, np.ravel(final_step.labels_) == 1, np.ravel(getattr(final_step, "threshold_", nan))[0]
        )
    flagged = None
    if has_outlier_labels(final_step):
        labels = np.ravel(model.fit_predict(x) if hasattr(model, "fit_predict") else model.fit(x).predict(x))
        if _get_estimator_type(final_step) == "clusterer" or np.isin(labels, [-1, 1]).all():
            flagged = labels == -1
    else:
        model.fit(x)
    threshold = -np.ravel(getattr(final_step, "offset_", nan))[0]
    # Predicting would count each case as its own neighbour.
    if hasattr(final_step, "negative_outlier_factor_"):
        score = -final_step.negative_outlier_factor_
        return ModelOutput(score, score > threshold, threshold)
    scores = -model.score_samples(x) if hasattr(model, "score_samples") else None
    return ModelOutput(scores, flagged, threshold)


def predict_batch(model: Any, training: ModelOutput, new: np.ndarray) -> ModelOutput:
    """Score the cases `new` in one call. `training` is the result of `fit_model`."""
    if is_pyod(get_final_step(model)):
        score = np.ravel(model.decision_function(new)).astype(np.float64)
        return ModelOutput(score, score > training.threshold, training.threshold)
    flagged = None if training.is_flagged is None else np.ravel(model.predict(new)) == -1
    scores = None if training.score is None else -model.score_samples(new)
    return ModelOutput(scores, flagged, training.threshold)


def predict_independently(
    model: Any, training: ModelOutput, x: np.ndarray, new: np.ndarray
) -> ModelOutput | None:
    """Score the cases `new` so that no score depends on the other new cases.

    If the first case scores differently alone than in a batch with two copies of itself and all the other
    cases, every case is scored alone. The copies expose a dependence on near neighbours only.

    Parameters
    ----------
    model : estimator
        The fitted model.
    training : ModelOutput
        The result of `fit_model`.
    x, new : ndarray
        The training cases, and the cases to score.

    Returns
    -------
    ModelOutput or None
        None if the model can score a table but not a single case.
    """
    try:
        first = predict_batch(model, training, new[:1])
    except Exception:
        predict_batch(model, training, x)  # Raises if the batch size is not the cause.
        return None
    batch = predict_batch(model, training, np.vstack([new[:1], new[:1], new]))
    pairs = [(first.score, batch.score), (first.is_flagged, batch.is_flagged)]
    if all(
        single is None or batched is None or np.allclose(single, batched[:3], equal_nan=True)
        for single, batched in pairs
    ):
        return ModelOutput(
            None if batch.score is None else batch.score[2:],
            None if batch.is_flagged is None else batch.is_flagged[2:],
            training.threshold,
        )
    scores, flags, _ = zip(*(predict_batch(model, training, case) for case in new[:, None]))
    return ModelOutput(
        None if first.score is None else np.concatenate(scores),
        None if first.is_flagged is None else np.concatenate(flags),
        training.threshold,
    )
