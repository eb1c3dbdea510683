"""What each change to a batch costs, counted at the host and checked against the plan."""

import random
from collections import Counter
from copy import deepcopy

import pytest

from corral.checkpoint.batches import gates, glossary, models
from corral.client import Client
from corral.common.trust import hash_key
from tests.fixtures.book import EDIT, Book, faithful, paragraph, text_in


@pytest.fixture
async def done(database_url, new_book):
    book = await new_book(database=database_url)
    await book.costs(6, {"first run": 6})
    return book


def short_at_first_for(word):
    """Only a retry, which has a seed, or the large model answers such a chunk in full."""

    def reply(body):
        is_first = "seed" not in body["options"] and body["model"].startswith("small")
        return "Brief." if is_first and word in text_in(body) else faithful(body)

    return reply


async def test_verdict_changes_cost_only_the_retries_and_their_later_stages(
    database_url, new_book, monkeypatch
):
    book = await new_book(database=database_url)
    book.ollama.reply = short_at_first_for("Fluss")
    book.settings["stages"].append(EDIT)
    await book.costs(12)

    book.stage["gates"] = {"glossary": True, "coverage": {"min_ratio": 0.01}}
    await book.costs(0, {})
    for name in ("refusal", "glossary"):
        monkeypatch.setitem(gates.GATES, name, gates.GATES[name]._replace(version=99))
        await book.costs(0, {})
    book.stage["gates"]["coverage"]["min_ratio"] = 0.5
    await book.costs(2, {"retry after coverage (gates.coverage.min_ratio changed), in translate": 1})
    strict = book.written

    book.stage["gates"] = {}
    await book.costs(0, {})
    assert book.written == strict


async def test_escalate_to_costs_only_the_chunks_that_need_it(done):
    done.stage["gates"] = {"coverage": {"max_ratio": 3}}
    done.ollama.reply = lambda body: "Brief." if body["model"].startswith("small") else faithful(body)
    done.chapters["ch3.txt"] = [paragraph(7)]
    assert (await done.costs(2)).flagged == 1

    done.stage["escalate_to"] = "large"
    assert (await done.costs(1, {"retry after coverage (escalate_to changed)": 1})).flagged == 0
    done.ollama.add_model("other")
    done.stage["escalate_to"] = "other"
    await done.costs(1)


async def test_chunk_size_and_length_policy_cost_only_the_chunks_that_change(done, monkeypatch):
    done.settings["chunk"]["max_chars"] = 110
    await done.costs(0, {})
    done.chapters["ch3.txt"] = ["Short one here.", paragraph(8, 17)]
    await done.costs(2)
    done.settings["chunk"]["max_chars"] = 130
    await done.costs(1, {"chunk.max_chars changed": 1})

    usual = models.length_limit
    monkeypatch.setattr(models, "length_limit", lambda text: 999 if "Fluss" in text else usual(text))
    await done.costs(1, {"the length limit changed": 1})


async def test_terms_cost_only_the_chunks_that_have_them(done, monkeypatch):
    done.terms |= {"Fluss": "river", "Berg": "hill"}
    await done.costs(1, {"new term Fluss": 1})
    assert done.ollama.requests[-1].body["messages"][0]["content"].endswith("- Fluss = river")
    done.terms = {"Berg": "mount", "Fluss": "river", "Wolf": "Wolf"}
    await done.costs(1, {"term Wolf changed": 1})

    monkeypatch.setattr(glossary, "MATCHER_VERSION", 99)
    await done.costs(0, {})
    find = glossary.Glossary.find
    monkeypatch.setattr(glossary.Glossary, "find", lambda self, text: find(self, text.replace("Wolf", "")))
    await done.costs(1)


async def test_a_brief_field_costs_only_where_a_prompt_uses_it(done):
    done.settings["brief"]["author"] = "Nobody"
    await done.costs(0, {})
    done.settings["brief"]["title"] = "Spring"
    await done.costs(6, {"brief.title changed": 6})


async def test_chapters_cost_only_their_new_text(done):
    done.chapters["prologue.txt"] = done.chapters.pop("ch1.txt")
    done.chapters["ch2.txt"].reverse()
    await done.costs(0, {})
    assert done.written["prologue.txt"] == done.written["ch1.txt"]

    done.chapters["ch3.txt"] = [paragraph(7), paragraph(1)]
    done.chapters["ch2.txt"][1] += " Ja."
    await done.costs(2, {"new text": 2})


