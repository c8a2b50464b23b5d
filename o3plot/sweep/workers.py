"""Running a detector over many subsets: batches, workers, progress and the memory guard."""

import pickle
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from itertools import batched
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
lazy import cloudpickle
lazy import joblib
lazy from tqdm import tqdm

from ..detectors.base import BatchResult, Detector, Flags, MaxSeverity, Stratum
from ..errors import InputError
from ..results.subsets import get_subset_sizes, trim_padding

BATCH_SECONDS = 0.05  # Short batches keep Ctrl-C and the progress bar responsive.
_MIN_SHARING_SUBSETS = 32  # On a long table, a smaller batch mostly repeats work that subsets could share.
_MAX_BATCH_SECONDS = 0.5  # A batch may take this long to reach that size.
MIN_THREAD_SECONDS = 0.01  # of total work, for threads to outweigh their overhead
MIN_PROCESS_SECONDS = 6.0  # of total work, for processes to outweigh their overhead
BYTES_PER_FLAG = 72  # 24 to store it, and the rest to concatenate the batches and to plot
_TIMING_SECONDS = 0.1  # spent timing a detector in this process, to decide whether to start others
_MIN_PARALLEL_BATCHES = 12  # so that the workers finish at about the same time
_PILOT_BATCHES = 16  # must be complete before the number of flags is extrapolated
_PILOT_SUBSETS = 16  # in a pilot batch that is split off a long one
_MAX_UNSPLIT_SUBSETS = 1000  # The flags of a few longer batches could fill the memory.
_MAX_UNCHECKED_FLAGS = 10**6  # This many fit on any machine.

type ProgressCallback = Callable[[float], object]


class Job(NamedTuple):
    """The subsets to score in one stratum."""

    stratum: Stratum
    subsets: np.ndarray


class _Batch(NamedTuple):
    """A slice of one job's subsets."""

    job_index: int
    start: int
    stop: int


@contextmanager
def open_progress_bar(total: int, show: bool | None) -> Iterator[ProgressCallback]:
    """Yield the callback that advances the bar. With `show=None`, only long interactive runs display it."""
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (show or (show is None and is_interactive)):
        yield lambda increment: None
        return
    delay = 0 if show else 2
    with tqdm(total=total, unit=" subsets", delay=delay, leave=bool(show), smoothing=0.05) as progress_bar:
        completed = 0.0  # A stratum completes only a fraction of a subset.

        def advance_bar(increment: float) -> None:
            nonlocal completed
            completed += increment
            progress_bar.update(round(completed) - progress_bar.n)

        yield advance_bar


