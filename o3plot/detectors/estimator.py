"""The adapter for PyOD and scikit-learn outlier models."""

from abc import abstractmethod
from functools import partial
from math import isnan
from typing import Any, Protocol

import numpy as np
lazy from sklearn import config_context

from ..errors import InputError, validate_keywords
from . import estimator_introspection as introspection
from . import validation
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, UntestableError, validate_alphas
from .estimator_introspection import ModelOutput
from .function import wrap_detector_errors
from .gap_rule import WILKINSON_CITATION, find_gap_cutoff
from .stats import compute_severities, standardize_new_cases, standardize_sample
from .validation import PROBE_COUNT, Prediction, Predictor

_MIN_NEIGHBOR_GAP = 0.15  # in a neighbour model's scores, which are standard deviations or ratios


class EstimatorLike(Protocol):
    """A model with scikit-learn's estimator interface."""

    def fit(self, X: np.ndarray, /) -> object: ...

    def get_params(self, deep: bool = ...) -> dict[str, Any]: ...


class _ModelAdapter(PerSubsetDetector):
    """Fits a seeded copy of a model to each subset's standardised variables."""

    releases_gil = False
    # Whether the model is user-supplied, and so is validated before it scores new cases.
    needs_validation = True

    def __init__(self, model: EstimatorLike) -> None:
        if not (hasattr(model, "fit") and hasattr(model, "get_params")) or isinstance(model, type):
            raise InputError(f"Expected a PyOD or scikit-learn outlier model such as KNN(); got {model!r}.")
        self.model = model
        self.final_step = introspection.get_final_step(model)
        self.name = self.title = type(self.final_step).__name__
        self.is_random = bool(introspection.find_seedable_models(model))
        self.neighbor_count = getattr(self.final_step, "n_neighbors", None) or 0
        self.supports_reference = introspection.can_score_new_cases(model)
        self._defects: dict[tuple[int, ...], str] = {}  # by the shape of the training data
        if model is self.final_step:
            self.min_size, self.max_size = introspection.get_size_limits(model)

    def get_min_case_count(self, k: int) -> int:
        return self.neighbor_count + 1

    def estimate_seconds(self, n: int, k: int) -> float:
        return sum(
            introspection.estimate_fit_seconds(nested, n, k)
            for nested in introspection.iter_nested_models(self.model)
        )

    def standardize_training(self, sample: Sample) -> np.ndarray:
        """Return the standardized training cases of `sample`, as cases x variables."""
        x = np.ascontiguousarray(standardize_sample(sample.training).T)
        if not x.any():
            raise UntestableError(Status.TIED)
        return x

    def create_model(self, seed: int) -> Any:
        """Return an unfitted copy of the model, seeded from `seed`."""
        return introspection.clone_with_seed(self.model, seed)

    def fit_and_score(
        self, sample: Sample, x: np.ndarray, new: np.ndarray | None
    ) -> tuple[ModelOutput, ModelOutput]:
        """Fit a new model to `x`. Return its output for `x`, and for `new` (for `x` if `new` is None)."""
        with wrap_detector_errors(self.name, sample):
            model = self.create_model(sample.stratum.seed)
            training = introspection.fit_model(model, x, for_new_cases=new is not None)
            if new is None:
                return training, training
            if self.needs_validation:
                output = introspection.predict_independently(model, training, x, new)
            else:
                output = introspection.predict_batch(model, training, new)
        if output is None:
            raise self._build_refusal("it can score a table of new cases, but not one case alone")
        if output.score is not None and np.isnan(output.score).any():
            raise UntestableError(Status.NO_SCORES)
        return training, output

    @abstractmethod
    def predict(self, sample: Sample, x: np.ndarray, new: np.ndarray | None) -> Prediction:
        """Fit to `x` and score `new`, or `x` if that is None. `sample` gives the seed and variable names."""

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = self.standardize_training(sample)
        new = None
        if sample.stratum.is_out_of_sample:
            new = np.ascontiguousarray(standardize_new_cases(sample).T)
        if new is None or not self.needs_validation:
            return self.predict(sample, x, new).results
        return self._predict_with_validation(partial(self.predict, sample), x, new)

    def _predict_with_validation(
        self, predict: Predictor, x: np.ndarray, new: np.ndarray
    ) -> list[SubsetResult]:
        """Score probe cases along with `new`, and run further tests only if the probes' flags are wrong."""
        try:
            prediction = predict(x, np.vstack([validation.make_probes(x), new]))
        except UntestableError:
            self._check_model(predict, x)
            raise
        far_flags = validation.get_far_flags(prediction)
        may_overfit = validation.has_overfitting_signs(prediction)
        if may_overfit or not far_flags.all():
            self._check_model(predict, x)
        if not far_flags.any():
            raise UntestableError(Status.UNREACHABLE_CUTOFF)
        if may_overfit and validation.is_overfitted(predict, x, prediction.training_flag_rate):
            raise UntestableError(Status.NO_SCORES)
        return [
            result._replace(
                score=result.score[PROBE_COUNT:],
                flagged=result.flagged[PROBE_COUNT:],
                severity=None if result.severity is None else result.severity[PROBE_COUNT:],
            )
            for result in prediction.results
        ]

    def _check_model(self, predict: Predictor, x: np.ndarray) -> None:
        """Raise InputError if the model itself, and not the reference `x`, is the cause of a failure."""
        if x.shape not in self._defects:
            self._defects[x.shape] = validation.find_defect(predict, *x.shape)
        if defect := self._defects[x.shape]:
            raise self._build_refusal(f"in a test on Gaussian data, {defect}")

    def _build_refusal(self, cause: str) -> InputError:
        """Return the error for a model that cannot score new cases because of `cause`."""
        return InputError(
            f"{self.title} cannot judge new cases against a reference: {cause}. Change its settings, or use "
            "Robust, Mahalanobis, MCD or another model, such as KNN()."
        )


