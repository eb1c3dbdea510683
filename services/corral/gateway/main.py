"""Starts the gateway."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background
from corral.gateway.fleet import Fleet
from corral.gateway.servicer import GatewayServicer


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    async with aclosing(Fleet(runtime)) as fleet:
        await fleet.recall()
        async with in_background(fleet.watch()):
            yield Service(GatewayServicer(runtime.live_config, fleet), fleet.refresh)
