"""Causes that explain a flag (step 5 of docs/robust.md).

A cause is a level of a column, a trend, a term omitted from a formula, or a subject's constant value.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..attribution.cell_attribution import Attribution
from ..attribution.flag_attribution import get_signed_residual
from ..dataset.dataset import Dataset
from ..dataset.gross_errors import find_gross_errors
from ..dataset.levels import LevelColumns, find_level_columns
from ..dataset.table import Table
from ..errors import InputError
from ..results.records import ClusterReason
from ..schema.design import is_evenly_spaced, is_time_column
from ..schema.design_options import build_key_variables
from ..schema.variables import encode_levels, infer_kind
from ..stats.grouping import combine_codes, group_equal_rows
from ..stats.leave_one_out import count_subject_values
from . import parameters
from .contexts import find_within_subject_changes

type FlagCause = tuple[ClusterReason, Hashable]  # the reason and its column; for "subject", the subject code


def find_flag_causes(dataset: Dataset, attributions: list[Attribution]) -> list[list[FlagCause]]:
    """Return, per attribution, every cause that explains it."""
    finder = _CauseFinder(dataset)
    causes: list[list[FlagCause]] = [[] for _ in attributions]
    for indices in group_equal_rows(np.array([[attribution.cell.variable] for attribution in attributions])):
        for position, cause in finder.find_causes([attributions[index] for index in indices]):
            causes[indices[position]].append(cause)
    return causes


class _CauseFinder:
    """The tests for each kind of cause, with the levels and times of one dataset cached."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.table = dataset.scored

    @cached_property
    def level_columns(self) -> LevelColumns:
        """The columns with levels. A gross error is not a level."""
        levels = find_level_columns(self.dataset)
        for errors in find_gross_errors(self.table):
            if errors.column in levels.names:
                levels.codes[levels.names.index(errors.column), errors.rows] = -1
        return levels

    @cached_property
    def time_ranks(self) -> dict[Hashable, np.ndarray]:
        return rank_times(self.dataset)

    @cached_property
    def sparse_variables(self) -> set[int]:
        """The variables that are zero in most cases."""
        zero_counts = (self.table.columns == 0).sum(axis=1)
        return set(np.flatnonzero(2 * zero_counts > (~self.table.is_missing).sum(axis=1)).tolist())

    def find_causes(self, attributions: list[Attribution]) -> Iterator[tuple[int, FlagCause]]:
        """Yield (index, cause) pairs for `attributions`, which all have the same variable."""
        variable = attributions[0].cell.variable
        rows = np.array([attribution.row for attribution in attributions])
        residuals = np.array([get_signed_residual(attribution.cell) for attribution in attributions])
        subject_ids = self._find_constant_subjects(variable, rows).tolist()
        indices_by_model: dict[object, list[int]] = {}
        for index, attribution in enumerate(attributions):
            if attribution.context and attribution.row in attribution.context.flagged_rows:
                continue  # A value that its context flags differs from the comparable cases.
            if subject_ids[index] >= 0:
                yield index, ("subject", subject_ids[index])
                continue
            is_extreme = abs(attribution.cell.z) >= parameters.EXTREME_Z
            key = (attribution.stratum_model, attribution.subset, is_extreme)
            indices_by_model.setdefault(key, []).append(index)
        trends = list(self._find_trends(variable, rows, residuals))
        for indices in map(np.array, indices_by_model.values()):
            representative = attributions[indices[0]]
            candidates = [
                *self._find_levels(representative, indices, rows, residuals),
                *((cause, np.isin(rows[indices], trend_rows)) for cause, trend_rows in trends),
                *self._find_omitted_terms(representative, rows[indices]),
            ]
            for cause, is_explained in candidates:
                for index in indices[is_explained].tolist():
                    yield index, cause

    def _find_constant_subjects(self, variable: int, rows: np.ndarray) -> np.ndarray:
        """Return each row's subject code if its value is the subject's constant value; otherwise -1."""
        panel = self.dataset.panel
        if panel is None or not panel.subject:
            return np.full(len(rows), -1)
        values = self.table.columns[variable]
        frame = self.dataset.source.frame
        subject_ids = combine_codes(*(encode_levels(frame[name])[0] for name in panel.subject))
        is_changed = find_within_subject_changes(values, subject_ids)
        if is_changed is None:
            return np.full(len(rows), -1)
        return np.where((count_subject_values(values, subject_ids) > 1) & ~is_changed, subject_ids, -1)[rows]

    def _find_levels(
        self,
        attribution: Attribution,
        indices: np.ndarray,
        flagged_rows: np.ndarray,
        flagged_residuals: np.ndarray,
    ) -> Iterator[tuple[FlagCause, np.ndarray]]:
        """Yield, per level column, the cause and the mask of the `indices` that it explains.

        A level explains a case if half of its other cases, flagged or not, have a similar residual.

        Parameters
        ----------
        attribution : provides the variable, subset and stratum that the tested cases share
        indices : the cases to test, as indices into `flagged_rows`
        flagged_rows, flagged_residuals : of all the attributions to this variable
        """
        if not self.level_columns.names:
            return
        variable = attribution.cell.variable
        rows = flagged_rows[indices]
        residuals = flagged_residuals[indices]
        all_residuals = _compute_large_residuals(attribution)
        all_residuals[flagged_rows] = flagged_residuals
        candidate_rows = np.flatnonzero(~np.isnan(all_residuals))
        for name, codes, level_sizes in zip(*self.level_columns):
            min_counts = np.maximum((level_sizes[rows] - 1) / 2, parameters.MIN_SIMILAR_CASES)
            # The number of other candidates at a level is a cheap upper bound on the similar cases.
            max_counts = (
                np.bincount(codes[candidate_rows] + 1, minlength=codes.max() + 2)[codes[rows] + 1] - 1
            )
            is_explained = (codes[rows] >= 0) & (max_counts >= min_counts)
            for i in np.flatnonzero(is_explained):
                level_residuals = all_residuals[candidate_rows[codes[candidate_rows] == codes[rows[i]]]]
                is_similar = level_residuals / residuals[i] >= parameters.MIN_SIMILAR_RESIDUAL_RATIO
                is_explained[i] = np.count_nonzero(is_similar) - 1 >= min_counts[i]
            # A dose has levels, but a shared extreme value of a measurement is only a repeated gross error.
            if name == self.table.names[variable] and _is_measurement(self.table.columns[variable]):
                yield ("strays", None), is_explained
            else:
                yield ("level", name), is_explained

    def _find_trends(
        self, variable: int, rows: np.ndarray, residuals: np.ndarray
    ) -> Iterator[tuple[FlagCause, np.ndarray]]:
        """Yield, per time column, the cause and the `rows` in runs of consecutive, similar `residuals`."""
        if len(rows) <= parameters.MIN_SIMILAR_CASES:
            return
        for name, ranks in self.time_ranks.items():
            if name != self.table.names[variable]:
                groups = group_equal_rows(ranks[rows, None])
                by_time = {ranks[rows[indices[0]]]: residuals[indices] for indices in groups}
                run_lengths = [
                    _compute_run_length(by_time, ranks[row], residual)
                    for row, residual in zip(rows, residuals)
                ]
                yield ("trend", name), rows[np.array(run_lengths) >= parameters.MIN_SIMILAR_CASES]

    def _find_omitted_terms(
        self, attribution: Attribution, rows: np.ndarray
    ) -> Iterator[tuple[FlagCause, np.ndarray]]:
        """Yield, per candidate term, the cause and the mask of the `rows` whose formula residual it explains.

        `attribution` provides the variable, subset and stratum that `rows` share.
        """
        table = self.table
        variables = attribution.explainer.get_scored_variables(attribution.subset)
        # A formula can hold for most cases only if the omitted term is zero for most.
        terms = [
            j for j in table.numeric_indices.tolist() if j not in variables and j in self.sparse_variables
        ]
        if len(variables) < 2 or not terms:
            return
        stratum_rows = attribution.stratum_model.rows
        residuals = _compute_formula_residuals(table, stratum_rows, variables, attribution.cell.variable)
        if residuals is not None:
            for j in terms:
                explained_rows = stratum_rows[
                    _is_explained_by_term(table.columns[j, stratum_rows], residuals)
                ]
                yield ("part", table.names[j]), np.isin(rows, explained_rows)


