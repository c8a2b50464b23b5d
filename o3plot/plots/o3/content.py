"""The cell codes and labels of an O3 grid, as plain values. No matplotlib."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.formatting import format_count
from ...attribution.cell_attribution import attribute_ranked_cases
from ...attribution.ranking import rank_cases
from ...dataset.decoding import get_subset_names
from ...errors import InputError
from ...results.cells import FlaggedCells, invert_indices
from ...results.records import Method
from ...results.result import ScreeningResult
from ...results.status import CellStatus, get_cell_statuses, get_unflagged_status
from ...results.subsets import build_membership
from ..clusters import get_cluster_statuses
from ..display_names import DisplayNames
from ..options import FigureOptions
from .grid import (
    Grid,
    GridCapacity,
    build_grid,
    compute_page_capacity,
    find_highlighted_rows,
    select_agreed_cells,
)

type ColorScheme = Literal["levels", "pair", "votes"]

# Cell codes of the case block, besides NaN (not tested), 0 (clear) and the flag codes from 1.
CODE_OMITTED = -1  # flagged, but not selected or by too few methods
CODE_IN_CLUSTER = -2  # a cluster, or a case in one
# A variable's role in a row's subset; 0 if the subset does not contain it.
ROLE_SCORED = 1
ROLE_COLLAPSED = 2
ROLE_CATEGORY = 3
ROLE_KEY = 4
ROLE_FORMULA = 5
# The kinds of dot that mark an attributed variable.
DOT_MARGINAL = 1  # the value is extreme by itself
DOT_CONDITIONAL = 2  # the value is extreme given the others
_MAX_BLOCK_SIZE = 2000  # Beyond this many rows or columns, adjacent ones share a pixel.
_MAX_FRAME_CELLS = 10**8


class AttributionMark(NamedTuple):
    """A case's attributed variable, as `result.cases` reports it."""

    case_column: int  # in the case block
    variable_column: int  # in the variable block; -1 if it has none, such as a response
    name: str
    kind: int  # DOT_MARGINAL or DOT_CONDITIONAL


