"""The container of a saved result: a zip of one JSON manifest and the NumPy arrays that it names.

`manifest.json` is `{"format": "o3plot", "version": ..., "content": ...}`, with the content written as
`encoding.py` describes. Nothing is pickled, and the same content always gives the same bytes.
"""

import json
import zlib
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from ..errors import InputError
from .encoding import decode_value, encode_value

FORMAT = "o3plot"
MANIFEST = "manifest.json"
_COMPRESSION_LEVEL = 1  # zlib's fastest
_SAMPLE_BYTES = 2**16  # compressed first, to estimate a member's compression ratio
_MAX_COMPRESSED_FRACTION = 0.8  # Full-precision floats shrink by less than this, and slowly.


def pack_archive(content: dict[str, Any], version: int) -> bytes:
    """Return the archive of `content`, a tree of plain values, arrays, indexes and DataFrames."""
    arrays: dict[str, np.ndarray] = {}
    manifest = {"format": FORMAT, "version": version, "content": encode_value(content, arrays)}
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        _add_member(archive, MANIFEST, json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode())
        for name, array in arrays.items():
            member = BytesIO()
            np.save(member, array, allow_pickle=False)
            _add_member(archive, name, member.getvalue())
    return buffer.getvalue()


def _add_member(archive: ZipFile, name: str, data: bytes) -> None:
    """Write `data` to `archive` as `name`, compressed only if a sample of it compresses well."""
    member = ZipInfo(name)  # The default timestamp, 1980, keeps the output reproducible.
    member.create_system = 3  # Unix, on every system
    sample = data[:_SAMPLE_BYTES]
    is_compressible = len(zlib.compress(sample, _COMPRESSION_LEVEL)) < _MAX_COMPRESSED_FRACTION * len(sample)
    archive.writestr(member, data, ZIP_DEFLATED if is_compressible else ZIP_STORED, _COMPRESSION_LEVEL)


def unpack_archive(path: str | PathLike[str], max_version: int) -> tuple[int, dict[str, Any]]:
    """Return the format version and content of the archive at `path`, refusing any above `max_version`."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            version = manifest["version"]
            if manifest["format"] != FORMAT or not isinstance(version, int) or version < 1:
                raise ValueError("The manifest is not an o3plot manifest.")
            if version <= max_version:
                return version, decode_value(
                    manifest["content"], lambda name: np.load(BytesIO(archive.read(name)), allow_pickle=False)
                )
    except MemoryError:
        raise
    except (
        Exception
    ) as error:  # zipfile, zlib, json, NumPy and pandas raise different types for corrupt data.
        raise InputError(f"{path} is not a saved o3plot result, or it is damaged.") from error
    raise InputError(
        f"{path} was saved by a newer o3plot, in version {version} of the format. "
        f"This one reads up to version {max_version}: upgrade o3plot to open it."
    )
