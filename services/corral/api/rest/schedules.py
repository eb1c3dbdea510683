"""The bodies of /v1/schedules."""

from datetime import datetime

from pydantic import ConfigDict

from corral.api.rest.base import Reply, examples
from corral.api.schedules import ScheduleSettings


class ScheduleRequest(ScheduleSettings):
    model_config = examples(
        {"input": "Sum up yesterday's commits.", "cron": "0 9 * * mon-fri", "timezone": "Europe/Paris"}
    )


class StoredSettings(Reply):
    """As in ScheduleRequest. Those of its other fields that are set are here too."""

    model_config = ConfigDict(extra="allow")

    input: str
    cron: str | None = None
    timezone: str
    every_seconds: float | None = None
    model: str
    skill: str
    session: str
    overlap: str
    missed: str
    webhook: str


class Schedule(Reply):
    name: str
    settings: StoredSettings
    in_config: bool
    paused: bool
    next_times: list[datetime]


class ScheduleList(Reply):
    schedules: list[Schedule]


class Tick(Reply):
    at: datetime
    """When it was due."""
    outcome: str
    """`started`, `manual`, `overlapped`, `missed` or `failed`."""
    detail: str
    """Why it failed, or why the webhook's last try did."""
    run_id: str
    run_status: str | None = None
    delivery: str
    """Of the webhook: `pending`, `delivered` or `failed`. Empty when there is none."""


class TickPage(Reply):
    ticks: list[Tick]
    next_page_token: str
