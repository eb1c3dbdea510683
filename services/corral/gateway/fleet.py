"""Keeps the hosts as last seen, and tells the scheduler of each change."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import orjson
import structlog

from corral.api.errors import CorralError
from corral.common.errors import not_found
from corral.common.jsontext import to_json
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all
from corral.gateway import store
from corral.gateway.faults import Fault, Kind
from corral.gateway.hosts import Host
from corral.gateway.membership import Member, Membership
from corral.gateway.models import Entry, Facts, by_name
from corral.gateway.ollama import Ollama
from corral.gateway.scheduling.estimates import blend
from corral.gateway.scheduling.scheduler import Scheduler

_SECONDS_BETWEEN_REFRESHES = 0.25
_REFRESH_SECONDS = 2

log = structlog.get_logger()


class Fleet:
    def __init__(self, runtime: Runtime, ollama: Ollama, scheduler: Scheduler) -> None:
        self._runtime, self._ollama, self._scheduler = runtime, ollama, scheduler
        self.hosts: dict[str, Host] = {}
        self.facts: dict[str, Facts] = {}
        """By digest."""
        self.on_inventory_change: Callable[[], None] = lambda: None
        self._membership = Membership()
        self._polls: dict[Host, asyncio.Task[None]] = {}
        self._next_refresh: asyncio.Task[None] | None = None
        self._refreshed_at = 0.0
        self._was_polled = False
        self._reconfigured = asyncio.Event()
        runtime.live_config.on_change(lambda _: self._reconfigured.set())

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise not_found(f"There is no host '{name[:100]}'; `corral hosts` lists them.")
        return self.hosts[name]

    async def recall(self) -> None:
        self.facts = await self._runtime.database.read(store.read_facts)
        await self._take_roll()

    async def watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconfigured.wait(), self._runtime.config.gateway.poll_seconds)
            self._reconfigured.clear()
            try:
                await self._take_roll()
            except CorralError as error:
                log.error("hosts not updated", cause=error.message)
            for host in self.hosts.values():
                self.poll(host)

    async def poll_all(self, seconds: float | None = None) -> None:
        if polls := [self.poll(host) for host in self.hosts.values()]:
            await asyncio.wait(polls, timeout=seconds)
        self._was_polled = True

    async def look(self, *, afresh: bool = False) -> None:
        """A replica takes calls from its start, when it would say that every host is down."""
        if afresh or not self._was_polled:
            await self.refresh()

    async def refresh(self) -> None:
        """Asks every host afresh. Callers share a round, so made-up model names cannot flood them."""
        self._next_refresh = self._next_refresh or asyncio.create_task(self._refresh_soon())
        await asyncio.shield(self._next_refresh)

    async def _refresh_soon(self) -> None:
        await asyncio.sleep(max(self._refreshed_at + _SECONDS_BETWEEN_REFRESHES - time.monotonic(), 0))
        self._next_refresh, self._refreshed_at = None, time.monotonic()
        await self.poll_all(_REFRESH_SECONDS)

    def poll(self, host: Host) -> asyncio.Task[None]:
        """Each host has one poll under way at most, and a slow one holds up no other."""
        if host not in self._polls:
            self._polls[host] = asyncio.create_task(self._poll(host))
        return self._polls[host]

    async def poll_afresh(self, host: Host) -> None:
        """For after a change to the host, which a poll that is under way may have missed."""
        if host in self._polls:
            await asyncio.wait([self._polls[host]])
        await asyncio.wait([self.poll(host)])

    async def drain(self, host: Host, drained: bool) -> None:
        await self._runtime.database.write(store.write_host, host.name, drained=drained)
        host.drained = drained
        self._report(host)

    async def _take_roll(self) -> None:
        members = await self._membership.members(self._runtime.config)
        joining = [member.name for member in members if not self._has(member)]
        try:
            drained, rows = await self._runtime.database.read(store.read_hosts, joining)
        except CorralError:  # calls need no database, so the fleet goes on without it
            drained, rows = {host.name for host in self.hosts.values() if host.drained}, {}
        before = [host.member for host in self.hosts.values()]
        for name in self.hosts.keys() - {member.name for member in members}:
            self._scheduler.forget(name)
        self.hosts = {m.name: self.hosts[m.name] if self._has(m) else Host(m) for m in members}
        for member in members:
            host = self.hosts[member.name]
            if (row := rows.get(host.name)) and row.url == member.url:
                host.installed = self._described(orjson.loads(row.models_json))
            host.member, host.drained = member, host.name in drained
            self._report(host)
        if before != members:
            self.on_inventory_change()

    def _has(self, member: Member) -> bool:
        return member.name in self.hosts and self.hosts[member.name].member.url == member.url

    async def _poll(self, host: Host) -> None:
        try:
            try:
                await self._ask(host)
            except Fault as fault:
                if fault.kind is not Kind.UNREACHABLE or not host.healthy:
                    raise
                await self._ask(host)  # one dropped connection is no outage
        except Fault as fault:
            if host.healthy:
                log.warning("host down", host=host.name, cause=fault.text)
            host.healthy, host.error, host.loaded = False, fault.text, {}
        finally:
            del self._polls[host]
        self._report(host)

    async def _ask(self, host: Host) -> None:
        asked_at, ask = time.monotonic(), self._ollama
        entries = await ask.models(host.member, "/api/tags")
        host.latency = blend(host.latency, time.monotonic() - asked_at)
        loaded = await ask.models(host.member, "/api/ps")
        if not host.healthy:
            with suppress(Fault):
                host.version = str((await ask.ask(host.member, "/api/version")).get("version", ""))
        for entry in entries:
            if entry["digest"] not in self.facts:
                await self._learn_about(host, entry)
        before, host.installed = host.installed, self._described(entries)
        host.healthy, host.error, host.loaded, host.asked_at = True, "", by_name(loaded), asked_at
        if before != host.installed:
            self.on_inventory_change()
            self._report(host)
            seen = {"url": host.member.url, "models_json": to_json(list(host.installed.values()))}
            with suppress(CorralError):
                await self._runtime.database.write(store.write_host, host.name, **seen)

    async def _learn_about(self, host: Host, entry: Entry) -> None:
        with suppress(Fault, CorralError):
            shown = await self._ollama.ask(host.member, "/api/show", {"model": entry["name"]})
            facts = self.facts[entry["digest"]] = Facts.from_show(shown)
            await self._runtime.database.write(store.write_facts, entry["digest"], facts)

    def _described(self, entries: list[Entry]) -> dict[str, Entry]:
        return by_name([entry for entry in entries if entry["digest"] in self.facts])

    def _report(self, host: Host) -> None:
        if self.hosts.get(host.name) is host:
            self._scheduler.observe(host.sighting())

    async def aclose(self) -> None:
        await cancel_all(filter(None, [self._next_refresh, *self._polls.values()]))
