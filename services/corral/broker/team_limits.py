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
        self._caught_up_at: dict[str, float] = {}
        """By team: when the calls so far would end if they were evenly spaced at its rate, as in GCRA."""

    @contextmanager
    def admitted(self, name: str, team: Team, now: float) -> Iterator[None]:
        if self._under_way[name] >= (team.max_concurrent_calls or math.inf):
            raise _refusal(name, f"{team.max_concurrent_calls} tool calls at once", "max_concurrent_calls", 1)
        if rate := team.calls_per_minute:
            caught_up_at = max(self._caught_up_at.get(name, now), now) + 60 / rate
            if (early := round(caught_up_at - now - 60, 6)) > 0:
                raise _refusal(name, f"{rate:g} tool calls a minute", "calls_per_minute", math.ceil(early))
            self._caught_up_at[name] = caught_up_at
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
