"""Point masses: values so common that they stand for "none", such as the zeros of a garage's area."""

import numpy as np

from ..dataset.gross_errors import get_valid_columns
from ..detectors.base import MIN_CASES, PointMass
from ..stats.scales import find_point_mass, sort_observed
from .state import State


def record_point_masses(state: State) -> State:
    """Record each group's point masses, which `Robust` masks in its fits, for the later steps and reports."""
    table = state.dataset.scored
    training_columns = get_valid_columns(state.dataset.training)
    scored_columns = state.get_unscored_cells().apply(table)
    point_masses = []
    for rows, training_rows in state.dataset.iter_strata():
        if len(training_rows) < MIN_CASES:
            continue
        group = int(table.get_strata()[rows[0]])
        for index in table.numeric_indices.tolist():
            value = find_point_mass(sort_observed(training_columns[index].take(training_rows)))
            if not np.isnan(value):
                case_count = int(np.count_nonzero(scored_columns[index, rows] == value))
                point_masses.append((group, PointMass(index, value, case_count)))
    return state.update_method(point_masses=tuple(point_masses))
