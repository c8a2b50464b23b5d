"""What the user declares about columns, by a schema table or by arguments, and its precedence."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from .columns import SWEPT_ROLES, ColumnSchema, Role, Schema
from .names import to_list
from .valid_values import Allowed


def get_declared_columns(schema: Schema, *roles: Role) -> list[Hashable]:
    """Return the columns whose declared role is one of `roles`, or is any role if none is passed."""
    return [
        name
        for name, entry in schema.items()
        if entry.source == "declared" and entry.role and (not roles or entry.role in roles)
    ]


def get_valid_rules(schema: Schema) -> dict[Hashable, Allowed]:
    return {name: entry.valid_rule for name, entry in schema.items() if entry.valid_rule is not None}


def get_missing_codes(schema: Schema) -> dict[Hashable, list[float | str]]:
    return {
        name: list(entry.missing_codes) for name, entry in schema.items() if entry.missing_codes is not None
    }


def merge_schemas(inferred: Schema, declared: Schema) -> Schema:
    """Return `declared`, with the role and the label of `inferred` wherever it has none."""
    merged = dict(inferred)
    for name, entry in declared.items():
        if (fallback := inferred.get(name)) and entry.role is None:
            entry = replace(entry, role=fallback.role, source=fallback.source, evidence=fallback.evidence)
        merged[name] = replace(entry, label=entry.label or (fallback.label if fallback else ""))
    return merged


def declare_role(schema: Schema, names: Collection[Hashable], role: Role, argument: str) -> Schema:
    """Return the schema with the role that the `argument` of `detect` gives to the columns `names`."""
    updated = dict(schema)
    for name in names:
        entry = schema.get(name, ColumnSchema(name))
        is_declared = entry.source == "declared" and entry.role is not None
        if not (is_declared and (entry.role == role or {entry.role, role} == set(SWEPT_ROLES))):
            updated[name] = replace(entry, role=role, source="declared", evidence=argument, formula="")
    return updated


def declare_values(
    schema: Schema, rules: Mapping[Hashable, Allowed], codes: Mapping[Hashable, list[float | str]]
) -> Schema:
    """Return the schema with these allowed values and missing codes, by column."""
    updated = dict(schema)
    for name, rule in rules.items():
        minimum, maximum = rule if isinstance(rule, tuple) else (None, None)
        levels = () if isinstance(rule, tuple) else tuple(to_list(rule))
        updated[name] = replace(
            updated.get(name, ColumnSchema(name)), minimum=minimum, maximum=maximum, levels=levels
        )
    for name, column_codes in codes.items():
        updated[name] = replace(updated.get(name, ColumnSchema(name)), missing_codes=tuple(column_codes))
    return updated


def drop_inferred_roles(table: Schema) -> Schema:
    """Return a schema table without the roles and formulas that it marks as not declared."""
    return {
        name: entry
        if entry.source == "declared"
        else replace(entry, role=None, formula="", source="declared")
        for name, entry in table.items()
    }


def find_edited_roles(table: Schema, actual: Schema) -> Schema:
    """Return, as declarations, the rows of a schema table that inference does not reproduce in `actual`.

    The user has edited such a row without changing its source, or it describes an earlier delivery. The
    role of a column that had no variation says nothing.
    """
    return {
        name: replace(entry, source="declared", evidence="")
        for name, entry in table.items()
        if entry.role is not None
        and not (entry.evidence in ("empty", "constant") and entry.role in ("measurement", "category"))
        and actual[name].source != "declared"
        and (entry.role, entry.formula) != (actual[name].role, actual[name].formula)
    }
