"""The agent loop: decide the next action from the stored steps, perform it, and store its outcome."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Protocol

import structlog

from corral.agent.decisions.actions import (
    Action,
    AskCaller,
    CallTools,
    Circumstances,
    Delegate,
    Prepare,
    RequestApproval,
    Store,
    cut_short,
    next_action,
)
from corral.agent.decisions.children import child_of, request_passed_up, result_of
from corral.agent.decisions.limits import out_of_time, seconds_left
from corral.agent.decisions.prompting import AskModel, Compact, Escalate
from corral.agent.definitions.directory import AgentDirectory
from corral.agent.run.model_calls import RunConversation, summarise
from corral.agent.run.recorder import Recorder
from corral.agent.run.tool_calls import call_tools, needs_approval
from corral.agent.setup.files import SEARCH_ATTACHMENTS
from corral.agent.setup.models import escalated, fallen_back
from corral.agent.setup.preparing import passages_for, prepare
from corral.agent.state.records import Call, Ended, Intent, ModelReply, Result, Step, attempts_in, failure
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.agent.turn.loop import take_turn
from corral.api.errors import Code, CorralError
from corral.common import errors
from corral.common.attempts import placement_of
from corral.common.json_schema.scheduling import run_checks
from corral.common.runtime import Runtime
from corral.inference.fallback import nobody_could_serve

# A service that is stopped cancels the RPCs that it is serving.
_OUTAGES = (Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED, Code.CANCELLED)
_FOREGROUND_RETRIES = 1
_LONGEST_PAUSE_SECONDS = 5
_MOST_ATTEMPTS = 20  # a run may wait out an outage for hours

log = structlog.get_logger()


class LoopDriver(Protocol):
    """What a loop needs of the process that drives it."""

    runtime: Runtime
    recorder: Recorder
    directory: AgentDirectory

    async def wait_for_earlier_runs(self, run: Run) -> Sequence[Run]:
        """Returns the earlier runs of its session, once they have all ended."""

    async def before_action(self, run: Run, above: Sequence[Run]) -> None: ...

    async def drive_child(self, parent: Run, above: Sequence[Run]) -> Run:
        """Returns the child of the parent's open call, once that has ended or waits for approval."""


