"""How the fake Ollama reads a request, and what it refuses, in the real one's words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from tests.fakes.ollama_models import canonical, tokenize

TOO_LONG = "the input length exceeds the context length"
DURATION = re.compile(r"-?(0|([\d.]+(ns|us|ms|s|m|h))+)")
LOAD_OPTIONS = ("main_gpu", "num_batch", "num_gpu", "num_thread", "use_mmap")
OPTION_TYPES = {
    **dict.fromkeys(["temperature", "top_p", "min_p", "repeat_penalty"], ((int, float), "float32")),
    **dict.fromkeys(["num_ctx", "num_predict", "seed", "top_k", "num_thread"], ((int, float), "integer")),
    "stop": ((list,), "array"),
}


class Refusal(Exception):
    def __init__(self, status, error):
        self.status, self.error = status, error


@dataclass(frozen=True)
class Received:
    path: str
    body: dict
    raw: bytes
    headers: Mapping[str, str]

    @property
    def options(self):
        return self.body.get("options") or {}


def parse_body(raw):
    if not raw:
        raise Refusal(400, "missing request body")
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise Refusal(400, f"invalid character: {error}") from None
    if not isinstance(body, dict):
        raise Refusal(400, "json: cannot unmarshal into Go value of type api.Request")
    return body


def check_fields(body):
    """What Ollama's JSON decoder refuses, before it looks for the model."""
    for message in body.get("messages") or ():
        if not isinstance(message.get("content"), str | None):
            raise _wrong_type("messages.content of type string")
        for call in message.get("tool_calls") or ():
            if not isinstance(call.get("function", {}).get("arguments"), dict | None):
                raise _wrong_type("messages.tool_calls.function.arguments")
    if body.get("think") not in (None, True, False, "low", "medium", "high", "max"):
        raise Refusal(400, f'invalid think value: "{body["think"]}"')
    keep_alive = body.get("keep_alive")
    if isinstance(keep_alive, str) and not DURATION.fullmatch(keep_alive):
        raise Refusal(400, f'time: missing unit in duration "{keep_alive}"')


def _wrong_type(field):
    return Refusal(400, f"json: cannot unmarshal into Go struct field ChatRequest.{field}")


def find_model(request, models):
    name = request.body.get("model") or request.body.get("name") or ""
    if not name and request.path in ("/api/generate", "/api/embed"):
        raise Refusal(404, "model '' not found")
    if not name:
        raise Refusal(400, "model is required")
    if "@" in name:
        raise Refusal(400, "invalid model name")
    if model := models.get(canonical(name)):
        return model
    if request.path.startswith("/api/embed"):
        raise Refusal(404, f'model "{name}" not found, try pulling it first')
    raise Refusal(404, f"model '{name}' not found")


def check_completion(request, model):
    body = request.body
    if body.get("think") and "thinking" not in model.capabilities:
        raise Refusal(400, f'"{body["model"]}" does not support thinking')
    if "completion" not in model.capabilities:
        raise Refusal(400, f'"{body["model"]}" does not support {request.path.removeprefix("/api/")}')
    if body.get("tools") and "tools" not in model.capabilities:
        namespace = "" if "/" in model.name else "library/"
        raise Refusal(400, f"registry.ollama.ai/{namespace}{model.name} does not support tools")
    for option, value in request.options.items():
        types, go_type = OPTION_TYPES.get(option, (None, None))
        if types and value is not None and type(value) not in types:
            raise Refusal(500, f'option "{option}" must be of type {go_type}')
    wanted = body.get("format")
    if not isinstance(wanted, dict) and wanted not in (None, "", "json"):
        raise Refusal(500, f'invalid format: "{wanted}"; expected "json" or a valid JSON Schema object')


def load_settings(request, is_newer):
    """What makes Ollama load a model again, besides the window. Empty is what corral sends by default."""
    options = {"num_batch": 512} | request.options
    settings = [(name, options[name]) for name in LOAD_OPTIONS if name in options]
    if is_newer and "embed" not in request.path and request.body.get("shift") is not False:
        settings.append(("shift", True))
    return tuple(each for each in settings if each != ("num_batch", 512))


def through_jinja(body):
    """The request as Ollama from 0.30 hands it to llama-server, for a model with no template of Ollama's."""
    if body.get("tools") and body.get("logprobs"):
        raise Refusal(400, "logprobs is not supported with tools + stream")
    return body | {"format": orjson.loads(orjson.dumps(body.get("format"), option=orjson.OPT_SORT_KEYS))}


def asks_to_unload(body):
    return body.get("keep_alive") in (0, "0", "0s", "0m")


def prompt_tokens(body):
    """The prompt as a template would lay it out: tools first, and a marker around each message."""
    messages = body.get("messages") or [
        {"role": role, "content": body[key]}
        for role, key in (("system", "system"), ("user", "prompt"))
        if body.get(key)
    ]
    tokens = tokenize(orjson.dumps(body["tools"]).decode()) if body.get("tools") else []
    for message in messages:
        tokens.append(f"<{message.get('role')}>")
        tokens += tokenize(message.get("content") or "")
        for call in message.get("tool_calls") or ():
            tokens += tokenize(orjson.dumps(call.get("function")).decode())
        tokens.append("<end>")
    return [*tokens, "<assistant>"]


def llama_cpp_overflow(count, window):
    return f"request ({count} tokens) exceeds the available context size ({window} tokens), try increasing it"


def fit_window(tokens, num_ctx, body, is_newer=False):
    if len(tokens) <= num_ctx:
        return tokens
    if body.get("truncate") is False:
        raise Refusal(400, llama_cpp_overflow(len(tokens), num_ctx) if is_newer else TOO_LONG)
    return tokens[-num_ctx:]
