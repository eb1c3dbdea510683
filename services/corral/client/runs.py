"""The client's calls to the agent and the router."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, Unpack

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_fixed

from corral.api.errors import Code, CorralError
from corral.api.rest.runs import (
    DecisionRequest,
    Deleted,
    ResultRequest,
    Route,
    RouteRequest,
    Run,
    RunEvent,
    RunPage,
    Session,
    SessionPage,
    ToolCall,
)
from corral.client.functions import FunctionLike, callables_among, result_of
from corral.client.run_options import RunOptions, run_request
from corral.client.transport import Transport, segment

_RESEND_SECONDS, _MOST_RESENDS = 1, 60


def _filter(agent: str, user: str, metadata: Mapping[str, str] | None, search: str) -> dict[str, Any]:
    pairs = [f"{key}={value}" for key, value in (metadata or {}).items()]
    return {"agent": agent, "user": user, "metadata": pairs, "search": search}


def _is_outage(error: BaseException) -> bool:
    return isinstance(error, CorralError) and error.code is Code.UNAVAILABLE


async def _has_begun(events: AsyncGenerator[RunEvent, None]) -> bool:
    """False if the server is away."""
    try:
        await anext(events)
    except CorralError as error:
        if not _is_outage(error):
            raise
        return False
    return True


class RunCalls(Transport):
    async def run(
        self,
        input: str,
        *,
        functions: Sequence[FunctionLike] = (),
        idempotency_key: str = "",
        **options: Unpack[RunOptions],
    ) -> Run:
        """Returns the run once it has ended or waits for approval, or at once with `background`.

        The model may call `functions`, which run here. A run that fails is no exception: its `status` and
        `error` say so.
        """
        body = run_request(input, functions, options, stream=False)
        run = await self._call(Run, "POST", "/v1/runs", body, idempotency_key=idempotency_key)
        if body.background or not run.result_request:
            return run
        try:
            return await self.wait_for_run(run.id, functions=functions)
        except BaseException:
            await self._abandon(run.id, idempotency_key)
            raise

    async def stream_run(
        self,
        input: str,
        *,
        functions: Sequence[FunctionLike] = (),
        idempotency_key: str = "",
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[RunEvent, None]:
        """Starts a run and gives its events. Closing the generator cancels it, unless it is `background`."""
        body, step = run_request(input, functions, options, stream=True), None
        started = self._events(RunEvent, "POST", "/v1/runs", body, idempotency_key=idempotency_key)
        async with aclosing(started) as events:
            async for event in events:
                yield event
                if (step := event.step) and step.result_request and callables_among(functions):
                    break
            else:
                return
        try:
            async with aclosing(self._serve(event.run_id, functions, step.index + 1)) as events:
                async for later in events:
                    step = later.step or step
                    yield later
        except BaseException:
            if not (body.background or step.approval_request):
                await self._abandon(event.run_id, idempotency_key)
            raise

    async def wait_for_run(self, run_id: str, *, functions: Sequence[FunctionLike] = ()) -> Run:
        """Answers the run's calls of `functions` until it ends, or waits for something else."""
        async for _ in self._serve(run_id, functions, None):
            pass
        return await self.get_run(run_id)

    async def _serve(
        self, run_id: str, functions: Sequence[FunctionLike], first: int | None
    ) -> AsyncGenerator[RunEvent, None]:
        """The run as it stands decides what is called, since a step that is watched may be an old one."""
        callables = callables_among(functions)
        while True:
            run = await self.get_run(run_id)
            calls: list[ToolCall] = run.result_request.calls if run.result_request else []
            ours = [call for call in calls if call.name in callables]
            first = len(run.steps) if first is None else first
            if run.status != "running" and not ours and first >= len(run.steps):
                return
            for call in ours[:-1]:
                await self._post_patiently(run_id, await result_of(callables[call.name], call))
            last = await result_of(callables[ours[-1].name], ours[-1]) if ours else None
            async with aclosing(self.watch_run(run_id, from_index=first)) as events:
                is_watching = await _has_begun(events)  # before the run goes on, so that no text is missed
                if last:
                    await self._post_patiently(run_id, last)
                if not is_watching:
                    await asyncio.sleep(_RESEND_SECONDS)
                    continue
                async for event in events:
                    yield event
                    if step := event.step:
                        first = step.index + 1
                        if step.approval_request or step.result_request:
                            break

    async def _abandon(self, run_id: str, idempotency_key: str) -> None:
        """With nobody to call its functions, a run would hold up its session. With a key, one may come."""
        if not idempotency_key:
            with suppress(CorralError):
                await asyncio.shield(self.cancel_run(run_id))

    async def submit_result(self, run_id: str, call_id: str, text: str, *, is_error: bool = False) -> Run:
        """For a call in the run's `result_request`. With the last, the run goes on in the background."""
        return await self._post_result(run_id, ResultRequest(call_id=call_id, text=text, is_error=is_error))

    async def _post_result(self, run_id: str, result: ResultRequest) -> Run:
        return await self._call(Run, "POST", f"/v1/runs/{segment(run_id)}/results", result)

    async def _post_patiently(self, run_id: str, result: ResultRequest) -> Run:
        """Waits for a server that restarts: with the result dropped, the function would be called again."""
        patiently = AsyncRetrying(
            retry=retry_if_exception(_is_outage),
            wait=wait_fixed(_RESEND_SECONDS),
            stop=stop_after_attempt(1 + _MOST_RESENDS),
            reraise=True,
        )
        return await patiently(self._post_result, run_id, result)

    def watch_run(self, run_id: str, *, from_index: int = 0) -> AsyncGenerator[RunEvent, None]:
        return self._events(RunEvent, "GET", f"/v1/runs/{segment(run_id)}/events", from_index=from_index)

    async def get_run(self, run_id: str) -> Run:
        return await self._call(Run, "GET", f"/v1/runs/{segment(run_id)}")

    async def cancel_run(self, run_id: str) -> Run:
        return await self._call(Run, "POST", f"/v1/runs/{segment(run_id)}/cancel")

    async def approve(self, run_id: str, call_id: str, *, by: str = "", for_session: bool = False) -> Run:
        """With `for_session`, the tool's later calls in this run and its session go ahead too."""
        body = DecisionRequest(call_id=call_id, by=by, for_session=for_session)
        return await self._call(Run, "POST", f"/v1/runs/{segment(run_id)}/approve", body)

    async def deny(self, run_id: str, call_id: str, *, by: str = "", reason: str = "") -> Run:
        body = DecisionRequest(call_id=call_id, by=by, reason=reason)
        return await self._call(Run, "POST", f"/v1/runs/{segment(run_id)}/deny", body)

    async def delete_run(self, run_id: str) -> None:
        await self._send("DELETE", f"/v1/runs/{segment(run_id)}")

    async def delete_runs_of(self, user: str) -> Deleted:
        """Deletes all of a user's runs and sessions with their content. Those under way are cancelled."""
        return await self._call(Deleted, "DELETE", "/v1/runs", user=user)

    async def runs(
        self,
        *,
        session: str = "",
        schedule: str = "",
        status: str = "",
        parent: str = "",
        agent: str = "",
        user: str = "",
        metadata: Mapping[str, str] | None = None,
        search: str = "",
        with_steps: bool = False,
        page_size: int = 50,
        page_token: str = "",
    ) -> RunPage:
        """`search` has words that the input must have."""
        wanted = _filter(agent, user, metadata, search) | {"page_size": page_size, "page_token": page_token}
        wanted |= {"session": session, "schedule": schedule, "status": status, "parent": parent}
        return await self._call(RunPage, "GET", "/v1/runs", None, with_steps=with_steps, **wanted)

    async def sessions(
        self,
        *,
        agent: str = "",
        user: str = "",
        metadata: Mapping[str, str] | None = None,
        search: str = "",
        newest_first: bool = False,
        page_size: int = 50,
        page_token: str = "",
    ) -> SessionPage:
        """By name, or by their last use. With a filter, those that have such a run."""
        wanted = _filter(agent, user, metadata, search) | {"page_size": page_size, "page_token": page_token}
        return await self._call(SessionPage, "GET", "/v1/sessions", None, newest_first=newest_first, **wanted)

    async def get_session(self, name: str) -> Session:
        return await self._call(Session, "GET", f"/v1/sessions/{segment(name)}")

    async def delete_session(self, name: str) -> None:
        await self._send("DELETE", f"/v1/sessions/{segment(name)}")

    async def route(self, input: str, *, model: str | None = None) -> Route:
        """Where a run on this input would go."""
        return await self._call(Route, "POST", "/v1/route", RouteRequest(input=input, model=model))
