"""The storage format of a text file or worksheet, used to write a table back in the same format."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError


@dataclass(frozen=True)
class Dialect:
    """The separator, encoding and line terminator of a text file."""

    suffix: str  # the file's extension
    sep: str  # one character, or two spaces for aligned columns
    encoding: str
    has_bom: bool
    line_end: str

    def encode(self, text: str) -> bytes:
        """Encode `text` like the input file. Raise InputError for a character that the encoding lacks."""
        try:
            return ("\ufeff" * self.has_bom + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The character {text[error.start]!r} does not exist in {self.encoding}, the input's "
                "encoding. Save the input as UTF-8, or write the table as .xlsx."
            ) from error


@dataclass(frozen=True)
class Layout:
    """The mapping from the columns of a frame to those of its file."""

    header: tuple[Hashable, ...]  # per column of the file: its name, or ""
    column_indices: tuple[int, ...]  # per column of the frame: its index in `header`
    decimal: str  # the decimal mark of columns that show none of their own
    dialect: Dialect | None  # None for a worksheet


class TextRecords(NamedTuple):
    """The content of a text file, and the lines of each case."""

    data: bytes  # the whole file, as UTF-8 without a byte-order mark
    line_spans: np.ndarray  # cases x 2: the index of a record's first line, and of the line after its last
    has_other_data: bool = False  # whether the file may hold cases or tables that were not read


class Worksheet(NamedTuple):
    """The content of a workbook, and the name of the sheet that was read."""

    data: bytes  # the whole .xlsx file
    name: str
