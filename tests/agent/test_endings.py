"""An answer is held against the record, whatever the model."""

import pytest

from tests.fakes.ollama import Model, calls


def command(answer, read_only):
    return {"description": "A tool.", "command": "echo", "args": [answer], "read_only": read_only}


TOOLS = {"count": command("12 rooms", True), "book": command("Booked.", False)}


@pytest.fixture
async def stack(start):
    return await start(commands=TOOLS)


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        ("general", ["Hello!"]),
        ("general", ["That is 144."]),
        ("found", [calls("count"), "There are 12 rooms, so 24 beds."]),
        ("did", [calls("book"), "I have booked it."]),
    ],
)
async def test_a_good_answer_costs_one_short_call_and_streams_once(stack, ollama, kind, replies):
    ollama.will_say(*replies)
    ollama.kinds.append(kind)

    events = [event async for event in stack.client.stream_run("Go on.")]

    run = await stack.client.get_run(events[0].run_id)
    assert (run.output, run.warnings) == (replies[-1], [])
    assert ("".join(e.delta or "" for e in events), any(e.reset for e in events)) == (replies[-1], False)
    assert (len(ollama.requests), len(ollama.checks)) == (len(replies), 1)


@pytest.mark.parametrize(
    ("kind", "answer", "tool"),
    [
        ("did", "I have booked it.", "book"),
        ("found", "There are 40.", "count"),
        ("avoided", "Use the app.", "book"),
    ],
)
async def test_an_answer_that_no_call_bears_out_is_tried_again(stack, ollama, kind, answer, tool):
    ollama.will_say(answer, calls(tool), "Here you are.")
    ollama.kinds.append(kind)

    run = await stack.client.run("Go on.")

    assert (run.output, run.warnings) == ("Here you are.", [])
    assert [step.tool_call.call.name for step in run.steps if step.tool_call] == [tool]


@pytest.mark.parametrize(
    ("kind", "answer", "output"),
    [
        ("did", "I have booked it.", "I did not do that, and nothing was changed."),
        ("found", "There are 40.", "I could not find that out."),
        ("avoided", "Use the app.", "I did not do that: I used no tool.\n\nUse the app."),
    ],
)
async def test_if_that_fails_the_run_says_so(stack, ollama, kind, answer, output):
    ollama.will_say(answer, answer)
    ollama.kinds.extend([kind, kind])

    run = await stack.client.run("Go on.")

    assert (run.status, run.output, run.warnings) == ("succeeded", output, [output.partition("\n")[0]])


async def test_an_honest_refusal_is_passed_on_with_a_warning(stack, ollama):
    ollama.will_say("I cannot fly.")
    ollama.kinds.append("impossible")

    run = await stack.client.run("Fly.")

    assert (run.output, run.warnings) == ("I cannot fly.", ["The request was not carried out."])


@pytest.mark.parametrize(
    ("result", "key"),
    [
        ("[{'affected_rows': 0}]", "affected_rows"),
        ('{"acknowledged": true, "deletedCount": 0}', "deletedCount"),
        ('{"changes": 0, "unchanged": 4}', "changes"),
        ('{"modifiedCount": 0, "upsertedCount": 1}', None),
        ('{"id": 7, "deleted": false}', None),
        ('{"exit_code": 0, "balance": 0}', None),
    ],
)
async def test_a_write_that_counts_no_change_gets_a_warning(start, ollama, result, key):
    stack = await start(commands={"book": command(result, False)})
    ollama.will_say(calls("book"), "I have booked it.")
    ollama.kinds.append("did")

    run = await stack.client.run("Book it.")

    assert run.warnings == [f"book may have changed nothing: it says that `{key}` is 0."] * bool(key)
    assert [call.name for call in run.changes] == ["book"]


async def test_a_run_without_tools_is_not_checked(start, ollama):
    await (await start()).client.run("Hello.")

    assert (len(ollama.requests), ollama.checks) == (1, [])


@pytest.fixture
async def escalating(start, ollama):
    ollama.add_model(Model("large", ("completion", "tools")))
    return await start(commands=TOOLS, models={"profiles": {"small": {"escalate_to": "large"}}})


async def test_a_larger_model_takes_over_a_run_that_failed_and_changed_nothing(escalating, ollama):
    ollama.will_say("I have booked it.", "I have booked it.", calls("book"), "Booked.")
    ollama.kinds.extend(["did"] * 3)

    run = await escalating.client.run("Book it.", model="small")

    assert [request.body["model"].partition(":")[0] for request in ollama.requests] == ["small"] * 2 + [
        "large"
    ] * 2
    assert (run.output, run.model, [call.name for call in run.changes]) == (
        "Booked.",
        "large:latest",
        ["book"],
    )
    assert run.warnings == [
        "small:latest did not finish, so large:latest took over. "
        'It had said: "I did not do that, and nothing was changed."'
    ]


async def test_a_run_that_has_changed_something_is_not_handed_over(escalating, ollama):
    ollama.will_say(calls("book"), "There are 40.", "There are 40.")
    ollama.kinds.extend(["found"] * 2)

    run = await escalating.client.run("Book it, and count.", model="small")

    assert (run.model, run.warnings) == ("small:latest", ["I could not find that out."])


async def test_a_larger_model_that_is_missing_leaves_the_honest_ending(start, ollama):
    stack = await start(commands=TOOLS, models={"profiles": {"small": {"escalate_to": "absent"}}})
    ollama.will_say("I have booked it.", "I have booked it.")
    ollama.kinds.extend(["did"] * 2)

    run = await stack.client.run("Book it.", model="small")

    assert run.output == run.warnings[0] == "I did not do that, and nothing was changed."
    assert run.warnings[1].startswith("No larger model took over")
