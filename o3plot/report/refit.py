"""The printed comparison of one model's fits to two versions of the data."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from .._utils.formatting import format_count, format_estimate, format_list, format_number
from ..analysis.model_fitting import SIGNIFICANCE_LEVEL
from ..analysis.refit import FIT_NAMES, RefitComparison

# Fit statistic -> its row label and format specification
_STATISTIC_FORMATS = {
    "n": ("n", ",.0f"),
    "events": ("events", ",.0f"),
    "r_squared": ("R²", "z.3f"),
    "dispersion": ("dispersion", ".2f"),
}
_MAX_DISPERSION = 1.5  # At this dispersion, a Poisson model's standard errors are a fifth too small.
_MAX_LISTED_TERMS = 20


class RefitReport(RefitComparison):
    """A comparison that prints as a heading, a table of coefficients and a conclusion."""

    def __repr__(self) -> str:
        return "\n\n".join(
            [self._format_heading(), self._build_table().to_string(), self._format_conclusion()]
        )

    def _repr_html_(self) -> str:
        heading = escape(self._format_heading())
        conclusion = escape(self._format_conclusion())
        return f"<p>{heading}</p>{self._build_table().to_html()}<p>{conclusion}</p>"

    def _format_heading(self) -> str:
        """Return the text on the model, and on how the data of the two fits differ."""
        model = self.formula or f"Your {type(self.models['all'].model).__name__} model"
        changed_count = len(self._changed_case_labels)
        changed_cases = format_count(changed_count, "case")
        if self._has_decisions:
            second = "as cleaned" + self._titles[1].removeprefix("As cleaned").removeprefix("Cleaned,")
            text = f"{model}, as recorded and {second}, which differ in {changed_cases}."
            if extra_count := len(self._extra_excluded_rows):
                cases = format_count(extra_count, "case")
                text += f" The second fit leaves out {cases} {self.rule}, which the cleaned table keeps."
        elif not changed_count:
            text = f"{model}, on all cases."
        else:
            text = f"{model}, with and without {changed_cases} {self.rule}."
            if incomplete_count := len(self.excluded) - changed_count:
                verb = "is" if incomplete_count == 1 else "are"
                text += f" {incomplete_count:,} more {verb} incomplete on the model."
        if self.family == "logistic":
            text += f" A logistic model of the odds that {self._event}."
        elif self.family == "poisson":
            text += " A Poisson model."
        elif self._event:
            text += f" A linear model of the probability that {self._event}."
        return text

    def _build_table(self) -> pd.DataFrame:
        """Return the printed table: a row per term and per fit statistic, and three columns per fit."""
        formats = {name: style for name, style in _STATISTIC_FORMATS.items() if name in self.fits}
        if self.formula is None:  # The other columns are ancillary parameters.
            formats |= {name: (name, "z.4g") for name in self.fits if name not in formats}
        fields = ("ratio", "ratio_low", "ratio_high") if self._ratio_name else ("estimate", "low", "high")
        headers = (self._ratio_name or "estimate", "95% interval", "p")
        titles = self._titles if self._changed_case_labels else self._titles[:1]
        columns = {}
        for fit_name, title in zip(FIT_NAMES, titles):
            terms = self.coefficients[[f"{field}_{fit_name}" for field in (*fields, "p")]].to_numpy()
            rows = [self._format_term(term) for term in terms]
            for name, (_, format_spec) in formats.items():
                value = self.fits.loc[fit_name, name]
                rows.append(["-" if pd.isna(value) else format(value, format_spec), "", ""])
            for header, column in zip(headers, zip(*rows)):
                columns[title, header] = column
        return pd.DataFrame(columns, [*self.coefficients.index, *(label for label, _ in formats.values())])

    def _format_term(self, term: Sequence[float]) -> list[str]:
        """Return the estimate, interval and p-value cells. `term` is (estimate, low, high, p-value)."""
        estimate, low, high, p_value = term
        if pd.isna(estimate):
            return ["-", "-", "-"]
        if self._ratio_name:
            estimate_text = format_estimate(estimate, 1)
            interval_text = f"{format_estimate(low, 1)} to {format_estimate(high, 1)}"
        else:
            estimate_text = format_number(estimate)
            interval_text = f"{format_number(low, 3)} to {format_number(high, 3)}"
        if pd.isna(p_value) and pd.isna(low):
            return [estimate_text, "fixed", "-"]
        return [estimate_text, interval_text, _format_p_value(p_value)]

    def _format_conclusion(self) -> str:
        """Return the text on the terms that change, followed by any warnings on the fits."""
        is_estimated = self.coefficients[[f"estimate_{name}" for name in FIT_NAMES]].notna().any(axis=1)
        changes = self.coefficients["change"][is_estimated]
        text = self._format_changes(changes)
        if not is_estimated.all():
            terms = format_list(list(is_estimated.index[~is_estimated]), _MAX_LISTED_TERMS)
            text += f" The data do not determine {terms} in either fit."
        if self.formula is None and changes.isin(["no estimate", "new estimate"]).any():
            text += " The fits have different terms: check that they have the same reference categories."
        if "dispersion" in self.fits and self.fits["dispersion"].max() > _MAX_DISPERSION:
            text += (
                " The counts vary more than a Poisson model allows, so where the dispersion is well above 1 "
                "the intervals are too narrow."
            )
        return text

    def _format_changes(self, changes: pd.Series) -> str:
        """Return the sentence that groups the terms by their entry in `changes`."""
        if not self._changed_case_labels:
            if self._has_decisions:
                return "The model has the same data in both."
            if len(self.excluded):
                return f"There is nothing to exclude: every case {self.rule} is incomplete on the model."
            return f"There is nothing to exclude: no case is {self.rule}."
        phrases = [
            f"{kind} for {format_list(list(changes.index[changes == kind]), _MAX_LISTED_TERMS)}"
            for kind in changes.unique()
            if kind
        ]
        if phrases:
            return f"{self._titles[1] if self._has_decisions else 'Without them'}: {'; '.join(phrases)}."
        sign = "direction" if self._ratio_name else "sign"
        return f"No term changes its {sign}, or its significance at {SIGNIFICANCE_LEVEL}."


def _format_p_value(p_value: float) -> str:
    return "<.001" if p_value < 0.001 else f"{p_value:.3f}".lstrip("0")
