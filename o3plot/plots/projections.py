"""The one- and two-dimensional projections in which a case is most visibly an outlier. No matplotlib."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..attribution.cell_attribution import Attribution
from ..attribution.stratum_model import StratumModel
from ..results.records import ContextPrediction
from ..schema.variables import Variable
from ..screening.parameters import EXTREME_Z
from ..stats.scales import Scale
from .context_cases import select_context_cases

MAX_CONTEXT_CASES = 1500  # in the projection of a context
_MAX_DISTANCE_SAMPLE = 20_000  # background cases to which the case's distance is computed
_NEIGHBOR_RANK = 3  # The distance is to the third nearest neighbor, so that one other outlier cannot mask it.
_MIN_RELATIVE_SCORE = 0.4  # of the best projection's score
_MAX_AXIS_EXTENSION = 1.0  # in axis lengths, at each end, to include other flagged cases
# A projection's score is the case's distance in it, times a weight for how easy it is to read. The weight
# is higher the more directly the projection shows the flagged subset and the raw data.
_DIRECT_WEIGHT = 1.0
_INDIRECT_WEIGHT = 0.7
_FITTED_WEIGHT = 0.6
_RESIDUAL_WEIGHT = 0.25
_FIT_TOLERANCE = 0.25  # the maximum difference of two fits' expected values, in residuals of the case
_DIFFERENCE_UNITS = {"date": " (days)", "duration": " (s)", "rank": " (ranks)"}


class Axis(NamedTuple):
    """One coordinate of a projection."""

    label: str
    values: np.ndarray  # per case in the projection, encoded as in `Table.columns`
    scale: Scale  # the transform to draw them on
    variable: Variable | None  # None if the values are differences or ratios


class Projection(NamedTuple):
    """A case among the cases that it was compared with. Arrays have one element per projected case."""

    y: Axis  # the attributed variable
    x: Axis | None  # None for a one-dimensional projection
    case_index: int  # the case's index in the arrays
    expected: float  # the case's expected `y`; NaN if it has none
    inlier_mask: np.ndarray  # neither flagged nor in a cluster
    rows: np.ndarray  # in the table
    cluster_mask: np.ndarray | None = None  # in a cluster's projection: the cluster's cases
    series_ids: np.ndarray | None = None  # in a context's projection: the subject's or group's number
    is_time_series: bool = False  # whether each subject is a line; its cases are then adjacent, in time order
    reference_mask: np.ndarray | None = None  # the cases of the reference

    @property
    def drawn_mask(self) -> np.ndarray:
        """Per case: whether its coordinates are finite and it is not an outlier of the reference."""
        is_finite = np.isfinite(self.y.values) & (self.x is None or np.isfinite(self.x.values))
        if self.reference_mask is None:
            return is_finite
        return is_finite & (self.inlier_mask | ~self.reference_mask)

    @property
    def background_mask(self) -> np.ndarray:
        """The drawn cases to compare with: the reference's, else the inliers if a majority, else all."""
        is_drawn = self.drawn_mask
        if self.reference_mask is not None and (is_drawn & self.reference_mask).any():
            return is_drawn & self.reference_mask
        is_drawn_inlier = is_drawn & self.inlier_mask
        return is_drawn_inlier if 2 * is_drawn_inlier.sum() > is_drawn.sum() else is_drawn

    def get_limits(self, axis: Axis) -> np.ndarray:
        """Return the minimum and maximum value to show on `axis`, excluding other cases' gross errors."""
        focus = self.case_index if self.cluster_mask is None else self.cluster_mask & self.drawn_mask
        required = np.append(axis.values[self.background_mask], axis.values[focus])
        if axis is self.y and np.isfinite(self.expected):
            required = np.append(required, self.expected)
        low, high = axis.scale.apply(np.array([required.min(), required.max()]))
        values = axis.values[self.drawn_mask]
        is_near = np.abs(axis.scale.apply(values) - (low + high) / 2) <= (0.5 + _MAX_AXIS_EXTENSION) * (
            high - low
        )
        visible = np.append(required, values[is_near])
        return np.array([visible.min(), visible.max()])


def choose_projections(attribution: Attribution, max_count: int) -> list[Projection]:
    """Return up to `max_count` projections, best first, each with the attributed variable on its y axis."""
    if attribution.context is None:
        return _rank_projections(attribution, max_count)
    context_projection = project_context(attribution, attribution.context)
    if attribution.context.equation:
        return [context_projection]
    return [context_projection, *(_rank_projections(attribution, max_count - 1) if max_count > 1 else [])]


