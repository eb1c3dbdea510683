"""The read-through store: look an answer up, else have the gateway make it, and keep it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from functools import partial

from corral.api.errors import CorralError
from corral.api.v1.checkpoint_pb2 import Answer, CompleteResponse
from corral.api.v1.common_pb2 import Placement, Priority
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, InferRequest, InferResponse
from corral.checkpoint.answers import find_answer, keep_first, to_row
from corral.checkpoint.keys import KeyedCall
from corral.checkpoint.replies import Reply
from corral.checkpoint.savings import Savings
from corral.checkpoint.single_flight import SingleFlight
from corral.common import metrics
from corral.common.attempts import placement_of
from corral.common.database import Database
from corral.common.peers import Peers, streaming

MISSES = metrics.counter("store_misses_total", "Model calls made for the store.", "team")

Publish = Callable[[CompleteResponse], None]


class Store:
    def __init__(self, database: Database, peers: Peers) -> None:
        self._database = database
        self._peers = peers
        self._in_flight: SingleFlight[CompleteResponse, Answer] = SingleFlight()
        self.savings = Savings(database)

    async def complete(
        self, call: KeyedCall, priority: Priority.ValueType, *, stream: bool
    ) -> AsyncGenerator[CompleteResponse, None]:
        """The last event holds the answer."""
        key = call.key
        work = partial(self._read_through, call, key, priority, stream)
        with self._in_flight.join(key, work) as (shared, started):
            if stream:
                async for event in shared.events():
                    yield event
            last = CompleteResponse(answer=await shared.result())
        last.answer.reused |= not started
        if last.answer.reused:
            last.answer.placement.ClearField("failed_attempts")
            self.savings.note(call.team, key, last.answer.usage.host_seconds)
        yield last

    async def has(self, call: KeyedCall) -> bool:
        return await self._database.read(find_answer, call.key) is not None

    async def keep(self, call: KeyedCall, answer: Answer) -> Answer:
        # It is paid for, so it is kept even if the last waiter leaves now.
        return await asyncio.shield(self._database.write(keep_first, to_row(call, answer)))

    async def _read_through(
        self, call: KeyedCall, key: str, priority: Priority.ValueType, stream: bool, publish: Publish
    ) -> Answer:
        if stored := await self._database.read(find_answer, key):
            return stored
        answer = await self._read(self._peers.gateway.Infer(_request_for(call, priority, stream)), publish)
        MISSES.labels(call.team).inc()
        kept = await self.keep(call, answer)
        kept.placement.failed_attempts.extend(answer.placement.failed_attempts)
        return kept

    async def _read(self, call: AsyncIterable[InferResponse], publish: Publish) -> Answer:
        """The model's own failure is an answer too. Any other is raised."""
        reply, placement = Reply(), Placement()
        try:
            async with streaming(call) as responses:
                async for response in responses:
                    if response.HasField("placement"):
                        placement = response.placement
                        publish(CompleteResponse(placement=placement))
                    delta = reply.add(response.lines)
                    if delta.content or delta.thinking:
                        publish(CompleteResponse(delta=delta))
        except CorralError as error:
            if error.reason != "model_output":
                raise
            placement = Placement(reason=placement.reason)
            placement.MergeFrom(placement_of(error))
            return Answer(message_json=reply.message_json, failure=error.message, placement=placement)
        return Answer(
            message_json=reply.message_json,
            done_reason=reply.done_reason,
            placement=placement,
            usage=reply.usage,
        )


def _request_for(call: KeyedCall, priority: Priority.ValueType, stream: bool) -> InferRequest:
    return InferRequest(
        endpoint=ENDPOINT_CHAT,
        model=call.model,
        body_json=call.body,
        stream=stream,
        resolved=True,
        digest=call.digest,
        priority=priority,
        confirm_digest=True,
        tool_call_ids_json=call.tool_call_ids_json,
    )
