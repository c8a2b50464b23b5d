"""The schema as a table, which users edit and store. Its column names and cell syntax are a stored format."""

import csv
import re
from collections.abc import Hashable
from os import PathLike
from typing import Any, get_args

import pandas as pd

from .._utils.formatting import format_list, format_name
from ..errors import InputError, format_unknown_name
from ..io.parsing.numbers import read_number
from ..io.queries import format_cell
from ..io.source import Source
from .columns import SWEPT_ROLES, ColumnSchema, Role, RoleSource, Schema
from .expressions import iter_operands, parse_expression, quote_name
from .names import find_index
from .rating_scales import get_rating_levels
from .valid_values import check_valid_values
from .variables import infer_kind

SchemaInput = pd.DataFrame | str | PathLike[str]

SCHEMA_COLUMNS = (
    "column",
    "role",
    "source",
    "evidence",
    "formula",
    "min",
    "max",
    "levels",
    "missing_codes",
    "required",
    "unique",
    "rules",
    "label",
)
_NO_CODES = "none"
_RESERVED_COLUMNS = ("required", "unique", "rules")  # part of the format, but no check reads them yet


def build_schema_frame(schema: Schema) -> pd.DataFrame:
    """Return one row per column. A cell that states nothing is None."""
    rows = [
        (
            entry.column,
            entry.role,
            entry.source,
            entry.evidence or None,
            entry.formula or None,
            entry.minimum,
            entry.maximum,
            _join_values(entry.levels),
            _NO_CODES if entry.missing_codes == () else _join_values(entry.missing_codes or ()),
            *[None] * len(_RESERVED_COLUMNS),
            entry.label or None,
        )
        for entry in schema.values()
    ]
    return pd.DataFrame(rows, columns=SCHEMA_COLUMNS, dtype=object)


def read_schema(source: Source, frame: pd.DataFrame) -> Schema:
    """Return the rows of a schema table, checked against `frame`. An error names the line of a bad entry."""
    cells = source.get_raw_frame(()).rename(columns=lambda name: str(name).strip().lower())
    if "column" not in cells and str(cells.index.name).lower() == "column":
        cells = cells.reset_index(names="column")
    if "column" not in cells:
        raise InputError(f"The schema has no heading 'column'; it has {format_list(list(cells), 13)}.")
    if unknown := [
        name for name in cells if name not in SCHEMA_COLUMNS and not name.startswith(("note", "comment"))
    ]:
        raise InputError(f"In the schema: {format_unknown_name('heading', unknown[0], SCHEMA_COLUMNS)}")
    schema: dict[Hashable, ColumnSchema] = {}
    for index, line in enumerate(cells.reindex(columns=SCHEMA_COLUMNS).astype(object).to_dict("records")):
        line = {heading: _clean_cell(cell) for heading, cell in line.items()}
        if all(cell is None for cell in line.values()):
            continue
        try:
            entry = _parse_line(line, frame)
            if entry.column in schema:
                raise InputError(f"{format_name(entry.column)} is described twice.")
            if entry.role == "time" and any(other.role == "time" for other in schema.values()):
                raise InputError("Only one column can be the time.")
        except InputError as error:
            location = f"Row {index}" if source.file_rows is None else f"Line {source.file_rows[index]}"
            raise InputError(f"{location} of the schema: {error}") from error
        schema[entry.column] = entry
    return schema


def _clean_cell(cell: Any) -> Any:
    """Return None for an empty cell, and text without the apostrophe that kept it from being a formula."""
    if isinstance(cell, str):
        return re.sub(r"^'(?=[-+=@])", "", cell) if cell.strip() else None
    return None if pd.isna(cell) is True else cell


