"""Format case labels for use in a sentence, where a bare number needs a noun."""

import numpy as np

from .._utils.formatting import format_list
from ..dataset.dataset import Dataset
from ..schema.identifiers import is_unnamed


def format_cases(dataset: Dataset, rows: np.ndarray, max_items: int = 4) -> str:
    """Return the labels of `rows`, such as 'Hawaii', 'id 107' or 'rows 1, 5, 8 and 3 more'."""
    index = dataset.labels.display_index
    plural = "s" if len(rows) > 1 else ""
    listed_count = max_items if len(rows) <= max_items else max_items - 1
    labels = dataset.labels.format_rows(rows[:listed_count])
    text = format_list(labels, max_items, len(rows), separator="; " if index.nlevels > 1 else ", ")
    if dataset.labels.is_positional:
        return f"row{plural} {text}"
    if index.dtype.kind not in "iuf":
        return text
    noun = f"number{plural}" if index.name is None or is_unnamed(index.name) else index.name
    return f"{noun} {text}"
