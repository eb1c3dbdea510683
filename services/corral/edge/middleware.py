"""What every HTTP request passes through: trust, the limits on size, cancellation, and its accounts."""

import asyncio
import re
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from opentelemetry.trace import INVALID_SPAN, Span, SpanKind
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corral.api.errors import Code, CorralError
from corral.common import errors, metrics, tracing
from corral.common.attribution import Attribution, label, request_id_for
from corral.common.call_records import NO_TEAM
from corral.common.config.loading import LiveConfig
from corral.common.config.origins import origins_pattern
from corral.common.config.server import is_loopback
from corral.common.keys import WhileKeyIsValid
from corral.common.logs import log_request
from corral.common.record_sender import RecordSender
from corral.common.request_memory import RequestMemory, Reservation
from corral.common.trust import Caller, Gatekeeper, current_caller, set_caller
from corral.edge.failures import error_response
from corral.edge.request_notes import RequestNotes, begin_notes

_OPEN_PATHS = frozenset({"/", "/v1/health", "/docs", "/redoc", "/openapi.json", "/ui"})
_MODEL_PATHS = frozenset({
    "/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses", "/v1/messages", "/v1/runs",
    "/api/chat", "/api/generate", "/api/embed", "/api/embeddings",
})  # fmt: skip
_CLIENT_LEFT = 499
_UNTRACED = nullcontext(INVALID_SPAN)

REQUESTS = metrics.counter("http_requests_total", "HTTP requests served, by status.", "route", "status")
REQUEST_SECONDS = metrics.histogram("http_request_seconds", "Time to serve a request, to its end.", "route")
# Finding a series by its labels costs more than adding to it.
_requests, _request_seconds = cache(REQUESTS.labels), cache(REQUEST_SECONDS.labels)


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
    _records: RecordSender

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, method = time.monotonic(), scope["path"], scope["method"]
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        request = Attribution(
            request_id_for(headers.get(b"x-request-id", "")), label(path), "", _user_in(headers)
        )
        exchange, notes = _Exchange(receive, send, self._stopping, request.request_id), begin_notes(scope)
        is_quiet = is_open(path) or path == "/metrics"  # no span, and a log line only if it fails
        with _UNTRACED if is_quiet else _span_of(method, headers.get(b"traceparent", "")) as span:
            try:
                await self._serve(scope, await self._admit(path, headers, request), headers, exchange)
            except CorralError as error:
                notes.fail(error)
                await exchange.end_with(error, scope, notes)
            except ClientDisconnect:
                pass
            finally:
                route, seconds = getattr(scope.get("route"), "path", "other"), time.monotonic() - started
                _requests(route, exchange.status).inc()
                _request_seconds(route).observe(seconds)
                if span.is_recording():
                    span.update_name(f"{method} {route}")
                    span.set_attributes({"http.route": route, "http.response.status_code": exchange.status})
                if notes.error or not is_quiet:
                    self._account_for(scope, notes, exchange.status, seconds, span)

    def _account_for(
        self, scope: Scope, notes: RequestNotes, status: int, seconds: float, span: Span
    ) -> None:
        caller = current_caller()
        if notes.error:
            wanted_model = scope["method"] == "POST" and scope["path"] in _MODEL_PATHS
            self._records.note_error(
                caller, notes.error, seconds, wanted_model=wanted_model, model=notes.model
            )
        log_request(notes.log_line(scope, caller, status, seconds), span)

    async def _serve(
        self, scope: Scope, caller: Caller, headers: dict[bytes, str], exchange: "_Exchange"
    ) -> None:
        set_caller(caller)
        config = self._live_config.current
        limit = 0 if caller.team == NO_TEAM else config.max_request_bytes
        if not headers.get(b"content-type", "").startswith("application/json"):  # as `curl -d` sends it
            scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        with (
            WhileKeyIsValid(self._gatekeeper.keys, caller.attribution.key_id),
            self._memory.reserving(caller.team) as reservation,
        ):
            declared = int(headers.get(b"content-length", 0))
            await exchange.read_body(declared, limit, config.stall_seconds, reservation)
            await exchange.serve(self._app, scope)

    async def _admit(self, path: str, headers: dict[bytes, str], request: Attribution) -> Caller:
        authorization, api_key = headers.get(b"authorization", ""), headers.get(b"x-api-key", "")
        try:
            if not self._gatekeeper.asks_for_keys:
                origins = self._live_config.current.cors_origins
                _check_local(headers.get(b"host", "localhost"), headers.get(b"origin"), origins)
            return await self._gatekeeper.identify(request, authorization, api_key)
        except CorralError:
            set_caller(stranger := Caller(NO_TEAM, attribution=request._replace(user="")))
            if is_open(path) and self._gatekeeper.asks_for_keys:
                return stranger
            raise


def _span_of(method: str, parent: str) -> AbstractContextManager[Span]:
    """The caller's trace id goes into the logs even when no span is exported."""
    if not (parent or tracing.is_exporting()):
        return _UNTRACED
    return tracing.span(method, {"http.request.method": method}, SpanKind.SERVER, parent)


def _user_in(headers: dict[bytes, str]) -> str:
    """Open WebUI sends these with ENABLE_FORWARD_USER_INFO_HEADERS."""
    user = headers.get(b"x-openwebui-user-email") or headers.get(b"x-openwebui-user-id")
    return label(user.encode("latin-1").decode(errors="replace")) if user else ""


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

    def __init__(self, receive: Receive, send: Send, stopping: asyncio.Event, request_id: str) -> None:
        self._stopping = stopping
        self._id_header = (b"x-request-id", request_id.encode())
        self._receive = receive
        self._send = send
        self._body: bytes | None = None
        self._begun = self._answered = False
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
            self._begun, self.status = True, message["status"]
            message["headers"] = [*message.get("headers", ()), self._id_header]
            if self._stopping.is_set():  # or the client's next request could cross the closing of the socket
                message["headers"].append((b"connection", b"close"))
        elif not message.get("more_body"):
            self._answered = True
        await self._send(message)

    async def end_with(self, error: CorralError, scope: Scope, notes: RequestNotes) -> None:
        if not self._begun:
            await error_response(scope["path"], error)(scope, self._receive, self.send)
        elif not self._answered:
            await self.send({"type": "http.response.body", "body": notes.end_of_stream(scope["path"], error)})

    async def _replay_body(self) -> Message:
        body, self._body = self._body, None
        if body is None:
            await asyncio.Future()  # the watcher alone listens for the disconnect
        return {"type": "http.request", "body": body}

    async def _cancel_on_disconnect(self, handler: asyncio.Task[None]) -> None:
        await self._receive()
        if not self._answered:
            handler.cancel()
