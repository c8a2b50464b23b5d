"""Prediction of a variable from its context (step 4 of docs/robust.md).

A context is a value's neighbors in time, its subject's other values, or its group. In this module, `y` is the
variable, centered on its median and divided by its spread.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..schema.design import Columns, Design
from ..stats.gaps import find_secondary_mode, get_max_outlier_count
from ..stats.grouping import combine_codes
from ..stats.leave_one_out import (
    assign_bins,
    compute_loo_mean,
    compute_loo_median,
    compute_quantile,
    compute_spread,
    count_subject_values,
)
from ..stats.scales import estimate_step, sort_observed
from . import parameters
from .time_neighbors import predict_from_neighbors

type ContextKind = Literal["neighbours", "subject", "group", "constant"]


@dataclass(frozen=True)
class Context:
    """The prediction of one variable. A case without a context has NaN, and is not attributable."""

    kind: ContextKind
    columns: Columns
    expected: np.ndarray  # on the variable's scale
    residual: np.ndarray  # observed less expected, in standard deviations of the local noise
    is_attributable: np.ndarray  # whether a large residual is due to this case, not to its predictors
    rounding: float  # the variable's rounding step, in the units of `residual`
    cluster_mask: np.ndarray | None = None  # the cases in a secondary mode of the within-subject deviations

    def jitter_residuals(self) -> np.ndarray:
        """Return the residuals, with those near zero spread over one rounding step, and NaN for the cluster.

        Rounded or exact values give many tied residuals, which `Robust` would mask as a point mass. None of
        the jittered cases is attributable.
        """
        indices = np.flatnonzero(np.abs(self.residual) <= self.rounding / 2)
        indices = indices[np.argsort(self.residual[indices])]
        jitter = np.arange(len(indices)) * (5**0.5 - 1) / 2 % 1 - 0.5  # a golden-ratio sequence
        residual = self.residual.copy()
        residual[indices] += self.rounding * jitter
        return residual if self.cluster_mask is None else np.where(self.cluster_mask, np.nan, residual)


class _Fit(NamedTuple):
    """A candidate prediction of `y`. The arrays are per case."""

    kind: ContextKind
    terms: tuple[Columns, ...]  # Their effects are added; the columns within one term are crossed.
    level_codes: np.ndarray  # the subject or group
    expected: np.ndarray
    standard_error: np.ndarray  # of the residual, in standard deviations of a single value
    is_attributable: np.ndarray | None = None  # for a group fit, computed only once it is chosen


def find_context(name: Hashable, values: np.ndarray, design: Design) -> Context | None:
    """Return the context that best predicts the column `name`, or None if none predicts it well.

    `values` are on the variable's scale, or NaN. Frequent errors would distort the predictions and the noise
    estimates, so a cluster of them is removed first.
    """
    if name in design.columns:
        return None
    sample_rows, sample = design.sample
    cluster_mask = (
        _find_deviation_cluster(values[sample_rows], sample.subject_ids) if design.subject else None
    )
    if cluster_mask is not None and sample is not design:
        cluster_mask = _find_deviation_cluster(values, design.subject_ids)
    if cluster_mask is not None:
        clean_values = np.where(cluster_mask, np.nan, values)
        medians = _compute_subject_quantiles(clean_values, design.subject_ids, 0.5)
        cluster_mask = cluster_mask & ~np.isnan(medians)
        if cluster_mask.any() and (context := _fit_best_context(name, clean_values, design)):
            expected = np.where(cluster_mask, medians, context.expected)
            noise = np.nanstd(clean_values - context.expected) or np.nanstd(clean_values)
            residual = np.where(cluster_mask, (values - expected) / noise, context.residual)
            return replace(context, expected=expected, residual=residual, cluster_mask=cluster_mask)
    return _fit_best_context(name, values, design)


def _find_deviation_cluster(values: np.ndarray, subject_ids: np.ndarray) -> np.ndarray | None:
    """Return the mask of a secondary mode of the within-subject deviations, or None if there is none."""
    values = np.where(count_subject_values(values, subject_ids) >= parameters.MIN_VISIT_COUNT, values, np.nan)
    sorted_values = sort_observed(values)
    if not _is_continuous(sorted_values):
        return None
    cluster_mask = np.zeros(len(values), bool)
    for sign in (1, -1):
        baselines = _compute_subject_quantiles(
            sign * values, subject_ids, parameters.SUBJECT_BASELINE_QUANTILE
        )
        deviations = sign * values - baselines
        cluster_mask |= deviations > find_secondary_mode(sort_observed(deviations), has_zero=False)
    if 2 * cluster_mask.sum() <= get_max_outlier_count(len(sorted_values)):
        return None  # So few cases are flagged individually.
    return cluster_mask


def _compute_subject_quantiles(values: np.ndarray, subject_ids: np.ndarray, quantile: float) -> np.ndarray:
    """Return, per case, the order statistic at `quantile` of its subject's values; NaN without a subject."""
    order = np.lexsort((values, subject_ids))
    row_counts = np.bincount(subject_ids + 1)
    ranks = (quantile * np.bincount(subject_ids + 1, ~np.isnan(values))).astype(np.intp)
    indices = np.minimum(row_counts.cumsum() - row_counts + ranks, len(values) - 1)
    return np.where(subject_ids < 0, np.nan, values[order[indices]][subject_ids + 1])


