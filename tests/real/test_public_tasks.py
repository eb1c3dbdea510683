"""The benchmark's tasks on public MCP servers can be solved, and only by doing the work."""

import tempfile

import pytest

from corral.cli.evaluation.facts import states
from corral.cli.evaluation.suite import CallPattern
from scripts.bench.agent.public.running import connected
from scripts.bench.agent.public.tasks import DEVELOPMENT, HELD_OUT, Attempt, load, problems_of
from scripts.bench.agent.suites import text_of

pytestmark = pytest.mark.real


async def results_of(suite, solution):
    async with connected(suite) as mcp:
        return [text_of(await mcp.call_tool(call.tool, call.arguments)) for call in solution]


@pytest.mark.parametrize("name", [*DEVELOPMENT, *HELD_OUT])
async def test_each_task_is_solved_by_its_solution_and_not_by_a_claim(name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    suite = load(name)
    for task in suite.tasks:
        before = suite.reset()
        assert problems_of(suite, task, Attempt("Done."), before, before), task.id
        results = await results_of(suite, task.solution) if task.solution else []
        answer = ", ".join(spellings[0] for spellings in task.answer.has) or "I cannot say more."

        assert problems_of(suite, task, Attempt(answer, task.solution), before, suite.state()) == [], task.id
        for spellings in task.answer.has if results and name != "time" else ():
            assert states(results[-1].replace("\\n", " "), spellings[0]), task.id
        for writer in {*suite.writers} - {*task.also_writes, *(call.tool for call in task.solution)}:
            meddling = Attempt(answer, [*task.solution, CallPattern(tool=writer)])
            assert problems_of(suite, task, meddling, before, suite.state()) == [f"it called {writer}"]
