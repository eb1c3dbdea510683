from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from corral.broker.builtin.arithmetic import calculate
from corral.broker.builtin.web import is_listed
from corral.broker.tools import ToolError
from tests.fakes.mcp_server import mcp_server


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1,250 × 4 =", "5000"),
        ("2^100", str(2**100)),
        ("15% of 80", "12"),
        ("-7 % 3", "2"),
        ("10 / 3", "3.33333333333333"),
        ("round(2.345, 2) + max(1,200)", "202.35"),
    ],
)
def test_arithmetic(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("9**9**9**9", "too large"),
        ("round(1, 10**9)", "too large"),
        ("1/0", "divides by zero"),
        ("sqrt(-1)", "not a number"),
        ("open('x')", "only numbers"),
        ("(" * 240 + "1" + ")" * 240, "only numbers"),
        ("1+" * 300, "over 500 characters"),
    ],
)
def test_arithmetic_is_bounded(expression, words):
    with pytest.raises(ToolError, match=words):
        calculate(expression)


async def test_a_run_is_offered_only_what_is_configured_or_useful(toolbox):
    tools = await toolbox()
    listed = {tool.name for tool in (await tools.client.tools()).tools}

    assert not listed & {"read_file", "write_file", "fetch_url", "load_skill"}
    assert await tools.offered_for("Write a poem about time.") == []
    assert await tools.offered_for("What time is it in Lima?") == ["current_time"]
    assert await tools.offered_for("What is 1234 * 56?") == ["calculate"]
    tools.stack.reconfigure(tools={"calculate": {"offer": "always"}, "current_time": {"offer": "never"}})
    assert await tools.offered_for("What time is it?") == ["calculate"]


async def test_the_time(toolbox):
    tools, zone = await toolbox(), ZoneInfo("America/New_York")

    before, told, after = (
        datetime.now(zone),
        await tools.text("current_time", timezone="new york"),
        datetime.now(zone),
    )

    assert any(f"({moment:%H:%M}) on {moment:%A, %Y-%m-%d}" in told for moment in (before, after))
    assert "Unknown time zone" in await tools.error("current_time", timezone="../etc")


async def test_files_are_read_and_written_only_under_their_folders(toolbox, tmp_path):
    notes = tmp_path / "notes"
    (notes / "out").mkdir(parents=True)
    (notes / "a.txt").write_text("One.\nThe Heron.\n")
    (notes / ".env").write_text("heron")
    (tmp_path / "private.txt").write_text("heron")
    (notes / "out" / "link").symlink_to(tmp_path / "private.txt")
    tools = await toolbox(files={"read": ["notes"], "write": ["notes/out"]})

    await tools.text("write_file", path="out/new/b.txt", content="é")

    assert await tools.text("read_file", path="out/new/b.txt") == "é"
    assert await tools.text("list_files") == "a.txt\nout/"
    assert await tools.text("search_files", text="heron") == "a.txt:2: The Heron."
    assert "only under: out" in await tools.error("write_file", path="a.txt", content="")
    for path in ("../private.txt", str(tmp_path / "private.txt"), "out/link", ".env"):
        assert "outside" in await tools.error("read_file", path=path)
        assert "outside" in await tools.error("write_file", path=path, content="")
    assert (tmp_path / "private.txt").read_text() == "heron"


async def test_a_configured_tool_may_share_a_built_in_ones_name(toolbox):
    own = {"description": "Read.", "command": "true"}
    tools = await toolbox(files={"read": ["."]}, commands={"read_file": own}, mcpServers={"k": mcp_server()})

    assert await tools.added() == ["command_read_file", "add"]


@pytest.mark.parametrize(
    ("url", "listed"),
    [
        ("https://a.example/x", True),
        ("http://A.EXAMPLE:80", True),
        ("https://x.b.example", True),
        ("http://wiki:8080", True),
        ("http://wiki", False),
        ("https://a.example:8443", False),
        ("https://a.example.c.example", False),
        ("https://xb.example", False),
        ("https://a.example@c.example", False),
        ("ftp://a.example", False),
    ],
)
def test_which_addresses_are_listed(url, listed):
    assert is_listed(httpx.URL(url), ["a.example", "*.b.example", "wiki:8080"]) is listed


async def test_only_listed_hosts_are_fetched_redirects_included(toolbox):
    ports = []

    async def answer(request):
        ports.append(request.url.port)
        if "to" in request.query or request.path == "/loop":
            raise web.HTTPFound(request.query.get("to", "/loop"))
        page = "<h1>Hi</h1><script>x()</script><p>There &amp; back" + " " * int(request.query.get("pad", 0))
        return web.Response(text=page, content_type="text/html")

    def server():
        app = web.Application()
        app.router.add_get("/{path:.*}", answer)
        return Server(app, host="127.0.0.1")

    async with server() as listed, server() as other:
        tools = await toolbox(fetch={"hosts": [f"127.0.0.1:{listed.port}"]})
        here, there = (f"http://127.0.0.1:{each.port}" for each in (listed, other))

        page = await tools("fetch_url", url=f"{here}/?to=/page")

        assert (page.text, page.sources) == ("# Hi\n\nThere & back", [f"{here}/page"])
        for url in (there, f"{here}/?to={there}"):
            assert "may not be fetched" in await tools.error("fetch_url", url=url)
        assert "redirects more" in await tools.error("fetch_url", url=f"{here}/loop")
        assert "larger than" in await tools.error("fetch_url", url=f"{here}/?pad=3000000")
        assert set(ports) == {listed.port}
