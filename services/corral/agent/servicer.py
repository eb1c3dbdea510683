"""The agent's RPCs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import ExitStack, aclosing, suppress

from corral.agent.definitions.servicer import AgentRpcs
from corral.agent.erasing import erase_run, erase_session, erase_user
from corral.agent.guard.chat import guarded_replies
from corral.agent.responses.servicer import ResponseRpcs
from corral.agent.run.driver import Driver
from corral.agent.schedules.servicer import ScheduleRpcs
from corral.agent.schedules.ticker import Ticker
from corral.agent.setup.intake import Intake, checked_name
from corral.agent.setup.transcripts import conversation_key, results_for, transcript_of
from corral.agent.state.records import Decision, Result
from corral.agent.state.run import Run
from corral.agent.storage import journal, listings
from corral.agent.views import bare_run_view, listed_run_view, run_view, session_view
from corral.api.errors import CorralError
from corral.api.tasks import TaskRequest
from corral.api.v1 import agent_pb2 as pb
from corral.common.errors import invalid, too_large
from corral.common.messages import read_message
from corral.common.paging import page_size
from corral.common.trust import current_caller

_WAITS = ("approval_request", "result_request")
_LONGEST_REASON = 2000
_LONGEST_SEARCH, _MOST_LABELS = 500, 16


class AgentServicer(ScheduleRpcs, AgentRpcs, ResponseRpcs):
    def __init__(self, driver: Driver, intake: Intake, ticker: Ticker) -> None:
        super().__init__(driver.runtime, intake, ticker)
        self._database, self._recorder = driver.runtime.database, driver.recorder
        self._driver, self._directory = driver, driver.directory
        self._cancellations: set[asyncio.Task[None]] = set()

    async def ExecuteRun(self, request: pb.ExecuteRunRequest) -> pb.ExecuteRunResponse:
        async with aclosing(self._in_foreground(request.task)) as events:
            async for event in events:
                run_id = event.run_id
        return pb.ExecuteRunResponse(run=run_view(await self._recorder.load(run_id, current_caller().team)))

    async def StreamRun(self, request: pb.StreamRunRequest) -> AsyncIterator[pb.StreamRunResponse]:
        async with aclosing(self._in_foreground(request.task)) as events:
            async for event in events:
                yield pb.StreamRunResponse(event=event)

    async def StartRun(self, request: pb.StartRunRequest) -> pb.StartRunResponse:
        run = await self._intake.new_run(_read(request.task), request.task.idempotency_key, background=True)
        return pb.StartRunResponse(run=run_view(await asyncio.shield(self._driver.start(run))))

    async def GetRun(self, request: pb.GetRunRequest) -> pb.GetRunResponse:
        return pb.GetRunResponse(run=run_view(await self._recorder.load(request.id, current_caller().team)))

    async def WatchRun(self, request: pb.WatchRunRequest) -> AsyncIterator[pb.WatchRunResponse]:
        with self._recorder.watchers.watching(request.id) as live:
            run = await self._recorder.load(request.id, current_caller().team)
            yield pb.WatchRunResponse(event=pb.RunEvent(run_id=run.id, started=True))
            async for event in self._recorder.follow(
                run, max(request.from_index, 0), live, may_reconnect=True
            ):
                yield pb.WatchRunResponse(event=event)

    async def CancelRun(self, request: pb.CancelRunRequest) -> pb.CancelRunResponse:
        caller = current_caller()
        run = await asyncio.shield(self._driver.cancel(request.id, None if caller.admin else caller.team))
        return pb.CancelRunResponse(run=run_view(run) if run.team == caller.team else bare_run_view(run))

    async def DecideCall(self, request: pb.DecideCallRequest) -> pb.DecideCallResponse:
        if request.verdict not in (pb.VERDICT_APPROVED, pb.VERDICT_DENIED):
            raise invalid("The verdict must be approved or denied.")
        if request.for_session and request.verdict != pb.VERDICT_APPROVED:
            raise invalid("Only an approval can hold for a session; leave out `for_session`.")
        if len(request.reason) > _LONGEST_REASON:
            raise too_large(f"The reason is over {_LONGEST_REASON} characters; shorten it.")
        decision = Decision(
            call_id=request.call_id,
            verdict="approved" if request.verdict == pb.VERDICT_APPROVED else "denied",
            team=current_caller().team,
            by=checked_name(request.by, "by"),
            reason=request.reason,
            for_session=request.for_session,
        )
        return pb.DecideCallResponse(
            run=run_view(await asyncio.shield(self._driver.decide(request.id, decision)))
        )

    async def SubmitResult(self, request: pb.SubmitResultRequest) -> pb.SubmitResultResponse:
        result = Result(call_id=request.call_id, name="", text=request.text, is_error=request.is_error)
        return pb.SubmitResultResponse(run=run_view(await asyncio.shield(self._submit(request.id, [result]))))

    async def _submit(self, run_id: str, results: Sequence[Result]) -> Run:
        limit = self._runtime.config.agent.max_input_chars
        if any(len(each.text) > limit for each in results):
            raise too_large(
                f"The result is over {limit} characters; send less, or raise `agent.max_input_chars`."
            )
        return await self._driver.submit(run_id, current_caller().team, results)

    async def DeleteUserRuns(self, request: pb.DeleteUserRunsRequest) -> pb.DeleteUserRunsResponse:
        if not (user := checked_name(request.user, "user")):
            raise invalid("The `user` is empty; name the one whose runs are to be deleted.")
        deleted = await erase_user(self._runtime, current_caller().team, user, self._driver.cancel)
        return pb.DeleteUserRunsResponse(deleted_runs=deleted)

    async def DeleteRun(self, request: pb.DeleteRunRequest) -> pb.DeleteRunResponse:
        await erase_run(self._runtime, await self._recorder.load(request.id, current_caller().team))
        return pb.DeleteRunResponse()

    async def ListRuns(self, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        if request.status not in pb.RunStatus.values():
            raise invalid(f"{request.status} is not a run status.")
        status = pb.RunStatus.Name(request.status).removeprefix("RUN_STATUS_").lower()
        columns = {name: getattr(request, name) for name in ("session", "schedule", "parent")}
        wanted = _filter(request.filter, **columns, status=status if request.status else "")
        size, before = page_size(request.page_size), checked_name(request.page_token, "page_token")
        found, token = await self._database.read(
            listings.runs, current_caller().team, wanted, before, size, with_steps=request.with_steps
        )
        runs = [listed_run_view(row, steps) for row, steps in found]
        return pb.ListRunsResponse(runs=runs, next_page_token=token)

    async def ListSessions(self, request: pb.ListSessionsRequest) -> pb.ListSessionsResponse:
        team, size, newest_first = current_caller().team, page_size(request.page_size), request.newest_first
        wanted, after = _filter(request.filter), request.page_token
        rows = await self._database.read(
            listings.sessions, team, wanted, after, size + 1, newest_first=newest_first
        )
        inputs = await self._database.read(listings.first_inputs, team, [row.name for row in rows[:size]])
        return pb.ListSessionsResponse(
            sessions=[session_view(row, inputs.get(row.name, "")) for row in rows[:size]],
            next_page_token=listings.page_token_of(rows[size - 1], newest_first=newest_first)
            if len(rows) > size
            else "",
        )

    async def GetSession(self, request: pb.GetSessionRequest) -> pb.GetSessionResponse:
        name = checked_name(request.name, "name")
        session, runs = await self._database.read(listings.session_with_runs, current_caller().team, name)
        first_input = journal.run_of(runs[0]).task.input if runs else ""
        return pb.GetSessionResponse(session=session_view(session, first_input, runs))

    async def DeleteSession(self, request: pb.DeleteSessionRequest) -> pb.DeleteSessionResponse:
        await erase_session(self._runtime, current_caller().team, checked_name(request.name, "name"))
        return pb.DeleteSessionResponse()

    async def GuardChat(self, request: pb.GuardChatRequest) -> AsyncIterator[pb.GuardChatResponse]:
        async with aclosing(guarded_replies(request, self._runtime)) as replies:
            async for reply in replies:
                yield pb.GuardChatResponse(reply=reply)

    async def finish_cancellations(self) -> None:
        await asyncio.gather(*self._cancellations)

    async def _in_foreground(self, task: pb.Task) -> AsyncGenerator[pb.RunEvent, None]:
        """Starts a run and yields its events until it ends or waits.

        If the caller leaves, the run is cancelled.
        """
        asked, key = _read(task), task.idempotency_key
        if awaited := await self._awaited_in(asked):
            known, results = awaited
            starting = asyncio.create_task(self._submit(known.id, results))
            first = len(known.steps) + len(results)
        else:
            known = await self._intake.new_run(asked, key, background=False)
            starting, first = asyncio.create_task(self._driver.start(known)), 0
        outlives_request = bool(key)  # with a key, the caller may come back for the run
        try:
            with ExitStack() as watches:
                live = watches.enter_context(self._recorder.watchers.watching(known.id))
                run = await asyncio.shield(starting)
                if run.id != known.id:  # the idempotency key belongs to an earlier run
                    live = watches.enter_context(self._recorder.watchers.watching(run.id))
                    run = await self._recorder.load(run.id, run.team)
                yield pb.RunEvent(run_id=run.id, started=True)
                async with aclosing(self._recorder.follow(run, first, live)) as events:
                    async for event in events:
                        step = event.step
                        waits = step.WhichOneof("kind") in _WAITS and step.index >= len(run.steps) - 1
                        outlives_request |= waits or step.HasField("end")
                        yield event
                        if waits:
                            return
        finally:
            if not outlives_request:  # this task is being cancelled, so another one must cancel the run
                cancellation = asyncio.create_task(self._cancel_once_started(starting))
                self._cancellations.add(cancellation)
                cancellation.add_done_callback(self._cancellations.discard)

    async def _awaited_in(self, asked: TaskRequest) -> tuple[Run, list[Result]] | None:
        """The run that waits for the results in which the caller's `messages` end, and those results."""
        if not (asked.messages and asked.functions and (transcript := transcript_of(asked)).present.rounds):
            return None
        team, key = current_caller().team, conversation_key(asked, transcript)
        for run in await self._database.read(journal.waiting_in, team, key):
            if results := results_for(run, transcript.present):
                return run, results
        return None

    async def _cancel_once_started(self, starting: asyncio.Task[Run]) -> None:
        with suppress(CorralError):
            run = await starting
            await self._driver.cancel(run.id, run.team)


def _read(task: pb.Task) -> TaskRequest:
    return read_message(TaskRequest, task, but="idempotency_key")


def _filter(given: pb.RunFilter, **columns: str) -> listings.RunFilter:
    if len(given.search) > _LONGEST_SEARCH or len(given.metadata) > _MOST_LABELS:
        raise too_large(
            f"A filter may have {_LONGEST_SEARCH} characters to search, and {_MOST_LABELS} labels."
        )
    if "@" in given.agent:
        raise invalid("A list is filtered by an agent's name alone; leave out the `@` and the version.")
    columns |= {"agent": given.agent, "user": given.user}
    checked = {name: checked_name(value, name) for name, value in columns.items()}
    return listings.RunFilter(checked, dict(given.metadata), given.search)
