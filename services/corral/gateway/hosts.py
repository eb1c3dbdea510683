"""A host, as it was last seen."""

from dataclasses import dataclass, field

from corral.common.names import matches_model
from corral.gateway.engines.base import Engine
from corral.gateway.membership import Member
from corral.gateway.models import Entry, Facts
from corral.gateway.scheduling.hosts import LONG_AGO, HostStatus, Loaded


@dataclass(eq=False)
class Host:
    member: Member
    engine: Engine
    installed: dict[str, Entry] = field(default_factory=dict)
    """By canonical name. It outlasts an outage of the host, so that its digests stay pinned."""
    facts: dict[str, Facts] = field(default_factory=dict)
    """Of each installed model."""
    loaded: dict[str, Entry] = field(default_factory=dict)
    asked_at: float = LONG_AGO
    healthy: bool = False
    error: str = "it has not been asked yet"
    drained: bool = False
    latency: float | None = None
    version: str = ""
    detected_engine: str = ""
    """What it turned out to run, if that is not what the config says."""

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def takes_calls(self) -> bool:
        return self.healthy and not self.drained

    @property
    def slots(self) -> int:
        told = max((facts.slots for facts in self.facts.values()), default=0)
        return self.member.config.slots or told or self.engine.default_slots

    def may_serve(self, model: str) -> bool:
        return matches_model(model, self.member.config.models)

    def digest_of(self, model: str) -> str | None:
        return self.installed[model]["digest"] if model in self.installed else None

    def facts_key(self, entry: Entry, version: str) -> str:
        """Hosts share what is known under one key."""
        depends_on = version if self.engine.facts_follow_digest else self.name
        return f"{entry['digest']}@{depends_on}" if depends_on else str(entry["digest"])

    def status(self) -> HostStatus:
        slots, facts = self.slots, self.facts.items()
        return HostStatus(
            self.name,
            slots,
            self.member.config.priority,
            self.latency or 0,
            self.takes_calls,
            digests={model: entry["digest"] for model, entry in self.installed.items()},
            sizes={model: entry.get("size") or 0 for model, entry in self.installed.items()},
            loaded={
                model: Loaded(entry.get("context_length") or 0, spilled=0 < gpu_share(entry) < 1)
                for model, entry in self.loaded.items()
            },
            asked_at=self.asked_at,
            weights={model: each.weights for model, each in facts if each.weights},
            model_slots={model: each.slots for model, each in facts if 0 < each.slots < slots},
            fixed_windows={
                model: each.fixed_window for model, each in facts if each.fixed_window is not None
            },
        )

    def has_loaded(self, model: str) -> bool:
        """Of several names for the same weights, a host lists only the one that loaded them."""
        return model in self.loaded or (
            model in self.installed
            and any(self._weights(model) == self._weights(other) for other in self.loaded)
        )

    def _weights(self, model: str) -> str | None:
        return (self.facts[model].weights if model in self.facts else "") or self.digest_of(model)


def gpu_share(loaded: Entry) -> float:
    return min(float((loaded.get("size_vram") or 0) / (loaded.get("size") or 1)), 1)
