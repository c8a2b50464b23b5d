"""The headline of a result, which the summary, the methods paragraph, the figures and the explorer share."""

import numpy as np

from .._utils.formatting import format_count, format_list, format_part
from ..detectors.base import Status
from ..results.coverage import find_tested_cases
from ..results.result import ScreeningResult
from ..screening.findings import get_open_findings

_MIN_UNTESTED_FRACTION = 0.05  # From this fraction of the subsets, "No outliers" mentions the untested ones.


def format_headline(screening: ScreeningResult, subject_text: str = "") -> str:
    """Return the headline of the whole result, ignoring any selection.

    `subject_text` is the subject of the sentence. By default it lists the methods and their levels.
    """
    screening = screening.unselected
    dataset = screening.dataset
    methods = screening.methods
    subject = subject_text or format_list([method.describe() for method in methods], len(methods))
    if dataset.has_reference:
        subject += f", against a reference of {format_count(dataset.training.case_count, 'case')},"
    flagged_count = np.count_nonzero(screening.case_counts)
    flagging_count = np.count_nonzero(screening.subset_counts)
    all_cases = format_count(np.count_nonzero(~dataset.is_excluded), "case")
    flagged_cases = f"{flagged_count:,} of {all_cases}"
    if screening.is_imported:
        if not flagged_count:
            return "The imported table has no flags."
        source = "" if [method.name for method in methods] == ["imported"] else f" of {subject}"
        subsets = format_count(flagging_count, "subset")
        return f"The imported flags{source} mark {flagged_cases}, on {subsets}."

    tested_subset_count = np.count_nonzero(screening.is_subset_tested)
    if not tested_subset_count:
        return f"{_get_main_status(screening).reason.capitalize()}: {subject} could not test any subset."
    clustered_count = np.count_nonzero(screening.in_cluster & (screening.case_counts == 0))
    is_untested = ~find_tested_cases(screening) & ~dataset.is_excluded
    untested_count = int(np.count_nonzero(is_untested & ~screening.in_cluster))
    untested_note = f" {format_count(untested_count, 'case')} could not be tested." if untested_count else ""
    if flagged_count:
        subsets = format_part(flagging_count, tested_subset_count, "subset")
        clustered_cases = "One more case" if clustered_count == 1 else f"Another {clustered_count:,} cases"
        cluster_note = f" {clustered_cases} lay apart." if clustered_count else ""
        return f"{subject} flagged {flagged_cases}, on {subsets} tested.{cluster_note}{untested_note}"

    subsets = "one subset" if tested_subset_count == 1 else f"{tested_subset_count:,} subsets"
    no_flags = f"{subject} flagged no case on the {subsets} tested"
    if clustered_count:
        verb = "lies" if clustered_count == 1 else "lie"
        return f"{clustered_count:,} of {all_cases} {verb} apart, though {no_flags}.{untested_note}"
    if findings := get_open_findings(screening):
        return f"{format_count(len(findings), 'finding')} to look into, though {no_flags}.{untested_note}"
    if untested := _format_untested(screening, untested_count):
        return f"No outliers in what could be tested: {no_flags}, but {untested} could not be tested."
    return f"No outliers: {no_flags}."


def _get_main_status(screening: ScreeningResult) -> Status:
    """Return why no subset was tested: too few cases if that occurs, or else the most frequent status."""
    statuses = np.concatenate([run.status for method in screening.methods for run in method.runs])
    return Status.TOO_FEW if Status.TOO_FEW in statuses else Status(int(np.bincount(statuses).argmax()))


def _format_untested(screening: ScreeningResult, untested_case_count: int) -> str:
    """Return the untested cases and subsets that qualify a result without flags, or ''."""
    phrases = []
    if untested_case_count:
        case_count = np.count_nonzero(~screening.dataset.is_excluded)
        phrases.append(format_part(untested_case_count, case_count, "case"))
    is_untested = ~screening.is_subset_tested
    if np.mean(is_untested) >= _MIN_UNTESTED_FRACTION:
        phrases.append(format_part(np.count_nonzero(is_untested), len(is_untested), "subset"))
    return format_list(phrases)


def format_selection_line(screening: ScreeningResult) -> str:
    """Return the line that describes the selection and counts its flags, or '' if there is none."""
    if screening.selection is None:
        return ""
    remainder = "no flags"
    if case_count := np.count_nonzero(screening.case_counts):
        subset_count = np.count_nonzero(screening.subset_counts)
        remainder = f"{format_count(case_count, 'case')}, flagged on {format_count(subset_count, 'subset')}"
    return f"Selected: {'; '.join(screening.selection.descriptions)}. That leaves {remainder}."
