"""The records of each method's results: plain data that can be read without the detector."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .._utils.caching import memoize
from .._utils.formatting import append_details
from ..dataset.cell_mask import CellMask, MaskedCells
from ..dataset.table import Table
from ..detectors.base import Detector, DetectorInfo, Flags, MaxSeverity, PointMass, Status, is_tested_status
from ..stats.scales import Scales


class SkippedStrata(NamedTuple):
    """The strata that could not be tested on subsets where others could."""

    subset: np.ndarray
    stratum: np.ndarray  # as in `Table.get_strata` for that subset's categories
    status: np.ndarray

    @classmethod
    def empty(cls) -> SkippedStrata:
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int8))


class SubsetScores(NamedTuple):
    """The scores of every case on one subset at one level. NaN marks an undefined value."""

    score: np.ndarray
    cutoff: np.ndarray
    df: np.ndarray  # of the chi-square distribution that the scores should have


type ClusterReason = Literal["strays", "level", "trend", "part", "subject", "group"]


class AnomalyCluster(NamedTuple):
    """Values of one variable that are anomalous for one reason. Their status is "apart", not flagged.

    `reason` is one of:

    - "strays": gross errors that are too many to flag individually;
    - "level": they resemble the other cases at their level of `column`;
    - "trend": they follow a trend over `column`;
    - "part": they satisfy a linear formula once `column` is added as a term;
    - "subject": they are one value that a subject has at every visit;
    - "group": no cause is known.
    """

    variable: int
    rows: np.ndarray  # ascending
    subsets: np.ndarray  # indices of the subsets on which they are anomalous, ascending
    severity: float
    reason: ClusterReason = "strays"
    column: Hashable | None = None


class ContextPrediction(NamedTuple):
    """A variable's prediction from its context. Per-case arrays are NaN where there is no prediction."""

    variable: int
    kind: Literal["neighbours", "subject", "group", "constant", "formula"]
    columns: tuple[int, ...]  # variable indices of the context's columns
    subset: int  # index of the subset of `variable` and `columns`
    expected: np.ndarray  # on the raw scale
    residual: np.ndarray  # in standard deviations
    flagged_rows: np.ndarray  # the rows that the context test flagged, ascending
    equation: str = ""  # of a formula, whose violations are attributed to `variable` in `flagged_rows`


@dataclass(frozen=True)
class Run:
    """The results of one method at one level."""

    level: float
    level_text: str  # the formatted level
    level_index: int  # among the levels that were swept, loosest first
    status: np.ndarray  # per subset: tested, if any stratum was
    skipped: SkippedStrata
    flags: Flags
    max_severity: MaxSeverity


@dataclass(frozen=True)
class Scope:
    """Which subsets were swept."""

    min_size: int
    max_size: int
    limit: Literal["none", "asked", "time", "detector"]  # why larger subsets were left out
    includes_full_subset: bool  # whether the subset of all variables was added beyond `max_size`
    containing: tuple[int, ...]
    context_count: int = 0  # subsets after the swept ones, each a variable with its context's columns


@dataclass(frozen=True, kw_only=True)
class Method(DetectorInfo):
    """One detector's results, with a run per level from the loosest."""

    runs: tuple[Run, ...] = ()
    response: Hashable | None = None
    scales: Scales = field(default_factory=dict)
    point_masses: tuple[tuple[int, PointMass], ...] = ()  # each with its group
    clusters: tuple[AnomalyCluster, ...] = ()
    contexts: tuple[ContextPrediction, ...] = ()
    # Only the scores of flags are recorded. These fields supply the other scores and null simulations.
    detector: Detector | None = None
    cached_scores: Mapping[tuple[int, ...], tuple[SubsetScores, ...]] = field(default_factory=dict)

    @cached_property
    def is_tested(self) -> np.ndarray:
        """Per subset: whether it was tested at some level."""
        return np.any([is_tested_status(run.status) for run in self.runs], axis=0)

    def format_levels(self, *runs: Run) -> str:
        """Return a description such as 'alpha = 0.01, 0.001'."""
        values = ", ".join(run.level_text for run in runs)
        return f"{self.level_name} = {values}" if values and self.level_name else values

    def describe(self, title: str = "", source: str = "") -> str:
        """Return a description such as 'MCD (alpha = 0.01, 0.001)'."""
        return append_details(title or self.title, self.variant_text, self.format_levels(*self.runs), source)


def add_flags(run: Run, new_flags: Flags) -> Run:
    """Return `run` with `new_flags` merged in. A cell that is already flagged keeps its existing flag."""
    flags = Flags(*map(np.concatenate, zip(run.flags, new_flags)))
    return replace(run, flags=deduplicate_flags(flags))


def deduplicate_flags(flags: Flags) -> Flags:
    """Return the first flag of each cell, sorted by subset and then by row."""
    _, first_indices = np.unique(encode_cell_keys(flags.subset, flags.row), return_index=True)
    return flags.select(first_indices)


def add_context_flags(run: Run, subset_index: int, residual: np.ndarray, severity: np.ndarray) -> Run:
    """Return `run` with the outcome of one context test.

    Parameters
    ----------
    run : the results at one level
    subset_index : the context's subset, which is marked as tested
    residual : per case; its absolute value becomes the score
    severity : per case; a case is flagged from 1 up
    """
    status = run.status.copy()
    if not is_tested_status(status[subset_index]):
        status[subset_index] = Status.TESTED
    max_severity = MaxSeverity(run.max_severity.severity.copy(), run.max_severity.subset.copy())
    max_severity.update(MaxSeverity(severity, np.full(len(severity), subset_index, np.int32)))
    rows = np.flatnonzero(severity >= 1)
    scores = np.abs(residual[rows])
    cutoffs = np.full(len(rows), np.nan)
    flags = Flags.from_arrays(np.full(len(rows), subset_index), rows, scores, cutoffs, severity[rows])
    return add_flags(replace(run, status=status, max_severity=max_severity), flags)


def encode_cell_keys(subset: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Return one integer per cell, which sorts by subset and then by row."""
    return subset.astype(np.int64) << 32 | row


def get_point_mass_mask(table: Table, method: Method) -> CellMask:
    """Return the cells of `table` that equal one of the method's point masses in their group."""
    return _mask_point_masses(table, method.point_masses)


@memoize
def _mask_point_masses(table: Table, point_masses: tuple[tuple[int, PointMass], ...]) -> CellMask:
    """Build the mask of `point_masses`. Unlike a method, they are hashable, so they can be a cache key."""
    entries = []
    for group, point_mass in point_masses:
        is_equal = table.columns[point_mass.variable] == point_mass.value
        rows = np.flatnonzero(is_equal & (table.get_strata() == group))
        entries.append(MaskedCells("point_mass", table.names[point_mass.variable], rows))
    return CellMask(tuple(entries))


def pad_statuses(method: Method, subset_count: int) -> Method:
    """Return the method with the subsets that were appended after its sweep marked as untested."""
    padding = np.full(subset_count - len(method.runs[0].status), Status.SIZE, np.int8)
    if not len(padding):
        return method
    runs = tuple(replace(run, status=np.append(run.status, padding)) for run in method.runs)
    return replace(method, runs=runs)