class GridContent:
    """The content of one O3 figure: the variable block on the left, and the case block on the right.

    The case block has one panel per method with the option `panels`, and else one panel for all methods.

    Attributes
    ----------
    is_coverage_known : whether the result records which cells were tested
    subset_sizes : per row
    roles : rows x variable columns; a ROLE_* constant or 0
    method_count_labels : per row; such as "of 4" if not every method could test it
    cell_codes : panels x rows x case columns; NaN, 0, a CODE_* constant, or a flag code from 1
    code_labels : the legend label of each flag code
    row_flag_counts : panels x rows; the flagged cases, drawn or not
    redundant_mask : like `cell_codes`; the non-minimal flags, which a reduced view draws small
    variable_labels, case_labels : per column; the clusters' labels follow the cases'
    """

    def __init__(
        self, screening: ScreeningResult, options: FigureOptions, capacity: GridCapacity | None = None
    ) -> None:
        self.screening = screening
        self.options = options
        self.names = DisplayNames(screening, options["names"])
        grid = self.grid = build_grid(
            screening, options, capacity or compute_page_capacity(screening, options)
        )
        methods = screening.methods
        block = _CaseBlock(screening, grid, _MAX_BLOCK_SIZE)
        self.is_coverage_known = get_unflagged_status(screening) == CellStatus.CLEAR
        self.subset_sizes = screening.subset_sizes[block.subsets]
        self.roles = self._compute_roles(block.subsets)
        self.method_count_labels = [""] * len(self.subset_sizes)

        if options["panels"] and len(methods) > 1:
            self.panel_headings = [
                method.describe(title) for method, title in zip(methods, self.names.methods)
            ]
            self.color_scheme: ColorScheme = "levels"
            self.code_labels = ["Flagged"]
            self.legend_title = ""
            panel_cells = [screening.cells.select_method(m) for m in range(len(methods))]
            panel_codes = [
                block.compute_codes(cells, [method]) for cells, method in zip(panel_cells, methods)
            ]
            self.cell_codes = np.minimum(panel_codes, 1)
        else:
            self.panel_headings = [""]
            self.color_scheme = get_color_scheme(screening)
            self.code_labels, self.legend_title = _build_legend_text(screening, self.names.methods)
            panel_cells = [select_agreed_cells(screening, options["min_methods"])]
            self.cell_codes = block.compute_codes(panel_cells[0], methods)[None]
            if len(methods) > 1 and self.is_coverage_known:
                method_counts = np.sum([method.is_tested[block.subsets] for method in methods], axis=0)
                self.method_count_labels = [
                    f"of {count}" if count < len(methods) else "" for count in method_counts
                ]
        self.row_flag_counts = np.array([_count_cells(cells, block.subsets) for cells in panel_cells])
        self.redundant_mask = np.zeros(self.cell_codes.shape, bool)
        if grid.minimal_cells is not None:
            self.redundant_mask = (self.cell_codes > 0) & ~block.to_mask(grid.minimal_cells)

        self.variable_labels = [self.names.variables[j] for j in grid.variables]
        if collapsed_count := len(grid.collapsed_variables):
            noun = "others" if len(self.variable_labels) > 1 else "variables"
            self.variable_labels[-1] = f"{collapsed_count:,} {noun}"
        cases_per_column = np.bincount(grid.case_columns[grid.case_columns >= 0], minlength=len(grid.cases))
        self.case_labels = [
            name + (f" (+{count - 1})" if count > 1 else "")
            for name, count in zip(self.names.get_case_names(grid.cases), cases_per_column)
        ]
        for entry in grid.clusters:
            rows = entry.finding.rows
            self.case_labels += self.names.get_case_names(rows) if len(rows) == 1 else [entry.label]
        self.highlighted_columns = grid.case_columns[find_highlighted_rows(screening, options)].tolist()
        is_unaggregated = block.shape == (len(grid.subsets), cases_per_column.sum())
        has_marks = options["view"] == "auto" and is_unaggregated
        self.attribution_marks = self._build_attribution_marks() if has_marks else []

    @property
    def group_spans(self) -> list[tuple[str, int, int]]:
        """The (name, start column, stop column) of each drawn group. A highlighted case may have no group."""
        if not self.names.groups:
            return []
        codes = self.screening.dataset.scored.get_strata()[self.grid.cases]
        return [
            (self.names.groups[code] if code >= 0 else "(none)", start, start + length)
            for code, start, length in zip(*np.unique(codes, return_index=True, return_counts=True))
        ]

    @property
    def dot_kinds(self) -> np.ndarray:
        """Panels x rows x variables: a DOT_* constant or 0. If cases differ, DOT_CONDITIONAL has priority."""
        is_marked = (self.cell_codes > 0) & ~self.redundant_mask
        first_cluster = len(self.grid.cases)
        is_marked[..., first_cluster:] |= self.cell_codes[..., first_cluster:] == CODE_IN_CLUSTER
        kinds = np.zeros((len(self.cell_codes), *self.roles.shape), np.int8)
        for case_column, j, _, kind in self.attribution_marks:
            if j >= 0:
                has_dot = is_marked[..., case_column] & (self.roles[:, j] > 0)
                row_kinds = np.where(self.subset_sizes == 1, DOT_MARGINAL, kind)
                kinds[..., j] = np.maximum(kinds[..., j], has_dot * row_kinds)
        return kinds

    def _compute_roles(self, subsets: np.ndarray) -> np.ndarray:
        """Return the role of each variable column in each of `subsets`."""
        table = self.screening.dataset.scored
        variable_roles = np.where(table.is_stratifier, ROLE_CATEGORY, ROLE_SCORED).astype(np.int8)
        variable_roles[table.without_keys.variable_count :] = ROLE_KEY
        variable_roles[self.grid.collapsed_variables] = ROLE_COLLAPSED
        membership = build_membership(self.screening.subsets[subsets], table.variable_count)
        is_formula = np.isin(subsets, list(self.screening.formula_subsets))[:, None]
        return (membership * np.where(is_formula, np.int8(ROLE_FORMULA), variable_roles))[
            :, self.grid.variables
        ]

    def _build_attribution_marks(self) -> list[AttributionMark]:
        """Return the attributed variable of each flagged case and cluster, from left to right."""
        screening = self.screening
        grid = self.grid
        names = self.names.variables
        table = screening.dataset.scored.with_responses
        ranking = rank_cases(screening)
        variable_columns = invert_indices(grid.variables, table.variable_count)
        variable_columns[grid.collapsed_variables] = len(grid.variables) - 1
        marks = []
        for attribution in attribute_ranked_cases(
            screening, ranking.select(grid.case_columns[ranking.rows] >= 0)
        ):
            j = attribution.cell.variable
            is_marginal = attribution.is_marginal_outlier and not table.get_category_indices(
                attribution.subset
            )
            kind = DOT_MARGINAL if is_marginal else DOT_CONDITIONAL
            marks.append(
                AttributionMark(grid.case_columns[attribution.row], variable_columns[j], names[j], kind)
            )
        for case_column, entry in enumerate(grid.clusters, len(grid.cases)):
            j, *other_variables = dict.fromkeys(cluster.variable for cluster in entry.clusters)
            kind = DOT_MARGINAL if 1 in screening.subset_sizes[entry.clusters[0].subsets] else DOT_CONDITIONAL
            name = names[j] + (f" +{len(other_variables)}" if other_variables else "")
            marks.append(AttributionMark(case_column, variable_columns[j], name, kind))
        return sorted(marks)


