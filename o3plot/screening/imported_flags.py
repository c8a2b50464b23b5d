"""A screening from flags that were computed elsewhere."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from .._utils.formatting import format_label, format_number
from ..dataset.builder import ColumnOptions, build_dataset
from ..dataset.dataset import Dataset, PanelColumns
from ..dataset.decoding import format_subset
from ..dataset.table import Table
from ..detectors.base import Flags, MaxSeverity, Status
from ..errors import InputError
from ..io.escaping import join_subset, split_subset, unescape_formula
from ..io.source import Source
from ..results.cells import merge_flags
from ..results.records import ContextPrediction, Method, Run, SkippedStrata, deduplicate_flags
from ..results.result import ScreeningResult
from ..results.subsets import pack_subsets
from ..schema.design import Design
from ..schema.design_options import build_key_variables, choose_design
from ..schema.names import Names, find_indices
from ..stats.scales import choose_scale
from .contexts import find_context


def import_flags(
    flags: pd.DataFrame, source: Source, variables: Names | None, labels: Names | None
) -> ScreeningResult:
    """Return the result that a table of flags describes.

    Parameters
    ----------
    flags : has the columns 'variables', and 'row' or 'case'; optionally 'detector', 'alpha', 'score', 'size'
    source : the data that the flags refer to
    variables, labels : as in `detect`
    """
    if not isinstance(flags, pd.DataFrame) or "variables" not in flags or not {"row", "case"} & set(flags):
        raise InputError("The flags must be a DataFrame with a column 'variables', and 'row' or 'case'.")
    named_subsets, name_indices = _parse_subsets(flags, source.frame.columns.tolist())
    design = None if variables is not None else _infer_design(source.frame, named_subsets)
    panel = PanelColumns(design.subject, design.time, is_inferred=False) if design else None
    flagged_columns = list(dict.fromkeys(name for subset in named_subsets for name in subset))
    # The flags may include a value such as 999, so no missing codes are inferred.
    options = ColumnOptions(variables, labels, missing=[])
    dataset = build_dataset(source, options, required_columns=flagged_columns, panel=panel)
    if design is not None:
        keys = build_key_variables(source.frame, design.columns, design.time)
        dataset = dataset.replace_scored(dataset.scored.add_keys(keys))
    table = dataset.scored

    resolved_subsets = [_resolve_subset(names, table) for names in named_subsets]
    index_by_subset = {subset: index for index, subset in enumerate(sorted(set(resolved_subsets)))}
    subsets = pack_subsets(list(index_by_subset))
    subset_indices = np.array([index_by_subset[subset] for subset in resolved_subsets], np.intp)[name_indices]
    rows = _resolve_rows(flags, dataset)
    _check_complete(table, subsets[subset_indices], rows)

    levels = _read_numbers(flags, "alpha")
    scores = _read_numbers(flags, "score")
    all_flags = Flags.from_arrays(subset_indices, rows, scores, *np.full((2, len(rows)), np.nan))
    detectors = flags.get("detector", pd.Series(index=flags.index, dtype=object))
    method_indices, method_names = pd.factorize(detectors.astype(str).where(detectors.notna(), "imported"))
    methods = []
    for method_index, name in enumerate(method_names.tolist() or ["imported"]):
        mask = method_indices == method_index
        method = _build_method(name, all_flags.select(mask), levels[mask], len(subsets), table.case_count)
        if design is not None:
            method = replace(method, contexts=tuple(_predict_contexts(table, subsets, method, design)))
        methods.append(method)
    return ScreeningResult(dataset, subsets, None, 0, tuple(methods))


def _check_complete(table: Table, flag_subsets: np.ndarray, rows: np.ndarray) -> None:
    """Raise InputError if a flagged case has a missing value in the flag's subset."""
    has_missing = (table.is_missing[flag_subsets, rows[:, None]] & (flag_subsets >= 0)).any(axis=1)
    if has_missing.any():
        index = int(has_missing.argmax())
        raise InputError(
            f"Row {rows[index]} is flagged on {format_subset(table, flag_subsets[index])}, "
            "but lacks a value there. Is this the right data?"
        )


def _infer_design(frame: pd.DataFrame, named_subsets: list[list[Hashable]]) -> Design | None:
    """Return the frame's panel design if the flags use its subject and time only as contexts; else None."""
    design = choose_design(frame, [True], None, None, None, True)
    if design is None or not any(
        set(names) & set(design.subject or design.columns) for names in named_subsets
    ):
        return None
    key_names = set(design.columns)
    remainders = [set(names) - key_names for names in named_subsets if set(names) & key_names]
    has_single_variables = all(1 in (len(names), len(names - set(design.groups))) for names in remainders)
    return design if has_single_variables else None


