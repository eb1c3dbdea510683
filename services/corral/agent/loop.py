"""The agent loop: decide the next move from the stored steps, make it, store what came of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

import structlog

from corral.agent import journal
from corral.agent.limits import out_of_time, seconds_left
from corral.agent.model_calls import Display, RunConversation, summarise
from corral.agent.moves import CallTools, Move, Prepare, RequestApproval, Store, next_move
from corral.agent.preparing import escalated, prepare
from corral.agent.prompting import AskModel, Compact, Escalate
from corral.agent.recorder import Recorder
from corral.agent.records import Ended, Intent, Said, Step, attempts_in, failure
from corral.agent.run import Run
from corral.agent.tool_calls import call_tools, needs_approval
from corral.agent.turn.loop import take_turn
from corral.api.errors import Code, CorralError
from corral.common import errors
from corral.common.attempts import placement_of
from corral.common.runtime import Runtime
from corral.common.schema_checks import run_checks

_OUTAGES = (Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED)
_FOREGROUND_RETRIES = 1
_LONGEST_PAUSE_SECONDS = 5
_MOST_ATTEMPTS = 20  # a run may wait out an outage for hours

log = structlog.get_logger()


class Loop:
    """Takes one run from wherever it stands until it ends or waits for approval."""

    def __init__(
        self, runtime: Runtime, recorder: Recorder, run: Run, before_move: Callable[[Run], Awaitable[None]]
    ) -> None:
        self._runtime, self._recorder, self._run, self._before_move = runtime, recorder, run, before_move
        self._owner = runtime.queues["agent"].executor
        self._failures, self._failing_since = 0, 0.0
        self._earlier: Sequence[Run] = ()
        self._overflowed = False
        self._waived: set[str] = set()
        self._display = Display(run.id, recorder.watchers.tell)
        self._under_way = recorder.driven_here[run.id]

    async def drive(self, wait_for_turn: Callable[[Run], Awaitable[Sequence[Run]]]) -> Run:
        """Raises OvertakenError when the run is no longer this process's."""
        time_limit = asyncio.timeout(seconds_left(self._run, datetime.now(UTC)))
        try:
            async with time_limit:
                self._earlier = await wait_for_turn(self._run)
                return await self._loop()
        except CorralError as error:
            ending = failure(error.code, error.message, self._under_way.failed_attempts)
        except journal.OvertakenError:
            raise
        except Exception:
            if not time_limit.expired():
                log.exception("run crashed")
            bug = errors.internal()
            ending = out_of_time(self._run) if time_limit.expired() else failure(bug.code, bug.message)
        return await self._recorder.end(self._run.id, self._run.team, ending, self._owner)

    async def _loop(self) -> Run:
        while True:
            try:
                await self._make(await self._next_move())
            except CorralError as error:
                self._under_way.failed_attempts += attempts_in(placement_of(error))
                del self._under_way.failed_attempts[:-_MOST_ATTEMPTS]
                if error.reason == "context_overflow" and not self._overflowed:
                    self._overflowed = True
                else:
                    await self._wait_out(error)
                continue
            if self._run.ended or self._run.awaited:
                return self._run

    async def _next_move(self) -> Move:
        await self._before_move(self._run)
        return await run_checks(
            next_move, self._run, self._earlier, self._runtime.config.agent, self._overflowed, self._waived
        )

    async def _make(self, move: Move) -> None:
        run, peers = self._run, self._runtime.peers
        match move:
            case Prepare():
                await self._store([await prepare(run.task, peers, self._runtime.config)])
            case AskModel():
                await take_turn(
                    RunConversation(
                        run, move, self._next_move, self._store, peers, self._display, self._under_way
                    )
                )
            case Escalate():
                await self._store([await self._handed_over(move.ending)])
            case CallTools():
                await peers.expect("broker")  # or its absence would leave the call's outcome in doubt
                await self._store([Intent(call=call) for call in move.calls])
                await self._store(await call_tools(move, peers))
            case RequestApproval(request=request):
                if await needs_approval(request.call, peers):
                    await self._store([request])
                else:
                    self._waived.add(request.call.id)
            case Compact():
                await self._store(await summarise(move, peers))
            case Store():
                await self._store([move.step])

    async def _handed_over(self, ending: Said) -> Step:
        assert self._run.routed is not None
        try:
            return await escalated(
                self._run.routed, ending.correction, self._runtime.peers, self._runtime.config
            )
        except CorralError as error:
            warnings = (ending.correction, f"No larger model took over: {error.message}")
            return Ended(status="succeeded", output=ending.text.strip(), warnings=warnings)

    async def _store(self, steps: Sequence[Step]) -> Run:
        self._run = await self._recorder.append_patiently(self._run, steps, self._owner)
        if not any(isinstance(step, Intent) for step in steps):  # an intent says nothing of the outage
            self._overflowed, self._failures = False, 0
        return self._run

    async def _wait_out(self, error: CorralError) -> None:
        """Pauses for what is away, or raises the error when waiting is no use."""
        self._failures += 1
        if self._failures == 1:
            self._failing_since = time.monotonic()
        if self._run.background:
            hopeful = time.monotonic() - self._failing_since < self._runtime.config.agent.outage_seconds
        else:
            hopeful = self._failures <= _FOREGROUND_RETRIES
        if error.code not in _OUTAGES or not hopeful:
            raise error
        if self._failures == _FOREGROUND_RETRIES + 1:
            log.warning("run waits", cause=error.message)
            self._recorder.watchers.notify(self._run.id, f"Waiting. {error.message}")
        await asyncio.sleep(min(0.1 * 2 ** min(self._failures, 10), _LONGEST_PAUSE_SECONDS))
