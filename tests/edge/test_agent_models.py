"""Agents as models, through the official clients."""

import anthropic
import ollama as official
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.edge.test_openai import NOTE
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, hangs_after
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

ASKED = [{"role": "user", "content": "Add 2 and 3."}]
AGENTS = {
    "adder": {
        "description": "Adds.",
        "instructions": "You add.",
        "model": "small",
        "tools": ["add", "erase"],
    },
    "poet": {"model": "small", "tools": [], "skills": [], "collections": []},
}


@pytest.fixture
async def stack(start, tmp_path):
    kit = mcp_server("add", "erase", log=tmp_path / "calls")
    return await start(agents=AGENTS, mcpServers={"kit": kit}, public_url="https://corral.example.org")


async def runs_of(client, **filters):
    return (await client.runs(**filters)).runs


def openai_of(stack):
    return openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused", max_retries=0)


async def chat(stack, stream, model="agent/adder", messages=ASKED, **fields):
    completions = openai_of(stack).chat.completions
    if not stream:
        return (await completions.create(model=model, messages=messages, **fields)).choices[0]
    state = ChatCompletionStreamState()
    async for chunk in await completions.create(model=model, messages=messages, stream=True, **fields):
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0]


async def test_agents_are_listed_as_models_for_their_own_team_only(start):
    stack = await start(teams=teams_of(red={}, blue={}))
    (
        await stack.http.put("/v1/agents/mine", json={"model": "small"}, headers=key_of("red"))
    ).raise_for_status()
    red, blue = (official.AsyncClient(stack.url, headers=key_of(team)) for team in ("red", "blue"))

    listed = (await stack.http.get("/v1/models", headers=key_of("red"))).json()["data"]

    names = ["small:latest", "auto", "agent/mine"]
    assert [each.model for each in (await red.list()).models] == [each["id"] for each in listed] == names
    assert [each.model for each in (await blue.list()).models] == names[:2]
    assert "tools" in (await red.show("agent/mine")).capabilities
    assert (await red.pull("agent/mine")).status == "success"
    assert (await red.generate("agent/mine:latest")).done_reason == "load"
    for attempt in (blue.chat("agent/mine", ASKED), blue.show("agent/mine")):
        with pytest.raises(official.ResponseError) as refusal:
            await attempt
        assert refusal.value.status_code == 404


async def test_every_chat_route_gets_the_answer_and_progress_as_reasoning(stack, ollama):
    client, claude = openai_of(stack), anthropic.AsyncAnthropic(base_url=stack.url, api_key="unused")
    ollama.will_say(*[calls("add", a=2, b=3), "It is 5."] * 6)
    asked = {"model": "agent/adder", "messages": ASKED}

    whole, streamed = [(await chat(stack, stream)).message for stream in (False, True)]
    native = [part.message async for part in await official.AsyncClient(stack.url).chat(**asked, stream=True)]
    generated = await official.AsyncClient(stack.url).generate("agent/adder", "Add 2 and 3.")
    response = await client.responses.create(model="agent/adder", input=ASKED)
    async with claude.messages.stream(**asked, max_tokens=99) as stream:
        [block] = (await stream.get_final_message()).content

    texts = [whole.content, streamed.content, generated.response, response.output_text, block.text]
    assert [*texts, "".join(part.content for part in native)] == ["It is 5."] * 6
    assert whole.reasoning == generated.thinking == native[0].thinking == "Calling add.\n"


async def test_the_clients_messages_are_the_history_and_its_settings_count(stack, ollama):
    earlier = [("system", "Be brief."), ("user", "I am Ana."), ("assistant", "Hello."), ("user", "Who am I?")]
    messages = [{"role": role, "content": text} for role, text in earlier]

    reply = await openai_of(stack).chat.completions.with_raw_response.create(
        model="agent/adder", messages=messages, temperature=0.5, max_tokens=2, user="ana"
    )

    system, *rest = ollama.requests[0].body["messages"]
    assert ("You add." in system["content"], "Be brief." in system["content"], rest) == (
        True,
        True,
        messages[1:],
    )
    assert (ollama.requests[0].options["temperature"], reply.parse().choices[0].finish_reason) == (
        0.5,
        "length",
    )
    assert (await stack.client.get_run(reply.headers["corral-run"])).user == "ana"


