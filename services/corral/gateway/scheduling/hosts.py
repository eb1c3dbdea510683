"""A host as the scheduler believes it to be: what it last reported, and what it was sent since."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.tickets import Want

LONG_AGO = float("-inf")
_COMBINATIONS_KEPT = 8


class Loaded(NamedTuple):
    num_ctx: int
    """0 when the host does not say."""
    spilled: bool = False


@dataclass(frozen=True)
class Sighting:
    """What polling found out about a host."""

    name: str
    slots: int = 1
    priority: int = 0
    latency: float = 0
    takes_calls: bool = True
    digests: Mapping[str, str] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    loaded: Mapping[str, Loaded] = field(default_factory=dict)
    asked_at: float = LONG_AGO
    """When it was asked what it has loaded."""
    weights: Mapping[str, str] = field(default_factory=dict)
    """By model: what identifies its weights, where the digest does not. Equal weights share one runner."""
    model_slots: Mapping[str, int] = field(default_factory=dict)
    """The models of which it runs fewer calls at once than `slots`."""
    fixed_windows: Mapping[str, int] = field(default_factory=dict)
    """The models whose window no request can change, each with that window, or 0 if it is unknown."""


@dataclass(eq=False, slots=True)
class Turn:
    """A finished call, whose conversation a slot may still have in its prefix cache."""

    host: str
    marks: tuple[int, ...]
    prompt_chars: int
    priority: int
    ended_at: float
    stint_began: float
    """Since when the conversation has had this slot without queueing."""
    held_until: float = LONG_AGO


@dataclass(eq=False, slots=True)
class Runner:
    """A model in a host's memory, or on its way there."""

    model: str
    num_ctx: int
    since: float = LONG_AGO
    """When its load began, and once ready, when it ended."""
    ready: bool = True
    spilled: bool = False
    running: list[int] = field(default_factory=list)
    """The priority of each call in flight."""
    used_at: dict[int, float] = field(default_factory=dict)
    """By priority."""
    cached: deque[Turn] = field(default_factory=deque)
    """One for each idle slot that has served a call, oldest first."""

    def idle_seconds(self, priority: int, now: float) -> float:
        """As far as calls of this priority or a better one go."""
        if any(other <= priority for other in self.running):
            return 0
        return now - max((at for other, at in self.used_at.items() if other <= priority), default=LONG_AGO)


@dataclass(eq=False, slots=True)
class Host:
    seen: Sighting
    in_flight: int = 0
    runners: dict[str, Runner] = field(default_factory=dict)
    breakers: dict[str, Breaker] = field(default_factory=dict)
    holds: list[Turn] = field(default_factory=list)
    """Slots that are kept a moment for a conversation's next turn."""
    has_swapped: bool = False
    load_began: float = LONG_AGO
    _fit_together: deque[frozenset[str]] = field(default_factory=lambda: deque(maxlen=_COMBINATIONS_KEPT))

    @property
    def name(self) -> str:
        return self.seen.name

    @property
    def is_loading(self) -> bool:
        return not all(runner.ready for runner in self.runners.values())

    def runner_for(self, model: str, num_ctx: int) -> Runner | None:
        """Another window would reload the model."""
        runner = self.runners.get(model)
        return runner if runner and runner.num_ctx in (num_ctx, 0) else None

    def open_slots(self, priority: int, now: float) -> int:
        if self.holds:
            self.holds = [turn for turn in self.holds if turn.held_until > now]
            return self.seen.slots - self.in_flight - sum(turn.priority <= priority for turn in self.holds)
        return self.seen.slots - self.in_flight

    def displaced_by(self, model: str) -> list[Runner]:
        """Ollama does not say what fits, so only models that were seen loaded together are taken to."""
        together = {model, *self.runners}
        if any(together <= seen for seen in self._fit_together):
            return [self.runners[model]] if model in self.runners else []
        return list(self.runners.values())

    def begin_load(self, want: Want, now: float) -> Runner:
        for runner in self.displaced_by(want.model):
            del self.runners[runner.model]
            self.has_swapped = True
        self.load_began = now
        runner = self.runners[want.model] = Runner(want.model, want.num_ctx, since=now, ready=False)
        return runner

    def observe(self, seen: Sighting, now: float) -> None:
        before, self.seen = self.seen, seen
        self.breakers = {
            model: breaker
            for model, breaker in self.breakers.items()
            if seen.digests.get(model) == before.digests.get(model)  # other weights get a fresh start
        }
        if seen.asked_at == before.asked_at and self.runners:
            return
        if len(seen.loaded) > 1 and not any(seen.loaded.keys() <= known for known in self._fit_together):
            self._fit_together.append(frozenset(seen.loaded))
        if seen.asked_at >= self.load_began:  # else it tells of a time before that load
            self._believe(seen, now)

    def _believe(self, seen: Sighting, now: float) -> None:
        for model, runner in list(self.runners.items()):
            listed = seen.loaded.get(model)
            if listed and listed.num_ctx in (runner.num_ctx, 0):
                runner.spilled = listed.spilled
                if not runner.ready:
                    runner.ready, runner.since = True, now
            elif not runner.running and all(at < seen.asked_at for at in runner.used_at.values()):
                del self.runners[model]
        if not self.is_loading:  # else what it lists may be about to make way
            for model, listed in seen.loaded.items():
                self.runners.setdefault(model, Runner(model, listed.num_ctx, spilled=listed.spilled))
