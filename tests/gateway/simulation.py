"""The real dispatcher in front of imaginary hosts, on a clock that costs no time.

A client is a generator: it yields a `Job` to make a call, or a number of seconds to pause.
"""

import heapq
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from itertools import count

from corral.common.config.fleet import GatewayConfig
from corral.common.config.server import Team
from corral.gateway.scheduling.conversations import mark_messages
from corral.gateway.scheduling.dispatcher import Dispatcher
from corral.gateway.scheduling.hosts import Loaded, Sighting
from corral.gateway.scheduling.tickets import INTERACTIVE, Outcome, Ticket, Want

NUM_CTX = 4096
TICK = 0.02
ROUND_TRIP = 0.005


@dataclass
class Job:
    model: str = "a"
    seconds: float = 1
    team: str = "default"
    priority: int = INTERACTIVE
    messages: tuple = ()
    asked: float = 0
    started: float = 0
    first_token: float = 0
    ended: float = 0
    host: str = ""
    reason: str = ""

    @property
    def waited(self):
        return self.started - self.asked


@dataclass
class Machine:
    name: str
    slots: int
    loaded: deque
    caches: list = field(default_factory=list)
    in_flight: int = 0
    ready_at: float = 0


class Simulation:
    def __init__(
        self,
        hosts,
        *,
        slots=1,
        fits=1,
        load=5,
        read_per_char=0,
        loaded="",
        models="abc",
        weights=None,
        **config,
    ):
        """`loaded` has a letter for each of the first hosts: the model that it starts with."""
        team_named = cache(lambda name: Team(weight=(weights or {}).get(name, 1)))
        self.dispatcher = Dispatcher(GatewayConfig(**config), team_named)
        self.load, self.read_per_char, self.models = load, read_per_char, models
        self.now, self.loads, self.done = 0.0, 0, []
        self._events, self._order, self._waiting, self._ticking = [], count(), {}, False
        self.machines = {
            f"h{n}": Machine(f"h{n}", slots, deque(loaded[n : n + 1], maxlen=fits)) for n in range(hosts)
        }
        for machine in self.machines.values():
            self._poll(machine)

    def run(self, *clients, until=float("inf")):
        for client in clients:
            self._after(0, self._resume, iter(client))
        while self._events and self._events[0][0] <= until:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
            for grant in self.dispatcher.dispatch(self.now):
                self._begin(grant)
            if self._waiting and self.dispatcher.has_free_slots and not self._ticking:
                self._ticking = True
                self._after(TICK, setattr, self, "_ticking", False)
        return self.done

    def _after(self, seconds, action, *arguments):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action, arguments))

    def _poll(self, machine):
        seen = Sighting(
            machine.name,
            machine.slots,
            digests=dict.fromkeys(self.models, "digest"),
            sizes=dict.fromkeys(self.models, 2_000_000_000),
            loaded=dict.fromkeys(machine.loaded, Loaded(NUM_CTX)),
            asked_at=self.now,
        )
        self.dispatcher.observe(seen, self.now)

    def _resume(self, client):
        job = next(client, None)
        if not isinstance(job, Job):
            return job is not None and self._after(job, self._resume, client)
        job.asked = self.now
        marks = mark_messages(job.model, [{"role": role, "content": text} for role, text in job.messages])
        call = self.dispatcher.submit(
            Ticket(Want(job.model, NUM_CTX, job.team, job.priority), *marks), self.now
        )
        self._waiting[call.id] = job, client
        if grant := self.dispatcher.take_held_slot(call, self.now):
            self._begin(grant)
        return None

    def _begin(self, grant):
        job, client = self._waiting.pop(grant.id)
        machine = self.machines[grant.host]
        machine.in_flight += 1
        assert machine.in_flight <= machine.slots
        if job.model in machine.loaded:
            machine.loaded.remove(job.model)
        else:
            self.loads += 1
            machine.ready_at, machine.caches = self.now + self.load, []
        machine.loaded.append(job.model)
        loading = max(machine.ready_at - self.now, 0)
        reading = self._read(machine, job.messages)
        job.started, job.host, job.reason = self.now, grant.host, grant.reason
        job.first_token = self.now + loading + reading
        self._after(loading + reading, self._answer, grant, machine)
        outcome = Outcome(answered=True, load_seconds=loading, read_seconds=reading)
        self._after(loading + reading + job.seconds, self._end, grant, job, client, outcome)

    def _read(self, machine, messages):
        cached = next((cache for cache in machine.caches if messages[: len(cache)] == cache), None)
        if cached is not None:
            machine.caches.remove(cached)
        elif len(machine.caches) + machine.in_flight > machine.slots:
            del machine.caches[0]
        return self.read_per_char * sum(len(text) for _, text in messages[len(cached or ()) :])

    def _answer(self, grant, machine):
        self.dispatcher.answering(grant, self.now)
        if grant.cold:
            self._poll(machine)

    def _end(self, grant, job, client, outcome):
        machine = self.machines[grant.host]
        machine.in_flight -= 1
        if job.messages:
            machine.caches.append(job.messages)
        job.ended = self.now
        self.done.append(job)
        self.dispatcher.release(grant, outcome, self.now)
        self._after(ROUND_TRIP, self._resume, client)


def conversation(name, turns, *, pause=0, seconds=1, opening=2000, system="Be brief."):
    messages = (("system", system), ("user", name.ljust(opening)))
    for turn in range(turns):
        yield Job(messages=messages, seconds=seconds)
        messages += (("assistant", f"answer {turn}".ljust(100)), ("user", f"question {turn}".ljust(50)))
        yield pause() if callable(pause) else pause
