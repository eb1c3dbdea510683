"""Brings a value to the type that its schema asks for, where that can be done without a guess."""

from typing import Any

from .literals import MAX_DEPTH, WrittenFloat, decode
from .names import match_name
from .shapes import JSON_TYPES, Shape, json_type

_ECHOED_KEYWORDS = {"type", "description", "title", "enum", "items", "required", "additionalProperties"}


class TooDeep(Exception):
    """The value is nested more than MAX_DEPTH levels."""


def coerce(value: Any, shape: Shape, depth: int = 0) -> Any:
    """The value with the types that `shape` asks for.

    A part that does not fit is left for validation to report.
    """
    if depth > MAX_DEPTH:
        raise TooDeep
    value = _retyped(_without_echo(value, shape), shape)
    if isinstance(value, dict):
        return _members(value, shape, depth)
    if isinstance(value, list):
        item_shape = shape.item()
        return [coerce(item, item_shape, depth + 1) for item in value]
    if isinstance(value, str):
        return _as_choice(value, shape)
    if isinstance(value, float):
        return int(value) if value.is_integer() and not shape.allows("number") else float(value)
    return value


def _as_choice(value: str, shape: Shape) -> str:
    """An enum's own spelling of a value that differs in letter case or padding."""
    alike = [c for c in shape.choices if isinstance(c, str) and c.casefold() == value.strip().casefold()]
    return alike[0] if len(alike) == 1 else value


def is_schema(value: object) -> bool:
    """Whether this describes a value, as `{"type": "string"}` does, and gives none."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("type"), str)
        and value["type"] in JSON_TYPES
        and "value" not in value
        and isinstance(members := value.get("properties", {}), dict)
        and all(isinstance(member, dict) and "value" not in member for member in members.values())
    )


def _without_echo(value: Any, shape: Shape) -> Any:
    """The value out of a copy of its schema: small models write `{"type": "string", "value": "Oslo"}`."""
    if not isinstance(value, dict) or not shape.types:
        return value
    free_form = "object" in shape.types and not shape.properties
    if free_form:
        return {} if value.get("properties") == {} and is_schema(value) else value
    if "array" in shape.types and value.get("type") == "array" and isinstance(value.get("items"), list):
        return value["items"]
    for holder in ("value", "properties"):
        if holder in value and holder not in shape.properties and value.keys() - {holder} <= _ECHOED_KEYWORDS:
            return value[holder]
    return value


def _retyped(value: Any, shape: Shape) -> Any:
    kind = json_type(value)
    if value is None or shape.allows(kind):
        return value
    if isinstance(value, str):
        return _from_text(value, shape)
    if kind == "number" and "integer" in shape.types and value.is_integer():
        return value
    if kind in ("integer", "number") and "string" in shape.types:
        return value.text if isinstance(value, WrittenFloat) else str(value)
    if kind == "integer" and "boolean" in shape.types and value in (0, 1):
        return bool(value)
    return [value] if "array" in shape.types else value


def _from_text(text: str, shape: Shape) -> Any:
    decoded = decode(text)
    if isinstance(decoded, str) and decoded is not text:
        text, decoded = decoded, decode(decoded)  # quoted once too often
    kind = json_type(decoded)
    if kind in shape.types or (kind in ("integer", "number") and shape.types & {"integer", "number"}):
        return decoded
    if "array" in shape.types and text.strip() and not text.lstrip().startswith("["):
        return [text]
    return text


def _members(value: dict[Any, Any], shape: Shape, depth: int) -> dict[str, Any]:
    members = {}
    for written, member in value.items():
        key = str(written)
        if not shape.takes_other_keys() and (declared := match_name(key, shape.properties)):
            key = key if declared in value or declared in members else declared
        member_shape = shape.member(key)
        optional = key not in shape.required and (key in shape.properties or not shape.takes_other_keys())
        given = _without_echo(member, member_shape)
        if not (optional and _is_nothing(given, member_shape)):
            members[key] = coerce(member, member_shape, depth + 1)
        elif key in shape.properties and member_shape.allows_null() and str(given).strip():
            members[key] = None  # it may mean "clear this", which leaving it out does not
    return members


def _is_nothing(value: object, shape: Shape) -> bool:
    if not isinstance(value, str):
        return value is None
    could_be_meant = _as_choice(value, shape) in shape.choices or (
        shape.allows("string") and not shape.choices
    )
    return not could_be_meant and value.strip() in ("", "null", "None")
