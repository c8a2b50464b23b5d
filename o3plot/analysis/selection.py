"""Implement `select`: restrict a result to some of its methods, levels and flags."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._utils.formatting import format_count, format_list
from ..attribution.ranking import rank_cases
from ..errors import InputError, check_choice, check_count
from ..results.result import ScreeningResult, Selection
from ..schema.names import Names, to_list


def select_flags(
    screening: ScreeningResult,
    cases: Names | None,
    variables: Names | None,
    containing: Names | None,
    size: int | Iterable[int] | None,
    top: int | None,
) -> ScreeningResult:
    """Return the result with only the flags that meet every criterion that is not None.

    Parameters
    ----------
    screening : the result, which may already have a selection
    cases : the labels of the cases to keep
    variables : keep the subsets that have no other variable
    containing : keep the subsets that have all these variables
    size : keep the subsets of these sizes
    top : keep this many of the most severe cases that meet the other criteria
    """
    table = screening.dataset.scored
    labels = screening.dataset.labels
    all_rows = np.arange(table.case_count)
    for preposition, names in [("of", variables), ("with", containing)]:
        if names is not None:
            indices = table.get_indices(names)
            match_counts = np.isin(screening.subsets, indices).sum(axis=1)
            required_counts = screening.subset_sizes if preposition == "of" else len(indices)
            description = f"subsets {preposition} {format_list([table.names[j] for j in indices])}"
            screening = _narrow_selection(screening, description, match_counts == required_counts)
    if size is not None:
        sizes = to_list(size)
        for subset_size in sizes:
            check_count("size", subset_size)
        description = f"subsets of size {format_list(sizes)}"
        screening = _narrow_selection(screening, description, np.isin(screening.subset_sizes, sizes))
    if cases is not None:
        rows = list(dict.fromkeys(labels.find_rows(cases)))
        noun = "case" if len(rows) == 1 else "cases"
        description = f"{noun} {format_list(labels.format_rows(rows), max_items=5)}" if rows else "no case"
        screening = _narrow_selection(screening, description, row_mask=np.isin(all_rows, rows))
    if top is not None:
        check_count("top", top)
        ranked_rows = rank_cases(screening).rows
        if top < len(ranked_rows):
            prefix = "the worst" if top == 1 else f"the {top:,} worst"
            description = f"{prefix} of {format_count(len(ranked_rows), 'flagged case')}"
            screening = _narrow_selection(
                screening, description, row_mask=np.isin(all_rows, ranked_rows[:top])
            )
    return screening


def select_levels(
    screening: ScreeningResult, detector: str | Iterable[str] | None, alpha: float | Iterable[float] | None
) -> ScreeningResult:
    """Return the result with only the methods `detector` at the levels `alpha`. None keeps all."""
    methods = [screening.methods[index] for index in screening.find_method_indices(detector)]
    valid_levels = [run.level for method in methods for run in method.runs]
    requested_levels = [] if alpha is None else to_list(alpha)
    for level in requested_levels:
        check_choice("alpha", level, valid_levels)
    if alpha is not None and not requested_levels:
        raise InputError("alpha is empty. Pass at least one level, or None for all.")
    chosen_levels = {}
    for method in methods:
        if runs := [run for run in method.runs if alpha is None or run.level in requested_levels]:
            chosen_levels[method.name] = tuple(run.level_index for run in runs)
    return replace(screening, chosen_levels=chosen_levels)


def _narrow_selection(
    screening: ScreeningResult,
    description: str,
    subset_mask: np.ndarray | bool = True,
    row_mask: np.ndarray | bool = True,
) -> ScreeningResult:
    """Return the result with one more criterion in its selection. Raise InputError if no subset remains.

    Parameters
    ----------
    screening : the result, which may already have a selection
    description : the criterion as text, for summaries and captions
    subset_mask, row_mask : the subsets and the cases that meet the criterion
    """
    previous = screening.selection or Selection(screening.is_subset_selected, screening.is_row_selected, ())
    descriptions = (*previous.descriptions, description)
    selection = Selection(previous.subsets & subset_mask, previous.rows & row_mask, descriptions)
    if len(screening.subsets) and not selection.subsets.any():
        message = f"The result has no {description}"
        if not previous.subsets.all():
            message += f" among those selected ({'; '.join(previous.descriptions)})"
        raise InputError(f"{message}.")
    return replace(screening, selection=selection)
