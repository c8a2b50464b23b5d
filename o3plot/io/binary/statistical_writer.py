"""Writing SPSS and Stata files. A table is stored exactly, or refused with the cause."""

import pandas as pd

from ...errors import InputError
from .dta import encode_dta
from .metadata import FileMetadata
from .sav import encode_sav
from .stored_columns import check_unique_names, convert_column, move_index_to_columns

WRITABLE_SUFFIXES = (".sav", ".zsav", ".dta")


def encode_statistical(frame: pd.DataFrame, suffix: str, metadata: FileMetadata | None) -> bytes:
    """Return `frame` as a file of the type `suffix`, with the declarations in `metadata`.

    An index that does more than number the rows is written as the first columns.
    """
    if suffix not in WRITABLE_SUFFIXES:
        raise InputError(f"suffix must be one of {WRITABLE_SUFFIXES}; got {suffix!r}.")
    table = move_index_to_columns(frame, metadata)
    target = FileMetadata("stata" if suffix == ".dta" else "spss")
    metadata = metadata or target
    try:
        if table.columns.empty:
            raise InputError("the table has no columns.")
        check_unique_names([str(name) for name in table.columns])
        columns = [
            convert_column(name, column, metadata, target.file_format) for name, column in table.items()
        ]
        if suffix == ".dta":
            return encode_dta(columns, metadata)
        return encode_sav(columns, metadata, compress=suffix == ".zsav")
    except (InputError, UnicodeEncodeError) as error:
        if isinstance(error, ImportError):
            raise
        raise InputError(f"Cannot write a {suffix} file: {error}") from None
