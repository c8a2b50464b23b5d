"""The protocol between the sweep and a detector."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from math import inf, nan
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.formatting import format_number
from ..errors import InputError
from ..stats.scales import Scale

MIN_CASES = 5  # No method can identify an outlier among fewer cases.
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
Levels = float | Sequence[float]


class Status(IntEnum):
    """The outcome of testing one subset. Saved results store these numbers."""

    TESTED = 0
    REDUCED = 1
    TOO_FEW = 2
    SINGULAR = 3
    TIED = 4
    SIZE = 5
    NO_SCORES = 6
    UNKNOWN = 7
    UNREACHABLE_CUTOFF = 8

    @property
    def reason(self) -> str:
        """The explanation of this status in reports."""
        return (
            "",
            "a constant or collinear variable adds nothing",
            "too few cases",
            "collinear or heavily tied variables",
            "too many tied values",
            "the method does not apply to this number of variables",
            "the model gave no usable scores",
            "the flags were imported",
            "no case could reach the cut-off",
        )[self]


def is_tested_status(status: Any) -> Any:
    """Return whether `status`, a `Status` or an array of them, is TESTED or REDUCED."""
    return status <= Status.REDUCED


class UntestableError(Exception):
    """Raised inside a detector to leave one subset untested, with `status` as the reason."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass
class Stratum:
    """The input of a detector: the numeric variables of one stratum of the cases.

    A stratum is the whole table, or one level of the groups and categories that partition it. It is sent to
    worker processes, so it holds no DataFrame.
    """

    raw_columns: np.ndarray  # variables x cases, untransformed; NaN is missing
    scales: tuple[Scale, ...]
    names: tuple[Hashable, ...]
    seed: int
    total_variable_count: int  # in the whole table, categories included
    category_count: int = 0  # categorical variables that define this stratum and count towards subset size
    case_fraction: float = 1.0  # of the table's cases
    response: np.ndarray | None = None
    separate_training: Stratum | None = None  # set if the training values differ from these; see `training`
    is_out_of_sample: bool = False  # whether the training cases are other cases: those of a reference
    memo: dict[Hashable, Any] = field(default_factory=dict)  # cache for work shared between subsets

    @property
    def training(self) -> Stratum:
        """The stratum to fit to: `separate_training` if that is set, otherwise this one."""
        return self.separate_training or self

    @property
    def case_count(self) -> int:
        return self.raw_columns.shape[1]

    @cached_property
    def columns(self) -> np.ndarray:
        """`raw_columns`, transformed by `scales`."""
        if all(scale.name == "none" for scale in self.scales):
            return self.raw_columns
        return np.array([scale.apply(values) for scale, values in zip(self.scales, self.raw_columns)])

    def get_complete_rows(self, variable_indices: np.ndarray) -> np.ndarray:
        """Return the rows that have no missing value in `variable_indices`."""
        return (
            self._all_rows
            if self.is_complete
            else np.flatnonzero(self.is_observed[variable_indices].all(axis=0))
        )

    def get_sample(self, variable_indices: np.ndarray) -> Sample:
        """Return a copy of the transformed complete cases of `variable_indices`."""
        x = self.columns.take(variable_indices, axis=0)
        if not self.is_complete:
            x = x.take(self.get_complete_rows(variable_indices), axis=1)
        return Sample(x, variable_indices, self)

    @cached_property
    def _all_rows(self) -> np.ndarray:
        return np.arange(self.case_count)

    @cached_property
    def is_observed(self) -> np.ndarray:
        return ~np.isnan(self.raw_columns)

    @cached_property
    def has_missing(self) -> np.ndarray:
        """Per variable: whether it has a missing value."""
        return np.logical_not(self.is_observed.all(axis=1))

    @cached_property
    def is_complete(self) -> bool:
        return not self.has_missing.any()


