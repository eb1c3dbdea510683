"""The client's calls for usage, and for the records of model calls."""

from datetime import date
from typing import Any

from corral.api.rest.calls import Activity, CallFilter, CallPage, CallReport
from corral.api.rest.usage import SplitBy, UsageReport
from corral.client.transport import Transport, segment


class UsageCalls(Transport):
    async def usage(
        self,
        *,
        team: str = "",
        since: date | None = None,
        until: date | None = None,
        by: SplitBy | None = None,
    ) -> UsageReport:
        return await self._call(UsageReport, "GET", "/v1/usage", team=team, since=since, until=until, by=by)

    async def calls(self, **wanted: Any) -> CallPage:
        """Newest first. The arguments are those of `corral.api.rest.calls.CallFilter`."""
        return await self._call(CallPage, "GET", "/v1/calls", **CallFilter(**wanted).model_dump(mode="json"))

    async def activity(self, *, team: str = "", step_seconds: int = 60, steps: int = 60) -> Activity:
        """The calls added up by host, over intervals that end with the present one."""
        return await self._call(
            Activity, "GET", "/v1/activity", team=team, step_seconds=step_seconds, steps=steps
        )

    async def get_call(self, request_id: str) -> CallReport:
        return await self._call(CallReport, "GET", f"/v1/calls/{segment(request_id)}")
