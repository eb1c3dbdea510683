"""The read-through store: look an answer up, else have the gateway make it, and keep it."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from datetime import UTC, datetime
from functools import partial

from corral.api.errors import CorralError
from corral.api.v1.checkpoint_pb2 import Answer, CompleteResponse
from corral.api.v1.common_pb2 import Placement, Priority
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, InferRequest
from corral.checkpoint.answers import find_answer, keep_first
from corral.checkpoint.flights import Flights
from corral.checkpoint.keys import Call
from corral.checkpoint.replies import Reply
from corral.common import metrics
from corral.common.database import Database, storable
from corral.common.peers import Peers, streaming
from corral.common.trust import current_caller

HITS = metrics.counter("store_hits_total", "Model calls that a stored or shared answer saved.", "team")
MISSES = metrics.counter("store_misses_total", "Model calls made for the store.", "team")
SECONDS_SAVED = metrics.counter(
    "store_host_seconds_saved_total", "Host time that the reused answers first took.", "team"
)

Publish = Callable[[CompleteResponse], None]


class Store:
    def __init__(self, database: Database, peers: Peers) -> None:
        self._database = database
        self._peers = peers
        self._flights: Flights[CompleteResponse, Answer] = Flights()

    async def complete(
        self, call: Call, priority: Priority.ValueType, *, stream: bool
    ) -> AsyncGenerator[CompleteResponse, None]:
        key = call.key
        work = partial(self._read_through, call, key, priority, stream)
        with self._flights.join(key, work) as (flight, started):
            if stream:
                async for event in flight.events():
                    yield event
            last = CompleteResponse(answer=await flight.result())
        last.answer.reused |= not started
        if last.answer.reused:
            HITS.labels(call.team).inc()
            SECONDS_SAVED.labels(call.team).inc(last.answer.usage.host_seconds)
        yield last

    async def _read_through(
        self, call: Call, key: str, priority: Priority.ValueType, stream: bool, publish: Publish
    ) -> Answer:
        if stored := await self._database.read(find_answer, key):
            return stored
        request = InferRequest(
            endpoint=ENDPOINT_CHAT,
            model=call.model,
            body_json=call.body,
            stream=stream,
            resolved=True,
            digest=call.digest,
            priority=priority,
            confirm_digest=True,
        )
        reply, placement, failure = await self._infer(request, publish)
        MISSES.labels(call.team).inc()
        usage = reply.usage
        is_agent_turn = call.salt and call.salt == current_caller().run_id
        row = {
            "key": key,
            "team": call.team,
            "salt": storable(call.salt),
            "attempt": call.attempt,
            "model": call.model,
            "digest": call.digest,
            "request_json": None if is_agent_turn else call.body,
            "message_json": reply.message_json,
            "done_reason": "" if failure else reply.done_reason,
            "failure": storable(failure),
            "host": placement.host,
            "host_reason": placement.reason,
            "prompt_tokens": usage.prompt_tokens,
            "output_tokens": usage.output_tokens,
            "host_seconds": usage.host_seconds,
            "created_at": datetime.now(UTC),
        }
        # It is paid for, so it is kept even if the last waiter leaves now.
        return await asyncio.shield(self._database.write(keep_first, row))

    async def _infer(self, request: InferRequest, publish: Publish) -> tuple[Reply, Placement, str]:
        """Returns the model's own failure as text, and raises any other."""
        reply, placement = Reply(), Placement()
        try:
            async with streaming(self._peers.gateway.Infer(request)) as responses:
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
            return reply, placement, error.message
        return reply, placement, ""
