"""Construction of a dataset: which columns are variables, labels and groups, and which cells are masked."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_list
from ..errors import InputError
from ..io.frames import is_default_index
from ..io.source import Source
from ..schema.columns import SWEPT_ROLES, ColumnSchema, Role, Schema
from ..schema.declarations import (
    declare_role,
    declare_values,
    get_declared_columns,
    get_missing_codes,
    get_valid_rules,
)
from ..schema.identifiers import find_label_column, is_annotation_column, is_identifier, is_unnamed
from ..schema.missing_codes import Missing, resolve_missing_codes
from ..schema.names import Names, expand_patterns, find_indices, to_list
from ..schema.valid_values import Allowed, Valid, resolve_valid_rules
from ..schema.variables import (
    Variable,
    check_group_count,
    encode_levels,
    infer_kind,
)
from ..stats.grouping import combine_codes
from .cell_mask import CellMask
from .column_reader import NON_NUMERIC_REASONS, ColumnReader
from .dataset import Dataset, PanelColumns
from .decisions import Decisions
from .labels import Labels, build_panel_index, resolve_labels
from .table import Groups, Table

OMITTED_NOTE_PREFIX = "Left out"
_IDENTIFIER_REASON = "an identifier, unless asked for by name"
_ROLE_REASONS = (_IDENTIFIER_REASON, *NON_NUMERIC_REASONS.values())
_ROLE_BY_KIND: dict[str, Role] = {"rank": "rating", "category": "category"}


class ColumnOptions(NamedTuple):
    """The arguments of `detect` that say how to read a table's columns."""

    variables: Names | None = None
    labels: Names | None = None
    ignore: Names | None = None
    by: Names | None = None
    missing: Missing | None = None
    valid: Valid | None = None
    schema: Schema = (
        frozendict()
    )  # the rows of a schema table; then also the inferred roles, if they are used
    retained: tuple[
        Hashable, ...
    ] = ()  # variables that other arguments name, which no role takes out of the sweep

    def resolve_names(self, names: Sequence[Hashable]) -> ColumnOptions:
        """Return the options with the patterns of `variables` and `ignore` expanded among `names`."""
        variables = expand_patterns("variable", self.variables, names)
        return self._replace(variables=variables, ignore=expand_patterns("column", self.ignore, names))

    def get_missing_codes(self, names: Sequence[Hashable]) -> dict[Hashable, list[float | str]]:
        """Return the declared codes by column. `missing` takes precedence over the schema."""
        return get_missing_codes(self.schema) | resolve_missing_codes(self.missing, names)

    def get_valid_rules(self, frame: pd.DataFrame, key_indices: list[int]) -> dict[Hashable, Allowed]:
        """Return the allowed values by column. A single rule of `valid` skips the columns `key_indices`."""
        return get_valid_rules(self.schema) | resolve_valid_rules(self.valid, frame, key_indices)


class _ColumnRoles(NamedTuple):
    """The indices of the columns that the arguments give a role."""

    candidates: Sequence[int]  # the columns that may become variables
    requested: set[int]  # named by the user, so analyzed whatever their kind
    ignored: set[int]
    responses: list[int]
    labels: list[int]
    groups: set[int]
    panel_keys: list[int]
    placeholders: set[int]
    exempt: set[int]  # declared to be no variable


type _EncodedVariables = dict[Variable, np.ndarray]
type _OmittedColumns = dict[str, list[Hashable]]  # column names by reason


