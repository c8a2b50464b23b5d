"""The parts of an SPSS system file's dictionary that pyreadstat does not read or write.

These are the weight variable, alignment, custom attributes (which include roles), variable sets,
multiple response sets, and names that start with "@".
"""

import codecs
import itertools
import re
import struct
from dataclasses import dataclass, replace

from ...errors import InputError
from .metadata import FileMetadata, ResponseSet, VariableMetadata

_HEADER_BYTES = 176
_LAYOUT_CODE_OFFSET = 64
_WEIGHT_OFFSET = 76
# Record types.
_VARIABLE = 2
_VALUE_LABELS = 3
_LABELLED_VARIABLES = 4
_DOCUMENT = 6
_EXTENSION = 7
_TERMINATOR = 999
# Subtypes of extension records.
_VARIABLE_SETS = 5
_RESPONSE_SETS = 7
_DISPLAY_PARAMETERS = 11
_LONG_NAMES = 13
_FILE_ATTRIBUTES = 17
_VARIABLE_ATTRIBUTES = 18
_EXTENDED_RESPONSE_SETS = 19
_LONG_STRING_LABELS = 21
_LONG_STRING_MISSING_VALUES = 22

_ALIGNMENT_CODES = {"left": 0, "right": 1, "center": 2}
_DEFAULT_ATTRIBUTES = "$@Role('0'\n)"
_RESPONSE_SET_PREFIX = re.compile(rb"\s*(\$[^=]*)=(C |D|E \d+ )")


@dataclass(frozen=True)
class _Dictionary:
    byte_order: str
    short_names: dict[int, bytes]  # by the index, from 1, of each variable's or segment's first 8 bytes
    extensions: dict[int, slice]  # the location of each extension record's data, by subtype
    end: int  # the offset of the terminator record


def _parse_dictionary(raw: bytes) -> _Dictionary:
    byte_order = "<" if raw[_LAYOUT_CODE_OFFSET] else ">"
    offset = _HEADER_BYTES

    def read_integers(count: int) -> tuple[int, ...]:
        nonlocal offset
        offset += 4 * count
        return struct.unpack_from(f"{byte_order}{count}i", raw, offset - 4 * count)

    short_names = {}
    extensions = {}
    element_indices = itertools.count(1)
    while (record_type := read_integers(1)[0]) != _TERMINATOR:
        skipped_bytes = 0
        if record_type == _VARIABLE:
            width, has_label, missing_count, _, _ = read_integers(5)
            element_index = next(element_indices)
            if width >= 0:  # -1 continues a string
                short_names[element_index] = raw[offset : offset + 8].rstrip(b" \0")
            offset += 8
            label_bytes = read_integers(1)[0] if has_label else 0
            skipped_bytes = (label_bytes + 3) // 4 * 4 + 8 * abs(missing_count)
        elif record_type == _VALUE_LABELS:
            for _ in range(read_integers(1)[0]):
                offset += 8 + (raw[offset + 8] + 8) // 8 * 8
        elif record_type in (_LABELLED_VARIABLES, _DOCUMENT):
            skipped_bytes = read_integers(1)[0] * (80 if record_type == _DOCUMENT else 4)
        elif record_type == _EXTENSION:
            subtype, item_bytes, item_count = read_integers(3)
            skipped_bytes = item_bytes * item_count
            extensions[subtype] = slice(offset, offset + skipped_bytes)
        if skipped_bytes < 0:
            raise InputError(f"The SPSS dictionary has a negative record length at byte {offset}.")
        offset += skipped_bytes
    return _Dictionary(byte_order, short_names, extensions, offset - 4)


def _count_segments(variable: VariableMetadata) -> int:
    """Return the number of variables that store a string: several if it exceeds 255 bytes."""
    return (variable.width + 251) // 252 if variable.width > 255 else 1


def _find_first_segments(variables: dict[str, VariableMetadata]) -> dict[str, int]:
    """Return the index of each variable's first segment among all segments."""
    return dict(zip(variables, itertools.accumulate(map(_count_segments, variables.values()), initial=0)))


def read_extensions(raw: bytes, metadata: FileMetadata, encoding: str) -> FileMetadata:
    """Return `metadata`, which pyreadstat read from the system file `raw`, with the other declarations."""
    dictionary = _parse_dictionary(raw)
    records = {subtype: raw[location] for subtype, location in dictionary.extensions.items()}

    try:
        codec = codecs.lookup(encoding.replace("BIG-5", "BIG5")).name
    except LookupError:  # iconv, which pyreadstat uses, has a few legacy encodings that Python lacks.
        codec = "ascii"

    def decode_text(text: bytes) -> str:
        return text.decode(codec, "backslashreplace")

    segments = list(dictionary.short_names.items())
    first_segments = _find_first_segments(metadata.variables).items()
    names_by_index = {segments[index][0]: name for name, index in first_segments if index < len(segments)}
    long_names = {name.casefold(): name for name in metadata.variables}
    for element_index, name in names_by_index.items():
        long_names[decode_text(dictionary.short_names[element_index]).casefold()] = name
    variables = dict(metadata.variables)
    attribute_text = decode_text(records.get(_VARIABLE_ATTRIBUTES, b""))
    for name, attributes in re.findall(r"([^:/]+):(.*?\n\))(?:/|\Z)", attribute_text, re.DOTALL):
        if name in variables and attributes != _DEFAULT_ATTRIBUTES:
            variables[name] = replace(variables[name], attributes=attributes)
    response_sets = []
    remainder = b"\n".join(records.get(subtype, b"") for subtype in (_RESPONSE_SETS, _EXTENDED_RESPONSE_SETS))
    while match := _RESPONSE_SET_PREFIX.match(remainder):
        remainder = remainder[match.end() :]
        counted_value = b""
        if match[2] != b"C ":
            counted_value, remainder = _split_counted_string(remainder)
        label, remainder = _split_counted_string(remainder)
        member_text, _, remainder = remainder.partition(b"\n")
        variable_names = tuple(
            long_names.get(name.casefold(), name) for name in decode_text(member_text).split()
        )
        name, kind, value_text, label_text = map(decode_text, (match[1], match[2], counted_value, label))
        response_sets.append(ResponseSet(name, kind, value_text, label_text, variable_names))
    (weight_index,) = struct.unpack_from(f"{dictionary.byte_order}i", raw, _WEIGHT_OFFSET)
    return replace(
        metadata,
        variables=variables,
        weight=names_by_index.get(weight_index, ""),
        attributes=decode_text(records.get(_FILE_ATTRIBUTES, b"")),
        variable_sets=decode_text(records.get(_VARIABLE_SETS, b"")),
        response_sets=tuple(response_sets),
    )


