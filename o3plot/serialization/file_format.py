"""The schema of a saved result.

A field is `stored_key=field_type`, or `stored_key=("attribute", field_type)` if the two names differ. To
rename an attribute, use the second form and keep the key. Any other change here is a new version of the
format, and needs a function in `migrations.py`.
"""

import re
from collections.abc import Hashable
from dataclasses import replace
from math import isfinite
from numbers import Integral, Number, Real
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from ..dataset.cell_mask import CellMask, MaskedCells
from ..dataset.dataset import Dataset, PanelColumns
from ..dataset.decisions import Decision, Decisions, UnmatchedRemark
from ..dataset.labels import Labels
from ..dataset.table import Groups, Table
from ..detectors.base import Flags, MaxSeverity, PointMass
from ..detectors.resolution import create_detector_from_config, get_detector_config
from ..io.binary.metadata import FileMetadata
from ..io.layout import Dialect, Layout, TextRecords
from ..io.queries import ACTIONS
from ..io.source import restore_source
from ..results.records import (
    AnomalyCluster,
    ContextPrediction,
    Method,
    Run,
    Scope,
    SkippedStrata,
    SubsetScores,
)
from ..results.result import ScreeningResult, Selection
from ..schema.columns import ColumnSchema, Role
from ..schema.missing_codes import MissingCode
from ..schema.variables import Variable
from ..stats.scales import Scale
from .field_types import (
    Array,
    Converted,
    FieldType,
    IndexInto,
    Nullable,
    Pair,
    Record,
    TupleOf,
    Value,
    make_dict_type,
)

FIXED_SIZES = {"statuses": 9}  # the number of `Status` values that a file may contain


class _StoredReference(NamedTuple):
    """The training data of a dataset that has a reference."""

    columns: np.ndarray
    groups: np.ndarray
    inlier_mask: np.ndarray


def _get_reference(dataset: Dataset) -> _StoredReference | None:
    if not dataset.has_reference:
        return None
    training = dataset.training
    return _StoredReference(training.columns, training.get_strata(), dataset.training_inlier_mask)


def _restore_dataset(**fields: Any) -> Dataset:
    """Return the dataset for the attributes that `DATASET` reads."""
    source_fields = ("origin", "other_origins", "file_rows", "layout", "metadata")
    source = restore_source(
        fields.pop("frame"),
        fields.pop("raw_columns"),
        records=fields.pop("saved_records"),
        **{name: fields.pop(name) for name in source_fields},
    )
    table_fields = ("variables", "columns", "groups", "responses", "key_names")
    scored = _restore_base(Table(**{name: fields.pop(name) for name in table_fields}))
    training = scored
    inlier_mask = np.ones(scored.case_count, bool)
    if reference := fields.pop("reference"):
        groups = scored.groups and replace(scored.groups, codes=reference.groups)
        training = _restore_base(replace(scored, columns=reference.columns, groups=groups))
        inlier_mask = reference.inlier_mask
    labels = Labels(fields.pop("index"), fields.pop("panel_index"))
    return Dataset(scored, training, inlier_mask, source, labels, **fields)


def _restore_base(table: Table) -> Table:
    """Return `table` with the table of its swept variables as its base, if it has keys."""
    if not table.key_names:
        return table
    swept_indices = list(range(table.variable_count - len(table.key_names)))
    return replace(table, base=replace(table, key_names=(), base=None).select_variables(swept_indices))


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        return False
    return True


def _restore_records(stored: tuple[np.ndarray, np.ndarray]) -> TextRecords:
    """Return the records for the `stored` bytes and line spans.

    Raises ValueError unless the data is UTF-8 and the line spans are ordered and inside it.
    """
    records = TextRecords(stored[0].tobytes(), stored[1])
    records.data.decode()
    starts, stops = records.line_spans.T
    boundaries = [0, *records.line_spans.ravel(), len(records.data.splitlines())]
    if (np.diff(boundaries) < 0).any() or (starts == stops).any():
        raise ValueError("The line spans overlap or exceed the data.")
    return records


def _make_enum_type(*choices: str) -> FieldType:
    return Value(str, lambda value: value in choices)


TEXT = Value(str)
NAME = Value(Hashable, pd.api.types.is_hashable)
BOOLEAN = Value(bool | np.bool_)
NUMBER = Value(Real)
FINITE = Value(Real, isfinite)
COUNT = Value(Integral, lambda count: count >= 0)
INTEGER = np.signedinteger
PER_CASE = Array(np.float64, ["cases"])
CASE_INDICES = Array(INTEGER, [None], index_into="cases")
VARIABLE_INDICES = TupleOf(IndexInto("variables"))
NAMES = TupleOf(NAME)

