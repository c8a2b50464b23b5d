"""A depth-first traversal of subsets, for Mahalanobis and Cook's distances.

Adding a variable adds its squared, normalised residual on the previous variables to every case's leverage.
Residuals are stored per depth, so a subset that extends the previous one costs O(n).
"""

from typing import NamedTuple

import numpy as np

from ..._utils.jit import compile_fastmath_kernel, register_fastmath_helper, register_helper
from ..base import Status
from . import int64, uint64
from .scatter_matrix import allocate_workspace, compute_mahalanobis

# A variable is dependent if less than this fraction of its variance is unexplained.
COLLINEARITY_TOLERANCE = 1e-12
FIXED_INDEX, PER_CASE_INDEX, PER_MEAN_INDEX, MIN_CASES_INDEX = range(4)  # as in `CutoffTerms`
# A key is the bit pattern of score / cut-off, with these low bits set to the subset index's complement.
# So one vectorised maximum keeps a case's highest severity and the first subset that has it.
SUBSET_TAG_MASK = 2**32 - 1
_MAX_LEVERAGE = 1 - 1e-10  # Above this, the closed form of Cook's distance is mostly rounding error.


class TraversalResult(NamedTuple):
    """The output arrays of `traverse_subsets`, indexed by each subset's row in the batch."""

    status: np.ndarray  # levels x subsets
    cutoffs: np.ndarray  # levels x subsets; NaN if not tested
    ranks: np.ndarray
    keys: np.ndarray  # levels x cases


