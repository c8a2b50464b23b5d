"""HDoutliers: cases far from their neighbours."""

from math import log
from typing import Literal

import numpy as np

from .._utils.jit import compile_if
from ..errors import check_choice, validate_keywords
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, UntestableError, validate_alphas
from .gap_rule import WILKINSON_CITATION, find_gap_cutoff
from .time_estimates import estimate_tree_search_seconds
lazy from .kernels.kd_tree import compute_neighbor_distances

_MIN_DISTANCE = 1e-300  # smaller than any nonzero distance, and safe to divide by


class HDoutliers(PerSubsetDetector):
    """Flag the cases whose distance to their neighbours lies beyond a wide gap (Wilkinson 2018).

    Parameters
    ----------
    alpha : float or list of float, default 0.05
        A tuning level, not an error rate: smaller values ask for a wider gap.
    variant : None or "cran", default None
        The default rule ignores neighbours within a small radius, so rounding causes no false flags
        and a small distant group cannot mask itself. "cran" is R's HDoutliers 1.0.4, faults included.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.HDoutliers(0.01))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "hdoutliers"
    title = "HDoutliers"
    citation = WILKINSON_CITATION

    @validate_keywords
    def __init__(self, alpha: Levels = 0.05, variant: Literal["cran"] | None = None) -> None:
        check_choice("variant", variant, [None, "cran"])
        self.alpha = alpha
        self.variant = variant
        self.levels = validate_alphas(alpha)
        self.variant_text = "CRAN rule" if variant else ""
        version = "as in the R package HDoutliers 1.0.4" if variant else "looking past very close neighbours"
        self.rule = (
            f"HDoutliers scored each case by the distance to its nearest neighbour, {version}, and flagged "
            "those beyond the first wide gap in the sorted scores. Its alpha sets how wide that gap must be; "
            "it is not an error rate."
        )

    def estimate_seconds(self, n: int, k: int) -> float:
        return 5e-5 + 1e-7 * n + estimate_tree_search_seconds(n, k)

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = sample.x
        is_cran = self.variant is not None
        minimum = x.min(axis=1, keepdims=True)
        span = x.max(axis=1, keepdims=True) - minimum
        if not span.all():
            x, minimum, span = (array[span[:, 0] > 0] for array in (x, minimum, span))
        k, n = x.shape
        if k == 0:
            raise UntestableError(Status.TIED)
        x -= minimum
        x /= span

        radius = 0.0 if is_cran else 0.1 / log(n) ** (1 / k)
        dense_count = min(10, max(2, n // 4))
        distance, multiplicity, point_indices = compute_neighbor_distances(x, radius, dense_count)
        point_count = len(distance)
        if point_count < 3:  # Two points have the same distance, so there can be no gap.
            raise UntestableError(Status.TIED)

        sorted_distances = np.sort(distance)
        median = (sorted_distances[(point_count - 1) // 2] + sorted_distances[point_count // 2]) / 2
        min_gap = 0.0 if is_cran else median / k
        score = distance.take(point_indices)
        # A point that many cases share needs a proportionally larger distance.
        min_score: float | np.ndarray = _MIN_DISTANCE
        if point_count < n and not is_cran:
            min_score = (5 * (multiplicity - 1) / n + 1e-9).take(point_indices)
        results = []
        for alpha in self.levels:
            cutoff, threshold = compile_if(True, find_gap_cutoff)(sorted_distances, alpha, min_gap, is_cran)
            flagged = score > np.maximum(cutoff, min_score)
            severity = score / np.maximum(threshold, min_score)
            results.append(SubsetResult(score, flagged, cutoff, severity=severity))
        return results
