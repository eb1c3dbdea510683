"""The loop, with a capable model."""

import asyncio
import json

import pytest

from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, breaks_after, calls, fails, says
from tests.fixtures.stack import until


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls"


@pytest.fixture
def kit(start, log):
    def start_with_tools(**settings):
        return start(
            mcpServers={"kit": mcp_server("add", "note", "fail", "erase", "wait_for", log=log)}, **settings
        )

    return start_with_tools


def last_message(request):
    return request.body["messages"][-1]["content"]


async def test_the_happy_path_has_no_extra_call_and_no_extra_prompt(database_url, kit, ollama, log):
    ollama.will_say(calls("add", a=2, b=3), "It is 5.")

    run = await (await kit(database=database_url)).client.run("Add 2 and 3.")

    assert (run.status, run.output, calls_in(log)) == ("succeeded", "It is 5.", [("add", {"a": 2, "b": 3})])
    assert [step.kind for step in run.steps] == ["route", "model", "tool_call", "tool_result", "model", "end"]
    roles = [[message["role"] for message in request.body["messages"]] for request in ollama.requests]
    assert roles == [["user"], ["user", "assistant", "tool"]]


async def test_a_session_survives_a_restart(start, ollama):
    stack = await start()
    await stack.client.run("I am Ada.", session="s")
    await stack.restart()

    await stack.client.run("Who am I?", session="s")

    assert [m["content"] for m in ollama.requests[1].body["messages"]] == [
        "I am Ada.",
        "echo: I am Ada.",
        "Who am I?",
    ]
    assert (await stack.client.get_session("s")).run_count == 2


async def test_a_call_written_as_text_is_run_and_never_shown(kit, ollama, log):
    ollama.will_say(
        "I'll add them. <function=add><parameter=a>2</parameter><parameter=b>3</parameter></function>", "5"
    )

    events = [event async for event in (await kit()).client.stream_run("Add.")]

    assert "".join(event.delta or "" for event in events) == "I'll add them. 5"
    assert calls_in(log) == [("add", {"a": 2, "b": 3})]


async def test_a_model_whose_template_has_no_tools_uses_them_through_format(kit, ollama, log):
    ollama.add_model(Model("small", ("completion",)))
    ollama.will_say(
        says({"tool": "add", "arguments": {"a": 2, "b": 3}}), says({"answer": 'It is "5" in all.'})
    )

    events = [event async for event in (await kit()).client.stream_run("Add.")]

    assert "".join(event.delta or "" for event in events) == events[-1].step.end.output == 'It is "5" in all.'
    assert ("tools" in ollama.requests[0].body, len(ollama.requests[0].body["format"]["anyOf"])) == (False, 6)
    assert calls_in(log) == [("add", {"a": 2, "b": 3})]


@pytest.mark.parametrize(
    ("reply", "told", "bound"),
    [
        (calls("sum", a=2, b=3), "add", False),
        (calls("add", a=2), "b", False),
        (calls("add", a="two", b=3), "integer", False),
        (says('{"name": "add", "arguments": {"a": 2, "b": 3', done_reason="length"), "cut off", False),
        (says(""), "empty", True),
        (fails(500, "error parsing tool call: raw='{'"), "could not be read", True),
    ],
)
async def test_a_bad_reply_is_corrected_and_stays_in_the_record(kit, ollama, log, reply, told, bound):
    ollama.will_say(reply, says({"tool": "add", "arguments": {"a": 2, "b": 3}}), "5")

    run = await (await kit()).client.run("Add.")

    assert (run.output, calls_in(log)) == ("5", [("add", {"a": 2, "b": 3})])
    assert told in run.steps[1].model.correction == last_message(ollama.requests[1])
    assert ("format" in ollama.requests[1].body, len(ollama.requests[2].body["messages"])) == (bound, 3)


async def test_corrections_have_a_budget(kit, ollama):
    ollama.reply = lambda body: ""

    run = await (await kit(agent={"max_corrections": 1})).client.run("Hi.")

    assert (run.status, len(ollama.requests), "no usable reply" in run.error.message) == ("failed", 4, True)


async def test_a_tools_error_goes_back_to_the_model(kit, ollama):
    ollama.will_say(calls("fail"), "It failed.")

    run = await (await kit()).client.run("Try.")

    assert (run.status, run.steps[3].tool_result.is_error, last_message(ollama.requests[1])) == (
        "succeeded",
        True,
        "It broke.",
    )


async def test_an_action_is_not_repeated(kit, ollama, log):
    ollama.will_say(calls("note", text="x"), calls("note", text="x"), "Noted.")

    await (await kit()).client.run("Note x.")

    assert calls_in(log) == [("note", {"text": "x"})]
    assert "already called note" in last_message(ollama.requests[2])


async def test_at_the_cap_one_last_call_has_no_tools(kit, ollama):
    ollama.will_say(calls("add", a=1, b=1), calls("add", a=2, b=2), "About 4.")

    run = await (await kit(agent={"max_iterations": 2})).client.run("Add for ever.")

    assert (run.output, ["tools" in request.body for request in ollama.requests]) == (
        "About 4.",
        [True, True, False],
    )
    assert "after 2 rounds" in run.warnings[0]


@pytest.mark.parametrize("read_only", [True, False])
async def test_only_read_only_calls_run_together_and_results_keep_their_order(
    kit, ollama, log, tmp_path, read_only
):
    stack = await kit(tools={"wait_for": {"read_only": read_only}})
    ollama.will_say(calls("wait_for", path=str(tmp_path / "go")) + calls("add", a=1, b=2), "Done.")
    running = asyncio.create_task(stack.client.run("Both."))

    await until(lambda: len(calls_in(log)) == 1 + read_only)
    (run,) = (await stack.client.runs(with_steps=True)).runs
    (tmp_path / "go").touch()
    await running

    assert sum(step.kind == "tool_call" for step in run.steps) == 1 + read_only
    assert [message["content"] for message in ollama.requests[1].body["messages"][2:]] == [
        "It is there.",
        "3",
    ]


async def test_an_answer_can_be_bound_to_a_schema(kit, ollama):
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
    ollama.will_say(calls("add", a=2, b=3), "It is 5.", says({"sum": 5}))

    run = await (await kit()).client.run("Add.", output_schema=schema)

    assert (json.loads(run.output), ollama.requests[2].body["format"]) == ({"sum": 5}, schema)


async def test_a_turn_that_breaks_off_is_reset_and_made_again(start, ollama):
    ollama.token_seconds = 0.02
    ollama.will_say(breaks_after("Once upon"), "Twice.")

    events = [event async for event in (await start()).client.stream_run("Tell.")]

    assert "".join("|" if event.reset else event.delta or "" for event in events) == "Once upon|Twice."


async def test_a_call_waits_for_approval_across_a_restart(kit, ollama, log):
    stack = await kit()
    ollama.will_say(calls("erase"), "Erased.")
    run = await stack.client.run("Erase.")
    await stack.restart()
    assert (run.status, calls_in(log)) == ("waiting", [])

    await stack.client.approve(run.id, run.approval_request.call.id)

    assert [event async for event in stack.client.watch_run(run.id)][-1].step.end.output == "Erased."
    assert calls_in(log) == [("erase", {})]


async def test_a_run_stops_at_its_limit_of_steps(kit, ollama):
    ollama.will_say(calls("add", a=1, b=1))

    run = await (await kit()).client.run("Add.", max_steps=2)

    assert (run.status, run.error.code, len(ollama.requests)) == ("failed", "resource_exhausted", 1)
