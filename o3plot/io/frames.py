"""Conversion of in-memory tables to pandas DataFrames, and of extension dtypes to NumPy dtypes."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa

from ..errors import InputError, import_optional

_MAX_EXACT_INTEGER = 2**53  # of float64
_MASKED_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def to_dataframe(data: Any) -> pd.DataFrame:
    """Return a copy of a pandas, Arrow, Polars, Dask or array-like table as a DataFrame with its types."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return pd.DataFrame(data).copy()
    if hasattr(data, "column_names"):
        return _from_arrow(data)
    if type(data).__module__.startswith("polars"):  # Its own to_pandas would need pyarrow.
        table = data.to_frame() if hasattr(data, "to_frame") else data.lazy().collect()
        return pd.DataFrame({column.name: _from_polars(column) for column in table.get_columns()})
    if hasattr(data, "__dask_graph__"):
        return to_dataframe(data.compute())
    if hasattr(data, "__arrow_c_stream__"):
        pyarrow = import_optional("pyarrow", "parquet", "Reading an Arrow stream")
        stream = pyarrow.chunked_array(data)
        if pyarrow.types.is_struct(stream.type):
            return _from_arrow(pyarrow.Table.from_struct_array(stream))
        return to_dataframe(stream.to_pandas())
    if hasattr(data, "__dataframe__"):
        interchange = import_optional(
            "pyarrow.interchange", "parquet", "Reading the dataframe interchange protocol"
        )
        return _from_arrow(interchange.from_dataframe(data))
    try:
        return pd.DataFrame(dict(data) if isinstance(data, Mapping) else data, copy=True).infer_objects()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The data must be a DataFrame, a cases x variables array or a file's path; "
            f"this {type(data).__name__} is not a table ({error})."
        ) from None


def normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Apply `normalize_column` to every column. Return `frame` itself if no dtype changes."""
    normalized = frame
    for j, (_, column) in enumerate(frame.items()):
        if (converted := normalize_column(column)) is not column:
            normalized = frame.copy(deep=False) if normalized is frame else normalized
            normalized.isetitem(j, converted)
    return normalized


def normalize_column(column: pd.Series) -> pd.Series:
    """Convert an Arrow-backed, nullable or sparse column to the dtype that pandas uses by default.

    Any other column is returned itself, as are nullable integers that float64 would round.
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Series(dtype.categories)
        converted = normalize_column(categories)
        return column if converted is categories else column.cat.rename_categories(pd.Index(converted))
    if isinstance(dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(dtype, pd.StringDtype):
        return column.astype("str") if dtype.na_value is pd.NA else column
    if not isinstance(dtype, pd.ArrowDtype) and not isinstance(column.array, _MASKED_ARRAYS):
        return column
    if dtype.kind in "iub" and not column.hasnans:
        return column.astype(dtype.numpy_dtype)
    if dtype.kind in "iu" and column.astype(np.float64).abs().max() >= _MAX_EXACT_INTEGER:
        if not isinstance(dtype, pd.ArrowDtype):
            return column
        # astype("Int64") would round them, since it converts an Arrow array with nulls to float64 first.
        integers = pd.arrays.IntegerArray(column.fillna(0).to_numpy(), column.isna().to_numpy(copy=True))
        return pd.Series(integers, column.index, name=column.name)
    if dtype.kind in "iuf" or dtype == "null[pyarrow]":
        float_dtype = dtype.numpy_dtype if dtype.kind == "f" else np.float64
        values = column.to_numpy(float_dtype, na_value=np.nan)
    elif dtype.kind == "b":
        values = column.to_numpy(object, na_value=np.nan)
    else:
        values = pa.array(column.array).to_pandas().array
    return pd.Series(values, column.index, name=column.name)


def is_nullable(dtype: Any) -> bool:
    """Return whether `dtype` marks missing values with pd.NA, as the nullable and Arrow dtypes do."""
    return getattr(dtype, "na_value", None) is pd.NA


def cast_to_nullable(cells: pd.Series, dtype: Any) -> pd.Series:
    """Cast object `cells` to `dtype` or, if that would alter a value, to a wider dtype of its backend."""
    cells = cells.where(cells.notna(), None)
    if dtype.type is Decimal:
        cells = cells.map(lambda cell: Decimal(str(cell)) if isinstance(cell, Real) else cell)
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        converted = cells.astype(dtype)
        if dtype.kind not in "iu" or converted.dropna().tolist() == cells.dropna().tolist():
            return converted
    return cells.convert_dtypes(
        dtype_backend="pyarrow" if isinstance(dtype, pd.ArrowDtype) else "numpy_nullable"
    )


def is_default_index(index: pd.Index) -> bool:
    """Return whether `index` is unnamed and equals the row positions."""
    return index.names == [None] and index.equals(pd.RangeIndex(len(index)))


def _from_arrow(table: Any) -> pd.DataFrame:
    """Convert an Arrow `table`. Integers with nulls stay integers, since floats would merge long ids."""
    frame = table.to_pandas(integer_object_nulls=True)
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype == object and pd.api.types.infer_dtype(column) == "integer":
            frame.isetitem(j, pd.array(column.tolist()))
    return frame


def _from_polars(column: Any) -> pd.Series:
    """Convert a Polars `column` without pyarrow, preserving categories, integers and time zones."""
    dtype = column.dtype
    if dtype == pl.Enum:
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories.to_list(), ordered=True))
    if dtype == pl.Categorical:
        return pd.Series(column.to_list(), dtype="category")
    if dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if dtype.is_integer() and column.null_count():
        return pd.Series(pd.array(column.to_list(), "UInt64" if dtype == pl.UInt64 else "Int64"))
    values = pd.Series(column.to_numpy(), copy=True)
    if dtype == pl.Datetime and dtype.time_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return values
