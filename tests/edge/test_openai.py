"""The OpenAI-compatible API, through the official client."""

import json

import openai
import pytest

from tests.fakes.mcp_server import PIXEL
from tests.fakes.ollama import Model, breaks_after, calls, embedding_model, says

HI = [{"role": "user", "content": "Hi."}]


def tool(name, **types):
    schema = {
        "type": "object",
        "properties": {k: {"type": t} for k, t in types.items()},
        "required": list(types),
    }
    return {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": schema}}


ADD, NOTE = tool("add", a="integer", b="integer"), tool("note", text="string")


@pytest.fixture
async def client(start, ollama):
    ollama.add_model(Model("thinker", capabilities=("completion", "thinking", "vision")))
    ollama.add_model(embedding_model())
    stack = await start(
        models={"default": "small", "profiles": {"small": {"num_ctx": 512, "options": {"top_k": 3}}}}
    )
    async with openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


async def test_the_profile_and_the_limits_reach_the_native_api(client, ollama):
    ollama.will_say("one two three")

    reply = await client.chat.completions.create(
        model="small", messages=HI, max_completion_tokens=2, stop="x"
    )

    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("one two", "length")
    assert (reply.usage.completion_tokens, reply.usage.total_tokens - reply.usage.prompt_tokens) == (2, 2)
    assert ollama.requests[0].options == {"num_ctx": 512, "num_predict": 2, "stop": ["x"], "top_k": 3}


async def test_a_stream_has_thinking_text_and_usage(client, ollama):
    ollama.will_say(says("It is so.", thinking="Hm hm."))
    asked = {"reasoning_effort": "high", "stream_options": {"include_usage": True}}

    async with client.chat.completions.stream(model="thinker", messages=HI, **asked) as stream:
        reply = await stream.get_final_completion()

    message = reply.choices[0].message
    assert (message.role, message.content, message.reasoning) == ("assistant", "It is so.", "Hm hm.")
    assert (reply.usage.completion_tokens, ollama.requests[0].body["think"]) == (6, "high")


async def test_tool_calls_and_their_results_go_both_ways(client, ollama):
    ollama.will_say(calls("add", a=1, b=2) + calls("note", text="x"), "Done.")
    async with client.chat.completions.stream(model="small", messages=HI, tools=[ADD, NOTE]) as stream:
        choice = (await stream.get_final_completion()).choices[0]
    made = choice.message.tool_calls
    results = [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in made]

    await client.chat.completions.create(
        model="small", messages=[*HI, choice.message, *results], tools=[ADD, NOTE]
    )

    assert (choice.finish_reason, json.loads(made[0].function.arguments)) == ("tool_calls", {"a": 1, "b": 2})
    _, asked, *told = ollama.requests[1].body["messages"]
    assert asked["tool_calls"][0]["function"] == {"name": "add", "arguments": {"a": 1, "b": 2}}
    assert [message["tool_name"] for message in told] == ["add", "note"]


async def test_tool_choice(client, ollama):
    ollama.will_say("No tools.", says({"tool": "note", "arguments": {"text": "x"}}))
    create, named = client.chat.completions.create, {"type": "function", "function": {"name": "note"}}

    await create(model="small", messages=HI, tools=[ADD], tool_choice="none")
    reply = await create(model="small", messages=HI, tools=[ADD, NOTE], tool_choice=named)

    assert "tools" not in ollama.requests[0].body
    assert [each["properties"]["tool"] for each in ollama.requests[1].body["format"]["anyOf"]] == [
        {"const": "note"}
    ]
    assert reply.choices[0].message.tool_calls[0].function.name == "note"


async def test_images_and_schemas_are_passed_on(client, ollama):
    parts = [
        {"type": "text", "text": "What?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
    ]
    wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "object"}}}

    await client.chat.completions.create(
        model="thinker", messages=[{"role": "user", "content": parts}], response_format=wanted
    )

    body = ollama.requests[0].body
    assert (body["messages"][0]["images"], body["format"]) == ([PIXEL], {"type": "object"})


async def test_completions_embeddings_models_and_auto(client):
    assert (await client.completions.create(model="small", prompt="Hi.")).choices[0].text == "echo: Hi."
    packed = await client.embeddings.create(model="all-minilm", input=["a", "b c"])
    plain = await client.embeddings.create(model="all-minilm", input="b c", encoding_format="float")
    assert packed.data[1].embedding == pytest.approx(plain.data[0].embedding)
    assert [model.id async for model in client.models.list()] == [
        "all-minilm:latest",
        "small:latest",
        "thinker:latest",
    ]
    assert (await client.chat.completions.create(model="auto", messages=HI)).model == "small:latest"


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"model": "absent"}, 404, "not found"),
        ({"model": "gpt-oss:120b-cloud"}, 403, "allow_cloud"),
        ({"messages": [{"role": "user", "content": "word " * 1000}]}, 400, "exceeds the context length"),
        ({"messages": []}, 400, "at least one"),
        ({"messages": ["Hi."]}, 400, "must be an object"),
        (
            {
                "messages": [
                    {"role": "user", "content": [{"type": "image_url", "image_url": "http://localhost/a"}]}
                ]
            },
            400,
            "fetches no",
        ),
        ({"n": 2}, 400, "`n` must be 1"),
        ({"temperature": "hot"}, 400, "must be a number"),
        ({"tool_choice": "required"}, 400, "not among"),
        ({"response_format": {"type": "yaml"}}, 400, "response_format"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
async def test_refusals_have_openais_shape(client, fields, status, words, stream):
    with pytest.raises(openai.APIStatusError) as refusal:
        await client.chat.completions.create(**{"model": "small", "messages": HI, "stream": stream} | fields)

    assert (refusal.value.status_code, refusal.value.type) == (status, "invalid_request_error")
    assert words in refusal.value.body["message"]


async def test_a_stream_that_breaks_raises(client, ollama):
    ollama.token_seconds = 0.02
    ollama.will_say(breaks_after("Once upon a time"))

    with pytest.raises(openai.APIError, match="broke off"):
        async for _ in await client.chat.completions.create(model="small", messages=HI, stream=True):
            pass
