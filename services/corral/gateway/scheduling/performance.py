"""How one model has done on one host."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from corral.gateway.scheduling.speeds import Sample, Speed, Work, blend
from corral.gateway.scheduling.tickets import Outcome

_CALLS_KEPT = 128
_FEWEST_STALLS = 5
_SHORTEST_WRITING_SECONDS = 0.05  # the timing of a shorter answer says nothing about its neighbours


class CallTimes(NamedTuple):
    """When one answered call was sent, gave its first byte, and ended."""

    sent: float
    first_byte: float
    ended: float


class PerformanceReport(NamedTuple):
    """As the proto's ModelPerformance."""

    model: str
    calls: int
    read_tokens_per_second: float
    write_tokens_per_second: float
    follow_ups: int
    cache_hits: int
    loads: int
    load_seconds: float
    busy_seconds: float
    observed_slots: int


@dataclass(eq=False, slots=True)
class Performance:
    speed: Speed = field(default_factory=Speed)
    measured_at: float = 0
    """The model's calls per host, when `speed` last learnt from one."""
    last_seconds: float = 0
    usual_load_seconds: float | None = None
    calls: int = 0
    follow_ups: int = 0
    cache_hits: int = 0
    loads: int = 0
    load_seconds: float = 0
    busy_seconds: float = 0
    recent_calls: deque[CallTimes] = field(default_factory=lambda: deque(maxlen=_CALLS_KEPT))

    def count_load(self, seconds: float) -> None:
        self.loads, self.load_seconds = self.loads + 1, self.load_seconds + seconds
        self.usual_load_seconds = blend(self.usual_load_seconds, seconds, 0.5)

    def report(self, model: str, slots: int) -> PerformanceReport:
        return PerformanceReport(
            model,
            self.calls,
            self.speed.reading.tokens_per_second,
            self.speed.writing.tokens_per_second,
            self.follow_ups,
            self.cache_hits,
            self.loads,
            self.load_seconds,
            self.busy_seconds,
            observed_slots(self.recent_calls, slots),
        )


def sample_of(outcome: Outcome, work: Work, seconds: float, loading: float) -> Sample:
    """Where the host tells no times, it read until its first byte, and wrote from then on."""
    first_byte = min(outcome.first_byte_seconds, seconds)
    read = outcome.read_seconds or max(first_byte - loading, 0)
    write = outcome.write_seconds or seconds - first_byte
    if outcome.write_seconds and not outcome.read_seconds:  # the first token is in both
        read = max(min(read, seconds - loading - write), 0)
    return Sample(work, read, write, max(seconds - loading - read - write, 0))


def observed_slots(recent_calls: Collection[CallTimes], slots: int) -> int:
    """The most calls that a host answered at once, if others queued inside it meanwhile; else 0.

    Both are counted at the middle of each answer, away from the moment when one call hands over to the next.
    """
    most = stalls = 0
    for call in recent_calls if slots > 1 else ():
        if call.ended - call.first_byte >= _SHORTEST_WRITING_SECONDS:
            middle = (call.first_byte + call.ended) / 2
            most = max(most, sum(other.first_byte <= middle < other.ended for other in recent_calls))
            if most >= slots:
                return 0
            stalls += any(other.sent <= middle and other.first_byte >= call.ended for other in recent_calls)
    # A long prompt is silent too, but beside few of the answers.
    return most if stalls >= max(_FEWEST_STALLS, len(recent_calls) / 2) else 0
