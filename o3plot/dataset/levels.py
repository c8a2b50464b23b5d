"""The input columns, analyzed or not, that partition the cases into levels."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..schema.identifiers import is_annotation_column
from ..schema.variables import get_dtype_kind
from ..screening import parameters
from ..stats.scales import find_shared_values
from .dataset import Dataset


class LevelColumns(NamedTuple):
    """The level codes of these columns. Text columns come first, since they explain a flag better."""

    names: list[Hashable]
    codes: np.ndarray  # columns x cases; -1 for a case that has no level, or too small a one
    sizes: np.ndarray  # the same shape: how many cases its level has


def find_level_columns(dataset: Dataset) -> LevelColumns:
    """Return the input columns in which at least one level is shared by several cases."""
    text_columns: list[tuple[Hashable, np.ndarray, np.ndarray]] = []
    other_columns: list[tuple[Hashable, np.ndarray, np.ndarray]] = []
    for name, column in dataset.source.frame.items():
        kind = None if is_annotation_column(name) else get_dtype_kind(column)
        if kind is None or (kind == "number" and not _has_shared_values(column)):
            continue
        codes = pd.factorize(column)[0]
        codes[dataset.is_excluded] = -1
        sizes = np.where(codes < 0, 0, np.bincount(codes + 1)[codes + 1])
        is_text = kind == "category"
        # Numbers tie by chance, so their levels must be larger.
        min_size = parameters.MIN_SIMILAR_CASES + 1 if is_text else parameters.MIN_SHARED_COUNT
        if sizes.max() >= min_size:
            entries = text_columns if is_text else other_columns
            entries.append((name, np.where(sizes < min_size, -1, codes), sizes))
    entries = text_columns + other_columns
    shape = (-1, dataset.scored.case_count)
    return LevelColumns(
        names=[name for name, _, _ in entries],
        codes=np.array([codes for _, codes, _ in entries], np.int32).reshape(shape),
        sizes=np.array([sizes for _, _, sizes in entries], np.int32).reshape(shape),
    )


def _has_shared_values(column: pd.Series) -> bool:
    """Return whether a number recurs often in `column`. Sorting is much faster than counting."""
    return len(find_shared_values(np.sort(column.to_numpy(np.float64, na_value=np.nan)))) > 0


def find_separating_column(
    dataset: Dataset, rows: np.ndarray, excluded_names: list[Hashable]
) -> Hashable | None:
    """Return a column in which `rows`, and few other cases, have certain levels, such as one site."""
    level_columns = find_level_columns(dataset)
    for name, codes in zip(level_columns.names, level_columns.codes):
        levels = np.unique(codes[rows])
        if (
            name not in excluded_names
            and levels[0] >= 0
            and len(levels) <= parameters.MAX_SEPARATING_LEVEL_COUNT
            and len(rows) >= parameters.MIN_SEPARATING_FRACTION * np.isin(codes, levels).sum()
        ):
            return name
    return None
