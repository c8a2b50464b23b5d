"""The query sheet, a stored format: docs/queries.md describes it, and later releases must read it."""

import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_label, format_list
from ..errors import InputError
from .compression import decompress_file, get_max_decompressed_size, make_size_error
from .escaping import join_subset
from .excel.reader import SUFFIXES
from .excel.worksheets import Rows, find_annotations, is_unedited_output, read_text_rows, read_worksheets
from .parsing.decimals import read_decimal
from .provenance import compute_origin, get_provenance

ACTIONS = ("keep", "correct", "missing", "exclude")
FOR_ALL_SUFFIX = " all"  # after an action: for every undecided line of the same finding
REASON_SEPARATOR = "; "  # joins the reasons of several lines for one cell
USER_COLUMNS = ("decision", "new_value", "reason")
REQUIRED_COLUMNS = ("case", "variable", "value", "decision")
QUERY_COLUMNS = (
    *("finding", "kind", "case", "row", "file_row", "fingerprint"),
    *("variable", "value", "expected", "problem", *USER_COLUMNS),
)
# Keyed by QUERY_COLUMNS, and by "worksheet" and "location", which says where the line is in its file.
type QueryLine = dict[str, Any]

_KINDS = {"outlier", "rule", "apart", "code", "unreadable", "invalid", "duplicate"}
_DECISION_TEXTS = {action + suffix for action in ACTIONS for suffix in ("", FOR_ALL_SUFFIX)}
_DISTINCTIVE_COLUMNS = {"finding", "fingerprint", "problem", "decision", "new_value", "reason"}
_BINARY_SUFFIXES = (".sav", ".zsav", ".dta", ".parquet", ".pq")  # never query sheets
_NO_HEADER = "it may hold decisions or data, and has no header row of a query sheet"
_READ_ERRORS = (OSError, EOFError, LookupError, ValueError, SyntaxError, RuntimeError, zlib.error, BadZipFile)


@dataclass
class QueryFile:
    """The parsed content of a file that may hold query tables."""

    lines: list[QueryLine] = field(default_factory=list)
    has_header: bool = False
    worksheet_names: list[str] = field(default_factory=list)
    extra_cells: dict[str, list[str]] = field(default_factory=dict)  # by the name of a user-defined column
    extra_rows: list[str] = field(default_factory=list)  # locations of rows that are not queries
    errors: list[str] = field(default_factory=list)  # decisions that are present but cannot be parsed


def is_query_table(table: pd.DataFrame) -> bool:
    return set(REQUIRED_COLUMNS) <= set(table.columns)


def format_cell(cell: object) -> str:
    """Return the canonical text of `cell`, from a file, worksheet or frame. Fingerprints depend on it."""
    if isinstance(cell, tuple):
        return join_subset(cell)
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating):
        return f"{cell:z.0f}" if float(cell).is_integer() else f"{cell:.12g}"
    return (format_label(cell) if isinstance(cell, datetime) else str(cell)).strip()


def read_queries(path: str | PathLike[str]) -> list[QueryLine]:
    """Return the lines of every query table in a file, with unconverted cells."""
    name = "Standard input" if path == "-" else Path(path).name
    if path != "-" and (not (file := Path(path).expanduser()).exists() or file.is_dir()):
        raise InputError(f"There is no file {str(file)!r}.")
    with _translate_read_errors(name):
        query_file = _parse_file(sys.stdin.buffer.read() if path == "-" else file.read_bytes(), name)
    if query_file.errors:
        raise InputError(f"Cannot read the decisions in {name}: {query_file.errors[0]}.")
    if not query_file.has_header:
        raise InputError(
            f"{name} is not a query sheet: no row has the column names {format_list(REQUIRED_COLUMNS)}."
        )
    return query_file.lines


def extract_lines(table: pd.DataFrame) -> list[QueryLine]:
    """Return the lines of a query table in memory."""
    names = list(map(_normalize_name, table.columns))
    if error := _find_header_error(names):
        raise InputError(f"The table of decisions {error}.")
    cells = table.set_axis(names, axis=1).loc[:, np.isin(names, QUERY_COLUMNS)].reindex(columns=QUERY_COLUMNS)
    return [
        dict(zip(QUERY_COLUMNS, row), worksheet="", location="") for row in cells.astype(object).to_numpy()
    ]