class _CaseBlock:
    """Maps flags to the cells of the case block.

    Beyond `max_size` rows or cases, adjacent ones share a cell, which gets the highest of their codes.
    """

    def __init__(self, screening: ScreeningResult, grid: Grid, max_size: int) -> None:
        self.screening = screening
        self.grid = grid
        self.subsets = _get_first_per_bin(grid.subsets, max_size)
        self.cases = _get_first_per_bin(grid.cases, max_size)
        self.shape = (len(self.subsets), len(self.cases))
        # The block's row per swept subset, and its column per case of the table; negative if not drawn.
        grid_rows = invert_indices(grid.subsets, len(screening.subsets))
        self._subset_rows = grid_rows * np.int64(self.shape[0]) // max(len(grid.subsets), 1)
        self._case_columns = grid.case_columns * np.int64(self.shape[1]) // max(len(grid.cases), 1)

    def compute_codes(self, cells: FlaggedCells, methods: Sequence[Method]) -> np.ndarray:
        """Return the rows x columns codes for `methods`. Flags that are not in `cells` get CODE_OMITTED."""
        screening = self.screening
        grid = self.grid
        code_by_status = np.zeros(len(CellStatus), np.float32)
        code_by_status[[CellStatus.FLAGGED, CellStatus.NOT_SELECTED]] = CODE_OMITTED
        code_by_status[CellStatus.APART] = CODE_IN_CLUSTER
        code_by_status[CellStatus.NOT_TESTED] = np.nan
        case_statuses = get_cell_statuses(screening, self.subsets, self.cases, methods)
        cluster_statuses = [
            get_cluster_statuses(screening, entry, self.subsets, methods) for entry in grid.clusters
        ]
        codes = code_by_status[np.column_stack([case_statuses, *cluster_statuses])]

        merged_cases = np.setdiff1d(np.flatnonzero(grid.case_columns >= 0), grid.cases)
        merged_codes = code_by_status[get_cell_statuses(screening, self.subsets, merged_cases, methods)]
        for code in (CODE_IN_CLUSTER, CODE_OMITTED):
            rows, indices = np.nonzero(merged_codes == code)
            codes[rows, self._case_columns[merged_cases[indices]]] = code

        cells = cells.select((self._subset_rows >= 0)[cells.subset])
        flag_codes = compute_color_codes(cells)
        for flag_code in np.flatnonzero(np.bincount(flag_codes)):
            codes[self.to_mask(cells.select(flag_codes == flag_code))] = flag_code
        return codes

    def to_mask(self, cells: FlaggedCells) -> np.ndarray:
        """Return the rows x columns mask of the block's cells that contain any of `cells`."""
        rows = self._subset_rows[cells.subset]
        columns = self._case_columns[cells.row]
        is_drawn = (rows >= 0) & (columns >= 0)
        mask = np.zeros((len(self.subsets), len(self.cases) + len(self.grid.clusters)), bool)
        mask[rows[is_drawn], columns[is_drawn]] = True
        return mask


def get_color_scheme(screening: ScreeningResult) -> ColorScheme:
    """Return what color encodes: one method's levels, which of two methods flag, or how many of more do."""
    if len(screening.methods) == 1:
        return "levels"
    return "pair" if len(screening.methods) == 2 else "votes"


def compute_color_codes(cells: FlaggedCells) -> np.ndarray:
    """Return each cell's flag code, which is a 1-based index into `build_code_labels`."""
    method_count = cells.levels.shape[1]
    if method_count == 1:
        return cells.levels[:, 0]
    return (cells.levels > 0) @ np.array([1, 2]) if method_count == 2 else cells.method_counts


