"""Findings: the units of review. Each is one case, or all the cases that share one cause."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import Literal, NamedTuple, cast

import numpy as np

from .._utils.caching import memoize
from ..attribution.cell_attribution import Attribution, compute_cluster_diagnostics
from ..attribution.flag_attribution import FlagAttributions, get_flag_attributions, get_signed_residual
from ..dataset.cell_mask import Cause
from ..dataset.duplicates import find_duplicate_rows
from ..dataset.levels import find_separating_column
from ..results.records import AnomalyCluster, ClusterReason
from ..results.result import ScreeningResult
from ..stats.grouping import group_equal_rows
from . import parameters
from .parameters import MIN_FINDING_SIZE

type FindingKind = Literal["outlier", "apart", "code", "unreadable", "invalid", "rule", "duplicate"]

# Certain errors come first, and then outliers. Cells that are already masked or explained come last.
_KIND_ORDER = {"invalid": 0, "rule": 0, "outlier": 1, "apart": 1, "unreadable": 2, "code": 3, "duplicate": 4}


class FindingColumn(NamedTuple):
    """A finding's cells in one column."""

    column: Hashable  # None for whole cases
    rows: np.ndarray  # most severe first
    attributions: Sequence[Attribution] = ()  # one per row, for flagged cells
    cluster: AnomalyCluster | None = None


class Finding(NamedTuple):
    """Cells that are reviewed together."""

    kind: FindingKind
    columns: list[FindingColumn]
    severity: float = 0.0
    reason: ClusterReason | None = None  # as in `AnomalyCluster`; None if the table shows none
    reason_column: Hashable | None = None  # the column that gives the reason
    cause: Cause | None = None  # of masked cells, if the kind does not imply it

    @property
    def is_flagged(self) -> bool:
        """Whether its cases are flagged, and not only queried."""
        return self.kind in ("outlier", "rule")

    @property
    def rows(self) -> np.ndarray:
        """The distinct rows, most severe first."""
        rows = np.concatenate([finding_column.rows for finding_column in self.columns])
        return rows[np.sort(np.unique(rows, return_index=True)[1])]


@memoize
def group_findings(screening: ScreeningResult) -> list[Finding]:
    """Return the findings in the order of review. A selection limits them to its cases and variables."""
    flag_attributions = get_flag_attributions(screening)
    findings = [
        *_build_rule_findings(flag_attributions),
        *_build_flag_findings(screening, flag_attributions),
        *_build_cluster_findings(screening, flag_attributions.attributions),
        *_build_mask_findings(screening),
    ]
    duplicate_rows = [row for row in find_duplicate_rows(screening.dataset) if screening.is_row_selected[row]]
    if duplicate_rows:
        findings.append(Finding("duplicate", [FindingColumn(None, np.array(duplicate_rows))]))
    return sorted(findings, key=_get_sort_key)


def get_open_findings(screening: ScreeningResult) -> list[Finding]:
    """Return the findings without the cells that have the decision "keep"."""
    decisions = screening.dataset.decisions
    if not decisions.select("keep"):
        return group_findings(screening)
    findings = []
    for finding in group_findings(screening):
        open_columns = []
        for finding_column in finding.columns:
            is_open = ~np.isin(finding_column.rows, decisions.get_kept_rows(finding_column.column))
            if is_open.any():
                rows = finding_column.rows[is_open]
                attributions = list(compress(finding_column.attributions, is_open))
                open_columns.append(finding_column._replace(rows=rows, attributions=attributions))
        if open_columns:
            findings.append(finding._replace(columns=open_columns))
    return findings


def predict_cluster_values(screening: ScreeningResult, finding_column: FindingColumn) -> np.ndarray:
    """Return the expected values of a cluster's cells; NaN unless the cluster is unexplained."""
    cluster = finding_column.cluster
    if cluster is None or cluster.reason not in ("strays", "group"):
        return np.full(len(finding_column.rows), np.nan)
    return compute_cluster_diagnostics(screening, cluster, finding_column.rows).expected[:, 0]