VARIABLE = Record(
    Variable,
    name=NAME,
    kind=_make_enum_type("number", "rank", "date", "duration", "category"),
    levels=NAMES,
    zone=Nullable(TEXT),
)
GROUPS = Record(
    Groups,
    columns=NAMES,
    levels=TupleOf(NAME, "groups"),
    codes=Array(INTEGER, ["cases"], index_into="groups", is_padded=True),
)
MISSING_CODE = Record(
    MissingCode,
    column=NAME,
    value=Value(str | Number),
    cases=("case_count", COUNT),
    declared=("is_declared", BOOLEAN),
)
MASKED_CELLS = Record(
    MaskedCells,
    cause=_make_enum_type(
        "unreadable", "limit", "code", "apart", "rare_level", "changed", "invalid", "unseen", "empty"
    ),
    column=NAME,
    rows=CASE_INDICES,
)
PANEL_COLUMNS = Record(PanelColumns, subject=NAMES, time=Nullable(NAME), guessed=("is_inferred", BOOLEAN))
DECISION = Record(
    Decision,
    row=IndexInto("cases"),
    column=Nullable(NAME),
    action=_make_enum_type("", *ACTIONS),
    old=Value(object),
    new=Value(object),
    reason=TEXT,
    finding=TEXT,
    kind=TEXT,
    expected=Value(object),
    problem=TEXT,
)
UNMATCHED_REMARK = Record(
    UnmatchedRemark,
    kind=TEXT,
    case=TEXT,
    fingerprint=TEXT,
    variable=TEXT,
    value=TEXT,
    problem=TEXT,
    reason=TEXT,
)
DECISIONS = Record(
    Decisions, lines=TupleOf(DECISION), origin=Nullable(TEXT), unmatched_remarks=TupleOf(UNMATCHED_REMARK)
)
REFERENCE = Record(
    _StoredReference,
    columns=Array(np.float64, ["variables", "reference cases"]),
    groups=Array(INTEGER, ["reference cases"]),
    ordinary=("inlier_mask", Array(np.bool_, ["reference cases"])),
)
DIALECT = Record(
    Dialect,
    suffix=TEXT,
    sep=Value(str, lambda sep: re.fullmatch(r"[\t\x1f !#-~]|  ", sep)),
    encoding=Value(str, _is_text_encoding),
    has_bom=BOOLEAN,
    line_end=_make_enum_type("\n", "\r\n", "\r"),
)
LAYOUT = Record(
    Layout,
    header=TupleOf(NAME, "file columns"),
    positions=("column_indices", TupleOf(IndexInto("file columns"))),
    decimal=_make_enum_type(".", ","),
    dialect=Nullable(DIALECT),
)
RECORDS = Converted(
    Pair(Array(np.uint8, [None]), Array(INTEGER, ["cases", None])),
    lambda records: (np.frombuffer(records.data, np.uint8), records.line_spans),
    _restore_records,
)
METADATA = Converted(Value(dict), FileMetadata.to_dict, FileMetadata.from_dict)
COLUMN_SCHEMA = Record(
    ColumnSchema,
    column=NAME,
    role=Nullable(_make_enum_type(*get_args(Role.__value__))),
    source=_make_enum_type("declared", "metadata", "inferred"),
    evidence=TEXT,
    formula=TEXT,
    minimum=Value(object),
    maximum=Value(object),
    levels=TupleOf(Value(object)),
    missing_codes=Nullable(TupleOf(Value(object))),
    label=TEXT,
)
DATASET = Record(
    _restore_dataset,
    frame=("source.frame", Value(pd.DataFrame, dimension="cases")),
    as_typed=("source.raw_columns", Value(pd.DataFrame, dimension="cases")),
    origin=("source.origin", Nullable(TEXT)),
    variables=("scored.variables", TupleOf(VARIABLE, "variables")),
    columns=("scored.columns", Array(np.float64, ["variables", "cases"])),
    labels=("labels.index", Value(pd.Index, dimension="cases")),
    groups=("scored.groups", Nullable(GROUPS)),
    responses=("scored.responses", make_dict_type(NAME, PER_CASE)),
    missing_codes=TupleOf(MISSING_CODE),
    notes=TupleOf(TEXT),
    set_aside=("mask", Converted(TupleOf(MASKED_CELLS), tuple, CellMask)),
    called=("labels.panel_index", Nullable(Value(pd.Index, dimension="cases"))),
    repeats=("panel", Nullable(PANEL_COLUMNS)),
    keys=("scored.key_names", NAMES),
    file_rows=("source.file_rows", Nullable(Array(INTEGER, ["cases"]))),
    valid=("valid_rules", make_dict_type(NAME, TEXT)),
    decisions=DECISIONS,
    reference=(_get_reference, Nullable(REFERENCE)),
    other_origins=("source.other_origins", TupleOf(TEXT)),
    layout=("source.layout", Nullable(LAYOUT)),
    records=("source.saved_records", Nullable(RECORDS)),
    metadata=("source.metadata", Nullable(METADATA)),
    schema=make_dict_type(NAME, COLUMN_SCHEMA),
)

