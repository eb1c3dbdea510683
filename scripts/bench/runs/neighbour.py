"""What one team's chats and runs take beside the chaos test's noisy neighbour, and with none."""

import tempfile
from pathlib import Path
from statistics import median, quantiles

from scripts.bench.rows import Row
from scripts.chaos.neighbour import beside_noise, breaches, quiet_team, site

QUIET_SECONDS, NOISY_SECONDS, MOST_SLOWDOWN = 25, 60, 3


def _p99(seconds):
    return 1000 * quantiles(seconds, n=100, method="inclusive")[-1]


async def neighbour():
    with tempfile.TemporaryDirectory() as folder:
        async with site(Path(folder), apart=False) as where:
            await quiet_team(where.url, 2)
            alone = await quiet_team(where.url, QUIET_SECONDS)
            beside, answers = await beside_noise(where, NOISY_SECONDS)
    assert not (found := [*alone.losses, *breaches(beside, answers, where.cap)]), found
    for kind in ("chat", "run"):
        quiet, noisy = alone.seconds[kind], beside.seconds[kind]
        ratio = _p99(noisy) / _p99(quiet)
        notes = f"{ratio:.1f}x; median {median(noisy) / median(quiet):.1f}x; {len(noisy)} {kind}s"
        work = f"p99 of a {kind} beside a noisy team"
        yield Row(
            work, "ms", _p99(noisy), "quiet", _p99(quiet), f"{MOST_SLOWDOWN}x", ratio <= MOST_SLOWDOWN, notes
        )
