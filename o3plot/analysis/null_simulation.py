"""Simulate tables without outliers that keep a table's skew, ties, codes, correlations and missing values.

The model is a Gaussian copula: correlated normal scores are mapped through each variable's quantiles.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..dataset.table import Table
from ..detectors.base import MIN_CASES
from ..screening.parameters import EXTREME_Z
from ..stats.scales import choose_scale

_MIN_CATEGORY_SIZE = 20  # A stratum of a category with fewer cases is drawn from the model of its group.
_MAX_DISCRETE_VALUES = 12  # A variable with at most this many distinct values is drawn only from those.
# The outermost cases, at least this count and this fraction, estimate a tail poorly. It is extrapolated.
_MIN_TAIL_COUNT = 3
_MIN_TAIL_FRACTION = 0.01


def simulate_null_tables(
    table: Table, inlier_mask: np.ndarray, table_count: int, seed: int
) -> Iterator[Table]:
    """Yield copies of `table` in which the numeric variables and the responses are simulated.

    Parameters
    ----------
    table : the observed data
    inlier_mask : per case, whether to use it for the correlations
    table_count : the number of tables to yield
    seed : the seed of the random generator
    """
    observed = np.vstack([table.columns[table.numeric_indices], *table.responses.values()])
    strata = [rows for rows in table.get_stratum_rows() if len(rows) >= MIN_CASES]
    # The categories' strata come last, so that their draws overwrite those of their groups.
    if categories := table.get_category_indices(range(table.variable_count)):
        strata += [rows for rows in table.get_stratum_rows(categories) if len(rows) >= _MIN_CATEGORY_SIZE]
    copulas = [_GaussianCopula(observed[:, rows], inlier_mask[rows]) for rows in strata]
    generator = np.random.default_rng(seed)
    for _ in range(table_count):
        simulated = observed.copy()
        for rows, copula in zip(strata, copulas):
            simulated[:, rows] = copula.draw_sample(len(rows), generator)
        simulated[np.isnan(observed)] = np.nan
        columns = table.columns.copy()
        columns[table.numeric_indices], responses = np.split(simulated, [len(table.numeric_indices)])
        yield replace(table, columns=columns, responses=dict(zip(table.responses, responses)))


class _GaussianCopula:
    """The joint distribution of one stratum."""

    def __init__(self, columns: np.ndarray, inlier_mask: np.ndarray) -> None:
        self.marginals = [_Marginal(values[~np.isnan(values)]) for values in columns]
        has_enough_inliers = 4 * inlier_mask.sum() >= 3 * len(inlier_mask)
        frame = pd.DataFrame(columns.T[inlier_mask] if has_enough_inliers else columns.T)
        scores = ndtri((frame.rank() - 0.5) / frame.count())
        # Ties shrink the standard deviation of the normal scores, and their correlations with it.
        attenuation = scores.std() / scores.count().map(_compute_untied_std)
        attenuation = attenuation.clip(0.5, 1).fillna(1).to_numpy()
        correlations = np.nan_to_num(scores.corr().to_numpy()) / np.outer(attenuation, attenuation)
        correlations = np.clip(correlations, -1, 1)
        np.fill_diagonal(correlations, 1)
        # A matrix of pairwise correlations need not be positive semidefinite.
        eigenvalues, eigenvectors = np.linalg.eigh(correlations)
        self.mixing_matrix = eigenvectors * np.sqrt(np.where(eigenvalues > 1e-12, eigenvalues, 0))
        self.mixing_matrix /= np.linalg.norm(self.mixing_matrix, axis=1, keepdims=True)

    def draw_sample(self, case_count: int, generator: np.random.Generator) -> np.ndarray:
        """Return a simulated array of variables x cases."""
        scores = self.mixing_matrix @ generator.standard_normal((len(self.marginals), case_count))
        return np.array([marginal.compute_quantiles(z) for marginal, z in zip(self.marginals, scores)])


class _Marginal:
    """The empirical distribution of one variable, without its marginal outliers."""

    def __init__(self, values: np.ndarray) -> None:
        self.scale = choose_scale([values], exclude_point_masses=True)
        inliers = values[~_is_extreme(self.scale.apply(values))] if len(values) else np.array([np.nan])
        self.sorted_values = np.sort(inliers)
        self.normal_scores = _compute_normal_scores(len(inliers))
        distinct_values = np.unique(self.sorted_values)
        self.is_discrete = len(distinct_values) <= _MAX_DISCRETE_VALUES
        is_rounded = len(distinct_values) < len(inliers) and not self.is_discrete
        self.rounding_step = float(np.diff(distinct_values).min()) if is_rounded else 0.0

    def compute_quantiles(self, z: np.ndarray) -> np.ndarray:
        """Return the variable's quantiles at the normal scores `z`."""
        n = len(self.sorted_values)
        if self.is_discrete or self.rounding_step:
            values = self.sorted_values[np.minimum(ndtr(z) * n, n - 1).astype(np.intp)]
        else:
            values = np.interp(z, self.normal_scores, self.sorted_values)
        if self.is_discrete:
            return values
        outer_rank = min(max(_MIN_TAIL_COUNT, int(_MIN_TAIL_FRACTION * n)), n // 5)
        inner_rank = min(8 * outer_rank, n // 2)
        tails = [(-1, outer_rank, inner_rank), (1, n - 1 - outer_rank, n - 1 - inner_rank)]
        for sign, outer_index, inner_index in tails:
            # Ties at the end of the range indicate a bound, so that tail is not extrapolated.
            if self.sorted_values[outer_index] != self.sorted_values[0 if sign < 0 else -1]:
                in_tail = sign * z > sign * self.normal_scores[outer_index]
                values[in_tail] = self._extrapolate_tail(z[in_tail], outer_index, inner_index)
        return values

    def _extrapolate_tail(self, z: np.ndarray, outer_index: int, inner_index: int) -> np.ndarray:
        """Return the quantiles at `z` on the line through two order statistics, on the most normal scale."""
        outer, inner = self.scale.apply(self.sorted_values[[outer_index, inner_index]])
        slope = (outer - inner) / (self.normal_scores[outer_index] - self.normal_scores[inner_index])
        values = self.scale.invert(outer + slope * (z - self.normal_scores[outer_index]))
        if self.rounding_step:
            origin = self.sorted_values[outer_index]
            values = origin + np.round((values - origin) / self.rounding_step) * self.rounding_step
        minimum = self.sorted_values[0]
        return np.where(values <= 0, minimum, values) if minimum >= 0 else values


def _is_extreme(values: np.ndarray) -> np.ndarray:
    """Return the mask of the marginal outliers.

    The median and the MAD are those of the distinct values, so that a frequent code is not extreme, and does
    not make the other values extreme.
    """
    distinct_values = np.unique(values)
    center = np.median(distinct_values)
    return np.abs(values - center) > EXTREME_Z * 1.4826 * np.median(np.abs(distinct_values - center))


def _compute_normal_scores(case_count: int) -> np.ndarray:
    return ndtri((np.arange(case_count) + 0.5) / case_count)


def _compute_untied_std(case_count: int) -> float:
    """Return the standard deviation of the normal scores of `case_count` distinct values."""
    return float(_compute_normal_scores(case_count).std(ddof=1)) if case_count > 1 else np.nan
