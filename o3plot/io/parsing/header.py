"""Detection of the titles, column names and unit rows above the cases of a text file or worksheet.

Throughout, `numeric_indices` lists the columns that hold numbers, and `sample_case` is a row of data.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

from ..._utils.formatting import format_count, format_list
from ...errors import InputError
from ..options import ReadOptions
from .numbers import is_identifier_name, is_missing, is_mostly_numeric, is_numeric_cell, read_number

type Row = Sequence[Any]
_HEAD_ROW_COUNT = 100  # the number of leading rows used to infer the layout
_YEARS = range(1800, 2201)
_MISTYPED_NUMBER = re.compile(r"(\D{0,7}\W|[lIoO])?\d[\d.,\s]*\D{0,6}\d*")  # such as 12O, 5kg, about 80
NO_VALUE_PATTERN = re.compile(
    r"(?i)[(\[]?(missing|unknown|refused|declined|withdr[ae]wn?|drop(ped)? ?out|deceased|died|lost( to .+)?"
    r"|pending|absent|error|(not?|did not) \w+|n[./]?d\.?|bdl|tbd)[)\]]?"
)
# Bracketed text, text with a unit symbol, or a common unit. Single capitals are often missing-value codes.
_UNIT = re.compile(
    r"[(\[{<].+[)\]}>]|\S*[%‰°²³^$€£¥]\S*|\w{1,5}(/[\w.]{1,6})+|[kdcmµμun]?(m[23]?|g|l|s|mol)"
    r"|[kMGdhmµμ](L|V|A|W|Wh|J|N|Pa|Hz|B|M)|Pa|Hz|mmHg|k?cal|bpm|rpm|pp[mb]|ha|lbs?|oz|ft|in|h|EUR|USD|GBP"
    r"|(?i:(sec|second|min|minute|hr|hour|day|week|month|yr|year|degree|point|count)s?|percent)"
)
_MIN_PHRASES = 4  # A case's reasons for missing values repeat, whereas questionnaire items all differ.
_MIN_PHRASE_WORDS = 3
_HORIZONTAL_RULE = re.compile(r"[-–—=_:+]{3,}")


@dataclass(frozen=True)
class Header:
    """The column names of a table, and the position of its first case."""

    names: list[Hashable]  # "" where a column has none
    first_case_index: int  # the number of rows above the first case
    notes: list[str]
    leading_rows: Sequence[Row]  # the rows above the first case
    numeric_indices: list[int]  # the positions of the columns that hold numbers


def get_head_row_count(options: ReadOptions) -> int:
    """Return the number of leading rows that `find_header` needs."""
    size = _HEAD_ROW_COUNT + (options.first_row or options.header or 0)
    return min(size, options.last_row or size)


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def get_filled_width(row: Row) -> int:
    """Return the number of cells of `row` up to the last one that is not blank."""
    return next((i for i in range(len(row), 0, -1) if not is_blank(row[i - 1])), 0)


def find_numeric_columns(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the numeric columns, inferred from the lower half of `rows` to avoid titles."""
    body = [row for row in rows if get_filled_width(row)]
    body = body[len(body) // 2 :][-_HEAD_ROW_COUNT // 4 :]
    columns = ([row[j] for row in body if j < len(row)] for j in range(max(map(len, body), default=0)))
    return [
        j for j, cells in enumerate(columns) if is_mostly_numeric(cells) and not all(map(is_missing, cells))
    ]


def find_header(head: Sequence[Row], options: ReadOptions) -> Header:
    """Locate the column names and the first case in `head`, the leading rows of a file."""
    if not any(map(get_filled_width, head)):
        raise InputError("Too few cases: the file is empty.")
    requested_row = options.first_row or options.header or 0
    if requested_row > len(head) + (options.header == len(head)):
        raise InputError(f"There is no row {requested_row}: the file has {format_count(len(head), 'row')}.")
    numeric_indices = find_numeric_columns(head[requested_row:] or head)
    width = max(map(len, head))
    trimmed_rows = ([cell.strip() if isinstance(cell, str) else cell for cell in row] for row in head)
    rows = [row + [""] * (width - len(row)) for row in trimmed_rows]
    candidate_rows = rows if options.first_row is None else rows[: options.first_row - 1]
    if options.header == 0 or not candidate_rows:
        start = (options.first_row or 1) - 1
        column_count = max(map(get_filled_width, rows[start:]))
        return Header([f"V{j + 1}" for j in range(column_count)], start, [], [], numeric_indices)

    header_index = (
        options.header - 1 if options.header else _find_header_index(candidate_rows, numeric_indices)
    )
    if not get_filled_width(rows[header_index]):
        raise InputError(f"The header cannot be row {header_index + 1}, which is empty.")
    names = rows[header_index][: len(head[header_index])]
    header_end = header_index + 1
    if not _has_unique_names(rows[header_index], numeric_indices):
        # Try a header of two rows, such as "Sales" above "2022" and "2023".
        for upper in range(max(header_index - 1, 0), min(header_index + 1, len(candidate_rows) - 1)):
            if _is_two_row_header(rows, upper, numeric_indices):
                column_count = max(len(head[upper]), len(head[upper + 1]))
                names = _join_header_rows(rows[upper], rows[upper + 1])[:column_count]
                header_index = upper
                header_end = upper + 2
                break
    notes = _describe_skipped_rows(rows[:header_index], "above the header")
    if options.first_row is not None:
        return Header(names, options.first_row - 1, notes, candidate_rows, numeric_indices)

    start = header_end
    sample_case = _choose_sample_case(rows)
    while start < len(rows) and (
        not get_filled_width(rows[start])
        or _is_annotation(rows[start], rows[header_index], sample_case, numeric_indices)
    ):
        start += 1
    notes += _describe_skipped_rows(rows[header_end:start], "of units or descriptions below the header")
    if (
        start < len(rows)
        and _has_only_words(rows[start], numeric_indices)
        and not _is_case(rows[start], sample_case, numeric_indices)
    ):
        notes.append(
            f"Row {start + 1} has only text in the numeric columns, and is read as a case. "
            f"If it holds units or descriptions, state rows='{start + 2}:' (--rows on the command line)."
        )
    return Header(names, start, notes, rows[:start], numeric_indices)


def _is_two_row_header(rows: Sequence[Row], upper_index: int, numeric_indices: list[int]) -> bool:
    """Return whether the row at `upper_index` and the next one together name every numeric column."""
    lower_row = rows[upper_index + 1]
    has_numeric_names = _has_numeric_names(rows[upper_index + 1 :], numeric_indices)
    return (
        (has_numeric_names or _has_only_words(lower_row, numeric_indices))
        and _has_unique_names(_join_header_rows(rows[upper_index], lower_row), numeric_indices)
        and not _is_case(lower_row, _choose_sample_case(rows), numeric_indices)
    )


def _find_header_index(rows: Sequence[Row], numeric_indices: list[int]) -> int:
    """Return the index of the row with the most names above the first row of numbers.

    Ties go to the first row of the last block of adjacent candidates.
    """
    comment_indices = {i for i, row in enumerate(rows) if re.match(r"#(?!N/A$|\d|$)", str(row[0]))}
    data_indices = (
        i
        for i, row in enumerate(rows)
        if i not in comment_indices
        and 2 * sum(is_numeric_cell(row[j]) for j in numeric_indices) > len(numeric_indices)
    )
    data_start = next(data_indices, len(rows))
    width = get_filled_width(rows[data_start]) if data_start < len(rows) else 1
    # A header may lack one name: R omits that of the row names, and pandas leaves it empty.
    min_width = min(width, max(2, width - 1))
    candidates = [i for i in range(data_start) if get_filled_width(rows[i]) >= min_width]
    word_rows = [i for i in candidates if i not in comment_indices and any(map(is_word, rows[i]))]
    candidates = word_rows or candidates
    sample_case = _choose_sample_case(rows[data_start:] or rows)
    candidates[1:] = takewhile(lambda i: not _is_case(rows[i], sample_case, numeric_indices), candidates[1:])
    name_counts = {i: _count_possible_names(rows[i][1:]) for i in candidates}
    if (
        data_start < len(rows)
        and max(name_counts.values(), default=-1) < width - 2
        and _has_numeric_names(rows[data_start:], numeric_indices)
    ):
        return data_start
    if not candidates:
        row = min(data_start, len(rows) - 1)
        preview = format_list(rows[row][:width], max_items=4)
        raise InputError(
            f"Row {row + 1} looks like data ({preview}), with no row of names "
            f"above it. State the header: header={row + 1} if these are the names, or header=0 if there "
            "are none (--header on the command line)."
        )
    best_candidates = [i for i in candidates if name_counts[i] == max(name_counts.values())]
    if not numeric_indices:
        return best_candidates[0]
    if (
        data_start + 2 < len(rows)
        and not get_filled_width(rows[data_start + 1])
        and not get_filled_width(rows[data_start - 1])
    ):
        return best_candidates[0]  # In a double-spaced file, an empty row does not start a block.
    header_index = best_candidates[-1]
    while (
        header_index - 1 in best_candidates and width > 1 and not str(rows[header_index - 1][0]).endswith(":")
    ):
        header_index -= 1
    return header_index


def _count_possible_names(cells: Row) -> int:
    """Count the cells that can be column names. Among other words, "Na" is sodium, not a missing value."""
    is_unnamed = is_blank if any(map(is_word, cells)) else is_missing
    return sum(not is_unnamed(cell) for cell in cells)


def _is_name_sequence(row: Row, numeric_indices: list[int]) -> bool:
    """Return whether the numbers in `row` are monotonic or repeated years, or the default names 0, 1, 2."""
    texts = [str(row[j]).removesuffix(".0") for j in numeric_indices if is_numeric_cell(row[j])]
    if len(texts) < 2 or not all(text.isdecimal() for text in texts):
        return False
    values = list(map(int, texts))
    is_monotonic = len({b > a for a, b in pairwise(values)}) == 1
    is_repetitive = 2 * len(set(values)) <= len(values)
    are_years = (is_monotonic or is_repetitive) and all(value in _YEARS for value in values)
    return are_years or values == list(range(len(values)))


def _has_numeric_names(rows: Sequence[Row], numeric_indices: list[int]) -> bool:
    """Return whether the numbers in `rows[0]` are column names, and the row differs from the cases below."""
    if not _is_name_sequence(rows[0], numeric_indices):
        return False
    if not any(map(get_filled_width, rows[1:])):
        return True
    sample_case = _choose_sample_case(rows[1:])
    both_years = all(
        read_number(row[j]) in _YEARS
        for row in (rows[0], sample_case)
        for j in numeric_indices
        if is_numeric_cell(rows[0][j])
    )
    return not both_years and (0 in numeric_indices or not _is_case(rows[0], sample_case, numeric_indices))


def _has_only_words(row: Row, numeric_indices: list[int]) -> bool:
    """Return whether `row` has at least one word, and no number, in the numeric columns."""
    cells = [row[j] for j in numeric_indices if not is_missing(row[j])]
    is_all_text = all(isinstance(cell, str) and not is_numeric_cell(cell) for cell in cells)
    return is_all_text and any(map(is_word, cells))


def _is_annotation(row: Row, names: Row, sample_case: Row, numeric_indices: list[int]) -> bool:
    """Return whether a row below the header holds units, descriptions, column numbers or a horizontal rule.

    Text in the numeric columns is not sufficient, since a case can have "withdrawn" in all of them.

    Parameters
    ----------
    row, names, sample_case : Row
        The row to classify, the header row, and a row that is known to be a case.
    numeric_indices : list of int
        The indices of the numeric columns.
    """
    if not numeric_indices or _is_case(row, sample_case, numeric_indices):
        return False
    cells = [str(row[j]) for j in numeric_indices if not is_missing(row[j])]
    text_columns = [j for j in range(len(row)) if j not in numeric_indices]
    has_text = any(str(row[j]).strip("-–—") for j in text_columns)
    lacks_label = not has_text and 0 in text_columns and not is_blank(sample_case[0])
    if not cells:
        return lacks_label and not any(str(cell).strip("-–—") for cell in row)
    if cells == [f"({j + 1})" for j in range(len(cells))]:
        return len(cells) > 1 and not has_text
    if not _has_only_words(row, numeric_indices) or any(map(NO_VALUE_PATTERN.fullmatch, cells)):
        return False
    unit_count = sum(bool(_UNIT.fullmatch(cell) or _HORIZONTAL_RULE.fullmatch(cell)) for cell in cells)
    # A description repeats the column's name, is a question, or is in place of a numeric identifier.
    description_count = sum(
        _contains_name(row[j], names[j]) or str(row[j]).endswith("?")
        for j in numeric_indices
        if is_word(row[j])
    )
    describes_identifier = any(is_identifier_name(names[j]) and " " in str(row[j]) for j in numeric_indices)
    # Survey exports repeat some of the names in their description row.
    repeats_name = any(is_word(row[j]) and row[j] == names[j] for j in numeric_indices)
    phrase_count = len({cell for cell in cells if len(cell.split()) >= _MIN_PHRASE_WORDS})
    return (
        lacks_label
        or describes_identifier
        or repeats_name
        or phrase_count >= max(_MIN_PHRASES, len(cells) / 2)
        or 2 * (unit_count + description_count) >= len(cells)
    )


def _contains_name(cell: object, name: object) -> bool:
    """Return whether `cell` has all the words of `name`. Single letters match too easily, so they fail."""
    name_words, cell_words = (set(re.findall(r"[^\W_]+", str(text).casefold())) for text in (name, cell))
    return any(len(word) > 1 for word in name_words) and name_words <= cell_words


def _choose_sample_case(rows: Sequence[Row]) -> Row:
    """Return a filled row two thirds down `rows`, away from both the header and any footer."""
    filled = [row for row in rows if get_filled_width(row)] or rows
    return filled[2 * len(filled) // 3]


def _is_case(row: Row, sample_case: Row, numeric_indices: list[int]) -> bool:
    """Return whether `row` is numbered like `sample_case`, or has only words like "refused" for numbers."""
    cells = [str(row[j]) for j in numeric_indices if not is_missing(row[j])]
    return has_same_numbering(row[0], sample_case[0]) or (
        bool(cells) and all(map(NO_VALUE_PATTERN.fullmatch, cells))
    )


def has_same_numbering(label: object, other_label: object) -> bool:
    """Return whether both labels have digits and differ only in those, as P7 and P31 do."""
    pattern, other_pattern = (re.sub(r"\d+", "0", str(text)) for text in (label, other_label))
    return "0" in pattern and pattern == other_pattern


def is_word(cell: object) -> bool:
    """Return whether `cell` is neither missing nor a number, even a mistyped one."""
    return not is_missing(cell) and not _MISTYPED_NUMBER.fullmatch(str(cell))


def _has_unique_names(names: Row, numeric_indices: list[int]) -> bool:
    """Return whether every numeric column has a unique name. The first may be unnamed, for row numbers."""
    numeric_names = [names[j] for j in numeric_indices if j or names[j] != ""]
    return "" not in numeric_names and len(set(numeric_names)) == len(numeric_names)


def _join_header_rows(upper: Row, lower: Row) -> list[Any]:
    """Combine two header rows. A name in `upper` also applies to the empty cells to its right."""
    names = []
    group = ""
    for upper_name, name in zip(upper, lower):
        group = upper_name or (group if name != "" else "")
        names.append(f"{group} {name}".strip() if group not in ("", name) else name)
    return names


def _describe_skipped_rows(rows: Sequence[Row], description: str) -> list[str]:
    """Return a note on the filled `rows`, or no note if all are empty."""
    filled_rows = [row for row in rows if get_filled_width(row)]
    if not filled_rows:
        return []
    first_cell = next(str(cell) for cell in filled_rows[0] if not is_blank(cell))
    return [f"Skipped {format_count(len(filled_rows), 'row')} {description}, starting with {first_cell!r}."]
