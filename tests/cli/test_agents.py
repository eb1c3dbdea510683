"""Agents from the command line."""

from pathlib import Path

import pytest
import yaml

from corral.cli.agent_file import as_yaml, fields_of, read_agents
from corral.client import CorralError
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls

ROOT = Path(__file__).parents[2]


async def test_the_example_agents_work(start, ollama):
    client = (await start(skills=[str(ROOT / "deploy/skills")])).client
    await client.add_document("handbook", "leave.md", "Everyone has 28 days of leave.")
    for path in (ROOT / "deploy/agents").iterdir():
        ((name, settings),) = read_agents(path, None).items()
        await client.put_agent(name, **settings.model_dump(exclude={"name"}))
    verdict = '{"evidence": "disk full", "impact": "unknown", "severity": "SEV3", "next_step": "File it."}'
    ollama.will_say(calls("search_knowledge", question="leave"), "28 days.")
    ollama.will_say(calls("load_skill", name="incident-triage"), verdict)

    answer = await client.run("How much leave do I have?", agent="handbook")
    triaged = await client.run("It fails.", agent="triage", files=[{"name": "a.log", "text": "disk full"}])

    assert (answer.sources, answer.warnings) == (["handbook/leave.md"], [])
    assert (triaged.output, triaged.warnings) == (verdict, [])


def test_a_file_holds_one_agent_or_a_block_of_them(tmp_path):
    def names(text, name=None):
        (tmp_path / "mine.yaml").write_text(text)
        return list(read_agents(tmp_path / "mine.yaml", name))

    assert [names("tools: []"), names("name: a\nagents: [b]"), names("name: a", "b")] == [
        ["mine"],
        ["a"],
        ["b"],
    ]
    assert names("agents: {boss: {agents: [worker, theirs]}, worker: {}}") == ["worker", "boss"]
    for text, words in [
        ("# to do", "is empty"),
        ("tools:\n  # - add", "`tools` has no value"),
        ("instruction: Hi.", "did you mean 'instructions'"),
        ("agents: {a: {agents: [b]}, b: {agents: [a]}}", "a cycle"),
    ]:
        with pytest.raises(CorralError, match=words):
            names(text)


def test_a_file_whose_name_cannot_be_an_agents_needs_another(tmp_path):
    (path := tmp_path / "My Agent.yml").write_text("tools: []")

    with pytest.raises(CorralError, match=r"named after the file.*set --name"):
        read_agents(path, None)
    assert list(read_agents(path, "mine")) == ["mine"]


async def test_a_file_of_several_agents_is_stored_whole_or_not_at_all(start, corral, tmp_path):
    stack = await start()
    corral.env["CORRAL_URL"] = stack.url

    async def put(tool):
        (tmp_path / "all.yaml").write_text(f"agents: {{a: {{}}, b: {{agents: [a], tools: [{tool}]}}}}")
        outcome = await corral("agents", "put", "all.yaml")
        return outcome.code, [(each.name, each.agents) for each in (await stack.client.agents()).agents]

    assert await put("nope") == (1, [])
    assert await put("calculate") == (0, [("a", None), ("b", ["a"])])


def test_what_is_shown_can_be_put_again(tmp_path):
    agent = read_agents(ROOT / "deploy/agents/triage.yaml", None)["triage"]
    (tmp_path / "copy.yaml").write_text(text := as_yaml("triage", agent))

    assert fields_of(read_agents(tmp_path / "copy.yaml", None)["triage"]) == fields_of(agent)
    assert "instructions: |\n" in text


async def test_eval_compares_a_teams_versions_on_a_suites_own_servers(start, corral, ollama, tmp_path):
    stack = await start()
    corral.env["CORRAL_URL"] = stack.url
    await stack.client.put_agent("worker")
    await stack.client.put_agent("boss", tools=[])
    await stack.client.put_agent("boss", tools=[], agents=["worker"])
    task = {
        "id": "sum",
        "input": "Add 2 and 3.",
        "answer": {"has": 5},
        "calls": {"include": [{"tool": "add"}]},
    }
    suite = {
        "mcpServers": {"kit": mcp_server("add")},
        "agents": {"worker": {"tools": ["add"]}},
        "tasks": [task],
    }
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    ollama.will_say("It is 6.", calls("worker", input="2 + 3"), calls("add", a=2, b=3), "5", "It is 5.")

    outcome = await corral("eval", "suite.yaml", "--agent", "boss@1", "--agent", "boss")

    assert "boss against boss@1: 0 of 1 solved before, 1 now" in outcome.stdout, outcome.stderr
