"""Each team's limits on its rate of calls, and on the slots that it holds at once."""

import math
from collections import Counter
from collections.abc import Callable

from corral.common.config.server import Team
from corral.gateway.scheduling.tickets import INTERACTIVE, Want


class TeamLimits:
    def __init__(self, team_named: Callable[[str], Team]) -> None:
        self._team_named = team_named
        self._in_flight: Counter[str] = Counter()
        self._spent: dict[str, tuple[float, float]] = {}
        """By team: the calls that time had not yet given back, and when that was."""

    def seconds_until_call(self, team: str, now: float) -> float:
        if not (rate := self._team_named(team).calls_per_minute):
            return 0
        return max(self._owed(team, rate, now) + 1 - rate, 0) * 60 / rate

    def spend(self, team: str, now: float) -> None:
        if rate := self._team_named(team).calls_per_minute:
            self._spent[team] = self._owed(team, rate, now) + 1, now

    def may_start(self, want: Want, now: float) -> bool:
        team = self._team_named(want.team)
        if self._in_flight[want.team] >= (team.max_concurrent_calls or math.inf):
            return False
        if not (want.patient and (rate := team.calls_per_minute)):
            return True
        # Background work leaves half of the burst, or its team's people would be refused all the while.
        needed = 1 if want.priority == INTERACTIVE else max(rate / 2, 1)
        return rate - self._owed(want.team, rate, now) >= needed

    def start(self, want: Want, now: float) -> None:
        self._in_flight[want.team] += 1
        if want.patient:  # any other call paid when it arrived
            self.spend(want.team, now)

    def finish(self, want: Want) -> None:
        self._in_flight[want.team] -= 1

    def _owed(self, team: str, rate: float, now: float) -> float:
        spent, at = self._spent.get(team, (0, now))
        return max(min(spent, rate) - (now - at) * rate / 60, 0)
