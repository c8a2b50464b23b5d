"""The attribution of all flags to cells. A case with two wrong values gets two attributions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.caching import memoize
from ..results.cells import FlaggedCells
from ..results.result import ScreeningResult
from ..screening.parameters import EXTREME_Z
from .cell_attribution import Attribution, CellAttribution, attribute_ranking
from .explainer import Explainer, get_explainers, get_formula_subsets
from .ranking import Ranking, rank_cases, rank_flagged


class FlagAttributions(NamedTuple):
    """Each case's first attribution, by descending severity; then the second ones; and so on."""

    attributions: list[Attribution]
    severity: np.ndarray
    cells: FlaggedCells  # the flags that were attributed
    attribution_indices: np.ndarray  # per cell of `cells`: the attribution that accounts for it


@memoize
def get_flag_attributions(screening: ScreeningResult) -> FlagAttributions:
    """Return `attribute_flags` for the selected flags of a finished result."""
    return attribute_flags(
        screening.subsets, screening.cells, get_explainers(screening), rank_cases(screening)
    )


def attribute_flags(
    subsets: np.ndarray, cells: FlaggedCells, explainers: Sequence[Explainer], ranking: Ranking
) -> FlagAttributions:
    """Attribute every flag to a cell. A cell accounts for its case's flags on the subsets that contain it.

    Parameters
    ----------
    subsets : all the subsets
    cells : the flags
    explainers : one per method
    ranking : the cases of `cells`, as `rank_flagged` returns them
    """
    case_count = explainers[0].table.case_count
    attributions: list[Attribution] = []
    severities: list[float] = []
    attribution_indices = np.full(len(cells.row), -1)
    latest_index = np.full(case_count, -1)
    formula_subsets = get_formula_subsets(explainers)
    while len(ranking.rows):
        variables = np.full(case_count, -1)  # With -1, a case's latest attribution takes all its other flags.
        for attribution, severity in zip(attribute_ranking(subsets, explainers, ranking), ranking.severity):
            if latest_index[attribution.row] < 0 or attribution.is_significant:
                latest_index[attribution.row] = len(attributions)
                attributions.append(attribution)
                severities.append(severity)
                if attribution.cell.variable in attribution.subset:
                    variables[attribution.row] = attribution.cell.variable
        remaining = np.flatnonzero(attribution_indices < 0)
        rows = cells.row[remaining]
        is_explained = variables[rows] < 0
        for column in subsets.T:
            is_explained |= column[cells.subset[remaining]] == variables[rows]
        # Each violation has a cell of its own, even if its formula also has another attributed variable.
        chosen_subsets = np.full(case_count, -1)
        chosen_subsets[ranking.rows] = ranking.subset
        subset_indices = cells.subset[remaining]
        is_explained &= ~np.isin(subset_indices, formula_subsets) | (subset_indices == chosen_subsets[rows])
        attribution_indices[remaining[is_explained]] = latest_index[rows[is_explained]]
        if is_explained.all():
            break
        ranking = rank_flagged(subsets, cells.select(remaining[~is_explained]), explainers)
    return FlagAttributions(attributions, np.array(severities), cells, attribution_indices)


def get_signed_residual(cell: CellAttribution) -> float:
    """Return the marginal z if it is extreme, else the conditional z. Zero becomes NaN, as callers divide."""
    residual = cell.z if abs(cell.z) >= EXTREME_Z else cell.conditional_z
    return float(np.nan_to_num(residual)) or np.nan
