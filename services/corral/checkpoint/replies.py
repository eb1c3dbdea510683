"""Puts a host's reply together from its lines."""

from typing import Any

import orjson

from corral.api.v1.checkpoint_pb2 import Delta
from corral.api.v1.common_pb2 import Usage
from corral.common.replies import merged, parse_lines

OVERFLOW = "context_overflow"
"""The `done_reason` of a stored attempt that did not fit the window."""


class Reply:
    def __init__(self) -> None:
        self._replies: list[dict[str, Any]] = []

    def add(self, lines: str) -> Delta:
        """Takes in some lines, and returns the text that they add."""
        self._replies += (added := parse_lines(lines))
        message = merged(added).get("message", {})
        return Delta(content=message.get("content", ""), thinking=message.get("thinking", ""))

    @property
    def _last(self) -> dict[str, Any]:
        return self._replies[-1] if self._replies else {}

    @property
    def done_reason(self) -> str:
        return str(self._last.get("done_reason") or "stop")

    @property
    def usage(self) -> Usage:
        return Usage(
            prompt_tokens=self._last.get("prompt_eval_count", 0),
            output_tokens=self._last.get("eval_count", 0),
            host_seconds=self._last.get("total_duration", 0) / 1e9,
        )

    @property
    def message_json(self) -> str:
        whole = merged(self._replies)
        given = whole.get("message", {})
        extras = {
            "thinking": given.get("thinking"),
            "tool_calls": [_without_chance(call) for call in given.get("tool_calls") or ()],
            "logprobs": whole.get("logprobs"),
        }
        message = {"role": "assistant", "content": given.get("content", "")}
        return orjson.dumps(message | {key: value for key, value in extras.items() if value}).decode()


def _without_chance(call: dict[str, Any]) -> dict[str, Any]:
    """Ollama makes up ids and shuffles arguments, and either would change the next turn's key."""
    function = call.get("function") or {}
    arguments = orjson.loads(orjson.dumps(function.get("arguments") or {}, option=orjson.OPT_SORT_KEYS))
    return {"function": {"name": function.get("name", ""), "arguments": arguments}}
