"""Starts the checkpoint service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.checkpoint.batches.driver import Driver
from corral.checkpoint.servicer import CheckpointServicer
from corral.checkpoint.store import Store
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background
from corral.common.usage import keep_flushing


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    store = Store(runtime.database, runtime.peers)
    driver = Driver(runtime, store)
    async with (
        in_background(keep_flushing(store.savings.flush)),
        runtime.queues["checkpoint"].handled_by(driver.work_on, driver.give_up),
    ):
        yield Service(CheckpointServicer(runtime.database, runtime.peers, driver, store))
