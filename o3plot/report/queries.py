"""The table of queries: one row per value to check, with columns for the user's decision."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.decisions import Decision, UnmatchedRemark, join_reasons
from ..dataset.decoding import decode_values
from ..dataset.fingerprints import compute_fingerprints
from ..dataset.labels import are_row_numbers
from ..dataset.matching import MAX_EXACT_INTEGER
from ..io.queries import QUERY_COLUMNS, USER_COLUMNS
from ..results.result import ScreeningResult
from ..screening.findings import Finding, FindingColumn, get_open_findings, predict_cluster_values
from .findings import describe_problems

type _Record = tuple[Any, ...]  # one row of the table, with the fields `_RECORD_COLUMNS`

_RECORD_COLUMNS = ("finding", "kind", "row", "variable", "value", "expected", "problem", *USER_COLUMNS)


def build_queries_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return the undecided values, followed by every remark and decision, regardless of the selection."""
    dataset = screening.dataset
    frame = pd.DataFrame(_build_records(screening), columns=_RECORD_COLUMNS, dtype=object)
    frame = frame.astype({"finding": "int64", "row": "int64"})
    frame["expected"] = frame["expected"].infer_objects()
    if not any(map(_is_large_integer, frame["value"])):  # A float column would round it.
        frame["value"] = frame["value"].infer_objects()
    frame = frame.assign(**_build_identifier_columns(dataset, frame["row"].to_numpy()))
    if dataset.decisions.unmatched_remarks:
        frame = _append_unmatched_remarks(frame, dataset.decisions.unmatched_remarks)
    return frame[[name for name in QUERY_COLUMNS if name in frame]].copy()


def _build_records(screening: ScreeningResult) -> list[_Record]:
    """Return a record for each open query, then for each remark on another cell, then for each decision."""
    decisions = screening.dataset.decisions
    findings = get_open_findings(screening)
    remarks_by_cell: dict[tuple[int, Hashable], list[Decision]] = defaultdict(list)
    for remark in decisions.select(""):
        remarks_by_cell[remark.row, remark.column].append(remark)

    records: list[_Record] = []
    for number, finding in enumerate(findings, 1):
        for column in finding.columns:
            name = column.column
            values = _get_observed_values(screening.dataset, finding, column)
            problems = describe_problems(screening, finding, column)
            expected_values = _get_expected_values(screening, column)
            for row, *fields in zip(column.rows.tolist(), values, expected_values, problems):
                reason = join_reasons(remark.reason for remark in remarks_by_cell.pop((row, name), ()))
                records.append((number, finding.kind, row, name, *fields, None, None, reason or None))

    # Earlier findings are renumbered, to follow the open ones.
    finding_numbers: dict[object, int] = {}
    unqueried_remarks = [remark for remarks in remarks_by_cell.values() for remark in remarks]
    for decision in (*unqueried_remarks, *decisions.select()):
        key = (bool(decision.action), decision.finding or decision.row)
        number = finding_numbers.setdefault(key, len(findings) + len(finding_numbers) + 1)
        query = (decision.row, decision.column, decision.old, decision.expected, decision.problem or None)
        user_input = (decision.action or None, decision.new, decision.reason or None)
        records.append((number, decision.kind or None, *query, *user_input))
    return records


def _append_unmatched_remarks(frame: pd.DataFrame, remarks: tuple[UnmatchedRemark, ...]) -> pd.DataFrame:
    """Append the remarks whose case or column is not in the data. They get no finding and no row number."""
    records = [{name: text for name, text in remark._asdict().items() if text} for remark in remarks]
    combined = pd.concat([frame.astype(object), pd.DataFrame(records, dtype=object)], ignore_index=True)
    return combined.astype({name: "Int64" for name in ("finding", "row", "file_row") if name in frame})


def _build_identifier_columns(dataset: Dataset, rows: np.ndarray) -> dict[str, Any]:
    """Return the columns that identify `rows`: label, file row, and a fingerprint if a label is ambiguous."""
    labels = dataset.labels.index
    columns: dict[str, Any] = {"case": labels.to_flat_index().take(rows)}
    if dataset.labels.panel_index is not None:
        columns["case"] = np.array(dataset.labels.format_rows(rows), object)
    if dataset.source.file_rows is not None:
        columns["file_row"] = dataset.source.file_rows[rows]
    if are_row_numbers(labels):
        is_ambiguous = np.ones(len(rows), bool)
    else:
        is_ambiguous = labels.duplicated(keep=False)[rows]
    if is_ambiguous.any():
        original_frame = dataset.decisions.revert(dataset.source).frame
        columns["fingerprint"] = np.full(len(rows), None)
        columns["fingerprint"][is_ambiguous] = compute_fingerprints(original_frame, rows[is_ambiguous])
    return columns


def _is_large_integer(cell: object) -> bool:
    return isinstance(cell, int | np.integer) and abs(int(cell)) >= MAX_EXACT_INTEGER


def _get_observed_values(dataset: Dataset, finding: Finding, column: FindingColumn) -> list[object]:
    """Return the "value" field for each row of `column`. Cells that the table lacks come from the source."""
    table = dataset.scored.with_responses
    name = column.column
    rows = column.rows
    if finding.kind == "duplicate" or finding.cause == "empty":
        return [np.nan] * len(rows)
    if finding.kind in ("code", "invalid"):
        return dataset.source.frame[name].iloc[rows].tolist()
    if not column.attributions and column.cluster is None:
        return dataset.get_raw_cells(name, rows)
    variable_index = table.names.index(name)
    encoded_values = table.columns[variable_index, rows]
    if (np.abs(encoded_values) >= MAX_EXACT_INTEGER).any() and name in dataset.source.frame:
        return dataset.source.frame[name].iloc[rows].tolist()
    return decode_values(table, np.full(len(rows), variable_index), encoded_values).tolist()


def _get_expected_values(screening: ScreeningResult, column: FindingColumn) -> list[object]:
    """Return the "expected" field for each row of `column`; NaN where there is no prediction."""
    if column.attributions:
        expected = np.array([attribution.cell.expected for attribution in column.attributions])
    elif column.cluster is not None:
        expected = predict_cluster_values(screening, column)
    else:
        return [np.nan] * len(column.rows)
    table = screening.dataset.scored.with_responses
    return decode_values(table, np.full(len(expected), table.names.index(column.column)), expected).tolist()
