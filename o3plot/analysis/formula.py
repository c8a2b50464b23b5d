"""Build the response and the design matrix from a formula that uses the table's own column names."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_label
from ..dataset.labels import Labels
from ..errors import InputError, format_unknown_name, import_optional
from ..schema.variables import get_dtype_kind

_FUNCTIONS = {"np": np, "log": np.log, "log10": np.log10, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt}
_RANDOM_EFFECT = re.compile(r"(?<![\w.(])\([^()]*\|[^()]*\)")  # as in (1 | school), but not I(a | b)


class DesignMatrices(NamedTuple):
    """One design for two fits, so that a term has the same levels, center and knots in both."""

    y: pd.Series  # indexed by row, as is `x`. A case occurs twice if its values differ between the fits.
    x: pd.DataFrame
    response_levels: list[str]  # the levels that 0 and 1 encode, if the response is a category
    fit_masks: tuple[np.ndarray, np.ndarray]  # per fit: the mask of its rows of `x` and `y`
    columns: list[Hashable]  # the table's columns that the formula uses


def build_design_matrices(
    formula: str, first: pd.DataFrame, second: pd.DataFrame, labels: Labels
) -> DesignMatrices:
    """Return the design for the cases that have a value for every column of the formula.

    Parameters
    ----------
    formula : a patsy formula, in which column names need no quoting
    first, second : the data of the two fits, indexed by row, with the same columns
    labels : the case labels, for error messages
    """
    patsy = import_optional("patsy", "regression", "refit")
    if not isinstance(formula, str) or "~" not in formula:
        raise InputError(
            "The model must be text such as 'y ~ x + group', or a function from a DataFrame to a fitted "
            f"statsmodels result; got {formula!r}."
        )
    names = first.columns.tolist()
    aliased_formula, used_indices = _substitute_aliases(formula, names)
    if term := _RANDOM_EFFECT.search(aliased_formula):
        raise InputError(
            f"A formula cannot take the random effect {_restore_names(term[0], names)}. Use the group as a "
            "fixed effect; or, in Python, give refit a function that fits the mixed model."
        )
    data, fit_masks = _stack_fit_data(*_select_complete_cases(first, second, used_indices))
    if used_indices and data.empty:
        raise InputError("Too few cases: none has every variable of the formula.")
    environment = patsy.EvalEnvironment([_FUNCTIONS])
    try:
        with np.errstate(all="ignore"):
            y, x = patsy.dmatrices(
                aliased_formula, data, environment, patsy.NAAction(NA_types=[]), "dataframe"
            )
    except (patsy.PatsyError, SyntaxError) as error:
        if isinstance(error.__cause__, NameError):
            problem = format_unknown_name("column", error.__cause__.name, names)
            raise InputError(f"In the formula: {problem}") from None
        problem = _restore_names(str(error).splitlines()[0], names)
        raise InputError(f"The formula {formula!r} cannot be used: {problem}.") from None

    factors = list(y.design_info.factor_infos.values())
    response_levels = []
    if len(factors) == 1 and len(factors[0].categories or ()) == 2:
        response_levels = [format_label(level) for level in factors[0].categories]
        y = y.iloc[:, [1]].set_axis([factors[0].factor.name()], axis=1)
    if y.shape[1] != 1:
        raise InputError(f"The response in {formula!r} must be one numeric column, or have two categories.")
    for name, column in [*y.items(), *x.items()]:
        if not np.isfinite(column).all():
            (case,) = labels.format_rows(data.index[~np.isfinite(column)][:1])
            raise InputError(f"{_restore_names(name, names)} is undefined or not finite for case {case}.")
    return DesignMatrices(
        y=y.iloc[:, 0].rename(_restore_names(y.columns[0], names)),
        x=x.rename(columns=lambda term: _restore_names(term, names)),
        response_levels=response_levels,
        fit_masks=fit_masks,
        columns=[names[index] for index in sorted(used_indices)],
    )


def find_changed_rows(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Return, for each row of either frame, whether the other frame lacks it or has different values."""
    shared_rows = first.index.intersection(second.index)
    is_changed = pd.Series(True, first.index.union(second.index))
    before = first.loc[shared_rows]
    after = second.loc[shared_rows]
    if before.equals(after):
        is_changed.loc[shared_rows] = False
    else:
        old, new = (np.where(frame.notna(), frame.to_numpy(object), "") for frame in (before, after))
        is_changed.loc[shared_rows] = (old != new).any(axis=1)
    return is_changed


