"""Detection of undeclared missing-value codes, such as 98, -888 or 7777."""

import re

import numpy as np

from ..screening import parameters
from .gaps import trim_at_gaps
from .scales import estimate_step, find_shared_values, sort_observed

_CODE_PATTERN = re.compile(r"-?(9+(\.9{1,2})?|9+[5-8]|8+|7{2,}|6{2,})|-[1-7]|-?1{4,}")


def find_sentinel_codes(values: np.ndarray) -> dict[float, np.ndarray]:
    """Map each value that looks like a code, recurs, and is far from the other `values`, to its rows."""
    sorted_values = sort_observed(values)
    texts = {  # 999.9 is not exact in single precision.
        value: f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"
        for value in find_shared_values(sorted_values).tolist()
    }
    codes = sorted((value for value, text in texts.items() if _CODE_PATTERN.fullmatch(text)), key=abs)
    if any(code % 1 for code in codes) and _are_prices(sorted_values):
        codes = [code for code in codes if not code % 1]
    if 9 not in sorted_values:  # 8 for "don't know" accompanies 9 for "no answer". Else it may be a count.
        codes = [code for code in codes if code != 8]
    while codes:  # The smallest candidates may be valid values, as 9 is among ages with a code of 999.
        other_values = sorted_values[~np.isin(sorted_values, codes)]
        inliers = trim_at_gaps(other_values, parameters.GROSS_ERROR_ALPHA)
        if len(inliers) and inliers[0] < inliers[-1]:
            rejected = [
                code
                for code in codes
                if not (_is_far(code, inliers) and _outnumbers_neighbors(code, sorted_values, other_values))
            ]
        else:
            rejected = codes[:1]
        if not rejected:
            break
        within_range = [code for code in rejected if len(inliers) and inliers[0] < code < inliers[-1]]
        codes = [code for code in codes if code not in (within_range or rejected[:1])]
    return {float(texts[code]): np.flatnonzero(values == code) for code in codes}


def _are_prices(values: np.ndarray) -> bool:
    return bool(
        np.isclose(values % 1, parameters.PRICE_ENDING, atol=parameters.PRICE_ENDING_TOLERANCE).mean()
        > parameters.MIN_PRICE_FRACTION
    )


def _is_far(code: float, inliers: np.ndarray) -> bool:
    """Return whether the gap between `code` and the sorted `inliers` is at least their range.

    A negative code below nonnegative inliers needs only a gap of a few rounding steps.
    """
    gap = max(code - inliers[-1], inliers[0] - code)
    exceeds_rounding = gap >= parameters.SENTINEL_GAP_STEPS * estimate_step(inliers)
    return bool(exceeds_rounding and (gap >= inliers[-1] - inliers[0] or code < 0 <= inliers[0]))


def _outnumbers_neighbors(code: float, values: np.ndarray, other_values: np.ndarray) -> bool:
    """Return whether `code` is far more frequent than nearby values. A 99 among 95s and 102s is not."""
    is_neighbor = (np.abs(other_values - code) <= abs(code) / parameters.SENTINEL_WINDOW_DIVISOR) & (
        other_values * code > 0
    )
    min_count = parameters.SENTINEL_COUNT_RATIO * np.count_nonzero(is_neighbor)
    return bool(np.count_nonzero(values == code) >= min_count)
