"""Makes this replica lead or follow, as the election says."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import structlog

from corral.api.errors import CorralError
from corral.common.config.server import Address
from corral.common.errors import invalid
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all
from corral.gateway.sharing.election import Election, ElectionResult
from corral.gateway.sharing.slots import Slots

_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 0.1
_HEAD_START_SECONDS = 3
_OURSELVES = "this replica"

log = structlog.get_logger()


def should_claim(vacant_for: float, *, leads: bool, follows: bool, leaving: bool) -> bool:
    """A restart of the database frees the lock, and the leader that still serves should get it back."""
    return leads or vacant_for >= (_HEAD_START_SECONDS if follows or leaving else 0)


def advertised_address(host: str | None, listening: Address) -> Address:
    if host or listening.to_dial() == listening:
        return listening._replace(host=host or listening.host)
    try:
        return listening._replace(host=socket.gethostbyname(socket.gethostname()))
    except OSError as error:
        raise invalid(
            "This machine's name has no address for other gateways; set `advertise_host`."
        ) from error


class Replica:
    def __init__(
        self, runtime: Runtime, slots: Slots, database_url: str, sync_budgets: Callable[[], Awaitable[None]]
    ) -> None:
        self._sync_budgets = sync_budgets
        address = advertised_address(runtime.config.advertise_host, Address.parse(runtime.grpc_address))
        self._election, self._peers, self._slots = Election(database_url, str(address)), runtime.peers, slots
        self._role: asyncio.Task[None] | None = None
        self._leader = self._last_complaint = ""
        self._vacant_since: float | None = None
        self._leaving = self._owes_resignation = False

    def step_aside(self) -> None:
        """Hands the scheduler to a replica that will stay, if there is one."""
        self._leaving = self._owes_resignation = True

    async def take_part(self) -> None:
        async with aclosing(self._election):
            try:
                while True:
                    if result := await self._vote():  # while the database is away, roles stay as they are
                        await self._act_on(result)
                    await asyncio.sleep(_RETRY_SECONDS)
                    if self._role:
                        await asyncio.wait([self._role], timeout=_LOOK_SECONDS - _RETRY_SECONDS)
            finally:
                await self._drop_role()

    async def _vote(self) -> ElectionResult | None:
        result = await self._election.look()
        if result is None or result.leader:
            self._vacant_since = None
            if result and result.is_ours and self._owes_resignation and result.replicas > 1:
                self._owes_resignation = False
                result = await self._election.resign()
                await self._drop_role()
            return result
        self._vacant_since = self._vacant_since or time.monotonic()
        leads, follows = self._slots.leadership is not None, self._slots.has_scheduler.is_set()
        vacant_for = time.monotonic() - self._vacant_since
        if should_claim(vacant_for, leads=leads, follows=follows, leaving=self._leaving):
            return await self._election.claim()
        return result

    async def _act_on(self, result: ElectionResult) -> None:
        leader = _OURSELVES if result.is_ours else result.leader
        if not leader or (leader == self._leader and self._role and not self._role.done()):
            return
        await self._drop_role()
        if leader != self._leader:
            log.info("scheduler elected", leader=leader, replicas=result.replicas)
        role = self._lead(result.replicas) if result.is_ours else self._follow(leader)
        self._leader, self._role = leader, asyncio.create_task(role)

    async def _drop_role(self) -> None:
        await cancel_all(filter(None, [self._role]))
        self._role = None

    async def _lead(self, replicas: int) -> None:
        with self._slots.leading(replicas) as leadership:
            await leadership.wait_for_replicas()
            await self._sync_budgets()
            leadership.may_grant.set()
            await asyncio.Future()

    async def _follow(self, address: str) -> None:
        await self._sync_budgets()  # before it reports, so that a new leader's count lacks none of its calls
        try:
            async with self._peers.gateway_at(address) as leader:
                await self._slots.follow(leader)
        except CorralError as error:
            if (complaint := f"{address}: {error.message}") != self._last_complaint:
                self._last_complaint = complaint
                log.warning("no connection to the scheduler", cause=complaint)