def _get_sort_key(finding: Finding) -> tuple[bool, int, float]:
    return finding.reason_column is not None, _KIND_ORDER[finding.kind], -finding.severity


def _build_rule_findings(flag_attributions: FlagAttributions) -> Iterator[Finding]:
    """Yield one finding per violated formula, with a column for each variable that it attributes cells to."""
    by_equation: dict[str, dict[int, list[Attribution]]] = {}
    severities: dict[str, float] = {}
    for attribution, severity in zip(flag_attributions.attributions, flag_attributions.severity):
        if equation := attribution.equation:
            by_equation.setdefault(equation, {}).setdefault(attribution.cell.variable, []).append(attribution)
            severities.setdefault(equation, severity)
    for equation, by_variable in by_equation.items():
        yield Finding("rule", list(map(_build_finding_column, by_variable.values())), severities[equation])


def _build_flag_findings(
    screening: ScreeningResult, flag_attributions: FlagAttributions
) -> Iterator[Finding]:
    """Yield one finding per group of similar attributions, and one per case for the remaining ones."""
    is_outlier = np.array([not item.equation for item in flag_attributions.attributions], bool)
    attributions = list(compress(flag_attributions.attributions, is_outlier))
    severity = flag_attributions.severity[is_outlier]
    groups = list(_group_similar_attributions(screening, attributions))
    grouped_findings = []
    for indices in groups:
        finding_column = _build_finding_column([attributions[index] for index in indices])
        grouped_findings.append(Finding("outlier", [finding_column], severity[indices].max()))
    yield from _merge_overlapping(grouped_findings)
    indices_by_row: dict[int, list[int]] = {}
    for index in np.setdiff1d(np.arange(len(attributions)), np.concatenate([[], *groups])).tolist():
        indices_by_row.setdefault(attributions[index].row, []).append(index)
    for case_indices in indices_by_row.values():
        columns = [_build_finding_column([attributions[index]]) for index in case_indices]
        yield Finding("outlier", columns, severity[case_indices[0]])


def _build_finding_column(attributions: list[Attribution]) -> FindingColumn:
    """Return the cells of `attributions`, which all have the same variable."""
    name = attributions[0].explainer.table.names[attributions[0].cell.variable]
    return FindingColumn(name, np.array([attribution.row for attribution in attributions]), attributions)


def _group_similar_attributions(
    screening: ScreeningResult, attributions: list[Attribution]
) -> Iterator[np.ndarray]:
    """Yield the indices of attributions with one variable and similar residuals, largest residual first."""
    residuals = np.zeros(len(attributions))
    for index, attribution in enumerate(attributions):
        if attribution.is_significant or len(attribution.subset) == 1:
            residuals[index] = get_signed_residual(attribution.cell)
    strata = screening.dataset.scored.get_strata()
    keys = [
        (attribution.cell.variable, attribution.is_marginal_outlier, strata[attribution.row], sign)
        for attribution, sign in zip(attributions, np.sign(residuals))
    ]
    if screening.dataset.has_reference:
        # A shifted column affects every group, and only some of its values are marginal outliers.
        keys = [(variable, True, 0, sign) for variable, _, _, sign in keys]
    magnitudes = np.abs(residuals)
    for indices in group_equal_rows(np.array(keys)):
        if residuals[indices[0]]:
            indices = indices[np.argsort(-magnitudes[indices], kind="stable")]
            gaps = np.flatnonzero(
                magnitudes[indices[:-1]] / parameters.MAX_FINDING_RATIO > magnitudes[indices[1:]]
            )
            yield from (group for group in np.split(indices, gaps + 1) if len(group) >= MIN_FINDING_SIZE)


