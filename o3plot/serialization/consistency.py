"""Cross-field validation of a loaded result, beyond the types, sizes and ranges that the schema checks.

Every check raises CorruptionError.
"""

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..detectors.base import is_tested_status
from ..results.records import AnomalyCluster, Method, Run, encode_cell_keys
from ..results.result import ScreeningResult
from .field_types import CorruptionError, check_integrity


def check_screening(screening: ScreeningResult) -> None:
    """Check that the dataset, subsets, methods and runs of `screening` are consistent with each other."""
    _check_dataset(screening.dataset)
    _check_subsets(screening)
    level_counts = {method.name: len(method.runs) for method in screening.all_methods}
    has_unique_names = 0 < len(level_counts) == len(screening.all_methods)
    check_integrity(has_unique_names, "the methods are missing or repeated")
    for name, indices in (screening.chosen_levels or {}).items():
        is_valid = indices and _is_increasing(indices) and indices[-1] < level_counts.get(name, 0)
        check_integrity(is_valid, "a chosen level is unknown")
    for method in screening.all_methods:
        _check_method(screening.dataset, method)
        for run in method.runs:
            _check_run(screening, method, run)


def _check_dataset(dataset: Dataset) -> None:
    """Check that the variables, keys, mask, decisions and groups of `dataset` match its source."""
    table = dataset.scored
    frame = dataset.source.frame
    names = [*table.names, *table.responses]
    columns = {*frame.columns, *(names if dataset.has_reference else ())}
    columns |= {cells.column for cells in dataset.mask.select("empty")}
    has_valid_names = frame.columns.is_unique and set(names) <= columns and len(set(names)) == len(names)
    check_integrity(has_valid_names, "the variables are not the table's columns")
    if (layout := dataset.source.layout) is not None:
        is_complete = len(layout.column_indices) == frame.shape[1] and _is_increasing(layout.column_indices)
        check_integrity(is_complete, "the file's columns are not the table's")
    check_integrity(table.variable_count and len(table.numeric_indices), "there is no numeric variable")
    check_integrity(not (dataset.has_reference and table.responses), "the reference lacks a column")
    is_aligned = all(name == entry.column for name, entry in dataset.schema.items())
    check_integrity(is_aligned, "the schema's rows are not its columns'")
    _check_values(dataset)
    last_names = table.names[table.variable_count - len(table.key_names) :]
    check_integrity(table.key_names == last_names, "the keys are not the last variables")
    if dataset.panel:
        check_integrity(set(dataset.panel.columns) <= set(table.key_names), "the subject or time is unknown")
    for cells in dataset.mask:
        check_integrity(cells.column in columns and len(cells.rows), "masked cells are not in the table")
        if cells.cause == "invalid":
            check_integrity(cells.column in dataset.valid_rules, "an invalid value has no rule")
    for decision in dataset.decisions.lines:
        is_case_level = decision.column is None and decision.action not in ("correct", "missing")
        check_integrity(is_case_level or decision.column in columns, "a decision's column is unknown")
    if (groups := dataset.training.groups) is not None:
        used_codes = np.unique(groups.codes[groups.codes >= 0]).tolist()
        uses_every_level = used_codes == list(range(len(groups.levels)))
        check_integrity(groups.columns and used_codes and uses_every_level, "a group has no cases")


def _check_values(dataset: Dataset) -> None:
    """Check that the values of each variable of `dataset` are finite, vary, and can be decoded."""
    table = dataset.combined
    check_integrity(not np.isinf(table.with_responses.columns).any(), "a value is infinite")
    for variable, values in zip(table.variables, table.columns):
        observed = values[~np.isnan(values)]
        is_usable = len(observed) and (observed.min() < observed.max() or variable.name in table.key_names)
        check_integrity(variable.name in dataset.valid_rules or is_usable, f"{variable.label} does not vary")
        if variable.kind in ("rank", "category"):
            has_levels = np.isin(observed, range(len(variable.levels))).all()
            check_integrity(has_levels, f"{variable.label} lacks a level")
        try:
            variable.decode(np.fmin.reduce(values))
            variable.decode(np.fmax.reduce(values))
        except (OverflowError, ValueError) as error:
            raise CorruptionError(f"{variable.label} has an impossible {variable.kind}") from error
        except LookupError:  # The time zone is not installed here, which does not make the file corrupt.
            continue


