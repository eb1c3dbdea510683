"""Stores a run's steps, and only then shows them."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from corral.agent import journal, metrics
from corral.agent.records import Ended, Step
from corral.agent.run import Run
from corral.agent.views import step_view
from corral.agent.watchers import Watchers
from corral.api.v1 import agent_pb2 as pb
from corral.common.database import Database
from corral.common.errors import not_found

POLL_SECONDS = 0.5


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.watchers = Watchers()
        self.driven_here: set[str] = set()
        """The runs whose every event reaches `watchers`. For others, only the database knows."""

    async def append(self, run: Run, steps: Sequence[Step]) -> Run:
        """Raises OvertakenError, and stores nothing, if the run has moved on since it was read."""
        after = await self._database.write(journal.append, run, steps)
        for index, step in enumerate(steps, len(run.steps)):
            metrics.count(after, step)
            self.watchers.tell(pb.RunEvent(run_id=run.id, step=step_view(index, step)))
        return after

    async def load(self, run_id: str, team: str) -> Run:
        run = await self._database.read(journal.load, run_id) if run_id.isprintable() else None
        if run is None or run.team != team:
            raise not_found(f"There is no run '{run_id[:80]}'; `corral runs` lists them.")
        return run

    async def end(self, run_id: str, team: str, ending: Ended) -> Run:
        """Takes the run's next index, so whoever works on it loses their next insert."""
        while not (run := await self.load(run_id, team)).ended:
            with suppress(journal.OvertakenError):
                return await self.append(run, [ending])
        return run

    async def follow(
        self, run: Run, first: int, live: asyncio.Queue[pb.RunEvent]
    ) -> AsyncIterator[pb.RunEvent]:
        """Every step from `first` once and in order, to the end. `live` was opened before `run` was read."""
        expected = first
        while True:
            for index, step in enumerate(run.steps[expected:], expected):
                yield pb.RunEvent(run_id=run.id, step=step_view(index, step))
            if run.ended:
                return
            expected = max(expected, len(run.steps))
            while event := await self._next(run.id, live):
                if event.HasField("step") and event.step.index != expected:
                    break  # seen already, or another process stored those between
                yield event
                expected += event.HasField("step")
                if event.step.HasField("end"):
                    return
            run = await self.load(run.id, run.team)

    async def _next(self, run_id: str, live: asyncio.Queue[pb.RunEvent]) -> pb.RunEvent | None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    return await live.get()
            if run_id not in self.driven_here:
                return None
