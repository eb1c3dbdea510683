"""Shares the calls that one tool may run at once among the teams."""

import asyncio
import itertools
from collections import Counter, deque


class ToolSlots:
    """A free slot goes to the waiting team that holds the fewest, and then to the one served longest ago."""

    def __init__(self, most: int, *, is_shared: bool) -> None:
        """Where teams share the tool, the last free slot is kept for a team that holds none."""
        self._most, self._kept_free = most, int(is_shared)
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Event]] = {}
        self._served_at: dict[str, int] = {}
        self._clock = itertools.count(1)

    async def take(self, team: str) -> None:
        granted = asyncio.Event()
        self._waiting.setdefault(team, deque()).append(granted)
        self._grant()
        try:
            await granted.wait()
        except asyncio.CancelledError:
            if granted.is_set():
                self.give_back(team)
            else:
                self._waiting[team].remove(granted)
            raise

    def give_back(self, team: str) -> None:
        self._held[team] -= 1
        self._grant()

    def _grant(self) -> None:
        while waiting := [team for team, queue in self._waiting.items() if queue]:
            team = min(waiting, key=lambda name: (self._held[name], self._served_at.get(name, 0)))
            if self._most - self._held.total() <= (self._kept_free if self._held[team] else 0):
                return
            self._held[team] += 1
            self._served_at[team] = next(self._clock)
            self._waiting[team].popleft().set()
