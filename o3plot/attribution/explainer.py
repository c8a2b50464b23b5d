"""Expected values and standardized residuals of a case's cells on a subset.

The table of cases, the explanations and their figures all use these, so they attribute the same cell.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.caching import memoize
from ..dataset.dataset import Dataset
from ..dataset.gross_errors import get_valid_columns
from ..dataset.table import Categories
from ..detectors.robust.critical_values import get_trimming
from ..results.records import AnomalyCluster, Method
from ..results.result import ScreeningResult
from ..screening import parameters
from ..screening.parameters import EXTREME_Z, MAX_AUGMENTED_SUBSET_SIZE, SIGNIFICANT_Z
from ..stats.grouping import group_equal_rows
from .stratum_model import StratumModel


class ResidualDiagnostics(NamedTuple):
    """The residuals of cases on a subset's scored variables. Each array is cases x `variables`."""

    variables: list[int]
    z: np.ndarray  # the marginal z-score
    conditional_z: np.ndarray  # the z-score given the other variables
    expected: np.ndarray  # on the raw scale

    @property
    def is_extreme(self) -> np.ndarray:
        return np.abs(self.z) >= EXTREME_Z

    @property
    def top_variables(self) -> np.ndarray:
        """Per case: the column with the largest conditional z, among the extreme values if there are any."""
        is_candidate = self.is_extreme | ~self.is_extreme.any(axis=1, keepdims=True)
        return np.where(is_candidate, np.nan_to_num(np.abs(self.conditional_z), nan=-1), -2).argmax(axis=1)

    @property
    def is_alternative(self) -> np.ndarray:
        """Whether a conditional z is close to the top cell's. False for a case with an extreme value."""
        squared_z = self.conditional_z**2
        is_top = np.arange(len(self.variables)) == self.top_variables[:, None]
        threshold = np.maximum(
            squared_z[is_top] - parameters.MAX_ALTERNATIVE_SQUARED_Z_GAP, SIGNIFICANT_Z**2 / 2
        )
        return (squared_z >= threshold[:, None]) & ~is_top & ~self.is_extreme.any(axis=1, keepdims=True)


class _Prediction(NamedTuple):
    """The output of one model. Each array is cases x variables."""

    conditional_z: np.ndarray
    expected: np.ndarray  # on the raw scale


