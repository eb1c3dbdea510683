"""Follows a run that goes on whether or not anyone watches."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.common.errors import unavailable
from corral.common.peers import Peers, streaming
from corral.common.tasks import cancel_all

_QUIET_SECONDS = 1


async def watch(
    peers: Peers, request: pb.WatchRunRequest, stopping: asyncio.Event
) -> AsyncIterator[pb.WatchRunResponse]:
    """Once the edge is stopping, a quiet stream ends: a run that waits would hold up the shutdown."""
    async with aclosing(_across_agents(peers, request)) as messages:
        while True:
            coming = asyncio.ensure_future(anext(messages, None))
            try:
                while not (await asyncio.wait([coming], timeout=_QUIET_SECONDS))[0]:
                    if stopping.is_set():
                        raise unavailable(
                            f"corral is stopping, and keeps {request.id}; follow it again later."
                        )
            finally:
                if not coming.done():
                    await cancel_all([coming])
            if (message := coming.result()) is None:
                return
            yield message


async def _across_agents(
    peers: Peers, request: pb.WatchRunRequest
) -> AsyncGenerator[pb.WatchRunResponse, None]:
    """When its agent stops, the stream goes on from another, if one answers."""
    begun = False
    while True:
        answered = False
        try:
            async with streaming(peers.agent.WatchRun(request)) as messages:
                async for message in messages:
                    if message.event.HasField("step"):
                        request.from_index = message.event.step.index + 1
                    elif message.event.started and begun:
                        message.event.reset = True
                    answered = begun = True
                    yield message
            return
        except CorralError as error:
            if error.code not in (Code.UNAVAILABLE, Code.CANCELLED) or not answered:
                raise
        await asyncio.sleep(0.2)
