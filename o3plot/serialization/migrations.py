"""Migrations from older versions of the file format to the current one.

A migration changes one version's stored content, in place, into the next one's. It sees only the stored
keys and plain values, so it never needs changing. To add a version, write one and append it to `MIGRATIONS`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..io.parsing.numbers import read_number
from .field_types import CorruptionError


def _add_findings(content: dict[str, Any]) -> None:
    """Migrate version 1, which stored clusters as separate groups and lacked the rows of undeclared codes."""
    table = content["table"]
    subsets = content["subsets"]
    table |= {"set_aside": [], "called": None, "repeats": None, "keys": ()}
    table |= {"file_rows": None, "valid": [], "decisions": {"lines": [], "origin": None}, "reference": None}
    if content["scope"] is not None:
        content["scope"]["contexts"] = 0
    for code in table["missing_codes"]:
        if not code["declared"]:
            cells = [read_number(cell) for cell in table["frame"][code["column"]]]
            rows = np.flatnonzero(np.round(np.array(cells, float), 4) == code["value"])
            if len(rows):
                table["set_aside"].append({"cause": "code", "column": code["column"], "rows": rows})
    for method in content["methods"]:
        method["batches"] = [
            {
                "variable": variable,
                "rows": np.sort(cluster["rows"]),
                "subsets": subset_indices,
                "severity": 1.0,
                "reason": "group",
                "column": None,
            }
            for cluster in method.pop("clusters")
            for variable in cluster["variables"]
            if len(subset_indices := _find_containing_subsets(subsets, cluster["variables"]))
        ]
        method["contexts"] = []


def _find_containing_subsets(subsets: np.ndarray, variables: tuple[int, ...]) -> np.ndarray:
    """Return the indices of the `subsets` that contain the largest number of `variables` (at least one)."""
    overlap_counts = np.isin(subsets, variables).sum(axis=1)
    return np.flatnonzero(overlap_counts == max(overlap_counts.max(), 1))


def _add_file_format(content: dict[str, Any]) -> None:
    """Migrate version 2, which lacked the input's format, the other inputs' origins and unmatched remarks."""
    content["table"] |= {"other_origins": (), "layout": None, "records": None, "metadata": None}
    content["table"]["decisions"]["unmatched_remarks"] = []


def _add_schema(content: dict[str, Any]) -> None:
    """Migrate version 3, which lacked the schema and formulas. The schema is inferred on request."""
    content["table"]["schema"] = []
    for method in content["methods"]:
        for context in method["contexts"]:
            context["equation"] = ""


# From version 1 to 2, and so on
MIGRATIONS: list[Callable[[dict[str, Any]], None]] = [_add_findings, _add_file_format, _add_schema]
VERSION = len(MIGRATIONS) + 1


def migrate_content(content: dict[str, Any], version: int) -> None:
    """Update `content` in place from `version` to `VERSION`. Raise CorruptionError if it is malformed."""
    try:
        for migration in MIGRATIONS[version - 1 :]:
            migration(content)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise CorruptionError(f"it is not laid out as version {version}") from error
