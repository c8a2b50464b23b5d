"""Parsing of dates, times of day and durations."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from ...errors import InputError
from .numbers import sample_cells

_TIME = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?"
    r"(?P<first>\d{1,4}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"(?:\s?(?P<meridiem>[ap])\.?m\.?)?",
    re.I,
)
_UNIT = r"(\d+(\.\d+)? ?(days?|d|hours?|hr|h|minutes?|min|m|seconds?|sec|s) ?)"
_UNIT_DURATION = re.compile(rf"{_UNIT}+")
_AMOUNT = r"\d+(?:[.,]\d+)?"
_ISO_DURATION = re.compile(
    rf"([-+]?)P(?=.)(?:({_AMOUNT})Y)?(?:({_AMOUNT})M)?(?:({_AMOUNT})W)?(?:({_AMOUNT})D)?"
    rf"(?:T(?=.)(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?)?"
)
# The alternative format, P0001-02-03T04:05:06, has no weeks: that group is always empty.
_ISO_ALTERNATIVE = re.compile(rf"([-+]?)P(\d{{4}})-?(\d\d)-?()(\d\d)T(\d\d):?(\d\d):?({_AMOUNT})")
# 5m may be metres, 24h a category, and P12M the label of a participant.
_UNAMBIGUOUS_DURATION = re.compile(
    rf"{_UNIT}{{2,}}|(?!P\d+M$){_ISO_DURATION.pattern}|{_ISO_ALTERNATIVE.pattern}"
)
_DURATION_NAME = re.compile(r"duration|elapsed|(?<![a-z])(lap|split|pace|wait|length)", re.I)
_DATETIME = re.compile(r"(?P<day>.+?)(?:[T ,:]+(?P<time>\d\d?:\d\d.*))?")
_ISO_DATE = r"\d{4}-\d\d(?:-|$)"
_TIME_WITH_ZONE = r".*:\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")
_MONTH_NAME_FORMATS = ("%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%Y", "%d%b%Y")
_UNAMBIGUOUS_FORMATS = (
    "%Y-%m-%d",
    *_MONTH_NAME_FORMATS,
    *(date_format.replace("%b", "%B") for date_format in _MONTH_NAME_FORMATS),
)
_SECONDS_PER_HOUR = 3600
_SECONDS_PER_DAY = 86_400
_SECONDS_PER_YEAR = 365.2425 * _SECONDS_PER_DAY  # Gregorian mean, since a duration has no start date
_ISO_UNIT_SECONDS = (
    _SECONDS_PER_YEAR,
    _SECONDS_PER_YEAR / 12,
    7 * _SECONDS_PER_DAY,
    _SECONDS_PER_DAY,
    _SECONDS_PER_HOUR,
    60,
    1,
)
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")


def infer_time_kind(column: pd.Series) -> Literal["date", "duration"] | None:
    """Return the kind of most cells of `column`, or None. A time of day is the duration since midnight."""
    texts = pd.Series([str(cell).strip() for cell in sample_cells(column)], dtype=object)
    duration_count = sum(
        bool(_TIME.fullmatch(text) or _UNAMBIGUOUS_DURATION.fullmatch(text)) for text in texts
    )
    if 2 * duration_count > len(texts):
        is_ratio = texts.str.fullmatch(r"\d+:(\d|[6-9]\d|\d{3,})")  # such as the titres 1:40 and 1:160
        return None if is_ratio.mean() > 0.1 else "duration"
    date_texts = texts[texts.str.contains(r"\d{4}|\d\W\w+\W\d\d")]
    if 2 * len(date_texts) <= len(texts):
        return None
    days = np.fmax(_parse_days(date_texts, _DAY_FIRST), _parse_days(date_texts, _MONTH_FIRST))
    return "date" if 2 * np.isfinite(days).sum() > len(texts) else None


def is_time_of_day(column: pd.Series) -> bool:
    """Return whether a `column` of the kind "duration" holds times of day instead of elapsed times."""
    if column.dtype.kind == "m" or _DURATION_NAME.search(str(column.name)):
        return False
    cells = sample_cells(column)
    time_matches = [match for cell in cells if (match := _TIME.fullmatch(str(cell).strip()))]
    if any(match["meridiem"] for match in time_matches):
        return True
    if 2 * sum(not (match["days"] or match["minus"]) for match in time_matches) <= len(cells):
        return False
    # Unlike the maximum, a quantile is robust to a single 25:30.
    upper_hour = np.quantile([int(match["first"]) for match in time_matches], 0.9)
    # Times of day are rarely all before 06:00.
    is_stopwatch = upper_hour < 6 and any(match["third"] for match in time_matches)
    is_in_minutes = all(match["fraction"] and not match["third"] for match in time_matches)
    return not (upper_hour >= 24 or is_stopwatch or is_in_minutes)


def has_time_zone(column: pd.Series) -> bool:
    return any(re.match(_TIME_WITH_ZONE, str(cell).strip()) for cell in sample_cells(column))


def to_seconds(column: pd.Series) -> np.ndarray:
    """Return the durations or times of day in `column` as seconds, with NaN for any other cell."""
    if column.dtype.kind == "m":
        return pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    codes, texts = _factorize_as_text(column)
    time_matches = [_TIME.fullmatch(text) for text in texts]
    seconds = np.array([_convert_time_match(match) for match in time_matches], float)
    is_short = np.array([_is_short_time(match) for match in time_matches], bool)
    is_full = ~is_short & ~np.isnan(seconds)
    # 58:16 among values like 1:02:11 is in minutes. 8 is about the geometric mean of the ratios 1 and 60.
    if is_short.any() and is_full.any() and np.median(seconds[is_short]) > 8 * np.median(seconds[is_full]):
        seconds[is_short] /= 60
    has_units = np.array([bool(_UNIT_DURATION.fullmatch(text)) for text in texts], bool)
    if has_units.any():
        seconds[has_units] = to_seconds(pd.to_timedelta(texts[has_units], errors="coerce"))
    seconds = np.where(np.isnan(seconds), [_parse_iso_duration(text) for text in texts], seconds)
    return np.append(seconds, np.nan)[codes]


def to_days(column: pd.Series) -> np.ndarray:
    """Return the dates in `column` as days since 1970 in UTC, with NaN for any other cell.

    Raise InputError if the order of day and month is ambiguous.
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return _to_epoch_days(column)
    codes, texts = _factorize_as_text(column)
    days = _parse_days(texts, _DAY_FIRST)
    # Dates separated by periods are day-first in every locale.
    if texts.str.match(r"\d\d?[-/ ]\d").any():
        month_first_days = _parse_days(texts, _MONTH_FIRST)
        day_first_excess = np.isfinite(days).sum() - np.isfinite(month_first_days).sum()
        if day_first_excess == 0 and (is_different := np.abs(days - month_first_days) > 0).any():
            raise InputError(
                f"Column {column.name!r} has {texts[is_different].iloc[0]!r}, and nothing shows whether "
                "the day or the month comes first. Write its dates year first, as in 2024-12-31, or convert "
                "them with pandas.to_datetime."
            )
        days = month_first_days if day_first_excess < 0 else days
    return np.append(days, np.nan)[codes]


