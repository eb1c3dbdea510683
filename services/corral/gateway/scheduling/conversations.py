"""Recognises a conversation from one call to the next."""

import zlib
from collections import OrderedDict
from collections.abc import Iterable

from corral.gateway.scheduling.hosts import CachedPrompt

_MARKS = 16
_REMEMBERED_MARKS = 50_000


def mark_messages(model: str, messages: Iterable[tuple[object, str]]) -> tuple[int, ...]:
    """A ticket's `marks`. System messages alone make no mark: everyone shares them."""
    marks: list[int] = []
    mark = zlib.crc32(model.encode())
    for role, content in messages:
        mark = zlib.crc32(content.encode() + b"\0", mark)
        if marks or role != "system":
            marks.append(mark)
    return tuple(reversed(marks[-_MARKS:]))


class Conversations:
    """The last prompt of each recent conversation, by team, so that none can probe for another's."""

    def __init__(self) -> None:
        self._prompts: OrderedDict[tuple[str, int], CachedPrompt] = OrderedDict()

    def remember(self, team: str, prompt: CachedPrompt) -> None:
        for mark in prompt.marks[:2]:  # the second finds it when its last message is replaced
            self._prompts[team, mark] = prompt
        while len(self._prompts) > _REMEMBERED_MARKS:
            self._prompts.popitem(last=False)

    def claim(self, team: str, marks: tuple[int, ...]) -> CachedPrompt | None:
        """The prompt that these messages go on from. Only one call gets it, as only one slot has it."""
        prompt = next((self._prompts[team, mark] for mark in marks if (team, mark) in self._prompts), None)
        if prompt:
            for mark in prompt.marks[:2]:
                if self._prompts.get((team, mark)) is prompt:
                    del self._prompts[team, mark]
        return prompt
