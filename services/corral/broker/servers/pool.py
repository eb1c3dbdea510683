"""Keeps one supervisor running for each MCP server in the config."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from corral.broker.tools import Tool
from corral.common.config.mcp import McpServerConfig
from corral.common.database import Database
from corral.common.runtime import WARM_UP_SECONDS

if TYPE_CHECKING:
    from corral.broker.servers.supervisor import Supervisor


class ServerPool:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.servers: dict[str, Supervisor] = {}
        self._starting: dict[Supervisor, float] = {}
        """The servers that may not have listed their tools yet, each with the time to wait until."""
        self._tasks: set[asyncio.Task[None]] = set()

    def configure(self, configs: Mapping[str, McpServerConfig]) -> None:
        """A server whose settings are unchanged runs on."""
        previous, self.servers = self.servers, {}
        for name, config in configs.items():
            if config.disabled:
                continue
            unchanged = name in previous and previous[name].config == config
            self.servers[name] = previous.pop(name) if unchanged else self._start(name, config)
        for server in previous.values():
            server.stop()

    def _start(self, name: str, config: McpServerConfig) -> "Supervisor":
        from corral.broker.servers.oauth import auth_for
        from corral.broker.servers.supervisor import Supervisor

        server = Supervisor(name, config, auth_for(name, config, self._database))
        self._starting[server] = time.monotonic() + WARM_UP_SECONDS
        task = asyncio.create_task(server.run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return server

    def tools(self) -> list[Tool]:
        if not self.servers:
            return []
        from corral.broker.servers.tools import tools_of

        return [tool for server in self.servers.values() for tool in tools_of(server)]

    async def all_tried(self) -> None:
        for server in self.servers.values():
            await server.settled.wait()

    async def warmed_up(self) -> None:
        """Waits for servers that a start or a config edit has launched, or their tools would be missing."""
        for server, ready_by in list(self._starting.items()):
            with suppress(TimeoutError):
                async with asyncio.timeout(ready_by - time.monotonic()):
                    await server.settled.wait()
            self._starting.pop(server, None)

    async def aclose(self) -> None:
        self.configure({})
        await asyncio.gather(*self._tasks)
