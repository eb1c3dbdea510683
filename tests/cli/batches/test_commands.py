"""`corral batch` and `corral store`, as real processes."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from corral.cli.batches.loading import load_batch
from corral.cli.batches.origins import ask_which, other_folder
from corral.client import CorralError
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
    told = (await batch("correct", "ch1.txt:2", stdin="Der Wolf, übersetzt."))[1]
    assert ("is corrected" in told, book.chapters["ch1.txt"][1] in told) == (True, True)
    assert (await batch("run"))[0] == 0
    assert "Der Wolf, übersetzt." in book.written["ch1.txt"]


async def test_an_export_of_the_store_brings_back_answers_and_corrections(book, corral):
    book.ollama.reply = lambda body: "" if "Wolf" in text_in(body) else faithful(body)
    corral.env["CORRAL_URL"] = book.stack.url
    await book.run()
    await book.correct("ch1.txt", 2, "Mine.")

    assert "Exported 7 answers and 1 correction" in (await corral("store", "export", "answers.jsonl")).stdout
    assert (corral.folder / "answers.jsonl").stat().st_mode & 0o777 == 0o600
    assert (await corral("store", "prune", "--json")).json["deleted"] == 2
    assert "has 1 correction" in (await corral("batch", "delete", "book")).stderr
    await book.stack.client.delete_batch("book")
    imported = (await corral("store", "import", "answers.jsonl")).stdout
    assert ("Imported 2 answers; 5 were" in imported, "book: Imported 1 correction" in imported) == (
        True,
        True,
    )
    assert (await corral("store", "stats", "--json")).json["models"][0]["answers"] == 7


async def test_terms_are_proposed_and_a_term_is_renamed(book, corral):
    corral.env["CORRAL_URL"], book.chapters = (
        book.stack.url,
        {"a.txt": ["Der Wolf sah Anna. Anna lief, Annalena nicht."]},
    )
    book.ollama.reply = lambda body: "The wolf saw Anna."
    await book.run()
    file, glossary = book.save(), book.folder / "glossary.csv"
    proposed = [{"source": name, "target": name.upper()} for name in ("Wolf", "Anna", "Made Up")]
    book.ollama.reply = lambda body: json.dumps({"terms": proposed})

    assert "Made 1 call, and proposed 1 term" in (await corral("batch", "terms", file)).stdout
    assert glossary.read_text().splitlines() == [
        "source,target,status,count,example",
        "Wolf,wolf",
        'Anna,ANNA,proposed,2,"Der Wolf sah Anna. Anna lief, Annalena nicht."',
    ]

    asked = await corral("batch", "rename", file, "wolf", "hound")
    assert (asked.code, "The wolf saw Anna.  →  The hound saw Anna." in asked.stdout) == (1, True)
    assert (await corral("batch", "rename", file, "wolf", "hound", "--yes")).code == 0
    assert (book.written["a.txt"], len(book.ollama.requests)) == ("The hound saw Anna.\n", 2)
    assert "Wolf,hound" in glossary.read_text()


async def test_two_folders_with_one_name_are_told_apart_and_a_moved_one_is_not(book, tmp_path):
    await book.run()
    copy = load_batch(shutil.copytree(book.folder, tmp_path / "copy") / "batch.yaml")

    with pytest.raises(CorralError, match=f"last ran from {book.folder}.*--same"):
        ask_which(await other_folder(book.stack.client, copy))
    shutil.rmtree(book.folder)
    assert await other_folder(book.stack.client, copy) == ""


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
    assert plan["causes"] == [{"why": "new term Mühle", "chunks": 1, "addresses": []}]
    assert 1 <= second["calls"] <= plan["calls_max"] == 6  # two tries, and then in smaller parts
    assert "Mühle = mill" in (await corral("batch", "show", file, "2.txt:1")).stdout
