"""Follows a run that goes on whether or not anyone watches."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.common.errors import unavailable
from corral.common.peers import Peers, streaming
from corral.common.tasks import cancel_all

_POLL_SECONDS = 0.5


async def watch(
    peers: Peers, request: pb.WatchRunRequest, stopping: asyncio.Event
) -> AsyncIterator[pb.WatchRunResponse]:
    """Once the edge is stopping, the stream of a run that waits ends, since it would hold up the shutdown."""
    giving_up = asyncio.create_task(_until_stopping_and_waiting(peers, request.id, stopping))
    async with aclosing(_across_agents(peers, request)) as messages:
        coming = asyncio.ensure_future(anext(messages, None))
        try:
            while True:
                await asyncio.wait([coming, giving_up], return_when=asyncio.FIRST_COMPLETED)
                if not coming.done():
                    raise unavailable(f"corral is stopping, and keeps {request.id}; follow it again later.")
                if (message := coming.result()) is None:
                    return
                yield message
                coming = asyncio.ensure_future(anext(messages, None))
        finally:
            await cancel_all([coming, giving_up])


async def _until_stopping_and_waiting(peers: Peers, run_id: str, stopping: asyncio.Event) -> None:
    """A run that works may be silent for long too, and gets the whole drain to end in."""
    await stopping.wait()
    status = pb.RUN_STATUS_RUNNING
    while status != pb.RUN_STATUS_WAITING:
        with suppress(CorralError):  # the stream reports an agent that stays away
            status = (await peers.agent.GetRun(pb.GetRunRequest(id=run_id))).run.status
        await asyncio.sleep(_POLL_SECONDS)  # also lets the step that it waits on reach the client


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
