"""Case labels: their resolution from columns, their formatting, and lookup by label."""

import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_label, format_list
from ..errors import InputError, format_unknown_name
from ..schema.identifiers import is_unnamed
from ..schema.names import Names, find_index, to_list

_YEARS = range(1500, 2200)
_INTEGER = re.compile(r"0|[1-9]\d*", re.A)
_ROW_NUMBER_NAME = re.compile(r"index|_n|#|(row|line|obs)[\W_]?(names?|id|no\.?|nr|num|number)?", re.I)


class Labels:
    """The case labels, and the mapping from a label to its row."""

    def __init__(self, index: pd.Index, panel_index: pd.Index | None = None) -> None:
        """`panel_index` has the subject and time, which are displayed if `index` is only positional."""
        self.index = index
        self.panel_index = panel_index

    @property
    def display_index(self) -> pd.Index:
        return self.index if self.panel_index is None else self.panel_index

    @property
    def is_positional(self) -> bool:
        index = self.display_index
        return index.names == [None] and index.equals(pd.RangeIndex(len(self.index)))

    def format_rows(self, rows: Iterable[int]) -> list[str]:
        """Return the captions of `rows`: each label as text, followed by its row if it is not unique."""
        rows = list(rows)
        return [
            f"{self._format_label(label)} (row {row})"
            if self._is_duplicated[row]
            else self._format_label(label)
            for row, label in zip(rows, self.display_index[rows].tolist())
        ]

    def find_rows(self, cases: Names) -> list[int]:
        """Return the rows of `cases`, each of which is a label or a caption."""
        return [self._find_row(case) for case in to_list(cases, self.index)]

    def take_index(self, rows: np.ndarray) -> pd.Index:
        """Return the index for a frame of the cases in `rows`."""
        labels = self.index[rows]
        return labels.rename("case") if labels.names == [None] else labels

    def _format_label(self, label: Hashable) -> str:
        """Return 'Rwanda, 1992' or 'chick 24, day 6': a number other than a year follows its column name."""
        if self.panel_index is None or not isinstance(label, tuple):
            return format_label(label)
        return ", ".join(
            f"{name} {value:.15g}" if isinstance(value, Real) and not is_year else format_label(value)
            for name, value, is_year in zip(self.panel_index.names, label, self._is_year_level)
        )

    @cached_property
    def _is_year_level(self) -> list[bool]:
        """Per index level: whether it holds years. Subject numbers and days counted from 0 do not."""
        levels = (self.display_index.get_level_values(i).dropna() for i in range(self.display_index.nlevels))
        return [i > 0 and bool(level.isin(_YEARS).all()) for i, level in enumerate(levels)]

    def _find_row(self, case: Hashable) -> int:
        """Return the one row with the label or caption `case`, or raise InputError."""
        matches = self._flat_index.get_indexer_for(pd.Index([case], tupleize_cols=False))
        rows = [row for row in matches if row >= 0]
        if len(rows) > 1:
            choices = format_list([repr(caption) for caption in self.format_rows(rows[:8])], total=len(rows))
            raise InputError(f"{len(rows)} cases have the label {case!r}. Name one of {choices}.")
        if rows:
            return int(rows[0])
        if str(case) not in self._rows_by_caption:
            raise InputError(format_unknown_name("case", case, list(self._rows_by_caption)[:5000]))
        return self._rows_by_caption[str(case)]

    @cached_property
    def _flat_index(self) -> pd.Index:
        return self.index.to_flat_index()

    @cached_property
    def _is_duplicated(self) -> np.ndarray:
        return self.display_index.duplicated(keep=False)

    @cached_property
    def _rows_by_caption(self) -> dict[str, int]:
        return {caption: row for row, caption in enumerate(self.format_rows(range(len(self.index))))}


def resolve_labels(frame: pd.DataFrame, labels: Names) -> tuple[pd.Index, list[int]]:
    """Return the labels from columns, index levels or a sequence, and the indices of those columns."""
    names = frame.columns.tolist()
    items = to_list(labels, names)
    if len(items) == 1 and items[0] is labels:
        if labels not in names and labels in frame.index.names:
            return frame.index.get_level_values(labels), []
        column_index = find_index("label column", labels, names)
        index = pd.Index(frame.iloc[:, column_index])
        is_integral = index.dtype.kind == "f" and ((index % 1 == 0) & (abs(index) < 2**53)).all()
        if is_integral:  # SPSS stores case 524 as 524.0
            index = index.astype(np.int64)
        return index, [column_index]
    valid_names = {*map(str, names), *frame.index.names}
    if len(items) != len(frame) and any(isinstance(name, str) and name in valid_names for name in items):
        levels, index_lists = zip(*(resolve_labels(frame, name) for name in items))
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        return index, [j for indices in index_lists for j in indices]
    if len(items) != len(frame):
        raise InputError(
            f"There are {format_count(len(items), 'label')} for {format_count(len(frame), 'case')}."
        )
    return pd.Index(items, name=getattr(labels, "name", None)), []


def is_identifying(labels: pd.Index) -> bool:
    """Return whether `labels` identify cases, unlike row numbers, which sorting reassigns."""
    return labels.dtype.kind not in "iu" or labels.name is not None


def are_row_numbers(labels: pd.Index) -> bool:
    """Return whether `labels` may only number the rows, so that renumbering would give them to other cases.

    These are integers with no name or a name such as 'row', and 0, 1, 2... or 1, 2, 3... under any name.
    """
    if isinstance(labels, pd.MultiIndex) or not len(labels):
        return False
    if labels.dtype.kind not in "iuf" and not all(_INTEGER.fullmatch(str(label)) for label in labels):
        return False
    if has_row_number_name(labels):
        return True
    numbers = labels.astype(np.float64)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def has_row_number_name(labels: pd.Index) -> bool:
    """Return whether `labels` have no name, or a name such as 'row' or 'obs'."""
    name = labels.name
    return name is None or is_unnamed(name) or bool(_ROW_NUMBER_NAME.fullmatch(str(name).strip()))


def build_panel_index(
    frame: pd.DataFrame, subject: tuple[Hashable, ...], time: Hashable | None
) -> pd.Index | None:
    """Return the `subject` and `time` columns as an index, or None if there is no time."""
    if time is None:
        return None
    levels = [resolve_labels(frame, name)[0] for name in (*subject, time)]
    return pd.MultiIndex.from_arrays(levels) if subject else levels[0]
