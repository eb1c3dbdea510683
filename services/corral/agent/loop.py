"""The agent loop: decide the next move from the stored steps, make it, store what came of it."""

import asyncio
import time
from contextlib import suppress

import structlog

from corral.agent import journal
from corral.agent.model_calls import Display, summarise, take_turn
from corral.agent.moves import CallTools, Move, Prepare, Store, next_move
from corral.agent.preparing import prepare
from corral.agent.prompting import AskModel, Compact
from corral.agent.recorder import POLL_SECONDS, Recorder
from corral.agent.records import Ended, Failure, Intent
from corral.agent.run import Run
from corral.agent.tool_calls import call_tools
from corral.api.errors import Code, CorralError
from corral.common import errors
from corral.common.runtime import Runtime
from corral.common.trust import Caller, set_caller

_OUTAGES = (Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED)
_FOREGROUND_RETRIES = 1
_LONGEST_PAUSE_SECONDS = 5

log = structlog.get_logger()


class Loop:
    def __init__(self, runtime: Runtime, recorder: Recorder) -> None:
        self._runtime = runtime
        self._recorder = recorder
        self._queue = runtime.queues["agent"]

    async def drive(self, run_id: str) -> None:
        """Takes a run from wherever it stands to its end."""
        structlog.contextvars.bind_contextvars(run_id=run_id)
        patience = _Patience(self._runtime.config.agent.outage_seconds)
        while True:
            try:
                return await self._carry_on(run_id, patience)
            except journal.OvertakenError:
                return None
            except CorralError as error:  # the database is away, so not even a failure can be stored
                log.warning("run paused", cause=error.message)
                await asyncio.sleep(1)

    async def _carry_on(self, run_id: str, patience: "_Patience") -> None:
        while (run := await self._runtime.database.read(journal.load, run_id)) and not run.ended:
            set_caller(Caller(run.team, run_id=run.id))
            self._recorder.driven_here.add(run_id)
            try:
                return await self._loop(run, await self._wait_for_turn(run))
            except CorralError as error:
                run = await self._recorder.load(run.id, run.team)
                if not await patience.wait_out(error, run):
                    await self._fail(run, error)
            except journal.OvertakenError:
                raise
            except Exception:
                log.exception("run crashed")
                await self._fail(run, errors.internal())
            finally:
                self._recorder.driven_here.discard(run_id)
        return None

    async def _loop(self, run: Run, earlier: list[Run]) -> None:
        overflowed = False
        while not run.ended:
            move = next_move(run, earlier, self._runtime.config.agent, overflowed)
            try:
                run, overflowed = await self._make(run, move), False
            except CorralError as error:
                if error.reason != "context_overflow" or overflowed:
                    raise
                overflowed = True

    async def _make(self, run: Run, move: Move) -> Run:
        peers, append = self._runtime.peers, self._recorder.append
        match move:
            case Prepare():
                return await append(run, [await prepare(run.task, peers, self._runtime.config)])
            case AskModel():
                display = Display(run.id, self._recorder.watchers.tell)
                return await append(run, [await take_turn(run, move, peers, display)])
            case CallTools():
                run = await append(run, [Intent(call=call) for call in move.calls])
                return await append(run, await call_tools(move, peers))
            case Compact():
                return await append(run, await summarise(move, peers))
            case Store():
                return await append(run, [move.step])

    async def _wait_for_turn(self, run: Run) -> list[Run]:
        """Returns the earlier runs of its session, once they have all ended."""
        while run.turn:
            earlier = await self._runtime.database.read(journal.earlier_runs, run)
            if not (ahead := [other.id for other in earlier if not other.ended]):
                return earlier
            with self._recorder.watchers.watching(ahead[-1]) as events, suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    while not (await events.get()).step.HasField("end"):
                        pass
                continue
            if ahead[0] not in self._recorder.driven_here:
                await self._queue.adopt_if_abandoned(ahead[0])
        return []

    async def _fail(self, run: Run, error: CorralError) -> None:
        failure = Failure(code=error.code, message=error.message)
        await self._recorder.end(run.id, run.team, Ended(status="failed", error=failure))

    async def stop_those_ended_elsewhere(self) -> None:
        """A cancel may reach another replica, and a model call or a tool can take minutes."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(CorralError):
                if driven := list(self._recorder.driven_here):
                    for run_id in await self._runtime.database.read(journal.not_running, driven):
                        self._queue.interrupt(run_id)


class _Patience:
    """How long a run waits for what is away. Each stored step renews it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._steps, self._failures, self._since = -1, 0, 0.0

    async def wait_out(self, error: CorralError, run: Run) -> bool:
        if len(run.steps) != self._steps:
            self._steps, self._failures, self._since = len(run.steps), 0, time.monotonic()
        self._failures += 1
        if run.background:
            hopeful = time.monotonic() - self._since < self._seconds
        else:
            hopeful = self._failures <= _FOREGROUND_RETRIES
        if error.code not in _OUTAGES or not hopeful:
            return False
        log.warning("run waits", cause=error.message)
        await asyncio.sleep(min(0.1 * 2 ** min(self._failures, 10), _LONGEST_PAUSE_SECONDS))
        return True
