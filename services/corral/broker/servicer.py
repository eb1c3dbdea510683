"""The broker's RPCs for tools, skills and prompts."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from corral.api.errors import CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.api.v1.common_pb2 import Names
from corral.broker import audit
from corral.broker.calling import ToolCaller
from corral.broker.catalog import Catalog
from corral.broker.embedding import Embedder
from corral.broker.erasing import erase_runs
from corral.broker.knowledge import store
from corral.broker.knowledge.search import Search
from corral.broker.knowledge.servicer import KnowledgeRpcs
from corral.broker.registry import allowed, has_tag
from corral.broker.scope import may_search, refuse_unmatched, run_scopes, unmatched
from corral.broker.selection import describe, select_for_run
from corral.broker.sentences import first_sentence
from corral.broker.servers.logins import LoginRpcs
from corral.broker.similarity import Similarity
from corral.broker.skills.library import bundled_files
from corral.broker.tools import Result
from corral.common.database import Database
from corral.common.errors import denied
from corral.common.paging import page_size
from corral.common.tasks import cancel_all
from corral.common.trust import current_caller

_PROGRESS_SECONDS = 0.25


class BrokerServicer(KnowledgeRpcs, LoginRpcs):
    def __init__(self, catalog: Catalog, database: Database, embedder: Embedder, search: Search) -> None:
        super().__init__(database, embedder, search)
        self._catalog, self._similarity, self._tool_caller = (
            catalog,
            Similarity(embedder),
            ToolCaller(catalog, database),
        )

    async def Equip(self, request: pb.EquipRequest) -> pb.EquipResponse:
        run_scopes.set(request.scopes)
        return await select_for_run(request, self._catalog, self._similarity, await self._collections())

    async def CheckScope(self, request: pb.CheckScopeRequest) -> pb.CheckScopeResponse:
        catalog = self._catalog
        run_scopes.set([request.within])
        tools, library = await catalog.tools(), await catalog.library()
        entries = unmatched(request.scope, tools, library.skills, await self._collections())
        if any(server.error and not server.offers.tools for server in catalog.pool.servers.values()):
            # An unmatched tool may belong to the server that is down.
            entries = [each for each in entries if each[0] != "tools"]
        refuse_unmatched(entries, within_agent=request.HasField("within"))
        return pb.CheckScopeResponse()

    async def _collections(self) -> list[str]:
        held = await self._database.read(store.collections, current_caller().team)
        return [each.name for each in held if may_search(each.name)]

    async def CallTool(self, request: pb.CallToolRequest) -> pb.CallToolResponse:
        return await self._response(await self._tool_caller.make_direct(request))

    async def CallToolForRun(
        self, request: pb.CallToolForRunRequest
    ) -> AsyncIterator[pb.CallToolForRunResponse]:
        run_scopes.set(request.scopes)
        newest: deque[str] = deque(maxlen=1)  # a tool may report faster than anyone reads
        calling = asyncio.create_task(self._tool_caller.make(request.call, request.approval, newest.append))
        try:
            while not (await asyncio.wait([calling], timeout=_PROGRESS_SECONDS))[0]:
                if newest:
                    yield pb.CallToolForRunResponse(progress=newest.pop())
            yield pb.CallToolForRunResponse(result=await self._response(calling.result()))
        finally:
            await cancel_all([calling])

    async def EraseRuns(self, request: pb.EraseRunsRequest) -> pb.EraseRunsResponse:
        await self._database.write(erase_runs, list(filter(None, request.run_ids)), datetime.now(UTC))
        return pb.EraseRunsResponse()

    async def _response(self, result: Result) -> pb.CallToolResponse:
        tools = await self._catalog.tools() if result.unlocks or result.allows else {}
        allows = [*allowed(tools, result.allows), *result.allows]  # only the broker knows a tool's aliases
        return pb.CallToolResponse(
            text=result.text,
            is_error=result.is_error,
            outcome_unknown=result.outcome_unknown,
            allowed_tools=Names(names=allows) if result.allows else None,
            images=result.images,
            sources=result.sources,
            unlocked=[
                describe(tools[name], self._catalog.redact) for name in result.unlocks if name in tools
            ],
        )

    async def ListTools(self, request: pb.ListToolsRequest) -> pb.ListToolsResponse:
        run_scopes.set(request.scopes)
        tools = [tool for tool in (await self._catalog.tools()).values() if has_tag(tool.tags, request.tags)]
        return pb.ListToolsResponse(tools=[describe(tool, self._catalog.redact) for tool in tools])

    async def ListServers(self, request: pb.ListServersRequest) -> pb.ListServersResponse:
        return pb.ListServersResponse(
            servers=[
                pb.McpServer(name=each.name, healthy=not each.error, error=self._catalog.redact(each.error))
                for each in self._catalog.pool.servers.values()
            ]
        )

    async def ListToolCalls(self, request: pb.ListToolCallsRequest) -> pb.ListToolCallsResponse:
        caller, size = current_caller(), page_size(request.page_size)
        if request.all_teams and not caller.admin:
            raise denied("Only a team with `admin: true` may see other teams' calls.")
        wanted = {
            "team": "" if request.all_teams else caller.team,
            "tool": request.tool,
            "run_id": request.run_id,
        }
        rows, token = await self._database.read(audit.calls, wanted, request.page_token, size)
        return pb.ListToolCallsResponse(
            calls=[pb.ToolCallRecord(**row.model_dump(exclude={"id"})) for row in rows],
            next_page_token=token,
        )

    async def ListSkills(self, request: pb.ListSkillsRequest) -> pb.ListSkillsResponse:
        library = await self._catalog.library()
        return pb.ListSkillsResponse(
            skills=[
                pb.Skill(name=each.name, description=first_sentence(each.description), warnings=each.warnings)
                for each in library.skills.values()
            ],
            unusable=[pb.UnusableSkill(path=str(path), reason=why) for path, why in library.unusable.items()],
        )

    async def GetSkill(self, request: pb.GetSkillRequest) -> pb.GetSkillResponse:
        skill = (await self._catalog.library()).named(request.name)
        return pb.GetSkillResponse(
            name=skill.name,
            description=skill.description,
            body=self._catalog.redact(skill.body),
            files=await asyncio.to_thread(bundled_files, skill),
        )

    async def ListPrompts(self, request: pb.ListPromptsRequest) -> pb.ListPromptsResponse:
        from corral.broker.servers.prompts import prompts_of

        response = pb.ListPromptsResponse()
        for name, (_, prompt) in prompts_of(
            self._catalog.pool.servers.values(), self._catalog.allow_list
        ).items():
            listed = response.prompts.add(name=name, description=prompt.description)
            for each in prompt.arguments or ():
                listed.arguments.add(name=each.name, description=each.description, required=each.required)
        return response

    async def GetPrompt(self, request: pb.GetPromptRequest) -> pb.GetPromptResponse:
        from corral.broker.servers.prompts import fill_in, prompts_of

        catalog = self._catalog
        prompts = prompts_of(catalog.pool.servers.values(), catalog.allow_list)
        try:
            return pb.GetPromptResponse(
                text=catalog.redact(await fill_in(prompts, request.name, request.arguments))
            )
        except CorralError as error:
            raise CorralError(error.code, catalog.redact(error.message)) from None
