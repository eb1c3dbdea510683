"""What every HTTP request passes through: trust, the limits on size, cancellation, metrics and its span."""

import asyncio
import re
import time
from contextlib import nullcontext
from dataclasses import dataclass
from urllib.parse import urlsplit

from opentelemetry.trace import INVALID_SPAN, SpanKind
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corral.api.errors import Code, CorralError
from corral.common import errors, metrics, tracing
from corral.common.config.loading import LiveConfig
from corral.common.config.origins import origins_pattern
from corral.common.config.server import is_loopback
from corral.common.request_memory import RequestMemory, Reservation
from corral.common.trust import Caller, Gatekeeper, set_caller
from corral.edge.failures import error_response

_OPEN_PATHS = frozenset({"/", "/v1/health", "/docs", "/redoc", "/openapi.json", "/ui"})
STRANGER = Caller(team="")
_CLIENT_LEFT = 499

REQUESTS = metrics.counter("http_requests_total", "HTTP requests served, by status.", "route", "status")
REQUEST_SECONDS = metrics.histogram("http_request_seconds", "Time to serve a request, to its end.", "route")


def is_open(path: str) -> bool:
    """Whether it needs no key."""
    return path in _OPEN_PATHS or path.startswith("/ui/")


@dataclass
class Middleware:
    _app: ASGIApp
    _live_config: LiveConfig
    _gatekeeper: Gatekeeper
    _stopping: asyncio.Event
    _memory: RequestMemory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, exchange = time.monotonic(), _Exchange(receive, send, self._stopping)
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        method, parent = scope["method"], headers.get(b"traceparent", "")
        is_chore = is_open(scope["path"]) or scope["path"] == "/metrics"
        untraced = nullcontext(INVALID_SPAN) if is_chore else None
        with untraced or tracing.span(
            method, {"http.request.method": method}, SpanKind.SERVER, parent
        ) as span:
            try:
                await self._serve(scope, headers, exchange)
            except CorralError as error:
                await error_response(scope["path"], error)(scope, receive, exchange.send)
            except ClientDisconnect:
                pass
            finally:
                route = getattr(scope.get("route"), "path", "other")
                REQUESTS.labels(route, exchange.status).inc()
                REQUEST_SECONDS.labels(route).observe(time.monotonic() - started)
                span.update_name(f"{method} {route}")
                span.set_attributes({"http.route": route, "http.response.status_code": exchange.status})

    async def _serve(self, scope: Scope, headers: dict[bytes, str], exchange: "_Exchange") -> None:
        set_caller(caller := self._admit(scope["path"], headers))
        config = self._live_config.current
        limit = 0 if caller is STRANGER else config.max_request_bytes
        if not headers.get(b"content-type", "").startswith("application/json"):  # as `curl -d` sends it
            scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        with self._memory.reserving(caller.team) as reservation:
            declared = int(headers.get(b"content-length", 0))
            await exchange.read_body(declared, limit, config.stall_seconds, reservation)
            await exchange.serve(self._app, scope)

    def _admit(self, path: str, headers: dict[bytes, str]) -> Caller:
        if not self._gatekeeper.asks_for_keys:
            origins = self._live_config.current.cors_origins
            _check_local(headers.get(b"host", "localhost"), headers.get(b"origin"), origins)
        try:
            return self._gatekeeper.identify(headers.get(b"authorization", ""), headers.get(b"x-api-key", ""))
        except CorralError:
            if is_open(path):
                return STRANGER
            raise


def _check_local(host: str, origin: str | None, admitted: list[str]) -> None:
    """With no keys, any web page could else reach this machine's corral through its visitor's browser."""
    if not _names_loopback(f"//{host}"):
        raise errors.denied("The Host header is not this machine; use 127.0.0.1, or add `teams`.")
    if not (origin is None or _names_loopback(origin) or re.fullmatch(origins_pattern(admitted), origin)):
        raise errors.denied("The Origin header is not this machine; add the page's origin to `cors_origins`.")


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


class _Exchange:
    """One request and its response. A client that leaves cancels the handler, and so the RPC below it."""

    def __init__(self, receive: Receive, send: Send, stopping: asyncio.Event) -> None:
        self._stopping = stopping
        self._receive = receive
        self._send = send
        self._body: bytes | None = None
        self._answered = False
        self.status = _CLIENT_LEFT

    async def read_body(self, size: int, limit: int, stall_seconds: float, reservation: Reservation) -> None:
        """`size` is what the client declared, if it did."""
        parts, received, more = [], 0, True
        while more and size <= limit:
            reservation.resize(2 * size)  # its parts, and then all of them joined
            message = await self._next_part(stall_seconds)
            parts.append(message["body"])
            received, more = received + len(message["body"]), message.get("more_body", False)
            size = max(size, received)
        if size > limit:
            raise errors.too_large(
                f"The body is over {limit} bytes; send less, or raise `max_request_bytes`."
            )
        self._body = b"".join(parts)
        await reservation.admit(self._body)

    async def _next_part(self, stall_seconds: float) -> Message:
        try:
            async with asyncio.timeout(stall_seconds):
                message = await self._receive()
        except TimeoutError:
            cause = f"No more of the body came for {stall_seconds:g} s; send the request again."
            raise CorralError(Code.DEADLINE_EXCEEDED, cause, {"http-status": "408"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message

    async def serve(self, app: ASGIApp, scope: Scope) -> None:
        handler = asyncio.current_task()
        assert handler is not None
        watcher = asyncio.create_task(self._cancel_on_disconnect(handler))
        try:
            await app(scope, self._replay_body, self.send)
        except asyncio.CancelledError:
            if not watcher.done() or handler.uncancel():
                raise
        finally:
            watcher.cancel()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            if self._stopping.is_set():  # or the client's next request could cross the closing of the socket
                message["headers"] = [*message["headers"], (b"connection", b"close")]
        elif not message.get("more_body"):
            self._answered = True
        await self._send(message)

    async def _replay_body(self) -> Message:
        body, self._body = self._body, None
        if body is None:
            await asyncio.Future()  # the watcher alone listens for the disconnect
        return {"type": "http.request", "body": body}

    async def _cancel_on_disconnect(self, handler: asyncio.Task[None]) -> None:
        await self._receive()
        if not self._answered:
            handler.cancel()
