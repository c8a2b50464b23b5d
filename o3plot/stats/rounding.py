"""How precisely a column's values were recorded."""

from typing import NamedTuple

import numpy as np

from ..screening import parameters

_MAX_DECIMALS = 9
_MAX_SIGNIFICANT_DIGITS = 9
# Many files have passed through single precision. This allows for a few operations in it.
_SINGLE_PRECISION_ERROR = 2 * float(np.finfo(np.float32).eps)


class Precision(NamedTuple):
    """A column is rounded to `decimals` places or to `digits` significant digits, whichever is coarser."""

    decimals: int
    digits: int

    @property
    def is_integer(self) -> bool:
        return self.decimals == 0

    @np.errstate(all="ignore")
    def get_steps(self, values: np.ndarray) -> np.ndarray:
        """Return the unit of each value's last digit."""
        if self.is_integer:
            return np.ones(np.shape(values))
        return np.fmax(10.0**-self.decimals, 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - self.digits))

    def get_errors(self, values: np.ndarray) -> np.ndarray:
        """Return the largest error that rounding can have put in each value."""
        return self.get_steps(values) / 2 + get_storage_errors(values)

    def round(self, values: np.ndarray) -> np.ndarray:
        """Return `values` rounded like the column's."""
        if self.decimals > _MAX_DECIMALS:
            return values
        decimals = np.rint(-np.log10(self.get_steps(values)))
        return np.rint(values * 10.0**decimals) / 10.0**decimals + 0.0


def get_storage_errors(values: np.ndarray) -> np.ndarray:
    """Return the error that storing each value in single precision may have caused."""
    return _SINGLE_PRECISION_ERROR * np.abs(values)


@np.errstate(all="ignore")
def estimate_precision(values: np.ndarray) -> Precision:
    """Return the coarsest rounding that nearly all the values have. A few finer ones may be errors."""
    values = np.abs(values[np.isfinite(values) & (values != 0)])
    if not len(values):
        return Precision(0, _MAX_SIGNIFICANT_DIGITS)
    # A value such as 3.0999999046 is 3.1 in single precision.
    is_single = bool(np.mean(values.astype(np.float32) == values) > 0.5)
    tolerance = float(np.finfo(np.float32).eps) / 2 if is_single else 1e-13
    scaled = values * 10.0 ** np.arange(_MAX_DECIMALS + 1)[:, None]
    is_rounded = np.abs(scaled - np.rint(scaled)) <= tolerance * scaled
    decimals = np.where(is_rounded.any(axis=0), is_rounded.argmax(axis=0), _MAX_DECIMALS + 6)
    digits = decimals + np.floor(np.log10(values)).astype(int) + 1
    rank = int(parameters.PRECISION_QUANTILE * (len(values) - 1))
    # Short values, such as 0.5 beside 12.25, have dropped their trailing zeros and show no limit on digits.
    digit_count = max(int(np.partition(digits, rank)[rank]), parameters.MIN_SIGNIFICANT_DIGITS)
    return Precision(int(np.partition(decimals, rank)[rank]), digit_count)
