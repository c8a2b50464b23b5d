"""Compute the explanation of a case: the attributions of its flags, and diagnostics for its values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..attribution.cell_attribution import (
    Attribution,
    CellAttribution,
    attribute_ranked_cases,
    compute_attributions,
    compute_cluster_diagnostics,
)
from ..attribution.explainer import Explainer, get_cluster_explainer, get_explainers
from ..attribution.flag_attribution import get_flag_attributions
from ..attribution.ranking import rank_unflagged
from ..dataset.table import Categories
from ..results.minimal import is_minimal
from ..results.records import AnomalyCluster
from ..results.result import ScreeningResult
from ..screening.findings import Finding, group_findings

_MAX_PREDICTED_VARIABLES = 20  # variables of one case that get an expected value


@dataclass(frozen=True)
class CaseExplanation:
    """The data that explain one case. `z`, `expected` and `conditional_z` are per variable, or NaN."""

    row: int
    minimal_subsets: np.ndarray  # subset indices, the smallest subset first
    z: np.ndarray
    expected: np.ndarray
    conditional_z: np.ndarray
    attributions: list[Attribution] = field(default_factory=list)  # as in the queries, most severe first
    cluster_findings: list[Finding] = field(default_factory=list)  # the clusters that contain the case

    @property
    def main_attributions(self) -> list[Attribution]:
        """The first attribution, and the others that depend on further variables or on a category."""
        multivariate = [item for item in self.attributions[1:] if len(item.essential_subset) > 1]
        return self.attributions[:1] + multivariate

    @property
    def extreme_variables(self) -> list[int]:
        """The variables of the attributions not in `main_attributions`. They are marginal outliers."""
        return [item.cell.variable for item in self.attributions[1:] if len(item.essential_subset) == 1]

    @property
    def attributed_variables(self) -> list[int]:
        """The variable of each attribution, followed by those of its alternatives."""
        return [cell.variable for item in self.attributions for cell in (item.cell, *item.alternatives)]

    @property
    def ranked_variables(self) -> np.ndarray:
        """All the variables: the attributed ones, and then the others by descending absolute z-score."""
        order = np.argsort(-np.fmax(np.abs(self.z), np.abs(self.conditional_z)), kind="stable")
        return np.array(list(dict.fromkeys([*self.attributed_variables, *order.tolist()])))


def explain_cases(screening: ScreeningResult, rows: Sequence[int]) -> list[CaseExplanation]:
    """Return the explanation of each of `rows`, whether or not it is flagged."""
    table = screening.dataset.scored.with_responses
    is_requested = np.isin(np.arange(table.case_count), rows)
    cells = screening.cells.select(is_requested[screening.cells.row])
    cells = cells.select(is_minimal(screening, cells))
    cells = cells.select(np.lexsort((-np.nan_to_num(cells.severity), screening.subset_sizes[cells.subset])))
    explanations = {
        row: CaseExplanation(row, cells.subset[cells.row == row], *np.full((3, table.variable_count), np.nan))
        for row in rows
    }
    # A case that has no flag in the selection is explained from the unselected result.
    is_flagged = screening.case_counts > 0
    _add_findings(screening, is_requested & is_flagged, explanations)
    _add_findings(screening.unselected, is_requested & ~is_flagged, explanations)
    is_unattributed = is_requested.copy()
    is_unattributed[[row for row, explanation in explanations.items() if explanation.attributions]] = False
    for attribution in _attribute_unflagged_cases(screening, is_unattributed):
        explanations[attribution.row].attributions.append(attribution)

    # Cases with the same explainer and categories get their diagnostics in one call.
    groups: dict[tuple[Explainer, Categories], list[CaseExplanation]] = {}
    for row, explanation in explanations.items():
        if explanation.attributions:
            first = explanation.attributions[0]
            explanation.z[:] = first.stratum_model.standardize(np.array([row]), range(table.variable_count))[
                0
            ]
            key = (first.explainer, table.get_category_indices(first.subset))
            groups.setdefault(key, []).append(explanation)
    for (explainer, categories), group in groups.items():
        _fill_diagnostics(explainer, categories, group)
    return [explanations[row] for row in rows]


def _add_findings(
    screening: ScreeningResult, row_mask: np.ndarray, explanations: dict[int, CaseExplanation]
) -> None:
    """Append the queried values of the cases in `row_mask` to `explanations`: flagged, then clustered."""
    if (row_mask & (screening.case_counts > 0)).any():
        for attribution in get_flag_attributions(screening).attributions:
            if row_mask[attribution.row]:
                explanations[attribution.row].attributions.append(attribution)
    if not (row_mask & screening.in_cluster).any():
        return
    for finding in group_findings(screening):
        if finding.kind != "apart":
            continue
        for row in finding.rows[row_mask[finding.rows]].tolist():
            explanations[row].cluster_findings.append(finding)
            explanations[row].attributions.extend(
                _attribute_clustered_value(screening, column.cluster, row)
                for column in finding.columns
                if column.cluster and row in column.rows
            )


def _attribute_clustered_value(screening: ScreeningResult, cluster: AnomalyCluster, row: int) -> Attribution:
    """Return the attribution of one value of `cluster`, on the subset that gives its query's expectation."""
    diagnostics = compute_cluster_diagnostics(screening, cluster, np.array([row]))
    explainer = get_cluster_explainer(screening, cluster)
    variable, *predictors = diagnostics.variables
    cell = CellAttribution(
        variable=variable,
        value=float(explainer.table.columns[variable, row]),
        expected=float(diagnostics.expected[0, 0]),
        z=float(diagnostics.z[0, 0]),
        conditional_z=float(diagnostics.conditional_z[0, 0]),
    )
    subset = tuple(sorted(screening.get_cluster_subset(cluster)))
    return Attribution(row, subset, explainer, cell, [], predictors)