class ModelDetector(_ModelAdapter):
    """A model that was passed directly, whose own outlier labels are the flags."""

    level_name = ""

    def __init__(self, model: EstimatorLike) -> None:
        super().__init__(model)
        if not introspection.has_outlier_labels(self.final_step):
            remedy = "Use an outlier model, such as IsolationForest() or PyOD's CBLOF()."
            if introspection.has_scores(self.final_step):
                remedy = f"To cut its scores at a gap, use o3plot.Estimator({self.name}())."
            raise InputError(f"{self.name} does not mark cases as outliers. {remedy}")
        self.contamination = introspection.get_fixed_contamination(self.final_step)
        decision_text = "its own verdict on those cases gave the flags"
        if self.contamination:
            decision_text = (
                f"its highest-scoring {100 * self.contamination:g}% were flagged, or fewer where scores tied"
            )
        self.rule = (
            f"{self.name} was fitted to each subset's robustly standardised variables, and {decision_text}."
        )

    def format_level(self, level: float) -> str:
        return introspection.format_threshold(self.final_step)

    def predict(self, sample: Sample, x: np.ndarray, new: np.ndarray | None) -> Prediction:
        training, output = self.fit_and_score(sample, x, new)
        training_score, training_flags, threshold = training
        score, flagged, _ = output
        if training_flags is None or flagged is None or len(flagged) != len(x if new is None else new):
            raise InputError(
                f"{self.name} must label each outlier -1 and every other case 1, as scikit-learn's outlier "
                "models do. Wrap it in a function that returns True for the outliers."
            )
        if training_score is None or score is None:
            return Prediction([SubsetResult(np.full(len(flagged), np.nan), flagged)], training_flags.mean())
        # With a fixed contamination, no flags means tied top scores or an infinite one, not a clean subset.
        if (
            np.isnan(training_score).any()
            or training_score.min() == training_score.max()
            or (self.contamination and not training_flags.any())
        ):
            raise UntestableError(Status.NO_SCORES)
        inlier_scores = training_score if training_flags.all() else training_score[~training_flags]
        if isnan(threshold):
            threshold = inlier_scores.max()
        severity = compute_severities(score, threshold, flagged, np.median(inlier_scores))
        return Prediction([SubsetResult(score, flagged, severity=severity)], training_flags.mean())


