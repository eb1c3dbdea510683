"""JSON that travels as text, in the `_json` fields of messages."""

from typing import Any

import orjson
import pydantic_core

from corral.common.errors import invalid

MAX_DEPTH = 64


def to_json(value: Any) -> str:
    """Compact, and in the value's own key order."""
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null").decode()  # orjson refuses large integers
    except pydantic_core.PydanticSerializationError as error:
        raise invalid(f"This cannot be written as JSON: {error}.") from error


def parse_object(text: str | bytes, what: str) -> dict[str, Any]:
    """Parses a caller's JSON object; `what` names it in the error."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise invalid(f"{what} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise invalid(f"{what} must be a JSON object.")
    check_depth(value, what)
    return value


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
    raise invalid(f"{what} is nested more than {MAX_DEPTH} levels deep.")
