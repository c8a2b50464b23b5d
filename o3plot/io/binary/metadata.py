"""What an SPSS, Stata or Parquet file declares besides its cells. Saved results store it as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field, is_dataclass
from types import UnionType
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

import pandas as pd

from ...errors import InputError

Code = int | float | str
ValueLabels = tuple[tuple[Code, str], ...]


@dataclass(frozen=True)
class VariableMetadata:
    """One variable of an SPSS or Stata file.

    Attributes
    ----------
    storage : str or None
        The storage type. SPSS has only "double" and "string".
    width : int
        The declared width of a string variable in bytes; otherwise 0.
    label : str
        The variable label.
    label_set : str
        The key of the variable's value labels in `FileMetadata.label_sets`.
    missing_ranges : tuple of (low, high)
        SPSS's user-missing values, both ends included. A single code has `low == high`; None is an open end.
    display_format : str
        Such as "F8.2" or "%td". It also defines the unit of a date or time.
    display_width, measure, alignment
        SPSS's column width, measurement level and alignment.
    attributes : str
        SPSS's custom attributes and role, in the file's own syntax.
    """

    storage: Literal["int8", "int16", "int32", "float", "double", "string", "strL"] | None = None
    width: int = 0
    label: str = ""
    label_set: str = ""
    missing_ranges: tuple[tuple[Code | None, Code | None], ...] = ()
    display_format: str = ""
    display_width: int = 0
    measure: Literal["unknown", "nominal", "ordinal", "scale"] = "unknown"
    alignment: Literal["unknown", "left", "center", "right"] = "unknown"
    attributes: str = ""


@dataclass(frozen=True)
class ResponseSet:
    """An SPSS multiple response set."""

    name: str
    kind: str  # as in the file: "C " for categories; "D", "E 1 " or "E 11 " for dichotomies
    counted_value: str
    label: str
    members: tuple[str, ...]


@dataclass(frozen=True)
class FileMetadata:
    """The declarations of one file.

    Attributes
    ----------
    file_format : "spss", "stata" or "parquet"
        The format that was read.
    label, notes
        The file label, and SPSS's document lines or Stata's dataset notes.
    variables : dict of VariableMetadata by column name
        Empty for Parquet.
    label_sets : dict of (code, label) pairs by name
        Value labels. Stata's extended missing values are the codes ".a" to ".z".
    weight : str
        The name of SPSS's weight variable.
    response_sets : tuple of ResponseSet
        SPSS's multiple response sets.
    attributes, variable_sets : str
        SPSS's file attributes and variable sets, in the file's own syntax.
    characteristics : tuple of (variable, name, text)
        Stata's characteristics, which include all notes and the `tsset` and `svyset` settings.
    arrow_schema : str
        Parquet's Arrow schema with its key-value metadata, in the IPC format, base64-encoded.
    nan_columns : tuple of str
        The Parquet columns that contain NaN as a value distinct from null.
    """

    file_format: Literal["spss", "stata", "parquet"]
    label: str = ""
    notes: tuple[str, ...] = ()
    variables: dict[str, VariableMetadata] = field(default_factory=dict)
    label_sets: dict[str, ValueLabels] = field(default_factory=dict)
    weight: str = ""
    response_sets: tuple[ResponseSet, ...] = ()
    attributes: str = ""
    variable_sets: str = ""
    characteristics: tuple[tuple[str, str, str], ...] = ()
    arrow_schema: str = ""
    nan_columns: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as dicts, lists, strings, finite numbers and None."""
        return json.loads(json.dumps(asdict(self), allow_nan=False))

    @classmethod
    def from_dict(cls, fields: object) -> Self:
        """Invert `to_dict`. An unknown field or a value of the wrong type raises InputError."""
        return _parse_value(fields, cls, "metadata")

    def get_variable(self, name: str) -> VariableMetadata:
        """Return the declarations of column `name`, or the defaults if the file had no such column."""
        return self.variables.get(name, VariableMetadata())

    def get_value_labels(self, name: str) -> ValueLabels:
        return self.label_sets.get(self.get_variable(name).label_set, ())


class BinaryTable(NamedTuple):
    """The contents of an SPSS, Stata or Parquet file."""

    frame: pd.DataFrame  # for analysis: declared missing codes are NaN
    recorded: pd.DataFrame  # for writing: the same rows and columns, with every code and value as recorded
    metadata: FileMetadata
    notes: tuple[str, ...] = ()  # on what the reader assumed


def _parse_value(value: Any, annotation: Any, field_path: str) -> Any:
    """Convert the JSON `value` to the type `annotation`. `field_path` names it in the error message."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if isinstance(annotation, type) and is_dataclass(annotation) and isinstance(value, dict):
        hints = get_type_hints(annotation)
        if unknown_keys := value.keys() - hints.keys():
            raise InputError(f"{field_path} has the unknown field {unknown_keys.pop()!r}.")
        fields = {key: _parse_value(item, hints[key], f"{field_path}.{key}") for key, item in value.items()}
        try:
            return annotation(**fields)
        except TypeError as error:
            raise InputError(f"{field_path} is incomplete: {error}.") from None
    if origin is dict and isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _parse_value(item, arguments[1], f"{field_path}.{key}") for key, item in value.items()}
    if origin is tuple and isinstance(value, list):
        item_types = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        if len(item_types) == len(value):
            return tuple(_parse_value(item, hint, field_path) for item, hint in zip(value, item_types))
    if _matches_scalar(value, annotation):
        return value
    raise InputError(f"{field_path} has the invalid value {value!r:.60}.")


def _matches_scalar(value: object, annotation: Any) -> bool:
    if isinstance(annotation, UnionType):
        return any(_matches_scalar(value, member) for member in get_args(annotation))
    if get_origin(annotation) is Literal:
        return value in get_args(annotation)
    return type(value) is annotation and (not isinstance(value, float) or math.isfinite(value))
