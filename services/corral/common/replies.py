"""The lines of an Ollama answer: put together into one, or made up from parts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import orjson

from corral.common.jsontext import to_json


def chat_line(model: str, message: dict[str, Any], **ending: Any) -> str:
    """With `ending`, which holds `done_reason` and the counts, it is the last line."""
    line = {
        "model": model,
        "created_at": datetime.now(UTC),
        "message": {"role": "assistant", "content": "", **{key: v for key, v in message.items() if v}},
        "done": bool(ending),
    }
    return to_json(line | ending) + "\n"


def parse_lines(lines: str) -> list[dict[str, Any]]:
    return [orjson.loads(line) for line in lines.split("\n") if line]  # `splitlines` would split at U+2028


def merged(replies: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A streamed answer as the one object that the host would have sent unstreamed."""
    whole = _joined(replies, "response", "thinking", "logprobs")
    if messages := [reply["message"] for reply in replies if reply.get("message")]:
        whole["message"] = _joined(messages, "content", "thinking", "tool_calls")
    return whole


def _joined(parts: Sequence[dict[str, Any]], *fields: str) -> dict[str, Any]:
    whole = dict(parts[-1]) if parts else {}
    for field in fields:
        if values := [part[field] for part in parts if part.get(field)]:
            is_text = isinstance(values[0], str)
            whole[field] = "".join(values) if is_text else [item for value in values for item in value]
    return whole
