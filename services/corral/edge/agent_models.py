"""`agent/NAME` and `auto`, as clients name them and find them among the models."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from corral.api.agents import AGENT_PREFIX, AUTO
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.common.names import canonical_model
from corral.common.peers import Peers

CAPABILITIES = ("completion", "tools", "thinking", "vision")
"""What every agent is listed with. Its progress comes as thinking; vision is checked once it is routed."""

_LISTING_SECONDS = 2


class VirtualModel(NamedTuple):
    name: str
    description: str
    created_at: datetime = datetime.fromtimestamp(0, UTC)
    version: int = 0

    @property
    def digest(self) -> str:
        """A made-up digest, since Ollama's clients expect every model to have one."""
        return hashlib.sha256(f"{self.name}@{self.version}".encode()).hexdigest()


def is_auto(model: str) -> bool:
    return canonical_model(model) == f"{AUTO}:latest"


def agent_named(model: str) -> str:
    """The NAME in `agent/NAME`, or "" for any other model. Ollama's clients may add `:latest`."""
    return model.removeprefix(AGENT_PREFIX).removesuffix(":latest") if model.startswith(AGENT_PREFIX) else ""


def model_name_of(agent: str) -> str:
    return AGENT_PREFIX + agent


def as_model(agent: pb.Agent) -> VirtualModel:
    created_at = agent.created_at.ToDatetime(UTC)
    return VirtualModel(model_name_of(agent.name), agent.settings.description, created_at, agent.version)


async def virtual_models(peers: Peers) -> list[VirtualModel]:
    listed = [VirtualModel(AUTO, "The model or agent that the router chooses for each message.")]
    with suppress(CorralError):  # the fleet's models work without the agent service
        listing = await peers.agent.ListAgents(pb.ListAgentsRequest(), timeout=_LISTING_SECONDS)
        listed += map(as_model, listing.agents)
    return listed
