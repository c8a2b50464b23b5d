"""Selection and order of an O3 plot's rows (subsets) and columns (variables, cases). No matplotlib.

A case's primary subset is the one that `result.cases` reports for it.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..._utils.formatting import format_count, format_list
from ...attribution.ranking import rank_cases
from ...dataset.table import Table
from ...errors import InputError
from ...results.cells import FlaggedCells, invert_indices
from ...results.minimal import is_minimal
from ...results.result import ScreeningResult
from ...results.subsets import build_membership, find_subset, unpack_subset
from ...schema.names import Names
from ..clusters import ClusterEntry, get_cluster_entries
from ..options import MIN_WIDTH, PAGE_WIDTH, FigureOptions

COLUMN_PITCH = 2.6  # mm: the width that a rotated 6 pt label needs
_MIN_ROW_PITCH = 1.6  # mm
_MAX_PAGE_ROWS = 72
_MAX_PANEL_ROWS = 90  # in all panels together; their rows contain no text
_MAX_UNREDUCED_ROWS = 15  # every subset of four variables; the automatic view omits none of so few
_MAX_ROWS_PER_CASE = 3  # in a reduced automatic view
_MAX_UNCOLLAPSED_SUBSET_SIZE = 10  # The automatic view may collapse the variables of a larger subset.
_MIN_COLLAPSED_VARIABLES = 4  # Collapsing fewer would save too little width to justify losing their names.
_MARGIN_WIDTH = 9  # mm beside every grid
_ROW_COUNTS_WIDTH = 9  # mm, with the option `counts`
_METHOD_COUNTS_WIDTH = 6  # mm, for labels such as "of 4"


class GridCapacity(NamedTuple):
    """The maximum number of rows, and of columns including the variables', that stay legible."""

    max_rows: int
    max_columns: int


class Grid(NamedTuple):
    """The rows and columns of an O3 plot, in drawing order."""

    subsets: np.ndarray  # top to bottom, as indices into `ScreeningResult.subsets`
    contrast_subsets: np.ndarray  # those of them that are included only for comparison with a context's row
    variables: np.ndarray  # left to right
    collapsed_variables: np.ndarray  # those that share the last variable's column, including it; or empty
    cases: np.ndarray  # left to right, group by group; a merged column has its most severe case
    clusters: list[ClusterEntry]  # one column each, to the right of the cases
    case_columns: np.ndarray  # per case in the table: its column, or -1
    minimal_cells: FlaggedCells | None  # in a reduced view, the flags that get a full-size mark
    omissions: tuple[str, ...]  # sentences on what is omitted
    column_counts: np.ndarray  # per column: the subsets with outliers, drawn or not, that contain or flag it


def compute_page_capacity(
    screening: ScreeningResult, options: FigureOptions, height: float | None = None
) -> GridCapacity:
    """Return the capacity of a journal page at the option `width`. The rows get 40% of a `height` in mm."""
    panel_count = len(screening.methods) if options["panels"] else 1
    max_rows = _MAX_PANEL_ROWS // panel_count - 2 if panel_count > 1 else _MAX_PAGE_ROWS
    if height is not None:
        max_rows = min(max_rows, int(0.4 * height / _MIN_ROW_PITCH / panel_count))
    grid_width = max(options["width"] or PAGE_WIDTH, MIN_WIDTH) - _MARGIN_WIDTH
    if options["counts"]:
        grid_width -= _ROW_COUNTS_WIDTH
    if len(screening.methods) > 1:
        grid_width -= _METHOD_COUNTS_WIDTH
    return GridCapacity(max(3, max_rows), int(grid_width / COLUMN_PITCH))


def select_agreed_cells(screening: ScreeningResult, min_methods: int) -> FlaggedCells:
    """Return the cells that at least `min_methods` methods flag."""
    if min_methods > len(screening.methods):
        raise InputError(
            f"min_methods={min_methods} exceeds the number of detectors ({len(screening.methods)})."
        )
    cells = screening.cells
    return cells if min_methods == 1 else cells.select(cells.method_counts >= min_methods)


