"""Holds a team's direct tool calls to its limits. A run's calls are paced by its model calls."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from corral.api.errors import Code, CorralError
from corral.common.config.server import Team


class TeamLimits:
    def __init__(self) -> None:
        self._under_way: Counter[str] = Counter()
        self._paid_off_at: dict[str, float] = {}
        """By team: when its rate will have made up for the calls so far."""

    @contextmanager
    def admitted(self, name: str, team: Team, now: float) -> Iterator[None]:
        if self._under_way[name] >= (team.max_concurrent_calls or math.inf):
            raise _refusal(name, f"{team.max_concurrent_calls} tool calls at once", "max_concurrent_calls", 1)
        if rate := team.calls_per_minute:
            paid_off_at = max(self._paid_off_at.get(name, now), now) + 60 / rate
            if (early := round(paid_off_at - now - 60, 6)) > 0:
                raise _refusal(name, f"{rate:g} tool calls a minute", "calls_per_minute", math.ceil(early))
            self._paid_off_at[name] = paid_off_at
        self._under_way[name] += 1
        try:
            yield
        finally:
            self._under_way[name] -= 1


def _refusal(team: str, limit: str, key: str, seconds: int) -> CorralError:
    message = f"Team '{team}' is at its limit of {limit}; retry in {seconds} s, or raise its `{key}`."
    return CorralError(
        Code.RESOURCE_EXHAUSTED, message, {"reason": "rate_limit", "retry-after": str(seconds)}
    )
