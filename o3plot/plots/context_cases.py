"""Selection of the cases to draw around a contextual outlier: its subject or group, and a sample of others.

A series is the cases of one subject or one group.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.caching import memoize
from ..dataset.dataset import Dataset
from ..results.records import ContextPrediction
from ..stats.grouping import combine_codes
from ..stats.scales import Scale

_TIME_WINDOW = 30  # time points before and after the case, in a long series
_MAX_CANDIDATE_SERIES = 500  # from which the comparison series are chosen
_MIN_COMPARISON_LINES = 3
_MAX_COMPARISON_LINES = 40
_MAX_COMPARISON_STRIPS = 8
_MAX_AXIS_EXTENSION = 3  # by a comparison series, in residuals of the case, unless too few series are so near


class ContextCases(NamedTuple):
    """The cases of a context plot."""

    rows: np.ndarray  # series by series; in time order within a subject
    series_ids: np.ndarray  # per row: its series, numbered by ascending median
    columns: tuple[int, ...]  # the variables that identify a series; empty for a single series
    time_index: int | None  # the time variable; None if the values are not drawn over time
    series_count: int  # in the whole table


def select_context_cases(
    dataset: Dataset,
    context: ContextPrediction,
    row: int,
    scale: Scale,
    inlier_mask: np.ndarray,
    max_cases: int,
) -> ContextCases:
    """Select the series of one case, and comparison series with similar values.

    Parameters
    ----------
    dataset, context, row : the data, the prediction from the context, and the case
    scale : the transform of the value axis
    inlier_mask : per case of the table
    max_cases : the approximate limit on the number of cases, whatever the table's size
    """
    table = dataset.scored
    columns, time_index = _choose_series_columns(dataset, context, row)
    codes = _get_series_codes(dataset, columns)
    case_code = codes[row]
    values = table.columns[context.variable]
    series_count = int(codes.max()) + 1
    is_usable = (codes >= 0) & ~table.is_missing[context.variable]
    is_candidate = (codes - case_code) % (series_count // _MAX_CANDIDATE_SERIES + 1) == 0
    rows = np.flatnonzero(is_usable & is_candidate)
    if time_index is not None:
        rows = _select_time_window(dataset, time_index, rows, codes[rows] == case_code, row)

    # Measure how far each other series would extend the axis beyond the range that the case's series needs.
    y = scale.apply(values[rows])
    value_and_expected = scale.apply(np.array([values[row], context.expected[row]]))
    required_y = np.append(y[(codes[rows] == case_code) & inlier_mask[rows]], value_and_expected)
    excess = np.fmax(np.nanmin(required_y) - y, y - np.nanmax(required_y)).clip(0) * inlier_mask[rows]
    by_series = pd.DataFrame({"y": y, "excess": excess}).groupby(codes[rows])
    sorted_codes = by_series["y"].median().sort_values(kind="stable").index
    series_excess = by_series["excess"].max().drop(case_code)
    min_series = _MAX_COMPARISON_STRIPS if time_index is None else _MIN_COMPARISON_LINES
    max_excess = np.fmax(
        _MAX_AXIS_EXTENSION * np.ptp(value_and_expected), series_excess.nsmallest(min_series).max()
    )
    near_codes = sorted_codes[sorted_codes.isin(series_excess.index[series_excess <= max_excess])].to_numpy()

    max_lines = min(_MAX_COMPARISON_LINES, max_cases * len(sorted_codes) // len(rows))
    comparison_codes = _sample_evenly(near_codes, _MAX_COMPARISON_STRIPS if time_index is None else max_lines)
    selected_codes = sorted_codes[sorted_codes.isin([*comparison_codes, case_code])]
    series_rows = [rows[codes[rows] == code] for code in selected_codes]
    if time_index is None:
        max_strip_size = max_cases // len(series_rows)
        strips = [_sample_evenly(strip[np.argsort(values[strip])], max_strip_size) for strip in series_rows]
        series_rows = [
            np.union1d(strip, [row]) if codes[strip[0]] == case_code else strip for strip in strips
        ]
    series_ids = np.repeat(np.arange(len(series_rows)), list(map(len, series_rows)))
    return ContextCases(np.concatenate(series_rows), series_ids, columns, time_index, series_count)


def _choose_series_columns(
    dataset: Dataset, context: ContextPrediction, row: int
) -> tuple[tuple[int, ...], int | None]:
    """Return the indices of the variables that identify a series, and that of the time variable or None."""
    table = dataset.scored
    panel = dataset.panel
    if context.kind == "group" or panel is None:
        # With two additive effects, the case's combination of levels may have too few cases to draw.
        codes = _get_series_codes(dataset, context.columns)
        has_enough_cases = codes[row] >= 0 and np.count_nonzero(codes == codes[row]) > 3
        return context.columns if has_enough_cases else context.columns[:1], None
    subject_indices = tuple(table.names.index(name) for name in panel.subject)
    time_index = None if panel.time is None else table.names.index(panel.time)
    return subject_indices, None if time_index is None or table.is_missing[time_index, row] else time_index


@memoize
def _get_series_codes(dataset: Dataset, columns: tuple[int, ...]) -> np.ndarray:
    """Return, per case, the code of its combination of values in `columns`; -1 if one is missing."""
    table = dataset.scored
    level_codes = (pd.factorize(table.columns[j], sort=True)[0] for j in columns)
    return combine_codes(np.zeros(table.case_count, np.intp), *level_codes)


def _select_time_window(
    dataset: Dataset, time_index: int, rows: np.ndarray, is_same_series: np.ndarray, row: int
) -> np.ndarray:
    """Return, in time order, the rows within _TIME_WINDOW time points of one case in its series.

    Parameters
    ----------
    dataset, time_index : the data and its time variable
    rows : the candidates
    is_same_series : per candidate, whether it is in the series of `row`
    row : the case
    """
    table = dataset.scored
    times = table.columns[time_index, rows]
    case_time = table.columns[time_index, row]
    for cells in dataset.mask:  # A masked time, such as a mistyped year, would compress the axis.
        if cells.column == table.names[time_index] and row not in cells.rows:
            times[np.isin(rows, cells.rows)] = np.nan
    start = np.sort(times[is_same_series & (times <= case_time)])[-_TIME_WINDOW - 1 :][0]
    end = np.sort(times[is_same_series & (times >= case_time)])[: _TIME_WINDOW + 1][-1]
    indices = np.flatnonzero((times >= start) & (times <= end))
    return rows[indices[np.argsort(times[indices], kind="stable")]]


def _sample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced items, including the first and the last."""
    return items[np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(np.intp)]
