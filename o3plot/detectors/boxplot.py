"""Tukey's boxplot rule."""

import numpy as np

from ..errors import validate_keywords
from .base import Levels, PerSubsetDetector, Sample, Status, SubsetResult, UntestableError, validate_levels

_FENCE_TOLERANCE = 1e-7  # A value on a fence stays unflagged in any units.


class Boxplot(PerSubsetDetector):
    """Flag the values of a single variable that lie beyond the fences (Tukey 1977).

    Parameters
    ----------
    coef : float or list of float, default 6
        How many hinge spreads the fences stand beyond the hinges. Tukey's own are 1.5 and 3.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.Boxplot(3))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "boxplot"
    title = "Boxplot rule"
    citation = "Tukey, J. W. (1977). Exploratory Data Analysis. Addison-Wesley."
    rule = (
        "The boxplot rule flagged the values of single variables that lay more than coef hinge spreads "
        "(about interquartile ranges) beyond the nearer hinge."
    )
    level_name = "coef"
    max_size = 1

    @validate_keywords
    def __init__(self, coef: Levels = 6) -> None:
        self.coef = coef
        self.levels = validate_levels("coef", coef)

    def estimate_seconds(self, n: int, k: int) -> float:
        return 6e-5 + 3e-8 * n

    def fit(self, sample: Sample) -> list[SubsetResult]:
        x = sample.x[0]
        n = sample.x.shape[1]
        hinge = ((n + 1) // 2 - 1) / 2  # the middle of the lower half
        positions = [hinge, n - 1 - hinge, (n - 1) / 4, (n - 1) / 2, 3 * (n - 1) / 4]
        lower, upper, q1, median, q3 = np.interp(positions, np.arange(n, dtype=float), np.sort(x))
        if q1 == q3:  # With no spread, every other value would be beyond the fences.
            raise UntestableError(Status.TIED)
        offset = x - median
        score = np.abs(offset) / (q3 - q1)
        results = []
        for coef in self.levels:
            fence_distance = coef * (upper - lower)
            severity = np.maximum(
                offset / (upper - median + fence_distance), offset / (lower - median - fence_distance)
            )
            results.append(SubsetResult(score, severity > 1 + _FENCE_TOLERANCE, severity=severity))
        return results
