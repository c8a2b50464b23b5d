"""The captions of the O3 plot: the short one under the figure, and a full one for a manuscript."""

from collections.abc import Iterator

import numpy as np

from ..._utils.formatting import format_count, format_list, format_part
from ...report.contexts import format_checked_formulas
from ...report.decisions import group_decisions_by_outcome
from ...report.findings import format_finding_statement
from ...report.headline import format_headline, format_selection_line
from ...report.notes import build_alerts, format_missing_codes, format_scales, format_swept_sizes
from ...results.result import ScreeningResult
from ...results.status import CellStatus, get_case_statuses
from ...screening.findings import group_findings
from .content import (
    CODE_IN_CLUSTER,
    CODE_OMITTED,
    ROLE_CATEGORY,
    ROLE_COLLAPSED,
    ROLE_FORMULA,
    ROLE_KEY,
    GridContent,
    format_omitted_label,
)
from .grid import describe_flag_filter

_MAX_LISTED_GROUPS = 4
_MAX_LISTED_FINDINGS = 3
_ROLE_SENTENCES = {
    ROLE_COLLAPSED: "A striped cell means that the subset holds all the variables that share that column.",
    ROLE_CATEGORY: "A divided cell marks a category: the row's other variables are judged within its levels.",
    ROLE_KEY: "A dash marks a subject, time or group: on that row a value is judged against its own history "
    "or its group's other values.",
    ROLE_FORMULA: "Equals signs mark the columns of a formula: that row flags the cases that violate it.",
}
_ORDER_PHRASES = {
    "count": "from the least to the most often flagged",
    "severity": "from the worst to the mildest",
    "input": "in the table's order",
}


def describe_introduction(content: GridContent) -> Iterator[str]:
    """Yield the sentences on how to read the figure and what was found. A small Axes omits them."""
    predicate = "are outliers or lie apart" if content.grid.clusters else "are outliers"
    yield f"Each row is a subset of the variables, with the cases that {predicate} on it."
    if ROLE_KEY in content.roles:
        yield "A row with a dash judges a value against its own history or group."
    if ROLE_FORMULA in content.roles:
        yield "A row with equals signs checks a derived column against its formula."
    yield _format_figure_headline(content)


def describe_limitations(content: GridContent) -> Iterator[str]:
    """Yield the sentences on what the sweep and the figure omit."""
    screening = content.screening
    grid = content.grid
    min_methods = content.options["min_methods"]
    yield from _describe_decisions(screening)
    if screening.scope is None:
        yield "Which subsets and cases were tested is not known."
    else:
        if screening.scope.limit == "time":
            yield f"To save time, the sweep took only subsets of {format_swept_sizes(screening)}."
        if untested_count := np.count_nonzero(~screening.is_subset_tested):
            yield f"Another {format_count(untested_count, 'subset')} could not be tested."
    if inferred_codes := [code for code in screening.dataset.used_missing_codes if not code.is_declared]:
        yield f"Taken as missing: {format_missing_codes(inferred_codes, max_items=3)}."
    yield from _describe_clusters(content)
    if screening.selection:
        yield format_selection_line(screening)
    if len(screening.methods) > 1 and any(len(method.runs) > 1 for method in screening.methods):
        yield "A method counts where any of its levels flags."
    if min_methods > 1:
        yield f"Keeps the subsets and cases on which at least {min_methods} methods agree."
    yield from grid.omissions
    if content.cell_codes[0].shape != (len(grid.subsets), len(content.case_labels)):
        yield f"Neighbouring cells of the {len(grid.subsets):,} x {len(grid.cases):,} share a pixel."
    yield from _describe_absent_groups(content)


def format_counts_sentence(content: GridContent) -> str:
    """Return the sentence that explains the option `counts`."""
    flags = f"{describe_flag_filter(content.screening, content.options)} flags".strip()
    return f"The margins count each row's cases and each column's subsets, over all {flags}, drawn or not."


def describe_empty_grid(content: GridContent) -> list[str]:
    """Return the sentences that replace a grid without rows."""
    screening = content.screening
    sentences = [
        _format_figure_headline(content),
        *_describe_decisions(screening),
        *build_alerts(screening),
        format_selection_line(screening),
    ]
    findings = [
        finding for finding in group_findings(screening) if finding.kind not in ("outlier", "rule", "code")
    ]
    sentences += [
        f"{format_finding_statement(screening, finding)[0]}." for finding in findings[:_MAX_LISTED_FINDINGS]
    ]
    if len(screening.cells.row):
        sentences.append(f"No flag is left on which at least {content.options['min_methods']} methods agree.")
    return [sentence for sentence in sentences if sentence]


