"""The notes on a result: what was transformed, masked, omitted or not tested, and why."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .._utils.formatting import format_count, format_list, format_name, format_number, format_observed
from ..dataset.dataset import Dataset
from ..dataset.decoding import format_stratum, format_subset
from ..dataset.table import Table
from ..detectors.base import Status
from ..results.records import Method, Run
from ..results.result import ScreeningResult
from ..schema.missing_codes import MissingCode
from ..schema.variables import Variable
from ..stats.relations import find_dependent_columns
from ..stats.scales import Scales, choose_scale
from .contexts import describe_contexts, describe_inferred_design, format_checked_formulas

_SCALE_LABELS = {"log": "log", "sqrt": "square-root"}
_MAX_COLLINEARITY_VARIABLES = 200  # With more variables, exact linear relations are not searched for.
_MAX_SKEW_SAMPLE_SIZE = 10_000
# Quantile skewness is (upper + lower - 2 median) / (upper - lower). It is computed from the deciles and from
# the quartiles, which a cluster of outliers does not reach. The thresholds are half of an exponential's.
_MIN_STRONG_SKEWNESS = np.array([0.23, 0.13])


def build_alerts(screening: ScreeningResult) -> list[str]:
    """Return the notes that change how the headline must be read."""
    dataset = screening.dataset
    scope = screening.scope
    notes = []
    if unreadable := format_unreadable_cells(dataset):
        notes.append(f"Not tested, since they cannot be read: {unreadable}.")
    if codes := format_missing_codes(code for code in dataset.used_missing_codes if not code.is_declared):
        remedy = "To keep such values, pass missing=[] (--missing none on the command line)."
        notes.append(f"Taken as missing: {codes}. {remedy}")
    if scope is not None and scope.limit == "time":
        sizes = format_swept_sizes(screening)
        notes.append(
            f"Sweeping every subset would take too long, so this took those of {sizes}. "
            "Set max_size to choose."
        )
    if scope is not None and scope.limit == "detector":
        title = screening.all_methods[0].title
        notes.append(f"{title} judges single variables, so no larger subset was swept.")
    return [*notes, *describe_inferred_design(screening)]


def describe_coverage(screening: ScreeningResult) -> Iterator[str]:
    """Yield the notes on what was not tested, other than the alerts and the notes on the file."""
    dataset = screening.dataset
    table = dataset.scored.without_keys
    methods = screening.methods
    if codes := format_missing_codes(code for code in dataset.used_missing_codes if code.is_declared):
        yield f"Declared missing: {codes}."
    yield from _describe_missing_values(dataset)
    if screening.is_imported:
        yield "The flags were computed elsewhere. Which subsets and cases were tested is not known."
        return
    yield from describe_contexts(screening)
    if equations := format_checked_formulas(screening, max_items=3):
        yield f"Checked each row against {equations}."
    training_count = dataset.training.case_count
    if table.case_count > training_count and any(method.has_familywise_alpha for method in methods):
        yield (
            f"Alpha bounds the chance of a false flag among {format_count(training_count, 'new case')}, "
            "as many as the reference has. Among more, it is greater."
        )
    for method in methods:
        if point_masses := format_point_masses(table, method, max_items=5):
            opening = f"{method.title} set aside" if len(methods) > 1 else "Set aside"
            yield (
                f'{opening} {point_masses}: so common a value may mean "none" or a default. '
                "Those cases are judged on their other variables."
            )
    for method in methods:
        yield from _describe_statuses(screening, method)


def describe_methods(screening: ScreeningResult) -> Iterator[str]:
    """Yield the notes on the variables' scales, and on properties of the data that may cause false flags."""
    if screening.is_imported:
        return
    table = screening.dataset.training
    methods = screening.methods
    for method in methods:
        if method.scales:
            opening = f"{method.title} judged" if len(methods) > 1 else "Judged"
            yield f"{opening} {format_scales(method.scales)}. Values are reported in their own units."
    is_skew_sensitive = any(
        method.is_elliptical and not method.scales and len(method.runs[0].flags.row) for method in methods
    )
    if is_skew_sensitive and (skewed_labels := _format_matching_variables(table, _is_strongly_skewed)):
        yield (
            f"Strongly skewed: {skewed_labels}. A distance method takes a long tail for outliers; "
            'transform="auto" judges such variables on a log or square-root scale.'
        )
    has_plain_method = not all(method.uses_screening_pipeline for method in methods)
    if has_plain_method and (binary_labels := _format_matching_variables(table, _is_binary)):
        yield f"Only two values in {binary_labels}. Yes/no codes belong in ignore=, or in by=."
    yield from _describe_collinearity(table)


def format_unreadable_cells(dataset: Dataset) -> str:
    """Return the counts of unreadable cells, such as '2 cells in age and 1 cell in weight'."""
    phrases = [
        f"{format_count(len(cells.rows), 'cell')} in {format_name(cells.column)}"
        for cells in dataset.mask.select("unreadable")
    ]
    return format_list(phrases, len(phrases))


