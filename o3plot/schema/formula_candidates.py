"""Candidate formulas for one column, fitted to a sample of rows. `formula_search.py` verifies them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from ..screening import parameters

_RIDGE = 1e-10  # keeps a fit to exactly collinear columns regular
_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "{}": lambda x: x,
    "log({})": np.log,
    "log({} + 1)": np.log1p,
    "{}**2": np.square,
    "{}**3": lambda x: x**3,
    "sqrt({})": np.sqrt,
    "1 / {}": np.reciprocal,
}
_LOG_BASES = {"log10(": log(10), "log2(": log(2)}


@dataclass(frozen=True)
class Sample:
    """Columns x sampled rows, and each column's name as it is written in a formula."""

    values: np.ndarray
    lagged: np.ndarray
    names: Sequence[str]

    @cached_property
    def transformed(self) -> np.ndarray:
        """Transforms x columns x rows."""
        transformed = np.array([transform(self.values) for transform in _TRANSFORMS.values()])
        return np.where(np.isfinite(transformed), transformed, np.nan)

    @cached_property
    def log_magnitudes(self) -> np.ndarray:
        """The logarithms of the absolute values; NaN for zero."""
        return np.log(np.where(self.values == 0, np.nan, np.abs(self.values)))

    @cached_property
    def probe_rows(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per column: the pairs of rows on which candidates for it are tried first."""
        return [_choose_probe_rows(column) for column in self.values]

    @cached_property
    def standardized(self) -> np.ndarray:
        """The signs of the deviations from each column's median, whose products are robust correlations."""
        return np.nan_to_num(np.sign(self.values - _compute_quartiles(self.values)[1][:, None]))


def _choose_probe_rows(target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of rows, from the lower and the upper half of the target's distinct nonzero values."""
    rows = np.flatnonzero(~np.isnan(target) & (target != 0))
    rows = rows[np.unique(target[rows], return_index=True)[1]]
    half = len(rows) // 2
    lower = np.linspace(0, half - 1, min(half, parameters.FORMULA_PROBE_PAIRS)).astype(np.intp)
    return rows[lower], rows[lower + len(rows) - half]


def propose_transforms(sample: Sample, target: int, inputs: np.ndarray) -> Iterator[Iterator[str]]:
    """Yield spellings of `a * f(x) + b`, for each column x of `inputs` on which the slope is constant."""
    y = sample.values[target]
    low, high = sample.probe_rows[target]
    slopes = (y[high] - y[low]) / (sample.transformed[:, :, high] - sample.transformed[:, :, low])[:, inputs]
    low_quartile, median, high_quartile = _compute_quartiles(slopes)
    dispersion = np.nan_to_num(np.abs((high_quartile - low_quartile) / median), nan=np.inf)
    for flat_index in _find_smallest(dispersion):
        transform, index = np.unravel_index(flat_index, dispersion.shape)
        term = list(_TRANSFORMS)[transform].format(sample.names[inputs[index]])
        x = sample.transformed[transform, inputs[index]]
        yield _spell_line(term, x, y, median[transform, index], has_intercept=True)


def propose_products(sample: Sample, target: int, inputs: np.ndarray) -> Iterator[Iterator[str]]:
    """Yield spellings of `a * x * z` and `a * x / z`. A factor may be an indicator."""
    y = sample.values[target]
    low, high = sample.probe_rows[target]
    steps = (sample.log_magnitudes[:, high] - sample.log_magnitudes[:, low]).astype(np.float32).T
    limit = np.float32(parameters.MAX_PROBE_ERROR)
    remainders = (steps[:, [target]] - steps[:, inputs])[:, :, None]
    # Where the target is zero, so is a factor. That tells apart indicators that are 1 in all the probe rows.
    is_nonzero = np.nan_to_num(sample.values[np.ix_(inputs, y == 0)]).astype(bool).astype(np.float32)
    zero_conflicts = is_nonzero @ is_nonzero.T / max(is_nonzero.shape[1], 1)
    is_indicator = np.isin(np.nan_to_num(sample.values[inputs]), (0, 1)).all(axis=1)
    for operator, sign in (("*", 1), ("/", -1)):
        errors = np.fmin(np.abs(remainders - sign * steps[:, None, inputs]), limit).mean(axis=0)
        errors[errors > limit / 2] = np.inf
        errors += limit * zero_conflicts
        errors[:, is_indicator & (sign < 0)] = np.inf  # Dividing by an indicator would only select rows.
        errors[np.tri(len(inputs), dtype=bool) if sign > 0 else np.eye(len(inputs), dtype=bool)] = np.inf
        for flat_index in _find_smallest(errors):
            left, right = inputs[list(np.unravel_index(flat_index, errors.shape))]
            x = sample.values[left] * sample.values[right] ** sign
            term = f"{sample.names[left]} {operator} {sample.names[right]}"
            yield _spell_line(term, x, y, _compute_quartiles((y / x)[np.append(low, high)])[1])


def propose_lags(sample: Sample, target: int, inputs: np.ndarray) -> Iterator[Iterator[str]]:
    """Yield `lag(x)` and `x - lag(x)`, for each column x of `inputs` that nearly equals the target so."""
    rows = np.append(*sample.probe_rows[target])
    y = sample.values[target, rows]
    lagged = sample.lagged[np.ix_(inputs, rows)]
    for template, x in (
        ("lag({0})", lagged),
        ("{0} - lag({0})", sample.values[np.ix_(inputs, rows)] - lagged),
    ):
        errors = np.fmin(np.abs(x - y) / np.minimum(np.abs(y), np.ptp(y) / 4), 1)
        for index in _find_smallest(np.sort(errors, axis=1)[:, len(rows) // 3]):
            yield iter([template.format(sample.names[inputs[index]])])


def propose_sums(sample: Sample, target: int, inputs: np.ndarray) -> Iterator[Iterator[str]]:
    """Yield spellings of a sum, difference or mean of several columns, with simple coefficients."""
    indices, coefficients = _fit_sparse_line(sample.values, target, inputs)
    if len(indices) < 2:
        return
    y = sample.values[target]
    unit = np.median(np.abs(coefficients))
    signs = np.sign(coefficients)
    if np.allclose(coefficients / unit, signs, atol=parameters.MAX_COEFFICIENT_ERROR):
        term = _join_terms(signs, [sample.names[index] for index in indices])
        yield _spell_line(term, signs @ sample.values[indices], y, unit, has_intercept=True, is_sum=True)
    elif np.isin(sample.values[indices], (0, 1)).mean() > 0.5:
        return  # Any category is a weighted sum of its indicators.
    elif not np.isnan(snapped := np.array([_snap_coefficient(value) for value in coefficients])).any():
        term = _join_terms(snapped, [sample.names[index] for index in indices])
        yield _spell_line(term, snapped @ sample.values[indices], y, 1.0, has_intercept=True, is_sum=True)


def propose_powers(sample: Sample, target: int, inputs: np.ndarray) -> Iterator[Iterator[str]]:
    """Yield spellings of a product of a few integer powers, such as `weight / height**2`."""
    indices, coefficients = _fit_sparse_line(sample.log_magnitudes, target, inputs)
    powers = np.rint(coefficients)
    is_simple = np.allclose(coefficients, powers, atol=parameters.MAX_COEFFICIENT_ERROR) and powers.all()
    if not (is_simple and 2 <= len(indices) <= parameters.MAX_PRODUCT_FACTORS and powers.max() > 0):
        return
    term = ""
    for power, index in sorted(zip(powers, indices), key=lambda pair: pair[0] < 0):
        term += f" {'*' if power > 0 else '/'} {sample.names[index]}"
        term += "" if abs(power) == 1 else f"**{abs(power):.0f}"
    x = np.prod(sample.values[indices] ** powers[:, None], axis=0)
    y = sample.values[target]
    yield _spell_line(term.removeprefix(" * "), x, y, _compute_quartiles(y / x)[1])


def _compute_quartiles(values: np.ndarray) -> np.ndarray:
    """Return the quartiles of the finite values along the last axis; NaN if over half are not finite."""
    sorted_values = np.sort(np.where(np.isfinite(values), values, np.nan), axis=-1)
    counts = np.count_nonzero(~np.isnan(sorted_values), axis=-1, keepdims=True)
    ranks = np.maximum(counts - 1, 0) * np.array([1, 2, 3]) // 4
    quartiles = np.where(2 * counts < values.shape[-1], np.nan, np.take_along_axis(sorted_values, ranks, -1))
    return np.moveaxis(quartiles, -1, 0)


def _find_smallest(errors: np.ndarray) -> np.ndarray:
    """Return the flat indices of the few smallest errors that are small enough to verify, smallest first."""
    flat_errors = errors.ravel()
    indices = np.flatnonzero(flat_errors < parameters.MAX_PROBE_ERROR)
    return indices[np.argsort(flat_errors[indices], kind="stable")[: parameters.MAX_FORMULA_CANDIDATES]]


def _fit_sparse_line(values: np.ndarray, target: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of a nearly exact linear fit to the target, and their coefficients; or none.

    Reweighting the rows removes those with errors, and an adaptive ridge removes needless columns.
    """
    no_fit = (inputs[:0], np.empty(0))
    is_observed = ~np.isnan(values[target])
    missing_fractions = np.isnan(values[inputs][:, is_observed]).sum(axis=1) / max(is_observed.sum(), 1)
    inputs = inputs[missing_fractions <= parameters.MAX_INPUT_MISSING_FRACTION]
    data = values[[*inputs, target]]
    data = data[:, ~np.isnan(data).any(axis=0)]
    if len(inputs) < 2 or data.shape[1] < parameters.MIN_FORMULA_ROWS:
        return no_fit
    data -= np.sort(data, axis=1)[:, [data.shape[1] // 2]]
    spreads = np.abs(data).mean(axis=1)
    if not spreads[-1]:
        return no_fit
    data /= np.where(spreads > 0, spreads, 1)[:, None]
    # Scaling a row keeps a linear relation exact, and limits the leverage of an error.
    data = np.vstack([data, np.ones(data.shape[1])]) / np.maximum(np.abs(data).max(axis=0), 1)
    max_inputs = data.shape[1] // parameters.MIN_ROWS_PER_INPUT
    selected = np.sort(np.argsort(-np.abs(data[:-2] @ data[-2]), kind="stable")[:max_inputs])
    x = data[[*selected, -1]]
    y = data[-2]
    penalties = np.full(len(x), _RIDGE)
    weights = np.ones(len(y))
    for iteration in range(parameters.FORMULA_FIT_ITERATIONS):
        weighted = x * weights
        coefficients = np.linalg.solve(weighted @ x.T + np.diag(penalties), weighted @ y)
        errors = np.abs(y - coefficients @ x)
        noise = np.sort(errors)[int(parameters.FORMULA_FIT_QUANTILE * len(y))] + _RIDGE**0.5
        if noise > parameters.MAX_FIT_NOISE * np.abs(y).mean() / 1.5**iteration + parameters.MIN_FIT_NOISE:
            return no_fit
        weights = 1 / (1 + (errors / noise / 2) ** 2) ** 2
        penalties[:-1] = (
            parameters.FORMULA_SPARSITY * noise**2 / (coefficients[:-1] ** 2 + _RIDGE**2) + _RIDGE
        )
    is_used = np.abs(coefficients[:-1]) > noise
    selected = selected[is_used]
    return inputs[selected], coefficients[:-1][is_used] * spreads[-1] / spreads[selected]


def _snap_coefficient(value: float) -> float:
    """Return the nearest small integer, or multiple of 0.05 below 1; NaN if the value is not near one."""
    snapped = round(value) if abs(value) > 0.975 else round(value * 20) / 20
    is_near = abs(value - snapped) <= parameters.MAX_COEFFICIENT_ERROR * min(abs(snapped), 1)
    return snapped if is_near and 0 < abs(snapped) <= parameters.MAX_SUM_COEFFICIENT else np.nan


def _join_terms(coefficients: np.ndarray, names: Sequence[str]) -> str:
    """Return a sum such as 'a + 2 * b - c', with its positive terms first."""
    text = ""
    for coefficient, name in sorted(zip(coefficients, names), key=lambda pair: pair[0] < 0):
        factor = "" if abs(coefficient) == 1 else f"{abs(coefficient):g} * "
        text += f" {'+' if coefficient > 0 else '-'} {factor}{name}"
    return text.removeprefix(" + ").strip()


def _spell_line(
    term: str, x: np.ndarray, y: np.ndarray, slope: float, has_intercept: bool = False, is_sum: bool = False
) -> Iterator[str]:
    """Yield spellings of `slope * term + intercept`, from the simplest constants to the most precise.

    Parameters
    ----------
    term, x : the text of the term, and its values in the sample
    y : the target's values
    slope : a rough estimate
    has_intercept : whether to try a nonzero intercept
    is_sum : whether the term has several columns, and so needs brackets and a simple slope
    """
    is_finite = np.isfinite(x) & np.isfinite(y)
    if not np.isfinite(slope) or slope == 0 or is_finite.sum() < parameters.MIN_FORMULA_ROWS:
        return
    x = x[is_finite]
    y = y[is_finite]
    slope = _refine_slope(x, y, slope, has_intercept)
    max_digits = parameters.MAX_SUM_SLOPE_DIGITS if is_sum else parameters.MAX_CONSTANT_DIGITS
    for text, value in _spell_slopes(term, abs(slope), max_digits, is_sum):
        sign = "-" if slope < 0 else ""
        residuals = np.sort(y - np.sign(slope) * value * x)
        if np.ptp(residuals[[len(y) // 4, 3 * len(y) // 4]]) > parameters.MAX_PROBE_ERROR * np.ptp(y):
            continue
        if is_sum and sign and text == term:
            text = f"({term})"
        yield sign + text
        intercept = float(residuals[len(y) // 2])
        digit_counts = range(1, parameters.MAX_CONSTANT_DIGITS + 1) if has_intercept else ()
        for constant in dict.fromkeys(float(f"{intercept:.{digits}g}") for digits in digit_counts):
            if abs(constant - intercept) > parameters.MAX_PROBE_ERROR * np.ptp(y) or abs(
                constant
            ) < 1e-4 * np.ptp(y):
                continue
            if not is_sum or constant % 1 == 0:
                ending = f"{text} {'+' if constant > 0 else '-'} {abs(constant):.12g}"
                negative = f"- {text}" if sign else text
                yield f"{constant:.12g} {negative}" if negative.startswith("- ") else ending


def _refine_slope(x: np.ndarray, y: np.ndarray, slope: float, has_intercept: bool) -> float:
    """Return the least-squares slope of the rows near the line with the rough `slope`.

    Parameters
    ----------
    x, y : finite values
    slope : the rough estimate
    has_intercept : if False, the line passes through the origin
    """
    residuals = y - slope * x
    errors = np.abs(residuals - (np.median(residuals) if has_intercept else 0))
    is_near = errors <= np.sort(errors)[int(parameters.FORMULA_FIT_QUANTILE * len(y))]
    x = x[is_near] - (x[is_near].mean() if has_intercept else 0)
    with np.errstate(all="ignore"):
        refined = x @ y[is_near] / (x @ x)
    return float(refined) if np.isfinite(refined) and refined else slope


def _spell_slopes(term: str, slope: float, max_digits: int, is_sum: bool) -> Iterator[tuple[str, float]]:
    """Yield texts for a positive `slope` times `term`, each with its exact factor, the simplest first.

    Parameters
    ----------
    term, slope : what to multiply, and the estimated factor
    max_digits : the most significant digits of a constant
    is_sum : whether the term needs brackets
    """
    operand = f"({term})" if is_sum else term
    spellings = {1.0: term}
    for function, base in _LOG_BASES.items() if term.startswith("log(") and not is_sum else ():
        spellings[1 / base] = term.replace("log(", function, 1)
    for digits in range(1, max_digits + 1):
        divisor = float(f"{1 / slope:.{digits}g}")
        factor = float(f"{slope:.{digits}g}")
        if divisor > 1 and divisor % 1 == 0:
            spellings.setdefault(1 / divisor, f"{operand} / {divisor:.12g}")
        spellings.setdefault(factor, f"{factor:.12g} * {operand}".replace(" * 1 / ", " / ", not is_sum))
    for value, text in spellings.items():
        if abs(value / slope - 1) <= parameters.MAX_SLOPE_ERROR:
            yield text, value
