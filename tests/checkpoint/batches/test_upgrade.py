"""Batches that 0.1.0 finished keep their answers and corrections, and pay only for what it broke.

`finished_by_0.1.0.tar.gz` has the database and the hidden and visible output of `finish`, as run by 0.1.0.
"""

import subprocess
import tarfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from scripts.parts.programs import program
from tests.fakes.office import body_of, epub_of
from tests.fixtures.book import EDIT, Book, paragraph, text_in

A, B, C, D, E, F = (paragraph(n, 5) for n in range(6))
PAGE = (
    f'<h1>eins</h1><p>{A} <em>sehr</em> <b>gut</b></p><p>{B}<a href="#n">1</a></p><p>{C} <i>ja</i></p>'
    f'<p>{D}</p><p>{E} <a href="x">verweis</a></p><p>{F}</p>'
)
GLOSSARY = "source,target,gender\nWolf,wolf,male\nアル,Al,\n"


def as_a_model_did(body):
    text = text_in(body).upper()
    return f"Here is the translation:\n\n{text}" if A in text_in(body) else text


def books_in(folder, stack, ollama):
    text, epub = Book(folder / "text", stack, ollama), Book(folder / "epub", stack, ollama)
    text.settings |= {"glossary": "terms.csv", "stages": [text.stage, EDIT | {"gates": {"echo": False}}]}
    text.chapters = {
        "a.txt": [f"Wolf {B}", C],
        "b.txt": [f"アルバイト {D}"],
        "c.txt": [E, F],
        "twin.txt": [E, F],
        "d.md": [f"# {B}", f"{C} `x`"],
    }
    text.save().with_name("terms.csv").write_text(GLOSSARY)
    epub.settings |= {"source": "b.epub"}
    epub.save().with_name("b.epub").write_bytes(epub_of(PAGE))
    return text, epub


async def finish(text, epub):
    for book in (text, epub):
        await book.run()
    await text.correct(
        "c.txt", 1, "The first by hand, as long as its source.\n\nThe second by hand, as long too."
    )
    chunks = [each async for each in epub.stack.client.chunks("epub")]
    chunk = next(each for each in chunks if C in each.source)
    await epub.correct(chunk.file, chunk.number, chunk.output.replace("*JA*", "*by hand*"))
    for book in (text, epub):
        assert (await book.run()).flagged == 0


def copy_to_postgres(sqlite_file, url):
    """Into the tables that 0.1.0 made there, so that the migrations meet these rows too."""
    pg_restore = program("postgres").resolve().with_name("pg_restore")
    dump = Path(__file__).parents[2] / "released/0.1.0/postgres.dump"
    subprocess.run([pg_restore, "--no-owner", "--dbname", url, dump], check=True)
    engines = [
        sa.create_engine(each) for each in (f"sqlite:///{sqlite_file}", url.replace(":", "+psycopg:", 1))
    ]
    with engines[0].connect() as source, engines[1].begin() as target:
        (tables := sa.MetaData()).reflect(source, only=lambda name, _: name.startswith("checkpoint_"))
        target.exec_driver_sql("SET TIME ZONE 'UTC'")
        for table in tables.sorted_tables:
            target.execute(table.delete())
            for row in source.execute(table.select()).mappings():
                target.execute(table.insert(), dict(row))
    for engine in engines:
        engine.dispose()


@pytest.fixture
async def upgraded(start, ollama, tmp_path, database_url):
    with tarfile.open(Path(__file__).with_name("finished_by_0.1.0.tar.gz")) as saved:
        saved.extractall(tmp_path, filter="data")
    if database_url:
        copy_to_postgres(tmp_path / ".corral/corral.db", database_url)
    ollama.reply = as_a_model_did
    return books_in(tmp_path, await start("checkpoint", database=database_url), ollama)


async def test_text_keeps_its_answers_its_corrections_and_an_edit_of_its_output(upgraded):
    book, _ = upgraded
    before = book.written
    (book.folder / "out/a.txt").write_text(before["a.txt"].replace(C.upper(), "Mine."))

    (cause,) = (await book.plan()).causes
    assert (cause.why.startswith("retry after structure"), cause.addresses) == (True, ["d.md:1"]), (
        "code changed"
    )
    await book.costs(2)

    assert book.written == before | {
        "a.txt": f"WOLF {B.upper()}\n\nMine.\n",
        "d.md": before["d.md"].replace("`X`", "`x`"),
    }
    book.chapters["twin.txt"].insert(1, D)
    await book.costs(2)
    assert book.paragraphs("twin.txt")[::2] == book.paragraphs("c.txt")


async def test_a_changed_term_still_costs_its_chunk(upgraded):
    book, _ = upgraded
    (book.folder / "terms.csv").write_text(GLOSSARY.replace(",wolf,", ",hound,"))

    assert (await book.plan(only=["*.txt"])).calls == 1


async def test_an_epub_pays_only_for_the_chunk_that_lost_a_link(upgraded):
    _, book = upgraded

    (cause,) = (await book.plan()).causes
    assert (cause.why, len(cause.addresses)) == ("retry after structure", 1)
    assert (await book.costs(1)).flagged == 0

    assert "verweis" in text_in(book.ollama.requests[0].body)
    assert body_of((book.folder / "out/b.epub").read_bytes()).lower() == PAGE.replace(">ja<", ">by hand<")
    await book.costs(0, {})
