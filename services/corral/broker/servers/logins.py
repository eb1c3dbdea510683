"""The RPCs with which an admin signs in to an MCP server. Any replica can finish what another started."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from corral.api.v1 import broker_pb2 as pb
from corral.broker.catalog import Catalog
from corral.common.config.mcp import OAuthConfig
from corral.common.errors import conflict, invalid, not_found, unavailable
from corral.common.trust import current_caller

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth


class LoginRpcs:
    _catalog: Catalog

    async def StartLogin(self, request: pb.StartLoginRequest) -> pb.StartLoginResponse:
        if not 0 < request.port < 1 << 16:
            raise invalid("`port` must be from 1 to 65535.")
        with self._auth_of(request.server) as (auth, oauth):
            redirect_uri = oauth.redirect_uri or f"http://127.0.0.1:{request.port}/{{issuer_hash}}/callback"
            started = await auth.start_authorization(
                session_id=current_caller().team, redirect_uri=redirect_uri
            )
        return pb.StartLoginResponse(url=started.url)

    async def FinishLogin(self, request: pb.FinishLoginRequest) -> pb.FinishLoginResponse:
        with self._auth_of(request.server) as (auth, _):
            await auth.finish_authorization(request.callback_url, session_id=current_caller().team)
            return pb.FinishLoginResponse(scopes=(await auth.status()).scopes)

    async def Logout(self, request: pb.LogoutRequest) -> pb.LogoutResponse:
        with self._auth_of(request.server) as (auth, _):
            return pb.LogoutResponse(revoked=await auth.delete_tokens())

    @contextmanager
    def _auth_of(self, name: str) -> Iterator[tuple["UserAuth", OAuthConfig]]:
        from mcp.client.oauth import OAuthError, OAuthUnavailableError

        from corral.broker.servers.oauth import explain

        servers = self._catalog.pool.servers
        if not (server := servers.get(name)):
            raise not_found(
                f"There is no MCP server '{name[:80]}'; the config has: {', '.join(servers) or 'none'}."
            )
        oauth = server.config.oauth or OAuthConfig()
        if not server.auth or oauth.grant == "client_credentials":
            raise conflict(f"'{name}' takes no login: it is a command, or has its credentials in the config.")
        try:
            yield server.auth, oauth
        except OAuthError as error:
            kind = unavailable if isinstance(error, OAuthUnavailableError) else conflict
            raise kind(self._catalog.redact(explain(error, name))) from error
