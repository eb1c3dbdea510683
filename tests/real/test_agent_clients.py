"""Clients that know nothing of corral use an agent, and the agent uses a real MCP server."""

import re
import sys
from pathlib import Path

import mcp
import ollama as official
import openai
import pytest
import yaml

from scripts.parts.programs import program
from tests.fakes.ollama import calls
from tests.real.test_clients import TIME, output_of

pytestmark = pytest.mark.real

QUESTION = "What is the current time in the time zone Asia/Tokyo?"
ASKED = [{"role": "user", "content": QUESTION}]


def clock_on(model):
    return {"clock": {"description": "Tells the time.", "model": model, "tools": ["get_current_time"]}}


@pytest.fixture
async def scripted(start, ollama):
    def reply(body):
        last = body["messages"][-1]
        return last["content"] if last["role"] == "tool" else calls("get_current_time", timezone="Asia/Tokyo")

    ollama.reply = reply
    return await start(agents=clock_on("small"), mcpServers=TIME)


@pytest.fixture
async def with_a_model(start, real_ollama, real_chat_model):
    profile = {"num_ctx": 2048, "think": False, "options": {"temperature": 0, "num_predict": 80}}
    hosts, models = [{"name": "real", "url": real_ollama.url}], {"profiles": {real_chat_model: profile}}
    return await start(hosts=hosts, models=models, agents=clock_on(real_chat_model), mcpServers=TIME)


async def by_openai(url):
    client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
    chunks = await client.chat.completions.create(model="agent/clock", messages=ASKED, stream=True)
    return "".join([chunk.choices[0].delta.content async for chunk in chunks])


async def by_ollama(url):
    return (await official.AsyncClient(url).chat("agent/clock", ASKED)).message.content


async def by_mcp(url):
    async with mcp.Client(f"{url}/mcp") as client:
        return (await client.call_tool("clock", {"input": QUESTION})).content[0].text


CLIENTS = pytest.mark.parametrize("ask", [by_openai, by_ollama, by_mcp])


@CLIENTS
async def test_the_tools_result_reaches_the_client(scripted, ask):
    assert "12:04:05+09:00" in await ask(scripted.url)


@CLIENTS
async def test_a_real_model_answers_from_the_tool(with_a_model, ask):
    answer = await ask(with_a_model.url)

    [run] = (await with_a_model.client.runs(with_steps=True)).runs
    assert (answer.strip(), bool(answer)) == (run.output.strip(), True)
    assert "get_current_time" in {step.tool_result.name for step in run.steps if step.tool_result}


async def test_the_ollama_command_lists_shows_pulls_and_runs_an_agent(scripted, tmp_path):
    def command(*arguments):
        return output_of(program("ollama"), *arguments, OLLAMA_HOST=scripted.url, HOME=str(tmp_path))

    assert "agent/clock" in await command("list")
    assert "tools" in await command("show", "agent/clock")
    await command("pull", "small")
    assert "+09:00" in await command("run", "agent/clock", QUESTION)


async def test_the_examples_of_the_clients_page(start):
    page = (Path(__file__).parents[2] / "docs/reference/clients.md").read_text()
    stack = await start(**yaml.safe_load("".join(re.findall(r"(?s)```yaml\n(.*?)```", page))))
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", page)).replace("http://127.0.0.1:8080", stack.url)

    printed = await output_of(sys.executable, "-c", code)

    assert printed.splitlines() == ["echo: Hello!", "echo: Who am I?", "echo: What time is it in Tokyo?"]