def _split_counted_string(text: bytes) -> tuple[bytes, bytes]:
    """Split b"3 abc rest" into b"abc" and b" rest"."""
    byte_count, _, remainder = text.lstrip(b" ").partition(b" ")
    return remainder[: int(byte_count)], remainder[int(byte_count) :]


def write_extensions(raw: bytes, metadata: FileMetadata, placeholders: dict[str, str]) -> bytes:
    """Add the declarations of `read_extensions` to the file `raw` that pyreadstat wrote.

    `metadata.variables` describes exactly the file's variables. `placeholders` maps a variable's name to
    the name of the same length that it was written under.
    """
    dictionary = _parse_dictionary(raw)
    integer = struct.Struct(f"{dictionary.byte_order}i")
    output = bytearray(raw[: dictionary.end])
    segments = list(dictionary.short_names.items())
    short_names = {}
    for name, index in _find_first_segments(metadata.variables).items():
        element_index, short_names[name] = segments[index]
        if name == metadata.weight:
            integer.pack_into(output, _WEIGHT_OFFSET, element_index)
        if (alignment := _ALIGNMENT_CODES.get(metadata.variables[name].alignment)) is not None:
            # Each segment has three integers: measure, display width and alignment.
            integer.pack_into(
                output, dictionary.extensions[_DISPLAY_PARAMETERS].start + 12 * index + 8, alignment
            )
    for name, placeholder in placeholders.items():
        old_name = placeholder.encode()
        location = dictionary.extensions[_LONG_NAMES]
        output[location] = re.sub(
            b"=" + re.escape(old_name) + rb"(?=\t|\Z)", b"=" + name.encode(), output[location]
        )
        prefix = integer.pack(len(old_name))
        for subtype in {_LONG_STRING_LABELS, _LONG_STRING_MISSING_VALUES} & dictionary.extensions.keys():
            location = dictionary.extensions[subtype]
            output[location] = output[location].replace(prefix + old_name, prefix + name.encode())
    records = {
        _VARIABLE_SETS: metadata.variable_sets.encode(),
        _RESPONSE_SETS: b"",
        _FILE_ATTRIBUTES: metadata.attributes.encode(),
        _VARIABLE_ATTRIBUTES: "/".join(
            f"{name}:{variable.attributes}"
            for name, variable in metadata.variables.items()
            if variable.attributes
        ).encode(),
        _EXTENDED_RESPONSE_SETS: b"",
    }
    for response_set in metadata.response_sets:
        if short_names.keys() >= set(response_set.members):
            subtype = _EXTENDED_RESPONSE_SETS if response_set.kind.startswith("E") else _RESPONSE_SETS
            records[subtype] += _encode_response_set(response_set, short_names)
    for subtype, data in records.items():
        if data:
            output += b"".join(map(integer.pack, (_EXTENSION, subtype, 1, len(data)))) + data
    shift = len(output) - dictionary.end
    output += raw[dictionary.end :]
    if raw.startswith(b"$FL3"):
        _shift_zlib_offsets(output, dictionary, shift)
    return bytes(output)


def _shift_zlib_offsets(output: bytearray, dictionary: _Dictionary, shift: int) -> None:
    """Update the absolute offsets in a .zsav file whose `dictionary` has grown by `shift` bytes."""
    offset_pair = struct.Struct(f"{dictionary.byte_order}2q")
    header_offset = dictionary.end + shift + 8
    trailer_offset = offset_pair.unpack_from(output, header_offset)[1] + shift
    # The zlib header, and each 24-byte block descriptor in the trailer, starts with two offsets.
    for location in (header_offset, *range(trailer_offset + 24, len(output), 24)):
        first, second = offset_pair.unpack_from(output, location)
        offset_pair.pack_into(output, location, first + shift, second + shift)


def _encode_response_set(response_set: ResponseSet, short_names: dict[str, bytes]) -> bytes:
    texts = (
        [response_set.label]
        if response_set.kind == "C "
        else [response_set.counted_value, response_set.label]
    )
    counted_strings = " ".join(f"{len(text.encode())} {text}" for text in texts)
    variable_names = b" ".join(short_names[name].lower() for name in response_set.members)
    return f"{response_set.name}={response_set.kind}{counted_strings} ".encode() + variable_names + b"\n"
