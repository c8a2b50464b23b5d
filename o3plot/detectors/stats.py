"""Statistical functions that several detectors share."""

from functools import lru_cache

import numpy as np
lazy from scipy.special import betaincinv, chdtri

from .base import Sample, Status, UntestableError


@lru_cache(maxsize=4096)
def get_chi2_cutoff(df: int, tail_probability: float) -> float:
    """Return the chi-square quantile with `df` degrees of freedom and upper `tail_probability`."""
    return float(chdtri(df, tail_probability))


@lru_cache(maxsize=4096)
def get_new_case_cutoff(n: int, k: int, tail_probability: float) -> float:
    """Return the upper quantile of a new Gaussian case's squared Mahalanobis distance.

    The mean and covariance are estimated from `n` other cases on `k` variables, so the quantile is a multiple
    of the F distribution's at `tail_probability`.
    """
    return float((n * n - 1) / n * (1 / betaincinv((n - k) / 2, k / 2, tail_probability) - 1))


def compute_severities(
    score: np.ndarray, threshold: float, flagged: np.ndarray, origin: float = 0.0
) -> np.ndarray:
    """Return each score's distance above `origin`, relative to that of `threshold`.

    Parameters
    ----------
    score : The score of each case.
    threshold : The score that has a severity of 1.
    flagged : Whether each case is flagged. Severities are at least 1 if so, and at most 1 if not.
    origin : The score that has a severity of 0.
    """
    # The scale is undefined if all inliers have the same score.
    scale = threshold - origin if threshold > origin else np.inf
    severity = np.maximum(score - origin, 0) / scale
    return np.where(flagged, np.maximum(severity, 1), np.minimum(severity, 1))


def standardize_sample(sample: Sample, reject_ties: bool = False) -> np.ndarray:
    """Return the values of `sample`, centred on their medians and divided by a robust scale.

    The scale is the MAD unless more than half of a variable's values are tied. Then it is the mean absolute
    deviation or, with `reject_ties`, UntestableError is raised.
    """
    x, variable_indices, stratum = sample
    if x.shape[1] < stratum.columns.shape[1]:
        x, is_tied = _standardize_rows(x, x)
    else:  # Subsets without missing values share this work.
        if "standardized" not in stratum.memo:
            filled = np.nan_to_num(stratum.columns)
            stratum.memo["standardized"] = _standardize_rows(filled, filled)
        x, is_tied = (array.take(variable_indices, axis=0) for array in stratum.memo["standardized"])
    if reject_ties and is_tied.any():
        raise UntestableError(Status.TIED)
    return x


def standardize_new_cases(sample: Sample) -> np.ndarray:
    """Return the values of `sample`, standardized by the medians and scales of its training cases."""
    return _standardize_rows(sample.x, sample.training.x)[0]


def is_mostly_tied(x: np.ndarray) -> bool:
    """Return whether more than half of the values in any row of `x` are equal."""
    return bool(_standardize_rows(x, x)[1].any())


def _standardize_rows(x: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardize the rows of `x` by those of `training`. Also return which of those have a MAD of 0."""
    center = _compute_row_medians(training)[:, None]
    deviations = np.abs(training - center)
    scale = 1.4826 * _compute_row_medians(deviations)
    is_tied = scale == 0
    if is_tied.any():
        scale[is_tied] = 1.2533 * deviations[is_tied].mean(axis=1)
        scale[scale == 0] = 1
    z = (x - center) / scale[:, None]
    return z.clip(-1e100, 1e100, out=z), is_tied  # so that squares stay finite


def _compute_row_medians(x: np.ndarray) -> np.ndarray:
    sorted_values = np.sort(x, axis=1)  # NumPy's vectorised sort beats np.median
    n = x.shape[1]
    return (sorted_values[:, (n - 1) // 2] + sorted_values[:, n // 2]) / 2


def create_rng_state(seed: int) -> np.ndarray:
    """Return the initial state, for `seed`, of the generator in `kernels.random_sampling`."""
    return np.array([(seed + 1) * 0x9E3779B97F4A7C15 % 2**64], np.uint64)
