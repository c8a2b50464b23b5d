"""Inference of a table's design: its subject, time and grouping columns."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..screening import parameters
from ..stats.grouping import combine_codes
from ..stats.scales import sort_observed
from .names import Names, find_index, find_indices
from .variables import build_variable, encode_levels, get_dtype_kind, infer_kind

type Columns = tuple[Hashable, ...]
type ArraysByName = dict[Hashable, np.ndarray]


_WORD_END = r"(?:(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_TIME_WORDS = (
    "date|time|timestamp|year|yr|quarter|month|week|day|hour|visit|wave|occasion|period|session|age|t"
)
_TIME_NAME = re.compile(rf"{_WORD_START}(?i:(?:{_TIME_WORDS})s?){_WORD_END}")  # visit_no, StudyDay
# patient, StudySubject, patient_no and id_child name a subject; patient_age and n_patients are measurements.
_SUBJECT_NAME = re.compile(
    rf"{_WORD_START}(?i:id|subjid|usubjid){_WORD_END}"
    rf"|^(?!(?i:n|num|number|no|count|total|.*per)[\W_]|n[A-Z]).*{_WORD_START}"
    r"(?i:(?:subj|subject|patient|participant)(?:[\W_]?(?:no|nr|num|number|code|name|key))?)\W?$"
    r"|^(?i:subjects|ids)$"
)


@dataclass(frozen=True)
class Design:
    """The subject, time and grouping columns of a table, encoded per case."""

    subject: Columns  # empty for a cross-section or a single series
    time: Hashable | None
    subject_ids: np.ndarray  # per case: its subject's code, or -1 if it lacks one; all 0 without a subject
    times: np.ndarray  # per case: from 0 at the first time to 1 at the last; NaN if there is none
    groups: ArraysByName  # the codes of the other columns that partition the cases

    @property
    def columns(self) -> Columns:
        return self.subject if self.time is None else (*self.subject, self.time)

    def get_level_codes(self, columns: Columns) -> np.ndarray:
        """Return each case's joint code in `columns`, or -1. They include all subject columns or none."""
        codes = self.groups | dict.fromkeys(self.subject, self.subject_ids)
        return combine_codes(*(self._time_codes if name == self.time else codes[name] for name in columns))

    @cached_property
    def _time_codes(self) -> np.ndarray:
        return pd.factorize(self.times, sort=True)[0]

    @cached_property
    def sample(self) -> tuple[np.ndarray, Design]:
        """The rows and the design of a sample of a long panel's subjects, or of all cases otherwise."""
        rows = _sample_subject_rows(self.subject_ids)
        if len(rows) == len(self.subject_ids):
            return rows, self
        groups = {name: codes[rows] for name, codes in self.groups.items()}
        subjects = combine_codes(np.zeros_like(rows), self.subject_ids[rows])
        return rows, Design(self.subject, self.time, subjects, self.times[rows], groups)

    @cached_property
    def sorted_rows(self) -> np.ndarray:
        """The rows by subject and time, without those that lack either, or share both with another row."""
        rows = np.flatnonzero((self.subject_ids >= 0) & ~np.isnan(self.times))
        rows = rows[np.lexsort((self.times[rows], self.subject_ids[rows]))]
        is_tied = (np.diff(self.subject_ids[rows]) == 0) & (np.diff(self.times[rows]) == 0)
        return rows[~(np.r_[is_tied, False] | np.r_[False, is_tied])[: len(rows)]]


class _Layout(NamedTuple):
    """The properties of a candidate pair of subject and time columns."""

    has_explicit_time: bool  # The time was requested, has a time's name, or holds dates.
    has_explicit_subject: bool  # A subject column was requested, or has a subject's name.
    is_time_certain: bool  # The time was requested, or is not numeric.
    numeric_subject_count: int  # subject columns that may be measurements instead
    is_scheduled: bool  # The subjects share their times, or a single series is evenly spaced.


