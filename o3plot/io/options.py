"""The user's options for reading a file."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..errors import InputError, check_choice, check_count

type RowRange = tuple[int, int | None] | str


@dataclass
class ReadOptions:
    """The options of `read_table`. Rows count from 1, as in a spreadsheet."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    rows: RowRange | None = None  # If set, no row is skipped because of its content.
    text: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        self.first_row, self.last_row = _parse_row_range(self.rows)
        if self.sep in ("\\t", "tab"):
            self.sep = "\t"
        if isinstance(self.text, str | int):
            self.text = [self.text]
        self.text = () if self.text is None else tuple(self.text)
        check_choice("decimal mark", self.decimal, [None, ".", ","])
        if self.sep is not None and not re.fullmatch(r"[\t\x1f !#-~]", str(self.sep)):
            raise InputError(f"The separator must be one character, such as ';' or a tab; got {self.sep!r}.")
        if self.header is not None:
            check_count("header", self.header, minimum=0)
        if self.first_row is not None:
            check_count("The first row in rows", self.first_row, minimum=(self.header or 0) + 1)
            if self.last_row is not None:
                check_count("The last row in rows", self.last_row, minimum=self.first_row)

    def is_text(self, name: Hashable) -> bool:
        """Return whether `name` is in `text`, comparing strings, which the command line passes."""
        return str(name) in map(str, self.text)


def _parse_row_range(rows: RowRange | None) -> tuple[int | None, int | None]:
    """Return the first and last row number of `rows`, with None for an unspecified bound."""
    if rows is None:
        return None, None
    if isinstance(rows, str) and (match := re.fullmatch(r"\s*(\d+)\s*:\s*(\d*)\s*", rows)):
        return int(match[1]), int(match[2]) if match[2] else None
    if isinstance(rows, tuple | list) and len(rows) == 2 and rows[0] is not None:
        return rows[0], rows[1]
    raise InputError(
        "rows must be the 1-based row numbers of the first and last case, such as '3:120', "
        f"or '3:' to read to the end; got {rows!r}."
    )
