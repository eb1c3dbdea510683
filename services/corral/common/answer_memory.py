"""Counts the buffered part of a model's answer against its request's share of memory."""

from corral.common.request_memory import holds_answer

_STEP_BYTES = 1 << 18  # memory is reserved in steps, so that most tokens cost only an addition
_COPIES = 4  # as bytes, parsed, as text, and in a message


class AnswerMemory:
    """`keep` and `await_line` raise RESOURCE_EXHAUSTED once the team's share is full."""

    __slots__ = ("_kept", "_steps", "_unfinished")

    def __init__(self) -> None:
        self._kept = self._unfinished = self._steps = 0

    def keep(self, more: int) -> None:
        self._kept += more
        self._reserve()

    def release(self) -> None:
        """All that was kept has been passed on, or dropped."""
        self._kept = 0
        self._reserve()

    def await_line(self, size: int) -> None:
        """Counts the `size` bytes that have arrived of an unfinished line."""
        self._unfinished = size
        self._reserve()

    def _reserve(self) -> None:
        if (steps := (self._kept + self._unfinished) // _STEP_BYTES) != self._steps:
            holds_answer(steps * _STEP_BYTES * _COPIES)
            self._steps = steps
