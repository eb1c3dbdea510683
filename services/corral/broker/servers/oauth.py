"""OAuth to an MCP server. The SDK's client does the discovery, the registration and the refreshing."""

import asyncio
import shlex
from functools import partial
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    client_credentials,
)

from corral.broker.servers.oauth_store import DatabaseStore
from corral.common.config.mcp import McpServerConfig, OAuthConfig
from corral.common.config.server import is_loopback
from corral.common.database import Database

_LOOK_FOR_LOGIN_SECONDS = 1


def auth_for(name: str, config: McpServerConfig, database: Database) -> UserAuth | None:
    """It sends no token until the server asks for one, so a server without OAuth does not notice it."""
    if not (config.url and config.may_use_oauth):
        return None
    is_local = is_loopback(urlsplit(config.url).hostname or "")
    app = OAuthApp(
        "corral",
        store=DatabaseStore(database),
        server_settings={config.url: _settings_of(config.oauth or OAuthConfig())},
        http_client_factory=partial(httpx2.AsyncClient, trust_env=not is_local),
    )
    return app.auth(config.url, user_id=name)


def _settings_of(oauth: OAuthConfig) -> ServerSettings:
    client = None
    if oauth.client_id and oauth.issuer:
        client = RegisteredClient(
            issuer=oauth.issuer, client_id=oauth.client_id, client_secret=oauth.client_secret
        )
    is_machine = oauth.grant == "client_credentials"
    return ServerSettings(
        client=client,
        issuer=oauth.issuer,
        grant=client_credentials if is_machine else None,
        scopes=oauth.scopes or ([] if is_machine else None),
        allow_fixed_redirect_uri=bool(oauth.redirect_uri),
        allow_insecure_http=oauth.allow_http,
    )


async def until_login_changes(auth: UserAuth) -> None:
    """Polls, since the login may be made through another replica."""
    before = await auth.get_tokens()
    while await auth.get_tokens() == before:  # noqa: ASYNC110 - the database tells nobody
        await asyncio.sleep(_LOOK_FOR_LOGIN_SECONDS)


def explain(error: OAuthError, server: str) -> str:
    login = f"`corral tools login {shlex.quote(server)}`"
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"{error.issuer} takes only clients that it knows; register corral there, and set "
            "`oauth.issuer`, `oauth.client_id` and `oauth.redirect_uri`."
        )
    if error.reason == "insufficient_scope":
        scopes = (
            error.challenge.scopes
            if isinstance(error, AuthorizationRequiredError) and error.challenge
            else ()
        )
        return f"It needs more scopes ({' '.join(scopes)[:200]}); set `oauth.scopes`, and run {login}."
    if isinstance(error, AuthorizationRequiredError):
        return f"It answered 401; check its `headers`, or sign in with {login}."
    if error.reason == "insecure_server_url":
        return "It would get credentials over plain HTTP; use https://, or set `oauth.allow_http`."
    return f"OAuth failed: {str(error).rstrip('.')[:300]}."
