"""The lines of an Ollama chat answer, for those who make an answer up from parts."""

from datetime import UTC, datetime
from typing import Any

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
