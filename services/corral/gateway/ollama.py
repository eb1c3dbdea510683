"""HTTP to Ollama hosts. Every failure is a Fault."""

import asyncio
import math
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from pathlib import Path

import aiohttp
import orjson

from corral.gateway.faults import Fault, Kind, classify
from corral.gateway.membership import Member
from corral.gateway.models import Entry
from corral.gateway.shapes import Reply, check_reply, parse_reply

_CONNECT_SECONDS = 3
_ASK_SECONDS = 10
_MIB = 1 << 20
_MOST_ERROR_BYTES = _MIB
_MOST_LINE_BYTES = 8 * _MIB  # as in Ollama's own client
_MOST_ANSWER_BYTES = 64 * _MIB
_ONE_LONG_LINE = ("/api/embed", "/api/show")


@cache
def _trust(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Fault(Kind.UNREACHABLE, f"its `ca_file` cannot be used: {error.strerror}") from error


class _LineSplitter:
    """Cuts a response into whole lines, and gives it up once it is larger than any real one."""

    def __init__(self, path: str) -> None:
        self._longest = _MOST_ANSWER_BYTES if path in _ONE_LONG_LINE else _MOST_LINE_BYTES
        self._room = math.inf if path == "/api/pull" else _MOST_ANSWER_BYTES  # progress is not kept
        self._pending = bytearray()

    def feed(self, data: bytes) -> bytes:
        self._room -= len(data)
        if self._room < 0:
            raise Fault(Kind.OVERSIZED, f"its answer is over {_MOST_ANSWER_BYTES // _MIB} MiB")
        if not self._pending and data.endswith(b"\n"):
            return data
        end = data.rfind(b"\n") + 1
        if len(self._pending) + (end or len(data)) > self._longest:
            raise Fault(Kind.OVERSIZED, f"its answer has a line of over {self._longest // _MIB} MiB")
        if not end:
            self._pending += data
            return b""
        lines, self._pending = b"".join([self._pending, data[:end]]), bytearray(data[end:])
        return lines


class Ollama:
    """One pool of connections for all hosts, so that a host can leave the fleet while its calls go on."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
        )

    async def models(self, host: Member, path: str) -> list[Entry]:
        """From /api/tags or /api/ps."""
        return (await self.ask(host, path))["models"] or []

    async def ask(self, host: Member, path: str, body: Reply | None = None) -> Reply:
        """For what a host answers at once."""
        batches = self.lines(host, path, orjson.dumps(body) if body else None)
        try:
            async with asyncio.timeout(_ASK_SECONDS), aclosing(batches):
                reply = parse_reply(b"".join([batch async for batch in batches]))
        except TimeoutError:
            raise Fault(Kind.SILENT, f"it did not answer in {_ASK_SECONDS} s") from None
        check_reply(path, reply)
        return reply

    async def lines(
        self, host: Member, path: str, body: bytes | None, silence_seconds: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Whole lines, as many at a time as have arrived."""
        try:
            async with self._session.request(
                "POST" if body else "GET",
                host.url + path,
                data=body,
                headers=host.config.headers,
                allow_redirects=False,
                ssl=_trust(host.config.ca_file) if host.config.ca_file else True,
                server_hostname=host.tls_name,
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence_seconds),
            ) as response:
                if response.status != 200:
                    raise classify(response.status, await _error_text(response))
                splitter = _LineSplitter(path)
                while data := await response.content.readany():
                    if lines := splitter.feed(data):
                        yield lines
                if last := splitter.feed(b"\n").strip():
                    yield last + b"\n"
        except aiohttp.SocketTimeoutError as error:
            raise Fault(Kind.SILENT, f"it said nothing for {silence_seconds:g} s") from error
        except aiohttp.ClientError as error:
            raise Fault(Kind.UNREACHABLE, _describe(error)) from error

    async def aclose(self) -> None:
        await self._session.close()


def _describe(error: aiohttp.ClientError) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted; check its `ca_file`"
        case aiohttp.ClientConnectorDNSError():
            return "its name is not known to DNS"
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            return "it takes no connection"
    return "the connection broke"


async def _error_text(response: aiohttp.ClientResponse) -> str:
    body = b""
    while len(body) < _MOST_ERROR_BYTES and (data := await response.content.readany()):
        body += data
    try:
        return str(parse_reply(body).get("error", ""))
    except Fault:
        return ""  # a proxy's page
