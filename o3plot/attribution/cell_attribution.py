"""The attribution of one case on one subset: the cell that explains it, its expected value and predictors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..results.records import AnomalyCluster, ContextPrediction
from ..results.result import ScreeningResult
from ..results.subsets import unpack_subset
from ..screening import parameters
from ..screening.parameters import EXTREME_Z, SIGNIFICANT_Z
from .explainer import Explainer, ResidualDiagnostics, get_cluster_explainer, get_explainers
from .ranking import Ranking
from .stratum_model import StratumModel


class CellAttribution(NamedTuple):
    """One value of a case, with its expected value and standardized residuals."""

    variable: int
    value: float
    expected: float
    z: float  # the marginal z-score
    conditional_z: float  # the z-score given the other variables


class Attribution(NamedTuple):
    """The cell that best explains why a case is outlying on a subset."""

    row: int
    subset: tuple[int, ...]
    explainer: Explainer
    cell: CellAttribution
    alternatives: list[CellAttribution]  # other cells that explain it about equally well
    top_predictors: list[int]  # the subset's other variables that contribute most to the expected value
    context: ContextPrediction | None = None  # if it gave the expected value; the predictors are its columns

    @property
    def equation(self) -> str:
        """The formula that the cell violates; empty if none."""
        is_flagged = self.context is not None and self.row in self.context.flagged_rows
        return self.context.equation if self.context is not None and is_flagged else ""

    @property
    def is_marginal_outlier(self) -> bool:
        """Whether the value is outlying regardless of the other variables."""
        return not self.equation and (abs(self.cell.z) >= EXTREME_Z or not self.top_predictors)

    @property
    def is_significant(self) -> bool:
        """Whether the context test flagged the value, or either of its z-scores reaches SIGNIFICANT_Z."""
        if self.context is not None and self.row in self.context.flagged_rows:
            return True
        return abs(self.cell.z) >= SIGNIFICANT_Z or abs(self.cell.conditional_z) >= SIGNIFICANT_Z

    @property
    def stratum_model(self) -> StratumModel:
        return self.explainer.get_stratum_model(self.row, self.subset)

    @property
    def essential_subset(self) -> tuple[int, ...]:
        """The subset; for a significant marginal outlier, only its variable and the category variables."""
        if not (self.is_marginal_outlier and self.is_significant and self.cell.variable in self.subset):
            return self.subset
        essential = {self.cell.variable, *self.explainer.table.get_category_indices(self.subset)}
        return tuple(j for j in self.subset if j in essential)


def compute_attributions(explainer: Explainer, rows: np.ndarray, subset: Sequence[int]) -> list[Attribution]:
    """Return the attribution of each of `rows` on `subset`. The results are cached in `explainer`."""
    cache = explainer.attribution_cache.setdefault(tuple(subset), {})
    for context in explainer.method.contexts:
        if context.kind == "formula" and {context.variable, *context.columns} == set(subset):
            cache |= {
                row: _attribute_by_formula(explainer, row, tuple(subset), context)
                for row in rows.tolist()
                if row in context.flagged_rows
                or (row not in cache and not explainer.get_scored_variables(subset))
            }
    new_rows = np.array([row for row in rows.tolist() if row not in cache], np.intp)
    for indices in explainer.group_by_stratum(new_rows, subset):
        for attribution in _attribute_in_stratum(explainer, new_rows[indices], tuple(subset)):
            cache[attribution.row] = _apply_context(attribution)
    return [cache[row] for row in rows.tolist()]


def _attribute_in_stratum(
    explainer: Explainer, rows: np.ndarray, subset: tuple[int, ...]
) -> Iterator[Attribution]:
    """Yield the attributions of `rows`, which belong to one stratum, from that stratum's model."""
    diagnostics = explainer.compute_diagnostics(rows, subset)
    variables = diagnostics.variables
    values = explainer.table.columns[np.array(variables), rows[:, None]]
    fields = np.stack(
        [values, diagnostics.expected, diagnostics.z, diagnostics.conditional_z], axis=2
    ).tolist()
    alternative_columns = _find_alternatives(explainer, rows, subset, diagnostics)
    predictor_columns = _find_top_predictors(explainer.get_stratum_model(rows[0], subset), diagnostics)
    for i, (row, top_column) in enumerate(zip(rows.tolist(), diagnostics.top_variables)):
        cell = CellAttribution(variables[top_column], *fields[i][top_column])
        alternatives = [CellAttribution(variables[j], *fields[i][j]) for j in alternative_columns[i]]
        min_marginal_z = max(SIGNIFICANT_Z, parameters.MIN_MARGINAL_Z_RATIO * abs(cell.conditional_z))
        is_marginal = not alternatives and abs(cell.z) >= min_marginal_z
        top_predictors = [] if is_marginal else [variables[j] for j in predictor_columns[i]]
        yield Attribution(row, subset, explainer, cell, alternatives, top_predictors)