SKIPPED_STRATA = Record(
    SkippedStrata,
    "skips",
    subset=Array(INTEGER, ["skips"], index_into="subsets"),
    stratum=Array(INTEGER, ["skips"]),
    status=Array(INTEGER, ["skips"], index_into="statuses"),
)
FLAGS = Record(
    Flags,
    "flags",
    subset=Array(np.int32, ["flags"], index_into="subsets"),
    row=Array(np.int32, ["flags"], index_into="cases"),
    score=Array(np.float64, ["flags"]),
    cutoff=Array(np.float32, ["flags"]),
    severity=Array(np.float32, ["flags"]),
)
MAX_SEVERITY = Record(MaxSeverity, severity=Array(np.float32, ["cases"]), subset=Array(np.int32, ["cases"]))
RUN = Record(
    Run,
    level=NUMBER,
    level_value=("level_text", TEXT),
    position=("level_index", IndexInto("levels")),
    status=Array(INTEGER, ["subsets"], index_into="statuses"),
    skipped=SKIPPED_STRATA,
    flags=FLAGS,
    peaks=("max_severity", MAX_SEVERITY),
)
SCALE = Record(Scale, name=_make_enum_type("none", "sqrt", "log"), offset=FINITE)
POINT_MASS = Record(PointMass, variable=IndexInto("variables"), value=FINITE, cases=("case_count", COUNT))
CLUSTER = Record(
    AnomalyCluster,
    variable=IndexInto("variables"),
    rows=CASE_INDICES,
    subsets=Array(INTEGER, [None], index_into="subsets"),
    severity=NUMBER,
    reason=_make_enum_type("strays", "level", "trend", "part", "subject", "group"),
    column=Nullable(NAME),
)
PREDICTION = Record(
    ContextPrediction,
    variable=IndexInto("variables"),
    kind=_make_enum_type("neighbours", "subject", "group", "constant", "formula"),
    columns=VARIABLE_INDICES,
    subset=IndexInto("subsets"),
    expected=PER_CASE,
    residual=PER_CASE,
    flagged=("flagged_rows", CASE_INDICES),
    equation=TEXT,
)
SCORES = Record(SubsetScores, score=PER_CASE, cutoff=PER_CASE, df=PER_CASE)
METHOD = Record(
    Method,
    "levels",
    name=TEXT,
    title=TEXT,
    runs=TupleOf(RUN, "levels"),
    level_name=TEXT,
    variant_text=TEXT,
    citation=TEXT,
    rule=TEXT,
    random=("is_random", BOOLEAN),
    response=Nullable(NAME),
    root_score=("has_root_score", BOOLEAN),
    own_scales=("uses_screening_pipeline", BOOLEAN),
    whole_table_level=("has_familywise_alpha", BOOLEAN),
    elliptical=("is_elliptical", BOOLEAN),
    scales=make_dict_type(NAME, SCALE),
    spikes=("point_masses", TupleOf(Pair(COUNT, POINT_MASS))),
    detector=Nullable(Converted(Value(dict), get_detector_config, create_detector_from_config)),
    kept_scores=("cached_scores", make_dict_type(VARIABLE_INDICES, TupleOf(SCORES, "levels"))),
    batches=("clusters", TupleOf(CLUSTER)),
    contexts=TupleOf(PREDICTION),
)

SCOPE = Record(
    Scope,
    min_size=COUNT,
    max_size=COUNT,
    limit=_make_enum_type("none", "asked", "time", "detector"),
    together=("includes_full_subset", BOOLEAN),
    containing=VARIABLE_INDICES,
    contexts=("context_count", COUNT),
)
SELECTION = Record(
    Selection,
    subsets=Array(np.bool_, ["subsets"]),
    rows=Array(np.bool_, ["cases"]),
    words=("descriptions", TupleOf(TEXT)),
)
SCREENING = Record(
    ScreeningResult,
    o3plot=("version", TEXT),
    table=("dataset", DATASET),
    subsets=Array(INTEGER, ["subsets", None], index_into="variables", is_padded=True),
    scope=Nullable(SCOPE),
    seed=COUNT,
    methods=("all_methods", TupleOf(METHOD)),
    chosen_levels=Nullable(make_dict_type(TEXT, TupleOf(COUNT))),
    selection=Nullable(SELECTION),
)
