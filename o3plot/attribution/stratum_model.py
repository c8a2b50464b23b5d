"""The model of one stratum: robust centers, spreads and linear fits.

Every detector is explained with the default detector's estimators, whose explanations thus match its flags.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._utils.caching import memoize
from ..dataset.table import Table
from ..detectors.base import PointMass
from ..detectors.robust.critical_values import get_trimming
from ..detectors.robust.scaling import RobustScaler
from ..screening import parameters
from ..screening.parameters import (
    MAX_AUGMENTED_SUBSET_SIZE,
    MAX_FORMULA_RESIDUAL_VARIANCE,
    SIGNIFICANT_Z,
    SUPPORT_FRACTION,
)
from ..stats.relations import find_dependent_columns
from ..stats.scales import Scale, Scales, sort_observed
lazy from ..detectors.robust.covariance import fit_covariance

_MIN_RESIDUAL_VARIANCE = 1e-8  # of a z-score, so that an exact relation causes no division by zero
_NEIGHBOR_CHUNK_SIZE = 16  # cases per neighbor search, so that their distances stay in the CPU cache


class LinearFit(NamedTuple):
    """A robust mean and covariance of z-scores."""

    mean: np.ndarray
    covariance: np.ndarray

    def compute_squared_distances(self, z: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances of `z` (cases x variables)."""
        offsets = (z - self.mean).T
        return (np.linalg.inv(self.covariance) @ offsets * offsets).sum(axis=0)

    def predict(self, z: np.ndarray, is_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each variable's conditional mean and standard deviation, given the other predictors."""
        offsets = (z - self.mean)[:, is_predictor]
        is_excluded = ~is_predictor
        precision = np.linalg.inv(self.covariance[np.ix_(is_predictor, is_predictor)])
        expected = np.empty(z.shape)
        variance = np.empty(len(is_predictor))
        variance[is_predictor] = 1 / precision.diagonal()
        expected[:, is_predictor] = offsets - offsets @ precision * variance[is_predictor]
        cross_covariance = self.covariance[np.ix_(is_excluded, is_predictor)]
        expected[:, is_excluded] = offsets @ precision @ cross_covariance.T
        explained_variance = (cross_covariance @ precision * cross_covariance).sum(axis=1)
        variance[is_excluded] = self.covariance.diagonal()[is_excluded] - explained_variance
        return expected + self.mean, np.sqrt(np.maximum(variance, _MIN_RESIDUAL_VARIANCE))


class InlierSummary(NamedTuple):
    """A variable's inlier values, and the feasible range and rounding that they imply."""

    sorted_values: np.ndarray
    limits: tuple[float, float]
    decimals: int | None  # None if the values are not rounded

    @classmethod
    def from_values(cls, sorted_values: np.ndarray) -> InlierSummary:
        """Infer the limits: a rating keeps its range, an amount its sign, and a proportion 1 or 100."""
        levels = np.unique(sorted_values)
        if not len(levels):
            return cls(sorted_values, (np.nan, np.nan), None)
        low = levels[0]
        high = levels[-1]
        sample = levels[np.abs(levels) < 1e15][:: len(levels) // parameters.EXACTNESS_SAMPLE_SIZE + 1]
        decimals = next((d for d in range(9) if len(sample) and (sample == sample.round(d)).all()), None)
        is_rating = len(levels) <= min(parameters.MAX_RATING_LEVELS, len(sorted_values) / 2)
        if not is_rating:
            high = next((bound for bound in (1, 100) if 0 <= low <= high <= bound), np.inf)
            low = -np.inf if low < 0 else max(low / 2, 0 if decimals is None else min(low, 10.0**-decimals))
        return cls(sorted_values, (low, high), decimals)

    def round_expected(self, expected: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Round `expected` to the variable's decimals, unless that moves it past the observed `values`."""
        rounded = expected if self.decimals is None else expected.round(self.decimals) + 0.0
        return np.where(np.sign(values - rounded) == -np.sign(values - expected), expected, rounded)


class StratumModel:
    """Scalers and fits for one stratum. A point mass counts as missing: "no garage" is not a small garage."""

    def __init__(
        self,
        table: Table,
        rows: np.ndarray,
        scales: Scales,
        point_masses: Sequence[PointMass],
        inlier_mask: np.ndarray,
        training_columns: np.ndarray,
        training_offset: int = 0,
    ) -> None:
        """Fit the scalers, and draw the sample for the linear fits.

        Parameters
        ----------
        table, rows : the data, and the stratum's rows in it
        scales : the transform of each variable
        point_masses : those of the stratum's group
        inlier_mask : per row of `table`, whether it is neither flagged nor in a cluster
        training_columns : the columns of `table`, with NaN for the gross errors
        training_offset : the rows before this are new cases, which are not used for fitting
        """
        self.table = table
        self.rows = rows
        self.memo: dict[Hashable, Any] = {}
        self._training_columns = training_columns
        self.training_rows = rows[rows >= training_offset] if rows[-1] >= training_offset else rows
        self.scales = [scales.get(name, Scale()) for name in table.names]
        inlier_rows = self.training_rows[inlier_mask[self.training_rows]]
        # If most cases are flagged, the flags do not identify the inliers.
        self.inlier_rows = (
            inlier_rows if 2 * len(inlier_rows) > len(self.training_rows) else self.training_rows
        )
        self._inlier_summaries: dict[int, InlierSummary] = {}
        mass_values = {point_mass.variable: point_mass.value for point_mass in point_masses}
        self.scalers = [self._fit_scaler(j, mass_values.get(j, np.nan)) for j in range(table.variable_count)]
        sample = self._shuffle_training_rows()[: parameters.MAX_FIT_CASES]
        is_inlier = np.isin(sample, self.inlier_rows)
        z = self.standardize(sample, range(table.variable_count))
        self._inlier_sample = sample[is_inlier]
        self._inlier_z = np.asfortranarray(z[is_inlier])  # It is read by column.
        # As in the default detector, a fit includes the flagged cases, unless they are enough to bias it.
        self._training_z = self._inlier_z
        if is_inlier.mean() >= SUPPORT_FRACTION:
            self._training_z = np.where(np.isnan(training_columns[:, sample].T), np.nan, z)
        self._augmented_subsets: dict[tuple[int, ...], list[int]] = {}
        self._fits: dict[tuple[int, ...], LinearFit] = {}

    def standardize(self, rows: np.ndarray, variables: Sequence[int]) -> np.ndarray:
        """Return cases x variables: the distance from the median, in robust standard deviations."""
        return np.array([self.scalers[j].standardize(self._get_values(j, rows)) for j in variables]).T

    def is_gross_error(self, rows: np.ndarray, variables: Sequence[int]) -> np.ndarray:
        """Return the cases x variables mask of the values excluded from training. New cases have none."""
        is_training_row = rows >= self.training_rows[0]
        return np.isnan(self._training_columns[np.array(variables), rows[:, None]]) & is_training_row[:, None]

    def clip_to_feasible(self, variable: int, z: np.ndarray) -> np.ndarray:
        """Return `z` on the raw scale, clipped to the variable's feasible range."""
        return np.clip(self.scalers[variable].inverse_transform(z), *self.summarize_inliers(variable).limits)

    def get_inlier_range(self, variable: int, row: int) -> tuple[float, float]:
        """Return the range of the inliers other than `row`; if there are hundreds, of their middle 99%."""
        values = self.summarize_inliers(variable).sorted_values
        row_value = self.table.columns[variable, row]
        index = np.searchsorted(self.inlier_rows, row)
        is_included = row in self.inlier_rows[index : index + 1] and not np.isnan(row_value)
        other_count = len(values) - is_included
        if not other_count:
            return np.nan, np.nan
        trim_count = int(parameters.INLIER_RANGE_TAIL_FRACTION * other_count)
        low = values[trim_count + bool(is_included and row_value <= values[trim_count])]
        high = values[-1 - trim_count - bool(is_included and row_value >= values[-1 - trim_count])]
        return float(low), float(high)

    def summarize_inliers(self, variable: int) -> InlierSummary:
        """Return the cached summary of the variable's inlier values."""
        if variable not in self._inlier_summaries:
            sorted_values = sort_observed(self.table.columns[variable, self.inlier_rows])
            self._inlier_summaries[variable] = InlierSummary.from_values(sorted_values)
        return self._inlier_summaries[variable]

    def fit(self, variables: Sequence[int]) -> LinearFit:
        """Return the cached robust fit to the cases that are complete on `variables`."""
        key = tuple(variables)
        if key not in self._fits:
            z = _select_complete_cases(self._training_z, variables)
            self._fits[key] = _fit_robust(z, self.get_ridges(variables))
        return self._fits[key]

    def can_fit(self, variables: Sequence[int]) -> bool:
        """Return whether enough inliers are complete on `variables` for a reliable fit."""
        min_count = parameters.MIN_FIT_CASES_PER_VARIABLE * len(variables) + parameters.MIN_FIT_EXTRA_CASES
        return len(_select_complete_cases(self._inlier_z, variables)) >= min_count

    def get_ridges(self, variables: Sequence[int]) -> np.ndarray:
        """Return each variable's rounding variance, in squared z-scores."""
        return np.array([self.scalers[j].ridge for j in variables])

    def add_auxiliary_predictors(self, variables: Sequence[int]) -> list[int]:
        """Return `variables`, followed by the other variables that correlate most with them."""
        key = tuple(variables)
        if len(key) > MAX_AUGMENTED_SUBSET_SIZE:
            return list(variables)
        if key not in self._augmented_subsets:
            auxiliary = [predictor for j in variables for predictor in self.find_auxiliary_predictors(j)]
            augmented = list(dict.fromkeys([*variables, *auxiliary]))
            if len(augmented) > len(variables):
                # A total would confirm each of its terms, even a wrong one.
                dependent = self._find_dependent_variables(augmented)
                augmented = [j for j in augmented if j in variables or j not in dependent]
            self._augmented_subsets[key] = augmented if self.can_fit(augmented) else list(variables)
        return self._augmented_subsets[key]

    @memoize
    def find_auxiliary_predictors(self, variable: int) -> list[int]:
        """Return the other variables that correlate most with `variable`, strongest first."""
        correlations, pair_counts = self._compute_correlations(variable)
        # With few cases or many variables, a moderate correlation arises by chance.
        log_test_count = np.log(parameters.AUXILIARY_INVERSE_ALPHA * self.table.variable_count)
        chance_level = np.sqrt(2 * log_test_count / (pair_counts + 1))
        threshold = np.clip(
            chance_level, parameters.MIN_AUXILIARY_CORRELATION, parameters.SUFFICIENT_AUXILIARY_CORRELATION
        )
        has_overlap = pair_counts >= parameters.MIN_AUXILIARY_OVERLAP * pair_counts[variable]
        candidates = np.flatnonzero((correlations >= threshold) & has_overlap)
        candidates = candidates[candidates != variable]
        order = np.argsort(-correlations[candidates], kind="stable")
        return candidates[order[: parameters.MAX_AUXILIARY_PREDICTORS]].tolist()

    @cached_property
    def formula_terms(self) -> np.ndarray:
        """The variables that the others determine almost exactly, such as a total and its terms."""
        variables = self.table.numeric_indices
        if not 1 < len(variables) <= parameters.MAX_FORMULA_VARIABLES or not self.can_fit(variables.tolist()):
            return variables[:0]
        precision = np.linalg.inv(self.fit(variables.tolist()).covariance)
        return variables[precision.diagonal() > 1 / MAX_FORMULA_RESIDUAL_VARIANCE]

    def predict_from_neighbors(
        self, z: np.ndarray, variables: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the median and spread of each variable among the inliers nearest to `z` in the others."""
        inlier_z = _select_complete_cases(self._inlier_z, variables).T
        neighbor_count = min(parameters.LOCAL_NEIGHBOR_COUNT, inlier_z.shape[1] - 1)
        neighbor_z = np.empty((*z.shape, neighbor_count))
        for start in range(0, len(z), _NEIGHBOR_CHUNK_SIZE):
            chunk = slice(start, start + _NEIGHBOR_CHUNK_SIZE)
            squared_offsets = (inlier_z - z[chunk, :, None]) ** 2  # cases x variables x inliers
            squared_distances = squared_offsets.sum(axis=1, keepdims=True)
            squared_distances[squared_distances == 0] = np.inf  # A case is not its own neighbor.
            order = np.argpartition(squared_distances - squared_offsets, neighbor_count - 1)
            neighbor_z[chunk] = np.take_along_axis(inlier_z[None], order[..., :neighbor_count], axis=2)
        variance = neighbor_z.var(axis=2, ddof=1) + self.get_ridges(variables) + _MIN_RESIDUAL_VARIANCE
        return np.median(neighbor_z, axis=2), np.sqrt(variance)

    def _find_dependent_variables(self, variables: list[int]) -> list[int]:
        """Return the `variables` that are linear combinations of earlier ones."""
        rows = self._inlier_sample[:: len(self._inlier_sample) // parameters.EXACTNESS_SAMPLE_SIZE + 1]
        x = self.table.columns[np.ix_(np.array(variables), rows)].T
        x = x[~np.isnan(x).any(axis=1)]
        if len(x) <= len(variables):
            return []
        return [
            variables[index] for index in find_dependent_columns((x - x[0]) / self.table.spans[variables])
        ]

    def _shuffle_training_rows(self) -> np.ndarray:
        """Return the training rows in a random order that depends on their values, not on the row order."""
        key = np.zeros(len(self.training_rows))
        for j in range(self.table.variable_count):
            bounded = np.nan_to_num(np.arctan(self.standardize(self.training_rows, [j])[:, 0]), nan=2)
            key += bounded * (3 + bounded.mean())  # Unequal weights distinguish (1, 2) from (2, 1).
        return np.random.default_rng(0).permutation(self.training_rows[np.argsort(key)])

    def _compute_correlations(self, variable: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the absolute correlation of `variable` with each variable, and the complete pair counts."""
        z, is_observed, counts = self._winsorized
        pair_counts = counts if is_observed is None else is_observed[:, variable] @ is_observed
        return np.abs(z[:, variable] @ z) / np.maximum(pair_counts, 1), pair_counts

    @cached_property
    def _winsorized(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The inliers' z-scores, clipped and standardized again so that no case dominates a correlation.

        Then the indicators of the observed values (None if all are), and their count per variable.
        """
        is_observed = ~np.isnan(self._inlier_z)
        counts = is_observed.sum(axis=0)
        z = np.nan_to_num(np.clip(self._inlier_z, -SIGNIFICANT_Z, SIGNIFICANT_Z))
        z = (z - z.sum(axis=0) / np.maximum(counts, 1)) * is_observed
        z /= np.maximum(np.sqrt((z**2).sum(axis=0) / np.maximum(counts, 1)), np.finfo(float).tiny)
        return z, None if is_observed.all() else is_observed.astype(np.float64), counts

    def _fit_scaler(self, variable: int, point_mass: float) -> RobustScaler:
        """Return the variable's scaler, fitted without gross errors. `point_mass` is NaN if it has none."""
        values = self._get_values(variable, self.rows)
        sorted_values = sort_observed(values[~np.isnan(self._training_columns[variable, self.rows])])
        if len(sorted_values) and sorted_values[0] == sorted_values[-1]:
            sorted_values = sort_observed(values)  # Only the gross errors give a constant a spread.
        scaler = RobustScaler.fit(sorted_values, self.scales[variable].restrict_to(sorted_values), point_mass)
        # If only flagged cases differ from a constant, their difference is not a rounding step.
        is_all_rounding = scaler.spread > 0 and scaler.ridge == 1
        if is_all_rounding and len(np.unique(self.summarize_inliers(variable).sorted_values)) == 1:
            shrinkage = min(np.nanstd(scaler.standardize(sorted_values)), 1)
            return scaler._replace(spread=scaler.spread * shrinkage)
        return scaler

    def _get_values(self, variable: int, rows: np.ndarray) -> np.ndarray:
        """Return the variable's values at `rows`; all NaN for a category."""
        values = self.table.columns[variable, rows]
        return np.full_like(values, np.nan) if self.table.is_category[variable] else values


def _select_complete_cases(z: np.ndarray, variables: Sequence[int]) -> np.ndarray:
    """Return cases x `variables` of `z`, without the cases that lack any of them."""
    columns = z.T[list(variables)]
    return columns.compress(~np.isnan(columns).any(axis=0), axis=1).T


def _fit_robust(z: np.ndarray, ridges: np.ndarray) -> LinearFit:
    """Return the default detector's fit to `z` (cases x variables); the identity for too few cases."""
    n, k = z.shape
    if n < k + parameters.MIN_COVARIANCE_EXTRA_CASES:
        return LinearFit(np.zeros(k), np.eye(k))
    ellipsoid, _ = fit_covariance(np.ascontiguousarray(z.T), ridges, get_trimming(k))
    cholesky = np.linalg.inv(ellipsoid.whitening_matrix)
    return LinearFit(ellipsoid.center, cholesky @ cholesky.T)