class Sample(NamedTuple):
    """One subset's complete cases."""

    x: np.ndarray  # variables x cases; the detector may overwrite it
    variable_indices: np.ndarray
    stratum: Stratum

    @property
    def training(self) -> Sample:
        """The sample of the same variables from `Stratum.training`."""
        if self.stratum.training is self.stratum:
            return self
        return self.stratum.training.get_sample(self.variable_indices)


class SubsetResult(NamedTuple):
    """The scores and flags of one subset's cases at one level.

    A case's severity is its distance relative to the decision threshold, so 1 is the boundary of being
    flagged. It increases with the score, and is comparable between subsets.
    """

    score: np.ndarray
    flagged: np.ndarray
    cutoff: float = nan
    df: float = nan  # of the chi-square distribution behind the p-value, if there is one
    status: Status = Status.TESTED
    severity: np.ndarray | None = None  # by default, the score over the cut-off

    @classmethod
    def untested(cls, status: Status) -> SubsetResult:
        """Return an empty result whose `status` says why the subset was not tested."""
        return cls(np.empty(0), np.empty(0, bool), status=status)


class Flags(NamedTuple):
    """Flagged cells, sorted by subset and then by row."""

    subset: np.ndarray  # int32
    row: np.ndarray  # int32
    score: np.ndarray  # float64; score, cutoff and severity are NaN where the method has none
    cutoff: np.ndarray  # float32
    severity: np.ndarray  # float32

    @classmethod
    def from_arrays(cls, subset: Any, row: Any, score: Any, cutoff: Any, severity: Any) -> Flags:
        """Build flags from array-likes of equal length, converted to the stored dtypes.

        Parameters
        ----------
        subset, row : The subset index and the row of each flagged cell.
        score, cutoff, severity : The values of each flagged cell.
        """
        return cls(
            np.asarray(subset, np.int32),
            np.asarray(row, np.int32),
            np.asarray(score, np.float64),
            to_float32(cutoff),
            to_float32(severity),
        )

    def select(self, selector: np.ndarray) -> Flags:
        """Return the flags that `selector`, a boolean mask or an index array, selects."""
        return Flags(*(array[selector] for array in self))


class MaxSeverity(NamedTuple):
    """Each case's highest severity, flagged or not, and the first subset on which it occurs.

    A detector may leave 0 for a case that is never among a subset's most extreme.
    """

    severity: np.ndarray  # float32
    subset: np.ndarray  # int32

    @classmethod
    def zeros(cls, case_count: int) -> MaxSeverity:
        return cls(np.zeros(case_count, np.float32), np.zeros(case_count, np.int32))

    def update(self, other: MaxSeverity) -> None:
        """Take the elementwise maximum with `other` in place. A tie keeps the lower subset index."""
        is_earlier_tie = (other.severity == self.severity) & (other.subset < self.subset)
        is_replaced = (other.severity > self.severity) | is_earlier_tie
        self.subset[:] += is_replaced * (other.subset - self.subset)
        np.fmax(self.severity, other.severity, out=self.severity)


class BatchResult(NamedTuple):
    """The results of a batch of subsets at one level."""

    status: np.ndarray  # per subset; int8
    flags: Flags
    max_severity: MaxSeverity


class PointMass(NamedTuple):
    """A value, such as a structural zero, that so many cases share that it is excluded from the fit."""

    variable: int
    value: float  # on the raw scale
    case_count: int


@dataclass(frozen=True, kw_only=True)
class DetectorInfo:
    """The attributes of a `Detector` that reports need, also for a saved result, which has no detector."""

    name: str
    title: str
    level_name: str = "alpha"
    variant_text: str = ""
    citation: str = ""
    rule: str = ""
    is_random: bool = False
    has_root_score: bool = False
    uses_screening_pipeline: bool = False
    has_familywise_alpha: bool = False
    is_elliptical: bool = False


