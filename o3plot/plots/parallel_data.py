"""The axes and the highlighted cases of a parallel coordinates plot. No matplotlib."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from .._utils.formatting import append_details, format_count, format_list
from ..attribution.ranking import rank_cases
from ..dataset.decoding import format_stratum, format_subset
from ..dataset.table import Table
from ..errors import InputError, check_choice
from ..report.headline import format_selection_line
from ..results.result import ScreeningResult
from ..results.subsets import find_subset, unpack_subset
from ..schema.names import Names
from ..schema.variables import Variable
from ..screening.default_subsets import get_leading_subsets
from ..screening.scores import SubsetRun, get_subset_runs
from ..stats.scales import Scale
from .display_names import resolve_swept_subset

ScoreAxisKind = Literal["subsets", "methods"]

MAX_NAMED_CASES = 6  # highlighted cases with a legend entry of their own
_CONTEXT_SCORE_NOTE = (
    "Against a subject, time or group, the score is the distance from what was expected. It has no single "
    "cut-off: a spike's neighbours, a lasting change and a shared value are not flagged."
)
_FORMULA_SCORE_NOTE = (
    "For a formula, the score is the distance from the value that it implies, in robust standard deviations "
    "of that column. Any distance beyond rounding error is flagged."
)
_MAX_AXIS_COUNT = 30
_MAX_NAME_PARTS = 4  # variables in the name of a subset's axis
_MAX_LINEAR_SCORE_RATIO = 10  # to the cutoff: on a linear axis, a higher score would compress the others


class ParallelAxis(NamedTuple):
    """One of the parallel axes."""

    name_parts: tuple[str, ...]  # several for a subset of variables
    values: np.ndarray  # per case, untransformed
    scale: Scale
    variable: Variable | None = None  # None for scores
    is_flagged: np.ndarray | None = None  # per case; only for scores
    cutoff_range: tuple[float, float] = (np.nan, np.nan)  # minimum and maximum


class ParallelData:
    """The content of a parallel coordinates plot. The caller fills in `axes`."""

    def __init__(
        self,
        screening: ScreeningResult,
        method_indices: list[int],
        cases: Names | None,
        is_flagged: np.ndarray,
        flag_description: str,
    ) -> None:
        """Choose the highlighted cases.

        Parameters
        ----------
        screening, method_indices : the result, and the methods that the plot is about
        cases : the labels of the cases to highlight; None for the flagged cases
        is_flagged : per case
        flag_description : what `is_flagged` means, to follow the word "flagged"
        """
        table = screening.dataset.scored
        labels = screening.dataset.labels
        self.axes: list[ParallelAxis] = []
        self.reference_count = 0  # the number of reference cases at the end of each axis' values
        self.notes: list[str] = []
        if cases is not None:
            self.highlight_kind = "chosen"
            self.highlighted_rows = np.array(list(dict.fromkeys(labels.find_rows(cases))), np.intp)
        else:
            ranked_rows = rank_cases(screening).rows
            self.highlight_kind = "flagged"
            self.highlighted_rows = ranked_rows[is_flagged[ranked_rows]]
            self.notes.append(_describe_highlight(screening, len(self.highlighted_rows), flag_description))
        if table.groups is not None:
            self.notes.append(
                f"Each case was judged within its group by {format_list(table.groups.columns)}."
            )
        labeled_rows = self.highlighted_rows[:MAX_NAMED_CASES]
        self.case_labels = [
            append_details(label, format_stratum(table, row))
            for row, label in zip(labeled_rows.tolist(), labels.format_rows(labeled_rows))
        ]
        in_cluster = screening.in_cluster & any(screening.methods[m].clusters for m in method_indices)
        self.cluster_rows = np.setdiff1d(np.flatnonzero(in_cluster), self.highlighted_rows)


def choose_score_scale(scores: np.ndarray, cutoffs: np.ndarray) -> Scale:
    """Return a linear scale or, if scores far exceed the cutoff, a log scale that is near linear below it."""
    cutoff = np.fmin.reduce(cutoffs)
    if (
        cutoff > 0
        and np.fmin.reduce(scores) >= 0
        and np.fmax.reduce(scores) > _MAX_LINEAR_SCORE_RATIO * cutoff
    ):
        return Scale("log", float(cutoff) / 2)
    return Scale()


def get_score_note(screening: ScreeningResult, variable_indices: list[int]) -> str:
    """Return the note on the scores of a formula's or a context's subset; '' for a swept subset."""
    if max(variable_indices) < screening.dataset.scored.without_keys.variable_count:
        return ""
    is_formula = find_subset(screening.subsets, variable_indices) in screening.formula_subsets
    return _FORMULA_SCORE_NOTE if is_formula else _CONTEXT_SCORE_NOTE


def get_scored_runs(
    screening: ScreeningResult, method_index: int, variable_indices: list[int]
) -> list[SubsetRun]:
    """Return a method's run on a subset at each level. Raise InputError if it has no scores there."""
    runs = get_subset_runs(screening, method_index, variable_indices)
    if not runs[0].is_tested.any():
        raise InputError(f"There are no scores to draw: the subset was not tested ({runs[0].reason}).")
    if np.isnan(runs[0].score[runs[0].is_tested]).all():
        raise InputError(f"There are no scores to draw: {_explain_missing_scores(screening, method_index)}.")
    return runs


