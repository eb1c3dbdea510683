"""The records of model calls and refusals."""

from typing import Annotated

from fastapi import Query, Request

from corral.api.rest.calls import Activity, CallFilter, CallPage, CallReport, ExplainedCall
from corral.api.v1 import calls_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("calls")


@router.get("/v1/calls")
async def list_calls(request: Request, peers: Services, wanted: Annotated[CallFilter, Query()]) -> CallPage:
    """Newest first. An admin sees everybody's, and any other key its team's."""
    await request.app.state.records.send(peers)
    return to_body(CallPage, await peers.gateway.ListCalls(to_message(pb.ListCallsRequest, wanted)))


@router.get("/v1/activity")
async def get_activity(
    request: Request, peers: Services, team: str = "", step_seconds: int = 60, steps: int = 60
) -> Activity:
    """The records added up by host, over up to 500 intervals that end with the present one."""
    await request.app.state.records.send(peers)
    wanted = to_message(pb.GetActivityRequest, team=team, step_seconds=step_seconds, steps=steps)
    return to_body(Activity, await peers.gateway.GetActivity(wanted))


@router.get("/v1/calls/{id:path}")
async def get_call(id: str, request: Request, peers: Services) -> CallReport:
    """The last call of the request whose reply had this `X-Request-Id`, and those before it."""
    await request.app.state.records.send(peers)
    found = await peers.gateway.GetCall(pb.GetCallRequest(id=id))
    report = to_body(CallReport, found.call)
    report.earlier = [to_body(ExplainedCall, each) for each in found.earlier]
    return report
