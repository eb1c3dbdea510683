"""The leader's record of the slots that each replica holds, itself included."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket

_REPORT_SECONDS = 3


class HeldSlot(NamedTuple):
    """A slot that is in use. `key` is its replica's name for the call."""

    key: int
    ticket: Ticket
    host: str


class LeaderChangedError(Exception):
    """The scheduler that was asked is no longer the fleet's; ask the next one."""


class Leadership:
    """One replica's time as the scheduler."""

    def __init__(self, scheduler: Scheduler, replica_count: int) -> None:
        self.scheduler = scheduler
        self.replicas: set[ReplicaSlots] = set()
        self.ended = asyncio.Event()
        self.may_grant = asyncio.Event()
        self._replica_count, self._all_reported = replica_count, asyncio.Event()

    def add_replica(self, held: Iterable[HeldSlot]) -> "ReplicaSlots":
        self.replicas.add(replica := ReplicaSlots(self, held))
        if len(self.replicas) >= self._replica_count:
            self._all_reported.set()
        return replica

    async def wait_for_replicas(self) -> None:
        """Until each replica has named the slots that it holds, a grant could be one too many."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_REPORT_SECONDS):
                await self._all_reported.wait()

    def end(self) -> None:
        self.ended.set()
        self.may_grant.set()  # so that the calls which wait for it go on to the next leader
        self.scheduler.dismiss_all()
        for replica in list(self.replicas):
            replica.close()


class ReplicaSlots:
    def __init__(self, leadership: Leadership, held: Iterable[HeldSlot]) -> None:
        self._leadership, self._scheduler = leadership, leadership.scheduler
        adopt, now = leadership.scheduler.state.adopt, time.monotonic()
        self._grants = {key: adopt(ticket, host, now) for key, ticket, host in held}

    async def acquire(self, key: int, ticket: Ticket) -> Grant | None:
        await self._leadership.may_grant.wait()
        grant = await self._scheduler.acquire(ticket) if self in self._leadership.replicas else None
        if grant:
            self._grants[key] = grant
        if self not in self._leadership.replicas:
            self.release(key, Outcome())
            raise LeaderChangedError
        return grant

    def answering(self, key: int) -> None:
        if grant := self._grants.get(key):
            self._scheduler.answering(grant)

    def release(self, key: int, outcome: Outcome) -> Grant | None:
        if grant := self._grants.pop(key, None):
            self._scheduler.release(grant, outcome)
        return grant

    def close(self) -> None:
        self._leadership.replicas.discard(self)
        for key in list(self._grants):
            self.release(key, Outcome())
