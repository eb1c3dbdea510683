"""Reads the fields that several dialects have, and writes their events."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from corral.api.chat import Image, Part, Text, ToolCall, ToolDefinition
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json

Body = dict[str, Any]

_IN_WORDS = {str: "a string", bool: "true or false", int: "an integer", list: "a list", dict: "an object"}
_THINK = {"none": False, "minimal": "low", "xhigh": "max"} | {x: x for x in ("low", "medium", "high", "max")}


def field(body: Body, name: str, kind: type, default: Any = None) -> Any:
    if (value := body.get(name)) is None:
        return default
    if type(value) is not kind:
        raise invalid(f"`{name}` must be {_IN_WORDS[kind]}.")
    return value


def objects(body: Body, name: str) -> list[Body]:
    items: list[Body] = field(body, name, list, [])
    if not all(isinstance(item, dict) for item in items):
        raise invalid(f"Each of `{name}` must be an object.")
    return items


def unknown_fields(body: Body, known: Collection[str], refused: Mapping[str, str]) -> list[str]:
    """Raises for a field that would change the answer and cannot be honoured; `refused` has the advice."""
    others = [
        name for name, value in body.items() if name not in known and value not in (None, False, "", [], {})
    ]
    for name in others:
        if name in refused:
            raise invalid(f"corral does not support `{name}`; {refused[name]}.")
    return others


def think_of(effort: object, name: str) -> bool | str:
    if not isinstance(effort, str) or effort not in _THINK:
        raise invalid(f"`{name}` must be one of {', '.join(_THINK)}.")
    level: Any = _THINK[effort]
    return level if isinstance(level, str) else False


def template_settings(body: Body, think: Any) -> tuple[Any, Body]:
    """`think`, and the rest of `chat_template_kwargs`. Its `enable_thinking` then works on every engine."""
    arguments = dict(field(body, "chat_template_kwargs", dict, {}))
    enabled = field(arguments, "enable_thinking", bool)
    arguments.pop("enable_thinking", None)
    return enabled if think is None or enabled is False else think, arguments


def chosen_tools(tools: Sequence[ToolDefinition], names: Iterable[object] | None) -> list[ToolDefinition]:
    """Those that `tool_choice` names; with None, all."""
    wanted = [tool.name for tool in tools] if names is None else list(names)
    offered = {tool.name for tool in tools}
    if not wanted or not all(isinstance(name, str) and name in offered for name in wanted):
        raise invalid("`tool_choice` asks for a tool that is not among `tools`.")
    kept = set(wanted)
    return [tool for tool in tools if tool.name in kept]


def arguments_of(given: Any) -> Body:
    """A call that was once cut off stays in the client's history, and must not end its conversation."""
    try:
        return given if isinstance(given, dict) else parse_object(str(given or "{}"), "`arguments`")
    except CorralError:
        return {"unparsed": str(given)}


def image_at(url: str) -> Image:
    kind, _, data = url.partition(";base64,")
    if not kind.startswith("data:") or not data:
        raise invalid("corral fetches no image; send it in the request, as a base64 `data:` URL.")
    return Image(data)


def result_part(read: Callable[[Any], Part], given: object) -> Part:
    """A tool's result stays in the client's history, where a refusal would end the conversation for good."""
    try:
        return read(given)
    except CorralError as error:
        return Text(f"[Left out: {error.message}]")


def id_of(call: ToolCall) -> str:
    return call.id or f"call_{secrets.token_hex(8)}"


def named_event(kind: str, **data: Any) -> bytes:
    return f"event: {kind}\ndata: {to_json({'type': kind} | data)}\n\n".encode()
