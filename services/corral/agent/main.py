"""Starts the agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.agent.definitions.directory import AgentDirectory
from corral.agent.erasing import keep_erasing_old
from corral.agent.responses.servicer import keep_erasing_expired_responses
from corral.agent.run.driver import Driver
from corral.agent.run.recorder import Recorder
from corral.agent.run.sessions import SessionQueues
from corral.agent.run.webhooks import keep_delivering
from corral.agent.schedules.ticker import Ticker
from corral.agent.servicer import AgentServicer
from corral.agent.setup.intake import Intake
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    recorder, directory = Recorder(runtime.database), AgentDirectory(runtime)
    sessions, intake = SessionQueues(runtime, recorder), Intake(runtime, directory)
    driver = Driver(runtime, recorder, sessions, directory)
    ticker = Ticker(runtime, intake, driver.memory)
    servicer = AgentServicer(driver, intake, ticker)
    chores = [driver.stop_those_ended_elsewhere(), sessions.keep_waking(), recorder.keep_polling()]
    if not runtime.embedded:
        chores += [driver.wake_those_that_waited_too_long(), keep_erasing_old(runtime)]
        chores += [ticker.keep_ticking(), keep_delivering(runtime), keep_erasing_expired_responses(runtime)]
    async with runtime.queues["agent"].handled_by(driver.work_on, driver.give_up), in_background(*chores):
        try:
            yield Service(servicer, step_aside=driver.step_aside, drain=driver.drain)
        finally:
            await servicer.finish_cancellations()
