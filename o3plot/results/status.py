"""The status of a cell, a case or a subset, as used by every table, report and figure."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from ..dataset.cell_mask import Cause
from ..detectors.base import Status
from .cells import invert_indices
from .coverage import find_tested_cases, find_tested_cells
from .records import Method, get_point_mass_mask
from .result import ScreeningResult

_MASKING_REASONS: dict[Cause, str] = {
    "code": "a code for a missing value",
    "unreadable": "unreadable",
    "limit": "beyond a limit",
    "invalid": "not valid",
    "unseen": "not in the reference",
    "empty": "missing",
    "point_mass": "a common value that was set aside",
}


class CellStatus(IntEnum):
    """The outcome for a cell, a case or a subset. The member names define the public labels."""

    FLAGGED = 0
    CLEAR = 1
    NOT_FLAGGED = 2  # by imported flags, which do not say what was tested
    APART = 3  # in an anomaly cluster
    NOT_TESTED = 4
    NOT_SELECTED = 5  # flagged, but not in this selection

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


def get_possible_statuses(screening: ScreeningResult) -> list[CellStatus]:
    """Return the statuses that can occur in `screening`."""
    return [
        CellStatus.FLAGGED,
        get_unflagged_status(screening),
        *([CellStatus.APART] if screening.in_cluster.any() else []),
        CellStatus.NOT_TESTED,
        *([CellStatus.NOT_SELECTED] if screening.selection else []),
    ]


def get_unflagged_status(screening: ScreeningResult) -> CellStatus:
    """Return the status of a tested cell without a flag."""
    return CellStatus.NOT_FLAGGED if screening.is_imported else CellStatus.CLEAR


def label_statuses(screening: ScreeningResult, statuses: np.ndarray) -> pd.Categorical:
    """Return the labels of `statuses`, with the possible statuses as the categories."""
    possible = get_possible_statuses(screening)
    codes = invert_indices(np.array(possible), len(CellStatus))[statuses]
    return pd.Categorical.from_codes(codes, pd.Index([status.label for status in possible]))


def get_cell_statuses(
    screening: ScreeningResult, subsets: np.ndarray, rows: np.ndarray, methods: Sequence[Method] | None = None
) -> np.ndarray:
    """Return the subsets x cases array of statuses.

    Parameters
    ----------
    screening : the result
    subsets, rows : subset indices and case rows, each without duplicates
    methods : methods of `screening`, possibly with fewer runs; by default, all of them
    """
    methods = screening.methods if methods is None else methods
    subset_positions = invert_indices(subsets, len(screening.subsets))
    row_positions = invert_indices(rows, screening.dataset.scored.case_count)
    # An extra last row and column absorb the position -1 of the subsets and cases that were not requested.
    masks = np.zeros((3, len(subsets) + 1, len(rows) + 1), bool)
    is_flagged, is_recorded, in_cluster = masks
    all_runs = {method.name: method.runs for method in screening.all_methods}
    for method in methods:
        for run in method.runs:
            is_flagged[subset_positions[run.flags.subset], row_positions[run.flags.row]] = True
            all_flags = all_runs[method.name][run.level_index].flags
            is_recorded[subset_positions[all_flags.subset], row_positions[all_flags.row]] = True
        for cluster in method.clusters:
            cluster_subsets = np.unique(subset_positions[cluster.subsets])
            cluster_rows = np.unique(row_positions[cluster.rows])
            in_cluster[np.ix_(cluster_subsets, cluster_rows)] = True
    is_flagged, is_recorded, in_cluster = masks[:, :-1, :-1]
    is_tested = find_tested_cells(screening, methods, subsets, rows)
    return _combine_statuses(screening, is_flagged, is_recorded, in_cluster, is_tested)


def get_case_statuses(screening: ScreeningResult) -> np.ndarray:
    """Return each case's status over all subsets. A case with a queried cell is never clear."""
    is_tested = find_tested_cases(screening)
    for cells in screening.dataset.mask:
        is_tested[cells.rows] &= cells.cause == "limit"
    is_flagged = screening.case_counts > 0
    is_recorded = screening.unselected.case_counts > 0
    return _combine_statuses(screening, is_flagged, is_recorded, screening.in_cluster, is_tested)


def get_subset_statuses(screening: ScreeningResult) -> np.ndarray:
    """Return each subset's status over all cases."""
    is_flagged = screening.subset_counts > 0
    is_recorded = screening.unselected.subset_counts > 0
    in_cluster = np.zeros(len(screening.subsets), bool)
    for cluster in screening.clusters:
        in_cluster[cluster.subsets] = True
    is_tested = screening.is_subset_tested | screening.is_imported
    return _combine_statuses(screening, is_flagged, is_recorded, in_cluster, is_tested)


def _combine_statuses(
    screening: ScreeningResult,
    is_flagged: np.ndarray,
    is_recorded: np.ndarray,
    in_cluster: np.ndarray,
    is_tested: np.ndarray,
) -> np.ndarray:
    """Return the statuses for masks of one shape. An earlier mask takes precedence.

    Parameters
    ----------
    screening : determines the status of what was tested and not flagged
    is_flagged : has a selected flag
    is_recorded : has a flag, selected or not
    in_cluster : is in an anomaly cluster
    is_tested : was tested
    """
    statuses = np.full(is_flagged.shape, CellStatus.NOT_TESTED, np.int8)
    statuses[is_tested] = get_unflagged_status(screening)
    statuses[in_cluster] = CellStatus.APART
    statuses[is_recorded] = CellStatus.NOT_SELECTED
    statuses[is_flagged] = CellStatus.FLAGGED
    return statuses


def get_untested_reason(method: Method, subset: int | None) -> str:
    """Return why `method` did not test the subset at index `subset`; None is an unswept subset."""
    return "it was not swept" if subset is None else Status(method.runs[0].status[subset]).reason


def get_masking_reason(screening: ScreeningResult, row: int, variable: int) -> str:
    """Return why the sweep did not use a value, such as 'missing'; an empty string if it did."""
    dataset = screening.dataset
    table = dataset.scored
    if dataset.is_excluded[row]:
        return "excluded with its case"
    mask = dataset.mask
    for method in screening.methods:
        mask += get_point_mass_mask(table, method)
    if cause := mask.select(*_MASKING_REASONS).get_cause(row, table.names[variable]):
        return _MASKING_REASONS[cause]
    return "missing" if table.is_missing[variable, row] else ""
