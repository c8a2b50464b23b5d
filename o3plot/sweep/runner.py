"""Running one detector on every subset within every stratum, and merging the strata's results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..dataset.table import Table
from ..detectors.base import BatchResult, Detector, Flags, MaxSeverity, Status, is_tested_status
from ..results.records import Run, SkippedStrata, SubsetScores, encode_cell_keys
from . import workers
from .strata import SweepInput

_NO_STATUS = len(Status)  # greater than every status


class _StratumTask(NamedTuple):
    """One stratum, on the subsets that have its categories."""

    stratum: int
    rows: np.ndarray
    subset_indices: np.ndarray
    job: workers.Job | None  # None if the stratum has too few training cases


def sweep_subsets(
    detector: Detector,
    data: SweepInput,
    subsets: np.ndarray,
    n_jobs: int | None,
    progress: workers.ProgressCallback,
) -> tuple[Run, ...]:
    """Return the detector's run at each of its levels.

    Parameters
    ----------
    detector, data : what to run, and on which values
    subsets : padded array of variable indices
    n_jobs : the number of workers, as in joblib
    progress : receives the number of subsets done
    """
    table = data.dataset.scored
    tasks = list(_iter_tasks(data, subsets))
    job_results = workers.run_jobs(detector, [task.job for task in tasks if task.job], n_jobs, progress)
    skipped_cell_count = sum(len(task.subset_indices) * len(task.rows) for task in tasks if not task.job)
    progress(skipped_cell_count / table.case_count)
    runs = []
    for level_index, level in enumerate(detector.levels):
        results = [levels[level_index] for levels in job_results]
        if data.dataset.has_reference:
            _mark_empty_subsets(table, tasks, results)
        merged, skipped = _merge_strata(tasks, results, len(subsets), table.case_count)
        level_text = detector.format_level(level)
        runs.append(
            Run(level, level_text, level_index, merged.status, skipped, merged.flags, merged.max_severity)
        )
    return tuple(runs)


def score_subset(detector: Detector, data: SweepInput, subset: Sequence[int]) -> list[SubsetScores]:
    """Return every case's score on one subset, at each of the detector's levels."""
    table = data.dataset.scored
    variable_indices = np.flatnonzero(np.isin(table.numeric_indices, subset))
    level_scores = [SubsetScores(*np.full((3, table.case_count), np.nan)) for _ in detector.levels]
    for rows, stratum in data.iter_strata(table.get_category_indices(subset)):
        if stratum is None or not len(variable_indices):
            continue
        complete_rows, results = detector.score_subset(stratum, variable_indices)
        for scores, result in zip(level_scores, results):
            if is_tested_status(result.status):
                scores.score[rows[complete_rows]] = result.score
                scores.cutoff[rows[complete_rows]] = result.cutoff
                scores.df[rows[complete_rows]] = result.df
    return level_scores


def _iter_tasks(data: SweepInput, subsets: np.ndarray) -> Iterator[_StratumTask]:
    table = data.dataset.scored
    for categories, subset_indices in table.group_by_categories(subsets):
        job_subsets = _drop_categories(table, subsets[subset_indices]) if table.is_category.any() else subsets
        for rows, stratum in data.iter_strata(categories):
            job = None if stratum is None else workers.Job(stratum, job_subsets)
            yield _StratumTask(int(table.get_strata(categories)[rows[0]]), rows, subset_indices, job)


def _drop_categories(table: Table, subsets: np.ndarray) -> np.ndarray:
    """Return `subsets` without their categories, as indices among the numeric variables."""
    padding = len(table.numeric_indices)
    numeric_index = np.full(table.variable_count + 1, padding, subsets.dtype)
    numeric_index[table.numeric_indices] = np.arange(padding)
    numeric_subsets = np.sort(numeric_index[subsets], axis=1)
    numeric_subsets[numeric_subsets == padding] = -1
    return numeric_subsets


def _mark_empty_subsets(table: Table, tasks: list[_StratumTask], results: list[BatchResult]) -> None:
    """Mark as untested the subsets with a variable that only the training cases have values for."""
    jobs = ((task.rows, task.job) for task in tasks if task.job)
    for (rows, job), result in zip(jobs, results):
        is_empty = np.append(table.is_missing[np.ix_(table.numeric_indices, rows)].all(axis=1), False)
        if is_empty.any():
            result.status[is_empty[job.subsets].any(axis=1)] = Status.TOO_FEW


def _merge_strata(
    tasks: list[_StratumTask], results: list[BatchResult], subset_count: int, case_count: int
) -> tuple[BatchResult, SkippedStrata]:
    """Return one level's results in the table's rows and the sweep's subsets, and the untested strata.

    Parameters
    ----------
    tasks : all the strata
    results : one for each task that has a job
    subset_count, case_count : the size of the sweep and of the table
    """
    if len(tasks) == len(results) == 1 and len(tasks[0].rows) == case_count:
        return results[0], SkippedStrata.empty()
    status = np.full(subset_count, _NO_STATUS, np.int8)
    skipped_strata = [SkippedStrata.empty()]
    stratum_flags = [Flags.from_arrays([], [], [], [], [])]
    max_severity = MaxSeverity.zeros(case_count)
    remaining_results = iter(results)
    for stratum, rows, subset_indices, job in tasks:
        stratum_status = np.full(len(subset_indices), Status.TOO_FEW, np.int8)
        if job:
            stratum_status, flags, stratum_maximum = next(remaining_results)
            stratum_flags.append(Flags.from_arrays(subset_indices[flags.subset], rows[flags.row], *flags[2:]))
            maximum = MaxSeverity(max_severity.severity[rows], max_severity.subset[rows])
            maximum.update(stratum_maximum._replace(subset=subset_indices[stratum_maximum.subset]))
            max_severity.severity[rows] = maximum.severity
            max_severity.subset[rows] = maximum.subset
        status[subset_indices] = np.minimum(status[subset_indices], stratum_status)
        untested = ~is_tested_status(stratum_status)
        strata = np.full(untested.sum(), stratum)
        skipped_strata.append(SkippedStrata(subset_indices[untested], strata, stratum_status[untested]))
    status[status == _NO_STATUS] = Status.TOO_FEW  # No case has a level of all the subset's categories.
    flags = Flags(*map(np.concatenate, zip(*stratum_flags)))
    flags = flags.select(np.argsort(encode_cell_keys(flags.subset, flags.row), kind="stable"))
    skipped = SkippedStrata(*map(np.concatenate, zip(*skipped_strata)))
    skipped = SkippedStrata(*(field[is_tested_status(status[skipped.subset])] for field in skipped))
    return BatchResult(status, flags, max_severity), skipped
