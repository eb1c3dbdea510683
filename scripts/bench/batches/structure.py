"""How well a real model keeps a book's paragraphs and markup."""

import asyncio
import json
import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import httpx

from corral.api.batches import tags
from corral.api.batches.paragraphs import split
from corral.api.rest.batches import ChunkAddress, Definition
from corral.checkpoint.batches import marks
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.preambles import unwrapped
from corral.cli.connection import own_services
from corral.common.config.loading import LiveConfig
from corral.formats.epub import Epub
from corral.formats.text import InputFile
from corral.text.chunking import chunk_spans
from scripts.bench.rows import Row
from scripts.parts.cache import say

PROMPT = "Translate this text into French. Reply with the translation only.\n\n{{ text }}"
OPTIONS = {"temperature": 0.3, "seed": 1, "num_predict": 200}
MAX_CHARS = 200


class Form(NamedTuple):
    """A way to set paragraphs apart."""

    write: Callable
    instruction: str
    """In place of corral's sentences on numbers, with `{}` for how many there are."""
    read: Callable


def _as_elements(paragraphs):
    return "\n\n".join(f"<p{n}>{text}</p{n}>" for n, text in enumerate(paragraphs, 1))


def _from_elements(answer, _):
    return [text.strip() for text in re.findall(r"(?is)<p\d+>(.*?)(?=</?p\d+>|\Z)", answer)]


OURS = "`[1] text`"
FORMS = {
    "blank lines": Form(
        "\n\n".join,
        "The text has {} paragraphs. Keep them apart in your answer.",
        lambda answer, _: split(answer),
    ),
    OURS: Form(marks.marked, marks.KEEP_NUMBERS, marks.unmarked),
    "`<p1>text</p1>`": Form(
        _as_elements,
        "The text has {} numbered paragraphs. Put each paragraph of your answer between its tags, as in "
        "<p1></p1>.",
        _from_elements,
    ),
}


def sample(books, count, seed):
    """Chunks of two to five whole paragraphs, as many from each book."""
    chosen = []
    for book in books:
        chunks = []
        for _, paragraphs in Epub(InputFile.at(Path(book))).sections():
            text = "\n\n".join(paragraphs)
            chunks += [text[start:end].split("\n\n") for start, end in chunk_spans(text, MAX_CHARS)]
        suitable = [each for each in chunks if 2 <= len(each) <= 5 and all(map(_is_prose, each))]
        chosen += random.Random(seed).sample(suitable, min(count // len(books), len(suitable)))
    return chosen


def _is_prose(paragraph):
    return "\n" not in paragraph and len(re.findall(r"[a-z]{2,}", tags.prose_of(paragraph))) >= 2


async def _survives_one_try(http, model, form, paragraphs):
    count = len(paragraphs)
    instruction = marks.instruction(paragraphs, keep_lines=True)
    messages = [
        {
            "role": "system",
            "content": instruction.replace(marks.KEEP_NUMBERS.format(count), form.instruction.format(count)),
        },
        {"role": "user", "content": PROMPT.replace("{{ text }}", form.write(paragraphs))},
    ]
    body = {"model": model, "messages": messages, "options": OPTIONS, "stream": False}
    answer = (await http.post("/api/chat", json=body)).raise_for_status().json()["message"]["content"]
    try:
        found = form.read(unwrapped(answer.strip(), "\n\n".join(paragraphs)), paragraphs)
        if len(found) == count:
            marks.check_lengths(paragraphs, found)
    except StructureError:
        return False
    return len(found) == count


async def forms(url, model, books, count):
    chunks, good = sample(books, count, seed=0), {}
    async with httpx.AsyncClient(base_url=url, timeout=None) as http:
        for name, form in FORMS.items():
            good[name] = sum([await _survives_one_try(http, model, form, each) for each in chunks])
    ours = good.pop(OURS)
    for name, theirs in good.items():
        title = f"Real model: paragraphs survive one try, as {OURS} and as {name}"
        notes = f"{ours} and {theirs} of {len(chunks)} chunks"
        yield Row(title, "%", 100 * ours / len(chunks), name, 100 * theirs / len(chunks), notes=notes)


async def survival(url, model, books, count):
    """Other chunks than those that chose the form, half of them with markup, through a whole batch."""
    used = sample(books, count, seed=0)
    others = [each for each in sample(books, 10 * count, seed=1) if each not in used]
    random.Random(0).shuffle(others)
    with_markup = [each for each in others if any(map(tags.TAG.search, each))][: count // 2]
    chunks = with_markup + [each for each in others if not any(map(tags.TAG.search, each))][: count // 2]
    stage = {"name": "french", "model": model, "prompt": PROMPT, "options": OPTIONS}
    files = [{"name": str(n), "text": "\n\n".join(each), "format": "tagged"} for n, each in enumerate(chunks)]
    definition = Definition(settings={"language": "fr", "stages": [stage]}, files=files)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "corral.yaml")
        config.write_text(
            json.dumps({"listen": "127.0.0.1:0", "hosts": [{"name": "real", "url": url, "slots": 1}]})
        )
        async with own_services(LiveConfig(config), "checkpoint") as client:
            run = await client.run_batch("book", definition)
            while run.state == "running":
                await asyncio.sleep(1)
                run = await client.get_batch("book")
            assert run.state == "finished", run.error
            traces = [await client.show_chunk("book", ChunkAddress(file=f["name"], number=1)) for f in files]
    for trace in traces:
        say(f"{trace.chunk.source!r}\n  {trace.chunk.output or trace.chunk.reason!r}")
    at_first = sum(trace.stages[0].attempts[0].accepted for trace in traces)
    notes = f"{run.ok} and {at_first} of {len(chunks)} chunks, in {run.calls} calls. The others are flagged"
    ours, theirs = 100 * run.ok / len(chunks), 100 * at_first / len(chunks)
    yield Row(
        "Real model: paragraphs and markup survive in the end",
        "%",
        ours,
        "the first try",
        theirs,
        notes=notes,
    )
