"""Stores a run's steps, and only then shows them."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence

import structlog

from corral.agent import metrics
from corral.agent.decisions.actions import cut_short
from corral.agent.run.unfinished import UnderWay
from corral.agent.run.watchers import LiveEvent, Watchers
from corral.agent.state.records import Ended, Intent, ModelReply, Step
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.agent.views import step_view
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.common.database import Database
from corral.common.errors import not_found, unavailable
from corral.common.tasks import keep_repeating

POLL_SECONDS = 0.5
_TRIES_BEFORE_TELLING = 5

log = structlog.get_logger()


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.watchers = Watchers(self._missed_events)
        self.driven_here: dict[str, UnderWay] = {}
        """The runs whose every event reaches `watchers`. For others, only the database knows."""
        self.run_ended = asyncio.Event()
        """Set when a run of a session ends in this process."""
        self.is_stopping = False
        self._stalled: dict[str, CorralError] = {}
        """The foreground runs that cannot store their next step, each with the database's error."""
        self._polled_counts: dict[str, int | None] = {}

    async def append(
        self, run: Run, steps: Sequence[Step], owner: str | None = None, child: Run | None = None
    ) -> Run:
        """Raises OvertakenError, and stores nothing, if the run has moved on since it was read."""
        after = await self._database.write(journal.append, run, steps, owner, child)
        self._show(after, len(run.steps))
        return after

    def _show(self, run: Run, first: int) -> None:
        if under_way := self.driven_here.get(run.id):
            under_way.display.steps_stored(len(run.steps))
        for index, step in enumerate(run.steps[first:], first):
            metrics.count(run, step)
            if run.id in self.watchers:
                self.watchers.tell(pb.RunEvent(run_id=run.id, step=step_view(index, step)))
            if isinstance(step, Intent):
                self._notify_ancestors(run, f"calls {step.call.name}")
        if run.ended and run.session:
            self.run_ended.set()

    def notify(self, run: Run, notice: str) -> None:
        self.watchers.notify(run.id, notice)
        self._notify_ancestors(run, notice)

    def announce_wait(self, run: Run, notice: str) -> None:
        """A notice that later watchers get too, until the run goes on."""
        if under_way := self.driven_here.get(run.id):
            under_way.display.waiting_notice = notice
        self.notify(run, notice)

    def _missed_events(self, run_id: str) -> Iterable[LiveEvent]:
        under_way = self.driven_here.get(run_id)
        return under_way.display.missed_events() if under_way else ()

    def _notify_ancestors(self, run: Run, notice: str) -> None:
        for run_id in run.lineage[:-1]:
            self.watchers.notify(run_id, f"{run.task.agent}: {notice}")

    async def append_patiently(
        self, run: Run, steps: Sequence[Step], owner: str, child: Run | None = None
    ) -> Run:
        """Waits for a database that is away, since a tool's result cannot be had a second time."""
        tries = 0
        try:
            while True:
                try:
                    return await self.append(run, steps, owner, child)
                except CorralError as error:
                    if error.code is not Code.UNAVAILABLE:
                        raise
                    if (tries := tries + 1) == _TRIES_BEFORE_TELLING:
                        log.warning("run paused", cause=error.message)
                        if not run.background:  # its caller is told
                            self._stalled[run.id] = error
                await asyncio.sleep(POLL_SECONDS)
        finally:
            self._stalled.pop(run.id, None)

    async def load(self, run_id: str, team: str | None) -> Run:
        """With `team` None, the run may be any team's."""
        run = await self._database.read(journal.load, run_id) if run_id.isprintable() else None
        if run is None or team not in (None, run.team):
            raise _no_run(run_id)
        return run

    async def end(self, run_id: str, team: str | None, ending: Ended, owner: str | None = None) -> Run:
        """Takes the run's next index, so whoever works on it loses their next insert. Its child ends too."""
        while not (run := await self.load(run_id, team)).ended:
            additions = await self._endings(run, ending)
            try:
                ended = await self._database.write(journal.append_to_each, additions, owner)
            except journal.OvertakenError:
                if owner:
                    raise
                continue
            for (before, _), after in zip(additions, ended, strict=True):
                self._show(after, len(before.steps))
            return ended[0]
        return run

    async def _endings(self, run: Run, ending: Ended) -> list[tuple[Run, list[Step]]]:
        """The last steps of the run, and of its descendants that have not ended."""
        below, child = [], None
        if run.delegation:
            child = await self.load(run.delegation.child_run, None)
        if child and not child.ended:
            below = await self._endings(child, Ended(status="cancelled"))
            child = child.after(below[0][1])
        return [(run, cut_short(run, ending, self._unfinished(run), child)), *below]

    def _unfinished(self, run: Run) -> ModelReply | None:
        under_way = self.driven_here.get(run.id)
        return under_way.reply.as_step() if under_way and under_way.reply.index == len(run.steps) else None

    async def keep_unfinished(self, run_id: str) -> None:
        """Stores the partial reply of a run that another process has cancelled, which could not see it."""
        if (under_way := self.driven_here.get(run_id)) and (reply := under_way.reply.as_step()):
            await self._database.write(journal.insert_before_end, run_id, under_way.reply.index, reply)

    async def follow(
        self, run: Run, first: int, live: asyncio.Queue[LiveEvent], *, may_reconnect: bool = False
    ) -> AsyncGenerator[pb.RunEvent, None]:
        """Every step from `first` once and in order, to the end. `live` was opened before `run` was read.

        With `may_reconnect`, a process that is stopping ends the stream of a run that it does not drive.
        """
        expected = first
        while True:
            for index, step in enumerate(run.steps[expected:], expected):
                yield pb.RunEvent(run_id=run.id, step=step_view(index, step))
            if run.ended:
                return
            expected = max(expected, len(run.steps))
            while event := await self._next(run, live, expected):
                if event.HasField("step") and event.step.index != expected:
                    break  # seen already, or another process stored those between
                yield event
                expected += event.HasField("step")
                if event.step.HasField("end"):
                    return
            if may_reconnect and self.is_stopping and run.id not in self.driven_here:
                raise unavailable("This replica is stopping; watch the run again, from its last step.")
            if (later := await self._database.read(journal.catch_up, run)) is None:
                raise _no_run(run.id)
            run = later

    async def _next(self, run: Run, live: asyncio.Queue[LiveEvent], expected: int) -> pb.RunEvent | None:
        """None when the database has news of the run."""
        event, before_step = await live.get()
        while before_step is not None and before_step < expected:
            event, before_step = await live.get()
        if event.WhichOneof("kind"):
            return event
        if run.id in self._stalled:
            raise self._stalled[run.id]
        return None

    async def keep_polling(self) -> None:
        await keep_repeating(self._poll, POLL_SECONDS)

    async def _poll(self) -> None:
        """One query finds the news of all watched runs that are not driven here. An empty event says so."""
        for run_id in self._stalled:
            self.watchers.tell(pb.RunEvent(run_id=run_id))
        watched = [run_id for run_id in self.watchers if run_id not in self.driven_here]
        counts = await self._database.read(journal.step_counts, watched) if watched else {}
        before, self._polled_counts = self._polled_counts, {each: counts.get(each) for each in watched}
        if self.is_stopping:  # wakes all, so that `follow` can end their streams
            before = {}
        for run_id, _ in self._polled_counts.items() - before.items():
            self.watchers.tell(pb.RunEvent(run_id=run_id))


def _no_run(run_id: str) -> CorralError:
    return not_found(f"There is no run '{run_id[:80]}'; `corral runs` lists them.")
