"""The client's calls to the agent and the router."""

from collections.abc import AsyncGenerator
from typing import Any, TypedDict, Unpack

from corral.api.rest.runs import (
    DecisionRequest,
    Route,
    RouteRequest,
    Run,
    RunEvent,
    RunPage,
    RunRequest,
    Session,
    SessionPage,
)
from corral.client.transport import Transport, segment


class RunOptions(TypedDict, total=False):
    """As in `corral.api.rest.runs.RunRequest`."""

    model: str | None
    session: str | None
    skill: str | None
    prompt: str | None
    prompt_arguments: dict[str, str] | None
    output_schema: dict[str, Any] | None
    max_seconds: float | None
    max_steps: int | None
    max_tokens: int | None
    background: bool


class RunCalls(Transport):
    async def run(self, input: str, *, idempotency_key: str = "", **options: Unpack[RunOptions]) -> Run:
        """Returns the run once it has ended or waits for approval, or at once with `background`.

        A run that fails is no exception: its `status` and `error` say so.
        """
        body = RunRequest(input=input, **options)
        return await self._call(Run, "POST", "/v1/runs", body, idempotency_key=idempotency_key)

    def stream_run(
        self, input: str, *, idempotency_key: str = "", **options: Unpack[RunOptions]
    ) -> AsyncGenerator[RunEvent, None]:
        """Starts a run and gives its events. Closing the generator cancels it, unless it is `background`."""
        body = RunRequest(input=input, stream=True, **options)
        return self._events(RunEvent, "POST", "/v1/runs", body, idempotency_key=idempotency_key)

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

    async def runs(
        self,
        *,
        session: str = "",
        schedule: str = "",
        status: str = "",
        with_steps: bool = False,
        page_size: int = 50,
        page_token: str = "",
    ) -> RunPage:
        wanted = {"session": session, "schedule": schedule, "status": status, "with_steps": with_steps}
        return await self._call(
            RunPage, "GET", "/v1/runs", None, page_size=page_size, page_token=page_token, **wanted
        )

    async def sessions(self, *, page_size: int = 50, page_token: str = "") -> SessionPage:
        return await self._call(
            SessionPage, "GET", "/v1/sessions", page_size=page_size, page_token=page_token
        )

    async def get_session(self, name: str) -> Session:
        return await self._call(Session, "GET", f"/v1/sessions/{segment(name)}")

    async def delete_session(self, name: str) -> None:
        await self._send("DELETE", f"/v1/sessions/{segment(name)}")

    async def route(self, input: str, *, model: str | None = None) -> Route:
        """Where a run on this input would go."""
        return await self._call(Route, "POST", "/v1/route", RouteRequest(input=input, model=model))
