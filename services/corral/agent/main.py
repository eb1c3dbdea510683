"""Starts the agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.agent.loop import Loop
from corral.agent.recorder import Recorder
from corral.agent.servicer import AgentServicer
from corral.common.runtime import Runtime, Service
from corral.common.tasks import in_background


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    recorder = Recorder(runtime.database)
    loop, servicer = Loop(runtime, recorder), AgentServicer(runtime, recorder)
    async with (
        runtime.queues["agent"].handled_by(loop.drive),
        in_background(loop.stop_those_ended_elsewhere()),
    ):
        try:
            yield Service(servicer)
        finally:
            await servicer.finish_tidying()