class Detector(ABC):
    """An outlier detector with one or more tolerance levels.

    Like a scikit-learn estimator, it stores each constructor argument as an attribute of the same name.
    """

    name: str  # in tables, and on the command line
    title: str  # in legends and sentences
    variant_text = ""
    citation = ""
    rule = ""  # sentences for a methods section: what the rule does, and what its level means
    is_random = False  # whether the seed matters
    levels: tuple[float, ...] = (nan,)  # loosest first
    level_name = "alpha"
    response: Hashable | None = None  # a column to predict, which is then not a variable
    min_size = 1  # the range of subset sizes that it supports
    max_size = inf
    has_root_score = False  # whether the score is the root of its chi-square statistic
    releases_gil = True  # whether it releases the GIL. If not, it runs in processes
    shares_work = False  # whether a batch's subsets share work, so that short or sparse batches are slower
    uses_screening_pipeline = False  # whether it transforms variables and masks point masses and gross errors
    has_familywise_alpha = False  # whether its level is corrected for the number of subsets
    is_elliptical = False  # whether it assumes an elliptical distribution, and so flags long tails
    supports_reference = False  # whether it can be fitted to `Stratum.training` and score other cases

    def format_level(self, level: float) -> str:
        """Return `level` as text, which follows `level_name` and an equals sign unless that is empty."""
        return "" if np.isnan(level) else format_number(level)

    def estimate_seconds(self, n: int, k: int) -> float:
        """Estimate the time to score `n` cases on `k` variables on one core.

        The estimate sets the automatic `max_size` and the size of batches.
        """
        return 1e-4 + 2e-8 * n * k  # Roughly a few NumPy passes over the cases.

    @abstractmethod
    def score_batch(self, stratum: Stratum, subsets: np.ndarray) -> list[BatchResult]:
        """Return one result per level for `subsets`, whose rows are variable indices padded with -1."""

    @abstractmethod
    def score_subset(
        self, stratum: Stratum, variable_indices: np.ndarray
    ) -> tuple[np.ndarray, list[SubsetResult]]:
        """Return the rows that are complete on `variable_indices`, and their result at each level."""

    def get_info(self) -> DetectorInfo:
        """Return what a result records of this detector."""
        return DetectorInfo(
            name=self.name,
            title=self.title,
            level_name=self.level_name,
            variant_text=self.variant_text,
            citation=self.citation,
            rule=self.rule,
            is_random=self.is_random,
            has_root_score=self.has_root_score,
            uses_screening_pipeline=self.uses_screening_pipeline,
            has_familywise_alpha=self.has_familywise_alpha,
            is_elliptical=self.is_elliptical,
        )

    def get_novelty_detector(self) -> Detector:
        """Return the detector that scores new cases against a reference, or raise InputError."""
        if not self.supports_reference:
            raise InputError(
                f"{self.title} cannot judge new cases against a reference: it only compares a table's cases "
                "with each other. Use Robust, Mahalanobis, MCD, or a model that can score new cases."
            )
        return self

    def get_params(self) -> dict[str, Any]:
        """Return the current value of each constructor argument."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def clone(self) -> Self:
        """Return a new detector with the current parameters, which are validated again."""
        return type(self)(**self.get_params())

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({', '.join(arguments)})"


class PerSubsetDetector(Detector):
    """A detector that is fitted separately to each subset's complete cases."""

    def get_min_case_count(self, k: int) -> int:
        """Return the minimum number of training cases for a subset of `k` variables."""
        return MIN_CASES

    @abstractmethod
    def fit(self, sample: Sample) -> list[SubsetResult]:
        """Return the result for `sample` at each level, or raise UntestableError."""

    def score_subset(
        self, stratum: Stratum, variable_indices: np.ndarray
    ) -> tuple[np.ndarray, list[SubsetResult]]:
        rows = stratum.get_complete_rows(variable_indices)
        k = len(variable_indices)
        training_count = len(
            stratum.training.get_complete_rows(variable_indices) if stratum.is_out_of_sample else rows
        )
        try:
            if not self.min_size <= k <= self.max_size:
                raise UntestableError(Status.SIZE)
            if training_count < max(MIN_CASES, self.get_min_case_count(k)):
                raise UntestableError(Status.TOO_FEW)
            sample = stratum.get_sample(variable_indices)
            if len(rows):
                return rows, self.fit(sample)
            # No new case is complete. Score one training case to get the subset's status.
            probe_results = self.fit(sample._replace(x=sample.training.x[:, :1]))
            return rows, [SubsetResult.untested(result.status) for result in probe_results]
        except UntestableError as error:
            return rows, [SubsetResult.untested(error.status)] * len(self.levels)

    def score_batch(self, stratum: Stratum, subsets: np.ndarray) -> list[BatchResult]:
        accumulators = [_FlagAccumulator(stratum.case_count) for _ in self.levels]
        for subset, size in zip(subsets.astype(np.intp), (subsets >= 0).sum(axis=1).tolist()):
            rows, results = self.score_subset(stratum, subset[:size])
            for accumulator, result in zip(accumulators, results):
                accumulator.add(rows, result)
        return [accumulator.build_result() for accumulator in accumulators]


