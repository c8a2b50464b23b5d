"""Writing SPSS system files through pyreadstat."""

import math
import re
import string
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, import_optional
from .metadata import FileMetadata
from .sav_dictionary import write_extensions
from .stored_columns import StoredColumn, check_unique_names

MAX_BOUND = math.nextafter(sys.float_info.max, 0)  # LOWEST is -MAX_BOUND, and HIGHEST the largest float
_NAME = re.compile(r"(@|[^\W\d_])[\w.@#$]*")
_RESERVED_NAMES = {"ALL", "AND", "BY", "EQ", "GE", "GT", "LE", "LT", "NE", "NOT", "OR", "TO", "WITH"}
_MAX_NOTE_BYTES = 80


def get_string_width(header: Any, name: str) -> int:
    """Return the declared width of the string variable `name` in pyreadstat's `header`."""
    match = re.fullmatch(r"A(\d+)", header.original_variable_types[name] or "")
    return int(match[1]) if match else header.variable_storage_width[name]


def encode_sav(columns: list[StoredColumn], metadata: FileMetadata, compress: bool) -> bytes:
    """Return a system file in UTF-8, with zlib compression (.zsav) if `compress` is set.

    A file label over SPSS's limit becomes the first note.
    """
    pyreadstat = import_optional("pyreadstat", "spss", "Writing SPSS files")
    check_unique_names([column.name.casefold() for column in columns])
    if len(metadata.label.encode()) > 64:
        metadata = replace(metadata, label="", notes=(metadata.label, *metadata.notes))
    placeholders = _choose_placeholders([column.name for column in columns])
    data = {}
    formats = {}
    variables = {}
    for column in columns:
        if metadata.file_format != "spss" or column.name not in metadata.variables:
            _check_name(column.name)
        _check_column(column)
        name = placeholders.get(column.name, column.name)
        width = _compute_string_width(column) if column.is_text else 0
        if column.is_text:
            # pyreadstat takes a variable's width from its longest value, and SPSS pads with spaces.
            data[name] = pd.array([text.encode().ljust(width).decode() for text in column.values], "str")
            formats[name] = f"A{width}"
        else:
            data[name] = column.values
            formats[name] = column.variable.display_format or _choose_number_format(column.values)
        variables[column.name] = replace(column.variable, width=width)
    named_columns = list(zip(data, columns))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.sav")
        try:
            pyreadstat.write_sav(
                pd.DataFrame(data),
                path,
                file_label=metadata.label,
                column_labels=[column.variable.label or None for column in columns],
                compress=compress,
                row_compress=not compress,
                note=[line for note in metadata.notes for line in _wrap_note(note)],
                variable_value_labels={name: dict(column.value_labels) for name, column in named_columns},
                missing_ranges={name: _get_missing_ranges(column) for name, column in named_columns},
                variable_display_width={
                    name: column.variable.display_width for name, column in named_columns
                },
                variable_measure={name: column.variable.measure for name, column in named_columns},
                variable_format=formats,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"{error}.") from error
        return write_extensions(path.read_bytes(), replace(metadata, variables=variables), placeholders)


def _choose_placeholders(names: list[str]) -> dict[str, str]:
    """Map each name that starts with "@", which pyreadstat refuses, to an unused name of the same length."""
    used_names = {name.upper() for name in names} | _RESERVED_NAMES
    placeholders = {}
    for name in names:
        if name.startswith("@"):
            candidates = (letter + name[1:] for letter in string.ascii_uppercase)
            placeholders[name] = next((text for text in candidates if text.upper() not in used_names), name)
    return placeholders


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name.upper() in _RESERVED_NAMES or len(name.encode()) > 64:
        raise InputError(
            f"{name!r} is not a valid SPSS variable name. A name starts with a letter, continues with "
            "letters, digits or _.@#$, has at most 64 bytes, and is not a reserved word. Rename the column."
        )


def _check_column(column: StoredColumn) -> None:
    """Refuse what SPSS cannot store or pyreadstat would truncate."""
    name = column.name
    _check_length(column.variable.label, 256, f"the label of column {name!r}")
    for code, label in column.value_labels:
        _check_length(label, 120, f"the label of value {code!r} in column {name!r}")
    for low, _ in column.variable.missing_ranges:
        if isinstance(low, str):
            _check_length(low, 8, f"the missing code {low!r} of column {name!r}")
    if column.is_text:
        for text in set(column.values):
            _check_length(text, 32767, f"a string in column {name!r}")
            if text.endswith(" "):
                raise InputError(f"column {name!r} contains {text!r:.60}; SPSS discards trailing spaces.")
    elif (np.abs(column.values) >= MAX_BOUND).any():
        raise InputError(f"column {name!r} contains an infinite value or one that SPSS reserves.")


def _check_length(text: str, max_bytes: int, description: str) -> None:
    if (byte_count := len(text.encode())) > max_bytes:
        raise InputError(f"{description} has {byte_count} bytes in UTF-8; the limit is {max_bytes}.")


def _compute_string_width(column: StoredColumn) -> int:
    codes = [str(code) for code, _ in (*column.value_labels, *column.variable.missing_ranges)]
    return max(1, column.variable.width, *(len(text.encode()) for text in {*column.values, *codes}))


def _choose_number_format(values: np.ndarray) -> str:
    observed = values[~np.isnan(values)]
    decimal_count = next((count for count in range(6) if (observed.round(count) == observed).all()), 6)
    width = len(f"-{np.abs(observed).max(initial=0):.{decimal_count}f}")
    return f"F{min(max(width, 8), 40)}.{decimal_count}"


def _get_missing_ranges(column: StoredColumn) -> list[dict[str, object]]:
    return [
        {"lo": -MAX_BOUND if low is None else low, "hi": sys.float_info.max if high is None else high}
        for low, high in column.variable.missing_ranges
    ]


def _wrap_note(note: str) -> list[str]:
    """Split `note` into document lines that fit SPSS's limit in bytes."""
    lines = [note]
    width = _MAX_NOTE_BYTES
    while any(len(line.encode()) > _MAX_NOTE_BYTES for line in lines):
        lines = textwrap.wrap(note, width)
        width -= 1
    return lines
