"""The cell mask: which cells are kept out of a fit or a test, and why."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .table import Table

type Cause = Literal[
    # Found when the table is read. The table has NaN in these cells.
    "unreadable",
    "limit",  # beyond a detection limit, such as "<5"
    "code",  # an undeclared missing code
    "invalid",  # not allowed by `valid`
    "unseen",  # a level that the reference lacks
    "empty",  # a column that only the reference has values for
    # Queried, but in a column or a group that the sweep does not test.
    "apart",  # far from the rest of the column
    "rare_level",  # neither of an indicator's two values
    "changed",  # differs from its subject's constant value
    # Found by the pipeline. No fit uses these cells.
    "gross_error",  # scored, and flagged
    "unscorable",  # flagged without being scored, such as a negative value on a log scale
    "error_cluster",  # one of too many gross errors to flag
    "point_mass",  # a common value that stands for "none"
]


class MaskedCells(NamedTuple):
    """Cells of one column with one cause. Only gross errors have `distance` and `severity`, per cell."""

    cause: Cause
    column: Hashable
    rows: np.ndarray  # ascending
    distance: np.ndarray = np.empty(0)  # from the inliers' mean, in their standard deviations
    severity: np.ndarray = np.empty(0)


@dataclass(frozen=True)
class CellMask:
    """A sparse mask with a cause per cell. It may cover columns that are not variables of a table."""

    entries: tuple[MaskedCells, ...] = ()

    def __iter__(self) -> Iterator[MaskedCells]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __add__(self, entries: Iterable[MaskedCells]) -> CellMask:
        return CellMask((*self.entries, *entries))

    def select(self, *causes: Cause) -> CellMask:
        """Return the mask of the cells with one of these causes."""
        return CellMask(tuple(cells for cells in self if cells.cause in causes))

    def get_cause(self, row: int, column: Hashable) -> Cause | None:
        """Return the first cause for which this cell is masked, or None."""
        return next((cells.cause for cells in self if cells.column == column and row in cells.rows), None)

    def to_array(self, table: Table) -> np.ndarray:
        """Return the dense boolean mask of the variables x cases of `table`."""
        is_masked = np.zeros(table.columns.shape, bool)
        for cells in self:
            if cells.column in table.names:
                is_masked[table.names.index(cells.column), cells.rows] = True
        return is_masked

    def to_case_mask(self, case_count: int) -> np.ndarray:
        """Return, per case, whether any of its cells is masked."""
        is_masked = np.zeros(case_count, bool)
        for cells in self:
            is_masked[cells.rows] = True
        return is_masked

    def apply(self, table: Table) -> np.ndarray:
        """Return the columns of `table` with NaN in the masked cells. An empty mask makes no copy."""
        return np.where(self.to_array(table), np.nan, table.columns) if self else table.columns
