"""The benchmark's tasks can be solved, and only by doing the work."""

from collections import Counter

import pytest

from corral.cli.evaluation.checks import Attempt, judge
from corral.cli.evaluation.effects import clear_effects, read_effects
from corral.cli.evaluation.facts import states
from corral.cli.evaluation.suite import load_suite
from scripts.bench.agent.suites import DOMAINS, connected, text_of

CALLS = {
    "no_tool": {0},
    "one_call": {1},
    "action": {1, 2},
    "two_calls": {2},
    "three_calls": {3},
    "recovery": {2},
}


def right_answer(task):
    return ", ".join(spellings[0] for spellings in task.answer.has) or "Done."


@pytest.mark.parametrize("domain", DOMAINS)
async def test_every_task_is_solved_by_its_solution_and_by_no_shorter_one(domain, tmp_path):
    suite, effects = load_suite(DOMAINS[domain]), tmp_path / "effects"
    async with connected(suite, effects) as mcp:
        assert 5 <= len((await mcp.list_tools()).tools) <= 7
        for task in suite.tasks:
            clear_effects(effects)
            results = [text_of(await mcp.call_tool(call.tool, call.arguments)) for call in task.solution]
            assert judge(task, Attempt(right_answer(task), task.solution, read_effects(effects))) == [], (
                task.id
            )
            for spellings in task.answer.has if results else []:
                assert states(results[-1], spellings[0]), task.id
                assert not states(" ".join([task.input, *results[:-1]]), spellings[0]), task.id
            for index, call in enumerate(task.solution):
                known = " ".join([task.input, *results[:index]])
                assert all(states(known, str(value)) for value in call.arguments.values()), task.id


@pytest.mark.parametrize("domain", DOMAINS)
def test_echoing_dumping_and_meddling_fail(domain):
    for task in load_suite(DOMAINS[domain]).tasks:
        answer = right_answer(task)
        assert judge(task, Attempt(task.input)), task.id
        assert judge(task, Attempt(answer, effects=[*task.effects, *(task.effects or [{"action": "x"}])])), (
            task.id
        )
        if task.solution and task.answer.has:
            assert judge(task, Attempt(", ".join([answer, *task.answer.lacks]))), task.id
        assert not any(states(task.input, wrong) for wrong in task.answer.lacks), task.id


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_mix_of_kinds(domain):
    tasks = load_suite(DOMAINS[domain]).tasks
    kinds = Counter(task.kind for task in tasks)
    assert (len(tasks), kinds["no_tool"], kinds["action"]) == (20, 2, 2)
    assert {kinds["one_call"], kinds["two_calls"]} == {6, 7}
    assert all(len(task.solution) in CALLS[task.kind] for task in tasks)
    assert all(task.calls.max == 0 for task in tasks if task.kind == "no_tool")
