"""DDC: rows flagged by Detect Deviating Cells."""

from math import isnan, log
from statistics import NormalDist

import numpy as np

from ..errors import validate_keywords
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, validate_alphas
from .stats import standardize_sample
from .time_estimates import estimate_cache_slowdown
lazy from .kernels.ddc import compute_row_scores

_MAX_RATING_VALUES = 11  # values in the finest common rating scale, 0 to 10
_MAX_CHANCE_FLAGS = 3  # This many flags are never excessive, however short the table.


class DDC(PerSubsetDetector):
    """Flag the cases whose cells, on average, deviate from what the other variables predict.

    The row rule of Rousseeuw and Van den Bossche (2018), for two or more variables. A subset is not
    tested if one of its variables has at most three distinct values, or is more than half tied, or if
    the ties of a rating scale would make common answers stand out. Nor is it if no case, however far out,
    could reach the cut-off, which is usual on two variables.

    Parameters
    ----------
    alpha : float or list of float, default 0.01
        Sets the cell mask, the trimming and the final cut, so levels need not be nested.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.DDC(0.05), min_size=7)
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "ddc"
    title = "DDC"
    rule = (
        "DDC predicted each cell from the correlated variables of the subset, and flagged the cases whose "
        "cells deviated most on average. Its alpha is the two-sided normal tail at which cells and these "
        "standardised averages were cut; it is not an error rate."
    )
    citation = (
        "Rousseeuw, P. J. and Van den Bossche, W. (2018). Detecting deviating data cells. "
        "Technometrics, 60(2), 135–145."
    )
    min_size = 2

    @validate_keywords
    def __init__(self, alpha: Levels = 0.01) -> None:
        self.alpha = alpha
        self.levels = validate_alphas(alpha)
        self.cutoffs = [-NormalDist().inv_cdf(level / 2) for level in self.levels]

    def estimate_seconds(self, n: int, k: int) -> float:
        return 4e-5 + 3e-8 * n * k * estimate_cache_slowdown(n * k) * len(self.levels)

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = standardize_sample(sample, reject_ties=True)
        k, n = x.shape
        variable_count, case_count = sample.stratum.columns.shape
        # Subsets without missing values share the pairwise weights and slopes.
        is_shared = n == case_count
        link_cache = sample.stratum.memo if is_shared else {}
        link_indices = sample.variable_indices if is_shared else np.arange(k)
        link_size = variable_count if is_shared else k
        results = []
        for alpha, cutoff in zip(self.levels, self.cutoffs):
            if alpha not in link_cache:
                link_cache[alpha] = np.full((link_size, link_size, 2), np.nan)
            score = np.empty(n)
            max_score = compute_row_scores(
                x.copy(), link_indices, cutoff, -2 * log(alpha), link_cache[alpha], score
            )
            if isnan(max_score) or _has_excess_flags_from_ties(x, score, cutoff, alpha):
                results.append(SubsetResult.untested(Status.TIED))
            elif max_score <= cutoff:  # Cell scores are bounded, so the mean of a few may never reach it.
                results.append(SubsetResult.untested(Status.UNREACHABLE_CUTOFF))
            else:
                severity = np.maximum(score, 0) / cutoff
                results.append(SubsetResult(score, score > cutoff, cutoff, severity=severity))
        return results


def _has_excess_flags_from_ties(x: np.ndarray, score: np.ndarray, cutoff: float, alpha: float) -> bool:
    """Return whether ties on a rating scale have shrunk the scores' MAD so that common answers are flagged.

    That is assumed if more cases are flagged than `alpha` allows, and would not be if the scores were scaled
    by their standard deviation.

    Parameters
    ----------
    x : The standardized values, variables x cases.
    score : The row scores, scaled by their MAD.
    cutoff, alpha : The cut-off for `score`, and its level.
    """
    max_flag_count = max(_MAX_CHANCE_FLAGS, alpha * len(score))
    flagged = score > cutoff
    if np.count_nonzero(flagged) <= max_flag_count:
        return False
    if np.count_nonzero(score[flagged] <= cutoff * score.std()) <= max_flag_count:
        return False
    return any(len(np.unique(values)) <= _MAX_RATING_VALUES for values in x)
