"""The team's agents and its knowledge search as an MCP server.

It keeps no session, so any replica of the edge can serve any request.
"""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

import mcp_types as types
import orjson
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from corral import __version__
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import broker_pb2
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.common.peers import Peers, streaming
from corral.edge.dialects.fields import Body, field
from corral.edge.request_notes import notes_of
from corral.edge.run_reports import approval_notice, console_link, output_of, progress_of, remarks_on

_SEARCH = "search_knowledge"
_SESSION_HEADER = "mcp-session-id"
_REQUEST_LABEL = "mcp_request"
_MOST_NAMED = 20
_TASK = {"type": "string", "description": "The task, with all that the agent needs to know for it."}
_SEARCH_ARGUMENTS = {
    "question": {"type": "string", "description": "What to find out."},
    "collection": {"type": "string", "description": "Leave it out for all."},
}


class McpExchange(Response):
    """One request to /mcp, served by the SDK."""

    def __init__(self, request: Request, body: bytes) -> None:
        self._request, self._body, self.background = request, body, None
        self._peers: Peers = request.app.state.peers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        message: Body = {}
        with suppress(CorralError):  # the SDK reports a bad body as a JSON-RPC error
            message = parse_object(self._body, "The body")
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                await self._cancel(request_id)
            case {"method": "initialize"}:
                send = _with_session_id(send)
        unread = [{"type": "http.request", "body": self._body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        server = Server(
            "corral", version=__version__, on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )
        manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=len(self._body) + 1
        )
        async with manager.run():
            await manager.handle_request(scope, replay, send)

    def _label(self, request_id: object) -> dict[str, str]:
        """The run's metadata by which an older client's `notifications/cancelled` finds it.

        Newer clients cancel by closing the stream.
        """
        session = self._request.headers.get(_SESSION_HEADER)
        return {_REQUEST_LABEL: f"{session[:100]}/{str(request_id)[:100]}"} if session else {}

    async def _cancel(self, request_id: object) -> None:
        if label := self._label(request_id):
            wanted = pb.ListRunsRequest(status=pb.RUN_STATUS_RUNNING, filter=pb.RunFilter(metadata=label))
            for run in (await self._peers.agent.ListRuns(wanted)).runs:
                await self._peers.agent.CancelRun(pb.CancelRunRequest(id=run.id))

    async def _list_tools(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        try:
            agents, knowledge = await asyncio.gather(
                self._peers.agent.ListAgents(pb.ListAgentsRequest()),
                self._peers.broker.ListCollections(broker_pb2.ListCollectionsRequest()),
            )
        except CorralError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        tools = [_agent_tool(agent) for agent in agents.agents]
        return types.ListToolsResult(
            tools=[*tools, _search_tool([each.name for each in knowledge.collections])]
        )

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = params.arguments or {}
        try:
            if params.name == _SEARCH:
                return await self._search(arguments)
            return await self._run(await self._agent(params.name), arguments, context)
        except CorralError as error:
            notes_of(self._request.scope).fail(error)
            return _result(error.message, is_error=True)

    async def _agent(self, name: str) -> pb.Agent:
        try:
            agent: pb.Agent = (await self._peers.agent.GetAgent(pb.GetAgentRequest(name=name))).agent
        except CorralError as error:
            if error.code is Code.NOT_FOUND:
                raise MCPError(types.INVALID_PARAMS, error.message) from None
            raise
        return agent

    async def _run(
        self, agent: pb.Agent, arguments: Body, context: ServerRequestContext[Any]
    ) -> types.CallToolResult:
        if arguments.keys() != {"input"}:
            raise invalid(f"{agent.name} takes one argument, `input`.")
        text, label = field(arguments, "input", str, ""), self._label(context.request_id)
        task = pb.Task(agent=f"{agent.name}@{agent.version}", input=text, metadata=label)
        reported, notes = 0, list[str]()
        async with streaming(self._peers.agent.StreamRun(pb.StreamRunRequest(task=task))) as responses:
            async for response in responses:
                event, step = response.event, response.event.step
                notes += remarks_on(step)
                for line in [f"Started {event.run_id}."] if event.started else progress_of(event):
                    reported += 1
                    await context.session.report_progress(reported, message=line)
        if step.HasField("approval_request"):
            link = console_link(self._request, event.run_id)
            return _result(approval_notice(step.approval_request, link), is_error=True)
        output = output_of(step.end)
        structured = {"structured_content": orjson.loads(output)} if _output_schema(agent) else {}
        return _result(output, *(["\n".join(dict.fromkeys(notes))] if notes else []), **structured)

    async def _search(self, arguments: Body) -> types.CallToolResult:
        if not (question := field(arguments, "question", str)) or arguments.keys() - _SEARCH_ARGUMENTS.keys():
            raise invalid(f"{_SEARCH} takes `question`, and may take `collection`.")
        request = broker_pb2.SearchKnowledgeRequest(
            query=question, collection=field(arguments, "collection", str)
        )
        found = await self._peers.broker.SearchKnowledge(request)
        quoted = [
            f"From {each.collection}/{each.document}{f' ({each.place})' if each.place else ''}:\n{each.text}"
            for each in found.passages
        ]
        return _result(*quoted or ["No passage matches."], *found.warnings)


def _with_session_id(send: Send) -> Send:
    """Adds a session id to the response. It serves only to tell one client's request ids from another's."""

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [
                *message["headers"],
                (_SESSION_HEADER.encode(), secrets.token_hex(16).encode()),
            ]
        await send(message)

    return send_with_id


def _agent_tool(agent: pb.Agent) -> types.Tool:
    return types.Tool(
        name=agent.name,
        description=agent.settings.description or f"Hands a task to the agent {agent.name}.",
        input_schema={"type": "object", "properties": {"input": _TASK}, "required": ["input"]},
        output_schema=_output_schema(agent),
    )


def _output_schema(agent: pb.Agent) -> Body | None:
    """The agent's output schema, if it is an object's.

    Older clients accept no other as a structured result.
    """
    schema: Body = orjson.loads(agent.settings.output_schema_json or "{}")
    return schema if schema.get("type") == "object" else None


def _search_tool(collections: list[str]) -> types.Tool:
    named = f", in: {', '.join(collections[:_MOST_NAMED])}" if collections else ""
    return types.Tool(
        name=_SEARCH,
        description=f"Search the team's documents for passages that answer a question{named}.",
        input_schema={"type": "object", "properties": _SEARCH_ARGUMENTS, "required": ["question"]},
        annotations=types.ToolAnnotations(read_only_hint=True),
    )


def _result(*texts: str, **more: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], **more)
