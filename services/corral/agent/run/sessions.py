"""The runs of a session go one after another. However many wait, a process polls once for them all."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from sqlmodel import Session, col, func, select

from corral.agent.run.recorder import POLL_SECONDS, Recorder
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.agent.tables import RunRow
from corral.api.errors import CorralError
from corral.common.runtime import Runtime
from corral.common.sql import in_groups
from corral.common.tasks import keep_repeating

_SESSIONS_PER_QUERY = 500


class Head(NamedTuple):
    """A session's first run that has not ended."""

    id: str
    ordinal: int
    status: str


@dataclass
class _Waiter:
    run: Run
    is_next: asyncio.Event = field(default_factory=asyncio.Event)
    told_of: str = ""
    """The run ahead that its watchers have last been told to attend to."""


class SessionQueues:
    def __init__(self, runtime: Runtime, recorder: Recorder) -> None:
        self._runtime, self._recorder = runtime, recorder
        self._waiters: dict[str, _Waiter] = {}

    async def wait_for_earlier_runs(self, run: Run) -> list[Run]:
        """Returns the earlier runs of its session, once they have all ended."""
        if not (run.session and run.ordinal):
            return []
        waiter = self._waiters[run.id] = _Waiter(run)
        try:
            while (earlier := await self._earlier_runs(run)) is None:
                await waiter.is_next.wait()
                waiter.is_next.clear()
            return earlier
        finally:
            del self._waiters[run.id]

    async def _earlier_runs(self, run: Run) -> list[Run] | None:
        most_image_bytes = self._runtime.config.max_request_bytes
        try:
            return await self._runtime.database.read(journal.earlier_runs, run, most_image_bytes)
        except CorralError:
            if not run.background:
                raise
            return None

    async def keep_waking(self) -> None:
        await keep_repeating(self._wake_those_that_are_next, 0)

    async def _wake_those_that_are_next(self) -> None:
        """Looks as soon as a run ends in this process, and otherwise polls for those that end in others."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._recorder.run_ended.wait()
        self._recorder.run_ended.clear()
        if not (waiters := list(self._waiters.values())):
            return
        heads = await self._runtime.database.read(_heads, {(w.run.team, w.run.session) for w in waiters})
        ahead = set()
        for waiter in waiters:
            head = heads.get((waiter.run.team, waiter.run.session))
            if head is None or head.ordinal >= waiter.run.ordinal:
                waiter.is_next.set()
                continue
            ahead.add(head.id)
            if head.status == "waiting" and waiter.told_of != head.id:
                waiter.told_of, advice = head.id, f"approve, deny or cancel {head.id}"
                notice = f"An earlier run of this session waits for approval or for a result; {advice}."
                self._recorder.announce_wait(waiter.run, notice)
        if self._runtime.embedded:  # with no server up, nobody else would take them over
            await self._take_over(ahead)

    async def _take_over(self, run_ids: Collection[str]) -> None:
        for run_id in run_ids:
            if await self._runtime.database.read(journal.is_abandoned, run_id, datetime.now(UTC)):
                await self._runtime.queues["agent"].start(run_id)


def _heads(db: Session, sessions: Collection[tuple[str, str]]) -> dict[tuple[str, str], Head]:
    """By team and session."""
    heads = {}
    for some in in_groups(sessions, _SESSIONS_PER_QUERY):
        first = (
            select(RunRow.team, RunRow.session, func.min(RunRow.turn).label("turn"))
            .where(col(RunRow.team).in_({team for team, _ in some}))
            .where(col(RunRow.session).in_({name for _, name in some}), col(RunRow.ended_at).is_(None))
            .group_by(RunRow.team, RunRow.session)
            .subquery()
        )
        same = [getattr(RunRow, name) == first.c[name] for name in ("team", "session", "turn")]
        query = first.select().add_columns(col(RunRow.id), col(RunRow.status)).where(*same)
        for team, name, ordinal, run_id, status in db.connection().execute(query):
            heads[team, name] = Head(run_id, ordinal, status)
    return heads
