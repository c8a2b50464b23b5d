"""The report on the cleaning: what was required and queried, what was decided, and why."""

from collections import Counter
from collections.abc import Hashable, Iterator

import pandas as pd

from .._utils.formatting import append_details, format_count, format_list, format_name
from ..dataset.dataset import Dataset
from ..dataset.decisions import Decision
from ..results.result import ScreeningResult
from ..screening.findings import get_open_findings
from .case_names import format_cases

type _Cell = tuple[int, Hashable]  # row and column; the column is None for a whole case

_OUTCOME_BY_ACTION = {"correct": "corrected", "missing": "set missing", "keep": "kept"}
_EXCLUDED_OUTCOME = "in an excluded case"
_MAX_LISTED_REASONS = 6
_MAX_LISTED_CASES = 10


def group_decisions_by_outcome(dataset: Dataset) -> dict[tuple[str, str], list[Decision]]:
    """Return the final decision on each value or case, keyed by ("value" or "case", outcome).

    A value that was corrected and then kept counts once, as corrected.
    """
    final_decisions: dict[_Cell, Decision] = {}
    for decision in dataset.decisions.select():
        cell = (decision.row, decision.column)
        if decision.action != "keep" or cell not in final_decisions:
            final_decisions[cell] = decision
    groups: dict[tuple[str, str], list[Decision]] = {
        ("value", outcome): [] for outcome in (*_OUTCOME_BY_ACTION.values(), _EXCLUDED_OUTCOME)
    }
    groups["case", "kept"] = []
    groups["case", "excluded"] = dataset.decisions.exclusions
    for decision in final_decisions.values():
        is_excluded = dataset.is_excluded[decision.row]
        if decision.column is not None:
            outcome = _EXCLUDED_OUTCOME if is_excluded else _OUTCOME_BY_ACTION[decision.action]
            groups["value", outcome].append(decision)
        elif not is_excluded:
            groups["case", "kept"].append(decision)
    return {key: decisions for key, decisions in groups.items() if decisions}


def format_decisions_line(screening: ScreeningResult) -> str:
    """Return the summary's line on the decisions, or '' if there are none."""
    groups = group_decisions_by_outcome(screening.dataset)
    if not groups:
        return ""
    phrases = [
        f"{format_count(len(decisions), noun)} {outcome}"
        for (noun, outcome), decisions in groups.items()
        if outcome != _EXCLUDED_OUTCOME
    ]
    undecided = "Nothing is"
    if open_count := len(get_open_findings(screening.unselected)):
        undecided = f"{format_count(open_count, 'finding')} {'is' if open_count == 1 else 'are'}"
    return f"That is after your decisions: {format_list(phrases)}. {undecided} undecided."


def describe_valid_rules(dataset: Dataset) -> Iterator[str]:
    """Yield the methods paragraph's sentences on the `valid` rules and the values that violate them."""
    names_by_rule: dict[str, list[str]] = {}
    for name, rule in dataset.valid_rules.items():
        names_by_rule.setdefault(rule, []).append(format_name(name))
    if rules := [f"{format_list(names)} to be {rule}" for rule, names in names_by_rule.items()]:
        yield f"We required {format_list(rules, len(rules), separator='; ')}."
    if invalid_count := sum(len(cells.rows) for cells in dataset.mask.select("invalid")):
        yield f"We left {format_count(invalid_count, 'invalid value')} out of the screening."


def describe_decisions(screening: ScreeningResult) -> Iterator[str]:
    """Yield the methods paragraph's sentences on the decisions, if there are any."""
    groups = group_decisions_by_outcome(screening.dataset)
    if not groups:
        return
    undecided_cells = _get_undecided_cells(screening)
    undecided_duplicates = {(row, column) for row, column in undecided_cells if column is None}
    value_groups = {outcome: decisions for (noun, outcome), decisions in groups.items() if noun == "value"}
    yield from _describe_queried_values(value_groups, undecided_cells - undecided_duplicates)
    if kept_duplicates := groups.get(("case", "kept")):
        text = f"We kept {format_count(len(kept_duplicates), 'case')} that repeated another"
        yield append_details(text, _format_reasons(kept_duplicates)) + "."
    if undecided_duplicates:
        yield f"We left undecided {format_count(len(undecided_duplicates), 'case')} that repeated another."
    yield _format_exclusions(screening.dataset)


