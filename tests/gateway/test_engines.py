"""llama.cpp, vLLM and other servers with OpenAI's API, behind the same routes as Ollama."""

import json
from dataclasses import replace
from functools import partial

import anthropic
import ollama as official
import openai
import pytest

from corral.api.rest.batches import Definition
from corral.api.v1 import gateway_pb2 as pb
from tests.fakes.llama_cpp import FakeLlamaCpp
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import Model, Reply, breaks_after, calls, cuts_after, embedding_model, fails, says
from tests.fakes.vllm import FakeVllm
from tests.fixtures.fleet import ask, hosts_config
from tests.fixtures.stack import until

ROUTER, GENERIC = partial(FakeLlamaCpp, router=True), partial(FakeVllm, generic=True)
FAKES = {"llama.cpp": FakeLlamaCpp, "router": ROUTER, "vllm": FakeVllm, "generic": GENERIC}
each_engine = pytest.mark.parametrize("fake", [FakeLlamaCpp, FakeVllm])
ABLE = Model("Org/Small-9B", capabilities=("completion", "tools", "thinking", "vision"))
ADD = {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": ADD}]
HI = [{"role": "user", "content": "Hi."}]
PNG = "iVBORw0KGgo="


@pytest.fixture
async def behind(start, new_host):
    """A stack, and its one host."""

    async def start_behind(fake, *models, services=("gateway",), config=None, **settings):
        host = await new_host(*models, fake=fake, **settings)
        return await start(*services, hosts=hosts_config([host]), **config or {}), host

    return start_behind


@pytest.mark.parametrize("name", FAKES)
async def test_a_tool_round_works_in_every_dialect(behind, name):
    stack, host = await behind(FAKES[name], services=("agent",))
    host.reply = lambda body: "It is 2." if body["messages"][-1]["role"] == "tool" else calls("add", a=2)

    async with openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="none") as client:
        create = partial(client.chat.completions.create, model="small", tools=TOOLS)
        called = (await create(messages=HI)).choices[0].message
        result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": "2"}
        stream = await create(messages=[*HI, called, result], stream=True)
        answer = "".join([chunk.choices[0].delta.content or "" async for chunk in stream])
        _, sent_call, sent_result = host.requests[-1].body["messages"]
        response = await client.responses.create(
            model="small", input="Hi.", tools=[{"type": "function"} | ADD]
        )
    async with anthropic.AsyncAnthropic(base_url=stack.url, api_key="none") as client:
        tool = {"name": "add", "input_schema": ADD["parameters"]}
        message = await client.messages.create(model="small", messages=HI, tools=[tool], max_tokens=50)
    native = await ask(stack, tools=TOOLS)

    assert (answer, sent_result["tool_call_id"]) == ("It is 2.", sent_call["tool_calls"][0]["id"])
    assert (
        json.loads(called.tool_calls[0].function.arguments)
        == json.loads(response.output[0].arguments)
        == {"a": 2}
    )
    assert (
        message.content[0].input
        == native.json()["message"]["tool_calls"][0]["function"]["arguments"]
        == {"a": 2}
    )


@each_engine
async def test_a_chats_settings_reach_the_host_and_all_of_its_reply_comes_back(behind, fake):
    stack, host = await behind(fake, ABLE)
    host.will_say(says({"z": 1}, thinking="Let me see."))
    schema = {"properties": {"z": {}, "a": {}}}
    options = {"temperature": 0.5, "repeat_penalty": 1.2, "num_predict": 2000, "seed": -1, "num_gpu": 1}
    messages = [{"role": "user", "content": "Look.", "images": [PNG]}]

    reply = (
        await ask(
            stack, model="org/small-9b", messages=messages, format=schema, options=options, logprobs=True
        )
    ).json()

    sent, penalty = host.requests[0].body, "repeat_penalty" if fake is FakeLlamaCpp else "repetition_penalty"
    assert (sent["model"], sent["temperature"], sent[penalty], sent["max_tokens"]) == (
        "Org/Small-9B",
        0.5,
        1.2,
        2000,
    )
    assert not sent.keys() & {"seed", "num_gpu", "options", "keep_alive", "truncate"}
    assert list(sent["response_format"]["json_schema"]["schema"]["properties"]) == ["z", "a"]
    assert sent["messages"][0]["content"][0]["image_url"]["url"] == f"data:image/png;base64,{PNG}"
    assert (reply["message"]["content"], reply["message"]["thinking"]) == ('{"z": 1}', "Let me see.")
    assert [(each["token"], "top_logprobs" in each) for each in reply["logprobs"]] == [
        ('{"z":', False),
        (" 1}", False),
    ]
    assert (reply["done_reason"], reply["eval_count"], reply["model"]) == ("stop", 6, "org/small-9b")
    assert "thinking" not in (await ask(stack, model=ABLE.name, think=False)).json()["message"]