def infer_design(
    frame: pd.DataFrame, subject: Names | Literal[False] | None = None, time: Hashable | None = None
) -> Design:
    """Return the design of `frame`. `subject` and `time` are inferred if None, and absent if False."""
    names = frame.columns.tolist()
    subject_indices = [] if subject is False else find_indices("subject column", subject, names)
    subject_columns = tuple(names[j] for j in subject_indices)
    time_column = None if time is None or time is False else names[find_index("time column", time, names)]
    if time_column is not None and time_column in subject_columns:
        raise InputError(f"Column {time_column!r} cannot be both the subject and the time.")
    groups, time_candidates = _find_candidates(frame)
    if time_column is not None:
        if (times := _encode_times(frame[time_column])) is None:
            raise InputError(
                f"The time {time_column!r} must hold numbers, dates or ordered categories that vary."
            )
        time_candidates = {time_column: times}
    subject_codes = (encode_levels(frame[name])[0] for name in subject_columns)
    subject_candidates = {subject_columns: combine_codes(np.zeros(len(frame), np.int64), *subject_codes)}
    eligible_names = [name for name in groups if _can_be_subject(frame[name])] if subject is None else []
    subject_candidates |= {(name,): groups[name] for name in eligible_names}

    if time is not False and time_candidates and (subject is None or time_column is None):
        requested = {*subject_columns, time_column}
        panel = _choose_panel_columns(frame, subject_candidates, time_candidates, requested)
        if panel is None and subject is None:  # Pupils may be numbered within each school.
            text_first = sorted(eligible_names, key=lambda name: _is_number(frame[name]))
            pair_candidates: dict[Columns, np.ndarray] = {
                (first, second): combine_codes(groups[first], groups[second])
                for first, second in combinations(
                    text_first[: parameters.MAX_COMPOSITE_SUBJECT_CANDIDATES], 2
                )
            }
            subject_candidates |= pair_candidates
            panel = _choose_panel_columns(frame, pair_candidates, time_candidates, requested)
        if panel is not None:
            subject_columns, time_column = panel
    if subject is None and not subject_columns and time_column is None:
        # Without a time, only its name distinguishes a subject from a group.
        subject_columns = tuple(filter(_is_subject_name, eligible_names))[:1]

    groups = {
        name: codes
        for name, codes in groups.items()
        if name not in (*subject_columns, time_column)
        and not (_is_number(frame[name]) and _has_small_levels(codes))
    }
    times = time_candidates.get(time_column, np.full(len(frame), np.nan))
    return Design(subject_columns, time_column, subject_candidates[subject_columns], times, groups)


def _is_subject_name(name: Hashable) -> bool:
    return bool(_SUBJECT_NAME.search(str(name)))


def _is_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAME.search(str(name)))


def _has_small_levels(codes: np.ndarray) -> bool:
    """Return whether the median level is so small that it may be a chance tie, as between ages."""
    return bool(np.median(np.bincount(codes[codes >= 0])) < parameters.MIN_SHARED_COUNT)


