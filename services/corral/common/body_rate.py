"""Spaces out a team's large bodies. Parsing one holds the event loop, which all teams share."""

import asyncio
import time
from collections.abc import Callable

# At these rates, a team's bodies take about a fifth of a core.
_BYTES_PER_SECOND, _VALUES_PER_SECOND = 12 << 20, 1_000_000
_SMALL_BYTES = 64 << 10


class BodyRate:
    def __init__(self, has_teams: Callable[[], bool] = lambda: True) -> None:
        self._has_teams = has_teams
        self._free_at: dict[str, float] = {}

    async def wait(self, team: str, size: int) -> None:
        if seconds := self.charge(team, size, size / _BYTES_PER_SECOND, time.monotonic()):
            await asyncio.sleep(seconds)

    def count_values(self, team: str, size: int, values: int) -> None:
        """Charges for a body's JSON values.

        They are counted after its wait, so they delay the team's next body.
        """
        self.charge(team, size, values / _VALUES_PER_SECOND, time.monotonic())

    def charge(self, team: str, size: int, seconds: float, now: float) -> float:
        """Books `seconds` for a body, and returns how long it must wait for the team's earlier ones.

        With no teams nothing waits, since there is no other team to protect.
        """
        if size <= _SMALL_BYTES or not self._has_teams():
            return 0
        start = max(self._free_at.get(team, now), now)
        self._free_at[team] = start + seconds
        return start - now
