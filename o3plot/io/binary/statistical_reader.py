"""Reading SPSS and Stata files. Labelled values keep their codes."""

import codecs
import io
import math
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.formatting import format_list
from ...errors import InputError, import_optional
from . import dta, sav, sav_dictionary
from .metadata import BinaryTable, Code, FileMetadata, ValueLabels, VariableMetadata
from .stored_columns import MAX_EXACT_INTEGER, find_user_missing, to_shortest_decimals
from .time_formats import TimeScale, find_time_scale

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".dta": "read_dta"}


def read_statistical(raw: bytes, name: str, suffix: str, encoding: str | None) -> BinaryTable:
    """Read an SPSS or Stata file.

    Parameters
    ----------
    raw : bytes
        The file's contents.
    name : str
        The file's name, for error messages.
    suffix : str
        A key of `READERS`.
    encoding : str or None
        Overrides the text encoding that the file declares.

    Returns
    -------
    BinaryTable
        In `recorded`, a column of whole numbers has an integer dtype, a Stata float is its shortest
        decimal (4.7), and Stata's extended missing values are the strings ".a" to ".z". In a date column,
        a missing code or a value that no timestamp represents exactly stays a number.
    """
    pyreadstat = import_optional("pyreadstat", "spss", "Reading SPSS and Stata files")
    if encoding and suffix == ".por":
        raise InputError(
            f"{name} is a portable file, which has its own character table. Leave out the encoding."
        )
    options: dict[str, Any] = {"disable_datetime_conversion": True}
    if encoding:
        options["encoding"] = codecs.lookup(encoding).name.replace("_", "-")
    try:
        read = getattr(pyreadstat, READERS[suffix])
        frame, header = read(io.BytesIO(raw), **options)
        recorded = frame.copy()
        # A portable file's reader has no `user_missing` option.
        if suffix != ".por":
            recorded, header = read(io.BytesIO(raw), user_missing=True, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"Could not read {name}: {error}") from error
    layout = dta.read_layout(raw, encoding) if suffix == ".dta" else None
    metadata = _build_metadata(header, layout)
    if raw.startswith(b"$FL"):
        metadata = sav_dictionary.read_extensions(raw, metadata, encoding or header.file_encoding or "utf-8")
    for column, variable in metadata.variables.items():
        if variable.storage in ("string", "strL"):
            continue
        scale = find_time_scale(variable.display_format)
        recorded[column] = _convert_recorded(recorded[column], variable, scale)
        if scale:
            try:
                frame[column] = pd.Series(scale.decode(frame[column].to_numpy(float, na_value=np.nan)))
            except OverflowError:
                raise InputError(
                    f"Could not read {name}: column {column!r} has the format {variable.display_format}, "
                    "but a value outside the range of dates."
                ) from None
    coded = [column for column in header.variable_value_labels if frame[column].dtype.kind in "iuf"]
    note = f"Read as their numeric codes, not their value labels: {format_list(coded)}."
    return BinaryTable(frame, recorded, metadata, (note,) if coded else ())


def _build_metadata(header: Any, layout: dta.Layout | None) -> FileMetadata:
    """Convert pyreadstat's `header`. `layout` is None for an SPSS file."""
    variables = {}
    for index, column in enumerate(header.column_names):
        storage = header.readstat_variable_types[column]
        display_format = header.original_variable_types[column] or ""
        width = 0
        if storage == "string":
            width = layout.string_widths[index] if layout else sav.get_string_width(header, column)
        variables[column] = VariableMetadata(
            storage="strL" if layout and storage == "string" and not width else storage,
            width=width,
            label=header.column_names_to_labels.get(column) or "",
            label_set=header.variable_to_label.get(column, ""),
            missing_ranges=tuple(
                (_convert_bound(bounds["lo"]), _convert_bound(bounds["hi"]))
                for bounds in header.missing_ranges.get(column, ())
            ),
            display_format=display_format,
            display_width=header.variable_display_width.get(column, 0),
            measure=header.variable_measure.get(column, "unknown"),
            alignment=header.variable_alignment.get(column, "unknown"),
        )
    return FileMetadata(
        file_format="stata" if layout else "spss",
        label=header.file_label or "",
        notes=layout.get_notes() if layout else tuple(header.notes),
        variables=variables,
        label_sets={
            key: _convert_labels(labels, bool(layout)) for key, labels in header.value_labels.items()
        },
        characteristics=layout.characteristics if layout else (),
    )


def _convert_bound(bound: Code) -> Code | None:
    """Return None for SPSS's LOWEST and HIGHEST."""
    return bound if isinstance(bound, str) or abs(bound) < sav.MAX_BOUND else None


def _convert_labels(labels: dict[Code, str], is_stata: bool) -> ValueLabels:
    return tuple(
        (f".{code}" if is_stata and isinstance(code, str) else code, label)
        for code, label in labels.items()
        if isinstance(code, str) or math.isfinite(code)
    )


def _convert_recorded(column: pd.Series, variable: VariableMetadata, scale: TimeScale | None) -> pd.Series:
    """Return a numeric `column` in the representation that `read_statistical` documents."""
    tag_mask = np.zeros(len(column), bool)
    if column.dtype.kind == "O":
        tag_mask = np.array([isinstance(cell, str) for cell in column], bool)
    values = column.astype(object).mask(tag_mask) if tag_mask.any() else column
    numbers = values.to_numpy(float, na_value=np.nan)
    if variable.storage == "float":
        numbers = to_shortest_decimals(numbers)
    observed = numbers[~np.isnan(numbers)]
    converted = pd.Series(numbers)
    if np.all((observed == np.rint(observed)) & (np.abs(observed) <= MAX_EXACT_INTEGER)):
        converted = converted.astype("Int64" if converted.hasnans else "int64")
    if scale:
        valid_numbers = np.where(scale.find_in_range(numbers), numbers, np.nan)
        times = scale.decode(valid_numbers)
        if not np.array_equal(scale.encode(times), valid_numbers, equal_nan=True):
            times = scale.decode_microseconds(valid_numbers)
        number_mask = (scale.encode(times) != numbers) & ~np.isnan(numbers)
        number_mask |= find_user_missing(numbers, variable)
        time_column = pd.Series(times).mask(number_mask)
        if number_mask.any():
            time_column = time_column.astype(object).mask(number_mask, converted.astype(object))
        converted = time_column
    if tag_mask.any():
        converted = converted.astype(object).where(converted.notna(), np.nan)
        converted[tag_mask] = [f".{tag}" for tag in column[tag_mask]]
    return converted
