"""Keeps one MCP server connected. One task owns the connection, as the SDK requires; any task may use it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
import structlog
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError

from corral.broker.servers.content import read_result
from corral.broker.servers.transport import Stderr, open_transport
from corral.broker.tools import Arguments, Result, Tool, ToolError
from corral.common.config.tools import McpServerConfig

log = structlog.get_logger()


class Supervisor:
    def __init__(self, name: str, config: McpServerConfig) -> None:
        self.name, self.config = name, config
        self.error = "It is still starting."
        self.settled = asyncio.Event()
        """Set while the server is known to be up, or known to be down."""
        self.tools: list[Tool] = []
        self._client: Client | None = None
        self._doubt = asyncio.Event()
        self._lifetime = anyio.CancelScope()

    def stop(self) -> None:
        self._lifetime.cancel()  # unlike a task's own cancel, this lets the SDK end the child

    async def run(self) -> None:
        delay = 0.25
        with self._lifetime:
            while True:
                stderr = Stderr(self._doubt.set)
                try:
                    await self._serve(stderr)
                except Exception as error:
                    cause: BaseException = error
                    while isinstance(cause, BaseExceptionGroup):
                        cause = cause.exceptions[0]
                    self.error = f"{cause} {stderr.last_line}".strip()
                log.warning("mcp server down", server=self.name, cause=self.error)
                if self._client is None:
                    self.settled.set()
                self._client = None
                await asyncio.sleep(delay)
                delay = min(2 * delay, 30)

    async def _serve(self, stderr: Stderr) -> None:
        async with Client(
            open_transport(self.config, stderr), cache=None, validate_tool_results=False
        ) as client:
            while True:
                self._doubt.clear()
                self.tools = [self._adopt(tool) for tool in (await client.list_tools()).tools]
                self._client, self.error = client, ""
                self.settled.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._doubt.wait(), 30)
                self.settled.clear()

    def _adopt(self, tool: types.Tool) -> Tool:
        hints = tool.annotations or types.ToolAnnotations()
        return Tool(
            tool.name,
            tool.description or tool.title or "",
            tool.input_schema,
            partial(self._call, tool.name),
            source=f"mcp:{self.name}",
            aliases=(f"{self.name}/{tool.name}",),
            read_only=bool(hints.read_only_hint),
            idempotent=bool(hints.idempotent_hint),
            # MCP's default, that any tool may be destructive, does not count.
            needs_approval=bool(hints.destructive_hint and not hints.read_only_hint),
            policy=self.config,
        )

    async def _call(self, name: str, arguments: Arguments) -> Result:
        async with self.connection() as client:
            return read_result(await client.call_tool(name, arguments))

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Client]:
        await self.settled.wait()
        if self._client is None:
            raise ToolError(f"The server '{self.name}' is down: {self.error}")
        try:
            yield self._client
        except ConnectionClosedError as error:
            self._doubt.set()
            raise ToolError(f"The server '{self.name}' went away during the call.") from error
        except MCPError as error:
            raise ToolError(error.message) from error
