"""OpenAI's /v1/completions."""

import orjson

from corral.api.chat import Chat, ModelResponse, Prompt
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.edge.dialects.base import ClientRequest, Writer
from corral.edge.dialects.fields import Body, field, unknown_fields
from corral.edge.dialects.openai_common import (
    DONE,
    SHARED_FIELDS,
    event,
    head_of,
    sampling_of,
    usage_of,
    wants_usage,
)
from corral.edge.failures import openai_error
from corral.inference.ollama_chat import read_responses

_KNOWN = SHARED_FIELDS | {"prompt", "suffix", "best_of"}
_REFUSED = {
    "echo": "put the prompt before the answer yourself",
    "logit_bias": "leave it out",
    "logprobs": "/v1/chat/completions gives them",
}


def read(text: bytes) -> ClientRequest:
    body = parse_object(text, "The body")
    ignored = unknown_fields(body, _KNOWN, _REFUSED)
    if field(body, "best_of", int, 1) != 1:
        raise invalid("`best_of` must be 1.")
    given = body.get("prompt")
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if not isinstance(given, str) or not given:
        raise invalid("`prompt` must be one text.")
    other = {"keep_alive": body.get("keep_alive")}
    settings = Chat((), sampling=sampling_of(body), think=body.get("think"), other=other)
    prompt = Prompt(given, settings, suffix=field(body, "suffix", str, ""))
    model, stream = field(body, "model", str, ""), field(body, "stream", bool, False)
    writer = Completion(model, wants_usage=wants_usage(body))
    return ClientRequest(model, prompt, writer, stream, str(body.get("user") or ""), ignored=ignored)


class Completion(Writer):
    def __init__(self, model: str, *, wants_usage: bool) -> None:
        self._head, self._wants_usage = head_of("cmpl", "text_completion", model), wants_usage

    def whole(self, lines: str) -> bytes:
        [response] = read_responses(lines)
        return orjson.dumps(self._body(response) | {"usage": usage_of(response.usage)})

    def pieces(self, lines: str) -> bytes:
        written = b""
        for piece in read_responses(lines):
            written += event(body := self._body(piece))
            if piece.finish_reason:
                written += (
                    event(body | {"choices": [], "usage": usage_of(piece.usage)})
                    if self._wants_usage
                    else b""
                )
                written += DONE
        return written

    def failure(self, error: CorralError) -> bytes:
        return event(openai_error(error))

    def _body(self, piece: ModelResponse) -> Body:
        reason = ("length" if piece.cut_off else "stop") if piece.finish_reason else None
        choice = {"index": 0, "text": piece.message.text, "logprobs": None, "finish_reason": reason}
        return self._head | {"model": piece.model or self._head["model"], "choices": [choice]}