def _merge_overlapping(findings: list[Finding]) -> list[Finding]:
    """Merge the findings that have mostly the same cases in different variables."""
    merged: list[Finding] = []
    merged_rows: list[set[int]] = []
    for finding in sorted(findings, key=lambda finding: -len(finding.rows)):
        rows = set(finding.rows.tolist())
        for index, other in enumerate(merged):
            overlaps = len(rows & merged_rows[index]) > parameters.MIN_FINDING_OVERLAP * len(rows)
            # A few cases of a much larger finding may have a separate error.
            if overlaps and len(rows) > parameters.MIN_FINDING_OVERLAP**2 * len(other.rows):
                severity = max(finding.severity, other.severity)
                merged[index] = other._replace(columns=[*other.columns, *finding.columns], severity=severity)
                merged_rows[index] |= rows
                break
        else:
            merged.append(finding)
            merged_rows.append(rows)
    return merged


def _build_cluster_findings(screening: ScreeningResult, attributions: list[Attribution]) -> Iterator[Finding]:
    """Yield the findings of the anomaly clusters, without the cells that `attributions` already query."""
    if not screening.clusters:
        return
    table = screening.dataset.scored.with_responses
    is_queried = np.zeros(table.columns.shape, bool)
    for attribution in attributions:
        is_queried[attribution.cell.variable, attribution.row] = True
    unexplained: list[Finding] = []
    by_reason: dict[tuple[ClusterReason, Hashable], Finding] = {}
    for cluster in screening.clusters:
        is_new = ~is_queried[cluster.variable, cluster.rows]
        rows = cluster.rows[is_new & screening.is_row_selected[cluster.rows]]
        if not len(rows) or not screening.is_subset_selected[cluster.subsets].any():
            continue
        is_queried[cluster.variable, rows] = True
        values = table.columns[cluster.variable]
        rows = rows[np.argsort(-np.abs(values[rows] - np.nanmedian(values)), kind="stable")]
        finding_column = FindingColumn(table.names[cluster.variable], rows, cluster=cluster)
        if cluster.reason == "subject":
            yield Finding("apart", [finding_column], cluster.severity, "subject")
        elif cluster.reason in ("strays", "group"):
            unexplained.append(Finding("apart", [finding_column], cluster.severity))
        else:
            finding = Finding("apart", [], cluster.severity, cluster.reason, cluster.column)
            by_reason.setdefault((cluster.reason, cluster.column), finding).columns.append(finding_column)
    for finding in _merge_overlapping(unexplained):
        names = [finding_column.column for finding_column in finding.columns]
        column = find_separating_column(screening.dataset, finding.rows, names)
        yield finding if column is None else finding._replace(reason="strays", reason_column=column)
    yield from by_reason.values()


def _build_mask_findings(screening: ScreeningResult) -> Iterator[Finding]:
    """Yield the findings of the masked cells: one per missing code or rule, else one per column and cause."""
    dataset = screening.dataset
    unselected_names = set()
    if screening.selection:
        selected = np.unique(screening.subsets[screening.is_subset_selected])
        unselected_names = {
            name for j, name in enumerate(dataset.scored.without_keys.names) if j not in selected
        }
    findings: dict[object, Finding] = {}
    for index, cells in enumerate(dataset.mask):
        rows = cells.rows[screening.is_row_selected[cells.rows]]
        if cells.cause == "limit" or not len(rows) or cells.column in unselected_names:
            continue
        if cells.cause in ("unseen", "empty"):
            rows = (
                rows if cells.cause == "unseen" else cells.rows[:1]
            )  # An empty column needs only one query.
            findings[index] = Finding("invalid", [FindingColumn(cells.column, rows)], 1.0, cause=cells.cause)
            continue
        key: object = index
        if cells.cause == "invalid":
            key = dataset.valid_rules[cells.column]
        elif cells.cause == "code":
            key = ("code", dataset.source.frame[cells.column].iloc[rows[0]])
        if cells.cause == "changed":
            finding = Finding("apart", [], 1.0, "subject")
        elif cells.cause == "rare_level":
            finding = Finding("apart", [], 1.0, cause=cells.cause)
        else:
            finding = Finding(cast(FindingKind, cells.cause), [], 1.0)
        findings.setdefault(key, finding).columns.append(FindingColumn(cells.column, rows))
    yield from findings.values()
