"""The sentences that explain one case."""

import numpy as np

from .._utils.formatting import append_details, format_count, format_list, format_number, format_part
from ..analysis.exclusion import describe_flagging_methods
from ..analysis.explain import CaseExplanation
from ..attribution.cell_attribution import Attribution
from ..dataset.decoding import format_stratum, format_subset
from ..results.coverage import count_tested_subsets
from ..results.result import ScreeningResult
from ..results.status import get_masking_reason
from ..schema.expressions import quote_name
from .notes import format_scales
from .value_formatting import format_case_value, format_expected_value, format_inlier_range, get_inlier_range

_MIN_NOTABLE_Z = 2.0  # From this absolute z-score, a value is called high or low.
_MAX_LISTED_VARIABLES = 4  # per sentence: the attributed variable and its top predictors
_MAX_LISTED_SUBSETS = 4
_MIN_REPORTED_RATIO = 3.0  # From this ratio of observed to expected value, the ratio is stated.


def format_attribution(attribution: Attribution) -> str:
    """Return a short form for lists of cases, such as 'weight is 780, expected about 75'."""
    cell = attribution.cell
    text = _format_observation(attribution)
    if attribution.equation:
        return f"{text}, but {_format_formula_expectation(attribution)}"
    if abs(cell.expected - cell.value) > 0:
        text += f", expected about {_format_expectation(attribution)}"
        if not attribution.is_marginal_outlier and attribution.is_significant:
            predictors = [_get_label(attribution, variable) for variable in attribution.top_predictors]
            text += f" for its {format_list(predictors)}"
    if stratum := format_stratum(attribution.explainer.table, attribution.row, attribution.subset):
        text += f" among those with {stratum}"
    if attribution.alternatives and attribution.is_significant:
        labels = [_get_label(attribution, alternative.variable) for alternative in attribution.alternatives]
        text += f" (or else {format_list(labels, 3, conjunction='or')} is off)"
    return text


def describe_case(
    screening: ScreeningResult, explanation: CaseExplanation, cluster_sentences: list[str]
) -> list[str]:
    """Return all the sentences on a case. `cluster_sentences` describe the clusters that contain it."""
    cluster_reasons = [
        (column.cluster.variable, finding.reason)
        for finding in explanation.cluster_findings
        for column in finding.columns
        if column.cluster and explanation.row in column.rows
    ]
    clustered_variables = {variable for variable, _ in cluster_reasons}
    # A value whose cluster has a known cause is not an error, so it gets no expected value.
    explained_variables = {variable for variable, reason in cluster_reasons if reason not in (None, "strays")}
    unexplained = [item for item in explanation.attributions if item.cell.variable not in explained_variables]
    extremes = [item for item in unexplained[1:] if item.cell.variable in explanation.extreme_variables]
    is_flagged = bool(screening.unselected.case_counts[explanation.row])

    sentences: list[str] = []
    for attribution in unexplained:
        if attribution in extremes:
            continue
        if attribution.cell.variable in clustered_variables:
            sentences.append(_format_clustered_value(attribution))
        elif is_flagged:
            sentences += _describe_flagged_value(attribution, explanation)
        else:
            sentences.append(_format_unflagged_value(attribution))
        if extremes and attribution is unexplained[0]:
            sentences.append(_format_other_extremes(attribution, extremes))
    sentences.insert(len(sentences) if is_flagged else 0, _format_flag_status(screening, explanation))
    if explained_variables:
        explained = [item for item in explanation.attributions if item not in unexplained]
        sentences.append(f"{format_list([_format_observation(item) for item in explained])}.")
    return [
        *sentences,
        *cluster_sentences,
        *_describe_missing_values(screening, explanation.row),
        *_describe_scales(explanation),
    ]


