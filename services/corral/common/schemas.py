"""Validators for the JSON Schemas that callers and tools bring."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable


def dialect_of(schema: Mapping[str, Any]) -> type[Validator]:
    return validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)


def validator_of(schema: Mapping[str, Any]) -> Validator:
    """An empty registry resolves local references only; the default one would fetch."""
    return dialect_of(schema)(schema, registry=Registry())


def flaw_in(schema: Mapping[str, Any]) -> str:
    """Why this is not a JSON Schema; empty if it is one."""
    try:
        dialect_of(schema).check_schema(dict(schema))
    except SchemaError as error:
        return error.message[:200]
    return ""


def referred_to(reference: object, root: Any) -> Any:
    """What a `$ref` into the same schema points at. None for any other, and for a broken one."""
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        with suppress(Unresolvable, TypeError, ValueError):
            return Resource.opaque(root).pointer(reference[1:], Registry[Any]().resolver()).contents
    return None
