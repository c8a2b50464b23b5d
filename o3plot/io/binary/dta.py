"""Stata's .dta layout: a writer, and a reader for the parts that pyreadstat does not expose.

No library writes all of a Stata file: pyreadstat has no byte, int or float storage and no notes, and
pandas has no extended missing values.
"""

import itertools
import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .metadata import FileMetadata, ValueLabels
from .stored_columns import StoredColumn, find_float32_values


class _NumericType(NamedTuple):
    code: int
    dtype: str
    minimum: float
    maximum: float
    missing_bits: int  # the bit pattern of "."; ".a" to ".z" follow at intervals of `missing_step`
    missing_step: int
    display_format: str


_NUMERIC_TYPES = {
    "int8": _NumericType(65530, "<i1", -127, 100, 101, 1, "%8.0g"),
    "int16": _NumericType(65529, "<i2", -32767, 32740, 32741, 1, "%8.0g"),
    "int32": _NumericType(65528, "<i4", -2147483647, 2147483620, 2147483621, 1, "%12.0g"),
    "float": _NumericType(
        65527, "<f4", -1.7014117331926443e38, 1.7014117331926443e38, 0x7F << 24, 1 << 11, "%9.0g"
    ),
    "double": _NumericType(
        65526, "<f8", -1.7976931348623157e308, 8.988465674311579e307, 0x7FE << 52, 1 << 40, "%10.0g"
    ),
}
_STRL_CODE = 32768
_MAX_STRING_WIDTH = 2045
_MAX_VARIABLE_COUNT = 32767
_MAX_LABEL_LENGTH = 80
_NAME_BYTES = 129
_MAP_BYTES = len("<map></map>") + 14 * 8
_RESERVED_NAME = re.compile(
    r"_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_n|_N|_pi|_pred|_rc|_se|_skip|str\d+|strL|using|with"
)


@dataclass(frozen=True)
class Layout:
    """The characteristics and the string widths of a file."""

    characteristics: tuple[tuple[str, str, str], ...]
    string_widths: list[int]  # per variable; 0 for a number or a strL

    def get_notes(self) -> tuple[str, ...]:
        """Return the dataset's notes in order. The characteristic "note0" is their count."""
        notes = {
            int(name[4:]): text
            for owner, name, text in self.characteristics
            if owner == "_dta" and re.fullmatch(r"note[1-9]\d*", name)
        }
        return tuple(notes[number] for number in sorted(notes))


def read_layout(raw: bytes, encoding: str | None) -> Layout:
    """Parse a file that pyreadstat has accepted. `encoding` overrides that of the format's release."""
    try:
        return (_read_tagged_layout if raw.startswith(b"<stata_dta>") else _read_legacy_layout)(raw, encoding)
    except struct.error as error:
        raise InputError(f"The header of the Stata file is corrupt: {error}") from error


def _read_tagged_layout(raw: bytes, encoding: str | None) -> Layout:
    """Parse releases 117 and later."""
    release = int(raw[28:31])
    byte_order = "<" if raw[52:55] == b"LSF" else ">"
    offsets = struct.unpack_from(
        f"{byte_order}14Q", raw, raw.index(b"</header><map>") + len("</header><map>")
    )
    type_bytes = raw[offsets[2] + len("<variable_types>") : offsets[3] - len("</variable_types>")]
    codes = np.frombuffer(type_bytes, f"{byte_order}u2").tolist()
    characteristics = []
    offset = offsets[8] + len("<characteristics>")
    while raw.startswith(b"<ch>", offset):
        (length,) = struct.unpack_from(f"{byte_order}I", raw, offset + 4)
        entry = raw[offset + 8 : offset + 8 + length]
        if release == 117:
            characteristics.append(_parse_characteristic(entry, 33, encoding or "cp1252"))
        else:
            characteristics.append(_parse_characteristic(entry, _NAME_BYTES, encoding or "utf-8"))
        offset += 8 + length + len("</ch>")
    return Layout(tuple(characteristics), [code if code <= _MAX_STRING_WIDTH else 0 for code in codes])


