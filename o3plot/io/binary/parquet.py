"""Reading and writing Parquet files, with their Arrow types and key-value metadata."""

import base64
import datetime
import io
import json
import re
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from ...errors import InputError, import_optional
from ..frames import is_default_index, to_dataframe
from .metadata import BinaryTable, FileMetadata
from .stored_columns import (
    check_no_missing_codes,
    check_unique_names,
    convert_column,
    find_float32_values,
    move_index_to_columns,
    to_shortest_decimals,
)

SUFFIXES = (".parquet", ".pq")
_TYPE_GROUPS = {
    "number": r"u?int\d|halffloat|float|double|decimal",
    "string": r"(large_)?string",
    "binary": r"(large_|fixed_size_)?binary",
    "local time": r"date|timestamp",
    "time of day": r"time\d",
    "duration": r"duration",
}
_CONVERSION_ERRORS = (ValueError, TypeError, OverflowError, NotImplementedError)  # Arrow's derive from these.


def read_parquet(raw: bytes, name: str) -> BinaryTable:
    """Read the Parquet file `raw`. `name` is for error messages.

    `recorded` differs from `frame` only in columns that pandas' own conversion alters, such as floats
    with both NaN and null, or lists of integers with nulls.
    """
    parquet = import_optional("pyarrow.parquet", "parquet", "Reading Parquet")
    try:
        table = parquet.ParquetFile(io.BytesIO(raw)).read()
        frame = to_dataframe(table)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Could not read {name}: {error}") from error
    index_fields = _get_index_fields(table.schema)
    data_fields = [pair for pair in zip(table.column_names, table.columns) if pair[0] not in index_fields]
    recorded = frame.copy()
    nan_columns = []
    for index, (field_name, array) in enumerate(data_fields):
        column = frame.iloc[:, index]
        if pa.types.is_floating(array.type):
            if column.isna().sum() == array.null_count:
                continue
            nan_columns.append(field_name)
            if not array.null_count:
                continue
        elif column.dtype != object and not isinstance(column.dtype, pd.CategoricalDtype):
            continue
        recorded.isetitem(index, _convert_recorded(column, array))
    schema = base64.b64encode(table.schema.serialize().to_pybytes()).decode()
    return BinaryTable(
        frame, recorded, FileMetadata("parquet", arrow_schema=schema, nan_columns=tuple(nan_columns))
    )


def _get_index_fields(schema: Any) -> list[Any]:
    """Return pandas' index levels: the name of a field, or a dict that describes a RangeIndex."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return [level for level in levels if isinstance(level, dict) or level in schema.names]


def _convert_recorded(column: pd.Series, array: Any) -> pd.Series:
    """Return `column` if it converts back to `array`, and otherwise a representation that does."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if not pa.types.is_floating(array.type) and not pa.types.is_nested(array.type):
        with suppress(*_CONVERSION_ERRORS):
            if pa.chunked_array([pa.array(column, array.type)]).equals(array):
                return column
    with suppress(*_CONVERSION_ERRORS):
        cells = array.to_pylist()
        rebuilt = pa.chunked_array([pa.array(cells, array.type)])
        if pa.types.is_floating(array.type) or rebuilt.equals(array):
            if array.type == pa.float32():
                decimals = to_shortest_decimals(array.to_numpy()).tolist()
                cells = [None if cell is None else decimal for cell, decimal in zip(cells, decimals)]
            return pd.Series(cells, column.index, object)
    return pd.Series(pd.arrays.ArrowExtensionArray(array), column.index)


def encode_parquet(frame: pd.DataFrame, metadata: FileMetadata | None) -> bytes:
    """Return `frame` as a Parquet file. A column keeps its type in `metadata` if every value fits it."""
    parquet = import_optional("pyarrow.parquet", "parquet", "Writing Parquet")
    buffer = io.BytesIO()
    try:
        check_unique_names([str(name) for name in frame.columns])
        if metadata and metadata.arrow_schema:
            table = _restore_table(frame, metadata)
        else:
            table = _infer_table(frame, metadata)
        parquet.write_table(table, buffer)
    except (*_CONVERSION_ERRORS, pa.ArrowException) as error:
        raise InputError(f"Cannot write a .parquet file: {error}") from None
    return buffer.getvalue()


