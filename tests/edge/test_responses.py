"""OpenAI's Responses API, through the official client and the Agents SDK."""

import json

import agents
import openai
import pydantic
import pytest
import sqlalchemy as sa
from openai.types.responses import Response, ResponseStreamEvent

from corral.agent.responses.servicer import erase_expired_responses
from corral.api.v1.agent_pb2 import DeleteUserRunsRequest
from corral.common.trust import Caller, acting_as
from tests.fakes.mcp_server import PIXEL
from tests.fakes.ollama import Model, breaks_after, calls, says
from tests.fixtures.teams import key_of, teams_of

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {
    "type": "function",
    "name": "weather",
    "description": "Today's.",
    "parameters": SCHEMA,
    "strict": False,
}


def client_of(stack, key="red"):
    return openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key=key, max_retries=0)


def told(request):
    return [(each["role"], each["content"]) for each in request.body["messages"]]


@pytest.fixture
async def stack(start, ollama):
    ollama.add_model(Model("thinker", capabilities=("completion", "tools", "thinking", "vision")))
    return await start(teams=teams_of(red={}, blue={}), models={"profiles": {"small": {"num_ctx": 512}}})


@pytest.fixture
async def on_each_database(start, database_url):
    return await start(teams=teams_of(red={}, blue={}), database=database_url)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def create(stack, request):
    """It holds each event and response to the client's own types, which the client itself does not."""

    async def create(**fields):
        client, fields = client_of(stack), {"model": "thinker", "input": "Hi."} | fields
        if not request.param:
            return Response.model_validate((await client.responses.create(**fields)).to_dict())
        events = [event.to_dict() async for event in await client.responses.create(**fields, stream=True)]
        typed = pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
        response = typed[-1].response
        assert [event.sequence_number for event in typed] == list(range(len(typed)))
        assert [event.item for event in typed if event.type == "response.output_item.done"] == response.output
        assert (
            "".join(e.delta for e in typed if e.type == "response.output_text.delta") == response.output_text
        )
        return response

    return create


async def test_a_tool_round_gives_the_same_prompt_however_its_history_is_sent(create, ollama):
    ollama.will_say(says("Let me look.", thinking="Hm.") + calls("weather", city="Oslo"), *["Rain."] * 3)
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "auto"}
    asked = [{"role": "user", "content": [{"type": "input_text", "text": "Here?"}, image]}]
    settings = {"tools": [WEATHER], "instructions": "Be brief."}

    first = await create(input=asked, reasoning={"effort": "low"}, **settings)
    thought, _, call = first.output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "rain"}
    await create(input=[result], previous_response_id=first.id, **settings)
    await create(input=[*asked, *(item.to_dict() for item in first.output), result], **settings)
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    last = await create(input=[*asked, *references, result], **settings)

    assert (thought.summary[0].text, call.name, json.loads(call.arguments)) == (
        "Hm.",
        "weather",
        {"city": "Oslo"},
    )
    assert (last.status, last.output_text, ollama.requests[0].body["think"]) == ("completed", "Rain.", "low")
    by_id, whole, by_reference = (request.body["messages"] for request in ollama.requests[1:])
    assert by_id == whole == by_reference
    assert told(ollama.requests[1]) == [
        ("system", "Be brief."),
        ("user", "Here?"),
        ("assistant", "Let me look."),
        ("tool", "rain"),
    ]
    assert (whole[1]["images"], whole[2]["thinking"], whole[3]["tool_name"]) == ([PIXEL], "Hm.", "weather")


async def test_a_schema_and_a_limit(create, ollama):
    ollama.will_say("one two three")
    text = {"format": {"type": "json_schema", "name": "place", "schema": SCHEMA}}

    cut = await create(model="small", text=text, max_output_tokens=2, reasoning={"effort": "high"})

    assert (cut.status, cut.incomplete_details.reason, cut.output_text) == (
        "incomplete",
        "max_output_tokens",
        "one two",
    )
    assert (cut.usage.output_tokens, ollama.requests[0].body["format"]) == (2, SCHEMA)


async def test_custom_tools_and_namespaces_reach_the_model_as_functions(create, ollama):
    ollama.will_say(calls("patch", input="+a") + calls("sky__weather", city="Oslo"), "Done.")
    sky = {"type": "namespace", "name": "sky", "description": "", "tools": [WEATHER]}
    tools = [{"type": "custom", "name": "patch"}, sky, {"type": "web_search"}]

    first = await create(tools=tools)
    patch, weather = first.output
    await create(tools=tools, previous_response_id=first.id, input="Go on.")

    assert (patch.type, patch.input, weather.namespace, weather.name) == (
        "custom_tool_call",
        "+a",
        "sky",
        "weather",
    )
    assert [call["function"] for call in ollama.requests[1].body["messages"][1]["tool_calls"]] == [
        {"name": "patch", "arguments": {"input": "+a"}},
        {"name": "sky__weather", "arguments": {"city": "Oslo"}},
    ]


