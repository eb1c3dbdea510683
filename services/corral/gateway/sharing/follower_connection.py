"""The leader's end of the stream over which a follower asks for slots and gives them back."""

from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing

from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import conflict
from corral.gateway.fleet import Fleet
from corral.gateway.sharing.desk import Desk
from corral.gateway.sharing.slots import Slots


async def serve_follower(
    slots: Slots, fleet: Fleet, requests: AsyncIterable[pb.ShareSchedulerRequest]
) -> AsyncGenerator[pb.ShareSchedulerResponse, None]:
    first = await anext(later := aiter(requests), None)
    if not (first and (term := slots.term)):
        raise conflict("This gateway is not the elected one.")
    async with aclosing(Desk(term, fleet, first).serve(later)) as responses:
        async for response in responses:
            yield response
