"""The config file. Each module holds the top-level keys of one concern."""

from typing import Any

from pydantic import ConfigDict

from corral.common.config.agent import RunSettings
from corral.common.config.fleet import FleetSettings
from corral.common.config.schedules import ScheduledSettings
from corral.common.config.tools import ToolSettings


class Config(ToolSettings, RunSettings, FleetSettings, ScheduledSettings):
    """corral's configuration. Every key is optional."""

    model_config = ConfigDict(title="corral")


def published_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
