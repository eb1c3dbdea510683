"""The agent service's RPCs for agents."""

from collections.abc import Mapping, Sequence

from corral.agent.definitions import store
from corral.agent.definitions.directory import AgentDirectory, no_agent
from corral.agent.definitions.expectations import expect_a_model, expect_in_scope, expect_sound_schemas
from corral.agent.definitions.store import AgentVersion
from corral.api.agents import MOST_LEVELS, AgentSettings, check_agent_name, problem_below
from corral.api.v1 import agent_pb2 as pb
from corral.common.errors import conflict, invalid, too_large
from corral.common.messages import message_of, read_message
from corral.common.paging import page_size
from corral.common.runtime import Runtime
from corral.common.trust import current_caller

_IN_CONFIG = "The agent '{}' is in the config; change it there."
_MOST_CHARS = 64_000
_AFTER_ALL_VERSIONS = "999999999"


class AgentRpcs:
    _runtime: Runtime
    _directory: AgentDirectory

    async def ListAgents(self, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
        return pb.ListAgentsResponse(agents=map(_view, await self._directory.of_team(current_caller().team)))

    async def GetAgent(self, request: pb.GetAgentRequest) -> pb.GetAgentResponse:
        return pb.GetAgentResponse(
            agent=_view(await self._directory.get(current_caller().team, request.name))
        )

    async def PutAgent(self, request: pb.PutAgentRequest) -> pb.PutAgentResponse:
        settings = read_message(AgentSettings, request.settings)
        if request.validate_only:
            await self._check(request.name, settings)
            return pb.PutAgentResponse()
        return pb.PutAgentResponse(agent=_view(await self._put(request.name, settings)))

    async def RestoreAgent(self, request: pb.RestoreAgentRequest) -> pb.RestoreAgentResponse:
        earlier = await self._directory.get(current_caller().team, f"{request.name}@{request.version}")
        return pb.RestoreAgentResponse(agent=_view(await self._put(earlier.name, earlier.settings)))

    async def DeleteAgent(self, request: pb.DeleteAgentRequest) -> pb.DeleteAgentResponse:
        team, name, database = current_caller().team, request.name, self._runtime.database
        own = await database.read(store.newest, team)
        is_configured = name in self._runtime.config.agents_for(team)
        if name not in own:
            raise conflict(_IN_CONFIG.format(name)) if is_configured else no_agent(name)
        users = [each.name for each in own.values() if name in (each.settings.agents or ())]
        if users and not is_configured:
            raise conflict(
                f"The agent '{users[0]}' hands tasks to '{name}'; take it out of its `agents` first."
            )
        await database.write(store.remove, team, name)
        return pb.DeleteAgentResponse()

    async def ListAgentVersions(self, request: pb.ListAgentVersionsRequest) -> pb.ListAgentVersionsResponse:
        team, size = current_caller().team, page_size(request.page_size)
        agent, before = (
            await self._directory.get(team, request.name),
            request.page_token or _AFTER_ALL_VERSIONS,
        )
        if not (before.isdecimal() and len(before) <= len(_AFTER_ALL_VERSIONS)):
            raise invalid("The `page_token` is not one of this list's.")
        found = await self._runtime.database.read(store.versions, team, agent, int(before), size + 1)
        token = str(found[size - 1].number) if len(found) > size else ""
        return pb.ListAgentVersionsResponse(versions=map(_view, found[:size]), next_page_token=token)

    async def _put(self, name: str, settings: AgentSettings) -> AgentVersion:
        await self._check(name, settings)
        return await self._runtime.database.write(store.put, current_caller().team, name, settings)

    async def _check(self, name: str, settings: AgentSettings) -> None:
        team = current_caller().team
        try:
            check_agent_name(name)
        except ValueError as error:
            raise invalid(f"name: {error}.") from error
        if name in self._runtime.config.agents_for(team):
            raise conflict(_IN_CONFIG.format(name))
        if len(settings.model_dump_json(exclude_defaults=True)) > _MOST_CHARS:
            raise too_large(
                f"The agent has over {_MOST_CHARS:,} characters; move some to a skill or a collection."
            )
        await self._expect_sound_graph(team, name, settings)
        await expect_sound_schemas(settings.output_schema, ())
        await expect_in_scope(settings, None, self._runtime)
        await expect_a_model(settings.model, self._runtime, patient=True)

    async def _expect_sound_graph(self, team: str, name: str, settings: AgentSettings) -> None:
        """Refuses sub-agents that do not exist, form a cycle, or nest too deeply under this agent or one
        above it.
        """
        if not settings.agents:
            return
        below = {each.name: each.settings.agents or [] for each in await self._directory.of_team(team)}
        below[name] = own = settings.agents

        def agents_of(other: str) -> list[str] | None:
            # Another agent's missing sub-agent is not this one's fault.
            return below.get(other, None if other in own else [])

        if problem := problem_below(name, agents_of) or problem_below(
            _farthest_above(name, below), agents_of
        ):
            raise invalid(f"agents: {problem}.")


def _farthest_above(name: str, below: Mapping[str, Sequence[str]]) -> str:
    """The agent at the top of the longest chain that hands tasks down to `name`."""
    level = {name}
    for _ in range(MOST_LEVELS):
        level = {other for other, names in below.items() if level.intersection(names)} or level
    return min(level)


def _view(version: AgentVersion) -> pb.Agent:
    about = {"name": version.name, "version": version.number, "in_config": version.in_config}
    view = message_of(pb.Agent, version.settings.model_dump(exclude_none=True) | about)
    view.created_at.FromDatetime(version.created_at)
    return view