def _read_legacy_layout(raw: bytes, encoding: str | None) -> Layout:
    """Parse releases 104 to 115."""
    release = raw[0]
    byte_order = ">" if raw[1] == 1 else "<"
    (count,) = struct.unpack_from(f"{byte_order}H", raw, 4)
    label_bytes = 81 if release >= 108 else 32
    name_bytes = 33 if release >= 110 else 9
    format_bytes = 49 if release >= 114 else 12 if release >= 105 else 7
    offset = 10 + label_bytes + (18 if release >= 105 else 0)
    codes = raw[offset : offset + count]
    numeric_codes = range(251, 256) if release >= 111 else b"bilfd"
    string_widths = [0 if code in numeric_codes else code - (0 if release >= 111 else 127) for code in codes]
    offset += count * (1 + 2 * name_bytes + format_bytes + label_bytes) + 2 * (count + 1)
    entry_header = struct.Struct(f"{byte_order}B{'I' if release >= 110 else 'H'}")
    characteristics = []
    while release >= 105:
        entry_type, length = entry_header.unpack_from(raw, offset)
        offset += entry_header.size + length
        if entry_type == 0:
            break
        characteristics.append(
            _parse_characteristic(raw[offset - length : offset], name_bytes, encoding or "cp1252")
        )
    return Layout(tuple(characteristics), string_widths)


def _parse_characteristic(entry: bytes, name_bytes: int, encoding: str) -> tuple[str, str, str]:
    fields = (entry[:name_bytes], entry[name_bytes : 2 * name_bytes], entry[2 * name_bytes :])
    owner, name, text = (field.partition(b"\0")[0].decode(encoding, "backslashreplace") for field in fields)
    return owner, name, text


def encode_dta(columns: list[StoredColumn], metadata: FileMetadata) -> bytes:
    """Return a little-endian file of release 118, which Stata 14 and later read."""
    if len(columns) > _MAX_VARIABLE_COUNT:
        raise InputError(f"the table has {len(columns):,} columns; the limit is {_MAX_VARIABLE_COUNT:,}.")
    label_sets = dict(metadata.label_sets) if metadata.file_format == "stata" else {}
    long_strings: list[bytes] = []
    codes = []
    arrays = []
    formats = []
    label_set_names = []
    for number, column in enumerate(columns, 1):
        if metadata.file_format != "stata" or column.name not in metadata.variables:
            _check_name(column.name)
        code, array, default_format = (
            _encode_strings(column, number, long_strings) if column.is_text else _encode_numbers(column)
        )
        codes.append(code)
        arrays.append(array)
        formats.append(column.variable.display_format or default_format)
        label_set_names.append(column.variable.label_set or (column.name if column.value_labels else ""))
        if column.value_labels:
            label_sets[label_set_names[-1]] = column.value_labels
    label = _shorten_label(metadata.label).encode()
    header = b"<stata_dta>" + _wrap_in_tag(
        "header",
        _wrap_in_tag("release", b"118"),
        _wrap_in_tag("byteorder", b"LSF"),
        _wrap_in_tag("K", struct.pack("<H", len(columns))),
        _wrap_in_tag("N", struct.pack("<Q", len(arrays[0]))),
        _wrap_in_tag("label", struct.pack("<H", len(label)), label),
        _wrap_in_tag("timestamp", b"\0"),
    )
    sections = [
        _wrap_in_tag("variable_types", np.array(codes, "<u2").tobytes()),
        _wrap_in_tag("varnames", *(_pad_text(column.name, _NAME_BYTES) for column in columns)),
        _wrap_in_tag("sortlist", bytes(2 * (len(columns) + 1))),  # A correction can break the sort order.
        _wrap_in_tag("formats", *(_pad_text(display_format, 57) for display_format in formats)),
        _wrap_in_tag("value_label_names", *(_pad_text(name, _NAME_BYTES) for name in label_set_names)),
        _wrap_in_tag(
            "variable_labels", *(_pad_text(_shorten_label(column.variable.label), 321) for column in columns)
        ),
        _wrap_in_tag("characteristics", *_encode_characteristics(columns, metadata)),
        _wrap_in_tag("data", np.rec.fromarrays(arrays).tobytes()),
        _wrap_in_tag("strls", *long_strings),
        _wrap_in_tag("value_labels", *itertools.starmap(_encode_label_set, label_sets.items())),
        b"</stata_dta>",
    ]
    offsets = itertools.accumulate(map(len, sections), initial=len(header) + _MAP_BYTES)
    return b"".join([header, _wrap_in_tag("map", struct.pack("<14Q", 0, len(header), *offsets)), *sections])


def _wrap_in_tag(tag: str, *contents: bytes) -> bytes:
    return b"".join([f"<{tag}>".encode(), *contents, f"</{tag}>".encode()])


def _pad_text(text: str, byte_count: int) -> bytes:
    if len(text.encode()) >= byte_count:
        raise InputError(f"{text!r:.60} exceeds its field of {byte_count - 1} bytes.")
    return text.encode().ljust(byte_count, b"\0")


def _shorten_label(label: str) -> str:
    """Fit `label` to Stata's limit. `_encode_characteristics` stores the full text as a note."""
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 3] + "..."


def _check_name(name: str) -> None:
    if not name.isidentifier() or len(name) > 32 or _RESERVED_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} is not a valid Stata variable name. A name has 1 to 32 letters, digits or "
            "underscores, does not start with a digit, and is not a reserved word. Rename the column."
        )


