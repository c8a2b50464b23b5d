"""Fit one model to two versions of the data, such as with and without the outliers."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._utils.formatting import format_count, format_label, format_list, format_name
from ..dataset.cell_mask import CellMask
from ..dataset.dataset import Dataset
from ..dataset.schema_resolution import find_stale_inputs
from ..errors import InputError, check_choice
from ..results.result import ScreeningResult
from ..schema.missing_codes import mask_codes
from ..schema.variables import Variable
from .exclusion import Exclude, build_excluded_frame, resolve_exclusion
from .formula import DesignMatrices, build_design_matrices, find_changed_rows
from .model_fitting import RATIO_NAME_BY_FAMILY, SIGNIFICANCE_LEVEL, ModelFit, fit_design, fit_function

type ModelSpec = str | Callable[[pd.DataFrame], Any]

FIT_NAMES = ("all", "without")
_FAMILY_ALIASES = {"gaussian": "linear", "binomial": "logistic"}


class RefitComparison:
    """Two fits of one model. The first precedes any decisions; the second omits the excluded cases."""

    def __init__(
        self, screening: ScreeningResult, model: ModelSpec, exclude: Exclude | None, family: str | None
    ) -> None:
        """Fit the model to both versions of the data.

        Parameters
        ----------
        screening : provides the data, the flags and the decisions
        model : a formula, or a function from a DataFrame to a fitted statsmodels result
        exclude : the rule or the case labels that the second fit omits, in addition to the decisions
        family : the family of a formula; None infers it from the response
        """
        exclusion = resolve_exclusion(screening, exclude)
        self.rule = exclusion.rule
        self.excluded = build_excluded_frame(screening, exclusion)
        self._has_decisions = bool(screening.dataset.decisions.select())
        self._extra_excluded_rows = exclusion.rows  # those that `exclude` removes, beyond the decisions
        dataset = screening.dataset
        if self._has_decisions:
            dataset = dataset.without_keys
        cleaned = _build_model_frame(dataset)
        first = _build_model_frame(_revert_decisions(dataset)) if self._has_decisions else cleaned
        second = cleaned.drop(self.excluded["row"])

        if callable(model):
            if family is not None:
                raise InputError(f"family={family!r} goes with a formula, but model is a function.")
            self.formula = None
            self.family = None
            self._event = ""
            _check_not_stale(dataset, list(cleaned), second.index)
            self._titles = self._build_titles(dataset, list(cleaned))
            frames = [frame.set_axis(dataset.source.frame.index[frame.index]) for frame in (first, second)]
            fits = _run_fitters(self._titles, [partial(fit_function, model, frame) for frame in frames])
            terms = fits[0].terms.index.union(fits[1].terms.index, sort=False)
            is_changed = find_changed_rows(first, second)
        else:
            self.formula = model
            matrices = build_design_matrices(model, first, second, dataset.labels)
            _check_not_stale(dataset, matrices.columns, second.index)
            y, self.family, self._event = _prepare_response(matrices, family)
            self._titles = self._build_titles(dataset, matrices.columns)
            fitters = [
                partial(fit_design, y[mask], matrices.x[mask], self.family) for mask in matrices.fit_masks
            ]
            fits = _run_fitters(self._titles, fitters)
            terms = matrices.x.columns
            is_changed = pd.Series(np.not_equal(*matrices.fit_masks), y.index).groupby(level=0).any()

        self.coefficients = _build_coefficients_frame(terms, fits)
        self.fits = pd.DataFrame([fit.statistics for fit in fits], pd.Index(FIT_NAMES, name="fit"))
        self.models = {name: fit.result for name, fit in zip(FIT_NAMES, fits)}
        rows = is_changed.index.to_numpy()
        residuals = pd.DataFrame({"row": rows, "excluded": is_changed})
        for name, fit in zip(FIT_NAMES, fits):
            residuals = residuals.join(fit.diagnostics.add_suffix(f"_{name}"))
        self.residuals = residuals.set_axis(dataset.labels.take_index(rows))
        self._changed_case_labels = dataset.labels.format_rows(rows[is_changed])
        self._ratio_name = fits[0].ratio_name

    def _build_titles(self, dataset: Dataset, columns: list[Hashable]) -> tuple[str, str]:
        """Return the titles of the two fits of a model that uses `columns`.

        "As cleaned" means exactly the cleaned table, so the second title names any further omission.
        """
        if not self._has_decisions:
            return "All cases", "Without"
        invalid_count = sum(
            np.count_nonzero(~np.isin(cells.rows, self.excluded["row"]))
            for cells in dataset.mask.select("invalid")
            if cells.column in columns
        )
        omissions = [(len(self._extra_excluded_rows), "case"), (int(invalid_count), "invalid value")]
        omitted = format_list([format_count(count, noun) for count, noun in omissions if count])
        return "As recorded", f"Cleaned, without {omitted}" if omitted else "As cleaned"


def _check_not_stale(dataset: Dataset, columns: list[Hashable], rows: pd.Index) -> None:
    """Raise InputError if one of `columns` is derived and, in `rows`, was not updated after a decision."""
    for formula, stale_rows, _ in find_stale_inputs(dataset):
        stale_rows = np.intersect1d(stale_rows, rows)
        if formula.target in columns and len(stale_rows):
            cases = format_list(dataset.labels.format_rows(stale_rows[:3]), total=len(stale_rows))
            raise InputError(
                f"The model uses {format_name(formula.target)}, which is stale for case {cases}: a decision "
                f"changed an operand of {formula.equation}. Decide that cell in the queries, or declare the "
                "formula in the schema so that it is recomputed."
            )


def _build_model_frame(dataset: Dataset) -> pd.DataFrame:
    """Return every input column, indexed by row, with numbers parsed and NaN for missing values."""
    names = dataset.source.frame.columns
    columns = {index: dataset.get_column(index) for index in range(len(names))}
    return pd.DataFrame(columns).set_axis(names, axis=1)


def _revert_decisions(dataset: Dataset) -> Dataset:
    """Return the dataset as recorded, with its invalid values and excluded cases. Missing codes stay NaN."""
    decisions = dataset.decisions
    table = dataset.scored
    source = decisions.revert(dataset.source)

    def encode_recorded(variable: Variable, screened_values: np.ndarray) -> np.ndarray:
        if variable.name not in source.frame:  # Only the reference has this column.
            return screened_values
        codes = [code.value for code in dataset.missing_codes if code.column == variable.name]
        values = variable.encode(mask_codes(source.frame[variable.name], codes)[0]).copy()
        # A value that looked like a missing code, but has the decision "keep", is data.
        kept_rows = decisions.get_kept_rows(variable.name)
        values[kept_rows] = np.where(
            np.isnan(values[kept_rows]), screened_values[kept_rows], values[kept_rows]
        )
        for decision in decisions.select("correct", "missing", "exclude"):
            if decision.kind == "code" and decision.column == variable.name:
                values[decision.row] = np.nan
        return values

    columns = np.array(list(map(encode_recorded, table.variables, table.columns)))
    responses = {name: encode_recorded(Variable(name), values) for name, values in table.responses.items()}
    recorded_table = replace(table, columns=columns, responses=responses)
    return replace(dataset.replace_scored(recorded_table), source=source, mask=CellMask())


def _prepare_response(matrices: DesignMatrices, family: str | None) -> tuple[pd.Series, str, str]:
    """Return the response encoded for its family, that family, and the event that a binary 1 stands for."""
    y = matrices.y
    levels = matrices.response_levels
    if family is None:
        is_binary = bool(levels) or any(y[mask].nunique() == 2 for mask in matrices.fit_masks)
        family = "logistic" if is_binary else "linear"
    family = str(family).lower()
    family = _FAMILY_ALIASES.get(family, family)
    check_choice("family", family, RATIO_NAME_BY_FAMILY)
    if family == "logistic" and not levels:
        levels = [format_label(value).removesuffix(".0") for value in sorted(y.unique())]
        if len(levels) != 2:
            raise InputError(
                f"A logistic model needs a response with two values, but {y.name} has {len(levels):,}. "
                f"Correct it, name the event as in I({y.name} == {levels[-1]}), or choose another family."
            )
        y = (y == y.max()).astype(float)
    if family == "poisson" and ((y < 0) | (y % 1 != 0)).any():
        raise InputError(f"A Poisson model needs counts, but {y.name} has negative or fractional values.")
    event = f"{y.name} = {levels[1]}" if levels else ""
    return y, family, re.sub(r"^I\((.*)\) = True$", r"\1", event)  # A condition is itself the event.


def _run_fitters(titles: tuple[str, str], fitters: Sequence[Callable[[], ModelFit]]) -> list[ModelFit]:
    """Return the fit from each of `fitters`. An exception gets the title of the fit that raised it."""
    fits = []
    for title, fitter in zip(titles, fitters):
        note = f'This is in the fit "{title}".'
        try:
            fits.append(fitter())
        except InputError as error:
            raise type(error)(f"{error} {note}") from error.__cause__
        except Exception as error:
            error.add_note(note)
            raise
    return fits


def _build_coefficients_frame(terms: pd.Index, fits: list[ModelFit]) -> pd.DataFrame:
    """Return one row per term, with its estimates in both fits and how they differ."""
    coefficients = pd.DataFrame(index=terms.rename("term"))
    for name, fit in zip(FIT_NAMES, fits):
        coefficients = coefficients.join(fit.terms.add_suffix(f"_{name}"))
        if fit.ratio_name:
            with np.errstate(over="ignore"):
                for ratio, field in [("ratio", "estimate"), ("ratio_low", "low"), ("ratio_high", "high")]:
                    coefficients[f"{ratio}_{name}"] = np.exp(fit.terms[field])
    return coefficients.assign(change=[_classify_change(term) for _, term in coefficients.iterrows()])


def _classify_change(term: pd.Series) -> str:
    """Return how a term differs between the fits: in being estimable, in sign or in significance; or ''."""
    if np.isnan(term["estimate_without"]):
        return "no estimate"
    if np.isnan(term["estimate_all"]):
        return "new estimate"
    changes = []
    if term["estimate_all"] * term["estimate_without"] < 0:
        changes.append("sign changes")
    if term[["p_all", "p_without"]].isna().any():  # A fixed coefficient has no test.
        return ", ".join(changes)
    if (term["p_all"] < SIGNIFICANCE_LEVEL) != (term["p_without"] < SIGNIFICANCE_LEVEL):
        changes.append("significance lost" if term["p_all"] < SIGNIFICANCE_LEVEL else "significance gained")
    return ", ".join(changes)
