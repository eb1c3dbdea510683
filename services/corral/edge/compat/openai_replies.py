"""Ollama's answers as OpenAI's."""

import base64
import secrets
import struct
import time
from typing import Any

import orjson

from corral.api.errors import CorralError
from corral.common.jsontext import to_json
from corral.common.replies import parse_lines
from corral.edge.compat.calls import Body, field
from corral.edge.failures import error_body


class Completion:
    """One answer of /v1/completions."""

    stream_type = "text/event-stream"
    _id_prefix = "cmpl"
    _whole_object = _piece_object = "text_completion"

    def __init__(self, given: Body, model: str) -> None:
        self._wants_usage = bool(field(given, "stream_options", dict, {}).get("include_usage"))
        answer_id = f"{self._id_prefix}-{secrets.token_hex(12)}"
        self._head = {
            "id": answer_id,
            "object": self._piece_object,
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, line: str) -> bytes:
        reply = orjson.loads(line)
        choice = self._choice(reply, "message") | {"finish_reason": self._finish_reason(reply)}
        return orjson.dumps(
            self._head | {"object": self._whole_object, "choices": [choice], "usage": _usage(reply)}
        )

    def pieces(self, lines: str) -> bytes:
        events = []
        for reply in parse_lines(lines):
            choice = self._choice(reply, "delta")
            choice["finish_reason"] = self._finish_reason(reply) if reply.get("done") else None
            events.append(_event(self._head | {"choices": [choice]}))
            if reply.get("done"):
                if self._wants_usage:
                    events.append(_event(self._head | {"choices": [], "usage": _usage(reply)}))
                events.append(b"data: [DONE]\n\n")
        return b"".join(events)

    def failure(self, error: CorralError) -> bytes:
        return _event(error_body("", error))

    def _choice(self, reply: Body, key: str) -> Body:
        return {"index": 0, "text": reply.get("response", ""), "logprobs": None}

    def _finish_reason(self, reply: Body) -> str:
        return "length" if reply.get("done_reason") == "length" else "stop"


class ChatCompletion(Completion):
    """One answer of /v1/chat/completions."""

    _id_prefix, _whole_object, _piece_object = "chatcmpl", "chat.completion", "chat.completion.chunk"
    _calls = 0
    _begun = False

    def _choice(self, reply: Body, key: str) -> Body:
        given = reply.get("message") or {}
        message: Body = {"content": given.get("content", "")}
        if not self._begun:  # clients join the pieces of every field, the role's too
            self._begun, message["role"] = True, "assistant"
        if thinking := given.get("thinking"):
            message["reasoning"] = thinking
        if calls := given.get("tool_calls"):
            message["tool_calls"] = [self._call(call) for call in calls]
        choice = {"index": 0, key: message}
        if logprobs := reply.get("logprobs"):
            choice["logprobs"] = {"content": [{"top_logprobs": []} | each for each in logprobs]}
        return choice

    def _call(self, call: Body) -> Body:
        function = call["function"]
        self._calls += 1
        return {
            "index": self._calls - 1,
            "id": str(call.get("id") or "") or f"call_{secrets.token_hex(8)}",
            "type": "function",
            "function": {"name": function["name"], "arguments": to_json(function.get("arguments") or {})},
        }

    def _finish_reason(self, reply: Body) -> str:
        return "tool_calls" if self._calls else super()._finish_reason(reply)


class Embeddings(Completion):
    def __init__(self, given: Body, model: str) -> None:
        self._model, self._packed = model, given.get("encoding_format") == "base64"

    def whole(self, line: str) -> bytes:
        reply = orjson.loads(line)
        data = [
            {"object": "embedding", "index": index, "embedding": _packed(vector) if self._packed else vector}
            for index, vector in enumerate(reply["embeddings"])
        ]
        count = reply.get("prompt_eval_count", 0)
        usage = {"prompt_tokens": count, "total_tokens": count}
        return orjson.dumps({"object": "list", "data": data, "model": self._model, "usage": usage})


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _usage(reply: Body) -> dict[str, int]:
    read, written = reply.get("prompt_eval_count", 0), reply.get("eval_count", 0)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _event(data: Any) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"
