"""The typed chat in Ollama's JSON, which is also how it travels between services and is stored.

An answer's key is over these bytes, so a change in what is written here makes stored answers miss.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

import orjson

from corral.api.chat import (
    Chat,
    EmbeddingRequest,
    Embeddings,
    FinishReason,
    Image,
    Logprob,
    Message,
    ModelResponse,
    Part,
    Prompt,
    Sampling,
    Text,
    Thinking,
    TokenUsage,
    ToolCall,
    ToolDefinition,
    ToolResult,
    assistant,
    in_call_order,
)
from corral.common.errors import invalid
from corral.common.jsontext import to_json

Body = dict[str, Any]

CALL_IDS = "tool_call_ids"
"""corral's own field: the id of each call and result in the messages, in their order.

Clients make ids up anew for each conversation, so they travel beside the messages and stay out of the key.
"""
THINKS_IF_ABLE, MAY_TRUNCATE = "thinks_if_able", "may_truncate"
"""Two more of corral's own fields; see `Chat`. The gateway acts on them, and no host receives them."""

_SAME_OPTIONS = (
    "temperature", "top_p", "top_k", "min_p", "seed", "stop", "repeat_penalty", "frequency_penalty",
    "presence_penalty",
)  # fmt: skip
_OPTIONS = {name: name for name in _SAME_OPTIONS} | {"max_tokens": "num_predict"}
_TYPED_FIELDS = (
    "messages", "tools", "format", "options", "think", "logprobs", "top_logprobs", "chat_template_kwargs",
    CALL_IDS, THINKS_IF_ABLE, MAY_TRUNCATE,
)  # fmt: skip
_PROMPT_FIELDS = ("prompt", "system", "suffix", "images", "raw")
_COUNTS = {
    "prompt_tokens": "prompt_eval_count",
    "cached_tokens": "prompt_eval_cached_count",
    "output_tokens": "eval_count",
}
_DURATIONS = {
    "host_seconds": "total_duration",
    "load_seconds": "load_duration",
    "prompt_seconds": "prompt_eval_duration",
    "output_seconds": "eval_duration",
}
_FINISH_REASONS: dict[str, FinishReason] = {name: name for name in get_args(FinishReason) if name}
_NO_USAGE = TokenUsage()


def request_json(chat: Chat) -> str:
    return to_json(request_body(chat))


def client_json(chat: Chat) -> str:
    """The JSON of a client's chat, with its calls' ids, which go on to the host."""
    body = request_body(chat)
    return to_json(body | {CALL_IDS: ids} if (ids := call_ids(chat)) else body)


def request_body(chat: Chat) -> Body:
    typed = {
        "messages": [message_body(message) for message in chat.messages],
        "tools": [_tool_body(tool) for tool in chat.tools] or None,
        "format": chat.output,
        "options": options_body(chat.sampling) or None,
        "think": chat.think,
        "logprobs": chat.logprobs or None,
        "top_logprobs": chat.top_logprobs,
        "chat_template_kwargs": chat.template_arguments or None,
        THINKS_IF_ABLE: chat.thinks_if_able or None,
        MAY_TRUNCATE: chat.may_truncate or None,
    }
    return {**chat.other, **{name: value for name, value in typed.items() if value is not None}}


def call_ids(chat: Chat) -> list[str]:
    """The value of `CALL_IDS`."""
    ids: list[str] = []
    for message in chat.messages:
        ids += [call.id for call in message.all(ToolCall)]
        ids += ["".join(each.call_id for each in message.all(ToolResult))] if message.role == "tool" else []
    return ids if any(ids) else []


def with_call_ids(body: Body, ids: object) -> Body:
    """The body with the ids of `CALL_IDS` in its messages, where Ollama reads them."""
    if not ids:
        return body
    if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
        raise invalid(f"`{CALL_IDS}` must be a list of strings.")
    unused = iter(ids)

    def named(holder: Body, key: str) -> Body:
        return holder | {key: each} if (each := next(unused, "")) else holder

    messages = []
    for message in _objects(body, "messages"):
        if calls := _objects(message, "tool_calls"):
            message = message | {"tool_calls": [named(call, "id") for call in calls]}
        messages.append(named(message, "tool_call_id") if message.get("role") == "tool" else message)
    return body | {"messages": messages}


