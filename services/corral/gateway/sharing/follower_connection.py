"""The leader's end of the stream over which a follower asks for slots and gives them back."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import conflict
from corral.common.tasks import cancel_all, in_background
from corral.gateway.fleet import Fleet
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket
from corral.gateway.sharing import wire
from corral.gateway.sharing.leadership import HeldSlot, LeaderChangedError, Leadership
from corral.gateway.sharing.slots import Slots


async def serve_follower(
    slots: Slots, fleet: Fleet, requests: AsyncIterable[pb.ShareSchedulerRequest]
) -> AsyncGenerator[pb.ShareSchedulerResponse, None]:
    first = await anext(later := aiter(requests), None)
    if not (first and (leadership := slots.leadership)):
        raise conflict("This gateway is not the elected one.")
    async with aclosing(FollowerConnection(leadership, fleet, first).serve(later)) as responses:
        async for response in responses:
            yield response


class FollowerConnection:
    def __init__(self, leadership: Leadership, fleet: Fleet, first: pb.ShareSchedulerRequest) -> None:
        self._leadership, self._fleet = leadership, fleet
        self._replica = leadership.add_replica(
            HeldSlot(h.key, wire.ticket_of(h.ticket), h.host) for h in first.held
        )
        self._waiting: dict[int, asyncio.Task[None]] = {}
        self._replies = wire.Outbox()

    async def serve(
        self, requests: AsyncIterator[pb.ShareSchedulerRequest]
    ) -> AsyncGenerator[pb.ShareSchedulerResponse, None]:
        try:
            async with in_background(self._listen(requests), self._close_when_leadership_ends()):
                yield pb.ShareSchedulerResponse()
                while replies := await self._replies.take():
                    yield pb.ShareSchedulerResponse(replies=replies)
        finally:
            self._replica.close()
            await cancel_all(self._waiting.values())

    async def _close_when_leadership_ends(self) -> None:
        await self._leadership.ended.wait()
        self._replies.close()

    async def _listen(self, requests: AsyncIterator[pb.ShareSchedulerRequest]) -> None:
        try:
            async for request in requests:
                for event in request.events:
                    self._take(event)
        finally:
            self._replies.close()

    def _take(self, event: pb.SlotEvent) -> None:
        match event.WhichOneof("kind"):
            case "acquire":
                answering = self._answer(event.key, wire.ticket_of(event.acquire))
                self._waiting[event.key] = asyncio.create_task(answering)
            case "answering":
                self._replica.answering(event.key)
            case "release":
                self._release(event.key, wire.outcome_of(event.release))

    async def _answer(self, key: int, ticket: Ticket) -> None:
        result: Grant | CorralError | None
        try:
            result = await self._replica.acquire(key, ticket)
        except CorralError as refusal:
            result = refusal
        except LeaderChangedError:
            return
        del self._waiting[key]
        self._replies.put(wire.reply_fields(key, result))

    def _release(self, key: int, outcome: Outcome) -> None:
        if waiting := self._waiting.pop(key, None):
            waiting.cancel()
        grant = self._replica.release(key, outcome)
        if grant and (grant.cold or outcome.failure) and (host := self._fleet.hosts.get(grant.host)):
            self._fleet.poll(host)
