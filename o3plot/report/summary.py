"""The summary of a result: what was run, on which data, and which values to check."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from .._utils.formatting import format_count, format_list
from ..attribution.cell_attribution import attribute_ranked_cases
from ..dataset.gross_errors import get_valid_columns
from ..results.agreement import build_methods_frame
from ..results.result import ScreeningResult
from ..screening.findings import Finding, get_open_findings
from ..stats.relations import compute_correlations
from .case_names import format_cases
from .case_narrative import format_attribution
from .decisions import format_decisions_line
from .findings import format_finding_line
from .frames import rank_nearest_cases
from .headline import format_headline, format_selection_line
from .notes import (
    build_alerts,
    describe_coverage,
    describe_methods,
    format_context_subsets,
    format_swept_sizes,
)

_MIN_STRONG_CORRELATION = 0.9
_MAX_LISTED_FINDINGS = 10
_MAX_LISTED_PAIRS = 5


class Section(NamedTuple):
    """A line of the summary, and the items that are listed under it. An empty heading omits the section."""

    heading: str
    items: Sequence[str] = ()


def build_summary_sections(screening: ScreeningResult, omit_file_notes: bool = False) -> list[Section]:
    """Return the sections of the summary.

    `omit_file_notes` omits the notes on the input file, which name its other columns and quote its titles.
    """
    findings = get_open_findings(screening)
    opening_lines = [
        format_headline(screening),
        format_decisions_line(screening),
        *build_alerts(screening),
        format_selection_line(screening),
    ]
    notes = [*(() if omit_file_notes else screening.dataset.notes), *describe_coverage(screening)]
    sections = [
        *map(Section, opening_lines),
        _build_runs_section(screening),
        _build_findings_section(screening, findings),
        Section(_format_scope(screening)),
    ]
    if findings:  # Correlations and scales help to interpret a finding. `collect_notes` always has them.
        sections.append(_build_correlations_section(screening))
        notes += describe_methods(screening)
    if notes:
        sections.append(Section("Notes:", notes))
    return [section for section in sections if section.heading]


def build_nearest_section(screening: ScreeningResult, max_cases: int) -> Section:
    """Return the section on the `max_cases` unflagged cases that are nearest to a flag."""
    lines = _describe_nearest_cases(screening, max_cases)
    if not lines:
        return Section("No unflagged case has a score.")
    return Section("The most extreme cases that were not flagged:", lines)


def collect_notes(screening: ScreeningResult) -> list[str]:
    """Return every note on the result, the alerts first."""
    heading, pairs = _build_correlations_section(screening)
    return [
        *build_alerts(screening),
        *([f"{heading} {'; '.join(pairs)}."] if pairs else []),
        *screening.dataset.notes,
        *describe_coverage(screening),
        *describe_methods(screening),
    ]


def render_text(sections: list[Section]) -> str:
    """Return the sections as plain text, with their items indented."""
    return "\n".join(heading + "".join(f"\n  {item}" for item in items) for heading, items in sections)


def render_html(sections: list[Section]) -> str:
    """Return the sections as escaped HTML that MathJax ignores."""
    blocks = []
    for heading, items in sections:
        blocks.append(f"<p>{escape(heading)}</p>")
        if items:
            blocks.append(f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _format_scope(screening: ScreeningResult) -> str:
    """Return the line on the cases, variables, groups and subsets that were swept."""
    table = screening.dataset.scored.without_keys
    scope = screening.scope
    cases = format_count(table.case_count - screening.dataset.is_excluded.sum(), "case")
    variables = format_count(table.variable_count, "variable")
    data = f"{cases} and {variables} ({format_list(table.names, max_items=12)})"
    if table.groups is not None:
        groups = format_count(len(table.groups.levels), "group")
        data += f", within {groups} by {format_list(table.groups.columns)}"
    if scope is None:
        return f"Flags for {data}."
    subsets = format_count(screening.swept_subset_count, "subset")
    if scope.containing:
        subsets += f" with {format_list([table.names[index] for index in scope.containing])},"
    sizes = format_swept_sizes(screening)
    return f"O3 sweep of {data}: {subsets} of {sizes}{format_context_subsets(screening)}."


def _build_runs_section(screening: ScreeningResult) -> Section:
    """Return the counts of cases and flags per method and level, if there is more than one run."""
    runs = [(method, run) for method in screening.methods for run in method.runs]
    if len(runs) == 1:
        return Section("")
    lines = []
    for (method, run), counts in zip(runs, build_methods_frame(screening).itertuples()):
        title = ", ".join(filter(None, [method.title, method.format_levels(run)]))
        text = f"{format_count(counts.cases, 'case')}, {format_count(counts.flags, 'flag')}"
        lines.append(f"{title}: {'not tested' if counts.subsets_tested == 0 else text}")
    return Section(f"By method and level{', in this selection' if screening.selection else ''}:", lines)


def _describe_nearest_cases(screening: ScreeningResult, max_cases: int) -> list[str]:
    """Return one line for each of the `max_cases` unflagged cases that are nearest to a flag."""
    attributions = attribute_ranked_cases(screening, rank_nearest_cases(screening, max_cases))
    return [
        f"{format_cases(screening.dataset, np.array([attribution.row]))}: {format_attribution(attribution)}"
        for attribution in attributions
    ]


def _build_findings_section(screening: ScreeningResult, findings: list[Finding]) -> Section:
    """Return the list of `findings`. If it is empty, a first, unselected sweep names its nearest case."""
    if not findings:
        if screening.selection or screening.is_imported or screening.dataset.decisions.select():
            return Section("")
        lines = _describe_nearest_cases(screening, 1)
        return Section(f"Nearest to a flag is {lines[0]}." if lines else "")
    lines = [format_finding_line(screening, finding) for finding in findings[:_MAX_LISTED_FINDINGS]]
    if len(findings) > _MAX_LISTED_FINDINGS:
        lines.append(f"and {len(findings) - _MAX_LISTED_FINDINGS:,} more, in the queries")
    return Section("To check, worst first:" if len(lines) > 1 else "To check:", lines)


def _build_correlations_section(screening: ScreeningResult) -> Section:
    """Return the list of strongly correlated pairs of variables in the training data."""
    table = screening.dataset.training
    if not table.has_variation:
        return Section("")
    columns = table.columns
    if any(method.uses_screening_pipeline for method in screening.methods):
        columns = get_valid_columns(table)  # Gross errors in two columns would make them look correlated.
    numeric_columns = columns[table.numeric_indices]
    correlations = compute_correlations(numeric_columns, _MIN_STRONG_CORRELATION, _MAX_LISTED_PAIRS)
    labels = [table.variables[index].label for index in table.numeric_indices]
    lines = [f"{labels[i]} and {labels[j]}: r = {r:.2f}" for i, j, r in correlations.strong_pairs]
    if correlations.strong_count > len(lines):
        lines.append(f"and {correlations.strong_count - len(lines):,} more")
    qualifier = " in the reference" if screening.dataset.has_reference else ""
    heading = f"Strongly correlated{qualifier} (|r| >= {_MIN_STRONG_CORRELATION}):"
    return Section(heading if lines else "", lines)
