"""Serves an ASGI app on a socket that is already bound."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn

from corral.common.config.server import Address
from corral.common.errors import unavailable

ANY_PORT = Address("127.0.0.1", 0)
_TICKS_PER_SECOND = 10  # uvicorn's


def bind(address: Address, key: str) -> socket.socket:
    both_families = address.host == "::" and socket.has_dualstack_ipv6()
    if address.host == "::" and not both_families:  # a machine without IPv6
        address = address._replace(host="0.0.0.0")
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=both_families)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        advice = f"stop what uses it, or set another `{key}` in the config"
        raise unavailable(f"Cannot listen on {address} ({cause}); {advice}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small writes wait for each other
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stall_seconds: float) -> None:
        super().__init__(config)
        self._stall_seconds = stall_seconds
        self._unsent: dict[Any, tuple[int, float]] = {}
        """By connection: the bytes that wait for its client to read, and since when that is unchanged."""

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_SECOND == 0:
            self._drop_stalled(time.monotonic())
        return await super().on_tick(counter)

    def _drop_stalled(self, now: float) -> None:
        """A sweep, since a timeout on each write would cost a timer for every token."""
        before, self._unsent = self._unsent, {}
        for connection in list(self.server_state.connections):
            if size := connection.transport.get_write_buffer_size():
                had, since = before.get(connection, (size, now))
                self._unsent[connection] = size, since if had == size else now
                if had == size and now - since >= self._stall_seconds:
                    connection.transport.abort()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the process stops all of its servers itself, in order


class HttpServer:
    def __init__(
        self, app: Any, listener: socket.socket, stall_seconds: float, tls: ssl.SSLContext | None = None
    ) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            headers=[("server", "corral")],
            timeout_keep_alive=75,  # longer than a load balancer's, or it would reuse a closing connection
        )
        config.load()
        config.ssl = tls
        self._server = _Server(config, stall_seconds)
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def drain(self) -> None:
        self._server.should_exit = True
        await asyncio.shield(self._serving)

    async def stop(self, grace_seconds: float) -> None:
        self._server.should_exit = True
        await asyncio.wait([self._serving], timeout=grace_seconds)
        self._server.force_exit = True
        for connection in list(self._server.server_state.connections):
            connection.transport.abort()
        await self._serving
