"""Prometheus metrics, all named `corral_*`. A label's values must be few, and never chosen by a caller."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.registry import Collector

REGISTRY = CollectorRegistry()
"""The metrics of this process's own work."""
FLEET = CollectorRegistry()
"""The state of the whole fleet, in the process whose gateway holds the scheduler."""
ProcessCollector(namespace="corral", registry=REGISTRY)
disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


def counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, namespace="corral", registry=REGISTRY)


REFUSALS = counter("refusals_total", "Calls that were turned away.", "team", "reason")


def histogram(name: str, meaning: str, *labels: str, buckets: Sequence[float] = _SECONDS) -> Histogram:
    return Histogram(name, meaning, labels, namespace="corral", registry=REGISTRY, buckets=buckets)


@contextmanager
def collecting(collector: Collector, registry: CollectorRegistry) -> Iterator[None]:
    registry.register(collector)
    try:
        yield
    finally:
        registry.unregister(collector)
