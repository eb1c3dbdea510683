"""Whose key a request has, and for admins the teams' keys."""

from fastapi import Request, Response

from corral.api.rest.keys import Identity, Key, KeyList, KeyRequest, NewKey
from corral.api.v1 import keys_pb2 as pb
from corral.common.trust import current_caller
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("keys")


@router.get("/v1/me")
async def get_identity(request: Request) -> Identity:
    """The edge answers alone, so this also tells whether it can be reached."""
    caller = current_caller()
    teams = sorted(request.app.state.live_config.current.teams) if caller.admin else []
    return Identity(team=caller.team, admin=caller.admin, key_id=caller.attribution.key_id, teams=teams)


@router.post("/v1/keys", status_code=201)
async def create_key(body: KeyRequest, response: Response, peers: Services) -> NewKey:
    """The key works at once, and is never shown again."""
    response.headers["Cache-Control"] = "no-store"
    return to_body(NewKey, await peers.gateway.CreateKey(to_message(pb.CreateKeyRequest, body)))


@router.get("/v1/keys")
async def list_keys(peers: Services, team: str = "") -> KeyList:
    """Those of the config too."""
    return to_body(KeyList, await peers.gateway.ListKeys(pb.ListKeysRequest(team=team)))


@router.delete("/v1/keys/{id}")
async def revoke_key(id: str, peers: Services) -> Key:
    """Within 5 s it stops working everywhere, and its open streams end. It may be a key of the config."""
    return to_body(Key, (await peers.gateway.RevokeKey(pb.RevokeKeyRequest(id=id))).key)