def format_manuscript_caption(content: GridContent) -> str:
    """Return the full caption: the data, the encoding, the methods, the result and its limitations."""
    if not len(content.subset_sizes):
        return " ".join(describe_empty_grid(content))
    dataset = content.screening.dataset
    cases_text = format_count(dataset.scored.case_count - dataset.is_excluded.sum(), "case")
    variables_text = format_count(dataset.scored.without_keys.variable_count, "variable")
    sentences = [
        f"O3 plot (Unwin 2019) of {cases_text} and {variables_text}.",
        *_describe_encoding(content),
        *_describe_methods(content),
        _format_figure_headline(content),
        *describe_limitations(content),
    ]
    return " ".join(sentences)


def _format_figure_headline(content: GridContent) -> str:
    """Return the result's headline, with the methods' display names."""
    methods = content.screening.methods
    descriptions = [method.describe(title) for method, title in zip(methods, content.names.methods)]
    return format_headline(content.screening, format_list(descriptions, max_items=len(descriptions)))


def _describe_decisions(screening: ScreeningResult) -> Iterator[str]:
    """Yield a sentence on any applied decisions: the reader must know that the data were changed."""
    if outcomes := group_decisions_by_outcome(screening.dataset):
        changes = [
            f"{format_count(len(decisions), noun)} {outcome}"
            for (noun, outcome), decisions in outcomes.items()
            if outcome in ("corrected", "set missing", "excluded")
        ]
        yield f"That is after decisions on the queries: {format_list(changes) or 'no value changed'}."


def _describe_clusters(content: GridContent) -> Iterator[str]:
    """Yield the findings of the cluster columns, and the number of clusters without a column."""
    screening = content.screening
    entries = content.grid.clusters
    if entries:
        statements = [
            format_finding_statement(screening, entry.finding)[0] for entry in entries[:_MAX_LISTED_FINDINGS]
        ]
        prefix = "Apart, from the left" if len(entries) > 1 else "Apart"
        statement_list = format_list(statements, _MAX_LISTED_FINDINGS + 1, total=len(entries), separator="; ")
        yield f"{prefix}: {statement_list}."
    cluster_count = 0
    if screening.in_cluster.any():
        cluster_count = sum(finding.kind == "apart" for finding in group_findings(screening))
    if omitted_count := cluster_count - len(entries):
        subject_text = "batch that lies" if omitted_count == 1 else "batches that lie"
        yield f"Leaves out {omitted_count:,} {subject_text} apart."


def _describe_absent_groups(content: GridContent) -> Iterator[str]:
    """Yield the groups that have no columns, by reason."""
    groups = content.screening.dataset.scored.groups
    if groups is None:
        return
    statuses = get_case_statuses(content.screening)
    is_case_flagged = np.isin(statuses, [CellStatus.FLAGGED, CellStatus.NOT_SELECTED])
    group_codes = np.arange(len(groups.levels))
    is_tested = np.isin(group_codes, groups.codes[statuses != CellStatus.NOT_TESTED])
    is_flagged = np.isin(group_codes, groups.codes[is_case_flagged])
    is_drawn = np.isin(group_codes, groups.codes[content.grid.cases])
    for prefix, mask in [
        ("Groups with flagged cases that are not drawn", is_flagged & ~is_drawn),
        ("Groups with no flagged case", is_tested & ~is_flagged & ~is_drawn),
        ("Groups that could not be tested", ~is_tested & ~is_drawn),
    ]:
        names = [content.names.groups[code] for code in np.flatnonzero(mask)]
        if len(names) > _MAX_LISTED_GROUPS:
            yield f"{prefix}: {len(names):,} of {len(mask):,}."
        elif names:
            yield f"{prefix}: {format_list(groups.columns)} = {format_list(names)}."


