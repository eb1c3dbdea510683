"""OpenAI's requests as the typed chat, and as the gateway's calls."""

from typing import Any

from corral.api.chat import (
    Chat,
    Image,
    Message,
    Part,
    Sampling,
    Text,
    Thinking,
    ToolCall,
    ToolDefinition,
    ToolResult,
    in_call_order,
)
from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json
from corral.common.ollama_chat import options_body, read_options, read_tool, request_body
from corral.edge.compat.calls import Asked, Body, field

_SAME_OPTIONS = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
_THINK = {"none": False, "minimal": "low", "xhigh": "max"} | {x: x for x in ("low", "medium", "high", "max")}


def chat_request(given: Body) -> Asked:
    if not (messages := field(given, "messages", list)):
        raise invalid("`messages` must hold at least one message.")
    tools, require_call = _tools(given)
    logprobs = field(given, "logprobs", bool, False)
    other = {"keep_alive": given.get("keep_alive")}
    chat = Chat(
        messages=tuple(in_call_order(_messages(messages))),
        tools=tuple(tools),
        output=_format(given),
        sampling=_sampling(given),
        think=_think(given),
        logprobs=logprobs,
        other=other | {"top_logprobs": field(given, "top_logprobs", int)} if logprobs else other,
    )
    return _asked(pb.ENDPOINT_CHAT, given, request_body(chat), require_call)


def _think(given: Body) -> Any:
    effort = field(given, "reasoning_effort", str) or field(given, "reasoning", dict, {}).get("effort")
    if not effort:
        return given.get("think")
    if not isinstance(effort, str) or effort not in _THINK:
        raise invalid(f"`reasoning_effort` must be one of {', '.join(_THINK)}.")
    return _THINK[effort]


def completion_request(given: Body) -> Asked:
    prompt = given.get("prompt")
    if isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    if not isinstance(prompt, str) or not prompt:
        raise invalid("`prompt` must be one text.")
    body = {
        "prompt": prompt,
        "suffix": field(given, "suffix", str),
        "options": options_body(_sampling(given)),
    }
    body |= {name: given.get(name) for name in ("keep_alive", "think")}
    return _asked(pb.ENDPOINT_GENERATE, given, body)


def embedding_request(given: Body) -> Asked:
    texts = given.get("input")
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list) or not texts or not all(isinstance(text, str) for text in texts):
        raise invalid("`input` must be a text or a list of texts; Ollama takes no token ids.")
    if given.get("encoding_format") not in (None, "float", "base64"):
        raise invalid("`encoding_format` must be float or base64.")
    body = {"input": texts, "dimensions": field(given, "dimensions", int)}
    return Asked(pb.ENDPOINT_EMBED, field(given, "model", str, ""), body, to_json(body))


def _asked(endpoint: pb.Endpoint.ValueType, given: Body, body: Body, require_call: bool = False) -> Asked:
    model, stream = field(given, "model", str, ""), field(given, "stream", bool, False)
    return Asked(endpoint, model, body, to_json(body), stream, require_call)


def _sampling(given: Body) -> Sampling:
    """What is absent stays so, for the profile to fill in. Ollama's own fields may come along."""
    if field(given, "n", int, 1) != 1:
        raise invalid("`n` must be 1; send the request several times for several answers.")
    options = {name: given[name] for name in _SAME_OPTIONS if given.get(name) is not None}
    for name in ("max_tokens", "max_completion_tokens"):
        if (limit := field(given, name, int)) is not None:
            options["num_predict"] = limit
    if stop := given.get("stop"):
        options["stop"] = [stop] if isinstance(stop, str) else stop
    return read_options(field(given, "options", dict, {}) | options)


def _format(given: Body) -> Any:
    match given.get("response_format"):
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return "json"
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema or "json"
    raise invalid("`response_format` must be of type text, json_object, or json_schema with its `schema`.")


def _tools(given: Body) -> tuple[list[ToolDefinition], bool]:
    """The tools to offer, and whether the reply must call one."""
    tools = [read_tool(each) for each in field(given, "tools", list, [])]
    match given.get("tool_choice"):
        case None | "auto":
            return tools, False
        case "none":
            return [], False
        case "required":
            chosen = tools
        case {"function": {"name": name}}:
            chosen = [tool for tool in tools if tool.name == name]
        case _:
            raise invalid("`tool_choice` must be auto, none, required, or a function by its name.")
    if not chosen:
        raise invalid("`tool_choice` asks for a tool that is not among `tools`.")
    return chosen, True


def _messages(given: list[Any]) -> list[Message]:
    names: dict[str, str] = {}  # templates read a result's tool name, and not its call's id
    messages = []
    for each in given:
        if not isinstance(each, dict) or not (role := field(each, "role", str)):
            raise invalid("Each of `messages` must be an object with a `role`.")
        text, images = _content(each.get("content"))
        parts: list[Part] = [Text(text), *images]
        if role == "tool":
            call_id = str(each.get("tool_call_id") or "")
            parts[0] = ToolResult(names.get(call_id) or field(each, "name", str, ""), text, call_id)
        if thinking := field(each, "reasoning", str) or field(each, "reasoning_content", str):
            parts.append(Thinking(thinking))
        calls = [_call(call) for call in field(each, "tool_calls", list, [])]
        names |= {call.id: call.name for call in calls}
        messages.append(Message("system" if role == "developer" else role, (*parts, *calls)))
    return messages


def _call(call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function}:
            return ToolCall(name, _arguments(function.get("arguments") or {}), str(call.get("id") or ""))
    raise invalid("Each of `tool_calls` must be a `function` with a `name`.")


def _arguments(given: Any) -> Body:
    """A call that was once cut off stays in the client's history, and must not end its conversation."""
    try:
        return given if isinstance(given, dict) else parse_object(str(given), "A tool call's `arguments`")
    except CorralError:
        return {"unparsed": str(given)}


def _content(content: Any) -> tuple[str, list[Image]]:
    if content is None or isinstance(content, str):
        return content or "", []
    texts, images = [], []
    for part in content if isinstance(content, list) else [None]:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
                images.append(Image(_image(url)))
            case _:
                raise invalid("A message's `content` must be a text, or a list of text and image_url parts.")
    return "\n".join(texts), images


def _image(url: str) -> str:
    kind, _, data = url.partition(";base64,")
    if not kind.startswith("data:") or not data:
        raise invalid("corral fetches no image; send it in the request, as a base64 `data:` URL.")
    return data
