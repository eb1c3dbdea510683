"""Keeps the order of a schema's properties on its way through a host that sorts the keys of JSON objects.

A model writes the properties in that order, and decides better with `reason` before `verdict`. A list keeps
its order, and llama.cpp's grammars join the parts of an `allOf` in theirs.
"""

import re
from collections.abc import Iterator
from typing import Any

from corral.api.chat import JsonSchema

_SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")
_SCHEMAS_IN_PLACE = ("items", "prefixItems", "anyOf", "oneOf", "additionalProperties")
_COMBINING = frozenset({"allOf", "anyOf", "oneOf", "$ref", "enum", "const"})
_WHOLE_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")


def with_order_kept(schema: JsonSchema) -> JsonSchema:
    objects = list(_objects_in(schema))
    # A reference into the properties would lose its target, and llama.cpp does not nest `allOf`.
    if any(
        "allOf" in each or not _WHOLE_DEFINITION.fullmatch(str(each.get("$ref", "#"))) for each in objects
    ):
        return schema
    rewritten: JsonSchema = _rewritten(schema)
    return rewritten


def _objects_in(value: Any) -> Iterator[JsonSchema]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(child)


def _rewritten(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_rewritten(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = schema | {key: _rewritten(schema[key]) for key in _SCHEMAS_IN_PLACE if key in schema}
    for key in _SCHEMAS_BY_NAME:
        if isinstance(schema.get(key), dict):
            schema[key] = {name: _rewritten(each) for name, each in schema[key].items()}
    return _as_all_of(schema) if _would_lose_order(schema) else schema


def _would_lose_order(schema: JsonSchema) -> bool:
    """False also for an object that an `allOf` could not stand for."""
    properties = schema.get("properties")
    return (
        isinstance(properties, dict)
        and list(properties) != sorted(properties)
        and schema.get("type", "object") == "object"
        and isinstance(schema.get("required", []), list)
        and not schema.get("additionalProperties")
        and not _COMBINING & schema.keys()
    )


def _as_all_of(schema: JsonSchema) -> JsonSchema:
    """llama.cpp requires each part of an `allOf`, except one that is wrapped in `anyOf`."""
    required, parts = {str(name) for name in schema.get("required", ())}, []
    for name, each in schema["properties"].items():
        part: JsonSchema = {"properties": {name: each}}
        parts.append(part | {"required": [name]} if name in required else {"anyOf": [part]})
    rest = {k: v for k, v in schema.items() if k not in ("properties", "required", "additionalProperties")}
    return rest | {"allOf": parts}
