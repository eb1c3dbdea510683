"""Times one piece of work on a book, in a process of its own. Start-up is not counted."""

import gc
import json
import resource
import sqlite3
import sys
import time
from hashlib import sha256
from pathlib import Path

import orjson
import uvloop

from corral.api.v1.checkpoint_pb2 import Answer, Term
from corral.checkpoint.answers import to_row
from corral.checkpoint.batches.glossary import Glossary
from corral.checkpoint.batches.stored_batches import as_it_last_ran, id_of
from corral.checkpoint.batches.survey import survey_files
from corral.checkpoint.upkeep import add_answers
from corral.cli.batches.loading import load_batch, upload
from corral.cli.batches.running import run_and_write
from corral.cli.connection import own_services
from corral.common.config.loading import LiveConfig
from corral.common.database import Database
from scripts.bench.batches.books import translation


async def plan(client, file):
    await upload(client, batch := load_batch(file))
    return await client.plan_batch(batch.name, batch.definition)


async def run(client, file, **options):
    await upload(client, batch := load_batch(file))
    return (await run_and_write(client, batch, **options)).batch


async def fill(client, file):
    """Stores what the simulated model would answer, since 100,000 calls would take long, and runs."""
    await run(client, file, max_calls=0)
    database = Database(LiveConfig(file.with_name("corral.yaml")).current)
    job = await as_it_last_ran(database, id_of("book"))
    async for outcomes in survey_files(database, job, job.definition.files):
        said = [
            (each.wanted[0].call, {"content": translation(each.last.task.messages[-1].text)})
            for each in outcomes
        ]
        rows = [
            to_row(call, Answer(message_json=orjson.dumps(message), done_reason="stop"))
            for call, message in said
        ]
        await database.write(add_answers, rows)
    await database.aclose()
    return await run(client, file)


def bare(folder):
    """Its first pass fills its own table. Paragraphs are grouped up to 2,000 characters, as corral's are."""
    database = sqlite3.connect(folder / "bare.db")
    database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, text TEXT)")
    rows = (line.split(",") for line in (folder / "terms.csv").read_text().splitlines()[1:])
    glossary = Glossary([Term(source=source, target=target) for source, target in rows])
    for path in (folder / "in").iterdir():
        chunks = [""]
        for paragraph in path.read_text().split("\n\n"):
            if len(chunks[-1]) + len(paragraph) > 2000:
                chunks.append("")
            chunks[-1] += f"{paragraph}\n\n"
        for chunk in chunks:
            key = sha256("".join([chunk, *(term.line for term in glossary.find(chunk))]).encode()).hexdigest()
            if not database.execute("SELECT text FROM answers WHERE key = ?", [key]).fetchone():
                database.execute("INSERT INTO answers VALUES (?, ?)", [key, chunk.upper()])
    database.commit()


async def main(name, folder):
    counts = {}
    async with own_services(LiveConfig(folder / "corral.yaml"), "checkpoint") as client:
        began = time.perf_counter()
        if name == "bare":
            bare(folder)
        else:
            report = await {"plan": plan, "run": run, "fill": fill}[name](client, folder / "batch.yaml")
            counts = report.model_dump(include={"chunks", "ok", "calls"})
        seconds = time.perf_counter() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(json.dumps(counts | {"seconds": seconds, "megabytes": megabytes}))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the `corral` command does
    uvloop.run(main(sys.argv[1], Path(sys.argv[2])))
