"""The scores of every case on one subset. Scores may be recomputed; flags are always the recorded ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..detectors.base import Flags
from ..results.records import Method, Run, SubsetScores
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_cell_statuses, get_untested_reason
from ..results.subsets import find_subset
from .pipeline import rescore_subset


class SubsetRun(NamedTuple):
    """One level of one method on one subset. The arrays are per case."""

    run: Run
    score: np.ndarray
    cutoff: np.ndarray
    df: np.ndarray
    status: np.ndarray  # of `CellStatus`
    reason: str  # why no case was tested, if none was

    @property
    def is_flagged(self) -> np.ndarray:
        return self.status == CellStatus.FLAGGED

    @property
    def is_tested(self) -> np.ndarray:
        return self.status != CellStatus.NOT_TESTED


def get_subset_runs(
    screening: ScreeningResult, method_index: int, subset: Sequence[int], rescore: bool = True
) -> list[SubsetRun]:
    """Return one method's scores and statuses on one subset, at each level.

    Parameters
    ----------
    screening : the result
    method_index : an index into `screening.methods`
    subset : variable indices; if the subset was not swept, no case is tested
    rescore : whether to compute the scores of the unflagged cases, which are otherwise NaN
    """
    n = screening.dataset.scored.case_count
    method = screening.methods[method_index]
    subset_index = find_subset(screening.subsets, subset)
    level_scores = get_all_scores(screening, method, subset) if rescore else None
    subset_runs = []
    for run, unselected_run in zip(method.runs, screening.unselected.methods[method_index].runs):
        score, cutoff, df = (
            np.array(level_scores[run.level_index]) if level_scores else np.full((3, n), np.nan)
        )
        single_level = replace(method, runs=(run,))
        status = np.full(n, CellStatus.NOT_TESTED)
        is_context_flag = np.zeros(n, dtype=bool)
        if subset_index is not None:
            (status,) = get_cell_statuses(screening, np.array([subset_index]), np.arange(n), [single_level])
            flags = _select_subset_flags(unselected_run.flags, subset_index)
            if any(context.subset == subset_index for context in method.contexts):
                # A context's score is on another scale, so it must not replace a score of the sweep.
                is_context_flag[flags.row] = np.isnan(flags.cutoff)
                flags = flags.select(np.flatnonzero(np.isnan(score[flags.row]) | ~np.isnan(flags.cutoff)))
            score[flags.row] = flags.score
            cutoff[flags.row] = np.where(np.isnan(cutoff[flags.row]), flags.cutoff, cutoff[flags.row])
        # If a flagged case is below the cutoff, the cutoff does not separate the flagged cases.
        is_misleading = (score < cutoff)[(status == CellStatus.FLAGGED) & ~is_context_flag].any()
        cutoff[(status == CellStatus.NOT_TESTED) | is_misleading] = np.nan
        reason = get_untested_reason(single_level, subset_index)
        subset_runs.append(SubsetRun(run, score, cutoff, df, status, reason))
    return subset_runs


def get_all_scores(
    screening: ScreeningResult, method: Method, subset: Sequence[int]
) -> Sequence[SubsetScores] | None:
    """Return every case's score on `subset` at each swept level, or None if they cannot be computed."""
    table = screening.dataset.scored
    key = tuple(sorted(subset))
    if key in method.cached_scores:
        return method.cached_scores[key]
    has_key_variable = not set(key) <= set(range(table.without_keys.variable_count))
    if has_key_variable:
        # A formula has one context for each variable to which a violation is attributed.
        residuals = [item.residual for item in method.contexts if {item.variable, *item.columns} == set(key)]
        if not residuals:
            return None
        undefined = np.full(table.case_count, np.nan)
        level_count = method.runs[-1].level_index + 1
        return [SubsetScores(np.fmax.reduce(np.abs(residuals)), undefined, undefined)] * level_count
    if method.detector is None or not any(run.max_severity.severity.any() for run in method.runs):
        return None
    return rescore_subset(screening, method, key)


def _select_subset_flags(flags: Flags, subset_index: int) -> Flags:
    """Return the flags on one subset. `flags` are sorted by subset."""
    return flags.select(np.arange(*np.searchsorted(flags.subset, [subset_index, subset_index + 1])))
