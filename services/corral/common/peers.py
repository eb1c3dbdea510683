"""Calls to other services. They carry the caller and the deadline along, and fail with CorralError."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar, cast

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from corral.api.errors import Code, CorralError
from corral.api.v1.agent_pb2_grpc import AgentServiceStub
from corral.api.v1.broker_pb2_grpc import BrokerServiceStub
from corral.api.v1.checkpoint_pb2_grpc import CheckpointServiceStub
from corral.api.v1.gateway_pb2 import InferRequest, InferResponse
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.api.v1.router_pb2_grpc import RouterServiceStub
from corral.common import tracing
from corral.common.channels import ReopeningChannel, open_channel
from corral.common.config import Config
from corral.common.config.server import PEER_NAMES, PeerName, Tls
from corral.common.errors import unavailable
from corral.common.trust import Gatekeeper, current_caller

DETAIL_PREFIX = "corral-"
_PROBE_SECONDS = 5
_RECONNECT_SECONDS = 2

deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
"""When the RPC that this task serves expires, on the monotonic clock. gRPC does not pass it on by itself."""


def grpc_service_name(peer: PeerName) -> str:
    return f"corral.api.v1.{peer.title()}Service"


def _no_answer(peer: PeerName) -> CorralError:
    return unavailable(f"The {peer} service does not answer; check that it is running.")


def _time_left(timeout: float | None) -> float | None:
    if (expires := deadline.get()) is None:
        return timeout
    left = expires - time.monotonic()
    return left if timeout is None else min(left, timeout)


async def _until_connected(channel: ReopeningChannel | None, seconds: float) -> None:
    """In a rolling restart, one replica may leave before the channel has found the one that came back."""
    gives_up_at = time.monotonic() + seconds
    while channel and not channel.is_ready():
        if time.monotonic() >= gives_up_at:
            return
        await asyncio.sleep(0.02)  # a cancelled `channel_ready` would leave its watch behind


class _StubChannel:
    """Stands between a generated stub and its channel. Interceptors would cost a task per call."""

    def __init__(
        self,
        peer: PeerName,
        channel: ReopeningChannel | None,
        gatekeeper: Gatekeeper,
        *,
        patient: bool = False,
    ) -> None:
        self._patience = _RECONNECT_SECONDS if patient else 0
        self._peer, self._channel, self._gatekeeper = peer, channel, gatekeeper

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        async def call(request: Any, *, timeout: float | None = None) -> Any:
            await _until_connected(self._channel, self._patience)
            try:
                return await self._start("unary_unary", method, codecs, request, timeout)
            except grpc.aio.AioRpcError as error:
                raise self._translate(error) from None

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        serialize = codecs.pop("request_serializer")
        call = self._streaming("unary_stream", method, codecs)
        # gRPC would keep both the message and its bytes for as long as the stream lasts.
        return lambda request, **options: call(serialize(request), **options)

    def stream_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        return self._streaming("stream_stream", method, codecs)

    def _streaming(self, kind: str, method: str, codecs: dict[str, Any]) -> Callable[..., Any]:
        async def call(request: Any, *, timeout: float | None = None) -> AsyncGenerator[Any, None]:
            await _until_connected(self._channel, self._patience)
            stream = self._start(kind, method, codecs, request, timeout)
            try:
                while (message := await stream.read()) is not grpc.aio.EOF:
                    yield message
            except grpc.aio.AioRpcError as error:
                raise self._translate(error) from None
            finally:
                stream.cancel()

        return call

    def _start(
        self, kind: str, method: str, codecs: dict[str, Any], request: Any, timeout: float | None
    ) -> Any:
        if self._channel is None:
            raise unavailable(f"The {self._peer} service does not run here; name it under `peers`.")
        metadata = self._gatekeeper.vouch_for(current_caller())
        if parent := tracing.traceparent():
            metadata += ((tracing.HEADER, parent),)
        return self._channel.start(
            kind, method, codecs, request, timeout=_time_left(timeout), metadata=metadata
        )

    def _translate(self, error: grpc.aio.AioRpcError) -> CorralError:
        code = Code[error.code().name]
        details = {
            key.removeprefix(DETAIL_PREFIX): str(value)
            for key, value in tuple(error.trailing_metadata() or ())
            if key.startswith(DETAIL_PREFIX)
        }
        if details.pop("error", None):
            return CorralError(code, error.details() or "", details)
        if code is Code.UNAVAILABLE:  # gRPC's own words are about sockets
            if re.search("handshake|verif", error.details() or "", re.IGNORECASE):
                advice = "check `tls.ca_file` and `tls.server_name`, and that all services have `tls`"
                return unavailable(f"TLS with the {self._peer} service failed; {advice}.")
            return _no_answer(self._peer)
        return CorralError(code, f"The call to the {self._peer} service failed: {error.details()}")


def _channel(target: str, tls: Tls | None, *, to_replicas: bool) -> ReopeningChannel:
    return ReopeningChannel(partial(open_channel, target, tls, to_replicas=to_replicas))


class Peers:
    """A stub for each service, whether it runs in this process or another."""

    def __init__(
        self,
        config: Config,
        gatekeeper: Gatekeeper,
        remote: Mapping[PeerName, str],
        own: Mapping[PeerName, str],
    ) -> None:
        """Each maps services to their targets: `own` those of this process, and `remote` the others."""
        self._tls, self._gatekeeper = config.tls, gatekeeper
        self._targets = targets = {**remote, **own}
        self.names = tuple(targets)
        self._channels = {target: _channel(target, None, to_replicas=False) for target in set(own.values())}
        for target in set(targets.values()) - self._channels.keys():
            self._channels[target] = _channel(target, config.tls, to_replicas=True)

        def via(peer: PeerName, patient: bool = True) -> Any:
            channel = self._channels[targets[peer]] if peer in targets else None
            return _StubChannel(peer, channel, gatekeeper, patient=patient and peer not in own)

        self.gateway = GatewayServiceStub(via("gateway"))
        self.checkpoint = CheckpointServiceStub(via("checkpoint"))
        self.broker = BrokerServiceStub(via("broker"))
        self.router = RouterServiceStub(via("router"))
        self.agent = AgentServiceStub(via("agent"))
        self.relay: Callable[[InferRequest], AsyncIterable[InferResponse]] = self.gateway.Infer
        """`gateway.Infer` for the edge, which calls it directly in a process that has both.

        gRPC is most of what a relayed token costs, and nothing else in such a call needs it.
        """
        self._health: dict[PeerName, Any] = {
            peer: health_pb2_grpc.HealthStub(via(peer, patient=False)) for peer in PEER_NAMES
        }

    @asynccontextmanager
    async def gateway_at(self, address: str) -> AsyncIterator[GatewayServiceStub]:
        """One replica, where `gateway` is any of them."""
        async with aclosing(_channel(address, self._tls, to_replicas=False)) as channel:
            via: Any = _StubChannel("gateway", channel, self._gatekeeper)
            yield GatewayServiceStub(via)

    async def is_ready(self, peer: PeerName, timeout: float) -> bool:
        request = health_pb2.HealthCheckRequest(service=grpc_service_name(peer))
        reply = await self._health[peer].Check(request, timeout=timeout)
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    async def expect(self, peer: PeerName) -> None:
        """Raises if the service is known to be away. It makes no call while the connection is up."""
        channel = self._channels.get(self._targets.get(peer, ""))
        await _until_connected(channel, _RECONNECT_SECONDS)
        if channel is None or not channel.is_ready():
            try:
                await self.is_ready(peer, _PROBE_SECONDS)
            except CorralError as error:  # one that is paused or overloaded lets the probe time out
                raise (_no_answer(peer) if error.code is Code.DEADLINE_EXCEEDED else error) from None

    async def aclose(self) -> None:
        for channel in self._channels.values():
            await channel.aclose()


MessageT = TypeVar("MessageT")


def streaming(call: AsyncIterable[MessageT]) -> aclosing[AsyncGenerator[MessageT, None]]:
    """`async with streaming(stub.Method(request)) as messages` cancels the RPC when the block is left."""
    return aclosing(cast(AsyncGenerator[MessageT, None], call))
