"""The data that the page embeds, as JSON values and arrays. `static/model.js` reads it.

From the user's table it includes only the labels, the groups and the analysed variables; from a reference,
only positions on the axes. Cases and subsets are identified by their index on the page, and variables by
their index in the table.
"""

import numpy as np
from matplotlib.colors import to_hex

from .._utils.formatting import format_number
from ..attribution.cell_attribution import compute_attributions
from ..attribution.explainer import get_explainers
from ..plots.clusters import ClusterEntry, get_cluster_statuses
from ..plots.display_names import DisplayNames
from ..plots.o3.content import build_code_labels, compute_color_codes, get_color_scheme
from ..plots.o3.grid import Grid, compute_page_capacity
from ..plots.options import FigureOptions
from ..plots.projections import MAX_CONTEXT_CASES, project_context
from ..plots.style import Palette, get_contrast_color
from ..report.case_narrative import format_attribution
from ..report.explanation import ExplanationReport
from ..report.findings import format_finding_line
from ..results.cells import invert_indices
from ..results.records import encode_cell_keys
from ..results.result import ScreeningResult
from ..results.status import (
    CellStatus,
    get_case_statuses,
    get_cell_statuses,
    get_unflagged_status,
    get_untested_reason,
)
from ..results.subsets import find_subset, unpack_subset
from ..screening.findings import group_findings
from .case_projection import build_case_projection, serialize_projection
from .case_selection import ListedCases, describe_unlisted_cases, format_label_note, sample_unlisted_cases
from .level_filters import LevelFilter, build_level_filters, build_level_grids
from .plotted_values import PlottedValues

MAX_AXES = 12  # in the plot of one subset
_MAX_CONTEXT_POINTS = 60_000  # summed over all context projections
_MIN_POINTS_PER_CONTEXT = 100
_MAX_OTHER_FINDINGS = 20  # findings that are listed as text only