def format_missing_codes(codes: Iterable[MissingCode], max_items: int = 8) -> str:
    """Return each code with up to `max_items` columns, such as '-999 in rain and temp (40 values)'."""
    codes_by_value: dict[float | str, list[MissingCode]] = {}
    for code in codes:
        codes_by_value.setdefault(code.value, []).append(code)
    phrases = []
    for value, equal_codes in codes_by_value.items():
        value_text = repr(value) if isinstance(value, str) else format_observed(value).replace(",", "")
        columns = format_list([format_name(code.column) for code in equal_codes], max_items)
        value_count = sum(code.case_count for code in equal_codes)
        phrases.append(f"{value_text} in {columns} ({format_count(value_count, 'value')})")
    return "; ".join(phrases)


def format_swept_sizes(screening: ScreeningResult) -> str:
    """Return the sizes of the swept subsets, such as '1 to 3 variables, and all 37 together'."""
    includes_full_subset = screening.scope is not None and screening.scope.includes_full_subset
    sizes = screening.subset_sizes[: screening.swept_subset_count - includes_full_subset]
    min_size = sizes.min()
    max_size = sizes.max()
    text = (
        f"{min_size} to {max_size} variables" if max_size > min_size else format_count(min_size, "variable")
    )
    if includes_full_subset:
        text += f", and all {screening.dataset.scored.without_keys.variable_count:,} together"
    return text


def format_context_subsets(screening: ScreeningResult) -> str:
    """Return the clause that follows the swept subsets and counts the context subsets, or ''.

    The headline's count includes both kinds.
    """
    formula_count = len(screening.formula_subsets)
    counts = {
        "with a subject, time or group": len(screening.subsets)
        - screening.swept_subset_count
        - formula_count,
        "for a violated formula" if formula_count == 1 else "for violated formulas": formula_count,
    }
    phrases = [f"{format_count(count, 'subset')} {phrase}" for phrase, count in counts.items() if count]
    return f", plus {format_list(phrases)}" if phrases else ""


def format_scales(scales: Scales, max_items: int = 8) -> str:
    """Return the transformed variables, such as 'a and b on a log scale, and c on a square-root scale'."""
    phrases = []
    for scale_name, label in _SCALE_LABELS.items():
        if names := [format_name(name) for name, scale in scales.items() if scale.name == scale_name]:
            phrases.append(f"{format_list(names, max_items)} on a {label} scale")
    return ", and ".join(phrases)


def format_point_masses(table: Table, method: Method, max_items: int = 8) -> str:
    """Return the method's point masses, summed over the groups, such as '0 in garage (81 cases)'."""
    case_counts = Counter[tuple[Variable, float]]()
    for _, point_mass in method.point_masses:
        case_counts[table.variables[point_mass.variable], point_mass.value] += point_mass.case_count
    phrases = [
        f"{variable.format_value(value)} in {variable.label} ({format_count(count, 'case')})"
        for (variable, value), count in case_counts.items()
        if count
    ]
    return format_list(phrases, max_items)


def _format_matching_variables(table: Table, predicate: Callable[[np.ndarray], bool]) -> str:
    """Return the labels of the numeric variables whose observed values satisfy `predicate`."""
    labels = [
        variable.label
        for variable, values in zip(table.variables, table.columns)
        if variable.kind == "number" and predicate(values[~np.isnan(values)])
    ]
    return format_list(labels)


