"""Who may call from a browser, and the ways to send a key."""

import re

import pydantic
import pytest

from corral.common.config import Config
from corral.common.config.origins import origins_pattern
from tests.fixtures.teams import key_of, teams_of

CHAT = "https://chat.example.org"
BODY = {"model": "small", "messages": [{"role": "user", "content": "Hi."}]}


async def preflight(stack, origin):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    response = await stack.http.options("/v1/chat/completions", headers={"Origin": origin} | asked)
    return response.headers.get("access-control-allow-origin") == origin


async def test_without_teams_only_desktop_apps_and_named_pages_get_in(start, ollama):
    stack = await start("gateway")

    async def post(origin):
        response = await stack.http.post("/v1/chat/completions", json=BODY, headers={"Origin": origin})
        return response.status_code, "access-control-allow-origin" in response.headers

    origins = (CHAT, "null", "http://localhost:3000", "app://obsidian.md")
    assert [await preflight(stack, each) for each in origins] == [False, False, False, True]
    assert (await post(CHAT), ollama.requests) == ((403, False), [])
    stack.reconfigure(cors_origins=[CHAT])
    assert (await preflight(stack, CHAT), await post(CHAT)) == (True, (200, True))


async def test_a_preflight_needs_no_key_and_a_page_can_read_a_refusal(start):
    stack = await start("gateway", teams=teams_of(red={}), cors_origins=["*"])

    refused = await stack.http.get("/v1/models", headers={"Origin": CHAT})

    assert await preflight(stack, CHAT)
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, CHAT)
    assert "access-control-allow-credentials" not in refused.headers


@pytest.mark.parametrize(
    ("written", "admitted", "refused"),
    [
        ("HTTPS://Chat.Example.org:443/", CHAT, f"{CHAT}.other.test"),
        ("https://*.example.org", CHAT, "https://notexample.org"),
        ("http://localhost:*", "http://localhost:3000", "http://localhost.other.test"),
    ],
)
def test_an_origin_matches_as_a_browser_sends_it(written, admitted, refused):
    pattern = re.compile(origins_pattern(Config(cors_origins=[written]).cors_origins))

    assert (bool(pattern.fullmatch(admitted)), bool(pattern.fullmatch(refused))) == (True, False)


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        ("*", "add `teams`"),
        ("https://*", "add `teams`"),
        ("https://*.com", "add `teams`"),
        (f"{CHAT}/app", "no path"),
    ],
)
def test_a_config_that_lets_strangers_in_or_has_no_origin_is_refused(origin, words):
    with pytest.raises(pydantic.ValidationError, match=words):
        Config(cors_origins=[origin])


async def test_a_key_works_as_a_password_and_in_x_api_key(start):
    stack = await start("gateway", teams=teams_of(red={}))

    async def status(**how):
        return (await stack.http.get("/api/tags", **how)).status_code

    assert await status(auth=("anyone", "red")) == await status(auth=("red", "")) == 200
    assert await status(headers={"x-api-key": "red"} | key_of("placeholder")) == 200
    assert (
        await status(auth=("red", "wrong"))
        == await status(headers={"authorization": "Basic é!".encode()})
        == 401
    )