def describe_flag_filter(screening: ScreeningResult, options: FigureOptions) -> str:
    """Return the adjective for the flags that the figure counts: "agreed", "selected", or "" for all."""
    return "agreed" if options["min_methods"] > 1 else "selected" if screening.selection else ""


def find_highlighted_rows(screening: ScreeningResult, options: FigureOptions) -> list[int]:
    """Return the table rows that the option `highlight` names, without duplicates."""
    rows = [] if options["highlight"] is None else screening.dataset.labels.find_rows(options["highlight"])
    return list(dict.fromkeys(rows))


def build_grid(
    screening: ScreeningResult,
    options: FigureOptions,
    capacity: GridCapacity,
    bounded: bool = False,
    clusters: list[ClusterEntry] | None = None,
) -> Grid:
    """Select and order the rows and columns.

    Parameters
    ----------
    screening, options : the result, and the resolved figure options
    capacity : the limit of the automatic view
    bounded : whether `capacity` also limits the minimal view
    clusters : the candidates for cluster columns; by default all
    """
    if clusters is None:  # Only one method finds clusters, so none passes min_methods > 1.
        clusters = get_cluster_entries(screening) if options["min_methods"] == 1 else []
    table = screening.dataset.scored
    cells = select_agreed_cells(screening, options["min_methods"])
    flags_per_subset = screening.subset_counts
    flags_per_case = screening.case_counts
    if cells is not screening.cells:
        flags_per_subset = np.bincount(cells.subset, minlength=len(screening.subsets))
        flags_per_case = np.bincount(cells.row, minlength=table.case_count)

    # The full view.
    subsets = flagging_subsets = np.flatnonzero(flags_per_subset)
    cluster_subsets = _union_indices([entry.subsets for entry in clusters])
    full_view_subsets = _union_indices([flagging_subsets, cluster_subsets])
    highlighted = find_highlighted_rows(screening, options)
    ranked_cases = rank_cases(screening).rows
    ranked_cases = ranked_cases[flags_per_case[ranked_cases] > 0]
    cases = np.concatenate(
        [np.array(highlighted, np.intp), ranked_cases[~np.isin(ranked_cases, highlighted)]]
    )
    representatives = np.arange(table.case_count)  # per case: the case whose column it shares
    if options["merge"]:
        representatives = _find_representatives(
            cells.select(is_minimal(screening, cells)), cases[len(highlighted) :], table.get_strata()
        )
        cases = cases[representatives[cases] == cases]

    # Reduce it to the minimal subsets, and to the capacity.
    is_auto = options["view"] == "auto"
    bounded |= is_auto
    is_small = len(full_view_subsets) <= _MAX_UNREDUCED_ROWS and _is_within_capacity(
        screening, full_view_subsets, len(cases) + len(clusters), capacity
    )
    minimal_cells = None
    rows_per_case = None
    omissions = []
    if options["view"] == "minimal" or (is_auto and not is_small):
        cluster_subset_count = len(cluster_subsets)
        clusters, cluster_subsets = _select_clusters(
            screening, clusters, capacity if bounded else None, is_auto
        )
        if len(cluster_subsets) < cluster_subset_count:
            omissions.append("A batch has rows only for its smallest subsets.")
        if bounded:
            used_columns = len(clusters) + len(_select_variables(screening, cluster_subsets)[0])
            capacity = GridCapacity(
                capacity.max_rows - len(cluster_subsets), capacity.max_columns - used_columns
            )
            cases = cases[: max(len(highlighted) + 1, capacity.max_columns - 1)]
            has_column = invert_indices(cases, table.case_count) >= 0
            cells = cells.select(has_column[representatives[cells.row]])
        minimal_mask = is_minimal(screening, cells)
        minimal_cells = cells.select(
            minimal_mask | _is_on_primary_subset(screening, cells) if is_auto else minimal_mask
        )
        subsets = np.unique(minimal_cells.subset)
        if bounded:
            max_rows_per_case = _MAX_ROWS_PER_CASE if is_auto else capacity.max_rows
            subsets, cases, rows_per_case = _fit_to_capacity(
                screening, minimal_cells, cases, capacity, len(highlighted), max_rows_per_case
            )
    subsets = np.union1d(subsets, cluster_subsets)

    # Order the columns. A merged column has the count of its most often flagged case.
    case_counts = np.zeros(table.case_count, np.int64)
    np.maximum.at(case_counts, representatives[ranked_cases], flags_per_case[ranked_cases])
    cases = _order_cases(screening, cases, case_counts, options)
    case_columns = invert_indices(cases, table.case_count)[representatives]
    keep_unused = not is_auto and table.variable_count + len(cases) + len(clusters) <= capacity.max_columns
    variables, collapsed, variable_counts = _order_variables(
        screening, options, subsets, full_view_subsets, keep_unused
    )

    # Describe what is omitted, and add the contrast rows.
    is_case_drawn = case_columns[ranked_cases] >= 0
    row_count = int(np.count_nonzero(flags_per_subset[subsets]))
    if row_count < len(flagging_subsets) or not is_case_drawn.all():
        adjective = describe_flag_filter(screening, options) or "flagged"
        omissions.insert(
            0, _describe_reduction(is_case_drawn, row_count, len(flagging_subsets), rows_per_case, adjective)
        )
    if np.count_nonzero(case_columns >= 0) > len(cases):
        omissions.append(
            "Cases that first stand out on the same subsets share a column (+n more), "
            "marked where any is flagged."
        )
    omissions += _describe_omitted_variables(table, variables, collapsed)
    contrast_subsets = _find_contrast_subsets(screening, subsets)
    if is_auto:
        contrast_subsets = contrast_subsets[: max(capacity.max_rows - len(subsets), 0)]
    if len(contrast_subsets):
        names = format_list([table.names[j] for j in screening.subsets[contrast_subsets, 0]])
        omissions.append(f"Also shows {names} alone, for comparison.")
        subsets = np.union1d(subsets, contrast_subsets)
    return Grid(
        subsets[np.lexsort((-flags_per_subset[subsets], screening.subset_sizes[subsets]))],
        contrast_subsets,
        variables,
        collapsed,
        cases,
        clusters,
        case_columns,
        minimal_cells,
        tuple(omissions),
        np.array([*variable_counts, *case_counts[cases], *(len(entry.subsets) for entry in clusters)]),
    )


