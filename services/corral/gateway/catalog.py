"""Which model a name stands for, and whether the caller may use it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from corral.api.errors import Code, CorralError
from corral.common.config import Config
from corral.common.config.fleet import Profile
from corral.common.config.loading import LiveConfig
from corral.common.errors import denied, invalid, unavailable
from corral.common.names import canonical_model, matches_model
from corral.common.trust import current_caller
from corral.gateway.aliases import in_order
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
    """What holds on all of its hosts."""
    hosts: Sequence[Host]

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def digest(self) -> str:
        return str(self.entry["digest"])

    @property
    def is_servable(self) -> bool:
        return any(host.takes_calls for host in self.hosts)


def pins_by_model(hosts: Iterable[Host], config: Config) -> dict[str, list[Pin]]:
    """Each model's digests, the one with the most slots first."""
    holders: dict[tuple[str, str], list[Host]] = defaultdict(list)
    for host in hosts:
        for key, entry in host.installed.items():
            holders[key, entry["digest"]].append(host)
    pins = [
        Pin(
            key,
            each[0].installed[key],
            _shared([h.facts[key] for h in each], config.models.profile(key)),
            each,
        )
        for (key, _), each in holders.items()
    ]
    by_model: dict[str, list[Pin]] = {}
    for pin in sorted(pins, key=lambda pin: (pin.key, -sum(host.slots for host in pin.hosts), pin.digest)):
        by_model.setdefault(pin.key, []).append(pin)
    return by_model


def _shared(by_host: list[Facts], profile: Profile) -> Facts:
    """A call may go to any of the hosts, so it can count only on what all of them have."""
    first, *others = [facts for facts in by_host if not facts.provisional] or by_host
    capabilities = [name for name in first.capabilities if all(name in each.capabilities for each in others)]
    windows = [facts.fixed_window for facts in by_host if facts.fixed_window]
    return replace(
        first,
        capabilities=tuple(profile.capabilities or capabilities),
        fixed_window=min(windows, default=first.fixed_window),
    )


def objection(config: Config, team_name: str, key: str, entry: Entry | None = None) -> str:
    """Why the team may not use the model; empty if it may."""
    if is_cloud(key, entry) and not config.models.allow_cloud:
        return f"{key} runs in Ollama's cloud; use a local model, or set `models.allow_cloud`."
    allowed = config.team(team_name).models
    by_alias = (
        matches_model(canonical_model(alias), allowed) and key in map(canonical_model, models)
        for alias, models in config.models.aliases.items()
    )
    return "" if matches_model(key, allowed) or any(by_alias) else _not_allowed(team_name, key)


def _not_allowed(team_name: str, model: str) -> str:
    return f"Team '{team_name}' may not use {model}; `corral models` lists those that it may."


