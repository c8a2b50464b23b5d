"""Detection of footer rows (remarks and summary statistics) below the cases of a text file or worksheet."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from ..._utils.formatting import format_count, format_list
from .header import has_same_numbering
from .numbers import is_identifier_name, is_missing

MAX_FOOTER_ROWS = 12  # enough for a full set of summary statistics and a few footnotes
REMARK_PATTERN = re.compile(r"#(?!\d)|[*†©]|```|\(?\d+ rows?\b|[^\d:]+:(\s|$)")
# Unlike REMARK_PATTERN, this matches no case label such as "Mission: Impossible".
_FOOTNOTE = re.compile(
    r"(?i)#(?!\w)|[*†©]|```|\(?\d+ rows?\b|(data )?(sources?|notes?|footnotes?|remarks?|comments?|legend|key"
    r"|abbreviations|quellen?|anmerkung(en)?|hinweis|fuente|fonte|nota|bron) ?:"
)
_SENTENCE = re.compile(r"(\S+ ){3}")
_MIN_CASE_COUNT = 2  # One case equals its own sum and mean.
# An unlabeled row is a statistic only if a case would match its values with a lower probability.
_MAX_COINCIDENCE_PROBABILITY = 1e-3
_RELATIVE_TOLERANCE = 1e-9  # for rounding errors from a different summation order
_MAX_TESTED_COLUMNS = 60  # Wider tables are tested on evenly spaced columns.
_SAMPLE_ROW_COUNT = 200  # the number of final rows that represent the cases

_LABEL_PATTERNS = {
    "sum": r"totals?|totale|totaal|sums?|summe|somme|suma|gesamt|insgesamt",
    "mean": r"means?|averages?|avg|mittelwert|durchschnitt|moyenne",
    "sd": r"s\.?d|std|stde?v|deviation",
    "population sd": r"s\.?d|std|stde?vp?|deviation",
    "variance": r"var|variance",
    "standard error": r"s\.?e|sem|error",
    "count": r"n|count",
    "minimum": r"min|minimum",
    "lower quartile": r"q1|25%",
    "median": r"median|mdn|50%",
    "upper quartile": r"q3|75%",
    "maximum": r"max|maximum",
}
_STOP_WORD = re.compile(r"(?i)values?|all|overall|of|the|column|sample|cases|valid|observed|obs|score|size")
_QUANTILES = {"minimum": 0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "maximum": 1}
# These are also names and codes of cases: Max, South Dakota, Sweden, the third quarter.
_AMBIGUOUS_LABEL = re.compile(r"(?i)max|min|n|sd|se|sem|var|q[13]")
# Only these are tested without a label, since a case often equals a count or a quantile.
_DISTINCTIVE_STATISTICS = ("sum", "mean", "sd", "population sd")


class _NumericColumn:
    """A numeric column. Its first `body_count` rows are known to be cases, and their sums are cached."""

    def __init__(self, values: np.ndarray, body_count: int) -> None:
        self.values = values
        self._body_count = body_count
        # Subtracting the first observed value avoids cancellation in the variance.
        self._offset = float(next((value for value in values[:body_count] if value == value), 0.0))

    @cached_property
    def _body_sums(self) -> np.ndarray:
        return self._compute_power_sums(self.values[: self._body_count])

    def _compute_power_sums(self, values: np.ndarray) -> np.ndarray:
        """Return the count, sum and sum of squares of the observed `values`, less the offset."""
        shifted = values[~np.isnan(values)] - self._offset
        return np.array([len(shifted), shifted.sum(), np.square(shifted).sum()])

    def estimate_coincidence(self, row: int, statistic: str, case_count: int) -> float | None:
        """Return the probability that a case matches `statistic` by chance, or None if `row` does not match.

        The statistic is computed from the first `case_count` rows.
        """
        power_sums = self._body_sums + self._compute_power_sums(self.values[self._body_count : case_count])
        n, total, sum_of_squares = power_sums
        if n == 0:
            return None
        mean = self._offset + total / n
        variance = (sum_of_squares - total**2 / n) / (n - 1)
        if statistic in _QUANTILES:
            expected = np.nanquantile(self.values[:case_count], _QUANTILES[statistic])
        else:
            expected = {
                "sum": n * mean,
                "mean": mean,
                "sd": np.sqrt(variance),
                "population sd": np.sqrt(variance * (n - 1) / n),
                "variance": variance,
                "standard error": np.sqrt(variance / n),
                "count": n,
            }[statistic]
        value = float(self.values[row])
        resolution = 10.0 ** min(0, int(Decimal(repr(value)).normalize().as_tuple().exponent))
        rounding_error = _RELATIVE_TOLERANCE * abs(value)
        # A published total is computed from the unrounded values.
        window = max(resolution * (np.sqrt(n) if statistic == "sum" else 1), rounding_error)
        if not abs(value - expected) <= window / 2 + rounding_error:
            return None
        if tie_count := np.count_nonzero(self.values[:case_count][-_SAMPLE_ROW_COUNT:] == value):
            return tie_count / min(case_count, _SAMPLE_ROW_COUNT) if statistic in _QUANTILES else 1.0
        return min(1.0, window / max(np.sqrt(variance), abs(value - mean)))


class _FooterCandidates:
    """The text cells of the rows of `frame` from `body_count` on. Rows are identified by position."""

    def __init__(self, frame: pd.DataFrame, numbers: Mapping[int, np.ndarray], body_count: int) -> None:
        n = len(frame)
        self.labels: dict[int, list[str]] = {row: [] for row in range(body_count, n)}
        self.remarks: set[int] = set()  # rows whose only cell is prose
        self.footnotes: set[int] = set()  # remarks that cannot be cases
        self.numbered_cases: set[int] = set()  # rows whose label continues the numbering of the cases
        self.has_label_column = False
        for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
            cells = frame.iloc[-_SAMPLE_ROW_COUNT:, j]
            texts = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
            body_texts = texts[: body_count - n]
            self.has_label_column |= j not in numbers and all(body_texts)
            for row, row_labels in self.labels.items():
                text = texts[row - n]
                # Text that also occurs in a case, such as the rating "average", is not a footer label.
                if is_missing(text) or text in texts[: row - n]:
                    continue
                row_labels.append(text)
                if j not in numbers and has_same_numbering(text, texts[body_count - n - 1]):
                    self.numbered_cases.add(row)
                is_first_prose = _is_prose(text) and not any(map(_is_prose, body_texts))
                if is_first_prose and frame.shape[1] > 1 and frame.iloc[row].count() == 1:
                    self.remarks.add(row)
                    if _FOOTNOTE.match(text) or (j in numbers and is_identifier_name(frame.columns[j])):
                        self.footnotes.add(row)


@np.errstate(all="ignore")  # Infinite values match nothing.
def find_footer_start(frame: pd.DataFrame, numbers: Mapping[int, np.ndarray]) -> tuple[int, list[str]]:
    """Return the number of rows of `frame` that are cases, and notes.

    `numbers` maps the index of each numeric column to its values. A step above 1 in the index of `frame`
    represents an empty row of the file.
    """
    n = len(frame)
    body_count = max(_MIN_CASE_COUNT, n - MAX_FOOTER_ROWS)
    columns = [_NumericColumn(values, body_count) for values in numbers.values()]
    candidates = _FooterCandidates(frame, numbers, body_count)
    labels = candidates.labels
    notes: list[str] = []
    for start in labels:
        statistics: dict[int, set[str]] = {}
        for row in (row for row in range(start, n) if row not in candidates.remarks):
            statistics[row] = _match_statistics(columns, row, labels[row], start, n - start == 1)
            if not statistics[row] or row in candidates.numbered_cases:
                break
        else:
            row_names = [
                repr(labels[row][0]) if labels[row] else "one with no label" for row in range(start, n)
            ]
            if _is_footer_start(frame, start, candidates, statistics):
                row_count = format_count(n - start, "closing row")
                notes.append(f"Skipped {row_count} of statistics or remarks: {format_list(row_names)}.")
                return start, notes
            reason = (
                "has no values" if start in candidates.remarks else "equals the mean of the rows above it"
            )
            notes.append(
                f"A closing row, {row_names[0]}, {reason}, and is read as a case. "
                "If it is not a case, state the rows that are."
            )
    last_labels = labels.get(n - 1, [])
    if {"sum", "mean"} & _find_named_statistics(last_labels) or {"Max", "Min"} & set(last_labels):
        return n, [
            f"The last row, {last_labels[0]!r}, is taken as a case, since nothing shows that it sums up "
            "those above it. If it is not a case, state the rows that are."
        ]
    return n, notes


def _is_footer_start(
    frame: pd.DataFrame, start: int, candidates: _FooterCandidates, statistics: Mapping[int, set[str]]
) -> bool:
    """Return whether the rows from `start` on, which are all remarks or statistics, cannot be cases.

    Parameters
    ----------
    frame : the table, indexed by row number in the file
    start : the position of the first row to test
    candidates : the text cells of the final rows
    statistics : the matching statistics of each of these rows that is not a remark
    """
    previous_step, step = np.diff(frame.index[start - 2 : start + 1])
    if step > previous_step or start in candidates.footnotes:
        return True
    if start in candidates.remarks:
        return False
    if candidates.has_label_column and not any(isinstance(cell, str) for cell in frame.iloc[start]):
        return True
    # A case whose values were imputed equals the mean too.
    return any(
        _find_named_statistics(candidates.labels[row]) or statistics[row] - {"mean"} for row in statistics
    )


def _is_prose(text: str) -> bool:
    return bool(REMARK_PATTERN.match(text) or _SENTENCE.match(text))


def _find_named_statistics(labels: list[str]) -> set[str]:
    """Return the statistics whose names occur in a row's `labels`."""
    text = "\n".join(labels)
    return {
        name for name, pattern in _LABEL_PATTERNS.items() if re.search(rf"(?i)(?<!\w)({pattern})(?!\w)", text)
    }


