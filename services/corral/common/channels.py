"""gRPC channels to other services."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from corral.common.config.server import Tls
from corral.common.errors import invalid

TAKES_CALLS = "corral.takes-calls"
"""A name for gRPC's health service, which serves from a process's start until it is told to stop."""

_REOPEN_SECONDS = 1
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),  # the default grows to two minutes
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.enable_http_proxy", 0),
    # A machine that vanishes closes no connection, and a call to it would wait for ever.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
)

# When its replica dies before the first reply, one of these goes to another.
_SAFE_TO_REPEAT = [
    {"service": "corral.api.v1.GatewayService"},
    {"service": "corral.api.v1.RouterService"},
    {"service": "corral.api.v1.CheckpointService", "method": "Complete"},
    {"service": "corral.api.v1.CheckpointService", "method": "ReuseChat"},
    {"service": "corral.api.v1.BrokerService", "method": "Equip"},
    {"service": "corral.api.v1.AgentService", "method": "GuardChat"},
    {"service": "corral.api.v1.AgentService", "method": "GetRun"},
]
_RETRY = {
    "maxAttempts": 3,
    "initialBackoff": "0.05s",
    "maxBackoff": "0.2s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_AMONG_REPLICAS = {
    "loadBalancingConfig": [{"round_robin": {}}],  # the default sends every call to one replica
    "healthCheckConfig": {"serviceName": TAKES_CALLS},
    "methodConfig": [{"name": _SAFE_TO_REPEAT, "retryPolicy": _RETRY}],
}


def read_pem(path: Path, key: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise invalid(f"tls.{key}: cannot read {path}: {error.strerror}.") from error


def open_channel(target: str, tls: Tls | None, *, to_replicas: bool) -> grpc.aio.Channel:
    options: list[tuple[str, str | int]] = [*_OPTIONS]
    if to_replicas:
        options += [("grpc.service_config", json.dumps(_AMONG_REPLICAS))]
        options += [("grpc.per_rpc_retry_buffer_size", 1 << 26)]  # a larger request is not repeated
    if tls is None:
        return grpc.aio.insecure_channel(target, options)
    if tls.server_name:
        options.append(("grpc.ssl_target_name_override", tls.server_name))
    trusted = read_pem(tls.ca_file, "ca_file") if tls.ca_file else None
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(trusted), options)


class ReopeningChannel:
    """Stands for a channel, and replaces it while it reaches nobody.

    After a failed look-up, as of a service with no ready pod, gRPC waits ever longer for the next, up to two
    minutes. No option shortens that, but a new channel looks the name up at once.
    """

    def __init__(self, open_one: Callable[[], grpc.aio.Channel]) -> None:
        self._open_one = open_one
        self._channel, self._opened_at = open_one(), time.monotonic()
        self._methods: dict[str, Any] = {}
        self._calls: Counter[grpc.aio.Channel] = Counter()
        """Those under way. A replica that is stopping takes no new call, but finishes these."""
        self._closing: set[asyncio.Task[None]] = set()

    def is_ready(self) -> bool:
        state = self._channel.get_state(try_to_connect=True)
        has_failed = state is grpc.ChannelConnectivity.TRANSIENT_FAILURE
        if has_failed and time.monotonic() - self._opened_at >= _REOPEN_SECONDS:
            old, self._channel = self._channel, self._open_one()
            self._opened_at, self._methods = time.monotonic(), {}
            self._close_if_unused(old)
        return state is grpc.ChannelConnectivity.READY

    def start(self, kind: str, method: str, codecs: dict[str, Any], request: Any, **options: Any) -> Any:
        """`kind` names the channel's method for such a call, as `unary_stream` does."""
        channel = self._channel
        if method not in self._methods:
            self._methods[method] = getattr(channel, kind)(method, **codecs)
        call = self._methods[method](request, **options)
        self._calls[channel] += 1
        call.add_done_callback(lambda _: self._end_call(channel))
        return call

    def _end_call(self, channel: grpc.aio.Channel) -> None:
        self._calls[channel] -= 1
        self._close_if_unused(channel)

    def _close_if_unused(self, channel: grpc.aio.Channel) -> None:
        if channel is not self._channel and not self._calls[channel]:
            del self._calls[channel]
            self._closing.add(closing := asyncio.create_task(channel.close()))
            closing.add_done_callback(self._closing.discard)

    async def aclose(self) -> None:
        await asyncio.gather(*(channel.close() for channel in {self._channel, *self._calls}), *self._closing)
