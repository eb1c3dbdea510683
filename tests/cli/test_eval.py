import yaml

from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls, says

SUITE = {
    "mcpServers": {"kit": mcp_server("add")},
    "router": {"categories": {"sums": {"keywords": ["add"]}, "chat": {}}, "default_category": "chat"},
    "tasks": [
        {"id": "sum", "kind": "one_call", "input": "Add 2 and 3.", "answer": {"has": 5}, "calls": {"max": 1}},
        {"id": "greet", "kind": "no_tool", "input": "Greet.", "answer": {"has": "hello"}},
        {"id": "sorted", "input": "Please add.", "category": "sums"},
    ],
}


async def test_it_reports_failures_with_their_traces_and_compares(corral, ollama, tmp_path):
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(SUITE))
    ollama.will_say(
        calls("add", a=2, b=3), "It is 5.", "Hello!", calls("add", a=2, b=4), says("It is 6."), "Hello!"
    )

    first = await corral("eval", "suite.yaml", "--model", "small", "--save", "first.json", "--json")
    second = await corral(
        "eval", "suite.yaml", "--model", "small", "--compare", "first.json", "--require", "90"
    )

    outcomes = first.json["outcomes"]
    assert (first.code, [each["problems"] for each in outcomes], outcomes[0]["tool_calls"]) == (
        0,
        [[]] * 3,
        1,
    )
    assert second.code == 1
    for line in (
        'add({"a": 2, "b": 4})',
        "the answer lacks '5'",
        "2 of 2 solved before, 1 now",
        "Now failed: sum",
    ):
        assert line in second.stdout


async def test_a_faulty_suite_is_named_before_any_call(corral, ollama, tmp_path):
    (tmp_path / "suite.yaml").write_text("tasks: [{id: a, input: Hi., anser: {has: x}}]")

    outcome = await corral("eval", "suite.yaml")

    assert (outcome.code, "did you mean 'answer'" in outcome.stderr, ollama.requests) == (1, True, [])
