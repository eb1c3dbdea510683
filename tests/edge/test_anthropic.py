"""The Anthropic-compatible API, through the official client."""

import anthropic
import pytest

from tests.fakes.mcp_server import PIXEL
from tests.fakes.ollama import Model, breaks_after, calls, says
from tests.fixtures.teams import teams_of

HI = [{"role": "user", "content": "Hi."}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Today's.", "input_schema": SCHEMA}
THINK = {"type": "enabled", "budget_tokens": 1024}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}


@pytest.fixture
async def client(start, ollama):
    ollama.add_model(Model("thinker", capabilities=("completion", "tools", "thinking", "vision")))
    stack = await start(teams=teams_of(red={}), models={"profiles": {"small": {"num_ctx": 512}}})
    async with anthropic.AsyncAnthropic(base_url=stack.url, api_key="red", max_retries=0) as client:
        yield client


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def send(client, request):
    async def send(**fields):
        fields = {"model": "thinker", "max_tokens": 2000, "messages": HI} | fields
        if not request.param:
            return await client.messages.create(**fields)
        async with client.messages.stream(**fields) as stream:
            return await stream.get_final_message()

    return send


async def test_a_tool_round_with_thinking_and_images(send, ollama):
    first = (
        says("Let me look.", thinking="Two cities.")
        + calls("weather", city="Oslo")
        + calls("weather", city="Cairo")
    )
    ollama.will_say(first, "Cairo.")
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]

    asked = await send(tools=[WEATHER], thinking=THINK, system=system)
    thinking, text, oslo, cairo = asked.content
    results = [
        {"type": "tool_result", "tool_use_id": cairo.id, "content": [{"type": "text", "text": "35"}, IMAGE]},
        {"type": "tool_result", "tool_use_id": oslo.id, "content": "No data.", "is_error": True},
        {"type": "text", "text": "Which is warmer?"},
    ]
    history = [*HI, {"role": "assistant", "content": asked.content}, {"role": "user", "content": results}]
    answered = await send(tools=[WEATHER], messages=history, system=system)

    assert (thinking.thinking, text.text, oslo.input) == ("Two cities.", "Let me look.", {"city": "Oslo"})
    assert (asked.stop_reason, answered.stop_reason, answered.content[0].text) == (
        "tool_use",
        "end_turn",
        "Cairo.",
    )
    assert 0 < asked.usage.input_tokens < answered.usage.input_tokens
    sent = ollama.requests[1].body["messages"]
    assert [(each["role"], each["content"]) for each in sent] == [
        ("system", "Be brief."),
        ("user", "Hi."),
        ("assistant", "Let me look."),
        ("tool", "Error: No data."),
        ("tool", "35"),
        ("user", "Which is warmer?"),
    ]
    assert (sent[2]["thinking"], sent[4]["images"], sent[4]["tool_name"]) == (
        "Two cities.",
        [PIXEL],
        "weather",
    )
    assert [request.body["think"] for request in ollama.requests] == [True, False]


async def test_the_guard_rescues_a_call_and_a_choice_binds_one(send, ollama):
    written = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
    ollama.will_say(written, says({"tool": "weather", "arguments": {"city": "Oslo"}}))

    replies = [await send(tools=[WEATHER]), await send(tools=[WEATHER], tool_choice={"type": "any"})]

    assert [[block.input for block in each.content] for each in replies] == [[{"city": "Oslo"}]] * 2


async def test_limits_schemas_and_a_model_that_cannot_think(send, ollama):
    ollama.will_say("one two three", "<think>Hm.</think>Yes.")
    config = {"format": {"type": "json_schema", "schema": SCHEMA}}

    cut = await send(model="small", max_tokens=2, thinking=THINK, stop_sequences=["x"], output_config=config)
    unasked = await send(model="small")

    assert (cut.content[0].text, cut.stop_reason, cut.usage.output_tokens) == ("one two", "max_tokens", 2)
    assert (ollama.requests[0].body["format"], ollama.requests[0].options["stop"]) == (SCHEMA, ["x"])
    assert [block.text for block in unasked.content] == ["Yes."]


async def test_tokens_are_counted_without_a_host(client, ollama):
    async def count(**fields):
        return (
            await client.messages.count_tokens(**{"model": "small", "messages": HI} | fields)
        ).input_tokens

    assert 0 < await count() < await count(tools=[WEATHER]) < 1000 < await count(system="word " * 1000) < 1500
    assert ollama.requests == []
    with pytest.raises(anthropic.NotFoundError):
        await count(model="absent")


async def test_refusals_have_anthropics_shape(send, client, ollama):
    by_url = {"type": "image", "source": {"type": "url", "url": "http://localhost/a.png"}}
    for fields, kind, words in [
        ({"model": "absent"}, "not_found_error", "not found"),
        ({"model": "small", "system": "word " * 1000}, "invalid_request_error", "prompt is too long"),
        ({"messages": [{"role": "user", "content": [by_url]}]}, "invalid_request_error", "fetches no image"),
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "invalid_request_error", "bash_20250124"),
        ({"model": "thinker"}, "authentication_error", "not known"),
    ]:
        client.api_key = "wrong" if kind == "authentication_error" else "red"
        with pytest.raises(anthropic.APIStatusError) as refusal:
            await send(**fields)
        assert (refusal.value.body["type"], refusal.value.body["error"]["type"]) == ("error", kind)
        assert words in refusal.value.body["error"]["message"]


async def test_a_stream_that_breaks_raises(client, ollama):
    ollama.token_seconds = 0.02
    ollama.will_say(breaks_after("Once upon a time"))

    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        async with client.messages.stream(model="small", max_tokens=99, messages=HI) as stream:
            await stream.get_final_message()