def project_context(
    attribution: Attribution, context: ContextPrediction, max_cases: int = MAX_CONTEXT_CASES
) -> Projection:
    """Project the case's subject as a line among others, or its group as a strip among others."""
    if context.equation:
        return _project_formula(attribution, context, max_cases)
    explainer = attribution.explainer
    table = explainer.table
    row = attribution.row
    j = context.variable
    expected = attribution.cell.expected if attribution.context is context else float(context.expected[row])
    all_values = np.append(table.columns[j], [expected, context.expected[row]])
    scale = attribution.stratum_model.scales[j].restrict_to(all_values)
    rows, series_ids, columns, time_index, series_count = select_context_cases(
        explainer.dataset, context, row, scale, explainer.inlier_mask, max_cases
    )
    case_index = int(np.argmax(rows == row))
    if time_index is None:
        name = ", ".join(str(table.names[k]) for k in columns)
        first_rows = rows[np.unique(series_ids, return_index=True)[1]]
        levels = tuple(
            ", ".join(table.variables[k].format_value(table.columns[k, i]) for k in columns)
            for i in first_rows
        )
        # A golden-ratio sequence, which is zero at the case itself.
        jitter = 0.6 * (((np.arange(len(rows)) - case_index) * (5**0.5 - 1) / 2 + 0.5) % 1 - 0.5)
        suffix = f" ({len(levels)} of {series_count:,})" if len(levels) < series_count else ""
        x = Axis(name + suffix, series_ids + jitter, Scale(), Variable(name, "category", levels))
    else:
        x = Axis(
            str(table.names[time_index]),
            table.columns[time_index, rows],
            Scale(),
            table.variables[time_index],
        )
    y = Axis(str(table.names[j]), table.columns[j, rows], scale, table.variables[j])
    inlier_mask = explainer.inlier_mask[rows]
    return Projection(
        y,
        x,
        case_index,
        expected,
        inlier_mask,
        rows,
        series_ids=series_ids,
        is_time_series=time_index is not None,
    )


