"""A paragraph for a paper's methods section, with its references."""

from collections.abc import Iterator

import numpy as np

from .._utils.formatting import format_count, format_list, format_part
from ..analysis.exclusion import Exclude, resolve_exclusion
from ..attribution.ranking import rank_cases
from ..dataset.dataset import Dataset
from ..dataset.decoding import format_subset
from ..detectors.robust import Robust
from ..results.coverage import find_tested_cases
from ..results.records import Method
from ..results.result import ScreeningResult
from ..screening.findings import group_findings
from .case_names import format_cases
from .contexts import describe_context_methods
from .decisions import describe_decisions, describe_valid_rules
from .findings import format_finding_statement
from .headline import format_headline
from .notes import (
    format_context_subsets,
    format_missing_codes,
    format_point_masses,
    format_scales,
    format_swept_sizes,
    format_unreadable_cells,
)

_O3_CITATION = (
    "Unwin, A. (2019). Multivariate outliers and the O3 plot. "
    "Journal of Computational and Graphical Statistics, 28(3), 635–643."
)
_MAX_LISTED_CASES = 10
_MAX_LISTED_VARIABLES = 40
_MAX_LISTED_CLUSTERS = 3
_ENCODING_BY_KIND = {"rank": "as ranks", "date": "as numbers of days", "duration": "as numbers of seconds"}


def format_methods_paragraph(screening: ScreeningResult, exclude: Exclude | None) -> str:
    """Return the paragraph and its references. It also reports the rule `exclude`, unless that is None."""
    sentences = [
        *_describe_procedure(screening),
        *describe_valid_rules(screening.dataset),
        *describe_decisions(screening.unselected),
        *_describe_results(screening),
    ]
    if exclude is not None:
        sentences += _describe_exclusion(screening, exclude)
    citations = {line for method in screening.methods for line in method.citation.splitlines()}
    return "\n\n".join([" ".join(sentences), *sorted({_O3_CITATION, *citations})])


