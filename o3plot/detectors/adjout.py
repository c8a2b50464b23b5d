"""Adjusted outlyingness: the worst projection, allowing for skewness."""

from math import exp

import numpy as np

from ..errors import InputError, validate_keywords
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, UntestableError, validate_alphas
from .stats import compute_severities, create_rng_state, standardize_sample
lazy from .kernels.adjout import (
    TIE_TOLERANCE,
    compute_medcouple,
    interpolate_quantile,
    sample_directions,
    update_outlyingness,
)

_DIRECTION_COUNT = 250


class AdjustedOutlyingness(PerSubsetDetector):
    """Flag the cases far beyond a skew-adjusted whisker in some direction.

    The method of Hubert and Van der Veeken (2008).

    Parameters
    ----------
    alpha : float or list of float, default 0.05
        Not an error rate: the cut-off is built from the scores' `alpha` and `1 - alpha` quantiles.
        The published rule is 0.25. One set of scores serves every level.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.AdjustedOutlyingness(0.25), max_size=2)
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "adjout"
    title = "Adjusted outlyingness"
    rule = (
        "Adjusted outlyingness scored each case by its largest skew-adjusted distance from the median, over "
        f"{_DIRECTION_COUNT} random directions. The cut-off was a boxplot fence built on the scores' alpha "
        "and 1 − alpha quantiles, so alpha is not an error rate."
    )
    is_random = True
    citation = (
        "Hubert, M. and Van der Veeken, S. (2008). Outlier detection for skewed data. "
        "Journal of Chemometrics, 22, 235–246."
    )

    @validate_keywords
    def __init__(self, alpha: Levels = 0.05) -> None:
        self.alpha = alpha
        self.levels = validate_alphas(alpha)
        if self.levels[0] > 0.5:
            raise InputError(f"Adjusted outlyingness takes an alpha of at most 0.5; got {alpha!r}.")

    def get_min_case_count(self, k: int) -> int:
        return 2 * k + 2  # The k cases that fix a direction tie on it, and must not be the majority.

    def estimate_seconds(self, n: int, k: int) -> float:
        return 1e-4 + 1e-7 * n if k == 1 else 3e-4 + 1e-5 * n

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = standardize_sample(sample)
        k, n = x.shape
        normals = np.ones((1 if k == 1 else _DIRECTION_COUNT, k))
        if k > 1:
            normals = normals[: sample_directions(x, create_rng_state(sample.stratum.seed), normals)]
        score = np.zeros(n)
        used_count = 0
        chunk_size = max(1, 2**15 // n)
        for start in range(0, len(normals), chunk_size):
            projected = np.einsum("dk,kn->dn", normals[start : start + chunk_size], x)
            used_count += update_outlyingness(projected, np.sort(projected, axis=1), score)
        if not used_count:
            raise UntestableError(Status.TIED if k == 1 else Status.SINGULAR)

        sorted_scores = np.sort(score)
        whisker_multiplier = 1.5 * exp(3 * max(compute_medcouple(sorted_scores, TIE_TOLERANCE), 0))
        results = []
        for alpha in self.levels:
            low = interpolate_quantile(sorted_scores, alpha)
            high = interpolate_quantile(sorted_scores, 1 - alpha)
            cutoff = high + whisker_multiplier * (high - low)
            # With few cases the cut-off grows faster than the largest score, which never reaches it.
            is_reachable = (n - 1) * alpha > 0.6 + 1e-9
            if is_reachable:
                flagged = score > cutoff + TIE_TOLERANCE
                severity = compute_severities(score, cutoff, flagged)
                results.append(SubsetResult(score, flagged, cutoff, severity=severity))
            else:
                results.append(SubsetResult.untested(Status.TOO_FEW))
        return results
