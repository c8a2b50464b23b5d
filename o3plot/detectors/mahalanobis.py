"""The chi-square Mahalanobis distance."""

from math import sqrt

import numpy as np

from ..errors import validate_keywords
from .base import (
    Detector,
    Levels,
    PerSubsetDetector,
    Sample,
    Status,
    SubsetResult,
    UntestableError,
    validate_alphas,
    validate_levels,
)
from .linear import CutoffTerms, LinearDetector
from .stats import get_chi2_cutoff, get_new_case_cutoff

_MIN_EIGENVALUE = 1e-10  # A smaller eigenvalue of the correlation matrix is an exact linear relation.


class Mahalanobis(LinearDetector):
    """Flag the cases whose squared distance D² from the mean passes a chi-square quantile.

    Parameters
    ----------
    alpha : float or list of float, default 0.001
        The upper tail, per case and per subset. The degrees of freedom are the covariance's rank.
    threshold : float or list of float, optional
        Flag D² >= threshold on every subset instead.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.Mahalanobis([0.01, 0.001]))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "mahalanobis"
    title = "Mahalanobis distance"
    is_elliptical = True
    citation = (
        "Mahalanobis, P. C. (1936). On the generalised distance in statistics. "
        "Proceedings of the National Institute of Sciences of India, 2(1), 49–55."
    )

    @validate_keywords
    def __init__(self, alpha: Levels = 0.001, threshold: Levels | None = None) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.levels = validate_alphas(alpha)
        condition_text = "exceeded the chi-square quantile with upper tail alpha, per case and subset"
        if threshold is not None:
            self.levels = validate_levels("threshold", threshold)
            self.level_name = "threshold"
            self.is_cutoff_inclusive = True
            condition_text = "reached the threshold"
        self.rule = (
            f"The Mahalanobis rule flagged a case when its squared distance from the mean {condition_text}."
        )

    def get_cutoff_terms(self, level: float, rank: int) -> CutoffTerms:
        cutoff = get_chi2_cutoff(max(rank, 1), level) if self.threshold is None else level
        # D² cannot exceed (n - 1)²/n, and with rank + 1 cases every one has exactly that.
        min_reachable_count = 1 + cutoff / 2 + sqrt(cutoff) * sqrt(1 + cutoff / 4)
        return CutoffTerms(fixed=cutoff, min_cases=max(min_reachable_count, rank + 2))

    def get_novelty_detector(self) -> Detector:
        return _NoveltyMahalanobis(self.levels, has_fixed_threshold=self.threshold is not None)


class _NoveltyMahalanobis(PerSubsetDetector):
    """Distances of new cases from a reference's mean.

    A case that violates an exact linear relation of the reference gets a very large distance.
    """

    def __init__(self, levels: tuple[float, ...], has_fixed_threshold: bool) -> None:
        self.levels = levels
        self.has_fixed_threshold = has_fixed_threshold

    def get_min_case_count(self, k: int) -> int:
        return k + 2

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x, indices, stratum = sample
        training = stratum.training
        if training.is_complete:  # One covariance matrix serves every subset.
            if "moments" not in training.memo:
                training.memo["moments"] = _compute_moments(training.columns)
            mean, spread, correlation = training.memo["moments"]
        else:
            mean, spread, correlation = _compute_moments(sample.training.x)
            indices = np.arange(len(indices))
        varying = indices[spread[indices] > 0]
        if not len(varying):
            raise UntestableError(Status.TIED)
        eigenvalues, eigenvectors = np.linalg.eigh(correlation[np.ix_(varying, varying)])
        z = ((x[spread[indices] > 0].T - mean[varying]) / spread[varying]).clip(-1e100, 1e100)
        score = (z @ eigenvectors) ** 2 @ (1 / np.maximum(eigenvalues, _MIN_EIGENVALUE))
        n = len(training.get_complete_rows(sample.variable_indices))
        rank = int(np.sum(eigenvalues > _MIN_EIGENVALUE))
        status = Status.TESTED if rank == len(indices) else Status.REDUCED
        if self.has_fixed_threshold:
            cutoffs = self.levels
        else:
            cutoffs = tuple(get_new_case_cutoff(n, rank, alpha) for alpha in self.levels)
        return [
            SubsetResult(score, score >= cutoff, cutoff, status=status, severity=np.sqrt(score / cutoff))
            for cutoff in cutoffs
        ]


def _compute_moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the means, standard deviations and correlations of the rows of `x`.

    The standard deviation of a constant row is exactly 0, despite rounding error.
    """
    mean = x.mean(axis=1)
    spread = x.std(axis=1, ddof=1) * (np.ptp(x, axis=1) > 0)
    z = (x - mean[:, None]) / np.where(spread > 0, spread, 1)[:, None]
    return mean, spread, z @ z.T / (x.shape[1] - 1)
