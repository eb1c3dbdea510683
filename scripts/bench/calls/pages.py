"""How the first page of each filter grows from 100,000 records to a million."""

import math
import tempfile
import time
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from corral.common.call_records import CallRecord, number_at
from corral.common.config import Config
from corral.common.database import Database
from corral.common.migrations import upgrade
from corral.gateway.records import store
from scripts.bench.rows import Row
from scripts.parts.postgres import running_postgres

FEW, MANY, AT_ONCE = 100_000, 1_000_000, 20_000
START = datetime(2026, 1, 1, tzinfo=UTC)
FIRST, SECOND = number_at(START), number_at(START + timedelta(seconds=1)) - number_at(START)
ANY_TIME = range(2**63 - 1)
# The rare values are in the oldest records only, which is the worst case for a scan from the newest.
FILTERS = {
    "none": ({}, ANY_TIME),
    "a minute": ({}, range(FIRST + 600 * SECOND, FIRST + 660 * SECOND)),
    "a request": ({"request_id": "req_00000030"}, ANY_TIME),
    "a run": ({"run_id": "run_3"}, ANY_TIME),
    "a user": ({"user": "user-30"}, ANY_TIME),
    "a common model": ({"model": "model-1"}, ANY_TIME),
    "a rare model": ({"model": "retired"}, ANY_TIME),
    "a rare host": ({"host": "retired"}, ANY_TIME),
    "a rare key": ({"key_id": "retired"}, ANY_TIME),
    "no such batch": ({"batch": "absent"}, ANY_TIME),
    "failures": ({"outcome": "failed"}, ANY_TIME),
    "a host's failures": ({"host": "gpu-1", "outcome": "failed"}, ANY_TIME),
}


def record(n):
    """One a second, of three teams and seven hosts. A tenth are a run's, and one in 101 fails."""
    model, host, key = ["retired"] * 3 if n < 600 else (f"model-{n % 5}", f"gpu-{n % 7}", f"key_{n % 12}")
    run, agent = (f"run_{n // 100}", "stock") if n % 10 == 0 else ("", "")
    made = CallRecord(
        FIRST + n * SECOND,
        f"team-{n % 3}",
        run,
        f"req_{n:08}",
        "/api/chat",
        key,
        f"user-{n % 499}",
        agent,
        "",
    )
    made.model, made.host, made.outcome = model, host, "ok" if n % 101 else "failed"
    return made


def least_milliseconds(session, team, wanted, numbers):
    """The quickest of many tries, since others share the machine."""
    least = math.inf
    for _ in range(15):
        began = time.perf_counter()
        store.newest(session, team, wanted, numbers, 51)
        least = min(least, time.perf_counter() - began)
    return 1000 * least


async def grown_to(database, numbers):
    for first in numbers[::AT_ONCE]:
        await database.write(store.add, [record(n) for n in range(first, first + AT_ONCE)])
    if not database.is_sqlite:  # as its autovacuum does
        await database.write(lambda session: session.exec(sa.text("ANALYZE")))
    return {
        f"{name}, for {'a team' if team else 'an admin'}": await database.read(
            least_milliseconds, team, *filter_
        )
        for name, filter_ in FILTERS.items()
        for team in ("team-0", None)
    }


async def first_page(*, on_postgres):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(running_postgres()).url if on_postgres else None
        async with aclosing(Database(Config.model_construct(state_dir=folder, database=url))) as database:
            await database.write(upgrade, "gateway")
            few, many = await grown_to(database, range(FEW)), await grown_to(database, range(FEW, MANY))
            on_disk = sum(file.stat().st_size for file in folder.glob("*.db"))
    worst = max(many, key=lambda name: many[name] / few[name])
    notes = f"{many[worst] / few[worst]:.1f}x ({worst}). The slowest page takes {max(many.values()):.1f} ms"
    notes += f". A record takes {on_disk / MANY:.0f} bytes" if on_disk else ""
    work = f"First page over a million, on {'PostgreSQL' if on_postgres else 'SQLite'}"
    yield Row(work, "ms", many[worst], "100,000", few[worst], "3x", many[worst] <= 3 * few[worst], notes)
