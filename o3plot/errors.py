"""The package's exceptions, and the argument checks that raise them."""

import functools
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from typing import Any

from ._utils.formatting import format_list


class InputError(ValueError):
    """The data, a file or an option cannot be used as given. The message names the cause."""


class OptionError(InputError, TypeError):
    """A keyword that the function does not have."""


class MissingExtraError(InputError, ImportError):
    """An optional dependency is needed but not installed."""


class DetectorError(RuntimeError):
    """A user's own detector failed. The message names the subset."""


def format_unknown_name(kind: str, value: object, valid_values: Iterable[object]) -> str:
    """Return the error message for an unknown `value` of this `kind`, with the closest of `valid_values`."""
    names = {str(name).casefold(): name for name in valid_values}
    close_matches = get_close_matches(str(value).casefold(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {names[close_matches[0]]!r}?" if close_matches else ""
    choices = f" Choose from {format_list(list(names.values()), max_items=16)}." if names else ""
    return f"Unknown {kind} {value!r}.{hint}{choices}"


def check_choice(kind: str, value: object, valid_values: Iterable[object]) -> None:
    """Raise InputError unless `value` is one of `valid_values`. `kind` names it in the message."""
    choices = list(valid_values)
    if value not in choices:
        raise InputError(format_unknown_name(kind, value, choices))


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Raise InputError unless `value`, of the parameter `name`, is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, {minimum} or more; got {value!r}.")


def check_options(keywords: Iterable[str], valid_names: Iterable[str]) -> None:
    """Raise OptionError for the first of `keywords` that is not in `valid_names`."""
    names = [name for name in valid_names if name != "self"]
    for name in keywords:
        if name not in names:
            raise OptionError(format_unknown_name("option", name, names))


def validate_keywords[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` so that an unknown keyword raises OptionError with the closest valid one."""
    code = function.__code__  # inspect.signature would evaluate the annotations, and their lazy imports.
    valid_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        check_options(kwargs, valid_names)
        return function(*args, **kwargs)

    return wrapper


def import_optional(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or raise MissingExtraError naming the `purpose` and the `extra` to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f'In your o3plot checkout, run: pip install ".[{extra}]"'
        ) from error