def _sample_subject_rows(subject_ids: np.ndarray) -> np.ndarray:
    """Return all rows of evenly spaced subjects: about `DESIGN_SAMPLE_SIZE` rows, if there are more."""
    max_stride = subject_ids.max() // parameters.MIN_DESIGN_SAMPLE_SUBJECTS
    stride = max(1, min(len(subject_ids) // parameters.DESIGN_SAMPLE_SIZE, max_stride))
    return np.flatnonzero(subject_ids % stride == 0)


def _find_candidates(frame: pd.DataFrame) -> tuple[ArraysByName, ArraysByName]:
    """Return the codes of the possible grouping columns, finest first, and the possible times."""
    numeric_names = set(frame.select_dtypes("number", exclude="timedelta"))
    is_wide = len(numeric_names) > parameters.MAX_DESIGN_NUMERIC_COLUMNS
    groups = {}
    time_candidates = {}
    # Sorting makes the result independent of the column order.
    for name in sorted(frame, key=lambda name: (name in numeric_names, str(name))):
        is_numeric = name in numeric_names
        has_subject_name = _is_subject_name(name)
        if is_numeric and is_wide and not (has_subject_name or _is_time_name(name)):
            continue
        column = frame[name]
        if get_dtype_kind(column) is None or (is_numeric and _is_continuous_measurement(column)):
            continue
        counts = column.value_counts(sort=False).to_numpy()
        counts = counts[counts > 0]
        if len(counts) < 2:
            continue
        is_balanced = _are_balanced(counts)
        has_repeats = parameters.MIN_ROWS_PER_LEVEL * len(counts) <= counts.sum()
        is_measurement = len(counts) > parameters.MAX_LEVEL_COUNT and _has_fractions(column)
        if has_repeats and not is_measurement and (is_balanced or has_subject_name or not is_numeric):
            groups[name] = encode_levels(column)[0]
        is_numeric_time = (
            is_numeric and not has_subject_name and is_balanced and (has_repeats or is_evenly_spaced(column))
        )
        is_nearly_complete = counts.sum() >= parameters.MIN_DESIGN_FRACTION * len(frame)
        if is_nearly_complete and (is_numeric_time or is_time_column(column)):
            with suppress(InputError):  # Dates with an ambiguous format are no candidate.
                if (times := _encode_times(column)) is not None:
                    time_candidates[name] = times
    group_names = sorted(groups, key=lambda name: (name in numeric_names, -groups[name].max()))
    time_names = sorted(time_candidates, key=lambda name: not is_time_column(frame[name]))
    return (
        {name: groups[name] for name in group_names[: parameters.MAX_DESIGN_CANDIDATES]},
        {name: time_candidates[name] for name in time_names[: parameters.MAX_DESIGN_CANDIDATES]},
    )


def _are_balanced(counts: np.ndarray) -> bool:
    """Return whether levels are few, or of similar `counts`. A rounded measurement has sparse tails."""
    if len(counts) <= parameters.MAX_DISCRETE_VALUES:
        return True
    return bool(
        parameters.MAX_LEVEL_SIZE_RATIO * np.median(counts)
        >= np.quantile(counts, parameters.LEVEL_SIZE_QUANTILE)
    )


def _is_continuous_measurement(column: pd.Series) -> bool:
    """Return whether `column` has few ties, and is no time by name or spacing. This is a fast prefilter."""
    sorted_values = sort_observed(column.to_numpy(np.float64, na_value=np.nan))
    change_count = np.count_nonzero(sorted_values[1:] != sorted_values[:-1])
    if parameters.MIN_ROWS_PER_LEVEL * change_count < len(sorted_values) or _is_time_name(column.name):
        return False
    return not is_evenly_spaced(sorted_values[len(sorted_values) // 2 :][: parameters.SPACING_SAMPLE_SIZE])


def _can_be_subject(column: pd.Series) -> bool:
    return not _has_fractions(column) and (_is_subject_name(column.name) or not _is_time_name(column.name))


def _has_fractions(column: pd.Series) -> bool:
    return _is_number(column) and bool((column.dropna() % 1 != 0).any())


def _is_number(column: pd.Series) -> bool:
    return get_dtype_kind(column) == "number"


def is_evenly_spaced(values: pd.Series | np.ndarray) -> bool:
    """Return whether most gaps between the distinct `values` are close to the median gap."""
    gaps = np.diff(np.unique(np.asarray(values[pd.notna(values)], float).clip(-1e300, 1e300)))
    if not len(gaps):
        return False
    median_gap = np.median(gaps)
    even_count = int(np.count_nonzero(np.abs(gaps - median_gap) <= parameters.SPACING_TOLERANCE * median_gap))
    return even_count >= parameters.MIN_EVEN_GAP_FRACTION * len(gaps)


def is_time_column(column: pd.Series) -> bool:
    """Return whether `column` has a time's name, or holds dates."""
    return _is_time_name(column.name) or infer_kind(column) == "date"


def _encode_times(column: pd.Series) -> np.ndarray | None:
    """Return `column` scaled from 0 to 1, or None if it cannot be a time.

    Text is accepted if it has dates, or one template with numbers, such as 'week 12' or '1970 Q3'.
    """
    if (kind := infer_kind(column)) is None:
        return None
    if kind == "category":
        codes, levels = encode_levels(column)
        texts = pd.Series(levels, dtype=object).astype(str)
        fields = texts.str.extract(r"^(\D*?)(-?\d+\.?\d*)(?: ?Q([1-4]))?(\D*)$")
        if fields[1].isna().any() or (fields[0] + fields[3]).nunique() != 1:
            return None
        times = np.append(fields[1].astype(float) + fields[2].astype(float).fillna(0) / 4, np.nan)[codes]
    else:
        times = build_variable(column, kind).encode(column)
    first = np.fmin.reduce(times)
    last = np.fmax.reduce(times)
    return ((times - first) / (last - first)).round(14) if first < last else None


def _choose_panel_columns(
    frame: pd.DataFrame,
    subject_candidates: dict[Columns, np.ndarray],
    time_candidates: ArraysByName,
    requested: set[Hashable],
) -> tuple[Columns, Hashable] | None:
    """Return the most explicit subject and time that identify the rows and that the data support, if any.

    Parameters
    ----------
    frame : the table
    subject_candidates : the subject codes of each candidate; the empty tuple stands for a single series
    time_candidates : the scaled times of each candidate
    requested : the columns that the user named as the subject or the time
    """
    accepted = []
    measurements = None
    explicit_times = {name for name in time_candidates if name in requested or is_time_column(frame[name])}
    for (subject, subject_ids), (time, times) in product(subject_candidates.items(), time_candidates.items()):
        subject_count = subject_ids.max() + 1
        min_length = parameters.MIN_PANEL_LENGTH if subject else parameters.MIN_SERIES_LENGTH
        if time in subject or len(subject_ids) < subject_count * min_length:
            continue
        sample_rows = _sample_subject_rows(subject_ids)
        time_count = len(pd.unique(times[sample_rows]))
        grid_cells_per_row = len(pd.unique(subject_ids[sample_rows])) * time_count / len(sample_rows)
        if grid_cells_per_row < parameters.MIN_DESIGN_FRACTION:
            continue
        is_explicit = any(name in requested or _is_subject_name(name) for name in subject)
        if subject and not is_explicit and time_count == len(sample_rows) and is_evenly_spaced(times):
            continue  # a daily series, not a panel of weekdays
        max_cells_per_row = min(
            parameters.MAX_GRID_CELLS_PER_ROW, 1 + subject_count / parameters.GRID_SUBJECT_DIVISOR
        )
        layout = _Layout(
            has_explicit_time=time in explicit_times,
            has_explicit_subject=is_explicit,
            is_time_certain=time in requested or not _is_number(frame[time]),
            numeric_subject_count=0 if is_explicit else sum(_is_number(frame[name]) for name in subject),
            is_scheduled=grid_cells_per_row <= max_cells_per_row if subject else is_evenly_spaced(times),
        )
        if not _is_plausible(layout, subject, subject_ids):
            continue
        rows = sample_rows[
            Design(subject, time, subject_ids[sample_rows], times[sample_rows], {}).sorted_rows
        ]
        if len(rows) < parameters.MIN_DESIGN_FRACTION * len(sample_rows):
            continue
        if measurements is None:
            measurements = _find_measurement_columns(frame)
        ranks = (
            frame[[name for name in measurements if name != time and name not in subject]].iloc[rows].rank()
        )
        is_dependent, roughness = _test_serial_dependence(ranks, subject_ids[rows], times[rows], layout)
        # Its name is not enough to make a time of a number such as sleep_hours.
        is_time_reliable = layout.has_explicit_time and (layout.is_scheduled or layout.is_time_certain)
        if is_dependent or (is_explicit and is_time_reliable):
            # Of two equivalent time columns, the finer one gives the spacing.
            sort_key = (
                not layout.has_explicit_time,
                not is_explicit,
                layout.numeric_subject_count,
                roughness,
                -time_count,
            )
            accepted.append((sort_key, (subject, time)))
    return min(accepted, key=lambda candidate: candidate[0])[1] if accepted else None


def _is_plausible(layout: _Layout, subject: Columns, subject_ids: np.ndarray) -> bool:
    """Return whether `layout` can be a panel or a series, before any measurement is examined."""
    subject_count = subject_ids.max() + 1
    is_composite = len(subject) > 1
    if not layout.has_explicit_time:  # Two factors of an experiment also fill a grid.
        may_be_factor = layout.numeric_subject_count and subject_count <= parameters.MAX_DISCRETE_VALUES
        return layout.is_scheduled and not is_composite and not may_be_factor
    if layout.is_scheduled or layout.has_explicit_subject:
        return True
    if is_composite or layout.numeric_subject_count:
        return False
    # In a cross-section of a few sites, each case also has an age.
    return layout.is_time_certain or subject_count**2 >= len(subject_ids)


def _find_measurement_columns(frame: pd.DataFrame) -> list[Hashable]:
    """Return the columns that can support a design. A serial number or another date would support any."""
    numeric_names = sorted(frame.select_dtypes("number", exclude=["timedelta", "complex"]), key=str)
    min_serial_count = parameters.MIN_DESIGN_FRACTION * len(frame)
    return [
        name
        for name in numeric_names[: parameters.MAX_DESIGN_NUMERIC_COLUMNS]
        if not (_is_subject_name(name) or _is_time_name(name))
        and (distinct_count := frame[name].nunique()) > parameters.MAX_DISCRETE_VALUES
        and not (distinct_count > min_serial_count and is_evenly_spaced(frame[name]))
    ]


def _test_serial_dependence(
    ranks: pd.DataFrame, subject_ids: np.ndarray, times: np.ndarray, layout: _Layout
) -> tuple[bool, float]:
    """Return whether any variable behaves as in a panel or a series, and the mean von Neumann ratio.

    A ratio is 1, with a standard error of 1 / sqrt(n), if the order of the rows is irrelevant.

    Parameters
    ----------
    ranks : the ranks of the measurements, with the rows sorted by subject and time
    subject_ids, times : the subject code and the time of each row
    layout : the candidate's properties; the test is less strict if its time is explicit
    """
    max_ratio = parameters.MAX_VON_NEUMANN_RATIO
    ranks = ranks.astype(float)
    steps = ranks.groupby(subject_ids).diff()
    step_variance = (steps**2).mean() / 2
    threshold = np.minimum(max_ratio, 1 - parameters.VON_NEUMANN_Z / np.sqrt(steps.count().clip(lower=1)))
    is_smooth = step_variance < threshold * ranks.groupby(subject_ids).var().mean()
    if subject_ids[0] != subject_ids[-1]:
        by_time = (
            ranks.groupby(times) if layout.is_scheduled else ranks.iloc[np.lexsort((subject_ids, times))]
        )
        adjacent_variance = (by_time.diff() ** 2).mean() / 2
        between_variance = by_time.var().mean() if layout.is_scheduled else adjacent_variance
        # A value is closer to its subject's previous value than to other subjects' values at that time.
        is_persistent = step_variance < threshold * between_variance
        if layout.has_explicit_time and layout.is_scheduled:
            is_dependent = is_persistent | is_smooth
        else:  # A response surface over two doses is also smooth from subject to subject.
            is_surface = (layout.numeric_subject_count > 0) & (
                adjacent_variance < max_ratio * between_variance
            )
            is_dependent = is_persistent & is_smooth & ~is_surface
    elif layout.has_explicit_time:
        is_dependent = is_smooth
    else:  # Values are also smooth in the row number if the table was sorted, or concatenated from blocks.
        reversal_counts = np.minimum((steps > 0).sum(), (steps < 0).sum())
        is_sorted = (reversal_counts < parameters.MAX_SORTED_REVERSAL_FRACTION * steps.count()).any()
        grows_with_lag = step_variance < max_ratio * (ranks.diff(parameters.SMOOTHNESS_LAG) ** 2).mean() / 2
        is_dependent = is_smooth & grows_with_lag & (not is_sorted)
    mean_ratio = float(np.nan_to_num((step_variance / ranks.var()).mean()))
    return bool(is_dependent.any()), round(mean_ratio, 9)
