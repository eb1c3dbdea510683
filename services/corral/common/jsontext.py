"""JSON that travels as text, in the `_json` fields of messages."""

from itertools import accumulate
from typing import Any

import orjson
import pydantic_core

from corral.api.errors import CorralError
from corral.common.errors import invalid

MAX_DEPTH = 64
MAX_VALUES = 1_000_000

_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes, 1 and -1
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def to_json(value: Any) -> str:
    """Compact, and in the value's own key order."""
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null").decode()  # orjson refuses large integers
    except pydantic_core.PydanticSerializationError as error:
        raise invalid(f"This cannot be written as JSON: {error}.") from error


def parse_object(text: str | bytes, what: str) -> dict[str, Any]:
    """Parses a caller's JSON object; `what` names it in the error."""
    check_nesting(text if isinstance(text, bytes) else text.encode(errors="replace"), what)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise invalid(f"{what} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise invalid(f"{what} must be a JSON object.")
    return value


def check_nesting(text: bytes, what: str) -> None:
    """Before parsing, since a parser takes many times the text's size in memory before it objects."""
    if text.count(b"[") + text.count(b"{") <= MAX_DEPTH:
        return
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_STEPS, _NOT_STRUCTURE)
    steps = b"".join(marks.replace(b'""', b"").split(b'"')[::2])  # the brackets outside strings
    if MAX_DEPTH + 1 in accumulate(memoryview(steps).cast("b")):
        raise _too_deep(what)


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
