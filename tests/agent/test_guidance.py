"""What a small model is offered at each step."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.agent.records import Call, ModelTraits, Result, Said, Tool
from corral.agent.rounds import Asked, Exchange
from corral.agent.turn.asking import next_ask
from corral.agent.turn.guided import wording
from corral.agent.turn.judging import judge
from corral.agent.turn.state import Ask, Reply, Turn
from corral.common.config.agent import AgentConfig
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, says


def tool(name, description, read_only=True, /, **types):
    schema = {
        "type": "object",
        "properties": {k: {"type": t} for k, t in types.items()},
        "required": list(types),
    }
    return Tool(name=name, description=description, parameters=schema, read_only=read_only)


TOOLS = (
    tool("find_boat", "Find a boat's id.", name="string"),
    tool("get_boat", "Get a boat's length and harbour.", boat_id="string"),
    tool("get_harbour", "Get a harbour's depth.", harbour="string"),
    tool("rename_boat", "Rename a boat.", False, boat_id="string", title="string"),
    tool("delete_boat", "Delete a boat.", False, boat_id="string"),
)
FOUND = ("find_boat", {"name": "Grey Gull"}, '{"boat_id": "B-7"}')
DETAILS = ("get_boat", {"boat_id": "B-7"}, '{"length": 12, "harbour": "Skarn"}')


def turn_after(request, *done, tools=TOOLS, **fields):
    pairs = tuple(
        (Call(id=str(n), name=name, arguments=arguments), Result(call_id=str(n), name=name, text=text))
        for n, (name, arguments, text) in enumerate(done)
    )
    rounds = (Asked((0, 0), request), *(Exchange((0, n), "", (pair,)) for n, pair in enumerate(pairs, 1)))
    model = ModelTraits(name="tiny", num_ctx=4096, guided=True)
    fields.setdefault("asides", (Said(purpose="gate", raw="Unknown"),))
    return Turn(model, AgentConfig(), "", rounds, tools, tools, pairs, **fields)


def choices(turn):
    """Each tool on offer with its arguments' values, and `answer` if the model may give one."""
    ask, offered = next_ask(turn), {}
    for option in (each["properties"] for each in ask.body.get("format", {}).get("anyOf", [])):
        arguments = option.get("arguments", {}).get("properties", {})
        offered[option.get("tool", {"const": "answer"})["const"]] = [
            each.get("enum") for each in arguments.values()
        ]
    return offered or ask.expecting


def prompt(turn):
    return next_ask(turn).body["messages"][-1]["content"]


def test_a_chain_is_followed_with_no_invented_argument():
    request = "What is the depth where Grey Gull lies?"

    assert "get_boat" not in choices(turn_after(request))
    assert choices(turn_after(request, FOUND))["get_boat"] == [["B-7"]]
    assert choices(turn_after(request, FOUND, DETAILS)) == {"get_harbour": [["Skarn"]]}
    assert (
        choices(turn_after(request, FOUND, DETAILS, ("get_harbour", {"harbour": "Skarn"}, "9 m"))) == "prose"
    )


def test_the_only_possible_call_needs_no_model():
    ask = next_ask(turn_after("What is the length of boat B-7?"))
    assert ask.foregone == Call(name="get_boat", arguments={"boat_id": "B-7"})


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("At 15:20.", ""),
        ("At 3:20 PM on the 26th.", ""),
        ("On December 26.", ""),
        ("At 14:05.", "unfounded"),
    ],
)
def test_a_timestamp_may_be_told_as_people_say_it(answer, fault):
    found = ("get_harbour", {"harbour": "Skarn"}, '{"high_tide": "2026-12-26T15:20:23+09:00"}')
    turn = turn_after("When is high tide in Skarn?", found, tools=TOOLS[2:3])

    assert judge(turn, next_ask(turn), Reply(answer)).fault == fault


@pytest.mark.parametrize(
    ("tide", "fact", "penalty"),
    [
        ("2026-12-26T15:20:23+09:00", "3:20 PM on December 26, 2026 (UTC+09:00)", 1),
        ("at dusk", "at dusk", 1.1),
    ],
)
def test_a_time_is_given_in_words_and_may_be_copied(tide, fact, penalty):
    found = ("get_harbour", {"harbour": "Skarn"}, f'{{"high_tide": "{tide}"}}')

    body = next_ask(turn_after("When is high tide in Skarn?", found, tools=TOOLS[2:3])).body

    assert (fact in body["messages"][-1]["content"], body["options"]["repeat_penalty"]) == (True, penalty)


@pytest.mark.parametrize(
    ("answer", "fault"), [("It is B-9.", ""), ("See its LOA.", ""), ("It is B-8.", "unfounded")]
)
def test_an_argument_and_a_word_of_a_key_are_not_inventions(answer, fault):
    turn = turn_after("How big is B-7?", ("get_boat", {"boat_id": "B-9"}, '{"loaMetres": 12}'))

    assert judge(turn, Ask({}, "prose"), Reply(answer)).fault == fault


