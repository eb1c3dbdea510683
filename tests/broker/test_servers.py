import asyncio
import json
import re
from urllib.parse import urlsplit

import pytest
from mcp import types

from corral.broker.servers.content import read_result
from corral.client import CorralError
from corral.common.config.loading import load_config
from tests.fakes.mcp_http import NEWER_ERA, mcp_over_http
from tests.fakes.mcp_server import PIXEL, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.stack import until


async def has(tools, name):
    return name in await tools.added()


@pytest.mark.parametrize("transport", ["new", "old", "sse"])
async def test_over_http_with_headers_in_both_eras(toolbox, transport):
    async with mcp_over_http(transport) as server:
        tools = await toolbox(mcpServers={"library": server, "keyless": {"url": server["url"]}})

        era = await tools.text("era")
        assert transport == "sse" or (era == NEWER_ERA) == (transport == "new")
        assert await tools.text("list_resources") == "uri: notes://hours; Opening hours"
        read = await tools("read_resource", uri="notes://hours")
        assert (read.text, read.sources) == ("Nine to five.", ["notes://hours"])
        assert "401; check its `headers`" in (await tools.equip("Hi.")).warnings[0]
        if transport != "sse":
            await tools.text("grow")
            await until(lambda: has(tools, "sprout"), seconds=10)  # a health check would come later
        await tools.stack.stop()


@pytest.mark.parametrize("transport", ["new", "old"])
async def test_an_http_server_that_comes_back_is_used_again(toolbox, transport):
    async with mcp_over_http(transport) as server:
        tools = await toolbox(mcpServers={"library": server})
    assert "'library'" in await tools.error("era")

    async def works():
        return not (await tools("era")).is_error

    async with mcp_over_http(transport, urlsplit(server["url"]).port):
        await until(works)
        await tools.stack.stop()


async def test_a_run_starts_from_a_servers_prompt(start, ollama):
    async with mcp_over_http("new") as server:
        stack = await start(mcpServers={"library": server})

        run = await stack.client.run("Briefly.", prompt="review", prompt_arguments={"title": "Emma"})

        assert [each.name for each in (await stack.client.prompts()).prompts] == ["library/review"]
        assert run.input == ollama.requests[0].body["messages"][-1]["content"] == "Review Emma.\n\nBriefly."
        with pytest.raises(CorralError, match="needs the argument 'title'"):
            await stack.client.run("", prompt="library/review")
        await stack.stop()


async def test_lists_are_read_to_the_last_page_and_followed(toolbox):
    tools = await toolbox(mcpServers={"kit": mcp_server("add", "note", "grow", page_size=1)})
    assert await tools.added() == ["add", "note", "grow"]

    await tools.text("grow", name="echo")

    await until(lambda: has(tools, "echo"), seconds=10)


async def test_two_servers_may_have_a_tool_of_the_same_name(toolbox):
    servers = {name: mcp_server("getenv", env={"WHO": name}) for name in ("my db", "wiki")}
    tools = await toolbox(mcpServers=servers | {"kit": mcp_server("add")})

    assert await tools.added() == ["my_db_getenv", "wiki_getenv", "add"]
    assert await tools.text("wiki_getenv", name="WHO") == "wiki"


async def test_a_noisy_or_hung_server_costs_at_most_one_error(toolbox, monkeypatch):
    monkeypatch.setattr("corral.broker.servers.supervisor._PROBE_SECONDS", 0.5)
    servers = {"kit": mcp_server("noise", "hang", "pid"), "other": mcp_server("echo")}
    tools = await toolbox(mcpServers=servers, tools={"hang": {"timeout_seconds": 0.1}})
    assert await tools.text("noise") == "Done."
    before = await tools.text("pid")

    assert await tools.error("hang") == (
        "hang may have taken effect; its outcome is unknown. hang gave no result within 0.1 s."
    )

    assert await tools.text("echo", text="Still here.") == "Still here."
    assert await tools.text("pid") != before


async def test_a_long_result_is_cut_and_can_be_read_to_its_end(toolbox):
    tools = await toolbox(mcpServers={"kit": mcp_server("long", max_result_chars=300)})

    parts = [await tools.text("long", lines=200)]
    while note := re.search(r'\n\[Part .* part_id "(.+)".\]$', parts[-1]):
        parts[-1:] = [parts[-1][: note.start()], await tools.text("read_more", part_id=note[1])]

    assert max(map(len, parts)) <= 300
    assert "".join(parts) == "\n".join(f"line {number}" for number in range(1, 201))


async def test_read_more_is_offered_only_once_a_result_is_cut(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("long", max_result_chars=300)})
    ollama.will_say(calls("long", lines=200), "Done.")

    await stack.client.run("List.")

    offers = [[tool["function"]["name"] for tool in each.body["tools"]] for each in ollama.requests]
    assert offers == [["long"], ["long", "read_more"]]


def test_images_and_structured_results():
    image = types.ImageContent(data=PIXEL, mime_type="image/png")

    alone = read_result(types.CallToolResult(content=[image], structured_content={"a": 1}))
    repeated = types.CallToolResult(content=[types.TextContent(text="1")], structured_content={"a": 1})

    assert (alone.text, alone.images) == ('[A file of the type image/png.]\n{"a":1}', (PIXEL,))
    assert read_result(repeated).text == "1"