def _order_variables(
    screening: ScreeningResult,
    options: FigureOptions,
    subsets: np.ndarray,
    full_view_subsets: np.ndarray,
    keep_unused: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the variable columns in order, the collapsed variables, and each column's subset count.

    Parameters
    ----------
    screening, options : the result, and the resolved figure options
    subsets : the drawn rows
    full_view_subsets : the rows, drawn or not, over which the subsets are counted
    keep_unused : whether a variable in none of `subsets` keeps its column
    """
    table = screening.dataset.scored
    variables, collapsed = _select_variables(screening, subsets, collapse=options["view"] == "auto")
    if keep_unused or not len(subsets):
        variables = np.arange(table.variable_count)
    counts = np.sum(
        [
            np.bincount(unpack_subset(column[full_view_subsets]), minlength=table.variable_count)
            for column in screening.subsets.T
        ],
        axis=0,
    )
    counts[collapsed] = counts[collapsed].max(initial=0)  # as for merged cases
    variables = _apply_order(variables, counts, options["variable_order"], table.get_indices)
    variables = variables[np.argsort(np.isin(variables, collapsed), kind="stable")]
    return variables, collapsed, counts[variables]


def _select_variables(
    screening: ScreeningResult, subsets: np.ndarray, collapse: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variables that need a column for `subsets`, and those that are collapsed into one column.

    One subset of all the variables would require every column. So with `collapse`, the variables that are
    in every large subset and in no other share a column. Their columns are identical, so nothing is lost.
    """
    table = screening.dataset.scored
    is_large = screening.subset_sizes[subsets] > _MAX_UNCOLLAPSED_SUBSET_SIZE
    membership = build_membership(screening.subsets[subsets], table.variable_count)
    is_used = membership.any(axis=0)
    collapsed = np.flatnonzero(is_used & (membership == is_large[:, None]).all(axis=0) & ~table.is_stratifier)
    if not collapse or len(collapsed) < _MIN_COLLAPSED_VARIABLES:
        collapsed = collapsed[:0]
    return np.setdiff1d(np.flatnonzero(is_used), collapsed[1:]), collapsed


def _find_contrast_subsets(screening: ScreeningResult, subsets: np.ndarray) -> np.ndarray:
    """Return the single-variable subsets to add for the contexts among `subsets`.

    They show whether a value that is an outlier for its subject or group is also a marginal outlier.
    """
    first_key = screening.dataset.scored.without_keys.variable_count
    indices = (
        find_subset(screening.subsets, [context.variable])
        for method in screening.methods
        for context in method.contexts
        if context.subset in subsets and not context.equation and max(context.columns) >= first_key
    )
    singletons = np.setdiff1d(np.array([index for index in indices if index is not None], np.intp), subsets)
    return singletons[screening.is_subset_tested[singletons] & screening.is_subset_selected[singletons]]


def _select_clusters(
    screening: ScreeningResult, entries: list[ClusterEntry], capacity: GridCapacity | None, is_auto: bool
) -> tuple[list[ClusterEntry], np.ndarray]:
    """Return the first clusters that fit, at least one, and the minimal subsets to draw for them.

    Parameters
    ----------
    screening, entries : the result, and its clusters in finding order
    capacity : None for no limit; the clusters get half of it if there are flagged cases too
    is_auto : whether the rows per cluster are limited, as in the automatic view
    """
    divisor = 2 if len(screening.cells.row) else 1
    capacity = capacity and GridCapacity(capacity.max_rows // divisor, capacity.max_columns // divisor)
    subsets = _union_indices([])
    for index, entry in enumerate(entries):
        zeros = np.zeros(len(entry.subsets), np.intp)  # Treat the subsets as the flags of one case.
        minimal = entry.subsets[is_minimal(screening, FlaggedCells(entry.subsets, zeros, zeros, zeros))]
        # One subset for each of the cluster's variables comes first.
        first_subsets = [minimal[np.isin(minimal, cluster.subsets)][:1] for cluster in entry.clusters]
        minimal = np.array(list(dict.fromkeys(np.concatenate([*first_subsets, minimal]).tolist())))
        max_rows = max(_MAX_ROWS_PER_CASE, len(first_subsets)) if is_auto else len(minimal)
        for row_count in (max_rows, 1):
            extended = np.union1d(subsets, minimal[:row_count])
            if capacity is None or _is_within_capacity(screening, extended, index + 1, capacity):
                subsets = extended
                break
        else:
            if index:
                return entries[:index], subsets
            subsets = minimal[:1]
    return entries, subsets


def _union_indices(index_arrays: list[np.ndarray]) -> np.ndarray:
    """Return the sorted union. For a million subsets, `np.bincount` is much faster than `np.unique`."""
    return np.flatnonzero(np.bincount(np.concatenate([np.empty(0, np.intp), *index_arrays])))


def _describe_reduction(
    is_drawn: np.ndarray, row_count: int, subset_count: int, rows_per_case: int | None, adjective: str
) -> str:
    """Return the sentence that says which cases and subsets a reduced view shows.

    Parameters
    ----------
    is_drawn : per flagged case, most severe first
    row_count, subset_count : the number of subsets with flags that are drawn, and that exist
    rows_per_case : the limit on each case's rows; None if all its minimal subsets are drawn
    adjective : "flagged", "selected" or "agreed"
    """
    counts_text = f"({row_count:,} of the {subset_count:,} with {adjective} cases)"
    if not rows_per_case:
        subsets_text = "the smallest subsets that flag"
    elif rows_per_case == 1:
        subsets_text = "the clearest subset for"
    else:
        subsets_text = f"up to {rows_per_case} of the clearest subsets for"
    if is_drawn.all():
        suffix = "" if rows_per_case else "; the others only add variables to these"
        return f"Shows {subsets_text} each case {counts_text}{suffix}."
    drawn_count = is_drawn.sum()
    top_count = int(is_drawn.argmin())  # the cases drawn before the first omitted one
    total_text = format_count(len(is_drawn), f"{adjective} case")
    top_text = f"the {top_count:,} worst" if top_count > 1 else "the worst"
    if top_count == drawn_count:
        cases_text = f"{top_text} of the {total_text}"
    else:
        cases_text = f"{drawn_count:,} of the {total_text}" + (f", including {top_text}" if top_count else "")
    return f"Shows {cases_text}, and {subsets_text} {'it' if drawn_count == 1 else 'each'} {counts_text}."


def _describe_omitted_variables(table: Table, variables: np.ndarray, collapsed: np.ndarray) -> list[str]:
    """Return the sentences on the `collapsed` variables, and on those that have no column in `variables`."""
    sentences = []
    if len(collapsed):
        sentences.append(
            f"One column stands for {len(collapsed):,} variables that only the large subsets hold: "
            f"{format_list([table.names[j] for j in collapsed], max_items=3)}."
        )
    unused = np.setdiff1d(np.arange(table.without_keys.variable_count), [*variables, *collapsed])
    if len(unused):
        sentences.append(f"Leaves out {format_count(len(unused), 'variable')} in none of these rows.")
    return sentences


def _is_within_capacity(
    screening: ScreeningResult, subsets: np.ndarray, case_count: int, capacity: GridCapacity
) -> bool:
    """Return whether `subsets` of `screening`, their variables and `case_count` cases fit `capacity`."""
    if len(subsets) > capacity.max_rows:
        return False
    return len(_select_variables(screening, subsets)[0]) + case_count <= capacity.max_columns


def _is_on_primary_subset(screening: ScreeningResult, cells: FlaggedCells) -> np.ndarray:
    """Return, per cell, whether it is on its case's primary subset."""
    ranking = rank_cases(screening)
    ranks = invert_indices(ranking.rows, screening.dataset.scored.case_count)
    return cells.subset == ranking.subset[ranks[cells.row]]


def _fit_to_capacity(
    screening: ScreeningResult,
    cells: FlaggedCells,
    ranked_cases: np.ndarray,
    capacity: GridCapacity,
    highlighted_count: int,
    max_rows_per_case: int,
) -> tuple[np.ndarray, np.ndarray, int | None]:
    """Keep as many top-ranked cases as fit, and then as many rows for each as fit.

    A case's primary subset comes first, followed by its other subsets by size and then severity.

    Parameters
    ----------
    screening, cells : the result, and the flags whose subsets are the candidate rows
    ranked_cases : the candidate columns, by priority
    capacity, max_rows_per_case : the limits
    highlighted_count : so many first cases, and at least one flagged case, stay even beyond `capacity`

    Returns
    -------
    The subsets, the cases, and the rows per case; None if that limit removed no row.
    """
    ranks = invert_indices(ranked_cases, screening.dataset.scored.case_count)[cells.row]
    sizes = np.where(_is_on_primary_subset(screening, cells), 0, screening.subset_sizes[cells.subset])
    order = np.lexsort((-np.nan_to_num(cells.severity), sizes, ranks))
    ranks = ranks[order]
    cell_subsets = cells.subset[order]
    rank_in_case = np.arange(len(ranks)) - np.searchsorted(ranks, ranks)  # 0 for a case's first subset
    order = np.flatnonzero(ranks >= 0)
    order = order[np.argsort(rank_in_case[order], kind="stable")]
    min_case_count = max(highlighted_count, ranks[order].min(initial=len(ranked_cases)) + 1)
    for case_count in range(len(ranked_cases), min_case_count - 1, -1):
        cell_indices = order[ranks[order] < case_count]
        candidates, first_indices = np.unique(cell_subsets[cell_indices], return_index=True)
        best_ranks = rank_in_case[cell_indices][first_indices]  # per candidate, over all cases
        if len(candidates) <= capacity.max_rows:
            max_per_case = int(best_ranks.max() + 1)
        else:
            max_per_case = int(np.sort(best_ranks)[capacity.max_rows])
        max_per_case = max(min(max_per_case, max_rows_per_case), 1)
        # In a wide table, each row adds variable columns. Drop rows before cases once the cases have at
        # most a third of the columns.
        is_last_attempt = case_count == min_case_count
        min_per_case = 1 if 3 * case_count <= capacity.max_columns or is_last_attempt else max_per_case
        for rows_per_case in range(max_per_case, min_per_case - 1, -1):
            subsets = candidates[best_ranks < rows_per_case]
            if _is_within_capacity(screening, subsets, case_count, capacity) or (
                is_last_attempt and rows_per_case == 1
            ):
                return (
                    subsets,
                    ranked_cases[:case_count],
                    rows_per_case if len(subsets) < len(candidates) else None,
                )
    return cell_subsets[:0], ranked_cases, None


def _find_representatives(
    minimal_cells: FlaggedCells, ranked_cases: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Return, per case, the first of `ranked_cases` that has the same stratum and minimal subsets."""
    order = np.argsort(minimal_cells.row, kind="stable")
    offsets = np.searchsorted(minimal_cells.row[order], np.arange(len(strata) + 1))
    subsets = minimal_cells.subset[order]
    representatives = np.arange(len(strata))
    first_row_by_pattern: dict[tuple[int, bytes], int] = {}
    for row in ranked_cases.tolist():
        pattern = subsets[offsets[row] : offsets[row + 1]].tobytes()
        representatives[row] = first_row_by_pattern.setdefault((strata[row], pattern), row)
    return representatives


def _order_cases(
    screening: ScreeningResult, cases: np.ndarray, counts: np.ndarray, options: FigureOptions
) -> np.ndarray:
    """Sort `cases` of `screening` by group, then by `case_order` in `options`. `counts` is per table row."""
    table = screening.dataset.scored
    if isinstance(options["case_order"], str) and options["case_order"] == "severity":
        ranks = invert_indices(rank_cases(screening).rows, table.case_count)[cases]
        cases = cases[np.argsort(np.where(ranks < 0, table.case_count, ranks), kind="stable")]
    else:
        cases = _apply_order(
            np.sort(cases), counts, options["case_order"], screening.dataset.labels.find_rows
        )
    return cases[np.argsort(table.get_strata()[cases], kind="stable")]


def _apply_order(
    indices: np.ndarray,
    counts: np.ndarray,
    order: str | Sequence[Hashable],
    find_indices: Callable[[Names], list[int]],
) -> np.ndarray:
    """Sort variables or cases by an order option.

    Parameters
    ----------
    indices : the variables or cases, in input order
    counts : per variable or case of the table
    order : "input"; "count", which is ascending; or names to put first, followed by the rest by count
    find_indices : resolves such names
    """
    if isinstance(order, str) and order == "input":
        return indices
    indices = indices[np.argsort(counts[indices], kind="stable")]
    if isinstance(order, str):
        return indices
    requested = np.array(list(dict.fromkeys(find_indices(order))), np.intp)
    return np.concatenate([requested[np.isin(requested, indices)], indices[~np.isin(indices, requested)]])
