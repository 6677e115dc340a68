"""Checks the counts in a Parquet file's page headers.

Polars reserves memory for what a header claims, and ends the whole process if that fails. Numbers in brackets are the
field ids of the format's `parquet.thrift`.
"""

import os
from typing import Any, BinaryIO

_DATA, _DICTIONARY, _DATA_V2 = 0, 2, 3
_OWN_HEADER = {_DATA: 5, _DICTIONARY: 7, _DATA_V2: 8}  # By the type of page: the field whose [1] counts its values.


def pages_add_up(stream: BinaryIO) -> bool:
    """Whether the pages of each column hold just as many values as the footer says."""
    try:
        stream.seek(-8, os.SEEK_END)
        stream.seek(-8 - int.from_bytes(stream.read(4), "little"), os.SEEK_END)
        row_groups = _struct(stream)[4]
        return all(_chunk_adds_up(stream, column[3]) for group in row_groups for column in group[1])
    except (LookupError, AttributeError, TypeError, ValueError, OverflowError, RecursionError, OSError):  # Damage.
        return False


def _chunk_adds_up(stream: BinaryIO, chunk: dict[int, Any]) -> bool:
    remaining, first_data_page, dictionary_page = chunk[5], chunk[9], chunk.get(11)
    stream.seek(dictionary_page or first_data_page)
    while remaining > 0:
        page = _struct(stream)
        kind, size = page[1], page[3]
        values = page[_OWN_HEADER[kind]][1] if kind in _OWN_HEADER else 0
        if size < 0 or not 0 <= values < 2**31:
            return False
        remaining -= 0 if kind == _DICTIONARY else values
        stream.seek(size, os.SEEK_CUR)
    return bool(remaining == 0)


def _struct(stream: BinaryIO) -> dict[int, Any]:
    """Reads Thrift's compact protocol, as far as Parquet uses it. Doubles and binaries are skipped."""
    fields, field = {}, 0
    while header := stream.read(1)[0]:
        step, kind = divmod(header, 16)
        field = field + step if step else _signed(stream)
        if kind not in (1, 2):  # A boolean field is all in its header.
            fields[field] = _value(stream, kind)
    return fields


def _value(stream: BinaryIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:  # A boolean in a list, or a byte.
            return stream.read(1)[0]
        case 4 | 5 | 6:
            return _signed(stream)
        case 7:  # A double.
            return stream.read(8)[7]
        case 8:  # Binary.
            return stream.seek(_unsigned(stream), os.SEEK_CUR)
        case 9:
            length, element = divmod(stream.read(1)[0], 16)
            return [_value(stream, element) for _ in range(_unsigned(stream) if length == 15 else length)]
        case 12:
            return _struct(stream)
    raise ValueError(kind)


def _unsigned(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError(number)


def _signed(stream: BinaryIO) -> int:
    number = _unsigned(stream)
    return ~(number >> 1) if number & 1 else number >> 1
