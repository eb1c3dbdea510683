"""One name for several models."""

from collections import Counter

import pytest
from pydantic import ValidationError

from corral.api.rest.batches import Definition
from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import ModelsConfig
from corral.gateway.aliases import in_order
from tests.fakes.ollama import Model, fails
from tests.fixtures.fleet import ask, hosts_config
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

ALIASES = {"chat": ["absent", "large", "small"], "trial": {"large": 1, "small": 1}}
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]


@pytest.fixture
async def fleet(start, ollama, new_host):
    """A stack, and the host with `large`. `ollama` has `small`."""
    host = await new_host("large")

    async def start_fleet(*services, **settings):
        settings = {"models": {"aliases": ALIASES}} | settings
        return await start(*services, hosts=hosts_config([host, ollama]), **settings), host

    return start_fleet


def who(response):
    assert response.json()["model"] == response.headers["corral-model"]
    return response.json()["model"].removesuffix(":latest")


async def test_the_first_that_can_be_served_answers_and_is_named(fleet):
    stack, large = await fleet("agent")
    body = {"model": "Chat:latest", "messages": [{"role": "user", "content": "Hi."}]}
    plain, guarded = (
        await stack.http.post("/v1/chat/completions", json=body),
        await ask(stack, model="chat", tools=TOOLS),
    )
    reused = await stack.http.post("/v1/chat/completions", json=body, headers={"Corral-Reuse": "true"})
    assert [who(each) for each in (plain, guarded, reused)] == ["large"] * 3

    for more, headers in [({}, {}), ({"seed": 1}, {"Corral-Reuse": "true"}), ({"tools": TOOLS}, {})]:
        large.will_say(fails(500, "model requires more system memory"))
        moved = await stack.http.post("/v1/chat/completions", json=body | more, headers=headers)
        assert (who(moved), moved.headers["corral-failed"]) == ("small", "gpu-1=out_of_memory")

    large.will_say(fails(400, "no good"))
    assert (await ask(stack, model="chat")).status_code == 400
    await stack.client.drain("gpu-1")
    assert who(await ask(stack, model="chat")) == "small"
    assert "corral-model" not in (await ask(stack)).headers


async def test_a_conversation_keeps_its_model_of_a_trial(fleet):
    stack, _ = await fleet("agent")

    async def turns(opening):
        first = [{"role": "user", "content": opening}]
        later = [{"role": "system", "content": "It is late."}, *first, {"role": "user", "content": "More."}]
        asked = [{"messages": first}, {"messages": later}, {"messages": later, "tools": TOOLS}]
        return frozenset([who(await ask(stack, model="trial", **each)) for each in asked])

    assert {await turns(f"Topic {n}") for n in range(8)} == {frozenset(["large"]), frozenset(["small"])}


def test_weights_give_shares_and_a_new_weight_moves_only_its_own():
    before = [in_order({"a": 9, "b": 1, "c": 0}, str(n)) for n in range(2000)]
    after = [in_order({"a": 9, "b": 3, "c": 0}, str(n))[0] for n in range(2000)]

    assert Counter(order[0] for order in before)["b"] == pytest.approx(200, abs=40)
    assert {order[-1] for order in before} == {"c"}
    assert all(new == "b" for old, new in zip(before, after, strict=True) if old[0] == "b")


async def test_aliases_are_listed_and_allowed_as_models(fleet):
    teams = teams_of(red={"models": ["chat"]}, blue={"models": ["small"]}, green={"models": ["other"]})
    stack, _ = await fleet("gateway", teams=teams)

    async def as_team(team):
        stack.http.headers.update(key_of(team))
        listed = {
            each["id"]: each["alias_of"] for each in (await stack.http.get("/v1/models")).json()["data"]
        }
        return listed, await ask(stack, model="chat")

    listed, reply = await as_team("red")
    assert (listed["chat"], who(reply)) == (["large:latest", "small:latest"], "large")
    assert "chat" in [each["name"] for each in (await stack.http.get("/api/tags")).json()["models"]]
    assert (await stack.http.post("/api/show", json={"model": "chat"})).json()["capabilities"]
    listed, reply = await as_team("blue")
    assert (listed["chat"], "large:latest" in listed, who(reply)) == (["small:latest"], False, "small")
    listed, reply = await as_team("green")
    assert ("chat" in listed, reply.status_code, "may not use chat" in reply.text) == (False, 403, True)


async def test_runs_agents_and_batches_take_an_alias(fleet, ollama):
    helper = {"description": "Helps.", "instructions": "Be brief.", "model": "chat"}
    stack, large = await fleet(models={"aliases": ALIASES, "default": "chat"}, agents={"helper": helper})
    stage = {"name": "copy", "model": "chat", "prompt": "{{ text }}"}

    runs = [await stack.client.run("Hi.", **how) for how in ({}, {"model": "chat"}, {"agent": "helper"})]
    book = Definition(settings={"stages": [stage]}, files=[{"name": "one.txt", "text": "A fine day."}])
    await stack.client.run_batch("book", book)
    await until(lambda: "A fine day." in large.requests[-1].raw.decode())

    assert ({run.model for run in runs}, ollama.requests) == ({"large:latest"}, [])


async def test_an_earlier_pin_holds_and_an_alias_may_have_its_first_models_name(fleet, ollama):
    stack, large = await fleet("gateway", models={"aliases": {"large": ["large", "small"], "none": "absent"}})
    request = pb.ResolveRequest(model="large", body_json="{}", digest=ollama.model("small").digest)

    assert (await stack.peers.gateway.Resolve(request)).model == "small:latest"
    await large.go_down()
    assert who(await ask(stack, model="large")) == "small"
    missing = await stack.http.post("/v1/embeddings", json={"model": "none", "input": "a"})
    assert (missing.json()["error"]["reason"], "an alias of absent" in missing.text) == (
        "model_not_found",
        True,
    )


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        ({"a": []}, "needs a model"),
        ({"a": {"b": 0}}, "one above 0"),
        ({"a": ["b"], "b": ["c"]}, "names the alias 'b'"),
        ({"auto": ["b"]}, "already has a meaning"),
        ({"a": ["b"], "A:latest": ["c"]}, "keep one"),
    ],
)
def test_an_alias_that_could_not_work_is_refused(aliases, words):
    with pytest.raises(ValidationError, match=words):
        ModelsConfig(aliases=aliases)


async def test_an_aliass_next_model_answers_though_it_cannot_think(fleet, ollama):
    stack, host = await fleet("gateway", models={"aliases": {"chat": ["thinker", "small"]}})
    host.add_model(Model("thinker", capabilities=("completion", "thinking")))
    host.will_say(fails(500, "out of memory"))
    await stack.http.get("/api/tags")
    body = {
        "model": "chat",
        "messages": [{"role": "user", "content": "Hi."}],
        "thinking": {"type": "adaptive"},
    }

    reply = await stack.http.post("/v1/messages", json=body)

    assert (who(reply), host.requests[0].body["think"], ollama.requests[0].body["think"]) == (
        "small",
        True,
        False,
    )
    assert "thinks_if_able" not in ollama.requests[0].body
