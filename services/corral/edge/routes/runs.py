"""Runs, and where the router would send one."""

from typing import Annotated, Any, Literal

from fastapi import Header, Query, Request, Response
from sse_starlette import ServerSentEvent

from corral.api.rest.runs import (
    DecisionRequest,
    Deleted,
    ResultRequest,
    Route,
    RouteRequest,
    Run,
    RunEvent,
    RunPage,
    RunRequest,
)
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import router_pb2
from corral.edge.context import IdempotencyKey, Services, new_router
from corral.edge.run_filters import Filter
from corral.edge.run_watching import watch
from corral.edge.streams import event, event_stream
from corral.edge.translate import to_body, to_message

router = new_router("runs")

_EVENTS: dict[str, Any] = {
    "text/event-stream": {
        "schema": {"type": "string"},
        "example": 'event: delta\ndata: {"run_id":"run_1","kind":"delta","delta":"It is"}\n\n',
    }
}


def _render(message: pb.StreamRunResponse | pb.WatchRunResponse) -> ServerSentEvent:
    body = to_body(RunEvent, message.event)
    return event(body.kind, body.model_dump_json(exclude_none=True), body.step.index if body.step else None)


@router.post(
    "/v1/runs",
    response_model=Run,
    response_model_exclude_none=True,
    responses={
        200: {"content": _EVENTS},
        202: {"model": Run, "description": "It goes on in the background."},
    },
)
async def create_run(
    body: RunRequest,
    request: Request,
    response: Response,
    peers: Services,
    idempotency_key: IdempotencyKey = "",
) -> Run | Response:
    """Runs the agent. A run that was accepted and then failed is 200, with `status` and `error` saying so."""
    task = to_message(pb.Task, body, idempotency_key=idempotency_key)
    if body.background:
        run = (await peers.agent.StartRun(pb.StartRunRequest(task=task))).run
        if body.stream:
            events = watch(peers, pb.WatchRunRequest(id=run.id), request.app.state.stopping)
            return await event_stream(events, _render)
        response.status_code, response.headers["Location"] = 202, f"/v1/runs/{run.id}"
        return to_body(Run, run)
    if body.stream:
        return await event_stream(peers.agent.StreamRun(pb.StreamRunRequest(task=task)), _render)
    return to_body(Run, (await peers.agent.ExecuteRun(pb.ExecuteRunRequest(task=task))).run)


@router.get("/v1/runs", response_model_exclude_none=True)
async def list_runs(
    peers: Services,
    matching: Filter,
    session: str = "",
    parent: str = "",
    schedule: str = "",
    status: Literal["running", "waiting", "succeeded", "failed", "cancelled"] | None = None,
    with_steps: bool = False,
    page_size: int = 50,
    page_token: str = "",
) -> RunPage:
    """The team's runs, newest first."""
    wanted: dict[str, Any] = {
        "session": session,
        "schedule": schedule,
        "status": status,
        "with_steps": with_steps,
    }
    wanted |= {"parent": parent, **matching}
    request = to_message(pb.ListRunsRequest, None, page_size=page_size, page_token=page_token, **wanted)
    return to_body(RunPage, await peers.agent.ListRuns(request))


@router.delete("/v1/runs")
async def delete_runs_of_user(user: str, peers: Services) -> Deleted:
    """Deletes all of a user's runs and sessions with their content. Those under way are cancelled."""
    return to_body(Deleted, await peers.agent.DeleteUserRuns(pb.DeleteUserRunsRequest(user=user)))


@router.get("/v1/runs/{id}", response_model_exclude_none=True)
async def get_run(id: str, peers: Services) -> Run:
    return to_body(Run, (await peers.agent.GetRun(pb.GetRunRequest(id=id))).run)


@router.get("/v1/runs/{id}/events", response_class=Response, responses={200: {"content": _EVENTS}})
async def watch_run(
    id: str,
    request: Request,
    peers: Services,
    from_index: Annotated[int, Query(ge=0)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """The run's stored steps, then its events until it ends."""
    first = from_index if last_event_id is None else last_event_id + 1
    wanted = to_message(pb.WatchRunRequest, id=id, from_index=first)
    return await event_stream(watch(peers, wanted, request.app.state.stopping), _render)


@router.post("/v1/runs/{id}/cancel", response_model_exclude_none=True)
async def cancel_run(id: str, peers: Services) -> Run:
    """Ends the run, and stops its model call or tools. A run that has ended is returned unchanged.

    An admin may cancel any team's run, and gets only its id, status, usage and times.
    """
    return to_body(Run, (await peers.agent.CancelRun(pb.CancelRunRequest(id=id))).run)


@router.post("/v1/runs/{id}/approve", response_model_exclude_none=True)
async def approve_call(id: str, body: DecisionRequest, peers: Services) -> Run:
    """Lets the call that the run waits on go ahead. The run goes on in the background."""
    request = to_message(pb.DecideCallRequest, body, id=id, verdict="approved")
    return to_body(Run, (await peers.agent.DecideCall(request)).run)


@router.post("/v1/runs/{id}/deny", response_model_exclude_none=True)
async def deny_call(id: str, body: DecisionRequest, peers: Services) -> Run:
    """Refuses the call that the run waits on. The model is told the reason, and goes on."""
    request = to_message(pb.DecideCallRequest, body, id=id, verdict="denied")
    return to_body(Run, (await peers.agent.DecideCall(request)).run)


@router.post("/v1/runs/{id}/results", response_model_exclude_none=True)
async def submit_result(id: str, body: ResultRequest, peers: Services) -> Run:
    """Gives the result of one call of the caller's functions. With the last, the run goes on."""
    return to_body(Run, (await peers.agent.SubmitResult(to_message(pb.SubmitResultRequest, body, id=id))).run)


@router.delete("/v1/runs/{id}", status_code=204)
async def delete_run(id: str, peers: Services) -> None:
    """Deletes a run that has ended, the model's stored answers for it, and its audit records' arguments."""
    await peers.agent.DeleteRun(pb.DeleteRunRequest(id=id))


@router.post("/v1/route")
async def route_input(body: RouteRequest, peers: Services) -> Route:
    """Which model and tool tags a run on this input would get."""
    return to_body(Route, (await peers.router.Route(to_message(router_pb2.RouteRequest, body))).route)