def build_code_labels(screening: ScreeningResult, titles: list[str]) -> list[str]:
    """Return the labels of the flag codes 1, 2, ..., given the methods' display `titles`."""
    first_method, *other_methods = screening.methods
    if not other_methods:
        return [first_method.format_levels(run) or "flagged" for run in first_method.runs]
    if len(other_methods) == 1:
        return [f"{titles[0]} only", f"{titles[1]} only", "Both"]
    return [format_count(count, "method") for count in range(1, len(titles) + 1)]


def build_grid_frame(screening: ScreeningResult, options: FigureOptions) -> pd.DataFrame:
    """Return the case block as a subsets x cases frame of codes, with their labels in `attrs`."""
    grid = build_grid(screening, options, compute_page_capacity(screening, options))
    shape = (len(grid.subsets), len(grid.cases))
    if shape[0] * shape[1] > _MAX_FRAME_CELLS:
        raise InputError(
            f"This grid has {shape[0]:,} x {shape[1]:,} cells, past the limit of {_MAX_FRAME_CELLS:,}. "
            'Use to_frame(), select() or view="minimal".'
        )
    cells = select_agreed_cells(screening, options["min_methods"])
    codes = _CaseBlock(screening, grid, max(shape)).compute_codes(cells, screening.methods)
    subset_names = get_subset_names(screening.dataset.scored, screening.subsets[grid.subsets])
    index = pd.Index(subset_names, name="variables", tupleize_cols=False)
    columns = screening.dataset.labels.index[grid.cases]
    if grid.clusters:
        column_labels = [*columns, *(entry.label for entry in grid.clusters)]
        columns = pd.Index(column_labels, name=columns.name, tupleize_cols=False)
    frame = pd.DataFrame(codes, index, columns, dtype=np.float64)
    flag_labels = build_code_labels(screening, [method.title for method in screening.methods])
    label_by_code = dict(enumerate([get_unflagged_status(screening).label, *flag_labels]))
    if (codes == CODE_IN_CLUSTER).any():
        label_by_code[CODE_IN_CLUSTER] = CellStatus.APART.label
    if (codes == CODE_OMITTED).any():
        label_by_code[CODE_OMITTED] = format_omitted_label(screening, grid, options).lower()
    frame.attrs = {"codes": label_by_code, "omissions": list(grid.omissions)}
    return frame


def _build_legend_text(screening: ScreeningResult, titles: list[str]) -> tuple[list[str], str]:
    """Return the legend labels of the flag codes, and the legend's title."""
    method = screening.methods[0]
    if len(titles) > 1:
        return build_code_labels(screening, titles), "" if len(titles) == 2 else "Flagged by"
    if len(method.runs) > 1:
        variant = f" ({method.variant_text})" if method.variant_text else ""
        return build_code_labels(screening, titles), f"{titles[0]}{variant}: strictest level that flags"
    if screening.is_imported and method.name == "imported" and titles[0] == method.title:
        return ["Flagged (imported)"], ""
    return [f"Flagged by {method.describe(titles[0])}"], ""


def format_omitted_label(screening: ScreeningResult, grid: Grid, options: FigureOptions) -> str:
    """Return the legend label of CODE_OMITTED, with the reasons that apply to this grid."""
    reasons = []
    if options["min_methods"] > 1 and not options["panels"]:
        reasons.append("by only one method" if options["min_methods"] == 2 else "by too few methods")
    if not (screening.is_row_selected[grid.cases].all() and screening.is_subset_selected[grid.subsets].all()):
        reasons.append("not selected")
    return f"Flagged, but {' or '.join(reasons) or 'not as a batch'}"


def _count_cells(cells: FlaggedCells, subsets: np.ndarray) -> np.ndarray:
    """Return the number of `cells` on each of `subsets`."""
    return cells.subset.searchsorted(subsets, "right") - cells.subset.searchsorted(subsets)


def _get_first_per_bin(items: np.ndarray, max_bins: int) -> np.ndarray:
    """Split `items` into at most `max_bins` consecutive bins of equal size, and return the first of each."""
    bin_count = min(len(items), max_bins)
    return items[-(-np.arange(bin_count) * len(items) // max(bin_count, 1))]