def _format_formula_expectation(attribution: Attribution) -> str:
    """Return a clause such as 'total = a + b gives 12', for a cell that violates that formula."""
    cell = attribution.cell
    if np.isnan(cell.expected):
        return f"an operand of {attribution.equation} is now missing"
    variable = attribution.explainer.table.variables[cell.variable]
    verb = "gives" if attribution.equation.startswith(f"{quote_name(variable.name)} = ") else "implies"
    return f"{attribution.equation} {verb} {variable.format_value(cell.expected)}"


def _describe_missing_values(screening: ScreeningResult, row: int) -> list[str]:
    """Return one sentence for each reason that values of the case are missing."""
    table = screening.dataset.scored
    labels_by_reason: dict[str, list[str]] = {}
    for variable in np.flatnonzero(table.is_missing[:, row]).tolist():
        reason = get_masking_reason(screening, row, variable)
        labels_by_reason.setdefault(reason, []).append(table.variables[variable].label)
    sentences = []
    for reason, labels in labels_by_reason.items():
        text = f"It has no value for {format_list(labels, conjunction='or')}"
        sentences.append(append_details(text, "" if reason == "missing" else reason) + ".")
    return sentences


def _format_clustered_value(attribution: Attribution) -> str:
    """Return the text on a value that belongs to a cluster."""
    if attribution.is_marginal_outlier:
        return _format_stratum_prefix(attribution) + _format_extreme_value(attribution)
    return f"{format_attribution(attribution)}."


def _format_unflagged_value(attribution: Attribution) -> str:
    """Return the text on the most unusual value of a case that is not flagged."""
    if not attribution.is_significant:
        return f"No value stands out. The most unusual: {format_attribution(attribution)}."
    if attribution.is_marginal_outlier:
        prefix = _format_stratum_prefix(attribution)
        return f"{prefix}{_format_extreme_value(attribution)} That falls short of a flag."
    return f"The nearest it comes to a flag: {format_attribution(attribution)}."


def _describe_flagged_value(attribution: Attribution, explanation: CaseExplanation) -> list[str]:
    """Return the sentences on a value to which a flag is attributed."""
    if attribution.equation:
        return [f"{format_attribution(attribution)}."]
    prefix = _format_stratum_prefix(attribution)
    if attribution.is_marginal_outlier:
        return [prefix + _format_extreme_value(attribution)]
    if not attribution.is_significant:
        subset = format_subset(attribution.explainer.table, attribution.subset)
        return [
            f"No single value accounts for the flag on {subset}. "
            f"The most unusual: {format_attribution(attribution)}."
        ]
    if attribution.alternatives:
        sentences = [prefix + _format_ambiguous_attribution(attribution, explanation)]
    else:
        sentences = [prefix + _format_conditional_outlier(attribution)]
    size = len(attribution.subset)
    if size > _MAX_LISTED_VARIABLES:
        sentences.append(f"The flag rests on {size} variables together, so other values may play a part.")
    return sentences


def _format_stratum_prefix(attribution: Attribution) -> str:
    """Return the opening of a sentence that names the case's stratum, or '' if there are no strata."""
    stratum = format_stratum(attribution.explainer.table, attribution.row, attribution.subset)
    return stratum and f"Among the cases with {stratum}, "


def _format_extreme_value(attribution: Attribution) -> str:
    """Return the text that compares a marginal outlier with the inlier range and its expected value."""
    variable, value, expected, *_ = attribution.cell
    low, high = get_inlier_range(attribution, variable)
    text = _format_observation(attribution)
    if low == high != value:
        return f"{text}, where the usual value is {format_inlier_range(attribution, variable)}."
    if not np.isnan(low):
        text += f", {_format_range_position(attribution)} ({format_inlier_range(attribution, variable)})"
    if not abs(expected - value) > 0:
        return f"{text}."
    ratio = value / expected if expected > 0 and low > 0 else 1
    kind = attribution.explainer.table.variables[variable].kind
    if kind in ("number", "duration") and ratio >= _MIN_REPORTED_RATIO:
        ratio_text = format_number(float(f"{ratio:.2g}"), 2)
        return f"{text}. That is {ratio_text} times the {_format_expectation(attribution)} expected."
    return f"{text}. About {_format_expectation(attribution)} was expected."


