"""Build the DataFrames of a result."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import chdtrc

from ..attribution.cell_attribution import attribute_ranked_cases
from ..attribution.explainer import get_explainers
from ..attribution.ranking import Ranking, rank_unflagged
from ..dataset.decoding import decode_values, get_subset_names
from ..detectors.base import Flags
from ..errors import check_count
from ..io.cleaned import CleanedTable
from ..results.case_flags import count_flags_by_method, find_smallest_subsets
from ..results.coverage import count_tested_cases
from ..results.result import ScreeningResult
from ..results.status import get_case_statuses, get_subset_statuses, label_statuses
from ..screening.scores import get_subset_runs
from ..stats.relations import compute_correlations


def build_flags_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return one row per flag, sorted by method and level, and then by subset size."""
    dataset = screening.dataset
    runs = [run for method in screening.methods for run in method.runs]
    method_names = [method.name for method in screening.methods for _ in method.runs]
    flags = Flags(*map(np.concatenate, zip(*(run.flags for run in runs))))
    run_indices = np.repeat(np.arange(len(runs), dtype=np.int16), [len(run.flags.row) for run in runs])
    order = np.lexsort((screening.subset_sizes[flags.subset], run_indices))
    subset_indices = flags.subset[order]
    rows = flags.row[order]
    run_indices = run_indices[order]
    # Only the subsets that have a flag need their names.
    has_flags = screening.subset_counts > 0
    subset_names = get_subset_names(dataset.scored, screening.subsets[has_flags])
    columns = {
        "case": dataset.labels.index.to_flat_index().take(rows),
        "row": rows.astype(np.int64),
        "variables": subset_names[(np.cumsum(has_flags) - 1)[subset_indices]],
        "size": screening.subset_sizes[subset_indices].astype(np.int64),
        "detector": pd.Index(method_names).take(run_indices),
        "alpha": np.array([run.level for run in runs])[run_indices],
        "score": flags.score[order],
    }
    return pd.DataFrame(columns | _build_group_column(screening, rows), copy=False)


def build_cases_frame(screening: ScreeningResult, ranking: Ranking) -> pd.DataFrame:
    """Return one row per case of `ranking`, which has the flagged cases or the nearest unflagged ones."""
    table = screening.dataset.scored.with_responses
    rows = ranking.rows
    cells = [attribution.cell for attribution in attribute_ranked_cases(screening, ranking)]
    variables = np.array([cell.variable for cell in cells], np.intp)
    is_flagged = screening.case_counts[rows] > 0
    smallest_indices = find_smallest_subsets(screening)[rows[is_flagged]]
    smallest_names = np.full(len(rows), None)
    smallest_names[is_flagged] = get_subset_names(table, screening.subsets[smallest_indices])
    columns = {"row": rows, "subsets": screening.case_counts[rows], "smallest": smallest_names}
    if len(screening.methods) > 1:
        for method, counts in zip(screening.methods, count_flags_by_method(screening, rows)):
            columns[f"subsets_{method.name}"] = counts
    columns |= {
        **_build_group_column(screening, rows),
        "severity": ranking.severity,
        "subset": get_subset_names(table, screening.subsets[ranking.subset]),
        "variable": np.fromiter(table.names, object, table.variable_count)[variables],
        "value": decode_values(table, variables, table.columns[variables, rows]),
        "expected": decode_values(table, variables, np.array([cell.expected for cell in cells])),
    }
    return pd.DataFrame(columns, screening.dataset.labels.take_index(rows))


def rank_nearest_cases(screening: ScreeningResult, max_cases: int) -> Ranking:
    """Return the `max_cases` unflagged cases that are nearest to a flag, ignoring any selection."""
    check_count("n", max_cases)
    explainers = get_explainers(screening)
    ranking = rank_unflagged(screening.subsets, screening.methods, explainers, screening.inlier_mask)
    return ranking.select(slice(max_cases))


