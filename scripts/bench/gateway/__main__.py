"""Measures the gateway beside its peers, and writes each row that it measures into docs/performance.md."""

import argparse
import os
import resource
import time
from functools import partial

import uvloop

from scripts.bench.gateway import overhead, scale, scheduling, uneven
from scripts.bench.rows import DOCS, figure, measure, published, update
from scripts.parts.cache import say

PAGE = DOCS / "performance.md"
ROWS = {
    "plain": partial(overhead.cpu, 7, stream=False, as_in_chart=False),
    "stream": partial(overhead.cpu, 4, stream=True, as_in_chart=False),
    "plain-chart": partial(overhead.cpu, 12, stream=False, as_in_chart=True),
    "stream-chart": partial(overhead.cpu, 5, stream=True, as_in_chart=True),
    "memory": overhead.memory,
    "mixed-4": partial(scheduling.mixed, 4, 0.5, 1.25),
    "mixed-16": partial(scheduling.mixed, 16, 0.5, 1.25),
    "mixed-4-short": partial(scheduling.mixed, 4, 0.1, 1.25),
    "mixed-16-short": partial(scheduling.mixed, 16, 0.1, 1.15),
    "uneven-3": uneven.few_clients,
    "uneven-40": uneven.many_clients,
    "windows": uneven.windows,
    "load-count": uneven.load_count,
    "conversations-16": partial(scheduling.conversations, 16),
    "conversations-48": partial(scheduling.conversations, 48),
    "control": scheduling.control,
    "priority": scheduling.priority,
    "real": scheduling.real,
    "open-streams": scale.open_streams,
    "long-queue": scale.long_queue,
}


def draw(rows, file):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "corral", "font.size": 9}
    page, axes = plt.subplots(
        -(-len(rows) // 3), 3, figsize=(11, 1.3 * len(rows) / 3 + 0.5), layout="constrained"
    )
    for axis in axes.flat[len(rows) :]:
        axis.remove()
    for row, axis in zip(rows, axes.flat, strict=False):
        bars = axis.barh([row.peer, "corral"], [row.theirs, row.ours], color=["#b4b9c0", "#1f6f8b"])
        axis.bar_label(bars, [f"{figure(value)} {row.unit}" for value in (row.theirs, row.ours)], padding=4)
        axis.set_title(row.work, loc="left", fontsize=9, fontweight="bold")
        axis.set(xlim=(0, 1.4 * max(row.ours, row.theirs)), xticks=[])
        axis.spines[["top", "right", "bottom"]].set_visible(False)
    page.savefig(file, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)}; with none, all")
    names = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row '{unknown[0]}'; choose from {', '.join(ROWS)}")
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    for name in names:
        began = time.monotonic()
        update(uvloop.run(measure([ROWS[name]])), PAGE)
        say(f"{name} took {time.monotonic() - began:.0f} s.")
    draw(published(PAGE), DOCS / "performance.svg")


if __name__ == "__main__":
    main()
