"""Starts the agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.agent.driver import Driver
from corral.agent.erasing import keep_erasing_old
from corral.agent.recorder import Recorder
from corral.agent.servicer import AgentServicer
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    recorder = Recorder(runtime.database)
    driver = Driver(runtime, recorder)
    servicer = AgentServicer(runtime, recorder, driver)
    chores = [driver.stop_those_ended_elsewhere()]
    if not runtime.embedded:
        chores += [driver.wake_those_not_approved_in_time(), keep_erasing_old(runtime)]
    async with runtime.queues["agent"].handled_by(driver.work_on), in_background(*chores):
        try:
            yield Service(servicer)
        finally:
            await servicer.finish_tidying()
