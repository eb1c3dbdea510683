"""A host as the scheduler believes it to be: what it last reported, and what it was sent since."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.performance import Performance
from corral.gateway.scheduling.tickets import Want

LONG_AGO = float("-inf")
_COMBINATIONS_KEPT = 8


class Loaded(NamedTuple):
    num_ctx: int
    """0 when the host does not say."""
    spilled: bool = False


@dataclass(frozen=True)
class HostStatus:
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

    def weights_of(self, model: str) -> str:
        return self.weights.get(model) or self.digests.get(model, model)

    def slots_for(self, model: str) -> int:
        return min(self.model_slots.get(model, self.slots), self.slots)


@dataclass(eq=False, slots=True)
class CachedPrompt:
    """A finished call, whose conversation a slot may still have in its prefix cache."""

    host: str
    marks: tuple[int, ...]
    prompt_chars: int
    priority: int
    ended_at: float
    held_since: float
    """Since when the conversation has had this slot without queueing."""
    held_until: float = LONG_AGO


@dataclass(eq=False, slots=True)
class Runner:
    """A model in a host's memory, or on its way there."""

    models: tuple[str, ...]
    """The names that share its weights."""
    num_ctx: int
    """0 when any window will do."""
    load_options: str | None = None
    """None when any will do, or until a call shows which it was loaded with."""
    since: float = LONG_AGO
    """When its load began, and once ready, when it ended."""
    ready: bool = True
    spilled: bool = False
    running: list[int] = field(default_factory=list)
    """The priority of each call in flight."""
    kept: int = 0
    """How many of those got a slot that was held for their conversation."""
    used_at: dict[int, float] = field(default_factory=dict)
    """By priority."""
    cached: deque[CachedPrompt] = field(default_factory=deque)
    """One for each idle slot that has served a call, oldest first."""

    def idle_seconds(self, priority: int, now: float) -> float:
        """As far as calls of this priority or a better one go."""
        if any(other <= priority for other in self.running):
            return 0
        return now - max((at for other, at in self.used_at.items() if other <= priority), default=LONG_AGO)


