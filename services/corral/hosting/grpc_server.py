"""Serves plain servicers over gRPC.

A servicer has one method per RPC, which takes the request, and returns or yields the response or raises
CorralError. Trust, deadlines, error codes and metrics are applied here, so no RPC can go without them.
"""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import grpc
import structlog
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from corral.api.errors import Code, CorralError
from corral.api.v1 import common_pb2
from corral.common import errors, metrics
from corral.common.config.server import Address, PeerName
from corral.common.peers import DETAIL_PREFIX, deadline, grpc_service_name
from corral.common.trust import Gatekeeper, set_caller

Context = grpc.aio.ServicerContext[Any, Any]

_MAX_MESSAGE_CHARS = 600  # a longer status would break gRPC's limit on metadata, and be replaced
_HANDLER_FACTORIES: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}

RPCS = metrics.counter("grpc_requests_total", "RPCs served, by outcome.", "method", "code")
RPC_SECONDS = metrics.histogram("grpc_request_seconds", "Time to serve an RPC, to its end.", "method")

log = structlog.get_logger()


def describe_service(name: PeerName) -> ServiceDescriptor:
    module = importlib.import_module(f"corral.api.v1.{name}_pb2")
    descriptor: ServiceDescriptor = module.DESCRIPTOR.pool.FindServiceByName(grpc_service_name(name))
    return descriptor


def access_of(method: MethodDescriptor) -> int:
    options: Any = method.GetOptions()
    if not (access := options.Extensions[common_pb2.access]):
        raise TypeError(f"{method.full_name} must declare `option (access)`")
    return int(access)


def _guarded(
    method: MethodDescriptor, serve: Callable[[Any], Any], gatekeeper: Gatekeeper
) -> Callable[[Any, Context], Awaitable[Any]]:
    access = access_of(method)
    label = f"{method.containing_service.name}/{method.name}"
    seconds, succeeded = RPC_SECONDS.labels(label), RPCS.labels(label, "ok")

    async def respond(request: Any, context: Context) -> Any:
        metadata: Any = context.invocation_metadata()
        set_caller(gatekeeper.admit(dict(metadata), access))
        left = context.time_remaining()
        deadline.set(None if left is None else time.monotonic() + left)
        if not method.server_streaming:
            return await serve(request)
        async with aclosing(serve(request)) as responses:
            async for response in responses:
                await context.write(response)
        return None

    async def handle(request: Any, context: Context) -> Any:
        started = time.monotonic()
        try:
            response = await respond(request, context)
        except asyncio.CancelledError:
            RPCS.labels(label, Code.CANCELLED).inc()
            raise
        except CorralError as error:
            failure = error
        except grpc.aio.InternalError:  # a write to a caller who has just left
            failure = CorralError(Code.CANCELLED, "The caller left.")
        except Exception:
            log.exception("rpc crashed", method=label)
            failure = errors.internal()
        else:
            succeeded.inc()
            return response
        finally:
            seconds.observe(time.monotonic() - started)
        RPCS.labels(label, failure.code).inc()
        _report(failure, context)
        return None

    return handle


def _report(failure: CorralError, context: Context) -> None:
    details = {"error": "1", **failure.details}
    context.set_code(grpc.StatusCode[failure.code.name])
    context.set_details(failure.message[:_MAX_MESSAGE_CHARS].encode(errors="replace").decode())
    context.set_trailing_metadata(tuple((DETAIL_PREFIX + key, value) for key, value in details.items()))


class GrpcServer:
    def __init__(self, address: Address, max_request_bytes: int, gatekeeper: Gatekeeper) -> None:
        self._gatekeeper = gatekeeper
        self._server = grpc.aio.server(
            options=(
                ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # lets peers check on a long call
                ("grpc.so_reuseport", 0),  # else a second server binds the port too, and takes half the calls
                # By default gRPC cancels calls that arrive in a burst. The gateway's queue does the refusing.
                ("grpc.server.max_pending_requests", 1 << 20),
                ("grpc.server.max_pending_requests_hard_limit", 1 << 20),
                # Resolving or escaping a body makes it longer on its way down.
                ("grpc.max_receive_message_length", min(2 * max_request_bytes + (1 << 20), 2**31 - 1)),
            )
        )
        self.address = address._replace(port=self._server.add_insecure_port(str(address)))
        self._health: Any = health.aio.HealthServicer()
        self._names: list[str] = []

    async def add(self, name: PeerName, servicer: object) -> None:
        service = describe_service(name)
        handlers = {
            method.name: _HANDLER_FACTORIES[method.client_streaming, method.server_streaming](
                _guarded(method, getattr(servicer, method.name), self._gatekeeper),
                request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
                response_serializer=_serialize,
            )
            for method in service.methods
        }
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
        self._names.append(service.full_name)
        for checked in ("", service.full_name):
            await self._health.set(checked, health_pb2.HealthCheckResponse.NOT_SERVING)

    async def start(self) -> None:
        server: Any = self._server
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection(
            [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        await self._server.start()

    async def mark_ready(self, name: PeerName | None) -> None:
        """None stands for the whole process."""
        await self._health.set(
            grpc_service_name(name) if name else "", health_pb2.HealthCheckResponse.SERVING
        )

    async def stop(self, grace_seconds: float) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(grace_seconds)


def _serialize(message: Any) -> bytes:
    return b"" if message is None else bytes(message.SerializeToString())
