import asyncio
import os
import signal
import subprocess
import sys

import pexpect
import psutil
import pytest

from corral.cli.diagnosis import about_models
from corral.common.config import Config
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, hangs_after, says
from tests.fixtures.stack import until
from tests.fixtures.teams import teams_of


async def test_only_the_answer_goes_to_stdout(corral, ollama):
    corral.configure(mcpServers={"kit": mcp_server("add")})
    ollama.will_say(says("Let me add.") + calls("add", a=2, b=3), "It is 5.")

    outcome = await corral("run", "Add these.", stdin="\ufeff2\r\n3\r\n")

    assert (outcome.code, outcome.stdout) == (0, "It is 5.\n")
    assert [line.split()[0] for line in outcome.stderr.splitlines()] == ["route", "host", "call", "result"]
    assert ollama.requests[0].body["messages"][0]["content"] == "Add these.\n\n2\n3"


async def test_it_uses_a_running_server_and_its_records_can_be_read(corral, start):
    corral.env["CORRAL_URL"] = (await start()).url

    run = (await corral("run", "--json", "--session", "s", stdin="Hi.")).json

    assert (run["status"], run["output"]) == ("succeeded", "echo: Hi.")
    listed, shown, exported, session = await asyncio.gather(
        corral("runs"),
        corral("runs", "show", run["id"]),
        corral("runs", "export"),
        corral("sessions", "show", "s"),
    )
    assert run["id"] in listed.stdout and "tokens read" in shown.stdout
    assert (exported.json["steps"], session.stdout) == (run["steps"], "> Hi.\necho: Hi.\n\n")


async def test_the_list_marks_a_run_that_ended_with_a_warning(corral, start, ollama):
    corral.env["CORRAL_URL"] = (stack := await start()).url
    await stack.client.run("Say hello.")
    ollama.will_say(says("It was a dark and", done_reason="length"))
    await stack.client.run("Tell a story.")

    rows = (await corral("runs")).stdout.splitlines()[1:]

    assert ["succeeded (warning)" in row for row in rows] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["run"], "", "The input is empty"),
        (["run"], b"\xff\xfeH\0", "not UTF-8"),
        (["run"], "x" * 200_001, "max_input_chars"),
        (["run", "Hi.", "--model", "absent"], "", "`corral models` lists them"),
        (["run", "Hi.", "--config", "absent.yaml"], "", "Cannot read absent.yaml"),
    ],
    ids=["empty", "binary", "oversized", "no model", "no config"],
)
async def test_a_failure_is_one_line(corral, arguments, stdin, words):
    outcome = await corral(*arguments, stdin=stdin)

    assert (outcome.code, outcome.stdout, outcome.stderr.count("\n")) == (1, "", 1)
    assert words in outcome.stderr


async def test_with_no_host_run_and_doctor_say_what_to_do(corral, ollama):
    await ollama.go_down()
    for command in (["run", "Hi."], ["doctor"]):
        outcome = await corral(*command)
        assert (outcome.code, "start Ollama" in outcome.stderr + outcome.stdout) == (1, True)


async def test_doctor_without_a_key_says_that_it_needs_one(corral, start):
    corral.env["CORRAL_URL"] = (await start(teams=teams_of(red={}))).url

    outcome = await corral("doctor")

    assert (outcome.code, "key" in outcome.stderr, outcome.stdout) == (1, True, "")


async def test_when_the_server_dies_it_names_the_run(corral, ollama):
    ollama.will_say(hangs_after())
    server, ready = await corral.serve()
    corral.env["CORRAL_URL"] = ready["http"]
    running = asyncio.create_task(corral("run", "Hi."))
    await until(lambda: ollama.requests)

    server.kill()

    outcome = await running
    assert (outcome.code, "(the connection broke)" in outcome.stderr) == (1, True)
    assert "`corral runs show run_" in outcome.stderr


def test_doctor_misses_no_model_that_the_config_names():
    daily = {"input": "Hi.", "cron": "@daily"}
    config = Config(
        models={"embedding": "nomic"},
        schedules={"a": daily | {"model": "big"}, "b": daily | {"model": "auto"}},
    )
    assert [each.subject for each in about_models(config, [])] == ["models", "models.embedding", "schedule a"]


async def test_with_no_terminal_it_says_how_to_approve(corral, ollama, tmp_path):
    corral.configure(mcpServers={"kit": mcp_server("erase", log=tmp_path / "calls")})
    ollama.will_say(calls("erase"), "Erased.")

    waiting = await corral("run", "Erase.")
    assert (waiting.code, calls_in(tmp_path / "calls")) == (3, [])

    approved = await corral(*waiting.stderr.split("`")[1].split()[1:])
    assert (approved.code, approved.stdout, calls_in(tmp_path / "calls")) == (0, "Erased.\n", [("erase", {})])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["run", "serve"])
async def test_a_signal_ends_it_and_its_children(corral, ollama, command, ending):
    corral.configure(mcpServers={"kit": mcp_server()})
    ollama.will_say(hangs_after())
    if command == "serve":
        child, _ = await corral.serve()
    else:
        child = await corral.spawn("run", "Think.")
        await until(lambda: ollama.in_flight)
    server, watchdog = psutil.Process(child.pid).children()

    child.send_signal(ending)
    _, stderr = await child.communicate()

    assert (child.returncode, b"Traceback" in stderr) == (0 if command == "serve" else 128 + ending, False)
    assert not (server.is_running() or watchdog.is_running())


async def test_chat_keeps_its_history_and_ctrl_c_stops_only_the_answer(corral, ollama):
    corral.configure(mcpServers={"kit": mcp_server("erase")})
    ollama.will_say(hangs_after("Thinking hard"), "Again.", calls("erase"), "Left alone.")

    def talk():
        environment = (
            os.environ | corral.env | {"PROMPT_TOOLKIT_NO_CPR": "1", "XDG_CONFIG_HOME": str(corral.folder)}
        )
        chat = pexpect.spawn(corral.program, ["chat"], cwd=corral.folder, env=environment, timeout=60)
        steps = [
            (">", "Ponder.\r"),
            ("Thinking hard", "\x03"),
            (r"Stopped\..*>", "\x1b[A"),
            (r"Ponder\.", "\r"),
        ]
        steps += [
            (r"Again\..*>", "Erase.\r"),
            (r"y/N", "n\r"),
            ("Why not", "Keep them.\r"),
            (r"alone\..*>", "\x04"),
        ]
        for seen, typed in steps:
            chat.expect(seen)
            chat.send(typed)
        chat.expect(pexpect.EOF)
        return chat.wait()

    assert await asyncio.to_thread(talk) == 0
    assert (ollama.disconnects, ollama.requests[1].body["messages"][-1]["content"]) == (1, "Ponder.")
    assert "Keep them." in ollama.requests[3].body["messages"][-1]["content"]


def test_help_imports_no_server():
    code = "import sys; from corral.cli.main import build_command; build_command(); print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())

    assert "corral.cli.commands.run" in modules
    assert not modules & {"grpc", "fastapi", "sqlalchemy", "dbos", "mcp", "aiohttp", "uvicorn"}


@pytest.mark.real
async def test_serve_stops_while_its_database_is_away(postgres, postgres_url, corral):
    corral.configure(database=postgres_url)
    child, _ = await corral.serve()
    postgres.stop()
    try:
        async for line in child.stderr:
            if b"heartbeat failed" in line:
                break
        child.terminate()
        await asyncio.wait_for(child.communicate(), 90)
    finally:
        if child.returncode is None:
            child.kill()
        postgres.start()
    assert child.returncode == 0
