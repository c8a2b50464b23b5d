"""The k-nearest-neighbour distances of whitened cases, in up to four variables.

Sorting by grid cell puts near cases in adjacent columns, so most searches end early. `squared_norms` is
always the cases' squared distances from the origin.
"""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from ..._utils.jit import register_fastmath_helper
from ...screening.parameters import MAX_ISOLATION_VARIABLES, NEIGHBOR_RANK
from . import int64, uint64
from .order_statistics import select_kth

CASES_PER_CELL = 6  # on average
MAX_CELL_COUNT = 4096.0  # With more, the counting sort would miss the CPU cache.
# Times log(n): the inner radius, in standard deviations, at which the search is fastest.
INNER_RADIUS_FACTOR = 0.27
BLOCK_SIZE = 32  # The search compares a case with this many at a time.
MAX_COORDINATE = 1e18  # Coordinates are clipped to this, so that their squares fit in single precision.
DUPLICATE_TOLERANCE = 1e-12  # times a case's squared norm: nearer cases differ only by float32 rounding


class NeighborGrid(NamedTuple):
    """Cases sorted by grid cell, with those within `inner_radius` first so that far cases can skip them."""

    points: np.ndarray  # float32, MAX_ISOLATION_VARIABLES x (cases + BLOCK_SIZE), padded with infinity
    case_columns: np.ndarray  # each case's column in `points`
    cells_per_axis: int
    cell_ends: np.ndarray  # the column at which each cell ends
    inner_radius: float
    inner_count: int  # the number of cases within `inner_radius` of the origin


@register_fastmath_helper
def build_neighbor_grid(whitened: np.ndarray, squared_norms: np.ndarray) -> NeighborGrid:
    """Sort the cases of `whitened` (variables x cases, possibly none) into a grid."""
    k, n = whitened.shape
    cells_per_axis = int64(exp(log(min(max(n / CASES_PER_CELL, 1.0), MAX_CELL_COUNT)) / k) + 0.5)
    cell_count = 1
    for _ in range(k):
        cell_count *= cells_per_axis
    inner_radius = INNER_RADIUS_FACTOR * log(max(n, 1))
    columns = _assign_cells(whitened, squared_norms, cells_per_axis, inner_radius)
    cell_ends = np.zeros(2 * cell_count + 1, np.uint32)
    for i in range(n):
        cell_ends[columns[i] + uint64(1)] += 1
    for cell in range(2 * cell_count):
        cell_ends[cell + 1] += cell_ends[cell]
    for i in range(n):  # A counting sort: each cell's start moves on to its end.
        cell = columns[i]
        columns[i] = cell_ends[cell]
        cell_ends[cell] += 1
    points = np.empty((MAX_ISOLATION_VARIABLES, n + BLOCK_SIZE), np.float32)
    for a in range(MAX_ISOLATION_VARIABLES):
        for i in range(n if a < k else 0):
            points[a, columns[i]] = _clip_coordinate(whitened[a, i])
        for i in range(n if a < k else 0, n + BLOCK_SIZE):
            points[a, i] = 0.0 if i < n else np.inf
    return NeighborGrid(
        points, columns, cells_per_axis, cell_ends, inner_radius, int64(cell_ends[cell_count - 1])
    )


