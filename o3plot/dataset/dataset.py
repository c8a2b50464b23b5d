"""The input of a screening: the cases to score, the cases to train on, and where they came from."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..io.source import Source
from ..schema.columns import Schema
from ..schema.identifiers import is_identifier
from ..schema.missing_codes import MissingCode, mask_codes, mask_rows
from ..schema.variables import Variable, infer_kind
from .cell_mask import CellMask
from .decisions import Decisions
from .labels import Labels
from .table import Categories, Table


class PanelColumns(NamedTuple):
    """The subject and time columns of repeated measures."""

    subject: tuple[Hashable, ...]
    time: Hashable | None
    is_inferred: bool

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.subject if self.time is None else (*self.subject, self.time)


@dataclass(frozen=True)
class Dataset:
    """`training` is the reference's table, or else the same object as `scored`.

    All other fields describe the scored cases. Nothing but its analyzed values is kept of a reference.
    """

    scored: Table
    training: Table
    training_inlier_mask: np.ndarray  # per training case; False only for the outliers of a reference
    source: Source  # every input column, with `decisions` applied
    labels: Labels
    decisions: Decisions
    mask: CellMask  # the cells that were queried or left out before any detector ran
    missing_codes: tuple[MissingCode, ...]
    valid_rules: Mapping[Hashable, str]  # by column: its allowed values, as text
    notes: tuple[str, ...]  # on the file, and on the columns that are not analyzed
    panel: PanelColumns | None = None
    schema: Schema = field(
        default_factory=dict
    )  # what was declared, and the inferred roles if they were used
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def has_reference(self) -> bool:
        return self.training is not self.scored

    @cached_property
    def combined(self) -> Table:
        """The scored cases followed by the reference's, if any, with one set of stratum codes."""
        if not self.has_reference:
            return self.scored
        group_codes = np.append(self.scored.get_strata(), self.training.get_strata())
        return replace(
            self.scored,
            columns=np.hstack([self.scored.columns, self.training.columns]),
            groups=self.scored.groups and replace(self.scored.groups, codes=group_codes),
        )

    @property
    def training_offset(self) -> int:
        """The row of `combined` at which the training cases start."""
        return self.combined.case_count - self.training.case_count

    @cached_property
    def is_excluded(self) -> np.ndarray:
        """Per case: whether a decision excluded it. It keeps its row, and all its values are missing."""
        return np.isin(np.arange(self.scored.case_count), self.decisions.excluded_rows)

    @property
    def used_missing_codes(self) -> list[MissingCode]:
        """The missing codes of the analyzed columns."""
        table = self.scored
        used_names = {
            *(cells.column for cells in self.mask.select("code")),
            *table.names,
            *table.responses,
            *(table.groups.columns if table.groups else ()),
        }
        return [code for code in self.missing_codes if code.column in used_names]

    def replace_scored(self, table: Table) -> Dataset:
        """Return the dataset with `table` as its scored data, and as training data without a reference."""
        return replace(self, scored=table, training=self.training if self.has_reference else table)

    def add_keys(self, keys: Mapping[Variable, np.ndarray]) -> Dataset:
        """Return the dataset with these key variables. Their values in a reference are not kept."""
        scored = self.scored.add_keys(keys)
        missing = np.full(self.training.case_count, np.nan)
        training = self.training.add_keys(dict.fromkeys(keys, missing)) if self.has_reference else scored
        return replace(self, scored=scored, training=training)

    @property
    def without_keys(self) -> Dataset:
        """The dataset of the swept variables."""
        return replace(self, scored=self.scored.without_keys, training=self.training.without_keys)

    def get_training_rows(self, row: int, categories: Categories = ()) -> np.ndarray:
        """Return the rows of `training` in the same stratum as the scored case `row`."""
        strata = self.combined.get_strata(categories)
        return np.flatnonzero(strata[self.training_offset :] == strata[row])

    def iter_strata(self, categories: Categories = ()) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the scored rows and the training rows of each stratum that has scored cases."""
        for rows in self.scored.get_stratum_rows(categories):
            yield rows, self.get_training_rows(rows[0], categories) if self.has_reference else rows

    def get_column(self, index: int) -> pd.Series:
        """Return any input column by row, with its missing codes and invalid or unreadable cells missing."""
        table = self.scored
        column = self.source.frame.iloc[:, index].reset_index(drop=True)
        if column.name in table.responses:
            return pd.Series(table.responses[column.name], name=column.name)
        if column.name in table.names:
            variable_index = table.names.index(column.name)
            variable = table.variables[variable_index]
            values = pd.Series(table.columns[variable_index], name=column.name)
            if variable.kind == "number":
                return values
            if variable.kind in ("date", "duration"):  # As text, they would be taken for categories.
                return values.map(variable.decode)
        codes = [code.value for code in self.missing_codes if code.column == column.name]
        column = mask_codes(column, codes)[0]
        for cells in self.mask.select("invalid"):
            if cells.column == column.name:
                column = mask_rows(column, cells.rows)
        if column.dtype.kind in "iu" or is_identifier(column, index) or infer_kind(column) != "number":
            return column
        return pd.Series(Variable(column.name).encode(column), name=column.name)

    def get_raw_cells(self, column: Hashable, rows: Sequence[int] | np.ndarray) -> list[object]:
        """Return these cells before parsing: a file's text, or a frame's original values."""
        index = self.source.frame.columns.tolist().index(column)
        return self._raw_frame.iloc[np.asarray(rows, np.intp), index].tolist()

    @cached_property
    def _raw_frame(self) -> pd.DataFrame:
        return self.source.get_raw_frame(())
