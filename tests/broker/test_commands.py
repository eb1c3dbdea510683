import asyncio
import json
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from corral.broker.commands.arguments import argument_list
from corral.broker.tools import ToolError
from corral.client import Client, CorralError
from corral.common.config.commands import CommandConfig
from tests.fakes.mcp_server import mcp_server
from tests.fixtures.stack import until

TAKES = {"properties": {"text": {"type": "string"}, "count": {}, "files": {"type": "array"}}}


def declared(*args, **settings):
    return {"description": "Try.", "parameters": TAKES, "command": "x", "args": list(args)} | settings


def python(code, *args, **settings):
    return declared("-S", "-c", code, *args, command=sys.executable, **settings)


def filled(args, **values):
    return argument_list(CommandConfig(**declared(*args)), values)


@pytest.mark.parametrize(
    ("args", "values", "expected"),
    [
        (["-v", ["-n", "{{count}}"], "{{ text }}"], {"text": "a b"}, ["-v", "a b"]),
        ([["-n", "{{count}}"]], {"count": 3.0}, ["-n", "3"]),
        (["--name={{text}}"], {"text": "-x"}, ["--name=-x"]),
        (["--", "{{files}}"], {"files": ["-a", "b c"]}, ["--", "-a", "b c"]),
        (["{{text}}", "{{count}}"], {"text": "{{count}}", "count": 1}, ["{{count}}", "1"]),
    ],
)
def test_placeholders(args, values, expected):
    assert filled(args, **values) == expected


@given(st.text("- a=\n\0;$"), st.sampled_from(["{{text}}", "{{text}}.txt", "{{count}}{{text}}", "{{files}}"]))
def test_a_value_is_one_argument_and_never_an_option(value, template):
    try:
        (argument,) = filled([template], text=value, count="", files=[value])
    except ToolError:
        assert value.startswith("-") or "\0" in value
    else:
        assert value in argument
        assert not argument.startswith("-")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"args": ["{{ txet }}"]}, "'txet' is not among"),
        ({"args": [{"text": None}]}, "put quotes around"),
        ({"command": "{{ text }}"}, "cannot be a placeholder"),
        ({"parameters": {"text": {"type": "string"}}}, "under `properties`"),
    ],
)
def test_a_mistake_in_a_declaration_is_named(mistake, words):
    with pytest.raises(ValidationError, match=words):
        CommandConfig(**declared(**mistake))


async def test_a_program_gets_its_arguments_input_and_environment_and_nothing_else(toolbox, monkeypatch):
    monkeypatch.setenv("CORRALS_OWN", "x")
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], input(), dict(os.environ)]))"
    show = python(code, "{{text}}", stdin="<{{count}}>", env={"LC_ALL": "C"})
    tools = await toolbox(commands={"show": show, "fail": python("raise SystemExit('No luck.')")})

    seen = json.loads(await tools.text("show", text="$(id); `id` *", count=2))

    assert seen == [["$(id); `id` *"], "<2>", {"LC_ALL": "C"}]
    assert await tools.error("fail") == "It failed with exit code 1.\nNo luck."


async def test_output_is_capped(toolbox):
    tools = await toolbox(commands={"flood": python("while True: print('abc')", max_output_bytes=10)})

    assert await tools.text("flood") == "abc\nabc\n[Stopped after 10 bytes of output.]"


async def test_a_timeout_kills_the_process_group(toolbox, tmp_path):
    slow = declared("-c", "/bin/sleep 600 & echo $! > pid; wait", command="sh", timeout_seconds=1)
    tools = await toolbox(commands={"slow": slow})

    result = await tools("slow")

    assert (result.text.endswith("slow gave no result within 1 s."), result.outcome_unknown) == (True, True)
    await until(lambda: is_dead((tmp_path / "pid").read_text()))


def is_dead(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_no_command_or_server_outlives_a_killed_corral(corral):
    slow = declared("-c", "/bin/sleep 60 & echo $! > pid.new; /bin/mv pid.new pid; wait", command="sh")
    corral.configure(commands={"slow": slow}, mcpServers={"kit": mcp_server("pid", lingers=True)})
    child, ready = await corral.serve()
    async with Client(ready["http"]) as client:
        server = (await client.call_tool("pid")).text
        call = asyncio.create_task(client.call_tool("slow"))
        await until((corral.folder / "pid").exists)

        child.kill()

        with pytest.raises(CorralError):
            await call
    await until(lambda: is_dead((corral.folder / "pid").read_text()) and is_dead(server))
