"""The agent's RPCs for schedules."""

import asyncio
import re
from datetime import UTC, datetime
from itertools import islice

from corral.agent.schedules import store
from corral.agent.schedules.ticker import Ticker
from corral.agent.schedules.timing import ticks_after
from corral.agent.setup.intake import Intake, checked_name
from corral.agent.tables import ScheduleRow, TickRow
from corral.agent.views import run_view, status_view
from corral.api.schedules import NAME_PATTERN, ScheduleSettings
from corral.api.v1 import agent_pb2 as pb
from corral.common.database import Database
from corral.common.errors import invalid
from corral.common.messages import message_of, read_message
from corral.common.paging import page_size
from corral.common.runtime import Runtime
from corral.common.trust import current_caller

_LATER_TIMES = 2


class ScheduleRpcs:
    def __init__(self, runtime: Runtime, intake: Intake, ticker: Ticker) -> None:
        self._runtime, self._intake, self._ticker = runtime, intake, ticker

    async def _schedules(self) -> Database:
        await self._ticker.follow_config()
        return self._runtime.database

    async def ListSchedules(self, request: pb.ListSchedulesRequest) -> pb.ListSchedulesResponse:
        rows = await (await self._schedules()).read(store.of_team, current_caller().team)
        return pb.ListSchedulesResponse(schedules=map(_schedule_view, rows))

    async def PutSchedule(self, request: pb.PutScheduleRequest) -> pb.PutScheduleResponse:
        team, settings = current_caller().team, _checked(request)
        await self._intake.checked_run(settings, background=True)
        database = await self._schedules()
        row = await database.write(store.put, team, request.name, settings, datetime.now(UTC))
        return pb.PutScheduleResponse(schedule=_schedule_view(row))

    async def DeleteSchedule(self, request: pb.DeleteScheduleRequest) -> pb.DeleteScheduleResponse:
        await (await self._schedules()).write(store.remove, current_caller().team, request.name)
        return pb.DeleteScheduleResponse()

    async def PauseSchedule(self, request: pb.PauseScheduleRequest) -> pb.PauseScheduleResponse:
        database, team = await self._schedules(), current_caller().team
        row = await database.write(store.pause, team, request.name, datetime.now(UTC), paused=request.paused)
        return pb.PauseScheduleResponse(schedule=_schedule_view(row))

    async def RunSchedule(self, request: pb.RunScheduleRequest) -> pb.RunScheduleResponse:
        row = await (await self._schedules()).read(store.named, current_caller().team, request.name)
        key = checked_name(request.idempotency_key, "idempotency_key")
        return pb.RunScheduleResponse(run=run_view(await asyncio.shield(self._ticker.run_now(row, key))))

    async def ListTicks(self, request: pb.ListTicksRequest) -> pb.ListTicksResponse:
        database, team, size = await self._schedules(), current_caller().team, page_size(request.page_size)
        found = await database.read(store.ticks, team, request.name, request.page_token, size + 1)
        return pb.ListTicksResponse(
            ticks=[_tick_view(*each) for each in found[:size]],
            next_page_token=found[size - 1][0].id if len(found) > size else "",
        )


def _checked(request: pb.PutScheduleRequest) -> ScheduleSettings:
    if not re.fullmatch(NAME_PATTERN, request.name):
        raise invalid("A schedule's name is 1 to 64 letters, digits, `_`, `.` and `-`.")
    return read_message(ScheduleSettings, request.settings)


def _schedule_view(row: ScheduleRow) -> pb.Schedule:
    settings = store.settings_of(row)
    times = [row.next_at, *islice(ticks_after(settings, row.next_at), _LATER_TIMES)] if row.next_at else []
    view = pb.Schedule(
        name=row.name,
        settings=message_of(pb.ScheduleSettings, settings.model_dump(exclude_none=True)),
        in_config=row.in_config,
        paused=row.next_at is None,
    )
    for moment in times:
        view.next_times.add().FromDatetime(moment)
    return view


def _tick_view(row: TickRow, run_status: str | None) -> pb.Tick:
    fields = row.model_dump(include={"at", "outcome", "detail", "run_id", "delivery"})
    return pb.Tick(**fields, run_status=status_view(run_status or "unspecified"))
