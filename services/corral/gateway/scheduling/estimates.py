"""What a model's calls have cost lately, and how much it is asked for."""

from dataclasses import dataclass

from corral.gateway.scheduling.hosts import LONG_AGO
from corral.gateway.scheduling.tickets import Outcome

_GUESSED_CALL_SECONDS = 1.0
_GUESSED_LOAD_BYTES_PER_SECOND = 500e6
_NEWEST_WEIGHT = 0.2


def blend(average: float | None, newest: float, weight: float = _NEWEST_WEIGHT) -> float:
    return newest if average is None else average + weight * (newest - average)


@dataclass(slots=True)
class Fading:
    """A sum whose parts halve as a clock advances."""

    half_life: float
    _value: float = 0
    _at: float = 0

    def read(self, clock: float) -> float:
        return self._value and self._value * float(0.5 ** ((clock - self._at) / self.half_life))

    def add(self, amount: float, clock: float) -> None:
        self._value, self._at = self.read(clock) + amount, clock

    def clear(self) -> None:
        self._value = 0


class Estimates:
    def __init__(self) -> None:
        self.size = 0
        self.arrivals = Fading(half_life=40)
        """Its clock counts the fleet's calls per slot, so it suits fast fleets and slow ones alike."""
        self.regret = Fading(half_life=120)
        """Seconds that its calls lost, by waiting or by being read again, since it last got another host."""
        self.asked_at: dict[int, float] = {}
        """When a call for it last arrived, by priority."""
        self.last_load = LONG_AGO
        self.turn_gap: float | None = None
        """From the end of a conversation's turn to the arrival of its next."""
        self._call: float | None = None
        self._load: float | None = None
        self._read_seconds = self._read_chars = 0.0

    @property
    def call_seconds(self) -> float:
        return _GUESSED_CALL_SECONDS if self._call is None else self._call

    @property
    def load_seconds(self) -> float:
        return self.size / _GUESSED_LOAD_BYTES_PER_SECOND if self._load is None else self._load

    def read_seconds(self, prompt_chars: int) -> float:
        """To read a prompt that is in no cache."""
        return prompt_chars * self._read_seconds / self._read_chars if self._read_chars else 0

    def learn(self, outcome: Outcome, seconds: float, *, cold: bool, uncached_chars: int) -> None:
        loading = outcome.load_seconds
        if loading is None:
            loading = max(seconds - (self._call or 0), 0) if cold else 0
        if cold:
            # A quick load counts for less: the model may have been loaded under another name.
            self._load = blend(self._load, loading, 0.5 if loading > self.load_seconds else _NEWEST_WEIGHT)
        if seconds > loading:
            self._call = blend(self._call, seconds - loading)
        if uncached_chars:
            self._read_seconds = blend(self._read_seconds, outcome.read_seconds)
            self._read_chars = blend(self._read_chars, uncached_chars)
