"""Neighbour distances for HDoutliers, from a k-d tree with wide, vectorised leaves.

Squares are summed in column order without fused operations: the CRAN rule depends on the last bit.
"""

import numpy as np

from ..._utils.jit import compile_kernel, register_helper
from . import uint64

MAX_LEAF_SIZE = 64
_LANES = 32  # Leaves are scanned in whole vectors, so the arrays are padded by this much.
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))
_INDEX_MASK = uint64(2**32 - 1)


def compute_neighbor_distances(
    x: np.ndarray, radius: float, dense_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each distinct point's neighbour distance and multiplicity, and each case's point index.

    The distance is to the nearest point beyond `radius`. It is `radius` itself if there is none, or if
    `dense_count` other cases lie within it. `x` is variables x cases, with values in [0, 1].
    """
    k, n = x.shape
    bits = x.view(np.uint64)
    keys = np.zeros(n, np.uint64)
    _hash_cases(bits, keys)
    keys.sort()
    # NumPy allocates the large arrays, because it asks for huge pages.
    points = np.empty((k + 2, n + _LANES))
    counts = np.empty((2, n), np.int64)
    distance = np.empty(n)
    point_count = _compute_distances(x, keys, radius, dense_count, points, counts, distance)
    return distance[:point_count], counts[1, :point_count], counts[0]


@compile_kernel
def _compute_distances(
    x: np.ndarray,
    keys: np.ndarray,
    radius: float,
    dense_count: int,
    points: np.ndarray,
    counts: np.ndarray,
    distance: np.ndarray,
) -> int:
    """Merge duplicate cases into points, compute their neighbour distances, and return their count.

    Parameters
    ----------
    x, radius, dense_count : As for `compute_neighbor_distances`.
    keys : The sorted keys from `_hash_cases`.
    points : Scratch space, (variables + 2) x (cases + `_LANES`).
    counts : Receives each case's point index in row 0, and each point's multiplicity in row 1.
    distance : Receives each point's distance.
    """
    k = len(x)
    point_index = counts[0]
    multiplicity = counts[1]
    _find_first_duplicates(x, keys, point_index)
    # Two extra rows are permuted with the coordinates: each point's multiplicity and its index.
    m = 0
    for i in range(len(point_index)):
        if point_index[i] == i:
            for c in range(k):
                points[c, m] = x[c, i]
            point_index[i] = m
            multiplicity[m] = 0
            points[k + 1, m] = m
            m += 1
        else:
            point_index[i] = point_index[point_index[i]]
        multiplicity[point_index[i]] += 1
    for i in range(m):
        points[k, i] = multiplicity[i]
    for c in range(k + 1):
        points[c, m : m + _LANES] = np.inf if c < k else 0.0
    nodes, planes = _build_tree(points, m)
    _search_neighbors(
        points, nodes, planes, _compute_bounding_boxes(points, nodes), radius, dense_count, distance
    )
    return m


@compile_kernel
def _hash_cases(bits: np.ndarray, keys: np.ndarray) -> None:
    """Write each case's key to `keys`: a hash of its `bits` in the upper half, and its index in the lower."""
    for c in range(len(bits)):
        for i in range(len(keys)):
            value = keys[i] ^ (bits[c, i] << uint64(1))  # without the sign, so that -0.0 is 0.0
            keys[i] = (value ^ (value >> uint64(31))) * uint64(0x9E3779B97F4A7C15)
    for i in range(len(keys)):
        keys[i] = keys[i] & ~_INDEX_MASK | uint64(i)


@register_helper
def _find_first_duplicates(x: np.ndarray, keys: np.ndarray, first: np.ndarray) -> None:
    """Write the index of each case's first duplicate to `first`. Duplicates are adjacent in `keys`."""
    for i in range(len(keys)):
        first[i] = i
    start = 0
    for j in range(1, len(keys)):
        if keys[j] ^ keys[start] > _INDEX_MASK:
            start = j
            continue
        case = keys[j] & _INDEX_MASK
        for earlier in range(start, j):
            other = keys[earlier] & _INDEX_MASK
            is_equal = True
            for c in range(len(x)):
                is_equal &= x[c, case] == x[c, other]
            if is_equal:
                first[case] = other
                break


START, STOP, CHILD, PARENT, AXIS = range(5)  # A node's fields. Its children are CHILD and CHILD + 1.


@compile_kernel
def _build_tree(points: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Reorder the first `m` of `points` into a tree, and return its nodes and their splitting planes.

    Each node is split at the mean of the variable with the largest spread in a sample of its points.
    """
    k = len(points) - 2
    nodes = np.empty((2 * m, 5), np.int64)
    planes = np.empty(2 * m)
    nodes[0, START] = 0
    nodes[0, STOP] = m
    nodes[0, PARENT] = 0
    misplaced = np.empty((2, m + 1), np.uint64)
    stack = np.empty(m + 1, np.int64)  # Depth first, so that a branch is finished while it is in the cache.
    stack[0] = 0
    stack_size = 1
    node_count = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        start = nodes[node, START]
        stop = nodes[node, STOP]
        nodes[node, CHILD] = 0
        if stop - start > MAX_LEAF_SIZE:
            stride = (stop - start) // 24
            axis = 0
            max_spread = -1.0
            plane = 0.0
            for c in range(k):
                low = 1.0
                high = 0.0
                mean = 0.0
                spread = 0.0
                for t in range(24):
                    value = points[c, start + t * stride]
                    low = min(low, value)
                    high = max(high, value)
                    mean = mean + value / 24
                for t in range(24):
                    spread += abs(points[c, start + t * stride] - mean)
                if high > low and spread > max_spread:
                    axis = c
                    max_spread = spread
                    plane = mean if low <= mean < high else low
            middle = start
            for i in range(uint64(start), uint64(stop)):
                middle += points[axis, i] <= plane
            # List the points on the wrong side, without branching, and swap them in pairs.
            misplaced_count = 0
            for i in range(uint64(start), uint64(middle)):
                misplaced[0, uint64(misplaced_count)] = i
                misplaced_count += points[axis, i] > plane
            misplaced_count = 0
            for i in range(uint64(middle), uint64(stop)):
                misplaced[1, uint64(misplaced_count)] = i
                misplaced_count += points[axis, i] <= plane
            for c in range(k + 2):
                for t in range(misplaced_count):
                    a = misplaced[0, t]
                    b = misplaced[1, t]
                    points[c, a], points[c, b] = points[c, b], points[c, a]
            nodes[node, CHILD] = node_count
            nodes[node, AXIS] = axis
            planes[node] = plane
            nodes[node_count, START] = start
            nodes[node_count, STOP] = middle
            nodes[node_count, PARENT] = node
            nodes[node_count + 1, START] = middle
            nodes[node_count + 1, STOP] = stop
            nodes[node_count + 1, PARENT] = node
            stack[stack_size] = node_count + 1
            stack[stack_size + 1] = node_count
            node_count = node_count + 2
            stack_size = stack_size + 2
    return nodes[:node_count], planes


@compile_kernel
def _compute_bounding_boxes(points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the bounding box of each node's points, as nodes x variables x (low, high)."""
    k = len(points) - 2
    boxes = np.empty((len(nodes), k, 2))
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        for c in range(k):
            if child:
                low = min(boxes[child, c, 0], boxes[child + 1, c, 0])
                high = max(boxes[child, c, 1], boxes[child + 1, c, 1])
            else:
                low = 1.0
                high = 0.0
                for i in range(uint64(nodes[node, START]), uint64(nodes[node, STOP])):
                    low = min(low, points[c, i])
                    high = max(high, points[c, i])
            boxes[node, c, 0] = low
            boxes[node, c, 1] = high
    return boxes


@compile_kernel
def _search_neighbors(
    points: np.ndarray,
    nodes: np.ndarray,
    planes: np.ndarray,
    boxes: np.ndarray,
    radius: float,
    dense_count: int,
    distance: np.ndarray,
) -> None:
    """Search outwards from each point's leaf, stopping once `dense_count` cases lie within `radius`.

    Parameters
    ----------
    points, nodes, planes : The tree from `_build_tree`.
    boxes : Its bounding boxes.
    radius, dense_count : As for `compute_neighbor_distances`.
    distance : Receives each point's distance, at its index before the tree was built.
    """
    k = len(points) - 2
    stack = np.empty(len(nodes), np.int64)
    multiplicity = points[k].view(np.int64)
    for i in range(nodes[0, STOP]):
        multiplicity[i] = points[k, i]
    # Non-negative floats order like their bits, and minima of integers vectorise.
    squared_distances = np.empty(MAX_LEAF_SIZE)
    bits = squared_distances.view(np.int64)
    squared_distances[0] = radius * radius
    limit = bits[0]
    for leaf in range(len(nodes)):
        if nodes[leaf, CHILD]:
            continue
        for i in range(uint64(nodes[leaf, START]), uint64(nodes[leaf, STOP])):
            best = np.inf
            best_bits = _INFINITY_BITS
            near_count = -multiplicity[i]
            stack[0] = leaf
            stack_size = 1
            ancestor = leaf
            while near_count < dense_count and (stack_size or ancestor):
                if not stack_size:
                    parent = nodes[ancestor, PARENT]
                    if (points[nodes[parent, AXIS], i] - planes[parent]) ** 2 < best:
                        stack[0] = 2 * nodes[parent, CHILD] + 1 - ancestor
                        stack_size = 1
                    ancestor = parent
                    continue
                stack_size -= 1
                node = uint64(stack[stack_size])
                box_distance = 0.0
                for c in range(k):
                    value = points[c, i]
                    box_distance += (min(max(value, boxes[node, c, 0]), boxes[node, c, 1]) - value) ** 2
                if box_distance >= best:
                    continue
                child = nodes[node, CHILD]
                if child:
                    side = points[nodes[node, AXIS], i] > planes[node]
                    stack[stack_size] = child + 1 - side
                    stack[stack_size + 1] = child + side
                    stack_size += 2
                    continue
                start = uint64(nodes[node, START])
                size = uint64(nodes[node, STOP] - nodes[node, START])
                lanes = (size + uint64(_LANES - 1)) // uint64(_LANES) * uint64(_LANES)
                value = points[0, i]
                for t in range(lanes):
                    squared_distances[t] = (points[0, start + t] - value) ** 2
                for c in range(1, k):
                    value = points[uint64(c), i]
                    for t in range(lanes):
                        squared_distances[t] += (points[uint64(c), start + t] - value) ** 2
                for t in range(lanes):
                    is_within = bits[t] <= limit
                    near_count += multiplicity[start + t] * (is_within & (t < size))
                    best_bits = min(best_bits, _INFINITY_BITS if is_within else bits[t])
                bits[0] = best_bits
                best = squared_distances[0]
            distance[int(points[k + 1, i])] = (
                radius if near_count >= dense_count or best == np.inf else np.sqrt(best)
            )
