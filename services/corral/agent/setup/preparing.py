"""Sets a run up: its agent, its model, its tools and its system prompt."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace

from corral.agent.definitions.directory import AgentDirectory
from corral.agent.definitions.expectations import scope_message
from corral.agent.definitions.narrowing import with_agent
from corral.agent.setup import files
from corral.agent.setup.models import traits_of
from corral.agent.setup.subagents import subagent_tools
from corral.agent.state.records import Passage, Route, Routed, Task, Tool
from corral.agent.state.run import Run
from corral.agent.storage import attachments
from corral.agent.turn.shortlist import FIND_TOOLS, shortlist
from corral.api.errors import Code, CorralError
from corral.api.tasks import CALLER, Function
from corral.api.v1 import broker_pb2, gateway_pb2, router_pb2
from corral.common.config.agent import AgentConfig
from corral.common.errors import invalid
from corral.common.jsontext import to_json
from corral.common.peers import Peers
from corral.common.runtime import Runtime


async def prepare(
    run: Run, earlier: Sequence[Run], runtime: Runtime, directory: AgentDirectory
) -> tuple[Task, Routed]:
    """The run's first step, and its task, which gains an agent if it had none and its category names one."""
    peers, config = runtime.peers, runtime.config
    has_images = _has_images(run, earlier)
    task, route = await _route(run, has_images, peers, directory)
    run = replace(run, task=task)
    resolved, selection, passages = await asyncio.gather(
        peers.gateway.Resolve(
            gateway_pb2.ResolveRequest(model=route.model, body_json="{}", conversation=run.session or run.id)
        ),
        _select_tools(run, route.tool_tags, peers, directory),
        passages_for(run, earlier, runtime),
    )
    if "completion" not in resolved.capabilities and "embedding" in resolved.capabilities:
        raise invalid(f"{resolved.model} makes embeddings and cannot chat; `corral models` lists the others.")
    model, tools = traits_of(resolved, config), [tool_of(tool) for tool in selection.tools]
    warnings = [*route.warnings, *selection.warnings]
    if has_images and "vision" not in model.capabilities:
        warnings.append(f"{model.name} cannot see the conversation's images.")
    elif any(each.task.image_count and not each.attached.images for each in earlier):
        warnings.append("The session's images are over `max_request_bytes`, so the oldest were left out.")
    if task.parent and task.parent.read_only:  # the parent called this agent as a read-only tool
        tools = [tool for tool in tools if tool.read_only]
    about_files, sources = "", tuple(dict.fromkeys(each.file for each in passages))
    if passages and not (about_files := files.whole_text(passages, model.num_ctx) or ""):
        warnings.append(f"The files do not fit the window of {model.name}, so it read only parts of them.")
        about_files, sources = await asyncio.to_thread(files.excerpts, passages, task.input, model.num_ctx)
        tools.append(files.SEARCH_ATTACHMENTS)
    offered = _offered(task.input, tools, config.agent)
    return task, Routed(
        route=Route(
            category=route.category,
            tool_tags=tuple(route.tool_tags),
            rung=router_pb2.Rung.Name(route.rung).removeprefix("RUNG_").lower(),
            reason=route.reason,
            agent=route.agent,
        ),
        model=model,
        system=_system_prompt(config.agent.system_prompt, task.instructions, selection, about_files),
        tools=(*tools, FIND_TOOLS) if FIND_TOOLS in offered else tuple(tools),
        offered=tuple(tool.name for tool in offered),
        skills={skill.name: skill.description for skill in selection.skills},
        sources=sources,
        warnings=tuple(warnings),
    )


def _has_images(run: Run, earlier: Sequence[Run]) -> bool:
    in_session = (each.attached.images for each in (*earlier, run))
    return any(in_session) or any(past.images for past in run.attached.history)


