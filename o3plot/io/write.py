"""Writing output files: all or none, never over an input file, and with every cell value preserved."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._utils.formatting import format_list
from ..errors import InputError
from .binary.parquet import encode_parquet
from .binary.statistical_writer import WRITABLE_SUFFIXES, encode_statistical
from .cleaned import CleanedTable
from .escaping import escape_formula, escape_reversibly, join_subset
from .excel.writer import encode_xlsx
from .excel.xlsx_patch import is_unedited_patch
from .frames import is_default_index
from .layout import Dialect
from .provenance import InputFiles, get_inputs, get_provenance
from .queries import check_safe_overwrite, is_query_table
from .text.patch import escape_data_cell

TABLE_FORMATS = (".csv", ".tsv", ".xlsx")
DATA_FORMATS = (*TABLE_FORMATS, ".txt", ".dat", *WRITABLE_SUFFIXES, ".parquet")
FIGURE_FORMATS = (".png", ".svg", ".pdf")
O3_FORMATS: tuple[str, ...] = (*FIGURE_FORMATS, ".html")


def validate_output_path(
    path: str | os.PathLike[str], formats: Collection[str], inputs: InputFiles | None = None
) -> Path:
    """Return `path` if its suffix is in `formats`, it is writable and not in `inputs`; else InputError."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in formats:
        choices = format_list(list(formats), max_items=len(formats))
        raise InputError(f"Cannot write {target.name!r}: the formats are {choices}.")
    try:
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise InputError(f"Cannot write {str(target)!r}: it must be a file in an existing directory.")
        if target.exists() and inputs and inputs.contains(target):
            raise InputError(
                f"{target.name} is an input file, which is never overwritten. Choose another name."
            )
        if target.exists():
            os.close(os.open(target, os.O_WRONLY))  # Fails if it is read-only, or open in Excel.
        # On Windows, tempfile retries an unwritable directory for hours.
        probe_path = _make_temporary_path(target)
        try:
            probe_path.write_bytes(b"\0")
        finally:
            with suppress(OSError):  # It may not have been created.
                probe_path.unlink()
    except OSError as error:
        raise _make_write_error(target, error) from error
    return target


def _make_temporary_path(path: Path) -> Path:
    return path.resolve().with_name(f".o3plot-{secrets.token_hex(4)}.tmp")


def _make_write_error(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write all `contents` to temporary files and then rename them, so that a full disk replaces no file."""
    temporary_paths: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            temporary_paths[path] = _make_temporary_path(path)
            temporary_paths[path].write_bytes(content)
            if path.exists():
                shutil.copymode(path, temporary_paths[path])
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path.resolve())
    except OSError as error:
        raise _make_write_error(path, error) from error
    finally:
        for temporary_path in temporary_paths.values():
            with suppress(OSError):  # It was renamed, or never created.
                temporary_path.unlink()


def write_table(table: pd.DataFrame | Mapping[str, pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write a table as text, xlsx, SPSS, Stata or Parquet, or a dict of tables as the sheets of a workbook.

    Subsets are written as `a+b`. Text that a spreadsheet would run as a formula stays text: in a text
    file, by a leading apostrophe. The table that `cleaned()` returns keeps its input file's format,
    labels and missing codes. A result's table is never written over one of that result's input files,
    nor its queries over a sheet with decisions that they lack.

    Parameters
    ----------
    table : DataFrame, or dict of DataFrames by sheet name
        An index that does more than count the rows is written as the first column.
    path : str or path
        Its extension gives the format: .csv, .tsv, .txt, .dat, .xlsx, .sav, .zsav, .dta or .parquet.
        An existing file is replaced whole or not at all.

    Returns
    -------
    None

    Examples
    --------
    >>> import o3plot, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "murder.csv")
    ...     o3plot.write_table(o3plot.load_example()[["murder"]], path)
    ...     path.read_text().splitlines()[:2]
    ['state,murder', 'Alabama,7.1']
    """
    sheets = dict(table) if isinstance(table, Mapping) else {"o3plot": table}
    if not sheets:
        raise InputError("There is no table to write: the dict is empty.")
    for frame in sheets.values():
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"A table to write must be a pandas DataFrame; got {type(frame).__name__}.")
    formats = DATA_FORMATS if len(sheets) == 1 else [".xlsx"]
    # Only new queries may replace the decisions file, and `encode_tables` checks that they lose nothing.
    inputs = get_inputs(*sheets.values(), with_decisions=not any(map(is_query_table, sheets.values())))
    target = validate_output_path(path, formats, inputs)
    write_files({target: encode_tables(sheets, target)})


