"""Chooses the tools and skills that a run is offered. Each one takes up some of a small model's window."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from corral.api.errors import CorralError
from corral.api.tasks import CALLER
from corral.api.v1 import broker_pb2 as pb
from corral.broker.catalog import Catalog
from corral.broker.knowledge.tool import SEARCH_KNOWLEDGE, about
from corral.broker.registry import allowed, has_tag
from corral.broker.schemas import fit_for_model, schemas_of
from corral.broker.scope import is_named, lists_of, unmatched
from corral.broker.sentences import first_sentence, shortened
from corral.broker.similarity import Similarity
from corral.broker.skills.allowed_tools import entries_without_a_tool
from corral.broker.skills.library import SkillLibrary
from corral.broker.skills.tools import LOAD_SKILL, loaded
from corral.broker.tools import Arguments, Result, Tool, ToolError, always, once_unlocked
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import to_json
from corral.common.secrets import Redactor
from corral.text.ranking import tool_summary

_MOST_SKILLS = 6
_LONGEST_OWN_DESCRIPTION = 1000
_INSTRUCTIONS_PER_SERVER, _INSTRUCTIONS_IN_ALL = 800, 2000


async def select_for_run(
    request: pb.EquipRequest, catalog: Catalog, similarity: Similarity, collections: Sequence[str]
) -> pb.EquipResponse:
    tools, library, redact = await catalog.tools(), await catalog.library(), catalog.redact
    tags = () if lists_of("tools") else request.tags  # an explicit list overrides the router's tags
    response = pb.EquipResponse(warnings=map(redact, _warnings(catalog, library, tags)))
    for scope in request.scopes[-1:]:  # the agent's scope may name what the run's has taken away
        response.warnings.extend(
            f"The {kind[:-1]} '{pattern}' is not available, so the run goes without."
            for kind, pattern in unmatched(scope, tools, library.skills, collections)
        )
    if collections and (search := tools.get(SEARCH_KNOWLEDGE)):
        tools[search.name] = replace(search, description=about(search, collections), useful_for=always)
    offered = [name for name, tool in tools.items() if _suits(tool, request.input, tags)]
    more = {each.name: _tool_run_elsewhere(each) for each in request.more_tools}
    response.warnings.extend(
        f"The agent '{name}' has the name of a tool, which the run goes without; rename the agent."
        for name, tool in more.items()
        if name in tools and tool.source != CALLER
    )
    tools |= more
    offered += more
    if request.skill:
        preloaded = await loaded(chosen := library.named(request.skill))
        response.instructions = redact(preloaded.text)
        offered += preloaded.unlocks
        if missing := entries_without_a_tool(chosen.allowed_tools, tools.values()):
            response.warnings.append(
                f"The skill {chosen.name} allows tools that the run lacks: {', '.join(missing)}."
            )
        if preloaded.allows:
            kept = [name for name, tool in more.items() if tool.source == CALLER]
            tools = allowed(tools, [*preloaded.allows, *kept])
    for skill in library.relevant_to(request.input, _MOST_SKILLS) if LOAD_SKILL in tools else ():
        if skill.name != request.skill:
            response.skills.add(name=skill.name, description=first_sentence(redact(skill.description)))
            offered.append(LOAD_SKILL)
    chosen_tools = [tools[name] for name in dict.fromkeys(offered) if name in tools]
    response.tools.extend(await run_checks(lambda: [describe(tool, redact) for tool in chosen_tools]))
    parts = [*_server_instructions(catalog, {tool.source for tool in response.tools}), response.instructions]
    response.instructions = "\n\n".join(filter(None, parts))
    for each in response.tools:
        if each.name in more:  # its author wrote the description for this very run
            each.description = shortened(more[each.name].description, _LONGEST_OWN_DESCRIPTION)
        is_useful = tools[each.name].useful_for
        each.called_for = is_useful is not always and is_useful(request.input)
    has_several_agents = sum(tool.source != CALLER for tool in more.values()) > 1
    if has_several_agents or len(response.tools) > catalog.config.agent.max_tools:
        await _add_similarity(request, response, similarity)
    return response


def _suits(tool: Tool, text: str, tags: Sequence[str]) -> bool:
    is_asked_for = is_named(tool) and tool.useful_for is not once_unlocked
    return has_tag(tool.tags, tags) and (is_asked_for or tool.useful_for(text))


def _tool_run_elsewhere(tool: pb.Tool) -> Tool:
    """A sub-agent or a caller's function, as a tool that can be described here but not run."""

    async def refuse(arguments: Arguments) -> Result:
        raise ToolError(f"The broker does not run {tool.name}.")

    schema = json.loads(tool.input_schema_json)
    return Tool(tool.name, tool.description, schema, refuse, source=tool.source, read_only=tool.read_only)


def _server_instructions(catalog: Catalog, sources: set[str]) -> list[str]:
    """The instructions of the MCP servers whose tools the run has, clipped for a small model's window."""
    texts = {
        name: catalog.redact(text)
        for name, server in catalog.pool.servers.items()
        if sources & {f"mcp:{name}", f"resources:{name}"} and (text := server.offers.instructions.strip())
    }
    most = min(_INSTRUCTIONS_PER_SERVER, _INSTRUCTIONS_IN_ALL // (len(texts) or 1))
    return [f"About the tools of {name}: {shortened(text, most)}" for name, text in texts.items()]


def _warnings(catalog: Catalog, library: SkillLibrary, tags: Sequence[str]) -> Iterator[str]:
    for server in catalog.pool.servers.values():
        if server.error and has_tag(server.config.tags, tags):
            yield f"The MCP server '{server.name}' is down: {server.error}"
    if library.unusable:
        (path, cause), *others = library.unusable.items()
        more = f" `corral skills` names {len(others)} more." if others else ""
        folder = path.parent if path.suffix else path
        yield f"The skill in '{folder.name}' was not loaded: {cause}.{more}"


async def _add_similarity(
    request: pb.EquipRequest, response: pb.EquipResponse, similarity: Similarity
) -> None:
    abilities = {tool.name: tool.abilities for tool in request.more_tools}
    texts_of = {
        tool.name: [tool_summary(tool.name, tool.description), *abilities.get(tool.name, ())]
        for tool in response.tools
    }
    texts = [text for each in texts_of.values() for text in each]
    try:
        cosines = await similarity.between(request.input, texts)
    except CorralError as error:
        response.warnings.append(f"The tools were chosen by keywords alone: {error.message}")
        return
    by_text = dict(zip(texts, cosines or (), strict=False))
    for tool in response.tools:
        tool.likeness = max(by_text.get(text, 0) for text in texts_of[tool.name])


def describe(tool: Tool, redact: Redactor) -> pb.Tool:
    if tool.source == CALLER:  # it was checked when its run began, and must not fill the cache
        shown, checked = fit_for_model(tool.schema), tool.schema
    else:
        shown, checked = schemas_of(tool.schema)
    return pb.Tool(
        name=tool.name,
        description=first_sentence(redact(tool.description)),
        parameters_json=to_json(redact.within(shown)),
        input_schema_json=to_json(redact.within(checked)),
        tags=tool.tags,
        source=tool.source,
        read_only=tool.read_only,
        idempotent=tool.idempotent or tool.read_only,
        keep_results=tool.keep_results,
        needs_approval=tool.waits_for_approval,
    )
