"""Measures batches, and writes the rows that it measured into the docs."""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import uvloop

from corral.cli.connection import own_services
from corral.common.config.loading import LiveConfig
from corral.text.chunking import chunk_spans
from scripts.bench.batches import structure, timed
from scripts.bench.batches.books import Book, translator
from scripts.bench.gateway.load import simulated
from scripts.bench.rows import DOCS, Row, measure, update

MAX_CHARS = 2000


@asynccontextmanager
async def book_of(chunks, terms, hosts=1, **settings):
    """In chapters of about 35 chunks."""
    async with simulated(hosts, "small", reply=translator, **settings) as fleet:
        with tempfile.TemporaryDirectory() as folder:
            book = Book(Path(folder), [host.url for host in fleet], terms)
            while chunks > 0:
                chunks -= len(chunk_spans(book.add_chapter(110), MAX_CHARS))
            yield book


async def in_own_process(work, book, times=1):
    """The run with the median time."""
    results = []
    for _ in range(times):
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-m", timed.__name__, work, book.folder, stdout=asyncio.subprocess.PIPE
        )
        results.append(json.loads((await child.communicate())[0]))
    return sorted(results, key=lambda result: result["seconds"])[times // 2]


async def _settled(chunks, works, times):
    async with book_of(chunks, 5000) as book:
        await in_own_process("fill", book)
        if "bare" in works:
            await in_own_process("bare", book)
        results = {work: await in_own_process(work, book, times) for work in works}
    assert all(
        each["ok"] == each["chunks"] and not each["calls"] for each in (results["plan"], results["run"])
    )
    return results


async def unchanged():
    small = await _settled(10_000, ["bare", "plan", "run"], 3)
    bare, works = small["bare"]["seconds"], {"plan": "`plan`", "run": "`run` with nothing changed"}
    for work, title in works.items():
        ours = small[work]["seconds"]
        yield Row(
            f"{title}, 10,000 chunks",
            "s",
            ours,
            "bare loop",
            bare,
            "5x",
            ours <= 5 * bare,
            f"{ours / bare:.1f}x",
        )
    large = await _settled(100_000, list(works), 1)
    for work, title in works.items():
        ours, tenth, megabytes = large[work]["seconds"], small[work]["seconds"], large[work]["megabytes"]
        met, notes = ours <= 12 * tenth and megabytes < 500, f"{ours / tenth:.1f}x, {megabytes:.0f} MB"
        yield Row(f"{title}, 100,000 chunks", "s", ours, "10,000", tenth, "12x; 500 MB", met, notes)


async def first():
    async with book_of(800, 100, hosts=8, slots=1, token_seconds=0.5) as book:
        result = await in_own_process("run", book)
    least = result["calls"] * 0.5 / 8
    busy = least / result["seconds"]
    notes = f"{busy:.1%} busy, over {result['calls']} calls"
    yield Row(
        "A first run on 8 slots",
        "s",
        result["seconds"],
        "the slots' capacity",
        least,
        "95% busy",
        busy >= 0.95,
        notes,
    )


def _edit(book, day):
    chapter = book.folder / "in" / f"ch{day % 10}.txt"
    if day % 10 == 3:
        book.settings["stages"][0]["gates"] = {"coverage": {"min_ratio": 0.5 + day / 100}}
    elif day % 5 == 0:
        book.add_chapter(110)
    elif day % 5 == 1:
        text = chapter.read_text()
        at = book.rng.randrange(len(text) - 2)
        chapter.write_text(f"{text[:at]}x{text[at:]}")
    else:
        name = book.names[day]
        book.terms[name] = name.upper() if name not in book.terms else f"New {name}"
    book.save()


def _chunks(book):
    texts = (path.read_text() for path in (book.folder / "in").iterdir())
    return [text[start:end] for text in texts for start, end in chunk_spans(text, MAX_CHARS)]


async def month():
    requests, under_one_key, totals = Counter(), set(), []
    async with book_of(350, 200, hook=lambda request: requests.update([str(request.body)])) as book:
        book.terms = {name: book.terms[name] for name in book.names[15:]}
        book.save()
        async with own_services(LiveConfig(book.config), "checkpoint") as client:
            for day in range(31):
                if day:
                    _edit(book, day)
                assert not (await timed.run(client, book.file)).pending
                snapshot = hash(str([book.settings, book.terms]))
                under_one_key.update((snapshot, chunk) for chunk in _chunks(book))
                totals.append(requests.total())
    repeats, at_first = requests.total() - len(requests), totals[0]
    ours, theirs = requests.total() - at_first, len(under_one_key) - at_first
    notes = f"{repeats} repeated. Both paid {at_first} for the first run"
    yield Row(
        "A month of edits",
        "calls",
        ours,
        "a cache that any change of settings or terms empties",
        theirs,
        "no request twice",
        not repeats,
        notes,
    )


SCENARIOS = {each.__name__: each for each in (unchanged, first, month)}
REAL = (structure.forms, structure.survival)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; with --epub, forms or survival"
    )
    parser.add_argument("--epub", action="append", help="an English book: measure a real model on it instead")
    parser.add_argument("--url", default="http://127.0.0.1:11434", help="the real model's Ollama")
    parser.add_argument("--model", default="smollm2:1.7b")
    parser.add_argument("--chunks", type=int, default=12, help="how many the real model gets for each row")
    given = parser.parse_args()
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    real = (given.url, given.model, given.epub, given.chunks)
    scenarios = {each.__name__: partial(each, *real) for each in REAL} if given.epub else SCENARIOS
    rows = uvloop.run(measure(scenarios[name] for name in given.scenarios or scenarios))
    update(rows, DOCS / "reference/batches.md")


if __name__ == "__main__":
    main()
