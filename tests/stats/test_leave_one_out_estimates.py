"""Leave-one-out medians and means within levels."""

import numpy as np
import pytest

from o3plot.stats.leave_one_out import compute_loo_mean, compute_loo_median


def test_leave_one_out_median_and_mean_match_a_loop():
    rng = np.random.default_rng(0)
    y = rng.integers(9, size=90).astype(float)
    levels = rng.integers(-1, 20, size=90)
    y[::11] = np.nan
    median, other_counts = compute_loo_median(y, levels)
    mean = compute_loo_mean(y, levels, 3, 2)
    for i in np.flatnonzero(~np.isnan(y) & (levels >= 0)):
        others = y[(levels == levels[i]) & (np.arange(90) != i) & ~np.isnan(y)]
        assert other_counts[i] == len(others)
        assert median[i] == np.median(others) if len(others) else np.isnan(median[i])
        assert mean[i] == pytest.approx(np.mean([*others, 3, 3]))
