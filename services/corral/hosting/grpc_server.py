"""A process's gRPC ports.

Its own services call each other on a private loopback port. That one needs no TLS, and stays open while the
public one drains, since the requests that are finishing still need it.
"""

import asyncio
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from corral.common.channels import TAKES_CALLS
from corral.common.config import Config
from corral.common.config.server import Address, PeerName
from corral.common.peers import grpc_service_name
from corral.common.request_memory import RequestMemory
from corral.hosting.certificate import Certificate
from corral.hosting.http_server import ANY_PORT, bind
from corral.hosting.rpc_callers import Callers
from corral.hosting.rpc_reading import KeylessCalls, RequestReader
from corral.hosting.rpcs import Limits, handlers_for

_SERVING, _NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING
_OPTIONS = (
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # lets peers check on a long call
    ("grpc.so_reuseport", 0),  # else a second server binds the port too, and takes half the calls
    # By default gRPC cancels calls that arrive in a burst. The gateway's queue does the refusing.
    ("grpc.server.max_pending_requests", 1 << 20),
    ("grpc.server.max_pending_requests_hard_limit", 1 << 20),
)
# A caller finds new replicas only when it reconnects, so connections expire. Their open calls finish.
_RECONNECT_OFTEN = ("grpc.max_connection_age_ms", 30_000)
# Probing widens each stream's window to megabytes, which gRPC then takes before a handler asks for them.
_NARROW_WINDOWS = ("grpc.http2.bdp_probe", 0)
_A_DAY = 86_400


class GrpcServer:
    def __init__(self, config: Config, callers: Callers, memory: RequestMemory) -> None:
        # Resolving or escaping a body makes it longer on its way down.
        largest = min(2 * config.max_request_bytes + (1 << 20), 2**31 - 1)
        self._options = (*_OPTIONS, ("grpc.max_receive_message_length", largest))
        self._callers, self._memory, self._stall_seconds = callers, memory, config.stall_seconds
        self._private: Any = grpc.aio.server(options=self._options)
        self._public: Any = None
        self.private_address = ANY_PORT._replace(port=self._private.add_insecure_port(str(ANY_PORT)))
        self.address = self.private_address
        self._health: Any = health.aio.HealthServicer()

    def open_to_others(self, address: Address, certificate: Certificate | None) -> None:
        bind(address, "grpc_listen").close()  # gRPC would print lines of its own, and name no cause
        self._public = grpc.aio.server(
            options=(*self._options, _RECONNECT_OFTEN, _NARROW_WINDOWS), interceptors=[KeylessCalls()]
        )
        if certificate:
            port = self._public.add_secure_port(str(address), certificate.grpc_credentials())
        else:
            port = self._public.add_insecure_port(str(address))
        self.address = address._replace(port=port)

    async def start(self, servicers: dict[PeerName, object]) -> None:
        names = [grpc_service_name(name) for name in servicers]
        for name in ["", *names]:
            await self._health.set(name, _NOT_SERVING)
        await self._health.set(TAKES_CALLS, _SERVING)
        for server in filter(None, [self._private, self._public]):
            limits = Limits(self._stall_seconds)
            if server is self._public:
                limits = limits._replace(memory=self._memory, reader=RequestReader(self._memory.rate))
            server.add_generic_rpc_handlers(
                [handlers_for(name, servicer, self._callers, limits) for name, servicer in servicers.items()]
            )
            health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
            reflection.enable_server_reflection(
                [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
            )
            await server.start()

    async def mark_ready(self, name: PeerName | None) -> None:
        """None stands for the whole process."""
        await self._health.set(grpc_service_name(name) if name else "", _SERVING)

    async def mark_stopping(self) -> None:
        await self._health.enter_graceful_shutdown()

    async def drain(self) -> None:
        if self._public:
            await asyncio.shield(self._public.stop(_A_DAY))

    async def stop(self, grace_seconds: float) -> None:
        await self.mark_stopping()
        for server in filter(None, [self._public, self._private]):
            await server.stop(grace_seconds)