def _is_measurement(values: np.ndarray) -> bool:
    """Return whether there are too many distinct values for them to be levels."""
    return len(np.unique(values[~np.isnan(values)])) > parameters.MAX_LEVEL_COUNT


def _compute_run_length(residuals_by_time: dict[float, np.ndarray], time: float, residual: float) -> int:
    """Return the number of consecutive times around `time` that each have a residual like the previous."""
    length = 0
    for direction in (1, -1):
        previous = residual
        for distance in range(1, parameters.MIN_SIMILAR_CASES + 1):
            ratios = residuals_by_time.get(time + direction * distance, np.empty(0)) / previous
            ratios = ratios[(ratios >= 1 / parameters.MAX_RUN_RATIO) & (ratios <= parameters.MAX_RUN_RATIO)]
            if not len(ratios):
                break
            length += 1
            previous = previous * np.median(ratios)
    return length


def _compute_large_residuals(attribution: Attribution) -> np.ndarray:
    """Return every case's standardized residual in the attributed variable, by the subset's linear fit.

    It is NaN outside the stratum, and where it is too small to resemble that of a flagged case.
    """
    model = attribution.stratum_model
    cell = attribution.cell
    if abs(cell.z) >= parameters.EXTREME_Z:
        variables = [cell.variable]
    else:
        variables = attribution.explainer.get_scored_variables(attribution.subset)
    z = model.standardize(model.rows, variables)
    if len(variables) > 1:
        expected, spread = model.fit(variables).predict(z, np.ones(len(variables), bool))
        z = (z - expected) / spread
    residuals = np.full(attribution.explainer.table.case_count, np.nan)
    residuals[model.rows] = z[:, variables.index(cell.variable)]
    threshold = parameters.MIN_SIMILAR_RESIDUAL_RATIO * parameters.SIGNIFICANT_Z
    return np.where(np.abs(residuals) >= threshold, residuals, np.nan)


