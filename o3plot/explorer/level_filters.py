"""The options of the page's level filter, and the grids that each option shows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils.formatting import format_count
from ..plots.clusters import ClusterEntry
from ..plots.o3.content import compute_color_codes
from ..plots.o3.grid import Grid, GridCapacity, build_grid, select_agreed_cells
from ..plots.options import FigureOptions
from ..results.cells import FlaggedCells
from ..results.result import ScreeningResult, Selection

# These limits keep the file to a few megabytes.
MAX_GRID_ROWS = 2100  # enough for every subset of 11 variables
MAX_PAGE_CELLS = 150_000


class LevelFilter(NamedTuple):
    """A level of one method, one of two methods, or a number of methods that agree."""

    label: str
    phrase: str  # follows "flagged"; empty if every flag passes
    codes: list[int]  # the color codes that pass
    runs: dict[str, tuple[int, ...]]  # as in `ScreeningResult.chosen_levels`
    min_methods: int = 1

    def filter_cells(self, cells: FlaggedCells) -> FlaggedCells:
        """Return the `cells` that pass this filter."""
        return cells.select(np.isin(compute_color_codes(cells), self.codes))


def build_level_filters(screening: ScreeningResult, min_methods: int, titles: list[str]) -> list[LevelFilter]:
    """Return the filters, least strict first. `titles` are the display names of the methods."""
    methods = screening.methods
    runs = {method.name: tuple(run.level_index for run in method.runs) for method in methods}
    if len(methods) == 1:
        method = methods[0]
        codes = list(range(1, len(method.runs) + 1))
        filters = [LevelFilter("any", "", codes, runs)]
        for index, run in enumerate(method.runs[1:], 1):
            label = method.format_levels(run) + (" or stricter" if run is not method.runs[-1] else "")
            stricter_runs = {method.name: runs[method.name][index:]}
            filters.append(LevelFilter(label, f"at {label}", codes[index:], stricter_runs))
        return filters
    if len(methods) == 2:
        # The color codes are 1 for the first method, 2 for the second and 3 for both.
        both_methods = LevelFilter("both methods", "by both methods", [3], runs, 2)
        if min_methods == 2:
            return [both_methods]
        single_methods = [
            LevelFilter(title, f"by {title}", [code, 3], {name: runs[name]})
            for code, title, name in zip((1, 2), titles, runs)
        ]
        return [LevelFilter("any method", "", [1, 2, 3], runs), *single_methods, both_methods]
    filters = []
    for method_count in range(min_methods, len(methods) + 1):
        quantifier = "all" if method_count == len(methods) else "at least"
        label = f"{quantifier} {format_count(method_count, 'method')}"
        phrase = f"by {label}" if method_count > 1 else ""
        codes = list(range(method_count, len(methods) + 1))
        filters.append(LevelFilter(label, phrase, codes, runs, method_count))
    return filters


def build_level_grids(
    screening: ScreeningResult,
    options: FigureOptions,
    level: LevelFilter,
    rows: np.ndarray,
    cluster_entries: list[ClusterEntry],
) -> dict[str, Grid]:
    """Return the grids by view name: "minimal", and "full" if it is within the page's size limits.

    Parameters
    ----------
    screening : the result that the page shows.
    options : the user's figure options.
    level : the filter to apply.
    rows : the listed cases. Only these get columns.
    cluster_entries : the listed clusters.
    """
    table = screening.dataset.scored
    outlier_counts = np.bincount(level.filter_cells(screening.cells).subset, minlength=len(screening.subsets))
    has_column = np.isin(np.arange(table.case_count), rows) & (screening.case_counts > 0)
    methods = [method for method in screening.methods if method.name in level.runs]
    cluster_ids = {id(cluster) for method in methods for cluster in method.clusters}
    entries = [
        entry for entry in cluster_entries if level.min_methods == 1 and id(entry.clusters[0]) in cluster_ids
    ]
    selection = Selection(screening.is_subset_selected, has_column, ())
    screening = replace(screening, chosen_levels=level.runs, selection=selection)
    options = options | {"merge": False, "panels": False, "min_methods": level.min_methods}
    # The page scrolls, so no case is dropped for the variables, which may take two thirds of the columns.
    capacity = GridCapacity(MAX_GRID_ROWS, 3 * (len(rows) + table.variable_count))
    grids = {"minimal": build_grid(screening, options | {"view": "minimal"}, capacity, True, entries)}
    cells = select_agreed_cells(screening, level.min_methods)
    subsets = np.unique(np.concatenate([cells.subset, *(entry.subsets for entry in entries)]))
    if len(cells.row) <= MAX_PAGE_CELLS and len(subsets) <= MAX_GRID_ROWS:
        grids["full"] = build_grid(screening, options | {"view": "full"}, capacity, clusters=entries)
    # Sort the rows by their total outlier counts, which include the cases that are not on the page.
    for name, grid in grids.items():
        order = np.lexsort(
            (grid.subsets, -outlier_counts[grid.subsets], screening.subset_sizes[grid.subsets])
        )
        grids[name] = grid._replace(subsets=grid.subsets[order])
    return grids
