"""The OpenAI-compatible API, through the official client."""

import json

import openai
import pydantic
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from corral.api.v1.gateway_pb2 import GetUsageRequest
from tests.fakes.mcp_server import PIXEL
from tests.fakes.ollama import Model, breaks_after, calls, embedding_model, says, streams
from tests.fixtures.teams import key_of, teams_of

HI = [{"role": "user", "content": "Hi."}]


def tool(name, **types):
    schema = {
        "type": "object",
        "properties": {k: {"type": t} for k, t in types.items()},
        "required": list(types),
    }
    return {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": schema}}


CODES = {
    "not found": "model_not_found",
    "exceeds the context length": "context_length_exceeded",
    "allow_cloud": "permission_denied",
}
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
        "auto",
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
        ({"logit_bias": {"5": 1}}, 400, "`logit_bias`"),
        ({"modalities": ["audio"]}, 400, "modalities"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
async def test_refusals_have_openais_shape(client, fields, status, words, stream):
    with pytest.raises(openai.APIStatusError) as refusal:
        await client.chat.completions.create(**{"model": "small", "messages": HI, "stream": stream} | fields)

    assert (refusal.value.status_code, refusal.value.type) == (status, "invalid_request_error")
    assert words in refusal.value.body["message"]
    assert refusal.value.code == CODES.get(words, "invalid_argument")


async def test_a_stream_that_breaks_raises(client, ollama):
    ollama.token_seconds = 0.02
    ollama.will_say(breaks_after("Once upon a time"))

    with pytest.raises(openai.APIError, match="broke off"):
        async for _ in await client.chat.completions.create(model="small", messages=HI, stream=True):
            pass


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def complete(client, request):
    async def send(**fields):
        fields = {"model": "small", "messages": HI} | fields
        if not request.param:
            return await client.chat.completions.create(**fields)
        state = ChatCompletionStreamState()
        usage = {"include_usage": True}
        async for chunk in await client.chat.completions.create(**fields, stream=True, stream_options=usage):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    return send


async def test_the_fields_that_shape_calls_are_honoured(complete, ollama):
    ollama.reply = lambda body: calls("note", text="x") + calls("note", text="y")
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NOTE]}}

    one = await complete(tools=[ADD, NOTE], tool_choice=allowed, parallel_tool_calls=False)
    old = await complete(functions=[NOTE["function"]])
    history = [*HI, {"role": "assistant", "function_call": old.choices[0].message.function_call.to_dict()}]
    await complete(messages=[*history, {"role": "function", "name": "note", "content": "ok"}])

    assert [call.function.arguments for call in one.choices[0].message.tool_calls] == ['{"text":"x"}']
    assert [request.body.get("tools") for request in ollama.requests] == [[NOTE], [NOTE], None]
    assert (old.choices[0].finish_reason, old.choices[0].message.tool_calls) == ("function_call", None)
    assert ollama.requests[2].body["messages"][1:] == [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"function": {"name": "note", "arguments": {"text": "x"}}}],
        },
        {"role": "tool", "content": "ok", "tool_name": "note"},
    ]


@pytest.mark.parametrize("guard", ["on", "off"])
async def test_a_reply_that_is_cut_off_after_a_call_says_so(complete, ollama, guard):
    ollama.will_say(calls("note", text="x") + says("And", done_reason="length"))

    reply = await complete(tools=[NOTE], extra_headers={"Corral-Guard": guard})

    assert (reply.choices[0].finish_reason, len(reply.choices[0].message.tool_calls)) == ("length", 1)


@pytest.mark.parametrize("tools", [[], [NOTE]])
async def test_thinking_in_the_text_becomes_reasoning(complete, ollama, tools):
    ollama.will_say(
        streams("<th", 'ink>{"name": "note", "arguments": {"text": "x"}}</', "think>\n\n", "No", " <")
    )

    message = (await complete(tools=tools)).choices[0].message

    assert (message.content, message.reasoning[:7], message.tool_calls) == ("No <", '{"name"', None)


async def test_usage_tells_of_one_prompt_and_the_team_pays_for_each(start, ollama):
    stack = await start()
    ollama.will_say(calls("add", a=2), calls("add", a=2, b=3), calls("add", a=2, b=3))
    body = {"model": "small", "messages": HI, "tools": [ADD]}

    retried, direct = [(await stack.http.post("/v1/chat/completions", json=body)).json() for _ in range(2)]

    [charged] = (await stack.peers.gateway.GetUsage(GetUsageRequest())).rows
    assert retried["usage"] == direct["usage"]
    assert (charged.calls, charged.prompt_tokens > 3 * direct["usage"]["prompt_tokens"]) == (3, True)


async def test_enable_thinking_works_on_ollama_and_an_unknown_field_is_named(client, ollama):
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "flavour\n": "mild"}

    reply = await client.chat.completions.with_raw_response.create(
        model="thinker", messages=HI, extra_body=extra
    )

    assert (ollama.requests[0].body["think"], reply.headers["corral-ignored"]) == (False, "flavour?")
    assert "chat_template_kwargs" not in ollama.requests[0].body


async def test_a_generous_limit_leaves_thinking_on(client, ollama):
    for limit in (100, 4096):
        await client.chat.completions.create(model="thinker", messages=HI, max_tokens=limit)

    assert [request.body["think"] for request in ollama.requests] == [False, True]


async def test_a_guarded_alias_says_which_model_answered(start, ollama):
    teams, aliases = teams_of(red={"models": ["chat"]}), {"chat": ["absent", "small"]}
    stack = await start(teams=teams, models={"aliases": aliases})
    body = {"model": "chat", "messages": HI, "tools": [ADD]}

    reply = await stack.http.post("/v1/chat/completions", json=body, headers=key_of("red"))

    assert (reply.json()["model"], reply.headers["corral-model"]) == ("small:latest", "small:latest")


async def test_auto_tells_a_team_that_it_may_not_use_the_default_model(start):
    stack = await start(teams=teams_of(red={"models": ["other"]}), models={"default": "small"})

    reply = await stack.http.post(
        "/v1/chat/completions", json={"model": "auto", "messages": HI}, headers=key_of("red")
    )

    assert "may not use" in reply.json()["error"]["message"]


async def test_a_guided_model_keeps_the_clients_settings(client, ollama):
    ollama.add_model(Model("tiny", ("completion",), parameter_size="1.7B"))
    ollama.will_say(says({"answer": "Hello."}))

    await client.chat.completions.create(
        model="tiny", messages=HI, tools=[ADD], temperature=0.9, max_tokens=77
    )

    assert ollama.requests[0].options.items() >= {"temperature": 0.9, "num_predict": 77}.items()


class Place(pydantic.BaseModel):
    city: str
    within: "Place | None" = None


class Trip(pydantic.BaseModel):
    to: Place


async def test_a_nested_models_references_are_written_out_in_the_grammar(client, ollama):
    wrong, right = ({"to": {"city": "Oslo", "within": {"city": city}}} for city in ([], "Norway"))
    ollama.will_say(*(says({"tool": "Trip", "arguments": each}) for each in (wrong, right)))
    trip = {"type": "function", "function": {"name": "Trip", "parameters": Trip.model_json_schema()}}

    reply = await client.chat.completions.create(
        model="small", messages=HI, tools=[trip], tool_choice="required"
    )

    grammar = json.dumps(ollama.requests[0].body["format"])
    assert ("$ref" in grammar, '"city"' in grammar) == (False, True)
    assert json.loads(reply.choices[0].message.tool_calls[0].function.arguments) == right
