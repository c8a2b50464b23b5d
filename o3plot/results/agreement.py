"""Flag counts per method, and the agreement between methods."""

from itertools import combinations

import numpy as np
import pandas as pd

from ..detectors.base import is_tested_status
from .coverage import find_testing_methods
from .result import ScreeningResult


def build_methods_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return the counts of flagged cases, flags and subsets, with one row per method and level."""
    records = []
    for method in screening.methods:
        for run in method.runs:
            case_count = np.count_nonzero(np.bincount(run.flags.row))
            subset_count = np.count_nonzero(np.bincount(run.flags.subset))
            tested_count = None
            if not screening.is_imported:
                tested_count = np.sum(is_tested_status(run.status) & screening.is_subset_selected)
            flag_count = len(run.flags.row)
            records.append((method.name, run.level, case_count, flag_count, subset_count, tested_count))
    columns = ["detector", "alpha", "cases", "flags", "subsets", "subsets_tested"]
    return pd.DataFrame(records, columns=columns).set_index("detector")


def build_agreement_frame(screening: ScreeningResult) -> pd.DataFrame:
    """Return the Jaccard index of the flags of each pair of methods, over the cells that both tested."""
    names = pd.Index([method.name for method in screening.methods], name="detector")
    is_flagged = screening.cells.levels > 0
    jaccard = np.diag(np.where(is_flagged.any(axis=0), 1.0, np.nan))
    is_tested = find_testing_methods(screening) if len(names) > 1 else is_flagged
    for i, j in combinations(range(len(names)), 2):
        first, second = is_flagged[is_tested[:, i] & is_tested[:, j]][:, [i, j]].T
        union_size = np.count_nonzero(first | second)
        jaccard[i, j] = np.count_nonzero(first & second) / union_size if union_size else np.nan
        jaccard[j, i] = jaccard[i, j]
    return pd.DataFrame(jaccard, names, names)
