"""Starts the runs that are due. Every replica tries, and the database lets one have each tick."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from corral.agent.run.memory_limit import RunMemory, memory_full
from corral.agent.schedules import store
from corral.agent.setup.intake import Intake
from corral.agent.state.run import Run
from corral.agent.tables import ScheduleRow
from corral.api.errors import Code, CorralError
from corral.common import metrics
from corral.common.config import Config
from corral.common.errors import conflict, internal
from corral.common.runtime import Runtime
from corral.common.tasks import keep_repeating

TICKS = metrics.counter("schedule_ticks_total", "Ticks of schedules, by outcome.", "outcome")

_POLL_SECONDS = 0.5
_PAUSE_AFTER_CRASH = timedelta(minutes=1)

log = structlog.get_logger()


class Ticker:
    def __init__(self, runtime: Runtime, intake: Intake, memory: RunMemory) -> None:
        self._intake, self._memory = intake, memory
        self._runtime, self._database, self._queue = runtime, runtime.database, runtime.queues["agent"]
        self._followed: Config | None = None

    async def follow_config(self) -> None:
        if (config := self._runtime.config) is self._followed:
            return
        await self._database.write(store.follow_config, config.schedules, datetime.now(UTC))
        if not self._runtime.embedded:  # a command may have been given another config than the server's
            await self._database.write(store.drop_unconfigured, config.schedules)
        self._followed = config

    async def keep_ticking(self) -> None:
        await keep_repeating(self.fire_due, _POLL_SECONDS)

    async def fire_due(self) -> None:
        try:
            await self.follow_config()
        finally:  # the schedules that are stored fire, whatever is wrong with a new one
            for row in await self._database.read(store.due, datetime.now(UTC)):
                await self._tick_or_put_off(row)

    async def _tick_or_put_off(self, row: ScheduleRow) -> None:
        """One schedule's fault must not hold up the others."""
        try:
            await self._tick(row)
        except Exception as error:
            if isinstance(error, CorralError) and error.code is Code.UNAVAILABLE:  # the database is away
                raise
            log.exception("schedule crashed", schedule=row.name)
            again = datetime.now(UTC) + _PAUSE_AFTER_CRASH
            if await self._database.write(store.put_off, row, again, internal().message):
                TICKS.labels("failed").inc()

    async def _tick(self, row: ScheduleRow) -> None:
        try:
            run = await self._run_of(row)
            async with self._queue.starting(run.id):
                tick = await self._database.write(
                    store.take_tick, row, datetime.now(UTC), run, *self._owner_and_queue_limit
                )
        except CorralError as error:
            if error.code is Code.UNAVAILABLE:  # the database is away
                raise
            cause = error.message
            log.warning("schedule cannot run", schedule=row.name, cause=cause)
            tick = await self._database.write(
                store.take_tick, row, datetime.now(UTC), cause, *self._owner_and_queue_limit
            )
        if tick:
            TICKS.labels(tick.outcome).inc()

    async def run_now(self, row: ScheduleRow, idempotency_key: str) -> Run:
        run = replace(await self._run_of(row), idempotency_key=idempotency_key)
        async with self._queue.starting(run.id):
            return await self._database.write(store.tick_by_hand, row, run, *self._owner_and_queue_limit)

    @property
    def _owner_and_queue_limit(self) -> tuple[str, int]:
        """A new run's owner, and how many runs may wait in its session."""
        return self._queue.executor, self._runtime.config.agent.max_queued_runs

    async def _run_of(self, row: ScheduleRow) -> Run:
        """The run for a tick.

        Its model is not checked here, so that a failure reaches the webhook as a failed run.
        """
        if not self._runtime.config.has_team(row.team):
            raise conflict(f"The team '{row.team}' is no longer in the config.")
        run = await self._intake.run_for(store.settings_of(row), row.team, background=True, schedule=row.name)
        if not self._memory.has_room_for(run):
            raise memory_full(run.team)
        return run
