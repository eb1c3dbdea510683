"""What all routes share: their router's settings, and the clients of the services."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request

from corral.api.rest.base import ErrorReply
from corral.common.peers import Peers


async def _peers(request: Request) -> Peers:
    peers: Peers = request.app.state.peers
    return peers


Services = Annotated[Peers, Depends(_peers)]
IdempotencyKey = Annotated[str, Header(description="The same key gives the same run again.")]


def new_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        responses={status: {"model": ErrorReply, "description": "The cause."} for status in ("4XX", "5XX")},
        generate_unique_id_function=lambda route: route.name,
    )
