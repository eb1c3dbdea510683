"""The reference MCP servers, and a real embedding model."""

import json
import subprocess

import pytest

from scripts.parts.npm import npm_command

pytestmark = pytest.mark.real


def node_server(name, *args):
    command, script = npm_command(f"@modelcontextprotocol/server-{name}", "2026.8.31", f"mcp-server-{name}")
    return {"command": command, "args": [script, *args]}


async def test_the_four_reference_servers_together(toolbox, ollama, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "note.txt").write_text("Hello.")
    servers = {
        "time": {"command": "mcp-server-time"},
        "git": {"command": "mcp-server-git"},
        "files": node_server("filesystem", "."),
        "everything": node_server("everything", "stdio") | {"env": {"API_TOKEN": "tok-77c1e0"}},
    }
    tools = await toolbox("agent", mcpServers=servers)

    listed = {tool.name: tool for tool in (await tools.client.tools()).tools}
    assert {tool.source for tool in listed.values()} >= {f"mcp:{name}" for name in servers}
    assert "current_time" not in listed, "the built-in one gives way"
    assert (listed["write_file"].needs_approval, listed["read_text_file"].read_only) == (True, True)
    assert not [name for name, tool in listed.items() if '"$' in json.dumps(tool.parameters)]

    assert '"Asia/Tokyo"' in await tools.text("get_current_time", timezone="Asia/Tokyo")
    assert "Nowhere" in await tools.error("get_current_time", timezone="Nowhere")
    assert "note.txt" in await tools.text("git_status", repo_path=str(tmp_path))
    assert await tools.text("read_text_file", path=str(tmp_path / "note.txt")) == "Hello."
    assert len((await tools("get-tiny-image")).images) == 1
    assert "temperature" in await tools.text("get-structured-content", location="Chicago")
    assert "greater than the maximum" in await tools.error("get-resource-links", count=11)
    assert '"API_TOKEN": "[secret]"' in await tools.text("get-env")

    uri = (await tools.text("list_resources")).removeprefix("uri: ").partition(";")[0]
    assert (await tools("read_resource", uri=uri)).sources == [uri]
    run = await tools.client.run("", prompt="args-prompt", prompt_arguments={"city": "Lima"})
    assert "Lima" in run.input


async def test_a_real_model_finds_by_meaning(start, real_ollama, database_url):
    real_ollama.need("all-minilm")
    client = (
        await start("broker", hosts=[{"name": "real", "url": real_ollama.url}], database=database_url)
    ).client
    texts = {
        "leave.txt": "Staff get 28 days of paid holiday.",
        "wifi.txt": "Guests join the wireless network with a voucher.",
        "travel.txt": "Trains are refunded against a receipt.",
    }
    for name, text in texts.items():
        await client.add_document("office", name, text)

    for query, name in (("vacation allowance", "leave.txt"), ("visitor internet access", "wifi.txt")):
        assert (await client.search_knowledge(query, mode="keyword")).passages == []
        assert (await client.search_knowledge(query)).passages[0].document == name
    assert (await client.search_knowledge("Do we stock enough bolts?")).passages == []