def build_decisions_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return the number of decisions for every outcome and reason, and the number of undecided queries."""
    counts = Counter(
        (f"{noun}s {outcome}", decision.reason)
        for (noun, outcome), decisions in group_decisions_by_outcome(screening.dataset).items()
        for decision in decisions
    )
    counts["undecided", ""] = len(_get_undecided_cells(screening))
    records = [(*key, count) for key, count in counts.items()]
    return pd.DataFrame(records, columns=["outcome", "reason", "count"])


def _describe_queried_values(groups: dict[str, list[Decision]], undecided_cells: set[_Cell]) -> Iterator[str]:
    """Yield the sentences that count the queried values. `groups` has the decided ones, by outcome."""
    decided_cells = {(decision.row, decision.column) for group in groups.values() for decision in group}
    phrases = []
    for outcome, decisions in groups.items():
        reasons = "" if outcome == _EXCLUDED_OUTCOME else _format_reasons(decisions)
        phrases.append(append_details(_format_outcome_count(len(decisions), outcome), reasons))
    if new_cells := undecided_cells - decided_cells:
        phrases.append(_format_outcome_count(len(new_cells), "left undecided"))
    if queried_cells := decided_cells | undecided_cells:
        cases = format_count(len({row for row, _ in queried_cells}), "case")
        yield f"We queried {format_count(len(queried_cells), 'value')} in {cases}: {format_list(phrases)}."
    if requeried_cells := undecided_cells & decided_cells:
        phrase = _format_outcome_count(len(requeried_cells), "queried again")
        yield f"Of the corrected values, {phrase} and left undecided."


def _format_exclusions(dataset: Dataset) -> str:
    """Return the sentence on the cases that decisions exclude."""
    case_count = dataset.scored.case_count
    exclusions = dataset.decisions.exclusions
    if not exclusions:
        return f"The cleaned data kept all {format_count(case_count, 'case')}."
    labels = ""
    if len(exclusions) <= _MAX_LISTED_CASES:
        labels = format_cases(dataset, dataset.decisions.excluded_rows, _MAX_LISTED_CASES)
    cases = append_details(format_count(len(exclusions), "case"), labels, _format_reasons(exclusions))
    return f"We excluded {cases}, which left {case_count - len(exclusions):,}."


def _get_undecided_cells(screening: ScreeningResult) -> set[_Cell]:
    """Return the cells of the open findings, ignoring any selection."""
    columns = (column for finding in get_open_findings(screening.unselected) for column in finding.columns)
    return {(row, column.column) for column in columns for row in column.rows.tolist()}


def _format_reasons(decisions: list[Decision]) -> str:
    """Return the most frequent reasons with their counts, or the only reason without one."""
    reasons = (decision.reason.rstrip(".") or "no reason given" for decision in decisions)
    reason_counts = Counter(reasons).most_common()
    if len(reason_counts) == 1:
        return reason_counts[0][0] if decisions[0].reason else ""
    phrases = [f"{reason}: {count:,}" for reason, count in reason_counts[:_MAX_LISTED_REASONS]]
    if other_count := sum(count for _, count in reason_counts[_MAX_LISTED_REASONS:]):
        phrases.append(f"other reasons: {other_count:,}")
    return "; ".join(phrases)


def _format_outcome_count(count: int, outcome: str) -> str:
    """Return a clause such as '3 were corrected'."""
    return f"{count:,} {'was' if count == 1 else 'were'} {outcome}"
