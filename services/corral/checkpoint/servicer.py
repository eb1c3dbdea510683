"""The checkpoint service's RPCs."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from corral.api.v1 import checkpoint_pb2 as pb
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ENDPOINT_UNSPECIFIED
from corral.checkpoint import upkeep
from corral.checkpoint.answers import forget_salts
from corral.checkpoint.batches.servicer import BatchRpcs
from corral.checkpoint.completing import Completer
from corral.checkpoint.pruning import prune
from corral.checkpoint.savings import SAVINGS
from corral.checkpoint.store import Store
from corral.common.errors import invalid
from corral.common.trust import current_caller
from corral.common.usage import sum_counts


@dataclass
class CheckpointServicer(BatchRpcs):
    _store: Store

    def Complete(self, request: pb.CompleteRequest) -> AsyncIterator[pb.CompleteResponse]:
        return Completer(self._peers, self._store).complete(request)

    async def ReuseChat(self, request: pb.ReuseChatRequest) -> AsyncIterator[pb.ReuseChatResponse]:
        if request.call.endpoint not in (ENDPOINT_UNSPECIFIED, ENDPOINT_CHAT):
            raise invalid("Only chat answers are stored.")
        reusing = Completer(self._peers, self._store).reuse(request.call)
        del request  # the call may wait for long, and has a copy of the body
        async with aclosing(reusing) as replies:
            async for reply in replies:
                yield pb.ReuseChatResponse(reply=reply)

    async def ForgetSalts(self, request: pb.ForgetSaltsRequest) -> pb.ForgetSaltsResponse:
        await self._database.write(forget_salts, current_caller().team, request.salts)
        return pb.ForgetSaltsResponse()

    async def GetSavings(self, request: pb.GetSavingsRequest) -> pb.GetSavingsResponse:
        await self._store.savings.flush()
        rows = await self._database.read(sum_counts, SAVINGS, request.query, current_caller())
        return pb.GetSavingsResponse(rows=[pb.TeamSavings(**row) for row in rows])

    async def GetStoreStats(self, request: pb.GetStoreStatsRequest) -> pb.GetStoreStatsResponse:
        await self._store.savings.flush()
        return await self._database.read(upkeep.store_stats, current_caller().team)

    async def ExportAnswers(self, request: pb.ExportAnswersRequest) -> pb.ExportAnswersResponse:
        return await self._database.read(upkeep.export_page, current_caller().team, request)

    async def ImportAnswers(self, request: pb.ImportAnswersRequest) -> pb.ImportAnswersResponse:
        rows = upkeep.import_rows(current_caller().team, request.answers)
        added = await self._database.write(upkeep.add_answers, rows)
        return pb.ImportAnswersResponse(added=added, present=len(rows) - added)

    async def PruneStore(self, request: pb.PruneStoreRequest) -> pb.PruneStoreResponse:
        await self._store.savings.flush()  # it says when answers were last used
        return await prune(self._database, current_caller().team, request)
