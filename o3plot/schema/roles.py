"""The role that each column has by itself: from its values, its file's metadata, and then its name."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_label, format_list
from ..io.binary.metadata import FileMetadata
from ..io.parsing.numbers import read_number
from ..io.parsing.times import is_time_of_day
from ..screening import parameters
from .columns import ColumnSchema, Role, Schema
from .identifiers import has_identifier_name, is_annotation_column, is_identifier
from .missing_codes import mask_codes
from .rating_scales import find_rating_scale, is_non_answer, normalize_word
from .variables import get_dtype_kind, infer_kind

_SAMPLE_SIZE = 2000  # rows, which show that a column has too many distinct values to be worth counting
_INDICATOR_CODINGS = ({0, 1}, {1, 2}, {-1, 1})
_CODE_NAME = re.compile(r"(?i).*(?:code?|fips?|zip)|sic\d?|naics\d?|icd\d*")
_CATEGORY_WORDS = frozenset({
    "state", "region", "county", "district", "province", "country", "city", "site", "center", "centre",
    "clinic", "hospital", "school", "firm", "industry", "occupation", "sector", "race", "ethnicity",
    "religion", "marital", "sex", "gender", "group", "arm", "treatment", "block", "batch", "type",
    "category", "cat", "status", "species", "brand", "chain", "village", "household", "cluster", "stratum",
    "psu",
})  # fmt: skip
_CALENDAR_WORDS = frozenset({
    "year", "yr", "month", "quarter", "season", "weekday", "wave",
})  # fmt: skip
_COUNT_WORDS = frozenset({
    "n", "no", "num", "number", "count", "total", "per", "in", "at", "of", "by", "to", "years", "yrs",
    "pct",
})  # fmt: skip


def infer_roles(
    frame: pd.DataFrame,
    metadata: FileMetadata | None,
    missing_codes: Mapping[Hashable, Sequence[float | str]],
) -> Schema:
    """Return each column's role, without the roles that relate columns: subject, time and derived."""
    schema: dict[Hashable, ColumnSchema] = {}
    rating_ranges: dict[Hashable, tuple[float, float]] = {}
    for index, (name, column) in enumerate(frame.items()):
        if missing_codes.get(name) and get_dtype_kind(column):
            column = mask_codes(column, missing_codes[name])[0]
        counts = count_levels(column)
        role, evidence = _infer_role(column, index, counts)
        schema[name] = ColumnSchema(name, role, "inferred", evidence)
        if role == "measurement" and (rating_range := _get_rating_range(counts)):
            rating_ranges[name] = rating_range
    battery_sizes = Counter(rating_ranges.values())
    for name, (low, high) in rating_ranges.items():
        if battery_sizes[low, high] >= parameters.MIN_BATTERY_SIZE:
            evidence = f"one of {battery_sizes[low, high]} columns with integers from {low:g} to {high:g}"
            schema[name] = replace(schema[name], role="rating", evidence=evidence)
    if metadata is None:
        return schema
    return {name: _apply_metadata(entry, frame[name], metadata) for name, entry in schema.items()}