def build_parallel_values(
    screening: ScreeningResult, cases: Names | None, subset: Names | None, detector: str | None
) -> ParallelData:
    """Build a plot with one axis per variable.

    Parameters
    ----------
    screening : the result
    cases : the cases to highlight; by default the flagged ones
    subset, detector : count only the flags on this subset, and by this method
    """
    dataset = screening.dataset
    table = dataset.scored
    method_indices = screening.find_method_indices(detector)
    titles = [screening.methods[m].title for m in method_indices]
    flag_description = f"by {format_list(titles, max_items=3, conjunction='or')}"
    subset_variables = [] if subset is None else resolve_swept_subset(screening, subset)
    if subset_variables:
        runs = [
            run
            for m in method_indices
            for run in get_subset_runs(screening, m, subset_variables, rescore=False)
        ]
        if not any(run.is_tested.any() for run in runs):
            raise InputError(f"That subset was not tested: {runs[0].reason}.")
        is_flagged = np.any([run.is_flagged for run in runs], axis=0)
        flag_description += f" on {format_subset(table, subset_variables)}"
    else:
        flagged_rows = screening.cells.row[screening.cells.levels[:, method_indices].any(axis=1)]
        is_flagged = np.bincount(flagged_rows, minlength=table.case_count) > 0
    data = ParallelData(screening, method_indices, cases, is_flagged, flag_description)

    # A key column gets an axis only if it is in `subset`.
    variable_count = table.without_keys.variable_count
    variables = np.union1d(np.arange(variable_count), np.array(subset_variables, np.intp))
    if len(variables) > _MAX_AXIS_COUNT:
        variables = _choose_axis_variables(screening, data.highlighted_rows, subset_variables)
        data.notes.append(
            f"Shows the {_MAX_AXIS_COUNT} of {variable_count:,} variables that most concern these cases."
        )
    scales = screening.methods[method_indices[0]].scales
    columns = table.columns
    if dataset.has_reference:
        columns = np.hstack([columns, dataset.training.columns[:, dataset.training_inlier_mask]])
        data.reference_count = columns.shape[1] - table.case_count
    for j in variables.tolist():
        scale = scales.get(table.names[j], Scale()).restrict_to(columns[j])
        data.axes.append(ParallelAxis((str(table.names[j]),), columns[j], scale, table.variables[j]))
    return data


