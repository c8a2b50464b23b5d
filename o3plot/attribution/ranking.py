"""The ranking of cases by descending severity, which every list of cases uses."""

from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from .._utils.caching import memoize
from ..dataset.table import Table
from ..results.cells import FlaggedCells
from ..results.records import Method
from ..results.result import ScreeningResult
from ..results.subsets import get_subset_sizes, unpack_subset
from ..screening import parameters
from ..stats.grouping import group_equal_rows
from .explainer import Explainer, get_explainers, get_formula_subsets


class Ranking(NamedTuple):
    """Cases by descending severity."""

    rows: np.ndarray
    severity: np.ndarray
    subset: np.ndarray  # index of the case's most informative subset
    method: np.ndarray  # index of the first method that flags the case on that subset

    def select(self, index: np.ndarray | slice) -> Ranking:
        """Return the cases at `index`, which is a boolean mask, an array of indices or a slice."""
        return Ranking(*(field[index] for field in self))

    def group_by_subset(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield each distinct method index and subset index, with the indices of their cases."""
        for indices in group_equal_rows(np.column_stack([self.method, self.subset])):
            yield self.method[indices[0]], self.subset[indices[0]], indices


@memoize
def rank_cases(screening: ScreeningResult) -> Ranking:
    """Return the result's flagged cases, from the most severe."""
    return rank_flagged(screening.subsets, screening.cells, get_explainers(screening))


def rank_flagged(subsets: np.ndarray, cells: FlaggedCells, explainers: Sequence[Explainer]) -> Ranking:
    """Rank the cases of `cells` by the maximum severity of their flags.

    A case's most informative subset maximizes the log severity less a penalty per variable.
    """
    table = explainers[0].table
    flag_severity = np.nan_to_num(cells.severity)
    case_severity = np.zeros(table.case_count, np.float32)
    np.maximum.at(case_severity, cells.row, flag_severity)

    log_severity = np.log(np.clip(flag_severity, 1e-6, parameters.MAX_INFORMATIVE_SEVERITY))
    size_penalty = (
        np.float32(log(parameters.SEVERITY_RATIO_PER_VARIABLE)) * get_subset_sizes(subsets)[cells.subset]
    )
    scores = log_severity - size_penalty
    # A violated formula gives an exact expected value, so it precedes any statistical evidence.
    scores[np.isin(cells.subset, get_formula_subsets(explainers))] = np.inf
    best_scores = np.full(table.case_count, -np.inf, np.float32)
    np.maximum.at(best_scores, cells.row, scores)
    candidates = np.flatnonzero(scores == best_scores[cells.row])
    candidates = candidates[np.argsort(-flag_severity[candidates], kind="stable")]
    rows, first_indices = np.unique(cells.row[candidates], return_index=True)
    best_cells = cells.select(candidates[first_indices])
    ranking = Ranking(
        rows.astype(np.int64),
        case_severity[rows].astype(np.float64),
        best_cells.subset,
        (best_cells.levels > 0).argmax(axis=1),
    )

    unscored = np.flatnonzero(ranking.severity == 0)
    for method_index, subset_index, indices in ranking.select(unscored).group_by_subset():
        severity = explainers[method_index].compute_severity(
            ranking.rows[unscored[indices]], subsets[subset_index]
        )
        ranking.severity[unscored[indices]] = severity
    return _sort_ranking(ranking, subsets, table)


def _sort_ranking(ranking: Ranking, subsets: np.ndarray, table: Table) -> Ranking:
    """Sort by severity, after making it monotonic in a univariate outlier's distance from the median."""
    univariate = np.flatnonzero(get_subset_sizes(subsets[ranking.subset]) == 1)
    variables = subsets[ranking.subset[univariate], 0]
    strata = table.get_strata()
    distances = np.zeros(len(ranking.rows))
    for group in group_equal_rows(np.column_stack([variables, strata[ranking.rows[univariate]]])):
        if len(group) < 2:
            continue
        values = table.columns[variables[group[0]]]
        indices = univariate[group]
        rows = ranking.rows[indices]
        offsets = values[rows] - np.nanmedian(values[strata == strata[rows[0]]])
        distances[indices] = np.abs(offsets)
        for tail in (indices[offsets > 0], indices[offsets < 0]):
            by_distance = tail[np.lexsort((-ranking.severity[tail], distances[tail]))]
            ranking.severity[by_distance] = np.maximum.accumulate(ranking.severity[by_distance])
    return ranking.select(np.lexsort((-distances, -ranking.severity)))


def rank_unflagged(
    subsets: np.ndarray,
    methods: Sequence[Method],
    explainers: Sequence[Explainer],
    candidate_mask: np.ndarray,
) -> Ranking:
    """Rank unflagged cases by how near they came to a flag.

    Parameters
    ----------
    subsets : all the subsets
    methods : their runs hold each case's maximum severity
    explainers : one per method; the first supplies severities if no method has any
    candidate_mask : per case, whether to rank it
    """
    maxima = [run.max_severity for method in methods for run in method.runs]
    method_indices = np.array([index for index, method in enumerate(methods) for _ in method.runs])
    severities = np.array([maximum.severity for maximum in maxima], np.float64)
    best_runs = severities.argmax(axis=0)
    rows = np.arange(len(candidate_mask))
    best_subsets = np.array([maximum.subset for maximum in maxima])[best_runs, rows]
    ranking = Ranking(rows, severities[best_runs, rows], best_subsets, method_indices[best_runs])
    if not severities.any():
        table = explainers[0].table
        for subset_index in np.argsort(get_subset_sizes(subsets), kind="stable")[
            : parameters.MAX_FALLBACK_RANKING_SUBSETS
        ]:
            if methods[0].is_tested[subset_index]:
                subset = subsets[subset_index]
                is_testable = ~table.is_missing[unpack_subset(subset)].any(axis=0) & (table.get_strata() >= 0)
                severity = explainers[0].compute_severity(rows, subset) * is_testable[rows]
                ranking.subset[severity > ranking.severity] = subset_index
                np.maximum(ranking.severity, severity, out=ranking.severity)
    ranking = ranking.select(candidate_mask & (ranking.severity > 0))
    return ranking.select(np.argsort(-ranking.severity, kind="stable"))
