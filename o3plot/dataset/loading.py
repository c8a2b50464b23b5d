"""From a source and the arguments of `detect` to a dataset."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_list
from ..io.source import Source
from ..schema.columns import GROUPING_ROLES, SWEPT_ROLES, Role, Schema
from ..schema.declarations import (
    declare_role,
    drop_inferred_roles,
    find_edited_roles,
    get_declared_columns,
    merge_schemas,
)
from ..schema.design import Design
from ..schema.design_options import choose_design
from ..schema.names import Names, find_indices, to_list
from ..schema.roles import infer_roles
from ..schema.variables import encode_levels
from ..screening.parameters import DESIGN_SAMPLE_SIZE
from .builder import ColumnOptions, build_dataset, check_shape, choose_labels
from .dataset import Dataset, PanelColumns
from .decisions import Decisions, DecisionsInput, read_decisions
from .derived_columns import FormulaSet, drop_recomputed_cells, get_numeric_columns, recompute_derived_cells
from .labels import Labels, build_panel_index
from .reference import build_scored_dataset
from .schema_resolution import add_relations, find_unswept_variables, get_schema, restrict_to_swept
from .unswept_columns import remove_variables


class DesignOptions(NamedTuple):
    """The arguments of `detect` that decide whether a design is used."""

    subject: Names | Literal[False] | None
    time: Hashable | None
    supported_by: Sequence[bool]  # per detector: whether it can use a design
    may_infer: bool  # False if other arguments say what to sweep


class LoadedData(NamedTuple):
    """A dataset of the variables to sweep, and what the pipeline's other checks need."""

    dataset: Dataset
    design: Design | None
    formula_set: FormulaSet


def load_with_schema_table(load: Callable[[Schema], LoadedData], table: Schema) -> LoadedData:
    """Return what `load` gives for a schema `table`. A row that inference reproduces stays inferred."""
    declared = drop_inferred_roles(table)
    loaded = load(declared)
    while table and (edited := find_edited_roles(table, get_schema(loaded.dataset))):
        declared = {**declared, **edited}
        loaded = load(declared)
    return loaded


def load_dataset(
    source: Source,
    columns: ColumnOptions,
    design_options: DesignOptions,
    decisions_input: DecisionsInput | None,
    responses: Sequence[Hashable],
) -> LoadedData:
    """Return a dataset that is its own training data.

    Parameters
    ----------
    source : the table as recorded
    columns, design_options : how to read its columns
    decisions_input : the filled-in query sheet, if any
    responses : the columns that the detectors predict
    """
    check_shape(source.frame)
    names = source.frame.columns.tolist()
    columns, design_options = _apply_declared_keys(columns.resolve_names(names), design_options, names)
    subject, time, supported_by, may_infer = design_options
    excluded_names = [*to_list(columns.ignore or [], names), *get_declared_columns(columns.schema)]

    def choose_frame_design(frame: pd.DataFrame) -> Design | None:
        return choose_design(frame, supported_by, subject, time, excluded_names, may_infer)

    decisions = Decisions()
    if decisions_input is not None:
        labels = Labels(choose_labels(source, columns.labels, columns.variables, columns.by, responses)[0])
        if labels.is_positional and (recorded := choose_frame_design(source.frame)):
            labels = Labels(labels.index, build_panel_index(source.frame, recorded.subject, recorded.time))
        decisions = read_decisions(decisions_input, source, labels)
        decisions = drop_recomputed_cells(decisions, get_declared_columns(columns.schema, "derived"))
    frame = decisions.apply(source).frame
    keep_mask = ~np.isin(np.arange(len(frame)), decisions.excluded_rows)
    kept_frame = frame if keep_mask.all() else frame[keep_mask]
    design = choose_frame_design(kept_frame)
    if all(supported_by) and columns.variables is None:
        roles = infer_roles(kept_frame, source.metadata, columns.get_missing_codes(names))
        columns = columns._replace(schema=merge_schemas(roles, columns.schema))
    if design is not None:
        design = _select_groups(design, kept_frame, columns.schema)
        design = design if keep_mask.all() else _expand_design(design, keep_mask)
    is_inferred = subject in (None, False) and time in (None, False)
    panel = PanelColumns(design.subject, design.time, is_inferred) if design and design.columns else None
    dataset = build_dataset(source, columns, decisions=decisions, responses=responses, panel=panel)
    if decisions.select("correct", "missing") and (recomputed := recompute_derived_cells(dataset, design)):
        decisions = decisions._replace(lines=(*decisions.lines, *recomputed))
        dataset = build_dataset(source, columns, decisions=decisions, responses=responses, panel=panel)
    if design is None and subject is None and time is None:
        notes = _describe_unused_panel(frame, excluded_names, any(supported_by))
        dataset = replace(dataset, notes=(*dataset.notes, *notes))
    dataset, formula_set = add_relations(dataset, design)
    retained = columns.retained if columns.variables is None else dataset.scored.names
    unswept = find_unswept_variables(dataset, formula_set, retained)
    return LoadedData(restrict_to_swept(dataset, formula_set, unswept), design, formula_set)


