"""MCP servers that want OAuth."""

import asyncio
from unittest.mock import AsyncMock

import httpx
import pytest

from corral.client import Client, CorralError
from corral.common.config.mcp import McpServerConfig
from corral.common.errors import unavailable
from corral.common.secrets import Redactor
from scripts.parts.processes import free_port
from tests.fakes.mcp_oauth import CLIENT_SECRET, mcp_with_oauth
from tests.fakes.mcp_server import mcp_server
from tests.fixtures.stack import until
from tests.fixtures.teams import teams_of
from tests.fixtures.tools import Toolbox

HIDDEN = "It is [secret]."


@pytest.fixture
async def authority():
    async with mcp_with_oauth() as running:
        yield running


async def visit(url, *, follow=False):
    async with httpx.AsyncClient(trust_env=False, follow_redirects=follow) as browser:
        return await browser.get(url)


async def log_in(starting, finishing):
    started = await starting.start_login("notes", 4711)
    return await finishing.finish_login("notes", (await visit(started.url)).headers["location"])


async def problem_of(client):
    return (await client.health()).mcp_servers[0].error


async def test_client_credentials_get_a_token_and_a_new_one_when_it_is_refused(toolbox, authority):
    oauth = authority.know_client() | {"grant": "client_credentials"}
    tools = await toolbox(mcpServers={"notes": {"url": authority.url, "oauth": oauth}})

    assert await tools.text("my_token") == HIDDEN
    authority.access.clear()
    assert await tools.text("my_token") == HIDDEN
    assert authority.grants == ["client_credentials"] * 2

    tools.stack.reconfigure(
        mcpServers={"other": {"url": authority.url, "oauth": oauth | {"client_secret": "no"}}}
    )

    async def names_the_cause():
        return "invalid_client" in await problem_of(tools.client)

    await until(names_the_cause)


async def test_replicas_share_a_login_and_refresh_it_once(toolbox, authority, database_url):
    settings = {"mcpServers": {"notes": {"url": authority.url}}, "database": database_url}
    replicas = first, second = await toolbox(**settings), await toolbox(**settings)
    assert "`corral tools login notes`" in await problem_of(second.client)

    assert (await log_in(first.client, second.client)).scopes == ["notes"]
    for each in replicas:
        await until(each.added)
    authority.access.clear()
    texts = await asyncio.gather(*(each.text("my_token") for each in replicas * 3))

    assert (set(texts), authority.grants) == ({HIDDEN}, ["authorization_code", "refresh_token"])
    assert [Redactor()(token) for token in authority.refresh] == ["[secret]"]

    assert (await first.client.logout("notes")).revoked
    refused = await second("my_token")
    assert ("corral tools login" in refused.text, refused.outcome_unknown) == (True, False)


async def test_a_token_serves_while_the_database_is_away(toolbox, authority, monkeypatch):
    tools = await toolbox(mcpServers={"notes": {"url": authority.url}})
    await log_in(tools.client, tools.client)
    await until(tools.added)

    monkeypatch.setattr(tools.stack.runtime.database, "read", AsyncMock(side_effect=unavailable("Away.")))

    assert await tools.text("my_token") == HIDDEN


async def test_a_login_outlasts_a_restart_and_one_that_was_withdrawn_is_asked_for_again(start, authority):
    stack = await start("broker", mcpServers={"notes": {"url": authority.url}})
    await log_in(stack.client, stack.client)

    await stack.restart()
    tools = Toolbox(stack)
    assert await tools.text("my_token") == HIDDEN

    await authority.revoke_token(None)
    assert "corral tools login notes" in await tools.error("my_token")
    await log_in(stack.client, stack.client)

    async def works():
        return not (await tools("my_token")).is_error

    await until(works)


@pytest.mark.parametrize("pasted", [False, True])
async def test_the_command_signs_in_through_a_browser_here_or_elsewhere(start, corral, authority, pasted):
    redirect = {"redirectUri": f"http://localhost:{free_port()}/back"}
    oauth = {"oauth": authority.know_client(redirect["redirectUri"]) | redirect} if pasted else {}
    stack = await start("broker", mcpServers={"notes": {"url": authority.url, **oauth}})
    corral.env["CORRAL_URL"] = stack.url

    child = await corral.spawn("tools", "login", "notes", "--no-browser")
    url = (await anext(line async for line in child.stderr if line.startswith(b"http"))).decode().strip()
    page = await visit(url, follow=not pasted)
    if pasted:
        child.stdin.write(f"\n {page.headers['location']} \r\n".encode())
    said, complaints = await asyncio.gather(child.stdout.read(), child.stderr.read())

    assert (await child.wait(), said) == (0, b"Signed in to 'notes', with the scopes: notes.\n"), complaints
    await until(Toolbox(stack).added)


async def test_a_login_that_cannot_succeed_names_the_cause(start, authority):
    async with mcp_with_oauth(registers_clients=False) as closed:
        servers = {"notes": {"url": authority.url}, "closed": {"url": closed.url}, "kit": mcp_server()}
        stack = await start("broker", mcpServers=servers, teams=teams_of(ops={"admin": True}, red={}))
        authority.declines = True

        async with Client(stack.url, api_key="ops") as ops, Client(stack.url, api_key="red") as red:
            for words, attempt in {
                "not an admin": red.start_login("notes", 4711),
                "no MCP server": ops.start_login("nowhere", 4711),
                "takes no login": ops.start_login("kit", 4711),
                "register corral": ops.start_login("closed", 4711),
                "unknown or expired": ops.finish_login("notes", "http://127.0.0.1/?state=made-up&code=1"),
                "access_denied": log_in(ops, ops),
            }.items():
                with pytest.raises(CorralError, match=words):
                    await attempt
    assert authority.grants == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"oauth": {"client_id": "a"}}, "`issuer`"),
        ({"oauth": {"client_secret": CLIENT_SECRET}}, "`client_id`"),
        ({"oauth": {"grant": "client_credentials"}}, "`client_secret`"),
        ({"oauth": {"redirect_uri": "https://example.org/back"}}, "this machine"),
        ({"oauth": {}, "headers": {"authorization": "Bearer a"}}, "no other credentials"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        McpServerConfig(url="https://example.org/mcp", **settings)
