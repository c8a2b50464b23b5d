"""Anomaly clusters (findings of kind "apart") as figures show them: one column, panel or entry each."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.formatting import format_count
from ..attribution.cell_attribution import Attribution, compute_attributions
from ..attribution.explainer import get_cluster_explainer
from ..results.records import AnomalyCluster, Method
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_cell_statuses, get_unflagged_status
from ..results.subsets import unpack_subset
from ..screening.findings import Finding, group_findings

_MAX_STATUS_CASES = 1000  # cases of a cluster whose statuses decide the cluster's status on a subset
_MAX_ATTRIBUTION_SUBSETS = 10  # subsets searched for an attribution to the cluster's variable


class ClusterEntry(NamedTuple):
    """One finding of kind "apart", with what a figure needs to position and label it."""

    label: str  # such as "30 cases"; with the finding's number if another cluster has the same size
    finding: Finding
    clusters: list[AnomalyCluster]  # one per variable
    subsets: np.ndarray  # indices of the selected subsets on which the cluster was found, smallest first
    preceding_case_count: int  # the number of flagged cases in earlier findings


def get_cluster_entries(screening: ScreeningResult) -> list[ClusterEntry]:
    """Return the entries in finding order. Clusters of unanalyzed dates have no subset and are omitted."""
    if not screening.clusters:
        return []
    findings = group_findings(screening)
    size_counts = Counter(len(finding.rows) for finding in findings if finding.kind == "apart")
    preceding_rows: set[int] = set()
    entries = []
    for number, finding in enumerate(findings, 1):
        if finding.is_flagged:
            preceding_rows.update(finding.rows.tolist())
        elif clusters := [column.cluster for column in finding.columns if column.cluster]:
            subsets = np.unique(np.concatenate([cluster.subsets for cluster in clusters]))
            subsets = subsets[screening.is_subset_selected[subsets]]
            subsets = subsets[np.argsort(screening.subset_sizes[subsets], kind="stable")]
            size = len(finding.rows)
            label = format_count(size, "case") + (f" #{number}" if size_counts[size] > 1 else "")
            entries.append(ClusterEntry(label, finding, clusters, subsets, len(preceding_rows)))
    return entries


def interleave_clusters(
    ranked_rows: Sequence[int], entries: Sequence[ClusterEntry]
) -> list[int | ClusterEntry]:
    """Insert each cluster entry into `ranked_rows` (most severe first) at its position among the findings."""
    merged: list[int | ClusterEntry] = list(ranked_rows)
    for entry in reversed(entries):
        merged.insert(min(entry.preceding_case_count, len(ranked_rows)), entry)
    return merged


def get_cluster_statuses(
    screening: ScreeningResult,
    entry: ClusterEntry,
    subsets: np.ndarray,
    methods: Sequence[Method] | None = None,
) -> np.ndarray:
    """Return a cluster's status per subset. Outside `entry.subsets`, it is clear if any of its cases is.

    Parameters
    ----------
    screening, entry : the result, and one of its clusters
    subsets : indices into `screening.subsets`
    methods : the methods to consider; all by default
    """
    statuses = get_cell_statuses(screening, subsets, entry.finding.rows[:_MAX_STATUS_CASES], methods)
    priority = [
        get_unflagged_status(screening),
        CellStatus.APART,
        CellStatus.FLAGGED,
        CellStatus.NOT_SELECTED,
    ]
    has_status = [np.any(statuses == status, axis=1) for status in priority]
    is_cluster_subset = has_status[1] & np.isin(subsets, entry.subsets)
    return np.select([is_cluster_subset, *has_status], [CellStatus.APART, *priority], CellStatus.NOT_TESTED)


def attribute_cluster(screening: ScreeningResult, entry: ClusterEntry) -> Attribution:
    """Attribute the cluster's most severe case, on the smallest subset that implicates its first variable."""
    cluster = entry.clusters[0]
    explainer = get_cluster_explainer(screening, cluster)
    subset_indices = entry.subsets[np.isin(entry.subsets, cluster.subsets)][:_MAX_ATTRIBUTION_SUBSETS]
    attributions = (
        compute_attributions(explainer, entry.finding.rows[:1], unpack_subset(subset).tolist())[0]
        for subset in screening.subsets[subset_indices]
    )
    return min(
        attributions,
        key=lambda attribution: (
            attribution.cell.variable != cluster.variable,
            not attribution.is_significant,
        ),
    )
