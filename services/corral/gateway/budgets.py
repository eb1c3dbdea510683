"""What each team has spent of its budget.

The elected replica learns of every call as its slot is given back, so its count is exact, and it alone
refuses. The usage table lags by a second. It restores the count after a restart, and only ever raises it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlmodel import Session

from corral.api.errors import Code, CorralError
from corral.api.v1.calls_pb2 import BudgetState
from corral.common import metrics
from corral.common.config.loading import LiveConfig
from corral.common.config.server import Budget
from corral.common.database import Database
from corral.gateway.usage import USAGE

BUDGET_SPENT = "budget_spent"


@dataclass(slots=True)
class Spent:
    tokens: int = 0
    host_seconds: float = 0


def renewal(budget: Budget, today: date) -> datetime:
    day = (
        today + timedelta(days=1)
        if budget.per == "day"
        else (today.replace(day=28) + timedelta(4)).replace(day=1)
    )
    return datetime.combine(day, time(), UTC)


def share_used(budget: Budget, spent: Spent) -> float:
    """Of whichever limit is nearer."""
    pairs = (spent.tokens, budget.tokens), (spent.host_seconds, budget.host_seconds)
    return max(used / limit if limit else 1 for used, limit in pairs if limit is not None)


class Budgets:
    def __init__(
        self, live_config: LiveConfig, now: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self._live_config, self._now = live_config, now
        self._today = now().date()
        self._spent = {per: defaultdict[str, Spent](Spent) for per in ("day", "month")}
        """Also of teams without a budget, since the config may give them one at any time."""

    def _periods(self) -> dict[str, defaultdict[str, Spent]]:
        if (today := self._now().date()) > self._today:
            self._spent["day"].clear()
            if today.replace(day=1) > self._today:
                self._spent["month"].clear()
            self._today = today
        return self._spent

    def spend(self, team: str, tokens: int, host_seconds: float) -> None:
        for by_team in self._periods().values():
            spent = by_team[team]
            spent.tokens += tokens
            spent.host_seconds += host_seconds

    def is_spent(self, team: str) -> bool:
        budget = self._live_config.current.team(team).budget
        return budget is not None and share_used(budget, self._periods()[budget.per][team]) >= 1

    def refusal(self, team: str) -> CorralError:
        """For a team whose budget is spent. Its message stays the same, since a batch shows each new one."""
        budget = self._live_config.current.team(team).budget
        assert budget is not None
        metrics.REFUSALS.labels(team, BUDGET_SPENT).inc()
        has_tokens = budget.tokens is None or self._spent[budget.per][team].tokens < budget.tokens
        limit = f"{budget.host_seconds:,.10g} host seconds" if has_tokens else f"{budget.tokens:,} tokens"
        renews_at = renewal(budget, self._today)
        seconds = max(math.ceil((renews_at - self._now()).total_seconds()), 1)
        cause = f"Team '{team}' has spent its budget of {limit} a {budget.per}"
        message = f"{cause}; it renews at {renews_at:%Y-%m-%d %H:%M} UTC, or an admin can raise it."
        return CorralError(
            Code.RESOURCE_EXHAUSTED, message, {"reason": BUDGET_SPENT, "retry-after": str(seconds)}
        )

    def states(self) -> Iterator[BudgetState]:
        for name, team in self._live_config.current.teams.items():
            if budget := team.budget:
                spent = self._periods()[budget.per][name]
                state = BudgetState(
                    team=name,
                    **budget.model_dump(),
                    used_tokens=spent.tokens,
                    used_host_seconds=spent.host_seconds,
                    used_share=share_used(budget, spent),
                )
                state.renews_at.FromDatetime(renewal(budget, self._today))
                yield state

    async def read_usage(self, database: Database) -> None:
        periods, today = self._periods(), self._today
        stored = await database.read(_spent_in_periods, today)
        if today == self._today:
            for per, team, tokens, host_seconds in stored:
                spent = periods[per][team]
                spent.tokens, spent.host_seconds = (
                    max(spent.tokens, tokens),
                    max(spent.host_seconds, host_seconds),
                )


def _spent_in_periods(session: Session, today: date) -> list[tuple[str, str, int, float]]:
    tokens = sa.func.sum(USAGE.c.prompt_tokens + USAGE.c.output_tokens)
    sums = sa.select(USAGE.c.team, tokens, sa.func.sum(USAGE.c.host_seconds)).group_by(USAGE.c.team)
    return [
        (per, team, int(tokens), host_seconds)
        for per, first in (("day", today), ("month", today.replace(day=1)))
        for team, tokens, host_seconds in session.connection().execute(
            sums.where(USAGE.c.day.between(first, today))
        )
    ]


class BudgetGauge(Collector):
    def __init__(self, budgets: Budgets, is_elected: Callable[[], bool]) -> None:
        self._budgets, self._is_elected = budgets, is_elected

    def collect(self) -> Iterator[Metric]:
        if self._is_elected():
            meaning = "The part of its budget that a team has spent. From 1 on, it is refused."
            gauge = GaugeMetricFamily("corral_budget_used_ratio", meaning, labels=["team"])
            for state in self._budgets.states():
                gauge.add_metric([state.team], state.used_share)
            yield gauge