def _describe_procedure(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on the data and on how they were screened."""
    table = screening.dataset.scored.without_keys
    data = (
        f"{format_count(table.case_count, 'case')} on {format_count(table.variable_count, 'variable')} "
        f"({format_list(table.names, _MAX_LISTED_VARIABLES)})"
    )
    approach = f"the O3 approach ({_shorten_citation(_O3_CITATION)}), using o3plot {screening.version}"
    if screening.is_imported:
        yield f"We imported outlier flags that were computed elsewhere for {data}."
        yield f"We displayed them with {approach}."
        yield "The flags do not record which subsets or cases were tested."
        return
    yield f"We screened {data} for outliers with {approach}."
    yield from _describe_detectors(screening)
    yield from _describe_reference(screening)
    yield from _describe_strata_and_encodings(screening)
    yield from describe_context_methods(screening)
    yield from _describe_scales(screening)
    yield from _describe_missing_values(screening.dataset)
    yield from _describe_untested(screening)


def _describe_detectors(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on the detectors, their rules and the subsets that they were applied to."""
    methods = screening.methods
    # Robust has no paper of its own, so its sources are cited in a separate sentence.
    robust_sources = {
        method.name: _format_sources(method) for method in methods if isinstance(method.detector, Robust)
    }
    descriptions = [
        method.describe(source="" if method.name in robust_sources else _format_sources(method))
        for method in methods
    ]
    subsets = _format_swept_subsets(screening) + format_context_subsets(screening)
    yield f"We applied {format_list(descriptions, len(descriptions))} to {subsets}."
    for text in set(robust_sources.values()):
        yield f"Robust is o3plot's own rule (version {screening.version}), built on earlier ideas ({text})."
    yield from dict.fromkeys(method.rule for method in methods if method.rule)
    unadjusted_titles = [method.title for method in methods if not method.has_familywise_alpha]
    if unadjusted_titles and len(screening.subsets) > 1:
        qualifier = "" if len(unadjusted_titles) == len(methods) else f" for {format_list(unadjusted_titles)}"
        yield f"No adjustment was made for the number of subsets{qualifier}."
    if any(method.is_random for method in methods):
        yield f"The random seed was {screening.seed}."
    if unselected_runs := list(_describe_unselected_runs(screening)):
        yield f"We also ran {format_list(unselected_runs, len(unselected_runs))}, not reported here."


def _describe_reference(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on the reference table, if there is one."""
    if not screening.dataset.has_reference:
        return
    inlier_mask = screening.dataset.training_inlier_mask
    methods = screening.methods
    yield (
        f"Each case was judged on its own against a reference of {format_count(len(inlier_mask), 'case')}, "
        "which alone gave the scales, fits and cut-offs."
    )
    if any(method.has_familywise_alpha for method in methods):
        yield "The bound on the chance of any flag holds for as many new cases as that."
    titles = [method.title for method in methods if not method.uses_screening_pipeline]
    if titles and (outlier_count := np.count_nonzero(~inlier_mask)):
        yield f"For {format_list(titles)}, we first removed {format_count(outlier_count, 'outlier')} from it."
    if any("chi-square" in method.rule for method in methods):
        yield "The chi-square quantile was replaced by the scaled F quantile for a new case."


def _format_sources(method: Method) -> str:
    """Return the method's citations in author-year form."""
    return "; ".join(map(_shorten_citation, method.citation.splitlines()))


def _format_swept_subsets(screening: ScreeningResult) -> str:
    """Return a phrase such as 'each of the 7 subsets of 1 to 3 variables'."""
    table = screening.dataset.scored.without_keys
    scope = screening.scope
    assert scope is not None
    subset_count = screening.swept_subset_count
    if subset_count == 1:
        if screening.full_subset_index is None:
            return format_subset(table, screening.subsets[0])
        return "all the variables together" if table.variable_count > 1 else "that variable"
    required = [table.names[index] for index in scope.containing]
    if table.is_category.any() and table.is_category[list(scope.containing)].all():
        required.append("a numeric variable")
    condition = f" that held {format_list(required)}" if required else ""
    if scope.includes_full_subset:
        return f"{subset_count:,} subsets{condition}: all those of {format_swept_sizes(screening)}"
    return f"each of the {subset_count:,} subsets of {format_swept_sizes(screening)}{condition}"


def _describe_unselected_runs(screening: ScreeningResult) -> Iterator[str]:
    """Yield a phrase for each method that `select` omitted, wholly or at some levels."""
    selected_levels = {method.name: [run.level_index for run in method.runs] for method in screening.methods}
    for method in screening.all_methods:
        if method.name not in selected_levels:
            yield method.describe()
        elif runs := [run for run in method.runs if run.level_index not in selected_levels[method.name]]:
            yield f"{method.title} at {method.format_levels(*runs)}"


def _describe_strata_and_encodings(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on groups, categories, and the numeric encoding of ranks, dates and durations."""
    table = screening.dataset.scored.without_keys
    if table.groups is not None:
        groups = format_count(len(table.groups.levels), "group")
        yield f"Each case was judged within its group by {format_list(table.groups.columns)} ({groups})."
    if names := [variable.name for variable in table.variables if variable.kind == "category"]:
        categories = format_list(names, conjunction="or")
        yield f"In a subset with {categories}, the other variables were judged within each of its categories."
    for kind, encoding in _ENCODING_BY_KIND.items():
        if names := [variable.name for variable in table.variables if variable.kind == kind]:
            yield f"We treated the values of {format_list(names, _MAX_LISTED_VARIABLES)} {encoding}."


def _describe_scales(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on transformations and point masses."""
    table = screening.dataset.scored
    methods = screening.methods
    titles_by_scales: dict[str, list[str]] = {}
    for method in methods:
        scales = format_scales(method.scales, _MAX_LISTED_VARIABLES)
        titles_by_scales.setdefault(scales, []).append(method.title)
    for scales, titles in titles_by_scales.items():
        subject = "We" if len(titles_by_scales) == 1 else f"For {format_list(titles)}, we"
        yield f"{subject} judged {scales or 'the variables on their own scales'}."
    offset_names = {name for method in methods for name, scale in method.scales.items() if scale.offset}
    if names := [name for name in table.with_responses.names if name in offset_names]:
        variables = format_list(names, _MAX_LISTED_VARIABLES)
        yield f"To allow for zeros, a small constant was added to {variables} before taking logarithms."
    for method in methods:
        if point_masses := format_point_masses(table, method, _MAX_LISTED_VARIABLES):
            subject = "We" if len(methods) == 1 else f"For {method.title}, we"
            yield f"{subject} set aside {point_masses}, and judged those cases on their other variables."


def _describe_missing_values(dataset: Dataset) -> Iterator[str]:
    """Yield the sentences on missing codes, unreadable cells and incomplete cases."""
    table = dataset.scored.without_keys
    if codes := dataset.used_missing_codes:
        yield f"We treated as missing: {format_missing_codes(codes, _MAX_LISTED_VARIABLES)}."
    if unreadable := format_unreadable_cells(dataset):
        yield f"We could not read {unreadable}, and treated them as missing."
    # Invalid values have their own sentence.
    is_missing = table.is_missing & ~dataset.mask.select("invalid").to_array(table)
    case_masks = [is_missing.any(axis=0), table.get_strata() < 0, *map(np.isnan, table.responses.values())]
    if incomplete_count := np.count_nonzero(np.any(case_masks, axis=0) & ~dataset.is_excluded):
        yield (
            "Each subset was judged on the cases complete on it; "
            f"{format_count(incomplete_count, 'case')} had missing values, and none was imputed."
        )
    elif not codes and not unreadable:
        yield "There were no missing values."


def _describe_untested(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on the subsets, groups and cases that could not be tested."""
    for method in screening.methods:
        if untested_count := np.count_nonzero(~method.is_tested):
            subsets = format_part(untested_count, len(screening.subsets), "subset")
            yield f"{method.title} could not test {subsets}."
        if partial_count := len(np.unique(np.concatenate([run.skipped.subset for run in method.runs]))):
            yield f"On {format_count(partial_count, 'subset')}, {method.title} could not test every group."
    untested_case_count = np.count_nonzero(~find_tested_cases(screening) & ~screening.dataset.is_excluded)
    if untested_case_count and screening.is_subset_tested.any():
        yield f"In all, {format_count(untested_case_count, 'case')} could not be tested on any subset."


def _describe_results(screening: ScreeningResult) -> Iterator[str]:
    """Yield the sentences on the flagged cases, the clusters and the selection."""
    dataset = screening.dataset
    rows = rank_cases(screening.unselected).rows
    is_cleaned = bool(dataset.decisions.select("correct", "missing", "exclude"))
    subject = "Repeated on the cleaned data, the screening" if is_cleaned else "The screening"
    if screening.is_imported or len(rows):
        yield format_headline(screening, "" if screening.is_imported else subject)
    elif not screening.is_subset_tested.any():
        yield "Nothing could be tested."
    else:
        yield f"{subject} flagged no case." if is_cleaned else "No case was flagged."
    if len(rows) == 1:
        yield f"The flagged case was {_format_case_list(dataset, rows)}."
    elif 1 < len(rows) <= _MAX_LISTED_CASES:
        yield f"From the most extreme, these were {_format_case_list(dataset, rows)}."
    if findings := [finding for finding in group_findings(screening.unselected) if finding.kind == "apart"]:
        statements = [
            format_finding_statement(screening, item)[0] for item in findings[:_MAX_LISTED_CLUSTERS]
        ]
        clusters = format_list(statements, total=len(findings), separator="; ")
        yield f"Cases that lay apart were reported, but not flagged as outliers: {clusters}."
    if screening.selection is not None:
        selected_rows = rank_cases(screening).rows
        if 0 < len(selected_rows) <= _MAX_LISTED_CASES:
            cases = _format_case_list(dataset, selected_rows)
        else:
            cases = format_count(len(selected_rows), "case")
        criteria = "; ".join(screening.selection.descriptions)
        yield f"We report only a selection ({criteria}), which leaves {cases}."


def _describe_exclusion(screening: ScreeningResult, exclude: Exclude) -> Iterator[str]:
    """Yield the sentence on the cases that `exclude` removes from the analysis, beyond the decisions."""
    dataset = screening.dataset
    rows, _, rule, untested_count = resolve_exclusion(screening, exclude)
    if not len(rows):
        if not dataset.decisions.select():  # Otherwise `describe_decisions` reports the exclusions.
            yield f"No case was {rule}, so none was excluded."
        return
    cleaned_count = np.count_nonzero(~dataset.is_excluded)
    text = "We excluded"
    if dataset.decisions.select():
        text = f"For the analysis, but not from the cleaned data ({cleaned_count:,} cases), we then excluded"
    text += f" the {'one case' if len(rows) == 1 else format_count(len(rows), 'case')} {rule}"
    is_already_listed = np.array_equal(rows, np.flatnonzero(screening.unselected.case_counts))
    if not is_already_listed and len(rows) <= _MAX_LISTED_CASES:
        text += f" ({_format_case_list(dataset, rows)})"
    text += f", which left {cleaned_count - len(rows):,}"
    retained_counts = {
        "that could not be tested in this way": untested_count,
        "that lay apart": np.count_nonzero(np.delete(screening.in_cluster, rows)),
    }
    if phrases := [f"{count:,} {clause}" for clause, count in retained_counts.items() if count]:
        text += f", including {format_list(phrases)}"
    yield f"{text}."


def _format_case_list(dataset: Dataset, rows: np.ndarray) -> str:
    """Return the labels of `rows`. For row numbers, it states that they are zero-based."""
    text = format_cases(dataset, rows, _MAX_LISTED_CASES)
    return f"{text}, counting from 0" if dataset.labels.is_positional else text


def _shorten_citation(citation: str) -> str:
    """Return the author-year form of a full citation, such as 'Unwin, 2019'."""
    authors, _, remainder = citation.partition(" (")
    surnames = [token for token in authors.replace(" and ", ", ").split(", ") if not token.endswith(".")]
    short_authors = " and ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."
    return f"{short_authors}, {remainder[:4]}"
