"""Opens the line to one MCP server."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

from corral.broker.programs import find_program
from corral.common.config.tools import McpServerConfig

_KEPT_BYTES = 4096


class Stderr(asyncio.Protocol):
    """Keeps the end of what a server writes there, which is where it says why it died."""

    def __init__(self, on_close: Callable[[], None]) -> None:
        self._on_close = on_close
        self._tail = b""

    def data_received(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_KEPT_BYTES:]

    def eof_received(self) -> None:
        self._on_close()  # the SDK tells nobody when a child dies

    @property
    def last_line(self) -> str:
        return self._tail.decode(errors="replace").strip().rpartition("\n")[2].strip()


@asynccontextmanager
async def open_transport(config: McpServerConfig, stderr: Stderr) -> AsyncIterator[Any]:
    program = find_program(config.command, config.env.get("PATH"))
    parameters = StdioServerParameters(command=program, args=config.args, env=config.env)
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as errlog:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: stderr, os.fdopen(reading, "rb"))
        try:
            async with stdio_client(parameters, errlog) as streams:
                errlog.close()  # the pipe now ends when the child does
                yield streams
        finally:
            pipe.close()
