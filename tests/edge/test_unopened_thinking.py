"""Streams from a model whose template writes the `<think>` tag, so that its replies have only `</think>`."""

import openai
import pytest

from tests.edge.test_openai import ADD

UNOPENED = "Hm, so.\n</think>\n\nYes, it is."
ASKED = {"role": "user", "content": "Is it?"}


@pytest.fixture
async def client(start, ollama):
    ollama.reply = lambda body: UNOPENED
    stack = await start(agents={"plain": {"tools": []}})
    async with openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


def past_replies(request):
    return [each["content"] for each in request.body["messages"] if each["role"] == "assistant"]


@pytest.mark.parametrize(
    "fields", [{"model": "small"}, {"model": "small", "tools": [ADD]}, {"model": "agent/plain"}]
)
async def test_only_the_first_stream_may_have_it_as_text_and_no_later_prompt_has(client, ollama, fields):
    async def ask(*messages):
        chunks = await client.chat.completions.create(messages=messages, stream=True, **fields)
        deltas = [chunk.choices[0].delta.to_dict() async for chunk in chunks]
        return ["".join(each.get(key) or "" for each in deltas) for key in ("reasoning", "content")]

    _, first = await ask(ASKED)
    reasoning, second = await ask(ASKED, {"role": "assistant", "content": UNOPENED}, ASKED)

    assert first in (UNOPENED, "Yes, it is.")  # clean if the closing tag came before the text was sent on
    assert ("Hm, so." in reasoning, second) == (True, "Yes, it is.")
    assert past_replies(ollama.requests[-1]) == ["Yes, it is."]


async def test_a_stored_response_is_clean_from_the_first(client):
    *_, last = [event async for event in await client.responses.create(model="small", input="?", stream=True)]

    assert (await client.responses.retrieve(last.response.id)).output_text == "Yes, it is."