def parse_date_candidates(texts: pd.Series) -> np.ndarray:
    """Return `texts` as days since 1970: row 0 is parsed day-first, and row 1 month-first."""
    return np.array([_parse_days(texts, formats) for formats in (_DAY_FIRST, _MONTH_FIRST)])


def _factorize_as_text(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each cell's code and the unique cells as text, which is ISO 8601 for datetime objects."""
    codes, cells = pd.factorize(column)
    return codes, pd.Series([str(cell).strip() for cell in cells], dtype=object)


def _is_short_time(match: re.Match[str] | None) -> bool:
    """Return whether a `match` of `_TIME` has only two fields, so that it can be h:mm or m:ss."""
    return bool(match and not (match["third"] or match["fraction"] or match["meridiem"]))


def _convert_time_match(match: re.Match[str] | None) -> float:
    """Return the seconds for a `match` of `_TIME`, or NaN for None."""
    if match is None:
        return np.nan
    fraction = float((match["fraction"] or "0").replace(",", "."))
    first = int(match["first"])
    second = int(match["second"])
    if match["meridiem"]:
        first = first % 12 + 12 * (match["meridiem"].lower() == "p")
    if match["fraction"] and not match["third"]:
        seconds = 60 * first + second + fraction
    else:
        seconds = _SECONDS_PER_HOUR * first + 60 * second + int(match["third"] or 0) + fraction
    return -seconds if match["minus"] else seconds + _SECONDS_PER_DAY * int(match["days"] or 0)


def _parse_iso_duration(text: str) -> float:
    """Return an ISO 8601 duration in seconds, or NaN. pandas rejects PT120M, and reads P1M as a minute."""
    if not (match := _ISO_DURATION.fullmatch(text) or _ISO_ALTERNATIVE.fullmatch(text)):
        return np.nan
    sign, *amounts = match.groups()
    seconds = sum(
        float(amount.replace(",", ".")) * unit for amount, unit in zip(amounts, _ISO_UNIT_SECONDS) if amount
    )
    return -seconds if sign == "-" else seconds


def _parse_days(texts: pd.Series, formats: tuple[str, ...]) -> np.ndarray:
    """Return `texts` as days since 1970, trying ISO 8601, then `formats`, then the unambiguous formats.

    Formats are explicit because pandas' inference reads 13/04 and 04/13 in one column as the same day.
    """
    days = _to_epoch_days(texts.where(texts.str.match(_ISO_DATE)).str.removesuffix(" UTC"), "ISO8601")
    remaining = np.flatnonzero(np.isnan(days))
    fields = texts.iloc[remaining].str.extract(f"^{_DATETIME.pattern}$").fillna({"day": "", "time": "0:00"})
    date_texts = fields["day"].str.replace(r"[-/., ]+", "-", regex=True)
    seconds = np.array([_convert_time_match(_TIME.fullmatch(text)) for text in fields["time"]], float)
    for date_format in (*formats, *_UNAMBIGUOUS_FORMATS):
        parsed_days = _to_epoch_days(date_texts, date_format) + seconds / _SECONDS_PER_DAY
        days[remaining] = np.where(np.isnan(days[remaining]), parsed_days, days[remaining])
    return days


def _to_epoch_days(timestamps: pd.Series, date_format: str | None = None) -> np.ndarray:
    """Return `timestamps` as days since 1970 in UTC, with NaN where `date_format` does not match."""
    parsed = pd.to_datetime(timestamps, format=date_format, errors="coerce", utc=True)
    elapsed = parsed.dt.as_unit("us") - _EPOCH
    return (elapsed / pd.Timedelta(days=1).as_unit("s")).to_numpy(np.float64, na_value=np.nan, copy=True)
