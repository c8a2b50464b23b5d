"""Chi-square quantiles and consistency factors, precomputed for the compiled rule."""

from functools import lru_cache
from math import lgamma, log
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtr, chdtri

from ...screening.parameters import BASE_LOG_ALPHA, GAP_EXPONENT, REWEIGHTING_ALPHA

_FRACTION_STEPS = 1000  # steps in the table of consistency factors
_MIN_TAIL_PROBABILITY = 1e-300  # A smaller probability would round to zero.


class Trimming(NamedTuple):
    """The constants of a trimmed covariance fit, for one number of variables."""

    reweighting_cutoff: float  # the largest chi-square of a case that reweighting includes
    # By the fraction of cases in the fit, from 0 to 1: the factor that makes a Gaussian covariance unbiased.
    consistency_factors: np.ndarray


class CriticalValues(NamedTuple):
    """The critical values at a subset's fraction of alpha. The arrays are by level, loosest first."""

    case_count: int  # in the stratum, complete or not
    gap_multiplier: np.ndarray  # scales the minimum width of a gap
    distance_chi2: np.ndarray  # the chi-square that a case's distance must reach
    residual_chi2: np.ndarray  # the chi-square that one of its residuals must reach


@lru_cache(maxsize=256)
def get_trimming(k: int) -> Trimming:
    """Return the trimming constants for `k` variables."""
    fractions = np.clip(np.linspace(0, 1, _FRACTION_STEPS + 1), REWEIGHTING_ALPHA, 1 - REWEIGHTING_ALPHA)
    return Trimming(float(chdtri(k, REWEIGHTING_ALPHA)), fractions / chdtr(k + 2, chdtri(k, 1 - fractions)))


@lru_cache(maxsize=1024)
def get_critical_values(
    alphas: tuple[float, ...], case_count: int, p: int, k: int, subset_size: int
) -> CriticalValues:
    """Return the critical values for one subset.

    A subset of size s gets the fraction 1 / (s (s + 1) C(p, s)) of alpha. These fractions sum to less than 1.

    Parameters
    ----------
    alphas : The familywise levels, loosest first.
    case_count : The number of cases in the stratum.
    p : The number of variables in the table.
    k : The number of numeric variables in the subset.
    subset_size : Its size, including categorical variables.
    """
    log_subset_count = lgamma(p + 1) - lgamma(subset_size + 1) - lgamma(p - subset_size + 1)
    minus_log_alpha = log(subset_size * (subset_size + 1)) + log_subset_count - np.log(alphas)
    tail = np.exp(-np.minimum(minus_log_alpha + log(case_count), -log(_MIN_TAIL_PROBABILITY)))
    gap_multiplier = (minus_log_alpha / BASE_LOG_ALPHA) ** GAP_EXPONENT
    return CriticalValues(case_count, gap_multiplier, chdtri(k, tail), chdtri(1, tail / k))
