"""The RPCs for the records of calls, and for usage."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from corral.api.v1 import calls_pb2 as pb
from corral.api.v1.gateway_pb2 import GetUsageRequest, GetUsageResponse, ModelUsage
from corral.common.attribution import label
from corral.common.call_records import CallRecord, number_at
from corral.common.database import Database
from corral.common.errors import invalid, not_found
from corral.common.messages import moment_in
from corral.common.names import canonical_model
from corral.common.paging import page_size
from corral.common.trust import current_caller
from corral.common.usage import FLUSH_SECONDS, team_to_show
from corral.gateway.budgets import Budgets
from corral.gateway.catalog import Catalog
from corral.gateway.records import activity, store
from corral.gateway.records.recorder import Recorder
from corral.gateway.tables import CALL_FILTERS
from corral.gateway.usage import Ledger

_ANY_TIME = range(2**63 - 1)
_MOST_EARLIER = 50
_OUTCOMES = ("ok", "stored", "refused", "failed", "cancelled")
_LOOKS_AMONG_REPLICAS = 6


@dataclass
class RecordRpcs:
    _database: Database
    _recorder: Recorder
    _ledger: Ledger
    _budgets: Budgets
    _catalog: Catalog

    async def ListCalls(self, request: pb.ListCallsRequest) -> pb.ListCallsResponse:
        team, size = team_to_show(request.team, current_caller()), page_size(request.page_size)
        if request.outcome not in ("", *_OUTCOMES):
            raise invalid(f"`outcome` must be one of {', '.join(_OUTCOMES)}.")
        wanted = {field: label(value) for field in CALL_FILTERS if (value := getattr(request, field))}
        if request.model and (pins := self._catalog.pins.get(canonical_model(wanted["model"]))):
            wanted["model"] = pins[0].name  # such as with its tag
        found = await self._newest(team, wanted, _numbers_in(request), size + 1)
        token = str(found[size - 1].number) if len(found) > size else ""
        return pb.ListCallsResponse(calls=[each.as_message() for each in found[:size]], next_page_token=token)

    async def GetActivity(self, request: pb.GetActivityRequest) -> pb.GetActivityResponse:
        team = team_to_show(request.team, current_caller())
        intervals = activity.Intervals.ending_at(datetime.now(UTC), request.step_seconds, request.steps)
        await asyncio.shield(self._recorder.flush())
        return await self._database.read(activity.by_host, team, intervals)

    async def GetCall(self, request: pb.GetCallRequest) -> pb.GetCallResponse:
        caller, wanted = current_caller(), {"request_id": label(request.id)}
        # Another replica may have served the call, and not yet have written its record.
        for look in range(1 if self._database.is_sqlite else _LOOKS_AMONG_REPLICAS):
            await asyncio.sleep(FLUSH_SECONDS / 2 if look else 0)
            if found := await self._newest(team_to_show("", caller), wanted, _ANY_TIME, 1 + _MOST_EARLIER):
                break
        else:
            cause = "a call has one once it has ended, and until it expires"
            raise not_found(f"No call of the request '{label(request.id)}' is on record; {cause}.")
        own = [each.number for each in found if each.team == caller.team]
        texts = await self._database.read(store.prompts_of, caller.team, own)
        last, *earlier = (
            pb.ExplainedCall(record=each.as_message(), **texts.get(each.number, {})) for each in found
        )
        return pb.GetCallResponse(call=last, earlier=earlier)

    async def _newest(
        self, team: str | None, wanted: dict[str, str], numbers: range, limit: int
    ) -> list[CallRecord]:
        await asyncio.shield(self._recorder.flush())
        return await self._database.read(store.newest, team, wanted, numbers, limit)

    async def RecordCalls(self, request: pb.RecordCallsRequest) -> pb.RecordCallsResponse:
        for message in request.calls:
            self._recorder.buffer.add(CallRecord.from_message(message))
        return pb.RecordCallsResponse()

    async def ErasePrompts(self, request: pb.ErasePromptsRequest) -> pb.ErasePromptsResponse:
        await self._recorder.erase("run_id", request.run_ids)
        await self._recorder.erase("user", [request.user])
        return pb.ErasePromptsResponse()

    async def GetUsage(self, request: GetUsageRequest) -> GetUsageResponse:
        if request.split_by not in ("", "key", "user", "agent", "day"):
            raise invalid("`split_by` must be key, user, agent or day.")
        team = team_to_show(request.query.team, current_caller())
        rows = await self._ledger.by_model(request.query)
        splits = await self._ledger.split(request.query, request.split_by) if request.split_by else []
        await self._budgets.read_usage(self._database)
        return GetUsageResponse(
            rows=[ModelUsage(**row) for row in rows],
            splits=[pb.UsageSplit(**row) for row in splits],
            budgets=[state for state in self._budgets.states() if team in (None, state.team)],
        )


def _numbers_in(request: pb.ListCallsRequest) -> range:
    if not re.fullmatch("[0-9]{0,19}", request.page_token):
        raise invalid("`page_token` is not one that a page gave; leave it out to start again.")
    since, until = moment_in(request, "since"), moment_in(request, "until")
    stop = min(number_at(until) if until else _ANY_TIME.stop, int(request.page_token or _ANY_TIME.stop))
    return range(number_at(since) if since else 0, stop)
