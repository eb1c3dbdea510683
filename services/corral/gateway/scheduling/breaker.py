"""Keeps calls for one model away from a host that fails them."""

from dataclasses import dataclass

_MOST_DOUBLINGS = 4


@dataclass(slots=True)
class Breaker:
    """Exists from a host's first failure until its next answer."""

    failures: int = 0
    error: str = ""
    openings: int = 0
    open_until: float = 0
    probing: bool = False

    @property
    def tripped(self) -> bool:
        return self.openings > 0

    def admits(self, now: float) -> bool:
        return not self.tripped or (now >= self.open_until and not self.probing)

    def count(self, error: str, now: float, limit: int, rest_seconds: float) -> None:
        self.failures, self.error = self.failures + 1, error
        if not self.tripped and self.failures >= limit:
            self.open(now, rest_seconds)

    def open(self, now: float, rest_seconds: float) -> None:
        self.open_until = now + rest_seconds * 2 ** min(self.openings, _MOST_DOUBLINGS)
        self.openings += 1
