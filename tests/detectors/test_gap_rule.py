"""The cut-off at the first wide gap in sorted scores."""

import numpy as np
import pytest

from o3plot.detectors.gap_rule import find_gap_cutoff


@pytest.mark.parametrize("is_cran", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_threshold_is_the_value_at_which_the_highest_score_is_flagged(seed, is_cran):
    sorted_scores = np.sort(np.random.default_rng(seed).random(100))
    cutoff, threshold = find_gap_cutoff(sorted_scores, 0.05, 0.01, is_cran)
    assert np.isnan(cutoff) and threshold > sorted_scores[-1]
    sorted_scores[-1] = threshold - 1e-9
    assert np.isnan(find_gap_cutoff(sorted_scores, 0.05, 0.01, is_cran)[0])
    sorted_scores[-1] = threshold + 1e-9
    assert find_gap_cutoff(sorted_scores, 0.05, 0.01, is_cran) == (sorted_scores[-2], threshold)