def _encode_numbers(column: StoredColumn) -> tuple[int, np.ndarray, str]:
    """Return the type code, the stored values and the default display format.

    The storage type is the declared one if every value fits, and otherwise the next wider one that does.
    """
    missing_mask = np.isnan(column.values)
    values = np.where(missing_mask, 0, column.values)
    storage = column.variable.storage or "int8"
    candidates = list(_NUMERIC_TYPES)[list(_NUMERIC_TYPES).index(storage) :]
    if storage == "float":
        # The other cells keep their float32 values if one cell needs a double, as under Stata's `recast`.
        float32_mask = find_float32_values(values)
        values[float32_mask] = values[float32_mask].astype(np.float32)
        candidates = candidates if float32_mask.all() else ["double"]
    elif (values != np.rint(values)).any():
        candidates = ["double"]
    elif "float" in candidates:
        candidates.remove("float")
    for candidate in candidates:
        numeric_type = _NUMERIC_TYPES[candidate]
        overflow_mask = (values < numeric_type.minimum) | (values > numeric_type.maximum)
        if not overflow_mask.any():
            break
    else:
        raise InputError(
            f"column {column.name!r} contains {values[overflow_mask][0]}, outside Stata's range."
        )
    array = values.astype(numeric_type.dtype)
    bits = array.view(f"<i{array.itemsize}")
    bits[missing_mask] = numeric_type.missing_bits
    for row, tag in column.missing_tags.items():
        bits[row] = _encode_missing_tag(tag, numeric_type)
    return numeric_type.code, array, numeric_type.display_format


def _encode_missing_tag(tag: str, numeric_type: _NumericType) -> int:
    return numeric_type.missing_bits + (ord(tag[1]) - ord("a") + 1) * numeric_type.missing_step


def _encode_strings(
    column: StoredColumn, number: int, long_strings: list[bytes]
) -> tuple[int, np.ndarray, str]:
    """Encode the string variable `number` (from 1) like `_encode_numbers`; strLs go to `long_strings`."""
    if column.value_labels:
        raise InputError(f"column {column.name!r} has value labels on strings; Stata labels only integers.")
    texts = [text.encode() for text in column.values]
    width = max(1, column.variable.width, *map(len, texts))
    if width <= _MAX_STRING_WIDTH and column.variable.storage != "strL":
        return width, np.array(texts, f"S{width}"), f"%{max(width, 9)}s"
    references = np.zeros(len(texts), "<u8")
    for row, text in enumerate(texts, 1):
        if text:
            references[row - 1] = number | row << 16
            long_strings.append(
                struct.pack("<3sIQBI", b"GSO", number, row, 130, len(text) + 1) + text + b"\0"
            )
    return _STRL_CODE, references, "%9s"


def _encode_characteristics(columns: list[StoredColumn], metadata: FileMetadata) -> list[bytes]:
    characteristics = list(metadata.characteristics)
    labels = {"_dta": metadata.label} | {column.name: column.variable.label for column in columns}
    if not characteristics:  # A Stata file's notes are among its characteristics already.
        for owner, label in labels.items():
            notes = [label] if len(label) > _MAX_LABEL_LENGTH else []
            if owner == "_dta":
                notes += metadata.notes
            if notes:
                texts = enumerate([str(len(notes)), *notes])
                characteristics += [(owner, f"note{number}", text) for number, text in texts]
    entries = [
        _pad_text(owner, _NAME_BYTES) + _pad_text(name, _NAME_BYTES) + text.encode() + b"\0"
        for owner, name, text in characteristics
        if owner in labels
    ]
    return [_wrap_in_tag("ch", struct.pack("<I", len(entry)), entry) for entry in entries]


def _encode_label_set(name: str, labels: ValueLabels) -> bytes:
    long_type = _NUMERIC_TYPES["int32"]
    texts = {}
    for code, label in labels:
        if isinstance(code, str):
            code = _encode_missing_tag(code, long_type)
        elif code != int(code) or not long_type.minimum <= code <= long_type.maximum:
            raise InputError(f"{name!r} has a value label for {code}; Stata labels only 32-bit integers.")
        texts[int(code)] = label.encode() + b"\0"
    codes = sorted(texts)
    *offsets, text_length = itertools.accumulate((len(texts[code]) for code in codes), initial=0)
    table = np.array([len(codes), text_length, *offsets, *codes], "<i4").tobytes()
    table += b"".join(texts[code] for code in codes)
    return _wrap_in_tag("lbl", struct.pack("<I", len(table)), _pad_text(name, _NAME_BYTES), bytes(3), table)
