"""Starts what the gateway keeps account of: usage, budgets, the records of calls, and keys."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from corral.api.errors import CorralError
from corral.common import metrics
from corral.common.runtime import Runtime
from corral.common.tasks import in_background, keep_repeating
from corral.common.usage import keep_flushing
from corral.gateway.budgets import BudgetGauge
from corral.gateway.keys import KeyStore
from corral.gateway.records.recorder import Recorder
from corral.gateway.sharing.slots import Slots
from corral.gateway.usage import Ledger

_READ_USAGE_SECONDS = 2
_EXPIRY_SECONDS = 60
_SYNC_SECONDS = 1


class Accounts(NamedTuple):
    ledger: Ledger
    recorder: Recorder
    keys: KeyStore
    sync_budgets: Callable[[], Awaitable[None]]
    """Writes this replica's usage, and reads everybody's. It gives up soon if the database is away."""


@asynccontextmanager
async def keeping_accounts(runtime: Runtime, slots: Slots) -> AsyncIterator[Accounts]:
    config, database, budgets = runtime.live_config, runtime.database, slots.scheduler.budgets
    ledger, keys = Ledger(database), KeyStore(config, database)
    recorder = Recorder(config, database, ledger)

    async def read_usage() -> None:
        if any(team.budget for team in config.current.teams.values()):
            await asyncio.shield(ledger.flush())
            await budgets.read_usage(database)

    async def sync_budgets() -> None:
        with suppress(CorralError, TimeoutError):
            async with asyncio.timeout(_SYNC_SECONDS):
                await read_usage()

    await keys.load()
    await budgets.read_usage(database)
    with metrics.collecting(BudgetGauge(budgets, lambda: slots.leadership is not None), metrics.FLEET):
        async with in_background(
            keep_flushing(recorder.flush),
            keep_flushing(keys.flush),
            keep_repeating(read_usage, _READ_USAGE_SECONDS),
            keep_repeating(recorder.delete_expired, _EXPIRY_SECONDS, at_once=True),
        ):
            yield Accounts(ledger, recorder, keys, sync_budgets)
