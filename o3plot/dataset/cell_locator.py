"""Resolving the lines of a query sheet to table cells. A line that could mean another case is an error."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_list
from ..errors import InputError, format_unknown_name
from ..io.queries import QueryLine, format_cell
from .fingerprints import Fingerprint, group_by_digest, group_by_version1_key, parse_fingerprint
from .labels import Labels, are_row_numbers, has_row_number_name
from .matching import find_matching_rows

_REMEDY = "If its case is still right, clear its fingerprint and row cells."
_ROW_CHANGED = f"No case has all the values that this one had when it was queried. {_REMEDY}"
_EXHAUSTIVE_KINDS = ("code", "invalid", "unreadable")  # A sheet lists every cell with such a value.


class CellMatch(NamedTuple):
    """The cell that a line refers to, or the reason why there is none."""

    column: Hashable = None
    row: int | None = None  # With an error, it is set if the cell is known and only its value differs.
    error: str = ""


class CellLocator:
    """Matches sheet lines to cells by label, value and fingerprint."""

    def __init__(self, sheet_lines: list[QueryLine], recorded: pd.DataFrame, labels: Labels) -> None:
        """`sheet_lines` include the undecided lines. `recorded` is the table before any correction."""
        self._sheet_lines = sheet_lines
        self._recorded = recorded
        self._labels = labels
        self._columns = {format_cell(name): name for name in recorded.columns}
        self.has_row_numbers = are_row_numbers(labels.index)
        self._get_groups = cache(lambda width: group_by_digest(recorded.iloc[:, :width]))
        self._get_version1_groups = cache(lambda width: group_by_version1_key(recorded.iloc[:, :width]))

    def locate_cells(
        self, lines: list[QueryLine], frame: pd.DataFrame
    ) -> Iterator[tuple[QueryLine, CellMatch]]:
        """Match each line against `frame`, which is the recorded table with the corrections so far."""
        for line, case_rows, value_rows in self._find_candidates(lines, frame):
            variable = format_cell(line["variable"])
            if not variable or variable in self._columns:
                yield line, self._locate_cell(line, frame, case_rows, value_rows)
            elif line["kind"] == "invalid" and not format_cell(line["value"]):  # only in the reference table
                yield line, CellMatch(variable, 0)
            else:
                yield line, CellMatch(error=format_unknown_name("column", variable, frame.columns.tolist()))

    def _find_candidates(
        self, lines: list[QueryLine], frame: pd.DataFrame
    ) -> Iterator[tuple[QueryLine, np.ndarray, np.ndarray | None]]:
        """Yield each line, the rows with its label, and the rows with its value (None if no column)."""
        cases = [line["case"] for line in lines]
        case_rows = find_matching_rows(self._labels.index.to_flat_index().to_series(), cases) if lines else []
        if lines and self._labels.panel_index is not None:
            captions = pd.Series(self._labels.format_rows(range(len(frame))), dtype=object)
            caption_rows = find_matching_rows(captions, cases)
            case_rows = [rows if len(rows) else fallback for rows, fallback in zip(caption_rows, case_rows)]
        by_variable = defaultdict(list)
        for line, rows in zip(lines, case_rows):
            by_variable[format_cell(line["variable"])].append((line, rows))
        for variable, pairs in by_variable.items():
            if variable and variable in self._columns:
                value_rows = find_matching_rows(
                    frame[self._columns[variable]], [line["value"] for line, _ in pairs]
                )
                yield from ((line, rows, matches) for (line, rows), matches in zip(pairs, value_rows))
            else:
                yield from ((line, rows, None) for line, rows in pairs)

    def _locate_cell(
        self, line: QueryLine, frame: pd.DataFrame, case_rows: np.ndarray, value_rows: np.ndarray | None
    ) -> CellMatch:
        """Match one line of a known column.

        Parameters
        ----------
        line, frame
            As in `locate_cells`.
        case_rows, value_rows
            As `_find_candidates` yields them.
        """
        variable = format_cell(line["variable"])
        column = self._columns[variable] if variable else None
        try:
            if line["fingerprint"]:
                case_rows = np.array([self._resolve_fingerprint(line["fingerprint"], case_rows)])
            rows = _intersect_rows(case_rows, value_rows)
            if len(rows) == 1:
                self._check_not_renumbered(line, int(rows[0]), value_rows)
                return CellMatch(column, int(rows[0]))
        except InputError as error:
            return CellMatch(error=str(error))
        if len(rows):
            return CellMatch(error=f"It matches {len(rows):,} cases. Give labels that tell them apart.")
        if not len(case_rows):
            return CellMatch(error="There is no such case.")
        values = format_list(
            [format_cell(cell) or "empty" for cell in frame[column].iloc[case_rows]], 4, conjunction="or"
        )
        is_certain = len(case_rows) == 1 and (line["fingerprint"] or not self.has_row_numbers)
        row = int(case_rows[0]) if is_certain else None
        return CellMatch(column, row, f"That case's {variable} is now {values}.")

    def _resolve_fingerprint(self, text: str, case_rows: np.ndarray) -> int:
        """Return the row with the fingerprint `text`. `case_rows` are the rows with the line's label."""
        fingerprint = parse_fingerprint(text)
        if fingerprint is None or not fingerprint.column_count:
            raise InputError(f"{text!r} is not a fingerprint. {_REMEDY}")
        if fingerprint.occurrence_count is None:
            rows = self._get_version1_groups(fingerprint.column_count).get(fingerprint[1:3], [])
            if len(rows) > 1 or (rows and len(self._sheet_rows_by_fingerprint[text]) > 1):
                raise InputError(f"Its fingerprint {text} is shared by several different cases. {_REMEDY}")
        else:
            rows = self._select_occurrence(fingerprint, case_rows)
        if not rows or not (rows[0] in case_rows or not len(case_rows) or self.has_row_numbers):
            raise InputError(_ROW_CHANGED)
        return rows[0]

    def _select_occurrence(self, fingerprint: Fingerprint, case_rows: np.ndarray) -> list[int]:
        """Return the one row among identical rows that a version 2 fingerprint means, or no row."""
        rows = self._get_groups(fingerprint.column_count).get(fingerprint.digest, [])
        selected = rows[fingerprint.occurrence - 1 : fingerprint.occurrence]
        expected_count = fingerprint.occurrence_count or 0
        if len(rows) == expected_count:
            # Labels that are out of order moved with their rows, so they distinguish identical rows.
            if (
                len(case_rows) == 1
                and not self._labels.index.is_monotonic_increasing
                and case_rows[0] in rows
            ):
                return [int(case_rows[0])]
            return selected
        if not rows or (len(rows) > expected_count and selected and selected[0] in case_rows):
            return selected  # Identical rows were appended.
        raise InputError(
            f"The number of rows identical to this case changed from {expected_count:,} to {len(rows):,}, "
            f"so its fingerprint is ambiguous. {_REMEDY}"
        )

    @cached_property
    def _sheet_rows_by_fingerprint(self) -> dict[str, set[str]]:
        rows = defaultdict(set)
        for line in self._sheet_lines:
            rows[line["fingerprint"]].add(format_cell(line["row"]))
        return rows

    def _check_not_renumbered(self, line: QueryLine, row: int, value_rows: np.ndarray | None) -> None:
        """Reject a generated line that has only a row number, if that may now belong to another case."""
        if line["fingerprint"] or not self.has_row_numbers or not format_cell(line["row"]):
            return
        listed_cases, stale_line = self._unfingerprinted_lines
        key = (format_cell(line["variable"]), format_cell(line["value"]))
        is_unique = value_rows is not None and len(value_rows) == 1
        if stale_line is not None and not (is_unique and len(listed_cases[key]) == 1):
            cause = f"the line for case {format_cell(stale_line['case'])} no longer matches the table"
        elif (
            value_rows is not None
            and line["kind"] in _EXHAUSTIVE_KINDS
            and has_row_number_name(self._labels.index)
            and len(value_rows) > len(listed_cases[key])
        ):
            cause = "a case that is not in the sheet has the same value"
        elif line["kind"] == "duplicate" and not self._resembles_earlier_row(row):
            cause = "that row does not repeat an earlier one"
        else:
            return
        raise InputError(
            f"Its case is a row number with no fingerprint, and the rows may have been renumbered: {cause}. "
            "If its case is still right, clear its row cell."
        )

    @cached_property
    def _unfingerprinted_lines(self) -> tuple[dict[tuple[str, str], set[str]], QueryLine | None]:
        """The cases that the sheet lists for each variable and value, and a line that matches no cell."""
        listed_cases = defaultdict(set)
        corrected_cells = set()
        for line in self._sheet_lines:
            listed_cases[format_cell(line["variable"]), format_cell(line["value"])].add(
                format_cell(line["case"])
            )
            if line["decision"].startswith("correct"):
                corrected_cells.add((format_cell(line["case"]), format_cell(line["variable"])))
        lines = [line for line in self._sheet_lines if format_cell(line["row"]) and not line["fingerprint"]]
        stale_lines = (
            line
            for line, case_rows, value_rows in self._find_candidates(lines, self._recorded)
            if not len(_intersect_rows(case_rows, value_rows))
            # The value of a later round is the result of a correction.
            and (format_cell(line["case"]), format_cell(line["variable"])) not in corrected_cells
        )
        return listed_cases, next(stale_lines, None)

    def _resembles_earlier_row(self, row: int) -> bool:
        """Return whether an earlier row has the same value in at least half of the numeric columns."""
        numbers = self._numeric_values
        match_counts = (numbers[:row] == numbers[row]).sum(axis=1)
        return bool((2 * match_counts >= np.isfinite(numbers[row]).sum()).any())

    @cached_property
    def _numeric_values(self) -> np.ndarray:
        columns = self._recorded.drop(columns=[self._labels.index.name], errors="ignore")
        return columns.select_dtypes("number", exclude="timedelta").to_numpy(np.float64, na_value=np.nan)


def _intersect_rows(case_rows: np.ndarray, value_rows: np.ndarray | None) -> np.ndarray:
    """Return the intersection of two sorted arrays by binary search, as `value_rows` may be long."""
    if value_rows is None:
        return case_rows
    return case_rows[value_rows.searchsorted(case_rows, "right") > value_rows.searchsorted(case_rows)]
