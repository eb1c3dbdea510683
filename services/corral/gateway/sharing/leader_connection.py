"""A follower's end of its stream to the leader. It has the methods of ReplicaSlots."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable

from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.common.peers import streaming
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket
from corral.gateway.sharing import wire
from corral.gateway.sharing.leadership import HeldSlot, LeaderChangedError


class LeaderConnection:
    def __init__(self, leader: GatewayServiceStub, held: Iterable[HeldSlot]) -> None:
        self.leader = leader
        self._held = [pb.HeldSlot(key=h.key, ticket=wire.ticket_fields(h.ticket), host=h.host) for h in held]
        self._events = wire.Outbox()
        self._waiting: dict[int, asyncio.Future[pb.SlotReply]] = {}

    async def keep_open(self, on_accepted: Callable[[], None]) -> None:
        """Returns, or raises, when the leader is gone."""
        try:
            async with streaming(self.leader.ShareScheduler(self._requests())) as responses:
                async for response in responses:
                    on_accepted()
                    for reply in response.replies:
                        if (answer := self._waiting.pop(reply.key, None)) and not answer.done():
                            answer.set_result(reply)
        finally:
            self._events.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_exception(LeaderChangedError())

    async def _requests(self) -> AsyncIterator[pb.ShareSchedulerRequest]:
        yield pb.ShareSchedulerRequest(held=self._held)
        while events := await self._events.take():
            yield pb.ShareSchedulerRequest(events=events)

    async def acquire(self, key: int, ticket: Ticket) -> Grant | None:
        answer = self._waiting[key] = asyncio.get_running_loop().create_future()
        self._events.put({"key": key, "acquire": wire.ticket_fields(ticket)})
        try:
            return wire.grant_of(await answer)
        except asyncio.CancelledError:
            self._waiting.pop(key, None)
            self.release(key, Outcome())  # its grant may be on the way
            raise

    def answering(self, key: int) -> None:
        self._events.put({"key": key, "answering": True})

    def release(self, key: int, outcome: Outcome) -> None:
        self._events.put({"key": key, "release": wire.outcome_fields(outcome)})
