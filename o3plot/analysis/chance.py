"""Simulate the number of cases that the same sweep flags in tables without outliers."""

import numpy as np
import pandas as pd

from ..errors import InputError, check_count
from ..results.agreement import build_methods_frame
from ..results.records import Method
from ..results.result import ScreeningResult
from ..screening.pipeline import repeat_sweep
from ..screening.state import Settings
from ..sweep import workers
lazy from .null_simulation import simulate_null_tables  # It loads SciPy.


def simulate_null_counts(
    screening: ScreeningResult, table_count: int, seed: int, n_jobs: int | None, progress: bool | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the number of flagged cases in each simulated table, and a summary per method and level.

    Parameters
    ----------
    screening : the result whose sweep is repeated
    table_count : the number of tables to simulate
    seed : the seed of the simulation; the detectors keep the seed of `screening`
    n_jobs, progress : as in `detect`
    """
    check_count("tables", table_count, minimum=2)
    check_count("random_state", seed, minimum=0)
    workers.check_n_jobs(n_jobs)
    _check_repeatable(screening)
    observed_table = screening.dataset.scored.without_keys
    subsets = screening.subsets[: screening.swept_subset_count]
    counts = []
    with workers.open_progress_bar(table_count * len(screening.methods) * len(subsets), progress) as advance:
        settings = Settings(screening.seed, n_jobs=n_jobs, progress=advance)
        for table in simulate_null_tables(observed_table, screening.inlier_mask, table_count, seed):
            dataset = screening.dataset.replace_scored(table)
            case_masks = []
            for method in screening.methods:
                repeated = repeat_sweep(dataset, subsets, method, settings)
                case_masks += _find_flagged_cases(method, repeated, table.case_count)
            counts.append([*np.sum(case_masks, axis=1), np.any(case_masks, axis=0).sum()])

    *counts_by_run, overall_counts = np.transpose(counts)
    low, high = zip(*map(compute_central_interval, counts_by_run))
    summary = build_methods_frame(screening)[["alpha", "cases"]].rename(columns={"cases": "found"})
    return overall_counts, summary.assign(expected=np.mean(counts_by_run, axis=1), low=low, high=high)


def _find_flagged_cases(method: Method, repeated: Method, case_count: int) -> list[np.ndarray]:
    """Return, per level of `method`, the mask of the cases that `repeated` flags in a simulated table."""
    case_masks = []
    for run in method.runs:
        flags = repeated.runs[run.level_index].flags
        # A subset that was untestable in the observed data could not flag a case there, so it is ignored.
        rows = flags.row[method.is_tested[flags.subset]]
        case_masks.append(np.bincount(rows, minlength=case_count) > 0)
    return case_masks


def compute_central_interval(counts: np.ndarray) -> tuple[int, int]:
    """Return the central 95% interval of `counts`."""
    return int(np.quantile(counts, 0.025, method="lower")), int(np.quantile(counts, 0.975, method="higher"))


def _check_repeatable(screening: ScreeningResult) -> None:
    """Raise InputError unless the sweep of `screening` can be repeated on simulated tables."""
    if screening.selection is not None:
        raise InputError(
            "by_chance() does not support a selection of flags. Call it on the result before select()."
        )
    if screening.dataset.has_reference:
        raise InputError(
            "by_chance() cannot imitate new cases against a reference. To see what clean cases give, "
            "judge a random half of the reference against its other half."
        )
    if screening.is_imported:
        raise InputError("The flags were computed elsewhere, so their sweep cannot be run again.")
    for method in screening.methods:
        if method.detector is None:
            raise InputError(
                f"A saved result holds no code, so {method.title} cannot be run again. Use detect()."
            )
