"""Makes gRPC handlers of plain servicers.

A servicer has one method per RPC, which takes the request, and returns or yields the response or raises
CorralError. Trust, limits, deadlines, error codes, metrics and spans are applied here, so no RPC lacks them.
"""

import asyncio
import importlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, nullcontext
from functools import partial
from typing import Any, NamedTuple

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from opentelemetry.trace import SpanKind

from corral.api.errors import Code, CorralError
from corral.api.v1 import common_pb2
from corral.common import errors, metrics, tracing
from corral.common.config.server import PeerName
from corral.common.peers import DETAIL_PREFIX, deadline, grpc_service_name
from corral.common.request_memory import RequestMemory
from corral.common.trust import Caller, current_caller
from corral.hosting.rpc_callers import REQUEST_ID, Callers
from corral.hosting.rpc_reading import Context, RequestReader
from corral.hosting.rpc_requests import memory_for, parse_request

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


class Limits(NamedTuple):
    stall_seconds: float
    memory: RequestMemory | None = None
    """None for calls within the process, whose requests were counted as they entered it."""
    reader: RequestReader | None = None
    """None leaves the reading to gRPC, which reads each request whole before anything is checked."""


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
    method: MethodDescriptor, serve: Callable[[Any], Any], callers: Callers, limits: Limits
) -> Callable[[Any, Context], Awaitable[Any]]:
    access = access_of(method)
    label = f"{method.containing_service.name}/{method.name}"
    seconds, succeeded = RPC_SECONDS.labels(label), RPCS.labels(label, "ok")

    about: tracing.Attributes = {"rpc.system.name": "grpc", "rpc.method": label}

    async def respond(request: Any, context: Context, caller: Caller, parent: str) -> Any:
        left = context.time_remaining()
        deadline.set(None if left is None else time.monotonic() + left)
        is_untraced = caller.service and not parent
        if limits.reader and not method.client_streaming:
            sender = None if caller.service else caller.team
            request = await limits.reader.read(context, sender, limits.stall_seconds)
        # A run's calls are not counted: it was admitted already, and its model's window bounds them.
        memory = None if caller.run_id or method.client_streaming else limits.memory
        with (
            nullcontext() if is_untraced else tracing.span(label, about, SpanKind.SERVER, parent),
            memory_for(request, method.input_type, caller, memory) if memory else nullcontext(),
        ):
            serving = serve(request if method.client_streaming else parse_request(request, method.input_type))
            if not method.server_streaming:
                return await serving
            async with aclosing(serving) as responses:
                if caller.service:  # a service stalls only while its own client does
                    async for response in responses:
                        await context.write(response)
                else:
                    await _write_unless_stalled(responses, context, limits.stall_seconds)
        return None

    async def handle(request: Any, context: Context) -> Any:
        sent: Any = context.invocation_metadata()
        started, metadata = time.monotonic(), dict(sent)
        try:
            async with callers.admitted(label, access, metadata, context) as caller:
                response = await respond(request, context, caller, metadata.get(tracing.HEADER, ""))
        except asyncio.CancelledError:
            RPCS.labels(label, Code.CANCELLED).inc()
            raise
        except CorralError as error:
            failure = error.with_traceback(None)  # its frames, which hold the request, would form a cycle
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


async def _write_unless_stalled(responses: AsyncIterator[Any], context: Context, seconds: float) -> None:
    begun = False
    async for response in responses:
        if not begun:  # if the headers went with a write that then timed out, gRPC could not end the call
            await context.send_initial_metadata(())
            begun = True
        try:
            async with asyncio.timeout(seconds):
                await context.write(response)
        except TimeoutError:
            message = f"The caller read nothing for {seconds:g} s; read a stream as it comes."
            raise CorralError(Code.DEADLINE_EXCEEDED, message) from None


def _report(failure: CorralError, context: Context) -> None:
    details = {"error": "1", **failure.details}
    context.set_code(grpc.StatusCode[failure.code.name])
    context.set_details(failure.message[:_MAX_MESSAGE_CHARS].encode(errors="replace").decode())
    metadata = [(DETAIL_PREFIX + key, value) for key, value in details.items()]
    if current_caller().service:  # or gRPC would take UNAVAILABLE for a dead replica, and retry
        metadata.append(("grpc-retry-pushback-ms", "-1"))
    else:
        metadata.append((REQUEST_ID, current_caller().attribution.request_id))
    context.set_trailing_metadata(tuple(metadata))


def handlers_for(
    name: PeerName, servicer: object, callers: Callers, limits: Limits
) -> grpc.GenericRpcHandler:
    service = describe_service(name)
    handlers = {
        method.name: _HANDLER_FACTORIES[
            method.client_streaming or bool(limits.reader), method.server_streaming
        ](
            _guarded(method, getattr(servicer, method.name), callers, limits),
            request_deserializer=partial(parse_request, kind=method.input_type)
            if method.client_streaming
            else None,
            response_serializer=_serialize,
        )
        for method in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, handlers)


def _serialize(message: Any) -> bytes:
    return b"" if message is None else bytes(message.SerializeToString())
