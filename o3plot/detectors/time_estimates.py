"""Terms shared by the detectors' `estimate_seconds` formulas. The constants are rough measurements."""

_CPU_CACHE_CELLS = 2e6
_MAX_PRUNING_VARIABLES = 40  # With this many variables a k-d tree prunes nothing, for any case count.


def estimate_cache_slowdown(cell_count: int) -> float:
    """Return the factor by which a pass over `cell_count` floats is slowed by CPU cache misses."""
    return 1 + 3 * cell_count / (cell_count + _CPU_CACHE_CELLS)


def estimate_tree_search_seconds(n: int, k: int) -> float:
    """Estimate the time to find the nearest neighbours of `n` cases on `k` variables.

    The fraction of a k-d tree that is visited more than doubles with each variable.
    """
    exhaustive = 2.5e-10 * k * n
    pruned = 1.2e-8 * 2.3 ** min(k, _MAX_PRUNING_VARIABLES)
    return n * exhaustive * pruned / (exhaustive + pruned)
