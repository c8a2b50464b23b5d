"""Row fingerprints, which identify a case whose label does not. docs/queries.md specifies both versions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..io.queries import format_cell
from ..schema.identifiers import is_unnamed

_PATTERN = re.compile(r"w(\d{1,9})-(?:([0-9a-f]{8})-(\d{1,18})|([0-9a-f]{24})-(\d{1,18})of(\d{1,18}))")
_DIGEST_LENGTH = 24  # 96 bits: among 10 million rows, the probability of any collision is below 1e-15.
_RELATIVE_TOLERANCE = 1e-10  # Floats that differ by more have different texts, which have 12 digits.


class Fingerprint(NamedTuple):
    """The fields of a parsed fingerprint."""

    column_count: int
    digest: str
    occurrence: int  # 1-based position among identical rows
    occurrence_count: int | None  # the number of identical rows; None in version 1


def parse_fingerprint(text: str) -> Fingerprint | None:
    """Return the version 1 or 2 fingerprint in `text`, or None if it is malformed."""
    if not (match := _PATTERN.fullmatch(text)):
        return None
    if match[2]:
        return Fingerprint(int(match[1]), match[2], int(match[3]), None)
    return Fingerprint(int(match[1]), match[4], int(match[5]), int(match[6]))


def compute_fingerprints(frame: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """Return the version 2 fingerprint of each of `rows`."""
    candidates = _find_similar_rows(_drop_row_numbers(frame), rows)
    texts = {}
    for digest, indices in group_by_digest(frame.iloc[candidates]).items():
        for occurrence, row in enumerate(candidates[indices].tolist(), 1):
            texts[row] = f"w{frame.shape[1]}-{digest}-{occurrence}of{len(indices)}"
    return [texts[row] for row in rows.tolist()]


def group_by_digest(frame: pd.DataFrame) -> dict[str, list[int]]:
    """Map each version 2 digest to its rows, in ascending order."""
    groups = defaultdict(list)
    for row, digest in enumerate(_hash_rows(_drop_row_numbers(frame), "\x1f")):
        groups[digest[:_DIGEST_LENGTH]].append(row)
    return dict(groups)


def group_by_version1_key(frame: pd.DataFrame) -> dict[tuple[str, int], list[int]]:
    """Map each version 1 digest and occurrence to its rows. Several rows are a hash collision."""
    texts = frame.apply(lambda column: column.astype(str) if column.dtype == object else column)
    hashes = pd.util.hash_pandas_object(texts, index=False).reset_index(drop=True)
    occurrences = (hashes.groupby(hashes).cumcount() + 1).tolist()
    groups = defaultdict(list)
    for row, (digest, occurrence) in enumerate(zip(_hash_rows(frame, "\t"), occurrences)):
        groups[digest[:8], occurrence].append(row)
    return dict(groups)


def _hash_rows(frame: pd.DataFrame, separator: str) -> Iterable[str]:
    """Return the SHA-256 digest of each row's cell texts, joined by `separator`."""
    texts = (separator.join(map(format_cell, row)) for row in frame.astype(object).to_numpy())
    return (sha256(text.encode(errors="replace")).hexdigest() for text in texts)


def _drop_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop an unnamed first column of integers, as R and pandas write it: renumbering changes it."""
    name = frame.columns[0]
    has_row_numbers = is_unnamed(name) and name != "X" and frame.dtypes.iloc[0].kind in "iu"
    return frame.iloc[:, 1:] if has_row_numbers else frame


def _find_similar_rows(frame: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return a sorted superset of the rows that are identical to one of `rows`, to avoid hashing all."""
    candidates = np.arange(len(frame))
    for _, column in frame.items():
        if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "iuf":
            continue
        targets = np.sort(column.to_numpy()[rows].astype(np.float64))
        values = column.to_numpy()[candidates].astype(np.float64)
        is_finite = np.isfinite(values)
        radius = _RELATIVE_TOLERANCE * np.abs(np.where(is_finite, values, 0))
        is_near = targets.searchsorted(values + radius, "right") > targets.searchsorted(values - radius)
        candidates = candidates[is_near]
    return candidates
