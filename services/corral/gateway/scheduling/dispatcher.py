"""The scheduler's state, and every change to it. The time is always an argument, so it can be simulated."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

from corral.common.config.fleet import GatewayConfig
from corral.common.config.server import Team
from corral.gateway.scheduling import holds, rules
from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.conversations import Conversations
from corral.gateway.scheduling.estimates import Estimates, Priors
from corral.gateway.scheduling.hosts import LONG_AGO, CachedPrompt, Host, HostStatus, Runner
from corral.gateway.scheduling.learning import Started, learn
from corral.gateway.scheduling.offers import Offers
from corral.gateway.scheduling.performance import PerformanceReport
from corral.gateway.scheduling.placement import choose
from corral.gateway.scheduling.snapshot import Choice, Snapshot
from corral.gateway.scheduling.team_limits import TeamLimits
from corral.gateway.scheduling.tickets import Grant, Outcome, Reason, Ticket, Want
from corral.gateway.scheduling.waiting import Queue, QueuedCall


@dataclass(slots=True)
class _Running:
    call: QueuedCall
    host: Host
    runner: Runner
    began: float
    started: Started | None
    """None for a call that an earlier scheduler started, of which too little is known to learn from."""
    held_since: float | None
    """Since when its conversation has had the slot without queueing, if the slot was held for this call."""
    charged: float
    probe: Breaker | None


class Dispatcher:
    def __init__(self, config: GatewayConfig, team_named: Callable[[str], Team]) -> None:
        self.config = config
        self.hosts: dict[str, Host] = {}
        self.queue = Queue(lambda team: team_named(team).weight)
        self.team_limits = TeamLimits(team_named)
        self.estimates: defaultdict[str, Estimates] = defaultdict(partial(Estimates, Priors()))
        self._offers = Offers()
        self._running: dict[int, _Running] = {}
        self._conversations = Conversations()
        self._ids = count()
        self._slots = 0
        self._arrival_clock = 0.0
        self._last_cold_load = LONG_AGO

    @property
    def has_free_slots(self) -> bool:
        return bool(self._offers.free)

    def observe(self, seen: HostStatus, now: float) -> None:
        host = self.hosts.get(seen.name) or self.hosts.setdefault(seen.name, Host(HostStatus(seen.name, 0)))
        self._slots += seen.slots - host.seen.slots
        host.observe(seen, now)
        for model, size in seen.sizes.items():
            self.estimates[model].size = size
        self._update_offers(host)

    def forget(self, name: str, now: float) -> None:
        """A host that still runs calls stays counted, in case it comes straight back."""
        self.observe(HostStatus(name, slots=0, takes_calls=False), now)

    def is_servable(self, want: Want) -> bool:
        return any(rules.can_serve(host.seen, want) for host in self.hosts.values())

    def expected_wait(self, want: Want) -> float:
        slots = sum(host.seen.slots for host in self.hosts.values() if rules.can_serve(host.seen, want))
        ahead = sum(length for priority, length in self.queue.lengths() if priority <= want.priority)
        return (ahead + 1) * self.estimates[want.model].call_seconds / max(slots, 1)

    def performance(self, name: str) -> list[PerformanceReport]:
        """Of each model that the host has served."""
        if (host := self.hosts.get(name)) is None:
            return []
        return [
            each.report(model, host.seen.slots_for(model)) for model, each in sorted(host.performance.items())
        ]

    def submit(self, ticket: Ticket, now: float) -> QueuedCall:
        want, estimates = ticket.want, self.estimates[ticket.want.model]
        previous = self._conversations.claim(want.team, ticket.marks)
        call = QueuedCall(next(self._ids), ticket, now - ticket.age, previous)
        self._arrival_clock += 1 / max(self._slots, 1)
        estimates.arrivals.add(1, self._arrival_clock)
        estimates.asked_at[want.priority] = now
        self.queue.add(call, now)
        estimates.learn_arrival(_gap(call))
        return call

    def take_held_slot(self, call: QueuedCall, now: float) -> Grant | None:
        """Starts a call ahead of the queue, if a slot was held for its conversation."""
        prompt, want = call.previous, call.ticket.want
        host = self.hosts.get(prompt.host) if prompt else None
        if prompt is None or host is None or prompt not in host.holds:
            return None
        host.holds.remove(prompt)
        self._update_offers(host)
        runner = host.runner_for(want)
        if not (runner and prompt in runner.cached and prompt.held_until > now and host in self._offers.free):
            return None
        outranked = any(other.priority < want.priority for other in self.queue.lanes)
        if outranked or want.model in host.breakers or not rules.can_serve(host.seen, want):
            return None
        if len(runner.running) >= host.seen.slots_for(want.model) or not self.team_limits.may_start(
            want, now
        ):
            return None
        return self._start(Choice(call, host, Reason.CONVERSATION), now, prompt.held_since)

    def adopt(self, ticket: Ticket, host_name: str, now: float) -> Grant:
        """Counts a call that an earlier scheduler started."""
        host = self.hosts.setdefault(host_name, Host(HostStatus(host_name, 0, takes_calls=False)))
        grant = self._start(Choice(self.submit(ticket, now), host, Reason.MODEL_LOADED), now)
        self._running[grant.id].started = None
        self.answering(grant, now)
        return grant

    def dispatch(self, now: float) -> Iterator[Grant]:
        """Starts every call that should start now."""
        while self._offers.any_open(self.queue.lanes.values(), now):
            fleet = Snapshot(
                now,
                self.config,
                self.hosts.values(),
                self.queue,
                lambda want: self.team_limits.may_start(want, now),
                self.estimates,
                self._arrival_clock,
                self._last_cold_load,
            )
            if (choice := choose(fleet, self._offers.to)) is None:
                self._offers.decline(fleet.lanes, now)
                return
            yield self._start(choice, now)

    def _start(self, choice: Choice, now: float, held_since: float | None = None) -> Grant:
        call, host, reason, lost_seconds = choice
        want, estimates = call.ticket.want, self.estimates[call.ticket.want.model]
        self.queue.serve(call, estimates.call_seconds, now)
        warm = host.runner_for(want)
        runner = warm or host.begin_load(want, now)
        if want.model not in host.seen.fixed_windows:
            runner.load_options = want.load_options
        runner.running.append(want.priority)
        runner.kept += held_since is not None
        cached = _take_cache(runner, call.previous, host.seen.slots_for(want.model))
        previous_chars = call.previous.prompt_chars if call.previous else 0
        if warm is None:
            estimates.last_load = now
            estimates.regret.clear()
            if reason is Reason.COLD_LOAD:
                self._last_cold_load = now
        else:
            waited = now - max(call.arrived, estimates.last_load + estimates.load_seconds)
            reread = 0 if cached else estimates.read_seconds(previous_chars)
            estimates.regret.add(max(waited, 0) + reread + lost_seconds, now)
        breaker = host.breakers.get(want.model)
        probe = breaker if breaker and breaker.tripped and breaker.admits(now) else None
        if probe:
            probe.probing = True
        host.in_flight += 1
        host.granted_at = now
        self.team_limits.start(want, now)
        self._update_offers(host)
        larger = runner.num_ctx if runner.num_ctx > want.num_ctx else 0
        grant = Grant(call.id, host.name, reason, cold=warm is None, num_ctx=larger)
        started = Started(
            now,
            grant.cold,
            not runner.ready,
            call.ticket.prompt_chars,
            previous_chars,
            cached,
            _gap(call) is not None,
        )
        self._running[call.id] = _Running(
            call, host, runner, now, started, held_since, estimates.call_seconds, probe
        )
        return grant

    def team_of(self, grant: Grant) -> str:
        return self._running[grant.id].call.ticket.want.team

    def answering(self, grant: Grant, now: float) -> None:
        """The first byte shows that the model is loaded."""
        runner = self._running[grant.id].runner
        if not runner.ready:
            runner.ready, runner.since = True, now

    def release(self, grant: Grant, outcome: Outcome, now: float) -> str | None:
        """Returns the model, if the host loaded it although the grant was not cold."""
        if outcome.answered:
            self.answering(grant, now)
        running = self._running.pop(grant.id)
        host, runner, want = running.host, running.runner, running.call.ticket.want
        host.in_flight -= 1
        self.team_limits.finish(want)
        runner.running.remove(want.priority)
        runner.kept -= running.held_since is not None
        runner.used_at[want.priority] = now
        if not (runner.ready or runner.running):
            host.drop(runner)  # the load failed, or stopped when its caller left
        self.queue.charge(want, now - running.began - running.charged)
        self._update_breakers(running, outcome, now)
        reloaded = False
        if outcome.answered:
            if running.started:
                learners = self.estimates[want.model], host.performance[want.model]
                reloaded = learn(*learners, running.started, outcome, now, len(self.hosts))
            self._keep_prompt(running, now)
        self._update_offers(host)
        return want.model if reloaded else None

    def _update_breakers(self, running: _Running, outcome: Outcome, now: float) -> None:
        model, config = running.call.ticket.want.model, self.config
        if running.probe:
            running.probe.probing = False
            if outcome.failure:
                running.probe.open(now, config.breaker_seconds)
        if outcome.answered:
            running.host.breakers.pop(model, None)
        for name, error in outcome.blame:
            if host := self.hosts.get(name):
                breaker = host.breakers.setdefault(model, Breaker())
                breaker.count(error, now, config.breaker_failures, config.breaker_seconds)

    def _keep_prompt(self, running: _Running, now: float) -> None:
        host, ticket = running.host, running.call.ticket
        if not ticket.marks:
            return
        since = running.began if running.held_since is None else running.held_since
        prompt = CachedPrompt(
            host.name, ticket.marks[:2], ticket.prompt_chars, ticket.want.priority, now, since
        )
        self._conversations.remember(ticket.want.team, prompt)
        running.runner.cached.append(prompt)
        may_hold = self.config.policy == "affinity" and now - since < self.config.patience_seconds
        if may_hold and (seconds := self._hold_seconds(running, now)):
            prompt.held_until = now + seconds
            host.holds.append(prompt)

    def _hold_seconds(self, running: _Running, now: float) -> float:
        call, want = running.call, running.call.ticket.want
        estimates = self.estimates[want.model]
        gap = _gap(call) if call.previous else estimates.first_gap
        read = estimates.read_seconds(call.ticket.prompt_chars)
        seconds = 0 if gap is None else holds.hold_seconds(gap, estimates.follow_up_gap or 0, read)
        if not (seconds and (queued := holds.queued_seconds(self.queue, want.model, estimates))):
            return seconds
        slots, held = holds.count_slots(self.hosts.values(), want, now)
        worst_wait = estimates.worst_wait.raise_to(queued / max(slots, 1), now)
        held_in_reads = None if running.held_since is None else (now - running.held_since) / read
        return seconds if holds.may_hold(queued, slots, held, worst_wait, held_in_reads) else 0

    def _update_offers(self, host: Host) -> None:
        self._offers.update(host, is_free=host.seen.takes_calls and host.in_flight < host.seen.slots)
        if not host.seen.slots and not host.in_flight:
            del self.hosts[host.name]


def _gap(call: QueuedCall) -> float | None:
    """The seconds since the call that it follows up. None if it only repeats one, or shares its examples."""
    if call.previous is None or call.previous.marks[0] not in call.ticket.marks[1:]:
        return None
    return call.arrived - call.previous.ended_at


def _take_cache(runner: Runner, previous: CachedPrompt | None, slots: int) -> bool:
    """As Ollama gives out slots: the one that has the conversation, else the one used longest ago."""
    cached = previous is not None and previous in runner.cached
    if previous and cached:
        runner.cached.remove(previous)
    while runner.cached and len(runner.cached) + len(runner.running) > slots:
        runner.cached.popleft()
    return cached
