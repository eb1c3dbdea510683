"""The items of a conversation, as the typed chat's messages."""

from collections.abc import Callable
from functools import partial
from typing import Any

from corral.api.chat import (
    Image,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    in_call_order,
    with_one_system_prompt,
)
from corral.common.errors import invalid
from corral.edge.dialects.fields import Body, arguments_of, field, image_at, objects, result_part
from corral.edge.dialects.responses.tools import TEXT_ARGUMENT, flat_name

_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


def input_of(body: Body) -> list[Body]:
    if isinstance(text := body.get("input"), str):
        return [{"type": "message", "role": "user", "content": text}]
    return objects(body, "input")


def kind_of(item: Body) -> str:
    kind: str = field(item, "type", str) or ("message" if "role" in item else "item_reference")
    return kind


def messages_of(instructions: str, items: list[Body]) -> tuple[Message, ...]:
    """A reply's reasoning, text and calls are items of their own, and become one message."""
    names: dict[str, str] = {}
    grouped: list[tuple[str, list[Part]]] = [("system", [Text(instructions)])]
    for item in items:
        if kind_of(item) == "additional_tools":
            continue
        role, parts = _read_item(item, names)
        if role == grouped[-1][0] == "assistant":
            grouped[-1][1].extend(parts)
        else:
            grouped.append((role, parts))
    messages = [Message(role, tuple(parts)) for role, parts in grouped if parts]
    return tuple(in_call_order(with_one_system_prompt(messages)))


def _read_item(item: Body, names: dict[str, str]) -> tuple[str, list[Part]]:
    """`names` has the tool of each call so far."""
    match kind := kind_of(item):
        case "message":
            if not (role := _ROLES.get(field(item, "role", str, ""))):
                raise invalid(f"A message's `role` must be one of {', '.join(_ROLES)}.")
            return role, _content(item.get("content"), _part)
        case "reasoning":
            parts = objects(item, "content") or objects(item, "summary")
            text = "\n".join(field(part, "text", str, "") for part in parts)
            return "assistant", [Thinking(text)] if text else []
        case "function_call" | "custom_tool_call":
            call_id, name = field(item, "call_id", str, ""), flat_name(item)
            names[call_id] = name
            is_text = kind == "custom_tool_call"
            arguments = {TEXT_ARGUMENT: item.get("input")} if is_text else arguments_of(item.get("arguments"))
            return "assistant", [ToolCall(name, arguments, call_id)]
        case "function_call_output" | "custom_tool_call_output":
            call_id = field(item, "call_id", str, "")
            output = Message("tool", tuple(_content(item.get("output"), partial(result_part, _part))))
            return "tool", [ToolResult(names.get(call_id, ""), output.text, call_id), *output.all(Image)]
    raise invalid(f"corral does not support an `input` item of type `{kind[:80]}`.")


def _content(content: Any, read: Callable[[Any], Part]) -> list[Part]:
    if content is None or isinstance(content, str):
        return [Text(content or "")]
    return [read(each) for each in (content if isinstance(content, list) else [None])]


def _part(part: Any) -> Part:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"type": "input_image", "image_url": str(url)}:
            return image_at(url)
        case {"type": str(kind)}:
            raise invalid(
                f"corral cannot read this `{kind[:80]}` part; send its content as text or an image."
            )
    raise invalid("`content` must be a text, or a list of input_text and input_image parts.")