@dataclass(eq=False, slots=True)
class Host:
    seen: HostStatus
    in_flight: int = 0
    runners: dict[str, Runner] = field(default_factory=dict)
    """By their weights."""
    performance: defaultdict[str, Performance] = field(default_factory=lambda: defaultdict(Performance))
    """By model."""
    breakers: dict[str, Breaker] = field(default_factory=dict)
    holds: list[CachedPrompt] = field(default_factory=list)
    """Slots that are kept a moment for a conversation's next call."""
    has_swapped: bool = False
    load_began: float = LONG_AGO
    granted_at: float = LONG_AGO
    _spills_at: dict[str, int] = field(default_factory=dict)
    """By weights: the smallest window with which they were seen not to fit the GPU."""
    _fit_together: deque[frozenset[str]] = field(default_factory=lambda: deque(maxlen=_COMBINATIONS_KEPT))

    @property
    def name(self) -> str:
        return self.seen.name

    @property
    def is_loading(self) -> bool:
        return not all(runner.ready for runner in self.runners.values())

    def runner_for(self, want: Want) -> Runner | None:
        """The runner that would serve the call with no load."""
        weights = self.seen.weights_of(want.model)
        runner = self.runners.get(weights)
        if runner is None or runner.load_options not in (want.load_options, None):
            return None
        if runner.num_ctx in (want.num_ctx, 0):
            return runner
        if want.exact_window or runner.num_ctx < want.num_ctx:
            return None
        # A smaller window is worth a load if it may bring the model back into the GPU.
        return None if runner.spilled and want.num_ctx < self._spills_at[weights] else runner

    def open_slots(self, want: Want, now: float) -> int:
        slots = self.seen.slots - self.in_flight
        if want.model in self.seen.model_slots and (runner := self.runner_for(want)):
            slots = min(slots, self.seen.slots_for(want.model) - len(runner.running))
        if self.holds:
            self.holds = [prompt for prompt in self.holds if prompt.held_until > now]
            held = [prompt for prompt in self.holds if prompt.priority <= want.priority]
            runner = self.runner_for(want)
            if runner and self.next_evicted(runner) in held:  # the host, and not corral, picks the slot
                return 0
            slots -= len(held)
        return slots

    def next_evicted(self, runner: Runner) -> CachedPrompt | None:
        """The prompt that a new conversation would push out of the cache."""
        full = len(runner.cached) + len(runner.running) >= self.seen.slots_for(runner.models[0])
        return runner.cached[0] if runner.cached and full else None

    def displaced_by(self, model: str) -> list[Runner]:
        """Ollama does not say what fits, so only models that were seen loaded together are taken to."""
        weights = self.seen.weights_of(model)
        together = {weights, *self.runners}
        if any(together <= seen for seen in self._fit_together):
            return [self.runners[weights]] if weights in self.runners else []
        return list(self.runners.values())

    def begin_load(self, want: Want, now: float) -> Runner:
        for runner in self.displaced_by(want.model):
            self.drop(runner)
            self.has_swapped = True
        self.load_began = now
        runner = self._add_runner(want.model, want.num_ctx)
        runner.since, runner.ready = now, False
        return runner

    def drop(self, runner: Runner) -> None:
        self.runners = {weights: other for weights, other in self.runners.items() if other is not runner}

    def observe(self, seen: HostStatus, now: float) -> None:
        before, self.seen = self.seen, seen
        if seen.digests != before.digests or seen.weights != before.weights:
            self._follow_inventory(before)
        if seen.asked_at == before.asked_at and self.runners:
            return
        loaded = {seen.weights_of(model): model for model in seen.loaded}
        if len(loaded) > 1 and not any(loaded.keys() <= known for known in self._fit_together):
            self._fit_together.append(frozenset(loaded))
        if seen.asked_at >= self.load_began:  # else it tells of a time before that load
            self._update_runners(loaded, now)

    def _follow_inventory(self, before: HostStatus) -> None:
        for model, digest in before.digests.items():
            if self.seen.digests.get(model) != digest:  # other weights get a fresh start
                self.breakers.pop(model, None)
                self.performance.pop(model, None)
        for weights, runner in self.runners.items():
            runner.models = self._names_of(weights) or runner.models

    def _update_runners(self, loaded: Mapping[str, str], now: float) -> None:
        """`loaded` has the name under which the host lists each of the weights."""
        seen = self.seen
        for weights, runner in list(self.runners.items()):
            listed = seen.loaded[loaded[weights]] if weights in loaded else None
            if listed and (listed.num_ctx in (runner.num_ctx, 0) or loaded[weights] in seen.fixed_windows):
                self._note_spill(weights, listed)
                if not runner.ready:
                    runner.ready, runner.since = True, now
            elif not runner.running and all(at < seen.asked_at for at in runner.used_at.values()):
                del self.runners[weights]
        if not self.is_loading:  # else what it lists may be about to make way
            for weights, model in loaded.items():
                if weights not in self.runners:
                    self._add_runner(model, seen.loaded[model].num_ctx)
                    self._note_spill(weights, seen.loaded[model])

    def _note_spill(self, weights: str, listed: Loaded) -> None:
        self.runners[weights].spilled = listed.spilled
        if listed.spilled:
            self._spills_at[weights] = min(listed.num_ctx, self._spills_at.get(weights, listed.num_ctx))

    def _add_runner(self, model: str, num_ctx: int) -> Runner:
        weights = self.seen.weights_of(model)
        window = 0 if model in self.seen.fixed_windows else num_ctx
        runner = self.runners[weights] = Runner(self._names_of(weights) or (model,), window)
        return runner

    def _names_of(self, weights: str) -> tuple[str, ...]:
        return tuple(model for model in self.seen.digests if self.seen.weights_of(model) == weights)
