"""Memoization in an object's own `memo` dictionary, so that cached values are freed with the object."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import Any


def memoize[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Cache the results of `function` in the `memo` of its first argument, keyed by all other arguments."""
    signature = inspect.signature(function, annotation_format=Format.STRING)

    @wraps(function)
    def memoized(*args: Any, **kwargs: Any) -> R:
        if len(args) < len(signature.parameters):  # A default or a keyword gives the same key as a position.
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
            kwargs = bound.kwargs
        cache = args[0].memo
        key = (function.__module__, function.__qualname__, args[1:], tuple(kwargs.items()))
        if key not in cache:
            cache[key] = function(*args, **kwargs)
        return cache[key]

    return memoized
