"""Calls to other services. They carry the caller and the deadline along, and fail with CorralError."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar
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
from corral.common.channels import open_channel
from corral.common.config import Config
from corral.common.config.server import PEER_NAMES, PeerName
from corral.common.errors import unavailable
from corral.common.trust import Gatekeeper, current_caller

DETAIL_PREFIX = "corral-"
_PROBE_SECONDS = 5
_RECONNECT_SECONDS = 2

deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
"""When the RPC that this task serves expires, on the monotonic clock. gRPC does not pass it on by itself."""


def grpc_service_name(peer: PeerName) -> str:
    return f"corral.api.v1.{peer.title()}Service"


def _time_left(timeout: float | None) -> float | None:
    if (expires := deadline.get()) is None:
        return timeout
    left = expires - time.monotonic()
    return left if timeout is None else min(left, timeout)


async def _until_connected(channel: grpc.aio.Channel | None) -> None:
    """In a rolling restart, one replica may leave before the channel has found the one that came back."""
    gives_up_at = time.monotonic() + _RECONNECT_SECONDS
    while channel and channel.get_state(try_to_connect=True) is not grpc.ChannelConnectivity.READY:
        if time.monotonic() >= gives_up_at:
            return
        await asyncio.sleep(0.02)  # a cancelled `channel_ready` would leave its watch behind


class _Line:
    """Stands between a generated stub and its channel. Interceptors would cost a task per call."""

    def __init__(
        self,
        peer: PeerName,
        channel: grpc.aio.Channel | None,
        gatekeeper: Gatekeeper,
        *,
        patient: bool = False,
    ) -> None:
        self._awaited = channel if patient else None
        self._peer = peer
        self._channel: Any = channel
        self._gatekeeper = gatekeeper

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        invoke = self._channel and self._channel.unary_unary(method, **codecs)

        async def call(request: Any, *, timeout: float | None = None) -> Any:
            await _until_connected(self._awaited)
            try:
                return await self._start(invoke, request, timeout)
            except grpc.aio.AioRpcError as error:
                raise self._translate(error) from None

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        serialize = codecs.pop("request_serializer")
        call = self._streaming(self._channel and self._channel.unary_stream(method, **codecs))
        # gRPC would keep both the message and its bytes for as long as the stream lasts.
        return lambda request, **options: call(serialize(request), **options)

    def stream_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        return self._streaming(self._channel and self._channel.stream_stream(method, **codecs))

    def _streaming(self, invoke: Any) -> Callable[..., Any]:
        async def call(request: Any, *, timeout: float | None = None) -> AsyncGenerator[Any, None]:
            await _until_connected(self._awaited)
            stream = self._start(invoke, request, timeout)
            try:
                while (message := await stream.read()) is not grpc.aio.EOF:
                    yield message
            except grpc.aio.AioRpcError as error:
                raise self._translate(error) from None
            finally:
                stream.cancel()

        return call

    def _start(self, invoke: Any, request: Any, timeout: float | None) -> Any:
        if invoke is None:
            raise unavailable(f"The {self._peer} service does not run here; name it under `peers`.")
        metadata = self._gatekeeper.vouch_for(current_caller())
        if parent := tracing.traceparent():
            metadata += ((tracing.HEADER, parent),)
        return invoke(request, timeout=_time_left(timeout), metadata=metadata)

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
            return unavailable(f"The {self._peer} service does not answer; check that it is running.")
        return CorralError(code, f"The call to the {self._peer} service failed: {error.details()}")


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
        self._channels = {
            target: open_channel(target, None, to_replicas=False) for target in set(own.values())
        }
        for target in set(targets.values()) - self._channels.keys():
            self._channels[target] = open_channel(target, config.tls, to_replicas=True)

        def line(peer: PeerName, patient: bool = True) -> Any:
            channel = self._channels[targets[peer]] if peer in targets else None
            return _Line(peer, channel, gatekeeper, patient=patient and peer not in own)

        self.gateway = GatewayServiceStub(line("gateway"))
        self.checkpoint = CheckpointServiceStub(line("checkpoint"))
        self.broker = BrokerServiceStub(line("broker"))
        self.router = RouterServiceStub(line("router"))
        self.agent = AgentServiceStub(line("agent"))
        self.relay: Callable[[InferRequest], AsyncIterable[InferResponse]] = self.gateway.Infer
        """`gateway.Infer` for the edge, which calls it directly in a process that has both.

        gRPC is most of what a relayed token costs, and nothing else in such a call needs it.
        """
        self._health: dict[PeerName, Any] = {
            peer: health_pb2_grpc.HealthStub(line(peer, patient=False)) for peer in PEER_NAMES
        }

    @asynccontextmanager
    async def gateway_at(self, address: str) -> AsyncIterator[GatewayServiceStub]:
        """One replica, where `gateway` is any of them."""
        async with open_channel(address, self._tls, to_replicas=False) as channel:
            line: Any = _Line("gateway", channel, self._gatekeeper)
            yield GatewayServiceStub(line)

    async def is_ready(self, peer: PeerName, timeout: float) -> bool:
        request = health_pb2.HealthCheckRequest(service=grpc_service_name(peer))
        reply = await self._health[peer].Check(request, timeout=timeout)
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    async def expect(self, peer: PeerName) -> None:
        """Raises if the service is known to be away. It makes no call while the connection is up."""
        channel = self._channels.get(self._targets.get(peer, ""))
        await _until_connected(channel)
        if channel is None or channel.get_state() is not grpc.ChannelConnectivity.READY:
            await self.is_ready(peer, _PROBE_SECONDS)

    async def aclose(self) -> None:
        for channel in self._channels.values():
            await channel.close()


MessageT = TypeVar("MessageT")


def streaming(call: AsyncIterable[MessageT]) -> aclosing[AsyncGenerator[MessageT, None]]:
    """`async with streaming(stub.Method(request)) as messages` cancels the RPC when the block is left."""
    return aclosing(cast(AsyncGenerator[MessageT, None], call))
