"""The printed explanation of a case: its sentences, then a table of its values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np
import pandas as pd

from ..analysis.explain import CaseExplanation, explain_cases
from ..dataset.decoding import decode_values, get_subset_names
from ..results.result import ScreeningResult
from .case_narrative import describe_case
from .findings import format_finding_statement
from .value_formatting import format_case_value, format_expected_value, format_z_score, saturate_to_inf

_MAX_PRINTED_VARIABLES = 12


@dataclass(frozen=True, repr=False, eq=False)
class ExplanationReport:
    """The text and the table of an explanation. The public subclass documents the fields, and can plot."""

    case: str
    minimal: list[tuple[Hashable, ...]]
    values: pd.DataFrame
    sentences: list[str]
    _screening: ScreeningResult
    _case_explanation: CaseExplanation

    @classmethod
    def _from_rows(cls, screening: ScreeningResult, rows: Sequence[int]) -> list[Self]:
        """Return one report for each of `rows`."""
        table = screening.dataset.scored.with_responses
        variables = np.arange(table.variable_count)
        index = pd.Index(table.names, name="variable", tupleize_cols=False)
        labels = screening.dataset.labels.format_rows(rows)
        reports = []
        for label, explanation in zip(labels, explain_cases(screening, rows)):
            columns = {
                "value": decode_values(table, variables, table.columns[:, explanation.row]),
                "z": saturate_to_inf(explanation.z),
                "expected": decode_values(table, variables, explanation.expected),
                "z_given_rest": saturate_to_inf(explanation.conditional_z),
            }
            values = pd.DataFrame(columns, index)
            minimal_subsets = get_subset_names(table, screening.subsets[explanation.minimal_subsets]).tolist()
            cluster_sentences = [
                f"It is one of a batch: {format_finding_statement(screening, finding)[0]}."
                for finding in explanation.cluster_findings
            ]
            sentences = describe_case(screening, explanation, cluster_sentences)
            reports.append(cls(label, minimal_subsets, values, sentences, screening, explanation))
        return reports

    def __repr__(self) -> str:
        rows, footnote = self._format_table()
        frame = pd.DataFrame([cells for _, *cells in rows], [name for name, *_ in rows], self.values.columns)
        return "\n".join([self._heading, *self.sentences, "", frame.to_string(), footnote]).rstrip()

    def _repr_html_(self) -> str:
        rows, footnote = self._format_table()
        header = "".join(f"<th>{name}</th>" for name in ("", "value", "z", "expected", "z given rest"))
        body = "".join(
            f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(self._heading)}</h4>'
            f"<p>{escape(' '.join(self.sentences))}</p><table><tr>{header}</tr>{body}</table>"
            f"{footnote and f'<p>{footnote}</p>'}</div>"
        )

    @property
    def _heading(self) -> str:
        return f"{'Row' if self._screening.dataset.labels.is_positional else 'Case'} {self.case}"

    def _format_table(self) -> tuple[list[list[str]], str]:
        """Return the rows of the printed table, and a footnote if it omits variables."""
        explanation = self._case_explanation
        variables = explanation.ranked_variables
        # A formula's key variable has no z-score, so it is printed only if a flag is attributed to it.
        table = self._screening.dataset.scored
        contexts = (item for method in self._screening.methods for item in method.contexts if item.equation)
        formula_variables = [index for item in contexts for index in (item.variable, *item.columns)]
        is_key = np.isin(variables, formula_variables) & (variables >= table.without_keys.variable_count)
        variables = variables[~is_key | np.isin(variables, explanation.attributed_variables)]
        variable_count = len(variables)
        variables = np.sort(variables[:_MAX_PRINTED_VARIABLES])
        rows = [self._format_table_row(index) for index in variables]
        if len(rows) == variable_count:
            return rows, ""
        return rows, f"The {len(rows)} most unusual of its {variable_count:,} values."

    def _format_table_row(self, index: int) -> list[str]:
        """Return the name, value, z-score, expected value and conditional z-score of the variable `index`."""
        table = self._screening.dataset.scored.with_responses
        explanation = self._case_explanation
        variable = table.variables[index]
        value = table.columns[index, explanation.row]
        expected = explanation.expected[index]
        if np.isnan(expected):
            value_text = "-" if np.isnan(value) else variable.format_value(value)
            expected_text = "-"
        else:
            matches = (item for item in explanation.attributions if item.cell.variable == index)
            attribution = next(matches, explanation.attributions[0])
            value_text = format_case_value(attribution, index)
            expected_text = format_expected_value(attribution, index, expected)
        z_text = format_z_score(explanation.z[index])
        conditional_z_text = format_z_score(explanation.conditional_z[index])
        return [str(variable.name), value_text, z_text, expected_text, conditional_z_text]
