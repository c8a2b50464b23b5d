"""Lookup of columns by name."""

from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from ..errors import InputError, format_unknown_name

Names = Hashable | Iterable[Hashable]  # one name or label, or several


def to_list(argument: Any, valid_names: Any = ()) -> list[Any]:
    """Return one name or several as a list. A tuple is one name if it is in `valid_names`."""
    is_scalar = isinstance(argument, str) or not isinstance(argument, Iterable)
    return (
        [argument]
        if is_scalar or (isinstance(argument, tuple) and argument in valid_names)
        else list(argument)
    )


def find_index(kind: str, name: object, names: Sequence[Hashable]) -> int:
    """Return the index of `name` in `names`. The command line passes text, so '3' also matches 3."""
    if name in names:
        return names.index(name)
    texts = list(map(str, names))
    if str(name) in texts:
        return texts.index(str(name))
    raise InputError(format_unknown_name(kind, name, names))


def find_indices(kind: str, argument: Names | None, names: Sequence[Hashable]) -> list[int]:
    """Return the indices of one name or several, without duplicates and in the order of `argument`."""
    if argument is None:
        return []
    return list(dict.fromkeys(find_index(kind, name, names) for name in to_list(argument, names)))


def match_columns(kind: str, key: Hashable, names: Sequence[Hashable]) -> list[int]:
    """Return the indices for `key`: a name, a pattern such as q*, a span such as q1:q20, or several."""
    if key not in names and str(key) not in map(str, names):
        if isinstance(key, tuple) or "," in str(key):
            subkeys = key if isinstance(key, tuple) else map(str.strip, str(key).split(","))
            return [j for subkey in subkeys for j in match_columns(kind, subkey, names)]
        if matches := [j for j, name in enumerate(names) if fnmatchcase(str(name), str(key))]:
            return matches
        if str(key).count(":") == 1:
            first, last = sorted(find_index(kind, end, names) for end in str(key).split(":"))
            return list(range(first, last + 1))
    return [find_index(kind, key, names)]


def expand_patterns(kind: str, argument: Names | None, names: Sequence[Hashable]) -> list[Hashable] | None:
    """Return the names that the names, patterns and spans in `argument` match; None if it is None."""
    if argument is None:
        return None
    return [names[index] for key in to_list(argument, names) for index in match_columns(kind, key, names)]
