"""Starts, resumes and stops the loops of this process. A run has one owner at a time."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog

from corral.agent.decisions.resuming import steps_for_decision, steps_for_results
from corral.agent.definitions.directory import AgentDirectory
from corral.agent.run import spans
from corral.agent.run.display import Display
from corral.agent.run.loop import Loop
from corral.agent.run.memory_limit import RunMemory, memory_full
from corral.agent.run.recorder import POLL_SECONDS, Recorder
from corral.agent.run.sessions import SessionQueues
from corral.agent.run.tool_calls import show_progress
from corral.agent.run.unfinished import UnderWay
from corral.agent.state.approvals import decision_on
from corral.agent.state.records import ApprovalRequest, Call, Decision, Ended, Intent, Result, Step, failure
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.api.errors import Code, CorralError
from corral.api.v1.checkpoint_pb2 import ForgetSaltsRequest
from corral.common.attribution import Attribution, label
from corral.common.durable import kept_crashing
from corral.common.errors import internal
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all, keep_repeating
from corral.common.trust import Caller, set_caller

_STAND_BY_SECONDS = 1
_EXPIRY_SECONDS = 2
_PASSING_UP_TRIES, _PASSING_UP_SECONDS = 20, 0.05

log = structlog.get_logger()


class Driver:
    def __init__(
        self, runtime: Runtime, recorder: Recorder, sessions: SessionQueues, directory: AgentDirectory
    ) -> None:
        self.runtime, self.recorder, self.directory = runtime, recorder, directory
        self.wait_for_earlier_runs = sessions.wait_for_earlier_runs
        self._database, self._queue = runtime.database, runtime.queues["agent"]
        self._just_created: dict[str, Run] = {}
        self._children: dict[str, asyncio.Task[None]] = {}
        self.memory = RunMemory(runtime)

    async def start(self, run: Run) -> Run:
        """Returns the run as stored, which is an earlier one if that has its idempotency key."""
        if not (self.memory.has_room_for(run) or await self._database.read(journal.has_key_of, run)):
            raise memory_full(run.team)
        most_queued = self.runtime.config.agent.max_queued_runs
        async with self._queue.starting(run.id):
            stored = await self._database.write(journal.create, run, self._queue.executor, most_queued)
            if stored.id == run.id:
                self._just_created[run.id] = stored
        return stored

    async def cancel(self, run_id: str, team: str | None) -> Run:
        """With `team` None, the run may be any team's."""
        run = await self.recorder.end(run_id, team, Ended(status="cancelled"))
        self._just_created.pop(run_id, None)
        self._interrupt(run_id)
        if run.task.parent and (requests := run.all(ApprovalRequest)):
            with suppress(CorralError):  # its ancestors may be waiting on its request, which is now void
                denial = Decision(call_id=requests[-1].call.id, verdict="denied", team=run.team)
                await self.decide(run_id, denial)
        return run

    def _interrupt(self, run_id: str) -> None:
        self._queue.interrupt(run_id)
        if child := self._children.get(run_id):
            child.cancel()

    async def decide(self, run_id: str, decision: Decision) -> Run:
        """A decision on a child's call is stored with the first run, and goes down from there."""
        run = await self.recorder.load(run_id, decision.team)
        if not run.task.parent:
            return await self._resume(run_id, decision.team, lambda run: steps_for_decision(run, decision))
        parent = await self._once_passed_up(run)
        delegating = next(each.call for each in parent.all(Intent) if each.child_run == run_id)
        call_id = Call(id=decision.call_id, name="", arguments={}).below(delegating).id
        await self.decide(parent.id, decision.model_copy(update={"call_id": call_id}))
        return run

    async def _once_passed_up(self, child: Run) -> Run:
        """Gives the parent once it has the child's request for approval, which it stores a moment later."""
        for _ in range(_PASSING_UP_TRIES):
            parent = await self.recorder.load(child.lineage[-2], child.team)
            if parent.awaited or not (child.awaited and parent.delegation):
                break
            await asyncio.sleep(_PASSING_UP_SECONDS)
        return parent

    async def submit(self, run_id: str, team: str, results: Sequence[Result]) -> Run:
        return await self._resume(run_id, team, lambda run: steps_for_results(run, results))

    async def _resume(self, run_id: str, team: str, steps_for: Callable[[Run], Sequence[Step]]) -> Run:
        while True:
            run = await self.recorder.load(run_id, team)
            if not (steps := steps_for(run)):
                return run
            with suppress(journal.OvertakenError):
                async with self._queue.starting(run_id):
                    return await self.recorder.append(run, steps)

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
        """Fails a run without reading its steps, since reading them may be what kills the process."""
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
        await self.recorder.end(run_id, None, _crash())
        return True

    async def _fail_unread(self, run_id: str) -> bool:
        await self._database.write(journal.end_unread, run_id, _crash())
        return True

    async def _claim(self, run_id: str) -> tuple[Run | None, bool]:
        if run := self._just_created.pop(run_id, None):
            return run, True
        return await self._database.write(journal.claim, run_id, self._queue.executor, datetime.now(UTC))

    async def _drive(self, run: Run, above: Sequence[Run] = ()) -> None:
        set_caller(_caller_for(run))
        structlog.contextvars.bind_contextvars(run_id=run.id)
        show_progress.set(partial(self.recorder.notify, run))
        self.recorder.driven_here[run.id] = UnderWay(Display(run.id, len(run.steps), self.recorder.watchers))
        try:
            with self.memory.holding(run), spans.working_on(run) as span:
                run = await Loop(self, run, above).drive()
                spans.describe_outcome(span, run)
                log.info("run ended" if run.ended else "run waits for its caller", status=run.tally().status)
        except journal.OvertakenError:
            await self.recorder.keep_unfinished(run.id)
            await self._forget_answers_if_ended(run.id)
            raise
        finally:
            self.recorder.driven_here.pop(run.id, None)

    async def _forget_answers_if_ended(self, run_id: str) -> None:
        """Another replica may have cancelled and erased the run just before its last answer was stored."""
        if await self._database.read(journal.ended_among, [run_id]):
            await self.runtime.peers.checkpoint.ForgetSalts(ForgetSaltsRequest(salts=[run_id]))

    async def drive_child(self, parent: Run, above: Sequence[Run]) -> Run:
        """A child has no workflow of its own: whoever takes its parent up after a crash gets here again."""
        assert parent.delegation is not None
        call, child_id, owner = parent.delegation.call, parent.delegation.child_run, self._queue.executor
        while True:
            child = await self._database.write(journal.claim_child, child_id, parent.id, owner)
            request = child.approval_request
            decision = request and decision_on(request.call.below(call), parent)
            if child.ended or (request and not decision):
                return child
            with suppress(journal.OvertakenError):  # the next claim tells what has become of both
                if request and decision:
                    passed_down = decision.model_copy(update={"call_id": request.call.id})
                    await self.recorder.append(child, [passed_down])
                else:
                    await self._drive_in_own_task(child, above)

    async def _drive_in_own_task(self, child: Run, above: Sequence[Run]) -> None:
        """In a task of its own, the child can be cancelled without its parent."""
        task = self._children[child.id] = asyncio.create_task(self._drive(child, above))
        try:
            await asyncio.wait([task])
        finally:
            del self._children[child.id]
            await cancel_all([task])
        if not task.cancelled():
            task.result()

    def step_aside(self) -> None:
        self.recorder.is_stopping = True

    async def before_action(self, run: Run, above: Sequence[Run]) -> None:
        """If the process is stopping, a run that nobody here waits for halts, for another to take over."""
        self.runtime.check_team(run.team)
        set_caller(_caller_for(run))  # the router may have chosen its agent
        first = next((each for each in above if each.id == run.lineage[0]), run)
        awaited_here = not first.background or first.session or first.id in self.recorder.watchers
        if self.recorder.is_stopping and not awaited_here:
            for run_id in run.lineage:
                self.recorder.driven_here.pop(run_id, None)
            await asyncio.Future()

    async def drain(self) -> None:
        while self.recorder.driven_here:  # noqa: ASYNC110 - only while the process stops
            await asyncio.sleep(0.05)

    async def stop_those_ended_elsewhere(self) -> None:
        """A cancel may reach another replica, and a model call or a tool can take minutes."""
        await keep_repeating(self._stop_ended, POLL_SECONDS)

    async def _stop_ended(self) -> None:
        if driven := list(self.recorder.driven_here):
            for run_id in await self._database.read(journal.ended_among, driven):
                await self.recorder.keep_unfinished(run_id)
                self._interrupt(run_id)

    async def wake_those_that_waited_too_long(self) -> None:
        await keep_repeating(self._wake_expired, _EXPIRY_SECONDS)

    async def _wake_expired(self) -> None:
        for run_id in await self._database.read(journal.with_expired_request, datetime.now(UTC)):
            await self._queue.start(run_id)


def _caller_for(run: Run) -> Caller:
    task, routed = run.task, run.routed
    agent = task.agent or (routed.route.agent if routed else "")
    request_id, route = task.request_id or run.lineage[0], task.route or "schedule"
    attribution = Attribution(request_id, route, task.key_id, label(task.user or ""), agent)
    return Caller(run.team, run_id=run.id, attribution=attribution)


def _crash() -> Ended:
    bug = internal()
    return failure(bug.code, bug.message)
