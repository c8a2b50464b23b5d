"""A checksummed disk cache for Numba. Only this module uses Numba's internals, and it is optional.

Numba's validation misses a changed callee in another file, a corrupt file, and a stale file that a failed
write left under a new index. Such code would crash the interpreter, or give stale results.
"""

import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps

# Every file whose code or constants a kernel compiles.
_SOURCE_PATTERNS = (
    "_utils/jit/*.py",
    "detectors/**/*.py",
    "results/minimal.py",
    "screening/parameters.py",
    "stats/gaps.py",
)


@cache
def _compute_source_checksum() -> int:
    """Return the checksum of all source files that kernels depend on."""
    package = Path(__file__).parents[2]
    files = sorted(file for pattern in _SOURCE_PATTERNS for file in package.glob(pattern))
    return crc32(b"".join(file.read_bytes() for file in files))


def _compute_checksum(code: bytes, codegen: Any) -> int:
    """Return the checksum of the machine `code`, the sources, the Numba version and the target processor."""
    return crc32(code + repr((_compute_source_checksum(), numba.__version__, codegen.magic_tuple())).encode())


class _ChecksummedCacheImpl(CompileResultCacheImpl):
    """Stores a checksum with the machine code, and treats a mismatch as a cache miss."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        code = dumps(super().reduce(cres))
        return _compute_checksum(code, cres.codegen), code

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, code = payload
        if checksum != _compute_checksum(code, target_context.codegen()):
            return None
        return super().rebuild(target_context, pickle.loads(code))


class CheckedCache(FunctionCache):
    """A function cache in which a read error is a cache miss, and a write error is ignored."""

    _impl_class: Any = _ChecksummedCacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            overload = super().load_overload(sig, target_context)
            return overload if overload and overload.signature.args == tuple(sig) else None
        except Exception:  # A damaged pickle can raise anything. Reset the cache index.
            with suppress(Exception):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The disk is full, or a damaged index could not be replaced.
            super().save_overload(sig, data)
