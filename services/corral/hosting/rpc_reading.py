"""Reads requests from the public gRPC port, a few at a time for each sender.

gRPC tells a message's size only once it has read all of it. Until a handler asks for the message, flow
control keeps it with its sender. So here every RPC is served as one that takes a stream.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import grpc

from corral.api.errors import Code, CorralError
from corral.common.body_rate import BodyRate
from corral.common.errors import invalid

Context = grpc.aio.ServicerContext[Any, Any]

_AT_ONCE = 2
_KEYLESS_SECONDS = 5


class RequestReader:
    def __init__(self, rate: BodyRate) -> None:
        self._rate = rate
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def read(self, context: Context, sender: str | None, seconds: float) -> Any:
        """`sender` is None for one of corral's services, which has limited its own callers already."""
        if sender is None:
            return await _read(context, seconds)
        async with self._slots.setdefault(sender, asyncio.Semaphore(_AT_ONCE)):
            request = await _read(context, seconds)
            if isinstance(request, bytes):
                await self._rate.wait(sender, len(request))
            return request


async def _read(context: Context, seconds: float) -> Any:
    try:
        async with asyncio.timeout(seconds):
            request = await context.read()
    except TimeoutError:
        cause = f"The request did not arrive within {seconds:g} s; send it again."
        raise CorralError(Code.DEADLINE_EXCEEDED, cause) from None
    if request is grpc.aio.EOF:
        raise invalid("The call has no request; check the client's stubs.")
    return request


class KeylessCalls(grpc.aio.ServerInterceptor):
    """Health checks and reflection need no key, so their sender is the caller's address."""

    def __init__(self) -> None:
        self._reader = RequestReader(BodyRate())

    async def intercept_service(self, continuation: Callable[..., Awaitable[Any]], details: Any) -> Any:
        handler = await continuation(details)
        if handler is None or not details.method.startswith("/grpc."):
            return handler

        async def requests(context: Context) -> AsyncIterator[Any]:
            sender = f"{context.peer().rpartition(':')[0]} {details.method}"
            with suppress(CorralError):
                while True:
                    yield await self._reader.read(context, sender, _KEYLESS_SECONDS)

        async def serve(_: object, context: Context) -> Any:
            if handler.stream_stream:
                async for response in handler.stream_stream(requests(context), context):
                    await context.write(response)
                return None
            if (request := await anext(requests(context), None)) is None:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "No request came.")
            return await (handler.unary_unary or handler.unary_stream)(request, context)

        make: Callable[..., Any] = (
            grpc.stream_stream_rpc_method_handler
            if handler.response_streaming
            else grpc.stream_unary_rpc_method_handler
        )
        return make(serve, handler.request_deserializer, handler.response_serializer)
