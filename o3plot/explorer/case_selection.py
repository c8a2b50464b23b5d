"""Selection of the cases that the page embeds, and the status text of those that it does not rank."""

import numpy as np

from .._utils.formatting import format_count
from ..attribution.explainer import get_explainers
from ..attribution.ranking import rank_cases
from ..dataset.dataset import Dataset
from ..plots.clusters import ClusterEntry, get_cluster_entries, interleave_clusters
from ..plots.o3.grid import find_highlighted_rows, select_agreed_cells
from ..plots.options import FigureOptions
from ..report.frames import rank_nearest_cases
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_unflagged_status
from ..stats.grouping import group_equal_rows
from .level_filters import MAX_PAGE_CELLS

MAX_EXPLAINED_CASES = 300
MAX_LISTED_CLUSTERS = 50
NEAREST_CASE_COUNT = 5
# The sample of unlisted cases must show the shape of the data while the page stays fast and small.
MAX_CASES_PER_GROUP = 2000
MAX_SAMPLED_CASES = 10_000
MIN_SAMPLED_CASES = 200
MAX_PLOTTED_VALUES = 150_000
_MAX_RANKING_VARIABLES = 12  # in the distance that ranks the cases for sampling
_STATUS_TEXTS = {
    CellStatus.CLEAR: "It is not flagged on any subset that tested it.",
    CellStatus.NOT_FLAGGED: "It is not among the imported flags.",
    CellStatus.APART: "It is not flagged, but lies apart: it is one of a batch.",
    CellStatus.NOT_TESTED: "It was not tested on any subset.",
    CellStatus.NOT_SELECTED: "It is flagged, but not in this selection.",
}


class ListedCases:
    """The cases that the page explains: the most severe first, then any unranked highlighted cases.

    A cluster is represented, in the list and in the grid, by its most severe case that has no grid column.
    `clusters` maps the row of that case to the cluster.
    """

    def __init__(self, screening: ScreeningResult, statuses: np.ndarray, options: FigureOptions) -> None:
        has_flags = np.isin(statuses, [CellStatus.FLAGGED, CellStatus.NOT_SELECTED]).any()
        has_outliers = has_flags or screening.clusters
        # With no flag and no cluster, the cases nearest to the cutoff are ranked instead.
        self.is_nearest_only = not has_outliers and get_unflagged_status(screening) == CellStatus.CLEAR
        if self.is_nearest_only:
            self.ranking = rank_nearest_cases(screening, NEAREST_CASE_COUNT)
        else:
            ranking = rank_cases(screening)
            agreed_cells = select_agreed_cells(screening, options["min_methods"])
            self.ranking = ranking.select(np.isin(ranking.rows, agreed_cells.row))
        self.highlighted_rows = find_highlighted_rows(screening, options)

        self.clusters: dict[int, ClusterEntry] = {}
        if options["min_methods"] == 1:
            is_available = statuses == CellStatus.APART
            is_available[self.highlighted_rows] = False
            for cluster in get_cluster_entries(screening)[:MAX_LISTED_CLUSTERS]:
                candidate_rows = cluster.finding.rows[is_available[cluster.finding.rows]]
                if len(candidate_rows):
                    row = int(candidate_rows[0])
                    is_available[row] = False
                    self.clusters[row] = cluster

        ranked_rows = self.ranking.rows
        cluster_rows = {cluster.label: row for row, cluster in self.clusters.items()}
        entries = interleave_clusters(
            ranked_rows[:MAX_EXPLAINED_CASES].tolist(), list(self.clusters.values())
        )
        rows = [cluster_rows[entry.label] if isinstance(entry, ClusterEntry) else entry for entry in entries]
        rows += [*ranked_rows[np.isin(ranked_rows, self.highlighted_rows)].tolist(), *self.highlighted_rows]
        self.rows = np.array(list(dict.fromkeys(rows)), np.intp)


