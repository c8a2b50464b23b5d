"""Identifiers of input files, so that no write replaces one.

An origin is a string of space-separated keys: the file's device, inode and modification time; a hash of
its name and content; and hashes of its paths. Saved results store origins, so none holds a path as text.
"""

import hashlib
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

ATTRS_KEY = "o3plot"


class _InheritedMarks(str):
    """A value of `DataFrame.attrs`. Pickles and Parquet files store it as plain text, without `marks`."""

    marks: dict[str, object]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


class InputFiles(NamedTuple):
    """The files that a write must not replace."""

    origins: tuple[str, ...] = ()
    # True for a loaded result, which may have been copied to another directory together with its inputs.
    match_copies: bool = False

    def add_origins(self, origins: Iterable[str | None]) -> InputFiles:
        return self._replace(origins=(*self.origins, *filter(None, origins)))

    def contains(self, file: Path) -> bool:
        """Return whether `file` is at an input's path, whatever its content, or is a renamed input."""
        stat_key = _get_stat_key(file)
        copy_key = _hash_content(file) if self.match_copies else None
        for origin in self.origins:
            salt, *hashes = origin.split(" ")
            if salt == stat_key or copy_key in hashes or not _hash_paths(file, salt).isdisjoint(hashes):
                return True
        return False


def compute_origin(file: Path) -> str:
    """Return the origin of `file`. It changes when the file is modified."""
    stat_key = _get_stat_key(file)
    return " ".join([stat_key, _hash_content(file), *sorted(_hash_paths(file, stat_key))])


def find_origin(path: str | os.PathLike[str]) -> str | None:
    """Return the origin of the file at `path`, or None. Standard input may be redirected from a file."""
    if path == "-":
        try:
            descriptor = sys.stdin.fileno()
        except io.UnsupportedOperation:
            return "standard input"
        file = Path(f"/dev/fd/{descriptor}").resolve()
        return compute_origin(file) if file.is_file() else _get_stat_key(descriptor)
    file = Path(path).expanduser()
    return compute_origin(file) if os.path.exists(file) else None


def _get_stat_key(file: Path | int) -> str:
    """Return the device, inode and modification time. A new file may reuse a deleted file's inode."""
    status = os.stat(file)
    return f"{status.st_dev}:{status.st_ino}:{status.st_mtime_ns}"


def _hash_paths(file: Path, salt: str) -> set[str]:
    """Return salted hashes of the path of `file` and, for a symbolic link, of its target."""
    paths = (file.parent.resolve() / file.name, file.resolve())
    return {hashlib.sha256(os.fsencode(salt + os.path.normcase(path))).hexdigest() for path in paths}


def _hash_content(file: Path) -> str:
    """Return a hash of the name of `file` and, if it is a readable regular file, its content."""
    digest = hashlib.sha256(os.fsencode(file.name))
    if file.is_file() and os.access(file, os.R_OK):  # A pipe can be read only once.
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()


def set_provenance[T](target: T, **marks: object) -> T:
    """Attach `marks` to one frame or figure. Objects derived from it have none.

    The marks are `inputs`; `decisions`, the origin of the decisions file; and `cleaned`, a `CleanedTable`.
    """
    object.__setattr__(target, "o3plot_marks", marks)
    return target


def set_inherited_provenance(frame: pd.DataFrame, **marks: object) -> None:
    """Attach `marks` to the frames that pandas derives from `frame`, as with `assign` or `drop`."""
    token = _InheritedMarks("cleaned")
    token.marks = marks
    frame.attrs[ATTRS_KEY] = token


def get_provenance(target: object, name: str) -> Any:
    """Return the mark `name` that `set_provenance` or `set_inherited_provenance` attached, or None."""
    if (marks := getattr(target, "__dict__", {}).get("o3plot_marks")) is None:
        token = target.attrs.get(ATTRS_KEY) if isinstance(target, pd.DataFrame) else None
        marks = token.marks if isinstance(token, _InheritedMarks) else {}
    return marks.get(name)


def get_inputs(*targets: object, with_decisions: bool = True) -> InputFiles:
    """Return the input files of all the marked objects among `targets`."""
    marked = [inputs for target in targets if (inputs := get_provenance(target, "inputs"))]
    origins = tuple(origin for inputs in marked for origin in inputs.origins)
    merged = InputFiles(origins, any(inputs.match_copies for inputs in marked))
    return merged.add_origins(get_provenance(target, "decisions") for target in targets if with_decisions)