def _format_range_position(attribution: Attribution) -> str:
    """Return the value's position relative to the inlier range, such as 'far above the usual range'.

    "Far" means beyond the range by over half its width, on the raw or the standardized scale.
    """
    variable, value, _, z, _ = attribution.cell
    low, high = get_inlier_range(attribution, variable)
    if low <= value <= high:
        qualifier = f"{_format_direction(attribution, z)}, but " if abs(z) >= _MIN_NOTABLE_Z else ""
        return f"which is {qualifier}within the usual range"
    z_low, z_high = attribution.stratum_model.scalers[variable].standardize(np.array([low, high]))
    is_far = _is_far_outside(value, low, high) or _is_far_outside(z, z_low, z_high)
    if _is_date(attribution):
        side = "after" if value > high else "before"
    else:
        side = "above" if value > high else "below"
    return f"{'far ' if is_far else ''}{side} the usual range"


def _is_far_outside(value: float, low: float, high: float) -> bool:
    return max(value - high, low - value) > (high - low) / 2


def _format_conditional_outlier(attribution: Attribution) -> str:
    """Return the text on a value that is extreme only given its predictors."""
    variable, _, _, z, conditional_z = attribution.cell
    marginal_status = "ordinary"
    if abs(z) >= _MIN_NOTABLE_Z:
        marginal_status = f"{_format_direction(attribution, z)}, but not extreme"
    return (
        f"{_get_label(attribution, variable)} is too {_format_direction(attribution, conditional_z)} "
        f"for its {_format_labeled_values(attribution, attribution.top_predictors)}: "
        f"{format_case_value(attribution, variable)}, "
        f"where about {_format_expectation(attribution)} was expected. "
        f"On its own, that value is {marginal_status}."
    )


def _format_ambiguous_attribution(attribution: Attribution, explanation: CaseExplanation) -> str:
    """Return the text on several values that each explain the flag equally well."""
    variables = [cell.variable for cell in (attribution.cell, *attribution.alternatives)]
    expectations = [
        f"{_get_label(attribution, variable)} at about "
        f"{format_expected_value(attribution, variable, explanation.expected[variable])}"
        for variable in variables[:_MAX_LISTED_VARIABLES]
    ]
    return (
        f"{_format_labeled_values(attribution, variables)} disagree, and nothing shows which is wrong. "
        f"The other values would put {format_list(expectations, conjunction='or')}."
    )


def _format_other_extremes(first: Attribution, extremes: list[Attribution]) -> str:
    """Return the sentence that follows the one on `first`, and lists the case's other marginal outliers."""
    values = [
        f"{_get_label(attribution, variable)} ({format_case_value(attribution, variable)}; "
        f"usually {format_inlier_range(attribution, variable)})"
        for attribution in extremes
        for variable in attribution.essential_subset
    ]
    opening = "Also extreme" if first.is_marginal_outlier else "Extreme"
    return f"{opening} on {'their' if len(values) > 1 else 'its'} own: {format_list(values)}."


