"""The hosts, and what each was last seen with."""

import asyncio
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from corral.common.config import Config
from corral.common.config.fleet import HostConfig, ollama_url
from corral.common.errors import denied, invalid, not_found, unavailable
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.runtime import Runtime
from corral.gateway import store
from corral.gateway.faults import Fault
from corral.gateway.models import Entry, Facts, by_name, is_cloud
from corral.gateway.ollama import Ollama


@dataclass(eq=False)
class Host:
    config: HostConfig
    ollama: Ollama
    installed: dict[str, Entry] = field(default_factory=dict)
    healthy: bool = False
    error: str = "it has not been asked yet"
    in_flight: int = 0


@dataclass(frozen=True)
class Pin:
    key: str
    name: str
    digest: str
    facts: Facts


def configured_hosts(config: Config) -> list[HostConfig]:
    try:
        return config.hosts or [HostConfig(name="local", url=ollama_url(os.environ.get("OLLAMA_HOST", "")))]
    except ValueError as error:
        raise invalid(f"OLLAMA_HOST: {error}.") from error


class Fleet:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.hosts = [Host(config, Ollama(config)) for config in configured_hosts(runtime.config)]
        self.facts: dict[str, Facts] = {}

    async def recall(self) -> None:
        self.facts = await self._runtime.database.read(store.read_facts)
        rows = await self._runtime.database.read(store.read_hosts)
        for host in self.hosts:
            if row := rows.get(host.config.name):
                host.installed = by_name(orjson.loads(row.models_json))

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(self._runtime.config.gateway.poll_seconds)
            await self.refresh()

    async def refresh(self) -> None:
        await asyncio.gather(*map(self.poll, self.hosts))

    async def poll(self, host: Host) -> None:
        database = self._runtime.database
        try:
            entries = await host.ollama.models("/api/tags")
        except Fault as fault:
            host.healthy, host.error = False, fault.text
            return
        for entry in entries:
            if entry["digest"] not in self.facts:
                with suppress(Fault):
                    facts = Facts.from_show(await host.ollama.ask("/api/show", {"model": entry["name"]}))
                    self.facts[entry["digest"]] = facts
                    await database.write(store.write_facts, entry["digest"], facts)
        before, host.installed = host.installed, by_name([e for e in entries if e["digest"] in self.facts])
        host.healthy, host.error = True, ""
        if before != host.installed:
            seen = to_json(list(host.installed.values()))
            await database.write(store.write_host, host.config.name, url=host.config.url, models_json=seen)

    def pin(self, key: str, earlier: str = "") -> Pin | None:
        slots: Counter[str] = Counter()
        for host in self.hosts:
            if entry := host.installed.get(key):
                slots[entry["digest"]] += host.config.slots
                name = entry["name"]
        if not slots:
            return None
        digest = earlier if earlier in slots else max(sorted(slots), key=slots.__getitem__)
        return Pin(key, name, digest, self.facts[digest])

    async def find(self, model: str, earlier: str = "") -> Pin:
        if not model.strip():
            raise invalid("No model is named; `corral models` lists them.")
        key = canonical_model(model)
        if is_cloud(key) and not self._runtime.config.models.allow_cloud:
            raise denied(f"{model} runs in Ollama's cloud; use a local model, or set `models.allow_cloud`.")
        if not self.pin(key):
            await self.refresh()
        if pin := self.pin(key, earlier):
            return pin
        if any(host.healthy for host in self.hosts):
            raise not_found(f"The model '{model}' was not found on any host; `corral models` lists them.")
        tried = ", ".join(host.config.url for host in self.hosts[:3])
        raise unavailable(
            f"No Ollama host is reachable ({tried}); start Ollama, or set OLLAMA_HOST or `hosts`."
        )

    async def aclose(self) -> None:
        for host in self.hosts:
            await host.ollama.aclose()
