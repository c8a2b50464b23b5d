"""PCS: the projection congruent subset."""

from math import ceil, floor, log, log10, sqrt
from typing import Literal

import numpy as np

from ..errors import InputError, check_choice, validate_keywords
from .base import Levels, Sample, Status, SubsetResult, UntestableError
from .robust_covariance_base import (
    DEFAULT_SUPPORT,
    RobustCovarianceDetector,
    compute_support_count,
    compute_support_distances,
    refine_support,
    sample_search_rows,
)
from .stats import compute_severities, create_rng_state, get_chi2_cutoff, standardize_sample
from .time_estimates import estimate_cache_slowdown
lazy from .kernels.pcs import find_congruent_subset

_MAX_SEARCH_CASES = 1500
_DECIMALS = 9  # Ties affect the search, so rounding makes them independent of the variables' units.


class PCS(RobustCovarianceDetector):
    """Flag large distances from the half that looks most alike in every direction.

    The method of Vakili and Schmitt (2014), for 2 to 25 variables.

    Parameters
    ----------
    alpha : float or list of float, default 1e-6
        The upper tail, per case and per subset, of the F distribution for the cases that the fit uses
        or, from a support of 0.9 up, of the chi-square.
    variant : None or "cran", default None
        "cran" is OutliersO3's quota rule: it flags a fraction `alpha` of the cases, whatever the data.
    support : float, default 0.75
        The fraction of the cases that the fit uses, from 0.5 to below 1. The rest may be outliers.
        The quota rule does not accept it, and fits to the cases that it does not flag.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.PCS(support=0.9), max_size=2)
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "pcs"
    title = "PCS"
    citation = (
        "Vakili, K. and Schmitt, E. (2014). Finding multivariate outliers with FastPCS. "
        "Computational Statistics & Data Analysis, 69, 54–66."
    )
    min_size = 2
    max_size = 25
    has_root_score = True

    @validate_keywords
    def __init__(
        self, alpha: Levels = 1e-6, variant: Literal["cran"] | None = None, support: float = DEFAULT_SUPPORT
    ) -> None:
        if isinstance(variant, float):
            raise InputError(f"The second argument of PCS is its variant. Write support={variant}.")
        check_choice("variant", variant, [None, "cran"])
        super().__init__(alpha, support)
        self.variant = variant
        if variant and self.levels[0] > 0.5:
            raise InputError(f"With variant='cran', alpha must be at most 0.5; got {alpha!r}.")
        if variant and self.support != DEFAULT_SUPPORT:
            raise InputError(
                f"variant='cran' takes no support, because it fits to a fraction 1 - alpha of the cases; "
                f"got support={support!r}."
            )
        self.rule = "PCS found the half of the cases that looks most alike in every direction"
        if variant:
            self.variant_text = "a fixed share of each subset"
            self.rule += ", and flagged the share alpha that lay farthest from it, on every subset."
        else:
            self.rule += (
                f", and refitted to the nearest {100 * self.support:g}% or so. {self.cutoff_description}"
            )

    def get_min_case_count(self, k: int) -> int:
        return 5 * k

    def estimate_seconds(self, n: int, k: int) -> float:
        search_size = n * estimate_cache_slowdown(10 * n * k) if self.variant else min(n, _MAX_SEARCH_CASES)
        return 5e-4 * k + 2e-6 * (k + 1) * search_size + 1e-7 * n * k

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = standardize_sample(sample, reject_ties=True).round(_DECIMALS)
        k, n = x.shape
        rows = sample_search_rows(n, n if self.variant else _MAX_SEARCH_CASES, sample.stratum.seed)
        start_count = _compute_start_count(self.levels[0], k) if self.variant else 100
        congruent_weight = np.zeros(n)
        rng_state = create_rng_state(sample.stratum.seed)
        congruent_weight[rows] = find_congruent_subset(x.take(rows, axis=1), start_count, rng_state)
        if not congruent_weight.any():
            raise UntestableError(Status.SINGULAR)
        if self.variant:
            return [_apply_quota_rule(x, congruent_weight, alpha) for alpha in self.levels]
        score, _ = _compute_refined_scores(x, congruent_weight, self.support)
        cutoffs = map(sqrt, self.compute_cutoffs(n, k))
        return [SubsetResult(score, score > cutoff, cutoff, k) for cutoff in cutoffs]


def _compute_start_count(outlier_fraction: float, k: int) -> int:
    """Return enough starts of `k` + 1 cases for one to be free of outliers with probability 0.99.

    The count is rounded up to one significant digit, and is at least 100.
    """
    required_count = log(0.01) / log(1 - (1 - outlier_fraction) ** (k + 1))
    unit = 10 ** floor(log10(required_count))
    return max(100, int(ceil(required_count / unit) * unit))


def _apply_quota_rule(x: np.ndarray, congruent_weight: np.ndarray, fraction: float) -> SubsetResult:
    """Flag the `fraction` of the cases that the fit refined from `congruent_weight` excludes."""
    score, flagged = _compute_refined_scores(x, congruent_weight, 1 - fraction)
    max_inlier_score = np.sort(score)[np.count_nonzero(~flagged) - 1]
    return SubsetResult(score, flagged, severity=compute_severities(score, max_inlier_score, flagged))


def _compute_refined_scores(
    x: np.ndarray, congruent_weight: np.ndarray, support: float
) -> tuple[np.ndarray, np.ndarray]:
    """Refit from `congruent_weight` to a fraction `support` of the cases, and reweight.

    Return each case's distance from the reweighted fit, and a mask of the cases outside the support.
    """
    k, n = x.shape
    support_count = min(n - 1, compute_support_count(n, k, support))
    _, weight, squared_distances = refine_support(x, congruent_weight, support_count, 0.0005)
    support_quantile = np.interp((n - 1) * support_count / n, np.arange(n), np.sort(squared_distances))
    reweighting_cutoff = (
        support_quantile * get_chi2_cutoff(k, 0.025) / get_chi2_cutoff(k, 1 - support_count / n)
    )
    return np.sqrt(compute_support_distances(x, squared_distances <= reweighting_cutoff)), weight == 0
