"""Replacement of individual cells of a table, preserving its other cells and dtypes."""

import datetime as dt
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
import pandas as pd

from .frames import cast_to_nullable, is_nullable
from .layout import Layout
from .source import Source
from .text.cell_format import ColumnFormat

type CellUpdates = Mapping[Hashable, Mapping[int, object]]  # by column and row; None empties the cell
_MAX_EXACT_INTEGER = 2**53  # in a float64


def apply_cell_updates(source: Source, updates: CellUpdates) -> Source:
    """Return `source` with `updates` applied to both its parsed and its raw cells."""
    if not updates:
        return source
    frame = source.frame.copy()
    for name, cells in updates.items():
        frame[name] = _infer_dtype(_replace_cells(frame[name], cells))
    read_cells = source.read_raw_cells and partial(
        _read_updated_cells, source.read_raw_cells, updates, source.layout
    )
    return replace(source, frame=frame, read_raw_cells=read_cells)


def _read_updated_cells(
    read_cells: Callable[[], pd.DataFrame], updates: CellUpdates, layout: Layout | None
) -> pd.DataFrame:
    """Return the raw cells after `updates`. In a text column, a new value takes the column's format."""
    table = read_cells()
    for name, cells in updates.items():
        column = table[name]
        if layout and (layout.dialect or isinstance(column.dtype, pd.StringDtype)):
            format_value = ColumnFormat(column, layout.decimal).format_value
            cells = {row: None if pd.isna(cell) else format_value(cell) for row, cell in cells.items()}
        table[name] = _replace_cells(column, cells)
    return table


def _replace_cells(column: pd.Series, cells: Mapping[int, object]) -> pd.Series:
    """Return `column` with new `cells`, in its dtype or the nearest one that holds every cell exactly."""
    values = column.astype(object).to_numpy(copy=True)
    holds_dates = column.dtype == object and pd.api.types.infer_dtype(column) == "date"
    for row, cell in cells.items():
        if holds_dates and isinstance(cell, dt.datetime) and cell is not pd.NaT and cell.time() == dt.time():
            cell = cell.date()
        values[row] = np.nan if cell is None else cell
    changed = pd.Series(values, column.index, object)
    dtype = column.dtype
    if is_nullable(dtype):
        return cast_to_nullable(changed, dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        new_categories = [
            cell for cell in dict.fromkeys(cells.values()) if cell not in (None, *dtype.categories)
        ]
        return changed.astype(column.cat.add_categories(new_categories).dtype)
    if dtype.kind in "iub":
        return _restore_integers(changed, dtype)
    if dtype.kind == "f" and any(isinstance(cell, str) for cell in cells.values()):
        return changed
    return changed.astype(dtype)


def _restore_integers(cells: pd.Series, dtype: np.dtype) -> pd.Series:
    """Cast object `cells` to `dtype` or a wider one, never via floats, which round large integers."""
    if not all(isinstance(cell, Integral | np.bool_) for cell in cells.dropna()):
        return _infer_dtype(cells)
    if cells.hasnans:
        dtype = pd.array(np.empty(0, dtype)).dtype
    values = cells.where(cells.notna(), None).tolist()
    for candidate in (dtype, "Int64" if cells.hasnans else "int64"):
        with suppress(OverflowError, TypeError, ValueError):  # A new value is outside the dtype's range.
            return pd.Series(pd.array(values, candidate), cells.index)
    return cells


def _infer_dtype(cells: pd.Series) -> pd.Series:
    """Infer the dtype of object `cells`, unless that would round a large integer."""
    if cells.dtype != object:
        return cells
    inferred = cells.where(cells.notna(), np.nan).infer_objects()
    if inferred.dtype.kind == "f" and any(
        isinstance(cell, Integral) and abs(int(cell)) > _MAX_EXACT_INTEGER for cell in cells
    ):
        return cells
    return inferred
