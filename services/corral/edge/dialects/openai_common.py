"""What OpenAI's APIs have in common."""

import secrets
import time
from dataclasses import replace

import orjson

from corral.api.chat import Logprob, Sampling, TokenUsage
from corral.common.errors import invalid
from corral.edge.dialects.fields import Body, field
from corral.inference.ollama_chat import read_options

DONE = b"data: [DONE]\n\n"

_SAMPLING = {
    name: name
    for name in ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
} | {"repetition_penalty": "repeat_penalty", "repeat_penalty": "repeat_penalty"}
SHARED_FIELDS = frozenset({
    "model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "max_output_tokens",
    "stop", "user", "options", "keep_alive", "think", *_SAMPLING,
})  # fmt: skip


def sampling_of(body: Body) -> Sampling:
    """What is absent stays so, for the profile to fill in. Ollama's `options` may come along."""
    if field(body, "n", int, 1) != 1:
        raise invalid("`n` must be 1; send the request several times for several answers.")
    given = {ours: body[theirs] for theirs, ours in _SAMPLING.items() if body.get(theirs) is not None}
    for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if (limit := field(body, name, int)) is not None:
            given["max_tokens"] = limit
    if stop := body.get("stop"):
        given["stop"] = [stop] if isinstance(stop, str) else stop
    options = field(body, "options", dict)
    return replace(read_options(options), **given) if options else Sampling(**given)


def wants_usage(body: Body) -> bool:
    return bool(field(body, "stream_options", dict, {}).get("include_usage"))


def logprob_of(logprob: Logprob) -> Body:
    def token(each: Logprob) -> Body:
        return {
            "token": each.token,
            "logprob": each.logprob,
            "bytes": each.bytes or list(each.token.encode()),
        }

    return token(logprob) | {"top_logprobs": [token(each) for each in logprob.alternatives]}


def head_of(id_prefix: str, kind: str, model: str) -> Body:
    return {
        "id": f"{id_prefix}-{secrets.token_hex(12)}",
        "object": kind,
        "created": int(time.time()),
        "model": model,
    }


def usage_of(usage: TokenUsage) -> Body:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def event(data: Body) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"
