"""An MCP server that wants OAuth, with its authorization server. Both are the SDK's own."""

import secrets
import socket
import time
from contextlib import asynccontextmanager

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.fakes.mcp_http import serving

CLIENT_ID, CLIENT_SECRET, SCOPE = "known-client", "shh-9d1c77e0", "notes"


class Authority:
    """Everyone who comes agrees at once. A refresh token works once, as most providers have it."""

    def __init__(self, issuer):
        self.issuer, self.url = issuer, f"{issuer}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.grants, self.declines = [], False

    def know_client(self, redirect_uri="http://127.0.0.1/unused"):
        """Returns its `oauth` settings."""
        self.clients[CLIENT_ID] = OAuthClientInformationFull(
            client_id=CLIENT_ID,
            client_secret=CLIENT_SECRET,
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[redirect_uri],
            scope=SCOPE,
        )
        return {"issuer": self.issuer, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}

    def issue(self, grant, client):
        self.grants.append(grant)
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        about = {"client_id": client.client_id, "scopes": [SCOPE], "resource": self.url}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        refresh = None if grant == "client_credentials" else refresh
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=SCOPE)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, about = secrets.token_urlsafe(), params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **about
        )
        answer = {"error": "access_denied"} if self.declines else {"code": code}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue("authorization_code", client)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self.issue("refresh_token", client)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


def _with_client_credentials(app, authority):
    """The SDK's token endpoint lacks this grant."""

    async def serve(scope, receive, send):
        if scope.get("path") != "/token":
            return await app(scope, receive, send)
        body = await (request := Request(scope, receive)).body()
        if (await request.form())["grant_type"] != "client_credentials":

            async def replay():
                return {"type": "http.request", "body": body}

            return await app(scope, replay, send)
        try:
            client = await ClientAuthenticator(authority).authenticate_request(request)
            answer = JSONResponse(authority.issue("client_credentials", client).model_dump(exclude_none=True))
        except AuthenticationError:
            answer = JSONResponse({"error": "invalid_client"}, 401)
        return await answer(scope, receive, send)

    return serve


@asynccontextmanager
async def mcp_with_oauth(*, registers_clients=True):
    """Yields the Authority. The server's tool `my_token` gives the token that it was called with."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        authority = Authority(f"http://127.0.0.1:{listener.getsockname()[1]}")
        settings = AuthSettings(
            issuer_url=authority.issuer,
            resource_server_url=authority.url,
            validate_token_resource=True,
            required_scopes=[SCOPE],
            client_registration_options=ClientRegistrationOptions(
                enabled=registers_clients, valid_scopes=[SCOPE], default_scopes=[SCOPE]
            ),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("notes", log_level="CRITICAL", auth=settings, auth_server_provider=authority)
        server.add_tool(lambda: f"It is {get_access_token().token}.", "my_token")
        async with serving(_with_client_credentials(server.streamable_http_app(), authority), listener):
            yield authority
