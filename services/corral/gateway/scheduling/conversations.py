"""Recognises a conversation from one turn to the next."""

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
    """The last turn of each recent conversation. A team finds only its own, or it could test for a prompt."""

    def __init__(self) -> None:
        self._turns: OrderedDict[tuple[str, int], CachedPrompt] = OrderedDict()

    def remember(self, team: str, turn: CachedPrompt) -> None:
        for mark in turn.marks[:2]:  # the second finds it when its last message is replaced
            self._turns[team, mark] = turn
        while len(self._turns) > _REMEMBERED_MARKS:
            self._turns.popitem(last=False)

    def claim(self, team: str, marks: tuple[int, ...]) -> CachedPrompt | None:
        """The turn that these messages go on from. Only one call gets it, as only one slot has it."""
        turn = next((self._turns[team, mark] for mark in marks if (team, mark) in self._turns), None)
        if turn:
            for mark in turn.marks[:2]:
                if self._turns.get((team, mark)) is turn:
                    del self._turns[team, mark]
        return turn
