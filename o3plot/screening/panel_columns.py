"""The checks of the columns that a design takes out of the sweep, or that are constant within subjects."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset.cell_mask import MaskedCells
from ..dataset.dataset import Dataset
from ..schema.design import Design
from ..schema.design_options import build_key_variables
from ..schema.missing_codes import mask_rows
from ..schema.variables import Kind
from ..stats.gaps import trim_at_gaps
from ..stats.scales import sort_observed
from . import parameters
from .contexts import find_within_subject_changes
from .state import State


def check_panel_columns(state: State) -> State:
    """Query far times and subjects, and the changes of a column that is otherwise constant by subject."""
    dataset = state.dataset
    design = state.settings.design
    if design is None:
        return state
    entries = [*_find_far_keys(dataset, design), *_find_changed_levels(dataset, design)]
    return replace(state, dataset=replace(dataset, mask=dataset.mask + entries))


def _find_far_keys(dataset: Dataset, design: Design) -> Iterator[MaskedCells]:
    """Yield the gross errors of the numeric subject and time columns."""
    frame = dataset.source.frame[list(design.columns)]
    if dataset.is_excluded.any():
        frame = frame.apply(mask_rows, args=(dataset.is_excluded,))
    for variable, values in build_key_variables(frame, design.columns, design.time).items():
        if variable.kind in ("category", "rank"):
            continue
        is_time = variable.name == design.time
        rows = _find_far_times(values, variable.kind) if is_time else _find_far_subjects(values)
        if len(rows):
            yield MaskedCells("apart", variable.name, rows)


def _find_changed_levels(dataset: Dataset, design: Design) -> Iterator[MaskedCells]:
    """Yield the changes in each unanalyzed grouping column that is constant within nearly all subjects."""
    for name, codes in design.groups.items():
        if design.subject and name not in dataset.scored.names:
            is_changed = find_within_subject_changes(np.where(codes < 0, np.nan, codes), design.subject_ids)
            if is_changed is not None and is_changed.any():
                yield MaskedCells("changed", name, np.flatnonzero(is_changed))


def _find_far_times(times: np.ndarray, kind: Kind) -> np.ndarray:
    """Return the rows whose time lies beyond a wide gap, or isolated far outside the schedule."""
    inliers = trim_at_gaps(sort_observed(times), parameters.GROSS_ERROR_ALPHA, has_zero=kind != "date")
    if _is_second_season(times, inliers, kind):
        inliers = sort_observed(times)
    intervals = np.diff(inliers)
    # Fewer than MIN_SHARED_COUNT rows at either end are errors if their gap far exceeds all the others.
    end_count = parameters.MIN_SHARED_COUNT - 1
    widest_interval = intervals[end_count:-end_count].max(initial=0)
    gap_indices = np.flatnonzero(intervals > (parameters.MIN_GAP_STEPS * widest_interval or np.inf))
    low = inliers[gap_indices[gap_indices < end_count].max(initial=-1) + 1]
    high = inliers[gap_indices[gap_indices >= end_count].min(initial=len(inliers) - 1)]
    return np.flatnonzero((times < low) | (times > high))


def _is_second_season(times: np.ndarray, inliers: np.ndarray, kind: Kind) -> bool:
    """Return whether the times outside `inliers` form another schedule of visits, at a plausible gap."""
    outside, counts = np.unique(times[(times < inliers[0]) | (times > inliers[-1])], return_counts=True)
    if len(outside) < parameters.MIN_PANEL_LENGTH or np.median(counts) < parameters.MIN_SHARED_COUNT:
        return False
    gap = np.maximum(inliers[0] - outside, outside - inliers[-1]).min()
    max_gap = parameters.MAX_TAIL_RATIO * (np.ptp(inliers) + np.ptp(outside))
    return bool(gap < max(max_gap, parameters.MIN_DATE_GAP_DAYS if kind == "date" else 0))


def _find_far_subjects(values: np.ndarray) -> np.ndarray:
    """Return the rows whose numeric subject lies beyond a wide gap, and outside the typical subjects.

    Identifiers come in blocks. A subject is typical if its row count is near the median row count.
    """
    sorted_values = sort_observed(values)
    subjects, counts = np.unique(sorted_values, return_counts=True)
    median_count = np.quantile(counts, 0.5, method="higher")
    ratio = parameters.MAX_SUBJECT_SIZE_RATIO
    typical_subjects = subjects[(ratio * counts >= median_count) & (counts <= ratio * median_count)]
    inliers = np.union1d(trim_at_gaps(sorted_values, parameters.GROSS_ERROR_ALPHA), typical_subjects)
    return np.flatnonzero((values < inliers[0]) | (values > inliers[-1]))
