"""Measures knowledge search. A full run also writes the results in docs/reference/knowledge.md."""

import argparse

import uvloop

from scripts.bench.knowledge.recall import recall
from scripts.bench.knowledge.speed import speed
from scripts.bench.rows import DOCS, measure, publish

SCENARIOS = {"recall": recall, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENARIOS)
    only = parser.parse_args().only
    rows = uvloop.run(measure([SCENARIOS[only]] if only else SCENARIOS.values()))
    if not only:
        publish(rows, DOCS / "reference/knowledge.md")