def _build_group_column(screening: ScreeningResult, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the "group" column for `rows`, or no column if the data have no groups."""
    groups = screening.dataset.scored.groups
    return {} if groups is None else {"group": groups.get_levels(rows)}


def build_subsets_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return one row per selected subset, by ascending size and then by descending number of outliers."""
    indices = np.flatnonzero(screening.is_subset_selected)
    indices = indices[np.lexsort((-screening.subset_counts[indices], screening.subset_sizes[indices]))]
    if screening.is_imported:
        tested_counts: Any = pd.array([None] * len(indices), "Int64")
    else:
        tested_counts = count_tested_cases(screening, indices)
    is_tested = screening.is_subset_tested[indices]
    columns = {
        "variables": get_subset_names(screening.dataset.scored, screening.subsets[indices]),
        "size": screening.subset_sizes[indices].astype(np.int64),
        "tested": tested_counts,
        "outliers": pd.arrays.IntegerArray(screening.subset_counts[indices], ~is_tested),
        "status": label_statuses(screening, get_subset_statuses(screening)[indices]),
    }
    if len(screening.methods) > 1:
        for method_index, method in enumerate(screening.methods):
            cells = screening.cells.select_method(method_index)
            counts = np.bincount(cells.subset, minlength=len(screening.subsets))[indices]
            columns[f"outliers_{method.name}"] = pd.arrays.IntegerArray(counts, ~method.is_tested[indices])
    return pd.DataFrame(columns)


def build_variables_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return one row per swept variable, with its counts, range, strongest correlation and scale."""
    dataset = screening.dataset
    table = dataset.scored.without_keys
    variable_count = table.variable_count
    variables = np.arange(variable_count)
    strongest_correlations = np.full(variable_count, np.nan)
    partner_indices = np.zeros(variable_count, np.intp)
    if dataset.training.has_variation:
        correlations = compute_correlations(dataset.training.columns[table.numeric_indices])
        strongest_correlations[table.numeric_indices] = correlations.strongest_correlations
        partner_indices[table.numeric_indices] = table.numeric_indices[correlations.strongest_indices]
    ranges = np.where(table.is_category[:, None], np.nan, table.ranges)
    flagging_subsets = screening.subsets[screening.subset_counts > 0]
    subset_counts = np.bincount(flagging_subsets[flagging_subsets >= 0], minlength=variable_count)
    missing_counts = table.is_missing.sum(axis=1)
    columns = {
        "count": table.case_count - missing_counts,
        "missing": missing_counts - dataset.is_excluded.sum(),
        "minimum": decode_values(table, variables, ranges[:, 0]),
        "maximum": decode_values(table, variables, ranges[:, 1]),
        "strongest_correlation": strongest_correlations,
        "correlated_with": [
            None if np.isnan(r) else table.names[j] for j, r in zip(partner_indices, strongest_correlations)
        ],
        "subsets": subset_counts[:variable_count],
    }
    for method in screening.methods:
        if method.scales:
            scales = [method.scales[name].name if name in method.scales else "none" for name in table.names]
            columns["scale" if len(screening.methods) == 1 else f"scale_{method.name}"] = scales
    return pd.DataFrame(columns, pd.Index(table.names, name="variable", tupleize_cols=False))


def build_scores_frame(
    screening: ScreeningResult, subset: list[int], method_indices: list[int]
) -> pd.DataFrame:
    """Return every case's score on `subset`, for each level of these methods, the most extreme first."""
    rows = np.arange(screening.dataset.scored.case_count)
    frames = []
    for method_index in method_indices:
        method = screening.methods[method_index]
        has_several_runs = len(method_indices) > 1 or len(method.runs) > 1
        for subset_run in get_subset_runs(screening, method_index, subset):
            score = subset_run.score
            columns = {"score": score, "status": label_statuses(screening, subset_run.status)}
            if not np.isnan(subset_run.cutoff).all():
                columns["cutoff"] = subset_run.cutoff
            if not np.isnan(subset_run.df).all():
                columns["p_value"] = chdtrc(subset_run.df, score**2 if method.has_root_score else score)
            columns |= {"row": rows, **_build_group_column(screening, rows)}
            # Flags without a score come first, and untested cases last.
            order = np.lexsort((-score, ~(subset_run.is_flagged & np.isnan(score)), ~subset_run.is_tested))
            frame = pd.DataFrame(columns, screening.dataset.labels.take_index(rows)).iloc[order]
            if has_several_runs:
                frame = frame.assign(detector=method.name, alpha=subset_run.run.level)
            frames.append(frame)
    scores = pd.concat(frames)
    scores.attrs["counts"] = scores["status"].value_counts(sort=False).to_dict()
    return scores


def make_cleaned_table(screening: ScreeningResult) -> CleanedTable:
    """Return the source with the rows that decisions exclude and the cells that they change."""
    dataset = screening.dataset
    decisions = dataset.decisions.select("correct", "missing")
    changed_cells = tuple((decision.row, decision.column) for decision in decisions)
    return CleanedTable(dataset.source, dataset.is_excluded, changed_cells)


def build_annotated_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return the input table, with columns appended for each case's status and full-subset score."""
    dataset = screening.dataset
    annotations: dict[str, Any] = {
        "o3_status": label_statuses(screening, get_case_statuses(screening)),
        "o3_subsets": screening.case_counts,
    }
    full_subset = range(dataset.scored.without_keys.variable_count)
    is_swept = screening.full_subset_index is not None
    for method_index, method in enumerate(screening.methods):
        for subset_run in get_subset_runs(screening, method_index, full_subset, rescore=is_swept):
            suffix = f"_{method.name}" if len(screening.methods) > 1 else ""
            suffix += f"_{subset_run.run.level:g}" if len(method.runs) > 1 else ""
            annotations[f"o3_status_together{suffix}"] = label_statuses(screening, subset_run.status)
            annotations[f"o3_score_together{suffix}"] = subset_run.score
    frame = dataset.source.get_raw_frame(dataset.scored.names)
    frame = frame.set_axis(frame.columns.to_flat_index(), axis=1).copy()
    for name, column in annotations.items():
        while name in frame.columns:  # Never overwrite an input column, even one from an earlier screening.
            name += "_new"
        frame[name] = column
    return frame
