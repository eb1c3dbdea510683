"""Starts the broker."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime, timedelta

from corral.broker import audit, erasing, long_results
from corral.broker.catalog import Catalog
from corral.broker.embedding import Embedder
from corral.broker.knowledge.search import Search
from corral.broker.knowledge.tool import search_tool
from corral.broker.servers.pool import ServerPool
from corral.broker.servicer import BrokerServicer
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background, keep_repeating

_SWEEP_SECONDS = 600


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    database, embedder = runtime.database, Embedder(runtime.live_config, runtime.peers)
    search = Search(database, embedder)
    sweeping = keep_repeating(lambda: _sweep(runtime), _SWEEP_SECONDS, at_once=True)
    async with aclosing(ServerPool(database)) as pool, in_background(sweeping):
        catalog = Catalog(
            runtime.live_config, pool, [search_tool(search), long_results.read_more_tool(database)]
        )
        yield Service(BrokerServicer(catalog, database, embedder, search), pool.all_tried)


async def _sweep(runtime: Runtime) -> None:
    now = datetime.now(UTC)
    await runtime.database.write(long_results.forget_old, now)
    await runtime.database.write(erasing.forget_old, now)
    if days := runtime.config.audit_days:
        await runtime.database.write(audit.forget_before, now - timedelta(days=days))