def _compute_formula_residuals(
    table: Table, rows: np.ndarray, variables: list[int], response: int
) -> np.ndarray | None:
    """Return the residuals of a trimmed linear fit on the raw scale; None unless it is nearly exact.

    Parameters
    ----------
    table, rows : the data, and the cases to fit
    variables : the response and its predictors
    response : the variable to predict
    """
    x = table.columns[variables][:, rows] / table.spans[variables, None]
    x -= np.nanmedian(x, axis=1, keepdims=True)
    y = x[variables.index(response)].copy()
    x[variables.index(response)] = 1  # the intercept
    residuals = np.abs(x).max(axis=0) + np.abs(y)  # The first support is the cases nearest to the medians.
    sample = np.flatnonzero(~np.isnan(residuals))
    sample = sample[:: len(sample) // parameters.FORMULA_SAMPLE_SIZE + 1]
    for _ in range(parameters.FORMULA_FIT_STEPS):
        magnitudes = np.abs(residuals[sample])
        support = sample[magnitudes <= np.quantile(magnitudes, parameters.MIN_FORMULA_FRACTION)]
        residuals = y - np.linalg.lstsq(x[:, support].T, y[support], rcond=None)[0] @ x
    is_exact = residuals[support].var() < parameters.MAX_FORMULA_RESIDUAL_VARIANCE * y[support].var()
    return residuals if is_exact else None


def _is_explained_by_term(term: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return, per case, whether a multiple of `term` explains its residual, as for most cases with it."""
    residuals = residuals - np.nanmedian(residuals)
    has_term = (term != 0) & ~np.isnan(term + residuals)
    if has_term.sum() <= parameters.MIN_OMITTED_TERM_CASES:
        return np.zeros(len(term), bool)
    remainders = residuals - np.median(residuals[has_term] / term[has_term]) * term
    is_explained = np.abs(remainders) < (1 - parameters.MIN_OMITTED_TERM_FRACTION) * np.abs(residuals)
    return is_explained & (is_explained.sum() > max(parameters.MIN_OMITTED_TERM_CASES, has_term.sum() / 2))


def rank_times(dataset: Dataset) -> dict[Hashable, np.ndarray]:
    """Return each case's rank, or NaN, in the panel's time and in every mostly distinct time column."""
    frame = dataset.source.frame
    ranks = {}
    for name, column in frame.items():
        is_panel_time = dataset.panel is not None and name == dataset.panel.time
        if is_panel_time or (is_time_column(column) and infer_kind(column) in ("number", "date")):
            with suppress(InputError):  # Ambiguous dates have no order.
                (values,) = build_key_variables(frame, [name], name).values()
                distinct = np.unique(values[~np.isnan(values)])
                is_time_axis = infer_kind(column) == "date" or is_evenly_spaced(distinct)
                if is_panel_time or (is_time_axis and 2 * len(distinct) > len(values)):
                    ranks[name] = np.where(np.isnan(values), np.nan, distinct.searchsorted(values))
    return ranks
