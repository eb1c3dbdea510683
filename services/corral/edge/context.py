"""What a route can ask for."""

from typing import Annotated

from fastapi import Depends, Request

from corral.common.peers import Peers


async def _peers(request: Request) -> Peers:
    peers: Peers = request.app.state.peers
    return peers


Services = Annotated[Peers, Depends(_peers)]
