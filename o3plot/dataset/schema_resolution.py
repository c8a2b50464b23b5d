"""The complete schema of a dataset, and the dataset that its roles leave to the sweep."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

import numpy as np

from .._utils.caching import memoize
from .._utils.formatting import format_count, format_list
from ..schema.columns import SWEPT_ROLES, ColumnSchema, Role, Schema
from ..schema.declarations import get_declared_columns, get_missing_codes, merge_schemas
from ..schema.design import Design, infer_design
from ..schema.design_options import choose_design
from ..schema.formulas import Formula, NumericColumns, StaleCells, find_ancestors, sort_by_dependency
from ..schema.roles import infer_roles
from .dataset import Dataset
from .derived_columns import (
    FormulaSet,
    find_undecided_stale_cells,
    get_declared_formulas,
    get_numeric_columns,
    infer_formulas,
)
from .unswept_columns import check_unswept_variables, remove_variables

_MAX_NAMED_COLUMNS = 3  # per role, in the note
_ROLE_NOUNS: dict[Role, tuple[str, str]] = {
    "measurement": ("measurement", "measurements"),
    "rating": ("rating", "ratings"),
    "indicator": ("indicator", "indicators"),
    "category": ("category", "categories"),
    "derived": ("derived", "derived"),
    "identifier": ("identifier", "identifiers"),
    "date": ("date", "dates"),
    "text": ("of text", "of text"),
}


def add_relations(dataset: Dataset, design: Design | None) -> tuple[Dataset, FormulaSet]:
    """Return the dataset with the subject, the time and the derived columns in its schema; and its formulas.

    Only a column whose role was inferred can change.
    """
    schema = dict(dataset.schema) if design is None else _add_design_roles(dataset.schema, design)
    targets = [
        name for name, entry in schema.items() if entry.source != "declared" and entry.role in SWEPT_ROLES
    ]
    if not targets and not any(entry.formula for entry in schema.values()):
        return replace(dataset, schema=schema), FormulaSet((), NumericColumns({}, np.empty(0, np.intp)))
    columns = get_numeric_columns(dataset, design)
    declared = get_declared_formulas(dataset, columns)
    unusable = {name for name, entry in schema.items() if entry.role in ("ignored", "identifier", "subject")}
    operands = replace(
        columns, values={name: columns.values[name] for name in columns.values if name not in unusable}
    )
    inferred = infer_formulas(dataset.decisions, operands, targets, declared)
    for formula in (*declared, *inferred):
        evidence = _describe_formula_fit(formula, columns)
        schema[formula.target] = replace(
            schema[formula.target], role="derived", formula=formula.text, evidence=evidence
        )
    return replace(dataset, schema=schema), FormulaSet((*declared, *inferred), columns)


def find_unswept_variables(
    dataset: Dataset, formula_set: FormulaSet, retained: Collection[Hashable]
) -> set[Hashable]:
    """Return the variables whose roles take them out of the sweep, except those named in `retained`.

    A derived variable stays if none of its ancestors is swept, as for a sum of indicators: nothing else would
    relate it to the other variables. All stay if no measurement or rating would remain.
    """
    table = dataset.scored
    roles = {name: dataset.schema[name].role if name in dataset.schema else None for name in table.names}
    swept = {name for name, role in roles.items() if role in (None, *SWEPT_ROLES)}
    swept |= {name for name in table.names if str(name) in map(str, retained)}
    formulas = {formula.target: formula for formula in formula_set.formulas}
    for formula in sort_by_dependency(formulas):
        if not find_ancestors(formula, formulas) & swept:
            swept.add(formula.target)
    has_numeric_variable = any(table.names[index] in swept for index in table.numeric_indices)
    return set(table.names) - swept if has_numeric_variable else set()


def restrict_to_swept(dataset: Dataset, formula_set: FormulaSet, unswept: Collection[Hashable]) -> Dataset:
    """Return the dataset without the `unswept` variables, but with the queries on their values."""
    mask = dataset.mask + check_unswept_variables(dataset, unswept, formula_set)
    dataset = remove_variables(replace(dataset, mask=mask), unswept)
    return replace(dataset, notes=(*dataset.notes, *_describe_roles(dataset)))


@memoize
def get_schema(dataset: Dataset) -> Schema:
    """Return a row for every column. Roles that the screening did not need are inferred now."""
    frame = dataset.source.frame
    if not all(name in dataset.schema and dataset.schema[name].role for name in frame):
        schema = merge_schemas(
            infer_roles(frame, dataset.source.metadata, get_missing_codes(dataset.schema)), dataset.schema
        )
        dataset = add_relations(replace(dataset, schema=schema), _restore_design(dataset))[0]
    return {name: dataset.schema[name] for name in frame}


def find_stale_inputs(dataset: Dataset) -> list[StaleCells]:
    """Return the stale cells of every derived column, whether or not the screening checked its formula."""
    if not dataset.decisions.select("correct", "missing"):
        return []
    columns = get_numeric_columns(dataset, _restore_design(dataset))
    formulas = get_declared_formulas(dataset, columns)
    roles = infer_roles(dataset.source.frame, dataset.source.metadata, get_missing_codes(dataset.schema))
    underived = {
        name
        for name in get_declared_columns(dataset.schema, *SWEPT_ROLES)
        if dataset.schema[name].evidence != "variables="
    }
    targets = [name for name, entry in roles.items() if entry.role in SWEPT_ROLES and name not in underived]
    formulas += infer_formulas(dataset.decisions, columns, targets, formulas)
    return find_undecided_stale_cells(FormulaSet(tuple(formulas), columns), dataset.decisions)


def _restore_design(dataset: Dataset) -> Design | None:
    """Return the design of the dataset's panel columns or, without any, the one that the default infers."""
    frame = dataset.source.frame
    if (panel := dataset.panel) is not None:
        return infer_design(frame, list(panel.subject) or False, False if panel.time is None else panel.time)
    return choose_design(frame, [True], None, None, get_declared_columns(dataset.schema), True)


