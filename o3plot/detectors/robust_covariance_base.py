"""The parts that MCD and PCS share: a fit to a fraction of the cases, and its distance cut-off."""

from math import floor
from numbers import Real

import numpy as np

from ..errors import InputError
from .base import Levels, PerSubsetDetector, Status, UntestableError, validate_alphas
from .stats import get_chi2_cutoff, get_new_case_cutoff
lazy from .kernels.scatter_matrix import allocate_workspace, compute_mahalanobis, run_concentration_steps

DEFAULT_SUPPORT = 0.75  # A quarter of the cases may be outliers, at little cost in precision.
_MIN_CHI2_SUPPORT = 0.9  # OutliersO3's support. From this value up, its chi-square cut-off is used.


class RobustCovarianceDetector(PerSubsetDetector):
    """A detector that flags large distances from a fit to a fraction `support` of the cases."""

    is_random = True
    is_elliptical = True
    support: float
    cutoff_description: str  # the sentence of `rule` that describes the cut-off

    def __init__(self, alpha: Levels, support: float) -> None:
        if not isinstance(support, Real) or not 0.5 <= support < 1:
            raise InputError(
                f"support must be a number from 0.5 up to, but not including, 1; got {support!r}."
            )
        self.alpha = alpha
        self.support = float(support)
        self.levels = validate_alphas(alpha)
        self.variant_text = "" if support == DEFAULT_SUPPORT else f"support = {self.support:g}"
        quantile = (
            "chi-square quantile" if support >= _MIN_CHI2_SUPPORT else "scaled F quantile for a new case"
        )
        self.cutoff_description = (
            f"It flagged the cases whose squared Mahalanobis distance exceeded the {quantile}, with upper "
            "tail alpha per case and subset."
        )

    def compute_cutoffs(self, n: int, k: int, is_out_of_sample: bool = False) -> list[float]:
        """Return each level's cut-off for squared distances from a fit to `n` cases on `k` variables.

        A case outside the support is distributed like a new case, so the F quantile also applies in sample,
        unless the support is at least `_MIN_CHI2_SUPPORT`.
        """
        if self.support >= _MIN_CHI2_SUPPORT and not is_out_of_sample:
            return [get_chi2_cutoff(k, alpha) for alpha in self.levels]
        support_count = compute_support_count(n, k, self.support)
        return [get_new_case_cutoff(support_count, k, alpha) for alpha in self.levels]


def compute_support_count(n: int, k: int, support: float) -> int:
    """Return how many of `n` cases a fit uses: just over half at a `support` of 0.5, and all at 1."""
    half = (n + k + 1) // 2
    return floor(2 * half - n + 2 * (n - half) * support)


def sample_search_rows(n: int, max_count: int, seed: int) -> np.ndarray:
    """Return the rows in which to search for a robust start: all `n`, or `max_count` random ones."""
    return np.arange(n) if n <= max_count else np.random.default_rng(seed).choice(n, max_count, replace=False)


def compute_support_distances(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the squared Mahalanobis distances of `x` from the cases whose `weight` is 1."""
    squared_distances = np.empty(x.shape[1])
    if compute_mahalanobis(x, weight.astype(np.float64), squared_distances, allocate_workspace(x)) == -np.inf:
        raise UntestableError(Status.SINGULAR)
    return squared_distances


def refine_support(
    x: np.ndarray, weight: np.ndarray, support_count: int, tolerance: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Run the concentration steps of FAST-MCD from an initial fit, until its covariance converges.

    Parameters
    ----------
    x : The values, variables x cases.
    weight : 1 for the cases of the initial fit, and 0 for the others.
    support_count : The number of nearest cases to which each step refits.
    tolerance : The steps stop when the log determinant falls by no more than this.

    Returns
    -------
    log_det, final_weight, squared_distances : The log determinant, the case weights and the squared distances
        of the last fit.
    """
    squared_distances = compute_support_distances(x, weight)
    final_weight = np.empty(len(weight))
    log_det = run_concentration_steps(
        x, support_count, 100, tolerance, final_weight, squared_distances, allocate_workspace(x)
    )
    if log_det == -np.inf:
        raise UntestableError(Status.SINGULAR)
    return log_det, final_weight, squared_distances