@compile_fastmath_kernel
def traverse_subsets(
    columns: np.ndarray,
    has_missing: np.ndarray,
    subsets: np.ndarray,
    order: np.ndarray,
    pattern_hashes: np.ndarray,
    terms: np.ndarray,
    keep_all: bool,
    result: TraversalResult,
    cells: np.ndarray,
    scores: np.ndarray,
    residuals: np.ndarray,
    cooks: np.ndarray | None,
) -> tuple[int, int]:
    """Score subsets until `scores` is nearly full. Return the numbers of subsets scored and cells written.

    Parameters
    ----------
    columns : The values, variables x n cases. For Cook's distance, the last variable is the response.
    has_missing : Whether each variable may have a missing value.
    subsets, order : Rows of variable indices padded with -1, and the rows to visit, in order.
    pattern_hashes : One per subset. Subsets with equal hashes have the same complete cases.
    terms : The `CutoffTerms`, levels x ranks x 4.
    keep_all : Whether to write every cell, or only those that reach a cut-off.
    result : Receives each subset's status, cut-offs and rank, and each case's maximum key.
    cells, scores : Receive each cell's subset and row (2 x cells), and its score.
    residuals : Scratch space, layers x variables x n. The last layer also serves all greater depths, so it
        must be deeper than the longest prefix that two subsets share.
    cooks : Scratch space for Cook's distance. If None, the score is D² and Numba omits the code for Cook's
        distance.
    """
    p, n = columns.shape
    status, cutoffs, subset_ranks, keys = result
    max_depth = subsets.shape[1]
    last_layer = len(residuals) - 1
    response = p - 1
    residual_ss = np.empty((last_layer + 1, p))
    leverage = np.zeros((max_depth + 1, n))
    valid_depth = np.empty(p, np.int64)  # the deepest valid residual of each variable
    ranks = np.zeros(max_depth + 1, np.int64)
    rows = np.empty(n, np.int32)
    marks = np.zeros((n + 7) // 8 * 8, np.uint8)
    words = marks.view(np.uint64)
    marked = np.empty(len(marks) + 1, np.uint32)
    pending = np.zeros(keys.shape, np.int64)  # keys in the order of `rows`
    m = cell_count = 0
    for done_count in range(len(order)):
        if cell_count + n > len(scores):
            _flush_keys(pending, rows, m, keys)
            return done_count, cell_count
        subset = order[done_count]
        previous = order[done_count - 1]
        size = 0
        prefix_size = 0
        has_same_cases = done_count > 0 and pattern_hashes[subset] == pattern_hashes[previous]
        while size < max_depth and subsets[subset, size] >= 0:
            size += 1
        while (
            has_same_cases
            and prefix_size < size
            and subsets[subset, prefix_size] == subsets[previous, prefix_size]
        ):
            prefix_size += 1
        depth_count = size + (cooks is not None)
        if not has_same_cases:
            _flush_keys(pending, rows, m, keys)
            m = _find_complete_rows(columns, has_missing, subsets[subset, :size], depth_count, rows)
            marks[m:] = 0
        for j in range(p):
            valid_depth[j] = min(valid_depth[j], prefix_size) if has_same_cases else -1

        for depth in range(prefix_size, depth_count):
            j = subsets[subset, depth] if depth < size else response
            if valid_depth[j] < 0:
                residual_ss[0, j] = _center_column(columns[j], rows, m, residuals[0, j])
                valid_depth[j] = 0
            for d in range(valid_depth[j], depth):
                earlier = subsets[subset, d]
                old = min(d, last_layer)
                new = min(d + 1, last_layer)
                slope = total = 0.0
                if ranks[d + 1] > ranks[d]:
                    for i in range(m):
                        slope += residuals[old, j, i] * residuals[old, earlier, i]
                    slope /= residual_ss[old, earlier]
                for i in range(m):
                    value = residuals[old, j, i] - slope * residuals[old, earlier, i]
                    residuals[new, j, i] = value
                    total += value * value
                residual_ss[new, j] = total
            valid_depth[j] = depth
            layer = min(depth, last_layer)
            if depth < size:
                is_independent = residual_ss[layer, j] > COLLINEARITY_TOLERANCE * residual_ss[0, j]
                ranks[depth + 1] = ranks[depth] + is_independent
                weight = (m - 1) / residual_ss[layer, j] if is_independent else 0.0
                for i in range(m):
                    leverage[depth + 1, i] = leverage[depth, i] + weight * residuals[layer, j, i] ** 2

        rank = ranks[size]
        score = leverage[size]
        mean = rank * (m - 1) / m
        if cooks is not None:
            unexplained = residual_ss[min(size, last_layer), response]
            mean = np.nan
            if m > rank + 1 and unexplained > COLLINEARITY_TOLERANCE**2 * residual_ss[0, response]:
                factor = (m - rank - 1) / (unexplained * (rank + 1))
                mean = _compute_cooks(score, residuals[min(size, last_layer), response], m, factor, cooks)
                if np.isnan(mean):
                    variable_indices = subsets[subset, :size]
                    centered = residuals[0, response]
                    mean = _refit_high_leverage_cases(
                        columns, variable_indices, ranks, centered, rows[:m], factor, cooks
                    )
            score = cooks

        min_score = 0.0 if keep_all else np.inf
        is_tested = False
        subset_ranks[subset] = rank
        for level in range(len(terms)):
            cutoff = np.nan
            if m < terms[level, rank, MIN_CASES_INDEX]:
                status[level, subset] = Status.TOO_FEW.value
            elif rank == 0:
                status[level, subset] = Status.TIED.value
            elif np.isnan(mean):
                status[level, subset] = Status.SINGULAR.value
            else:
                status[level, subset] = Status.REDUCED.value if rank < size else Status.TESTED.value
                cutoff = terms[level, rank, FIXED_INDEX] + terms[level, rank, PER_CASE_INDEX] / m
                cutoff += terms[level, rank, PER_MEAN_INDEX] * mean
                min_score = min(min_score, cutoff)
                is_tested = True
                _mark_cases(score, m, min_score, marks, 1 / cutoff, SUBSET_TAG_MASK - subset, pending[level])
            cutoffs[level, subset] = cutoff
        for t in range(_list_marked(marks, words, marked) if is_tested else 0):
            case = marked[t]
            cells[0, cell_count] = subset
            cells[1, cell_count] = rows[case]
            scores[cell_count] = score[case]
            cell_count += 1
    _flush_keys(pending, rows, m, keys)
    return len(order), cell_count


@register_helper  # With fastmath, the compiler would turn the product into a slow division.
def _mark_cases(
    score: np.ndarray, m: int, min_score: float, marks: np.ndarray, factor: float, tag: int, keys: np.ndarray
) -> None:
    """Mark the cases whose score reaches `min_score`, and raise every case's key.

    Parameters
    ----------
    score, m : The scores, of which the first `m` are valid.
    min_score, marks : `marks` receives whether each score is at least `min_score`.
    factor, tag : The reciprocal of the cut-off, and the low bits of this subset's keys.
    keys : Each case's maximum key, updated in place.
    """
    for i in range(m):
        value = score[i]
        marks[i] = value >= min_score
        keys[i] = max(keys[i], np.float64(value * factor).view(np.int64) & ~SUBSET_TAG_MASK | tag)


@register_helper
def _list_marked(marks: np.ndarray, words: np.ndarray, marked: np.ndarray) -> int:
    """Write the indices of the set `marks` to `marked`, and return their count.

    `words` views the marks eight at a time, so that unset ones are skipped quickly.
    """
    count = uint64(0)
    for word in range(uint64(len(words))):
        if words[word]:
            for byte in range(uint64(8)):
                marked[count] = position = uint64(8) * word + byte
                count += marks[position]
    return int64(count)


@register_fastmath_helper
def _flush_keys(pending: np.ndarray, rows: np.ndarray, m: int, keys: np.ndarray) -> None:
    """Merge the pending keys into `keys`, and reset them to 0.

    Parameters
    ----------
    pending : Keys in the order of `rows`, levels x cases.
    rows, m : The complete rows, of which the first `m` are valid.
    keys : Each case's maximum key by row, levels x cases.
    """
    for level in range(len(keys)):
        for i in range(m):
            row = np.uint32(rows[i])
            keys[level, row] = max(keys[level, row], pending[level, i])
            pending[level, i] = 0


@register_fastmath_helper
def _find_complete_rows(
    columns: np.ndarray,
    has_missing: np.ndarray,
    variable_indices: np.ndarray,
    depth_count: int,
    rows: np.ndarray,
) -> int:
    """Write a subset's complete rows to `rows`, and return their count.

    Parameters
    ----------
    columns, has_missing : As for `traverse_subsets`.
    variable_indices : The variables of the subset.
    depth_count : Their number, plus 1 if the response must also be observed.
    rows : Receives the rows.
    """
    m = len(rows)
    for i in range(m):
        rows[i] = i
    for depth in range(depth_count):
        j = variable_indices[depth] if depth < len(variable_indices) else len(columns) - 1
        if has_missing[j]:
            previous_count = m
            m = 0
            for i in range(previous_count):
                rows[m] = rows[i]
                m += not np.isnan(columns[j, rows[i]])
    return m


@register_fastmath_helper
def _center_column(column: np.ndarray, rows: np.ndarray, m: int, out: np.ndarray) -> float:
    """Centre and scale the selected values of `column`, and return their sum of squares.

    Parameters
    ----------
    column : The values of one variable.
    rows, m : The first `m` of `rows` are selected.
    out : Receives the centred and scaled values.
    """
    mean = scale = total = 0.0
    origin = column[rows[0]]  # Subtracting a data value first keeps a constant column exactly zero.
    for i in range(m):
        out[i] = column[np.uint32(rows[i])] - origin
    for i in range(m):
        mean += out[i]
        scale += abs(out[i])
    mean = mean / m
    scale = 1 / scale if scale else 0.0
    for i in range(m):
        out[i] = (out[i] - mean) * scale
        total += out[i] ** 2
    return total


@register_fastmath_helper
def _compute_cooks(
    distance: np.ndarray, residual: np.ndarray, m: int, factor: float, out: np.ndarray
) -> float:
    """Compute Cook's distances, NaN where the leverage reaches `_MAX_LEVERAGE`, and return their mean.

    Parameters
    ----------
    distance, residual, m : The D² and the response residual of each of `m` cases.
    factor : 1 / (the residual variance x the number of coefficients).
    out : Receives the distances.
    """
    base = 1 / m
    slope = 1 / (m - 1)
    total = 0.0
    for i in range(m):
        hat = base + slope * distance[i]
        out[i] = factor * residual[i] ** 2 * hat / (1 - hat) ** 2 if hat < _MAX_LEVERAGE else np.nan
        total += out[i]
    return total / m


@compile_fastmath_kernel
def _refit_high_leverage_cases(
    columns: np.ndarray,
    variable_indices: np.ndarray,
    ranks: np.ndarray,
    response: np.ndarray,
    rows: np.ndarray,
    factor: float,
    out: np.ndarray,
) -> float:
    """Replace each NaN Cook's distance by that from a fit without the case, and return the mean of all.

    Return NaN if one case alone determines a coefficient, because its distance is then undefined.

    Parameters
    ----------
    columns, variable_indices : The values of all variables, and the predictors in the subset.
    ranks : The rank of each prefix of the subset.
    response, rows : The centred response of the complete cases, and their rows.
    factor, out : As for `_compute_cooks`. `out` is updated in place.
    """
    m = len(rows)
    rank = ranks[len(variable_indices)]
    total = 0.0
    x = np.empty((rank + 1, m))
    weight = np.empty(m)
    unused = np.empty(m)
    work = allocate_workspace(x)
    for case in range(m):
        if np.isnan(out[case]):
            for i in range(m):
                weight[i] = i != case
                x[rank, i] = response[i]
            for depth in range(len(variable_indices)):
                if ranks[depth + 1] > ranks[depth]:
                    column = columns[variable_indices[depth]]
                    row = x[ranks[depth]]
                    scale = 0.0
                    for i in range(m):
                        row[i] = column[rows[i]] - column[rows[case - 1]]
                        scale += weight[i] * abs(row[i])
                    row /= scale
            compute_mahalanobis(x, weight, unused, work)
            for a in range(rank):
                if not work[rank + 1, a] > 0:
                    return np.nan
            out[case] = min(factor * work[rank, case] ** 2, 1e300)
        total += out[case]
    return total / m
