"""The tables of model outputs. Every label in them is model-labelled."""

import random

import pytest

from corral.agent.salvage import Holdback, SalvagedCall, salvage
from scripts.fuzz_salvage import check_mutant, check_round_trip, mutate
from tests.agent.salvage.renderers import RENDERERS, SCHEMAS, load_cases, random_call

CASES = [pytest.param(case, id=case["id"]) for case in load_cases("cases", "more_cases")]
PROBLEMS = {
    "neg-truncated": "truncated",
    "neg-unknown-tool": "unknown_tool",
    "neg-unusable": "bad_arguments",
    "neg-unclear": "unclear",
}


def calls_of(found):
    return [{"name": call.name, "arguments": call.arguments} for call in found.calls]


@pytest.mark.parametrize("case", CASES)
def test_output_gives_its_calls_and_streams_only_its_prose(case):
    text, found = case["text"], salvage(case["text"], SCHEMAS)

    assert calls_of(found) == case["calls"]
    expected = [PROBLEMS[case["kind"]]] if case["kind"] in PROBLEMS else []
    assert [problem.kind for problem in found.problems] == expected
    if not found.calls and not found.problems:
        assert (found.prose, found.syntax) == (text, "")
    for size in (1, 7, 10_000):
        holdback = Holdback(SCHEMAS)
        shown = "".join(holdback.feed(text[at : at + size]) for at in range(0, len(text), size))
        assert shown + holdback.flush() == text
        assert found.prose.startswith(shown.strip())


def test_of_further_outputs_nine_in_ten_are_rescued_and_none_gives_a_wrong_call():
    results = [(case, calls_of(salvage(case["text"], SCHEMAS))) for case in load_cases("unseen")]

    assert [case["id"] for case, calls in results if calls and calls != case["calls"]] == []
    rescued = [bool(calls) for case, calls in results if case["calls"]]
    assert sum(rescued) >= 0.9 * len(rescued)


@pytest.mark.parametrize("syntax", RENDERERS)
def test_any_call_comes_back_whole_and_no_cut_one_does(syntax):
    rng = random.Random(syntax)
    for _ in range(40):
        call = SalvagedCall(*random_call(rng))
        check_round_trip(rng, RENDERERS[syntax](call.name, call.arguments), call)


def test_damaged_output_never_gives_an_invalid_call():
    rng, seeds = random.Random(1), [case["text"] for case in load_cases("cases", "more_cases")]
    for _ in range(500):
        check_mutant(rng, mutate(rng, seeds))


@pytest.mark.parametrize("unit", ["{", '{"a":', "<function=", "load_file("])
def test_a_megabyte_of_openings_gives_nothing(unit):
    assert salvage(unit * (1_000_000 // len(unit)), SCHEMAS).calls == ()