def build_dataset(
    source: Source,
    options: ColumnOptions,
    *,
    decisions: Decisions = Decisions(),  # noqa: B008
    responses: Sequence[Hashable] = (),
    required_columns: Sequence[Hashable] = (),
    panel: PanelColumns | None = None,
    placeholder_columns: Sequence[Hashable] = (),
) -> Dataset:
    """Return a validated dataset that is its own training data.

    Parameters
    ----------
    source : the table as recorded
    options : how to read its columns
    decisions : the decisions to apply to it
    responses : the columns that detectors predict
    required_columns : the columns that count as requested if `options.variables` is None
    panel : the subject and time columns, if any
    placeholder_columns : the empty columns of a reference that stand for columns of the scored table
    """
    check_shape(source.frame)
    names = source.frame.columns.tolist()
    requested = list(required_columns) if options.variables is None else options.variables
    requested_indices = set(find_indices("variable", requested, names))
    ignored_indices = set(find_indices("column", options.ignore, names))
    declared_ignored = find_indices("column", get_declared_columns(options.schema, "ignored"), names)
    ignored_indices |= set(declared_ignored) - requested_indices
    exempt_names = get_declared_columns(options.schema, "identifier", "subject", "time", "text")
    response_indices = find_indices("response", list(responses), names)
    index, label_indices, label_notes = choose_labels(
        source, options.labels, requested, options.by, responses
    )
    source = decisions.apply(source)
    frame = source.frame
    grouping_columns = get_grouping_columns(frame, options.by)
    roles = _ColumnRoles(
        candidates=range(len(names)) if options.variables is None else sorted(requested_indices),
        requested=requested_indices,
        ignored=ignored_indices,
        responses=response_indices,
        labels=label_indices,
        groups={names.index(column.name) for column in grouping_columns if column.name in names},
        panel_keys=find_indices("column", panel and panel.columns, names),
        placeholders={j for j, name in enumerate(names) if name in placeholder_columns},
        exempt=set(find_indices("column", exempt_names, names)) - requested_indices,
    )
    labels = Labels(index)
    if panel is not None and panel.time is not None and options.labels is None and labels.is_positional:
        labels = Labels(index, build_panel_index(frame, panel.subject, panel.time))
        label_notes = []

    reader = ColumnReader(options.get_missing_codes(names), decisions)
    rules = options.get_valid_rules(frame, [*roles.labels, *roles.groups, *roles.panel_keys])
    reader.check_valid_rules(rules, frame)
    encoded, omitted = _encode_variables(frame, roles, options.schema, reader)
    response_values = {names[j]: reader.encode_response(frame.iloc[:, j]) for j in roles.responses}
    groups = _build_groups(list(map(reader.mask_invalid, grouping_columns))) if grouping_columns else None
    for _, column in frame.items():  # A regression may use the other columns.
        reader.mask_declared_codes(column)
    table = Table(
        tuple(encoded), np.array(list(encoded.values()), np.float64, order="C"), groups, response_values
    )

    mask = CellMask(reader.get_masked_cells({*table.names, *table.responses}))
    date_labels = _find_date_labels(frame, roles, table)
    for name in (*omitted.get(NON_NUMERIC_REASONS["date"], ()), *date_labels):
        mask += reader.check_dates(frame.iloc[:, names.index(name)])
    schema = declare_values(_declare_roles(options.schema, names, roles, table), rules, reader.declared_codes)
    if any(entry.source != "declared" for entry in options.schema.values()):  # One note counts these by role.
        omitted = {reason: columns for reason, columns in omitted.items() if reason not in _ROLE_REASONS}
    return Dataset(
        scored=table,
        training=table,
        training_inlier_mask=np.ones(table.case_count, bool),
        source=source,
        labels=labels,
        decisions=decisions,
        mask=mask,
        missing_codes=reader.get_missing_codes(),
        valid_rules=reader.valid_rules,
        notes=(*source.notes, *label_notes, *_describe_omissions(omitted), *reader.notes),
        panel=panel,
        schema=schema,
    )


def _declare_roles(schema: Schema, names: list[Hashable], roles: _ColumnRoles, table: Table) -> Schema:
    """Return the schema with the roles that `variables` and `ignore` state.

    Parameters
    ----------
    schema : the rows so far
    names, roles : all the columns, and the arguments' roles for them
    table : the encoded variables
    """
    schema = declare_role(schema, [names[j] for j in sorted(roles.ignored)], "ignored", "ignore=")
    used = {*roles.candidates, *roles.labels, *roles.groups, *roles.panel_keys, *roles.responses}
    unused_names = [name for j, name in enumerate(names) if j not in used]
    schema = declare_role(schema, unused_names, "ignored", "not in variables=")
    for variable in table.variables:
        if names.index(variable.name) in roles.requested:
            role = _ROLE_BY_KIND.get(variable.kind, "measurement")
            schema = declare_role(schema, [variable.name], role, "variables=")
    return schema


def _encode_variables(
    frame: pd.DataFrame, roles: _ColumnRoles, schema: Schema, reader: ColumnReader
) -> tuple[_EncodedVariables, _OmittedColumns]:
    """Return the variables to analyze and the omitted columns. Raise InputError if none is numeric.

    Parameters
    ----------
    frame : the table after the decisions
    roles, schema : what the arguments and the schema say of its columns
    reader : encodes them
    """
    names = frame.columns.tolist()
    encoded: _EncodedVariables = {}
    invalidated: _EncodedVariables = {}  # constant or empty once their invalid values are masked
    omitted: _OmittedColumns = {}
    for j in roles.candidates:
        column = frame.iloc[:, j]
        entry = schema.get(names[j], ColumnSchema(names[j]))
        is_requested = j in roles.requested or (
            entry.source == "declared" and entry.role in (*SWEPT_ROLES, "derived")
        )
        if j in roles.responses:
            reason = "the response"
        elif j in roles.ignored:
            reason = "ignored"
        elif j in roles.placeholders:
            reason = "not in the reference"
        elif j in roles.groups or j in roles.panel_keys or j in roles.exempt:
            continue
        elif not is_requested and is_identifier(column, j):
            reason = _IDENTIFIER_REASON
        elif not is_requested and is_annotation_column(column.name):
            reason = "added by an earlier screening"
        elif not is_requested and j in roles.labels:
            continue
        elif isinstance(variable := reader.infer_variable(column, entry, is_requested), str):
            reason = variable
        else:
            values = reader.encode_column(variable, column)
            reason = _describe_degenerate_values(values)
            if not reason:
                encoded[variable] = values
                continue
            if variable.kind != "category" and len(reader.invalid_rows.get(variable.name, ())):
                invalidated[variable] = values
                reason += ", but for invalid values"
        omitted.setdefault(reason, []).append(names[j])
    if any(variable.kind != "category" for variable in encoded):
        return encoded, omitted
    if invalidated:  # Their invalid values are still findings.
        omitted = {reason: columns for reason, columns in omitted.items() if "invalid" not in reason}
        return encoded | invalidated, omitted
    cause = "Too few cases: no column varies." if len(frame) < 2 else "There is no numeric variable."
    raise InputError(" ".join([cause, *_describe_omissions(omitted)]))