def _infer_table(frame: pd.DataFrame, metadata: FileMetadata | None) -> Any:
    """Convert a table that has no Arrow schema. SPSS and Stata labels become key-value metadata."""
    frame = move_index_to_columns(frame, metadata) if metadata else frame.copy(deep=False)
    frame.attrs = {}  # Arrow would store them, and they identify the input file.
    for index, (name, column) in enumerate(frame.items()):
        if metadata and metadata.get_variable(str(name)).storage:
            check_no_missing_codes(convert_column(name, column, metadata, metadata.file_format))
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        elif isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex | pd.PeriodIndex):
            column = column.cat.rename_categories(str)  # Arrow has no dictionary of extension types.
        frame.isetitem(index, column)
        if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
            array = _infer_array(column, str(name))
            if column.dtype == object or not pa.types.is_dictionary(array.type):
                frame.isetitem(index, pd.arrays.ArrowExtensionArray(array))
    if not all(isinstance(name, str) for name in frame.columns) and frame.columns.dtype == object:
        frame.columns = frame.columns.map(str)
    table = pa.Table.from_pandas(frame, preserve_index=not is_default_index(frame.index))
    pandas_metadata = table.schema.pandas_metadata
    for entry in pandas_metadata["columns"]:
        if entry["numpy_type"].endswith("[pyarrow]"):  # pandas cannot parse every such dtype name.
            entry["numpy_type"] = "object"
    key_values = {"pandas": json.dumps(pandas_metadata)}
    if metadata:
        key_values["o3plot"] = json.dumps(metadata.to_dict())
    return table.replace_schema_metadata(key_values)


def _restore_table(frame: pd.DataFrame, metadata: FileMetadata) -> Any:
    """Convert a table that was read from Parquet, with the field order, types and metadata of that file."""
    try:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata.arrow_schema)))
    except (ValueError, OSError) as error:
        raise InputError(f"the stored Arrow schema is corrupt ({error}).") from None
    index_columns, index_levels = _split_index(frame.index, _get_index_fields(schema))
    columns = {str(name): column for name, column in frame.items()}
    check_unique_names([*columns, *index_columns])
    names = list(columns)
    for name in sorted(index_columns, key=lambda name: _find_field_index(schema, name)):
        names.insert(_find_field_index(schema, name) if name in schema.names else len(names), name)
    columns |= index_columns
    fields = []
    arrays = []
    unchanged_names = set()
    for name in names:
        field = schema.field(name) if name in schema.names else pa.field(name, pa.null())
        array = _cast_array(columns[name], field, name in metadata.nan_columns)
        if name in schema.names and array.type == field.type:
            unchanged_names.add(name)
        fields.append(field.with_type(array.type).with_nullable(field.nullable or array.null_count > 0))
        arrays.append(array)
    key_values = dict(schema.metadata or {})
    if pandas_metadata := schema.pandas_metadata:
        entries = {entry.get("field_name", entry["name"]): entry for entry in pandas_metadata["columns"]}
        for name in set(names) - unchanged_names:  # The recorded pandas dtype no longer applies.
            entry = entries.get(name, {"name": name, "field_name": name})
            entries[name] = entry | {"pandas_type": "object", "numpy_type": "object", "metadata": None}
            if name in index_columns and name not in schema.names:
                entries[name]["name"] = frame.index.name
        pandas_metadata["columns"] = [entries[name] for name in names if name in entries]
        pandas_metadata["index_columns"] = index_levels
        if pandas_metadata != schema.pandas_metadata:
            key_values[b"pandas"] = json.dumps(pandas_metadata).encode()
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, key_values or None))


def _find_field_index(schema: Any, name: str) -> int:
    return schema.names.index(name) if name in schema.names else len(schema)


def _split_index(index: pd.Index, levels: list[Any]) -> tuple[dict[str, pd.Series], list[Any]]:
    """Return the index levels to store as fields, and pandas' description of the index.

    `levels` is the description in the input file.
    """
    if len(levels) == index.nlevels and all(isinstance(level, str) for level in levels):
        if not (isinstance(index, pd.RangeIndex) and index.name is None and not levels[0].startswith("__")):
            return {name: pd.Series(index.get_level_values(i)) for i, name in enumerate(levels)}, levels
        return {}, []  # The caller has reset the index.
    description = levels[0] if len(levels) == 1 and isinstance(levels[0], dict) else None
    if description and index.equals(
        pd.RangeIndex(description["start"], description["stop"], description["step"])
    ):
        return {}, levels
    is_default = description is None or (description["start"], description["step"]) == (0, 1)
    if is_default_index(index) or (is_default and index.names == [None] and index.dtype.kind == "i"):
        return {}, [
            {"kind": "range", "name": None, "start": 0, "stop": len(index), "step": 1}
        ] if levels else []
    names = [f"__index_level_{i}__" if name is None else str(name) for i, name in enumerate(index.names)]
    return {name: pd.Series(index.get_level_values(i)) for i, name in enumerate(names)}, names


