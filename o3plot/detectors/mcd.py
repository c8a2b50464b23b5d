"""The reweighted minimum covariance determinant."""

from functools import lru_cache
from math import exp, log

import numpy as np
lazy from scipy.special import chdtr

from ..errors import validate_keywords
from .base import Levels, Sample, Status, SubsetResult, UntestableError
from .robust_covariance_base import (
    DEFAULT_SUPPORT,
    RobustCovarianceDetector,
    compute_support_count,
    compute_support_distances,
    refine_support,
    sample_search_rows,
)
from .stats import create_rng_state, get_chi2_cutoff, standardize_new_cases, standardize_sample
from .time_estimates import estimate_cache_slowdown
lazy from .kernels.mcd import find_best_supports

type Curves = tuple[tuple[float, float], ...]

# Small-sample constants of Pison, Van Aelst and Willems (2002), at supports of 0.5 and 0.875: (A, B) for
# one and for two variables, then (u, v) for the two curves that serve three or more.
_RAW_CORRECTION_CURVES = (
    (
        (0.262024211897096, 0.604756680630497),
        (0.673292623522027, 0.691365864961895),
        (1.42764571687802, 1.26263336932151),
        (1.06141115981725, 1.28907991440387),
    ),
    (
        (-0.351584646688712, 1.01646567502486),
        (0.446537815635445, 1.06690782995919),
        (0.455179464070565, 1.11192541278794),
        (0.294241208320834, 1.09649329149811),
    ),
)
_REWEIGHTED_CORRECTION_CURVES = (
    (
        (1.11098143415027, 1.5182890270453),
        (3.11101712909049, 1.91401056721863),
        (1.02842572724793, 1.67659883081926),
        (0.26800273450853, 1.35968562893582),
    ),
    (
        (-0.66046776772861, 0.88939595831888),
        (0.79473550581058, 1.10081930350091),
        (0.544482443573914, 1.25994483222292),
        (0.343791072183285, 1.25159004257133),
    ),
)
_MAX_SEARCH_CASES = 1500


