"""An agent is a value: it is put, narrowed, versioned and remembered."""

import asyncio

import pytest

from corral.api.agents import AgentSettings, problem_below
from corral.api.rest.runs import RunRequest
from corral.api.tasks import TaskRequest
from corral.api.v1 import agent_pb2 as pb
from corral.client import Client, CorralError
from corral.client.run_options import RunOptions
from corral.common.config import Config
from corral.common.messages import message_of, read_message
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, calls, fails
from tests.fixtures.state import ending_of
from tests.fixtures.teams import teams_of

KIT = {"kit": mcp_server("add", "echo", "note", "erase")}
PLANET = {"type": "object", "properties": {"planet": {"type": "string"}}, "required": ["planet"]}


def offered(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", ())]


def system_of(request):
    return "".join(each["content"] for each in request.body["messages"] if each["role"] == "system")


def write_skill(folder, name, more=""):
    (folder / name).mkdir(parents=True)
    (folder / name / "SKILL.md").write_text(
        f"---\nname: {name}\ndescription: About {name}.\n{more}\n---\nDo {name}."
    )


def test_the_client_has_a_type_for_every_option_of_a_run():
    assert RunOptions.__annotations__.keys() == RunRequest.model_fields.keys() - {
        "input",
        "functions",
        "stream",
    }


def test_every_field_reaches_the_proto_and_comes_back():
    own = {"instructions": "i", "model": "m", "options": {"seed": 0}, "tools": [], "skills": ["s"]}
    own |= {"collections": ["c"], "agents": ["a"], "output_schema": PLANET, "limits": {"max_steps": 3}}
    task = own | dict.fromkeys(["input", "agent", "session", "skill", "user", "webhook", "prompt"], "x")
    task |= {"max_seconds": 1.5, "max_steps": 2, "max_tokens": 3, "metadata": {"k": "v"}, "images": ["AAAA"]}
    task |= {"prompt_arguments": {"k": "v"}, "files": [{"name": "a", "content": b"\0"}]}
    task |= {"functions": [{"name": "f"}], "messages": [{"role": "assistant", "calls": [{"name": "f"}]}]}

    for kind, message, fields in [
        (AgentSettings, pb.AgentSettings, own | {"description": "d"}),
        (TaskRequest, pb.Task, task),
    ]:
        assert fields.keys() == kind.model_fields.keys()
        assert read_message(kind, message_of(message, kind(**fields).model_dump())) == kind(**fields)


async def test_a_team_puts_an_agent_and_a_run_has_its_settings(start, ollama):
    client = (await start(mcpServers=KIT, agent={"system_prompt": "Be kind."})).client
    ollama.add_model(Model("big"))
    settings = {"instructions": "Be brief.", "model": "big", "tools": ["add", "calculate"]}
    await client.put_agent("sums", **settings, options={"temperature": 0.2, "top_k": 5})

    run = await client.run("Hi.", agent="sums", instructions="In French.", options={"top_k": 9})

    (request,) = ollama.requests
    assert (run.agent, run.agent_version, run.model, run.warnings) == ("sums", 1, "big:latest", [])
    assert (system_of(request), sorted(offered(request))) == (
        "Be kind.\n\nBe brief.\n\nIn French.",
        ["add", "calculate"],
    )
    assert {"temperature": 0.2, "top_k": 9}.items() <= request.body["options"].items()


async def test_a_request_narrows_and_never_widens(start, ollama):
    agents = {"clerk": {"tools": ["add", "e*"], "limits": {"max_steps": 1}}}
    stack = await start(mcpServers=KIT, agents=agents, teams=teams_of(red={"tools": ["add", "echo", "note"]}))
    async with Client(stack.url, api_key="red") as red:
        for narrowing in ({}, {"tools": ["*"]}, {"tools": ["echo"]}, {"tools": []}):
            await red.run("Hi.", agent="clerk", **narrowing)
        await red.run("Hi.", tools=["kit/n*"], instructions="No agent.")
        with pytest.raises(CorralError, match="the agent has no tool 'note'"):
            await red.run("Hi.", agent="clerk", tools=["note"])
        with pytest.raises(CorralError, match="there is no tool 'erase'"):
            await red.put_agent("mine", tools=["erase"])
        assert list(map(offered, ollama.requests)) == [
            ["add", "echo"],
            ["add", "echo"],
            ["echo"],
            [],
            ["note"],
        ]

        ollama.will_say(calls("add", a=1, b=2))
        assert "over 1 steps" in (await red.run("Add.", agent="clerk", max_steps=50)).error.message


async def test_another_teams_agent_is_not_found(start):
    stack = await start(teams=teams_of(red={}, blue={}), agents={"payroll": {"teams": ["red"]}, "all": {}})
    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        await red.put_agent("mine")
        for name in ("mine", "payroll", "mine@1", "payroll@1"):
            for attempt in (blue.get_agent(name), blue.run("Hi.", agent=name), blue.agent_versions(name)):
                with pytest.raises(CorralError, match="There is no agent") as refusal:
                    await attempt
                assert refusal.value.http_status == 404
        listed = [[agent.name for agent in (await team.agents()).agents] for team in (red, blue)]
        assert listed == [["all", "mine", "payroll"], ["all"]]


async def test_a_team_sees_only_those_versions_of_the_configs_agent_that_it_was_given(start):
    stack = await start(teams=teams_of(red={}, blue={}))
    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        for text, teams in [
            ("Red's secret.", {"teams": ["red"]}),
            ("Shared.", {"teams": ["red"]}),
            ("Shared.", {}),
            ("New.", {}),
        ]:
            stack.reconfigure(agents={"desk": {"instructions": text, **teams}})
            await red.agents()

        seen = [
            [each.version for each in (await team.agent_versions("desk")).versions] for team in (red, blue)
        ]

        assert seen == [[3, 2, 1], [3, 2]]
        for attempt in (blue.get_agent("desk@1"), blue.run("Hi.", agent="desk@1")):
            with pytest.raises(CorralError, match="has no version 1"):
                await attempt


async def test_each_change_makes_a_version_and_a_team_can_go_back(start, ollama, database_url):
    stack = await start(database=database_url, agents={"theirs": {"instructions": "A."}})
    client = stack.client
    versions = [(await client.put_agent("a", instructions=text)).version for text in ("One.", "Two.", "Two.")]
    read = (await stack.http.get("/v1/agents/a")).json()
    await stack.http.put("/v1/agents/a", json=read | {"description": "Edited."})

    restored = await client.restore_agent("a", 1)
    await client.run("Hi.", agent="a@2")

    assert (versions, restored.version, restored.instructions) == ([1, 2, 2], 4, "One.")
    page = await client.agent_versions("a", page_size=3)
    rest = await client.agent_versions("a", page_token=page.next_page_token)
    assert [each.version for each in page.versions + rest.versions] == [4, 3, 2, 1]
    assert (page.versions[1].description, system_of(ollama.requests[0])) == ("Edited.", "Two.")
    await client.delete_agent("a")
    assert [each.name for each in (await client.agents()).agents] == ["theirs"]
    assert (await client.put_agent("a")).version == 5

    stack.reconfigure(agents={"theirs": {"instructions": "B."}})
    assert [each.instructions for each in (await client.agent_versions("theirs")).versions] == ["B.", "A."]
    for change in (client.put_agent("theirs"), client.delete_agent("theirs")):
        with pytest.raises(CorralError, match="is in the config"):
            await change


async def test_a_run_keeps_its_version_over_an_edit_and_a_restart(start, ollama):
    stack = await start(mcpServers=KIT)
    await stack.client.put_agent("a", instructions="Old.", tools=["erase"])
    ollama.will_say(calls("erase"))
    first = await stack.client.run("Erase.", agent="a", session="s")
    queued = await stack.client.run("Hi.", session="s", background=True)

    await stack.client.put_agent("a", instructions="New.", tools=[])
    await stack.restart()
    await stack.client.approve(first.id, first.approval_request.call.id)
    await ending_of(stack.client, queued.id)

    assert {(system_of(each), *offered(each)) for each in ollama.requests} == {("Old.", "erase")}
    assert (await stack.client.run("Hi.", session="s")).agent_version == 2


async def test_a_session_remembers_its_agent_model_and_skill(start, ollama, tmp_path):
    write_skill(tmp_path / "skills", "rhyme")
    stack = await start(skills=["skills"], models={"default": "small"}, agents={"a": {}, "b": {}})
    client = stack.client
    ollama.add_model(Model("big"))

    async def used(**named):
        run = await client.run("Hi.", session="s", **named)
        return run.agent, run.model, "Do rhyme." in system_of(ollama.requests[-1])

    assert await used(agent="a", model="big", skill="rhyme") == await used() == ("a", "big:latest", True)
    with pytest.raises(CorralError, match="no skill 'rime'"):
        await used(skill="rime")
    assert await used(skill="auto") == ("a", "big:latest", False)
    assert (await client.get_session("s")).model == "big"
    assert await used(agent="b") == ("b", "small:latest", False)
    assert await used(agent="auto") == ("", "small:latest", False)
    await client.run("Hi.", session="t", model="big")
    assert (await client.run("Hi.", session="t", agent="auto")).model == "big:latest"


async def test_a_category_and_a_schedule_name_an_agent(start, ollama):
    router = {"categories": {"sky": {"keywords": ["planet"], "agent": "astronomer"}}}
    agents = {"astronomer": {"model": "big", "output_schema": PLANET, "tools": []}, "plain": {}}
    client = (await start(router=router, agents=agents, models={"default": "small"})).client
    ollama.add_model(Model("big"))
    ollama.will_say('{"planet": "Mars"}', "Mars.", '{"planet": "Venus"}')

    routed = await client.run("Name a planet.")
    named = await client.run("Name a planet.", agent="plain")
    schedule = await client.put_schedule(
        "s", "Hi.", cron="@yearly", agent="plain", output_schema=PLANET, user="u"
    )
    ending = await ending_of(client, (await client.run_schedule("s")).id)

    assert (routed.agent, routed.model, ollama.requests[0].body["format"]) == (
        "astronomer",
        "big:latest",
        PLANET,
    )
    assert [run.id for run in (await client.runs(agent="astronomer")).runs] == [routed.id]
    assert (named.agent, named.output, ending.output) == ("plain", "Mars.", '{"planet": "Venus"}')
    assert (schedule.settings.agent, schedule.settings.output_schema) == ("plain", PLANET)


async def test_an_agent_reaches_only_its_skills_and_collections(start, ollama, tmp_path):
    for name in ("open", "closed"):
        write_skill(tmp_path / "skills", name)
    client = (await start(skills=["skills"])).client
    for name in ("open", "closed"):
        await client.add_document(name, "a.md", f"The password is {name}.")
    await client.put_agent("a", tools=[], skills=["open"], collections=["open"])
    ollama.will_say(
        calls("search_knowledge", question="password")
        + calls("search_knowledge", question="password", collection="closed")
        + calls("load_skill", name="closed"),
        "Done.",
    )

    run = await client.run("What is the password?", agent="a")

    assert [step.tool_result.is_error for step in run.steps if step.tool_result] == [False, True, True]
    assert (run.sources, "closed" in str(ollama.requests[0].body)) == (["open/a.md"], False)
    with pytest.raises(CorralError, match="not among the `skills`"):
        await client.run("Hi.", agent="a", skill="closed")


@pytest.mark.parametrize(
    "written",
    [
        "add mcp__kit__echo Bash(git add:*)",
        "[add, kit/echo, 'Bash(git add:*)']",
        "\n  - add  # sums\n  - ec*\n  - Bash(git add:*)",
    ],
)
async def test_a_skills_allowed_tools_are_all_that_its_run_has(start, ollama, tmp_path, written):
    write_skill(tmp_path / "skills", "sums", f"allowed-tools: {written}")
    log = tmp_path / "calls"
    client = (
        await start(skills=["skills"], mcpServers={"kit": mcp_server("add", "echo", "note", log=log)})
    ).client
    ollama.will_say("Hello.", calls("load_skill", name="sums") + calls("note", text="x"), "Done.")

    preloaded = await client.run("Hi.", skill="sums")
    await client.run("Hi.")

    assert [set(offered(each)) - {"load_skill"} for each in ollama.requests] == [
        {"add", "echo"},
        {"add", "echo", "note"},
        {"add", "echo"},
    ]
    assert (calls_in(log), preloaded.warnings) == (
        [],
        ["The skill sums allows tools that the run lacks: Bash(git add:*)."],
    )


async def test_an_agent_that_hides_a_tool_of_its_name_is_warned_of(start):
    client = (await start(mcpServers=KIT)).client
    await client.put_agent("add")

    run = await client.run("Hi.", agents=["add"])

    assert run.warnings == [
        "The agent 'add' has the name of a tool, which the run goes without; rename the agent."
    ]


async def test_bad_input_gets_one_line_and_changes_nothing(start):
    stack = await start(mcpServers=KIT)
    client, http = stack.client, stack.http
    await client.put_agent("b")
    before = await client.put_agent("a", agents=["b"])
    cases = [
        ("PUT /v1/agents/a", {"tools": ["ad"]}, 400, "no tool 'ad'"),
        ("PUT /v1/agents/a", {"tool": ["add"]}, 400, "did you mean 'tools'"),
        ("PUT /v1/agents/a", {"skills": ["x"]}, 400, "no skill 'x'"),
        ("PUT /v1/agents/a", {"collections": ["x"]}, 400, "no collection 'x'"),
        ("PUT /v1/agents/a", {"agents": ["x"]}, 400, "names the agent 'x'"),
        ("PUT /v1/agents/b", {"agents": ["a"]}, 400, "cycle (b > a > b)"),
        ("PUT /v1/agents/a", {"output_schema": {"type": "thing"}}, 400, "not a JSON Schema"),
        ("PUT /v1/agents/a", {"options": {"num_ctx": 99}}, 400, "unknown key 'num_ctx'"),
        ("PUT /v1/agents/a", {"model": "nope"}, 404, "nope"),
        ("PUT /v1/agents/a", {"instructions": "x" * 64_000}, 413, "64,000 characters"),
        ("PUT /v1/agents/search_knowledge", {}, 400, "one of corral's tools"),
        ("POST /v1/runs", {"model": "agent/a"}, 400, "'a' is an agent, not a model"),
        ("POST /v1/runs", {"images": ["JVBERi0xLjcK"]}, 400, "not PNG, JPEG"),
        ("PUT /v1/agents/a b", {}, 400, "an agent's name"),
        ("POST /v1/agents/a/check", {"tools": ["ad"]}, 400, "no tool 'ad'"),
        ("GET /v1/runs?agent=a@1", None, 400, "name alone"),
        ("DELETE /v1/agents/b", None, 409, "'a' hands tasks to 'b'"),
        ("POST /v1/agents/a/restore", {"version": 7}, 404, "no version 7"),
        ("POST /v1/runs", {"agent": "b", "agents": ["a"]}, 400, "can only narrow"),
        ("POST /v1/runs", {"functions": [{"name": "f", "parameters": {"type": 3}}]}, 400, "parameters of f"),
        ("POST /v1/runs", {"functions": [{"name": "f"}] * 2}, 400, "Two functions"),
        ("POST /v1/runs", {"images": ["http://example.org/a.png"]}, 400, "the image itself"),
        ("POST /v1/runs", {"files": [{"name": "a.txt", "text": "x" * 5_000_001}]}, 413, "a.txt"),
        ("POST /v1/runs", {"files": [{"name": "a.exe", "content": "AP8A"}]}, 400, "a.exe is not UTF-8 text"),
        ("POST /v1/runs", {"files": [{"name": "a.pdf", "content": "eA=="}]}, 400, "a.pdf cannot be read"),
        ("POST /v1/runs", {"webhook": "x", "background": True}, 400, "no webhook 'x'"),
        ("POST /v1/runs", {"messages": [{"role": "user"}]}, 400, "one or the other"),
        (
            "POST /v1/runs",
            {"messages": [{"role": "user", "text": "x" * 10**5}] * 11, "session": None},
            413,
            "oldest",
        ),
    ]

    async def refused(route, body, status, words):
        method, path = route.split(maxsplit=1)
        body = {"input": "Hi.", "session": "s", **body} if path == "/v1/runs" else body
        reply = await http.request(method, path, json=body)
        message = reply.json()["error"]["message"]
        assert (reply.status_code, words in message, "\n" in message) == (status, True, False), message

    await asyncio.gather(*(refused(*case) for case in cases))

    assert ((await client.runs()).runs, (await client.sessions()).sessions) == ([], [])
    assert [(each.name, each.version) for each in (await client.agents()).agents] == [("a", 1), ("b", 1)]
    assert await client.get_agent("a") == before


@pytest.mark.parametrize(
    ("below", "words"),
    [
        ({"a": ["b", "c"], "b": ["c"], "c": []}, ""),
        ({"a": ["a"]}, "cycle (a > a)"),
        ({"a": ["b"], "b": ["c"], "c": ["b"]}, "cycle (a > b > c > b)"),
        ({"a": ["d", "b"], "b": ["c"], "c": ["d"], "d": ["e"], "e": []}, "deep (a > b > c > d > e)"),
    ],
)
def test_agents_form_no_cycle_and_have_a_bounded_depth(below, words):
    problem = problem_below("a", below.get)
    assert (words in problem, bool(problem)) == (True, bool(words))
    if words:
        with pytest.raises(ValueError, match=r"agents\.a: the agents"):
            Config(agents={name: {"agents": each} for name, each in below.items()})


async def test_a_change_may_not_make_an_agent_above_it_too_deep(start):
    client = (await start()).client
    for name, below in [("e", []), ("d", []), ("c", ["d"]), ("b", ["c"]), ("a", ["b"])]:
        await client.put_agent(name, agents=below)

    with pytest.raises(CorralError, match="a > b > c > d > e"):
        await client.put_agent("d", agents=["e"])


async def test_the_next_model_of_an_alias_takes_over_when_no_host_can_serve_the_first(start, ollama):
    ollama.add_model(Model("large"))
    stack = await start(models={"aliases": {"chat": ["large", "small"]}}, agents={"a": {"model": "chat"}})
    ollama.reply = lambda body: (
        fails(500, "model requires more system memory") if "large" in body["model"] else "Hello."
    )

    run = await stack.client.run("Hi.", agent="a")

    assert (run.output, run.warnings) == (
        "Hello.",
        ["large:latest could not be served, so small:latest took over."],
    )
