"""The Ollama-compatible API, through the official client."""

from contextlib import suppress

import ollama as official
import pytest

from tests.fakes.ollama import Model, embedding_model, says
from tests.fixtures.fleet import ask, hosts_config
from tests.fixtures.teams import key_of, teams_of

HI = [{"role": "user", "content": "Hi."}]


async def test_the_fleet_looks_like_one_host(start, ollama, new_host):
    other = await new_host("small", embedding_model(), version="0.9.6")
    stack = await start(hosts=hosts_config([ollama, other]))
    client = official.AsyncClient(stack.url)

    assert [model.model for model in (await client.list()).models] == [
        "all-minilm:latest",
        "small:latest",
        "auto",
    ]
    assert (await client.show("auto")).capabilities == ["completion", "tools"]
    assert (await stack.http.get("/api/version")).json() == {"version": "0.9.6"}
    assert {(await stack.http.head(path)).status_code for path in ("/", "/api/tags", "/api/version")} == {200}
    assert len((await client.embed("all-minilm", ["a", "b"])).embeddings) == 2
    assert len((await client.embeddings("all-minilm", "a")).embedding) == 384
    assert (
        "".join([part.response async for part in await client.generate("small", "Hi.", stream=True)])
        == "echo: Hi."
    )
    assert {model.model for model in (await client.ps()).models} == {"all-minilm:latest", "small:latest"}


async def test_stopping_a_model_unloads_it_everywhere(pair):
    stack, *hosts = await pair()
    await stack.client.warm("small")

    reply = await official.AsyncClient(stack.url).generate("small", keep_alive=0)

    assert (reply.done_reason, [host.loaded for host in hosts]) == ("unload", [[], []])


async def test_an_unstreamed_answer_is_whole(start, ollama):
    ollama.add_model(Model("thinker", capabilities=("completion", "thinking")))
    ollama.will_say(says("Line one.\u2028Line two.", thinking="Let me see."))

    reply = await official.AsyncClient((await start("gateway")).url).chat("thinker", HI)

    assert (reply.message.content, reply.message.thinking) == ("Line one.\u2028Line two.", "Let me see.")
    assert (reply.done, reply.done_reason, reply.eval_count > 0) == (True, "stop", True)


async def test_one_window_and_the_profiles_keep_alive_spare_reloads(start, ollama):
    stack = await start(models={"profiles": {"small": {"keep_alive": "1h"}}})

    await ask(stack)
    await stack.http.post("/v1/chat/completions", json={"model": "small", "messages": HI})
    await stack.client.run("Hi.")

    assert ollama.loads == ["small:latest"]
    assert {request.body["keep_alive"] for request in ollama.requests} == {"1h"}


async def test_errors_have_ollamas_shape(start):
    stack = await start("gateway")
    with pytest.raises(official.ResponseError, match="was not found") as refusal:
        await official.AsyncClient(stack.url).chat("absent", HI)
    assert refusal.value.status_code == 404
    for body in (b"", b"[]", b'{"model": 3}', b'{"model": "small", "stream": "no"}', b"[" * 5000):
        response = await stack.http.post("/api/chat", content=body)
        assert (response.status_code, type(response.json()["error"])) == (400, str)


@pytest.mark.parametrize("stream", [False, True])
async def test_answers_are_reused_only_when_asked(start, ollama, stream):
    stack = await start()
    ollama.will_say("First try.", "Second try.")

    async def said(**headers):
        reply = await official.AsyncClient(stack.url, headers=headers).chat("small", HI, stream=stream)
        return "".join([part.message.content async for part in reply]) if stream else reply.message.content

    reuse = {"Corral-Reuse": "true"}
    assert [await said(**reuse), await said(), await said(**reuse)] == [
        "First try.",
        "Second try.",
        "First try.",
    ]


@pytest.mark.parametrize("team", ["red", "ops"])
async def test_pulling_an_installed_model_succeeds_and_only_an_admin_downloads(start, ollama, team):
    ollama.registry["new:latest"] = Model("new")
    stack = await start("gateway", teams=teams_of(red={}, ops={"admin": True}))
    client = official.AsyncClient(stack.url, headers=key_of(team))

    assert (await client.pull("small")).status == "success"
    assert [each.status async for each in await client.pull("small", stream=True)][-1] == "success"
    with pytest.raises(official.ResponseError, match="absent"):
        await client.pull("absent")
    with suppress(official.ResponseError):
        await client.pull("new")
    assert ("new:latest" in [each.model for each in (await client.list()).models]) == (team == "ops")
    with suppress(official.ResponseError):
        await client.delete("small")
    assert ("small:latest" in ollama.models) == (team == "red")
