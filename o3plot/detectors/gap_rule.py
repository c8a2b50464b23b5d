"""The gap rule of Wilkinson (2018): outliers start at the first unusually wide gap in sorted scores."""

from math import inf, log, nan

import numpy as np

WILKINSON_CITATION = (
    "Wilkinson, L. (2018). Visualizing big data outliers through distributed aggregation. "
    "IEEE Transactions on Visualization and Computer Graphics, 24(1), 256–266."
)


def find_gap_cutoff(
    sorted_scores: np.ndarray, alpha: float, min_gap: float, is_cran: bool
) -> tuple[float, float]:
    """Find the first wide gap in the upper half of `sorted_scores`.

    A gap is wide when it exceeds ln(1/alpha) times both `min_gap` and the gap expected from those before it.

    Parameters
    ----------
    sorted_scores : The scores, ascending.
    alpha : The tuning level. Smaller values require a wider gap.
    min_gap : A lower bound on the expected gap.
    is_cran : Whether a gap has R's larger weight in its own expectation.

    Returns
    -------
    cutoff : The score just below the gap, or NaN if no gap is wide.
    threshold : The value that the score above the gap had to exceed or, if no gap is wide, that the highest
        score failed to exceed.
    """
    m = len(sorted_scores)
    window = max(min(50, m // 4), 2)
    gap_weight = 1 / window if is_cran else 1 / 50
    factor = log(1 / alpha)
    # If this is not positive, a gap raises its own expectation too much ever to be wide.
    remaining_weight = 1 - factor * gap_weight
    threshold = inf
    for i in range(max(m // 2, 1), m):
        gap = sorted_scores[i] - sorted_scores[i - 1]
        if gap > factor * min_gap or i == m - 1:
            expected = gap_weight * gap
            earlier_sum = 0.0
            for j in range(2, min(window, i) + 1):
                term = j / window * (sorted_scores[i - j + 1] - sorted_scores[i - j])
                expected += term
                earlier_sum += term
            if remaining_weight > 0:
                threshold = sorted_scores[i - 1] + factor * max(min_gap, earlier_sum / remaining_weight)
            if gap > factor * max(min_gap, expected):
                return sorted_scores[i - 1], threshold
    return nan, threshold