def _describe_omissions(omitted: _OmittedColumns) -> list[str]:
    """Return one note per reason for omitting columns."""
    return [
        f"{OMITTED_NOTE_PREFIX} ({reason}): {format_list(names, max_items=12)}."
        for reason, names in omitted.items()
    ]


def _find_date_labels(frame: pd.DataFrame, roles: _ColumnRoles, table: Table) -> list[Hashable]:
    """Return the label columns that hold dates, and are neither panel keys nor variables of `table`."""
    names = frame.columns.tolist()
    return [
        names[j]
        for j in roles.labels
        if j not in roles.panel_keys
        and names[j] not in table.names
        and infer_kind(frame.iloc[:, j]) == "date"
    ]


def check_shape(frame: pd.DataFrame) -> None:
    """Raise InputError if `frame` has no rows, or has duplicate column names."""
    if len(frame) == 0:
        raise InputError("Too few cases: the table has no rows.")
    if frame.columns.has_duplicates:
        duplicate_name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are named {duplicate_name!r}. Give each column its own name.")


def choose_labels(
    source: Source,
    labels: Names | None,
    variables: Names | None,
    by: Names | None,
    responses: Sequence[Hashable],
) -> tuple[pd.Index, list[int], list[str]]:
    """Return the case labels, the indices of their columns, and a note if they were inferred.

    Parameters
    ----------
    source : the table as recorded
    labels : the argument of `detect`; if None, a file's label column is inferred
    variables, by, responses : columns with other roles, which are not inferred as labels
    """
    frame = source.frame
    names = frame.columns.tolist()
    check_shape(frame)
    if labels is not None:
        return *resolve_labels(frame, labels), []
    if source.origin is None or not is_default_index(frame.index):
        return frame.index, [], []
    grouping_names = [column.name for column in get_grouping_columns(frame, by) if column.name in names]
    variable_indices = find_indices("variable", variables, names)
    other_indices = find_indices("response", [*responses, *grouping_names], names)
    name = find_label_column(frame, variable_indices + other_indices)
    if name is None:
        return frame.index, [], ["Cases are labelled by their row, counted from 0."]
    column = "the first column" if is_unnamed(name) else f"the column {name}"
    return *resolve_labels(frame, name), [f"Cases are labelled by {column}."]


def get_grouping_columns(frame: pd.DataFrame, by: Names | None) -> list[pd.Series]:
    """Return the columns or index levels that `by` names."""
    if by is None:
        return []
    names = frame.columns.tolist()
    levels = [name for name in frame.index.names if name is not None and name not in names]
    if len(to_list(by, names)) > len(names) + len(levels):
        raise InputError("by takes the names of columns. Add the groups to the table, and name that column.")
    return [
        frame.iloc[:, j]
        if j < len(names)
        else frame.index.get_level_values(levels[j - len(names)]).to_series()
        for j in find_indices("column", by, [*names, *levels])
    ]


def _build_groups(columns: list[pd.Series]) -> Groups:
    """Return the groups that the combinations of the levels of `columns` define."""
    names = tuple(column.name for column in columns)
    column_codes, column_levels = zip(*map(encode_levels, columns))
    codes = combine_codes(np.zeros_like(column_codes[0]), *column_codes).astype(np.int32)
    first_rows = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
    if not len(first_rows):
        raise InputError(f"No case has a value for {format_list(names)}, so there are no groups.")
    check_group_count(f"by={list(names) if len(names) > 1 else names[0]!r}", len(first_rows), len(codes))
    levels = [
        [distinct[code] for code in level_codes[first_rows]]
        for distinct, level_codes in zip(column_levels, column_codes)
    ]
    return Groups(names, tuple(zip(*levels) if len(names) > 1 else levels[0]), codes)


def _describe_degenerate_values(values: np.ndarray) -> str:
    """Return 'empty' or 'constant', or an empty string if `values` vary."""
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    if np.isnan(low):
        return "empty"
    return "constant" if low == high else ""
