"""Says whether a JSON Schema that a caller or a tool brings can be used. `validation` applies one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from corral.common.json_schema.patterns import MOST_PATTERN_SIZE, PatternError, check_pattern, pattern_size
from corral.common.json_schema.worker import TooCostlyError, give_way, in_worker_if_slow

_MOST_VALUES = 20_000
_MOST_OBJECTS = 1_000
_MOST_EXPANDED = 10_000
_QUICK_VALUES = 30  # the meta-schema takes 0.3 ms for each object


def dialect_of(schema: Mapping[str, Any]) -> type[Validator]:
    return validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)


def flaw_in(schema: Mapping[str, Any]) -> str:
    """Why this is not a JSON Schema that corral can use; empty if it is one."""
    give_way(next_is_slow=has_more_values(schema, _QUICK_VALUES))
    try:
        return in_worker_if_slow(_flaw_in, dict(schema))
    except TooCostlyError as cause:
        return str(cause)


def _flaw_in(schema: dict[str, Any]) -> str:
    if excess := excess_in(schema):
        return excess
    if mixes_patterns_and_unevaluated(schema):
        return "`patternProperties` cannot be used with `unevaluatedProperties`; use `additionalProperties`"
    formats = FormatChecker(())
    formats.checks("regex", PatternError)(_is_pattern)
    dialect: Any = dialect_of(schema)
    try:
        dialect.check_schema(schema, format_checker=formats)
    except SchemaError as error:
        return str(error.cause or error.message)[:200]
    except RecursionError:
        return "it is nested too deeply"
    return ""


def _is_pattern(value: object) -> bool:
    if isinstance(value, str):
        check_pattern(value)
    return True


def excess_in(schema: Mapping[str, Any]) -> str:
    """Which limit on its size a schema is over; empty if none."""
    give_way(next_is_slow=has_more_values(schema, 1_000))
    values = list(islice(_values_in(schema), _MOST_VALUES + 1))
    objects = [value for value in values if isinstance(value, dict)]
    if len(values) > _MOST_VALUES or len(objects) > _MOST_OBJECTS:
        return f"it has over {_MOST_OBJECTS:,} objects or {_MOST_VALUES:,} values"
    try:
        if _expanded_size(schema, schema, {}) > _MOST_EXPANDED:
            return f"it has over {_MOST_EXPANDED:,} objects with each `$ref` written out"
    except RecursionError:
        return "it is nested too deeply"
    size = 0
    for pattern in {pattern for each in objects for pattern in _patterns_of(each)}:
        give_way(next_is_slow=len(pattern) > 1_000)
        with suppress(PatternError):  # such a pattern is never compiled
            size += pattern_size(pattern)
        if size > MOST_PATTERN_SIZE:
            return f"its patterns are over {MOST_PATTERN_SIZE:,} characters with their repeats written out"
    return ""


def mixes_patterns_and_unevaluated(schema: Mapping[str, Any]) -> bool:
    """Whether the schema has both keywords.

    For that pair jsonschema matches patterns itself, with no time limit.
    """
    keys = {key for value in _values_in(schema) if isinstance(value, dict) for key in value}
    return {"patternProperties", "unevaluatedProperties"} <= keys


def has_more_values(root: object, most: int) -> bool:
    return any(True for _ in islice(_values_in(root), most, None))


def _values_in(root: object) -> Iterator[object]:
    waiting = [root]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


def _patterns_of(node: dict[str, Any]) -> list[str]:
    keyed = node.get("patternProperties")
    found = [node.get("pattern"), *(keyed if isinstance(keyed, dict) else ())]
    return [each for each in found if isinstance(each, str)]


def _expanded_size(node: object, root: object, known: dict[int, int]) -> int:
    """How many objects the schema has with each `$ref` written out. A recursive reference adds nothing."""
    if isinstance(node, dict | list) and id(node) not in known:
        known[id(node)] = 0
        inner = node
        if isinstance(node, dict):
            inner = [value for key, value in node.items() if key not in ("$defs", "definitions")]
            inner.append(referred_to(node.get("$ref"), root))
        known[id(node)] = isinstance(node, dict) + sum(_expanded_size(each, root, known) for each in inner)
    return known.get(id(node), 0)


def referred_to(reference: object, root: Any) -> Any:
    """What a `$ref` into the same schema points at. None for any other, and for a broken one."""
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        with suppress(Unresolvable, TypeError, ValueError):
            return Resource.opaque(root).pointer(reference[1:], Registry[Any]().resolver()).contents
    return None
