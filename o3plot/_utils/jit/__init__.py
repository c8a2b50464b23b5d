"""Compilation with Numba, which is imported only when a kernel is first needed."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

import numpy as np
lazy import numba
lazy from numba.core import event
lazy from numba.extending import register_jitable

lazy from .disk_cache import CheckedCache

_COMPILATION_MESSAGE = "o3plot is compiling its fast routines, which takes up to 15 seconds."


def _get_arithmetic_options(fastmath: bool) -> dict[str, Any]:
    """Return Numba options that divide by zero as NumPy does and, with `fastmath`, may reorder sums."""
    return {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"} if fastmath else False}


def compile_kernel[F: Callable[..., Any]](function: F, fastmath: bool = False) -> F:
    """Return `function` as a kernel that compiles on first call, releases the GIL and is cached on disk."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(F, np.errstate(all="ignore")(function))  # Compiled arithmetic is silent too.
    _register_compilation_listener()
    compiled = numba.njit(nogil=True, **_get_arithmetic_options(fastmath))(function)
    # If no cache directory is writable, or Numba's internals have changed, each process compiles.
    with suppress(Exception):
        compiled._cache = CheckedCache(function)  # in place of the one that `cache=True` sets
    return cast(F, compiled)


def register_helper[F: Callable[..., Any]](function: F, fastmath: bool = False) -> F:
    """Make `function` callable from kernels. It compiles faster than a kernel, and stays plain Python."""
    return cast(F, register_jitable(**_get_arithmetic_options(fastmath))(function))


def compile_fastmath_kernel[F: Callable[..., Any]](function: F) -> F:
    """Return `function` as a kernel whose sums may be reordered, so that they can be vectorized."""
    return compile_kernel(function, fastmath=True)


def register_fastmath_helper[F: Callable[..., Any]](function: F) -> F:
    """Make `function` callable from kernels, and allow its sums to be reordered."""
    return register_helper(function, fastmath=True)


_compile_once = cache(compile_kernel)


def compile_if[F: Callable[..., Any]](should_compile: bool, function: F) -> F:
    """Return `function`, compiled if `should_compile`. Small jobs avoid the 0.5 s import of Numba."""
    return cast(F, _compile_once(function)) if should_compile else function


@cache
def _register_compilation_listener() -> None:
    """Register a listener that prints one message to stderr when the first o3plot function compiles."""

    class CompilationListener(event.Listener):
        has_printed = False  # Numba compiles under a lock, so two threads cannot both print.

        def on_start(self, event: Any) -> None:
            module_name = str(event.data["dispatcher"].py_func.__module__)
            if not self.has_printed and module_name.startswith("o3plot."):
                self.has_printed = True
                if sys.stderr is not None:
                    with suppress(OSError):
                        print(_COMPILATION_MESSAGE, file=sys.stderr)

        def on_end(self, event: Any) -> None:
            pass

    event.register("numba:compile", CompilationListener())
