"""Conversion of any supported file or in-memory table to a `Source`."""

import io
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Hashable, Sequence
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from ..errors import InputError, format_unknown_name, validate_keywords
from .binary import parquet, statistical_reader
from .compression import decompress_file
from .escaping import escape_reversibly
from .excel import reader
from .excel.xlsx_sheets import list_sheets
from .frames import normalize_frame, to_dataframe
from .layout import Worksheet
from .options import ReadOptions, RowRange
from .parsing.type_inference import infer_column_types
from .provenance import ATTRS_KEY, find_origin, get_inputs, set_provenance
from .source import Source
from .text.delimited import read_delimited

_READ_ERRORS = (OSError, EOFError, LookupError, ValueError, SyntaxError, RuntimeError, zlib.error, BadZipFile)


@validate_keywords
def read_table(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    rows: RowRange | None = None,
    text: Sequence[Hashable] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, SPSS, Stata or Parquet file.

    An ambiguous file raises an error that names the option to set. Nothing is guessed.

    Parameters
    ----------
    path : str or path
        The extension gives the format, and may be followed by .gz, .bz2, .xz or .zip.
        "-" reads text from standard input.
    sep, decimal, encoding : str, optional
        The separator, the decimal mark ("." or ",") and the text encoding. Inferred by default.
    sheet : str or int, optional
        A worksheet's name, or its position from 0. By default the first visible one that has data.
    header : int, optional
        The row of names, counted from 1 as a spreadsheet does; 0 if there is none. Inferred by default.
    rows : (first, last) or str, optional
        The rows that are cases, counted likewise and with both ends included: `(3, 120)` or `"3:120"`;
        `(3, None)` or `"3:"` reads to the end. By default, all but rows of units, totals and remarks.
    text : list of column names, default ()
        Numeric columns that are not variables. They are returned as categories of text.

    Returns
    -------
    pandas.DataFrame
        One row per case.

    Examples
    --------
    >>> import o3plot, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "towns.csv")
    ...     _ = path.write_text("town;area\\nAlba;1.250,5\\nBrod;405\\nTotal;1.655,5\\n")
    ...     o3plot.read_table(path)["area"].tolist()
    [1250.5, 405.0]
    """
    return read_source(path, ReadOptions(sep, decimal, encoding, sheet, header, rows, text)).frame


def to_source(data: object) -> Source:
    """Return a Source with a normalized copy of `data`, which is any table or path that `detect` accepts."""
    if isinstance(data, Source):
        source = data
    elif isinstance(data, str | PathLike):
        source = read_source(data, ReadOptions())
    else:
        source = Source(to_dataframe(data), other_origins=get_inputs(data, with_decisions=False).origins)
        source.frame.attrs.pop(ATTRS_KEY, None)
    if (frame := normalize_frame(source.frame)) is source.frame:
        return source
    return replace(source, frame=frame, read_raw_cells=source.read_raw_cells or source.frame.copy)


def load_example() -> pd.DataFrame:
    """Return crime and social indicators for the 50 US states and DC (US Statistical Abstract, 2009).

    Returns
    -------
    pandas.DataFrame
        Seven variables, indexed by state.

    Examples
    --------
    >>> import o3plot
    >>> o3plot.load_example().shape
    (51, 7)
    """
    with files("o3plot").joinpath("io/statecrime.csv").open("rb") as file:
        return pd.read_csv(file, index_col="state")


def read_source(path: str | PathLike[str], options: ReadOptions) -> Source:
    """Read the file at `path`, with the columns in `options.text` as categories."""
    source = read_file(path, options)
    names = source.frame.columns
    for name in options.text:
        if str(name) not in map(str, names):
            raise InputError(format_unknown_name("column", name, names))
    # Categories are analyzed only on request, and the dtype survives copies of the frame.
    dtypes = {name: "category" for name in names if options.is_text(name)}
    return replace(source, frame=source.frame.astype(dtypes)) if dtypes else source


def read_flags(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a flags table saved from `to_frame`. Cases, subsets and detectors stay text, with any escapes."""
    text_columns = ("case", "variables", "detector")
    source = read_file(path, ReadOptions(header=1, rows="2:", text=text_columns))
    flags = source.get_raw_frame([name for name in source.frame if name not in text_columns])
    for name in flags.columns.intersection(text_columns):
        flags[name] = flags[name].map(lambda cell: str(cell) if is_scalar(cell) else cell, "ignore")
    if "case" in flags and Path(path).suffix.lower() in reader.SUFFIXES:  # A workbook holds no escapes.
        flags["case"] = flags["case"].map(escape_reversibly, "ignore")
    return set_provenance(flags, inputs=source.inputs)


def read_file(path: str | PathLike[str], options: ReadOptions) -> Source:
    """Read the file at `path`, or standard input for "-", and raise InputError for any read error."""
    name = "Standard input" if path == "-" else Path(path).name
    try:
        file = Path(path).expanduser()
        if path != "-" and (not file.exists() or file.is_dir()):
            raise InputError(f"There is no file {str(file)!r}.")
        raw, suffix = decompress_file(sys.stdin.buffer.read() if path == "-" else file.read_bytes(), name)
        return replace(_parse_file(raw, name, suffix, options), origin=find_origin(path))
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not all in one encoding, or not in the one stated: {error}") from error
    except _READ_ERRORS as error:
        raise InputError(f"Could not read {name}: {error}") from error


def _parse_file(raw: bytes, name: str, suffix: str, options: ReadOptions) -> Source:
    """Parse a file with the reader for its format.

    Parameters
    ----------
    raw : the decompressed content
    name, suffix : the file name for messages, and the extension that determines the format
    options : the user's options
    """
    if not raw.removeprefix(BOM_UTF8):
        raise InputError(f"Too few cases: {name} is empty.")
    if suffix in reader.SUFFIXES:
        cells = reader.read_workbook(raw, name, options)
        worksheet = _find_worksheet(raw, options, cells.notes) if suffix == ".xlsx" else None
        return replace(infer_column_types(cells, options), worksheet=worksheet)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if suffix not in (*statistical_reader.READERS, *parquet.SUFFIXES):
        return infer_column_types(read_delimited(raw, name, suffix, options), options)
    if options.first_row is not None:
        raise InputError(f"Every row of {name} is a case. The rows option is for text files and worksheets.")
    if suffix in parquet.SUFFIXES:
        table = parquet.read_parquet(raw, name)
    else:
        table = statistical_reader.read_statistical(raw, name, suffix, options.encoding)
    file_rows = np.arange(1, len(table.frame) + 1)
    return Source(table.frame, table.notes, None, table.recorded.copy, file_rows, metadata=table.metadata)


def _find_worksheet(raw: bytes, options: ReadOptions, notes: Sequence[str]) -> Worksheet | None:
    """Return the worksheet that was read, or None if `raw` is not xlsx. Among several, `notes` names it."""
    sheets = list_sheets(ZipFile(io.BytesIO(raw))) if raw.startswith(b"PK") else {}
    names = [name for name, entry in sheets.items() if entry.is_visible_worksheet]
    if sheets and options.sheet is not None:
        names = [reader._resolve_sheet_name(options.sheet, list(sheets))]
    elif len(names) > 1:
        names = [
            name for name in names if any(note.startswith(f"Read the sheet {name!r};") for note in notes)
        ]
    return Worksheet(raw, names[0]) if names else None
