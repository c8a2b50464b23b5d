"""The report that compares the number of flagged cases with its simulated null distribution."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_number
from ..analysis.chance import compute_central_interval


@dataclass(frozen=True, repr=False, eq=False)
class Chance:
    """The observed number of flagged cases, compared with the numbers in simulated clean tables.

    Attributes
    ----------
    found : int
        The number of cases that any method flags at any level.
    counts : array
        The same count for each clean table.
    expected : float
        The mean of `counts`.
    interval : tuple of int
        The central 95% interval of `counts`.
    table : DataFrame
        The observed count, the mean and the interval for each method and level.
    """

    found: int
    counts: np.ndarray
    table: pd.DataFrame

    @property
    def expected(self) -> float:
        return float(self.counts.mean())

    @property
    def interval(self) -> tuple[int, int]:
        return compute_central_interval(self.counts)

    def __repr__(self) -> str:
        low, high = self.interval
        interval_text = f"{low:,} to {high:,}" if high > low else f"{low:,}"
        text = (
            f"Found {format_count(self.found, 'flagged case')}; "
            f"clean tables give {self.expected:.1f} on average (95% of them give {interval_text}).\n"
            f"The {len(self.counts):,} clean tables have your data's size, skew, ties, correlations and "
            "missing values, without its outliers. They lack any curves or clusters, which can also cause "
            "flags."
        )
        if len(self.table) == 1:
            return text
        formatters = {"alpha": format_number, "expected": "{:.1f}".format}
        return f"{text}\n{self.table.rename_axis(None).to_string(formatters=formatters, na_rep='-')}"
