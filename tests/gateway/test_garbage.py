"""What a host sends that Ollama would not is that host's fault, named and failed over."""

import json
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from corral.gateway import transport
from corral.gateway.engines.ollama import facts_in
from corral.gateway.faults import Fault
from corral.gateway.ollama_format.answers import AnswerReader
from corral.gateway.ollama_format.reply_shapes import check_reply
from corral.gateway.ollama_format.token_lines import leading_token_lines
from tests.fakes.ollama import embedding_model
from tests.fakes.ollama_routes import Routes
from tests.fixtures.fleet import ask, hosts_config

MIB = 1 << 20


def line(done=True, **fields):
    return (
        json.dumps({"message": {"role": "assistant", "content": "x"}, "done": done} | fields).encode() + b"\n"
    )


def token(written):
    """Exactly as Ollama writes one. `written` is what stands between the quotes."""
    head = b'{"model":"m:1b","created_at":"2026-01-31T14:02:00.1Z","message":{"role":"assistant","content":"'
    return head + written + b'"},"done":false}\n'


GARBAGE = {
    "a token of bad UTF-8": token(b"\xff"),
    "a token with a bad escape": token(rb"\x41"),
    "a token with half of a surrogate pair": token(rb"\ud83d"),
    "a token with a bare control character": token(b"\t"),
    "a token after the end": line() + token(b"x"),
    "a null duration": line(load_duration=None),
    "a count as text": line(eval_count="5"),
    "a huge count": line(prompt_eval_count=2**63 - 1),
    "a negative count": line(eval_count=-1),
    "a junk line": b"junk\n" + line(),
    "another program's JSON": b'{"ok": true}\n',
    "a list": b"[]\n" + line(),
    "bad UTF-8": b'{"response": "\xff", "done": false}\n' + line(),
    "a message as text": line(message="x"),
    "a number as content": line(message={"content": 5}),
    "a number as a token": line(False, model="m", created_at="", message={"role": "assistant", "content": 5}),
    "a call with no name": line(message={"tool_calls": [{"function": {}}]}),
    "deep nesting": line(extra=json.loads("[" * 300 + "]" * 300)),
    "more after the end": line() + line(),
}


@pytest.fixture
async def fleet(start, ollama, new_host):
    """Gives a stack whose preferred host, gpu-1, answers at `path` with these pieces of bytes."""
    async with AsyncExitStack() as exits:

        async def start_fleet(pieces, *services, path="/api/chat", status=200):
            async def handle(http):
                if http.path != path:
                    return await Routes(ollama).handle(http)
                await (response := web.StreamResponse(status=status)).prepare(http)
                for piece in pieces():
                    await response.write(piece)
                return response

            runner = web.ServerRunner(web.Server(handle, handler_cancellation=True, access_log=None))
            await runner.setup()
            exits.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            ollama.add_model(embedding_model())
            first, second = hosts_config([ollama, await new_host("small", embedding_model())])
            first |= {"url": f"http://127.0.0.1:{runner.addresses[0][1]}", "priority": 1}
            return await start(*services, hosts=[first, second], gateway={"policy": "least_inflight"})

        yield start_fleet


@pytest.mark.parametrize("name", GARBAGE)
def test_garbage_is_a_fault_that_another_host_may_not_have(name):
    with pytest.raises(Fault) as raised:
        AnswerReader("/api/chat").read(GARBAGE[name])
    assert not raised.value.is_final


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/api/embed", {"embeddings": [["0.1"]]}),
        ("/api/embed", {"embeddings": [[1e300]]}),
        ("/api/embeddings", {}),
        ("/api/tags", {"models": [{"name": "a", "digest": "b", "size": "large"}]}),
        ("/api/tags", {"models": [{"name": "a\0", "digest": "b"}]}),
        ("/api/ps", {"models": [{"name": "a", "digest": "b", "context_length": 2**40}]}),
        ("/api/show", {"capabilities": 3}),
        ("/api/pull", {"total": "all"}),
    ],
)
def test_every_endpoints_answer_is_checked(path, reply):
    with pytest.raises(Fault, match="missing or invalid"):
        check_reply(path, reply)