class Explainer:
    """Computes residuals within the strata, and on the scales, that one method used."""

    def __init__(self, dataset: Dataset, method: Method, inlier_mask: np.ndarray) -> None:
        """The flags of `method` are not read; `inlier_mask` marks the inliers among the scored cases."""
        self.dataset = dataset
        self.table = dataset.combined.with_responses
        self.method = method
        self.training_offset = dataset.training_offset
        self.inlier_mask = np.append(inlier_mask[: self.training_offset], dataset.training_inlier_mask)
        self.inlier_mask[: len(inlier_mask)] = inlier_mask
        self.attribution_cache: dict[tuple[int, ...], dict[int, Any]] = {}  # by subset and row
        self.memo: dict[Hashable, Any] = {}
        self._models: dict[tuple[Categories, int, bool], StratumModel] = {}

    def get_stratum_model(self, row: int, subset: Sequence[int], use_scales: bool = True) -> StratumModel:
        """Return the model of the stratum of `row` on `subset`; on the raw scale unless `use_scales`."""
        table = self.table
        categories = table.get_category_indices(subset)
        strata = table.get_strata(categories)
        use_scales = use_scales and bool(self.method.scales)
        key = (categories, int(strata[row]), use_scales)
        if key not in self._models:
            row_group = table.get_strata()[row]
            self._models[key] = StratumModel(
                table,
                rows=np.flatnonzero(strata == strata[row]),
                scales=self.method.scales if use_scales else {},
                point_masses=[mass for group, mass in self.method.point_masses if group == row_group],
                inlier_mask=self.inlier_mask,
                training_columns=self._get_training_columns(categories),
                training_offset=self.training_offset,
            )
        return self._models[key]

    @memoize
    def _get_training_columns(self, categories: Categories) -> np.ndarray:
        """Return the columns of `table`, with NaN for every value that no model is fitted to."""
        if not (self.dataset.has_reference or self.method.uses_screening_pipeline):
            return self.table.columns
        columns = get_valid_columns(self.dataset.training.with_responses, categories)
        if not self.training_offset:
            return columns
        return np.hstack([np.full((len(columns), self.training_offset), np.nan), columns])

    def compute_diagnostics(
        self, rows: np.ndarray, subset: Sequence[int], excluded_mask: np.ndarray | None = None
    ) -> ResidualDiagnostics:
        """Return the residuals of `rows` on `subset`. Correlated variables outside it are predictors too.

        The first model is linear, on the method's scales. A case without a significant residual is then tried
        with a linear model on the raw scale, which finds broken totals; and then with its nearest neighbors,
        which find cases off a curve or between clusters.

        `excluded_mask` (cases x variables) marks cells that must not be predictors. Passing it also disables
        the nearest-neighbor model.
        """
        variables = self.get_scored_variables(subset)
        use_neighbors = excluded_mask is None and 1 < len(variables) <= MAX_AUGMENTED_SUBSET_SIZE
        use_raw_scale = len(variables) > 1 and any(
            self.table.names[j] in self.method.scales for j in variables
        )
        if excluded_mask is None:
            excluded_mask = np.broadcast_to(False, (len(rows), self.table.variable_count))
        diagnostics = ResidualDiagnostics(variables, *np.full((3, len(rows), len(variables)), np.nan))
        for indices in self.group_by_stratum(rows, subset):
            stratum_rows = rows[indices]
            model = self.get_stratum_model(stratum_rows[0], subset)
            raw_model = self.get_stratum_model(stratum_rows[0], subset, use_scales=False)
            diagnostics.z[indices] = model.standardize(stratum_rows, variables)
            prediction = _predict_linear(model, model, stratum_rows, variables, excluded_mask[indices])
            diagnostics.conditional_z[indices] = prediction.conditional_z
            diagnostics.expected[indices] = prediction.expected
            if use_raw_scale and len(pending := _select_unexplained(diagnostics, indices)):
                prediction = _predict_linear(
                    raw_model, model, rows[pending], variables, excluded_mask[pending]
                )
                _update_if_extreme(diagnostics, pending, prediction)
            if use_neighbors and len(pending := _select_unexplained(diagnostics, indices)):
                _update_if_extreme(diagnostics, pending, _predict_local(model, rows[pending], variables))
            models = [model] if raw_model is model else [model, raw_model]
            _apply_formulas(diagnostics, indices, models, stratum_rows, excluded_mask[indices])
        for context in self.method.contexts:  # On a context's own subset, its prediction takes precedence.
            if (
                context.kind != "formula"
                and variables == [context.variable]
                and set(context.columns) <= set(subset)
            ):
                diagnostics.conditional_z[:, 0] = context.residual[rows]
                diagnostics.expected[:, 0] = context.expected[rows]
        return diagnostics

    def compute_severity(self, rows: np.ndarray, subset: Sequence[int]) -> np.ndarray:
        """Return the robust distance over its 99.9% quantile, for a method that reports no severity."""
        variables = self.get_scored_variables(subset)
        severity = np.zeros(len(rows))
        for indices in self.group_by_stratum(rows, subset):
            model = self.get_stratum_model(rows[indices[0]], subset)
            z = np.nan_to_num(model.standardize(rows[indices], variables))
            squared_distances = model.fit(variables).compute_squared_distances(z)
            cutoff = get_trimming(len(variables)).reweighting_cutoff
            severity[indices] = np.sqrt(np.maximum(squared_distances, 0) / cutoff)
        return severity

    def get_scored_variables(self, subset: Sequence[int]) -> list[int]:
        """Return the variables that the method scored on `subset`, including its response."""
        variables = [int(j) for j in subset if j >= 0 and not self.table.is_category[j]]
        if self.method.response is None:
            return variables
        return list(dict.fromkeys([*variables, self.table.names.index(self.method.response)]))

    def group_by_stratum(self, rows: np.ndarray, subset: Sequence[int]) -> list[np.ndarray]:
        """Return the indices into `rows` of each stratum of `subset`."""
        return group_equal_rows(self.table.get_strata(self.table.get_category_indices(subset))[rows, None])


def get_explainer(dataset: Dataset, method: Method, inlier_mask: np.ndarray) -> Explainer:
    """Return the method's explainer. It is cached, so that reports reuse the pipeline's attributions."""
    key = (Explainer, method.name, np.packbits(inlier_mask).tobytes())
    if key not in dataset.memo:
        dataset.memo[key] = Explainer(dataset, method, inlier_mask)
    return dataset.memo[key]


@memoize
def get_explainers(screening: ScreeningResult) -> tuple[Explainer, ...]:
    """Return an explainer for each of the result's methods. A selection of flags does not affect them."""
    dataset = screening.dataset
    return tuple(get_explainer(dataset, method, screening.inlier_mask) for method in screening.methods)


def get_formula_subsets(explainers: Sequence[Explainer]) -> list[int]:
    """Return the indices of the subsets on which the explainers' methods flag a violated formula."""
    return [context.subset for item in explainers for context in item.method.contexts if context.equation]


def get_cluster_explainer(screening: ScreeningResult, cluster: AnomalyCluster) -> Explainer:
    """Return the explainer of the method that found `cluster`."""
    pairs = zip(screening.methods, get_explainers(screening))
    return next(explainer for method, explainer in pairs if any(item is cluster for item in method.clusters))


