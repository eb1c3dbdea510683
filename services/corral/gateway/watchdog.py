"""When to stop waiting for a host's first byte. A host sends nothing while it queues, loads or reads."""

import asyncio
import time
from collections.abc import Callable
from types import TracebackType

from corral.common.config.fleet import GatewayConfig
from corral.gateway.faults import Fault, Kind
from corral.gateway.hosts import Host


def should_move(waited: float, loaded_for: float, healthy: bool, config: GatewayConfig) -> bool:
    """`loaded_for` is the part of the wait since the host was first seen with the model loaded."""
    return not healthy or loaded_for >= config.silence_seconds or waited >= config.load_seconds


class FirstByteWatchdog:
    """A block that raises a Fault once its call had better go to another host, going by the fleet's polls."""

    def __init__(self, host: Host, model: str, config: GatewayConfig, can_move: Callable[[], bool]) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._has_fired = task, False
        self._host, self._model, self._config, self._can_move = host, model, config, can_move
        self._began = self._loaded_since = time.monotonic()

    def __enter__(self) -> None:
        self._timer = self._check_later()

    def _check_later(self) -> asyncio.TimerHandle:
        interval = min(self._config.poll_seconds, self._config.silence_seconds / 4)
        return self._task.get_loop().call_later(interval, self._check)

    def _check(self) -> None:
        now, host = time.monotonic(), self._host
        if not host.has_loaded(self._model):
            self._loaded_since = now
        overdue = should_move(now - self._began, now - self._loaded_since, host.healthy, self._config)
        if overdue and self._can_move():
            self._has_fired = self._task.cancel()
        else:
            self._timer = self._check_later()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        if self._has_fired and not self._task.uncancel() and kind is asyncio.CancelledError:
            raise Fault(Kind.SILENT, "it took the call, and then said nothing") from None
