"""Tool calls on the compatible routes: their ids, and the limits on their tools."""

import pytest

from tests.fakes.ollama import calls


def tool(name, **properties):
    return {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
    }


TOOLS = [tool("weather", city={"type": "string"})]
ASKED = {"role": "user", "content": "Oslo and Cairo?"}


async def test_results_reach_the_model_in_the_order_of_their_calls(start, ollama):
    stack = await start()
    made = [{"id": city, "function": {"name": "weather", "arguments": {"city": city}}} for city in ("a", "b")]
    results = [{"role": "tool", "tool_call_id": city, "content": city} for city in ("b", "a")]
    messages = [ASKED, {"role": "assistant", "tool_calls": made}, *results]

    for headers in ({}, {"Corral-Guard": "off"}, {"Corral-Guard": "off", "Corral-Reuse": "true"}):
        body = {"model": "small", "messages": messages, "tools": TOOLS, "stream": False}
        (await stack.http.post("/api/chat", json=body, headers=headers)).raise_for_status()

    assert [[m["content"] for m in each.body["messages"][2:]] for each in ollama.requests] == [["a", "b"]] * 3


def second_turn(path, call_id):
    """Each API's request after one call and its result."""
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    if path == "/v1/responses":
        made = {"type": "function_call", "call_id": call_id} | function
        result = {"type": "function_call_output", "call_id": call_id, "output": "Rain"}
        return {"input": [ASKED, made, result], "tools": [{"type": "function", "name": "weather"}]}
    if path == "/v1/messages":
        made = {"type": "tool_use", "id": call_id, "name": "weather", "input": {"city": "Oslo"}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": "Rain"}
        messages = [ASKED, {"role": "assistant", "content": [made]}, {"role": "user", "content": [result]}]
        return {"messages": messages, "tools": [{"name": "weather", "input_schema": {"type": "object"}}]}
    made = {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
    return {
        "messages": [ASKED, made, {"role": "tool", "tool_call_id": call_id, "content": "Rain"}],
        "tools": TOOLS,
    }


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
async def test_ids_reach_the_host_and_make_no_stored_answer_miss(start, ollama, path):
    stack = await start()
    unguarded, reusing = {"Corral-Guard": "off"}, {"Corral-Reuse": "true"}

    for call_id, headers in zip("abcde", ({}, unguarded, reusing, reusing, reusing | unguarded), strict=True):
        body = {"model": "small"} | second_turn(path, call_id)
        (await stack.http.post(path, json=body, headers=headers)).raise_for_status()

    sent = [each.body["messages"] for each in ollama.requests]
    assert [made["tool_calls"][0]["id"] + result["tool_call_id"] for _, made, result in sent] == [
        "aa",
        "bb",
        "cc",
    ]
    assert not any("tool_call_ids" in each.body for each in ollama.requests)


async def test_the_id_that_a_host_gives_a_call_reaches_the_client(start, ollama, monkeypatch):
    stack = await start()
    monkeypatch.setattr("secrets.token_hex", lambda size: "ab" * size)
    ollama.reply = lambda body: calls("weather", city="Oslo")
    body = {"model": "small", "messages": [ASKED], "tools": TOOLS, "stream": False}

    for path in ("/api/chat", "/v1/chat/completions"):
        for guard in ("on", "off"):
            reply = (await stack.http.post(path, json=body, headers={"Corral-Guard": guard})).json()
            assert reply.get("choices", [reply])[0]["message"]["tool_calls"][0]["id"] == "call_abababab"


@pytest.mark.parametrize(
    "tools", [[tool(f"t{n}") for n in range(257)], [tool("t", **{str(n): {} for n in range(5000)})]]
)
async def test_tools_past_a_limit_are_refused_before_any_host_is_asked(start, ollama, tools):
    stack = await start()

    response = await stack.http.post(
        "/api/chat", json={"model": "small", "messages": [ASKED], "tools": tools}
    )

    assert (response.status_code, ollama.requests) == (413, [])
