"""Where this replica's calls get their slots. Calls that wait or run outlive any one scheduler."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TypeVar

from corral.api.errors import Code, CorralError
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.common.errors import unavailable
from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket
from corral.gateway.sharing.leader_connection import LeaderConnection
from corral.gateway.sharing.leadership import HeldSlot, LeaderChangedError, Leadership, ReplicaSlots

T = TypeVar("T")

_ELECTION_SECONDS = 30


class Slots:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        """It knows the hosts on every replica, and the calls only on the elected one."""
        self.leadership: Leadership | None = None
        self.has_scheduler = asyncio.Event()
        self._source: ReplicaSlots | LeaderConnection | None = None
        self._held: dict[int, HeldSlot] = {}
        self._keys = count()

    async def acquire(self, ticket: Ticket) -> Grant | None:
        """None when no host can serve the call. Each grant must be released."""
        key, arrived = next(self._keys), time.monotonic() - ticket.age
        while True:
            source = await self._wait_for_source()
            try:
                grant = await source.acquire(key, ticket)
                if source is self._source:  # else the next scheduler has not been told of this grant
                    break
            except LeaderChangedError:
                pass
            ticket = ticket._replace(age=time.monotonic() - arrived)
        if grant is None:
            return None
        self._held[key] = HeldSlot(key, ticket, grant.host)
        return grant._replace(id=key)

    def answering(self, grant: Grant) -> None:
        if grant.cold and self._source:  # else the scheduler can wait for the outcome, which saves a message
            self._source.answering(grant.id)

    def release(self, grant: Grant, outcome: Outcome) -> None:
        del self._held[grant.id]
        if self._source:
            self._source.release(grant.id, outcome)

    async def ask_leader(self, ask: Callable[[GatewayServiceStub], Awaitable[T]]) -> T | None:
        """None if this replica is the leader, or has none that answers."""
        if not (isinstance(self._source, LeaderConnection) and self.has_scheduler.is_set()):
            return None
        try:
            return await ask(self._source.leader)
        except CorralError as error:
            if error.code in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED):
                return None
            raise

    @contextmanager
    def leading(self, replicas: int) -> Iterator[Leadership]:
        self.leadership = leadership = Leadership(self.scheduler, replicas)
        self._source = leadership.add_replica(self._held.values())
        self.has_scheduler.set()
        try:
            yield leadership
        finally:
            self._lose_source()
            leadership.end()

    async def follow(self, leader: GatewayServiceStub) -> None:
        """Returns, or raises, when that leader is gone."""
        self._source = connection = LeaderConnection(leader, self._held.values())
        try:
            await connection.keep_open(self.has_scheduler.set)
        finally:
            self._lose_source()

    def _lose_source(self) -> None:
        self._source = self.leadership = None
        self.has_scheduler.clear()

    async def _wait_for_source(self) -> ReplicaSlots | LeaderConnection:
        while not (self._source and self.has_scheduler.is_set()):
            try:
                async with asyncio.timeout(_ELECTION_SECONDS):
                    await self.has_scheduler.wait()
            except TimeoutError:
                advice = "check the database, and that the replicas reach each other at `advertise_host`"
                raise unavailable(f"The gateway replicas have no scheduler; {advice}.") from None
        return self._source
