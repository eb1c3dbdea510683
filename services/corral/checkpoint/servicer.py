"""The checkpoint service's RPCs."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

import orjson

from corral.api.errors import Code, CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ENDPOINT_UNSPECIFIED, ResolveRequest
from corral.checkpoint import upkeep
from corral.checkpoint.answers import forget_salts
from corral.checkpoint.batches.servicer import BatchRpcs
from corral.checkpoint.keys import Call, body_for_attempt
from corral.checkpoint.pruning import prune
from corral.checkpoint.replies import OVERFLOW
from corral.checkpoint.reuse import as_chat
from corral.checkpoint.savings import SAVINGS
from corral.checkpoint.store import Store
from corral.checkpoint.window import ran_out_of_window
from corral.common.errors import invalid
from corral.common.trust import current_caller
from corral.common.usage import sum_counts


@dataclass
class CheckpointServicer(BatchRpcs):
    _store: Store

    async def Complete(self, request: pb.CompleteRequest) -> AsyncGenerator[pb.CompleteResponse, None]:
        if request.attempt < 0:
            raise invalid("`attempt` is negative; the first try is 0.")
        resolved = await self._peers.gateway.Resolve(
            ResolveRequest(
                endpoint=ENDPOINT_CHAT,
                model=request.model,
                body_json=request.body_json,
                digest=request.digest,
            )
        )
        call = Call(
            team=current_caller().team,
            salt=request.salt,
            attempt=request.attempt,
            digest=resolved.digest,
            body=body_for_attempt(resolved.body_json, request.salt, request.attempt),
            model=resolved.model,
        )
        completing = self._store.complete(call, request.priority, stream=request.stream)
        num_ctx = resolved.num_ctx
        del request, resolved  # the call may wait for long, and has a copy of the body
        async with aclosing(completing) as events:
            async for event in events:
                if event.answer.done_reason == OVERFLOW:  # a batch has stored it as a failed attempt
                    raise CorralError(Code.INVALID_ARGUMENT, event.answer.failure, {"reason": OVERFLOW})
                if event.HasField("answer"):
                    _mark_if_cut_off(event.answer, call, num_ctx)
                yield event

    async def ReuseChat(self, request: pb.ReuseChatRequest) -> AsyncIterator[pb.ReuseChatResponse]:
        call = request.call
        if call.endpoint not in (ENDPOINT_UNSPECIFIED, ENDPOINT_CHAT):
            raise invalid("Only chat answers are stored.")
        model = call.model
        completing = self.Complete(
            pb.CompleteRequest(
                model=model,
                body_json=call.body_json,
                digest=call.digest,
                stream=call.stream,
                priority=call.priority,
            )
        )
        del request, call  # as in Complete
        async with aclosing(completing) as events:
            async for reply in as_chat(model, events):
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


def _mark_if_cut_off(answer: pb.Answer, call: Call, num_ctx: int) -> None:
    tokens = answer.usage.prompt_tokens + answer.usage.output_tokens
    if tokens < num_ctx:  # spares parsing the body
        return
    if ran_out_of_window(orjson.loads(call.body), answer.done_reason, tokens):
        answer.done_reason = "length"