def _match_statistics(
    columns: list[_NumericColumn], row: int, labels: list[str], case_count: int, is_only_row: bool
) -> set[str]:
    """Return the statistics of the cases that the values of `row` match.

    A statistic that `labels` names must match in every column, or in some columns beyond coincidence. Any
    other must match in most columns and beyond coincidence. A longer label such as "Max B." does not name
    a count or a quantile.

    Parameters
    ----------
    columns : the numeric columns
    row : the position of the row to test
    labels : the row's text cells
    case_count : the number of rows that the statistics are computed from
    is_only_row : whether the footer has one row; an ambiguous label must then match beyond coincidence
    """
    filled_columns = [column for column in columns if np.isfinite(column.values[row])]
    tested_columns = filled_columns[:: 1 + len(filled_columns) // _MAX_TESTED_COLUMNS]
    labeled_statistics = _find_named_statistics(labels)
    words = [word for label in labels for word in re.findall(r"[^\W_]+%?", re.sub(r"\(.*\)", "", label))]
    if not all(_find_named_statistics([word]) or _STOP_WORD.fullmatch(word) for word in words):
        labeled_statistics -= {"count", *_QUANTILES}
    is_ambiguous = is_only_row and bool(_AMBIGUOUS_LABEL.fullmatch(" ".join(words)))
    matches = set()
    for statistic in {*labeled_statistics, *_DISTINCTIVE_STATISTICS}:
        is_labeled = statistic in labeled_statistics
        probabilities: list[float] = []  # one per matching column
        for tested_count, column in enumerate(tested_columns, 1):
            if (probability := column.estimate_coincidence(row, statistic, case_count)) is not None:
                probabilities.append(probability)
            elif not is_labeled and 2 * (tested_count - len(probabilities)) >= len(tested_columns):
                break  # A majority of matches is no longer possible.
        is_significant = np.prod(probabilities) < _MAX_COINCIDENCE_PROBABILITY
        if is_labeled:
            is_match = is_significant or (0 < len(probabilities) == len(tested_columns) and not is_ambiguous)
        else:
            is_match = is_significant and 2 * len(probabilities) > len(tested_columns)
        if is_match:
            matches.add(statistic)
    return matches
