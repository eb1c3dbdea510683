"""What the gateway counts. A model becomes a label only once a host has it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from corral.api.v1.common_pb2 import Priority
from corral.common import metrics
from corral.gateway.fleet import Fleet
from corral.gateway.scheduling.scheduler import COLD_LOADS
from corral.gateway.scheduling.tickets import Grant, Want
from corral.gateway.sharing.slots import Slots

PLACEMENTS = metrics.counter("placements_total", "Slots granted, by the reason for the host.", "reason")
FAILOVERS = metrics.counter("failovers_total", "Calls that a host failed and gave up.", "host", "kind")
QUEUE_WAIT = metrics.histogram("queue_wait_seconds", "Time until a call got its slot.", "priority")
FIRST_TOKEN = metrics.histogram("first_token_seconds", "Time until a host began to answer.", "model")
# Finding a series by its labels costs more than adding to it.
_placements = cache(PLACEMENTS.labels)
_queue_wait, _first_token = cache(QUEUE_WAIT.labels), cache(FIRST_TOKEN.labels)

_PERFORMANCE_GAUGES = {
    "read_tokens_per_second": "How fast one call's uncached prompt is read, as learnt.",
    "write_tokens_per_second": "How fast one call's answer is written, as learnt.",
    "observed_slots": "The most calls that it answers at once, where that is below its `slots`.",
}
_PERFORMANCE_COUNTERS = {
    "follow_ups": "Calls that went on with a conversation.",
    "cache_hits": "Follow-ups that found their conversation in the host's cache.",
    "loads": "Loads of the model.",
    "load_seconds": "Time lost to loads.",
    "busy_seconds": "Time for which answered calls held a slot, loads included.",
}
_PRIORITIES = {
    int(value): name.removeprefix("PRIORITY_").lower() for name, value in Priority.items() if value
}


def count_grant(want: Want, model: str, grant: Grant, waited: float) -> None:
    _placements(grant.reason).inc()
    _queue_wait(_PRIORITIES[want.priority]).observe(waited)
    if grant.cold:
        COLD_LOADS.labels(model).inc()


def count_first_token(model: str, seconds: float) -> None:
    _first_token(model).observe(seconds)


class FleetGauges(Collector):
    """Read at each scrape, so that a host which has left leaves no series behind."""

    def __init__(self, fleet: Fleet, slots: Slots) -> None:
        self._fleet, self._slots, self._state = fleet, slots, slots.scheduler.state

    def collect(self) -> Iterator[Metric]:
        if not self._slots.leadership:  # only the elected replica knows, and a sum must count each slot once
            return
        yield _gauge(
            "gateway_replicas",
            "Replicas that share the scheduler.",
            [],
            {(): len(self._slots.leadership.replicas)},
        )
        hosts, scheduled = self._fleet.hosts.values(), self._state.hosts.values()
        waiting: Counter[int] = Counter()
        for priority, length in self._state.queue.lengths():
            waiting[priority] += length
        depths = {(name,): waiting[priority] for priority, name in _PRIORITIES.items()}
        yield _gauge("queue_depth", "Calls that wait for a slot.", ["priority"], depths)
        yield _gauge("host_up", "1 while the host answers.", ["host"], {(h.name,): h.healthy for h in hosts})
        slots = {(host.name,): host.slots * host.takes_calls for host in hosts}
        yield _gauge("slots", "Slots that take calls.", ["host"], slots)
        yield _gauge(
            "slots_in_use", "Calls in flight.", ["host"], {(h.name,): h.in_flight for h in scheduled}
        )
        breakers = {(h.name, model): b.tripped for h in scheduled for model, b in h.breakers.items()}
        yield _gauge("breaker_open", "1 while a model's calls avoid the host.", ["host", "model"], breakers)
        yield from self._performance()

    def _performance(self) -> Iterator[Metric]:
        reports = {
            (host, each.model): each for host in self._state.hosts for each in self._state.performance(host)
        }
        for field, meaning in _PERFORMANCE_GAUGES.items():
            known = {key: value for key, each in reports.items() if (value := getattr(each, field))}
            yield _gauge(f"host_{field}", meaning, ["host", "model"], known)
        for field, meaning in _PERFORMANCE_COUNTERS.items():
            family = CounterMetricFamily(f"corral_host_{field}", meaning, labels=["host", "model"])
            for key, each in reports.items():
                family.add_metric(key, getattr(each, field))
            yield family


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"corral_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, float(value))
    return family