class _FlagAccumulator:
    """Collects the `SubsetResult`s of one level, in subset order, into a `BatchResult`."""

    def __init__(self, case_count: int) -> None:
        self.records: list[tuple[Any, ...]] = []
        self.max_severity = MaxSeverity.zeros(case_count)

    def add(self, rows: np.ndarray, result: SubsetResult) -> None:
        """Record `result`, which holds the scores of `rows` on the next subset."""
        raw_severity = result.score / result.cutoff if result.severity is None else result.severity
        severity = np.minimum(raw_severity, _MAX_FLOAT32).astype(np.float32)
        if len(severity):
            current_max = self.max_severity.severity
            if len(rows) != len(current_max):
                current_max = current_max[rows]
            increased = (severity > current_max).nonzero()[0]
            increased_rows = rows[increased]
            self.max_severity.severity[increased_rows] = severity[increased]
            self.max_severity.subset[increased_rows] = len(self.records)
        flagged = result.flagged.nonzero()[0]
        self.records.append(
            (result.status, result.cutoff, rows[flagged], result.score[flagged], severity[flagged])
        )

    def build_result(self) -> BatchResult:
        """Return the results of all the subsets added so far."""
        status, cutoff, rows, scores, severities = zip(*self.records)
        subset = np.repeat(np.arange(len(status)), list(map(len, rows)))
        row, score, severity = map(np.concatenate, (rows, scores, severities))
        flags = Flags.from_arrays(subset, row, score, np.take(cutoff, subset), severity)
        return BatchResult(np.array(status, np.int8), flags, self.max_severity)


def to_float32(values: Any) -> np.ndarray:
    """Convert `values` to single precision, clipping those that would overflow."""
    return np.clip(values, -_MAX_FLOAT32, _MAX_FLOAT32, out=np.empty(np.shape(values), np.float32))


def validate_alphas(alpha: Levels) -> tuple[float, ...]:
    """Return `alpha` as distinct values between 0 and 1, loosest (largest) first."""
    return validate_levels("alpha", alpha, maximum=1)[::-1]


def validate_levels(name: str, argument: Any, maximum: float = inf) -> tuple[float, ...]:
    """Return `argument`, one number or several, as distinct ascending floats.

    Raise InputError, naming the parameter `name`, unless each lies strictly between 0 and `maximum`.
    """
    values = list(argument) if np.iterable(argument) and not isinstance(argument, str) else [argument]
    if not values or not all(
        isinstance(value, Real) and value is not True and 0 < float(value) < maximum for value in values
    ):
        allowed = "above 0" if maximum == inf else f"between 0 and {maximum:g}"
        raise InputError(f"{name} must be a number {allowed}, or a list of them; got {argument!r}.")
    return tuple(sorted({float(value) for value in values}))