def _is_continuous(sorted_values: np.ndarray) -> bool:
    """Return whether there are enough values, and enough distinct ones, to analyze residuals."""
    return (
        len(sorted_values) >= parameters.MIN_RESIDUAL_COUNT
        and int(np.count_nonzero(np.diff(sorted_values))) >= parameters.MAX_DISCRETE_VALUES
    )


def _fit_best_context(name: Hashable, values: np.ndarray, design: Design) -> Context | None:
    """Return the context of the best fit to `values`, with standardized residuals; or None."""
    sorted_values = sort_observed(values)
    if not _is_continuous(sorted_values):
        return None
    n = len(sorted_values)
    median = (sorted_values[n // 2] + sorted_values[(n - 1) // 2]) / 2
    spread = compute_quantile(np.abs(sorted_values - median), parameters.CONTEXT_SPREAD_QUANTILE)
    spread = spread or sorted_values[-1] - sorted_values[0]
    y = ((values - median) / spread).round(10)  # Rounding makes the same cases tie in any units.
    fit = _choose_fit(name, y, design)
    if fit is None:
        return None
    residuals = (y - fit.expected).round(8)
    step = estimate_step(sorted_values) / spread
    noise, pooled_noise = _estimate_noise(residuals / fit.standard_error, fit, design, step)
    is_attributable = fit.is_attributable
    if is_attributable is None:
        is_attributable = _find_isolated_residuals(y, residuals, fit, design)
    is_attributable = is_attributable & (np.abs(residuals) > (parameters.ROUNDING_STEPS + 0.01) * step)
    is_exact_rule = fit.kind != "neighbours" and not compute_spread(residuals)
    if is_exact_rule and not _is_rare(is_attributable.sum(), n):
        return None  # The exceptions are too many to be errors.
    return Context(
        fit.kind,
        columns=sum(fit.terms, ()),
        expected=median + spread * fit.expected,
        residual=(residuals / fit.standard_error / noise).round(8),
        is_attributable=is_attributable,
        rounding=step / pooled_noise,
    )


def _choose_fit(name: Hashable, y: np.ndarray, design: Design) -> _Fit | None:
    """Return the fit with the smallest residual spread on the design's sample, if that is small enough."""
    sample_rows, sample = design.sample
    sample_y = y[sample_rows]
    fits = []
    if group_fit := _fit_best_grouping(name, sample_y, sample):
        fits.append(group_fit)
    if len(sample.sorted_rows):
        fits.append(_fit_time_neighbors(sample_y, sample))
    fit = min(fits, key=lambda fit: compute_spread(sample_y - fit.expected), default=None)
    if fit is None or compute_spread(sample_y - fit.expected) >= parameters.MAX_CONTEXT_SPREAD_RATIO:
        return None
    if sample is design:
        return fit
    return _fit_time_neighbors(y, design) if fit.kind == "neighbours" else _fit_levels(y, design, *fit.terms)


def find_constant_context(values: np.ndarray, design: Design) -> Context | None:
    """Return the context of a variable that is constant within nearly all subjects, but not all; or None."""
    is_changed = find_within_subject_changes(values, design.subject_ids) if design.subject else None
    if is_changed is None or not is_changed.any():
        return None
    expected = compute_loo_median(values, design.subject_ids)[0]
    expected = np.where(is_changed | np.isnan(expected), expected, values)
    magnitude = np.nanmax(np.abs(values))  # Scaling by it prevents overflow in the variance.
    residual = (values - expected) / (np.nanstd(values / magnitude) * magnitude)
    return Context("constant", design.subject, expected, residual, is_changed, 0.0)


def find_within_subject_changes(values: np.ndarray, subject_ids: np.ndarray) -> np.ndarray | None:
    """Return the mask of the changes in a variable that is constant within nearly all subjects; else None.

    A change is a case outside its subject's majority, or any case of a subject without a majority. `values`
    may also be level codes.
    """
    rows = np.flatnonzero(~np.isnan(values) & (subject_ids >= 0))
    subjects = subject_ids[rows]
    visit_counts = np.bincount(subjects)
    subject_values = np.zeros(len(visit_counts))
    subject_values[subjects] = values[rows]
    is_varying = np.bincount(subjects, values[rows] != subject_values[subjects]) > 0
    repeated_count = int(np.sum(visit_counts > 1))
    if repeated_count < parameters.MIN_SUBJECT_COUNT or not _is_rare(int(is_varying.sum()), repeated_count):
        return None
    constant_values = pd.Series(subject_values[(visit_counts > 0) & ~is_varying])
    if (
        constant_values.value_counts(normalize=True).max() > parameters.MAX_TRAIT_MODE_FRACTION
        and is_varying.any()
    ):
        return None
    pair_codes = combine_codes(subjects, pd.factorize(values[rows])[0])
    is_changed = np.zeros(len(values), bool)
    is_changed[rows] = 2 * np.bincount(pair_codes)[pair_codes] <= visit_counts[subjects]
    return is_changed


def _is_rare(exception_count: int, total_count: int) -> bool:
    """Return whether the exceptions to an exact rule are few enough to be errors."""
    return exception_count <= round(1 + parameters.MAX_EXCEPTION_FRACTION * total_count)


def _fit_time_neighbors(y: np.ndarray, design: Design) -> _Fit:
    """Predict each value from its subject's visits before and after it."""
    return _Fit("neighbours", (design.columns,), design.subject_ids, *predict_from_neighbors(y, design))


def _fit_best_grouping(name: Hashable, y: np.ndarray, design: Design) -> _Fit | None:
    """Return the fit by the best grouping, if any, with a second one added or crossed if that helps."""
    groups = [column for column, codes in design.groups.items() if not _is_binning(codes, y)]
    terms = [(column,) for column in (*groups, design.time) if column is not None and column != name]
    codes = {term: design.get_level_codes(term) for term in [design.subject, *terms] if term}
    first = _choose_term(y, codes)
    if first is None:
        return None
    fit = _fit_levels(y, design, first)
    max_level_count = len(y) / (codes.pop(first).max() + 1) / 2  # leaves two cases per crossed level
    crossed_codes = {
        first + term: design.get_level_codes(first + term)
        for term in codes
        if codes[term].max() < max_level_count
    }
    extended_fits = []
    if second := _choose_term(y - fit.expected, codes):
        extended_fits.append(_fit_levels(y, design, first, second))
    if crossed := _choose_term(y, crossed_codes):
        extended_fits.append(_fit_levels(y, design, crossed))
    extended_fit = min(extended_fits, key=lambda other: compute_spread(y - other.expected), default=fit)
    max_spread = parameters.MAX_SECOND_TERM_SPREAD_RATIO * compute_spread(y - fit.expected)
    return extended_fit if compute_spread(y - extended_fit.expected) < max_spread else fit


def _is_binning(codes: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the levels `codes` are adjacent intervals of `y`, and so a function of it.

    Levels that wide gaps separate are populations. A few cases may be errors, which lie in another interval.
    """
    rows = np.flatnonzero((codes >= 0) & ~np.isnan(y))
    rows = rows[np.argsort(y[rows], kind="stable")]
    boundaries = np.flatnonzero(np.diff(codes[rows]))
    max_count = len(np.unique(codes[rows])) + 2 * parameters.MAX_EXCEPTION_FRACTION * len(rows)
    if not 0 < len(boundaries) < max_count:
        return False
    return bool(np.diff(y[rows])[boundaries].sum() < parameters.MAX_BIN_GAP_FRACTION * np.ptp(y[rows]))


def _choose_term(y: np.ndarray, codes: dict[Columns, np.ndarray]) -> Columns | None:
    """Return the key of `codes` whose level means best predict `y`, or None. Medians would be slower."""
    is_observed = ~np.isnan(y)
    if not codes or np.count_nonzero(is_observed) < parameters.MIN_RESIDUAL_COUNT:
        return None
    low, high = (compute_quantile(y, quantile) for quantile in parameters.GROUP_WINSOR_QUANTILES)
    winsorized = np.clip(y[is_observed], low, high)
    winsorized -= winsorized.mean()
    errors = {}
    for term, level_codes in codes.items():
        means = compute_loo_mean(winsorized, level_codes[is_observed], 0, parameters.GROUP_MEAN_PRIOR_WEIGHT)
        errors[term] = round(np.abs(winsorized - means).mean(), 9)
    best_term = min(errors, key=errors.__getitem__)
    return (
        best_term
        if errors[best_term] < parameters.MAX_GROUP_ERROR_RATIO * np.abs(winsorized).mean() - 1e-9
        else None
    )


def _fit_levels(y: np.ndarray, design: Design, first: Columns, second: Columns | None = None) -> _Fit:
    """Predict each value by the median of the other cases at its level.

    Parameters
    ----------
    y : the variable
    design : provides the level codes
    first : the columns whose crossed levels group the cases
    second : the columns of an additive effect, which is removed before the medians are taken
    """
    level_codes = design.get_level_codes(first)
    effect = np.zeros(len(y))
    if second:
        first_residuals = y - compute_loo_median(y, level_codes)[0]
        effect, other_counts = compute_loo_median(first_residuals, design.get_level_codes(second))
        effect[other_counts < parameters.MIN_LEVEL_SIZE] = 0
    expected, other_counts = compute_loo_median(y - effect, level_codes)
    expected += effect
    expected[other_counts < 2] = np.nan  # Of two values, either may be the wrong one.
    if (other_counts == 2).any():  # An error in either of two values biases their median.
        magnitudes = np.abs(y - expected)
        other_magnitudes = compute_loo_mean(magnitudes, level_codes, 0, 1e-9)
        threshold = np.maximum(magnitudes, parameters.MAX_PREDICTOR_SPREADS * compute_spread(magnitudes))
        expected[(other_counts == 2) & (other_magnitudes > threshold)] = np.nan
    standard_error = np.sqrt(1 + np.pi / 2 / np.maximum(other_counts, 1))
    terms = (first, second) if second else (first,)
    return _Fit(
        "subject" if design.subject in terms else "group", terms, level_codes, expected, standard_error
    )


def _find_isolated_residuals(y: np.ndarray, residuals: np.ndarray, fit: _Fit, design: Design) -> np.ndarray:
    """Return the mask of the large residuals that no case in the same group, or adjacent visit, shares.

    Parameters
    ----------
    y, residuals : the variable, and its residuals from `fit`
    fit : provides the groups
    design : provides the order of the visits
    """
    is_isolated = np.abs(residuals) > compute_spread(residuals)
    candidates = pd.DataFrame({"level": fit.level_codes[is_isolated], "y": y[is_isolated]})
    is_isolated[is_isolated] = ~candidates.duplicated(keep=False)
    sorted_rows = design.sorted_rows[~np.isnan(residuals[design.sorted_rows])]
    is_same_subject = np.diff(design.subject_ids[sorted_rows]) == 0
    max_ratio = 1 - parameters.MIN_DEVIATION_SYMMETRY
    for rows, adjacent_rows in ((sorted_rows[1:], sorted_rows[:-1]), (sorted_rows[:-1], sorted_rows[1:])):
        is_different = residuals[rows] * residuals[adjacent_rows] < max_ratio * residuals[rows] ** 2
        is_isolated[rows] &= ~is_same_subject | is_different
    return is_isolated


def _estimate_noise(
    residuals: np.ndarray, fit: _Fit, design: Design, step: float
) -> tuple[np.ndarray, float]:
    """Return each residual's standard deviation, and the pooled one.

    The pooled estimate is adjusted by expected value, by subject or group, and by time. It is also the lower
    bound, so that a small deviation of a low-noise subject is not an error.

    Parameters
    ----------
    residuals : divided by their standard errors
    fit : provides the expected values and the subjects or groups
    design : provides the times
    step : the rounding step of the values
    """
    magnitudes = np.sqrt(residuals**2 * (np.pi / 2) + step**2 / 12)  # Their mean is the standard deviation.
    # The magnitudes are capped, so that one error cannot mask another.
    observed_count = np.count_nonzero(~np.isnan(magnitudes))
    capped_fraction = max(
        parameters.MAX_EXCEPTION_FRACTION, parameters.MIN_CAPPED_RESIDUAL_COUNT / observed_count
    )
    cap = compute_quantile(magnitudes, 1 - capped_fraction)
    pooled_noise = float(np.nanmean(np.minimum(magnitudes, cap)))
    noise = np.full(len(magnitudes), pooled_noise)
    for level_codes, cap_multiplier in (
        (assign_bins(fit.expected.round(8), parameters.NOISE_VALUE_BINS), 1),
        (fit.level_codes, parameters.SUBJECT_NOISE_CAP_MULTIPLIER),
        (assign_bins(design.times, parameters.NOISE_TIME_BINS), 1),
    ):
        ratios = np.minimum(magnitudes, cap_multiplier * cap) / noise
        noise *= compute_loo_mean(
            ratios, level_codes, float(np.nanmean(ratios)), parameters.NOISE_PRIOR_WEIGHT
        )
    return np.maximum(noise, pooled_noise), pooled_noise