def _predict_linear(
    model: StratumModel,
    scoring_model: StratumModel,
    rows: np.ndarray,
    variables: list[int],
    excluded_mask: np.ndarray,
    predictors: Sequence[int] = (),
) -> _Prediction:
    """Predict each variable linearly from the others, without extreme values and gross errors as predictors.

    Parameters
    ----------
    model : provides the fit
    scoring_model : on the method's scales; decides which values are extreme
    rows, variables : the cells to predict
    excluded_mask : cases x all variables; further cells that must not be predictors
    predictors : the variables to predict from; by default, `variables` and their auxiliary predictors
    """
    k = len(variables)
    augmented = list(dict.fromkeys([*variables, *(predictors or model.add_auxiliary_predictors(variables))]))
    z = model.standardize(rows, augmented)
    fit = model.fit(augmented)
    scoring_z = z if scoring_model is model else scoring_model.standardize(rows, augmented)
    is_predictor = (np.abs(scoring_z) < EXTREME_Z) & ~excluded_mask[:, augmented]
    is_predictor &= ~model.is_gross_error(rows, augmented)
    fitted_z, spread = np.empty((2, *z.shape))
    for indices in group_equal_rows(is_predictor):
        fitted_z[indices], spread[indices] = fit.predict(z[indices], is_predictor[indices[0]])
    return _build_prediction(model, rows, variables, z[:, :k], fitted_z[:, :k], spread[:, :k])


def _predict_local(model: StratumModel, rows: np.ndarray, variables: list[int]) -> _Prediction:
    """Predict each variable from the nearest neighbors in the other variables."""
    z = model.standardize(rows, variables)
    fitted_z, spread = np.full((2, *z.shape), np.nan)
    if model.can_fit(variables):
        is_complete = ~np.isnan(z).any(axis=1)
        fitted_z[is_complete], spread[is_complete] = model.predict_from_neighbors(z[is_complete], variables)
    return _build_prediction(model, rows, variables, z, fitted_z, spread)


def _build_prediction(
    model: StratumModel,
    rows: np.ndarray,
    variables: list[int],
    z: np.ndarray,
    fitted_z: np.ndarray,
    spread: np.ndarray,
) -> _Prediction:
    """Convert fitted z-scores to residuals and expected values. Infeasible values are clipped.

    Parameters
    ----------
    model : provides the scalers and the feasible ranges
    rows, variables : the predicted cells
    z, fitted_z, spread : per cell, the observed z-score, the fitted one, and the residual standard deviation
    """
    residuals, expected = np.empty((2, *z.shape))
    for column, j in enumerate(variables):
        values = model.table.columns[j, rows]
        feasible = model.clip_to_feasible(j, fitted_z[:, column])
        feasible_z = model.scalers[j].standardize(feasible)
        distance = np.fmin(np.abs(z[:, column] - fitted_z[:, column]), np.abs(z[:, column] - feasible_z))
        residuals[:, column] = distance * np.sign(values - feasible)
        expected[:, column] = model.summarize_inliers(j).round_expected(feasible, values)
    return _Prediction(residuals / spread, np.where(np.isnan(z) | np.isinf(expected), np.nan, expected))


def _apply_formulas(
    diagnostics: ResidualDiagnostics,
    indices: np.ndarray,
    models: list[StratumModel],
    rows: np.ndarray,
    excluded_mask: np.ndarray,
) -> None:
    """Overwrite the expected value of each cell that violates a near-exact formula with the formula's value.

    The residuals, and so the attribution, do not change: an error in any term violates a formula equally, and
    a total that was computed from a wrong term satisfies it.

    Parameters
    ----------
    diagnostics : modified in place
    indices : the cases of `diagnostics` that are in this stratum
    models : the stratum's models, of which the first is on the method's scales
    rows, excluded_mask : the table rows of those cases, and their cells that must not be predictors
    """
    variables = diagnostics.variables
    best_z = diagnostics.conditional_z[indices]
    for model in models:
        is_term = np.isin(variables, model.formula_terms)
        if is_term.any():
            predictors = model.table.numeric_indices.tolist()
            formula_z, expected = _predict_linear(
                model, models[0], rows, variables, excluded_mask, predictors
            )
            is_stronger = is_term & (formula_z * np.sign(best_z) > np.fmax(EXTREME_Z, np.abs(best_z)))
            diagnostics.expected[indices] = np.where(is_stronger, expected, diagnostics.expected[indices])
            best_z = np.where(is_stronger, formula_z, best_z)


def _select_unexplained(diagnostics: ResidualDiagnostics, indices: np.ndarray) -> np.ndarray:
    """Return the `indices` of the cases with neither a significant residual nor an extreme value."""
    is_significant = np.abs(diagnostics.conditional_z[indices]) >= SIGNIFICANT_Z
    is_extreme = np.abs(diagnostics.z[indices]) >= EXTREME_Z
    return indices[~(is_significant | is_extreme).any(axis=1)]


def _update_if_extreme(
    diagnostics: ResidualDiagnostics, indices: np.ndarray, prediction: _Prediction
) -> None:
    """Copy `prediction` into `diagnostics` for the cases at `indices` where it has an extreme residual."""
    is_extreme = (np.abs(prediction.conditional_z) >= EXTREME_Z).any(axis=1)
    diagnostics.conditional_z[indices[is_extreme]] = prediction.conditional_z[is_extreme]
    diagnostics.expected[indices[is_extreme]] = prediction.expected[is_extreme]
