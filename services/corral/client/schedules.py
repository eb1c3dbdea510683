"""The client's calls for schedules."""

from typing import Any

from corral.api.rest.runs import Run
from corral.api.rest.schedules import Schedule, ScheduleList, ScheduleRequest, TickPage
from corral.client.transport import Transport, segment


def _path(name: str) -> str:
    return f"/v1/schedules/{segment(name)}"


class ScheduleCalls(Transport):
    async def schedules(self) -> ScheduleList:
        return await self._call(ScheduleList, "GET", "/v1/schedules")

    async def put_schedule(self, name: str, input: str, **settings: Any) -> Schedule:
        """The settings are those of `corral.api.rest.schedules.ScheduleRequest`."""
        return await self._call(Schedule, "PUT", _path(name), ScheduleRequest(input=input, **settings))

    async def delete_schedule(self, name: str) -> None:
        await self._send("DELETE", _path(name))

    async def pause_schedule(self, name: str) -> Schedule:
        return await self._call(Schedule, "POST", f"{_path(name)}/pause")

    async def resume_schedule(self, name: str) -> Schedule:
        return await self._call(Schedule, "POST", f"{_path(name)}/resume")

    async def run_schedule(self, name: str, *, idempotency_key: str = "") -> Run:
        """Returns at once. The run goes on in the background."""
        return await self._call(Run, "POST", f"{_path(name)}/run", idempotency_key=idempotency_key)

    async def ticks(self, name: str, *, page_size: int = 50, page_token: str = "") -> TickPage:
        path = f"{_path(name)}/ticks"
        return await self._call(TickPage, "GET", path, page_size=page_size, page_token=page_token)