class MCD(RobustCovarianceDetector):
    """Flag large robust distances from the tightest part of the cases.

    The fit is FAST-MCD (Rousseeuw and Van Driessen 1999), reweighted. A subset is not tested if more
    than half of one variable's values are tied: most of the others would be flagged.

    Parameters
    ----------
    alpha : float or list of float, default 1e-6
        The upper tail, per case and per subset, of the F distribution for the cases that the fit uses
        or, from a support of 0.9 up, of the chi-square. One fit serves every level.
    support : float, default 0.75
        The fraction of the cases that the fit uses, from 0.5 to below 1. The rest may be outliers.
        OutliersO3 uses 0.9.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.MCD(support=0.9))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "mcd"
    title = "MCD"
    supports_reference = True
    citation = (
        "Rousseeuw, P. J. and Van Driessen, K. (1999). A fast algorithm for the minimum covariance "
        "determinant estimator. Technometrics, 41, 212–223."
    )

    @validate_keywords
    def __init__(self, alpha: Levels = 1e-6, support: float = DEFAULT_SUPPORT) -> None:
        super().__init__(alpha, support)
        self.rule = (
            f"MCD took the mean and covariance of the tightest {100 * self.support:g}% or so of the cases, "
            f"and reweighted them. {self.cutoff_description}"
        )

    def get_min_case_count(self, k: int) -> int:
        return 2 * k + 2  # With fewer, the support is every case and the small-sample factors diverge.

    def estimate_seconds(self, n: int, k: int) -> float:
        if k == 1:
            return 1.2e-4 + 4e-8 * n
        search_size = _compute_start_count(n) * (min(n, _MAX_SEARCH_CASES) + 50)
        return 2e-4 + 5.5e-9 * (1 + k + k * k / 20) * (search_size + 10 * n * estimate_cache_slowdown(n * k))

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = standardize_sample(sample.training, reject_ties=True)
        k, n = x.shape
        support_count = compute_support_count(n, k, self.support)
        if support_count == n:  # Nothing is trimmed, so an outlier would mask itself.
            raise UntestableError(Status.TOO_FEW)
        seed = sample.stratum.seed
        is_out_of_sample = sample.stratum.is_out_of_sample
        if k == 1:
            raw_distances = _compute_univariate_distances(x, support_count)
        else:
            raw_distances = _compute_fast_mcd_distances(x, self.support, seed)
        raw_correction = _compute_correction_factor(
            n, k, support_count / n, self.support, _RAW_CORRECTION_CURVES
        )
        inlier_mask = raw_distances < raw_correction * get_chi2_cutoff(k, 0.025)
        if is_out_of_sample:
            weight = np.append(inlier_mask, np.zeros(sample.x.shape[1]))
            score = compute_support_distances(np.hstack([x, standardize_new_cases(sample)]), weight)[n:]
        else:
            score = compute_support_distances(x, inlier_mask)
        if not inlier_mask.all():
            score /= _compute_correction_factor(n, k, 0.975, self.support, _REWEIGHTED_CORRECTION_CURVES)
        df = np.nan if is_out_of_sample else k
        cutoffs = self.compute_cutoffs(n, k, is_out_of_sample)
        return [
            SubsetResult(score, score > cutoff, cutoff, df, severity=np.sqrt(score / cutoff))
            for cutoff in cutoffs
        ]


def _compute_univariate_distances(x: np.ndarray, support_count: int) -> np.ndarray:
    """Return squared distances from the exact MCD: the `support_count` sorted values of least variance."""
    sorted_values = np.sort(x[0])
    trimmed_count = len(sorted_values) - support_count

    def sum_windows(values: np.ndarray) -> np.ndarray:
        # Sum outwards from the values that all windows share, so that an extreme value causes no rounding
        # error in windows that exclude it.
        left = np.append(np.cumsum(values[:trimmed_count][::-1])[::-1], 0)
        return (
            left + values[trimmed_count:support_count].sum() + np.append(0, np.cumsum(values[support_count:]))
        )

    means = sum_windows(sorted_values) / support_count
    variances = sum_windows(sorted_values**2) / support_count - means**2
    tied = np.flatnonzero(variances <= variances.min() * (1 + 1e-9))
    best = tied[(len(tied) - 1) // 2]
    return (x[0] - means[best]) ** 2 / variances[best]


def _compute_start_count(n: int) -> int:
    """Return the number of random starts for `n` cases.

    With many cases nearly every start converges to the same support. With few, there are many local minima.
    """
    return min(500, max(50, 50_000 // n))


def _compute_fast_mcd_distances(x: np.ndarray, support: float, seed: int) -> np.ndarray:
    """Return squared distances from the raw FAST-MCD fit to a fraction `support` of the cases `x`."""
    k, n = x.shape
    rows = sample_search_rows(n, _MAX_SEARCH_CASES, seed)
    candidates = np.zeros((10 if n == len(rows) else 3, len(rows)))
    search_support_count = compute_support_count(len(rows), k, support)
    if not find_best_supports(
        x.take(rows, axis=1),
        search_support_count,
        _compute_start_count(n),
        create_rng_state(seed),
        candidates,
    ):
        raise UntestableError(Status.SINGULAR)
    weight = np.zeros(n)
    fits = []
    for candidate in candidates[candidates.any(axis=1)]:
        weight[rows] = candidate
        fits.append(refine_support(x, weight, compute_support_count(n, k, support), 1e-12))
    return min(fits, key=lambda fit: fit[0])[2]


@lru_cache(maxsize=4096)
def _compute_correction_factor(
    n: int, k: int, fraction: float, support: float, constants: tuple[Curves, Curves]
) -> float:
    """Return the consistency factor of a trimmed covariance, times its small-sample factor.

    Parameters
    ----------
    n, k : The numbers of cases and variables.
    fraction : The fraction of the cases that the fit uses.
    support : The detector's support, at which the small-sample factor is interpolated.
    constants : The small-sample curves at supports of 0.5 and 0.875.
    """
    biases = [_compute_small_sample_bias(n, k, curves) for curves in constants]
    bias = np.interp(support, [0.5, 0.875, 1], [*biases, 0])
    if bias >= 1:  # The curves were fitted to more cases than these.
        raise UntestableError(Status.TOO_FEW)
    return fraction / float(chdtr(k + 2, get_chi2_cutoff(k, 1 - fraction)) * (1 - bias))


def _compute_small_sample_bias(n: int, k: int, curves: Curves) -> float:
    """Return the fraction by which the covariance of `n` cases on `k` variables is underestimated."""
    if k <= 2:
        a, b = curves[k - 1]
        return exp(a) / n**b
    second, third = (u / k**v for u, v in curves[2:])
    return second * (2 * k * k / n) ** (log(second / third) / log(1.5))
