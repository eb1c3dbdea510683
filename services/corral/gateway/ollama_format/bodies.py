"""Turns a request into the exact body that a host receives."""

import re
from typing import Any

import orjson

from corral.api.chat import ordered_by_calls
from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import Profile
from corral.common.errors import invalid, too_large
from corral.gateway.models import Facts
from corral.inference.body_order import in_fixed_order
from corral.inference.ollama_chat import CALL_IDS, MAY_TRUNCATE, THINKS_IF_ABLE

Body = dict[str, Any]

CHAT, GENERATE, EMBED, EMBED_ONE = "/api/chat", "/api/generate", "/api/embed", "/api/embeddings"
PATHS = {
    pb.ENDPOINT_UNSPECIFIED: CHAT,
    pb.ENDPOINT_CHAT: CHAT,
    pb.ENDPOINT_GENERATE: GENERATE,
    pb.ENDPOINT_EMBED: EMBED,
    pb.ENDPOINT_EMBEDDINGS: EMBED_ONE,
}
WRITING_PATHS = (CHAT, GENERATE)

_ENVELOPE = ("model", "stream", "keep_alive", CALL_IDS, MAY_TRUNCATE, THINKS_IF_ABLE)
_EMPTY_OBJECT = re.compile(rb"\{\s*\}")
_THINK_LEVELS = ("low", "medium", "high", "max")
_NUMBER_OPTIONS = frozenset({
    "frequency_penalty", "main_gpu", "min_p", "num_batch", "num_ctx", "num_gpu", "num_keep", "num_predict",
    "num_thread", "presence_penalty", "repeat_last_n", "repeat_penalty", "seed", "temperature", "top_k",
    "top_p", "typical_p",
})  # fmt: skip
_MOST_MESSAGES = 20_000
_ROOM_TO_THINK_TOKENS = 1024
_DEFAULT_NUM_BATCH = 512
_EXACT_INTEGERS = 2**53
# Ollama loads a model again when one of these options changes.
_LOAD_OPTIONS = frozenset({
    "draft_num_predict", "f16_kv", "logits_all", "low_vram", "main_gpu", "num_batch", "num_ctx", "num_gpu",
    "num_thread", "numa", "use_mlock", "use_mmap", "vocab_only",
})  # fmt: skip


def without_load_settings(request: Body) -> Body:
    """The request less all that says how a model is loaded, and for how long."""
    # Ollama reads a field's name in any case.
    kept = {key: v for key, v in request.items() if key.casefold() not in ("keep_alive", "options", "shift")}
    if isinstance(options := request.get("options"), dict):
        options = {key: value for key, value in options.items() if key not in _LOAD_OPTIONS}
    return kept | {"options": options, "shift": False if request.get("shift") is False else None}


def load_options_of(body: Body) -> str:
    """Those of a resolved body, less the window, as text that is equal when a loaded model will do."""
    options = {
        key: value
        for key, value in body["options"].items()
        if key in _LOAD_OPTIONS and key != "num_ctx" and (key, value) != ("num_batch", _DEFAULT_NUM_BATCH)
    }
    if body.get("shift"):  # from Ollama 0.30, this too is fixed by the load
        options["shift"] = True
    return orjson.dumps(options).decode() if options else ""


def resolve_body(
    path: str,
    request: Body,
    facts: Facts,
    profile: Profile,
    default_num_ctx: int,
    *,
    for_client: bool = False,
) -> Body:
    """The request with every default spelt out, so that neither the host nor its version chooses one."""
    body = {
        key: value
        for key, value in request.items()
        if key not in _ENVELOPE and value not in (None, "", [], {})
    }
    options = _resolve_options(body.get("options", {}), profile)
    options["num_ctx"] = _window(options.get("num_ctx"), facts, default_num_ctx)
    body["options"] = options
    if not isinstance(body.setdefault("truncate", False), bool):
        raise invalid("`truncate` must be true or false.")
    if path in WRITING_PATHS:
        body["think"] = _think(body, facts, profile, for_client)
        if request.get(THINKS_IF_ABLE) and "thinking" not in facts.capabilities:
            body["think"] = False
        if not (isinstance(wanted := body.get("format", "json"), dict) or wanted == "json"):
            raise invalid('`format` must be "json" or a JSON Schema object.')
    if "messages" in body:
        body["messages"] = _checked_messages(body["messages"])
    return in_fixed_order(body)


