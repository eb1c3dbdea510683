"""Real clients and a real Ollama, with corral between them."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE

import ollama
import openai
import pydantic
import pytest

from scripts.parts.programs import program
from tests.edge.test_openai import ADD
from tests.fixtures.stack import until

pytestmark = pytest.mark.real

# The real time server with its clock stopped, so that a model gets the same prompt in every test run.
_STOPPED_CLOCK = """
import datetime, mcp_server_time.server

class Stopped(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.datetime(2026, 1, 15, 3, 4, 5, tzinfo=datetime.UTC).astimezone(tz)

mcp_server_time.server.datetime = Stopped
mcp_server_time.main()
"""
TIME = {"time": {"command": sys.executable, "args": ["-c", _STOPPED_CLOCK]}}
HI = [{"role": "user", "content": "Say hello."}]
SCHEMA = {"type": "object", "properties": {"polite": {"type": "boolean"}}, "required": ["polite"]}


@pytest.fixture
async def stack(start, real_ollama, real_chat_model):
    profile = {"num_ctx": 2048, "think": False, "options": {"temperature": 0, "num_predict": 80}}
    return await start(
        hosts=[{"name": "real", "url": real_ollama.url}],
        models={"default": real_chat_model, "profiles": {real_chat_model: profile}},
        mcpServers=TIME,
    )


async def output_of(*command, **environment):
    child = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=os.environ | environment
    )
    stdout, stderr = await child.communicate()
    assert child.returncode == 0, stderr
    return stdout.decode()


@pytest.mark.smoke
async def test_a_run_calls_a_real_mcp_server(stack):
    run = await stack.client.run("What is the current time in the time zone Asia/Tokyo?")

    assert (run.status, bool(run.output)) == ("succeeded", True)
    assert {step.tool_result.name for step in run.steps if step.tool_result} & {
        "get_current_time",
        "convert_time",
    }


@pytest.mark.smoke
async def test_the_openai_package(stack, real_chat_model):
    client = openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused", max_retries=0)
    create = client.chat.completions.create

    whole = await create(model="auto", messages=HI, max_completion_tokens=2)
    assert (whole.usage.completion_tokens, whole.choices[0].finish_reason) == (2, "length")
    assert len([chunk async for chunk in await create(model="auto", messages=HI, stream=True)]) > 2
    wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}
    bound = await create(model="auto", messages=HI, response_format=wanted)
    assert list(json.loads(bound.choices[0].message.content)) == ["polite"]
    forced = await create(
        model="auto", messages=[{"role": "user", "content": "2+3"}], tools=[ADD], tool_choice="required"
    )
    assert set(json.loads(forced.choices[0].message.tool_calls[0].function.arguments)) == {"a", "b"}
    assert (
        (await client.completions.create(model=real_chat_model, prompt="Hello", max_tokens=3)).choices[0].text
    )
    with pytest.raises(openai.BadRequestError, match="exceeds the context length"):
        await create(model="auto", messages=[{"role": "user", "content": "word " * 3000}])


class Point(pydantic.BaseModel):
    x: int
    y: int


class Move(pydantic.BaseModel):
    to: Point


async def test_a_tool_with_a_nested_model_is_called(stack, real_chat_model):
    client = openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused", max_retries=0)
    tool = {"type": "function", "function": {"name": "move", "parameters": Move.model_json_schema()}}
    asked = [{"role": "user", "content": "Move to x=2, y=3."}]

    reply = await client.chat.completions.create(
        model=real_chat_model, messages=asked, tools=[tool], tool_choice="required"
    )

    assert "$defs" in tool["function"]["parameters"]
    assert Move.model_validate_json(reply.choices[0].message.tool_calls[0].function.arguments)


@pytest.mark.smoke
async def test_the_ollama_package(stack, real_chat_model):
    client = ollama.AsyncClient(stack.url)

    parts = [part async for part in await client.chat(real_chat_model, HI, stream=True)]
    assert (len(parts) > 2, parts[-1].done, parts[-1].prompt_eval_count > 0) == (True, True, True)
    assert list(json.loads((await client.chat(real_chat_model, HI, format=SCHEMA)).message.content)) == [
        "polite"
    ]
    assert (await client.generate(real_chat_model, "Hello")).context
    assert (await client.show(real_chat_model)).modelinfo
    with pytest.raises(ollama.ResponseError) as refusal:
        await client.chat("no-such-model", HI)
    assert refusal.value.status_code == 404


async def test_embeddings_match_the_hosts_own(real_ollama, stack):
    model = real_ollama.need("all-minilm")
    direct = (await ollama.AsyncClient(real_ollama.url).embed(model, "a corral")).embeddings[0]
    client = openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused")

    assert (await client.embeddings.create(model=model, input="a corral")).data[0].embedding == pytest.approx(
        direct, abs=1e-3
    )
    assert len((await ollama.AsyncClient(stack.url).embeddings(model, "a corral")).embedding) == 384


async def test_the_ollama_command(stack, real_chat_model, tmp_path):
    def command(*arguments):
        return output_of(program("ollama"), *arguments, OLLAMA_HOST=stack.url, HOME=str(tmp_path))

    assert real_chat_model in await command("list")
    assert "llama" in await command("show", real_chat_model)
    assert (await command("run", real_chat_model, "Say hello.")).strip()
    assert real_chat_model in await command("ps")
    await command("stop", real_chat_model)

    async def is_unloaded():  # the host answers before it has stopped the model
        return real_chat_model not in await command("ps")

    assert await until(is_unloaded)


async def test_grpcurl_lists_and_calls_each_service(stack, real_chat_model):
    grpcurl, chat = [program("grpcurl"), "-plaintext"], json.dumps({"messages": HI})
    listed = await output_of(*grpcurl, stack.grpc_target, "list")
    for method, request, expected in [
        ("GatewayService/ListHosts", {}, "real"),
        ("RouterService/Route", {"input": "Hi."}, "RUNG_DEFAULT"),
        (
            "BrokerService/CallTool",
            {"name": "get_current_time", "arguments_json": '{"timezone":"UTC"}'},
            "datetime",
        ),
        ("CheckpointService/Complete", {"model": real_chat_model, "body_json": chat}, "assistant"),
        ("AgentService/ExecuteRun", {"task": {"input": "Hello!"}}, "RUN_STATUS_SUCCEEDED"),
    ]:
        assert method.partition("/")[0] in listed
        assert expected in await output_of(
            *grpcurl, "-d", json.dumps(request), stack.grpc_target, f"corral.api.v1.{method}"
        )
