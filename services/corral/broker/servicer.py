"""The broker's RPCs."""

import asyncio
import time

from corral.api.errors import CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.broker.likeness import Likeness
from corral.broker.registry import allowed, has_tag, register
from corral.broker.schemas import check_arguments
from corral.broker.sentences import first_sentence
from corral.broker.servers.pool import ServerPool
from corral.broker.skills.library import scan
from corral.broker.skills.tools import LOAD_SKILL, skill_tools
from corral.broker.tools import Arguments, Result, Tool, ToolError
from corral.common import metrics
from corral.common.config.loading import LiveConfig
from corral.common.errors import denied, not_found
from corral.common.jsontext import parse_object, to_json
from corral.common.trust import current_caller

CALLS = metrics.counter("tool_calls_total", "Tool calls, by outcome.", "tool", "outcome")
CALL_SECONDS = metrics.histogram("tool_call_seconds", "Time of a tool call.", "tool")


class BrokerServicer:
    def __init__(self, live_config: LiveConfig, pool: ServerPool, likeness: Likeness) -> None:
        self._live_config, self._pool, self._likeness = live_config, pool, likeness
        self._shelf = scan(live_config.current.skills)
        self._turns: dict[tuple[str, int], asyncio.Semaphore] = {}

    def _tools(self) -> dict[str, Tool]:
        config = self._live_config.current
        served = [tool for server in self._pool.servers.values() for tool in server.tools]
        team = config.teams.get(current_caller().team)
        return allowed(register(skill_tools(self._shelf), served, config.tools), team.tools if team else None)

    async def Equip(self, request: pb.EquipRequest) -> pb.EquipResponse:
        tools, response = self._tools(), pb.EquipResponse()
        for tool in tools.values():
            if has_tag(tool.tags, request.tags) and tool.useful_for(request.input):
                response.tools.append(_describe(tool))
        if request.skill:
            if request.skill not in self._shelf.skills:
                raise not_found(f"There is no skill '{request.skill}'; `corral skills` lists them.")
            response.instructions = self._shelf.skills[request.skill].body
        others = [skill for skill in self._shelf.skills.values() if skill.name != request.skill]
        if others and LOAD_SKILL in tools:
            response.tools.append(_describe(tools[LOAD_SKILL]))
            for skill in others:
                response.skills.add(name=skill.name, description=first_sentence(skill.description))
        for server in self._pool.servers.values():
            if server.error and has_tag(server.config.tags, request.tags):
                response.warnings.append(f"The MCP server '{server.name}' is down: {server.error}")
        for file, cause in self._shelf.unusable.items():
            response.warnings.append(f"The skill in '{file.parent.name}' was not loaded: {cause}")
        if len(response.tools) > self._live_config.current.agent.max_tools:
            await self._add_likeness(request.input, response)
        return response

    async def _add_likeness(self, text: str, response: pb.EquipResponse) -> None:
        descriptions = [f"{tool.name.replace('_', ' ')}: {tool.description}" for tool in response.tools]
        try:
            cosines = await self._likeness.between(text, descriptions)
        except CorralError as error:
            response.warnings.append(f"The tools were chosen by keywords alone: {error.message}")
            return
        for tool, cosine in zip(response.tools, cosines or (), strict=False):
            tool.likeness = cosine

    async def CallTool(self, request: pb.CallToolRequest) -> pb.CallToolResponse:
        if not (tool := self._tools().get(request.name)):
            raise not_found(f"There is no tool '{request.name}'; `corral tools` lists them.")
        caller = current_caller()
        if tool.needs_approval and not (caller.service and caller.run_id):  # the edge is a service too
            raise denied(f"'{tool.name}' needs approval, so only a run may call it; use `corral run`.")
        arguments, started = parse_object(request.arguments_json or "{}", "arguments"), time.monotonic()
        try:
            check_arguments(tool.schema, arguments)
            result = await asyncio.wait_for(self._run_in_turn(tool, arguments), tool.timeout_seconds)
        except ToolError as error:
            result = Result(str(error), is_error=True)
        except TimeoutError:
            result = Result(f"{tool.name} gave no result within {tool.timeout_seconds:g} s.", is_error=True)
        CALLS.labels(tool.name, "error" if result.is_error else "ok").inc()
        CALL_SECONDS.labels(tool.name).observe(time.monotonic() - started)
        return pb.CallToolResponse(text=result.text, is_error=result.is_error, images=result.images)

    async def _run_in_turn(self, tool: Tool, arguments: Arguments) -> Result:
        most = tool.max_concurrent_calls
        async with self._turns.setdefault((tool.name, most), asyncio.Semaphore(most)):
            return await tool.run(arguments)

    async def ListTools(self, request: pb.ListToolsRequest) -> pb.ListToolsResponse:
        tools = [tool for tool in self._tools().values() if has_tag(tool.tags, request.tags)]
        return pb.ListToolsResponse(tools=map(_describe, tools))

    async def ListServers(self, request: pb.ListServersRequest) -> pb.ListServersResponse:
        return pb.ListServersResponse(
            servers=[
                pb.McpServer(name=server.name, healthy=not server.error, error=server.error)
                for server in self._pool.servers.values()
            ]
        )

    async def ListSkills(self, request: pb.ListSkillsRequest) -> pb.ListSkillsResponse:
        return pb.ListSkillsResponse(
            skills=[
                pb.Skill(name=skill.name, description=first_sentence(skill.description))
                for skill in self._shelf.skills.values()
            ]
        )


def _describe(tool: Tool) -> pb.Tool:
    return pb.Tool(
        name=tool.name,
        description=first_sentence(tool.description),
        parameters_json=to_json(tool.schema),
        input_schema_json=to_json(tool.schema),
        tags=tool.tags,
        source=tool.source,
        read_only=tool.read_only,
        idempotent=tool.idempotent or tool.read_only,
        keep_results=tool.keep_results,
        needs_approval=tool.needs_approval,
    )
