"""How long a prompt is. Ollama cannot say beforehand, so our own measure is scaled by its past counts."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable

from corral.agent.records import Said
from corral.api.chat import Chat, Image, ToolCall
from corral.common.jsontext import to_json

# Tokenizers agree on little, but they all spend more on digits, signs and other scripts than on English.
_UNIT = re.compile(r"[A-Za-z]{1,5}|\S|\s{2,16}|\n")
_PER_MESSAGE = 5
_PER_TOOL, _PER_CALL = 34, 17  # the JSON that a template puts around each
_PER_IMAGE = 600
_UNCALIBRATED = 1.2
_LEAST_BELIEVABLE = 0.5  # some hosts count only what their cache lacked
_MARGIN = 1.05
_RECENT_COUNTS = 4


def size_of(text: str) -> int:
    return _UNIT.subn("", text)[1]


def clip(text: str, size: int) -> str:
    """The longest start of the text that has at most this size."""
    for count, unit in enumerate(_UNIT.finditer(text)):
        if count >= size:
            return text[: unit.start()].rstrip()
    return text


def size_of_prompt(chat: Chat) -> int:
    size = sum(_PER_TOOL + size_of(to_json([t.name, t.description, t.parameters])) for t in chat.tools)
    for message in chat.messages:
        size += _PER_MESSAGE + size_of(message.text) + _PER_IMAGE * len(message.all(Image))
        size += sum(_PER_CALL + size_of(to_json([c.name, c.arguments])) for c in message.all(ToolCall))
    return size


def tokens_per_unit(num_ctx: int, replies: Iterable[Said]) -> float:
    """From one model's replies, oldest first. In a short prompt the template's own words weigh too much."""
    counted = [
        said.usage.prompt_tokens / said.prompt_size
        for said in replies
        if said.prompt_size and said.usage.prompt_tokens > min(num_ctx / 8, 1000)
    ]
    return max(*counted[-_RECENT_COUNTS:], _LEAST_BELIEVABLE) * _MARGIN if counted else _UNCALIBRATED


def largest(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest size up to `limit` that fits, or -1."""
    return bisect_left(range(limit + 1), True, key=lambda size: not fits(size)) - 1
