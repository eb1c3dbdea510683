"""The JSON Schema that a stage asks its answers to follow."""

import json
from collections.abc import Iterator
from typing import Any

import orjson

from corral.common.errors import invalid

_MAX_CHARS = 200


class Schema:
    def __init__(self, schema: dict[str, Any], stage: str) -> None:
        from referencing import Registry  # these are slow to import
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        from corral.common.json_schema.usability import flaw_in

        if flaw := flaw_in(schema):
            raise invalid(f"The schema of stage '{stage}' is not valid: {flaw}.")
        try:
            resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
            for reference in _references(schema):
                resolver.lookup(reference)
        except Unresolvable as error:
            raise invalid(
                f"The schema of stage '{stage}' lacks {error.ref}; put it under `$defs`."
            ) from error
        self._schema = schema

    def problem(self, text: str) -> str | None:
        from corral.common.json_schema.validation import TooCostlyError, error_in

        try:
            error = error_in(orjson.loads(text), self._schema, among_first=1)
        except TooCostlyError as cause:
            return str(cause)
        except json.JSONDecodeError as broken:
            return f"the text is not JSON: {broken.msg}"
        except RecursionError:
            return "the text or the schema is nested too deeply"
        return None if error is None else f"{error.json_path}: {error.message}"[:_MAX_CHARS]


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
