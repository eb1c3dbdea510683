"""Follows each walk-through as it is written, with the real command in front of fake hosts."""

import re
import subprocess

import pytest
import yaml

from scripts.parts.programs import program
from tests.docs.pages import ROOT, Reader, blocks_of, sections_of
from tests.fakes.llama_cpp import FakeLlamaCpp
from tests.fakes.ollama import calls, embedding_model
from tests.fakes.vllm import FakeVllm


def uses_its_tools(body):
    """A model that calls the tool that suits the walk-through's question, and repeats the result."""
    last, offered = body["messages"][-1], {each["function"]["name"] for each in body.get("tools", ())}
    question = last["content"]
    if last["role"] == "tool":
        return question
    order = {"number": "".join(re.findall(r"A-\d+", question))}
    for word, tool, arguments in [
        ("Tokyo", "current_time", {"timezone": "Asia/Tokyo"}),
        ("status", "shop", {"input": question}),
        ("status", "get_order", order),
        ("Cancel", "cancel_order", order),
        ("arrive", "delivery_day", order),
        ("return an order?", "search_knowledge", {"question": question}),
    ]:
        if word in question and tool in offered:
            return calls(tool, **arguments)
    return " ".join(message["content"] for message in body["messages"])


def missing(printed, *phrases):
    return [phrase for phrase in phrases if phrase not in printed]


async def test_five_lines_of_yaml_give_an_answer_in_a_chat_client(corral, ollama):
    ollama.reply = uses_its_tools
    reader = Reader("docs/first-agent.md", corral)
    await reader.follow(1)

    answer = await reader.follow(2)

    assert "Tokyo" in answer
    assert answer.strip() == ollama.requests[-1].body["messages"][-1]["content"]
    assert "in one sentence" in ollama.requests[-1].body["messages"][0]["content"]


def test_the_readme_shows_the_agent_that_the_walk_through_runs():
    def examples(page):
        blocks = blocks_of((ROOT / page).read_text())
        return [block.text for block in blocks if block.language in ("yaml", "python")]

    agent, chat = examples("README.md")

    assert [agent, chat] == examples("docs/first-agent.md")[:2]
    assert len(agent.splitlines()) == 5


@pytest.mark.real
@pytest.mark.timeout(300)
async def test_build_an_agent(corral, new_host):
    host = await new_host("qwen3:1.7b", reply=uses_its_tools, registry=[embedding_model("all-minilm")])
    corral.env["OLLAMA_HOST"] = host.url
    reader = Reader("docs/first-agent.md", corral)

    for step, phrases in {
        1: ["current_time", "Asia/Tokyo"],
        3: ["Order A-1042 is packed.", "corral runs approve"],
        4: ["1 passage, 1 embedded", "handbook/pages/returns.md", "within 30 days"],
        5: ["shop@2 against shop@1: 1 of 1 solved before, 1 now", "shop is at version 3"],
        6: ["Order A-1043 is shipped."],
        7: ["Order A-1043 arrives on Monday. []", "When will order"],
    }.items():
        printed = await reader.follow(step)
        assert missing(printed, *phrases) == [], printed


@pytest.mark.real
@pytest.mark.timeout(300)
async def test_put_a_fleet_behind_your_clients(corral, new_host):
    addresses = {
        "http://10.0.0.1:11434": (await new_host("qwen3:8b")).url,
        "http://10.0.0.2:8080": (await new_host("qwen3:8b", fake=FakeLlamaCpp)).url,
        "http://10.0.0.3:8000": (await new_host("qwen3:8b", fake=FakeVllm)).url,
    }
    reader = Reader("docs/fleet.md", corral, addresses)

    for step, phrases in {
        1: ["gpu-1", "gpu-2", "gpu-3", "qwen3:8b"],
        2: ["corral-host: gpu-", "corral-reason: ", "echo: Hello!"],
        3: ['"model":"qwen3:8b"', "echo: Hello!"],
        4: ["echo: Hello!", "the search page"],
        5: ["ann", "0% used"],
        6: ["gpu-1"],
    }.items():
        printed = await reader.follow(step)
        assert missing(printed, *phrases) == [], printed


@pytest.mark.real
def test_the_clusters_values_make_what_its_commands_name():
    page = "".join(sections_of("docs/cluster.md").values())
    values, made = "", []
    for block in blocks_of(page):
        if block.file == "my-values.yaml":
            values += block.text
            command = [program("helm"), "template", "corral", ROOT / "helm/corral", "--values", "-"]
            rendered = subprocess.run(command, input=values, capture_output=True, text=True)
            assert rendered.returncode == 0, rendered.stderr
            objects = filter(None, yaml.safe_load_all(rendered.stdout))
            made.append({(each["kind"], each["metadata"]["name"]): each for each in objects})
    trial, production = made

    assert "admin-key" in trial["Secret", "corral"]["data"]
    assert trial["Service", "corral-edge"]["spec"]["ports"][0]["port"] == 8080
    assert {kind for kind, _ in production.keys() - trial.keys()} >= {"Ingress", "ServiceMonitor"}
    assert ("StatefulSet", "corral-postgres") in trial.keys() - production.keys()
