"""The typed chat in Ollama's JSON, which is also how it travels between services and is stored.

An answer's key is over these bytes, so a change in what is written here makes stored answers miss.
"""

from collections.abc import Mapping
from typing import Any

from corral.api.chat import (
    Chat,
    Image,
    Message,
    ModelResponse,
    Part,
    Sampling,
    Text,
    Thinking,
    TokenUsage,
    ToolCall,
    ToolDefinition,
    ToolResult,
    in_call_order,
)
from corral.common.errors import invalid
from corral.common.jsontext import to_json

Body = dict[str, Any]

_OPTIONS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "num_predict",
    "seed": "seed",
    "stop": "stop",
    "repeat_penalty": "repeat_penalty",
}
_TYPED_FIELDS = ("messages", "tools", "format", "options", "think", "logprobs")


def request_json(chat: Chat) -> str:
    return to_json(request_body(chat))


def request_body(chat: Chat) -> Body:
    typed = {
        "messages": [message_body(message) for message in chat.messages],
        "tools": [_tool_body(tool) for tool in chat.tools] or None,
        "format": chat.output,
        "options": options_body(chat.sampling) or None,
        "think": chat.think,
        "logprobs": chat.logprobs or None,
    }
    return {**chat.other, **{name: value for name, value in typed.items() if value is not None}}


def options_body(sampling: Sampling) -> Body:
    typed = {theirs: getattr(sampling, ours) for ours, theirs in _OPTIONS.items()}
    return {**sampling.other, **{name: value for name, value in typed.items() if value is not None}}


def message_body(message: Message) -> Body:
    calls, results = message.all(ToolCall), message.all(ToolResult)
    extras = {
        "thinking": message.thinking,
        "images": [image.base64 for image in message.all(Image)],
        "tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls],
        "tool_name": results[0].name if results else None,
    }
    return {"role": message.role, "content": message.text} | {k: v for k, v in extras.items() if v}


def _tool_body(tool: ToolDefinition) -> Mapping[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return tool.as_sent or {"type": "function", "function": function}


def read_request(body: Body) -> Chat:
    """Raises for a body that is no chat. Values that only the gateway checks are carried as they are."""
    if not isinstance(options := body.get("options") or {}, dict):
        raise invalid("`options` must be an object.")
    return Chat(
        messages=tuple(in_call_order([read_message(each) for each in _objects(body, "messages")])),
        tools=tuple(map(read_tool, _objects(body, "tools"))),
        output=body.get("format") or None,
        sampling=read_options(options),
        think=body.get("think"),
        logprobs=bool(body.get("logprobs")),
        other={name: value for name, value in body.items() if name not in _TYPED_FIELDS},
    )


def read_options(options: Body) -> Sampling:
    other = {name: value for name, value in options.items() if name not in _OPTIONS.values()}
    return Sampling(**{ours: options.get(theirs) for ours, theirs in _OPTIONS.items()}, other=other)


def read_message(given: Body) -> Message:
    role, content = str(given.get("role") or ""), given.get("content") or ""
    if not isinstance(content, str):
        raise invalid("A message's `content` must be a string.")
    if not isinstance(images := given.get("images") or [], list):
        raise invalid("A message's `images` must be a list.")
    name, call_id = (str(given.get(key) or "") for key in ("tool_name", "tool_call_id"))
    parts: list[Part] = [ToolResult(name, content, call_id) if role == "tool" else Text(content)]
    parts += [Thinking(str(given["thinking"]))] if given.get("thinking") else []
    parts += [*map(Image, images), *map(_read_call, _objects(given, "tool_calls"))]
    return Message(role, tuple(parts))


def _read_call(given: Body) -> ToolCall:
    function: Any = given.get("function")
    match function:
        case {"name": str(name)}:
            return ToolCall(name, function.get("arguments") or {}, str(given.get("id") or ""))
    raise invalid("Each of `tool_calls` must be a `function` with a `name`.")


def read_tool(given: Any) -> ToolDefinition:
    match given:
        case {"function": {"name": str(name)} as function} if isinstance(
            parameters := function.get("parameters") or {}, dict
        ):
            return ToolDefinition(name, str(function.get("description") or ""), parameters, as_sent=given)
    raise invalid("Each of `tools` must be a `function` with a `name`, and a schema as its `parameters`.")


def _objects(holder: Body, name: str) -> list[Body]:
    items = holder.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise invalid(f"`{name}` must be a list of objects.")
    return items


def read_response(line: Body) -> ModelResponse:
    """From one line of an answer, or from all of them merged."""
    message = line.get("message") or {"content": line.get("response")}
    usage = TokenUsage(
        line.get("prompt_eval_count", 0), line.get("eval_count", 0), line.get("total_duration", 0) / 1e9
    )
    return ModelResponse(
        read_message(message | {"role": "assistant"}),
        (line.get("done_reason") or "stop") if line.get("done") else "",
        usage,
        tuple(line.get("logprobs") or ()),
    )
