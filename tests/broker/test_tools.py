import asyncio
import json

import pytest

from corral.api.v1 import broker_pb2 as pb
from corral.broker.sentences import first_sentence
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, embedding_model
from tests.fixtures.stack import until

SKILL = "---\nname: {0}\ndescription: Writes a {0}. More words.\n---\nThe rules of a {0}.\n"


@pytest.fixture
def skills(tmp_path):
    for name in ("haiku", "sonnet"):
        (tmp_path / "skills" / name).mkdir(parents=True)
        (tmp_path / "skills" / name / "SKILL.md").write_text(SKILL.format(name))
    return ["skills"]


def offered(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", [])]


async def test_a_category_sees_only_the_tools_with_its_tags(start, ollama):
    categories = {"sums": {"keywords": ["sum"], "tool_tags": ["maths"]}, "chat": {"keywords": ["hello"]}}
    servers = {"a": mcp_server("add", tags=["maths"]), "b": mcp_server("echo")}
    stack = await start(mcpServers=servers, router={"categories": categories})

    for text in ("A sum.", "Hello.", "Neither."):
        await stack.client.run(text)

    assert list(map(offered, ollama.requests)) == [["add"], ["add", "echo"], ["add", "echo"]]
    assert ollama.requests[0].body["tools"][0]["function"]["description"] == "Add two numbers."


async def test_a_server_that_does_not_start_is_reported_and_the_rest_work(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("add"), "broken": {"command": "no-such-program"}})
    ollama.will_say(calls("add", a=1, b=2), "3")

    run = await stack.client.run("Add.")

    assert (run.output, run.steps[3].tool_result.text) == ("3", "3")
    assert "'broken' is down: There is no program 'no-such-program'" in run.warnings[0]


async def test_arguments_are_checked_and_a_crash_costs_one_error(start):
    broker = (await start("broker", mcpServers={"kit": mcp_server("add", "crash")})).peers.broker

    async def call(name, arguments="{}"):
        return await broker.CallTool(pb.CallToolRequest(name=name, arguments_json=arguments))

    assert "a: 'x' is not of type 'integer'" in (await call("add", '{"a": "x", "b": 1}')).text
    assert (await call("crash")).is_error
    assert (await call("add", '{"a": 1, "b": 1}')).text == "2"


async def test_a_skill_is_one_line_until_it_is_loaded_or_preloaded(start, ollama, skills):
    stack = await start(skills=skills)
    ollama.will_say(calls("load_skill", name="haiku"), "Done.", "Done.")

    await stack.client.run("A haiku.")
    await stack.client.run("A poem.", skill="sonnet")

    first, second, preloaded = (request.body["messages"] for request in ollama.requests)
    assert first[0]["content"].endswith("- haiku: Writes a haiku.\n- sonnet: Writes a sonnet.")
    assert second[-1]["content"] == "The rules of a haiku."
    assert preloaded[0]["content"].endswith("- haiku: Writes a haiku.\n\nThe rules of a sonnet.")


@pytest.mark.parametrize("embeds", [False, True])
async def test_of_many_tools_a_few_are_offered_and_the_rest_can_be_found(start, ollama, embeds):
    if embeds:
        ollama.add_model(embedding_model())
    servers = {name: mcp_server(name) for name in ("add", "echo", "note", "picture", "pid")}
    stack = await start(mcpServers=servers, agent={"max_tools": 2})
    ollama.will_say(calls("find_tools", query="write a note"), calls("note", text="5"), "Done.")

    run = await stack.client.run("Add two numbers.")

    first, second, _ = [request for request in ollama.requests if request.path == "/api/chat"]
    assert (offered(first), offered(second)) == (["add", "find_tools"], ["add", "find_tools", "note"])
    assert (run.output, len(ollama.requests)) == ("Done.", 3 + embeds)


@pytest.mark.parametrize(
    ("description", "sentence"),
    [
        ("Reads a file, e.g. A.txt. Then more.", "Reads a file, e.g. A.txt."),
        ("\n  Lists things\n  in order\n\n  Args:\n  x", "Lists things in order"),
        ("读取文件。其余", "读取文件。"),
    ],
)
def test_a_description_is_cut_to_its_first_sentence(description, sentence):
    assert first_sentence(description) == sentence


async def test_calls_beyond_a_tools_limit_wait_their_turn(start, tmp_path):
    log, gate = tmp_path / "calls", tmp_path / "gate"
    stack = await start(
        "broker", mcpServers={"kit": mcp_server("wait_for", "add", log=log, max_concurrent_calls=1)}
    )
    request = pb.CallToolRequest(name="wait_for", arguments_json=json.dumps({"path": str(gate)}))

    both = asyncio.gather(*(stack.peers.broker.CallTool(request) for _ in range(2)))
    await until(lambda: calls_in(log))
    await stack.peers.broker.CallTool(pb.CallToolRequest(name="add", arguments_json='{"a": 1, "b": 2}'))
    assert len(calls_in(log)) == 2
    gate.touch()

    assert [each.is_error for each in await both] == [False, False]
    assert len(calls_in(log)) == 3


async def test_a_skill_that_cannot_load_is_named_and_the_rest_work(start, skills, tmp_path):
    (tmp_path / "skills" / "haiku" / "SKILL.md").write_text("No front matter.")

    equipment = await (await start("broker", skills=skills)).peers.broker.Equip(pb.EquipRequest(input="Hi."))

    assert [skill.name for skill in equipment.skills] == ["sonnet"]
    assert "'haiku' was not loaded" in equipment.warnings[0]
