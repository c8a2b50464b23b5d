"""Robust, the default detector. docs/robust.md gives the rule, and screening/parameters.py its constants.

`scaling` converts values to z-scores. On each subset, `covariance` fits their centre and shape, and
`thresholds` sets the thresholds and computes severities. `subset_scan` is the compiled loop over subsets,
which `batch` calls.
"""

import numpy as np

from ...errors import validate_keywords
from ...screening.parameters import MAX_ISOLATION_VARIABLES, MIN_EXTRA_CASES, MIN_ISOLATION_CASES
from ..base import (
    BatchResult,
    Detector,
    Flags,
    Levels,
    MaxSeverity,
    Status,
    Stratum,
    SubsetResult,
    is_tested_status,
    to_float32,
    validate_alphas,
)
from ..gap_rule import WILKINSON_CITATION
from .batch import BatchScores, score_subsets


class Robust(Detector):
    """Flag the cases that are extreme, and also far beyond the tail of the others. The default.

    Each variable is transformed so that its central values are closest to Gaussian, and a point mass such
    as a structural zero is excluded. Each subset gets a robust mean and covariance. A case is flagged if
    one of its values is far from what the others predict, or if it is far from the fit or from its
    neighbours. A long tail raises the threshold, so it is not flagged. The score is the distance from the
    fit.

    Parameters
    ----------
    alpha : float or list of float, default 0.05
        A bound on the chance of any flag in a clean Gaussian table, over all of its subsets.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.Robust(alpha=0.01))
    >>> "District of Columbia" in result.cases.index
    True
    """

    name = "robust"
    title = "Robust"
    citation = (
        "Raymaekers, J. and Rousseeuw, P. J. (2021). Transforming variables to central normality. "
        "Machine Learning. doi:10.1007/s10994-021-05960-5\n"
        "Rousseeuw, P. J. and Van Driessen, K. (1999). A fast algorithm for the minimum covariance "
        f"determinant estimator. Technometrics, 41(3), 212–223.\n{WILKINSON_CITATION}"
    )
    rule = (
        "The Robust detector first checked each variable for values that lay beyond a wide gap from most "
        "of the others, and kept those out of every fit. "
        "On each subset, it fitted a mean and covariance to the central cases. "
        "It measured each value's residual on the case's other values, each case's distance from the fit "
        "and, on two to four variables, its distance from its neighbours, and flagged a case only if one of "
        "these was both extreme and far beyond the tail of the other cases. "
        "Alpha was divided among all the subsets, so that it approximately bounds the chance of any flag "
        "in a table of Gaussian data without outliers."
    )
    uses_screening_pipeline = True
    has_familywise_alpha = True
    supports_reference = True

    @validate_keywords
    def __init__(self, alpha: Levels = 0.05) -> None:
        self.alpha = alpha
        self.levels = validate_alphas(alpha)

    def estimate_seconds(self, n: int, k: int) -> float:
        if n < 2 * k + MIN_EXTRA_CASES:
            return 1e-6
        # Measured, between Gaussian tables and those whose rescaled variables need a second fit.
        fit_seconds = 2.5e-6 + 3e-8 * k**2 + 1.5e-9 * k**3 + n * (8e-9 + 1e-8 * k + 8e-10 * k**2)
        search_seconds = (
            2e-5 + 6e-8 * n if 2 <= k <= MAX_ISOLATION_VARIABLES and n >= MIN_ISOLATION_CASES else 0
        )
        return fit_seconds + search_seconds

    def score_batch(self, stratum: Stratum, subsets: np.ndarray) -> list[BatchResult]:
        scores = score_subsets(stratum, subsets, self.levels, include_all_cases=False)
        return [_build_batch_result(scores, level, stratum.case_count) for level in range(len(self.levels))]

    def score_subset(
        self, stratum: Stratum, variable_indices: np.ndarray
    ) -> tuple[np.ndarray, list[SubsetResult]]:
        rows = stratum.get_complete_rows(variable_indices)
        scores = score_subsets(stratum, variable_indices[None], self.levels, include_all_cases=True)
        return rows, [_build_subset_result(scores, level, rows) for level in range(len(self.levels))]


def _build_batch_result(scores: BatchScores, level: int, case_count: int) -> BatchResult:
    """Return a batch of subsets' flagged cells, and the maximum severity of each of `case_count` cases.

    `level` indexes the detector's alphas. A severity is a score over its threshold, so 1 or more is a flag.
    """
    subset, row, distance, _ = scores.cells
    severity = _get_severity(scores, level)
    flagged = severity >= 1
    cutoff = _get_cutoffs(scores, level)[subset[flagged]]
    flags = Flags.from_arrays(subset[flagged], row[flagged], distance[flagged], cutoff, severity[flagged])
    max_severity = MaxSeverity.zeros(case_count)
    np.maximum.at(max_severity.severity, row, severity)
    is_maximum = severity == max_severity.severity[row]
    rows, first_indices = np.unique(row[is_maximum], return_index=True)
    max_severity.subset[rows] = subset[is_maximum][first_indices]
    return BatchResult(scores.status, flags, max_severity)


def _build_subset_result(scores: BatchScores, level: int, rows: np.ndarray) -> SubsetResult:
    """Return the result for `rows`, at the level index `level`, of the only subset in `scores`."""
    status = Status(scores.status[0])
    if not is_tested_status(status):
        return SubsetResult.untested(status)
    score, severity = np.zeros((2, len(rows)))  # A case whose values are all point masses is not flagged.
    indices = np.searchsorted(rows, scores.cells.row)
    score[indices] = scores.cells.distance
    severity[indices] = _get_severity(scores, level)
    cutoff = float(_get_cutoffs(scores, level)[0])
    return SubsetResult(score, severity >= 1, cutoff, status=status, severity=severity)


def _get_severity(scores: BatchScores, level: int) -> np.ndarray:
    """Return the cells' severities at `level` as float32, without rounding any below 1 up to 1."""
    exact = scores.cells.severity[:, level]
    rounded = to_float32(exact)
    return np.where(exact < 1, np.minimum(rounded, np.nextafter(np.float32(1), 0)), rounded)


def _get_cutoffs(scores: BatchScores, level: int) -> np.ndarray:
    """Return each subset's distance threshold at `level`, or NaN if another test flagged a case below it."""
    cells = scores.cells
    cutoffs = scores.distance_thresholds[:, level].copy()
    is_flagged_below = (cells.severity[:, level] >= 1) & (cells.distance < cutoffs[cells.subset])
    cutoffs[cells.subset[is_flagged_below]] = np.nan
    return cutoffs