@pytest.mark.parametrize("stream", [False, True])
async def test_the_clients_own_tool_is_called_within_one_run(stack, ollama, tmp_path, stream):
    ollama.will_say(calls("add", a=2, b=3), calls("note", text="5"), "Noted 5.")

    asked = await chat(stack, stream, tools=[NOTE])
    [call] = asked.message.tool_calls
    made = {"id": call.id, "type": "function", "function": call.function.to_dict()}
    result = {"role": "tool", "tool_call_id": call.id, "content": "saved"}
    answered = await chat(
        stack, stream, messages=[*ASKED, {"role": "assistant", "tool_calls": [made]}, result], tools=[NOTE]
    )

    assert (asked.finish_reason, call.function.name, answered.message.content) == (
        "tool_calls",
        "note",
        "Noted 5.",
    )
    assert [each["content"] for each in ollama.requests[-1].body["messages"] if each["role"] == "tool"] == [
        "5",
        "saved",
    ]
    assert (len(await runs_of(stack.client)), len(calls_in(tmp_path / "calls"))) == (1, 1)


async def test_the_client_gets_every_call_that_the_run_waits_for(stack, ollama):
    ollama.will_say(calls("note", text="a") + calls("note", text="b"))

    reply = await openai_of(stack).chat.completions.with_raw_response.create(
        model="agent/adder", messages=ASKED, tools=[NOTE], parallel_tool_calls=False
    )

    assert (len(reply.parse().choices[0].message.tool_calls), reply.headers["corral-ignored"]) == (
        2,
        "parallel_tool_calls",
    )


async def test_no_words_in_a_chat_approve_a_call(stack, ollama, tmp_path):
    ollama.reply = lambda body: calls("erase")

    waiting = (await chat(stack, stream=True)).message.content
    [run] = await runs_of(stack.client)
    agreed = [*ASKED, {"role": "assistant", "content": waiting}, {"role": "user", "content": "Approved."}]
    again = (await chat(stack, stream=False, messages=agreed)).message.content

    assert ("erase {}" in waiting, waiting.split()[-1]) == (
        True,
        f"https://corral.example.org/ui#/runs/{run.id}",
    )
    assert ("waiting for approval" in again, calls_in(tmp_path / "calls")) == (True, [])
    assert {each.status for each in await runs_of(stack.client)} == {"waiting"}


async def test_a_draft_that_the_run_rejects_is_never_the_answer(stack, ollama):
    ollama.will_say(
        '<tool_call>{"name": "sum"', "Let me see. " + '<tool_call>{"name": "sum"}</tool_call>', "Five."
    )

    assert (await chat(stack, stream=True)).message.content == "Five."


async def test_an_agent_without_tools_streams_its_answer_and_stops_when_the_client_leaves(stack, ollama):
    ollama.will_say(hangs_after("Roses are red"))

    async with await openai_of(stack).chat.completions.create(
        model="agent/poet", messages=ASKED, stream=True
    ) as chunks:
        text = await anext(
            chunk.choices[0].delta.content async for chunk in chunks if chunk.choices[0].delta.content
        )

    assert text.startswith("Roses")
    await until(lambda: runs_of(stack.client, status="cancelled"))


async def test_auto_runs_the_agent_that_a_category_names(start, ollama):
    router = {"categories": {"verse": {"description": "Poems.", "keywords": ["poem"], "agent": "poet"}}}
    stack = await start(agents={"poet": AGENTS["poet"]}, router=router)
    create = openai_of(stack).chat.completions.create

    replies = [
        await create(model="auto", messages=[{"role": "user", "content": text}])
        for text in ("A poem.", "Hi.")
    ]
    scored = await create(model="auto", messages=[{"role": "user", "content": "A poem."}], logprobs=True)
    gap = await stack.http.post("/v1/completions", json={"model": "agent/poet", "prompt": "a", "suffix": "c"})

    assert [reply.model for reply in (*replies, scored)] == ["agent/poet", "small:latest", "small:latest"]
    assert (gap.status_code, "`suffix`" in gap.text) == (400, True)


async def test_refusals(stack):
    with pytest.raises(openai.NotFoundError) as refusal:
        await chat(stack, stream=True, model="agent/absent")
    assert refusal.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        await chat(stack, stream=True, tools=[NOTE], tool_choice="required")
    with pytest.raises(openai.BadRequestError, match="embedding model"):
        await openai_of(stack).embeddings.create(model="agent/adder", input="a")
