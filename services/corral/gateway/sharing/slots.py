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
from corral.gateway.sharing.line import Line
from corral.gateway.sharing.term import Account, Held, Term, UnseatedError

T = TypeVar("T")

_INTERREGNUM_SECONDS = 30


class Slots:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        """It knows the hosts on every replica, and the calls only on the elected one."""
        self.term: Term | None = None
        self.seated = asyncio.Event()
        """Set while there is a scheduler to ask."""
        self._seat: Account | Line | None = None
        self._held: dict[int, Held] = {}
        self._keys = count()

    async def acquire(self, ticket: Ticket) -> Grant | None:
        """None when no host can serve the call. Each grant must be released."""
        key, arrived = next(self._keys), time.monotonic() - ticket.age
        while True:
            seat = await self._take_seat()
            try:
                grant = await seat.acquire(key, ticket)
                if seat is self._seat:  # else the next scheduler has not been told of this grant
                    break
            except UnseatedError:
                pass
            ticket = ticket._replace(age=time.monotonic() - arrived)
        if grant is None:
            return None
        self._held[key] = Held(key, ticket, grant.host)
        return grant._replace(id=key)

    def answering(self, grant: Grant) -> None:
        if self._seat:
            self._seat.answering(grant.id)

    def release(self, grant: Grant, outcome: Outcome) -> None:
        del self._held[grant.id]
        if self._seat:
            self._seat.release(grant.id, outcome)

    async def ask_leader(self, ask: Callable[[GatewayServiceStub], Awaitable[T]]) -> T | None:
        """None if this replica is the leader, or has none that answers."""
        if not (isinstance(self._seat, Line) and self.seated.is_set()):
            return None
        try:
            return await ask(self._seat.leader)
        except CorralError as error:
            if error.code in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED):
                return None
            raise

    @contextmanager
    def leading(self, replicas: int) -> Iterator[None]:
        self.term = term = Term(self.scheduler, replicas)
        self._seat = term.open_account(self._held.values())
        self.seated.set()
        try:
            yield
        finally:
            self._leave_seat()
            term.end()

    async def follow(self, leader: GatewayServiceStub) -> None:
        """Returns, or raises, when that leader is gone."""
        self._seat = line = Line(leader, self._held.values())
        try:
            await line.keep_open(self.seated.set)
        finally:
            self._leave_seat()

    def _leave_seat(self) -> None:
        self._seat = self.term = None
        self.seated.clear()

    async def _take_seat(self) -> Account | Line:
        while not (self._seat and self.seated.is_set()):
            try:
                await asyncio.wait_for(self.seated.wait(), _INTERREGNUM_SECONDS)
            except TimeoutError:
                advice = "check the database, and that the replicas reach each other at `advertise_host`"
                raise unavailable(f"The gateway replicas have no scheduler; {advice}.") from None
        return self._seat
