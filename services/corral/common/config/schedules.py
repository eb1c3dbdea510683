"""Jobs that start runs, and where their results may go."""

from base64 import b64decode
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from corral.api.schedules import NAME_PATTERN, ScheduleSettings
from corral.api.sections import Section
from corral.common.config.agent import flaw_in_output_schema
from corral.common.config.policy import HttpUrl, Variables
from corral.common.config.server import DEFAULT_TEAM, ServerSettings

_BASE64_MARK = "whsec_"


class Webhook(Section):
    allow_lists = ("teams",)

    url: HttpUrl
    """Where a run is posted when it ends."""
    secret: str = Field(min_length=16)
    """Signs each request, as Standard Webhooks does. After `whsec_` it is base64."""
    headers: Variables = {}
    """Sent with every delivery."""
    teams: list[str] | None = None
    """The teams whose schedules and runs may name it. Absent allows all."""

    @property
    def key(self) -> bytes:
        if self.secret.startswith(_BASE64_MARK):
            return b64decode(self.secret.removeprefix(_BASE64_MARK) + "==")
        return self.secret.encode()

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        try:
            _ = self.key
        except ValueError:
            raise ValueError(f"secret: what follows `{_BASE64_MARK}` must be base64") from None
        return self


class ConfiguredSchedule(ScheduleSettings):
    team: str = DEFAULT_TEAM
    """Whose runs they are. Needed when there are `teams`."""


class ScheduledSettings(ServerSettings):
    schedules: dict[Annotated[str, StringConstraints(pattern=NAME_PATTERN)], ConfiguredSchedule] = {}
    """Runs by the clock, by name."""
    webhooks: dict[str, Webhook] = {}
    """Where background runs may be delivered, by name."""

    def has_team(self, team: str) -> bool:
        return team in (self.teams or (DEFAULT_TEAM,))

    def webhook_for(self, team: str, name: str) -> Webhook | None:
        hook = self.webhooks.get(name)
        return hook if hook and (hook.teams is None or team in hook.teams) else None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, schedule in self.schedules.items():
            if not self.has_team(schedule.team):
                raise ValueError(f"schedules.{name}: set `team` to one of `teams`")
            if schedule.webhook and not self.webhook_for(schedule.team, schedule.webhook):
                raise ValueError(f"schedules.{name}: its team has no '{schedule.webhook}' under `webhooks`")
            if flaw := flaw_in_output_schema(schedule):
                raise ValueError(f"schedules.{name}: {flaw}")
        return self
