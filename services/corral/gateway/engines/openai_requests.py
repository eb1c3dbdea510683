"""The typed chat as a request in OpenAI's API, in the fields that all such servers know."""

import base64
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from corral.api.chat import Chat, Image, Message, Prompt, ToolCall, ToolDefinition, ToolResult
from corral.common.jsontext import to_json
from corral.gateway.ollama_format.bodies import Body

_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_IMAGE_TYPES = {b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


def chat_body(chat: Chat, thinking_field: str | None) -> Body:
    """`thinking_field` is where the host reads the thinking of earlier replies, if it does."""
    body = {
        "messages": list(_messages(chat.messages, thinking_field)),
        "tools": [_tool(tool) for tool in chat.tools] or None,
        "logprobs": chat.logprobs or None,
        "top_logprobs": _alternatives(chat),
    }
    return without_none(body) | _settings(chat)


def completion_body(prompt: Prompt) -> Body:
    body = {
        "prompt": prompt.text,
        "suffix": prompt.suffix or None,
        "logprobs": _alternatives(prompt.settings),
    }
    return {"max_tokens": None} | without_none(body) | _settings(prompt.settings)  # absent would mean 16


def without_none(body: Body) -> Body:
    return {name: value for name, value in body.items() if value is not None}


def _alternatives(chat: Chat) -> int | None:
    """At least one: asked for none, some servers give no log-probabilities at all."""
    return (chat.top_logprobs or 1) if chat.logprobs else None


def _settings(chat: Chat) -> Body:
    sampling = chat.sampling
    # Not every server enforces `json_object`.
    schema = {"type": "object"} if chat.output == "json" else chat.output
    settings = {
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "min_p": sampling.min_p,
        "frequency_penalty": sampling.frequency_penalty,
        "presence_penalty": sampling.presence_penalty,
        "stop": sampling.stop or None,
        # A negative number means that there is none.
        "seed": sampling.seed if (sampling.seed or 0) >= 0 else None,
        "max_tokens": sampling.max_tokens if (sampling.max_tokens or 0) > 0 else None,
        "response_format": schema
        and {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
    }
    return without_none(settings) | _STREAMED


def _tool(tool: ToolDefinition) -> Body:
    parameters = tool.parameters or {"type": "object", "properties": {}}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _messages(messages: Sequence[Message], thinking_field: str | None) -> Iterator[Body]:
    """Ids are numbered anew, so that equal chats give equal prompts. Mistral's must be nine long."""
    new_ids = (f"call{number:05d}" for number in count())
    unanswered: deque[tuple[str, str]] = deque()  # each call's given id, and its new one
    for message in messages:
        body: Body = {"role": message.role, "content": _content(message)}
        if thinking_field and message.thinking:
            body[thinking_field] = message.thinking
        if calls := message.all(ToolCall):
            unanswered = deque((call.id, next(new_ids)) for call in calls)
            body["tool_calls"] = [_call(call, new) for call, (_, new) in zip(calls, unanswered, strict=True)]
        for result in message.all(ToolResult):
            body["tool_call_id"] = _take_id(unanswered, result.call_id) or next(new_ids)
        yield body


def _take_id(unanswered: deque[tuple[str, str]], given: str) -> str:
    """Results are in the order of their calls, but a call may have none."""
    if given and any(given == each for each, _ in unanswered):
        while unanswered[0][0] != given:
            unanswered.popleft()
    return unanswered.popleft()[1] if unanswered else ""


def _call(call: ToolCall, call_id: str) -> Body:
    function = {"name": call.name, "arguments": to_json(call.arguments)}
    return {"id": call_id, "type": "function", "function": function}


def _content(message: Message) -> str | list[Body]:
    if not (images := message.all(Image)):
        return message.text
    parts: list[Body] = [{"type": "image_url", "image_url": {"url": _data_url(image)}} for image in images]
    return [*parts, {"type": "text", "text": message.text}] if message.text else parts


def _data_url(image: Image) -> str:
    kind = "jpeg"
    with suppress(ValueError):  # the host will say what is wrong with it
        kind = _IMAGE_TYPES.get(base64.b64decode(image.base64[:8])[:4], kind)
    return f"data:image/{kind};base64,{image.base64}"


def without_oldest_exchanges(chat: Chat) -> Chat | None:
    """Drops a quarter of the exchanges, each from a user's message to the next. None if one is left."""
    starts = [place for place, message in enumerate(chat.messages) if message.role == "user"]
    if len(starts) < 2:
        return None
    cut = starts[max(len(starts) // 4, 1)]
    system = [message for message in chat.messages[:cut] if message.role == "system"]
    return replace(chat, messages=(*system, *chat.messages[cut:]))
