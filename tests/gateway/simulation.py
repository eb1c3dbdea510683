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
from corral.gateway.scheduling.hosts import HostStatus, Loaded
from corral.gateway.scheduling.tickets import INTERACTIVE, Outcome, Ticket, Want

NUM_CTX = 4096
TICK = 0.02
ROUND_TRIP = 0.005
TOKENS_PER_SECOND = 100


@dataclass
class Job:
    model: str = "a"
    seconds: float = 1
    team: str = "default"
    priority: int = INTERACTIVE
    messages: tuple = ()
    num_ctx: int = NUM_CTX
    exact_window: bool = False
    load_options: str = ""
    asked: float = 0
    started: float = 0
    first_token: float = 0
    ended: float = 0
    host: str = ""
    reason: str = ""
    cold: bool = False

    @property
    def waited(self):
        return self.started - self.asked


@dataclass
class Machine:
    name: str
    slots: int
    loaded: deque
    """Each as its weights, its window and its load options."""
    slowness: float = 1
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
        slowness=(),
        same_weights=None,
        tells_times=True,
        **config,
    ):
        """`loaded` has a letter for each of the first hosts: the model that it starts with.

        `slowness` has a factor on the time of a call for each of the first hosts.
        """
        team_named = cache(lambda name: Team(weight=(weights or {}).get(name, 1)))
        self.dispatcher = Dispatcher(GatewayConfig(**config), team_named)
        self.load, self.read_per_char, self.models = load, read_per_char, models
        self.tells_times, self.same_weights = tells_times, same_weights or {}
        self.now, self.loads, self.done = 0.0, 0, []
        self._events, self._order, self._waiting, self._ticking = [], count(), {}, False
        self.machines = {
            f"h{n}": Machine(
                f"h{n}",
                slots,
                deque([(model, NUM_CTX, "") for model in loaded[n : n + 1]], maxlen=fits),
                *slowness[n : n + 1],
            )
            for n in range(hosts)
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
        seen = HostStatus(
            machine.name,
            machine.slots,
            digests={model: f"digest of {model}" for model in self.models},
            sizes=dict.fromkeys(self.models, 2_000_000_000),
            loaded={model: Loaded(num_ctx) for model, num_ctx, _ in machine.loaded},
            weights={model: self.same_weights.get(model, model) for model in self.models},
            asked_at=self.now,
        )
        self.dispatcher.observe(seen, self.now)

    def _resume(self, client):
        job = next(client, None)
        if not isinstance(job, Job):
            return job is not None and self._after(job, self._resume, client)
        job.asked = self.now
        marks, chars = mark_messages(job.model, job.messages), sum(len(text) for _, text in job.messages)
        want = Want(job.model, job.num_ctx, job.team, job.priority)
        want = want._replace(exact_window=job.exact_window, load_options=job.load_options)
        call = self.dispatcher.submit(Ticket(want, marks, chars), self.now)
        self._waiting[call.id] = job, client
        if grant := self.dispatcher.take_held_slot(call, self.now):
            self._begin(grant)
        return None

    def _begin(self, grant):
        job, client = self._waiting.pop(grant.id)
        machine = self.machines[grant.host]
        machine.in_flight += 1
        assert machine.in_flight <= machine.slots
        runner = self.same_weights.get(job.model, job.model), grant.num_ctx or job.num_ctx, job.load_options
        if runner not in machine.loaded:
            self.loads += 1
            machine.ready_at, machine.caches = self.now + self.load, []
        for other in [each for each in machine.loaded if each[0] == runner[0]]:
            machine.loaded.remove(other)
        machine.loaded.append(runner)
        loading = max(machine.ready_at - self.now, 0)
        reading, writing = (
            machine.slowness * self._read(machine, job.messages),
            machine.slowness * job.seconds,
        )
        job.started, job.host, job.reason, job.cold = self.now, grant.host, grant.reason, grant.cold
        job.first_token = self.now + loading + reading
        self._after(loading + reading, self._answer, grant, machine)
        told = {"load_seconds": loading, "read_seconds": reading, "write_seconds": writing}
        outcome = Outcome(
            answered=True,
            prompt_tokens=sum(len(text) for _, text in job.messages) // 4,
            output_tokens=round(TOKENS_PER_SECOND * job.seconds),
            first_byte_seconds=loading + reading,
            **told if self.tells_times else {},
        )
        self._after(loading + reading + writing, self._end, grant, job, client, outcome)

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
