"""A JSON or Python object that holds both the name and the arguments, or a list of such objects."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..coerce import is_schema
from ..envelopes import ARGUMENT_KEYS, NAME_KEYS, WRAPPER_KEYS
from ..literals import Reading, read_literal
from ..names import match_name, resolve_tool
from ..results import Schemas
from ..shapes import Shape
from .base import Draft, Opening, Parsed, State, state_of

_BOOKKEEPING = {
    "id",
    "type",
    "index",
    "call_id",
    "tool_call_id",
    "thought",
    "thoughts",
    "reasoning",
    "reason",
}
_OF_A_RECORD = {
    "result",
    "results",
    "output",
    "response",
    "status",
    "error",
    "timestamp",
    "returns",
    "example",
}
_OF_A_DEFINITION = {"description", "input_schema", "inputSchema"}
_FINAL_ANSWER = re.compile(r"(?i)(?:final[ _]?)?answer|none|")
_BREAK_AFTER_CALL = re.compile(r"[ \t]*(?:[\r\n;\])<]|\Z)")


def parse(opening: Opening) -> Parsed:
    reading = read_literal(opening.text, opening.start)
    state = state_of(reading, opening.text)
    drafts = list(_drafts(reading.value, opening.schemas))
    if drafts and state is not State.COMPLETE and not _lacks_only_closers(drafts[-1], reading, opening.text):
        drafts[-1] = replace(drafts[-1], state=state)
    return Parsed(max(reading.end, opening.start + 1), tuple(drafts))


def _lacks_only_closers(draft: Draft, reading: Reading, text: str) -> bool:
    """Whether the arguments were closed, in an envelope that was not."""
    if isinstance(reading.unclosed[-1], list) and len(reading.unclosed) == 1 and reading.tidy:
        return True
    return (
        reading.tidy
        and not draft.doubtful
        and draft.arguments is not None
        and all(container is not draft.arguments for container in reading.unclosed)
        and _BREAK_AFTER_CALL.match(text, reading.end) is not None
    )


def _drafts(value: Any, schemas: Schemas) -> Iterator[Draft]:
    if isinstance(value, list):
        for item in value:
            yield from _drafts(item, schemas)
    elif isinstance(value, dict) and not _OF_A_RECORD & value.keys() - _parameters(value, schemas):
        if draft := _named(value, schemas) or _keyed_by_name(value, schemas):
            yield draft
        elif key := _wrapper_key(value):
            yield from _drafts(value[key], schemas)


def _wrapper_key(value: dict[str, Any]) -> str | None:
    key = next((key for key in WRAPPER_KEYS if isinstance(value.get(key), dict | list)), None)
    return key if value.keys() - {key, "role", "content"} <= _BOOKKEEPING else None


def _name_key(value: dict[str, Any], schemas: Schemas) -> str | None:
    keys = [key for key in NAME_KEYS if isinstance(value.get(key), str)]
    if any(key in value for key in ARGUMENT_KEYS):  # as in {"action": "call", "name": ..., "args": ...}
        keys.sort(key=lambda key: resolve_tool(value[key], schemas) is None)
    return keys[0] if keys else None


def _parameters(value: dict[str, Any], schemas: Schemas) -> set[str]:
    key = _name_key(value, schemas)
    tool = resolve_tool(value[key], schemas) if key else None
    return set(Shape.of(schemas[tool]).properties) if tool else set()


def _named(value: dict[str, Any], schemas: Schemas) -> Draft | None:
    name_key = _name_key(value, schemas)
    if name_key is None:
        return None
    name, parameters = value[name_key], _parameters(value, schemas)
    known = resolve_tool(name, schemas) is not None
    if not known and _FINAL_ANSWER.fullmatch(name):
        return None
    rest = {k: v for k, v in value.items() if k != name_key and (k in parameters or k not in _BOOKKEEPING)}
    key = next((k for k in ARGUMENT_KEYS if k in rest and (k not in parameters or _wraps(rest, k))), None)
    if key is None:
        plain = known and all(match_name(other, parameters) for other in rest)
        if _OF_A_DEFINITION & rest.keys() - parameters or (rest and name_key == "name" and not plain):
            return None
        return Draft(name, rest, doubtful=True)
    arguments = rest.pop(key)
    if _defines(arguments, described=bool(_OF_A_DEFINITION & rest.keys()), key=key):
        return None
    strays = {k: v for k, v in rest.items() if k in parameters and k not in (*NAME_KEYS, "description")}
    if strays and isinstance(arguments, dict):  # the arguments were closed too early
        arguments.update(strays | arguments)
    return Draft(
        name, arguments, doubtful=not known and (bool(rest) or not isinstance(arguments, dict | str))
    )


def _wraps(rest: dict[str, Any], key: str) -> bool:
    """For a tool with a parameter named like an envelope's key, whether this is the envelope."""
    return len(rest) == 1 and isinstance(rest[key], dict)


def _defines(arguments: Any, *, described: bool, key: str) -> bool:
    """Whether this is a tool's declaration, which looks much like a call."""
    if described and key == "parameters":
        return True
    if not isinstance(arguments, dict) or not arguments:
        return False
    if is_schema(arguments) and "properties" in arguments:
        return described or bool(arguments["properties"])
    return all(is_schema(member) for member in arguments.values())


def _keyed_by_name(value: dict[str, Any], schemas: Schemas) -> Draft | None:
    if len(value) != 1:
        return None
    [(name, arguments)] = value.items()
    if not isinstance(arguments, dict) or not resolve_tool(name, schemas):
        return None
    parameters = Shape.of(schemas[resolve_tool(name, schemas) or name]).properties
    if not all(key in ARGUMENT_KEYS or match_name(key, parameters) for key in arguments):
        return None
    return None if _defines(arguments, described=False, key=name) else Draft(name, arguments, doubtful=True)