def _project_formula(attribution: Attribution, context: ContextPrediction, max_cases: int) -> Projection:
    """Project each value's difference from what the formula implies, for about `max_cases` cases."""
    table = attribution.explainer.table
    j = context.variable
    rows = np.flatnonzero(~np.isnan(context.expected))
    flagged_rows = [attribution.row, *context.flagged_rows[:max_cases]]
    rows = np.union1d(rows[:: len(rows) // max_cases + 1], flagged_rows)
    name = str(table.names[j])
    scale = attribution.stratum_model.scales[j].restrict_to(table.columns[j, rows])
    recorded = Axis(name, table.columns[j, rows], scale, table.variables[j])
    case_index = int(np.searchsorted(rows, attribution.row))
    inlier_mask = attribution.explainer.inlier_mask[rows]
    if np.isnan(context.expected[attribution.row]):
        return Projection(recorded, None, case_index, np.nan, inlier_mask, rows)
    differences = Axis(f"{name} − formula", recorded.values - context.expected[rows], Scale(), None)
    return Projection(differences, recorded, case_index, 0.0, inlier_mask, rows)


def project_cluster(attribution: Attribution, rows: np.ndarray) -> Projection:
    """Project the cluster of `rows`, from the `attribution` of one of them, without its expected value."""
    projection = _rank_projections(attribution, 1)[0]
    return projection._replace(expected=np.nan, cluster_mask=np.isin(projection.rows, rows))


def choose_case_projections(attributions: Sequence[Attribution], max_count: int) -> list[Projection]:
    """Choose up to `max_count` projections of one case, round-robin over and grouped by `attributions`."""
    candidates = [choose_projections(attribution, max_count) for attribution in attributions[:max_count]]
    by_rank = sorted(
        (rank, i) for i, projections in enumerate(candidates) for rank in range(len(projections))
    )
    return [candidates[i][rank] for rank, i in sorted(by_rank[:max_count], key=lambda pair: pair[::-1])]


def _rank_projections(attribution: Attribution, max_count: int) -> list[Projection]:
    """Return up to `max_count` projections that use no context, best first, omitting low scores."""
    candidates = [
        (projection, weight)
        for projection, weight in _generate_candidates(attribution)
        if projection.drawn_mask[projection.case_index]
    ]
    scores = np.array([weight * _compute_knn_distance(projection) for projection, weight in candidates])
    order = np.argsort(-scores, kind="stable")[:max_count]
    return [candidates[i][0] for i in order if scores[i] >= _MIN_RELATIVE_SCORE * scores.max()]


def _generate_candidates(attribution: Attribution) -> Iterator[tuple[Projection, float]]:
    """Yield (projection, weight) for the attributed variable: univariate, against predictors or a fit."""
    explainer = attribution.explainer
    table = explainer.table
    target = attribution.cell.variable
    expected = attribution.cell.expected
    is_marginal = attribution.is_marginal_outlier
    model = explainer.get_stratum_model(attribution.row, attribution.subset)
    case_index = int(np.searchsorted(model.rows, attribution.row))
    variables = explainer.get_scored_variables(attribution.subset)

    def build_axis(j: int) -> Axis:
        values = table.columns[j, model.rows]
        return Axis(str(table.names[j]), values, model.scales[j].restrict_to(values), table.variables[j])

    univariate = Projection(
        build_axis(target), None, case_index, expected, explainer.inlier_mask[model.rows], model.rows
    )
    if explainer.training_offset:
        univariate = univariate._replace(reference_mask=model.rows >= explainer.training_offset)
    yield univariate, _DIRECT_WEIGHT if is_marginal else _INDIRECT_WEIGHT

    # For a marginal outlier, only a correlated variable adds information.
    auxiliary_predictors = model.find_auxiliary_predictors(target)
    z = model.standardize(np.array([attribution.row]), range(table.variable_count))[0]
    top_predictors = (
        attribution.top_predictors if attribution.context is None else [j for j in variables if j != target]
    )
    predictors = (
        auxiliary_predictors if is_marginal else list(dict.fromkeys([*top_predictors, *auxiliary_predictors]))
    )
    inlying_predictors = [j for j in predictors if abs(z[j]) < EXTREME_Z]
    direct_predictors = [j for j in inlying_predictors if j in variables] or inlying_predictors
    for j in predictors:
        yield (
            univariate._replace(x=build_axis(j)),
            _DIRECT_WEIGHT if j in direct_predictors else _INDIRECT_WEIGHT,
        )

    if len(variables) <= 2 or is_marginal:
        return
    models = [model]
    if any(model.scales[j].name != "none" for j in variables):
        models.append(explainer.get_stratum_model(attribution.row, attribution.subset, use_scales=False))
    for candidate_model in models:
        fitted = _build_fitted_axis(candidate_model, variables, target)
        # The projection must agree with the expected value that the report's text states.
        if abs(fitted.values[case_index] - expected) <= _FIT_TOLERANCE * abs(
            attribution.cell.value - expected
        ):
            versus_fitted = univariate._replace(y=univariate.y._replace(scale=fitted.scale), x=fitted)
            yield versus_fitted, _FITTED_WEIGHT
            yield _project_residuals(versus_fitted, fitted), _RESIDUAL_WEIGHT


def _build_fitted_axis(model: StratumModel, variables: list[int], target: int) -> Axis:
    """Return the axis of each case's linear prediction of `target` from the other `variables`."""
    z = model.standardize(model.rows, variables)
    scale = model.scales[target].restrict_to(model.table.columns[target, model.rows])
    is_complete = ~np.isnan(z).any(axis=1)
    expected_z = model.fit(variables).predict(z[is_complete], np.ones(len(variables), bool))[0]
    values = np.full(len(z), np.nan)
    values[is_complete] = model.scalers[target].inverse_transform(expected_z[:, variables.index(target)])
    return Axis("expected value", values, scale, model.table.variables[target])


def _project_residuals(projection: Projection, fitted: Axis) -> Projection:
    """Replace y with its residual from `fitted`: a ratio on a log scale, and else a difference."""
    label = projection.y.label
    # The last element is the case's expected value.
    values = np.append(projection.y.values, projection.expected)
    fitted_values = np.append(fitted.values, fitted.values[projection.case_index])
    if fitted.scale.name == "log":
        with np.errstate(divide="ignore"):
            residuals = (values + fitted.scale.offset) / (fitted_values + fitted.scale.offset)
        axis = Axis(
            f"{label} / expected", np.where(residuals > 0, residuals, np.nan)[:-1], Scale("log"), None
        )
    else:
        residuals = values - fitted_values
        unit = _DIFFERENCE_UNITS.get(fitted.variable.kind if fitted.variable else "", "")
        axis = Axis(f"{label} − expected{unit}", residuals[:-1], Scale(), None)
    return projection._replace(y=axis, expected=residuals[-1])


def _compute_knn_distance(projection: Projection) -> float:
    """Return the case's k-nearest-neighbor distance to the background cases, in axis lengths."""
    indices = np.flatnonzero(projection.background_mask)
    indices = indices[indices != projection.case_index][:: len(indices) // _MAX_DISTANCE_SAMPLE + 1]
    if not len(indices):
        return 0.0
    squared_distances = np.zeros(len(indices))
    for axis in filter(None, (projection.x, projection.y)):
        offsets = axis.scale.apply(axis.values[indices]) - axis.scale.apply(
            axis.values[projection.case_index]
        )
        axis_length = np.ptp(axis.scale.apply(projection.get_limits(axis))) or 1
        squared_distances += (offsets / axis_length) ** 2
    k = min(_NEIGHBOR_RANK, len(squared_distances)) - 1
    return float(np.sqrt(np.partition(squared_distances, k)[k]))
