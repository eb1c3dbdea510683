"""OpenAI's /v1/chat/completions."""

from collections.abc import Sequence
from typing import Any

import orjson

from corral.api.chat import (
    Chat,
    Image,
    Logprob,
    Message,
    ModelResponse,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolDefinition,
    ToolResult,
    in_call_order,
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
    image_at,
    objects,
    template_settings,
    think_of,
    unknown_fields,
)
from corral.edge.dialects.openai_common import (
    DONE,
    SHARED_FIELDS,
    event,
    head_of,
    logprob_of,
    sampling_of,
    usage_of,
    wants_usage,
)
from corral.edge.failures import openai_error
from corral.inference.ollama_chat import read_tool

_KNOWN = SHARED_FIELDS | {
    "messages", "tools", "tool_choice", "functions", "function_call", "parallel_tool_calls",
    "response_format", "reasoning_effort", "reasoning", "chat_template_kwargs", "logprobs", "top_logprobs",
    "modalities",
}  # fmt: skip
_REFUSED = {
    "audio": "ask for text",
    "logit_bias": "bind the answer with `response_format` instead",
    "moderation": "leave it out",
    "web_search_options": "send a search function in `tools`, or use an agent that has one",
    **dict.fromkeys(
        ("guided_json", "guided_choice", "guided_regex", "guided_grammar"), "use `response_format`"
    ),
    **dict.fromkeys(("structured_outputs", "json_schema", "grammar"), "use `response_format`"),
}


def read(text: bytes) -> ClientRequest:
    body = parse_object(text, "The body")
    ignored = unknown_fields(body, _KNOWN, _REFUSED)
    if field(body, "modalities", list, ["text"]) not in (["text"], []):
        raise invalid('corral supports only `modalities: ["text"]`.')
    if not (messages := objects(body, "messages")):
        raise invalid("`messages` must hold at least one message.")
    uses_functions = bool(body.get("functions")) and not body.get("tools")
    tools, must_call = _functions(body) if uses_functions else _tools(body)
    effort = field(body, "reasoning_effort", str) or field(body, "reasoning", dict, {}).get("effort")
    think, arguments = template_settings(
        body, think_of(effort, "reasoning_effort") if effort else body.get("think")
    )
    logprobs = field(body, "logprobs", bool, False)
    chat = Chat(
        messages=tuple(in_call_order(_messages(messages))),
        tools=tuple(tools),
        output=_format(body),
        sampling=sampling_of(body),
        think=think,
        logprobs=logprobs,
        top_logprobs=field(body, "top_logprobs", int) if logprobs else None,
        template_arguments=arguments,
        tool_choice="required" if must_call else "auto",
        parallel_tool_calls=field(body, "parallel_tool_calls", bool, True) and not uses_functions,
        other={"keep_alive": body.get("keep_alive")},
    )
    model = field(body, "model", str, "")
    writer = ChatCompletion(model, chat, wants_usage=wants_usage(body), uses_functions=uses_functions)
    stream = field(body, "stream", bool, False)
    return ClientRequest(model, chat, writer, stream, str(body.get("user") or ""), ignored=ignored)


def _format(body: Body) -> Any:
    match body.get("response_format"):
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return "json"
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema or "json"
    raise invalid("`response_format` must be of type text, json_object, or json_schema with its `schema`.")


def _tools(body: Body) -> tuple[list[ToolDefinition], bool]:
    """The tools to offer, and whether the reply must call one."""
    tools = [read_tool(each) for each in field(body, "tools", list, [])]
    match body.get("tool_choice"):
        case None | "auto":
            return tools, False
        case "none":
            return [], False
        case "required":
            return chosen_tools(tools, None), True
        case {"function": {"name": name}}:
            return chosen_tools(tools, [name]), True
        case {"allowed_tools": {"mode": "auto" | "required" as mode} as allowed}:
            names = [field(each, "function", dict, {}).get("name") for each in objects(allowed, "tools")]
            return chosen_tools(tools, names) if names or mode == "required" else [], mode == "required"
    raise invalid("`tool_choice` must be auto, none, required, a function by its name, or `allowed_tools`.")


def _functions(body: Body) -> tuple[list[ToolDefinition], bool]:
    """`functions` and `function_call` are the older form of `tools` and `tool_choice`."""
    choice = body.get("function_call")
    if not (choice in (None, "auto", "none") or (isinstance(choice, dict) and "name" in choice)):
        raise invalid("`function_call` must be auto, none, or a function by its name.")
    tools = [{"type": "function", "function": each} for each in objects(body, "functions")]
    return _tools(
        {"tools": tools, "tool_choice": {"function": choice} if isinstance(choice, dict) else choice}
    )


