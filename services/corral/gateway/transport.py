"""HTTP to hosts, whatever their engine. Every failure of a host is a Fault."""

import asyncio
import math
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache, lru_cache
from pathlib import Path

import aiohttp
import orjson

from corral.common.answer_memory import AnswerMemory
from corral.gateway.faults import Fault, Kind, classify, error_text
from corral.gateway.membership import Member
from corral.gateway.shapes import Reply, parse_reply

_CONNECT_SECONDS = 3
_ASK_SECONDS = 10
_MIB = 1 << 20
_MOST_ERROR_BYTES = _MIB
_MOST_LINE_BYTES = 8 * _MIB  # as in Ollama's own client
_MOST_ANSWER_BYTES = 64 * _MIB


@cache
def _trust(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Fault(Kind.UNREACHABLE, f"its `ca_file` cannot be used: {error.strerror}") from error


@lru_cache(maxsize=100)
def _timeout(silence_seconds: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence_seconds)


class LineSplitter:
    """Cuts one response into whole lines, and gives it up once it is larger than any real one."""

    def __init__(
        self, memory: AnswerMemory | None = None, *, one_line: bool = False, endless: bool = False
    ) -> None:
        """`endless` is for progress, which is not kept."""
        self._memory = memory
        self._longest = _MOST_ANSWER_BYTES if one_line else _MOST_LINE_BYTES
        self._room = math.inf if endless else _MOST_ANSWER_BYTES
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
        if end:
            lines, self._pending = b"".join([self._pending, data[:end]]), bytearray(data[end:])
        else:
            lines = b""
            self._pending += data
        if self._memory:
            self._memory.await_line(len(self._pending))
        return lines


class Transport:
    """One pool of connections for many hosts, so that a host can leave the fleet while its calls go on."""

    def __init__(self, *, keep_alive: bool = True) -> None:
        self._session = aiohttp.ClientSession(
            connector=(
                aiohttp.TCPConnector(limit=0, keepalive_timeout=30)
                if keep_alive
                else aiohttp.TCPConnector(limit=0, force_close=True)
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
        )

    async def ask(
        self, host: Member, path: str, body: Reply | None = None, *, seconds: float | None = None
    ) -> Reply:
        """For a small answer that comes in one piece."""
        return parse_reply(await self.send(host, path, body, seconds=seconds))

    async def send(
        self,
        host: Member,
        path: str,
        body: Reply | None = None,
        *,
        seconds: float | None = None,
        method: str = "",
    ) -> bytes:
        seconds, data = seconds or _ASK_SECONDS, orjson.dumps(body) if body else None
        batches = self.lines(host, path, data, LineSplitter(one_line=True), method=method)
        try:
            async with asyncio.timeout(seconds), aclosing(batches):
                return b"".join([batch async for batch in batches])
        except TimeoutError:
            raise Fault(Kind.SILENT, f"it did not answer in {seconds:g} s") from None

    async def lines(
        self,
        host: Member,
        path: str,
        body: bytes | None,
        splitter: LineSplitter,
        silence_seconds: float | None = None,
        *,
        method: str = "",
    ) -> AsyncGenerator[bytes, None]:
        """Whole lines, as many at a time as have arrived."""
        try:
            async with self._session.request(
                method or ("POST" if body else "GET"),
                host.url + path,
                data=body,
                headers=host.config.headers,
                allow_redirects=False,
                ssl=_trust(host.config.ca_file) if host.config.ca_file else True,
                server_hostname=host.tls_name,
                timeout=_timeout(silence_seconds),
            ) as response:
                if response.status != 200:
                    raise classify(response.status, await _refusal(response))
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


async def _refusal(response: aiohttp.ClientResponse) -> str:
    body = b""
    while len(body) < _MOST_ERROR_BYTES and (data := await response.content.readany()):
        body += data
    try:
        return error_text(parse_reply(body))
    except Fault:
        return ""  # a proxy's page
