"""Encoding of new cases with the variables, groups and codes of a reference. Nothing is fitted to them."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from .._utils.formatting import format_list
from ..errors import InputError
from ..io.parsing.numbers import find_unparsed_rows
from ..io.queries import format_cell
from ..io.read import to_source
from ..io.source import Source
from ..schema.declarations import get_declared_columns, merge_schemas
from ..schema.identifiers import find_label_column, is_annotation_column, is_identifier
from ..schema.missing_codes import match_code
from ..schema.names import Names, to_list
from ..schema.rating_scales import is_scale_word
from ..schema.roles import infer_roles
from ..schema.variables import Variable, encode_levels, infer_kind
from ..screening import parameters
from .builder import (
    OMITTED_NOTE_PREFIX,
    ColumnOptions,
    build_dataset,
    check_shape,
    choose_labels,
    get_grouping_columns,
)
from .cell_mask import CellMask, MaskedCells
from .column_reader import ColumnReader
from .dataset import Dataset
from .decisions import Decisions, DecisionsInput, read_decisions
from .labels import Labels
from .table import Groups, Table


@contextmanager
def prefix_reference_errors() -> Iterator[None]:
    """Prefix an InputError's message, to show that it concerns the reference and not the scored table."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In the reference: {error}") from error


def build_reference_dataset(
    data: object, scored_frame: pd.DataFrame, options: ColumnOptions, uses_roles: bool
) -> Dataset:
    """Return a reference as a dataset.

    Parameters
    ----------
    data : the reference
    scored_frame : the new cases
    options : how to read the columns; they may name those that only `scored_frame` has
    uses_roles : whether to infer the columns' roles
    """
    check_shape(scored_frame)
    labels = options.labels
    with prefix_reference_errors():
        source = to_source(data)
        check_shape(source.frame)
        names = source.frame.columns.tolist()
        label_names = [name for name in to_list(labels, names) if name in names or name in map(str, names)]
        is_label_sequence = len(to_list(labels, names)) == len(scored_frame) > len(label_names)
        labels = None if labels is None or is_label_sequence else label_names or None
        added_names = [name for name in scored_frame.columns if name not in names]
        padded_source = replace(source, frame=_add_missing_columns(source.frame, scored_frame))
        options = options.resolve_names(padded_source.frame.columns.tolist())
        if uses_roles:
            roles = infer_roles(
                padded_source.frame, source.metadata, options.get_missing_codes(list(padded_source.frame))
            )
            options = options._replace(schema=merge_schemas(roles, options.schema))
        dataset = build_dataset(
            padded_source, options._replace(labels=labels), placeholder_columns=added_names
        )
    notes = [f"In the reference: {note}" for note in source.notes]
    notes += [note for note in dataset.notes if note.startswith(OMITTED_NOTE_PREFIX)]
    return replace(dataset, notes=tuple(notes))


def choose_scored_labels(
    source: Source, reference: Dataset, labels: Names | None
) -> tuple[pd.Index, list[int], list[str]]:
    """Return the result of `choose_labels`, restricted to the label column of `reference`.

    In a table of a few rows, any column may look like an identifier.
    """
    if not (shared_names := [name for name in reference.scored.names if name in source.frame]):
        raise InputError(
            f"The table has none of the reference's variables: {format_list(reference.scored.names, 12)}."
        )
    reference_frame = reference.source.frame
    variable_indices = [reference_frame.columns.tolist().index(name) for name in reference.scored.names]
    label_column = find_label_column(reference_frame, variable_indices)
    excluded_names = [
        name
        for name in source.frame
        if name in shared_names or (name != label_column and reference_frame[name].notna().any())
    ]
    return choose_labels(source, labels, excluded_names, None, [])


def build_scored_dataset(
    source: Source,
    reference: Dataset,
    inlier_mask: np.ndarray,
    options: ColumnOptions,
    decisions: DecisionsInput | Decisions | None,
) -> Dataset:
    """Return a dataset that scores the cases of `source` against a reference.

    Parameters
    ----------
    source : the new cases, as recorded
    reference : what `build_reference_dataset` returned
    inlier_mask : per case of the reference, whether it is no outlier there
    options : how to read the columns
    decisions : the filled-in query sheet or the decisions read from it, if any
    """
    training = reference.scored
    index, label_indices, notes = choose_scored_labels(source, reference, options.labels)
    if isinstance(decisions, Decisions | None):
        decisions = decisions or Decisions()
    else:
        decisions = read_decisions(decisions, source, Labels(index))
    source = decisions.apply(source)
    source = replace(source, other_origins=(*source.other_origins, *reference.source.inputs.origins))
    by = () if training.groups is None else training.groups.columns
    frame = _add_missing_columns(source.frame, reference.source.frame)
    names = frame.columns.tolist()
    reader = _ScoredColumnReader(options.get_missing_codes(names), decisions, reference)
    group_indices = [names.index(name) for name in by if name in names]
    reader.check_valid_rules(options.get_valid_rules(frame, [*label_indices, *group_indices]), frame)
    columns = np.array(
        [reader.encode_column(variable, frame[variable.name]) for variable in training.variables]
    )
    groups = training.groups and reader.encode_groups(training.groups, get_grouping_columns(frame, list(by)))
    label_names = [names[j] for j in label_indices]
    exempt_names = get_declared_columns(reference.schema, "ignored", "identifier", "subject", "time", "text")
    skipped_names = set(map(str, [*training.names, *by, *exempt_names, *label_names]))
    for j, name in enumerate(reference.source.frame.columns if options.variables is None else ()):
        if str(name) not in skipped_names and (levels := _find_complete_levels(reference.get_column(j), j)):
            reader.encode_known_levels(frame[name], levels)
    for _, column in frame.items():
        reader.mask_declared_codes(column)
    return Dataset(
        scored=Table(training.variables, columns, groups),
        training=training,
        training_inlier_mask=inlier_mask,
        source=source,
        labels=Labels(index),
        decisions=decisions,
        mask=CellMask(reader.get_masked_cells({cells.column for cells in reader.masked_cells})),
        missing_codes=reader.get_missing_codes(),
        valid_rules=reader.valid_rules,
        notes=(*source.notes, *notes, *reference.notes, *reader.notes),
        schema=reference.schema,
    )


