"""A result beside its peer, and the table of such results in the docs."""

import re
from dataclasses import dataclass
from pathlib import Path

from scripts.bench.tables import markdown
from scripts.parts.cache import say

DOCS = Path(__file__).parents[2] / "docs"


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
    page.write_text(
        re.sub(r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)", f"{table(rows)}\n", page.read_text())
    )
