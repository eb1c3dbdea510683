import json

import pytest

from corral.client import Client, Code, CorralError
from corral.common.config import Config
from corral.common.secrets import secrets_of
from corral.common.trust import hash_key
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls

SECRET = 'hunter"2-9f3a'


async def test_a_team_has_only_its_tools_and_its_records(start, ollama, tmp_path, database_url):
    teams = {name: {"key_sha256": [hash_key(name)]} for name in ("red", "ops")}
    teams["red"]["tools"], teams["ops"]["admin"] = ["a*", "fail"], True
    kit = mcp_server("add", "note", "fail", log=tmp_path / "calls")
    stack = await start(teams=teams, mcpServers={"kit": kit}, database=database_url)
    ollama.will_say(calls("add", a=1, b=2), "3")

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="ops") as ops:
        run = await red.run("Add.")
        await red.call_tool("fail")
        with pytest.raises(CorralError, match="no tool 'note'"):
            await red.call_tool("note", {"text": "x"})
        first = await red.tool_calls(page_size=2)
        records = first.calls + (await red.tool_calls(page_token=first.next_page_token)).calls

        assert [(each.team, each.run_id, each.tool, each.arguments, each.outcome) for each in records] == [
            ("red", "", "note", {"text": "x"}, "refused"),
            ("red", "", "fail", {}, "error"),
            ("red", run.id, "add", {"a": 1, "b": 2}, "ok"),
        ]
        assert all(each.seconds > 0 for each in records)
        assert [tool["function"]["name"] for tool in ollama.requests[0].body["tools"]] == ["add", "fail"]
        assert [name for name, _ in calls_in(tmp_path / "calls")] == ["add", "fail"]
        assert ((await ops.tool_calls()).calls, (await ops.tool_calls(all_teams=True)).calls) == ([], records)
        with pytest.raises(CorralError) as refusal:
            await red.tool_calls(all_teams=True)
        assert refusal.value.code is Code.PERMISSION_DENIED


def test_the_secrets_of_a_config():
    servers = {
        "a": {"command": "x", "args": ["--api-key", "in-args", "--repo", "plain-1"]},
        "b": {"command": "x", "env": {"GITHUB_TOKEN": "in-the-env", "LOG_LEVEL": "plain-2"}},
        "c": {"url": "http://c/mcp?token=in-query", "headers": {"X-Id": "in-header", "Accept": "plain-3"}},
    }
    config = Config(mcpServers=servers, database="postgresql://me:in-a-url@db/x", secrets=["named"])

    assert secrets_of(config) == {"in-args", "in-the-env", "in-query", "in-header", "in-a-url", "named"}


async def test_a_secret_reaches_no_log_prompt_trace_or_record(corral, ollama):
    dying = {"command": "sh", "args": ["-c", 'echo "bad $API_KEY" >&2'], "env": {"API_KEY": SECRET}}
    corral.configure(mcpServers={"kit": mcp_server("getenv", env={"API_KEY": SECRET}), "dying": dying})
    child, ready = await corral.serve()
    ollama.will_say(calls("getenv", name="API_KEY"), "Done.")

    async with Client(f"http://{ready['http'].removeprefix('http://')}") as client:
        run = await client.run("What is the key?")
        await client.call_tool("getenv", {"name": SECRET})
        shown = [each.model_dump_json() for each in (run, await client.tool_calls(), await client.health())]
    child.terminate()
    log = (await child.communicate())[1].decode() + corral.early_log

    for text in (*shown, log, json.dumps(ollama.requests[-1].body)):
        assert "[secret]" in text
        assert "9f3a" not in text
