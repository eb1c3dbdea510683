"""Sends the gateway the records of requests that ended before they reached it."""

import asyncio

from corral.api.errors import CorralError
from corral.api.v1.calls_pb2 import RecordCallsRequest
from corral.common.call_records import NO_TEAM, RECORDED, CallRecord, RecordBuffer, count_as_dropped
from corral.common.peers import Peers
from corral.common.trust import Caller
from corral.common.usage import keep_flushing

_REFUSALS = (401, 403, 408, 413, 429)
_AT_ONCE = 500
_PATIENCE_SECONDS = 2


class RecordSender:
    def __init__(self) -> None:
        self._buffer = RecordBuffer()
        self._sending = asyncio.Lock()

    def note_error(
        self,
        caller: Caller,
        error: CorralError,
        seconds: float,
        *,
        wanted_model: bool = False,
        model: str = "",
    ) -> None:
        """Any error of a request for a model has a record. Of other requests' errors, only refusals have."""
        if RECORDED in error.details or not (wanted_model or error.http_status in _REFUSALS):
            return
        record = CallRecord.begin(caller, seconds)
        record.model, record.seconds = model, seconds
        if error.http_status == 401:  # whoever has a revoked key does not speak for its team
            record.team, record.key_id = NO_TEAM, error.details.get("key", "")
        record.end_with(error)
        self._buffer.add(record)

    def note_stored_answer(self, caller: Caller, model: str) -> None:
        record = CallRecord.begin(caller)
        record.model, record.outcome = model, "stored"
        self._buffer.add(record)

    async def send(self, peers: Peers) -> None:
        async with self._sending:
            records = self._buffer.take()
            try:
                while records:
                    request = RecordCallsRequest(calls=[each.as_message() for each in records[:_AT_ONCE]])
                    await peers.gateway.RecordCalls(request, timeout=_PATIENCE_SECONDS)
                    del records[:_AT_ONCE]
            except CorralError:  # they are sent once the gateway is back
                self._buffer.put_back(records)

    async def keep_sending(self, peers: Peers) -> None:
        try:
            await keep_flushing(lambda: self.send(peers))
        finally:
            count_as_dropped(self._buffer.take())
