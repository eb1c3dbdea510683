"""How long a prompt is. Ollama cannot say beforehand, so our own measure is scaled by its past counts."""

import re
from collections.abc import Iterable
from typing import Any

from corral.agent.records import Said
from corral.common.jsontext import to_json

# Tokenizers agree on little, but they all spend more on digits, signs and other scripts than on English.
_UNIT = re.compile(r"[A-Za-z]{1,5}|\S|\n")
PER_MESSAGE = 5
_PER_IMAGE = 600
_UNCALIBRATED = 1.2
_MARGIN = 1.05


def size_of(text: str) -> int:
    return _UNIT.subn("", text)[1]


def clip(text: str, size: int) -> str:
    """The longest start of the text that has at most this size."""
    for count, unit in enumerate(_UNIT.finditer(text)):
        if count >= size:
            return text[: unit.start()].rstrip()
    return text


def size_of_prompt(body: dict[str, Any]) -> int:
    size = size_of(to_json(body["tools"])) if "tools" in body else 0
    for message in body["messages"]:
        size += PER_MESSAGE + size_of(message["content"]) + _PER_IMAGE * len(message.get("images", ()))
        size += size_of(to_json(message["tool_calls"])) if "tool_calls" in message else 0
    return size


def room_for_prompt(num_ctx: int, earlier: Iterable[Said]) -> int:
    """The size that a prompt may have, with space left for the reply. `earlier` are this model's replies."""
    counted = [said for said in earlier if said.prompt_size and said.usage.prompt_tokens]
    tokens_per_unit = _UNCALIBRATED
    if counted:
        # In a short prompt the template's own words weigh too much.
        longest = max(counted, key=lambda said: said.prompt_size)
        measured = longest.usage.prompt_tokens / longest.prompt_size * _MARGIN
        trusted = longest.usage.prompt_tokens > num_ctx / 8
        tokens_per_unit = max(measured, 0.5) if trusted else _UNCALIBRATED
    return int((num_ctx - min(num_ctx // 4, 2048)) / tokens_per_unit)
