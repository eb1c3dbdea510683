"""Measures the gateway beside its peers. A full run also writes the results in docs/performance.md."""

import argparse
import os
import resource

import uvloop

from scripts.bench.gateway.overhead import overhead
from scripts.bench.gateway.scale import scale
from scripts.bench.gateway.scheduling import control, conversations, mixed, priority, real
from scripts.bench.rows import DOCS, figure, measure, publish

SCENARIOS = {each.__name__: each for each in (overhead, mixed, conversations, control, priority, real, scale)}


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
    parser.add_argument("scenarios", nargs="*", help=f"any of: {', '.join(SCENARIOS)}")
    names = parser.parse_args().scenarios
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    rows = uvloop.run(measure(SCENARIOS[name] for name in names or SCENARIOS))
    if not names:
        publish(rows, DOCS / "performance.md")
        draw(rows, DOCS / "performance.svg")


if __name__ == "__main__":
    main()
