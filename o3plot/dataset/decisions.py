"""Resolution of a filled-in query sheet into decisions on table cells."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_count
from ..errors import InputError, format_unknown_name
from ..io.cell_updates import apply_cell_updates
from ..io.provenance import find_origin
from ..io.queries import (
    ACTIONS,
    FOR_ALL_SUFFIX,
    REASON_SEPARATOR,
    QueryLine,
    extract_lines,
    format_cell,
    read_queries,
)
from ..io.read import to_source
from ..io.source import Source
from .cell_locator import CellLocator
from .labels import Labels
from .new_values import parse_new_value

type DecisionsInput = pd.DataFrame | str | PathLike[str]
_MAX_REPORTED_ERRORS = 20


class Decision(NamedTuple):
    """One line of a query sheet, resolved to a cell or a case."""

    row: int
    column: Hashable | None  # None if it is about the whole case
    action: str  # one of ACTIONS; empty if the user has only left a remark so far
    old: Any
    new: Any
    reason: str
    finding: str  # This and the following fields are copied from the sheet.
    kind: str
    expected: Any
    problem: str


class UnmatchedRemark(NamedTuple):
    """The cells of a line that has only a reason, and whose case or column is no longer in the table."""

    kind: str
    case: str
    fingerprint: str
    variable: str
    value: str
    problem: str
    reason: str


class Decisions(NamedTuple):
    """Decisions in order of application: a corrected value may be queried and decided again."""

    lines: tuple[Decision, ...] = ()
    origin: str | None = None  # the identity of their file
    unmatched_remarks: tuple[UnmatchedRemark, ...] = ()

    def select(self, *actions: str) -> list[Decision]:
        """Return the decisions with one of `actions`, or by default with any action."""
        return [decision for decision in self.lines if decision.action in (actions or ACTIONS)]

    @property
    def exclusions(self) -> list[Decision]:
        """One decision per excluded case, with a reason if any of its lines gives one."""
        lines = sorted(self.select("exclude"), key=lambda decision: (decision.row, bool(decision.reason)))
        return list({decision.row: decision for decision in lines}.values())

    @property
    def excluded_rows(self) -> np.ndarray:
        return np.array([decision.row for decision in self.exclusions], np.intp)

    def get_kept_rows(self, column: Hashable | None) -> list[int]:
        """Return the rows whose cell in `column` has the decision 'keep'."""
        return [
            decision.row for decision in self.lines if decision.action == "keep" and decision.column == column
        ]

    def apply(self, source: Source) -> Source:
        """Return `source` with the new values. Excluded cases remain, so row indices do not change."""
        return _update_cells(
            source, ((decision, decision.new) for decision in self.select("correct", "missing"))
        )

    def revert(self, source: Source) -> Source:
        """Return `source` with the recorded values restored."""
        return _update_cells(
            source, ((decision, decision.old) for decision in self.select("correct", "missing")[::-1])
        )


def _update_cells(source: Source, changes: Iterable[tuple[Decision, object]]) -> Source:
    """Return `source` with each decision's cell set to the value that `changes` pairs it with."""
    edits: dict[Hashable, dict[int, object]] = defaultdict(dict)
    for decision, cell in changes:
        edits[decision.column][decision.row] = cell
    return apply_cell_updates(source, dict(edits))


def read_decisions(sheet: DecisionsInput, source: Source, labels: Labels) -> Decisions:
    """Return all decisions in `sheet`, or raise an InputError that lists the lines that cannot be applied."""
    path = sheet if isinstance(sheet, str | PathLike) else None
    lines = extract_lines(to_source(sheet).frame) if path is None else read_queries(path)
    for line in lines:
        for name in ("finding", "kind", "fingerprint", "problem", "reason", "decision"):
            line[name] = format_cell(line[name])
        line["decision"] = " ".join(line["decision"].lower().split())
    locator = CellLocator(lines, source.frame, labels)
    decisions, errors = _resolve_lines(_expand_finding_decisions(lines), source, locator)
    if errors:
        messages = [f"{_describe_line(line)}: {error}" for line, error in errors[:_MAX_REPORTED_ERRORS]]
        overflow = [f"and {len(errors) - len(messages):,} more"] if len(errors) > len(messages) else []
        heading = f"{format_count(len(errors), 'decision')} cannot be applied, so none was:"
        raise InputError("\n  ".join([heading, *messages, *overflow]))
    return decisions._replace(origin=None if path is None else find_origin(path))


def _describe_line(line: QueryLine) -> str:
    """Return the location, case, variable and value of `line`, for an error message."""
    cell = f"{format_cell(line['variable'])} {format_cell(line['value'])}".strip()
    prefix = f"{line['location']}, case" if line["location"] else "case"
    return f"{prefix[0].upper()}{prefix[1:]} {format_cell(line['case'])}{cell and f', {cell}'}"


def _is_decided(line: QueryLine) -> bool:
    return bool(line["decision"] or format_cell(line["new_value"]))


