"""Starts the gateway."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from corral.common.metrics import collecting
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background
from corral.gateway.catalog import Catalog
from corral.gateway.fleet import Fleet
from corral.gateway.management import Management
from corral.gateway.metrics import FleetGauges
from corral.gateway.ollama import Ollama
from corral.gateway.relay import Relay
from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.servicer import GatewayServicer


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    config, scheduler = runtime.live_config, Scheduler(runtime.live_config)
    async with aclosing(Ollama()) as ollama, aclosing(Fleet(runtime, ollama, scheduler)) as fleet:
        await fleet.recall()
        relay = Relay(config, fleet, ollama, scheduler)
        management = Management(fleet, ollama, relay)
        servicer = GatewayServicer(config, fleet, Catalog(config, fleet), scheduler, relay, management)
        with collecting(FleetGauges(fleet, scheduler.state)):
            async with in_background(fleet.watch()):
                yield Service(servicer, fleet.poll_all)
