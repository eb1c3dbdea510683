"""Falls back to an alias's next model, in a service that must know the model before it calls it."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from corral.api.errors import Code, CorralError
from corral.api.v1.common_pb2 import FailedAttempt
from corral.api.v1.gateway_pb2 import InferResponse, ResolveRequest, ResolveResponse
from corral.common.attempts import placement_of
from corral.common.peers import Peers

Replies = AsyncGenerator[InferResponse, None]


def nobody_could_serve(error: CorralError) -> bool:
    return error.code is Code.UNAVAILABLE and not error.reason


async def with_fallback(
    peers: Peers, request: ResolveRequest, answer: Callable[[ResolveResponse], Replies]
) -> Replies:
    """Yields the replies of `answer` for the first of the alias's models that a host can serve."""
    resolved = await peers.gateway.Resolve(request)
    by_alias, fallbacks = bool(resolved.alias), list(resolved.fallbacks)
    failed: list[FailedAttempt] = []
    while True:
        model, answering = resolved.model, answer(resolved)
        del resolved  # the call may wait for long, and this has a copy of the body
        if not fallbacks:
            request = ResolveRequest()
        try:
            async with aclosing(answering) as replies:
                async for reply in replies:
                    if by_alias and reply.HasField("placement"):
                        reply.placement.model = reply.placement.model or model
                        later = list(reply.placement.failed_attempts)
                        reply.placement.ClearField("failed_attempts")
                        reply.placement.failed_attempts.extend([*failed, *later])
                    fallbacks = []  # an answer cannot begin twice
                    yield reply
            return
        except CorralError as error:
            if not (fallbacks and nobody_could_serve(error)):
                raise
            failed += placement_of(error).failed_attempts
        request.model = fallbacks.pop(0)
        resolved = await peers.gateway.Resolve(request)
