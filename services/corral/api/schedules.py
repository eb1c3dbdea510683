"""A schedule's settings, in the config and in the API alike."""

from functools import cache
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from corral.api.cron import check_cron
from corral.api.tasks import TaskSettings

NAME_PATTERN = r"^\w[\w.-]{0,63}$"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _check_zone(written: str) -> str:
    if not (zone := _zones().get(written.strip().lower())):
        raise ValueError("expected an IANA name, such as Europe/Paris")
    return zone


class ScheduleSettings(TaskSettings):
    """Has either `cron` or `every_seconds`."""

    input: Annotated[str, StringConstraints(pattern=r"\S")] = Field()
    """The prompt of each run."""
    cron: Annotated[str, StringConstraints(max_length=500), AfterValidator(check_cron)] | None = None
    """Five fields, such as `0 9 * * mon-fri`."""
    timezone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    """Of `cron`."""
    every_seconds: float | None = Field(None, ge=1, le=366 * 86_400)
    """In place of `cron`."""
    overlap: Literal["skip", "allow"] = "skip"
    """What a tick does while an earlier run of this schedule has not ended."""
    missed: Literal["once", "skip"] = "once"
    """What becomes of ticks that fell while no server ran: one run for them all, or none."""

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if (self.cron is None) == (self.every_seconds is None):
            raise ValueError("give it either `cron` or `every_seconds`")
        return self
