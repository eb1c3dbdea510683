"""Long sessions in a small window, as real runs. The fake host refuses any prompt that does not fit."""

import json
from itertools import pairwise

import pytest

from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import Model, calls, fails, says
from tests.fakes.ollama_requests import prompt_tokens

FACT = "The vault code is 4417."
ANSWER = "Here is a fairly long answer, of the kind that fills a small window in a few dozen turns. " * 2


def is_summary(body):
    return "summary" in body.get("format", {}).get("properties", {})


def text_of(body):
    return "\n".join(message["content"] for message in body["messages"])


class Chat:
    def __init__(self, stack, host):
        self.stack, self.host = stack, host
        self.summary = says({"summary": "They talked at length."})
        host.hook = lambda request: self.summary if is_summary(request.body) else None
        host.reply = lambda body: ANSWER

    async def say(self, text, **options):
        run = await self.stack.client.run(text, session="chat", **options)
        assert run.status == "succeeded", run.error
        return run

    async def go_on(self, turns):
        return [await self.say(f"Tell me more about topic {n}, and at some length.") for n in range(turns)]

    @property
    def prompts(self):
        return [request.body for request in self.host.requests if not is_summary(request.body)]

    @property
    def summary_prompts(self):
        return [request.body for request in self.host.requests if is_summary(request.body)]

    @property
    def longest_prompt(self):
        return max(len(prompt_tokens(request.body)) for request in self.host.requests)


@pytest.fixture
def chat(start, ollama):
    async def begin(num_ctx, *tools, capabilities=("completion", "tools"), **settings):
        ollama.add_model(Model("small", capabilities, parameter_size="30B"))
        servers = {"kit": mcp_server(*tools)} if tools else {}
        return Chat(await start(models={"num_ctx": num_ctx}, mcpServers=servers, **settings), ollama)

    return begin


def kinds(run):
    return [step.model.purpose if step.model else step.kind for step in run.steps]