@given(st.lists(st.text(max_size=100) | st.sampled_from(['"},', '"content":"', "\\", "\n"])), st.booleans())
def test_lines_that_are_not_parsed_give_the_same_answer_as_those_that_are(texts, escaped):
    lines = b"".join(token(json.dumps(text, ensure_ascii=escaped)[1:-1].encode()) for text in texts)
    reader = AnswerReader("/api/chat", merging=True)

    assert escaped or leading_token_lines(lines) == lines
    assert reader.read(lines + line()) == (lines + line(), None)
    assert json.loads(reader.merged_line())["message"]["content"] == "".join(texts) + "x"
    assert reader.line_count == len(texts) + 1


def test_what_a_real_host_may_send_passes():
    overflowed = line(eval_duration=2**63 - 1, prompt_eval_duration=-(2**63), new_field=[1])
    reader = AnswerReader("/api/chat", merging=True)

    assert reader.read(line(False) * 2500 + b"\r\n" + overflowed) == (line(False) * 2500 + overflowed, None)
    assert json.loads(reader.merged_line())["message"]["content"] == "x" * 2501
    assert (reader.usage(2).output_seconds, reader.usage(2).prompt_seconds) == (2, 0)
    assert facts_in({"model_info": {"general.parameter_count": "many"}}).parameter_count == 0


@pytest.mark.parametrize("stream", [False, True])
async def test_the_call_moves_on_and_counts_only_the_good_answer(fleet, stream):
    stack = await fleet(lambda: [GARBAGE["a huge count"]], "checkpoint")

    response = await ask(stack, stream=stream)

    assert (response.headers["corral-host"], response.headers["corral-failed"]) == (
        "gpu-2",
        "gpu-1=malformed",
    )
    (used,) = (await stack.client.usage()).teams[0].models
    counted = json.loads(response.text.splitlines()[-1])["prompt_eval_count"]
    assert (used.calls, used.prompt_tokens) == (1, counted)


async def test_a_junk_line_fails_no_run(fleet):
    stack = await fleet(lambda: [GARBAGE["a junk line"]])

    assert (await stack.client.run("Hi.")).output == "echo: Hi."


@pytest.mark.parametrize(("status", "kind"), [(200, "oversized"), (500, "host_error")])
async def test_an_endless_line_is_given_up(fleet, status, kind):
    pieces = iter([b"x" * MIB] * 600)
    stack = await fleet(lambda: pieces, "gateway", status=status)

    response = await ask(stack)

    assert (response.status_code, response.headers["corral-failed"]) == (200, f"gpu-1={kind}")
    assert len(list(pieces)) > 500


async def test_an_endless_answer_is_given_up(fleet, monkeypatch):
    monkeypatch.setattr(transport, "_MOST_ANSWER_BYTES", MIB)
    stack = await fleet(lambda: [line(False, response="x" * 100_000)] * 600, "gateway")

    assert (await ask(stack)).headers["corral-failed"] == "gpu-1=oversized"


@pytest.mark.parametrize("vectors", [b"[[1.0]]", b"[[1.0], [0.6, 0.8]]"])
async def test_embeddings_that_do_not_match_their_texts_are_made_elsewhere(fleet, vectors):
    stack = await fleet(lambda: [b'{"embeddings": %b}' % vectors], "gateway", path="/api/embed")

    response = await stack.http.post("/api/embed", json={"model": "all-minilm", "input": ["a", "b"]})

    assert (len(response.json()["embeddings"]), response.headers["corral-failed"]) == (2, "gpu-1=host_error")


async def test_too_many_embeddings_are_the_requests_fault(start, ollama, monkeypatch):
    monkeypatch.setattr(transport, "_MOST_ANSWER_BYTES", MIB)
    ollama.add_model(embedding_model())
    stack = await start("gateway")

    response = await stack.http.post("/api/embed", json={"model": "all-minilm", "input": ["a"] * 1001})

    assert (response.status_code, "send fewer texts" in response.text) == (413, True)


async def test_a_host_whose_streams_end_in_garbage_is_named_and_then_avoided(fleet):
    long_enough_to_come_apart = line(False, response="x" * MIB) * 2
    stack = await fleet(lambda: [long_enough_to_come_apart, GARBAGE["a count as text"]], "gateway")

    endings = [json.loads((await ask(stack, stream=True)).text.splitlines()[-1]) for _ in range(4)]

    assert all("gpu-1" in each["error"] and "`eval_count`" in each["error"] for each in endings[:3])
    assert endings[3]["done"]
