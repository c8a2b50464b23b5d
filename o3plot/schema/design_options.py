"""Resolution of the `subject` and `time` arguments, and encoding of a design's columns as key variables."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from ..errors import InputError
from .design import Design, infer_design
from .identifiers import is_annotation_column, is_identifier
from .names import Names, find_indices, to_list
from .variables import Variable, build_variable, encode_levels, infer_kind


def choose_design(
    frame: pd.DataFrame,
    supported_by: Sequence[bool],
    subject: Names | Literal[False] | None,
    time: Hashable | None,
    ignore: Names | None,
    may_infer: bool,
) -> Design | None:
    """Return the requested or inferred design, or None if none is used.

    Parameters
    ----------
    frame : the table
    supported_by : per detector, whether it can use a design
    subject, time, ignore : the arguments of `detect`
    may_infer : False if the user has specified what to sweep
    """
    is_requested = any(column is not None and column is not False for column in (subject, time))
    if is_requested and not any(supported_by):
        raise InputError(
            "Only Robust judges by subject= and time=. For another detector, by= judges within groups."
        )
    if not is_requested and not (may_infer and all(supported_by) and (subject is None or time is None)):
        return None
    if not len(frame) or frame.columns.has_duplicates:  # `check_shape` reports these errors.
        return None
    names = frame.columns.tolist()
    requested = {*to_list(subject, names), time}
    ignored = {names[j] for j in find_indices("column", ignore, names)} - requested
    indices = [j for j, name in enumerate(names) if name not in ignored and not is_annotation_column(name)]
    design = infer_design(frame.iloc[:, indices], subject, time)
    if is_requested or design.time is None:
        return design
    other_indices = (
        j for j in indices if names[j] not in design.columns and not is_identifier(frame.iloc[:, j], j)
    )
    has_numeric_variable = any(infer_kind(frame.iloc[:, j]) == "number" for j in other_indices)
    return design if has_numeric_variable else None


def build_key_variables(
    frame: pd.DataFrame, names: Sequence[Hashable], time: Hashable | None
) -> dict[Variable, np.ndarray]:
    """Return the encoded columns `names`. Except for `time`, a column with any text is a category."""
    keys = {}
    for name in names:
        column = frame[name]
        kind = infer_kind(column)
        if kind != "category":
            variable = build_variable(column, kind)
            values = variable.encode(column)
        if kind == "category" or (name != time and np.isnan(values).sum() > column.isna().sum()):
            codes, levels = encode_levels(column)
            variable = Variable(name, "category", levels)
            values = np.where(codes < 0, np.nan, codes)
        keys[variable] = values
    return keys
