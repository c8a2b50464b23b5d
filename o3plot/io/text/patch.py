"""Replacement of cells and deletion of records in a text file, leaving all other characters unchanged."""

import re
from collections.abc import Collection, Iterator, Mapping

from ..escaping import escape_formula
from ..layout import Dialect, TextRecords
from ..parsing.numbers import is_missing, is_numeric_cell
from .aligned import CELL_PATTERNS, Span, find_spans, locate_incomplete_rows
from .csv_tokenizer import make_cell_pattern

_MISSING_MARK = "NA"  # where an empty cell would remove a column or the whole record


def escape_data_cell(text: str) -> str:
    """Add an apostrophe if a spreadsheet would evaluate `text`. Numbers and missing marks never get one."""
    if text.startswith("'") or (escaped := escape_formula(text)) == text:
        return text
    return text if is_numeric_cell(text) or is_missing(text) or not text.strip("- ") else escaped


def patch_text(
    records: TextRecords, dialect: Dialect, updates: Mapping[int, Mapping[int, str]], deleted: Collection[int]
) -> bytes:
    """Return the file's bytes after `updates` and deletions.

    Parameters
    ----------
    records, dialect
        The file.
    updates
        The new text, by case index and column index in the file.
    deleted
        The indices of the cases to delete.
    """
    sep = dialect.sep
    lines = [line.decode() for line in records.data.splitlines(keepends=True)]
    spans_by_line: dict[int, list[Span]] = {}
    if sep in CELL_PATTERNS:
        cell_counts = [len(find_spans(line, sep)) for line in lines]
        spans_by_line = locate_incomplete_rows(lines, sep, cell_counts)
    first_lines = records.line_spans[:, 0].tolist()
    for first, stop in records.line_spans.tolist():
        if stop > first + 1:  # A record with line breaks becomes one element.
            lines[first:stop] = ["".join(lines[first:stop]), *[""] * (stop - first - 1)]
    for row in deleted:
        lines[first_lines[row]] = ""
    updates_by_line = {first_lines[row]: cells for row, cells in updates.items()}
    # A cheap filter for the lines that `escape_data_cell` may change.
    boundary = re.escape(sep[0])
    formula = re.compile(
        rf'(?:^|[{boundary}"])(?:\s*(?:[=@]|[-+](?![\d.,]+(?:[{boundary}"\r\n]|$)))|(?<=")[\t\r])'
    )
    for index, line in enumerate(lines):
        if index in updates_by_line or formula.search(line) or (sep != "\t" and "\t" in line):
            lines[index] = _patch_record(line, sep, updates_by_line.get(index, {}), spans_by_line.get(index))
    return dialect.encode("".join(lines))


def _patch_record(record: str, sep: str, updates: Mapping[int, str], spans: list[Span] | None) -> str:
    """Return `record` with `updates` applied and formulas escaped.

    Parameters
    ----------
    record
        The text, with its line end.
    sep
        The separator.
    updates
        The new text by column index.
    spans
        The cells' offsets, if the alignment determines them.
    """
    text = record.rstrip("\r\n")
    line_end = record[len(text) :]
    is_spaced = sep in CELL_PATTERNS
    spans = spans or (find_spans(text, sep) if is_spaced else list(_split_record(text, sep)))
    for _ in range(len(spans), max(updates, default=0) + 1 if updates else 0):
        text += sep
        spans.append((len(text), len(text)))
    cells = [_unquote_cell(text[start:stop]) for start, stop in spans]
    is_blank = not any(updates.get(j, cell).strip() for j, cell in enumerate(cells))
    for j, (start, stop) in reversed(list(enumerate(spans))):
        cell = cells[j]
        if j in updates:
            cell = updates[j] or (_MISSING_MARK if is_spaced or is_blank else "")
        if (cell := escape_data_cell(cell)) == cells[j]:
            continue
        old = text[start:stop]
        new = _quote_like(cell, old, sep, keep_padding=j in updates)
        before = text[:start].ljust(start)
        after = text[stop:]
        if is_spaced:  # Keep the following columns in position, as far as the padding allows.
            spare_padding = max(0, len(after) - len(after.lstrip(" ")) - len(sep))
            after = after[min(spare_padding, max(0, len(new) - len(old))) :]
            new = new.ljust(len(old)) if after else new
        text = before + new + after
    return text + line_end


def _split_record(text: str, sep: str) -> Iterator[Span]:
    """Yield the character offsets of each cell of the record `text`."""
    pattern = re.compile(make_cell_pattern(sep))
    terminated = text + "\n"
    start = 0
    while start <= len(text) and (match := pattern.match(terminated, start)):
        yield match.span()
        start = match.end() + 1


def _is_quoted(raw: str) -> bool:
    return bool(re.fullmatch(r' *"[^"]*+(?:""[^"]*+)*" *', raw))


def _unquote_cell(raw: str) -> str:
    return raw.strip(" ")[1:-1].replace('""', '"') if _is_quoted(raw) else raw


def _quote_like(cell: str, old: str, sep: str, *, keep_padding: bool) -> str:
    """Quote `cell` if it needs it or if `old` was quoted.

    Parameters
    ----------
    cell, old
        The new value, and the text that it replaces.
    sep
        The separator.
    keep_padding
        Whether to surround the result with the spaces around an unquoted `old`.
    """
    is_quoted = _is_quoted(old)
    if is_quoted or any(special in cell for special in (sep, '"', "\r", "\n")):
        cell = '"' + cell.replace('"', '""') + '"'
    old_content = old.strip(" ")
    return old.replace(old_content, cell, 1) if old_content and cell and (is_quoted or keep_padding) else cell
