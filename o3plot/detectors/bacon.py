"""BACON: a clean subset grown from the most central cases."""

from math import isnan, sqrt

import numpy as np

from ..errors import validate_keywords
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, validate_alphas
from .stats import get_chi2_cutoff, is_mostly_tied, standardize_sample
from .time_estimates import estimate_cache_slowdown
lazy from .kernels.bacon import fit_bacon


class BACON(PerSubsetDetector):
    """Flag the cases that stay outside a clean subset as it grows (Billor, Hadi and Velleman 2000).

    Parameters
    ----------
    alpha : float or list of float, default 0.001
        About the chance that a clean Gaussian subset has any flag. Each level is its own fit.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.BACON(0.01))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "bacon"
    title = "BACON"
    rule = (
        "BACON grew a clean set from the most central cases, and flagged those whose Mahalanobis distance "
        "from it stayed beyond a corrected chi-square cut-off. Its alpha is about the chance of any flag on "
        "one subset of clean Gaussian data."
    )
    is_elliptical = True
    citation = (
        "Billor, N., Hadi, A. S. and Velleman, P. F. (2000). BACON: blocked adaptive computationally "
        "efficient outlier nominators. Computational Statistics & Data Analysis, 34, 279–298."
    )

    @validate_keywords
    def __init__(self, alpha: Levels = 0.001) -> None:
        self.alpha = alpha
        self.levels = validate_alphas(alpha)

    def get_min_case_count(self, k: int) -> int:
        return 3 * k + 2

    def estimate_seconds(self, n: int, k: int) -> float:
        seconds_per_level = n * (3e-8 + 6e-9 * k + 4e-10 * k * k) * estimate_cache_slowdown(n * k)
        return 3e-5 + seconds_per_level * len(self.levels)

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = standardize_sample(sample)
        return [self._fit_level(x, alpha) for alpha in self.levels]

    def _fit_level(self, x: np.ndarray, alpha: float) -> SubsetResult:
        """Run BACON on the standardized values `x` at the level `alpha`."""
        k, n = x.shape
        squared_distances = np.empty(n)
        # A small initial subset can fail to grow and flag most cases. Then retry from half of them.
        for initial_count in (min(4 * k, n // 2), (n + k + 1) // 2):
            squared_cutoff = fit_bacon(x, initial_count, get_chi2_cutoff(k, alpha / n), squared_distances)
            if isnan(squared_cutoff):
                break
            flagged = squared_distances >= squared_cutoff
            flag_count = np.count_nonzero(flagged)
            if 2 * flag_count <= n:
                # A basic subset that has collapsed onto one tied value flags all other values.
                if flag_count > max(2, n / 20) and is_mostly_tied(x[:, ~flagged]):
                    return SubsetResult.untested(Status.TIED)
                return SubsetResult(np.sqrt(squared_distances), flagged, sqrt(squared_cutoff))
        return SubsetResult.untested(Status.SINGULAR)
