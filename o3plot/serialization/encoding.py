"""Conversion of Python, NumPy and pandas values to and from JSON and plain arrays, for saved results.

None, booleans, integers, finite floats, strings and lists are native JSON. Any other value becomes an object
with one key, its type tag, whose value is the list of its encoded components: `{"tuple": [1, "a"]}`.
A file can only select among `_CODECS`. Files are kept for years, so a tag never changes its meaning, and none
depends on the memory layout of pandas or pyarrow.
"""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from math import isfinite
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas import arrays
lazy import pyarrow as pa

_JSON_SCALAR_TYPES = {str, int, bool, type(None)}
_get_interval_components = attrgetter("left", "right", "closed")


def encode_value(value: Any, array_store: dict[str, np.ndarray]) -> Any:
    """Return `value` in JSON-serializable form. Non-object arrays are added to `array_store` by name."""
    if type(value) in _JSON_SCALAR_TYPES or (type(value) is float and isfinite(value)):
        return value
    if isinstance(value, list):
        is_flat = _JSON_SCALAR_TYPES.issuperset(map(type, value))
        return value if is_flat else [encode_value(item, array_store) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        name = f"arrays/{len(array_store)}.npy"
        array_store[name] = np.asarray(value, order="C")
        return {"array": [name]}
    for tag, (types, get_components, _) in _CODECS.items():
        if isinstance(value, types) and (components := get_components(value)) is not None:
            return {tag: encode_value(list(components), array_store)}


def decode_value(node: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Return the value that `encode_value` encoded as `node`. `read_array` loads an array by its name."""
    if type(node) is list:
        is_flat = {list, dict}.isdisjoint(map(type, node))
        return node if is_flat else [decode_value(item, read_array) for item in node]
    if type(node) is dict:
        ((tag, components),) = node.items()
        return (
            read_array(*components)
            if tag == "array"
            else _CODECS[tag][2](*decode_value(components, read_array))
        )
    return node


def _to_plain_value(value: Any) -> Any:
    """Return the substitute for a `value` that no other codec handles: its text, if the class is unknown."""
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return np.asarray(value)
    if isinstance(value, str):
        return str.__str__(value)
    return int(value) if isinstance(value, int) else str(value)


def _build_series(index: pd.Index, name: Any, values: Any) -> pd.Series:
    return pd.Series(values, index, values.dtype, name, copy=False)


def _build_frame(index: pd.Index, names: pd.Index, columns: list[Any]) -> pd.DataFrame:
    rows = pd.RangeIndex(len(index))
    frame = pd.DataFrame({j: _build_series(rows, None, values) for j, values in enumerate(columns)}, rows)
    frame.index = index
    frame.columns = names
    return frame


def _build_index(values: Any, name: Any) -> pd.Index:
    return pd.Index(values, values.dtype, name=name, tupleize_cols=False)


def _build_time_index(values: Any, name: Any, frequency: str | None) -> pd.Index:
    """Return a DatetimeIndex or TimedeltaIndex of `values`, with `frequency` if pandas accepts it."""
    index = _build_index(values, name)
    try:
        return type(index)(index, freq=frequency)
    except ValueError:  # A custom calendar has no frequency string, and pandas may rename a frequency.
        return index


def _build_zoned_array(utc: np.ndarray, zone: dt.tzinfo) -> Any:
    """Return the `utc` times in `zone`, which is passed by name so that pandas uses its own tzinfo class."""
    return pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(getattr(zone, "key", zone)).array


def _get_zone_components(zone: dt.tzinfo) -> list[str] | None:
    """Return a list of the IANA name of `zone`, or None if it has no name."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo's and pytz's
        return [name]
    _, separator, name = getattr(zone, "_filename", "").rpartition("zoneinfo/")  # dateutil's
    return [name] if separator else None


def _build_string_array(cells: list[str | None], storage: str, na_value: Any) -> Any:
    """Return a pandas string array of `cells`, with Python storage if pyarrow is not installed."""
    storage = "pyarrow" if storage != "python" and find_spec("pyarrow") else "python"
    return pd.array(cells, pd.StringDtype(storage, na_value))


def _get_arrow_components(array: Any) -> list[Any]:
    """Return the values of `array` in a form that needs no pyarrow, and their type as an Arrow IPC schema."""
    values = pa.array(array)
    if pa.types.is_integer(values.type) or values.type in (pa.float32(), pa.float64(), pa.bool_()):
        plain_values = _build_nullable_array(
            np.array(values.fill_null(pa.scalar(0).cast(values.type))), array.isna()
        )
    elif pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
        plain_values = values.to_pandas().array
    else:
        plain_values = np.fromiter(values.to_pylist(), object, len(values))
    return [plain_values, pa.schema([("values", values.type)]).serialize().to_pybytes()]


def _build_arrow_array(plain_values: Any, schema: bytes) -> Any:
    """Return `plain_values` as an Arrow array of the type in `schema`, or unchanged if that fails."""
    if not find_spec("pyarrow"):
        return plain_values
    arrow_type = pa.ipc.read_schema(pa.py_buffer(schema)).field(0).type
    try:
        return arrays.ArrowExtensionArray(pa.array(plain_values, arrow_type))
    except pa.ArrowException:  # pyarrow cannot build every type from Python's values.
        return plain_values


def _build_nullable_array(values: np.ndarray, missing_mask: np.ndarray) -> Any:
    array_classes = {"b": arrays.BooleanArray, "f": arrays.FloatingArray}
    return array_classes.get(values.dtype.kind, arrays.IntegerArray)(values, missing_mask)


# By tag: the types that it encodes, a function from a value to its components (None defers to a later codec),
# and a function from the components to the value. The first match is used, so a subclass precedes its base.
_CODECS: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    # Containers
    "tuple": (tuple, list, lambda *items: items),
    "dict": (dict, lambda d: [list(d), list(d.values())], lambda *lists: dict(zip(*lists, strict=True))),
    "set": (set, partial(sorted, key=repr), lambda *items: set(items)),
    "frozenset": (frozenset, partial(sorted, key=repr), lambda *items: frozenset(items)),
    "objects": (
        np.ndarray,
        lambda array: [list(array.shape), array.ravel().tolist()],
        lambda shape, cells: np.fromiter(cells, object, len(cells)).reshape(shape),
    ),
    "frame": (
        pd.DataFrame,
        lambda df: [df.index, df.columns, [s.array for _, s in df.items()]],
        _build_frame,
    ),
    "series": (pd.Series, attrgetter("index", "name", "array"), _build_series),
    "range_index": (
        pd.RangeIndex,
        attrgetter("start", "stop", "step", "name"),
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi_index": (
        pd.MultiIndex,
        lambda index: [list(index.levels), list(index.codes), list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    "time_index": (
        pd.DatetimeIndex | pd.TimedeltaIndex,
        attrgetter("array", "name", "freqstr"),
        _build_time_index,
    ),
    "index": (pd.Index, attrgetter("array", "name"), _build_index),
    # Columns
    "categorical": (pd.Categorical, attrgetter("codes", "categories", "ordered"), pd.Categorical.from_codes),
    "strings": (
        arrays.StringArray | arrays.ArrowStringArray,
        lambda text: [text.to_numpy(object, na_value=None).tolist(), text.dtype.storage, text.dtype.na_value],
        _build_string_array,
    ),
    "zoned": (
        arrays.DatetimeArray,
        lambda times: times.tz and [times.tz_convert(None).to_numpy(), times.tz],
        _build_zoned_array,
    ),
    "periods": (
        arrays.PeriodArray,
        attrgetter("asi8", "freqstr"),
        lambda ordinals, frequency: pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).array,
    ),
    "intervals": (arrays.IntervalArray, _get_interval_components, arrays.IntervalArray.from_arrays),
    "sparse": (
        arrays.SparseArray,
        lambda array: [np.asarray(array.to_dense()), array.fill_value],
        lambda values, fill: arrays.SparseArray(values, fill_value=fill),
    ),
    "arrow": (arrays.ArrowExtensionArray, _get_arrow_components, _build_arrow_array),
    "nullable": (
        arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray,
        lambda array: [array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna()],
        _build_nullable_array,
    ),
    # Scalars
    "NA": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "numpy": (
        np.number | np.bool_ | np.datetime64,
        lambda value: [value.dtype.str, value.tobytes().hex()],
        lambda dtype, digits: np.frombuffer(bytes.fromhex(digits), dtype)[0],
    ),
    "float": (float, lambda value: [repr(float(value))], float),
    "complex": (complex, attrgetter("real", "imag"), complex),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "timestamp": (
        pd.Timestamp,
        lambda moment: [moment.to_datetime64(), moment.tz],
        lambda utc, zone: pd.Timestamp(utc, tz="UTC").tz_convert(zone),
    ),
    "pandas_timedelta": (pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "period": (pd.Period, attrgetter("ordinal", "freqstr"), lambda n, freq: pd.Period(ordinal=n, freq=freq)),
    "interval": (pd.Interval, _get_interval_components, pd.Interval),
    "datetime": (dt.datetime, lambda moment: [moment.date(), moment.timetz()], dt.datetime.combine),
    "date": (dt.date, lambda day: [day.isoformat()], dt.date.fromisoformat),
    "time": (
        dt.time,
        lambda time: [time.replace(tzinfo=None).isoformat(), time.tzinfo, time.fold],
        lambda text, zone, fold: dt.time.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    ),
    "timedelta": (dt.timedelta, attrgetter("days", "seconds", "microseconds"), dt.timedelta),
    "zone": (dt.tzinfo, _get_zone_components, ZoneInfo),
    "offset": (dt.tzinfo, lambda zone: [zone.utcoffset(None) or dt.timedelta(0)], dt.timezone),
    "plain": (object, lambda value: [_to_plain_value(value)], lambda value: value),
}
