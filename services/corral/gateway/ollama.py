"""HTTP to Ollama hosts. Every failure is a Fault."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
import orjson

from corral.gateway.faults import Fault, Kind, classify
from corral.gateway.membership import Member
from corral.gateway.models import Entry

Reply = dict[str, Any]

_CONNECT_SECONDS = 3
_ASK_SECONDS = 10


@cache
def _trust(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Fault(Kind.UNREACHABLE, f"its `ca_file` cannot be used: {error.strerror}") from error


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
        entries = (await self.ask(host, path)).get("models", "absent") or []
        if not isinstance(entries, list) or not all(map(_is_entry, entries)):
            raise Fault(Kind.HOST_ERROR, "what answers there is not Ollama")
        return entries

    async def ask(self, host: Member, path: str, body: Reply | None = None) -> Reply:
        """For what a host answers at once."""
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                return parse_reply(await self.whole(host, path, orjson.dumps(body) if body else None))
        except TimeoutError:
            raise Fault(Kind.SILENT, f"it did not answer in {_ASK_SECONDS} s") from None

    async def whole(self, host: Member, path: str, body: bytes | None) -> bytes:
        async with aclosing(self.lines(host, path, body)) as batches:
            return b"".join([batch async for batch in batches])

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
                    raise classify(response.status, _error_text(await response.read()))
                pending = bytearray()
                while data := await response.content.readany():
                    if not pending and data.endswith(b"\n"):
                        yield data
                        continue
                    pending += data
                    if b"\n" in data:
                        end = pending.rindex(b"\n") + 1
                        yield bytes(pending[:end])
                        del pending[:end]
                if pending.strip():
                    yield bytes(pending) + b"\n"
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


def parse_reply(line: bytes) -> Reply:
    try:
        reply = orjson.loads(line)
    except orjson.JSONDecodeError:
        reply = None
    if not isinstance(reply, dict):
        raise Fault(Kind.HOST_ERROR, "its answer is not Ollama's JSON")
    return reply


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in ("name", "digest"))


def _error_text(body: bytes) -> str:
    try:
        return str(parse_reply(body).get("error", ""))
    except Fault:
        return ""  # a proxy's page
