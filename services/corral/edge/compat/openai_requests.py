"""OpenAI's requests as Ollama's."""

from typing import Any

from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json
from corral.edge.compat.calls import Asked, Body, field

_SAME_OPTIONS = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
_THINK = {"none": False, "minimal": "low", "xhigh": "max"} | {x: x for x in ("low", "medium", "high", "max")}


def chat_request(given: Body) -> Asked:
    if not (messages := field(given, "messages", list)):
        raise invalid("`messages` must hold at least one message.")
    tools, require_call = _tools(given)
    body = _common(given) | {"messages": _messages(messages), "tools": tools, "format": _format(given)}
    if effort := field(given, "reasoning_effort", str) or field(given, "reasoning", dict, {}).get("effort"):
        if not isinstance(effort, str) or effort not in _THINK:
            raise invalid(f"`reasoning_effort` must be one of {', '.join(_THINK)}.")
        body["think"] = _THINK[effort]
    if field(given, "logprobs", bool):
        body |= {"logprobs": True, "top_logprobs": field(given, "top_logprobs", int)}
    return _asked(pb.ENDPOINT_CHAT, given, body, require_call)


def completion_request(given: Body) -> Asked:
    prompt = given.get("prompt")
    if isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    if not isinstance(prompt, str) or not prompt:
        raise invalid("`prompt` must be one text.")
    body = _common(given) | {"prompt": prompt, "suffix": field(given, "suffix", str)}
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


def _common(given: Body) -> Body:
    """What is absent stays so, for the profile to fill in. Ollama's own fields may come along."""
    if field(given, "n", int, 1) != 1:
        raise invalid("`n` must be 1; send the request several times for several answers.")
    options = {name: given[name] for name in _SAME_OPTIONS if given.get(name) is not None}
    for name in ("max_tokens", "max_completion_tokens"):
        if (limit := field(given, name, int)) is not None:
            options["num_predict"] = limit
    if stop := given.get("stop"):
        options["stop"] = [stop] if isinstance(stop, str) else stop
    options = field(given, "options", dict, {}) | options
    return {"options": options, "keep_alive": given.get("keep_alive"), "think": given.get("think")}


def _format(given: Body) -> Any:
    match given.get("response_format"):
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return "json"
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema or "json"
    raise invalid("`response_format` must be of type text, json_object, or json_schema with its `schema`.")


def _tools(given: Body) -> tuple[list[Any], bool]:
    """The tools to offer, and whether the reply must call one."""
    tools: list[Any] = field(given, "tools", list, [])
    for tool in tools:
        match tool:
            case {"function": {"name": str()}}:
                continue
        raise invalid("Each of `tools` must be a `function` with a `name`.")
    match given.get("tool_choice"):
        case None | "auto":
            return tools, False
        case "none":
            return [], False
        case "required":
            chosen = tools
        case {"function": {"name": name}}:
            chosen = [tool for tool in tools if tool["function"]["name"] == name]
        case _:
            raise invalid("`tool_choice` must be auto, none, required, or a function by its name.")
    if not chosen:
        raise invalid("`tool_choice` asks for a tool that is not among `tools`.")
    return chosen, True


def _messages(given: list[Any]) -> list[Body]:
    names: dict[str, str] = {}  # templates read a result's tool name, and not its call's id
    messages = []
    for each in given:
        if not isinstance(each, dict) or not (role := field(each, "role", str)):
            raise invalid("Each of `messages` must be an object with a `role`.")
        message = {"role": "system" if role == "developer" else role, **_content(each.get("content"))}
        if thinking := field(each, "reasoning", str) or field(each, "reasoning_content", str):
            message["thinking"] = thinking
        if calls := field(each, "tool_calls", list):
            message["tool_calls"] = [_call(call) for call in calls]
            names |= {str(call.get("id")): call["function"]["name"] for call in calls}
        if role == "tool":
            message["tool_name"] = names.get(str(each.get("tool_call_id"))) or field(each, "name", str)
        messages.append(message)
    return messages


def _call(call: Any) -> Body:
    match call:
        case {"function": {"name": str(name)} as function}:
            arguments = function.get("arguments") or {}
            if not isinstance(arguments, dict):
                arguments = parse_object(str(arguments), "A tool call's `arguments`")
            return {"function": {"name": name, "arguments": arguments}}
    raise invalid("Each of `tool_calls` must be a `function` with a `name`.")


def _content(content: Any) -> Body:
    if content is None or isinstance(content, str):
        return {"content": content or ""}
    texts, images = [], []
    for part in content if isinstance(content, list) else [None]:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
                images.append(_image(url))
            case _:
                raise invalid("A message's `content` must be a text, or a list of text and image_url parts.")
    return {"content": "\n".join(texts), "images": images or None}


def _image(url: str) -> str:
    kind, _, data = url.partition(";base64,")
    if not kind.startswith("data:") or not data:
        raise invalid("corral fetches no image; send it in the request, as a base64 `data:` URL.")
    return data