class Estimator(_ModelAdapter):
    """A PyOD or scikit-learn model's scores, cut at the first wide gap instead of at a fixed fraction.

    Parameters
    ----------
    model : estimator
        Cloned and seeded for each subset, and fitted to robustly standardised variables. A density
        model, such as GaussianMixture, scores a case by its negative log density.
    alpha : float or list of float, default 0.05
        A tuning level, as for HDoutliers: smaller values ask for a wider gap.

    Examples
    --------
    >>> import o3plot
    >>> from pyod.models.knn import KNN
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.Estimator(KNN(n_neighbors=3)), max_size=2)
    >>> result.cases.index[0]
    'District of Columbia'
    """

    level_name = "gap at alpha"
    citation = WILKINSON_CITATION

    @validate_keywords
    def __init__(self, model: EstimatorLike, alpha: Levels = 0.05) -> None:
        super().__init__(model)
        if not introspection.has_scores(self.final_step):
            remedy = ""
            if introspection.has_outlier_labels(self.final_step):
                remedy = " Pass the bare model instead of Estimator."
            raise InputError(f"{self.name} gives no scores to cut.{remedy}")
        self.alpha = alpha
        self.levels = validate_alphas(alpha)
        self.rule = (
            f"{self.name} was fitted to each subset's robustly standardised variables, and the cases beyond "
            "the first wide gap in its sorted scores were flagged. Its alpha sets how wide that gap must be; "
            "it is not an error rate."
        )

    def predict(self, sample: Sample, x: np.ndarray, new: np.ndarray | None) -> Prediction:
        point_indices = np.arange(len(x))
        if self.neighbor_count:  # Identical cases would be each other's neighbours: fit each point once.
            order = np.argsort(x[:, 0])
            if not np.diff(x[order, 0]).all():
                order = np.lexsort(x.T)
            is_distinct = np.append(True, np.diff(x[order], axis=0).any(axis=1))
            point_indices[order] = np.cumsum(is_distinct) - 1
            x = x[order[is_distinct]]
            if len(x) <= self.neighbor_count + 1:
                raise UntestableError(Status.TIED)
        score, new_score = (output.score for output in self.fit_and_score(sample, x, new))
        if score is None or new_score is None or not np.isfinite(score).all():
            raise UntestableError(Status.NO_SCORES)
        sorted_scores = np.sort(score)
        # The minimum keeps a rounding step, or noise in a flat tail, from counting as a gap.
        point_count = len(sorted_scores)
        typical_gap = 0.0
        if self.neighbor_count:
            typical_gap = max(abs(sorted_scores[point_count // 2]) / x.shape[1], _MIN_NEIGHBOR_GAP)
        inlier_spread = np.std(sorted_scores[: int(0.9 * point_count)])
        min_gap = max(typical_gap, inlier_spread, 1e-9 * np.abs(sorted_scores).max())
        # Equal neighbour distances are valid: a lattice has them.
        if sorted_scores[0] == sorted_scores[-1] and not self.neighbor_count:
            raise UntestableError(Status.NO_SCORES)
        # Neighbour distances start at zero. Other scores take their origin from the inliers.
        origin = 0.0 if self.neighbor_count and sorted_scores[0] >= 0 else sorted_scores[point_count // 4]
        is_out_of_sample = new is not None
        score = new_score if is_out_of_sample else score[point_indices]
        results = []
        for alpha in self.levels:
            cutoff, threshold = find_gap_cutoff(sorted_scores, alpha, min_gap, False)
            cutoff = threshold if is_out_of_sample else cutoff  # A new case may fall inside the gap.
            flagged = score > cutoff
            severity = compute_severities(score, threshold, flagged, origin)
            results.append(SubsetResult(score, flagged, cutoff, severity=severity))
        return Prediction(results, np.mean(sorted_scores > results[0].cutoff))


class _NeighborEstimator(Estimator):
    """One of PyOD's neighbour models. Their tree queries release the GIL, so they can run on threads."""

    releases_gil = True
    needs_validation = False

    def __init__(self, alpha: Levels = 0.05) -> None:
        super().__init__(introspection.create_model(type(self).__name__), alpha)
        self.name = self.name.lower()

    def create_model(self, seed: int) -> Any:
        return type(self.model)()

    def fit(self, sample: Sample) -> list[SubsetResult]:
        # The parameters and data are already validated. On short tables, validation is much of the time.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return super().fit(sample)


class KNN(_NeighborEstimator):
    """The detector "knn": `Estimator` around PyOD's `KNN()`."""


class LOF(_NeighborEstimator):
    """The detector "lof": `Estimator` around PyOD's `LOF()`."""