def _cast_array(column: pd.Series, field: Any, keep_nan: bool) -> Any:
    """Return `column` with the type of `field` if every value fits, and otherwise with a type that does."""
    target = field.type
    if column.dtype == object and (pa.types.is_nested(target) or isinstance(target, pa.BaseExtensionType)):
        with suppress(*_CONVERSION_ERRORS):
            return pa.array([None if _is_missing(cell) else cell for cell in column], target)
    if pa.types.is_decimal(target) and column.dtype.kind in "Oiuf":
        column = column.astype(object).map(_convert_decimal, "ignore")
    array = _infer_array(column, field.name)
    if pa.types.is_null(array.type) and keep_nan:
        array = array.cast(target)
    if keep_nan and pa.types.is_floating(array.type) and not isinstance(column.dtype, pd.ArrowDtype):
        null_mask = np.array([cell is None or cell is pd.NA for cell in column.tolist()], bool)
        array = pa.array(array.to_numpy(zero_copy_only=False), mask=null_mask)
    if array.type == target:
        return array
    if array.null_count == len(array) and not pa.types.is_null(target):
        return pa.nulls(len(array), target)
    if target == pa.float32() and pa.types.is_floating(array.type):
        fits = find_float32_values(array.to_numpy(zero_copy_only=False)).all()
        return array.cast(target) if fits else array
    if (
        _classify_type(target) != "string"
        and _classify_type(array.type) == "string"
        and column.dtype == object
    ):
        texts = [cell for cell in column if isinstance(cell, str)]
        if len(texts) < column.count() and not pa.types.is_null(target):
            raise InputError(
                f"column {field.name!r} has the type {target} but contains the string {texts[0]!r:.60}."
            )
    if _classify_type(array.type) == _classify_type(target):
        with suppress(*_CONVERSION_ERRORS):
            source = array
            if pa.types.is_dictionary(target) and not pa.types.is_dictionary(array.type):
                source = array.cast(target.value_type).dictionary_encode()
            cast = source.cast(target)
            if cast.cast(array.type).to_pylist() == array.to_pylist():  # A cast may truncate.
                return cast
    return array


def _classify_type(arrow_type: Any) -> str:
    """Return the name of the group of types within which a cast keeps the meaning of a value."""
    if pa.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    if pa.types.is_timestamp(arrow_type) and arrow_type.tz:
        return "instant"
    for group, pattern in _TYPE_GROUPS.items():
        if re.match(pattern, str(arrow_type)):
            return group
    return str(arrow_type)


def _is_missing(cell: object) -> bool:
    return pd.api.types.is_scalar(cell) and pd.isna(cell)


def _convert_decimal(cell: object) -> object:
    return Decimal(str(cell)) if isinstance(cell, Real) and not isinstance(cell, bool) else cell


def _infer_array(column: pd.Series, name: str) -> Any:
    """Return `column` as an exact Arrow array. Scalars among strings become strings."""
    if column.dtype != object:
        try:
            array = pa.array(column)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        except _CONVERSION_ERRORS:
            column = column.astype(object)  # For example, categories of mixed types.
    cells = [None if _is_missing(cell) else cell for cell in column]
    observed = [cell for cell in cells if cell is not None]
    if any(isinstance(cell, str) for cell in observed) and all(map(pd.api.types.is_scalar, observed)):
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    if observed and all(isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in observed):
        return _infer_numbers(cells, name)
    if any(isinstance(cell, datetime.datetime) for cell in observed):
        cells = [pd.Timestamp(cell) if isinstance(cell, datetime.date) else cell for cell in cells]
        observed = [cell for cell in cells if cell is not None]
    try:
        if observed and all(isinstance(cell, pd.Timestamp | pd.Timedelta) for cell in observed):
            inferred = pd.Series(cells)  # Arrow alone would truncate nanoseconds.
            if inferred.dtype != object:
                return pa.array(inferred)
        array = pa.array(cells)
    except _CONVERSION_ERRORS as error:
        raise InputError(f"column {name!r} has no single Arrow type ({error}).") from None
    if pa.types.is_temporal(array.type):
        for cell, stored in zip(cells, array.to_pylist()):
            if cell != stored:
                raise InputError(
                    f"column {name!r} contains {cell!r}, which {array.type} cannot store exactly."
                )
    return array


def _infer_numbers(cells: list[Any], name: str) -> Any:
    """Return numbers and None as 64-bit integers, floats or decimals: the first type that is exact."""
    observed = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, Integral) for cell in observed):
        for arrow_type in (pa.int64(), pa.uint64()):
            with suppress(*_CONVERSION_ERRORS):
                return pa.array([None if cell is None else int(cell) for cell in cells], arrow_type)
    elif not any(
        isinstance(cell, Decimal) or (isinstance(cell, Integral) and float(cell) != int(cell))
        for cell in observed
    ):
        return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    try:
        return pa.array([_convert_decimal(cell) for cell in cells])
    except _CONVERSION_ERRORS as error:
        raise InputError(
            f"column {name!r} has numbers that no Arrow type can store exactly ({error})."
        ) from None