async def test_a_conversation_outlasts_a_restart_and_is_its_teams_alone(on_each_database, ollama):
    stack = on_each_database
    first = await client_of(stack).responses.create(model="small", input="One.", instructions="Once.")
    second = await client_of(stack).responses.create(
        model="small", input="Two.", previous_response_id=first.id
    )
    unstored = await client_of(stack).responses.create(model="small", input="Hi.", store=False)
    await stack.restart()
    red, blue = client_of(stack).responses, client_of(stack, "blue").responses

    await red.create(model="small", input="Three.", previous_response_id=second.id)

    assert [text for _, text in told(ollama.requests[-1])] == [
        "One.",
        "echo: One.",
        "Two.",
        "echo: Two.",
        "Three.",
    ]
    assert await red.retrieve(second.id) == second
    for attempt in (blue.retrieve(first.id), blue.delete(first.id), red.retrieve(unstored.id)):
        with pytest.raises(openai.NotFoundError):
            await attempt
    with pytest.raises(openai.BadRequestError, match="not stored"):
        await blue.create(model="small", input=[{"type": "item_reference", "id": first.output[0].id}])
    await red.delete(first.id)
    for responses in (blue, red):
        with pytest.raises(openai.NotFoundError) as refusal:
            await responses.create(model="small", input="Hi.", previous_response_id=second.id)
        assert refusal.value.code == "previous_response_not_found"


async def test_a_response_expires_unless_a_conversation_goes_on_from_it(on_each_database, ollama):
    stack = on_each_database
    responses = client_of(stack).responses

    async def run_sql(statement):
        await stack.runtime.database.write(lambda session: session.connection().execute(sa.text(statement)))

    async def stored():
        await erase_expired_responses(stack.runtime)
        count = sa.text("SELECT count(*) FROM agent_responses")
        return await stack.runtime.database.read(lambda session: session.connection().scalar(count))

    old, _ = [await responses.create(model="small", input="One.") for _ in range(2)]
    new = await responses.create(model="small", input="Two.", previous_response_id=old.id)
    await run_sql("UPDATE agent_responses SET expires_at = '2001-01-01' WHERE previous_id = ''")

    assert await stored() == 2
    with pytest.raises(openai.NotFoundError):
        await responses.retrieve(old.id)
    await responses.create(model="small", input="Three.", previous_response_id=new.id)
    assert len(told(ollama.requests[-1])) == 5
    await run_sql("UPDATE agent_responses SET expires_at = '2001-01-01'")
    assert await stored() == 0


async def test_deleting_a_user_deletes_their_responses(stack):
    responses = client_of(stack).responses
    ana, bo = [await responses.create(model="small", input="Hi.", user=user) for user in ("ana", "bo")]

    with acting_as(Caller("red")):
        await stack.peers.agent.DeleteUserRuns(DeleteUserRunsRequest(user="ana"))

    assert await responses.retrieve(bo.id) == bo
    with pytest.raises(openai.NotFoundError):
        await responses.retrieve(ana.id)


async def test_refusals_name_their_cause(stack, ollama):
    create = client_of(stack).responses.create
    long = {"input": "word " * 1000}
    for fields, code, words in [
        ({"model": "absent"}, "model_not_found", "not found"),
        (long, "context_length_exceeded", "exceeds"),
        ({"input": []}, "invalid_argument", "at least one"),
        ({"background": True}, "invalid_argument", "`background`"),
        ({"tools": [{"type": "file_search"}]}, "invalid_argument", "`file_search`"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_file"}]}]},
            "invalid_argument",
            "`input_file`",
        ),
    ]:
        with pytest.raises(openai.APIStatusError, match=words) as refusal:
            await create(**{"model": "small", "input": "Hi.", "stream": True} | fields)
        assert refusal.value.code == code

    as_codex = key_of("red") | {"originator": "codex_exec"}
    streamed = await stack.http.post(
        "/v1/responses", json={"model": "small", "stream": True} | long, headers=as_codex
    )
    last = json.loads(streamed.text.split("data: ")[-1])
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


async def test_a_stream_that_breaks_raises(stack, ollama):
    ollama.token_seconds = 0.02
    ollama.will_say(breaks_after("Once upon a time"))

    with pytest.raises(openai.APIError, match="broke off"):
        async with client_of(stack).responses.stream(model="small", input="Hi.") as stream:
            await stream.get_final_response()


async def test_the_agents_sdk_streams_a_tool_round_whose_call_is_rescued(stack, ollama):
    @agents.function_tool
    def weather(city: str) -> str:
        """Today's weather."""
        return f"Rain in {city}."

    ollama.will_say('<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>', "It rains.")
    agents.set_tracing_disabled(True)
    model = agents.OpenAIResponsesModel("small", client_of(stack))

    run = agents.Runner.run_streamed(agents.Agent("forecaster", model=model, tools=[weather]), "Oslo?")
    names = [event.name async for event in run.stream_events() if event.type == "run_item_stream_event"]

    assert (names, run.final_output) == (
        ["tool_called", "tool_output", "message_output_created"],
        "It rains.",
    )
    assert told(ollama.requests[1])[-1] == ("tool", "Rain in Oslo.")
