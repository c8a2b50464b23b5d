"""The search for derived columns: logarithms, powers, products, ratios, sums, means and lags."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ..screening import parameters
from . import formula_candidates as candidates
from .expressions import Operand, evaluate_expression, parse_expression, quote_name
from .formulas import Formula, NumericColumns, find_ancestors, fit_tolerance

# The simplest forms come first, and a column that one explains is no input to the fits of the later ones.
_SEARCH_STAGES = (
    (candidates.propose_transforms, candidates.propose_products, candidates.propose_lags),
    (candidates.propose_sums,),
    (candidates.propose_powers,),
)
_DERIVED_NAME = re.compile(
    r"(?i)tot|sum|mean|av[eg]|rat[ei]|pct|perc|per|share|diff|net|log|sq|bmi|index|dens"
)


@np.errstate(all="ignore")  # A candidate may be undefined in any row.
def find_formulas(
    columns: NumericColumns, targets: Collection[Hashable], declared: Sequence[Formula] = ()
) -> list[Formula]:
    """Return a formula for each of `targets` that other columns determine. No column depends on itself.

    The search uses a sample of the rows. A formula is then verified on a larger one.
    """
    names = sorted(columns.values, key=str)  # The result must not depend on the order of the columns.
    if len(names) < 2 or not targets:
        return []
    rows = _shuffle_rows(columns, names)
    sample_rows = rows[: parameters.FORMULA_SEARCH_ROWS]
    sample = candidates.Sample(
        values=np.array([columns.values[name][sample_rows] for name in names]),
        lagged=np.array([columns.get_values(Operand(name, is_lagged=True), sample_rows) for name in names]),
        names=[quote_name(name) for name in names],
    )
    formulas = {formula.target: formula for formula in declared}
    for stage_index, stage in enumerate(_SEARCH_STAGES):
        verified: list[Formula] = []
        for index, name in enumerate(names):
            low_rows, _ = sample.probe_rows[index]
            if name not in targets or name in formulas or len(low_rows) < parameters.MIN_PROBE_PAIRS:
                continue
            unusable = {name, *_find_redundant_inputs(formulas.values(), stage_index)}
            inputs = _choose_inputs(sample, index, np.flatnonzero([other not in unusable for other in names]))
            for propose in stage if len(inputs) else ():
                for spellings in propose(sample, index, inputs):
                    verified += islice(_verify_spellings(columns, name, spellings, rows), 1)
        _accept_formulas(verified, formulas, columns)
    for formula in list(formulas.values())[len(declared) :]:
        formulas[formula.target] = _add_omitted_terms(formula, formulas, columns)
    return list(formulas.values())[len(declared) :]


def _add_omitted_terms(
    formula: Formula, formulas: dict[Hashable, Formula], columns: NumericColumns
) -> Formula:
    """Return the formula plus the columns that are zero where it holds, and that make up its violations.

    The search misses a term that is zero in nearly all the rows. `formulas` are those accepted so far.
    """
    residuals = formula.compute_residuals(columns)
    is_violated = residuals.severity >= 1
    if np.count_nonzero(is_violated) < parameters.MIN_SPARSE_TERM_ROWS:
        return formula
    for name in sorted(columns.values.keys() - formula.columns, key=str):
        values = columns.values[name]
        is_dependent = name in formulas and formula.target in find_ancestors(formulas[name], formulas)
        if is_dependent or values[residuals.is_tested & ~is_violated].any():
            continue
        for sign in "+-":
            text = f"{formula.text} {sign} {quote_name(name)}"
            extended = replace(formula, text=text, expression=parse_expression(text, columns.values))
            checked = extended.compute_residuals(columns, np.flatnonzero(is_violated))
            if (
                np.count_nonzero(checked.is_tested & (checked.severity < 1))
                >= parameters.MIN_SPARSE_TERM_ROWS
            ):
                return _add_omitted_terms(extended, formulas, columns)
    return formula


def _find_redundant_inputs(formulas: Iterable[Formula], stage_index: int) -> list[Hashable]:
    """Return the derived columns that would make the linear fit of this stage ambiguous."""
    nonlinear = r"[a-z0-9]\(|\*\*" if stage_index == 1 else r" [-+] |log"
    return [
        formula.target
        for formula in formulas
        if not re.search(nonlinear, formula.text) and (stage_index > 1 or len(formula.operands) == 1)
    ]


def _shuffle_rows(columns: NumericColumns, names: Sequence[Hashable]) -> np.ndarray:
    """Return a bounded sample of rows, in a pseudo-random order that depends only on their values."""
    row_count = len(columns.previous_rows)
    hashes = np.zeros(row_count, np.uint64)
    for name in names[: parameters.MAX_FORMULA_INPUTS]:
        hashes ^= np.nan_to_num(columns.values[name]).view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    size = min(row_count, parameters.FORMULA_VERIFICATION_ROWS)
    rows = np.argpartition(hashes, size - 1)[:size]
    return rows[np.argsort(hashes[rows], kind="stable")]


def _choose_inputs(sample: candidates.Sample, target: int, inputs: np.ndarray) -> np.ndarray:
    """Return `inputs` or, in a very wide table, those most correlated with the target."""
    if len(inputs) <= parameters.MAX_FORMULA_INPUTS:
        return inputs
    strengths = np.abs(sample.standardized[inputs] @ sample.standardized[target])
    return np.sort(inputs[np.argsort(-strengths, kind="stable")[: parameters.MAX_CORRELATED_INPUTS]])


def _verify_spellings(
    columns: NumericColumns, target: Hashable, spellings: Iterable[str], rows: np.ndarray
) -> Iterator[Formula]:
    """Yield the spellings that hold to rounding error in nearly all the rows.

    Parameters
    ----------
    columns, target : the table, and the column that the spellings are for
    spellings : texts of one expression, with different constants
    rows : the rows to verify on
    """
    observed = columns.values[target][rows]
    distinct, counts = np.unique(observed[~np.isnan(observed)], return_counts=True)
    is_informative = observed != distinct[counts.argmax()]  # Any formula is right where all is zero.
    spread = np.nanmean(np.abs(observed[is_informative] - distinct[counts.argmax()]))
    spread = min(spread, np.subtract(*np.quantile(distinct, [0.84, 0.16])) / 2)
    for text in spellings:
        if text.count("**") > parameters.MAX_FORMULA_POWERS:
            continue
        formula = Formula(target, text, parse_expression(text, columns.values))
        values = {operand: columns.get_values(operand, rows) for operand in formula.operands}
        errors = np.abs(observed - evaluate_expression(formula.expression, values))
        if not _holds_in_nearly_all(errors <= spread, np.isfinite(errors) & is_informative):
            continue
        residuals = formula.compute_residuals(columns, rows)
        holds = np.abs(residuals.residual) <= residuals.tolerance
        is_tested = residuals.is_tested
        if not (
            _holds_in_nearly_all(holds, is_tested) and _holds_in_nearly_all(holds, is_tested & is_informative)
        ):
            continue
        formula = fit_tolerance(formula, columns, rows)
        tolerance = formula.compute_residuals(columns, rows).tolerance[is_tested & is_informative]
        is_exact = _holds_in_nearly_all(errors <= 1e-6 * spread, is_tested & is_informative)
        is_precise = is_exact or np.median(tolerance) < parameters.MAX_RELATIVE_TOLERANCE * spread
        if is_precise and is_tested.sum() >= parameters.MIN_TESTED_FRACTION * counts.sum():
            yield formula


def _holds_in_nearly_all(holds: np.ndarray, is_counted: np.ndarray) -> bool:
    """Return whether enough rows are counted, and all but a few of them hold."""
    count = np.count_nonzero(is_counted)
    failure_count = np.count_nonzero(is_counted & ~holds)
    max_failures = max(parameters.MIN_ALLOWED_VIOLATIONS, parameters.MAX_VIOLATION_FRACTION * count)
    return bool(count - failure_count >= parameters.MIN_FORMULA_ROWS and failure_count <= max_failures)


def _accept_formulas(
    verified: list[Formula], formulas: dict[Hashable, Formula], columns: NumericColumns
) -> None:
    """Add to `formulas` the most natural form of each relation: any of its columns could be the target."""
    positions = {name: index for index, name in enumerate(columns.values)}
    # A derived column usually follows its inputs, which decides between equally natural forms.
    for formula in sorted(verified, key=lambda item: (_compute_cost(item, columns), -positions[item.target])):
        # A formula that contains a whole other relation has needless terms, which cancel.
        is_redundant = any(
            other.columns < formula.columns for other in formulas.values() if len(other.columns) > 2
        )
        if not (
            is_redundant or formula.target in formulas or formula.target in find_ancestors(formula, formulas)
        ):
            formulas[formula.target] = formula


def _compute_cost(formula: Formula, columns: NumericColumns) -> float:
    """Return a score that is lower the more a formula looks like the one that a person wrote."""
    inputs = [operand.column for operand in formula.operands]
    target_stem, *input_stems = (
        re.sub(r"[\W\d_]+$", "", str(name).lower()) for name in (formula.target, *inputs)
    )
    constant_count = len(re.findall(r"(?<![\w.*])\d", formula.text))
    inverse_count = formula.text.count("- ") + formula.text.count("sqrt(")
    cost = (len(inputs) + constant_count) / 4 + inverse_count / 2
    extends_input = any(stem in target_stem and stem != target_stem for stem in input_stems)  # lwage of wage
    extending_count = sum(target_stem in stem and stem != target_stem for stem in input_stems)
    is_total = extending_count == len(inputs) > 1 and not inverse_count  # price of min_price and max_price
    cost += -3 * extends_input + (-4 if is_total else 3 * bool(extending_count))
    cost -= (bool(_DERIVED_NAME.search(target_stem)) - any(map(_DERIVED_NAME.search, input_stems))) / 2
    # Computed values have more decimals than recorded ones.
    decimals = columns.get_precision(formula.target).decimals
    return cost + np.sign(max(columns.get_precision(name).decimals for name in inputs) - decimals)