def encode_tables(sheets: Mapping[str, pd.DataFrame], target: Path) -> bytes:
    """Return `sheets` in the file format of `target`. Raise InputError if overwriting it loses decisions."""
    if not is_unedited_patch(target):
        for queries in [*filter(is_query_table, sheets.values())] or [None]:
            check_safe_overwrite(target, queries, list(sheets))
    suffix = target.suffix.lower()
    if len(sheets) > 1:
        return _encode_workbook(sheets)
    (frame,) = sheets.values()
    cleaned: CleanedTable | None = get_provenance(frame, "cleaned")
    if suffix == ".xlsx":
        return (cleaned and cleaned.patch_workbook(frame)) or _encode_workbook(sheets)
    if suffix in (".parquet", *WRITABLE_SUFFIXES):
        return _encode_binary(frame, suffix, cleaned)
    return (cleaned and cleaned.patch_text(frame, suffix)) or _encode_text(frame, suffix, cleaned)


def _encode_workbook(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a new .xlsx file with one worksheet per table of `sheets`."""
    tables = {}
    for name, frame in sheets.items():
        if cleaned := get_provenance(frame, "cleaned"):
            frame = cleaned.restore_header(cleaned.convert_numbers(cleaned.drop_row_numbers(frame)))
        tables[name] = _flatten_frame(frame, str)
    return encode_xlsx(tables)


def _encode_binary(frame: pd.DataFrame, suffix: str, cleaned: CleanedTable | None) -> bytes:
    """Return `frame` as a Parquet, SPSS or Stata file, with the metadata of the input of `cleaned`."""
    if cleaned:
        frame = cleaned.convert_numbers(cleaned.drop_row_numbers(frame))
    metadata = cleaned.source.metadata if cleaned else None
    frame = frame.copy(deep=False)
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype == object and any(isinstance(cell, tuple) for cell in column):
            frame.isetitem(j, column.map(lambda cell: join_subset(cell) if isinstance(cell, tuple) else cell))
    if suffix == ".parquet":
        return encode_parquet(frame, metadata)
    return encode_statistical(frame, suffix, metadata)


def _encode_text(frame: pd.DataFrame, suffix: str, cleaned: CleanedTable | None) -> bytes:
    """Return `frame` as delimited text, in the dialect of the input of `cleaned` if it has one."""
    dialect: Dialect | None = None
    if cleaned:
        dialect = cleaned.get_dialect(suffix)
        frame = cleaned.restore_header(cleaned.format_numbers(cleaned.drop_row_numbers(frame)))
    escape = escape_reversibly if is_query_table(frame) else escape_formula
    flat = _flatten_frame(frame, escape_data_cell if cleaned else escape)
    if dialect is None:
        text = flat.to_csv(index=False, sep="," if suffix == ".csv" else "\t")
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs a BOM to detect UTF-8.
    na_text = "NA" if dialect.sep.startswith(" ") else ""
    return dialect.encode(
        flat.to_csv(index=False, sep=dialect.sep[0], lineterminator=dialect.line_end, na_rep=na_text)
    )


def _flatten_frame(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """Return `frame` with a non-default index as columns, scalar cells, and `escape` applied to strings."""

    def to_plain_value(cell: Any) -> object:
        if isinstance(cell, tuple):
            cell = join_subset(cell)
        elif isinstance(cell, list | dict | np.ndarray):
            cell = json.dumps(cell, ensure_ascii=False, default=_to_json_value)
        elif isinstance(cell, pd.Period | pd.Interval):
            cell = str(cell)
        return escape(cell) if isinstance(cell, str) else cell

    flat = frame.reset_index(drop=is_default_index(frame.index), allow_duplicates=True)
    for j, (_, column) in enumerate(flat.items()):
        if column.dtype == np.float32:  # 4.7 must not become 4.699999809265137.
            flat.isetitem(j, column.astype(str).astype(float))
        elif column.dtype.kind not in "biufmM":
            flat.isetitem(
                j, pd.Series([to_plain_value(cell) for cell in column.astype(object)], dtype=object)
            )
    flat.columns = pd.Index([to_plain_value(name) for name in flat.columns], dtype=object)
    return flat


def _to_json_value(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
