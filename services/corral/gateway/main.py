"""Starts the gateway."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager

from corral.common import metrics
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background
from corral.gateway.accounting import keeping_accounts
from corral.gateway.catalog import Catalog
from corral.gateway.engines import open_engines
from corral.gateway.fleet import Fleet
from corral.gateway.management import Management
from corral.gateway.metrics import FleetGauges
from corral.gateway.relay import Relay
from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.servicer import GatewayServicer
from corral.gateway.sharing.slots import Slots


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    config, scheduler = runtime.live_config, Scheduler(runtime.live_config)
    slots = Slots(scheduler)
    async with (
        keeping_accounts(runtime, slots) as (ledger, recorder, keys, sync_budgets),
        open_engines() as engines,
        aclosing(Fleet(runtime, engines, scheduler)) as fleet,
    ):
        await fleet.recall()
        relay = Relay(config, fleet, slots, ledger)
        servicer = GatewayServicer(
            _keys=keys,
            _database=runtime.database,
            _recorder=recorder,
            _ledger=ledger,
            _budgets=scheduler.budgets,
            _live_config=config,
            _fleet=fleet,
            _catalog=Catalog(config, fleet),
            _slots=slots,
            _relay=relay,
            _management=Management(fleet, relay, recorder),
        )

        async def warm_up() -> None:
            await fleet.poll_all()
            await slots.has_scheduler.wait()

        with metrics.collecting(FleetGauges(fleet, slots), metrics.FLEET):
            async with (
                _scheduling(runtime, slots, sync_budgets) as step_aside,
                in_background(fleet.watch()),
            ):
                yield Service(servicer, warm_up, step_aside)


@asynccontextmanager
async def _scheduling(
    runtime: Runtime, slots: Slots, sync_budgets: Callable[[], Awaitable[None]]
) -> AsyncIterator[Callable[[], None] | None]:
    """Replicas find each other through the database, and know each other by the secret."""
    database_url = runtime.config.database
    if runtime.embedded or not (database_url and runtime.config.service_secret):
        with slots.leading(replicas=1) as leadership:
            leadership.may_grant.set()
            yield None
        return
    from corral.gateway.sharing.replica import Replica  # psycopg is slow to import

    replica = Replica(runtime, slots, database_url, sync_budgets)
    async with in_background(replica.take_part()):
        yield replica.step_aside
