"""A run's `changes` come from its record."""

import pytest

from corral.agent.state.failures import has_failed
from corral.agent.state.records import Result
from tests.fakes.ollama import calls


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error rate: 0.2%", False),
        ("Failed jobs: 0", False),
        ("No open incidents.", False),
        ("[]", False),
        ("Standard error: 0.31", False),
        ('{"error": null, "id": 7}', False),
        ('{"job": 7, "status": "error", "error": "out of disk"}', False),
        ("Error: no such boat", True),
        ("Error executing tool get_boat: no such boat", True),
        ("KeyError: 'boat'", True),
        ('{"error": "no such boat"}', True),
        ('{"error": {"code": 404}}', True),
        ('{"success": false, "boat": "B-7"}', True),
        ('{"status": "error", "message": "Kein Boot"}', True),
    ],
)
def test_a_failure_is_known_by_its_structure(text, failed, read_only):
    assert has_failed(Result(call_id="", name="", text=text), read_only=read_only) is failed


def test_a_qualified_error_label_is_data_only_in_a_look_up():
    result = Result(call_id="", name="", text="Database error: no such table: boats")

    assert [has_failed(result, read_only=each) for each in (True, False)] == [False, True]


async def test_a_run_lists_the_calls_that_changed_something(start, ollama):
    def command(answer, read_only):
        return {"description": "A tool.", "command": "echo", "args": [answer], "read_only": read_only}

    tools = {"look": command("3", True), "jam": command("Error: stuck", False), "push": command("OK", False)}
    stack = await start(commands=tools)
    ollama.will_say(calls("look"), calls("jam"), calls("push"), "I pushed it.")

    run = await stack.client.run("Push it.")

    assert [call.name for call in run.changes] == ["push"]
    assert (await stack.http.get("/v1/runs")).json()["runs"][0]["changes"] == [run.changes[0].model_dump()]
