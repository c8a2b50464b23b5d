"""Reading of CSV, TSV and other delimited text files.

The layout is inferred from the leading rows. The cases are then validated, and parsed by pandas.
"""

import codecs
import io
import re
from collections import Counter
from collections.abc import Container, Iterable
from functools import partial
from itertools import islice

import pandas as pd
lazy from bs4.dammit import EncodingDetector, UnicodeDammit

from ...errors import InputError
from ..layout import Dialect, TextRecords
from ..options import ReadOptions
from ..parsing.header import find_header, get_filled_width, get_head_row_count
from ..parsing.numbers import MISSING_MARKS, infer_decimal_mark, is_code_column, is_missing, is_mostly_numeric
from ..parsing.type_inference import RawCells
from .aligned import CELL_PATTERNS, split_lines
from .csv_tokenizer import CsvTokenizer, TableBody

_UNUSED_DECIMAL_MARK = "\x01"  # As pandas' decimal mark, it leaves a column with points or commas as text.


def read_delimited(raw: bytes, name: str, suffix: str, options: ReadOptions) -> RawCells:
    """Split a text file into cells.

    Parameters
    ----------
    raw : bytes
        The decompressed file.
    name, suffix : str
        Its name, for messages, and its extension.
    options : ReadOptions
        Any separator, decimal mark, encoding and rows that the user specified.
    """
    data, encoding, notes = _convert_to_utf8(raw, name, options.encoding)
    if b"\0" in data:
        raise InputError(
            f"{name} has NUL characters, so it is not text. Remove them, state its encoding, "
            "or give the file the extension of its format."
        )
    sep = options.sep or _infer_separator(data, options)
    tokenizer = _make_tokenizer(data, sep, use_alignment=True)
    head_row_count = get_head_row_count(options)
    row_starts, head = zip(*islice(tokenizer.iter_rows(), head_row_count + 1))
    header = find_header(head[:head_row_count], options)
    first_cases = [row for row in head[header.first_case_index : head_row_count] if get_filled_width(row)]
    if _has_row_names(first_cases, len(header.names)):
        header.names.insert(0, "")
    names = header.names

    columns = [
        [row[j] for row in first_cases if j < len(row) and not is_missing(row[j])] for j in range(len(names))
    ]
    code_indices = {j for j, cells in enumerate(columns) if is_code_column(names[j], cells)}
    numeric_indices = [j for j in header.numeric_indices if j < len(names) and j not in code_indices]
    # A point is a decimal point if the separator is a comma, or if every cell of its column has one.
    point_presence = [{"." in cell for cell in columns[j]} for j in numeric_indices]
    assume_decimal_point = sep == "," or (
        sep != ";" and {True} in point_presence and {True, False} not in point_presence
    )
    numeric_cells = [cell for j in numeric_indices if not options.is_text(names[j]) for cell in columns[j]]
    decimal = options.decimal or infer_decimal_mark(numeric_cells, (), assume_decimal_point)
    raw_indices = code_indices | {j for j, column in enumerate(names) if options.is_text(column)}
    text_indices = raw_indices | {
        j for j in set(range(len(names))) - set(numeric_indices) if _are_words(columns[j])
    }

    first_line = (*row_starts, len(tokenizer))[header.first_case_index]
    body = tokenizer.read_body(first_line, header.first_case_index, len(names), options.last_row)
    is_padded = any(cell.startswith(" ") for row in first_cases[:1] for cell in row[1:])
    parse_body = partial(_parse_body, body, tokenizer.sep, len(names), is_padded)
    frame = parse_body(decimal, text_indices, raw_indices)
    # The mark of the columns that pandas converted also applies to those that it left as text.
    decimal_marks = [decimal] if decimal and any(decimal in cell for cell in numeric_cells) else []
    read_raw = partial(parse_body, None, range(len(names)), range(len(names)))
    line_end = match[0].decode() if (match := re.search(rb"\r\n?|\n", data)) else "\n"
    bom_encoding = EncodingDetector.strip_byte_order_mark(raw[:8])[1]
    dialect = Dialect(suffix, sep, bom_encoding or encoding, bom_encoding is not None, line_end)
    records = TextRecords(data, body.line_spans)
    return RawCells(
        frame,
        header,
        notes + body.notes,
        read_raw,
        body.row_errors,
        decimal_marks,
        assume_decimal_point,
        dialect,
        records,
    )


def _has_row_names(rows: list[list[str]], name_count: int) -> bool:
    """Return whether `rows` start with unique row names that have no header cell, as from R's write.table."""
    has_extra_cell = all(len(row) == name_count + 1 for row in rows)
    is_last_cell_used = any(get_filled_width(row) > name_count for row in rows)
    return has_extra_cell and is_last_cell_used and len({row[0] for row in rows}) == len(rows)


