"""The value that each step of the pipeline takes and returns."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..attribution.flag_attribution import FlagAttributions
from ..dataset.cell_mask import CellMask
from ..dataset.dataset import Dataset
from ..dataset.derived_columns import FormulaSet
from ..dataset.table import Categories
from ..detectors.base import Detector
from ..results.records import Method
from ..schema.design import Design
from ..schema.names import find_index
from ..sweep.workers import ProgressCallback


def _ignore_progress(subset_count: float) -> None:
    """The default progress callback."""


@dataclass(frozen=True)
class Settings:
    """The options that steps read. No step changes them."""

    seed: int = 0
    transforms: Mapping[Hashable, str] = field(default_factory=dict)  # by variable, where the user chose one
    design: Design | None = None  # the subject, time and group columns
    n_jobs: int | None = 1
    progress: ProgressCallback = _ignore_progress
    formula_set: FormulaSet | None = None  # the formulas of the derived columns


@dataclass(frozen=True)
class State:
    """One detector's screening so far.

    The masks are by combination of categories, because each combination splits the cases differently.
    """

    dataset: Dataset
    subsets: np.ndarray  # the swept subsets, then those of the contexts and the violated formulas
    swept_subset_count: int
    detector: Detector
    settings: Settings
    method: Method  # the results so far
    training_errors: Mapping[Categories, CellMask] = field(default_factory=dict)  # no fit uses these cells
    scored_errors: Mapping[Categories, CellMask] = field(default_factory=dict)  # to be flagged or clustered
    drops_training_outliers: bool = False  # whether fits leave out the reference's outlying cases
    attributions: FlagAttributions | None = None

    @classmethod
    def start(cls, dataset: Dataset, subsets: np.ndarray, detector: Detector, settings: Settings) -> State:
        """Return the state before the first step.

        Parameters
        ----------
        dataset, subsets : what to screen
        detector : as the user chose it; against a reference, its novelty variant does the scoring
        settings : the options of the run
        """
        response = None
        if detector.response is not None:
            names = list(dataset.scored.responses)
            response = names[find_index("response", detector.response, names)]
        method = Method(**vars(detector.get_info()), response=response, detector=detector)
        scorer = detector.get_novelty_detector() if dataset.has_reference else detector
        return cls(dataset, subsets, len(subsets), scorer, settings, method)

    @property
    def category_combinations(self) -> list[Categories]:
        """Those of the subsets, after the empty combination."""
        groups = self.dataset.scored.group_by_categories(self.subsets)
        return list(dict.fromkeys([(), *(categories for categories, _ in groups)]))

    def get_unscored_cells(self, categories: Categories = ()) -> CellMask:
        """Return the gross errors that get no score from a fit."""
        return self.scored_errors.get(categories, CellMask()).select("unscorable", "error_cluster")

    def apply(self, steps: Iterable[Step]) -> State:
        """Return the state after these steps."""
        state = self
        for step in steps:
            state = step(state)
        return state

    def update_method(self, **changes: Any) -> State:
        """Return the state with these fields of `method` replaced."""
        return replace(self, method=replace(self.method, **changes))


type Step = Callable[[State], State]
