"""What a model's calls have cost lately over the whole fleet, and how much it is asked for."""

from dataclasses import dataclass

from corral.gateway.scheduling.hosts import LONG_AGO
from corral.gateway.scheduling.performance import Performance
from corral.gateway.scheduling.speeds import Sample, Speed, Work, blend

_GUESSED_CALL_SECONDS = 1.0
_GUESSED_LOAD_BYTES_PER_SECOND = 500e6
_GUESSED_TOKENS_PER_CHAR = 0.25
_RETRY_AFTER_CALLS = 50  # so a fiftieth of the hosts' time, at most, goes to trying slow ones again


@dataclass(slots=True)
class DecayingSum:
    """A sum whose parts halve as a clock advances."""

    half_life: float
    _value: float = 0
    _at: float = 0

    def read(self, clock: float) -> float:
        return self._value and self._value * float(0.5 ** ((clock - self._at) / self.half_life))

    def add(self, amount: float, clock: float) -> None:
        self._value, self._at = self.read(clock) + amount, clock

    def raise_to(self, least: float, clock: float) -> float:
        self._value, self._at = max(self.read(clock), least), clock
        return self._value

    def clear(self) -> None:
        self._value = 0


@dataclass(slots=True)
class Priors:
    """For a model that has not been timed yet. Each follows the models that have."""

    call_seconds: float | None = None
    load_seconds_per_byte: float | None = None


class Estimates:
    def __init__(self, priors: Priors) -> None:
        self._priors = priors
        self.size = 0
        self.arrivals = DecayingSum(half_life=40)
        """Its recent calls. They fade with the fleet's calls per slot, not with time, to suit any speed."""
        self.regret = DecayingSum(half_life=120)
        """Seconds that its calls lost since its last load: by waiting, being read again, or a slow host."""
        self.worst_wait = DecayingSum(half_life=60)
        """The longest that its queue would lately have taken, with no slot held for a conversation."""
        self.asked_at: dict[int, float] = {}
        """When a call for it last arrived, by priority."""
        self.last_load = LONG_AGO
        self.follow_up_gap: float | None = None
        """From the end of a conversation's call to the arrival of its next."""
        self.follow_up_share = 0.0
        """Of its recent calls, those that went on with a conversation."""
        self.speed = Speed()
        """Over all hosts. It stands in for that of a host which has not served the model yet."""
        self.fastest = self.speed
        """That of the fastest host."""
        self._calls_per_host = 0.0
        self._call: float | None = None
        self._load: float | None = None
        self._written: float | None = None
        self._prompt_tokens: float | None = None
        self._prompt_chars: float | None = None

    @property
    def call_seconds(self) -> float:
        return self._call or self._priors.call_seconds or _GUESSED_CALL_SECONDS

    @property
    def load_seconds(self) -> float:
        if self._load is not None:
            return self._load
        return self.size * (self._priors.load_seconds_per_byte or 1 / _GUESSED_LOAD_BYTES_PER_SECOND)

    @property
    def first_gap(self) -> float | None:
        """How soon a new conversation's second call may be expected; None if most calls have none."""
        return self.follow_up_gap if self.follow_up_share > 0.5 else None

    def tokens(self, chars: int) -> float:
        if self._prompt_chars and self._prompt_tokens:
            return chars * self._prompt_tokens / self._prompt_chars
        return chars * _GUESSED_TOKENS_PER_CHAR

    def read_seconds(self, prompt_chars: int) -> float:
        """To read a prompt that is in no cache."""
        return self.tokens(prompt_chars) * self.speed.reading.per_token

    def work(self, prompt_chars: int, cached_chars: int = 0) -> Work:
        """A call that is not a chat has no `prompt_chars`, and is taken to be of the usual size."""
        read = self.tokens(max(prompt_chars - cached_chars, 0)) if prompt_chars else self._prompt_tokens
        return Work(read or 0, self._written or 0)

    def known_speed(self, host: Performance | None) -> Speed | None:
        """None if the host has not served the model, or not for so long that it deserves another try."""
        if host is None or not host.speed.samples:
            return None
        passed_over = (self._calls_per_host - host.measured_at) * self.call_seconds
        return host.speed if passed_over < _RETRY_AFTER_CALLS * host.last_seconds else None

    def learn_arrival(self, gap: float | None) -> None:
        """`gap` is the time since the previous call of its conversation, if there was one."""
        self.follow_up_share = blend(self.follow_up_share, gap is not None)
        if gap is not None:
            self.follow_up_gap = blend(self.follow_up_gap, gap)

    def learn_load(self, seconds: float) -> None:
        """A quick load counts for less: the file may only have been in the host's page cache."""
        self._load = blend(self._load, seconds, 0.5 if seconds > self.load_seconds else 0.2)
        if self.size:
            self._priors.load_seconds_per_byte = blend(
                self._priors.load_seconds_per_byte, seconds / self.size
            )

    def learn_prompt(self, chars: int, tokens: float) -> None:
        self._prompt_chars = blend(self._prompt_chars, chars)
        self._prompt_tokens = blend(self._prompt_tokens, tokens)

    def learn_call(self, host: Performance, sample: Sample, host_count: int) -> None:
        seconds = sample.read_seconds + sample.write_seconds + sample.other_seconds
        if self.known_speed(host) is None:
            host.speed = Speed()
        self._calls_per_host += 1 / host_count
        host.measured_at, host.last_seconds = self._calls_per_host, max(seconds, self._call or 0)
        self._call, self._written = blend(self._call, seconds), blend(self._written, sample.work.written)
        self._priors.call_seconds = blend(self._priors.call_seconds, seconds)
        self.speed.learn(sample)
        host.speed.learn(sample)
        if host.speed.seconds(sample.work, self.speed) <= self.fastest.seconds(sample.work, self.speed):
            self.fastest = host.speed
