"""The client's calls for agents."""

from typing import Any

from corral.api.rest.agents import Agent, AgentList, AgentRequest, RestoreRequest, VersionPage
from corral.client.transport import Transport, segment


def _path(name: str) -> str:
    return f"/v1/agents/{segment(name)}"


class AgentCalls(Transport):
    async def agents(self) -> AgentList:
        return await self._call(AgentList, "GET", "/v1/agents")

    async def get_agent(self, name: str) -> Agent:
        """Its newest version, or with `NAME@VERSION` that one."""
        return await self._call(Agent, "GET", _path(name))

    async def put_agent(self, name: str, **settings: Any) -> Agent:
        """The settings are those of `corral.api.rest.agents.AgentRequest`."""
        return await self._call(Agent, "PUT", _path(name), AgentRequest(**settings))

    async def check_agent(self, name: str, **settings: Any) -> None:
        """Raises for settings that `put_agent` would refuse, and stores nothing."""
        await self._send("POST", f"{_path(name)}/check", AgentRequest(**settings))

    async def delete_agent(self, name: str) -> None:
        await self._send("DELETE", _path(name))

    async def agent_versions(self, name: str, *, page_size: int = 50, page_token: str = "") -> VersionPage:
        path = f"{_path(name)}/versions"
        return await self._call(VersionPage, "GET", path, page_size=page_size, page_token=page_token)

    async def restore_agent(self, name: str, version: int) -> Agent:
        """Makes a new version with that one's settings."""
        return await self._call(Agent, "POST", f"{_path(name)}/restore", RestoreRequest(version=version))