def _describe_encoding(content: GridContent) -> Iterator[str]:
    """Yield a sentence for each kind of mark that the figure has."""
    screening = content.screening
    options = content.options
    grid = content.grid
    is_grayscale = options["theme"] == "bw" and options["colors"] is None
    yield "Each row is a subset of the variables, marked in grey in the left block."
    yield from (sentence for role, sentence in _ROLE_SENTENCES.items() if role in content.roles)
    separator_clause = ", and dotted lines separate the sizes" if np.ptp(content.subset_sizes) else ""
    yield f"The number beside the rows is the subsets' size{separator_clause}."
    if len(grid.cases):
        is_positional = screening.dataset.labels.is_positional
        label_clause = ", labelled by its row in the table (from 0)" if is_positional else ""
        yield (
            f"In the right block {'a' if grid.clusters else 'each'} column is a case{label_clause}, and a "
            f"{'dark' if is_grayscale else 'coloured'} cell means that it is flagged as an outlier on that "
            "row's subset."
        )
    if any(len(entry.finding.rows) > 1 for entry in grid.clusters):
        yield "A column that is labelled with a number of cases is a batch, whose cases share one cause."
    if CODE_IN_CLUSTER in content.cell_codes:
        yield "A triangle marks what lies apart on that row's subset: neither flagged nor clear."
    if len(content.cell_codes) > 1:
        yield "Each panel shows one method."
    elif len(content.code_labels) > 1 and len(grid.cases):
        meanings = {
            "levels": "the strictest level that flags it",
            "pair": f"whether {', '.join(content.names.methods)} or both flag it",
            "votes": "how many methods flag it",
        }
        yield f"The {'shade' if is_grayscale else 'colour'} shows {meanings[content.color_scheme]}."
    if content.attribution_marks:
        yield (
            "A dot marks the variable with each case's most suspect value, above its column and in its rows: "
            "filled if that value is extreme by itself, whatever else the row holds, and open if it is "
            "suspect given the case's other values."
        )
    if content.redundant_mask.any():
        yield "A small or faint mark means that part of the subset already flags the case."
    if CODE_OMITTED in content.cell_codes:
        yield f"An open square is {format_omitted_label(screening, grid, options).lower()}."
    if np.isnan(content.cell_codes).any():
        yield f"A blank cell {'was not tested' if content.is_coverage_known else 'lacks a value'}."
    if any(content.method_count_labels):
        yield "A number after “of” says how many of the methods could test that row."
    if content.highlighted_columns:
        labels = [content.case_labels[column] for column in content.highlighted_columns]
        yield f"Highlighted: {format_list(labels)}."
    if len(grid.cases) > 1 and isinstance(options["case_order"], str):
        subject_text = "In each group, cases" if content.group_spans else "Cases"
        yield f"{subject_text} run {_ORDER_PHRASES[options['case_order']]}."
    if options["counts"]:
        yield format_counts_sentence(content)


def _describe_methods(content: GridContent) -> Iterator[str]:
    """Yield the sentences on the groups, the swept subsets, and each method's scales and alpha."""
    screening = content.screening
    table = screening.dataset.scored
    scope = screening.scope
    if table.groups is not None:
        group_columns = format_list(table.groups.columns)
        drawn_groups = format_part(len(content.group_spans), len(table.groups.levels), "group")
        yield f"Each case is judged within its group by {group_columns}; the columns show {drawn_groups}."
    if scope is not None and scope.limit != "time":  # `describe_limitations` reports the time limit.
        required_names = [table.names[j] for j in scope.containing]
        required_clause = f" that hold {format_list(required_names)}" if required_names else ""
        yield f"The sweep took the subsets of {format_swept_sizes(screening)}{required_clause}."
    has_key = (screening.subsets >= table.without_keys.variable_count).any(axis=1)
    has_key[list(screening.formula_subsets)] = False
    if context_count := np.count_nonzero(has_key):
        formula_keys = np.setdiff1d(
            screening.subsets[list(screening.formula_subsets)], screening.subsets[has_key]
        )
        formula_names = {table.names[index] for index in formula_keys if index >= 0}
        key_names = format_list(
            [name for name in table.key_names if name not in formula_names], conjunction="or"
        )
        yield f"Another {format_count(context_count, 'subset')} joined a variable with {key_names}."
    if equations := format_checked_formulas(screening, max_items=_MAX_LISTED_FINDINGS):
        yield f"Each case was checked against {equations}."
    for method, title in zip(screening.methods, content.names.methods):
        if method.scales:
            yield f"{title} judged {format_scales(method.scales, max_items=5)}."
        if method.has_familywise_alpha:
            yield (
                f"{title}'s {method.level_name} approximately bounds the chance of any flag in a table of "
                "Gaussian data without outliers."
            )