def sample_unlisted_cases(
    screening: ScreeningResult, listed_rows: np.ndarray, flag_counts: np.ndarray, variables: list[int]
) -> np.ndarray:
    """Return the rows of the unlisted cases, or of a random sample drawn round-robin from the groups.

    The sampling probability is inversely proportional to a case's rank, from the most extreme, so a point
    cloud is complete at its edge and thinned at its center. With uniform sampling, the listed cases would
    appear as a separate cluster.

    Parameters
    ----------
    screening : the result to sample from.
    listed_rows : the rows to exclude.
    flag_counts : per case, the number of flagged cells that it adds to the page.
    variables : the indices of the plotted variables.
    """
    table = screening.dataset.scored
    strata = table.get_strata()
    rng = np.random.default_rng(0)
    max_count = int(
        np.clip(MAX_PLOTTED_VALUES // max(len(variables), 1), MIN_SAMPLED_CASES, MAX_SAMPLED_CASES)
    )
    numeric_variables = [j for j in variables if not table.is_category[j]][:_MAX_RANKING_VARIABLES]
    runs = [run for method in screening.methods for run in method.runs]
    max_severity = np.max([run.max_severity.severity for run in runs], axis=0)
    distance = rng.random(table.case_count)  # breaks ties among cases without a severity
    if numeric_variables and table.case_count > min(max_count, MAX_CASES_PER_GROUP):
        grouped_rows = np.flatnonzero(strata >= 0)
        distance[grouped_rows] = get_explainers(screening)[0].compute_severity(
            grouped_rows, numeric_variables
        )
    ranked_rows = np.lexsort((-distance, -max_severity, screening.inlier_mask))
    sampling_keys = rng.random(table.case_count) * np.arange(1, table.case_count + 1)
    rows = ranked_rows[np.argsort(sampling_keys, kind="stable")]
    rows = rows[~np.isin(rows, listed_rows)]

    index_in_group = np.zeros(len(rows), np.intp)
    for indices in group_equal_rows(strata[rows, None]):
        index_in_group[indices] = np.arange(len(indices))
    sample_size = min(int(np.count_nonzero(index_in_group < MAX_CASES_PER_GROUP)), max_count)
    rows = rows[np.argsort(index_in_group, kind="stable")[:sample_size]]
    return np.sort(rows[np.cumsum(flag_counts[rows]) <= MAX_PAGE_CELLS])


def describe_unlisted_cases(
    screening: ScreeningResult, statuses: np.ndarray, listed: ListedCases, rows: np.ndarray
) -> list[str]:
    """Return, for each of `rows`, a sentence that says why the case is not in the ranked list.

    The page ignores the sentences of the cases that are in the list.

    Parameters
    ----------
    screening : the result that the page shows.
    statuses : the `CellStatus` of every case of the table.
    listed : the cases that the page explains.
    rows : the cases to describe.
    """
    has_masked_cell = screening.dataset.mask.to_case_mask(len(statuses))
    sentences = []
    for row, is_ranked in zip(rows.tolist(), np.isin(rows, listed.ranking.rows)):
        if statuses[row] == CellStatus.FLAGGED:
            if is_ranked:
                reason = f"the page explains only the {MAX_EXPLAINED_CASES} worst cases"
            else:
                reason = "by too few methods to be listed"
            subset_count = format_count(screening.case_counts[row], "subset")
            sentences.append(f"It is flagged on {subset_count}, but {reason}.")
        elif statuses[row] == CellStatus.NOT_TESTED and has_masked_cell[row]:
            sentences.append("It is not flagged, but has a value that was set aside, and so not tested.")
        else:
            sentences.append(_STATUS_TEXTS[statuses[row]])
    return sentences


def format_label_note(dataset: Dataset) -> str:
    """Return the note for case labels that are, or end in, a row number. Other labels need none."""
    if dataset.labels.is_positional:
        return "Cases are named by their row, counted from 0."
    if dataset.labels.index.is_unique:
        return ""
    return "A label that cases share is followed by the row, counted from 0."