def load_scored_dataset(
    source: Source,
    reference: Dataset,
    columns: ColumnOptions,
    decisions_input: DecisionsInput | None,
    find_inliers: Callable[[Dataset], np.ndarray],
) -> LoadedData:
    """Return a dataset that scores `source` against a reference, which alone gives the roles and formulas.

    Parameters
    ----------
    source, columns : the new cases as recorded, and how to read their columns
    reference : what `build_reference_dataset` returned
    decisions_input : the filled-in query sheet, if any
    find_inliers : returns the mask of the cases of a dataset that are no outliers
    """
    reference, (formulas, reference_columns) = add_relations(reference, None)
    # A lag would compare a case with another new case.
    formulas = tuple(item for item in formulas if not any(operand.is_lagged for operand in item.operands))
    retained = columns.retained if columns.variables is None else reference.scored.names
    unswept = find_unswept_variables(reference, FormulaSet(formulas, reference_columns), retained)
    inlier_mask = find_inliers(remove_variables(reference, unswept))
    dataset = build_scored_dataset(source, reference, inlier_mask, columns, decisions_input)
    derived_names = get_declared_columns(columns.schema, "derived")
    if derived_names and dataset.decisions.select("correct", "missing"):
        decisions = drop_recomputed_cells(dataset.decisions, derived_names)
        dataset = build_scored_dataset(source, reference, inlier_mask, columns, decisions)
        decisions = decisions._replace(lines=(*decisions.lines, *recompute_derived_cells(dataset, None)))
        dataset = build_scored_dataset(source, reference, inlier_mask, columns, decisions)
    precisions = {name: reference_columns.get_precision(name) for item in formulas for name in item.columns}
    scored_columns = replace(get_numeric_columns(dataset, None), precisions=precisions)
    formulas = tuple(item for item in formulas if item.columns <= scored_columns.values.keys())
    formula_set = FormulaSet(formulas, scored_columns)
    return LoadedData(restrict_to_swept(dataset, formula_set, unswept), None, formula_set)


def _apply_declared_keys(
    columns: ColumnOptions, design_options: DesignOptions, names: list[Hashable]
) -> tuple[ColumnOptions, DesignOptions]:
    """Return the options with `subject` and `time` in the schema, and the schema's in place of None."""
    schema = columns.schema
    arguments: dict[Role, Any] = {"subject": design_options.subject, "time": design_options.time}
    for role, argument in dict(arguments).items():
        declared = get_declared_columns(schema, role)
        if argument is None and declared and any(design_options.supported_by):
            arguments[role] = declared if role == "subject" else declared[0]
        elif argument is not None:
            schema = {**schema, **{name: replace(schema[name], role=None) for name in declared}}
            indices = [] if argument is False else find_indices(f"{role} column", argument, names)
            schema = declare_role(schema, [names[index] for index in indices], role, f"{role}=")
    design_options = design_options._replace(subject=arguments["subject"], time=arguments["time"])
    return columns._replace(schema=schema), design_options


def _select_groups(design: Design, frame: pd.DataFrame, schema: Schema) -> Design:
    """Return the design with the declared groups of `frame`, and without the groups that are measurements."""
    groups = {
        name: codes
        for name, codes in design.groups.items()
        if name not in schema or schema[name].role not in SWEPT_ROLES
    }
    for name in get_declared_columns(schema, *GROUPING_ROLES):
        if (codes := encode_levels(frame[name])[0]).max() > 0:
            groups[name] = codes
    return replace(design, groups=groups)


def _expand_design(design: Design, keep_mask: np.ndarray) -> Design:
    """Return a design of the kept cases over all rows. The others have no subject, time or group."""

    def expand_values(values: np.ndarray, fill_value: float) -> np.ndarray:
        expanded = np.full(len(keep_mask), fill_value, values.dtype)
        expanded[keep_mask] = values
        return expanded

    return replace(
        design,
        subject_ids=expand_values(design.subject_ids, -1 if design.subject else 0),
        times=expand_values(design.times, np.nan),
        groups={name: expand_values(codes, -1) for name, codes in design.groups.items()},
    )


def _describe_unused_panel(frame: pd.DataFrame, ignore: Names | None, is_supported: bool) -> Iterator[str]:
    """Yield a note if the table looks like repeated measures, although no design was inferred."""
    design = choose_design(frame.head(DESIGN_SAMPLE_SIZE), [True], None, None, ignore, True)
    if design is not None and design.subject:
        over_time = "" if design.time is None else f" over {design.time}"
        options = "subject= and time=" if over_time else "subject="
        yield (
            f"These look like repeated measures of each {format_list(design.subject)}{over_time}. To judge a "
            f"value against its subject's others, {'give' if is_supported else 'use Robust with'} {options}."
        )
