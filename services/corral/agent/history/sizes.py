"""Fits texts to a size, and scales sizes to tokens by a model's past counts."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

from corral.agent.state.records import ModelReply
from corral.inference.prompt_size import TOKENS_PER_UNIT, UNIT

_LEAST_BELIEVABLE = 0.5  # some hosts count only what their cache lacked
_MARGIN = 1.05
_RECENT_COUNTS = 4


def clip(text: str, size: int) -> str:
    """The longest start of the text that has at most this size."""
    for count, unit in enumerate(UNIT.finditer(text)):
        if count >= size:
            return text[: unit.start()].rstrip()
    return text


def tokens_per_unit(num_ctx: int, replies: Iterable[ModelReply]) -> float:
    """How many tokens this model makes of one unit of `size_of`, going by its replies, oldest first.

    Short prompts are left out, because the chat template's own tokens would skew their ratio.
    """
    counted = [
        reply.usage.prompt_tokens / reply.prompt_size
        for reply in replies
        if reply.prompt_size and reply.usage.prompt_tokens > min(num_ctx / 8, 1000)
    ]
    return max(*counted[-_RECENT_COUNTS:], _LEAST_BELIEVABLE) * _MARGIN if counted else TOKENS_PER_UNIT


def largest(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest size up to `limit` that fits, or -1."""
    return bisect_left(range(limit + 1), True, key=lambda size: not fits(size)) - 1
