"""Keeps the hosts as last seen, and tells the scheduler of each change."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import orjson
import structlog

from corral.api.errors import CorralError
from corral.common.errors import not_found
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all
from corral.gateway import store
from corral.gateway.engines import Engines, detect_engine
from corral.gateway.faults import Fault, Kind
from corral.gateway.hosts import Host
from corral.gateway.known_facts import KnownFacts
from corral.gateway.membership import Member, Membership
from corral.gateway.models import Entry, by_name
from corral.gateway.scheduling.scheduler import Scheduler
from corral.gateway.scheduling.speeds import blend

_SECONDS_BETWEEN_REFRESHES = 0.25
_REFRESH_SECONDS = 2

log = structlog.get_logger()


class Fleet:
    def __init__(self, runtime: Runtime, engines: Engines, scheduler: Scheduler) -> None:
        self._runtime, self._engines, self._scheduler = runtime, engines, scheduler
        self.hosts: dict[str, Host] = {}
        self.on_inventory_change: Callable[[], None] = lambda: None
        self._membership, self._facts = Membership(), KnownFacts(runtime.database)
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
        await self._facts.recall()
        await self._update_members()

    async def watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._runtime.config.gateway.poll_seconds):
                    await self._reconfigured.wait()
            self._reconfigured.clear()
            try:
                await self._update_members()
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

    async def examine(self, host: Host, model: str) -> None:
        """Finds out the facts of a model that are still provisional."""
        await self._facts.examine(host, host.installed[model], self._runtime.config.gateway.load_seconds)
        await self.poll_afresh(host)

    async def digest_now(self, host: Host, model: str) -> str | None:
        installed = await host.engine.installed(host.member, self._entries_for(host))
        return by_name(installed).get(model, {}).get("digest")

    async def drain(self, host: Host, drained: bool) -> None:
        """Under its stable name, if it has one: its address may go to another host."""
        lasting = host.member.stable_name or host.name
        for name in {host.name, lasting}:
            await self._runtime.database.write(store.write_host, name, drained=drained and name == lasting)
        host.drained = drained
        self._report(host)

    async def _update_members(self) -> None:
        members = await self._membership.members(self._runtime.config)
        joining = [member.name for member in members if not self._has(member)]
        try:
            drained, rows = await self._runtime.database.read(store.read_hosts, joining)
        except CorralError:  # calls need no database, so the fleet goes on without it
            drained, rows = {host.name for host in self.hosts.values() if host.drained}, {}
        before = [host.member for host in self.hosts.values()]
        for name in self.hosts.keys() - {member.name for member in members}:
            self._scheduler.forget(name)
        self.hosts = {
            m.name: self.hosts[m.name] if self._has(m) else Host(m, self._engines[m.config.engine])
            for m in members
        }
        for member in members:
            host = self.hosts[member.name]
            host.member, host.drained = member, bool(drained & {member.name, member.stable_name})
            if (row := rows.get(host.name)) and row.url == member.url:
                self._install(host, orjson.loads(row.models_json), row.version)
            self._report(host)
        if before != members:
            self.on_inventory_change()

    def _has(self, member: Member) -> bool:
        known = self.hosts[member.name].member if member.name in self.hosts else None
        return bool(known and (known.url, known.config.engine) == (member.url, member.config.engine))

    async def _poll(self, host: Host) -> None:
        try:
            try:
                await self._ask(host)
            except Fault as fault:
                if fault.kind is not Kind.UNREACHABLE or not host.healthy:
                    raise
                await self._ask(host)  # one dropped connection is no outage
        except Fault as fault:
            await self._note_down(host, fault)
        finally:
            del self._polls[host]
        self._report(host)

    async def _ask(self, host: Host) -> None:
        asked_at = time.monotonic()
        seen = await host.engine.survey(host.member, self._entries_for(host))
        host.latency = blend(host.latency, time.monotonic() - asked_at)
        allowed = [entry for entry in seen.installed if host.may_serve(canonical_model(entry["name"]))]
        seen = seen._replace(installed=allowed, version=seen.version or host.version)
        await self._facts.learn(host, seen)
        if not host.healthy:  # `vllm` also fits the other engines, but they serve better under their own name
            host.detected_engine = (
                await self._other_engine(host) if host.member.config.engine == "vllm" else ""
            )
        before = host.installed, host.facts, host.version
        self._install(host, seen.installed, seen.version)
        host.healthy, host.error, host.loaded, host.asked_at = True, "", by_name(seen.loaded), asked_at
        if before != (host.installed, host.facts, host.version):
            self.on_inventory_change()
            self._report(host)
            models_json = to_json(list(host.installed.values()))
            row = {"url": host.member.url, "models_json": models_json, "version": host.version}
            with suppress(CorralError):
                await self._runtime.database.write(store.write_host, host.name, **row)

    async def _note_down(self, host: Host, fault: Fault) -> None:
        if host.healthy:
            log.warning("host down", host=host.name, cause=fault.text)
        is_news = fault.text != host.error
        host.healthy, host.loaded = False, {}
        if fault.kind not in (Kind.MISSING, Kind.MALFORMED):
            host.detected_engine = ""
        elif is_news:  # something answers there, but not as this engine does
            host.detected_engine = await self._other_engine(host)
        host.error = fault.text

    async def _other_engine(self, host: Host) -> str:
        detected = await detect_engine(self._engines, host.member)
        return detected if detected and detected != host.member.config.engine else ""

    def _entries_for(self, host: Host) -> Iterator[Entry]:
        for each in [host, *self.hosts.values()]:
            yield from each.installed.values()

    def _install(self, host: Host, entries: list[Entry], version: str) -> None:
        """A model counts once the host has described it."""
        offered = {model: entry for model, entry in by_name(entries).items() if host.may_serve(model)}
        host.facts = {
            model: facts
            for model, entry in offered.items()
            if (facts := self._facts.of(host, entry, version))
        }
        host.installed, host.version = {model: offered[model] for model in host.facts}, version

    def _report(self, host: Host) -> None:
        if self.hosts.get(host.name) is host:
            self._scheduler.observe(host.status())

    async def aclose(self) -> None:
        await cancel_all(filter(None, [self._next_refresh, *self._polls.values()]))
        await self._facts.aclose()
