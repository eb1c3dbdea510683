"""The bodies of /v1/agents."""

from datetime import datetime
from typing import Any

from pydantic import ConfigDict, model_validator

from corral.api.agents import AgentSettings
from corral.api.rest.base import Reply, Request, examples


class Agent(AgentSettings):
    """One version of an agent."""

    model_config = ConfigDict(extra="ignore")

    name: str
    version: int
    in_config: bool
    """The operator has declared it, and only the config can change it."""
    created_at: datetime


class AgentRequest(AgentSettings, Request):
    model_config = examples(
        {"description": "Does sums.", "instructions": "Answer in one sentence.", "tools": ["calculate"]}
    )

    @model_validator(mode="before")
    @classmethod
    def _take_back_what_was_read(cls, given: Any) -> Any:
        """So that the answer to a GET can be edited and PUT."""
        if not isinstance(given, dict):
            return given
        read_only = Agent.model_fields.keys() - cls.model_fields.keys()
        return {key: value for key, value in given.items() if key not in read_only}


class RestoreRequest(Request):
    model_config = examples({"version": 1})

    version: int


class AgentList(Reply):
    agents: list[Agent]


class VersionPage(Reply):
    versions: list[Agent]
    """Newest first."""
    next_page_token: str
    """Empty on the last page."""
