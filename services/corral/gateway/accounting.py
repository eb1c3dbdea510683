"""Starts what the gateway keeps account of: usage, budgets, the records of calls, and keys."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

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


class Accounts(NamedTuple):
    ledger: Ledger
    recorder: Recorder
    keys: KeyStore


@asynccontextmanager
async def keeping_accounts(runtime: Runtime, slots: Slots) -> AsyncIterator[Accounts]:
    config, database, budgets = runtime.live_config, runtime.database, slots.scheduler.budgets
    ledger, keys = Ledger(database), KeyStore(config, database)
    recorder = Recorder(config, database, ledger)

    async def read_usage() -> None:
        if any(team.budget for team in config.current.teams.values()):
            await budgets.read_usage(database)

    await budgets.read_usage(database)
    with metrics.collecting(BudgetGauge(budgets, lambda: slots.leadership is not None), metrics.FLEET):
        async with in_background(
            keep_flushing(recorder.flush),
            keep_flushing(keys.flush),
            keep_repeating(read_usage, _READ_USAGE_SECONDS),
            keep_repeating(recorder.delete_expired, _EXPIRY_SECONDS, at_once=True),
        ):
            yield Accounts(ledger, recorder, keys)
