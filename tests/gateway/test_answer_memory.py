"""What corral buffers of hosts' answers is within `request_memory_bytes`."""

import json

from tests.fakes.ollama import streams
from tests.fixtures.fleet import ask

PIECE = "x" * 100_000
LIMIT = {"request_memory_bytes": 8 << 20}


async def test_whole_answers_share_the_limit_and_give_it_back(start, ollama):
    stack = await start("gateway", hosts=[{"name": "gpu-1", "url": ollama.url, "slots": 3}], **LIMIT)
    ollama.token_seconds, ollama.reply = 0.02, lambda body: streams(*[PIECE] * 9)

    together = [await each for each in [ask(stack, f"Number {n}.") for n in range(3)]]

    assert {each.status_code for each in together} == {200, 429}
    assert len((await ask(stack)).json()["message"]["content"]) == 9 * len(PIECE)


async def test_a_stream_that_is_read_as_it_comes_takes_none_of_it(start, ollama):
    stack = await start("gateway", hosts=[{"name": "gpu-1", "url": ollama.url, "slots": 2}], **LIMIT)
    ollama.token_seconds, ollama.reply = 0.02, lambda body: streams(*[PIECE] * 30)

    together = [await each for each in [ask(stack, f"Number {n}.", stream=True) for n in range(2)]]

    assert [json.loads(each.text.splitlines()[-1]).get("done") for each in together] == [True, True]
