"""The body of /v1/usage."""

from datetime import datetime
from typing import Literal

from corral.api.rest.base import Reply, Usage

SplitBy = Literal["key", "user", "agent", "day"]


class ModelUsage(Usage):
    model: str
    calls: int


class UsageSplit(Usage):
    name: str
    """A key's id, an end user, an agent or a day in UTC. It is empty for the calls that had none."""
    calls: int


class BudgetState(Reply):
    """For the present day or month, whichever days were asked for."""

    per: str
    tokens: int | None = None
    host_seconds: float | None = None
    used_tokens: int
    used_host_seconds: float
    used_share: float
    """From 1 on, it is spent."""
    renews_at: datetime


class TeamUsage(Usage):
    team: str
    calls: int = 0
    """Those that a host finished. Others add only to `host_seconds`."""
    calls_saved: int = 0
    """Those that a stored or shared answer served, a batch's reused ones included."""
    host_seconds_saved: float = 0
    models: list[ModelUsage] = []
    splits: list[UsageSplit] = []
    """With `by`."""
    budget: BudgetState | None = None


class UsageReport(Reply):
    teams: list[TeamUsage]