@pytest.mark.parametrize("name", ["llama.cpp", "router", "vllm"])
async def test_ollamas_client_lists_shows_and_generates(behind, name):
    stack, host = await behind(FAKES[name], ABLE, num_ctx=2000)
    client = official.AsyncClient(stack.url)

    await client.show(ABLE.name)
    assert host.loads == [] or name == "vllm"
    templated = await client.generate(ABLE.name, "Hi.", system="Be brief.")
    raw = await client.generate(ABLE.name, "One two", raw=True, logprobs=True)

    shown = await client.show(ABLE.name)
    assert (shown.capabilities, (await client.ps()).models[0].context_length) == ([*ABLE.capabilities], 2000)
    assert "Org/Small-9B" in [each.model for each in (await client.list()).models]
    assert (await stack.client.get_model(ABLE.name)).parameter_count == 9_000_000_000
    assert [each.path for each in host.requests] == ["/v1/chat/completions", "/v1/completions"]
    assert (templated.response, raw.response, len(raw.logprobs)) == ("echo: Hi.", "echo: One two", 3)
    assert (await client.generate(ABLE.name)).done_reason == "load"
    assert (await client.generate(ABLE.name, keep_alive=0)).done_reason == (
        "unload" if name == "router" else "ignored"
    )
    with pytest.raises(official.ResponseError, match="only Ollama supports `template`"):
        await client.generate(ABLE.name, "Hi.", template="{{ .Prompt }}")


@pytest.mark.parametrize("name", FAKES)
async def test_embeddings_are_cut_to_the_window_and_to_their_dimensions(behind, name):
    stack, _ = await behind(FAKES[name], embedding_model(), num_ctx=20)
    body = {"model": "all-minilm", "input": ["a cat", "fox " * 500, "a dog"], "dimensions": 300}
    assert (await stack.client.models()).data[0].capabilities == ["embedding"]

    cut, short, refused, none = [
        await stack.http.post("/api/embed", json=body | more)
        for more in ({}, {"input": "a dog"}, {"truncate": False}, {"input": []})
    ]

    assert [len(vector) for vector in cut.json()["embeddings"]] == [300] * 3
    assert cut.json()["embeddings"][2] == short.json()["embeddings"][0]
    assert (cut.headers["corral-truncated"], "corral-truncated" in short.headers) == ("true", False)
    assert (refused.status_code, none.json()["embeddings"]) == (400, [])


@each_engine
async def test_runs_and_batches_work_and_answers_are_stored(behind, fake):
    stack, host = await behind(fake, services=(), config={"mcpServers": {"kit": mcp_server("add")}})
    host.will_say(calls("add", a=2, b=3), "It is 5.")
    stage = {"name": "copy", "model": "small", "prompt": "{{ text }}"}
    book = Definition(settings={"stages": [stage]}, files=[{"name": "one.txt", "text": "A fine day."}])

    assert (await stack.client.run("Add 2 and 3.")).output == "It is 5."
    await stack.client.run_batch("book", book)
    await until(lambda: "A fine day." in host.requests[-1].raw.decode())
    stack.http.headers["Corral-Reuse"] = "true"
    await ask(stack)
    await stack.restart()
    stack.http.headers["Corral-Reuse"] = "true"
    assert (await ask(stack)).headers["corral-reason"] == "stored"


async def digests(start, hosts, **each):
    stack = await start("gateway", hosts=hosts_config(hosts, **each))
    found = [host.installed[0].digest for host in (await stack.client.hosts()).hosts]
    await stack.stop()
    return found