def count_levels(column: pd.Series) -> pd.Series | None:
    """Return the count of each value, commonest first; None if the values are too many, or compound."""
    sample = column.iloc[:: len(column) // _SAMPLE_SIZE + 1]
    if get_dtype_kind(column) is None or len(sample.unique()) > parameters.MAX_CATEGORY_LEVELS + 1:
        return None
    counts = column.value_counts()
    return counts[counts > 0] if len(counts) <= parameters.MAX_CATEGORY_LEVELS else None


def find_indicator_levels(values: np.ndarray, counts: np.ndarray) -> tuple[float, float] | None:
    """Return an indicator's two values, or None if the column is no indicator.

    `values` are the distinct values, commonest first. A few cases may have others, unless those continue the
    two as the higher values of a count would.
    """
    if len(values) < 2:
        return None
    low, high = sorted(values[:2].tolist())
    is_standard = {low, high} in _INDICATOR_CODINGS
    if len(values) == 2:
        # In another coding, the rarer value could be a gross error in a constant.
        is_balanced = counts[1] > parameters.MAX_GROSS_ERROR_FRACTION * counts.sum()
        is_shared = counts[1] >= parameters.MIN_SHARED_COUNT
        return (low, high) if is_standard or (is_balanced and is_shared) else None
    rare_count = counts[2:].sum()
    poisson_count = counts[values == high][0] ** 2 / (2 * counts[values == low][0])
    next_count = counts[values == 2 * high - low].sum()
    is_indicator = (
        is_standard
        and not ((low < values) & (values < high)).any()  # as in a proportion
        and counts[2] < parameters.MIN_SHARED_COUNT <= counts[1] / rare_count
        and rare_count <= max(1, parameters.MAX_RARE_LEVEL_FRACTION * counts.sum())
        and next_count <= parameters.MAX_RARE_COUNT_RATIO * min(poisson_count, counts[1])
    )
    return (low, high) if is_indicator else None


def _infer_role(column: pd.Series, index: int, counts: pd.Series | None) -> tuple[Role, str]:
    """Return the role and its evidence. `index` is the column's, and `counts` is from `count_levels`."""
    kind = infer_kind(column)
    if is_annotation_column(column.name):
        return "ignored", "added by an earlier screening"
    if kind is None:
        return "text", "lists or other compound values"
    if counts is not None and len(counts) < 2:
        return "measurement" if kind == "number" else "category", "constant" if len(counts) else "empty"
    if is_identifier(column, index):
        if counts is not None and len(counts) < parameters.MIN_SUBJECT_ID_COUNT <= counts.sum() / 2:
            return "indicator" if len(counts) == 2 else "category", f"{len(counts)} shared identifiers"
        return "identifier", "its name and values number the cases or subjects"
    if kind == "date":
        return "date", "dates"
    if kind == "duration":
        return ("date", "times of day") if is_time_of_day(column) else ("measurement", "durations")
    if kind == "number":
        return _infer_numeric_role(column, counts)
    return _infer_text_role(column, counts)


def _infer_numeric_role(column: pd.Series, counts: pd.Series | None) -> tuple[Role, str]:
    """Return the role and evidence of a column of which most cells are numbers."""
    words = _split_name(column.name)
    is_code = bool(words and _CODE_NAME.fullmatch(words[-1]))
    if counts is None:
        if is_code and column.dtype.kind in "iuf" and not (column.dropna() % 1).any():
            return _infer_code_role(column.nunique(), column.count())
        return "measurement", f"numbers, with over {parameters.MAX_CATEGORY_LEVELS} distinct values"
    values = _parse_levels(counts)
    is_number = ~np.isnan(values)
    letter_codes = [
        level
        for level in counts.index[~is_number & (counts >= parameters.MIN_SHARED_COUNT)]
        if str(level).strip().isalpha() and not is_non_answer(level)
    ]
    values = values[is_number]
    frequencies = counts.to_numpy()[is_number]
    is_integer = bool(np.isfinite(values).all()) and not (values % 1).any()
    if letter_codes and is_integer and len(counts) <= parameters.MAX_CODED_LEVELS:
        return "category", f"{len(counts)} levels, both integers and codes such as {letter_codes[0]}"
    if levels := find_indicator_levels(values, frequencies):
        return "indicator", f"{'only' if len(values) == 2 else 'nearly all'} {levels[0]:g} and {levels[1]:g}"
    if is_integer and len(values) > 1 and (is_code or frequencies[1] >= parameters.MIN_SHARED_COUNT):
        is_shared = frequencies.min() >= parameters.MIN_SHARED_COUNT
        if is_shared and len(values) == 3 and set(values.tolist()) - {9} in _INDICATOR_CODINGS:
            return "category", f"the levels {format_list([f'{value:g}' for value in sorted(values)])}"
        if is_code:
            return _infer_code_role(len(values), frequencies.sum())
        is_shared_id = has_identifier_name(column.name) and len(values) >= parameters.MIN_SUBJECT_ID_COUNT
        if (is_shared_id or _has_category_name(words, len(values))) and np.median(
            frequencies
        ) >= parameters.MIN_SHARED_COUNT:
            return "category", f"{len(values)} shared integer codes, and a category's name"
    return "measurement", f"numbers, with {format_count(len(values), 'distinct value')}"


def _infer_code_role(level_count: int, case_count: int) -> tuple[Role, str]:
    role: Role = "identifier" if level_count >= parameters.MIN_UNIQUE_FRACTION * case_count else "category"
    return role, f"{level_count:,} distinct integers, and a code's name"


def _infer_text_role(column: pd.Series, counts: pd.Series | None) -> tuple[Role, str]:
    """Return the role and evidence of a column of text, booleans or pandas categories."""
    if counts is not None and (scale := _match_rating_scale(counts)):
        return "rating", scale
    if counts is not None and len(counts) == 2:
        return "indicator", f"only {format_list(sorted(map(format_label, counts.index)))}"
    level_count = column.nunique() if counts is None else len(counts)
    if 2 * level_count <= column.count():
        return "category", format_count(level_count, "level")
    is_short = (
        column.dropna().head(_SAMPLE_SIZE).astype(str).str.len().median() <= parameters.MAX_IDENTIFIER_LENGTH
    )
    is_unique = level_count >= parameters.MIN_UNIQUE_FRACTION * len(column)
    return "identifier" if is_short and is_unique else "text", f"text, with {level_count:,} distinct values"


def _match_rating_scale(counts: pd.Series) -> str:
    """Return the evidence that these words, with their counts, are ratings; empty if they are not."""
    answers = counts[[not is_non_answer(level) for level in counts.index]]
    scale, levels = find_rating_scale(answers.index)
    words = set(map(normalize_word, levels))
    covered_count = answers[[normalize_word(level) in words for level in answers.index]].sum()
    if (
        len(levels) < parameters.MIN_RATING_POINTS
        or covered_count < parameters.MIN_LEVEL_COVERAGE * answers.sum()
    ):
        return ""
    return f"{len(levels)} points of the {scale} scale, from {levels[0]} to {levels[-1]}"


def _apply_metadata(entry: ColumnSchema, column: pd.Series, metadata: FileMetadata) -> ColumnSchema:
    """Return the entry with the variable label, and with the role that value labels imply.

    A level of measurement alone is no evidence: SPSS makes any column with few values nominal.
    """
    variable = metadata.get_variable(str(column.name))
    value_labels = dict(metadata.get_value_labels(str(column.name)))
    entry = replace(entry, label=variable.label)
    if not value_labels or entry.role not in ("measurement", "rating", "indicator", "category"):
        return entry
    counts = count_levels(column)
    if counts is None or len(counts) < 2 or get_dtype_kind(column) != "number":
        return entry
    is_labeled = counts.index.isin(list(value_labels))
    if counts[is_labeled].sum() < parameters.MIN_LEVEL_COVERAGE * counts.sum():
        return entry
    labeled = counts[is_labeled].rename(value_labels)
    role: Role = "indicator" if len(labeled) == 2 else "category"
    is_ordinal = variable.measure == "ordinal" or entry.role == "rating" or _match_rating_scale(labeled)
    if len(labeled) > 2 and is_ordinal:
        role = "rating"
    evidence = f"{len(labeled)} labelled values, such as {labeled.index[0]}"
    return replace(entry, role=role, source="metadata", evidence=evidence)


def _get_rating_range(counts: pd.Series | None) -> tuple[float, float] | None:
    """Return the range of the common values, if they are consecutive integers as on a rating scale."""
    if counts is None or len(counts) > parameters.MAX_CODED_LEVELS:
        return None
    values = np.sort(_parse_levels(counts[counts > 1]))
    if (
        len(values) < parameters.MIN_RATING_POINTS
        or values[0] not in (0, 1)
        or values[-1] > parameters.MAX_RATING
    ):
        return None
    return (float(values[0]), float(values[-1])) if (np.diff(values) == 1).all() else None


def _parse_levels(counts: pd.Series) -> np.ndarray:
    """Return the counted values as floats; NaN for those that are not numbers."""
    if pd.api.types.is_any_real_numeric_dtype(counts.index.dtype):
        return counts.index.to_numpy(np.float64)
    return np.array([read_number(level) for level in counts.index], np.float64)


def _split_name(name: Hashable) -> list[str]:
    """Return the lower-case words of a name in snake case, camel case or plain text."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", str(name))]


def _has_category_name(words: list[str], level_count: int) -> bool:
    """Return whether the name ends in a category's noun, like `home_state` but not `years_in_school`."""
    if not words or _COUNT_WORDS.intersection(words[:-1]):
        return False
    is_calendar_unit = (
        len(words) == 1 and words[0] in _CALENDAR_WORDS and level_count <= parameters.MAX_CODED_LEVELS
    )
    return is_calendar_unit or words[-1] in _CATEGORY_WORDS
