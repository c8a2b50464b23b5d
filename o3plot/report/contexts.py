"""Sentences on the contexts that predict a variable outside the sweep: its subject's visits, or its group."""

from .._utils.formatting import format_list, format_name
from ..dataset.table import Table
from ..results.records import ContextPrediction
from ..results.result import ScreeningResult
from ..schema.expressions import quote_name


def describe_inferred_design(screening: ScreeningResult) -> list[str]:
    """Return the note on the subject and time columns, if they were inferred."""
    panel = screening.dataset.panel
    if panel is None or not panel.is_inferred:
        return []
    roles = [f"{format_list(panel.subject)} as the subject"] if panel.subject else []
    if panel.time is not None:
        roles.append(f"{panel.time} as the time")
    return [f"Took {format_list(roles)}; see subject= and time=."]


def describe_contexts(screening: ScreeningResult) -> list[str]:
    """Return the summary's note on the contexts that were used."""
    panel = screening.dataset.panel
    if text := _format_contexts(screening, max_items=4):
        return [f"Also judged {text}."]
    return [] if panel is None else [f"No value is predicted well by its {format_list(panel.columns)}."]


def describe_context_methods(screening: ScreeningResult) -> list[str]:
    """Return the methods paragraph's sentences on the contexts and formulas that were used."""
    sentences = []
    if text := _format_contexts(screening, max_items=40):
        sentences += [
            f"We also judged {text}.",
            "Those residuals were pooled, and judged by the same rule and alpha.",
        ]
    if equations := format_checked_formulas(screening, max_items=40):
        sentences.append(
            f"We checked each derived value against its formula, to rounding error: {equations}."
        )
    return sentences


def format_checked_formulas(screening: ScreeningResult, max_items: int) -> str:
    """Return the equations against which the rows were checked, or ''."""
    if not any(method.uses_screening_pipeline for method in screening.methods):
        return ""
    schema = screening.dataset.schema
    equations = [f"{quote_name(name)} = {entry.formula}" for name, entry in schema.items() if entry.formula]
    return format_list(equations, max_items)


def _format_contexts(screening: ScreeningResult, max_items: int) -> str:
    """Return each context with its variables, such as 'a and b against the other cases of the same site'."""
    table = screening.dataset.scored
    labels_by_context: dict[str, list[str]] = {}
    for method in screening.methods:
        for context in (context for context in method.contexts if not context.equation):
            labels = labels_by_context.setdefault(_format_context(table, context), [])
            if (label := table.variables[context.variable].label) not in labels:
                labels.append(label)
    phrases = [
        f"{format_list(labels, max_items)} against {text}" for text, labels in labels_by_context.items()
    ]
    return format_list(phrases, max_items, separator="; ")


def _format_context(table: Table, context: ContextPrediction) -> str:
    """Return the phrase for the values that `context` predicts from."""
    names = [format_name(table.names[index]) for index in context.columns]
    if context.kind != "neighbours":
        return f"the other cases of the same {format_list(names)}"
    *subject_names, time_name = names
    text = f"the values before and after in {time_name}"
    return f"{text}, within each {format_list(subject_names)}" if subject_names else text
