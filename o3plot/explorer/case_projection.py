"""Per-case projections, for outliers that a plot of their subset would hide.

These are outliers on three or more variables, and outliers in a context (a subject, a series or a group).
"""

import numpy as np

from ..attribution.cell_attribution import Attribution
from ..plots.projections import Projection, choose_projections
from .value_axis import ValueAxis

_BINS_PER_AXIS = 50  # Of the cases in one bin, only the first is serialized.
_RESOLUTION = 10_000  # Positions are quantized to this many steps: integers take half the bytes of floats.
_MAX_CANDIDATES = 9


def build_case_projection(attribution: Attribution, case_indices: np.ndarray) -> dict | None:
    """Return the serialized projection that shows the attributed case, or None if it needs none.

    It plots the attributed value against its prediction or, if that shows little, the same axes as
    `plot_cases`. `case_indices` maps each row to its index on the page, or to -1.
    """
    explainer = attribution.explainer
    if len(explainer.get_scored_variables(attribution.subset)) < 3:
        return None
    if explainer.method.response is not None:
        return None  # The page embeds no values of a response.
    variable = explainer.table.variables[attribution.cell.variable]
    candidates = [
        projection
        for projection in choose_projections(attribution, _MAX_CANDIDATES)
        if projection.series_ids is None  # A context has a separate row in the grid.
    ]
    preferred = (
        projection for projection in candidates if projection.x and projection.x.variable is variable
    )
    return serialize_projection(next(preferred, candidates[0]), case_indices)


def serialize_projection(projection: Projection, case_indices: np.ndarray) -> dict:
    """Return the axes of `projection` and the positions of its cases that are on the page.

    For a context, also return the positions of all its points, without labels. `case_indices` maps each
    row to its index on the page, or to -1.
    """
    series_ids = projection.series_ids
    case_point = projection.case_index
    # Reference rows follow the scored rows, and are not on the page.
    cases = np.append(case_indices, -1)[np.minimum(projection.rows, len(case_indices))]
    is_related = projection.drawn_mask if series_ids is None else series_ids == series_ids[case_point]
    is_outlier = projection.drawn_mask & ~projection.inlier_mask
    points = np.flatnonzero((is_related | is_outlier) & (cases >= 0))
    points = points[np.lexsort((cases[points], points != case_point))]  # This case first, then by rank.

    dimensions = [dimension for dimension in (projection.x, projection.y) if dimension]
    axis_values = [dimension.values[projection.drawn_mask] for dimension in dimensions]
    if series_ids is not None:
        axis_values[-1] = np.append(axis_values[-1], projection.expected)
    axes = [
        ValueAxis(dimension.variable, dimension.scale, values)
        for dimension, values in zip(dimensions, axis_values)
    ]
    positions = np.array([axis.normalize(dimension.values) for axis, dimension in zip(axes, dimensions)])
    points = _thin_points(positions, points)
    expected = axes[-1].normalize(np.array([projection.expected]))[0]
    serialized: dict = {
        "axes": [
            {"name": dimension.label, "scale": dimension.scale.name, **axis.build_marks()}
            for axis, dimension in zip(axes, dimensions)
        ],
        "cases": cases[points],
        "positions": _quantize_positions(positions[:, points]),
        "resolution": _RESOLUTION,
        "expected": None if np.isnan(expected) else round(float(expected), 4),
    }
    if projection.reference_mask is not None:
        reference_points = np.flatnonzero(projection.drawn_mask & projection.reference_mask)
        serialized["reference"] = _quantize_positions(positions[:, _thin_points(positions, reference_points)])
    if series_ids is not None:
        if not projection.is_time_series:
            # Of overlapping tick labels the page draws the first, so those nearest to the case come first.
            serialized["axes"][0]["ticks"].sort(key=lambda tick: abs(tick[0] - positions[0, case_point]))
        serialized["series"] = {
            "positions": _quantize_positions(positions),
            "starts": np.unique(series_ids, return_index=True)[1].tolist(),
            "caseSeries": int(series_ids[case_point]),
            "isTimeSeries": projection.is_time_series,
        }
    return serialized


def _quantize_positions(positions: np.ndarray) -> list[np.ndarray]:
    """Return `positions` (axes x points, from 0 to 1) as one integer array per axis."""
    return list((positions * _RESOLUTION).round().astype(int))


def _thin_points(positions: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the first of `points` (indices into `positions`) in each bin, in their original order."""
    bins = (positions[:, points] * _BINS_PER_AXIS).astype(int)
    _, first_indices = np.unique(bins, axis=1, return_index=True)
    return points[np.sort(first_indices)]