def _add_missing_columns(frame: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with an empty column for each that only `other` has."""
    return frame.reindex(columns=[*frame.columns, *(name for name in other.columns if name not in frame)])


def _find_complete_levels(column: pd.Series, column_index: int) -> tuple[Hashable, ...]:
    """Return the levels of an unanalyzed reference column if they seem complete: few, and all repeated."""
    kind = infer_kind(column)
    if (
        kind not in ("category", "rank", "number")
        or is_identifier(column, column_index)
        or is_annotation_column(column.name)
    ):
        return ()
    codes, levels = encode_levels(column)
    has_few_levels = 0 < len(levels) <= (1 if kind == "number" else parameters.MAX_REFERENCE_LEVEL_COUNT)
    return levels if has_few_levels and np.bincount(codes[codes >= 0]).min() > 1 else ()


class _ScoredColumnReader(ColumnReader):
    """A reader that takes levels and missing codes from a reference, and infers none."""

    def __init__(
        self, declared_codes: dict[Hashable, list[float | str]], decisions: Decisions, reference: Dataset
    ) -> None:
        super().__init__(declared_codes, decisions)
        self.reference = reference

    def encode_column(self, variable: Variable, column: pd.Series) -> np.ndarray:
        if variable.levels and not all(map(is_scale_word, variable.levels)):
            return self.encode_known_levels(column, variable.levels)
        values = super().encode_column(variable, column)
        self._check_not_empty(column, values)
        return values

    def infer_missing_codes(self, column: pd.Series, values: np.ndarray) -> dict[float, np.ndarray]:
        """Map each of the reference's missing codes for `column` to its rows."""
        codes = (float(code.value) for code in self.reference.missing_codes if code.column == column.name)
        return {code: np.flatnonzero(match_code(column, code)) for code in codes}

    def encode_known_levels(self, column: pd.Series, levels: Sequence[Hashable]) -> np.ndarray:
        """Return each cell's index in `levels`, compared as text. A cell with an unseen level is masked."""
        usable = self.mask_unusable(column)
        index_by_text = {format_cell(level): index for index, level in enumerate(levels)}
        codes, observed_levels = encode_levels(usable)
        indices = [index_by_text.get(format_cell(level), np.nan) for level in observed_levels]
        values = np.array([*indices, np.nan])[codes]
        if len(rows := find_unparsed_rows(usable.astype(object), values)):
            self.masked_cells.append(MaskedCells("unseen", column.name, rows))
        self._check_not_empty(column, values)
        return values

    def encode_groups(self, groups: Groups, columns: list[pd.Series]) -> Groups:
        """Return the reference's `groups` with the codes of the scored `columns`."""
        keys = [
            level if isinstance(level, tuple) and len(columns) > 1 else (level,) for level in groups.levels
        ]
        column_levels = [list(dict.fromkeys(levels)) for levels in zip(*keys)]
        level_indices = np.column_stack(
            [self.encode_known_levels(column, levels) for column, levels in zip(columns, column_levels)]
        )
        codes_by_key = {tuple(map(list.index, column_levels, key)): code for code, key in enumerate(keys)}
        codes = np.array([codes_by_key.get(tuple(key), -1) for key in level_indices.tolist()], np.int32)
        is_new_combination = (codes < 0) & ~np.isnan(level_indices).any(axis=1)
        if len(rows := np.flatnonzero(is_new_combination)):
            self.masked_cells.append(MaskedCells("unseen", columns[-1].name, rows))
        return replace(groups, codes=codes)

    def _check_not_empty(self, column: pd.Series, values: np.ndarray) -> None:
        """Mask `column` if it is empty, unless the reference's missing rate makes that likely."""
        if np.isnan(values).all() and not len(find_unparsed_rows(self.mask_declared_codes(column), values)):
            reference_column = self.reference.source.frame.get(column.name)
            if (
                reference_column is None
                or reference_column.isna().mean() ** len(column) < parameters.EMPTY_COLUMN_ALPHA
            ):
                self.masked_cells.append(MaskedCells("empty", column.name, np.arange(len(column))))
