import json
import signal

from corral.client import Client
from tests.fakes.collector import collector
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls, fails

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


async def test_a_run_is_one_trace_even_across_an_approval_and_a_restart(start, ollama):
    ollama.will_say(calls("erase"), "The swordfish is gone.")
    async with collector() as (url, spans):
        stack = await start(otlp_endpoint=url, mcpServers={"kit": mcp_server("erase")})
        headers = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        run = (
            await stack.http.post("/v1/runs", json={"input": "Erase the swordfish."}, headers=headers)
        ).json()
        await stack.restart()
        await stack.client.approve(run["id"], run["approval_request"]["call"]["id"])
        assert [event async for event in stack.client.watch_run(run["id"])][-1].step.end.status == "succeeded"
        await stack.stop()

    ours = [span for span in spans if span.trace == TRACE == run["trace_id"]]
    operations = [each for span in ours if (each := span.attributes.get("gen_ai.operation.name"))]
    assert sorted(operations) == [*["chat"] * 3, "execute_tool", "invoke_agent", "invoke_agent"]
    assert {span.name.partition("Service/")[0] for span in ours} >= {
        "POST /v1/runs", "Agent", "Router", "Broker", "Checkpoint", "Gateway",
    }  # fmt: skip
    assert {span.parent for span in ours} - {span.id for span in ours} == {PARENT}
    chat = next(span.attributes for span in ours if span.name == "chat small:latest")
    assert (int(chat["gen_ai.usage.input_tokens"]) > 0, chat["corral.host"]) == (True, "gpu-1")
    assert "swordfish" not in str(spans)


async def test_logs_are_json_with_the_runs_ids_and_without_its_text(corral, ollama):
    corral.configure(log_level="debug", mcpServers={"kit": mcp_server("echo")})
    child, ready = await corral.serve()
    ollama.will_say(fails(500, "the runner died"), calls("echo", text="swordfish"), "A swordfish.")
    async with Client(ready["http"]) as client:
        run = await client.run("Echo swordfish.")
        assert [event async for event in client.stream_run("swordfish")][-1].step.end.output
    child.send_signal(signal.SIGINT)
    log = corral.early_log + (await child.communicate())[1].decode()

    lines = [line for line in map(json.loads, log.splitlines()) if line.get("run_id") == run.id]
    assert {(line["event"], line["trace_id"]) for line in lines} >= {
        ("call failed", run.trace_id),
        ("run ended", run.trace_id),
    }
    assert (run.output, "swordfish" in log) == ("A swordfish.", False)


async def test_made_up_names_create_no_series(start):
    stack = await start()

    async def series_after(name):
        await stack.http.post(
            "/api/chat", json={"model": name, "messages": [{"role": "user", "content": "Hi."}]}
        )
        await stack.http.post("/v1/runs", json={"input": "Hi.", "model": name})
        await stack.http.post(f"/v1/tools/{name}/call", json={})
        for path in (f"/{name}", f"/v1/runs/{name}", f"/v1/models/{name}"):
            await stack.http.get(path, headers={"corral-team": name})
        return {line.rpartition(" ")[0] for line in (await stack.http.get("/metrics")).text.splitlines()}

    await series_after("first")
    assert await series_after("second") == await series_after("third")
