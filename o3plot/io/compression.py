"""Decompression of files, with a limit on the decompressed size."""

import io
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from ..errors import InputError

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
# Tables typically compress by a factor of 5. A file is rejected only if it exceeds both limits.
_MAX_BYTES = 50 * 10**6
_MAX_RATIO = 100


def get_max_decompressed_size(raw: bytes) -> int:
    """Return the maximum allowed size in bytes of the content of the compressed file `raw`."""
    return max(_MAX_BYTES, _MAX_RATIO * len(raw))


def make_size_error(name: str, remedy: str) -> InputError:
    """Return the error for the file `name` exceeding the size limit. `remedy` ends the message."""
    return InputError(
        f"{name} unpacks to more than {_MAX_BYTES // 10**6} MB, and to more than {_MAX_RATIO} times its "
        f"size. If it really holds a table, {remedy}."
    )


def decompress_file(raw: bytes, name: str) -> tuple[bytes, str]:
    """Return the content of `raw`, decompressed if `name` requires it, and the extension of its format."""
    file = Path(name.lower())
    if file.suffix not in (*_COMPRESSORS, ".zip"):
        return raw, file.suffix
    try:
        if file.suffix == ".zip":
            archive = ZipFile(io.BytesIO(raw))
            member_names = [
                entry for entry in archive.namelist() if entry[-1] != "/" and "__MACOSX/" not in entry
            ]
            if len(member_names) != 1:
                raise ValueError(f"it holds {len(member_names)} files")
            stream = archive.open(member_names[0])
        else:
            member_names = [file.stem]
            stream = import_module(_COMPRESSORS[file.suffix]).open(io.BytesIO(raw))
        with stream:
            stream.seek(get_max_decompressed_size(raw))  # Seeking does not buffer the content.
            if not stream.read(1):
                stream.seek(0)
                return stream.read(), Path(member_names[0]).suffix.lower()
    except Exception as error:  # Error types differ by codec, and the codec may be unavailable.
        raise InputError(f"Could not read {name}: {error}. Unpack it with another program.") from error
    raise make_size_error(name, "unpack it first")