def build_parallel_scores(
    screening: ScreeningResult,
    across: ScoreAxisKind | None,
    cases: Names | None,
    subset: Names | None,
    detector: str | None,
) -> ParallelData:
    """Build a plot of scores, with one axis per method or per subset.

    Parameters
    ----------
    screening : the result
    across : what the axes are; by default "methods" if there are several or `subset` is set
    cases : the cases to highlight; by default those flagged on an axis
    subset : the subset on which methods are compared; by default the main subset
    detector : restricts the plot to this method
    """
    table = screening.dataset.scored
    method_indices = screening.find_method_indices(detector)
    requires_methods = len(method_indices) > 1 or subset is not None
    across = across or ("methods" if requires_methods else "subsets")
    check_choice("across", across, get_args(ScoreAxisKind))
    axis_specs: list[tuple[tuple[str, ...], int, list[int]]]  # name parts, method index, variable indices
    if across == "methods":
        subset_variables = resolve_swept_subset(screening, subset)
        axis_specs = [((screening.methods[m].title,), m, subset_variables) for m in method_indices]
        description = f"Scores on {format_subset(table, subset_variables)}."
    else:
        if requires_methods:
            raise InputError("across='subsets' draws one method's scores: name the detector, and no subset.")
        (method_index,) = method_indices
        method = screening.methods[method_index]
        subsets = get_leading_subsets(screening, method_index)
        axis_specs = [
            (_get_name_parts(table, variables), method_index, list(variables)) for variables in subsets
        ]
        description = f"Scores of {method.describe()}"
        if len(subsets) < (tested_count := np.count_nonzero(method.is_tested)):
            description += f" on {len(subsets)} of {tested_count:,} subsets"
            if len(method.runs[0].flags.row) or method.clusters:
                description += ": those where most cases first stand out"
        description += "."
    axes = [
        _build_score_axis(name, get_subset_runs(screening, m, variables)[0])
        for name, m, variables in axis_specs
    ]
    score_notes = dict.fromkeys(get_score_note(screening, variables) for *_, variables in axis_specs)
    description += "".join(f" {note}" for note in score_notes if note)
    empty_axis_names = [" + ".join(axis.name_parts) for axis in axes if np.isnan(axis.values).all()]
    if len(empty_axis_names) == len(axes):
        reason = "nothing was tested"
        if screening.is_subset_tested.any():
            reason = _explain_missing_scores(screening, method_indices[0])
        raise InputError(f"There are no scores to draw: {reason}.")
    is_flagged = np.any([axis.is_flagged for axis in axes if axis.is_flagged is not None], axis=0)
    data = ParallelData(screening, method_indices, cases, is_flagged, "on these axes")
    data.axes = axes
    data.notes.insert(0, description)
    if empty_axis_names:
        data.notes.append(f"No scores for {format_list(empty_axis_names)}.")
    return data


def _explain_missing_scores(screening: ScreeningResult, method_index: int) -> str:
    """Return the clause that says why a method has no scores on a tested subset."""
    title = screening.methods[method_index].title
    return "the imported flags have none" if screening.is_imported else f"{title} gives none"


def _build_score_axis(name_parts: tuple[str, ...], run: SubsetRun) -> ParallelAxis:
    """Return the axis of a run's scores, with NaN for the untested cases."""
    scores = np.where(run.is_tested, run.score, np.nan)
    cutoff_range = (float(np.fmin.reduce(run.cutoff)), float(np.fmax.reduce(run.cutoff)))
    return ParallelAxis(
        name_parts, scores, choose_score_scale(scores, run.cutoff), None, run.is_flagged, cutoff_range
    )


def _get_name_parts(table: Table, subset: tuple[int, ...]) -> tuple[str, ...]:
    """Return the lines of a subset's axis name: its variables, abbreviated if there are many."""
    names = tuple(str(table.names[j]) for j in subset)
    if len(names) <= _MAX_NAME_PARTS:
        return names
    if subset == tuple(range(table.without_keys.variable_count)):
        return (f"all {len(names):,}",)
    return (*names[: _MAX_NAME_PARTS - 1], f"{len(names) - _MAX_NAME_PARTS + 1} more")


def _describe_highlight(screening: ScreeningResult, case_count: int, flag_description: str) -> str:
    """Return the sentence that says which flagged cases are highlighted."""
    if screening.selection is not None:
        return f"{format_selection_line(screening)} Highlighted: those flagged {flag_description}."
    if not case_count:
        return f"No case is flagged {flag_description}."
    order_note = ", worst first" if case_count > 1 else ""
    return f"Highlighted: {format_count(case_count, 'case')} flagged {flag_description}{order_note}."


def _choose_axis_variables(
    screening: ScreeningResult, rows: np.ndarray, subset_variables: list[int]
) -> np.ndarray:
    """Return the _MAX_AXIS_COUNT variables that are most relevant to the cases `rows`, sorted.

    The priority is: `subset_variables`, the clusters' variables, the variables of the cases' primary
    subsets, and then the rest by the number of subsets with them that flag these cases.
    """
    variable_count = screening.dataset.scored.variable_count
    ranking = rank_cases(screening)
    cells = screening.cells
    cluster_variables = [
        cluster.variable for cluster in screening.clusters if cluster.variable < variable_count
    ]
    primary_variables = unpack_subset(screening.subsets[ranking.subset[np.isin(ranking.rows, rows)]])
    flagging_subsets = screening.subsets[np.unique(cells.subset[np.isin(cells.row, rows)])]
    subset_counts = np.bincount(unpack_subset(flagging_subsets), minlength=variable_count)
    candidates = [
        *subset_variables,
        *cluster_variables[: _MAX_AXIS_COUNT // 3],
        *primary_variables.tolist(),
        *np.argsort(-subset_counts, kind="stable").tolist(),
    ]
    return np.sort(list(dict.fromkeys(candidates))[:_MAX_AXIS_COUNT])
