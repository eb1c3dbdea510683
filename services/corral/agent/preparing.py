"""Sets a run up: its model, its tools and its system prompt."""

import asyncio
import json

from corral.agent.records import ModelTraits, Route, Routed, Task, Tool
from corral.agent.shortlist import FIND_TOOLS, shortlist
from corral.api.v1 import broker_pb2, gateway_pb2, router_pb2
from corral.common.config import Config
from corral.common.config.fleet import Profile
from corral.common.errors import invalid
from corral.common.peers import Peers

_CAPABLE_PARAMETERS = 2.5e9


async def prepare(task: Task, peers: Peers, config: Config) -> Routed:
    route = (await peers.router.Route(router_pb2.RouteRequest(input=task.input, model=task.model))).route
    resolved, equipment = await asyncio.gather(
        peers.gateway.Resolve(gateway_pb2.ResolveRequest(model=route.model, body_json="{}")),
        peers.broker.Equip(broker_pb2.EquipRequest(input=task.input, tags=route.tool_tags, skill=task.skill)),
    )
    if "completion" not in resolved.capabilities and "embedding" in resolved.capabilities:
        raise invalid(f"{resolved.model} makes embeddings and cannot chat; `corral models` lists the others.")
    model = traits_of(resolved, config)
    tools = offered = [tool_of(tool) for tool in equipment.tools]
    if len(tools) > config.agent.max_tools and "shortlist" not in config.agent.without:
        offered = [*shortlist(task.input, tools, config.agent.max_tools // 2 or 1), FIND_TOOLS]
        tools = [*tools, FIND_TOOLS]
    return Routed(
        route=Route(
            category=route.category,
            tool_tags=tuple(route.tool_tags),
            rung=router_pb2.Rung.Name(route.rung).removeprefix("RUNG_").lower(),
            reason=route.reason,
        ),
        model=model,
        system=_system_prompt(config.agent.system_prompt, equipment),
        tools=tuple(tools),
        offered=tuple(tool.name for tool in offered),
        skills={skill.name: skill.description for skill in equipment.skills},
        warnings=(*route.warnings, *equipment.warnings),
    )


async def escalated(routed: Routed, shortfall: str, peers: Peers, config: Config) -> Routed:
    """The same set-up for the model that takes over. It hands over to no third."""
    request = gateway_pb2.ResolveRequest(model=routed.model.escalate_to, body_json="{}")
    model = traits_of(await peers.gateway.Resolve(request), config).model_copy(update={"escalate_to": ""})
    reason = f"{routed.model.name} did not finish, so {model.name} took over"
    return Routed(
        **routed.model_dump(exclude={"at", "warnings", "route", "model"}),
        route=routed.route.model_copy(update={"reason": reason}),
        model=model,
        warnings=(f'{reason}. It had said: "{shortfall}"',),
    )


def traits_of(resolved: gateway_pb2.ResolveResponse, config: Config) -> ModelTraits:
    profile = config.models.profile(resolved.model)
    return ModelTraits(
        name=resolved.model,
        digest=resolved.digest,
        num_ctx=resolved.num_ctx,
        capabilities=tuple(resolved.capabilities),
        guided=_needs_guidance(resolved, profile),
        escalate_to=profile.escalate_to or "",
    )


def _needs_guidance(model: gateway_pb2.ResolveResponse, profile: Profile) -> bool:
    if profile.guidance:
        return profile.guidance == "full"
    return 0 < model.parameter_count < _CAPABLE_PARAMETERS and "thinking" not in model.capabilities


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


def _system_prompt(configured: str, equipment: broker_pb2.EquipResponse) -> str:
    skills = "\n".join(f"- {skill.name}: {skill.description}" for skill in equipment.skills)
    parts = (
        configured,
        skills and f"Skills. If one fits the task, first read it with load_skill:\n{skills}",
        equipment.instructions,
    )
    return "\n\n".join(part for part in parts if part)
