"""The base class of the Mahalanobis and Cook's distance detectors, whose subsets share work."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .base import (
    MIN_CASES,
    BatchResult,
    Detector,
    Flags,
    MaxSeverity,
    Status,
    Stratum,
    SubsetResult,
    is_tested_status,
    to_float32,
)
from .time_estimates import estimate_cache_slowdown
lazy from .kernels.subset_traversal import MIN_CASES_INDEX, SUBSET_TAG_MASK, TraversalResult, traverse_subsets

# No sweep enumerates all subsets of more variables, so larger subsets share no work.
_MAX_SHARING_VARIABLES = 22

type Arrays = tuple[np.ndarray, ...]


class CutoffTerms(NamedTuple):
    """The cut-off is `fixed + per_case / n + per_mean * (the mean score)`, if n is at least `min_cases`."""

    fixed: float = 0.0
    per_case: float = 0.0
    per_mean: float = 0.0
    min_cases: float = 0.0


class LinearDetector(Detector):
    """A detector whose scores are squared distances from least squares, so that subsets can share work."""

    shares_work = True
    is_cutoff_inclusive = False  # whether a score equal to the cut-off is flagged

    @abstractmethod
    def get_cutoff_terms(self, level: float, rank: int) -> CutoffTerms:
        """Return the terms of the cut-off at `level` for a subset whose covariance has this `rank`."""

    def estimate_seconds(self, n: int, k: int) -> float:
        if k > _MAX_SHARING_VARIABLES:
            return 4e-10 * n * k * k * estimate_cache_slowdown(n * k)
        # On a long table a batch holds few subsets, which share less.
        return 3e-7 + 1e-9 * n * (1 + 9 * n / (n + 2e5))

    def score_batch(self, stratum: Stratum, subsets: np.ndarray) -> list[BatchResult]:
        (statuses, cutoffs, _, keys), cells = self._traverse(stratum, subsets, keep_all=False)
        results = []
        for level, status in enumerate(statuses):
            subset, row, score = cells
            cutoff = cutoffs[level].take(subset)
            if not (flagged := self._exceeds_cutoff(score, cutoff)).all():
                subset = subset[flagged]
                row = row[flagged]
                score = score[flagged]
                cutoff = cutoff[flagged]
            flag_severity = _decode_severity((score * (1 / cutoff)).view(np.int64))
            flags = Flags.from_arrays(subset, row, score, cutoff, flag_severity)
            severity = _decode_severity(keys[level])
            first_subset = (~keys[level] & SUBSET_TAG_MASK).astype(np.int32)
            results.append(BatchResult(status, flags, MaxSeverity(severity, first_subset * (severity > 0))))
        return results

    def score_subset(
        self, stratum: Stratum, variable_indices: np.ndarray
    ) -> tuple[np.ndarray, list[SubsetResult]]:
        traversal, (_, rows, score) = self._traverse(stratum, variable_indices[None], keep_all=True)
        statuses, cutoffs, ranks, _ = traversal
        df = ranks[0] if self.response is None else np.nan
        results = []
        for status, cutoff in zip(map(Status, statuses[:, 0]), cutoffs[:, 0]):
            flagged = self._exceeds_cutoff(score, cutoff)
            result = SubsetResult(score, flagged, cutoff, df, status, np.sqrt(score / cutoff))
            results.append(result if is_tested_status(status) else SubsetResult.untested(status))
        return rows, results

    def _exceeds_cutoff(self, score: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        return score >= cutoff if self.is_cutoff_inclusive else score > cutoff

    def _traverse(self, stratum: Stratum, subsets: np.ndarray, keep_all: bool) -> tuple[Arrays, Arrays]:
        """Run `traverse_subsets`. Return its `TraversalResult`, and the subsets, rows and scores of cells.

        The cells are those that reach a cut-off or, with `keep_all`, all of them.
        """
        columns = stratum.columns
        has_missing = stratum.has_missing
        n = stratum.columns.shape[1]
        subset_count = len(subsets)
        if stratum.response is not None:
            columns = np.vstack([columns, stratum.response])
            has_missing = np.append(has_missing, True)
        ranks = range(subsets.shape[1] + 1)
        terms = np.array(
            [[self.get_cutoff_terms(level, rank) for rank in ranks] for level in self.levels], float
        )
        terms[..., MIN_CASES_INDEX] = np.maximum(terms[..., MIN_CASES_INDEX], MIN_CASES)

        status = np.empty((len(terms), subset_count), np.int8)
        keys = np.zeros((len(terms), n), np.int64)
        result = TraversalResult(status, np.empty(status.shape), np.empty(subset_count), keys)
        cells = np.empty((2, 2 * n + 8 * subset_count), np.int32)
        scores = np.empty(2 * n + 8 * subset_count)
        cooks_buffer = None if stratum.response is None else np.empty(n)
        buffers = cells, scores, np.empty((_count_residual_layers(subsets), *columns.shape)), cooks_buffer
        subsets = subsets.astype(np.int32, order="C")
        pattern_hashes = _hash_missing_patterns(stratum, subsets)
        # Subsets with the same complete cases share work, so they are visited consecutively.
        order = np.argsort(pattern_hashes, kind="stable")
        chunks = []
        while len(order):
            done_count, cell_count = traverse_subsets(
                columns, has_missing, subsets, order, pattern_hashes, terms, keep_all, result, *buffers
            )
            subset, row = cells[:, :cell_count]
            chunks.append((subset.copy(), row.copy(), scores[:cell_count].copy()))
            order = order[done_count:]
        subset, row, score = map(np.concatenate, zip(*chunks))
        by_subset = slice(None) if stratum.is_complete else np.argsort(subset, kind="stable")
        return result, (subset[by_subset], row[by_subset], score[by_subset])


def _hash_missing_patterns(stratum: Stratum, subsets: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash, for each subset, of the set of its variables that have missing values."""
    if stratum.is_complete:
        return np.zeros(len(subsets), np.uint64)
    hashes = np.random.default_rng(0).integers(2**64, size=len(stratum.names) + 1, dtype=np.uint64)
    return (hashes * np.append(stratum.has_missing, False))[subsets].sum(axis=1)


def _count_residual_layers(subsets: np.ndarray) -> int:
    """Return how many layers of residuals to store. Depths that only one subset reaches share a layer."""
    shared_depth = subsets.shape[1]
    while shared_depth and np.count_nonzero(subsets[:, shared_depth - 1] >= 0) < 2:
        shared_depth -= 1
    return min(shared_depth + 1, subsets.shape[1]) + 1


def _decode_severity(keys: np.ndarray) -> np.ndarray:
    """Return the square root of the ratio score / cut-off whose leading bits are in `keys`.

    Distinct leading bits give distinct roots in single precision.
    """
    return to_float32(np.sqrt((keys & ~SUBSET_TAG_MASK).view(np.float64)))