def _attribute_unflagged_cases(screening: ScreeningResult, row_mask: np.ndarray) -> Iterator[Attribution]:
    """Yield an attribution for each case in `row_mask` that has a stratum and a numeric value.

    It is on the subset where the case is nearest to a flag; if it has no score, on its most extreme variable.
    """
    if not row_mask.any():
        return
    table = screening.dataset.scored
    explainers = get_explainers(screening)
    ranking = rank_unflagged(screening.subsets, screening.methods, explainers, row_mask)
    yield from attribute_ranked_cases(screening, ranking)
    unscored_rows = np.setdiff1d(np.flatnonzero(row_mask & (table.get_strata() >= 0)), ranking.rows)
    for row in unscored_rows.tolist():
        model = explainers[0].get_stratum_model(row, ())
        abs_z = np.abs(model.standardize(np.array([row]), range(table.variable_count))[0])
        if not np.isnan(abs_z).all():
            yield from compute_attributions(explainers[0], np.array([row]), [int(np.nanargmax(abs_z))])


def _fill_diagnostics(
    explainer: Explainer, categories: Categories, explanations: list[CaseExplanation]
) -> None:
    """Set each value's `expected` and `conditional_z` in place, from the case's unattributed values."""
    rows = np.array([explanation.row for explanation in explanations])
    shape = (len(explanations), explainer.table.variable_count)
    is_attributed = np.zeros(shape, bool)
    needs_prediction = np.zeros(shape, bool)
    for index, explanation in enumerate(explanations):
        is_attributed[index, explanation.attributed_variables] = True
        top_variables = explanation.ranked_variables[:_MAX_PREDICTED_VARIABLES]
        needs_prediction[index, top_variables] = ~np.isnan(explanation.z[top_variables])
    for variable in np.flatnonzero(needs_prediction.any(axis=0)).tolist():
        indices = np.flatnonzero(needs_prediction[:, variable])
        subset = [variable, *categories]
        diagnostics = explainer.compute_diagnostics(rows[indices], subset, is_attributed[indices])
        for position, index in enumerate(indices.tolist()):
            explanations[index].expected[variable] = diagnostics.expected[position, 0]
            explanations[index].conditional_z[variable] = diagnostics.conditional_z[position, 0]
    # The attributed values keep the numbers that their sentences state.
    for explanation in explanations:
        alternatives = [cell for attribution in explanation.attributions for cell in attribution.alternatives]
        for cell in (*alternatives, *(attribution.cell for attribution in explanation.attributions)):
            explanation.expected[cell.variable] = cell.expected
            explanation.z[cell.variable] = cell.z
            explanation.conditional_z[cell.variable] = cell.conditional_z
        # A formula has no residual variance, so a cell that violates one has no conditional z-score.
        formula_variables = [item.cell.variable for item in explanation.attributions if item.equation]
        explanation.conditional_z[formula_variables] = np.nan
