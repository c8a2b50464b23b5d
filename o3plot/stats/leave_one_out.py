"""Leave-one-out statistics within levels. Levels are codes from 0; -1 and NaN are missing."""

import numpy as np

from ..screening import parameters


def compute_quantile(values: np.ndarray, quantile: float) -> float:
    """Return the observed value nearest to `quantile`. `np.quantile` takes five times as long."""
    observed = values[~np.isnan(values)]
    observed.partition(rank := round(quantile * (len(observed) - 1)))
    return float(observed[rank])


def compute_spread(residuals: np.ndarray) -> float:
    """Return an upper quantile of the absolute `residuals`, or infinity if too few are observed."""
    has_enough = np.count_nonzero(~np.isnan(residuals)) >= parameters.MIN_RESIDUAL_COUNT
    return (
        round(compute_quantile(np.abs(residuals), parameters.RESIDUAL_SPREAD_QUANTILE), 8)
        if has_enough
        else np.inf
    )


def count_subject_values(values: np.ndarray, subject_ids: np.ndarray) -> np.ndarray:
    """Return, per case, the number of observed `values` of its subject."""
    return np.bincount(subject_ids + 1, ~np.isnan(values))[subject_ids + 1]


def compute_loo_median(y: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, per case, the median and the count of the other values of `y` at its level."""
    rows = np.flatnonzero(~np.isnan(y) & (levels >= 0))
    rows = rows[np.argsort(y[rows])]
    rows = rows[np.sort(levels[rows] * len(y) + np.arange(len(rows))) % len(y)]  # by level, then by value
    counts = np.bincount(levels[rows])
    starts = np.repeat(counts.cumsum() - counts, counts)
    other_counts = np.repeat(counts - 1, counts)
    sorted_values = np.append(y[rows], np.nan)
    ranks = np.arange(len(rows)) - starts
    middle_ranks = ((other_counts - 1) // 2, other_counts // 2)
    low, high = (sorted_values[starts + k + (k >= ranks)] for k in middle_ranks)  # skipping the case itself
    medians = np.full(len(y), np.nan)
    medians[rows] = np.where(other_counts > 0, (low + high) / 2, np.nan)
    sample_sizes = np.zeros(len(y), int)
    sample_sizes[rows] = other_counts
    return medians, sample_sizes


def compute_loo_mean(y: np.ndarray, levels: np.ndarray, prior: float, weight: float) -> np.ndarray:
    """Return, per case, the mean of the other values at its level, shrunk towards a prior.

    Parameters
    ----------
    y, levels : each case's value and level code
    prior, weight : the value and the number of the pseudo-observations that are added to each level
    """
    is_observed = ~np.isnan(y) & (levels >= 0)
    values = np.where(is_observed, y, 0)
    indices = levels + 1
    totals = np.bincount(indices, values) + weight * prior
    counts = np.bincount(indices, is_observed) + weight
    return (totals[indices] - values) / (counts[indices] - is_observed)


def assign_bins(values: np.ndarray, max_bin_count: int) -> np.ndarray:
    """Return each value's code among at most `max_bin_count` bins of about equal frequency."""
    sorted_values = np.sort(values[~np.isnan(values)])
    bin_count = np.clip(len(sorted_values) // parameters.MIN_BIN_SIZE, 1, max_bin_count)
    levels = -np.isnan(values).astype(np.int8)
    for edge in np.unique(sorted_values[np.arange(1, bin_count) * len(sorted_values) // bin_count]):
        levels += values > edge
    return levels.astype(np.int64)
