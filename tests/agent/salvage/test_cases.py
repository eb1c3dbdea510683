"""The tables of model outputs. Every label in them is model-labelled."""

import json
from pathlib import Path

import pytest

from corral.agent.salvage import Holdback, salvage

HERE = Path(__file__).parent
SCHEMAS = {
    tool["function"]["name"]: tool["function"]["parameters"]
    for tool in json.loads((HERE / "tools.json").read_text(encoding="utf-8"))
}
CASES = [
    pytest.param(case, id=case["id"])
    for table in sorted(HERE.glob("*.jsonl"))
    for case in map(json.loads, table.read_text(encoding="utf-8").splitlines())
]
PROBLEMS = {"neg-truncated": "truncated", "neg-unknown-tool": "unknown_tool", "neg-unusable": "bad_arguments"}


@pytest.mark.parametrize("case", CASES)
def test_output_gives_its_calls(case):
    found = salvage(case["text"], SCHEMAS)

    assert [{"name": call.name, "arguments": call.arguments} for call in found.calls] == case["calls"]
    expected = [PROBLEMS[case["kind"]]] if case["kind"] in PROBLEMS else []
    assert [problem.kind for problem in found.problems] == expected
    if not found.calls and not found.problems:
        assert (found.prose, found.syntax) == (case["text"], "")


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_streaming_shows_only_prose(case, size):
    text, holdback = case["text"], Holdback(SCHEMAS)

    shown = "".join(holdback.feed(text[at : at + size]) for at in range(0, len(text), size))

    assert shown + holdback.flush() == text
    assert salvage(text, SCHEMAS).prose.startswith(shown.strip())