def _select_complete_cases(
    first: pd.DataFrame, second: pd.DataFrame, column_indices: set[int]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the complete cases of both frames on these columns, which are renamed to their aliases."""
    combined = pd.concat([first, second], ignore_index=True)  # so that both frames get the same types
    columns = {f"_o3_{index}_": _convert_column(combined.iloc[:, index]) for index in column_indices}
    data = pd.DataFrame(columns, combined.index).set_axis(first.index.append(second.index))
    return data.iloc[: len(first)].dropna(), data.iloc[len(first) :].dropna()


def _stack_fit_data(
    first: pd.DataFrame, second: pd.DataFrame
) -> tuple[pd.DataFrame, tuple[np.ndarray, np.ndarray]]:
    """Return `first` followed by the rows of `second` that differ from it, and each fit's row mask."""
    changed_rows = second[find_changed_rows(first, second)[second.index]]
    data = pd.concat([first, changed_rows])
    for name in data.select_dtypes("category"):
        data[name] = data[name].cat.remove_unused_categories()
    in_first = np.arange(len(data)) < len(first)
    in_second = data.index.isin(second.index) & ~data.index.duplicated("last")
    return data, (in_first, in_second)


def _substitute_aliases(formula: str, names: list[Hashable]) -> tuple[str, set[int]]:
    """Return `formula` with a Python identifier for each column name, and the indices of those columns.

    Patsy requires Q() around names such as `Sepal.Length` or `body mass`. Here they may also be bare, or in
    backticks. A numeric name needs backticks.
    """
    index_by_name = {str(name): index for index, name in enumerate(names)}
    longest_first = sorted(index_by_name, key=len, reverse=True)
    any_name = "|".join(map(re.escape, longest_first))
    non_numeric_names = [name for name in longest_first if not name.replace(".", "").isdecimal()]
    bare_name = "|".join(map(re.escape, non_numeric_names)) or "(?!)"
    quoted = rf"""Q\((['"])({any_name})\1\)|`({any_name})`|"[^"]*"|'[^']*'"""
    # A bare name is not part of a longer one, a call or a keyword. A method may follow it, as in x.mean().
    pattern = rf"{quoted}|(?<![\w.])({bare_name})(?![\w(]|=[^=]|\.(?!\w+\())"
    used_indices = set()

    def replace_name(match: re.Match[str]) -> str:
        name = match[2] or match[3] or match[4]
        if name is None:  # a string literal
            return match[0]
        used_indices.add(index_by_name[name])
        return f"_o3_{index_by_name[name]}_"

    return re.sub(pattern, replace_name, formula), used_indices


def _restore_names(text: str, names: list[Hashable]) -> str:
    """Return `text` with each alias replaced by its column's name."""
    return re.sub(r"_o3_(\d+)_", lambda match: str(names[int(match[1])]), text)


def _convert_column(column: pd.Series) -> pd.Series:
    """Return `column` as floats or as categories, which are the types that patsy handles."""
    kind = get_dtype_kind(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if kind not in ("number", "category"):
        content = f"{kind}s" if kind else "compound values"
        raise InputError(
            f"Column {column.name!r} holds {content}. Convert it to a number or a category first."
        )
    if kind == "number":
        return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
    return column.astype(object).mask(column.astype(object).isin([""])).astype("category")
