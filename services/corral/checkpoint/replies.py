"""Puts a host's reply together from its lines."""

from typing import Any

import orjson

from corral.api.v1.checkpoint_pb2 import Delta
from corral.api.v1.common_pb2 import Usage


class Reply:
    def __init__(self) -> None:
        self._content: list[str] = []
        self._thinking: list[str] = []
        self._tool_calls: list[dict[str, Any]] = []
        self._last: dict[str, Any] = {}

    def add(self, lines: str) -> Delta:
        """Takes in some lines, and returns the text that they add."""
        known = len(self._content)
        for line in filter(None, lines.split("\n")):
            self._last = orjson.loads(line)
            message = self._last.get("message") or {}
            self._content.append(message.get("content") or "")
            self._thinking.append(message.get("thinking") or "")
            self._tool_calls += message.get("tool_calls") or ()
        return Delta(content="".join(self._content[known:]), thinking="".join(self._thinking[known:]))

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
        message: dict[str, Any] = {"role": "assistant", "content": "".join(self._content)}
        if thinking := "".join(self._thinking):
            message["thinking"] = thinking
        if self._tool_calls:
            message["tool_calls"] = [_without_chance(call) for call in self._tool_calls]
        return orjson.dumps(message).decode()


def _without_chance(call: dict[str, Any]) -> dict[str, Any]:
    """Ollama makes up ids and shuffles arguments, and either would change the next turn's key."""
    function = call.get("function") or {}
    arguments = orjson.loads(orjson.dumps(function.get("arguments") or {}, option=orjson.OPT_SORT_KEYS))
    return {"function": {"name": function.get("name", ""), "arguments": arguments}}