async def test_a_digest_follows_what_the_host_tells_unless_it_is_named(start, new_host):
    same = [await new_host(fake=FakeLlamaCpp, num_ctx=size) for size in (1000, 2000)]
    moved = await new_host(fake=FakeLlamaCpp, folder="/elsewhere")
    resized = await new_host(Model("small", size=5), fake=FakeLlamaCpp)
    vllms = [await new_host(Model("small", weights=root), fake=FakeVllm) for root in ("org/one", "org/two")]

    derived = await digests(start, [*same, moved, resized, *vllms])
    named = await digests(start, [same[0], moved, *vllms], digests={"Small": "v1"})

    assert derived[0] == derived[1] and len(set(derived)) == 5
    assert named[0] == named[1] != named[2] == named[3] and not {*named} & {*derived}


async def test_a_routers_model_is_loaded_to_be_known_and_a_new_file_is_noticed(behind):
    stack, host = await behind(ROUTER, "small", "other", services=("checkpoint",), slots=3)
    stack.http.headers["Corral-Reuse"] = "true"
    assert host.loads == []

    first = await stack.peers.gateway.Resolve(pb.ResolveRequest(model="small", body_json="{}"))
    assert (first.capabilities, first.num_ctx, host.loads) == (
        ["completion", "tools"],
        4096,
        ["small:latest"],
    )
    assert (await stack.client.hosts()).hosts[0].slots == 3

    host.unload("small")
    host.add_model(Model("small", size=5))
    await stack.http.get("/api/tags")
    assert (await stack.client.get_model("small")).digest == first.digest
    assert "the model changed" in (await ask(stack)).text
    assert (await ask(stack)).is_success
    assert (await stack.client.get_model("small")).digest != first.digest


async def test_a_router_that_loads_nothing_by_itself_offers_only_what_is_loaded(start, new_host):
    host = await new_host("small", "other", fake=ROUTER, autoload=False)
    host.preload("other")
    stack = await start("gateway", hosts=hosts_config([host]))

    assert [model.id for model in (await stack.client.models()).data] == ["other"]


async def test_another_server_is_tried_once_and_only_for_the_model_in_use(behind):
    plain = Model("small", capabilities=("completion",))
    stack, host = await behind(GENERIC, plain, "other", config={"gateway": {"poll_seconds": 0.02}})
    assert host.trials == []

    await ask(stack)
    tried, polls = len(host.trials), len(host.other_requests)
    await until(lambda: len(host.other_requests) > polls + 3)
    await ask(stack)

    assert ({each.body["model"] for each in host.trials}, len(host.trials)) == ({"small"}, tried)
    assert (await stack.client.get_model("small")).capabilities == ["completion"]
    stack.reconfigure(models={"profiles": {"small": {"capabilities": ["completion", "vision"]}}})
    assert (await stack.client.get_model("small")).capabilities == ["completion", "vision"]


async def test_vllm_takes_a_token_limit_beyond_its_window(behind):
    stack, _ = await behind(FakeVllm)

    reply = await ask(stack, options={"num_predict": 32_000})

    assert reply.json()["message"]["content"] == "echo: Hi."


async def test_llama_cpp_gives_logprobs_with_tools_and_never_drops_tools(behind):
    stack, host = await behind(ROUTER, "small", Model("plain", capabilities=("completion",)))
    stack.http.headers["Corral-Guard"] = "off"
    host.will_say(says("Well.") + calls("add", a=1))

    both, dropped = await ask(stack, tools=TOOLS, logprobs=True), await ask(stack, model="plain", tools=TOOLS)

    assert (len(both.json()["logprobs"]), len(both.json()["message"]["tool_calls"])) == (1, 1)
    assert (dropped.status_code, "does not support tools" in dropped.text) == (400, True)


