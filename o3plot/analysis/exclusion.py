"""Resolve an exclusion rule to cases and reasons, from the recorded flags."""

from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import append_details, format_count, format_list, format_number
from ..dataset.decoding import format_subset
from ..errors import InputError, format_unknown_name
from ..results.case_flags import count_flags_by_method, find_smallest_subsets
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_case_statuses
from ..screening.scores import get_subset_runs

type Exclude = Literal["together", "anywhere", "raised"] | Iterable[Hashable]

EXCLUSION_RULES = {
    "together": "flagged on all the variables together",
    "anywhere": "flagged on at least one subset of the variables",
    "raised": "flagged on at least one subset, or lying apart in a batch",
}


class Exclusion(NamedTuple):
    """The cases that a rule excludes."""

    rows: np.ndarray  # ascending
    reasons: list[str]  # one per row
    rule: str  # completes the phrase "the cases ..."
    untested_count: int = 0  # cases that the rule could not test; they are retained


def build_excluded_frame(screening: ScreeningResult, exclusion: Exclusion) -> pd.DataFrame:
    """Return the row and the reason of each case that `exclusion` or a decision excludes."""
    dataset = screening.dataset
    reasons = dict(zip(exclusion.rows.tolist(), exclusion.reasons))
    for decision in dataset.decisions.exclusions:
        detail = f": {decision.reason.rstrip('.')}" if decision.reason else ""
        reasons[decision.row] = f"Excluded by decision{detail}."
    rows = np.array(sorted(reasons), np.intp)
    columns = {"row": rows, "reason": [reasons[row] for row in rows]}
    return pd.DataFrame(columns, dataset.labels.take_index(rows))


def resolve_exclusion(screening: ScreeningResult, exclude: Exclude | None) -> Exclusion:
    """Return the cases that `exclude` removes, in addition to those that decisions exclude.

    `exclude` is a rule's name or a list of case labels. It may be None only if there are decisions.
    """
    dataset = screening.dataset
    if exclude is None and dataset.decisions.select():
        exclude = []
    if exclude is not None and not isinstance(exclude, str):
        requested_rows = dataset.labels.find_rows(exclude)
        rows = np.setdiff1d(requested_rows, dataset.decisions.excluded_rows).astype(np.intp)
        reasons = [f"Excluded by name. {reason}" for reason in _describe_flags(screening, rows)]
        return Exclusion(rows, reasons, "chosen by name")
    if exclude not in EXCLUSION_RULES:
        if exclude is None:
            problem = "Say which cases to exclude."
        else:
            problem = format_unknown_name("rule", exclude, EXCLUSION_RULES)
        raise InputError(
            f"{problem} The choice can change the conclusion: "
            f'"together" takes those {EXCLUSION_RULES["together"]}, '
            f'"anywhere" those {EXCLUSION_RULES["anywhere"]}, '
            '"raised" also those that lie apart, and a list names cases.'
        )
    if exclude == "together":
        return _resolve_full_subset_rule(screening)
    statuses = get_case_statuses(screening)
    is_excluded = statuses == CellStatus.FLAGGED
    if exclude == "raised":
        is_excluded |= (statuses == CellStatus.APART) & screening.is_row_selected
    rows = np.flatnonzero(is_excluded)
    rule = EXCLUSION_RULES[exclude]
    if screening.selection:
        rule = "flagged in this selection" if exclude == "anywhere" else f"{rule}, in this selection"
    untested_count = int(np.count_nonzero((statuses == CellStatus.NOT_TESTED) & ~dataset.is_excluded))
    return Exclusion(rows, _describe_flags(screening, rows), rule, untested_count)


def _resolve_full_subset_rule(screening: ScreeningResult) -> Exclusion:
    """Return the exclusion for "together": the cases that are flagged on the subset of all variables."""
    table = screening.dataset.scored.without_keys
    variable_count = table.variable_count
    remedy = 'use "anywhere" or name the cases'
    if screening.selection is not None:
        raise InputError(f'"together" applies only to the whole result. For a selection, {remedy}.')
    if screening.full_subset_index is None and screening.is_imported:
        raise InputError(f"The imported flags have no subset of all {variable_count} variables, so {remedy}.")
    if screening.full_subset_index is None:
        raise InputError(
            f'"together" needs the subset of all {variable_count} variables, which was not swept. '
            f"Sweep it (without max_size, or with min_size={variable_count}), {remedy}."
        )
    flags_by_row: dict[int, dict[str, str]] = {}  # row -> method name -> description of its flag
    is_tested = np.zeros(table.case_count, bool)
    for method_index, method in enumerate(screening.methods):
        for subset_run in get_subset_runs(screening, method_index, range(variable_count), rescore=False):
            is_tested |= subset_run.is_tested
            level = method.format_levels(subset_run.run)
            for row in np.flatnonzero(subset_run.is_flagged).tolist():
                values = [("score", subset_run.score[row]), ("cut-off", subset_run.cutoff[row])]
                details = [f"{name} {format_number(value)}" for name, value in values if not np.isnan(value)]
                # The strictest level comes last, and overwrites the others.
                description = append_details(method.title, *details, level, separator=", ")
                flags_by_row.setdefault(row, {})[method.name] = description
    if not is_tested.any():
        raise InputError(f"No case could be tested on all the variables together, so {remedy}.")
    rows = np.array(sorted(flags_by_row), np.intp)
    reasons = [
        f"Flagged on all the variables together by {format_list(list(flags_by_row[row].values()))}."
        for row in rows
    ]
    untested_count = int(np.count_nonzero(~is_tested & ~screening.dataset.is_excluded))
    return Exclusion(rows, reasons, EXCLUSION_RULES["together"], untested_count)


def describe_flagging_methods(screening: ScreeningResult, rows: np.ndarray) -> list[str]:
    """Return, per row, a phrase such as 'by MCD on 8 and by BACON on 6', or 'by MCD' for a single method."""
    titles = [method.title for method in screening.methods]
    if len(titles) == 1:
        return [f"by {titles[0]}"] * len(rows)
    descriptions = []
    for counts in zip(*count_flags_by_method(screening, rows)):
        phrases = [f"by {title} on {count:,}" for title, count in zip(titles, counts) if count]
        descriptions.append(format_list(phrases, len(titles)))
    return descriptions


def _describe_flags(screening: ScreeningResult, rows: np.ndarray) -> list[str]:
    """Return, per row, a sentence on the subsets and the methods that flag it."""
    smallest_indices = find_smallest_subsets(screening)
    sentences = []
    for row, methods in zip(rows, describe_flagging_methods(screening, rows)):
        if subset_count := screening.case_counts[row]:
            subsets = format_subset(screening.dataset.scored, screening.subsets[smallest_indices[row]])
            if subset_count > 1:
                subsets = f"{format_count(subset_count, 'subset')}, of which the smallest is {subsets}"
            sentences.append(f"Flagged on {subsets} ({methods}).")
        elif screening.unselected.case_counts[row]:
            sentences.append("Its flags are not in this selection.")
        elif screening.in_cluster[row]:
            sentences.append("Not flagged, but lies apart in a batch.")
        else:
            sentences.append("Not flagged.")
    return sentences
