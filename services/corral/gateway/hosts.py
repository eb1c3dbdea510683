"""A host, as it was last seen."""

from dataclasses import dataclass, field

from corral.gateway.membership import Member
from corral.gateway.models import Entry
from corral.gateway.scheduling.hosts import LONG_AGO, Loaded, Sighting


@dataclass(eq=False)
class Host:
    member: Member
    installed: dict[str, Entry] = field(default_factory=dict)
    """By canonical name. It outlasts an outage of the host, so that its digests stay pinned."""
    loaded: dict[str, Entry] = field(default_factory=dict)
    asked_at: float = LONG_AGO
    healthy: bool = False
    error: str = "it has not been asked yet"
    drained: bool = False
    latency: float | None = None
    version: str = ""

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def takes_calls(self) -> bool:
        return self.healthy and not self.drained

    def digest_of(self, model: str) -> str | None:
        return self.installed[model]["digest"] if model in self.installed else None

    def sighting(self) -> Sighting:
        return Sighting(
            self.name,
            self.member.config.slots,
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
        )


def gpu_share(loaded: Entry) -> float:
    return min(float((loaded.get("size_vram") or 0) / (loaded.get("size") or 1)), 1)