@register_fastmath_helper
def find_largest_knn_distances(
    grid: NeighborGrid, squared_norms: np.ndarray, floor: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the most isolated of the grid's cases.

    Parameters
    ----------
    grid, squared_norms : The grid, and the squared norms of its cases.
    floor : A lower bound on the squared distances of interest.
    count : The number of cases to return.

    Returns
    -------
    top, rows : The largest squared neighbour distances, descending, and their cases. If too few exceed
        `floor`, the rest are `floor` and -1.
    """
    points = grid.points
    columns = grid.case_columns
    n = len(squared_norms)
    top = np.empty(count)
    rows = np.empty(count, np.int64)
    last = count - 1
    for rank in range(count):
        top[rank] = floor
        rows[rank] = -1
    bounds = _compute_upper_bounds(points, n)
    outer_limit = select_kth(squared_norms, n - count)
    point = np.empty(MAX_ISOLATION_VARIABLES, np.float32)
    nearest = np.empty(NEIGHBOR_RANK + 1 + BLOCK_SIZE, np.float32)
    for phase in range(2):  # The outermost cases go first, because they raise the pruning threshold fastest.
        for case in range(n):
            if (squared_norms[case] < outer_limit) if phase == 0 else (bounds[columns[case]] <= top[last]):
                continue
            column = int64(columns[case])
            rank = last
            for a in range(MAX_ISOLATION_VARIABLES):
                point[a] = points[a, column]
            bounds[column] = 0.0
            clearance = sqrt(squared_norms[case]) - grid.inner_radius
            if _search_neighbors(points, grid.inner_count, point, clearance, column, top[last], nearest):
                knn_distance = nearest[NEIGHBOR_RANK]  # The nearest of all is the case itself.
                while rank and knn_distance > top[rank - 1]:
                    top[rank] = top[rank - 1]
                    rows[rank] = rows[rank - 1]
                    rank -= 1
                top[rank] = knn_distance
                rows[rank] = case
    return top, rows


@register_fastmath_helper
def compute_knn_distances(
    grid: NeighborGrid, whitened: np.ndarray, squared_norms: np.ndarray, threshold: float
) -> np.ndarray:
    """Return the distance from each of a set of cases to its `NEIGHBOR_RANK`-th neighbour in the grid.

    If the grid holds cases with the same values, one of them is taken to be the case itself.

    Parameters
    ----------
    grid : The training cases.
    whitened, squared_norms : The cases to score, and their squared norms.
    threshold : Most distances below this are returned as 0, which saves time.
    """
    cells = _assign_cells(whitened, squared_norms, grid.cells_per_axis, grid.inner_radius)
    knn_distances = np.zeros(len(squared_norms))
    point = np.zeros(MAX_ISOLATION_VARIABLES, np.float32)
    nearest = np.empty(NEIGHBOR_RANK + 1 + BLOCK_SIZE, np.float32)
    for case in range(len(squared_norms)):
        for a in range(len(whitened)):
            point[a] = _clip_coordinate(whitened[a, case])
        column = max(int64(grid.cell_ends[cells[case]]) - 1, 0)
        clearance = sqrt(squared_norms[case]) - grid.inner_radius
        if _search_neighbors(
            grid.points, grid.inner_count, point, clearance, column, threshold * threshold, nearest
        ):
            squared_norm = min(squared_norms[case], MAX_COORDINATE * MAX_COORDINATE)
            is_in_grid = nearest[0] <= DUPLICATE_TOLERANCE * (1 + squared_norm)
            rank = NEIGHBOR_RANK if is_in_grid else NEIGHBOR_RANK - 1
            knn_distances[case] = sqrt(np.float64(nearest[rank]))
    return knn_distances


@register_fastmath_helper
def _clip_coordinate(value: float) -> np.float32:
    """Convert `value` to single precision, clipped to plus or minus `MAX_COORDINATE`."""
    return np.float32(min(max(value, -MAX_COORDINATE), MAX_COORDINATE))


@register_fastmath_helper
def _assign_cells(
    whitened: np.ndarray, squared_norms: np.ndarray, cells_per_axis: int, inner_radius: float
) -> np.ndarray:
    """Return the grid cell of each case. Cells within `inner_radius` are numbered before the others.

    Parameters
    ----------
    whitened, squared_norms : The cases, and their squared norms.
    cells_per_axis, inner_radius : As in `NeighborGrid`.
    """
    k, n = whitened.shape
    cells = np.empty(n, np.uint32)
    for i in range(n):
        cells[i] = squared_norms[i] > inner_radius * inner_radius
    for a in range(k):
        for i in range(n):
            value = _clip_coordinate(whitened[a, i])
            # About uniform for Gaussian values.
            quantile = 0.5 + 0.499 * (value / sqrt(np.float32(1.5) + value * value))
            cells[i] = cells[i] * cells_per_axis + np.int32(quantile * cells_per_axis)
    return cells


@register_fastmath_helper
def _compute_upper_bounds(points: np.ndarray, n: int) -> np.ndarray:
    """Return an upper bound on the squared neighbour distance of each of the first `n` columns of `points`.

    The adjacent columns form `NEIGHBOR_RANK` groups of four, and the nearest in each group is one neighbour.
    """
    bounds = np.empty(n, np.float32)
    half_window = 2 * NEIGHBOR_RANK
    for i in range(half_window):
        bounds[i] = bounds[n - 1 - i] = np.inf
    for first in range(uint64(n - 2 * half_window)):
        i = first + uint64(half_window)
        bound = np.float32(0)
        for group in range(NEIGHBOR_RANK):
            group_min = np.float32(np.inf)
            for member in range(4):
                # The last term of the shift skips the case itself.
                shift = group + NEIGHBOR_RANK * member + member // 2
                squared_distance = np.float32(0)
                for a in range(MAX_ISOLATION_VARIABLES):
                    difference = points[a, i] - points[a, first + uint64(shift)]
                    squared_distance += difference * difference
                group_min = min(group_min, squared_distance)
            bound = max(bound, group_min)
        bounds[i] = bound
    return bounds


@register_fastmath_helper
def _search_neighbors(
    points: np.ndarray,
    inner_count: int,
    point: np.ndarray,
    clearance: float,
    column: int,
    threshold: float,
    nearest: np.ndarray,
) -> bool:
    """Find the `NEIGHBOR_RANK` + 1 smallest squared distances from `point` to the grid's cases.

    Return True if the last of them exceeds `threshold`. Otherwise stop early and return False.

    Parameters
    ----------
    points, inner_count : As in `NeighborGrid`.
    point : The coordinates to search from.
    clearance : A lower bound on its distance from any inner case.
    column : The column of `points` from which the search proceeds outwards.
    threshold : A squared distance.
    nearest : Receives the distances, ascending. Its last `BLOCK_SIZE` entries are scratch space.
    """
    y0 = point[0]
    y1 = point[1]
    y2 = point[2]
    y3 = point[3]
    n = points.shape[1] - BLOCK_SIZE
    block_distances = nearest[NEIGHBOR_RANK + 1 :]
    threshold32 = np.float32(threshold)
    for rank in range(NEIGHBOR_RANK + 1):
        nearest[rank] = np.inf
    low = high = column // BLOCK_SIZE * BLOCK_SIZE + BLOCK_SIZE
    close_count = 0
    while True:
        best = nearest[NEIGHBOR_RANK]
        can_descend = low > (inner_count if clearance * abs(clearance) > best else 0)
        if can_descend and (high >= n or column - low < high - column):
            low -= BLOCK_SIZE
            start = uint64(low)
        elif high < n:
            start = uint64(high)
            high += BLOCK_SIZE
        else:
            return best > threshold
        better_count = np.int32(0)
        within_count = np.int32(0)
        for t in range(uint64(len(block_distances))):
            a = points[0, start + t] - y0
            b = points[1, start + t] - y1
            c = points[2, start + t] - y2
            e = points[3, start + t] - y3
            block_distances[t] = distance = a * a + b * b + c * c + e * e
            within_count = np.int32(within_count + (distance <= threshold32))
            better_count = np.int32(better_count + (distance < best))
        close_count += int64(within_count)
        if close_count > NEIGHBOR_RANK:
            return False
        # Inserting every distance is faster than testing each.
        for t in range(BLOCK_SIZE if better_count else 0):
            distance = block_distances[t]
            for rank in range(NEIGHBOR_RANK + 1):
                current = nearest[rank]
                nearest[rank] = current if current < distance else distance
                distance = current if current > distance else distance