class Catalog:
    def __init__(self, live_config: LiveConfig, fleet: Fleet) -> None:
        self._live_config, self._fleet = live_config, fleet
        self._pins: dict[str, list[Pin]] | None = None
        fleet.on_inventory_change = self._forget
        live_config.on_change(lambda _: self._forget())

    def _forget(self) -> None:
        self._pins = None

    @property
    def pins(self) -> dict[str, list[Pin]]:
        if self._pins is None:
            self._pins = pins_by_model(self._fleet.hosts.values(), self._live_config.current)
        return self._pins

    def visible(self) -> list[Pin]:
        config, team = self._live_config.current, current_caller().team
        usual = (pin for pin, *_ in self.pins.values() if not objection(config, team, pin.key, pin.entry))
        return [self._as_described(pin) for pin in usual]

    def _as_described(self, pin: Pin) -> Pin:
        """Until a digest has been examined, another of the same name is the best guide to what it can do."""
        known = [each.facts for each in self.pins[pin.key] if not each.facts.provisional]
        if not (pin.facts.provisional and known):
            return pin
        facts = replace(
            pin.facts, capabilities=known[0].capabilities, parameter_count=known[0].parameter_count
        )
        return replace(pin, facts=facts)

    def visible_aliases(self) -> dict[str, list[Pin]]:
        """Each with those of its models that the caller may use, the one that would answer first."""
        visible, models = {pin.key: pin for pin in self.visible()}, self._live_config.current.models
        listed = {}
        for alias, members in models.aliases.items():
            heaviest = (
                sorted(members, key=lambda name: -members[name]) if isinstance(members, dict) else members
            )
            if keys := [key for key in map(canonical_model, heaviest) if key in visible]:
                listed[alias] = [visible[key] for key in self._servable_first(keys)]
        return listed

    def allowed(self, model: str, conversation: str = "") -> list[str]:
        """The canonical names that `model` stands for, in order. It raises if the caller may use none."""
        if not model.strip():
            raise invalid("No model is named; `corral models` lists them.")
        models, team = self._live_config.current.models, current_caller().team
        if not (alias := models.alias_named(model[:300])):
            if refusal := self._objection(key := canonical_model(model[:300])):
                raise denied(refusal)
            return [key]
        members = in_order(models.aliases[alias], f"{team}\0{alias}\0{conversation}")
        if keys := [key for key in dict.fromkeys(map(canonical_model, members)) if not self._objection(key)]:
            return keys
        is_listed = matches_model(canonical_model(alias), self._live_config.current.team(team).models)
        raise denied(self._objection(canonical_model(members[0])) if is_listed else _not_allowed(team, alias))

    def _objection(self, key: str) -> str:
        config, team = self._live_config.current, current_caller().team
        entries = [pin.entry for pin in self.pins.get(key, ())] or [{}]
        return next(filter(None, (objection(config, team, key, entry) for entry in entries)), "")

    async def candidates(self, model: str, earlier: str = "", conversation: str = "") -> list[str]:
        """The models to try in turn. `earlier` is a digest, which holds while any host has it."""
        await self._fleet.look()
        if not (keys := [key for key in self.allowed(model, conversation) if key in self.pins]):
            await self._fleet.refresh()
            keys = [key for key in self.allowed(model, conversation) if key in self.pins]
        if not keys:
            raise self._why_missing(model[:300])
        if len(keys) == 1:
            return keys
        pinned = [key for key in keys if any(pin.digest == earlier for pin in self.pins[key])]
        return pinned[:1] or self._servable_first(keys)

    def _servable_first(self, keys: list[str]) -> list[str]:
        return sorted(keys, key=lambda key: not any(pin.is_servable for pin in self.pins[key]))

    async def to_describe(self, model: str) -> Pin:
        """Clients ask about every model in a list, so one that its host is not running is left unexamined."""
        key, *_ = await self.candidates(model)
        pin = self._best(key, at_once=True)
        return await self.pin(key, at_once=True) if pin.facts.fixed_window else self._as_described(pin)

    async def pin(
        self, key: str, earlier: str = "", *, at_once: bool = False, any_digest: bool = False
    ) -> Pin:
        """Digest `earlier`, else the one with the most slots. If its facts are provisional, it is examined.

        With `at_once`, one that can be served now comes first. A call that may go to `any_digest` takes its
        window from a host that lets it choose one, since the others ignore it.
        """
        pin = self._best(key, earlier, at_once=at_once, any_digest=any_digest)
        if pin.facts.provisional and (hosts := [each for each in pin.hosts if each.takes_calls]):
            await self._fleet.examine(hosts[0], key)
            return self._best(key, earlier, at_once=at_once, any_digest=any_digest)
        return pin

    def _best(self, key: str, earlier: str = "", *, at_once: bool, any_digest: bool = False) -> Pin:
        def rank(pin: Pin) -> tuple[bool, ...]:
            is_fixed = pin.facts.fixed_window is not None
            return pin.digest != earlier, any_digest and is_fixed, at_once and not pin.is_servable

        if not (pins := self.pins.get(key)):
            raise self._why_missing(key)
        return min(pins, key=rank) if len(pins) > 1 else pins[0]

    def hosts_lacking(self, key: str, needs: frozenset[str]) -> frozenset[str]:
        """Those whose model of this name lacks a capability, provided that another's has them all."""
        hosts = [host for pin in self.pins.get(key, ()) for host in pin.hosts if key in host.facts]
        lacking = [host for host in hosts if not needs.issubset(host.facts[key].capabilities)]
        if len(lacking) == len(hosts) or self._live_config.current.models.profile(key).capabilities:
            return frozenset()
        can_spare = any(host.takes_calls and host not in lacking for host in hosts)
        return frozenset(host.name for host in lacking if can_spare and not host.facts[key].provisional)

    def _why_missing(self, model: str) -> CorralError:
        hosts, models = list(self._fleet.hosts.values()), self._live_config.current.models
        if not any(host.healthy for host in hosts):
            tried = ", ".join(host.member.url for host in hosts[:3])
            if all(host.member.config.engine == "ollama" and not host.detected_engine for host in hosts):
                advice = "start Ollama, or set OLLAMA_HOST or `hosts`"
                return unavailable(f"No Ollama host is reachable ({tried}); {advice}.")
            return unavailable(f"No host is usable ({tried}); `corral doctor` says why.")
        members = f" (an alias of {', '.join(models.aliases[a])})" if (a := models.alias_named(model)) else ""
        advice = "`corral models` lists them, and `corral hosts pull` installs one"
        message = f"The model '{model}'{members} was not found on any host; {advice}."
        return CorralError(Code.NOT_FOUND, message, {"reason": "model_not_found"})
