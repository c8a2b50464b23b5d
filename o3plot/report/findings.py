"""The text of a finding: one line for the summary, and a sentence for each of its values."""

import numpy as np

from .._utils.formatting import format_count, format_label, format_list, format_name, format_observed
from ..attribution.cell_attribution import Attribution
from ..dataset.dataset import Dataset
from ..dataset.duplicates import find_duplicate_rows
from ..io.queries import format_cell
from ..results.result import ScreeningResult
from ..screening.findings import Finding, FindingColumn
from .case_names import format_cases
from .case_narrative import format_attribution
from .error_patterns import suggest_error_pattern
from .value_comparison import describe_value_range, is_likely_swap

_MAX_LISTED_VALUES = 3
_MAX_LISTED_COLUMNS = 4
_MAX_EXAMPLE_ROWS = 100  # rows that are searched for distinct examples


def format_finding_line(screening: ScreeningResult, finding: Finding) -> str:
    """Return the summary's line on a finding, such as 'Hawaii: white is 26.9, expected about 73'."""
    if finding.cause == "empty":
        return format_finding_statement(screening, finding)[0]
    rows = finding.rows
    cases = format_cases(screening.dataset, rows)
    if finding.is_flagged and len(rows) == 1:
        attributions = [column.attributions[0] for column in finding.columns]
        phrases = [format_attribution(attribution) for attribution in attributions[:_MAX_LISTED_VALUES]]
        text = format_list(phrases, total=len(attributions), separator="; ")
        question = suggest_error_pattern(attributions[0], attributions)
        return f"{cases}: {text}. {question}" if question else f"{cases}: {text}"
    if finding.kind in ("invalid", "duplicate") and len(finding.columns) == len(rows) == 1:
        (problem,) = describe_problems(screening, finding, finding.columns[0])
        if finding.kind == "duplicate":
            problem = problem[0].lower() + problem[1:]
        return f"{cases}: {problem.removesuffix('.')}"
    statement, question = format_finding_statement(screening, finding)
    return f"{statement}: {question} ({cases})" if question else f"{statement} ({cases})"


def format_finding_statement(screening: ScreeningResult, finding: Finding) -> tuple[str, str]:
    """Return a statement on all the cases of a finding, and a question that suggests a cause (or '')."""
    dataset = screening.dataset
    case_count = len(finding.rows)
    first = finding.columns[0]
    names = list(dict.fromkeys(format_name(column.column) for column in finding.columns))
    columns = format_list(names, _MAX_LISTED_COLUMNS)
    cases_have = "1 case has" if case_count == 1 else f"{format_count(case_count, 'case')} have"
    if finding.kind == "duplicate":
        return f"{cases_have} the same values as an earlier case", "entered twice?"
    if finding.kind == "rule":
        return f"{first.attributions[0].equation} does not hold in {format_count(case_count, 'case')}", ""
    if finding.cause == "rare_level":
        examples = format_list(_get_example_cells(dataset, first), conjunction="or")
        return f"{cases_have} {examples} in {columns}, which otherwise has only two values", ""
    if finding.cause == "empty":
        state = "empty" if first.column in dataset.source.frame else "missing"
        return f"The column {columns} is {state}, though the reference has it", ""
    if finding.kind in ("invalid", "code", "unreadable"):
        return f"{cases_have} {_format_masked_values(dataset, finding, columns)}", ""
    if finding.reason in ("level", "trend", "part"):
        return f"{cases_have} an unusual {columns}, {_format_cluster_reason(dataset, finding)}", ""
    if finding.reason == "subject" and dataset.panel is not None:
        subject = format_list([format_name(name) for name in dataset.panel.subject])
        if first.cluster is None:
            return f"{cases_have} a value of {columns} that others of the same {subject} do not share", ""
        comparison, _ = describe_value_range(screening, first)
        return f"One {subject} has {columns} {comparison}, in {format_count(case_count, 'row')}", ""
    if not first.attributions and first.cluster is None:
        example = f"{'such as ' if case_count > 1 else ''}{_get_example_cells(dataset, first)[0]}"
        return f"{cases_have} a value of {columns} far from all the others, {example}", ""
    comparison, question = describe_value_range(screening, first)
    condition = f", all with {_format_level_condition(dataset, finding)}" if finding.reason else ""
    if len(names) == 1:
        return f"{cases_have} {columns} {comparison}{condition}", question
    quantifier = "all" if len(first.rows) == case_count else f"{len(first.rows):,} of them"
    statement = (
        f"{cases_have} unusual values of {columns}{condition}, and {quantifier} have {names[0]} {comparison}"
    )
    return statement, "swapped?" if is_likely_swap(screening, finding) else ""