def _is_strongly_skewed(values: np.ndarray) -> bool:
    """Return whether `values` are strongly right-skewed, and a transformation would be chosen for them."""
    values = values[:: len(values) // _MAX_SKEW_SAMPLE_SIZE + 1]
    low, high = np.quantile(values, [[0.1, 0.25], [0.9, 0.75]])
    is_skewed = high + low - 2 * np.median(values) > _MIN_STRONG_SKEWNESS * (high - low)
    return bool(is_skewed.all()) and choose_scale([values]).name != "none"


def _is_binary(values: np.ndarray) -> bool:
    return len(values) > 2 and not ((values.min() < values) & (values < values.max())).any()


def _describe_statuses(screening: ScreeningResult, method: Method) -> Iterator[str]:
    """Yield one note for each reason that subsets were untested or reduced, with the smallest as examples."""
    table = screening.dataset.scored
    runs_agree = all(np.array_equal(run.status, method.runs[0].status) for run in method.runs)
    for run in method.runs[:1] if runs_agree else method.runs:
        title = method.title if runs_agree else f"{method.title} at {method.format_levels(run)}"
        for status in map(Status, np.unique(run.status[run.status != Status.TESTED]).tolist()):
            indices = np.flatnonzero(run.status == status)
            smallest_indices = indices[np.argsort(screening.subset_sizes[indices], kind="stable")[:3]]
            names = [format_subset(table, subset) for subset in screening.subsets[smallest_indices]]
            examples = format_list(list(dict.fromkeys(names)), total=len(indices))
            outcome = _format_status(method, status)
            yield f"{title}: {format_count(len(indices), 'subset')} {outcome}: {examples}."
        for note in _describe_skipped_strata(screening, run):
            yield f"{title}: {note}"


def _format_status(method: Method, status: Status) -> str:
    """Return what a status other than TESTED means for a subset."""
    if status != Status.REDUCED:
        return f"not tested ({status.reason})"
    if method.uses_screening_pipeline:
        return "tested without a variable that is constant, or has too few values besides a common one"
    return f"tested with fewer degrees of freedom ({status.reason})"


def _describe_skipped_strata(screening: ScreeningResult, run: Run) -> Iterator[str]:
    """Yield one note for each reason that strata were skipped on subsets where others were tested."""
    table = screening.dataset.scored
    for status in map(Status, np.unique(run.skipped.status).tolist()):
        has_status = run.skipped.status == status
        subset_indices = run.skipped.subset[has_status]
        strata = run.skipped.stratum[has_status]
        names: list[str] = []
        for categories, indices in table.group_by_categories(screening.subsets[subset_indices]):
            codes, first_rows = np.unique(table.get_strata(categories), return_index=True)
            rows = first_rows[np.isin(codes, strata[indices])]
            names += [format_stratum(table, row, categories) for row in rows]
        subsets = format_count(len(np.unique(subset_indices)), "subset")
        yield (
            f"{format_count(len(names), 'group')} not tested on {'up to ' if len(names) > 1 else ''}"
            f"{subsets} ({status.reason}): {format_list(names, 3, separator='; ')}."
        )


def _describe_missing_values(dataset: Dataset) -> Iterator[str]:
    """Yield the notes on missing values in the variables, the `by` columns and the responses."""
    table = dataset.scored.without_keys
    # Excluded cases and masked cells have their own notes.
    is_blank = table.is_missing & ~dataset.is_excluded & ~dataset.mask.to_array(table)
    if is_blank.any():
        blank_counts = zip(table.names, is_blank.sum(axis=1))
        columns = format_list([f"{format_name(name)} ({count:,})" for name, count in blank_counts if count])
        cases = format_count(is_blank.any(axis=0).sum(), "case")
        yield f"Missing values in {columns}: {cases} not tested on the subsets that lack a value."
    if table.groups is not None and (missing_count := np.count_nonzero(table.groups.codes < 0)):
        noun = "known value" if dataset.has_reference else "value"
        columns = format_list(table.groups.columns, conjunction="or")
        yield f"No {noun} for {columns}: {format_count(missing_count, 'case')} not tested."
    for name, values in table.responses.items():
        if missing_count := np.count_nonzero(np.isnan(values) & ~dataset.is_excluded):
            cases = format_count(missing_count, "case")
            yield f"No value for the response {name}: {cases} not tested for influence."


def _describe_collinearity(table: Table) -> Iterator[str]:
    """Yield one note for each variable that is an exact linear function of earlier ones."""
    x = table.columns[table.numeric_indices]
    x = x[:, ~np.isnan(x).any(axis=0)]
    variable_count, case_count = x.shape
    # With hardly more cases than variables, relations hold by chance.
    if variable_count > _MAX_COLLINEARITY_VARIABLES or case_count < variable_count + 3:
        return
    is_varying = np.ptp(x, axis=1) > 0
    x = x[is_varying]
    labels = [table.variables[j].label for j in table.numeric_indices[is_varying]]
    means = x.mean(axis=1)
    spans = np.ptp(x, axis=1)
    for j, scaled_slopes in find_dependent_columns((x.T - means) / spans).items():
        slopes = {k: slope * spans[j] / spans[k] for k, slope in scaled_slopes.items()}
        intercept = means[j] - sum(slope * means[k] for k, slope in slopes.items())
        residuals = x[j] - sum(slope * x[k] for k, slope in slopes.items())
        # One gross error can make two variables look collinear, so the relation must hold for most cases.
        spread = np.ptp(np.quantile(x[j], [0.05, 0.95]))
        if np.median(np.abs(residuals - np.median(residuals))) <= 1e-4 * spread:
            terms = [
                (slope, f"{format_number(abs(slope))} × {labels[k]}".removeprefix("1 × "))
                for k, slope in slopes.items()
            ]
            if abs(intercept) > 1e-5 * spans[j]:
                terms.append((intercept, format_number(abs(intercept))))
            yield f"Exactly collinear: {labels[j]} = {_format_sum(terms)}."


def _format_sum(terms: list[tuple[float, str]]) -> str:
    """Return a sum such as '-a + 2 × b', from each term's coefficient and its text without a sign."""
    (first_coefficient, text), *other_terms = terms
    if first_coefficient < 0:
        text = f"-{text}"
    return text + "".join(f" {'-' if coefficient < 0 else '+'} {term}" for coefficient, term in other_terms)