def _expand_finding_decisions(lines: list[QueryLine]) -> list[QueryLine]:
    """Return the lines that the user has filled in, or that a decision for a whole finding covers.

    Such a decision is limited to its worksheet: another one may belong to another site or another round.
    """
    finding_decisions: dict[tuple[str, str], dict[tuple[str, ...], QueryLine]] = defaultdict(dict)
    for line in lines:
        if line["decision"].endswith(FOR_ALL_SUFFIX):
            line["decision"] = line["decision"].removesuffix(FOR_ALL_SUFFIX)
            new = format_cell(line["new_value"])
            key = (line["decision"], new, new and format_cell(line["variable"]))
            finding_decisions[line["worksheet"], line["finding"]][key] = line
    covered = []
    for line in lines:
        if not line["finding"] or _is_decided(line):
            continue
        for template in finding_decisions[line["worksheet"], line["finding"]].values():
            # A new value, such as *100, applies only to the variable of its line.
            is_variable_specific = format_cell(template["new_value"]) and template["kind"] != "code"
            if not is_variable_specific or template["variable"] == line["variable"]:
                fields = {"decision": template["decision"], "new_value": template["new_value"]}
                covered.append(line | fields | {"reason": line["reason"] or template["reason"]})
    return [*(line for line in lines if _is_decided(line) or line["reason"]), *covered]


def _resolve_lines(
    lines: list[QueryLine], source: Source, locator: CellLocator
) -> tuple[Decisions, list[tuple[QueryLine, str]]]:
    """Return the decisions and the errors. A line that matches no cell is retried after the corrections."""
    decisions: list[Decision] = []
    errors: list[tuple[QueryLine, str]] = []
    frame = source.frame
    while True:
        by_cell: dict[tuple[int, Hashable], Decision] = {}
        unmatched = []
        for line, match in locator.locate_cells(lines, frame):
            if match.error or match.row is None:
                unmatched.append((line, match))
                continue
            try:
                _merge_decision(by_cell, _parse_decision(line, match.row, match.column, frame))
            except InputError as error:
                errors.append((line, str(error)))
        decisions += by_cell.values()
        if not unmatched or not any(decision.action == "correct" for decision in by_cell.values()):
            break
        lines = [line for line, _ in unmatched]
        frame = Decisions(tuple(decisions)).apply(source).frame
    remarks = []
    for line, match in unmatched:
        if _is_decided(line):
            errors.append((line, match.error))
        elif match.row is not None:  # The value changed at its source, and the remark stays with its cell.
            decisions.append(_parse_decision(line, match.row, match.column, frame))
        else:
            if locator.has_row_numbers and not line["fingerprint"]:
                line["fingerprint"] = "unknown"  # This prevents a later match by row number alone.
            remarks.append(UnmatchedRemark(*(format_cell(line[name]) for name in UnmatchedRemark._fields)))
    return Decisions(tuple(decisions), None, tuple(remarks)), errors


def _merge_decision(by_cell: dict[tuple[int, Hashable], Decision], decision: Decision) -> None:
    """Add `decision` to `by_cell`. Several lines for one cell must agree, and all their reasons are kept."""
    key = (decision.row, decision.column)
    other = by_cell.get(key, decision)
    if decision.action and other.action and (other.action, other.new) != (decision.action, decision.new):
        description = f"{other.action} {format_cell(other.new)}".strip()
        raise InputError(f"It conflicts with another line, which says {description}.")
    reason = join_reasons([other.reason, decision.reason])
    by_cell[key] = (other if other.action else decision)._replace(reason=reason)


def join_reasons(reasons: Iterable[str]) -> str:
    """Join the distinct, non-empty `reasons`."""
    return REASON_SEPARATOR.join(dict.fromkeys(filter(None, reasons)))


def _parse_decision(line: QueryLine, row: int, column: Hashable, frame: pd.DataFrame) -> Decision:
    """Return the validated decision of a line.

    Parameters
    ----------
    line : the line of the query sheet
    row, column : the cell that it matches; `column` is None for a whole case
    frame : the table with the corrections so far
    """
    action = line["decision"]
    new_text = format_cell(line["new_value"])
    if action and action not in ACTIONS:
        raise InputError(format_unknown_name("decision", action, ACTIONS))
    if column is None and action in ("correct", "missing"):
        raise InputError("It is about a whole case, which can only be kept or excluded.")
    if column is not None and column not in frame and action not in ("", "keep"):
        raise InputError("The table has no such column. To accept that, set decision to 'keep'.")
    if (action == "correct") != bool(new_text):
        raise InputError(
            f"new_value is {new_text!r}, so decision must be 'correct', not {action!r}."
            if new_text
            else "decision is 'correct', but new_value is empty."
        )
    old = None if column not in frame else frame[column].iloc[row : row + 1].tolist()[0]
    new = parse_new_value(line["new_value"], frame[column], row) if new_text else None
    copied_fields = (line[name] for name in ("reason", "finding", "kind", "expected", "problem"))
    return Decision(row, column, action, old, new, *copied_fields)
