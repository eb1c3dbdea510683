"""Which model a name stands for, and whether the caller may use it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.errors import denied, invalid, not_found, unavailable
from corral.common.names import canonical_model
from corral.common.trust import current_caller
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.models import Entry, Facts, is_cloud


@dataclass(frozen=True)
class Pin:
    """One digest of a model."""

    key: str
    """The canonical name."""
    entry: Entry
    facts: Facts

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def digest(self) -> str:
        return str(self.entry["digest"])


def pins_by_model(hosts: Iterable[Host], facts: dict[str, Facts]) -> dict[str, list[Pin]]:
    """Each model's digests, the one with the most slots first."""
    slots: dict[str, Counter[str]] = defaultdict(Counter)
    entries: dict[tuple[str, str], Entry] = {}
    for host in hosts:
        for key, entry in host.installed.items():
            slots[key][entry["digest"]] += host.member.config.slots
            entries.setdefault((key, entry["digest"]), entry)
    return {
        key: [Pin(key, entries[key, d], facts[d]) for d in sorted(count, key=lambda d: (-count[d], d))]
        for key, count in sorted(slots.items())
    }


def objection(config: Config, team_name: str, key: str, entry: Entry | None = None) -> str:
    """Why the team may not use the model; empty if it may."""
    if is_cloud(key, entry) and not config.models.allow_cloud:
        return f"{key} runs in Ollama's cloud; use a local model, or set `models.allow_cloud`."
    team = config.teams.get(team_name)
    if team and team.models is not None and not any(_matches(key, pattern) for pattern in team.models):
        return f"Team '{team_name}' may not use {key}; `corral models` lists those that it may."
    return ""


def _matches(key: str, pattern: str) -> bool:
    return fnmatchcase(key, pattern.lower()) or fnmatchcase(key, canonical_model(pattern))


class Catalog:
    def __init__(self, live_config: LiveConfig, fleet: Fleet) -> None:
        self._live_config, self._fleet = live_config, fleet
        self._pins: dict[str, list[Pin]] | None = None
        fleet.on_inventory_change = self._forget

    def _forget(self) -> None:
        self._pins = None

    @property
    def pins(self) -> dict[str, list[Pin]]:
        if self._pins is None:
            self._pins = pins_by_model(self._fleet.hosts.values(), self._fleet.facts)
        return self._pins

    def visible(self) -> list[Pin]:
        config, team = self._live_config.current, current_caller().team
        return [pin for pin, *_ in self.pins.values() if not objection(config, team, pin.key, pin.entry)]

    def check(self, model: str) -> str:
        """Returns the canonical name, if the caller may use such a model."""
        if not model.strip():
            raise invalid("No model is named; `corral models` lists them.")
        key = canonical_model(model[:300])
        for entry in [pin.entry for pin in self.pins.get(key, ())] or [{}]:
            if refusal := objection(self._live_config.current, current_caller().team, key, entry):
                raise denied(refusal)
        return key

    async def find(self, model: str, earlier: str = "") -> Pin:
        """`earlier` is a digest, which is kept while any host was last seen with it."""
        await self._fleet.look()
        if (key := self.check(model)) not in self.pins:
            await self._fleet.refresh()
            self.check(model)
        if pins := self.pins.get(key):
            return next((pin for pin in pins if pin.digest == earlier), pins[0])
        hosts = list(self._fleet.hosts.values())
        if any(host.healthy for host in hosts):
            advice = "`corral models` lists them, and `corral hosts pull` installs one"
            raise not_found(f"The model '{model[:300]}' was not found on any host; {advice}.")
        tried = ", ".join(host.member.url for host in hosts[:3])
        raise unavailable(
            f"No Ollama host is reachable ({tried}); start Ollama, or set OLLAMA_HOST or `hosts`."
        )
