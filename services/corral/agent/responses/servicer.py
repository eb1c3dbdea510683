"""The RPCs of stored responses."""

from datetime import UTC, datetime, timedelta

from corral.agent.responses import store
from corral.api.errors import Code, CorralError
from corral.api.v1 import responses_pb2 as pb
from corral.common.runtime import Runtime
from corral.common.tasks import keep_repeating
from corral.common.trust import current_caller

_SWEEP_SECONDS = 600


class ResponseRpcs:
    _runtime: Runtime

    async def PutResponse(self, request: pb.PutResponseRequest) -> pb.PutResponseResponse:
        expires_at = datetime.now(UTC) + timedelta(days=self._runtime.config.response_days)
        await self._runtime.database.write(store.add, current_caller().team, request, expires_at)
        return pb.PutResponseResponse()

    async def GetResponse(self, request: pb.GetResponseRequest) -> pb.GetResponseResponse:
        found = await self._runtime.database.read(
            store.find, current_caller().team, request.id, datetime.now(UTC)
        )
        if found is None:
            raise _no_response(request.id)
        return pb.GetResponseResponse(response_json=found)

    async def LoadResponseItems(self, request: pb.LoadResponseItemsRequest) -> pb.LoadResponseItemsResponse:
        team, most_bytes = current_caller().team, self._runtime.config.max_request_bytes
        return await self._runtime.database.read(
            store.load_items, team, request, datetime.now(UTC), most_bytes
        )

    async def DeleteResponse(self, request: pb.DeleteResponseRequest) -> pb.DeleteResponseResponse:
        if not await self._runtime.database.write(store.remove, current_caller().team, request.id):
            raise _no_response(request.id)
        return pb.DeleteResponseResponse()


def _no_response(response_id: str) -> CorralError:
    message = f"There is no response '{response_id[:80]}'; it was not stored, has expired or was deleted."
    return CorralError(Code.NOT_FOUND, message, {"reason": "response_not_found"})


async def erase_expired_responses(runtime: Runtime) -> None:
    while await runtime.database.write(store.remove_expired, datetime.now(UTC)):
        pass


async def keep_erasing_expired_responses(runtime: Runtime) -> None:
    await keep_repeating(lambda: erase_expired_responses(runtime), _SWEEP_SECONDS, at_once=True)
