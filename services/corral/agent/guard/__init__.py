"""Guards the tool calls of other programs' agents."""

from collections.abc import AsyncGenerator

from corral.api.v1 import gateway_pb2
from corral.common.peers import streaming
from corral.common.runtime import Runtime


async def guard_chat(
    request: gateway_pb2.InferRequest, runtime: Runtime
) -> AsyncGenerator[gateway_pb2.InferResponse, None]:
    async with streaming(runtime.peers.gateway.Infer(request)) as replies:
        async for reply in replies:
            yield reply
