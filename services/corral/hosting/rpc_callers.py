"""Identifies an RPC's caller. As over HTTP, an outside call gets an id, a log line and a refusal record."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import grpc
from opentelemetry.trace import INVALID_SPAN

from corral.api.errors import Code, CorralError
from corral.common.attribution import Attribution, request_id_for
from corral.common.call_records import NO_TEAM
from corral.common.keys import WhileKeyIsValid
from corral.common.logs import log_request
from corral.common.record_sender import RecordSender
from corral.common.trust import Caller, Gatekeeper, set_caller
from corral.hosting.rpc_reading import Context

REQUEST_ID = "x-request-id"


@dataclass
class Callers:
    _gatekeeper: Gatekeeper
    _records: RecordSender

    @asynccontextmanager
    async def admitted(
        self, method: str, access: int, metadata: Mapping[str, str], context: Context
    ) -> AsyncIterator[Caller]:
        if caller := self._gatekeeper.vouched_for(metadata):
            set_caller(caller)
            self._gatekeeper.check_access(caller, access)
            yield caller
            return
        started, code = time.monotonic(), Code.CANCELLED.value
        request = Attribution(request_id_for(metadata.get(REQUEST_ID, "")), method)
        set_caller(caller := Caller(NO_TEAM, attribution=request))
        context.set_trailing_metadata(((REQUEST_ID, request.request_id),))
        try:
            set_caller(caller := await self._gatekeeper.identify(request, metadata.get("authorization", "")))
            self._gatekeeper.check_access(caller, access)
            with WhileKeyIsValid(self._gatekeeper.keys, caller.attribution.key_id):
                yield caller
            code = "ok"
        except CorralError as error:
            code = error.code.value
            self._records.note_error(caller, error, time.monotonic() - started)
            raise
        except Exception as error:
            code = code if isinstance(error, grpc.aio.InternalError) else Code.INTERNAL.value
            raise
        finally:
            line = {
                "request_id": request.request_id,
                "route": method,
                "code": code,
                "seconds": round(time.monotonic() - started, 4),
                "team": caller.team,
                "key_id": caller.attribution.key_id,
            }
            log_request(line, INVALID_SPAN)
