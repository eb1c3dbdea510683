"""Sends a compatible route's call to the service that serves it, and its answer to the client."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Protocol, cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2, checkpoint_pb2, router_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.common.names import canonical_model
from corral.common.peers import Peers, streaming
from corral.common.request_memory import waits_in
from corral.edge.placements import placement_headers

Body = dict[str, Any]
Replies = AsyncGenerator[pb.InferResponse, None]


@dataclass(slots=True)
class Asked:
    """A call in Ollama's native form."""

    endpoint: pb.Endpoint.ValueType
    model: str
    body: Body
    body_json: str
    stream: bool = False
    require_call: bool = False


class Dialect(Protocol):
    """How an API spells an answer."""

    stream_type: str

    def whole(self, line: str) -> bytes: ...

    def pieces(self, lines: str) -> bytes: ...

    def failure(self, error: CorralError) -> bytes: ...


Reader = Callable[[bytes], tuple[Asked, Callable[[str], Dialect]]]
"""Makes a call of a route's body, and the dialect of its answer once the model is known."""


def example(**body: Any) -> Body:
    """For OpenAPI. These routes read their bodies themselves, and pass on fields that they do not know."""
    content = {"application/json": {"schema": {"type": "object"}, "example": body}}
    return {"requestBody": {"required": True, "content": content}}


async def read_body(request: Request) -> Body:
    return parse_object(await request.body(), "The body")


def field(body: Body, name: str, kind: type, default: Any = None) -> Any:
    if (value := body.get(name)) is None:
        return default
    if type(value) is not kind:
        words = {str: "a string", bool: "true or false", int: "an integer", list: "a list", dict: "an object"}
        raise invalid(f"`{name}` must be {words[kind]}.")
    return value


async def answer(request: Request, read: Reader) -> Response:
    """Waits for the host's first lines, so that a refusal has its status and the headers name the host."""
    replies, speaking, stream = await _prepare(request, read)
    first = await anext(replies)
    headers = placement_headers(first.placement)
    if stream:
        return _Stream(first, replies, speaking, headers)
    async for _ in replies:  # the RPC ends with OK only if the answer was whole
        pass
    return Response(speaking.whole(first.lines), headers=headers, media_type="application/json")


async def _prepare(request: Request, read: Reader) -> tuple[Replies, Dialect, bool]:
    """It ends before the call begins to wait, and with it every copy of the body but the call's own."""
    peers: Peers = request.app.state.peers
    asked, dialect = read(b"".join([part async for part in request.stream()]))  # `body()` would keep it
    if is_auto(asked.model):
        asked.model = await _routed(peers, asked)
    return _call(peers, request, asked), dialect(asked.model), asked.stream


def is_auto(model: str) -> bool:
    return canonical_model(model) == "auto:latest"


async def _routed(peers: Peers, asked: Asked) -> str:
    if asked.endpoint not in (pb.ENDPOINT_CHAT, pb.ENDPOINT_GENERATE):
        raise invalid("`auto` chooses among chat models; name an embedding model.")
    messages = [each for each in field(asked.body, "messages", list, []) if isinstance(each, dict)]
    texts = [
        asked.body.get("prompt"),
        *(each.get("content") for each in messages if each.get("role") == "user"),
    ]
    return await routed_model(
        peers, next((t for t in reversed(texts) if isinstance(t, str) and t.strip()), "")
    )


async def routed_model(peers: Peers, text: str = "") -> str:
    return (await peers.router.Route(router_pb2.RouteRequest(input=text or "."))).route.model


def _call(peers: Peers, request: Request, asked: Asked) -> Replies:
    call = pb.InferRequest(
        endpoint=asked.endpoint, model=asked.model, body_json=asked.body_json, stream=asked.stream
    )
    if asked.endpoint == pb.ENDPOINT_CHAT and asked.body.get("messages"):
        reuse = _switch(request, "Corral-Reuse", default=False)
        guarded = _switch(request, "Corral-Guard", default=True)
        if asked.require_call or (guarded and asked.body.get("tools")):
            waits_in(services=2 if reuse else 1)
            guard = agent_pb2.GuardChatRequest(call=call, require_call=asked.require_call, reuse=reuse)
            return _unwrapped(peers.agent.GuardChat(guard))
        if reuse:
            waits_in(services=1)
            return _unwrapped(peers.checkpoint.ReuseChat(checkpoint_pb2.ReuseChatRequest(call=call)))
    return cast(Replies, peers.relay(call))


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
    """Starlette's own would start a task group to watch the client, which the door already does."""

    def __init__(
        self, first: pb.InferResponse, rest: Replies, dialect: Dialect, headers: dict[str, str]
    ) -> None:
        self._first, self._rest, self._dialect = first, rest, dialect
        self.status_code, self.media_type, self.background = 200, dialect.stream_type, None
        self.init_headers(headers | {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pieces, last = self._dialect.pieces, b""
        async with aclosing(self._rest) as rest:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": pieces(self._first.lines), "more_body": True})
            try:
                async for reply in rest:
                    await send({"type": "http.response.body", "body": pieces(reply.lines), "more_body": True})
            except CorralError as error:
                last = self._dialect.failure(error)
        await send({"type": "http.response.body", "body": last})
