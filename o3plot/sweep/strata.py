"""From a dataset to the strata that a detector receives."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..dataset.dataset import Dataset
from ..dataset.table import Categories
from ..detectors.base import MIN_CASES, Stratum
from ..stats.scales import Scale, Scales


class SweepColumns(NamedTuple):
    """Variables x cases, with NaN where missing or masked. Both are one array if nothing differs."""

    training: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True)
class SweepInput:
    """The values that one detector is fitted to and scores."""

    dataset: Dataset
    columns: Mapping[Categories, SweepColumns]  # for each combination of categories in the subsets
    training_row_mask: np.ndarray  # per training case: whether fits use it
    scales: Scales
    response: Hashable | None
    seed: int

    def iter_strata(self, categories: Categories) -> Iterator[tuple[np.ndarray, Stratum | None]]:
        """Yield each stratum's scored rows and its data; None if it has too few training cases."""
        columns = self.columns[categories]
        for rows, training_rows in self.dataset.iter_strata(categories):
            if len(training_rows) < MIN_CASES:
                yield rows, None
                continue
            stratum = self._build_stratum(columns.scored, rows, categories)
            if columns.training is not columns.scored:
                training_rows = training_rows[self.training_row_mask[training_rows]]
                training = self._build_stratum(columns.training, training_rows, categories)
                is_out_of_sample = self.dataset.has_reference
                stratum = replace(stratum, separate_training=training, is_out_of_sample=is_out_of_sample)
            yield rows, stratum

    def _build_stratum(self, columns: np.ndarray, rows: np.ndarray, categories: Categories) -> Stratum:
        table = self.dataset.scored
        case_fraction = len(rows) / columns.shape[1]
        if case_fraction < 1:
            columns = columns.take(rows, axis=1)
        response = None
        if self.response is not None:
            response = self.scales.get(self.response, Scale()).apply(table.responses[self.response][rows])
        names = tuple(table.names[index] for index in table.numeric_indices)
        return Stratum(
            raw_columns=columns[table.numeric_indices] if table.is_category.any() else columns,
            scales=tuple(self.scales.get(name, Scale()) for name in names),
            names=names,
            seed=self.seed,
            total_variable_count=table.variable_count,
            category_count=len(categories),
            case_fraction=case_fraction,
            response=response,
        )
