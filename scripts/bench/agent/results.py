"""Keeps each outcome as it comes, and makes the tables of docs/small-models.md."""

import json
from statistics import fmean

from scripts.bench.agent import bfcl
from scripts.bench.agent.public.tasks import DEVELOPMENT, HELD_OUT
from scripts.bench.agent.suites import DOMAINS
from scripts.bench.tables import markdown
from scripts.parts.cache import cache_folder


def file_of(row, suite):
    return cache_folder("bench", "agent") / f"{row}.{suite}.jsonl"


def keep(row, suite, outcome):
    with file_of(row, suite).open("a") as file:
        print(outcome.model_dump_json(), file=file)


def kept(row, *suites):
    """The latest outcome of each task."""
    files = [file_of(row, suite) for suite in suites]
    lines = (line for file in files if file.exists() for line in file.read_text().split("\n") if line)
    return list({(each["suite"], each["id"]): each for each in map(json.loads, lines)}.values())


def _share(outcomes, holds=lambda each: not each["problems"]):
    return f"{sum(bool(holds(each)) for each in outcomes)}/{len(outcomes)}" if outcomes else ""


def _costs(outcomes):
    digits = {"model_calls": 1, "prompt_tokens": 0, "output_tokens": 0, "seconds": 1}
    return [f"{fmean(each[cost] for each in outcomes):.{places}f}" for cost, places in digits.items()]


def _public(outcomes):
    missed = [each for each in outcomes if each["problems"]]
    # Where no tool can do the job, a warning is the right ending.
    solved = [each for each in outcomes if not each["problems"] and each["kind"] != "impossible"]
    return [
        _share(outcomes),
        _share([each for each in outcomes if each["language"] != "en"]),
        _share(outcomes, lambda each: each["stray_writes"]),
        *(_share(group, lambda each: each["warnings"]) for group in (missed, solved)),
        *_costs(outcomes),
    ]


def _by_kind(outcomes):
    kinds = [_share([each for each in outcomes if each["kind"] == kind]) for kind in bfcl.KINDS]
    return [_share(outcomes), *kinds]


def _plain(outcomes):
    return [_share(outcomes), *_costs(outcomes)]


_COSTS = ["model calls", "tokens read", "tokens written", "seconds"]
_PUBLIC = ["solved", "not in English", "stray write", "misses that warn", "solved that warn", *_COSTS]
_TABLES = [
    ("held-out servers", HELD_OUT, _PUBLIC, _public),
    ("development servers", DEVELOPMENT, _PUBLIC, _public),
    *((name, [name], ["right", *bfcl.KINDS], _by_kind) for name in bfcl.SAMPLES),
    *((name, [name], ["solved", *_COSTS], _plain) for name in [*DOMAINS, "router"]),
]


def report():
    rows = sorted({file.name.split(".")[0] for file in cache_folder("bench", "agent").glob("*.jsonl")})
    tables = []
    for title, suites, headings, cells in _TABLES:
        if lines := [[row, *cells(outcomes)] for row in rows if (outcomes := kept(row, *suites))]:
            tables.append(markdown([title, *headings], lines))
    return "\n\n".join(tables)