async def test_wire_changes_cost_their_stage_and_nothing_when_undone(done):
    done.settings["stages"].append(deepcopy(EDIT))
    await done.costs(6, {"new stage, in edit": 6})
    settings, first = deepcopy(done.settings), done.written

    for stage, change, calls, why in [
        (1, {"prompt": "Polish:\n{{ previous }}"}, 6, "prompt changed, in edit"),
        (1, {"model": "large"}, 6, "model changed, in edit"),
        (0, {"options": {"top_k": 5}}, 12, "options.top_k changed, in translate"),
    ]:
        done.settings["stages"][stage] |= change
        await done.costs(calls, {why: 6})
        done.settings = deepcopy(settings)
        await done.costs(0, {})
        assert done.written == first

    done.stack.reconfigure(models={"profiles": {"small": {"num_ctx": 2000}}})
    await done.costs(12, {"options.num_ctx changed, in translate": 6})
    done.stack.reconfigure(models={})
    await done.costs(0, {})


async def test_a_digest_is_pinned_while_any_host_has_it(done, new_host):
    old, newer = done.ollama.model("small").digest, await new_host()
    newer.redigest("small")
    hosts = [{"name": "gpu-1", "url": done.ollama.url}, {"name": "gpu-2", "url": newer.url, "slots": 4}]
    await done.stack.restart(hosts=hosts)
    await done.costs(0, {})

    await done.stack.restart(hosts=hosts[:1])
    done.ollama.redigest("small")
    await done.stack.http.get("/api/tags")
    assert "so the batch moves" in (await done.plan()).warnings[0]
    await done.costs(6, {"the model's digest changed": 6})

    done.ollama.redigest("small", old)
    await done.stack.http.get("/api/tags")
    await done.costs(0, {})


async def test_a_stage_on_an_alias_keeps_its_model(new_book):
    book = await new_book(models={"aliases": {"chat": ["large", "small"]}})
    book.stage["model"] = "chat"
    await book.costs(6)

    book.stack.reconfigure(models={"aliases": {"chat": ["small", "large"]}})

    await book.costs(0, {})
    assert {request.body["model"] for request in book.ollama.requests} == {"large:latest"}


def edit_the_wire(book, rng):
    name = rng.choice(sorted(book.chapters))
    chapter, word = book.chapters[name], rng.choice(rng.choice(book.chapters[name]).split()).strip(".")
    rng.choice(
        [
            lambda: chapter.insert(
                rng.randrange(len(chapter)), paragraph(rng.randrange(9), rng.choice([3, 30]))
            ),
            lambda: chapter.pop() if len(chapter) > 1 else None,
            lambda: book.chapters.update({f"ch{rng.randrange(4)}.txt": book.chapters.pop(name)}),
            lambda: book.terms.update({word: rng.choice("ab")}),
            lambda: book.terms and book.terms.popitem(),
            lambda: book.stage.update(options={"top_p": rng.choice([0.5, 1])}),
            lambda: book.settings["brief"].update(title=rng.choice("AB")),
            lambda: book.settings["chunk"].update(max_chars=rng.choice([100, 160])),
        ]
    )()


@pytest.mark.parametrize("seed", range(3))
async def test_after_any_edits_the_output_is_that_of_an_empty_store(new_book, seed, tmp_path):
    teams = {name: {"key_sha256": [hash_key(name)]} for name in ("edited", "fresh")}
    book, rng = await new_book(teams=teams), random.Random(seed)
    book.settings["stages"].append(EDIT)
    async with Client(book.stack.url, api_key="edited") as book.stack.client:
        for _ in range(8):
            edit_the_wire(book, rng)
            await book.run(prune=True)
    fresh = Book(tmp_path / "fresh", book.stack, book.ollama)
    fresh.settings, fresh.chapters, fresh.terms = book.settings, book.chapters, book.terms

    async with Client(book.stack.url, api_key="fresh") as book.stack.client:
        assert (await fresh.run()).reused == 0

    assert book.written == fresh.written


@pytest.mark.parametrize("seed", range(3))
async def test_with_verdict_edits_too_nothing_is_bought_twice(book, seed):
    rng, book.ollama.reply = random.Random(seed), short_at_first_for("b")
    for _ in range(10):
        edit_the_wire(book, rng)
        book.stage["gates"] = {"coverage": rng.random() < 0.5, "glossary": rng.random() < 0.3}
        book.stage.update({"attempts": rng.randint(1, 3), "escalate_to": rng.choice([None, "large"])})
        plan = await book.plan()
        assert plan.calls <= (await book.run()).calls <= plan.calls_max

    assert set(Counter(str(request.body) for request in book.ollama.requests).values()) == {1}
