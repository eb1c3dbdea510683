"""The elected replica's side: an account of the slots that each replica holds, itself included."""

import asyncio
import time
from collections.abc import Iterable
from typing import NamedTuple

from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket

_SETTLE_SECONDS = 3


class Held(NamedTuple):
    """A slot that is in use. `key` is its replica's name for the call."""

    key: int
    ticket: Ticket
    host: str


class UnseatedError(Exception):
    """The scheduler that was asked is no longer the fleet's; ask the next one."""


class Term:
    """One replica's time as the scheduler."""

    def __init__(self, scheduler: Scheduler, replicas: int) -> None:
        self.scheduler = scheduler
        self.accounts: set[Account] = set()
        self.ended = asyncio.Event()
        self.settled = asyncio.Event()
        """Until each replica has named the slots that it holds, a grant could be one too many."""
        self._replicas = replicas
        self._patience = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self.settled.set)

    def open_account(self, held: Iterable[Held]) -> "Account":
        self.accounts.add(account := Account(self, held))
        if len(self.accounts) >= self._replicas:
            self.settled.set()
        return account

    def end(self) -> None:
        self._patience.cancel()
        self.ended.set()
        self.settled.set()
        self.scheduler.dismiss_all()
        for account in list(self.accounts):
            account.close()


class Account:
    def __init__(self, term: Term, held: Iterable[Held]) -> None:
        self._term, self._scheduler = term, term.scheduler
        adopt, now = term.scheduler.state.adopt, time.monotonic()
        self._grants = {key: adopt(ticket, host, now) for key, ticket, host in held}

    async def acquire(self, key: int, ticket: Ticket) -> Grant | None:
        await self._term.settled.wait()
        grant = await self._scheduler.acquire(ticket) if self in self._term.accounts else None
        if grant:
            self._grants[key] = grant
        if self not in self._term.accounts:
            self.release(key, Outcome())
            raise UnseatedError
        return grant

    def answering(self, key: int) -> None:
        if grant := self._grants.get(key):
            self._scheduler.answering(grant)

    def release(self, key: int, outcome: Outcome) -> Grant | None:
        if grant := self._grants.pop(key, None):
            self._scheduler.release(grant, outcome)
        return grant

    def close(self) -> None:
        self._term.accounts.discard(self)
        for key in list(self._grants):
            self.release(key, Outcome())