def test_a_name_is_followed_before_a_category():
    by_hull = tool("list_boats", "List the boats with a hull.", hull="string")
    by_hull.parameters["properties"]["hull"]["enum"] = ["wood", "steel"]
    found = ("get_boat", {"boat_id": "B-7"}, '{"hull": "wood", "harbour": "Skarn"}')
    turn = turn_after("Which county is B-7 in?", found, tools=(*TOOLS, by_hull))

    assert choices(turn) == {"get_harbour": [["Skarn"]]}


@pytest.mark.parametrize(
    ("request_", "offered"), [("Put 25 litres in the tender.", False), ("Put 9 litres in 25.", True)]
)
def test_a_number_is_offered_as_text_only_if_no_amount_needs_it(request_, offered):
    refuel = tool("refuel", "Refuel a vessel.", False, vessel="string", litres="integer")
    vessels, _ = choices(turn_after(request_, tools=(refuel,)))["refuel"]

    assert ("25" in vessels) is offered


def test_a_failed_call_leaves_the_prompt_unless_nothing_else_was_found():
    failed = ("get_harbour", {"harbour": "Grey Gull"}, "Sorry, no such harbour.")
    request = "How deep is it for Grey Gull?"

    assert "Sorry" not in prompt(turn_after(request, failed))
    assert "Sorry" in prompt(turn_after(request, failed, out_of_rounds=True))


def test_a_failure_that_says_how_to_succeed_is_followed():
    renamed = ("get_boat", {"boat_id": "B-7"}, "Error: B-7 is now B-9.")
    busy = ("get_boat", {"boat_id": "B-7"}, "The register timed out.")

    assert choices(turn_after("How big is B-7?", renamed)) == {"get_boat": [["B-9"]]}
    assert choices(turn_after("How big is B-7?", busy)) == {"get_boat": [["B-7"]]}


@pytest.mark.parametrize(
    ("raw", "confidence", "answers"), [("Oslo", 0.9, True), ("Oslo", 0.1, False), ("No", 0.9, False)]
)
def test_a_model_that_is_sure_needs_no_tool(raw, confidence, answers):
    turn = turn_after("What is the capital of Norway?", asides=())

    assert next_ask(turn).purpose == "gate"
    sure = replace(turn, asides=(Said(purpose="gate", raw=raw, confidence=confidence),))
    assert (choices(sure) == "prose") is answers


def test_an_action_is_offered_only_when_asked_for_never_forced_and_only_once():
    assert not {"rename_boat", "delete_boat"} & set(choices(turn_after("Who owns B-7?")))
    assert set(choices(turn_after("Rename B-7 to Tern."))) == {"rename_boat", "answer"}
    assert set(choices(turn_after("Please scrap boat B-7."))) >= {"delete_boat", "answer"}
    assert (
        choices(turn_after("Rename B-7 to Tern.", ("rename_boat", {"boat_id": "B-7", "title": "Tern"}, "OK")))
        == "prose"
    )


def test_a_failed_action_is_not_followed_by_another_kind():
    failed = ("rename_boat", {"boat_id": "B-7", "title": "Tern"}, "Error: that failed.")
    assert "delete_boat" not in choices(turn_after("Rename B-7 to Tern, and drop me a line.", failed))


def test_the_skill_that_suits_the_request_is_loaded_first():
    loader = tool("load_skill", "Load a skill.", name="string").model_copy(update={"keep_results": True})
    skills = (("haiku", "Writes a short poem."), ("minutes", "Writes up a meeting."))

    assert choices(turn_after("Write a poem.", tools=(loader,), skills=skills)) == {"load_skill": [["haiku"]]}


WORDS = st.sampled_from(
    ["Grey Gull", "B-7", "12", "delete", "how", '{"boat_id":', '"', "[", "}", ":", "\n", "é", "1e999"]
)
TEXTS = st.lists(WORDS | st.text(max_size=4), max_size=8).map(" ".join)


@settings(max_examples=150)
@given(TEXTS, st.lists(st.tuples(st.sampled_from([FOUND, DETAILS]), TEXTS), max_size=3), st.booleans())
def test_only_read_only_tools_are_ever_the_only_way_on(request, done, marked):
    tools = TOOLS if marked else tuple(each.model_copy(update={"read_only": False}) for each in TOOLS)
    offered = choices(turn_after(request, *((*call[:2], text) for call, text in done), tools=tools))

    if isinstance(offered, dict) and "answer" not in offered:
        assert all(each.read_only for each in tools if each.name in offered)