def _messages(given: list[Body]) -> list[Message]:
    names: dict[str, str] = {}  # templates read a result's tool name, and not its call's id
    messages = []
    for each in given:
        if not (role := field(each, "role", str)):
            raise invalid("Each of `messages` must be an object with a `role`.")
        role = {"developer": "system", "function": "tool"}.get(role, role)
        text, images = _content(each.get("content"))
        parts: list[Part] = [Text(text), *images]
        if role == "tool":
            call_id = str(each.get("tool_call_id") or "")
            parts[0] = ToolResult(names.get(call_id) or field(each, "name", str, ""), text, call_id)
        if thinking := field(each, "reasoning", str) or field(each, "reasoning_content", str):
            parts.append(Thinking(thinking))
        calls = [_call(call) for call in field(each, "tool_calls", list, [])]
        if function := field(each, "function_call", dict):
            calls.append(_call({"function": function}))
        names |= {call.id: call.name for call in calls}
        messages.append(Message(role, (*parts, *calls)))
    return messages


def _call(call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function}:
            return ToolCall(name, arguments_of(function.get("arguments")), str(call.get("id") or ""))
    raise invalid("Each of `tool_calls` must be a `function` with a `name`.")


def _content(content: Any) -> tuple[str, list[Image]]:
    if content is None or isinstance(content, str):
        return content or "", []
    texts, images = [], []
    for part in content if isinstance(content, list) else [None]:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
                images.append(image_at(url))
            case _:
                raise invalid("A message's `content` must be a text, or a list of text and image_url parts.")
    return "\n".join(texts), images


class ChatCompletion(ChatWriter):
    def __init__(self, model: str, chat: Chat, *, wants_usage: bool, uses_functions: bool) -> None:
        super().__init__(model, chat)
        self._wants_usage, self._uses_functions = wants_usage, uses_functions
        self._head: Body = {}
        self._text_start = b""
        """A chunk up to its text. Most chunks differ in nothing else."""

    def allow_parallel_calls(self) -> None:
        if self._uses_functions:
            raise invalid("An agent may make several calls at once; send `tools` in place of `functions`.")
        super().allow_parallel_calls()

    def write_whole(self, response: ModelResponse) -> bytes:
        said = response.message
        message: Body = {"role": "assistant", "content": said.text}
        if said.thinking:
            message["reasoning"] = said.thinking
        if calls := said.all(ToolCall):
            message |= self._calls(calls, 0)
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason(response)}
        choices = [choice | _logprobs(response.logprobs)]
        head = head_of("chatcmpl", "chat.completion", self.model)
        return orjson.dumps(head | {"choices": choices, "usage": usage_of(response.usage)})

    def write_start(self) -> bytes:
        self._head = head_of("chatcmpl", "chat.completion.chunk", self.model)
        head = orjson.dumps(self._head)[:-1]
        self._text_start = b'data: %s,"choices":[{"index":0,"finish_reason":null,"delta":{"content":' % head
        return self._chunk({"role": "assistant"})

    def write_thinking(self, text: str) -> bytes:
        return self._chunk({"reasoning": text})

    def write_text(self, text: str, logprobs: Sequence[Logprob]) -> bytes:
        if logprobs:
            return self._chunk({"content": text}, **_logprobs(logprobs))
        return self._text_start + orjson.dumps(text) + b"}}]}\n\n"

    def write_call(self, call: ToolCall) -> bytes:
        return self._chunk(self._calls([call], self.calls - 1))

    def write_end(self, last: ModelResponse) -> bytes:
        usage = (
            event(self._head | {"choices": [], "usage": usage_of(last.usage)}) if self._wants_usage else b""
        )
        return self._chunk({}, finish_reason=self._finish_reason(last)) + usage + DONE

    def failure(self, error: CorralError) -> bytes:
        return event(openai_error(error))

    def _chunk(self, delta: Body, **more: Any) -> bytes:
        choice = {"index": 0, "delta": {"content": ""} | delta, "finish_reason": None}
        return event(self._head | {"choices": [choice | more]})

    def _calls(self, calls: Sequence[ToolCall], first_index: int) -> Body:
        functions = [{"name": call.name, "arguments": to_json(call.arguments)} for call in calls]
        if self._uses_functions:
            return {"function_call": functions[0]}
        return {
            "tool_calls": [
                {"index": first_index + n, "id": id_of(call), "type": "function", "function": functions[n]}
                for n, call in enumerate(calls)
            ]
        }

    def _finish_reason(self, last: ModelResponse) -> str:
        if last.cut_off or not self.calls:
            return "length" if last.cut_off else "stop"
        return "function_call" if self._uses_functions else "tool_calls"


def _logprobs(logprobs: Sequence[Logprob]) -> Body:
    return {"logprobs": {"content": [logprob_of(each) for each in logprobs]}} if logprobs else {}
