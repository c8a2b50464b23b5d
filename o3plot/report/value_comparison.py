"""Compare a finding's values with the rest of their column, and suggest a cause."""

from collections.abc import Hashable

import numpy as np

from .._utils.caching import memoize
from .._utils.formatting import format_list, format_number
from ..attribution.explainer import get_explainers
from ..dataset.dataset import Dataset
from ..dataset.decoding import format_stratum
from ..dataset.gross_errors import find_gross_errors
from ..results.result import ScreeningResult
from ..schema.variables import Variable
from ..screening.findings import Finding, FindingColumn, group_findings, predict_cluster_values
from ..screening.parameters import MIN_FINDING_SIZE
from ..stats.gaps import is_swapped_pair
from ..stats.scales import sort_observed
from .value_formatting import format_range

_MIN_UNIT_RATIO = 1.8  # From this ratio to the other values, a cluster may be in another unit.


def describe_value_range(screening: ScreeningResult, column: FindingColumn) -> tuple[str, str]:
    """Return a comparison such as 'about 2.5 times the rest', and a question that suggests a cause (or '').

    The values of `column` must be flagged, or form a cluster.
    """
    dataset = screening.dataset
    table = get_explainers(screening)[0].table
    variable_index = table.names.index(column.column)
    variable = table.variables[variable_index]
    values = table.columns[variable_index, column.rows]
    conditional_outliers = [item for item in column.attributions if not item.is_marginal_outlier]
    if 2 * len(conditional_outliers) > len(column.attributions):
        first = conditional_outliers[0]
        predictors = format_list([table.variables[j].label for j in first.top_predictors])
        return f"too {'high' if first.cell.conditional_z > 0 else 'low'} for their {predictors}", ""
    value_range = format_range(variable, values.min(), values.max())
    if dataset.has_reference and column.cluster:
        return f"of {value_range}, like a group that lies apart in the reference", ""

    subset = screening.get_cluster_subset(column.cluster) if column.cluster else column.attributions[0].subset
    baseline, baseline_name = _get_baseline(screening, column, subset)
    if not len(baseline) or ((baseline.min() <= values) & (values <= baseline.max())).any():
        predictor_indices = [j for j in subset if j != variable_index and not table.is_stratifier[j]]
        if column.cluster and predictor_indices:
            predictors = format_list([table.variables[j].label for j in predictor_indices])
            expected = predict_cluster_values(screening, column)
            return _compare_with_predictions(variable, values, expected, predictors)
        relation = "which is rare in" if dataset.has_reference else "in a group apart from"
        return f"of {value_range}, {relation} {baseline_name}", ""
    if variable.kind in ("number", "duration") and 0 < values.min() < values.max() and baseline.min() > 0:
        ratio = np.median(values) / np.median(baseline)
        if max(ratio, 1 / ratio) >= _MIN_UNIT_RATIO and _is_separated(dataset, column, values, baseline):
            return f"about {_format_ratio(ratio)} {baseline_name}", "another unit?"
    baseline_range = format_range(variable, baseline.min(), baseline.max())
    return f"of {value_range}, against {baseline_range} for {baseline_name}", ""


def is_likely_swap(screening: ScreeningResult, finding: Finding) -> bool:
    """Return whether the finding has two variables, each with values like the inliers of the other."""
    table = screening.dataset.scored
    names = [column.column for column in finding.columns]
    if len(names) != 2 or not set(names) <= set(table.names):
        return False
    columns = table.columns[table.get_indices(names)]
    finding_values = [sort_observed(values[finding.rows]) for values in columns]
    inlier_values = [sort_observed(values[screening.inlier_mask]) for values in columns]
    return is_swapped_pair(finding_values, inlier_values)


def _get_baseline(
    screening: ScreeningResult, column: FindingColumn, subset: tuple[int, ...]
) -> tuple[np.ndarray, str]:
    """Return the training values in the stratum of `column` on `subset`, and a phrase that names them.

    Queried values and a reference's outliers are omitted, unless that would leave no value.
    """
    explainer = get_explainers(screening)[0]
    table = explainer.table
    has_reference = screening.dataset.has_reference
    first_row = column.rows[0]
    variable_index = table.names.index(column.column)
    strata = table.get_strata(table.get_category_indices(subset))
    finding_strata = np.unique(strata[column.rows]) if has_reference else strata[[first_row]]
    is_comparable = np.isin(strata, finding_strata) & ~table.is_missing[variable_index]
    is_comparable[column.rows] = False
    is_comparable[: explainer.training_offset] = False
    if has_reference:
        is_clean = is_comparable & explainer.inlier_mask
    else:
        is_clean = is_comparable & _get_unqueried_mask(screening.unselected, (column.column,))
    if len(finding_strata) == 1 and (stratum := format_stratum(table, first_row, subset)):
        name = f"the reference's cases with {stratum}" if has_reference else f"the others with {stratum}"
    else:
        name = "the reference" if has_reference else "the rest"
    return table.columns[variable_index, is_clean if is_clean.any() else is_comparable], name


@memoize
def _get_unqueried_mask(screening: ScreeningResult, names: tuple[Hashable, ...]) -> np.ndarray:
    """Return, per case, whether none of its values in the columns `names` is in a finding."""
    is_unqueried = np.ones(screening.dataset.scored.case_count, bool)
    for finding in group_findings(screening):
        for column in finding.columns:
            if column.column in names:
                is_unqueried[column.rows] = False
    return is_unqueried


def _is_separated(dataset: Dataset, column: FindingColumn, values: np.ndarray, baseline: np.ndarray) -> bool:
    """Return whether the values are separated from the baseline, and are not merely its tail.

    Without a reference, they must be gross errors. With one, they must lie beyond a gap, or be the majority
    of the scored cases.

    Parameters
    ----------
    dataset : the screened data
    column : the finding's cells
    values : the values of those cells, all positive
    baseline : the values to compare them with, all positive
    """
    if not dataset.has_reference:
        return find_gross_errors(dataset.scored).get_cause(column.rows[0], column.column) is not None
    gap_ratio = max(values.min() / baseline.max(), baseline.min() / values.max())
    is_majority = 2 * len(values) > max(dataset.scored.case_count, 2 * MIN_FINDING_SIZE)
    return gap_ratio >= _MIN_UNIT_RATIO or is_majority


def _compare_with_predictions(
    variable: Variable, values: np.ndarray, expected: np.ndarray, predictors: str
) -> tuple[str, str]:
    """Return the comparison and the question for a cluster that deviates from a relation.

    Parameters
    ----------
    variable : the cluster's variable
    values, expected : its observed and predicted values, per case
    predictors : the labels of the predictors, as text
    """
    if variable.kind == "number" and (values > 0).all() and (expected > 0).all():
        low, ratio, high = np.quantile(values / expected, [0.1, 0.5, 0.9])
        if max(ratio, 1 / ratio) >= _MIN_UNIT_RATIO > high / low:
            return f"about {_format_ratio(ratio)} what goes with their {predictors}", "another unit?"
    if (values > expected).all() or (values < expected).all():
        return f"too {'high' if values[0] > expected[0] else 'low'} for their {predictors}", ""
    return f"unlike what goes with their {predictors} in the rest", ""


def _format_ratio(ratio: float) -> str:
    """Return `ratio` to two significant digits, such as '2.5 times' or '1/100 of'."""
    factor = format_number(float(f"{max(ratio, 1 / ratio):.2g}"), 2)
    return f"{factor} times" if ratio > 1 else f"1/{factor} of"
