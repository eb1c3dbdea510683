"""The checkpoint service's RPCs."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from corral.api.v1 import checkpoint_pb2 as pb
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ENDPOINT_UNSPECIFIED, ResolveRequest
from corral.checkpoint.answers import forget_salts
from corral.checkpoint.keys import Call, body_for_attempt
from corral.checkpoint.reuse import as_chat
from corral.checkpoint.store import Store
from corral.common.database import Database
from corral.common.errors import invalid
from corral.common.peers import Peers
from corral.common.trust import current_caller


class CheckpointServicer:
    def __init__(self, database: Database, peers: Peers, store: Store) -> None:
        self._database = database
        self._peers = peers
        self._store = store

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
        async with aclosing(self._store.complete(call, request.priority, stream=request.stream)) as events:
            async for event in events:
                yield event

    async def ReuseChat(self, request: pb.ReuseChatRequest) -> AsyncIterator[pb.ReuseChatResponse]:
        call = request.call
        if call.endpoint not in (ENDPOINT_UNSPECIFIED, ENDPOINT_CHAT):
            raise invalid("Only chat answers are stored.")
        asked = pb.CompleteRequest(
            model=call.model,
            body_json=call.body_json,
            digest=call.digest,
            stream=call.stream,
            priority=call.priority,
        )
        async with aclosing(self.Complete(asked)) as events:
            async for reply in as_chat(call.model, events):
                yield pb.ReuseChatResponse(reply=reply)

    async def ForgetSalts(self, request: pb.ForgetSaltsRequest) -> pb.ForgetSaltsResponse:
        await self._database.write(forget_salts, current_caller().team, request.salts)
        return pb.ForgetSaltsResponse()
