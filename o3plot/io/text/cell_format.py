"""Formatting a new value like the other cells of its column in a text file."""

import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real

import numpy as np
import pandas as pd

from ...errors import InputError
from ..parsing.numbers import find_decimal_marks, is_missing, read_number, sample_cells
from ..parsing.times import infer_time_kind, to_days, to_seconds

_NUMBER = re.compile(
    r"(?P<prefix>\D*?)(?P<digits>[.,]?\d(?:.*?\d)??)(?P<exponent>[eE][-+]?\d+)?(?P<suffix>\D*)"
)
_TIME_TOKEN = re.compile(r"\d+|[^\W\d_]+|.")
_TIME_FIELDS = "YymdbBHIMSfp"  # strftime directives, in order of preference
_EPOCH = dt.datetime(1970, 1, 1)
_SECONDS_PER_DAY = 86_400
_MAX_FIXED_EXPONENT = 20  # Numbers beyond 1e±20 use scientific notation in any column.


class ColumnFormat:
    """The format of a column's `cells`. `decimal` is the decimal mark to use if they determine none."""

    def __init__(self, cells: pd.Series, decimal: str) -> None:
        self._cells = cells
        self._texts = [str(cell).strip() for cell in sample_cells(cells)]
        self.decimal = (find_decimal_marks(self._texts) or [decimal])[0]

    def format_value(self, value: object) -> str:
        """Format `value` without rounding. If the column's format cannot represent it, return it as text."""
        if isinstance(value, bool | np.bool_):
            return next((text for text in self._texts if text.lower() == str(value).lower()), str(value))
        if isinstance(value, Real | Decimal):
            return self._format_number(value) if math.isfinite(value) else str(value)
        text = str(value)
        return text if is_missing(text) or self._time_kind is None else self._format_time(text)

    @cached_property
    def _numbers(self) -> list[tuple[float, re.Match[str]]]:
        """The value and the `_NUMBER` match of each sampled number."""
        parsed = ((read_number(text, self.decimal), _NUMBER.fullmatch(text)) for text in self._texts)
        return [(value, match) for value, match in parsed if value is not None and match]

    def _format_number(self, value: Real | Decimal) -> str:
        """Format `value` with the column's most frequent prefix and suffix for its sign."""
        number = Decimal(int(value)) if isinstance(value, Integral) else Decimal(str(value))
        affixes = [(other < 0, match["prefix"], match["suffix"]) for other, match in self._numbers]
        prefix, suffix = _get_mode((affix[1:] for affix in affixes if not affix[0]), ("", ""))
        if number < 0:
            negative = ("-" + prefix.removeprefix("+"), suffix)
            prefix, suffix = _get_mode((affix[1:] for affix in affixes if affix[0]), negative)
        return prefix + self._format_digits(number.copy_abs()) + suffix

    def _format_digits(self, number: Decimal) -> str:
        """Format a non-negative `number` with the column's decimals, separators and notation."""
        matches = [match for _, match in self._numbers]
        exponent_letter = _get_mode(((match["exponent"] or "")[:1] for match in matches), "")
        decimal_counts = [len(match["digits"].partition(self.decimal)[2]) for match in matches]
        # Columns with a fixed number of decimals are padded to it; one typo does not change that number.
        min_decimals = sorted(decimal_counts)[len(decimal_counts) // 20] if decimal_counts else 0
        exponent = ""
        if exponent_letter or (number and abs(number.adjusted()) > _MAX_FIXED_EXPONENT):
            power = number.adjusted() if number else 0
            exponent = f"{exponent_letter or 'e'}{power:+03d}"
            number = number.scaleb(-power)
        integer_part, _, fraction = f"{number:,f}".partition(".")
        fraction = fraction.rstrip("0").ljust(min_decimals, "0")
        large_digits = (match["digits"] for value, match in self._numbers if abs(value) >= 1000)
        thousands = _get_mode(
            (re.sub(r"\d", "", text.partition(self.decimal)[0])[:1] for text in large_digits), ""
        )
        return integer_part.replace(",", thousands) + (fraction and self.decimal + fraction) + exponent

    @cached_property
    def _time_kind(self) -> str | None:
        return infer_time_kind(self._cells)

    def _parse_times(self, *texts: str) -> np.ndarray:
        """Return seconds for the sampled cells, then `texts`. The cells determine the day-month order."""
        cells = pd.Series([*self._texts, *texts], dtype=object)
        seconds = to_days(cells) * _SECONDS_PER_DAY if self._time_kind == "date" else to_seconds(cells)
        return seconds.round(3)

    @cached_property
    def _time_fields(self) -> list[Callable[[dt.datetime], str]]:
        """For each token of the most frequent pattern, the formatter that reproduces the most cells."""
        examples = [
            (_EPOCH + dt.timedelta(seconds=seconds), _TIME_TOKEN.findall(text))
            for text, seconds in zip(self._texts, self._parse_times().tolist())
            if not math.isnan(seconds)
        ]
        token_count = _get_mode((len(tokens) for _, tokens in examples), 0)
        examples = [example for example in examples if len(example[1]) == token_count]
        unused = _TIME_FIELDS if self._time_kind == "date" else _TIME_FIELDS[_TIME_FIELDS.index("H") :]
        fields = []
        for index in range(token_count):
            literal = _get_mode((tokens[index] for _, tokens in examples), "")
            candidates = [(name, style) for name in unused for style in _list_styles(name, literal)]
            name, field = max(
                [*candidates, ("", _make_constant(literal))],
                key=lambda candidate: sum(candidate[1](time) == tokens[index] for time, tokens in examples),
            )
            unused = unused.replace(name, "")
            fields.append(field)
        return fields

    def _format_time(self, text: str) -> str:
        """Format the date or time `text` like the column, or return it unchanged if that loses precision."""
        try:
            seconds = self._parse_times(text)[-1]
            time = _EPOCH + dt.timedelta(seconds=seconds)
            formatted = "".join(field(time) for field in self._time_fields)
            return formatted if self._parse_times(formatted)[-1] == seconds else text
        except InputError, ValueError, OverflowError:  # an ambiguous column, or `text` is not a time
            return text


def _list_styles(directive: str, example: str) -> list[Callable[[dt.datetime], str]]:
    """Return formatters for `directive`: default, unpadded, upper or lower case, or as long as `example`."""
    styles: list[Callable[[str], str]] = [str, lambda text: text.removeprefix("0"), str.upper, str.lower]
    if directive == "f":
        styles = [lambda text: text[: len(example)]]
    return [lambda time, style=style: style(time.strftime(f"%{directive}")) for style in styles]  # type: ignore[misc]


def _make_constant(text: str) -> Callable[[dt.datetime], str]:
    return lambda _: text


def _get_mode[T](values: Iterable[T], default: T) -> T:
    return next((value for value, _ in Counter(values).most_common(1)), default)
