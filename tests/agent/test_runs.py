from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, calls


async def test_a_run_calls_a_tool_and_answers(start, ollama, tmp_path):
    ollama.add_model(Model("small", parameter_size="9B"))
    stack = await start(mcpServers={"kit": mcp_server("add", log=tmp_path / "calls")})
    ollama.will_say(calls("add", a=2, b=3), "It is 5.")
    run = await stack.client.run("Add 2 and 3.")
    assert (run.status, run.output) == ("succeeded", "It is 5.")
    assert [step.kind for step in run.steps] == ["route", "model", "tool_call", "tool_result", "model", "end"]
    assert calls_in(tmp_path / "calls") == [("add", {"a": 2, "b": 3})]