def results_in(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


async def test_200_turns_fit_2048_tokens_and_keep_a_fact_from_turn_5(chat):
    """The summariser is useless, and every other turn states something too."""
    session = await chat(2048)
    session.summary = says({"summary": "OK"})

    for turn in range(1, 200):
        await session.say(FACT if turn == 5 else f"My locker {turn} holds item{turn * 7}. What do you think?")
    await session.say("Which item is in locker 93?")

    prompts = session.prompts
    assert len(prompts) == 200
    assert all(FACT in text_of(body) for body in prompts[4:])
    assert "My locker 93 holds item651." in text_of(prompts[-1])
    assert 1024 < session.longest_prompt <= 2048 * 3 / 4
    new_starts = sum(b["messages"][: len(a["messages"])] != a["messages"] for a, b in pairwise(prompts))
    assert new_starts == len(session.summary_prompts) <= 16


async def test_a_summary_stands_for_old_rounds_and_goes_into_the_next(chat):
    session = await chat(512)

    await session.go_on(14)

    first, second, *_ = session.summary_prompts
    assert "User: Tell me more about topic 0" in text_of(first)
    assert "Before: They talked at length." in text_of(second)
    system, oldest, *_ = session.prompts[-1]["messages"]
    assert "They talked at length." in system["content"]
    assert oldest["role"] == "user"


@pytest.mark.parametrize("summary", [says("Sorry, no."), fails(500, "it broke")], ids=["nonsense", "error"])
async def test_old_rounds_are_dropped_when_the_summary_fails(chat, summary):
    session = await chat(512)
    session.summary = summary

    await session.say("My name is Ada, can you remember that?")
    runs = await session.go_on(8)

    assert any("dropped without a summary" in warning for run in runs for warning in run.warnings)
    assert "My name is Ada" in session.prompts[-1]["messages"][0]["content"]


async def test_old_results_are_shortened_before_anything_is_summarised(chat, ollama):
    session = await chat(2048, "long")
    runs = []
    for lines in (200, 201, 202, 203):
        ollama.will_say(calls("long", lines=lines), "Read.")
        runs.append(await session.say(f"Read {lines} lines."))

    assert "summary" in [kind for run in runs for kind in kinds(run)]
    assert session.summary_prompts == []
    oldest, *_, newest = results_in(session.prompts[-1])
    assert oldest.startswith("line 1\n") and oldest.endswith("[cut]")
    assert newest.endswith("line 203")


async def test_a_result_longer_than_the_window_is_cut_and_the_run_says_so(chat, ollama):
    session = await chat(512, "long")
    ollama.will_say(calls("long", lines=600), "Read.")

    run = await session.say("Read it all.")

    [result] = results_in(session.prompts[-1])
    assert "line 20\n" in result and result.endswith("[cut]")
    assert any("result was cut" in warning for warning in run.warnings)
    assert len(ollama.requests) == 2


async def test_a_long_run_keeps_its_task_its_skill_and_whole_pairs(chat, ollama, tmp_path):
    steps = " ".join(f"Rule {n} matters." for n in range(20))
    (tmp_path / "skills/tidy").mkdir(parents=True)
    (tmp_path / "skills/tidy/SKILL.md").write_text(f"---\nname: tidy\ndescription: Tidy up.\n---\n{steps}\n")
    session = await chat(1024, "long", skills=[str(tmp_path / "skills")], agent={"max_iterations": 30})
    ollama.will_say(calls("load_skill", name="tidy"), *(calls("long", lines=30 + n) for n in range(20)))

    await session.say("Tidy up the logs.")
    await session.say("Thank you.")

    assert session.summary_prompts
    for body in session.prompts[1:]:
        assert steps in text_of(body) and "Tidy up the logs." in text_of(body)
        assert len(results_in(body)) == sum("tool_calls" in message for message in body["messages"])


async def test_it_works_for_a_model_whose_template_has_no_tools(chat, ollama):
    session = await chat(768, "long", capabilities=("completion",))
    await_result = json.dumps({"tool": "long", "arguments": {"lines": 80}})
    ollama.reply = lambda body: says({"answer": ANSWER}) if "line 1" in text_of(body)[-900:] else await_result

    for text in (FACT, *(f"Read file {n}." for n in range(6))):
        await session.say(text)

    assert session.summary_prompts
    assert FACT in text_of(session.prompts[-1])


async def test_an_input_that_cannot_fit_fails_and_the_session_loses_nothing(chat):
    session = await chat(512)
    await session.say(FACT)

    run = await session.stack.client.run("word " * 600, session="chat")
    await session.say("Still there?")

    assert run.status == "failed" and "512-token window" in run.error.message
    assert next(message["content"] for message in session.prompts[-1]["messages"][-3:]) == FACT


async def test_an_input_that_takes_most_of_the_window_costs_no_fact(chat):
    session = await chat(512)
    await session.say(FACT)
    await session.go_on(5)

    await session.say("Some pasted text goes here. " * 80)
    await session.say("Thank you.")

    assert FACT in text_of(session.prompts[-1])


@pytest.mark.parametrize("word", ["wording ", "a b c d "], ids=["cheap", "dear"])
async def test_the_hosts_counts_decide_how_much_fits(chat, ollama, word):
    """Our measure of the first text is twice the host's count; of the second, the same."""
    session = await chat(1024)
    ollama.reply = lambda body: word * (60 // len(word.split()))

    await session.go_on(14)

    assert 640 < session.longest_prompt <= 768


async def test_a_prompt_that_the_host_refuses_is_made_shorter(chat, ollama):
    session = await chat(1024)
    await session.go_on(6)
    ollama.will_say(fails(400, "the input length exceeds the context length"))

    await session.say("And now?")

    refused, taken = (len(prompt_tokens(body)) for body in session.prompts[-2:])
    assert taken < refused * 0.7


async def test_a_host_that_refuses_every_prompt_ends_the_run(chat, ollama):
    session = await chat(1024)
    await session.go_on(6)
    ollama.reply = lambda body: fails(400, "the input length exceeds the context length")

    run = await session.stack.client.run("And now?", session="chat")

    assert run.status == "failed" and "raise its `num_ctx`" in run.error.message
    assert kinds(run).count("summary") <= 8