@contextmanager
def _translate_read_errors(file_name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _READ_ERRORS as error:
        raise InputError(f"Could not read {file_name}: {error}") from error


def _normalize_name(cell: object) -> str:
    """Map ' New value ' to 'new_value'."""
    return re.sub(r"[\s_-]+", "_", format_cell(cell).casefold())


def _is_header(cells: Sequence[object]) -> bool:
    """Return whether `cells` are a query table's header, even if a required column is renamed or deleted."""
    names = {_normalize_name(cell) for cell in cells if isinstance(cell, str)}
    has_required = "decision" in names and len(names & set(REQUIRED_COLUMNS)) >= len(REQUIRED_COLUMNS) - 1
    return has_required or len(names & _DISTINCTIVE_COLUMNS) >= 3


def _find_header_error(names: list[str]) -> str | None:
    """Describe a missing or duplicate column among the normalized `names`, or return None."""
    if missing_names := [name for name in REQUIRED_COLUMNS if name not in names]:
        return f"has no column {format_list(missing_names, conjunction='or')}"
    return next((f"has two columns {name!r}" for name in QUERY_COLUMNS if names.count(name) > 1), None)


def _parse_file(raw: bytes, file_name: str) -> QueryFile:
    """Parse `raw`, the content of a possibly compressed text file or workbook."""
    raw, suffix = decompress_file(raw, file_name)
    if suffix in SUFFIXES:
        if raw.startswith(b"PK"):
            _open_archive(raw, file_name)
        worksheets = read_worksheets(raw, file_name)
    else:
        worksheets = {"": read_text_rows(raw, _is_header)}
    query_file = QueryFile(worksheet_names=list(worksheets))
    for name, rows in worksheets.items():
        _parse_worksheet(query_file, name, rows)
    return query_file


def _open_archive(raw: bytes, file_name: str) -> ZipFile:
    """Open `raw` as a zip file. Raise InputError if its decompressed size exceeds the limit."""
    archive = ZipFile(io.BytesIO(raw))
    if sum(member.file_size for member in archive.infolist()) > get_max_decompressed_size(raw):
        raise make_size_error(file_name, "save it as CSV")
    return archive


def _parse_worksheet(query_file: QueryFile, worksheet: str, rows: Rows) -> None:
    """Add each non-empty row to `query_file` as a line, an extra row or an error."""
    title = f"worksheet {worksheet!r}" if len(query_file.worksheet_names) > 1 else "the sheet"
    header: list[object] = []
    names: list[str] = []
    header_error = None
    for number, cells in rows.items():
        texts = list(map(format_cell, cells))
        location = f"row {number} of {title}"
        if not any(texts):
            continue
        if _is_header(cells):
            header = cells
            names = list(map(_normalize_name, cells))
            header_error = _find_header_error(names)
            query_file.has_header |= not header_error
            continue
        if not header or header_error:
            words = {text.casefold() for text in texts}
            if words & _DECISION_TEXTS and (header or words & _KINDS):
                cause = f"its header row {header_error}" if header else "there is no header row above it"
                query_file.errors.append(f"{location} has a decision, but {cause}")
            query_file.extra_rows.append(location)
            continue
        line = dict.fromkeys(QUERY_COLUMNS) | {"worksheet": worksheet, "location": location}
        line |= {
            name: cell for name, cell, text in zip(names, cells, texts) if text and name in QUERY_COLUMNS
        }
        if len(cells) > len(header) and _has_user_input(line):
            query_file.errors.append(
                f"{location} has {len(cells)} cells, but its header row has {len(header)} "
                "(a cell that contains the separator needs quotation marks)"
            )
        for index, text in enumerate(texts):
            if text and (index >= len(names) or names[index] not in QUERY_COLUMNS):
                name = format_cell(header[index]) if index < len(header) else ""
                query_file.extra_cells.setdefault(name, []).append(text)
        query_file.lines.append(line)
        if not _has_user_input(line) and not _is_generated(line, names):
            query_file.extra_rows.append(location)


def _has_user_input(line: QueryLine) -> bool:
    return any(format_cell(line[name]) for name in USER_COLUMNS)


def _is_generated(line: QueryLine, names: list[str]) -> bool:
    """Return whether the columns that o3plot fills in hold values of the expected types."""
    integer_names = [name for name in ("finding", "row", "file_row") if name in names]
    return (
        all(re.fullmatch(r"\d*(\.0)?", format_cell(line[name])) for name in integer_names)
        and ("kind" not in names or format_cell(line["kind"]) in _KINDS)
        and any(format_cell(line[name]) for name in ("row", "variable", "value"))
    )


def check_safe_overwrite(
    target: Path, queries: pd.DataFrame | None, worksheet_names: Collection[str] | None = None
) -> None:
    """Raise an InputError unless overwriting `target` preserves all that a user added to it.

    `queries` is the query table to be written, or None for any other table. `worksheet_names` are the names
    of all tables to be written; with them, a single query table cannot replace a workbook of several tables.
    """
    if not target.exists() or not target.stat().st_size or target.suffix.lower() in _BINARY_SUFFIXES:
        return
    try:
        with _translate_read_errors(target.name):
            is_single_table = worksheet_names is not None and len(worksheet_names) == 1
            cause = _find_data_loss(target, queries, is_single_table)
    except InputError as error:
        raise InputError(f"{target.name} may hold decisions, so it is not overwritten. {error}") from error
    if cause:
        raise InputError(f"{target.name}: {cause}, so it is not overwritten. Choose another output path.")


def _find_data_loss(target: Path, queries: pd.DataFrame | None, is_single_table: bool) -> str | None:
    """Describe the user's edits that overwriting the file `target` would lose, or return None.

    `queries` is the query table that would be written, if any; `is_single_table` says that no other is.
    """
    raw = target.read_bytes()
    is_workbook = target.suffix.lower() in SUFFIXES
    is_unedited = False
    if is_workbook:
        archive = _open_archive(raw, target.name)
        if annotations := find_annotations(archive):
            return f"it has {format_list(annotations)} that the new file would lack"
        is_unedited = is_unedited_output(archive)
        # This avoids parsing a large data workbook that cannot contain a query header.
        if is_unedited and queries is None and not _mentions_decision(archive):
            return None
    existing = _parse_file(raw, target.name)
    if existing.errors:
        return existing.errors[0]
    if not existing.has_header:
        if is_workbook and not is_unedited and existing.worksheet_names:
            return "it was last saved by another program, so it may have edits that the new file would lack"
        return None if queries is None or is_workbook else _NO_HEADER
    if len(existing.worksheet_names) > 1 and (not is_unedited or (is_single_table and queries is not None)):
        return f"it has the worksheets {format_list(list(map(repr, existing.worksheet_names)))}"
    # In an unedited workbook of several worksheets, the other rows are generated tables.
    if existing.extra_rows and len(existing.worksheet_names) == 1:
        return f"{existing.extra_rows[0]} has text that is not a query"
    if names := [name or "an unnamed column" for name in _find_lost_columns(existing, queries)]:
        return f"it has your own entries in {format_list(names)} that the new file would lack"
    return _describe_lost_lines(existing.lines, queries, target)


def _mentions_decision(archive: ZipFile) -> bool:
    name = "xl/sharedStrings.xml"
    return name not in archive.namelist() or bool(re.search(rb"(?i)decision|new.value", archive.read(name)))


def _find_lost_columns(existing: QueryFile, queries: pd.DataFrame | None) -> list[str]:
    """Return the user-defined columns with an entry that the same column of `queries` lacks."""
    columns = {} if queries is None else {format_cell(name): column for name, column in queries.items()}
    return [
        name
        for name, texts in existing.extra_cells.items()
        if Counter(map(_normalize_cell, texts)) - Counter(map(_normalize_cell, columns.get(name, ())))
    ]


def _describe_lost_lines(
    existing_lines: list[QueryLine], queries: pd.DataFrame | None, target: Path
) -> str | None:
    """Describe the filled-in `existing_lines` of `target` that `queries` lacks, or return None."""
    lost_lines = list(filter(_has_user_input, existing_lines))
    if queries is None:
        count_text = format_count(len(lost_lines), "filled-in line")
        return f"it is a query sheet with {count_text}" if lost_lines else None
    new_lines = extract_lines(queries)
    if get_provenance(queries, "decisions") == compute_origin(target):
        # Every decision of this file was applied, and is in `queries` in normalized form. Reasons that
        # refer to one cell are joined, so they are compared by their parts.
        new_reasons = _split_reasons(new_lines)
        lost_lines = [line for line in lost_lines if not _split_reasons([line]) <= new_reasons]
        remedy = ""
    else:
        new_keys = set(map(_get_line_key, new_lines))
        lost_lines = [line for line in lost_lines if _get_line_key(line) not in new_keys]
        remedy = " (to carry them over, also pass this file as decisions)"
    if not lost_lines:
        return None
    return (
        f"it has {format_count(len(lost_lines), 'filled-in line')} that the new sheet lacks, starting at "
        f"{lost_lines[0]['location']}{remedy}"
    )


def _split_reasons(lines: Iterable[QueryLine]) -> set[str]:
    return {
        reason for line in lines for reason in format_cell(line["reason"]).split(REASON_SEPARATOR) if reason
    }


def _get_line_key(line: QueryLine) -> tuple[str, ...]:
    return tuple(_normalize_cell(line[name]) for name in ("case", "variable", "value", *USER_COLUMNS))


def _normalize_cell(cell: object) -> str:
    """Return a text by which 7, 7.0 and '007' compare equal."""
    number = read_decimal(cell)
    if number is None:
        return format_cell(cell)
    return str(int(number)) if number == number.to_integral_value() else f"{float(number):.12g}"
