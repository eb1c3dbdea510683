"""The client's calls for keys. All but `identity` need an admin's."""

from datetime import datetime

from corral.api.rest.keys import Identity, Key, KeyList, KeyRequest, NewKey
from corral.client.transport import Transport, segment


class KeyCalls(Transport):
    async def identity(self) -> Identity:
        """The team that this client's key belongs to."""
        return await self._call(Identity, "GET", "/v1/me")

    async def create_key(self, team: str, name: str, *, expires: datetime | None = None) -> NewKey:
        return await self._call(NewKey, "POST", "/v1/keys", KeyRequest(team=team, name=name, expires=expires))

    async def keys(self, *, team: str = "") -> KeyList:
        return await self._call(KeyList, "GET", "/v1/keys", team=team)

    async def revoke_key(self, key_id: str) -> Key:
        return await self._call(Key, "DELETE", f"/v1/keys/{segment(key_id)}")
