"""`corral batch` and `corral store`, as real processes."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.fixtures.book import Book, faithful, text_in
from tests.fixtures.fleet import Gate
from tests.fixtures.stack import until


async def test_a_batch_from_plan_to_correction(book, corral):
    book.ollama.reply = lambda body: "" if "Wolf" in text_in(body) else faithful(body)
    corral.env["CORRAL_URL"], file = book.stack.url, book.save()

    async def batch(command, *arguments, **options):
        outcome = await corral("batch", command, file, *arguments, **options)
        return outcome.code, outcome.stdout + outcome.stderr

    assert "6 chunks: first run" in (await batch("plan"))[1]
    assert (await batch("run", "--max-calls", 1))[0] == 4
    ran = await corral("batch", "run", file, "--json")
    assert (ran.code, [ran.json[key] for key in ("chunks", "calls", "reused", "ok", "flagged")]) == (
        3,
        [6, 6, 1, 5, 1],
    )
    code, told = await batch("status")
    assert (code, "ch1.txt:2  translate  empty: " in told) == (3, True)
    assert "attempt 1: empty" in (await batch("show", "ch1.txt:2"))[1]
    assert "1 chunk" in (await batch("reroll", "--flagged"))[1]
    assert "is corrected" in (await batch("correct", "ch1.txt:2", stdin="Der Wolf, übersetzt."))[1]
    assert (await batch("run"))[0] == 0
    assert "Der Wolf, übersetzt." in book.written["ch1.txt"]

    assert "Exported 7" in (await corral("store", "export", "answers.jsonl")).stdout
    assert (corral.folder / "answers.jsonl").stat().st_mode & 0o777 == 0o600
    assert (await corral("store", "prune", "--json")).json["deleted"] == 2
    assert "Imported 2 answers; 5 were" in (await corral("store", "import", "answers.jsonl")).stdout
    assert (await corral("store", "stats", "--json")).json["models"][0]["answers"] == 7


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
async def test_a_run_goes_on_having_lost_only_the_calls_in_flight(corral, ollama, tmp_path, ending):
    file, ollama.reply, gate = Book(tmp_path / "book", None, ollama).save(), faithful, Gate()
    ollama.hook = gate
    child = await corral.spawn("batch", "run", file)
    gate.open(2)
    await until(lambda: len(ollama.requests) == 3)

    async def are_stored():
        return (await corral("batch", "plan", file, "--json")).json["ok"] == 2

    await until(are_stored)
    child.send_signal(ending)
    assert b"Traceback" not in (await child.communicate())[1]
    await until(lambda: not ollama.in_flight)
    begun = len(ollama.requests)
    assert begun <= 4  # a call that waited for the slot may get it just before it is cancelled too
    gate.open()

    again = await corral("batch", "run", file, "--json")
    asked = [text_in(request.body) for request in ollama.requests]
    assert (again.code, again.json["calls"], again.json["reused"]) == (0, 4, 2)
    paid = asked[:2] + asked[begun:]
    assert len(paid) == len(set(paid)) == 6


@pytest.mark.real
async def test_the_example_on_a_real_model_pays_only_for_a_new_term(corral, real_ollama, tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "deploy/batch", tmp_path / "batch", ignore=lambda *_: ["out"])
    real_ollama.need("smollm2:135m")
    corral.configure(hosts=[{"name": "real", "url": real_ollama.url}])
    file = tmp_path / "batch/batch.yaml"
    file.write_text(file.read_text().replace("1.7b", "135m"))  # its German is poor, but it is quick to fetch

    first = (await corral("batch", "run", file, "--json")).json
    assert (first["pending"], first["chunks"], first["calls"] >= 4) == (0, 4, True)
    with (tmp_path / "batch/glossary.csv").open("a") as glossary:
        glossary.write("Mühle,mill,,\n")

    plan = (await corral("batch", "plan", file, "--json")).json
    second = (await corral("batch", "run", file, "--json")).json
    assert plan["causes"] == [{"why": "new term Mühle", "chunks": 1}]
    assert 1 <= second["calls"] <= plan["calls_max"] == 2
    assert "Mühle = mill" in (await corral("batch", "show", file, "2.txt:1")).stdout
