"""How long a call takes, as learnt from earlier ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

_NEWEST_WEIGHT = 0.2
_TRUSTED_IN_SAMPLES = 4


def blend(average: float | None, newest: float, weight: float = _NEWEST_WEIGHT) -> float:
    """An exponential moving average."""
    return newest if average is None else average + weight * (newest - average)


class Work(NamedTuple):
    """What a host has to do for one call, in tokens."""

    read: float
    """The part of the prompt that is not cached."""
    written: float


class Sample(NamedTuple):
    """What one answered call took, less any load."""

    work: Work
    read_seconds: float
    write_seconds: float
    other_seconds: float
    """The network's time, and any wait inside the host."""


@dataclass(slots=True)
class Rate:
    """Seconds for each token. It averages both terms, so a long text counts for more than a short one."""

    per_token: float = 0
    _seconds: float | None = None
    _tokens: float | None = None

    @property
    def tokens_per_second(self) -> float:
        return 1 / self.per_token if self.per_token else 0

    def learn(self, seconds: float, tokens: float) -> None:
        if tokens > 0:
            self._seconds, self._tokens = blend(self._seconds, seconds), blend(self._tokens, tokens)
            self.per_token = self._seconds / self._tokens

    def seconds(self, tokens: float, usual: "Rate") -> float:
        """Short texts overstate the time per token, so a far longer one goes at the `usual` rate."""
        if self._tokens is None:
            return tokens * usual.per_token
        beyond = tokens - _TRUSTED_IN_SAMPLES * self._tokens
        if beyond <= 0 or self.per_token <= usual.per_token:
            return tokens * self.per_token
        return (tokens - beyond) * self.per_token + beyond * usual.per_token


@dataclass(slots=True)
class Speed:
    """Of one model, on one host or on the whole fleet."""

    samples: int = 0
    reading: Rate = field(default_factory=Rate)
    writing: Rate = field(default_factory=Rate)
    other_seconds: float = 0

    def learn(self, sample: Sample) -> None:
        self.reading.learn(sample.read_seconds, sample.work.read)
        self.writing.learn(sample.write_seconds, sample.work.written)
        self.other_seconds = blend(self.other_seconds if self.samples else None, sample.other_seconds)
        self.samples += 1

    def seconds(self, work: Work, fleet: "Speed") -> float:
        reading = self.reading.seconds(work.read, fleet.reading)
        return self.other_seconds + reading + self.writing.seconds(work.written, fleet.writing)