def _format_flag_status(screening: ScreeningResult, explanation: CaseExplanation) -> str:
    """Return the text on whether the case is flagged, by which methods, and on which subsets."""
    row = explanation.row
    selected_count = screening.case_counts[row]
    total_count = screening.unselected.case_counts[row]
    if not selected_count and total_count:
        return f"It is flagged on {format_count(total_count, 'subset')}, but not in this selection."
    if screening.is_imported:
        if not selected_count:
            return "It is not among the imported flags."
        subsets = format_count(total_count, "subset")
    else:
        tested_count = count_tested_subsets(screening, row)
        if not tested_count:
            return "It was not tested on any subset."
        if not selected_count:
            subsets = "the one subset" if tested_count == 1 else f"any of the {tested_count:,} subsets"
            qualifier = ", but it lies apart" if screening.in_cluster[row] else ""
            return f"It is not flagged on {subsets} that tested it{qualifier}."
        subsets = f"{format_part(total_count, tested_count, 'subset')} that tested it"
    (methods,) = describe_flagging_methods(screening.unselected, np.array([row]))
    if len(screening.methods) == 1:
        text = f"It is flagged {methods} on {subsets}"
    else:
        text = f"It is flagged on {subsets} ({methods})"
    if selected_count < total_count:
        text += f", {selected_count:,} of them in this selection"
    return text + _format_minimal_subsets(screening, explanation)


def _format_minimal_subsets(screening: ScreeningResult, explanation: CaseExplanation) -> str:
    """Return the end of the flag status, from its punctuation on: the minimal subsets that flag the case."""
    table = screening.dataset.scored
    subsets = screening.subsets[explanation.minimal_subsets]
    # A marginal outlier may pass the threshold only with other variables. Which ones is irrelevant, so
    # such subsets are summarized and not listed.
    marginal_variables = [
        attribution.cell.variable
        for attribution in explanation.attributions
        if attribution.is_marginal_outlier and attribution.is_significant
    ]
    is_multivariate = np.isin(subsets, table.numeric_indices).sum(axis=1) > 1
    is_summarized = np.isin(subsets, marginal_variables).any(axis=1) & is_multivariate
    listed_subsets = subsets[~is_summarized]
    names = [format_subset(table, subset) for subset in listed_subsets[:_MAX_LISTED_SUBSETS]]
    phrases = [format_list(names, total=len(listed_subsets))] if names else []
    if is_summarized.any():
        labels = [table.variables[j].label for j in marginal_variables if j in subsets[is_summarized]]
        phrases.append(f"subsets that hold {format_list(labels, conjunction='or')}")
    elif screening.case_counts[explanation.row] == len(subsets):
        return f": {phrases[0]}."
    return f". It first stands out on {', and on '.join(phrases)}."


def _describe_scales(explanation: CaseExplanation) -> list[str]:
    """Return the sentence on the scales of the attributed variables, if any is transformed."""
    if not explanation.main_attributions:
        return []
    explainer = explanation.main_attributions[0].explainer
    names = {explainer.table.names[variable] for variable in explanation.attributed_variables}
    text = format_scales({name: scale for name, scale in explainer.method.scales.items() if name in names})
    return [f"It was judged with {text}."] if text else []


def _format_observation(attribution: Attribution) -> str:
    """Return the attributed variable and its value, such as 'weight is 780'."""
    variable = attribution.cell.variable
    return f"{_get_label(attribution, variable)} is {format_case_value(attribution, variable)}"


def _format_expectation(attribution: Attribution) -> str:
    """Return the expected value of the attributed variable as text."""
    return format_expected_value(attribution, attribution.cell.variable, attribution.cell.expected)


def _format_labeled_values(attribution: Attribution, variables: list[int]) -> str:
    """Return the case's values of `variables`, such as 'a (5) and b (25)'."""
    values = [f"{_get_label(attribution, j)} ({format_case_value(attribution, j)})" for j in variables]
    return format_list(values, _MAX_LISTED_VARIABLES)


def _format_direction(attribution: Attribution, z: float) -> str:
    """Return 'high' or 'low' by the sign of `z`; for a date, 'late' or 'early'."""
    if _is_date(attribution):
        return "late" if z > 0 else "early"
    return "high" if z > 0 else "low"


def _get_label(attribution: Attribution, variable: int) -> str:
    return attribution.explainer.table.variables[variable].label


def _is_date(attribution: Attribution) -> bool:
    return attribution.explainer.table.variables[attribution.cell.variable].kind == "date"
