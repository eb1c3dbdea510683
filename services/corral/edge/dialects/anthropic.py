"""Anthropic's /v1/messages."""

import secrets
from collections.abc import Sequence
from typing import Any

from corral.api.chat import (
    Chat,
    Image,
    Logprob,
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
    with_one_system_prompt,
)
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json
from corral.edge.dialects.base import ChatWriter, ClientRequest
from corral.edge.dialects.fields import (
    Body,
    arguments_of,
    chosen_tools,
    field,
    id_of,
    named_event,
    objects,
    result_part,
    think_of,
    unknown_fields,
)
from corral.edge.failures import anthropic_error

_KNOWN = frozenset({
    "model", "stream", "messages", "system", "max_tokens", "temperature", "top_p", "top_k", "stop_sequences",
    "tools", "tool_choice", "thinking", "output_config", "output_format", "metadata",
})  # fmt: skip
_REFUSED = {"container": "leave it out", "mcp_servers": "use an agent that has the server's tools"}
# Clients offer these unasked, and a reply that makes no use of them is a valid one.
_OPTIONAL_SERVER_TOOLS = ("web_search", "web_fetch", "tool_search")
_BILLING_LINE = "x-anthropic-billing-header:"
_SIGNATURE = "unsigned"  # some clients drop a thinking block whose signature is empty


def read(text: bytes) -> ClientRequest:
    body = parse_object(text, "The body")
    ignored = unknown_fields(body, _KNOWN, _REFUSED)
    if not (given := objects(body, "messages")):
        raise invalid("`messages` must hold at least one message.")
    messages = _messages([{"role": "system", "content": _system_blocks(body)}, *given])
    choice, config = (
        field(body, "tool_choice", dict, {"type": "auto"}),
        field(body, "output_config", dict, {}),
    )
    chat = Chat(
        messages=tuple(in_call_order(with_one_system_prompt(messages))),
        tools=tuple(_chosen(_tools(body, ignored), choice)),
        output=_format(config.get("format") or body.get("output_format")),
        sampling=Sampling(
            max_tokens=field(body, "max_tokens", int),
            stop=field(body, "stop_sequences", list) or None,
            temperature=body.get("temperature"),
            top_p=body.get("top_p"),
            top_k=body.get("top_k"),
        ),
        think=_think(body, config),
        thinks_if_able=True,
        tool_choice="required" if choice["type"] in ("any", "tool") else "auto",
        parallel_tool_calls=not field(choice, "disable_parallel_tool_use", bool),
    )
    model, stream = field(body, "model", str, ""), field(body, "stream", bool, False)
    user = str(field(body, "metadata", dict, {}).get("user_id") or "")
    return ClientRequest(model, chat, MessageWriter(model, chat), stream, user, ignored=ignored)


def _system_blocks(body: Body) -> list[Any]:
    """Claude Code starts with a line for Anthropic's billing. It changes each time, which defeats caches."""
    match blocks := _blocks(body.get("system")):
        case [{"text": str(text)}, *rest] if text.startswith(_BILLING_LINE) and "\n" not in text.strip():
            return rest
    return blocks


def _think(body: Body, config: Body) -> bool | str:
    match field(body, "thinking", dict, {"type": "disabled"}).get("type"):
        case "disabled":
            return False
        case "enabled" | "adaptive" | "between_tools":
            return think_of(config["effort"], "output_config.effort") if config.get("effort") else True
    raise invalid("`thinking` must be of type enabled, adaptive or disabled.")


def _format(given: object) -> Any:
    match given:
        case None:
            return None
        case {"type": "json_schema", "schema": dict(schema)}:
            return schema or "json"
    raise invalid("`output_config.format` must be of type json_schema, with its `schema`.")


def _tools(body: Body, ignored: list[str]) -> list[ToolDefinition]:
    tools = []
    for tool in objects(body, "tools"):
        match tool:
            case {"name": str(name), "input_schema": dict(schema)}:
                tools.append(ToolDefinition(name, field(tool, "description", str, ""), schema))
            case {"type": str(kind)} if kind.startswith(_OPTIONAL_SERVER_TOOLS):
                ignored.append(f"tools.{kind}")
            case {"type": str(kind)} if kind != "custom":
                raise invalid(
                    f"corral does not support the tool type `{kind[:80]}`; give it an `input_schema`."
                )
            case _:
                raise invalid("Each of `tools` must have a `name` and an `input_schema`.")
    return tools


def _chosen(tools: list[ToolDefinition], choice: Body) -> list[ToolDefinition]:
    match choice:
        case {"type": "auto"}:
            return tools
        case {"type": "none"}:
            return []
        case {"type": "any"}:
            return chosen_tools(tools, None)
        case {"type": "tool", "name": name}:
            return chosen_tools(tools, [name])
    raise invalid("`tool_choice` must be of type auto, none, any, or tool with its `name`.")


