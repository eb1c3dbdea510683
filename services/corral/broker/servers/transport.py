"""Opens the connection to one MCP server, and knows why it broke."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from corral.broker.programs import find_program
from corral.broker.servers import launcher
from corral.broker.watchdog import watchdog
from corral.common.config.mcp import McpServerConfig
from corral.common.config.server import is_loopback

_KEPT_BYTES = 4096
_LARGEST_EVENT = 32 << 20
_CONNECT_SECONDS = 10
_SECONDS_TO_EXIT = 2  # for a server whose input has closed


class Connection(asyncio.Protocol):
    """It is also the protocol that reads a child's stderr, whose last line often says why it died."""

    def __init__(
        self, config: McpServerConfig, auth: httpx2.Auth | None, on_exit: Callable[[], None]
    ) -> None:
        self._config, self._auth, self._on_exit = config, auth, on_exit
        self._last_output = b""
        self._on_pid: Callable[[int], None] | None = None

    def data_received(self, data: bytes) -> None:
        pid, _, rest = data.partition(b"\n")
        if self._on_pid and pid.isdigit():  # the launcher's line comes first, and in one piece
            self._on_pid(int(pid))
            self._on_pid, data = None, rest
        self._last_output = (self._last_output + data)[-_KEPT_BYTES:]

    def eof_received(self) -> None:
        self._on_exit()  # the SDK tells nobody when a child dies

    def explain(self, error: BaseException) -> str:
        cause = "It gave no answer in time." if isinstance(error, TimeoutError) else str(error)
        last_line = self._last_output.decode(errors="replace").strip().rpartition("\n")[2].strip()
        return f"{(cause or type(error).__name__).rstrip('.')}. {last_line}".strip()

    def open(self) -> AbstractAsyncContextManager[Any]:
        config = self._config
        if not config.url:
            return self._over_stdio(config.command or "")
        if config.type == "sse" or (config.type is None and urlsplit(config.url).path.endswith("/sse")):
            return sse_client(config.url, httpx_client_factory=lambda *_, **__: self._http_client())
        return self._over_http(config.url)

    @asynccontextmanager
    async def _over_stdio(self, command: str) -> AsyncIterator[Any]:
        config = self._config
        program = find_program(command, config.env.get("PATH"), config.cwd)
        parameters = StdioServerParameters(
            command=sys.executable,
            args=["-I", "-S", launcher.__file__, config.env.get("LC_CTYPE", ""), program, *config.args],
            env=config.env,
            cwd=config.cwd,
            encoding_error_handler="replace",
        )
        reading, writing = os.pipe()
        with os.fdopen(writing, "w") as errlog:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: self, os.fdopen(reading, "rb")
            )
            try:
                async with (
                    watchdog(_SECONDS_TO_EXIT) as self._on_pid,
                    stdio_client(parameters, errlog) as streams,
                ):
                    errlog.close()  # the pipe now ends when the child does
                    yield streams
            finally:
                pipe.close()

    @asynccontextmanager
    async def _over_http(self, url: str) -> AsyncIterator[Any]:
        async with (
            self._http_client() as http,
            streamable_http_client(
                url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=_LARGEST_EVENT
            ) as streams,
        ):
            yield streams

    def _http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self._config.headers,
            auth=self._auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            trust_env=not is_loopback(urlsplit(self._config.url or "").hostname or ""),
            event_hooks={"response": [self._note_refusal, _fail_if_lost_by_proxy]},
        )

    async def _note_refusal(self, response: httpx2.Response) -> None:
        if response.status_code in (401, 403, 404):
            advice = "`url`" if response.status_code == 404 else "`headers`"
            self._last_output = f"It answered {response.status_code}; check its {advice}.".encode()
        elif response.is_success and self._auth:  # a 401 also comes before each new token
            self._last_output = b""


async def _fail_if_lost_by_proxy(response: httpx2.Response) -> None:
    """The SDK would pass these on as the server's own refusal, though it may have acted."""
    if response.status_code in (502, 504):
        raise httpx2.ReadError(f"It answered {response.status_code}", request=response.request)