def _apply_context(attribution: Attribution) -> Attribution:
    """Return the attribution by a context's prediction, if one applies; otherwise `attribution`.

    A context applies if it flagged the case, if the subset is the context's own, or if its residual confirms
    the attributed cell.
    """
    row = attribution.row
    subset = attribution.subset
    explainer = attribution.explainer
    contexts = [context for context in explainer.method.contexts if context.variable in subset]
    for context in sorted(contexts, key=lambda context: row not in context.flagged_rows):
        if context.kind == "formula":
            if row in context.flagged_rows:
                return _attribute_by_formula(explainer, row, subset, context)
            continue
        j = context.variable
        residual = float(context.residual[row])
        is_context_subset = {j, *context.columns} == set(subset) and explainer.get_scored_variables(
            subset
        ) == [j]
        is_confirmed = j == attribution.cell.variable and abs(residual) >= SIGNIFICANT_Z
        if row in context.flagged_rows or (not np.isnan(residual) and (is_context_subset or is_confirmed)):
            model = attribution.stratum_model
            inliers = model.summarize_inliers(j)
            value = float(explainer.table.columns[j, row])
            expected = inliers.round_expected(
                np.clip(context.expected[row], *inliers.limits), np.array(value)
            )
            z = float(model.standardize(np.array([row]), [j])[0, 0])
            cell = CellAttribution(j, value, float(expected), z, residual)
            return Attribution(row, subset, explainer, cell, [], list(context.columns), context)
    return attribution


def _attribute_by_formula(
    explainer: Explainer, row: int, subset: tuple[int, ...], context: ContextPrediction
) -> Attribution:
    """Return the attribution to the cell that a formula's check chose. Its expected value is exact.

    Parameters
    ----------
    explainer : gives the marginal z-score, which is NaN for a column that is not swept
    row, subset : the case and the subset that are explained
    context : the record of the check
    """
    j = context.variable
    z = float(explainer.get_stratum_model(row, subset).standardize(np.array([row]), [j])[0, 0])
    value = float(explainer.table.columns[j, row])
    cell = CellAttribution(j, value, float(context.expected[row]), z, conditional_z=np.nan)
    return Attribution(row, subset, explainer, cell, [], list(context.columns), context)


def _find_alternatives(
    explainer: Explainer, rows: np.ndarray, subset: Sequence[int], diagnostics: ResidualDiagnostics
) -> list[list[int]]:
    """Return, per case, the columns of `diagnostics` whose removal makes the top cell insignificant.

    Parameters
    ----------
    explainer : recomputes the residuals without each candidate
    rows, subset : the cases and their subset
    diagnostics : the residuals of `rows` on `subset`
    """
    is_alternative = diagnostics.is_alternative
    magnitudes = np.abs(diagnostics.conditional_z)
    indices, columns = np.nonzero(is_alternative)
    if len(indices):
        candidates = np.take(diagnostics.variables, columns)
        excluded_mask = candidates[:, None] == np.arange(explainer.table.variable_count)
        top_columns = diagnostics.top_variables[indices]
        reduced = explainer.compute_diagnostics(rows[indices], subset, excluded_mask)
        remaining_z = reduced.conditional_z[np.arange(len(indices)), top_columns]
        threshold = np.minimum(
            SIGNIFICANT_Z, parameters.MAX_ALTERNATIVE_Z_RATIO * magnitudes[indices, top_columns]
        )
        is_alternative[indices, columns] = np.abs(remaining_z) < threshold
    return _select_top_columns(magnitudes, is_alternative, parameters.MAX_ALTERNATIVE_CELLS)


def _find_top_predictors(model: StratumModel, diagnostics: ResidualDiagnostics) -> list[list[int]]:
    """Return, per case, the columns of `diagnostics` that contribute most to the top cell's prediction."""
    k = len(diagnostics.variables)
    top_columns = diagnostics.top_variables
    precision = np.linalg.inv(model.fit(diagnostics.variables).covariance) if k > 1 else np.ones((1, 1))
    is_predictor = np.arange(k) != top_columns[:, None]
    weights = is_predictor * np.abs(precision[top_columns]) * (1 + np.abs(np.nan_to_num(diagnostics.z)))
    is_strong = is_predictor & (
        weights >= parameters.MIN_PREDICTOR_WEIGHT_RATIO * weights.max(axis=1, keepdims=True)
    )
    return _select_top_columns(weights, is_strong, parameters.MAX_TOP_PREDICTORS)


def _select_top_columns(weights: np.ndarray, is_allowed: np.ndarray, max_count: int) -> list[list[int]]:
    """Return, per row, up to `max_count` of its allowed columns, by descending weight."""
    order = np.argsort(np.where(is_allowed, -weights, np.inf), axis=1, kind="stable")[:, :max_count]
    return [columns[:count] for columns, count in zip(order.tolist(), is_allowed.sum(axis=1).tolist())]


def compute_cluster_diagnostics(
    screening: ScreeningResult, cluster: AnomalyCluster, rows: np.ndarray
) -> ResidualDiagnostics:
    """Return the linear residuals of `rows` on the cluster's smallest subset, with its variable first."""
    explainer = get_cluster_explainer(screening, cluster)
    excluded_mask = np.zeros((len(rows), explainer.table.variable_count), bool)
    return explainer.compute_diagnostics(rows, screening.get_cluster_subset(cluster), excluded_mask)


def attribute_ranked_cases(screening: ScreeningResult, ranking: Ranking) -> list[Attribution]:
    """Return `attribute_ranking` for cases of a finished result."""
    return attribute_ranking(screening.subsets, get_explainers(screening), ranking)


def attribute_ranking(
    subsets: np.ndarray, explainers: Sequence[Explainer], ranking: Ranking
) -> list[Attribution]:
    """Return each ranked case's attribution, on the subset that the ranking chose for it."""
    by_rank: dict[int, Attribution] = {}
    for method_index, subset_index, ranks in ranking.group_by_subset():
        subset = unpack_subset(subsets[subset_index]).tolist()
        attributions = compute_attributions(explainers[method_index], ranking.rows[ranks], subset)
        by_rank.update(zip(ranks.tolist(), attributions))
    return [by_rank[rank] for rank in range(len(by_rank))]