def run_jobs(
    detector: Detector, jobs: Sequence[Job], n_jobs: int | None, progress: ProgressCallback
) -> list[list[BatchResult]]:
    """Return the detector's results for each job and level. Raise InputError if the flags exceed the memory.

    Parameters
    ----------
    detector : scores the subsets
    jobs : the strata and their subsets
    n_jobs : the number of workers, as in joblib; None decides by the amount of work
    progress : called with the number of subsets that each batch completes
    """
    results: list[list[dict[int, BatchResult]]] = [[{} for _ in detector.levels] for _ in jobs]
    maxima = [[MaxSeverity.zeros(job.stratum.case_count) for _ in detector.levels] for job in jobs]
    total = sum(len(job.subsets) * job.stratum.case_fraction for job in jobs)
    completed = 0.0
    flag_count = 0
    expected_count = 0
    checked_count = _MAX_UNCHECKED_FLAGS
    try:
        with closing(_score_batches(detector, jobs, n_jobs)) as scored_batches:
            for batch_count, ((job_index, start, stop), level_results) in enumerate(scored_batches, 1):
                for by_start, job_maximum, result in zip(
                    results[job_index], maxima[job_index], level_results
                ):
                    status, flags, batch_maximum = result
                    job_maximum.update(batch_maximum._replace(subset=batch_maximum.subset + start))
                    flags = flags._replace(subset=flags.subset + start)
                    by_start[start] = BatchResult(status, flags, job_maximum)
                    flag_count += len(flags.row)
                increment = (stop - start) * jobs[job_index].stratum.case_fraction
                progress(increment)
                completed += increment
                expected_count = int(flag_count * total / completed)
                if batch_count >= _PILOT_BATCHES and expected_count > checked_count:
                    _check_memory(expected_count * BYTES_PER_FLAG - flag_count * BYTES_PER_FLAG // 3)
                    checked_count = expected_count * 6 // 5
        return [list(map(_concatenate_batches, job_results)) for job_results in results]
    except MemoryError:
        if expected_count <= _MAX_UNCHECKED_FLAGS:
            raise
        raise InputError(
            f"Too many flags: this sweep would give about {expected_count:,} and need "
            f"{expected_count * BYTES_PER_FLAG / 1e9:.1f} GB, more than the memory available. "
            "Use a stricter alpha, a smaller max_size or fewer variables."
        ) from None


def _concatenate_batches(by_start: dict[int, BatchResult]) -> BatchResult:
    """Concatenate results that are keyed by their first subset. All refer to the job's maximum severities."""
    statuses, flags, maxima = zip(*(by_start[start] for start in sorted(by_start)))
    return BatchResult(np.concatenate(statuses), Flags(*map(np.concatenate, zip(*flags))), maxima[0])


def _score_batches(
    detector: Detector, jobs: Sequence[Job], n_jobs: int | None
) -> Generator[tuple[_Batch, list[BatchResult]]]:
    """Yield each batch with its results per level, computed serially, in threads or with joblib."""

    def slice_job(batch: _Batch) -> Job:
        job = jobs[batch.job_index]
        return Job(job.stratum, trim_padding(job.subsets[batch.start : batch.stop]))

    def score_batch(batch: _Batch) -> list[BatchResult]:
        return detector.score_batch(*slice_job(batch))

    if not jobs:
        return
    has_backend = _has_custom_backend()
    is_parallel_requested = has_backend or n_jobs not in (None, 1)
    subset_seconds = [_estimate_subset_seconds(detector, job) for job in jobs]
    timings: list[float] = []
    if not detector.releases_gil:
        # Calibrate the estimates. The first subset's time includes the detector's imports.
        for index in range(len(jobs[0].subsets)):
            if timings and (is_parallel_requested or sum(timings[1:]) >= _TIMING_SECONDS):
                break
            start_time = perf_counter()
            batch = _Batch(0, index, index + 1)
            yield batch, score_batch(batch)
            timings.append(perf_counter() - start_time)
        measured_seconds = float(np.median(timings[1:] or timings))
        subset_seconds = [measured_seconds * seconds / subset_seconds[0] for seconds in subset_seconds]
    total_seconds = sum(seconds * len(job.subsets) for seconds, job in zip(subset_seconds, jobs))
    min_seconds = MIN_THREAD_SECONDS if detector.releases_gil else MIN_PROCESS_SECONDS
    is_parallel = (
        n_jobs != 1
        and (is_parallel_requested or total_seconds > min_seconds)
        and (detector.releases_gil or _is_picklable(detector))
    )

    batch_seconds = BATCH_SECONDS
    if is_parallel:
        batch_seconds = min(batch_seconds, total_seconds / _MIN_PARALLEL_BATCHES)
    if detector.shares_work:
        sharing_seconds = min(_MIN_SHARING_SUBSETS * max(subset_seconds), _MAX_BATCH_SECONDS)
        batch_seconds = max(batch_seconds, sharing_seconds)
    batches = _shuffle_batches(_split_jobs(jobs, subset_seconds, batch_seconds, len(timings)))
    if not is_parallel:
        yield from ((batch, score_batch(batch)) for batch in batches)
    elif detector.releases_gil and not has_backend:
        pool = ThreadPoolExecutor(get_worker_count(n_jobs))
        try:
            yield from zip(batches, pool.map(score_batch, batches))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    else:
        yield from zip(batches, _score_with_joblib(detector, map(slice_job, batches), n_jobs))


def _estimate_subset_seconds(detector: Detector, job: Job) -> float:
    """Return the estimated time for one of the job's subsets of mean size."""
    mean_size = ceil(get_subset_sizes(job.subsets[:: len(job.subsets) // 1000 + 1]).mean())
    return detector.estimate_seconds(job.stratum.training.case_count, mean_size)


def _split_jobs(
    jobs: Sequence[Job], subset_seconds: list[float], batch_seconds: float, completed_count: int
) -> list[_Batch]:
    """Return the batches that cover the remaining subsets.

    Parameters
    ----------
    jobs : the jobs to split
    subset_seconds : per job, the time for one subset
    batch_seconds : the target time for one batch
    completed_count : the number of leading subsets of the first job that are already scored
    """
    batches = []
    for job_index, (job, seconds) in enumerate(zip(jobs, subset_seconds)):
        batch_size = max(1, ceil(batch_seconds / max(seconds, 1e-7)))
        subset_count = len(job.subsets)
        starts = list(range(completed_count if job_index == 0 else 0, subset_count, batch_size))
        # A full subset after small ones gets its own batch, so that their work arrays stay small.
        if starts and starts[-1] < subset_count - 1 and np.diff(get_subset_sizes(job.subsets[-2:]))[0] > 1:
            starts.append(subset_count - 1)
        batches += [
            _Batch(job_index, start, stop) for start, stop in zip(starts, [*starts[1:], subset_count])
        ]
    return batches


def _shuffle_batches(batches: list[_Batch]) -> list[_Batch]:
    """Return the batches in random order, with short ones first, so that those predict the flag count."""
    if len(batches) < _PILOT_BATCHES:
        return batches
    batches = [batches[index] for index in np.random.default_rng(0).permutation(len(batches))]
    long_batches = [
        batch for batch in batches[:_PILOT_BATCHES] if batch.stop - batch.start > _MAX_UNSPLIT_SUBSETS
    ]
    pilots = [batch._replace(stop=batch.start + _PILOT_SUBSETS) for batch in long_batches]
    remainders = [
        batch._replace(start=batch.start + _PILOT_SUBSETS) if batch in long_batches else batch
        for batch in batches
    ]
    return pilots + remainders


def _score_with_joblib(
    detector: Detector, jobs: Iterator[Job], n_jobs: int | None
) -> Iterator[list[BatchResult]]:
    """Yield each job's results, computed in processes or by the caller's joblib backend."""
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or -1
    score_batch = joblib.wrap_non_picklable_objects(detector.score_batch, keep_wrapper=False)
    chunk_size = 16 * max(1, joblib.effective_n_jobs(n_jobs))  # Not every backend can stream its results.
    with joblib.Parallel(n_jobs) as parallel:
        for chunk in batched(jobs, chunk_size, strict=False):
            yield from parallel(joblib.delayed(score_batch)(*job) for job in chunk)


def check_n_jobs(n_jobs: object) -> None:
    """Raise InputError unless `n_jobs` is None or a nonzero integer."""
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs must be None, a number of workers, or -1 for every core; got {n_jobs!r}.")


def get_worker_count(n_jobs: int | None) -> int:
    """Return the number of workers for `n_jobs`, by joblib's convention that -1 means every core."""
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or -1
    return n_jobs if n_jobs > 0 else max(1, _get_cpu_count() + 1 + n_jobs)


@cache
def _get_cpu_count() -> int:
    return joblib.cpu_count()


def _is_picklable(detector: Detector) -> bool:
    """Return whether `detector` can be sent to a process. One with an open connection must run serially."""
    try:
        cloudpickle.dumps(detector)
    except TypeError, pickle.PicklingError:
        return False
    return True


def _has_custom_backend() -> bool:
    """Return whether the call runs inside `joblib.parallel_config` with a backend other than the default."""
    if "joblib" not in sys.modules:
        return False
    return type(joblib.parallel.get_active_backend()[0]).__name__ != "LokyBackend"


def _check_memory(byte_count: int) -> None:
    """Raise MemoryError if the system, the process limit or the container cannot provide `byte_count`."""
    limit_path = Path("/sys/fs/cgroup/memory.max")
    limit = limit_path.read_text().strip() if limit_path.exists() else ""
    if limit.isdigit() and byte_count > int(limit):
        raise MemoryError
    np.empty(byte_count, np.uint8)  # The pages are never written, so the allocation costs nothing.
