"""Sessions. One begins with the first run that names it."""

from corral.api.rest.runs import Session, SessionPage
from corral.api.v1 import agent_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.run_filters import Filter
from corral.edge.translate import to_body, to_message

router = new_router("sessions")


@router.get("/v1/sessions", response_model_exclude_none=True)
async def list_sessions(
    peers: Services, matching: Filter, newest_first: bool = False, page_size: int = 50, page_token: str = ""
) -> SessionPage:
    """The team's sessions, by name or by their last use. With a filter, those that have such a run."""
    paging = {"newest_first": newest_first, "page_size": page_size, "page_token": page_token}
    request = to_message(pb.ListSessionsRequest, None, **paging, **matching)
    return to_body(SessionPage, await peers.agent.ListSessions(request))


@router.get("/v1/sessions/{name:path}", response_model_exclude_none=True)
async def get_session(name: str, peers: Services) -> Session:
    return to_body(Session, (await peers.agent.GetSession(pb.GetSessionRequest(name=name))).session)


@router.delete("/v1/sessions/{name:path}", status_code=204)
async def delete_session(name: str, peers: Services) -> None:
    """Deletes the session and its runs."""
    await peers.agent.DeleteSession(pb.DeleteSessionRequest(name=name))