def _predict_contexts(
    table: Table, subsets: np.ndarray, method: Method, design: Design
) -> Iterator[ContextPrediction]:
    """Yield the context prediction of each variable that is flagged together with a key variable.

    Parameters
    ----------
    table, subsets : the data with its key variables, and the flagged subsets
    method : provides the flagged rows
    design : provides the contexts
    """
    cells = merge_flags([method])
    keyed_indices = np.flatnonzero((subsets >= table.without_keys.variable_count).any(axis=1))
    for j in np.intersect1d(subsets[keyed_indices], table.numeric_indices).tolist():
        scale = choose_scale([table.columns[j][~table.is_missing[j]]])
        context = find_context(table.names[j], scale.apply(table.columns[j]), design)
        if context is not None and set(context.columns) <= set(table.names):
            indices = keyed_indices[(subsets[keyed_indices] == j).any(axis=1)]
            rows = np.unique(cells.row[np.isin(cells.subset, indices)])
            columns = tuple(table.get_indices(context.columns))
            expected = scale.invert(context.expected)
            yield ContextPrediction(
                j, context.kind, columns, int(indices[0]), expected, context.residual, rows
            )


def _build_method(
    name: str, flags: Flags, flag_levels: np.ndarray, subset_count: int, case_count: int
) -> Method:
    """Return a method with one run per distinct level, loosest first.

    Parameters
    ----------
    name : the detector's name
    flags, flag_levels : its flags, and the level of each, or NaN
    subset_count, case_count : the dimensions of the result
    """
    levels = np.unique(flag_levels).tolist() or [np.nan]
    # An alpha is stricter when smaller; a threshold, when larger.
    is_alpha = not any(level >= 1 for level in levels)
    runs = []
    for level_index, level in enumerate(levels[::-1] if is_alpha else levels):
        level_mask = np.isnan(flag_levels) if np.isnan(level) else flag_levels == level
        run_flags = deduplicate_flags(flags.select(level_mask))
        status = np.full(subset_count, Status.UNKNOWN, np.int8)
        status[run_flags.subset] = Status.TESTED
        level_text = "" if np.isnan(level) else format_number(level)
        max_severity = MaxSeverity.zeros(case_count)
        runs.append(
            Run(level, level_text, level_index, status, SkippedStrata.empty(), run_flags, max_severity)
        )
    return Method(name=name, title=name, runs=tuple(runs), level_name="alpha" if is_alpha else "level")


def _read_numbers(flags: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column of `flags` as floats; all NaN if it is absent."""
    if column not in flags:
        return np.full(len(flags), np.nan)
    try:
        return pd.to_numeric(flags[column]).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The flags' column {column!r} must hold numbers: {error}.") from None


def _parse_subsets(flags: pd.DataFrame, columns: list[Hashable]) -> tuple[list[list[Hashable]], np.ndarray]:
    """Return the column names of each distinct subset in `flags`, and each flag's index into that list.

    A subset is a tuple, one name, or text as it is written to a file.
    """
    entries = [tuple(cell) if isinstance(cell, list | np.ndarray) else cell for cell in flags["variables"]]
    sizes = [None if np.isnan(size) else int(size) for size in _read_numbers(flags, "size").tolist()]
    index_by_key = {key: index for index, key in enumerate(dict.fromkeys(zip(entries, sizes)))}
    named_subsets = []
    for entry, size in index_by_key:
        names = split_subset(entry, columns, size) if isinstance(entry, str) else entry
        named_subsets.append([columns[j] for j in find_indices("variable", names, columns)])
    return named_subsets, np.array([index_by_key[key] for key in zip(entries, sizes)], np.intp)


def _resolve_subset(names: list[Hashable], table: Table) -> tuple[int, ...]:
    """Return the sorted variable indices of `names`. Raise InputError if none is numeric."""
    indices = sorted(table.get_indices(names))
    if table.is_category[indices].all():
        raise InputError("A flag has no numeric variable.")
    return tuple(indices)


def _resolve_rows(flags: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """Return each flag's row. Its 'case' label takes precedence, because sorting a table changes the rows."""
    case_count = dataset.scored.case_count
    numbers = pd.to_numeric(flags.reindex(columns=["row"])["row"], errors="coerce").astype(float)
    is_valid = (numbers >= 0) & (numbers < case_count) & (numbers % 1 == 0)
    rows = np.where(is_valid, numbers, -1).astype(np.intp)
    if "case" not in flags:
        if len(invalid := flags["row"][rows < 0]):
            raise InputError(f"Rows count from 0 to {case_count - 1}, but a flag has row {invalid.iloc[0]}.")
        return rows

    @cache
    def find_row(case: Hashable, row: int) -> int:
        if row >= 0 and _is_same_label(case, dataset.labels.index[row]):
            return row
        try:
            return dataset.labels.find_rows([unescape_formula(case) if isinstance(case, str) else case])[0]
        except InputError as error:
            raise InputError(
                f"The flags do not match the data. {error} Name the column that labels the cases (labels=); "
                "or, if the rows are in the same order, leave out the flags' column 'case'."
            ) from None

    return np.array(list(map(find_row, flags["case"], rows.tolist())), np.intp)


def _is_same_label(case: Hashable, label: Hashable) -> bool:
    """Return whether `case` equals `label`, or the text that writing `label` to a file produces."""
    if pd.isna(label) is True:
        return pd.isna(case) is True or case == ""
    spellings = {str(label), format_label(label), join_subset(label) if isinstance(label, tuple) else None}
    return bool(case == label) or str(case) in spellings or unescape_formula(str(case)) in spellings
