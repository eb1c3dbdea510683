"""When to stop waiting for a host's first byte. A host sends nothing while it queues, loads or reads."""

import asyncio
import time
from collections.abc import Callable

from corral.common.config.fleet import GatewayConfig
from corral.gateway.hosts import Host


def should_move(waited: float, loaded_for: float, healthy: bool, config: GatewayConfig) -> bool:
    """`loaded_for` is the part of the wait since the host was first seen with the model loaded."""
    return not healthy or loaded_for >= config.silence_seconds or waited >= config.load_seconds


class FirstByteWatchdog:
    """Ends `limit` once the call had better go to another host. It judges by the fleet's regular polls."""

    def __init__(
        self,
        limit: asyncio.Timeout,
        host: Host,
        model: str,
        config: GatewayConfig,
        can_move: Callable[[], bool],
    ) -> None:
        self._limit, self._host, self._model = limit, host, model
        self._config, self._can_move = config, can_move
        self._began = self._loaded_since = time.monotonic()
        self._timer = self._check_later()

    def _check_later(self) -> asyncio.TimerHandle:
        interval = min(self._config.poll_seconds, self._config.silence_seconds / 4)
        return asyncio.get_running_loop().call_later(interval, self._check)

    def _check(self) -> None:
        now, host = time.monotonic(), self._host
        if not host.has_loaded(self._model):
            self._loaded_since = now
        overdue = should_move(now - self._began, now - self._loaded_since, host.healthy, self._config)
        if overdue and self._can_move():
            self._limit.reschedule(0)
        else:
            self._timer = self._check_later()

    def end(self) -> None:
        self._timer.cancel()