def _resolve_options(given: object, profile: Profile) -> Body:
    """Checked here because Ollama answers a wrong type with a 500, as if the host had failed."""
    if not isinstance(given, dict):
        raise invalid("`options` must be an object.")
    options = {
        key: int(value) if _is_whole(value) else value
        for layer in (profile.options, {"num_ctx": profile.num_ctx}, given)
        for key, value in layer.items()
        if value is not None
    }
    for key, value in options.items():
        if key in _NUMBER_OPTIONS and type(value) not in (int, float):
            raise invalid(f"The option `{key}` must be a number.")
    stop = options.get("stop", [])
    if not isinstance(stop, list) or not all(isinstance(text, str) for text in stop):
        raise invalid("The option `stop` must be a list of strings.")
    return options


def _is_whole(value: object) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_INTEGERS


def _window(named: float | None, facts: Facts, default: int) -> int:
    if named is not None and not 1 <= named < 2**31:
        raise invalid("The option `num_ctx` must be a positive number of tokens.")
    if facts.fixed_window:
        return facts.fixed_window
    window = int(named or facts.num_ctx or default)
    return min(window, facts.context_length or window)  # as Ollama would, without a word


def _think(body: Body, facts: Facts, profile: Profile, for_client: bool) -> bool | str:
    if "think" in body:
        if not (isinstance(body["think"], bool) or body["think"] in _THINK_LEVELS):
            raise invalid(f"`think` must be true, false or one of {', '.join(_THINK_LEVELS)}.")
        named: bool | str = body["think"]
        return named
    if "thinking" not in facts.capabilities:
        return False
    if profile.think is not None:
        return profile.think
    # Thinking could use a limit up. corral sizes its own to the answer, but clients send large ones by habit.
    limit: float = body["options"].get("num_predict", 0)
    return limit <= 0 or (for_client and limit >= _ROOM_TO_THINK_TOKENS)


def _checked_messages(messages: object) -> list[Body]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise invalid("`messages` must be a list of objects, each with a `role` and its `content`.")
    if len(messages) > _MOST_MESSAGES:
        raise too_large(f"There are over {_MOST_MESSAGES:,} messages; send fewer.")
    if any("tool_call_id" in message for message in messages):
        messages = ordered_by_calls(messages, _call_ids, _answered_id)
    return [{key: value for key, value in m.items() if value is not None} for m in messages]


def _call_ids(message: Body) -> list[str]:
    calls = given if isinstance(given := message.get("tool_calls"), list) else []
    return [str(call.get("id") or "") if isinstance(call, dict) else "" for call in calls]


def _answered_id(message: Body) -> str | None:
    return str(message.get("tool_call_id") or "") if message.get("role") == "tool" else None


def envelope_for(path: str, request: Body, body: Body, model: str, profile: Profile) -> Body:
    """The fields that a host receives beside the resolved `body`. They are not in a stored answer's key."""
    keep_alive = profile.keep_alive if request.get("keep_alive") is None else request["keep_alive"]
    writes = path in WRITING_PATHS
    # A host always streams to us: only so can its silence be told from a long answer.
    envelope: Body = {"model": model, "stream": writes}
    if keep_alive is not None:
        envelope["keep_alive"] = keep_alive
    if writes and "shift" not in body:  # or a long answer pushes its prompt out, and still ends as `stop`
        envelope["shift"] = False
    return envelope


def fitted(body_json: bytes, options: Body, num_ctx: int, *, truncate: bool) -> bytes:
    """The body for a window of `num_ctx`. `options` are those that it has."""
    changes: Body = {"truncate": True} if truncate else {}
    if num_ctx != options["num_ctx"]:
        changes["options"] = options | {"num_ctx": num_ctx}
    return with_envelope(body_json, changes)


def with_envelope(body_json: bytes, envelope: Body) -> bytes:
    """Its fields go last, where they win over any of the body's."""
    if not envelope:
        return body_json
    text = body_json.strip()
    comma = b"" if _EMPTY_OBJECT.fullmatch(text) else b","
    return b"".join([memoryview(text)[:-1], comma, orjson.dumps(envelope)[1:]])
