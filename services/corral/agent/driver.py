"""Starts, resumes and stops the loops of this process. A run has one owner at a time."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog

from corral.agent import journal, spans
from corral.agent.loop import Loop
from corral.agent.recorder import POLL_SECONDS, Recorder
from corral.agent.records import Decision, Ended, failure
from corral.agent.run import Run
from corral.agent.sessions import SessionQueues
from corral.agent.tool_calls import show_progress
from corral.agent.unfinished import UnderWay
from corral.api.errors import Code, CorralError
from corral.common.durable import kept_crashing
from corral.common.errors import conflict, internal
from corral.common.runtime import Runtime
from corral.common.tasks import keep_repeating
from corral.common.trust import Caller, set_caller

_STAND_BY_SECONDS = 1
_EXPIRY_SECONDS = 2

log = structlog.get_logger()


class Driver:
    def __init__(self, runtime: Runtime, recorder: Recorder, sessions: SessionQueues) -> None:
        self._runtime, self._recorder, self._sessions = runtime, recorder, sessions
        self._database, self._queue = runtime.database, runtime.queues["agent"]
        self._just_created: dict[str, Run] = {}
        self._leaving = False

    async def start(self, run: Run) -> Run:
        """Returns the run as stored, which is an earlier one if that has its idempotency key."""
        most_queued = self._runtime.config.agent.max_queued_runs
        async with self._queue.starting(run.id):
            stored = await self._database.write(journal.create, run, self._queue.executor, most_queued)
            if stored.id == run.id:
                self._just_created[run.id] = stored
        return stored

    async def cancel(self, run_id: str, team: str | None) -> Run:
        """With no team, whoever's it is."""
        run = await self._recorder.end(run_id, team, Ended(status="cancelled"))
        self._just_created.pop(run_id, None)
        self._queue.interrupt(run_id)
        return run

    async def decide(self, run_id: str, decision: Decision) -> Run:
        while True:
            run = await self._recorder.load(run_id, decision.team)
            if _is_decided(run, decision):
                return run
            with suppress(journal.OvertakenError):
                async with self._queue.starting(run_id):
                    return await self._recorder.append(run, [decision])

    async def work_on(self, run_id: str) -> None:
        """The queue's handler. While another process owns the run it stands by, in case that one dies."""
        structlog.contextvars.bind_contextvars(run_id=run_id)
        work = self._drive_if_ours
        while True:
            try:
                if await work(run_id):
                    return
            except journal.OvertakenError:
                pass
            except Exception as error:
                if not (isinstance(error, CorralError) and error.code is Code.UNAVAILABLE):  # the database
                    log.exception("run crashed")
                    work = self._fail if work == self._drive_if_ours else self._fail_unread
            await asyncio.sleep(_STAND_BY_SECONDS)

    async def give_up(self, run_id: str) -> None:
        """Reading its steps may be what ends the process."""
        error = kept_crashing()
        log.error("run given up", run_id=run_id)
        await self._database.write(journal.end_unread, run_id, failure(error.code, error.message))

    async def _drive_if_ours(self, run_id: str) -> bool:
        """False while another process owns the run."""
        run, is_ours = await self._claim(run_id)
        if run and is_ours:
            await self._drive(run)
        return run is None or is_ours

    async def _fail(self, run_id: str) -> bool:
        """A run that stayed `running` with nobody to drive it would hold up its session for ever."""
        await self._recorder.end(run_id, None, _crash())
        return True

    async def _fail_unread(self, run_id: str) -> bool:
        await self._database.write(journal.end_unread, run_id, _crash())
        return True

    async def _claim(self, run_id: str) -> tuple[Run | None, bool]:
        if run := self._just_created.pop(run_id, None):
            return run, True
        return await self._database.write(journal.claim, run_id, self._queue.executor, datetime.now(UTC))

    async def _drive(self, run: Run) -> None:
        set_caller(Caller(run.team, run_id=run.id))
        show_progress.set(partial(self._recorder.watchers.notify, run.id))
        self._recorder.driven_here[run.id] = UnderWay()
        try:
            with spans.working_on(run) as span:
                loop = Loop(self._runtime, self._recorder, run, self._before_move)
                run = await loop.drive(self._sessions.wait_for_turn)
                spans.describe_outcome(span, run)
                log.info("run ended" if run.ended else "run needs approval", status=run.tally().status)
        except journal.OvertakenError:
            await self._recorder.keep_unfinished(run.id)
            raise
        finally:
            self._recorder.driven_here.pop(run.id, None)

    def step_aside(self) -> None:
        self._leaving = True

    async def _before_move(self, run: Run) -> None:
        self._runtime.check_team(run.team)
        await self._hold_for_handover(run)

    async def _hold_for_handover(self, run: Run) -> None:
        """Between two steps, a run can move to another process and lose nothing."""
        awaited_here = not run.background or run.session or run.id in self._recorder.watchers
        if self._leaving and not awaited_here:
            self._recorder.driven_here.pop(run.id, None)
            await asyncio.Future()

    async def drain(self) -> None:
        while self._recorder.driven_here:  # noqa: ASYNC110 - only while the process stops
            await asyncio.sleep(0.05)

    async def stop_those_ended_elsewhere(self) -> None:
        """A cancel may reach another replica, and a model call or a tool can take minutes."""
        await keep_repeating(self._stop_ended, POLL_SECONDS)

    async def _stop_ended(self) -> None:
        if driven := list(self._recorder.driven_here):
            for run_id in await self._database.read(journal.ended_among, driven):
                await self._recorder.keep_unfinished(run_id)
                self._queue.interrupt(run_id)

    async def wake_those_not_approved_in_time(self) -> None:
        await keep_repeating(self._wake_expired, _EXPIRY_SECONDS)

    async def _wake_expired(self) -> None:
        for run_id in await self._database.read(journal.with_expired_request, datetime.now(UTC)):
            await self._queue.start(run_id)


def _crash() -> Ended:
    bug = internal()
    return failure(bug.code, bug.message)


def _is_decided(run: Run, decision: Decision) -> bool:
    """True if this very verdict is stored, false if it can be, and else an error."""
    if given := next((each for each in run.all(Decision) if each.call_id == decision.call_id), None):
        if given.verdict != decision.verdict:
            raise conflict(f"The request for this call has been settled as {given.verdict}.")
        if decision.for_session and not given.for_session:
            raise conflict("This call has been approved alone; approve the next one for the session.")
        return True
    if (request := run.awaited) is None:
        raise conflict(f"The run {run.id} does not wait for approval; `corral runs show` has its steps.")
    if request.call.id != decision.call_id:
        raise conflict(f"The run {run.id} waits on {request.call.id} ({request.call.name}); name that call.")
    if request.expires_at <= decision.at:
        raise conflict("The request for this call has expired; start a new run.")
    return False
