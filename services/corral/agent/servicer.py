"""The agent's RPCs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from corral.agent import journal, listings
from corral.agent.guard import guard_chat
from corral.agent.intake import checked_name, new_run
from corral.agent.recorder import Recorder
from corral.agent.records import Ended
from corral.agent.run import Run
from corral.agent.views import listed_run_view, run_view, session_view
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.common.errors import invalid
from corral.common.runtime import Runtime
from corral.common.trust import current_caller

_PAGE_SIZE, _LARGEST_PAGE = 50, 500


class AgentServicer:
    def __init__(self, runtime: Runtime, recorder: Recorder) -> None:
        self._runtime = runtime
        self._database = runtime.database
        self._recorder = recorder
        self._queue = runtime.queues["agent"]
        self._tidying: set[asyncio.Task[None]] = set()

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
        run = await new_run(request.task, self._runtime, background=True)
        return pb.StartRunResponse(run=run_view(await asyncio.shield(self._start(run))))

    async def GetRun(self, request: pb.GetRunRequest) -> pb.GetRunResponse:
        return pb.GetRunResponse(run=run_view(await self._recorder.load(request.id, current_caller().team)))

    async def WatchRun(self, request: pb.WatchRunRequest) -> AsyncIterator[pb.WatchRunResponse]:
        with self._recorder.watchers.watching(request.id) as live:
            run = await self._recorder.load(request.id, current_caller().team)
            yield pb.WatchRunResponse(event=pb.RunEvent(run_id=run.id, started=True))
            async for event in self._recorder.follow(run, max(request.from_index, 0), live):
                yield pb.WatchRunResponse(event=event)

    async def CancelRun(self, request: pb.CancelRunRequest) -> pb.CancelRunResponse:
        return pb.CancelRunResponse(run=run_view(await self._cancel(request.id, current_caller().team)))

    async def ListRuns(self, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        size = _page_size(request.page_size)
        if request.status not in pb.RunStatus.values():
            raise invalid(f"{request.status} is not a run status.")
        status = (
            pb.RunStatus.Name(request.status).removeprefix("RUN_STATUS_").lower() if request.status else ""
        )
        session, before = (
            checked_name(request.session, "session"),
            checked_name(request.page_token, "page_token"),
        )
        rows = await self._database.read(
            listings.runs, current_caller().team, session, status, before, size + 1
        )
        token = rows[size - 1].id if len(rows) > size else ""
        return pb.ListRunsResponse(runs=map(listed_run_view, rows[:size]), next_page_token=token)

    async def ListSessions(self, request: pb.ListSessionsRequest) -> pb.ListSessionsResponse:
        size, after = _page_size(request.page_size), checked_name(request.page_token, "page_token")
        rows = await self._database.read(listings.sessions, current_caller().team, after, size + 1)
        token = rows[size - 1].name if len(rows) > size else ""
        return pb.ListSessionsResponse(sessions=map(session_view, rows[:size]), next_page_token=token)

    async def GetSession(self, request: pb.GetSessionRequest) -> pb.GetSessionResponse:
        name = checked_name(request.name, "name")
        session, runs = await self._database.read(listings.session_with_runs, current_caller().team, name)
        return pb.GetSessionResponse(session=session_view(session, runs))

    async def DeleteSession(self, request: pb.DeleteSessionRequest) -> pb.DeleteSessionResponse:
        name = checked_name(request.name, "name")
        await self._database.write(listings.delete_session, current_caller().team, name)
        return pb.DeleteSessionResponse()

    async def GuardChat(self, request: pb.GuardChatRequest) -> AsyncIterator[pb.GuardChatResponse]:
        async with aclosing(guard_chat(request.call, self._runtime)) as replies:
            async for reply in replies:
                yield pb.GuardChatResponse(reply=reply)

    async def finish_tidying(self) -> None:
        await asyncio.gather(*self._tidying)

    async def _start(self, run: Run) -> Run:
        async with self._queue.starting(run.id):
            return await self._database.write(journal.create, run)

    async def _in_foreground(self, task: pb.Task) -> AsyncGenerator[pb.RunEvent, None]:
        run = await new_run(task, self._runtime, background=False)
        starting = asyncio.create_task(self._start(run))
        ended = False
        try:
            with self._recorder.watchers.watching(run.id) as live:
                run = await asyncio.shield(starting)
                yield pb.RunEvent(run_id=run.id, started=True)
                async for event in self._recorder.follow(run, 0, live):
                    ended = event.step.HasField("end")
                    yield event
        finally:
            if not ended:  # this task is being cancelled, so another must do the writing
                tidying = asyncio.create_task(self._cancel_once_started(starting))
                self._tidying.add(tidying)
                tidying.add_done_callback(self._tidying.discard)

    async def _cancel_once_started(self, starting: asyncio.Task[Run]) -> None:
        with suppress(CorralError):
            run = await starting
            await self._cancel(run.id, run.team)

    async def _cancel(self, run_id: str, team: str) -> Run:
        run = await self._recorder.end(run_id, team, Ended(status="cancelled"))
        self._queue.interrupt(run_id)
        return run


def _page_size(asked: int) -> int:
    return min(asked, _LARGEST_PAGE) if asked > 0 else _PAGE_SIZE
