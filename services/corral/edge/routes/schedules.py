"""Schedules, and their ticks."""

from corral.api.rest.runs import Run
from corral.api.rest.schedules import Schedule, ScheduleList, ScheduleRequest, TickPage
from corral.api.v1 import agent_pb2 as pb
from corral.edge.context import IdempotencyKey, Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("schedules", prefix="/v1/schedules")


@router.get("", response_model_exclude_none=True)
async def list_schedules(peers: Services) -> ScheduleList:
    return to_body(ScheduleList, await peers.agent.ListSchedules(pb.ListSchedulesRequest()))


@router.put("/{name}", response_model_exclude_none=True)
async def put_schedule(name: str, body: ScheduleRequest, peers: Services) -> Schedule:
    """Creates or replaces it. Its next tick stays, unless its timing changes."""
    request = to_message(pb.PutScheduleRequest, name=name, settings=body.model_dump())
    return to_body(Schedule, (await peers.agent.PutSchedule(request)).schedule)


@router.delete("/{name}", status_code=204)
async def delete_schedule(name: str, peers: Services) -> None:
    """Deletes it and its ticks. Its runs stay."""
    await peers.agent.DeleteSchedule(pb.DeleteScheduleRequest(name=name))


@router.post("/{name}/pause", response_model_exclude_none=True)
async def pause_schedule(name: str, peers: Services) -> Schedule:
    request = pb.PauseScheduleRequest(name=name, paused=True)
    return to_body(Schedule, (await peers.agent.PauseSchedule(request)).schedule)


@router.post("/{name}/resume", response_model_exclude_none=True)
async def resume_schedule(name: str, peers: Services) -> Schedule:
    return to_body(Schedule, (await peers.agent.PauseSchedule(pb.PauseScheduleRequest(name=name))).schedule)


@router.post("/{name}/run", status_code=202, response_model_exclude_none=True)
async def run_schedule(name: str, peers: Services, idempotency_key: IdempotencyKey = "") -> Run:
    """Starts a background run now, even if the schedule is paused or an earlier run has not ended."""
    request = to_message(pb.RunScheduleRequest, name=name, idempotency_key=idempotency_key)
    return to_body(Run, (await peers.agent.RunSchedule(request)).run)


@router.get("/{name}/ticks", response_model_exclude_none=True)
async def list_ticks(name: str, peers: Services, page_size: int = 50, page_token: str = "") -> TickPage:
    """Its history, newest first."""
    request = to_message(pb.ListTicksRequest, name=name, page_size=page_size, page_token=page_token)
    return to_body(TickPage, await peers.agent.ListTicks(request))
