"""Bounds the memory that each team's active runs take in this process.

The limit on requests does not cover them, because a run can outlive its request.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from corral.agent.state.run import Run
from corral.api.errors import Code, CorralError
from corral.common import metrics
from corral.common.runtime import Runtime

# Measured on runs that wait for a host: the loop's tasks and streams, and the copies of a prompt on its way.
_BYTES_PER_RUN, _COPIES = 250_000, 10


def _bytes_of(run: Run) -> int:
    texts = (each.model_dump_json(exclude_defaults=True) for each in (run.task, run.attached))
    return _BYTES_PER_RUN + _COPIES * sum(map(len, texts))


class RunMemory:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._held: Counter[str] = Counter()

    def has_room_for(self, run: Run) -> bool:
        """A team's runs may take half of `request_memory_bytes`. Its first run always fits."""
        config, held = self._runtime.config, self._held[run.team]
        return not (config.teams and held) or held + _bytes_of(run) <= config.request_memory_bytes // 2

    @contextmanager
    def holding(self, run: Run) -> Iterator[None]:
        size = _bytes_of(run) if self._runtime.config.teams else 0
        self._held[run.team] += size
        try:
            yield
        finally:
            self._held[run.team] -= size


def memory_full(team: str) -> CorralError:
    metrics.REFUSALS.labels(team, "memory_full").inc()
    advice = "wait for some to end, or raise `request_memory_bytes`"
    message = f"The runs of team '{team}' fill its share of the server's memory; {advice}."
    return CorralError(Code.RESOURCE_EXHAUSTED, message, {"reason": "memory_full", "retry-after": "1"})