@pytest.mark.parametrize(
    "text", ["[" * 3000, "[" * 400 + "]" * 400, "a" * 200_000, "A " * 100_000, "9" * 5000, "x: y\n" * 40_000]
)
def test_odd_requests_and_results_do_no_harm(text):
    assert next_ask(turn_after(text, (*FOUND[:2], text))).body["messages"]


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error: no", True),
        ("Boat not found.", True),
        ('{"matches": []}', True),
        ("Nobel Quay", False),
        ("12", False),
    ],
)
def test_failures_in_ordinary_text(text, failed):
    assert wording.has_failed(Result(call_id="", name="", text=text)) is failed


@pytest.mark.parametrize(
    ("size", "capabilities", "guidance", "guided"),
    [
        ("1.7B", ("tools",), None, True),
        ("1.7B", ("tools", "thinking"), None, False),
        ("9B", ("tools",), None, False),
        ("9B", ("tools",), "full", True),
        ("1.7B", ("tools",), "none", False),
    ],
)
async def test_guidance_follows_size_capabilities_and_the_profile(
    start, ollama, tmp_path, size, capabilities, guidance, guided
):
    ollama.add_model(Model("small", ("completion", *capabilities), parameter_size=size))
    servers = {"kit": mcp_server("add", log=tmp_path / "calls")}
    stack = await start(mcpServers=servers, models={"profiles": {"small": {"guidance": guidance}}})
    ollama.hook = lambda request: "Unknown" if request.body.get("logprobs") else None
    ollama.will_say(says({"tool": "add", "arguments": {"a": 2, "b": 3}}), "It is 5.")

    run = await stack.client.run("Add 2 and 3.")

    assert (run.output, calls_in(tmp_path / "calls")) == ("It is 5.", [("add", {"a": 2, "b": 3})])
    assert any("tools" in request.body for request in ollama.requests) is not guided


FILE_TOOLS = (
    tool("read_file", "Read a text file.", path="string"),
    tool("list_files", "List the files in a folder.", path="string"),
    tool("write_file", "Write a text file.", False, path="string", content="string"),
    tool("fetch_url", "Fetch a web page.", url="string"),
)


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("Read notes/a.md aloud.", {"read_file": [["notes/a.md"]]}),
        ("What does https://wiki.example/a say?", {"fetch_url": [["https://wiki.example/a"]]}),
        ("How many days of leave do I have?", "prose"),
        ("Write my weekly update.", "prose"),
    ],
)
def test_a_path_or_an_address_is_never_made_up(text, offered):
    assert choices(turn_after(text, tools=FILE_TOOLS)) == offered


def test_a_file_that_was_only_listed_may_be_read_but_not_written():
    listed = ("list_files", {"path": "."}, "leave.md")

    assert choices(turn_after("Read the file about leave.", listed, tools=FILE_TOOLS))["read_file"] == [
        ["leave.md"]
    ]
    assert "write_file" not in choices(turn_after("Write my weekly update.", listed, tools=FILE_TOOLS))


def test_a_tool_that_the_input_calls_for_comes_first():
    sums = tool("calculate", "Work it out.", expression="string").model_copy(update={"called_for": True})

    assert list(choices(turn_after("What is 1234 * 5678?", tools=(*TOOLS, sums), asides=()))) == [
        "calculate",
        "answer",
    ]


def test_a_preloaded_skill_is_followed_without_trying_tools():
    assert choices(turn_after("Shipped the importer for Skarn.", has_skill=True)) == "prose"


async def test_among_many_tools_an_id_is_tried_on_each_look_up_and_on_no_action(start, ollama):
    def command(answer, **settings):
        takes = {"properties": {"record_id": {"type": "string"}}, "required": ["record_id"]}
        return {
            "description": "Get a record.",
            "parameters": takes,
            "command": "echo",
            "args": [answer],
        } | settings

    commands = {f"get_{number}": command("Not found.", read_only=True) for number in range(12)}
    commands |= {"get_last": command("colour: Green", read_only=True), "poke": command("Not found.")}
    stack = await start(
        commands=commands, agent={"max_tools": 4}, models={"profiles": {"small": {"guidance": "full"}}}
    )
    ollama.will_say(says({"tool": "get_0", "arguments": {"record_id": "QX-41"}}), "It is Green.")

    run = await stack.client.run("What colour is QX-41?")

    called = [step.tool_call.call.name for step in run.steps if step.tool_call]
    assert called == list(commands)[:-1]
    assert (run.output, run.warnings, len(ollama.requests)) == ("It is Green.", [], 2)


def test_an_action_that_failed_is_not_tried_on_whatever_was_listed():
    tools = (
        *TOOLS,
        tool("list_boats", "List the boats."),
        tool("launch_boat", "Launch a boat.", False, boat="string"),
    )
    failed = ("launch_boat", {"boat": "Grey Gull"}, "No such boat.")

    def offered(found):
        return choices(turn_after("Launch Grey Gull.", failed, found, tools=tools))

    assert "launch_boat" not in offered(("list_boats", {}, "There are two: Tern and Skua."))
    assert offered(("find_boat", {"name": "Grey Gull"}, "boat: Tern"))["launch_boat"] == [["Tern"]]
