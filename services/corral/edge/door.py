"""What every HTTP request passes through: trust, the size limit, cancellation and metrics."""

import asyncio
import time
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corral.api.errors import CorralError
from corral.common import errors, metrics
from corral.common.config.loading import LiveConfig
from corral.common.config.server import is_loopback
from corral.common.trust import Caller, Gatekeeper, set_caller
from corral.edge.failures import error_response

OPEN_PATHS = frozenset({"/", "/v1/health", "/metrics", "/docs", "/redoc", "/openapi.json"})
STRANGER = Caller(team="")
_CLIENT_LEFT = 499

REQUESTS = metrics.counter("http_requests_total", "HTTP requests served, by status.", "route", "status")
REQUEST_SECONDS = metrics.histogram("http_request_seconds", "Time to serve a request, to its end.", "route")


class Door:
    def __init__(self, app: ASGIApp, live_config: LiveConfig, gatekeeper: Gatekeeper) -> None:
        self._app = app
        self._live_config = live_config
        self._gatekeeper = gatekeeper

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()
        exchange = _Exchange(receive, send)
        try:
            headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
            set_caller(self._admit(scope["path"], headers))
            await exchange.read_body(self._live_config.current.max_request_bytes, headers)
            if not headers.get(b"content-type", "").startswith("application/json"):  # as `curl -d` sends it
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
            await exchange.serve(self._app, scope)
        except CorralError as error:
            await error_response(scope["path"], error)(scope, receive, exchange.send)
        except ClientDisconnect:
            pass
        finally:
            route = getattr(scope.get("route"), "path", "other")
            REQUESTS.labels(route, exchange.status).inc()
            REQUEST_SECONDS.labels(route).observe(time.monotonic() - started)

    def _admit(self, path: str, headers: dict[bytes, str]) -> Caller:
        if not self._gatekeeper.asks_for_keys:
            _check_local(headers.get(b"host", "localhost"), headers.get(b"origin"))
        try:
            return self._gatekeeper.identify(headers.get(b"authorization", ""))
        except CorralError:
            if path in OPEN_PATHS:
                return STRANGER
            raise


def _check_local(host: str, origin: str | None) -> None:
    """With no keys, any web page could else reach this machine's corral through its visitor's browser."""
    for header, url in (("Host", f"//{host}"), ("Origin", origin)):
        if url is not None and not _names_loopback(url):
            raise errors.denied(f"The {header} header is not this machine; use 127.0.0.1, or add `teams`.")


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


class _Exchange:
    """One request and its response. A client that leaves cancels the handler, and so the RPC below it."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._body: bytes | None = None
        self._answered = False
        self.status = _CLIENT_LEFT

    async def read_body(self, limit: int, headers: dict[bytes, str]) -> None:
        parts, size, more = [], 0, True
        declared = int(headers.get(b"content-length", 0))
        while more and max(size, declared) <= limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            parts.append(message["body"])
            size, more = size + len(message["body"]), message.get("more_body", False)
        if max(size, declared) > limit:
            raise errors.too_large(
                f"The body is over {limit} bytes; send less, or raise `max_request_bytes`."
            )
        self._body = b"".join(parts)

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