class PageData:
    """The subsets, cases and cells that the page embeds, and their serialization.

    `subsets` and `rows` map page indices to indices in the result. `subset_indices` and `case_indices` are
    their inverses, with -1 for a subset or case that is not on the page.
    """

    def __init__(self, screening: ScreeningResult, options: FigureOptions) -> None:
        self.screening = screening
        self.options = options
        self.table = screening.dataset.scored
        self.names = DisplayNames(screening, options["names"])
        self.statuses = get_case_statuses(screening)
        self.listed = ListedCases(screening, self.statuses, options)
        self.reports = ExplanationReport._from_rows(screening, self.listed.rows.tolist())
        self.levels = build_level_filters(screening, options["min_methods"], self.names.methods)
        clusters = list(self.listed.clusters.values())
        self.grids = [
            build_level_grids(screening, options, level, self.listed.rows, clusters) for level in self.levels
        ]

        if self.listed.is_nearest_only:
            subsets = [subset for subset in map(self._find_main_subset, self.reports) if subset is not None]
        else:
            subsets = [subset for grids in self.grids for grid in grids.values() for subset in grid.subsets]
        self.subsets = np.unique(np.array(subsets, np.intp))
        self.subset_indices = invert_indices(self.subsets, len(screening.subsets))

        # Include unselected flags and those below `min_methods`, so that their cells are not shown as clear.
        all_cells = screening.unselected.cells
        cells = all_cells.select(self.subset_indices[all_cells.subset] >= 0)
        variables = self._select_plotted_variables()
        flag_counts = np.bincount(cells.row, minlength=self.table.case_count)
        sampled_rows = sample_unlisted_cases(screening, self.listed.rows, flag_counts, variables)
        self.rows = np.concatenate([self.listed.rows, sampled_rows])
        self.case_indices = invert_indices(self.rows, self.table.case_count)
        self.cells = cells.select(self.case_indices[cells.row] >= 0)
        self.plotted_values = PlottedValues(screening, variables, self.rows)

    def to_dict(self) -> dict:
        """Return the object that the scripts access as `data`."""
        screening = self.screening
        is_unflagged_clear = get_unflagged_status(screening) == CellStatus.CLEAR
        return {
            "unflaggedLabel": "not flagged" if is_unflagged_clear else "not among the imported flags",
            "statusLabels": [status.label for status in CellStatus],
            "otherFindings": self._format_other_findings(),
            "isNearestOnly": self.listed.is_nearest_only,
            "maxAxes": MAX_AXES,
            "initialView": self._choose_initial_view(),
            "variables": self.names.variables[: self.table.variable_count],
            "sweptCount": self.table.without_keys.variable_count,  # The variables after these are keys.
            "contexts": self._serialize_contexts(),
            "formulaSubsets": sorted(self.subset_indices[list(self.screening.formula_subsets)].tolist()),
            "columns": {j: self.plotted_values.serialize_column(j) for j in self.plotted_values.axes},
            "reference": self.plotted_values.serialize_reference(),
            "groups": self.plotted_values.serialize_groups(self.names),
            "subsets": [unpack_subset(subset).tolist() for subset in screening.subsets[self.subsets]],
            "cases": self._serialize_cases(),
            "listed": self._serialize_listed_cases(),
            "highlighted": self.case_indices[self.listed.highlighted_rows].tolist(),
            "cells": {
                "subset": self.subset_indices[self.cells.subset],
                "case": self.case_indices[self.cells.row],
                "code": compute_color_codes(self.cells),
            },
            "methods": [self._serialize_method(index) for index in range(len(screening.methods))],
            "codes": self._serialize_color_codes(),
            "levels": [self._serialize_level(level, grids) for level, grids in zip(self.levels, self.grids)],
        }

    def _format_other_findings(self) -> list[str]:
        """Return a line for each finding that is not a single entry of the ranked list."""
        listed_ids = {id(cluster.finding) for cluster in self.listed.clusters.values()}
        findings = [
            finding
            for finding in group_findings(self.screening)
            if id(finding) not in listed_ids and (not finding.is_flagged or len(finding.rows) > 1)
        ]
        lines = [format_finding_line(self.screening, finding) for finding in findings[:_MAX_OTHER_FINDINGS]]
        if omitted_count := len(findings) - len(lines):
            lines.append(f"and {omitted_count:,} more, in the queries")
        return lines

    def _serialize_cluster(self, cluster: ClusterEntry) -> dict:
        """Return the column label of `cluster`, its line in the list, and its status per subset."""
        return {
            "label": cluster.label if len(cluster.finding.rows) > 1 else None,  # None: use the case name.
            "line": format_finding_line(self.screening, cluster.finding),
            "status": get_cluster_statuses(self.screening, cluster, self.subsets),
        }

    def _serialize_contexts(self) -> list[dict]:
        """Return, per context in the grid, a projection of each listed case it flags, or else of one case."""
        main_attributions = [
            attribution
            for report in self.reports
            for attribution in report._case_explanation.main_attributions[:1]
        ]
        targets = []
        for explainer in get_explainers(self.screening):
            for context in explainer.method.contexts:
                subset_index = int(self.subset_indices[context.subset])
                if subset_index < 0:
                    continue
                nearest_rows = [
                    attribution.row
                    for attribution in main_attributions
                    if attribution.context is context and self.listed.is_nearest_only
                ]
                cases = np.unique(self.case_indices[[*context.flagged_rows, *nearest_rows]])
                cases = cases[cases >= 0]
                listed_count = np.count_nonzero(cases < len(self.listed.rows))
                rows = self.rows[cases[: max(1, listed_count)]]
                subset = unpack_subset(self.screening.subsets[context.subset]).tolist()
                for attribution in compute_attributions(explainer, rows, subset):
                    targets.append((subset_index, context, attribution))
        point_budget = _MAX_CONTEXT_POINTS // max(len(targets), 1)
        max_points = int(np.clip(point_budget, _MIN_POINTS_PER_CONTEXT, MAX_CONTEXT_CASES))
        return [
            {
                "subset": subset_index,
                **serialize_projection(project_context(attribution, context, max_points), self.case_indices),
            }
            for subset_index, context, attribution in targets
        ]

    def _find_main_subset(self, report: ExplanationReport) -> int | None:
        """Return the index in the result of the subset of the case's main attribution, or None."""
        attributions = report._case_explanation.main_attributions
        return find_subset(self.screening.subsets, attributions[0].subset) if attributions else None

    def _select_plotted_variables(self) -> list[int]:
        """Return the variables to embed. A large subset is plotted on a case's most extreme variables."""
        subsets = self.screening.subsets[self.subsets]
        top_variables = [
            j for report in self.reports for j in report._case_explanation.ranked_variables[:MAX_AXES]
        ]
        candidates = [*subsets[:, :MAX_AXES].ravel(), *top_variables, *np.flatnonzero(self.table.is_category)]
        return np.intersect1d(np.array(candidates, np.intp), unpack_subset(subsets.ravel())).tolist()

    def _choose_initial_view(self) -> str:
        """Return the requested view. "auto" is "full" if that grid fits a printed page, else "minimal"."""
        if self.options["view"] != "auto":
            return self.options["view"]
        full_grid = self.grids[0].get("full")
        if full_grid is None:
            return "minimal"
        max_rows = compute_page_capacity(self.screening, self.options).max_rows
        return "full" if len(full_grid.subsets) <= max_rows else "minimal"

    def _serialize_cases(self) -> dict:
        """Return the name, group and status of each embedded case, and the names of omitted outliers."""
        sentences = describe_unlisted_cases(self.screening, self.statuses, self.listed, self.rows)
        status_texts, status_indices = np.unique(sentences, return_inverse=True)
        omitted_rows = np.flatnonzero(self.case_indices < 0)
        is_flagged = np.isin(self.statuses[omitted_rows], [CellStatus.FLAGGED, CellStatus.NOT_SELECTED])
        in_cluster = self.statuses[omitted_rows] == CellStatus.APART
        return {
            "total": self.table.case_count,
            "names": self.names.get_case_names(self.rows),
            "omittedFlagged": self.names.get_case_names(omitted_rows[is_flagged]),
            "omittedInCluster": self.names.get_case_names(omitted_rows[in_cluster]),
            "note": format_label_note(self.screening.dataset),
            "group": self.plotted_values.group_indices,
            "selected": self.screening.is_row_selected[self.rows],
            "statusTexts": status_texts.tolist(),
            "statusIndex": status_indices,
        }

    def _serialize_listed_cases(self) -> list[dict]:
        """Return the rank, explanation and main attribution of each listed case."""
        ranks = invert_indices(self.listed.ranking.rows, self.table.case_count)
        entries = []
        for case, (row, report) in enumerate(zip(self.listed.rows.tolist(), self.reports)):
            explanation = report._case_explanation
            entry: dict = {
                "rank": int(ranks[row]) + 1,  # 0 if the case is not ranked
                "html": report._repr_html_(),
                "rankedVariables": explanation.ranked_variables[:MAX_AXES].tolist(),
            }
            if row in self.listed.clusters:
                entry["cluster"] = self._serialize_cluster(self.listed.clusters[row])
            if ranks[row] >= 0:
                entry["severity"] = format_number(self.listed.ranking.severity[ranks[row]], 3)
            if explanation.main_attributions:
                attribution = explanation.main_attributions[0]
                subset = self._find_main_subset(report)
                entry["summary"] = format_attribution(attribution)
                entry["projection"] = build_case_projection(attribution, self.case_indices)
                entry["subset"] = -1 if subset is None else int(self.subset_indices[subset])
                entry["categories"] = self.table.get_category_indices(attribution.subset)
                cell = attribution.cell
                if cell.variable < self.table.variable_count:  # The page embeds no values of a response.
                    entry["attributedVariable"] = int(cell.variable)
                    entry["expected"] = self.plotted_values.normalize_value(
                        cell.variable, case, cell.expected
                    )
            entries.append(entry)
        return entries

    def _serialize_method(self, index: int) -> dict:
        """Return one method's level and score per flagged cell, and its masks of unflagged cells."""
        method = self.screening.unselected.methods[index]
        keys = self.cells.keys
        scores = np.full(len(keys), np.nan, np.float32)
        for level, run in enumerate(method.runs, 1):
            is_at_level = self.cells.levels[:, index] == level
            flag_indices = np.searchsorted(
                encode_cell_keys(run.flags.subset, run.flags.row), keys[is_at_level]
            )
            with np.errstate(over="ignore"):
                scores[is_at_level] = run.flags.score[flag_indices]
        statuses = get_cell_statuses(self.screening, self.subsets, self.rows, [self.screening.methods[index]])
        is_tested = method.is_tested[self.subsets] | (statuses != CellStatus.NOT_TESTED).any(axis=1)
        return {
            "title": self.names.methods[index],
            "levels": [method.format_levels(run) for run in method.runs],
            "level": self.cells.levels[:, index],
            "score": scores,
            "untested": _compress_mask(statuses == CellStatus.NOT_TESTED),
            "inCluster": _compress_mask(statuses == CellStatus.APART),
            "untestedReasons": {  # for the subsets on which the method tested no case
                subset_index: get_untested_reason(method, self.subsets[subset_index])
                for subset_index in np.flatnonzero(~is_tested).tolist()
            },
        }

    def _serialize_color_codes(self) -> list[dict]:
        """Return the legend label, colors and cell digit of each color code."""
        labels = build_code_labels(self.screening, self.names.methods)
        scheme = get_color_scheme(self.screening)
        palette = Palette((1, 1, 1), (0, 0, 0), self.options["theme"] == "bw")
        colors = palette.get_flag_colors(scheme, len(labels), self.options["colors"])
        return [
            {
                "label": label if len(labels) > 1 else "Flagged",
                "color": to_hex(color),
                "textColor": get_contrast_color(color),
                "digit": str(code) if scheme == "votes" else "",
            }
            for code, (label, color) in enumerate(zip(labels, colors), 1)
        ]

    def _serialize_level(self, level: LevelFilter, grids: dict[str, Grid]) -> dict:
        """Return a filter's views and counts. The counts cover the whole sweep, not only the page's part."""
        all_cells = level.filter_cells(self.screening.unselected.cells)
        selected_cells = level.filter_cells(self.screening.cells)
        outlier_counts = np.bincount(all_cells.subset, minlength=len(self.screening.subsets))
        selected_counts = np.bincount(selected_cells.subset, minlength=len(outlier_counts))
        flag_counts = np.bincount(all_cells.row, minlength=self.table.case_count)
        return {
            "label": level.label,
            "phrase": level.phrase,
            "codes": level.codes,
            "subsetCountsBySize": np.bincount(self.screening.subset_sizes[outlier_counts > 0]).tolist(),
            "flaggedCaseCount": int(np.count_nonzero(flag_counts)),
            "outlierCounts": outlier_counts[self.subsets],
            "selectedCounts": selected_counts[self.subsets],
            "flagCounts": flag_counts[self.rows],
            "views": {name: self._serialize_view(grid) for name, grid in grids.items()},
        }

    def _serialize_view(self, grid: Grid) -> dict:
        """Return the rows and columns of `grid` as page indices, and the cells that are minimal."""
        labels = {cluster.label for cluster in grid.clusters}
        cluster_rows = [row for row, cluster in self.listed.clusters.items() if cluster.label in labels]
        view = {
            "rows": self.subset_indices[grid.subsets].tolist(),
            "contrasts": self.subset_indices[grid.contrast_subsets].tolist(),
            "cases": self.case_indices[[*grid.cases, *cluster_rows]].tolist(),
            "variables": grid.variables.tolist(),
        }
        if grid.minimal_cells is not None:
            view["minimalCells"] = np.flatnonzero(np.isin(self.cells.keys, grid.minimal_cells.keys))
            view["isPartial"] = not np.isin(grid.minimal_cells.subset, grid.subsets).all()
        return view


def _compress_mask(mask: np.ndarray) -> dict:
    """Return a subsets x cases `mask` as its distinct bit-packed columns, and each case's index into them."""
    patterns, pattern_indices = np.unique(np.packbits(mask, axis=0).T, axis=0, return_inverse=True)
    return {"patterns": list(patterns), "patternIndex": pattern_indices.ravel()}
