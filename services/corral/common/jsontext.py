"""JSON that travels as text, in the `_json` fields of messages."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import orjson
import pydantic_core

from corral.api.errors import CorralError
from corral.common.errors import invalid, too_large

MAX_DEPTH = 64
MAX_VALUES = 1_000_000

_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes, 1 and -1
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{},"'))
_SLICE_BYTES = 1 << 16
_HIGH, _LOW = rb"\\ud[89ab][0-9a-f]{2}", rb"\\ud[c-f][0-9a-f]{2}"
_LONE_SURROGATE = re.compile(rb"%b(?!%b)|%b(?<!%b%b)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW), re.IGNORECASE)


def to_json(value: Any) -> str:
    """Compact, and in the value's own key order."""
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null").decode()  # orjson refuses large integers
    except pydantic_core.PydanticSerializationError as error:
        raise invalid(f"This cannot be written as JSON: {error}.") from error


def parse_object(text: str | bytes, what: str) -> dict[str, Any]:
    """Parses a caller's JSON object; `what` names it in the error."""
    text = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    check_structure(text, what)
    try:
        value = _parsed(text)
    except orjson.JSONDecodeError as error:
        raise invalid(f"{what} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise invalid(f"{what} must be a JSON object.")
    return value


def _parsed(text: bytes) -> Any:
    """Parses JSON. Half of a surrogate pair, as JavaScript makes by slicing a string, is read as U+FFFD."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "surrogate" not in error.msg:
            raise
    unambiguous = text.replace(b"\\\\", b"\\u005c")  # now each backslash begins an escape
    return orjson.loads(_LONE_SURROGATE.sub(rb"\\ufffd", unambiguous))


def check_structure(text: bytes, what: str) -> int:
    """Refuses JSON that is too deep or has too many values, and returns an upper bound on its values.

    It runs before parsing, which takes many times the text's size in memory.
    """
    opened = text.count(b"[") + text.count(b"{")
    if (most := opened + text.count(b",")) <= MAX_VALUES and opened <= MAX_DEPTH:
        return most
    depth = values = 0
    for marks in _marks_outside_strings(text):
        depth = _depth_after(marks, depth, what)
        values += len(marks) - marks.count(b"]") - marks.count(b"}")  # a value follows each of the others
        if values > MAX_VALUES:
            raise too_many_values(what)
        if depth < 0:  # it is not JSON, as the parser will say once it gets here
            break
    return values


def check_nesting(text: bytes, what: str) -> None:
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        depth = 0
        for marks in _marks_outside_strings(text):
            depth = _depth_after(marks, depth, what)


def _marks_outside_strings(text: bytes) -> Iterator[bytes]:
    """The brackets and commas outside strings, in slices: splitting the whole text could take gigabytes."""
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_MARKS)
    in_string = 0
    for start in range(0, len(marks), _SLICE_BYTES):
        parts = marks[start : start + _SLICE_BYTES].replace(b'""', b"").split(b'"')
        yield b"".join(parts[in_string::2])
        in_string = (in_string + len(parts) - 1) % 2


def _depth_after(marks: bytes, depth: int, what: str) -> int:
    steps = marks.translate(_AS_STEPS, b",")
    if MAX_DEPTH + 1 in accumulate(memoryview(steps).cast("b"), initial=depth):
        raise _too_deep(what)
    return depth + 2 * steps.count(1) - len(steps)


def check_depth(value: Any, what: str) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise _too_deep(what)


def _too_deep(what: str) -> CorralError:
    return invalid(f"{what} is nested more than {MAX_DEPTH} levels deep.")


def too_many_values(what: str) -> CorralError:
    return too_large(f"{what} has over {MAX_VALUES:,} values; send fewer at a time.")