def describe_problems(screening: ScreeningResult, finding: Finding, column: FindingColumn) -> list[str]:
    """Return the query's text for each row of `column`, which is one of the columns of `finding`."""
    dataset = screening.dataset
    name = format_name(column.column)
    if finding.kind == "duplicate":
        original_rows = find_duplicate_rows(dataset)
        originals = (format_cases(dataset, np.array([original_rows[row]])) for row in column.rows.tolist())
        return [f"It has the same values as {original}, which comes earlier." for original in originals]
    if finding.kind == "invalid" and finding.cause != "empty":
        cells = map(format_cell, dataset.source.frame[column.column].iloc[column.rows])
        if finding.cause == "unseen":
            return [f"{name} is {cell}, which {_format_unseen_clause(dataset, finding)}." for cell in cells]
        return [f"{name} is {cell}, but must be {dataset.valid_rules[column.column]}." for cell in cells]
    if finding.kind == "rule":
        return [f"{format_attribution(attribution)}." for attribution in column.attributions]
    if finding.kind == "outlier":
        case_count = len(finding.rows)
        return [_format_outlier_problem(finding, item, case_count) for item in column.attributions]
    if finding.kind == "code":
        problem = f"This {name} looks like a code, and was taken as missing."
    elif finding.kind == "unreadable":
        problem = f"This {name} could not be read."
    else:
        statement, question = format_finding_statement(screening, finding)
        problem = f"{statement}: {question}" if question else f"{statement}."
    return [problem] * len(column.rows)


def _format_masked_values(dataset: Dataset, finding: Finding, columns: str) -> str:
    """Return the phrase for the invalid, coded or unreadable values in the columns that `columns` names."""
    first = finding.columns[0]
    cells = _get_example_cells(dataset, first)
    if finding.kind == "code":
        return f"{cells[0]} in {columns}, which was taken as missing"
    if finding.kind == "unreadable":
        examples = format_list([repr(cell) for cell in cells], conjunction="or")
        return f"an unreadable {columns}, such as {examples}"
    examples = format_list(cells, conjunction="or")
    if finding.cause == "unseen":
        return f"a value of {columns} that {_format_unseen_clause(dataset, finding)}, such as {examples}"
    return f"an invalid {columns}, such as {examples}, where it must be {dataset.valid_rules[first.column]}"


def _format_unseen_clause(dataset: Dataset, finding: Finding) -> str:
    """Return the clause for a level, or a combination of the `by` columns, that the reference lacks."""
    by = dataset.scored.groups.columns if dataset.scored.groups else ()
    other_names = [format_name(name) for name in by[:-1] if finding.columns[0].column == by[-1]]
    return "the reference never has" + (f" with that {format_list(other_names)}" if other_names else "")


def _format_outlier_problem(finding: Finding, attribution: Attribution, case_count: int) -> str:
    """Return the query's text for one flagged value of a finding that has `case_count` cases."""
    case_attributions = [attribution]
    if case_count == 1:
        case_attributions = [column.attributions[0] for column in finding.columns]
    question = suggest_error_pattern(attribution, case_attributions)
    text = f"{format_attribution(attribution)}. {question}".rstrip()
    return f"{text} It is one of {case_count:,} such cases." if case_count > 1 else text


def _get_example_cells(dataset: Dataset, column: FindingColumn) -> list[str]:
    """Return the raw text of the first few distinct cells of `column`."""
    cells = dataset.get_raw_cells(column.column, column.rows[:_MAX_EXAMPLE_ROWS])
    texts = (format_label(cell).removesuffix(".0").strip() for cell in cells)
    return list(dict.fromkeys(texts))[:_MAX_LISTED_VALUES]


def _format_cluster_reason(dataset: Dataset, finding: Finding) -> str:
    """Return the clause for a finding whose reason is "trend", "part" or "level"."""
    name = format_name(finding.reason_column)
    if finding.reason == "trend":
        return f"in a run of such values over {name}"
    if finding.reason == "part":
        return f"which fits the others once {name} is counted"
    if [column.column for column in finding.columns] == [finding.reason_column]:
        return f"at a level that several share: {_format_levels(dataset, finding)}"
    return f"like other cases with {_format_level_condition(dataset, finding)}"


def _format_level_condition(dataset: Dataset, finding: Finding) -> str:
    """Return the finding's reason column and its levels, such as 'site = a or b'."""
    return f"{format_name(finding.reason_column)} = {_format_levels(dataset, finding)}"


def _format_levels(dataset: Dataset, finding: Finding) -> str:
    """Return the distinct values that the finding's cases have in its reason column."""
    levels = dataset.source.frame[finding.reason_column].iloc[finding.rows].drop_duplicates()
    texts = [format_observed(level) if isinstance(level, float) else format_label(level) for level in levels]
    return format_list(texts, _MAX_LISTED_VALUES, conjunction="or")
