"""The body of /v1/usage."""

from corral.api.rest.base import Reply, Usage


class ModelUsage(Usage):
    model: str
    calls: int


class TeamUsage(Usage):
    team: str
    calls: int = 0
    """Those that a host finished. Others add only to `host_seconds`."""
    calls_saved: int = 0
    """Those that a stored or shared answer served."""
    host_seconds_saved: float = 0
    models: list[ModelUsage] = []


class UsageReport(Reply):
    teams: list[TeamUsage]