def _check_subsets(screening: ScreeningResult) -> None:
    """Check that the subsets of `screening` are sorted, unique, scorable and within its scope."""
    table = screening.dataset.scored
    subsets = screening.subsets
    previous = subsets[:, :-1]
    following = subsets[:, 1:]
    is_sorted = subsets.shape[1] and ((following < 0) | ((previous >= 0) & (previous < following))).all()
    check_integrity(is_sorted, "a subset's variables are out of order")
    contexts = [context for method in screening.all_methods for context in method.contexts]
    is_formula_subset = np.isin(np.arange(len(subsets)), [item.subset for item in contexts if item.equation])
    is_numeric = np.append(~table.is_category, False)  # The last element is for the padding, -1.
    check_integrity(
        is_numeric[subsets[~is_formula_subset]].any(axis=1).all(), "a subset has no numeric variable"
    )
    check_integrity(not pd.DataFrame(subsets).duplicated().any(), "a subset is repeated")
    if (scope := screening.scope) is None:
        return
    sizes = screening.subset_sizes
    variable_count = table.without_keys.variable_count
    is_in_scope = (scope.min_size <= sizes) & (sizes <= scope.max_size)
    is_in_scope |= scope.includes_full_subset & (sizes == variable_count)
    for variable in scope.containing:
        is_in_scope &= (subsets == variable).any(axis=1)
    swept_count = screening.swept_subset_count
    is_valid_scope = swept_count > 0 and 1 <= scope.min_size <= scope.max_size <= variable_count
    check_integrity(is_valid_scope and is_in_scope[:swept_count].all(), "the subsets do not match the scope")


def _check_method(dataset: Dataset, method: Method) -> None:
    """Check the levels, detector, scales, point masses, contexts and clusters of `method`."""
    table = dataset.scored
    level_indices = [run.level_index for run in method.runs]
    check_integrity(level_indices and _is_increasing(level_indices), "the levels are out of order")
    check_integrity(method.response is None or method.response in table.responses, "a response is missing")
    if (detector := method.detector) is not None:
        is_same = detector.response == method.response or str(detector.response) == str(method.response)
        is_same = is_same and len(detector.levels) == len(method.runs)
        check_integrity(is_same, "a detector's settings are not those of its results")
    columns = dict(zip(table.with_responses.names, dataset.training.with_responses.columns))
    for name, scale in method.scales.items():
        check_integrity(name in columns, "a scale's variable is unknown")
        if not method.uses_screening_pipeline:
            check_integrity(scale.restrict_to(columns[name]) == scale, "a scale does not suit its variable")
    group_count = 1 if table.groups is None else len(table.groups.levels)
    for group, _ in method.point_masses:
        check_integrity(group < group_count, "a point mass has an unknown group")
    for context in method.contexts:
        is_scorable = context.equation or (context.columns and not table.is_category[context.variable])
        check_integrity(is_scorable, "a context has no predictor or no numeric variable")
    for cluster in method.clusters:
        _check_cluster(dataset, cluster)


def _check_cluster(dataset: Dataset, cluster: AnomalyCluster) -> None:
    """Check that `cluster` refers to observed numeric values, and to a column, of `dataset`."""
    table = dataset.scored
    rows = cluster.rows
    has_values = len(rows) and len(cluster.subsets) and not table.is_missing[cluster.variable, rows].any()
    check_integrity(has_values and not table.is_category[cluster.variable], "a cluster has no values")
    has_valid_rows = _is_increasing(rows) and (table.get_strata()[rows] >= 0).all()
    check_integrity(has_valid_rows, "a cluster's rows are out of order or have no group")
    if cluster.reason not in ("strays", "subject", "group"):
        check_integrity(cluster.column in dataset.source.frame.columns, "a cluster's column is unknown")


def _check_run(screening: ScreeningResult, method: Method, run: Run) -> None:
    """Check that the flags, maximum severities and skipped strata of `run` refer to valid cells."""
    table = screening.dataset.scored

    def were_tested(subset_indices: np.ndarray, rows: np.ndarray) -> bool:
        """Return whether each cell is on a tested subset, and has its values, group and response."""
        is_untested = ~is_tested_status(run.status[subset_indices])
        if table.is_missing.any():
            for variable_indices in screening.subsets.T:
                variables = variable_indices[subset_indices]
                is_untested |= (variables >= 0) & table.is_missing[variables, rows]
        if table.groups is not None:
            is_untested |= table.groups.codes[rows] < 0
        if method.response is not None:
            is_untested |= np.isnan(table.responses[method.response][rows])
        return not is_untested.any()

    flags = run.flags
    cell_keys = encode_cell_keys(flags.subset, flags.row)
    check_integrity(_is_increasing(cell_keys), "the flags are repeated or out of order")
    check_integrity(were_tested(flags.subset, flags.row), "an untested cell is flagged")
    # Imported flags may have no subset at all, and a case that was never scored has the subset index 0.
    worst_subsets = run.max_severity.subset
    is_in_range = (worst_subsets >= 0) & (worst_subsets < max(len(screening.subsets), 1))
    scored_rows = np.flatnonzero(run.max_severity.severity > 0)
    has_imported_scores = screening.is_imported and len(scored_rows)
    check_integrity(is_in_range.all() and not has_imported_scores, "a case's highest score has no subset")
    check_integrity(were_tested(worst_subsets[scored_rows], scored_rows), "an untested cell has a score")
    for categories, indices in table.group_by_categories(screening.subsets[run.skipped.subset]):
        strata = range(table.get_strata(categories).max() + 1)
        check_integrity(np.isin(run.skipped.stratum[indices], strata).all(), "an untested group is unknown")


def _is_increasing(values: np.ndarray | list[int] | tuple[int, ...]) -> bool:
    return bool((np.diff(values) > 0).all())
