"""Sends a client's request to the service that serves it, and the answer back in the client's dialect."""

import re
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from corral.api.chat import Chat, EmbeddingRequest, Image, Prompt
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2, checkpoint_pb2, router_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.common.attribution import label
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json
from corral.common.peers import Peers, streaming
from corral.common.request_memory import waits_in
from corral.common.trust import current_caller, name_end_user
from corral.edge.agent_chat import objection_to_agent, run_replies, task_of
from corral.edge.agent_models import agent_named, is_auto, model_name_of
from corral.edge.dialects.base import ClientRequest, RawRequest, Writer
from corral.edge.placements import placement_headers
from corral.edge.request_notes import notes_of
from corral.inference import ollama_chat
from corral.inference.thinking import without_past_thinking

Replies = AsyncGenerator[pb.InferResponse, None]

_MOST_IGNORED = 10
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


def example(**body: Any) -> dict[str, Any]:
    """For OpenAPI. These routes read their bodies themselves."""
    content = {"application/json": {"schema": {"type": "object"}, "example": body}}
    return {"requestBody": {"required": True, "content": content}}


async def body_of(request: Request) -> bytes:
    return b"".join([part async for part in request.stream()])  # `request.body()` would keep it


async def answer(request: Request, asked: ClientRequest) -> Response:
    """Waits for the host's first lines, so that a refusal has its status and the headers name the host."""
    writer, stream, headers = asked.writer, asked.stream, dict[str, str]()
    notes = notes_of(request.scope)
    notes.model, notes.write_failure = label(asked.model), writer.failure
    if asked.user:
        name_end_user(asked.user)
    replies = await _replies(request, asked, headers)
    headers |= _ignored_header(asked)
    del asked  # the call may wait for long, and has its own copy of the body
    try:
        first = await anext(replies)
    except CorralError as error:
        if stream and writer.streams_refusal(error):
            notes.fail(error)
            return Response(writer.failure(error), headers=headers, media_type=writer.stream_type)
        raise
    headers |= placement_headers(first.placement)
    notes.host = first.placement.host
    if first.placement.reason == "stored":
        request.app.state.records.note_stored_answer(current_caller(), notes.model)
    if stream:
        return _Stream(first, replies, writer, headers)
    async for _ in replies:  # the RPC ends with OK only if the answer was whole
        pass
    body = writer.whole(first.lines)
    await writer.before_last()
    return Response(body, headers=headers, media_type="application/json")


def _ignored_header(asked: ClientRequest) -> dict[str, str]:
    names = [re.sub(r"[^A-Za-z0-9_.-]", "?", name[:60]) for name in asked.ignored[:_MOST_IGNORED]]
    return {"Corral-Ignored": ", ".join(names)} if names else {}


async def _replies(request: Request, asked: ClientRequest, headers: dict[str, str]) -> Replies:
    model, agent = asked.model, agent_named(asked.model)
    if not (agent or is_auto(model)):
        return await _call(request, asked, model)
    typed = _as_typed(asked.content)
    chat, objection = typed.as_chat() if isinstance(typed, Prompt) else typed, objection_to_agent(typed)
    if agent and objection:
        raise invalid(objection)
    if not agent:
        route = await route_for(request.app.state.peers, chat)
        if not route.agent or objection:
            return await _call(request, asked, route.model)
        model, agent = model_name_of(route.agent), route.agent
    if chat.tools and not chat.parallel_tool_calls:  # a run goes on only with the results of all its calls
        asked.writer.allow_parallel_calls()
        asked.ignored = [*asked.ignored, "parallel_tool_calls"]
    waits_in(services=2)
    task = task_of(agent, without_past_thinking(chat), asked.user or current_caller().attribution.user)
    to_prompt = isinstance(typed, Prompt)
    return run_replies(request, task, model, headers, stream=asked.stream, to_prompt=to_prompt)


