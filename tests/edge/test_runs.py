"""corral's own routes."""

import json

import pytest

from corral.common.trust import hash_key
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls, hangs_after, says
from tests.fixtures.stack import until


async def test_every_round_streams_and_the_events_can_be_read_again(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("add")})
    ollama.will_say(says("Let me add.") + calls("add", a=2, b=3), "It is 5.")

    events = [event async for event in stack.client.stream_run("Add 2 and 3.")]

    assert "".join(event.delta or "" for event in events) == "Let me add.It is 5."
    assert [event.placement.host for event in events if event.placement] == ["gpu-1", "gpu-1"]
    again = await stack.http.get(f"/v1/runs/{events[0].run_id}/events", headers={"Last-Event-ID": "3"})
    kinds = [
        json.loads(line[5:]).get("step", {}).get("kind")
        for line in again.text.splitlines()
        if line[:5] == "data:"
    ]
    assert kinds == [None, "model", "end"]


async def test_a_background_run_goes_on_alone_and_cancel_stops_the_host(start, ollama):
    stack = await start()
    ollama.will_say(hangs_after("Hm"))

    response = await stack.http.post("/v1/runs", json={"input": "Think.", "background": True})
    await until(lambda: ollama.in_flight)

    assert (response.status_code, (await stack.http.get(response.headers["location"])).json()["status"]) == (
        202,
        "running",
    )
    assert (await stack.client.cancel_run(response.json()["id"])).status == "cancelled"
    await until(lambda: ollama.disconnects == 1)


async def test_leaving_cancels_a_foreground_run(start, ollama):
    stack = await start()
    ollama.will_say(hangs_after("Hm"))
    events = stack.client.stream_run("Think.")
    async for event in events:
        if event.delta:
            break

    await events.aclose()

    await until(lambda: ollama.disconnects == 1)
    assert (await stack.client.get_run(event.run_id)).status == "cancelled"


async def test_the_same_idempotency_key_gives_the_same_run(start, ollama):
    stack = await start()

    first, second = [await stack.client.run("Hi.", idempotency_key="k") for _ in range(2)]
    other = await stack.http.post("/v1/runs", json={"input": "Else."}, headers={"Idempotency-Key": "k"})

    assert (second.id, second.output, len(ollama.requests), other.status_code) == (
        first.id,
        "echo: Hi.",
        1,
        409,
    )


async def test_bad_requests_get_one_line_and_the_right_status(start):
    stack = await start(max_request_bytes=2000, agent={"max_input_chars": 100})
    for body, status, words in [
        ('{"input": " "}', 400, "The input is empty"),
        ('{"inptu": "Hi."}', 400, "inptu"),
        ('{"input": ', 400, "not valid JSON"),
        ('{"input": "\\ud800"}', 400, "surrogates"),
        ('{"input": "Hi.", "output_schema": {"type": 3}}', 400, "not a JSON Schema"),
        (json.dumps({"input": "x" * 101}), 413, "max_input_chars"),
        (json.dumps({"input": "x" * 3000}), 413, "max_request_bytes"),
    ]:
        response = await stack.http.post("/v1/runs", content=body)
        message = response.json()["error"]["message"]
        assert (response.status_code, words in message, "\n" in message) == (status, True, False), message
    assert (await stack.http.get("/v1/runs/absent")).status_code == 404


@pytest.mark.parametrize(
    ("host_is_up", "status", "words"), [(True, 404, "corral models"), (False, 503, "start Ollama")]
)
@pytest.mark.parametrize("stream", [False, True])
async def test_a_run_that_nothing_can_serve_is_refused(start, ollama, host_is_up, status, words, stream):
    if not host_is_up:
        await ollama.go_down()
    stack = await start()

    response = await stack.http.post("/v1/runs", json={"input": "Hi.", "model": "absent", "stream": stream})

    assert (response.status_code, words in response.json()["error"]["message"]) == (status, True)


async def test_health_names_each_service_host_and_server(start):
    stack = await start(mcpServers={"kit": mcp_server(), "broken": {"command": "no-such-program"}})

    health = await stack.client.health()

    assert (health.status, len(health.services), health.hosts[0].healthy) == ("degraded", 6, True)
    assert {part.name: part.healthy for part in health.mcp_servers} == {"kit": True, "broken": False}


async def test_metrics_cover_a_run(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("add")})
    ollama.will_say('```json\n{"name": "add", "arguments": {"a": 1, "b": 2}}\n```', "3")
    await stack.client.run("Add.")

    names = {
        line.partition("{")[0]
        for line in (await stack.http.get("/metrics")).text.splitlines()
        if line[0] != "#"
    }

    wanted = [
        "http_requests_total",
        "run_seconds_bucket",
        "tokens_total",
        "tool_calls_total",
        "salvages_total",
    ]
    assert {f"corral_{name}" for name in [*wanted, "store_misses_total", "queue_depth"]} <= names
    assert all(name.startswith("corral_") for name in names)


async def test_every_request_body_has_an_example(start):
    document = (await (await start("gateway")).http.get("/openapi.json")).json()

    bodies = [
        op["requestBody"]
        for path in document["paths"].values()
        for op in path.values()
        if "requestBody" in op
    ]
    assert bodies
    for content in (body["content"]["application/json"] for body in bodies):
        name = content["schema"].get("$ref", "").rpartition("/")[2]
        assert "example" in content or "examples" in document["components"]["schemas"][name]


async def test_with_no_teams_only_this_machine_is_served(start):
    http = (await start("gateway")).http
    for headers in ({"Host": "corral.example"}, {"Origin": "https://page.example"}):
        assert (await http.get("/v1/hosts", headers=headers)).status_code == 403


async def test_teams_need_keys_and_see_only_their_own(start):
    teams = {name: {"key_sha256": [hash_key(name)]} for name in ("red", "blue")}
    teams["blue"]["models"] = ["qwen*"]
    http = (await start(teams=teams)).http
    red, blue = ({"Authorization": f"Bearer {name}"} for name in teams)

    run = (await http.post("/v1/runs", json={"input": "Hi."}, headers=red)).json()

    statuses = [(await http.get(f"/v1/runs/{run['id']}", headers=key)).status_code for key in (red, blue, {})]
    assert statuses == [200, 404, 401]
    assert (await http.post("/v1/hosts/gpu-1/drain", headers=red)).status_code == 403
    assert (await http.post("/api/generate", json={"model": "small"}, headers=blue)).status_code == 403
    assert [each["name"] for each in (await http.get("/api/tags", headers=blue)).json()["models"]] == ["auto"]
