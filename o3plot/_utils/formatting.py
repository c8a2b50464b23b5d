"""Formatting of counts, lists, numbers and labels for use in sentences."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from math import floor, isfinite, log10
from numbers import Real
from typing import SupportsInt


def format_count(number: SupportsInt, noun: str) -> str:
    """Return `number` with `noun` in the singular or plural, such as '1,200 cases'."""
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def format_part(count: SupportsInt, total: SupportsInt, noun: str) -> str:
    """Return '3 of the 7 subsets', 'all 7 subsets', 'both subsets' or 'the one subset'."""
    if count != total:
        return f"{int(count):,} of the {format_count(total, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(int(total), f"all {format_count(total, noun)}")


def format_list(
    items: Sequence[object],
    max_items: int = 8,
    total: int | None = None,
    conjunction: str = "and",
    separator: str = ", ",
) -> str:
    """Join `items` as 'a, b and c', or as 'a, b and 7 more'.

    Parameters
    ----------
    items : the items, or the first of them
    max_items : how many to list; a single further item is listed too, in place of '1 more'
    total : the number of items, if `items` has only the first
    conjunction : the word before the last item
    separator : the text between items
    """
    total = len(items) if total is None else total
    texts = [str(item) for item in items[: max_items + (total == max_items + 1)]]
    if total > len(texts):
        texts.append(f"{total - len(texts):,} more")
    last_separator = " " if separator == ", " else separator
    if len(texts) < 2:
        return "".join(texts)
    return f"{separator.join(texts[:-1])}{last_separator}{conjunction} {texts[-1]}"


def format_set(names: Iterable[object]) -> str:
    """Return `names` in set notation, such as '{a, b}'."""
    return "{" + ", ".join(map(str, names)) + "}"


def append_details(text: str, *details: str, separator: str = "; ") -> str:
    """Return `text`, followed by the non-empty `details` in parentheses."""
    return f"{text} ({separator.join(filter(None, details))})" if any(details) else text


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` to at least `digits` significant digits, with an exponent only at extreme magnitudes."""
    if value == 0 or not isfinite(value) or not 1e-9 <= abs(value) < 1e15:
        return f"{value:z.{digits}g}"
    decimals = max(0, digits - 1 - floor(log10(abs(value))))
    text = f"{value:{',' if abs(value) >= 1e4 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_observed(value: float) -> str:
    """Format a rounded `value` with all its digits, so that it can be looked up, and any other with four."""
    is_rounded = float(f"{value:.9g}") == value
    return format_number(value, 9 if is_rounded else 4)


def format_estimate(estimate: float, observed: float) -> str:
    """Format `estimate` to three significant digits, or as many as distinguish it from `observed`."""
    difference = abs(estimate - observed)
    if not estimate or not isfinite(difference) or not difference:
        return format_number(estimate, 3)
    integer_digits = floor(log10(abs(estimate))) + 1
    last_exponent = floor(log10(difference)) - 1  # the power of ten of the last digit
    digits = min(9, max(3, integer_digits - (max(last_exponent, 0) if difference > 2 else last_exponent)))
    digits = max(digits, 4) if integer_digits == 4 else digits  # It may be a year.
    return format_number(float(f"{estimate:.{digits}g}"), digits)


def format_duration(seconds: float) -> str:
    """Format `seconds` as a rounded number of minutes, hours or days."""
    for unit, unit_seconds in [("day", 86_400), ("hour", 3600)]:
        if seconds >= 2 * unit_seconds:
            return format_count(round(seconds / unit_seconds), unit)
    return format_count(max(1, round(seconds / 60)), "minute")


def format_name(name: object) -> str:
    """Format a column name. A numeric name gets the prefix 'column', so that it does not read as a value."""
    return f"column {name}" if isinstance(name, Real) else str(name)


def format_label(label: object) -> str:
    """Format a case label or a level, omitting a zero day count and a time of midnight."""
    if isinstance(label, tuple):
        return ", ".join(map(format_label, label))
    if isinstance(label, timedelta):
        days, _, time_of_day = str(label).partition(" days ")
        if time_of_day and days.isdecimal():
            text = f"{format_count(int(days), 'day')} {time_of_day}"
            return text.removeprefix("0 days ").removesuffix(" 00:00:00")
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime) else str(label)