def prompt_body(prompt: Prompt) -> Body:
    images = [image.base64 for image in prompt.images]
    extras = {"system": prompt.system, "suffix": prompt.suffix, "images": images, "raw": prompt.raw}
    settings = {name: value for name, value in request_body(prompt.settings).items() if name != "messages"}
    return {"prompt": prompt.text} | {name: value for name, value in extras.items() if value} | settings


def embedding_body(request: EmbeddingRequest) -> Body:
    """The body of a client's embedding request. Long texts are truncated, as Ollama would do."""
    return {"input": list(request.texts), "dimensions": request.dimensions, MAY_TRUNCATE: True}


def options_body(sampling: Sampling) -> Body:
    typed = {theirs: getattr(sampling, ours) for ours, theirs in _OPTIONS.items()}
    return {**sampling.other, **{name: value for name, value in typed.items() if value is not None}}


def message_body(message: Message) -> Body:
    calls, results = message.all(ToolCall), message.all(ToolResult)
    extras = {
        "thinking": message.thinking,
        "images": [image.base64 for image in message.all(Image)],
        "tool_calls": [_call_body(call) for call in calls],
        "tool_name": results[0].name if results else None,
    }
    return {"role": message.role, "content": message.text} | {k: v for k, v in extras.items() if v}


def _tool_body(tool: ToolDefinition) -> Mapping[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return tool.as_sent or {"type": "function", "function": function}


def read_request(body: Body) -> Chat:
    """A body of /api/chat as a chat. Values that only the gateway checks are carried as they are."""
    if not isinstance(options := body.get("options") or {}, dict):
        raise invalid("`options` must be an object.")
    if not isinstance(arguments := body.get("chat_template_kwargs") or {}, dict):
        raise invalid("`chat_template_kwargs` must be an object.")
    messages = _objects(with_call_ids(body, body.get(CALL_IDS)), "messages")
    return Chat(
        messages=tuple(in_call_order([read_message(each) for each in messages])),
        tools=tuple(map(read_tool, _objects(body, "tools"))),
        output=body.get("format") or None,
        sampling=read_options(options),
        think=body.get("think"),
        logprobs=bool(body.get("logprobs")),
        top_logprobs=body.get("top_logprobs"),
        template_arguments=arguments,
        thinks_if_able=bool(body.get(THINKS_IF_ABLE)),
        may_truncate=bool(body.get(MAY_TRUNCATE)),
        other={name: value for name, value in body.items() if name not in _TYPED_FIELDS},
    )


def read_prompt(body: Body) -> Prompt:
    """A body of /api/generate as a prompt."""
    text, system, suffix = (_text(body, name) for name in ("prompt", "system", "suffix"))
    settings = read_request({name: value for name, value in body.items() if name not in _PROMPT_FIELDS})
    return Prompt(text, settings, system, suffix, _images(body), bool(body.get("raw")))


def read_embedding_request(body: Body) -> EmbeddingRequest:
    """A body of /api/embed, or of the older /api/embeddings, as a request."""
    given = body.get("input") or body.get("prompt") or []
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise invalid("`input` must be a text or a list of texts.")
    return EmbeddingRequest(tuple(texts), body.get("dimensions"))


def read_options(options: Body) -> Sampling:
    other = {name: value for name, value in options.items() if name not in _OPTIONS.values()}
    return Sampling(**{ours: options.get(theirs) for ours, theirs in _OPTIONS.items()}, other=other)


def read_message(given: Body) -> Message:
    role, content = str(given.get("role") or ""), _text(given, "content")
    name, call_id = (str(given.get(key) or "") for key in ("tool_name", "tool_call_id"))
    parts: list[Part] = [ToolResult(name, content, call_id) if role == "tool" else Text(content)]
    parts += [Thinking(str(given["thinking"]))] if given.get("thinking") else []
    parts += [*_images(given), *map(_read_call, _objects(given, "tool_calls"))]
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


def _text(holder: Body, name: str) -> str:
    if not isinstance(text := holder.get(name) or "", str):
        raise invalid(f"`{name}` must be a string.")
    return text


def _images(holder: Body) -> tuple[Image, ...]:
    images = holder.get("images") or []
    if not isinstance(images, list) or not all(isinstance(image, str) for image in images):
        raise invalid("`images` must be a list of base64 strings.")
    return tuple(map(Image, images))


def read_responses(lines: str | bytes) -> list[ModelResponse]:
    """The lines of a chat or generate answer as responses. The gateway has already checked them."""
    # `splitlines` would also split at U+2028.
    each = lines.split("\n") if isinstance(lines, str) else lines.split(b"\n")
    return [read_response(orjson.loads(line)) for line in each if line]


def read_response(line: Body) -> ModelResponse:
    given = line.get("message") or {"content": line.get("response"), "thinking": line.get("thinking")}
    calls = [_read_call(call) for call in given.get("tool_calls") or ()]
    done = line.get("done")
    return ModelResponse(
        assistant(given.get("content") or "", given.get("thinking") or "", calls),
        read_finish_reason(line.get("done_reason") or "") if done else "",
        _read_usage(line) if done else _NO_USAGE,
        read_logprobs(line["logprobs"]) if line.get("logprobs") else (),
        model=line.get("model", ""),
    )


def read_finish_reason(done_reason: str) -> FinishReason:
    return _FINISH_REASONS.get(done_reason, "stop")


def _read_usage(line: Body) -> TokenUsage:
    seconds: Body = {ours: max(line.get(theirs) or 0, 0) / 1e9 for ours, theirs in _DURATIONS.items()}
    return TokenUsage(**{ours: line.get(theirs) or 0 for ours, theirs in _COUNTS.items()}, **seconds)


def read_logprobs(given: Iterable[Body] | None) -> tuple[Logprob, ...]:
    return tuple(
        Logprob(
            each.get("token", ""),
            each.get("logprob", 0),
            each.get("bytes"),
            read_logprobs(each.get("top_logprobs")),
        )
        for each in given or ()
    )


def read_embeddings(line: str | bytes) -> Embeddings:
    reply = orjson.loads(line)
    return Embeddings(reply["embeddings"], _read_usage(reply), reply.get("model", ""))


def response_line(response: ModelResponse, *, to_prompt: bool = False) -> str:
    """One line of the answer of /api/chat, or with `to_prompt` of /api/generate."""
    line: Body = {"model": response.model, "created_at": datetime.now(UTC)}
    message = response.message
    written: Body = {"thinking": thinking} if (thinking := message.thinking) else {}
    if to_prompt:
        line |= {"response": message.text} | written
    else:
        if calls := message.all(ToolCall):
            written["tool_calls"] = [
                _call_body(call) | ({"id": call.id} if call.id else {}) for call in calls
            ]
        line["message"] = {"role": "assistant", "content": message.text} | written
    if response.logprobs:
        line["logprobs"] = [_logprob_body(each) for each in response.logprobs]
    line["done"] = bool(response.finish_reason)
    if response.finish_reason:
        line |= {"done_reason": response.finish_reason} | _usage_body(response.usage)
    return to_json(line) + "\n"


def embeddings_line(embeddings: Embeddings, model: str, *, single: bool = False) -> str:
    """The answer of /api/embed, or with `single` of the older /api/embeddings."""
    if single:
        return to_json({"embedding": embeddings.vectors[0] if embeddings.vectors else []}) + "\n"
    return to_json({"model": model, "embeddings": embeddings.vectors} | _usage_body(embeddings.usage)) + "\n"


def _call_body(call: ToolCall) -> Body:
    return {"function": {"name": call.name, "arguments": call.arguments}}


def _logprob_body(logprob: Logprob) -> Body:
    extras = {"bytes": logprob.bytes, "top_logprobs": [_logprob_body(each) for each in logprob.alternatives]}
    return {"token": logprob.token, "logprob": logprob.logprob} | {k: v for k, v in extras.items() if v}


def _usage_body(usage: TokenUsage) -> Body:
    """The usage in Ollama's fields. Zeros are left out, as Ollama does."""
    counts = {theirs: getattr(usage, ours) for ours, theirs in _COUNTS.items()}
    durations = {theirs: round(getattr(usage, ours) * 1e9) for ours, theirs in _DURATIONS.items()}
    return {name: value for name, value in (counts | durations).items() if value}