def _messages(given: list[Body]) -> list[Message]:
    """Each result in a user's message becomes a message of its own."""
    names: dict[str, str] = {}
    messages = []
    for each in given:
        if (role := each.get("role")) not in ("user", "assistant", "system"):
            raise invalid("Each of `messages` must have the `role` user or assistant.")
        parts: list[Part] = []
        for block in _blocks(each.get("content")):
            match block:
                case {"type": "tool_result", "tool_use_id": str(call_id)}:
                    messages.append(_result(block, names.get(call_id, ""), call_id))
                case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
                    names[call_id] = name
                    parts.append(ToolCall(name, arguments_of(block.get("input")), call_id))
                case {"type": "thinking", "thinking": str(thinking)}:
                    parts.append(Thinking(thinking))
                case {"type": "redacted_thinking"}:
                    pass
                case _:
                    parts.append(_part(block))
        if parts:
            messages.append(Message(role, tuple(parts)))
    return messages


def _blocks(content: object) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if content is not None and not isinstance(content, list):
        raise invalid("`content` and `system` must each be a text or a list of blocks.")
    return content or []


def _result(block: Body, name: str, call_id: str) -> Message:
    content = Message("tool", tuple(result_part(_part, each) for each in _blocks(block.get("content"))))
    text = f"Error: {content.text}" if block.get("is_error") else content.text
    return Message("tool", (ToolResult(name, text, call_id), *content.all(Image)))


def _part(block: object) -> Text | Image:
    match block:
        case {"type": "text", "text": str(text)} | {
            "type": "document",
            "source": {"type": "text", "data": str(text)},
        }:
            return Text(text)
        case {"type": "tool_reference", "tool_name": str(name)}:
            return Text(f"You can now call {name}.")
        case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
            return Image(data)
        case {"type": "image"}:
            raise invalid("corral fetches no image; send it in the request, with a base64 `source`.")
        case {"type": str(kind)}:
            raise invalid(
                f"corral cannot read this `{kind[:80]}` block; send its content as text or an image."
            )
    raise invalid("Each block of `content` must be an object with a `type`.")


class MessageWriter(ChatWriter):
    def __init__(self, model: str, chat: Chat) -> None:
        super().__init__(model, chat)
        # A client that did not ask for thinking takes the first block for the text.
        self._shows_thinking = bool(chat.think)
        self._open_block, self._index = "", -1

    def write_whole(self, response: ModelResponse) -> bytes:
        said, blocks = response.message, []
        if said.thinking and self._shows_thinking:
            blocks.append({"type": "thinking", "thinking": said.thinking, "signature": _SIGNATURE})
        if said.text or not self.calls:
            blocks.append({"type": "text", "text": said.text})
        blocks += [_tool_use(call) for call in said.all(ToolCall)]
        return to_json(self._message(blocks, response.usage) | self._ending(response)).encode()

    def write_start(self) -> bytes:
        return named_event("message_start", message=self._message([], TokenUsage()))

    def write_thinking(self, text: str) -> bytes:
        if not self._shows_thinking:
            return b""
        start = (
            b""
            if self._open_block == "thinking"
            else self._start({"type": "thinking", "thinking": "", "signature": ""})
        )
        return start + self._delta(type="thinking_delta", thinking=text)

    def write_text(self, text: str, logprobs: Sequence[Logprob]) -> bytes:
        start = b"" if self._open_block == "text" else self._start({"type": "text", "text": ""})
        return start + self._delta(type="text_delta", text=text)

    def write_call(self, call: ToolCall) -> bytes:
        start = self._start(_tool_use(call) | {"input": {}})
        return start + self._delta(type="input_json_delta", partial_json=to_json(call.arguments))

    def write_end(self, last: ModelResponse) -> bytes:
        empty_text = (
            self._start({"type": "text", "text": ""}) if self._open_block in ("", "thinking") else b""
        )
        ending = named_event("message_delta", delta=self._ending(last), usage=_usage(last.usage))
        return empty_text + self._stop() + ending + named_event("message_stop")

    def failure(self, error: CorralError) -> bytes:
        return named_event("error", error=anthropic_error(error)["error"])

    def _message(self, blocks: list[Body], usage: TokenUsage) -> Body:
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": blocks,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _usage(usage),
        }

    def _ending(self, last: ModelResponse) -> Body:
        reason = "max_tokens" if last.cut_off else "tool_use" if self.calls else "end_turn"
        return {"stop_reason": reason, "stop_sequence": None}

    def _start(self, block: Body) -> bytes:
        stop = self._stop()
        self._open_block, self._index = block["type"], self._index + 1
        return stop + named_event("content_block_start", index=self._index, content_block=block)

    def _delta(self, **delta: str) -> bytes:
        return named_event("content_block_delta", index=self._index, delta=delta)

    def _stop(self) -> bytes:
        if not self._open_block:
            return b""
        signed = (
            self._delta(type="signature_delta", signature=_SIGNATURE)
            if self._open_block == "thinking"
            else b""
        )
        return signed + named_event("content_block_stop", index=self._index)


def _tool_use(call: ToolCall) -> Body:
    return {"type": "tool_use", "id": id_of(call), "name": call.name, "input": call.arguments}


def _usage(usage: TokenUsage) -> Body:
    """Here `input_tokens` leaves out those that came from the cache."""
    return {
        "input_tokens": max(usage.prompt_tokens - usage.cached_tokens, 0),
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.output_tokens,
    }
