"""HTTP to one Ollama host. Every failure is a Fault."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import orjson
from httpx_aiohttp import AiohttpTransport

from corral.common.config.fleet import HostConfig
from corral.gateway.faults import Fault, Kind, classify
from corral.gateway.models import Entry

Reply = dict[str, Any]

_CONNECT_SECONDS = 3
_ASK_SECONDS = 10


@cache
def _trust(ca_file: Path | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file)


class Ollama:
    def __init__(self, config: HostConfig) -> None:
        self._url = config.url
        self._headers = {"content-type": "application/json", **config.headers}
        self._transport = AiohttpTransport(
            verify=_trust(config.ca_file), limits=httpx.Limits(max_connections=None, keepalive_expiry=30)
        )

    async def models(self, path: str) -> list[Entry]:
        """From /api/tags or /api/ps."""
        entries = (await self.ask(path)).get("models", "absent") or []
        if not isinstance(entries, list) or not all(map(_is_entry, entries)):
            raise Fault(Kind.HOST_ERROR, "what answers there is not Ollama")
        return entries

    async def ask(self, path: str, body: Reply | None = None) -> Reply:
        try:
            async with (
                asyncio.timeout(_ASK_SECONDS),
                aclosing(self.lines(path, orjson.dumps(body) if body else None, stream=False)) as lines,
            ):
                return parse_reply(b"".join([batch async for batch in lines]))
        except TimeoutError:
            raise Fault(Kind.SILENT, f"it did not answer in {_ASK_SECONDS} s") from None

    async def lines(self, path: str, body: bytes | None, *, stream: bool) -> AsyncGenerator[bytes, None]:
        """Whole lines, as many at a time as have arrived. A reply that is not streamed comes in one piece."""
        request = httpx.Request(
            "POST" if body else "GET",
            self._url + path,
            headers=self._headers,
            content=body,
            extensions={"timeout": {"connect": _CONNECT_SECONDS}},
        )
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if response.status_code != 200:
                    raise classify(response.status_code, _error_text(await response.aread()))
                pending = bytearray()
                async for data in response.aiter_raw():
                    pending += data
                    if stream and b"\n" in data:
                        end = pending.rindex(b"\n") + 1
                        yield bytes(pending[:end])
                        del pending[:end]
                if pending.strip():
                    yield bytes(pending).replace(b"\n", b"") + b"\n"
        except httpx.TransportError as error:
            raise Fault(Kind.UNREACHABLE, str(error) or "the connection failed") from error

    async def aclose(self) -> None:
        await self._transport.aclose()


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