def _parse_body(
    body: TableBody,
    sep: str,
    width: int,
    is_padded: bool,
    decimal: str | None,
    text_indices: Container,
    raw_indices: Iterable[int],
) -> pd.DataFrame:
    """Parse `body` with pandas. A numeric column that contains a word is returned as text.

    Parameters
    ----------
    body : the well-formed rows
    sep, width : their separator and number of cells
    is_padded : whether spaces follow the separators
    decimal : the decimal mark, or None to leave cells with a point or a comma as text
    text_indices : the columns in which NA is text, not a missing value
    raw_indices : the columns that are never converted
    """
    marks_by_column = {j: [""] if j in text_indices else MISSING_MARKS for j in range(width)}
    frame = pd.read_csv(
        io.BytesIO(body.data),
        sep=sep,
        names=range(width),
        nrows=len(body.row_numbers),
        index_col=False,
        decimal=_UNUSED_DECIMAL_MARK if decimal in (None, sep) else decimal,
        dtype=dict.fromkeys(raw_indices, str) or None,
        # Prefer one shared list: pandas allocates 20 kB per column for per-column lists.
        na_values=marks_by_column if text_indices else MISSING_MARKS,
        keep_default_na=False,
        skipinitialspace=is_padded,
        skip_blank_lines=False,
        low_memory=False,
    )
    frame.index = pd.Index(body.row_numbers)
    return frame


def _are_words(cells: list[str]) -> bool:
    """Return whether `cells` are neither mostly numeric nor all Boolean."""
    return not is_mostly_numeric(cells) and not {cell.strip().lower() for cell in cells} <= {"true", "false"}


def _convert_to_utf8(raw: bytes, name: str, encoding: str | None) -> tuple[bytes, str, list[str]]:
    """Return `raw` as UTF-8, its original encoding, and notes. `name` is the file name for messages."""
    if encoding is not None:
        data = raw.decode(encoding).removeprefix("\ufeff").encode()
        return data, codecs.lookup(encoding).name.removesuffix("-sig"), []
    # Latin-1 decodes any bytes, so the library never guesses or replaces a character.
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"])
    if decoded.original_encoding == "latin-1":
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. "
            "State its encoding, or give the file the extension of its format."
        )
    if decoded.original_encoding == "utf-8":  # Avoid copying the file.
        return decoded.markup, "utf-8", []
    note = "Read as Windows-1252, since it is not UTF-8. If labels look wrong, state the encoding."
    notes = [note] if decoded.original_encoding == "windows-1252" else []
    return str(decoded.unicode_markup).encode(), str(decoded.original_encoding), notes


def _make_tokenizer(data: bytes, sep: str, use_alignment: bool = False) -> CsvTokenizer:
    """Return a tokenizer for `data`. If `sep` is spaces, each run of them becomes a tab.

    With `use_alignment`, a gap in an aligned column becomes an empty cell.
    """
    if sep not in CELL_PATTERNS:
        return CsvTokenizer(data, sep)
    lines = [line.decode() for line in data.splitlines()]
    rows = split_lines(lines, sep) if use_alignment else map(CELL_PATTERNS[sep].findall, lines)
    return CsvTokenizer("\n".join(map("\t".join, rows)).encode(), "\t", is_spaced=True)


def _infer_separator(data: bytes, options: ReadOptions) -> str:
    """Return the separator that splits the most rows into the same number of cells."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    size = 3 * get_head_row_count(options)  # A cell may hold line breaks.
    head = "".join(islice(lines, max(0, (options.header or 0) - 1), size)).encode()

    def score_separator(sep: str) -> float:
        """Return the fraction of rows that have the modal number of cells, or 0 for a single column."""
        rows = [row for _, row in _make_tokenizer(head, sep).iter_rows() if get_filled_width(row)]
        width_counts = Counter(map(len, rows))
        width = max(width_counts, key=lambda size: (width_counts[size], size), default=1)
        # A comma or space that occurs only inside numbers indicates a single-column file.
        number_matches = (re.fullmatch(r"[-+]?[\d.]+", cell) for row in rows if len(row) > 1 for cell in row)
        if width == 1 or (sep in (",", " ") and len(rows[0]) == 1 and all(number_matches)):
            return 0
        return width_counts[width] / len(rows)

    for separators in ("\t;|,", CELL_PATTERNS):
        scores = {sep: score_separator(sep) for sep in separators}
        if any(scores.values()):
            return max(scores, key=scores.__getitem__)
    return "\t"