def _add_design_roles(schema: Schema, design: Design) -> dict[Hashable, ColumnSchema]:
    """Return the schema with the design's subject and time, except where a role is declared."""
    updated = dict(schema)
    for name in design.columns:
        if name not in schema or schema[name].source == "declared":
            continue
        role: Role = "time" if name == design.time else "subject"
        if role == "subject":
            evidence = f"{format_count(design.subject_ids.max() + 1, 'subject')} with repeated rows"
        else:
            evidence = "orders each subject's rows" if design.subject else "orders the rows of a series"
        updated[name] = replace(schema[name], role=role, source="inferred", evidence=evidence)
    return updated


def _describe_formula_fit(formula: Formula, columns: NumericColumns) -> str:
    residuals = formula.compute_residuals(columns)
    tested_count = np.count_nonzero(residuals.is_tested)
    return f"holds in {tested_count - np.count_nonzero(residuals.severity >= 1):,} of {tested_count:,} rows"


def _describe_roles(dataset: Dataset) -> Iterator[str]:
    """Yield a note that counts the columns by role, if any is left out of the sweep for its role."""
    if all(entry.source == "declared" for entry in dataset.schema.values()):
        return
    reported = {
        *dataset.labels.index.names,
        *(dataset.scored.groups.columns if dataset.scored.groups else ()),
    }
    names_by_role: dict[Role, list[Hashable]] = {role: [] for role in _ROLE_NOUNS}
    for name, entry in dataset.schema.items():
        if (
            entry.role in names_by_role
            and name not in reported
            and entry.evidence not in ("empty", "constant")
        ):
            names_by_role[entry.role].append(name)
    phrases = []
    has_unswept = False
    for role, names in names_by_role.items():
        is_unswept = role not in SWEPT_ROLES and not set(names) <= set(dataset.scored.names)
        has_unswept |= is_unswept
        examples = f" ({format_list(names)})" if is_unswept and len(names) <= _MAX_NAMED_COLUMNS else ""
        if names:
            phrases.append(f"{len(names):,} {_ROLE_NOUNS[role][len(names) > 1]}{examples}")
    if has_unswept:
        yield f"Columns: {', '.join(phrases)}. To see or correct these roles, use the schema."
