"""What hosts have said of their models. It is stored, so that requests resolve alike while they are down."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import structlog

from corral.api.errors import CorralError
from corral.common.database import Database
from corral.common.names import canonical_model
from corral.common.tasks import cancel_all
from corral.gateway import store
from corral.gateway.engines.base import Inventory
from corral.gateway.faults import Fault
from corral.gateway.hosts import Host
from corral.gateway.models import Entry, Facts, by_name

log = structlog.get_logger()


class KnownFacts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_key: dict[str, Facts] = {}
        self._examinations: dict[tuple[Host, str], asyncio.Task[None]] = {}

    async def recall(self) -> None:
        self._by_key = await self._database.read(store.read_facts)

    def of(self, host: Host, entry: Entry, version: str) -> Facts | None:
        return self._by_key.get(host.facts_key(entry, version))

    async def learn(self, host: Host, seen: Inventory) -> None:
        """Asks about each model that is new, or may have changed since `host` was last seen."""
        loaded = by_name(seen.loaded)
        for entry in seen.installed:
            model, known = canonical_model(entry["name"]), self.of(host, entry, seen.version)
            was_started = (
                not host.healthy
                or entry != host.installed.get(model)
                or (model in loaded and model not in host.loaded)
            )
            if known and (host.engine.facts_follow_digest or not was_started):
                continue
            with suppress(Fault):
                facts = await host.engine.describe(host.member, entry)
                if known and facts.provisional:  # what it could do before is the better guess
                    facts = replace(facts, capabilities=known.capabilities)
                await self._keep(host.facts_key(entry, seen.version), facts)

    async def examine(self, host: Host, entry: Entry, seconds: float) -> None:
        """Has the host load or try a model whose facts are provisional. Callers share one such trial."""
        key = host, entry["digest"]
        if key not in self._examinations:
            self._examinations[key] = asyncio.create_task(self._examine(host, entry, seconds))
            self._examinations[key].add_done_callback(lambda _: self._examinations.pop(key))
        await asyncio.shield(self._examinations[key])

    async def _examine(self, host: Host, entry: Entry, seconds: float) -> None:
        try:
            facts = await host.engine.describe(host.member, entry, seconds)
        except Fault as fault:  # the call that follows will meet the fault too, and report it
            log.warning("model not examined", host=host.name, model=entry["name"], cause=fault.text)
        else:
            await self._keep(host.facts_key(entry, host.version), facts)

    async def _keep(self, key: str, facts: Facts) -> None:
        if self._by_key.get(key) != facts:
            self._by_key[key] = facts
            with suppress(CorralError):
                await self._database.write(store.write_facts, key, facts)

    async def aclose(self) -> None:
        await cancel_all(self._examinations.values())
