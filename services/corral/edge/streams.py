"""Server-sent events from a streaming RPC."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Callable
from typing import TypeVar

from sse_starlette import EventSourceResponse, ServerSentEvent

from corral.api.errors import CorralError
from corral.common.peers import streaming
from corral.edge.failures import error_body

MessageT = TypeVar("MessageT")


def event(name: str, data: str, event_id: int | None = None) -> ServerSentEvent:
    return ServerSentEvent(data, event=name, id=None if event_id is None else str(event_id), sep="\n")


async def event_stream(
    call: AsyncIterable[MessageT], render: Callable[[MessageT], ServerSentEvent]
) -> EventSourceResponse:
    """Waits for the first message, so that a refusal has its status. A later error is an `error` event."""

    async def rendered() -> AsyncIterator[ServerSentEvent]:
        async with streaming(call) as messages:
            async for message in messages:
                yield render(message)

    items = rendered()
    first = await anext(items, None)

    async def events() -> AsyncIterator[ServerSentEvent]:
        try:
            if first:
                yield first
            async for item in items:
                yield item
        except CorralError as error:
            yield event("error", json.dumps(error_body("", error)))

    return EventSourceResponse(events(), sep="\n")
