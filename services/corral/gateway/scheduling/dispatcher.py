"""The scheduler's state, and every change to it. The time is always an argument, so it can be simulated."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from corral.common.config.fleet import GatewayConfig
from corral.common.config.server import Team
from corral.gateway.scheduling import rules
from corral.gateway.scheduling.allowances import Allowances
from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.conversations import Conversations
from corral.gateway.scheduling.estimates import Estimates, blend
from corral.gateway.scheduling.hosts import Host, Runner, Sighting, Turn
from corral.gateway.scheduling.placement import Choice, Moment
from corral.gateway.scheduling.tickets import Grant, Outcome, Reason, Ticket, Want
from corral.gateway.scheduling.waiting import Call, Queue


@dataclass(slots=True)
class _Running:
    call: Call
    host: Host
    runner: Runner
    grant: Grant
    began: float
    stint_began: float
    charged: float
    cached: bool
    probe: Breaker | None


class Dispatcher:
    def __init__(self, config: GatewayConfig, team_named: Callable[[str], Team]) -> None:
        self.config = config
        self.hosts: dict[str, Host] = {}
        self.queue = Queue(lambda team: team_named(team).weight)
        self.allowances = Allowances(team_named)
        self.estimates: defaultdict[str, Estimates] = defaultdict(Estimates)
        self._free: dict[Host, None] = {}  # an ordered set
        self._running: dict[int, _Running] = {}
        self._conversations = Conversations()
        self._ids = count()
        self._slots = 0
        self._arrival_clock = 0.0

    @property
    def has_free_slots(self) -> bool:
        return bool(self._free)

    def observe(self, seen: Sighting, now: float) -> None:
        host = self.hosts.get(seen.name) or self.hosts.setdefault(seen.name, Host(Sighting(seen.name, 0)))
        self._slots += seen.slots - host.seen.slots
        host.observe(seen, now)
        for model, size in seen.sizes.items():
            self.estimates[model].size = size
        self._note_room(host)

    def forget(self, name: str, now: float) -> None:
        """A host that still runs calls stays counted, in case it comes straight back."""
        self.observe(Sighting(name, slots=0, takes_calls=False), now)

    def is_servable(self, want: Want) -> bool:
        return any(rules.can_serve(host.seen, want) for host in self.hosts.values())

    def expected_wait(self, want: Want) -> float:
        slots = sum(host.seen.slots for host in self.hosts.values() if rules.can_serve(host.seen, want))
        ahead = sum(length for priority, length in self.queue.lengths() if priority <= want.priority)
        return (ahead + 1) * self.estimates[want.model].call_seconds / max(slots, 1)

    def submit(self, ticket: Ticket, now: float) -> Call:
        want, estimates = ticket.want, self.estimates[ticket.want.model]
        previous = self._conversations.claim(want.team, ticket.marks)
        call = Call(next(self._ids), ticket, now - ticket.age, previous)
        self._arrival_clock += 1 / max(self._slots, 1)
        estimates.arrivals.add(1, self._arrival_clock)
        estimates.asked_at[want.priority] = now
        self.queue.add(call, now)
        if call.previous and _goes_on(call):
            estimates.turn_gap = blend(estimates.turn_gap, now - call.previous.ended_at)
        return call

    def take_held_slot(self, call: Call, now: float) -> Grant | None:
        """Starts a call out of turn, if a slot was kept for it."""
        turn, want = call.previous, call.ticket.want
        host = self.hosts.get(turn.host) if turn else None
        if turn is None or host is None or turn not in host.holds:
            return None
        host.holds.remove(turn)
        runner = host.runner_for(want.model, want.num_ctx)
        if not (runner and turn in runner.cached and turn.held_until > now and host in self._free):
            return None
        outranked = any(other.priority < want.priority for other in self.queue.lanes)
        if outranked or want.model in host.breakers or not rules.can_serve(host.seen, want):
            return None
        if not self.allowances.may_start(want, now):
            return None
        return self._start(Choice(call, host, Reason.CONVERSATION), now, turn.stint_began)

    def adopt(self, ticket: Ticket, host_name: str, now: float) -> Grant:
        """Counts a call that an earlier scheduler started."""
        host = self.hosts.setdefault(host_name, Host(Sighting(host_name, 0, takes_calls=False)))
        grant = self._start(Choice(self.submit(ticket, now), host, Reason.MODEL_LOADED), now, now)
        self.answering(grant, now)
        return grant

    def dispatch(self, now: float) -> Iterator[Grant]:
        """Starts every call that should start now."""
        while self._free and self.queue.lanes:
            hosts = self.hosts.values()
            moment = Moment(
                now, self.config, hosts, self._free, self.queue, self.estimates, self._arrival_clock
            )
            if (choice := moment.choose(lambda want: self.allowances.may_start(want, now))) is None:
                return
            yield self._start(choice, now, now)

    def _start(self, choice: Choice, now: float, stint_began: float) -> Grant:
        call, host, reason = choice
        want, estimates = call.ticket.want, self.estimates[call.ticket.want.model]
        self.queue.serve(call, estimates.call_seconds, now)
        warm = host.runner_for(want.model, want.num_ctx)
        runner = warm or host.begin_load(want, now)
        runner.running.append(want.priority)
        cached = _take_cache(runner, call.previous, host.seen.slots)
        if warm is None:
            estimates.last_load = now
            estimates.regret.clear()
        else:
            reread = call.previous.prompt_chars if call.previous and not cached else 0
            waited = now - max(call.arrived, estimates.last_load + estimates.load_seconds)
            estimates.regret.add(max(waited, 0) + estimates.read_seconds(reread), now)
        breaker = host.breakers.get(want.model)
        probe = breaker if breaker and breaker.tripped and breaker.admits(now) else None
        if probe:
            probe.probing = True
        host.in_flight += 1
        self.allowances.start(want, now)
        self._note_room(host)
        grant = Grant(call.id, host.name, reason, cold=warm is None)
        self._running[call.id] = _Running(
            call, host, runner, grant, now, stint_began, estimates.call_seconds, cached, probe
        )
        return grant

    def answering(self, grant: Grant, now: float) -> None:
        """The first byte shows that the model is loaded."""
        runner = self._running[grant.id].runner
        if not runner.ready:
            runner.ready, runner.since = True, now

    def release(self, grant: Grant, outcome: Outcome, now: float) -> None:
        if outcome.answered:
            self.answering(grant, now)
        running = self._running.pop(grant.id)
        host, runner, want = running.host, running.runner, running.call.ticket.want
        host.in_flight -= 1
        self.allowances.finish(want)
        runner.running.remove(want.priority)
        runner.used_at[want.priority] = now
        if not (runner.ready or runner.running) and host.runners.get(want.model) is runner:
            del host.runners[want.model]  # the load failed, or stopped when its caller left
        self.queue.charge(want, now - running.began - running.charged)
        self._judge(running, outcome, now)
        if outcome.answered:
            uncached = 0 if running.cached else running.call.ticket.prompt_chars
            self.estimates[want.model].learn(
                outcome, now - running.began, cold=grant.cold, uncached_chars=uncached
            )
            self._keep_turn(running, now)
        self._note_room(host)

    def _judge(self, running: _Running, outcome: Outcome, now: float) -> None:
        model, config = running.runner.model, self.config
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

    def _keep_turn(self, running: _Running, now: float) -> None:
        call, host, ticket = running.call, running.host, running.call.ticket
        if not ticket.marks or self.config.policy != "affinity":
            return
        turn = Turn(
            host.name, ticket.marks[:2], ticket.prompt_chars, ticket.want.priority, now, running.stint_began
        )
        self._conversations.remember(ticket.want.team, turn)
        running.runner.cached.append(turn)
        if call.previous and _goes_on(call):
            gap = call.arrived - call.previous.ended_at
            read = self.estimates[ticket.want.model].read_seconds(ticket.prompt_chars)
            if hold := rules.hold_seconds(gap, read, now - running.stint_began, self.config.patience_seconds):
                turn.held_until = now + hold
                host.holds.append(turn)

    def _note_room(self, host: Host) -> None:
        if host.seen.takes_calls and host.in_flight < host.seen.slots:
            self._free[host] = None
        else:
            self._free.pop(host, None)
        if not host.seen.slots and not host.in_flight:
            del self.hosts[host.name]


def _goes_on(call: Call) -> bool:
    """It adds to the whole of its previous turn, where another might repeat it or share its examples."""
    return call.previous is not None and call.previous.marks[0] in call.ticket.marks[1:]


def _take_cache(runner: Runner, previous: Turn | None, slots: int) -> bool:
    """As Ollama gives out slots: the one that has the conversation, else the one used longest ago."""
    cached = previous is not None and previous in runner.cached
    if previous and cached:
        runner.cached.remove(previous)
    while runner.cached and len(runner.cached) + len(runner.running) > slots:
        runner.cached.popleft()
    return cached