def _parse_line(line: dict[Any, Any], frame: pd.DataFrame) -> ColumnSchema:
    """Return the entry for one line of cells by heading."""
    names = frame.columns.tolist()
    if line["column"] is None:
        raise InputError("It names no column.")
    spelling = line["column"] if line["column"] in names else format_cell(line["column"])
    name = names[find_index("column", spelling, names)]
    role = _parse_choice("role", line["role"], get_args(Role.__value__))
    formula = re.sub(rf"^({re.escape(quote_name(name))})?\s*=\s*", "", format_cell(line["formula"]))
    if filled := [heading for heading in _RESERVED_COLUMNS if line[heading] is not None]:
        raise InputError(f"{filled[0]} must be empty, since this version of o3plot would not check it.")
    codes = format_cell(line["missing_codes"])
    entry = ColumnSchema(
        column=name,
        role=role or ("derived" if formula else None),
        source=_parse_choice("source", line["source"], get_args(RoleSource.__value__)) or "declared",
        evidence=format_cell(line["evidence"]),
        formula=formula if role in (None, "derived") else "",
        minimum=_parse_value(line["min"]),
        maximum=_parse_value(line["max"]),
        levels=_split_values(format_cell(line["levels"]), pd.api.types.is_string_dtype(frame[name])),
        missing_codes=() if codes.lower() == _NO_CODES else _split_values(codes) or None,
        label=format_cell(line["label"]),
    )
    if formula and not entry.formula and entry.source == "declared":
        raise InputError(f"{format_name(name)} has a formula, so its role must be derived, not {role}.")
    _check_entry(entry, frame)
    return entry


def _check_entry(entry: ColumnSchema, frame: pd.DataFrame) -> None:
    """Raise InputError if the entry contradicts itself or the kind of its column."""
    column = frame[entry.column]
    name = format_name(entry.column)
    if entry.levels and (entry.minimum is not None or entry.maximum is not None):
        raise InputError(f"{name} has both levels and a range. Give one of them.")
    if entry.role == "derived" and not entry.formula:
        raise InputError(f"{name} is derived, but has no formula. To leave it unchecked, make it ignored.")
    if entry.formula:
        operands = list(iter_operands(parse_expression(entry.formula, frame.columns)))
        if not operands or (entry.column, False) in operands:
            raise InputError(f"The formula of {name} must use other columns, and not itself.")
        for member in dict.fromkeys([entry.column, *(operand.column for operand in operands)]):
            if frame[member].notna().any() and infer_kind(frame[member], True) != "number":
                raise InputError(f"A formula takes numbers, and {format_name(member)} does not hold them.")
    if entry.role in SWEPT_ROLES and column.notna().any() and infer_kind(column, True) in ("category", None):
        if entry.role == "measurement":
            raise InputError(f"{name} holds text, so it cannot be a measurement.")
        if not entry.levels and not get_rating_levels(column):
            raise InputError(f"{name} is a rating in words: list its levels, from lowest to highest.")
    if entry.valid_rule is not None and column.notna().any():
        check_valid_values(column, entry.valid_rule)


def _parse_choice(heading: str, cell: object, choices: tuple[str, ...]) -> Any:
    """Return one of `choices`, or None for an empty cell."""
    text = format_cell(cell).lower()
    if text and text not in choices:
        raise InputError(format_unknown_name(heading, text, choices))
    return text or None


def _parse_value(cell: Any) -> Any:
    """Return a number for text that spells one in the usual way, so that a level such as 007 stays text."""
    if not isinstance(cell, str) or re.match(r"\s*0\d", cell):
        return cell
    if re.fullmatch(r"\s*-?[0-9]{1,30}\s*", cell):
        return int(cell)
    number = read_number(cell)
    if number is None or number != number:
        return cell.strip()
    return int(number) if number.is_integer() else number


def _split_values(text: str, is_text: bool = False) -> tuple[Any, ...]:
    """Return the values of a list that semicolons, or else commas, separate. Quotes protect either.

    With `is_text`, they stay text, so that the levels 1.1 and 1.10 differ.
    """
    delimiter = ";" if ";" in re.sub(r'"[^"]*"', "", text) else ","
    items = next(csv.reader([" ".join(text.splitlines())], delimiter=delimiter, skipinitialspace=True))
    return tuple(item.strip() if is_text else _parse_value(item) for item in items if item.strip())


def _join_values(values: tuple[Any, ...]) -> str | None:
    """Return the text that `_split_values` reads back, or None for no values."""
    texts = [format_cell(value) for value in values]
    quoted = ['"' + text.replace('"', '""') + '"' if re.search('[;,"]', text) else text for text in texts]
    return "; ".join(quoted) or None
