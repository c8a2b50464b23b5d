"""The subsets that figures of scores show, unless the user names others."""

import numpy as np

from ..attribution.ranking import rank_cases
from ..results.minimal import is_minimal
from ..results.result import ScreeningResult
from ..results.subsets import unpack_subset

MAX_LEADING_SUBSETS = 10


def get_main_subset(screening: ScreeningResult) -> tuple[int, ...]:
    """Return the full subset if it was tested; else the most severe case's, or the largest tested one."""
    if screening.full_subset_index is not None and screening.is_subset_tested[screening.full_subset_index]:
        subset_index = screening.full_subset_index
    elif len(rank_cases(screening).rows):
        subset_index = rank_cases(screening).subset[0]
    elif screening.is_subset_tested.any():
        subset_index = int(np.where(screening.is_subset_tested, screening.subset_sizes, 0).argmax())
    else:
        return tuple(range(screening.dataset.scored.without_keys.variable_count))
    return tuple(unpack_subset(screening.subsets[subset_index]).tolist())


def get_leading_subsets(screening: ScreeningResult, method_index: int) -> list[tuple[int, ...]]:
    """Return the subsets on which the method has the most minimal flags, smallest first."""
    method = screening.methods[method_index]
    sizes = screening.subset_sizes
    tested = np.flatnonzero(method.is_tested & screening.is_subset_selected)
    cells = screening.cells.select_method(method_index)
    minimal_counts = np.bincount(cells.subset[is_minimal(screening, cells)], minlength=len(screening.subsets))
    for cluster in method.clusters:  # A cluster counts as one case.
        minimal_counts[cluster.subsets[sizes[cluster.subsets].argmin()]] += 1
    leading = tested[np.lexsort((sizes[tested], -minimal_counts[tested]))[:MAX_LEADING_SUBSETS]]
    leading = leading[np.argsort(sizes[leading], kind="stable")]
    return [tuple(unpack_subset(subset).tolist()) for subset in screening.subsets[leading]]


def get_default_subsets(screening: ScreeningResult, method_name: str) -> list[tuple[int, ...]]:
    """Return every subset on which a table or figure shows the named method's scores by default."""
    subsets = [tuple(range(screening.dataset.scored.without_keys.variable_count)), get_main_subset(screening)]
    for method_index, method in enumerate(screening.methods):
        if method.name == method_name:
            subsets += get_leading_subsets(screening, method_index)
    return list(dict.fromkeys(subsets))
