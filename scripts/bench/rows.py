"""A result beside its peer, and the table of such results in the docs."""

import re
from dataclasses import dataclass
from pathlib import Path

from scripts.bench.tables import markdown
from scripts.parts.cache import say

DOCS = Path(__file__).parents[2] / "docs"
_RESULTS = re.compile(r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)")


@dataclass
class Row:
    """One line of the table. The two figures also make a pair of bars."""

    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    target: str = ""
    met: bool | None = None
    notes: str = ""


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cells(row):
    verdict = {True: ": met", False: ": **missed**", None: ""}[row.met]
    ours, theirs = f"{figure(row.ours)} {row.unit}", f"{row.peer}: {figure(row.theirs)} {row.unit}"
    return [row.work, ours, theirs, row.target + verdict, row.notes]


def table(rows):
    return markdown(["Work", "corral", "Peer", "Target", "Notes"], map(cells, rows))


async def measure(scenarios):
    rows = []
    for scenario in scenarios:
        async for row in scenario():
            say(" | ".join(cells(row)))
            rows.append(row)
    print(table(rows))
    return rows


def publish(rows, page):
    page.write_text(_RESULTS.sub(lambda _: f"{table(rows)}\n", page.read_text()))


def published(page):
    """The rows in the page's table, as rounded there."""
    rows = []
    for line in _RESULTS.search(page.read_text())[0].splitlines()[2:]:
        work, ours, theirs, target, notes = (cell.strip() for cell in line.strip("|").split("|"))
        (ours, unit), (peer, theirs) = ours.split(" ", 1), theirs.split(": ")
        target, _, verdict = target.partition(": ")
        ours, theirs = (float(text.split()[0].replace(",", "")) for text in (ours, theirs))
        rows.append(Row(work, unit, ours, peer, theirs, target, verdict == "met" if verdict else None, notes))
    return rows


def update(rows, page):
    """Replaces the page's rows for the same work, and adds the others."""
    publish({row.work: row for row in (*published(page), *rows)}.values(), page)
