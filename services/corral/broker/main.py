"""Starts the broker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from corral.api.errors import CorralError
from corral.broker import audit, long_results
from corral.broker.catalog import Catalog
from corral.broker.embedding import Embedder
from corral.broker.knowledge.search import Search
from corral.broker.knowledge.tool import search_tool
from corral.broker.servers.pool import ServerPool
from corral.broker.servicer import BrokerServicer
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background

_SWEEP_SECONDS = 600


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    database, embedder = runtime.database, Embedder(runtime.live_config, runtime.peers)
    search = Search(database, embedder)
    async with aclosing(ServerPool()) as pool, in_background(_keep_sweeping(runtime)):
        catalog = Catalog(
            runtime.live_config, pool, [search_tool(search), long_results.read_more_tool(database)]
        )
        yield Service(BrokerServicer(catalog, database, embedder, search), pool.all_tried)


async def _keep_sweeping(runtime: Runtime) -> None:
    while True:
        now = datetime.now(UTC)
        with suppress(CorralError):  # the database is away
            await runtime.database.write(long_results.forget_old, now)
            if days := runtime.config.audit_days:
                await runtime.database.write(audit.forget_before, now - timedelta(days=days))
        await asyncio.sleep(_SWEEP_SECONDS)
