"""Starts the broker."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from corral.broker.likeness import Likeness
from corral.broker.servers.pool import ServerPool
from corral.broker.servicer import BrokerServicer
from corral.common.runtime import Runtime, Service


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    async with aclosing(ServerPool()) as pool:
        pool.configure(runtime.config.mcp_servers)
        runtime.live_config.on_change(lambda config: pool.configure(config.mcp_servers))
        yield Service(
            BrokerServicer(runtime.live_config, pool, Likeness(runtime.live_config, runtime.peers)),
            pool.all_tried,
        )