async def _route(
    run: Run, has_images: bool, peers: Peers, directory: AgentDirectory
) -> tuple[Task, router_pb2.Route]:
    async def route_of(task: Task) -> router_pb2.Route:
        request = router_pb2.RouteRequest(input=task.input, model=task.model or "", needs_vision=has_images)
        try:
            return (await peers.router.Route(request)).route
        except CorralError as error:  # for images from earlier runs, a model without vision will do
            if error.code is not Code.INVALID_ARGUMENT or run.attached.images or not has_images:
                raise
        request.needs_vision = False
        return (await peers.router.Route(request)).route

    task, route = run.task, await route_of(run.task)
    if task.agent:  # with an agent named, the category chooses only the model
        route.agent, route.tool_tags[:] = "", []
    elif route.agent and not (agent := (await directory.among(run.team, [route.agent])).get(route.agent)):
        route.warnings.append(f"The category's agent '{route.agent}' is not available, so the run has none.")
        route.agent = ""
    elif route.agent and agent and (task := with_agent(task, agent)).model:
        route.model, route.warnings[:] = (await route_of(task)).model, []
        route.reason = f"{route.reason.rpartition(';')[0]}; the model of its agent"
    return task, route


async def _select_tools(
    run: Run, tags: Sequence[str], peers: Peers, directory: AgentDirectory
) -> broker_pb2.EquipResponse:
    agents, warnings = await subagent_tools(run, directory, peers)
    selection = await peers.broker.Equip(
        broker_pb2.EquipRequest(
            input=run.task.input,
            tags=tags,
            skill=run.task.skill or "",
            scopes=map(scope_message, run.task.scopes),
            more_tools=[*agents, *map(_function_tool, run.attached.functions)],
        )
    )
    selection.warnings.extend(warnings)
    return selection


def _function_tool(function: Function) -> broker_pb2.Tool:
    fields = function.model_dump(include={"name", "description", "read_only"})
    return broker_pb2.Tool(**fields, input_schema_json=to_json(function.parameters), source=CALLER)


async def passages_for(run: Run, earlier: Sequence[Run], runtime: Runtime) -> list[Passage]:
    """The passages of the run's own files, and of those attached earlier in its session."""
    run_ids = [each.id for each in (*earlier, run) if each.task.files]
    return await runtime.database.read(attachments.passages, run_ids, files.MOST_CHARS) if run_ids else []


def _offered(text: str, tools: Sequence[Tool], config: AgentConfig) -> list[Tool]:
    """The tools that the first prompt names.

    Sub-agents, the caller's functions and the search of attachments are always among them, unless they alone
    are too many. The others are shortlisted by relevance.
    """
    if len(tools) <= config.max_tools or "shortlist" in config.without:
        return list(tools)
    given = [
        tool for tool in tools if tool.agent or tool.source == CALLER or tool == files.SEARCH_ATTACHMENTS
    ]
    given = given if len(given) <= config.max_tools else []
    others = [tool for tool in tools if tool not in given]
    return [*shortlist(text, others, config.max_tools // 2 or 1), *given, FIND_TOOLS]


def tool_of(tool: broker_pb2.Tool) -> Tool:
    differs = tool.input_schema_json not in ("", tool.parameters_json)
    return Tool(
        name=tool.name,
        description=tool.description,
        parameters=json.loads(tool.parameters_json),
        input_schema=json.loads(tool.input_schema_json) if differs else None,
        source=tool.source,
        read_only=tool.read_only,
        idempotent=tool.idempotent,
        keep_results=tool.keep_results,
        needs_approval=tool.needs_approval,
        likeness=round(tool.likeness, 3),
        called_for=tool.called_for,
    )


def _system_prompt(
    configured: str, instructions: str | None, selection: broker_pb2.EquipResponse, about_files: str
) -> str:
    skills = "\n".join(f"- {skill.name}: {skill.description}" for skill in selection.skills)
    parts = (
        configured,
        instructions,
        skills and f"Skills. If one fits the task, first read it with load_skill:\n{skills}",
        selection.instructions,
        about_files,
    )
    return "\n\n".join(part for part in parts if part)
