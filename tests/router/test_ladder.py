import pytest

from corral.client import CorralError
from tests.fakes.ollama import Model, embedding_model, fails, hangs_after, says
from tests.fixtures.teams import key_of, teams_of

ROUTER = {
    "model": "tiny",
    "default_category": "general",
    "categories": {
        "general": {"description": "Anything else."},
        "code": {"keywords": ["stack trace", "C++"], "models": ["absent", "coder"], "tool_tags": ["git"]},
    },
}


@pytest.fixture
async def client(start, ollama):
    for name in ("tiny", "coder"):
        ollama.add_model(name)
    return (await start("router", router=ROUTER, models={"default": "small"})).client


def summary(route):
    return route.rung, route.category, route.model


async def test_an_explicit_model_wins(client, ollama):
    assert summary(await client.route("A stack trace.", model="TINY")) == ("explicit", "", "tiny:latest")
    assert ollama.requests == []


@pytest.mark.parametrize("text", ["My Stack\n trace says so.", "In c++, why?"])
async def test_a_keyword_decides_with_no_model_call(client, ollama, text):
    route = await client.route(text)

    assert (*summary(route), route.tool_tags, ollama.requests) == (
        "keyword",
        "code",
        "coder:latest",
        ["git"],
        [],
    )
    assert "absent" in route.warnings[0]


async def test_the_classifier_is_bound_to_the_categories_and_asked_once(client, ollama):
    ollama.will_say(says({"category": "code"}))

    for _ in range(2):
        assert summary(await client.route("Haystack traces.")) == ("classifier", "code", "coder:latest")

    (request,) = ollama.requests
    assert (request.body["model"], request.options["temperature"]) == ("tiny:latest", 0)
    assert request.body["format"]["properties"]["category"]["enum"] == ["general", "code"]


@pytest.mark.parametrize("reply", [says({"category": "cooking"}), says("Hm?"), says([1]), fails(500, "x")])
async def test_a_failed_classification_gives_the_default(client, ollama, reply):
    ollama.will_say(reply)

    route = await client.route("Something.")

    assert summary(route) == ("default", "general", "small:latest")
    assert "not classified" in route.warnings[0]


async def test_a_classifier_that_does_not_answer_in_time_gives_the_default(start, ollama):
    stack = await start("router", router=ROUTER | {"model": "small", "timeout_seconds": 0.1})
    ollama.will_say(hangs_after())

    route = await stack.client.route("Something.")

    assert (route.rung, "not classified" in route.warnings[0]) == ("default", True)


async def test_with_no_categories_the_best_chat_model_is_chosen_with_no_call(start, ollama):
    ollama.add_model(Model("large", parameter_size="30B"))
    ollama.add_model(Model("larger-without-tools", ("completion",), parameter_size="70B"))
    route = await (await start("router")).client.route("Hi.")

    assert (*summary(route), ollama.requests) == ("default", "", "large:latest", [])


async def test_with_no_chat_model_the_error_says_what_to_do(start, ollama):
    ollama.remove_model("small")
    ollama.add_model(embedding_model())
    with pytest.raises(CorralError, match="install one"):
        await (await start("router")).client.route("Hi.")


async def test_a_team_that_may_not_use_the_default_model_is_told_so(start, ollama):
    ollama.add_model("other")
    stack = await start("router", teams=teams_of(red={"models": ["other"]}), models={"default": "small"})

    route = (await stack.http.post("/v1/route", json={"input": "Hi."}, headers=key_of("red"))).json()

    assert route["warnings"] == ["Team 'red' may not use small:latest, so other:latest answers."]
