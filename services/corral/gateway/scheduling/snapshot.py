"""The fleet and its queue at one moment, and what a call may expect of each host."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from corral.common.config.fleet import GatewayConfig
from corral.gateway.scheduling import rules
from corral.gateway.scheduling.estimates import Estimates
from corral.gateway.scheduling.hosts import Host, Runner
from corral.gateway.scheduling.speeds import Speed
from corral.gateway.scheduling.tickets import Reason, Want
from corral.gateway.scheduling.waiting import Lane, Queue, QueuedCall

_STUCK_IN_CALLS = 10


class Choice(NamedTuple):
    call: QueuedCall
    host: Host
    reason: Reason
    lost_seconds: float = 0
    """How much longer the call will take there than on the model's fastest host."""


class Forecast(NamedTuple):
    """How long a call would take on a host, once it had a slot there."""

    seconds: float
    samples: int
    """The calls that it was learnt from; 0 if it is only the fleet's average."""

    def is_slower_than(self, seconds: float) -> bool:
        return rules.is_clearly_slower(self.seconds, seconds, self.samples)


@dataclass
class Snapshot:
    """Good for one choice. Whatever needs a pass over all hosts is worked out only when asked for."""

    now: float
    config: GatewayConfig
    hosts: Collection[Host]
    queue: Queue
    may_start: Callable[[Want], bool]
    """Whether the call's team is within its limits."""
    estimates: Mapping[str, Estimates]
    arrival_clock: float
    """The calls that have arrived so far, per slot of the fleet."""
    last_cold_load: float
    """When a model that no host had loaded last got one."""

    def __post_init__(self) -> None:
        self.lanes = [lane for lane in self.queue.in_order(self.is_stuck) if self.may_start(lane.want)]

    def is_stuck(self, lane: Lane) -> bool:
        still = self.now - lane.moved_at
        return (
            still > self.config.patience_seconds
            and still > _STUCK_IN_CALLS * self.estimates[lane.want.model].call_seconds
        )

    def waiting(self, model: str, priority: int) -> int:
        """The calls for the model that are of this priority or a better one."""
        return sum(len(lane.calls) for lane in self._lanes_by_model[model] if lane.want.priority <= priority)

    @cached_property
    def _lanes_by_model(self) -> Mapping[str, list[Lane]]:
        found = defaultdict(list)
        for lane in self.lanes:
            found[lane.want.model].append(lane)
        return found

    def demand(self, model: str) -> float:
        """The host time that it was asked for lately. Only ratios matter."""
        estimates = self.estimates[model]
        return estimates.arrivals.read(self.arrival_clock) * estimates.call_seconds

    def admits(self, host: Host, want: Want) -> bool:
        breaker = host.breakers.get(want.model)
        return breaker is None or breaker.admits(self.now)

    def may_serve(self, host: Host, want: Want) -> bool:
        return rules.can_serve(host.seen, want) and self.admits(host, want)

    def warm_hosts(self, want: Want) -> dict[Host, Runner]:
        """Those, free or busy, that would serve the call with no further load."""
        return {
            host: runner
            for host, runner in self.runners[want.model]
            if host.runner_for(want) is runner and self.may_serve(host, want)
        }

    @cached_property
    def runners(self) -> Mapping[str, list[tuple[Host, Runner]]]:
        """By model."""
        found = defaultdict(list)
        for host in self.hosts:
            for runner in host.runners.values() if host.seen.takes_calls else ():
                for model in runner.models:
                    found[model].append((host, runner))
        return found

    def forecast(self, call: QueuedCall, host: Host, runner: Runner | None = None) -> Forecast:
        """The rest of the runner's load, reading what it has not cached, and writing."""
        model = call.ticket.want.model
        estimates = self.estimates[model]
        speed = estimates.known_speed(host.performance.get(model))
        cached = runner is not None and call.previous in runner.cached
        seconds = self._seconds(call, speed or estimates.speed, cached=cached)
        if runner and not runner.ready:
            seconds += max(runner.since + self.load_seconds(host, model) - self.now, 0)
        return Forecast(seconds, speed.samples if speed else 0)

    def fastest_seconds(self, call: QueuedCall, *, cached: bool = False) -> float:
        return self._seconds(call, self.estimates[call.ticket.want.model].fastest, cached=cached)

    def load_seconds(self, host: Host, model: str) -> float:
        known = host.performance[model].usual_load_seconds if model in host.performance else None
        return self.estimates[model].load_seconds if known is None else known

    def _seconds(self, call: QueuedCall, speed: Speed, *, cached: bool) -> float:
        estimates = self.estimates[call.ticket.want.model]
        cached_chars = call.previous.prompt_chars if cached and call.previous else 0
        return speed.seconds(estimates.work(call.ticket.prompt_chars, cached_chars), estimates.speed)
