"""The field types of the schema in `file_format.py`. Each serializes a value, and validates it on reading.

Dimensions have names, such as "cases". The first value with a dimension sets its size, and every later value
must have the same size.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter
from types import UnionType
from typing import Any

import numpy as np

type Sizes = dict[str, int]  # by dimension name


class CorruptionError(Exception):
    """Stored content violates the schema. The message names the field and the violation."""


def check_integrity(condition: object, message: str) -> None:
    """Raise CorruptionError with `message` unless `condition` is true."""
    if not condition:
        raise CorruptionError(message)


def _check_size(dimension: str | None, size: int, sizes: Sizes, field_path: str) -> None:
    """Check that `size` equals the known size of `dimension`, or record it if it is the first.

    Parameters
    ----------
    dimension : the dimension's name, or None to accept any size
    size : the length of the stored value
    sizes : the sizes seen so far; updated in place
    field_path : the value's location, for the error message
    """
    if dimension is not None:
        check_integrity(
            sizes.setdefault(dimension, size) == size,
            f"{field_path} has {size} {dimension} instead of {sizes[dimension]}",
        )


class FieldType(ABC):
    """The serialization and validation of one stored value."""

    def write(self, value: Any) -> Any:
        """Return `value` in a form that `archive.pack_archive` accepts."""
        return value

    @abstractmethod
    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        """Validate `stored` against `sizes` and return its value. `field_path` names it in errors."""


@dataclass
class Value(FieldType):
    """A value of `value_type`, stored unchanged. `dimension` names its length."""

    value_type: type | UnionType
    is_allowed: Callable[[Any], object] = lambda value: True
    dimension: str | None = None

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        check_integrity(isinstance(stored, self.value_type), f"{field_path} is of the wrong type")
        check_integrity(self.is_allowed(stored), f"{field_path} has an impossible value")
        if self.dimension is not None:
            _check_size(self.dimension, len(stored), sizes, field_path)
        return stored


@dataclass
class IndexInto(FieldType):
    """A zero-based index into `dimension`."""

    dimension: str

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        is_valid = isinstance(stored, Integral) and 0 <= int(stored) < sizes[self.dimension]
        check_integrity(is_valid, f"{field_path} is not one of the {self.dimension}")
        return int(stored)


@dataclass
class Array(FieldType):
    """An array whose dimensions `shape` names.

    With `index_into`, its elements are indices into that dimension, or -1 for padding if `is_padded`.
    """

    dtype: type
    shape: Sequence[str | None]
    index_into: str | None = None
    is_padded: bool = False

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        is_valid = isinstance(stored, np.ndarray) and np.issubdtype(stored.dtype, self.dtype)
        check_integrity(
            is_valid and stored.ndim == len(self.shape), f"{field_path} is of the wrong type or shape"
        )
        for dimension, size in zip(self.shape, stored.shape):
            _check_size(dimension, size, sizes, field_path)
        if self.index_into is not None and stored.size:
            is_in_range = int(stored.min()) >= -self.is_padded and int(stored.max()) < sizes[self.index_into]
            check_integrity(is_in_range, f"{field_path} points outside the {self.index_into}")
        return stored


@dataclass
class Nullable(FieldType):
    """A value of `field_type`, or None."""

    field_type: FieldType

    def write(self, value: Any) -> Any:
        return None if value is None else self.field_type.write(value)

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        return None if stored is None else self.field_type.read(stored, sizes, field_path)


@dataclass
class TupleOf(FieldType):
    """A tuple of values of the type `item`. `dimension` names its length."""

    item: FieldType
    dimension: str | None = None

    def write(self, value: Any) -> Any:
        return tuple(value) if isinstance(self.item, Value | IndexInto) else list(map(self.item.write, value))

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        check_integrity(isinstance(stored, list | tuple), f"{field_path} is not a list")
        _check_size(self.dimension, len(stored), sizes, field_path)
        return tuple(
            self.item.read(item, sizes, f"{field_path}[{index}]") for index, item in enumerate(stored)
        )


@dataclass
class Pair(FieldType):
    """A tuple of two values, each with its own type."""

    first: FieldType
    second: FieldType

    def write(self, value: Any) -> Any:
        return self.first.write(value[0]), self.second.write(value[1])

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        check_integrity(isinstance(stored, tuple) and len(stored) == 2, f"{field_path} is not a pair")
        return self.first.read(stored[0], sizes, field_path), self.second.read(stored[1], sizes, field_path)


@dataclass
class Converted(FieldType):
    """An object that `to_stored` and `from_stored` convert to and from a value of `field_type`."""

    field_type: FieldType
    to_stored: Callable[[Any], Any]
    from_stored: Callable[[Any], Any]

    def write(self, value: Any) -> Any:
        return self.field_type.write(self.to_stored(value))

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        value = self.field_type.read(stored, sizes, field_path)
        try:
            return self.from_stored(value)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise CorruptionError(f"{field_path} cannot be used") from error


def make_dict_type(key: FieldType, value: FieldType) -> FieldType:
    """Return the field type of a dict, which is stored as a list of (`key`, `value`) pairs."""
    return Converted(TupleOf(Pair(key, value)), lambda mapping: mapping.items(), dict)


class Record(FieldType):
    """An object that is stored as a dict.

    Parameters
    ----------
    factory : callable
        Builds the object, with the attributes as keyword arguments. A dotted attribute is passed by its last
        component, and a getter function's value by its stored key.
    local_dimension : str
        A dimension whose size each record of this type sets anew.
    **fields
        By stored key: its field type; or an attribute name (or getter function) and its field type.
    """

    def __init__(
        self,
        factory: Callable,
        local_dimension: str = "",
        /,
        **fields: FieldType | tuple[str | Callable[[Any], Any], FieldType],
    ) -> None:
        self.factory = factory
        self.local_dimension = local_dimension
        self.fields = {
            key: (key, field) if isinstance(field, FieldType) else field for key, field in fields.items()
        }

    def write(self, value: Any) -> Any:
        stored = {}
        for key, (attribute, field_type) in self.fields.items():
            get_value = attrgetter(attribute) if isinstance(attribute, str) else attribute
            stored[key] = field_type.write(get_value(value))
        return stored

    def read(self, stored: Any, sizes: Sizes, field_path: str) -> Any:
        check_integrity(isinstance(stored, dict), f"{field_path} is not a record")
        check_integrity(stored.keys() <= self.fields.keys(), f"{field_path} has an unknown key")
        sizes.pop(self.local_dimension, None)
        values = {}
        for key, (attribute, field_type) in self.fields.items():
            check_integrity(key in stored, f"{field_path}.{key} is missing")
            keyword = attribute.rpartition(".")[2] if isinstance(attribute, str) else key
            values[keyword] = field_type.read(stored[key], sizes, f"{field_path}.{key}")
        return self.factory(**values)
