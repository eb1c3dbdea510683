"""A JSON or Python object that holds both the name and the arguments, or a list of such objects."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from ..coerce import is_schema
from ..envelopes import ARGUMENT_KEYS, NAME_KEYS, RARE_NAME_KEYS, WRAPPER_KEYS
from ..literals import Reading, read_literal
from ..names import match_name, resolve_tool
from ..results import Schemas
from ..shapes import Shape
from .base import Draft, Opening, Parsed, State, past_tag_end, state_of

_BOOKKEEPING = {"id", "type", "index", "call_id", "tool_call_id", "jsonrpc", "server", "server_name"}
_REMARKS = {"thought", "thoughts", "reasoning", "reason", "rationale", "explanation", "confidence"}
_LIKE_A_TOOL = re.compile(r"(?:[a-z]|\w+?[A-Z_])[\w.:/-]*+")
_FINAL_ANSWER = re.compile(r"(?i)(?:final[ _]?)?answer|none|")
_BREAK_AFTER_CALL = re.compile(r"[ \t]*(?:[\r\n;\])<]|\Z)")


def parse(opening: Opening) -> Parsed:
    reading = read_literal(opening.text, opening.start)
    state = state_of(reading, opening.text)
    drafts = list(_drafts(reading.value, opening.schemas))
    if drafts and state is not State.COMPLETE and not _lacks_only_closers(drafts[-1], reading, opening.text):
        drafts[-1] = replace(drafts[-1], state=state)
    return Parsed(max(reading.end, opening.start + 1), tuple(drafts))


def parse_in_tag(opening: Opening) -> Parsed:
    parsed = parse(replace(opening, start=opening.end))
    return replace(parsed, end=past_tag_end(opening.text, parsed.end))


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
    elif isinstance(value, dict):
        value = _tidied(value)
        if draft := _named(value, schemas) or _keyed_by_name(value, schemas):
            yield draft
        elif key := _wrapper_key(value):
            yield from _drafts(value[key], schemas)


def _tidied(value: dict[str, Any]) -> dict[str, Any]:
    """Undoes capitals in the envelope's keys, and an envelope that was closed after the name."""
    if any(key.lower() in ARGUMENT_KEYS for key in value):
        value = {
            key.lower() if key.lower() in NAME_KEYS + ARGUMENT_KEYS else key: value[key] for key in value
        }
        if isinstance(function := value.get("function"), dict) and function.keys() == {"name"}:
            return value | {"function": function["name"]}
    return value


def _wrapper_key(value: dict[str, Any]) -> str | None:
    key = next((key for key in WRAPPER_KEYS if isinstance(value.get(key), dict | list)), None)
    return key if value.keys() - {key, "role", "content"} <= _BOOKKEEPING | _REMARKS else None


def _name_key(value: dict[str, Any], schemas: Schemas) -> str | None:
    keys = [key for key in NAME_KEYS if isinstance(value.get(key), str)]
    if any(key in value for key in ARGUMENT_KEYS):  # as in {"action": "call", "name": ..., "args": ...}
        rare = [key for key in RARE_NAME_KEYS if isinstance(value.get(key), str)]
        keys = [key for key in keys + rare if resolve_tool(value[key], schemas)] or keys
    return keys[0] if keys else None


def _named(value: dict[str, Any], schemas: Schemas) -> Draft | None:
    name_key = _name_key(value, schemas)
    if name_key is None:
        return None
    name = value[name_key]
    tool = resolve_tool(name, schemas)
    if not tool and _FINAL_ANSWER.fullmatch(name):
        return None
    parameters = set(Shape.of(schemas[tool]).properties) if tool else set()
    rest = {k: v for k, v in value.items() if k != name_key and (k in parameters or k not in _BOOKKEEPING)}
    key = next((k for k in ARGUMENT_KEYS if k in rest and (k not in parameters or _wraps(rest, k))), None)
    if key is None:  # the arguments, if any, stand beside the name
        fits = all(match_name(other, parameters) for other in rest)
        return Draft(name, rest, doubtful=True) if fits else None
    arguments = rest.pop(key)
    others = rest.keys() - {*NAME_KEYS, *_REMARKS, "description"}
    # A record of a call, with its result or its time, has keys that a call has no use for.
    if others - parameters or _is_declaration(
        arguments, declared=key == "parameters", described="description" in rest
    ):
        return None
    if tool and key == "action_input" and isinstance(arguments, str) and not arguments.startswith("{"):
        required = Shape.of(schemas[tool]).required  # LangChain's prompt asks for a lone value here
        arguments = {required[0]: arguments} if len(required) == 1 and arguments else arguments
    if isinstance(arguments, dict):  # they may have been closed too early
        arguments.update({other: rest[other] for other in others} | arguments)
    return Draft(name, arguments, doubtful=not tool and not _LIKE_A_TOOL.fullmatch(name))


def _wraps(rest: dict[str, Any], key: str) -> bool:
    """For a tool with a parameter named like an envelope's key, whether this is the envelope."""
    return len(rest) == 1 and isinstance(rest[key], dict)


def _is_declaration(arguments: Any, *, declared: bool = False, described: bool = False) -> bool:
    """Whether this is a tool's declaration, which looks much like a call."""
    if not isinstance(arguments, dict) or not arguments:
        return declared and (described or isinstance(arguments, list))
    if is_schema(arguments) and "properties" in arguments:
        return declared or described or bool(arguments["properties"])
    # Beside a description, {"city": "The city to look up"} documents the parameter and does not fill it.
    documented = described and any(
        isinstance(member, str) and re.search(rf"(?i)\b(?:{re.escape(key)}|string|integer|number)\b", member)
        for key, member in islice(arguments.items(), 32)
    )
    return documented or all(is_schema(member) for member in arguments.values())


def _keyed_by_name(value: dict[str, Any], schemas: Schemas) -> Draft | None:
    if len(value) != 1:
        return None
    [(name, arguments)] = value.items()
    if not isinstance(arguments, dict) or not resolve_tool(name, schemas):
        return None
    parameters = Shape.of(schemas[resolve_tool(name, schemas) or name]).properties
    if not all(key in ARGUMENT_KEYS or match_name(key, parameters) for key in arguments):
        return None
    return None if _is_declaration(arguments) else Draft(name, arguments, doubtful=True)