class Loop:
    """Takes one run from wherever it stands until it ends or waits."""

    def __init__(self, driver: LoopDriver, run: Run, above: Sequence[Run]) -> None:
        self._driver, self._runtime, self._recorder, self._run = driver, driver.runtime, driver.recorder, run
        self._owner = driver.runtime.queues["agent"].executor
        self._failures, self._failing_since = 0, 0.0
        self._known = Circumstances(above=above)
        self._under_way = driver.recorder.driven_here[run.id]
        self._time_limit = asyncio.timeout(None)

    async def drive(self) -> Run:
        """Raises OvertakenError when the run is no longer this process's."""
        time_limit = self._time_limit
        try:
            async with time_limit:
                self._set_time_limit()
                self._known.earlier = await self._driver.wait_for_earlier_runs(self._run)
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
                await self._perform(await self._next_action())
            except CorralError as error:
                self._under_way.failed_attempts += attempts_in(placement_of(error))
                del self._under_way.failed_attempts[:-_MOST_ATTEMPTS]
                if error.reason == "context_overflow" and not self._known.overflowed:
                    self._known.overflowed = True
                elif _hosts_failed(error) and (routed := await fallen_back(self._run, self._runtime)):
                    await self._store([routed])
                else:
                    await self._wait_out(error)
                continue
            if self._run.ended or self._run.awaited:
                return self._run

    def _set_time_limit(self) -> None:
        if (seconds := seconds_left(self._run, datetime.now(UTC))) is not None:
            self._time_limit.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _next_action(self) -> Action:
        await self._driver.before_action(self._run, self._known.above)
        return await run_checks(next_action, self._run, self._known, self._runtime.config.agent)

    async def _perform(self, action: Action) -> None:
        run, peers = self._run, self._runtime.peers
        match action:
            case Prepare():
                task, routed = await prepare(run, self._known.earlier, self._runtime, self._driver.directory)
                self._run = replace(run, task=task)
                await self._store([routed])
                self._set_time_limit()  # the router may have chosen an agent that has one
            case AskModel():
                await take_turn(
                    RunConversation(run, action, self._next_action, self._store, peers, self._under_way)
                )
            case Escalate():
                await self._store([await self._handed_over(action.ending)])
            case CallTools():
                await self._call_tools(action)
            case Delegate():
                await (self._go_on_with_child if run.delegation else self._start_child)(action.call)
            case AskCaller(request=request):
                await self._store([*(Intent(call=call) for call in request.calls), request])
            case RequestApproval(request=approval):
                if await needs_approval(approval.call, peers):
                    await self._store([approval])
                else:
                    self._known.waived.add(approval.call.id)
            case Compact():
                await self._store(await summarise(action, run.id, peers))
            case Store(step=Ended() as ending) if run.awaited:
                await self._store(cut_short(run, ending))
            case Store():
                await self._store([action.step])

    async def _call_tools(self, action: CallTools) -> None:
        peers, passages = self._runtime.peers, []
        # If the broker is away, fail before the intent is stored: after that, the outcome would be unknown.
        await peers.expect("broker")
        if any(call.name == SEARCH_ATTACHMENTS.name for call in action.calls):
            passages = await passages_for(self._run, self._known.earlier, self._runtime)
        await self._store([Intent(call=call) for call in action.calls])
        await self._store(await call_tools(action, peers, passages))

    async def _start_child(self, call: Call) -> None:
        run = self._run
        try:
            agent = await self._driver.directory.get(run.team, run.tools[call.name].agent)
        except CorralError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            text = f"The agent {call.name} has been deleted."
            await self._store([Result(call_id=call.id, name=call.name, text=text, is_error=True)])
        else:
            child = child_of(run, call, agent, datetime.now(UTC))
            await self._store([Intent(call=call, child_run=child.id)], child)

    async def _go_on_with_child(self, call: Call) -> None:
        child = await self._driver.drive_child(
            self._run, [*self._known.above, *self._known.earlier, self._run]
        )
        request = child.approval_request
        await self._store([request_passed_up(call, child, request) if request else result_of(call, child)])

    async def _handed_over(self, ending: ModelReply) -> Step:
        try:
            return await escalated(self._run, ending.correction, self._runtime)
        except CorralError as error:
            warnings = (ending.correction, f"No larger model took over: {error.message}")
            return Ended(status="succeeded", output=ending.text.strip(), warnings=warnings)

    async def _store(self, steps: Sequence[Step], child: Run | None = None) -> Run:
        self._run = await self._recorder.append_patiently(self._run, steps, self._owner, child)
        # Storing an intent does not show that an outage is over.
        if not any(isinstance(step, Intent) for step in steps):
            self._known.overflowed, self._failures = False, 0
        return self._run

    async def _wait_out(self, error: CorralError) -> None:
        """Pauses for what is away, or raises the error when waiting is no use."""
        self._failures += 1
        if self._failures == 1:
            self._failing_since = time.monotonic()
        if self._run.background:
            may_wait = time.monotonic() - self._failing_since < self._runtime.config.agent.outage_seconds
        else:
            may_wait = self._failures <= _FOREGROUND_RETRIES
        if error.code not in _OUTAGES or not may_wait:
            raise error
        if self._failures == _FOREGROUND_RETRIES + 1:
            log.warning("run waits", cause=error.message)
            self._recorder.announce_wait(self._run, f"Waiting. {error.message}")
        await asyncio.sleep(min(0.1 * 2 ** min(self._failures, 10), _LONGEST_PAUSE_SECONDS))


def _hosts_failed(error: CorralError) -> bool:
    """True if hosts were tried and failed; false if one of corral's own services is away."""
    return nobody_could_serve(error) and bool(placement_of(error).failed_attempts)
