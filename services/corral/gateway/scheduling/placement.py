"""Chooses the next call to start, and its host, from the state of the fleet at one moment."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from corral.common.config.fleet import GatewayConfig
from corral.gateway.scheduling import rules
from corral.gateway.scheduling.estimates import Estimates
from corral.gateway.scheduling.hosts import LONG_AGO, Host, Runner
from corral.gateway.scheduling.tickets import Reason, Want
from corral.gateway.scheduling.waiting import Call, Lane, Queue

_STUCK_IN_CALLS = 10


class Choice(NamedTuple):
    call: Call
    host: Host
    reason: Reason


@dataclass
class Moment:
    """Good for one choice. Whatever needs a pass over all hosts is worked out only when asked for."""

    now: float
    config: GatewayConfig
    hosts: Collection[Host]
    free: Collection[Host]
    queue: Queue
    estimates: Mapping[str, Estimates]
    arrival_clock: float
    _lanes: list[Lane] = field(default_factory=list)
    _holders: dict[str, list[Host]] | None = None
    _tenants: dict[tuple[int, Runner], tuple[rules.Tenant, Lane | None]] = field(default_factory=dict)

    def choose(self, may_start: Callable[[Want], bool]) -> Choice | None:
        self._lanes = [lane for lane in self.queue.in_order(self._is_stuck) if may_start(lane.want)]
        return next(filter(None, map(self._place, self._lanes)), None)

    def _is_stuck(self, lane: Lane) -> bool:
        several_calls = _STUCK_IN_CALLS * self.estimates[lane.want.model].call_seconds
        return self.now - lane.moved_at > max(self.config.patience_seconds, several_calls)

    def _place(self, lane: Lane) -> Choice | None:
        call, want = lane.first, lane.want
        able = self._able_hosts(want)
        if not able:
            return None
        if self.config.policy == "least_inflight":
            return Choice(call, min(able, key=rules.plain_rank), Reason.LEAST_INFLIGHT)
        warm = {host: runner for host in able if (runner := host.runner_for(want.model, want.num_ctx))}
        cold = [host for host in able if host not in warm and not host.is_loading]
        if warm:
            return self._place_warm(call, warm, cold)
        return self._place_cold(lane, cold) if cold else None

    def _able_hosts(self, want: Want) -> list[Host]:
        able = [
            host
            for host in self.free
            if rules.can_serve(host.seen, want) and host.open_slots(want.priority, self.now) > 0
        ]
        admitted = [host for host in able if self._admits(host, want)]
        if admitted or not able:
            return admitted
        # With every breaker open there is nobody to spare the call for, and the host's error says the most.
        others = any(rules.can_serve(host.seen, want) and self._admits(host, want) for host in self.hosts)
        return [] if others else able

    def _admits(self, host: Host, want: Want) -> bool:
        breaker = host.breakers.get(want.model)
        return breaker is None or breaker.admits(self.now)

    def _place_warm(self, call: Call, warm: dict[Host, Runner], cold: list[Host]) -> Choice:
        model = call.ticket.want.model
        estimates = self.estimates[model]
        at_risk = {
            host: rules.cache_at_risk(host, runner, estimates.turn_gap, self.now)
            for host, runner in warm.items()
        }
        best = min(warm, key=lambda host: rules.warm_rank(host, warm[host], call.previous, at_risk[host]))
        if call.previous and call.previous in warm[best].cached:
            return Choice(call, best, Reason.CONVERSATION)
        short_of_caches = call.previous and at_risk[best]
        if short_of_caches and estimates.regret.read(self.now) > estimates.load_seconds:
            vacant = [host for host in cold if not host.displaced_by(model)]
            if vacant:
                return Choice(call, min(vacant, key=rules.plain_rank), Reason.SPREAD)
        return Choice(call, best, Reason.MODEL_LOADED)

    def _place_cold(self, lane: Lane, cold: list[Host]) -> Choice | None:
        need = self._need(lane)
        if not rules.worth_loading(need):
            return None
        ranks = {}
        for host in cold:
            tenants = [self._tenant(lane, host, runner) for runner in host.displaced_by(lane.want.model)]
            if all(rules.may_displace(need, tenant, self.config.patience_seconds) for tenant in tenants):
                ranks[host] = rules.cold_rank(host, tenants)
        if not ranks:
            return None
        reason = Reason.SPREAD if need.warm_slots else Reason.COLD_LOAD
        return Choice(lane.first, min(ranks, key=ranks.__getitem__), reason)

    def _need(self, lane: Lane) -> rules.Need:
        want, estimates = lane.want, self.estimates[lane.want.model]
        warm = [
            host
            for host in self._warm_hosts(want.model, want.num_ctx)
            if rules.can_serve(host.seen, want) and self._admits(host, want)
        ]
        slots = sum(host.seen.slots for host in warm)
        waiting = sum(
            len(other.calls)
            for other in self._lanes
            if other.want.model == want.model and other.want.priority <= want.priority
        )
        runners = (host.runners[want.model] for host in warm)
        first_ready = min(
            (0 if r.ready else r.since + estimates.load_seconds - self.now for r in runners), default=0
        )
        return rules.Need(
            load=estimates.load_seconds,
            warm_slots=slots,
            backlog=max(first_ready, 0) + waiting * estimates.call_seconds / max(slots, 1),
            waited=self.now - lane.first.arrived,
            regret=estimates.regret.read(self.now),
            demand=self._demand(want.model),
            since_load=self.now - estimates.last_load,
        )

    def _tenant(self, lane: Lane, host: Host, runner: Runner) -> rules.Tenant:
        key = lane.want.priority, runner
        if key not in self._tenants:  # every lane of a priority asks about the same few runners
            self._tenants[key] = self._describe(host, runner, key[0]), self._rival(host, runner, key[0])
        tenant, rival = self._tenants[key]
        return replace(tenant, lead=self._lead(lane, rival)) if rival else tenant

    def _rival(self, host: Host, runner: Runner, priority: int) -> Lane | None:
        """The first lane that waits for this runner."""
        rivals = (
            other
            for other in self._lanes
            if other.want.priority <= priority
            and host.runner_for(other.want.model, other.want.num_ctx) is runner
            and rules.can_serve(host.seen, other.want)
            and self._admits(host, other.want)
        )
        return next(rivals, None)

    def _describe(self, host: Host, runner: Runner, priority: int) -> rules.Tenant:
        others = self._warm_hosts(runner.model, runner.num_ctx)
        estimates = self.estimates[runner.model]
        above = (at for other, at in estimates.asked_at.items() if other < priority)
        return rules.Tenant(
            load=estimates.load_seconds,
            other_slots=sum(other.seen.slots for other in others if other is not host),
            idle=runner.idle_seconds(priority, self.now),
            demand=self._demand(runner.model),
            resident=self.now - runner.since,
            idle_above=self.now - max(above, default=LONG_AGO),
            may_fit=not host.has_swapped,
        )

    def _lead(self, lane: Lane, rival: Lane) -> float:
        return float("inf") if self._is_stuck(lane) else self.queue.lead(lane, rival)

    def _demand(self, model: str) -> float:
        estimates = self.estimates[model]
        return estimates.arrivals.read(self.arrival_clock) * estimates.call_seconds

    def _warm_hosts(self, model: str, num_ctx: int) -> list[Host]:
        if self._holders is None:
            self._holders = defaultdict(list)
            for host in self.hosts:
                if host.seen.takes_calls:
                    for name in host.runners:
                        self._holders[name].append(host)
        return [host for host in self._holders[model] if host.runner_for(model, num_ctx)]