def test_a_block_pasted_from_another_client_works(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "abc")
    block = {
        "files": {"type": "stdio", "command": "npx", "env": {"DEBUG": True, "PORT": 1}, "autoApprove": ["x"]},
        "wiki": {"type": "streamableHttp", "serverUrl": "http://wiki/mcp", "timeout": 60000},
        "old": {"url": "http://wiki/sse", "headers": {"Key": "${env:WIKI_TOKEN}"}, "disabled": True},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": block}, indent="\t"))

    files, wiki, old = load_config(tmp_path / "mcp.json").mcp_servers.values()

    assert (files.env, files.auto_approve) == ({"DEBUG": "true", "PORT": "1"}, ["x"])
    assert (wiki.type, wiki.url) == ("http", "http://wiki/mcp")
    assert (old.headers, old.disabled) == ({"Key": "abc"}, True)


@pytest.mark.parametrize(
    ("texts", "data", "added"),
    [
        (["2 rooms"], {"rooms": ["Aula", "Attic"]}, True),
        (["Room 1 of 2"], {"free": 1, "booked": 2}, True),
        (['{\n  "b": 2,\n  "a": "é"\n}'], {"a": "é", "b": 2}, False),
        (['Found: {"a": 1, "b": 2}'], {"a": 1, "b": 2}, False),
        (["Hello."], {"result": "Hello."}, False),
        (["Aula", "7"], {"result": ["Aula", "7"]}, False),
        (['{"a": 1}', '{"a": 2}'], {"result": [{"a": 1}, {"a": 2}]}, False),
    ],
)
def test_structured_content_is_added_unless_the_text_repeats_it(texts, data, added):
    content = [types.TextContent(text=text) for text in texts]

    lines = read_result(types.CallToolResult(content=content, structured_content=data)).text

    assert lines == "\n".join([*texts, *[json.dumps(data, separators=(",", ":"))] * added])


async def test_a_call_on_an_expired_session_is_sent_again(toolbox):
    async with mcp_over_http("old") as server:
        tools = await toolbox(mcpServers={"library": server})

    async with mcp_over_http("old", urlsplit(server["url"]).port):
        assert await tools.text("grow") == "Grown."
        await tools.stack.stop()


async def test_only_a_call_that_may_have_arrived_has_an_unknown_outcome(toolbox):
    async with mcp_over_http("new") as server:
        tools = await toolbox(mcpServers={"library": server, "kit": mcp_server("crash")})
        lost = [await tools("behind_proxy"), await tools("crash")]
        await tools.text("era")

    never_sent = await tools("era")

    assert [(each.is_error, each.outcome_unknown) for each in lost] == [(True, True)] * 2
    assert (never_sent.is_error, never_sent.outcome_unknown) == (True, False)


async def test_a_tool_that_breaks_the_spec_does_not_take_its_server_away(toolbox):
    entries = [
        {"name": "pid", "inputSchema": {}},
        {"name": "erase", "description": 7, "annotations": {"readOnlyHint": "maybe"}, "outputSchema": []},
        {"name": "echo", "inputSchema": {"properties": {"text": "string"}, "required": True}},
        {"description": "It has no name."},
    ]
    tools = await toolbox(mcpServers={"kit": mcp_server("add", *entries)})

    assert await tools.added() == ["add", "pid", "erase", "echo"]
    assert (await tools.text("pid")).isdigit()
    assert await tools.text("echo", text="Hi.") == "Hi."


async def test_a_server_that_lists_slowly_is_kept(toolbox, monkeypatch):
    monkeypatch.setattr("corral.broker.servers.supervisor._PROBE_SECONDS", 0.05)
    monkeypatch.setattr("corral.broker.servers.supervisor._CHECK_SECONDS", 0.05)
    kit = mcp_server("pid", "sleep", list_seconds=1)
    tools = await toolbox(mcpServers={"kit": kit}, tools={"sleep": {"timeout_seconds": 0.05}})
    before = await tools.text("pid")

    await asyncio.sleep(1)
    await tools.error("sleep", seconds=5)

    assert await tools.text("pid") == before


async def test_a_call_waits_for_a_server_that_an_edit_has_just_added(start):
    stack = await start("broker")
    await stack.client.tools()

    stack.reconfigure(mcpServers={"kit": mcp_server("add", list_seconds=0.2)})

    assert (await stack.client.call_tool("add", {"a": 2, "b": 3})).text == "5"


async def test_a_servers_instructions_reach_the_model_clipped(start, ollama):
    servers = {
        "kit": mcp_server("add", instructions="Count in metres. " * 100),
        "unused": mcp_server("echo", instructions="Never shown.", exclude_tools=["*"]),
    }
    await (await start(mcpServers=servers)).client.run("Hi.")

    system = ollama.requests[0].body["messages"][0]["content"]
    assert system == f"About the tools of kit: {'Count in metres. ' * 46}".strip()


async def test_progress_is_shown_and_extends_only_the_default_timeout(start, ollama, monkeypatch):
    monkeypatch.setattr("corral.broker.calling._TIMEOUT_SECONDS", 1)
    stack = await start(mcpServers={"kit": mcp_server("work")})
    ollama.will_say(calls("work", steps=15, seconds=0.1), "Done.")

    events = [event async for event in stack.client.stream_run("Work.")]

    assert [e.step.tool_result.text for e in events if e.step and e.step.tool_result] == ["Worked."]
    assert re.fullmatch(r"work: Working \(\d+ of 15\)", next(each.notice for each in events if each.notice))
    stack.reconfigure(tools={"work": {"timeout_seconds": 0.3}})
    assert "within 0.3 s" in (await stack.client.call_tool("work", {"steps": 99, "seconds": 0.1})).text
