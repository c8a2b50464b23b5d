"""The grid search for neighbour distances, compared with SciPy's k-d tree."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from o3plot._utils.jit import compile_fastmath_kernel
from o3plot.detectors.kernels.knn_grid import (
    build_neighbor_grid,
    compute_knn_distances,
    find_largest_knn_distances,
)


@compile_fastmath_kernel
def search_grid(x, squared_norms, new, new_squared_norms, threshold):
    """Return the most isolated cases of `x`, and the neighbour distances of the cases `new`."""
    grid = build_neighbor_grid(x, squared_norms)
    largest = find_largest_knn_distances(grid, squared_norms, 1e-4, 41)
    return largest, compute_knn_distances(grid, new, new_squared_norms, threshold)


@pytest.mark.parametrize("n", [41, 700, 20_000])
@pytest.mark.parametrize("k", [2, 3, 4])
@pytest.mark.parametrize("shape", ["gaussian", "heavy", "shell", "rounded"])
def test_knn_distances_match_a_kd_tree(shape, k, n):
    rng = np.random.default_rng(n + k)
    x = rng.standard_t(2 if shape == "heavy" else 1000, (k, n))
    if shape == "shell":  # On both sides of the grid's inner radius, with a few cases inside.
        x[:, 5:] *= rng.normal(3, 0.3, n - 5) / np.linalg.norm(x[:, 5:], axis=0)
    if shape == "rounded":
        x = x.round(1)
    new = rng.normal(0, 2, (k, 200))
    tree = cKDTree(x.T)
    (top, rows), knn_distances = search_grid(x, (x**2).sum(axis=0), new, (new**2).sum(axis=0), 0.3)
    expected = tree.query(x.T, 5)[0][:, 4] ** 2
    assert top == pytest.approx(np.sort(expected)[::-1][:41], rel=1e-4)
    assert expected[rows] == pytest.approx(top, rel=1e-4)
    fourth_distance = tree.query(new.T, 4)[0][:, 3]
    assert (fourth_distance > 0.3).any()
    assert knn_distances[fourth_distance > 0.3] == pytest.approx(
        fourth_distance[fourth_distance > 0.3], rel=1e-4
    )
    assert (knn_distances[fourth_distance <= 0.3] <= 0.3).all()
