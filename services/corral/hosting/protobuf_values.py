"""Counts the values in a serialized message. An empty value is two bytes, but 100 when parsed."""

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from corral.common.jsontext import MAX_VALUES, too_many_values

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def count_values(data: bytes, descriptor: Descriptor) -> int:
    """Counts the message's fields at every depth, and raises once they pass `MAX_VALUES`."""
    count, spans = 0, [(0, len(data), descriptor)]
    while spans:
        at, end, descriptor = spans.pop()
        while at < end:
            if (count := count + 1) > MAX_VALUES:
                raise too_many_values("The request")
            tag, at = _varint(data, at)
            if tag & 7 == _LENGTH_DELIMITED:
                length, at = _varint(data, at)
                field = descriptor.fields_by_number.get(tag >> 3) if length and tag < 2**32 else None
                if field and field.message_type:
                    spans.append((at, min(at + length, end), field.message_type))
                at += length
            elif tag & 7 == _VARINT:
                _, at = _varint(data, at)
            else:
                at += _FIXED_BYTES.get(tag & 7, 0)
    return count


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise DecodeError("a number does not end")