async def _call(request: Request, asked: ClientRequest, model: str) -> Replies:
    peers: Peers = request.app.state.peers
    content = asked.content
    raw = _as_raw(content)
    call = pb.InferRequest(endpoint=raw.endpoint, model=model, body_json=raw.body_json, stream=asked.stream)
    if raw.has_messages:
        reuse = _switch(request, "Corral-Reuse", default=False)
        guarded = _switch(request, "Corral-Guard", default=True)
        must_call = isinstance(content, Chat) and content.tool_choice == "required"
        if must_call or (guarded and raw.has_tools):
            waits_in(services=2 if reuse else 1)
            guard = agent_pb2.GuardChatRequest(call=call, require_call=must_call, reuse=reuse)
            return _unwrapped(peers.agent.GuardChat(guard))
        if reuse:
            waits_in(services=1)
            return _unwrapped(peers.checkpoint.ReuseChat(checkpoint_pb2.ReuseChatRequest(call=call)))
    return cast(Replies, peers.relay(call))


def _as_raw(content: Chat | Prompt | EmbeddingRequest | RawRequest) -> RawRequest:
    match content:
        case Chat():
            body = ollama_chat.client_json(without_past_thinking(content))
            return RawRequest(pb.ENDPOINT_CHAT, body, True, bool(content.tools))
        case Prompt():
            return RawRequest(pb.ENDPOINT_GENERATE, to_json(ollama_chat.prompt_body(content)), False, False)
        case EmbeddingRequest():
            return RawRequest(pb.ENDPOINT_EMBED, to_json(ollama_chat.embedding_body(content)), False, False)
    return content


def _as_typed(content: Chat | Prompt | EmbeddingRequest | RawRequest) -> Chat | Prompt:
    match content:
        case Chat() | Prompt():
            return content
        case RawRequest(endpoint=pb.ENDPOINT_CHAT):
            return ollama_chat.read_request(parse_object(content.body_json, "The body"))
        case RawRequest(endpoint=pb.ENDPOINT_GENERATE):
            return ollama_chat.read_prompt(parse_object(content.body_json, "The body"))
    raise invalid("`auto` and agents only chat; name an embedding model.")


async def route_for(peers: Peers, chat: Chat) -> router_pb2.Route:
    texts = (message.text for message in reversed(chat.messages) if message.role == "user")
    request = router_pb2.RouteRequest(
        input=next((text for text in texts if text.strip()), "."),
        needs_vision=any(message.all(Image) for message in chat.messages),
    )
    route: router_pb2.Route = (await peers.router.Route(request)).route
    return route


async def check_model(peers: Peers, model: str) -> None:
    """Raises unless the team could chat with it."""
    if agent := agent_named(model):
        await peers.agent.GetAgent(agent_pb2.GetAgentRequest(name=agent))
    elif not is_auto(model):
        await peers.gateway.Resolve(pb.ResolveRequest(model=model, body_json="{}"))


def _switch(request: Request, header: str, *, default: bool) -> bool:
    value = request.headers.get(header, "").strip().lower()
    if value not in ("", "true", "on", "1", "false", "off", "0"):
        raise invalid(f"The {header} header must be true or false, or on or off.")
    return value in ("true", "on", "1") if value else default


async def _unwrapped(call: AsyncIterable[Any]) -> Replies:
    async with streaming(call) as messages:
        async for message in messages:
            yield message.reply


class _Stream(Response):
    """Starlette's own would start a task group to watch the client, which the middleware already does."""

    def __init__(
        self, first: pb.InferResponse, rest: Replies, writer: Writer, headers: dict[str, str]
    ) -> None:
        self._first, self._rest, self._writer = first, rest, writer
        self.status_code, self.media_type, self.background = 200, writer.stream_type, None
        self.init_headers(headers | _STREAM_HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        writer, last = self._writer, b""
        reply: pb.InferResponse | None = self._first
        async with aclosing(self._rest) as rest:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            try:
                while reply is not None:
                    written = writer.pieces(reply.lines)
                    if writer.has_ended:
                        await writer.before_last()
                    await send({"type": "http.response.body", "body": written, "more_body": True})
                    reply = await anext(rest, None)
            except CorralError as error:
                notes_of(scope).fail(error)
                last = writer.failure(error)
        await send({"type": "http.response.body", "body": last})
