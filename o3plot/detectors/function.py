"""A plain function as a detector."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._utils.formatting import format_set
from ..errors import DetectorError, InputError
from .base import PerSubsetDetector, Sample, SubsetResult


class FunctionDetector(PerSubsetDetector):
    """Wraps a function from an n x k array of complete cases to n booleans."""

    releases_gil = False

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        self.function = function
        name = getattr(function, "__name__", type(function).__name__)
        self.name = self.title = "function" if name == "<lambda>" else name
        function_name = "A custom function" if name == "<lambda>" else f"The custom function {name}"
        self.rule = f"{function_name} was given each subset's complete cases, and chose which to flag."

    def fit(self, sample: Sample) -> list[SubsetResult]:
        n = sample.x.shape[1]
        with wrap_detector_errors(self.name, sample):
            flagged = np.asarray(self.function(np.ascontiguousarray(sample.x.T)))
        if flagged.shape not in [(n,), (n, 1)] or flagged.dtype != bool:
            raise InputError(
                f"The detector {self.name} must return one True or False per case. On the subset "
                f"{_format_subset(sample)}, with {n} cases, it returned {flagged.dtype} "
                f"of shape {flagged.shape}."
            )
        return [SubsetResult(np.full(n, np.nan), flagged.ravel())]


@contextmanager
def wrap_detector_errors(name: str, sample: Sample) -> Iterator[None]:
    """Re-raise an exception from user code as a DetectorError that names the detector and the subset."""
    try:
        yield
    except Exception as error:
        raise DetectorError(
            f"The detector {name} failed on the subset {_format_subset(sample)}: "
            f"{type(error).__name__}: {error}"
        ) from error


def _format_subset(sample: Sample) -> str:
    """Return the variable names of `sample` as "{a, b}"."""
    return format_set(sample.stratum.names[j] for j in sample.variable_indices)
