"""The client's calls to the agent and the router."""

from collections.abc import AsyncGenerator
from typing import Any, TypedDict, Unpack

from corral.api.rest.runs import Route, RouteRequest, Run, RunEvent, RunPage, RunRequest, Session, SessionPage
from corral.client.transport import Transport, segment


class RunOptions(TypedDict, total=False):
    """As in `corral.api.rest.runs.RunRequest`."""

    model: str | None
    session: str | None
    skill: str | None
    output_schema: dict[str, Any] | None
    prompt: str | None
    prompt_arguments: dict[str, str]
    background: bool


class RunCalls(Transport):
    async def run(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Returns the run once it has ended, or at once with `background`. One that fails is no exception."""
        return await self._call(Run, "POST", "/v1/runs", RunRequest(input=input, **options))

    def stream_run(self, input: str, **options: Unpack[RunOptions]) -> AsyncGenerator[RunEvent, None]:
        """Starts a run and gives its events. Closing the generator cancels it, unless it is `background`."""
        return self._events(RunEvent, "POST", "/v1/runs", RunRequest(input=input, stream=True, **options))

    def watch_run(self, run_id: str, *, from_index: int = 0) -> AsyncGenerator[RunEvent, None]:
        return self._events(RunEvent, "GET", f"/v1/runs/{segment(run_id)}/events", from_index=from_index)

    async def get_run(self, run_id: str) -> Run:
        return await self._call(Run, "GET", f"/v1/runs/{segment(run_id)}")

    async def cancel_run(self, run_id: str) -> Run:
        return await self._call(Run, "POST", f"/v1/runs/{segment(run_id)}/cancel")

    async def runs(
        self, *, session: str = "", status: str = "", page_size: int = 50, page_token: str = ""
    ) -> RunPage:
        return await self._call(
            RunPage,
            "GET",
            "/v1/runs",
            session=session,
            status=status,
            page_size=page_size,
            page_token=page_token,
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