@each_engine
async def test_a_fault_has_the_same_fate_as_on_ollama(start, new_host, ollama, fake):
    host = await new_host(fake=fake)
    first, second = hosts_config([host, ollama])
    gateway = {"policy": "least_inflight", "breaker_failures": 100}
    stack = await start("gateway", hosts=[first | {"priority": 1}, second], gateway=gateway)
    broken_call = Reply(tool_calls=(("add", '{"a": '),))
    fates = [
        (fails(503, "Loading model"), 200, "busy"),
        (fails(400, "model 'small' not found"), 200, "missing"),
        (breaks_after("Once upon", "failed to allocate"), 200, "out_of_memory"),
        (cuts_after("Once upon"), 200, "unreachable"),
        (fails(400, "no good"), 400, "request"),
        (broken_call, 502, "model_output"),
        (breaks_after("x", "The output does not match the expected peg-native format"), 502, "model_output"),
    ]
    for reply, status, kind in fates:
        host.will_say(reply)
        response = await ask(stack)
        assert (response.status_code, response.headers["corral-failed"]) == (status, f"gpu-1={kind}")

    host.will_say(replace(calls("add", a=1) + broken_call, done_reason="length"))
    cut = (await ask(stack)).json()
    assert (cut["done_reason"], len(cut["message"]["tool_calls"])) == ("length", 1)


async def test_an_engine_that_was_left_unnamed_is_recognised(start, new_host, ollama, corral):
    hosts = [await new_host(fake=fake) for fake in (FakeLlamaCpp, FakeVllm, FakeLlamaCpp)]
    settings = hosts_config([*hosts, ollama])
    for each, engine in zip(settings, ["ollama", "ollama", "vllm", "llama.cpp"], strict=True):
        each["engine"] = engine
    corral.configure(hosts=settings)

    findings = (await corral("doctor", "--json")).json

    advice = [(each["level"], each["text"].split("`")[1]) for each in findings if "`engine:" in each["text"]]
    assert advice == [
        ("problem", "engine: llama.cpp"),
        ("problem", "engine: vllm"),
        ("warning", "engine: llama.cpp"),
        ("problem", "engine: ollama"),
    ]


async def test_an_answer_is_not_judged_by_a_window_that_the_host_never_told(behind):
    stack, _ = await behind(GENERIC, services=("checkpoint",), config={"models": {"num_ctx": 20}})
    stack.http.headers["Corral-Reuse"] = "true"

    assert (await ask(stack, "word " * 50)).json()["done_reason"] == "stop"


async def test_a_call_goes_to_a_host_whose_model_of_that_name_can_serve_it(start, new_host, ollama):
    first, second = hosts_config(
        [await new_host(Model("small", capabilities=("completion",)), fake=FakeLlamaCpp), ollama]
    )
    stack = await start(
        "gateway", hosts=[first | {"priority": 1}, second], gateway={"policy": "least_inflight"}
    )
    stack.http.headers["Corral-Guard"] = "off"

    replies = [await ask(stack), await ask(stack, tools=TOOLS)]

    assert [(each.status_code, each.headers["corral-host"]) for each in replies] == [
        (200, "gpu-1"),
        (200, "gpu-2"),
    ]


async def test_a_model_that_was_not_tried_yet_is_listed_as_another_host_describes_it(start, new_host, ollama):
    ollama.add_model(ABLE)
    stack = await start("gateway", hosts=hosts_config([ollama, vllm := await new_host(ABLE, fake=FakeVllm)]))

    listed = (await stack.peers.gateway.ListModels(pb.ListModelsRequest())).models

    assert [set(each.capabilities) for each in listed if each.name != "small:latest"] == [
        set(ABLE.capabilities)
    ]
    assert not vllm.requests


async def test_a_template_that_refuses_a_second_system_message_gets_one(behind):
    stack, host = await behind(FakeLlamaCpp)
    host.will_say(fails(500, "Jinja Exception: System message must be at the beginning."))
    messages = [{"role": "system", "content": "Be brief."}, *HI, {"role": "system", "content": "Rhyme."}]

    reply = await ask(stack, messages=messages)

    system, user = host.requests[1].body["messages"]
    assert (reply.status_code, system, "Rhyme." in user["content"]) == (200, messages[0], True)


async def test_a_suffix_that_llama_cpp_would_ignore_is_refused(behind):
    stack, host = await behind(FakeLlamaCpp)

    reply = await stack.http.post("/v1/completions", json={"model": "small", "prompt": "a(", "suffix": ")"})

    assert (reply.status_code, "`suffix`" in reply.text, host.requests) == (400, True, [])
